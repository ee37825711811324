"""The Log pane. It holds only a window of the log, so one of any size opens at once."""

from functools import partial

from rich.text import Text

from console.tui.feed import Feed
from console.tui.ink import Ink
from console.tui.log_text import Window, to_text
from console.tui.outline import Selection
from console.tui.pane import Pane
from engine.api.queries import GetLog
from engine.api.views import LogChunk
from engine.model.text import printable

_CHUNK = 2**16


class LogPane(Pane):
    TITLE = "Log"

    def __init__(self, feed: Feed, ink: Ink) -> None:
        super().__init__(feed, ink)
        self._target = ""
        self._reset(None)

    def _reset(self, attempt: int | None) -> None:
        self._attempt = attempt  # None stays with the latest
        self._window = Window()
        self._chunk: LogChunk | None = None
        self._following, self._top, self._error = True, 0, ""

    def show(self, selection: Selection | None) -> None:
        target = selection.target if selection and selection.generation and not selection.key.is_error else ""
        self.selection = selection
        if target != self._target:
            self._target = target
            self._reset(None)
        self._fetch()
        self.repaint()

    def _fetch(self) -> None:
        window, first = self._window, self._window.line_at(self._top)
        if self._chunk is None or (self._following and window.size - window.end > _CHUNK):
            offset, size = -_CHUNK, _CHUNK
        elif self._following:
            offset, size = window.end, _CHUNK
        elif not window.start <= self._top <= window.end:
            offset, size = self._top, _CHUNK
        elif window.start and first < 2 * self.size.height:
            offset, size = max(0, window.start - _CHUNK), min(window.start, _CHUNK)
        else:
            offset, size = window.end, _CHUNK * (len(window.lines) - first < 3 * self.size.height)
        if self._target:
            query = GetLog(self._target, self._attempt, offset, size)
            self.feed.ask("log", query, partial(self._take, query), partial(self._fail, query))

    def _take(self, query: GetLog, chunk: LogChunk) -> None:
        if (query.target, query.attempt) != (self._target, self._attempt):
            return
        if self._chunk and (self._chunk.target, self._chunk.attempt) != (chunk.target, chunk.attempt):
            self._reset(self._attempt)
            self._fetch()
            return
        self._chunk, self._error = chunk, ""
        self._window.take(chunk)
        self.repaint()

    def _fail(self, query: GetLog, error: str) -> None:
        if query.target == self._target and self._chunk is None:
            self._error = error
            self.repaint()

    @property
    def _room(self) -> int:
        return max(1, self.size.height - 1)

    def _first_line(self) -> int:
        last_page = max(0, len(self._window.lines) - self._room)
        return last_page if self._following else min(last_page, self._window.line_at(self._top))

    def lines(self) -> list[Text]:
        selection, chunk = self.selection, self._chunk
        if selection and selection.key.is_error:
            return [line for row in selection.jobnet.error.split("\n") for line in self._wrapped(row)]
        if chunk is None:
            return self._wrapped(self._error or ("It has not run yet." if selection and not self._target else ""))
        first = self._first_line()
        body = [to_text(line) for line in self._window.lines[first : first + self._room]]
        return [self._head(chunk), *(body or self._wrapped(self._why_empty(chunk)))]

    def _wrapped(self, text: str) -> list[Text]:
        return list(Text.assemble((printable(text), self.ink.dim)).wrap(self.app.console, max(1, self.size.width)))

    def _why_empty(self, chunk: LogChunk) -> str:
        unit = self.selection.unit if self.selection else None
        if unit and unit.kind not in ("job", "jobnet", "chain"):
            return f"Only jobs have output. {unit.status.capitalize()}" + f": {unit.reason}" * bool(unit.reason)
        if not chunk.attempt:
            subject = self.selection.subject if self.selection else None
            return "It has not started" + (f": {subject.reason}" if subject and subject.reason else ".")
        return "No output yet." if chunk.growing else "No output."

    def _head(self, chunk: LogChunk) -> Text:
        attempt = f"  attempt {chunk.attempt}/{chunk.attempts}" if chunk.attempt else ""
        place = "following" if self._following else f"{100 * self._top // max(1, self._window.size)}%"
        left = self.ink.fit(chunk.target + attempt, self.size.width - len(place) - 1)
        return Text.assemble((left, self.ink.accent), " ", (place, self.ink.dim))

    def action_move(self, lines: int) -> None:
        window, first = self._window, self._first_line() + lines
        at_end = first >= len(window.lines) - self._room and window.end >= window.size
        self._following = lines > window.size or (at_end and lines > 0) or (self._following and not window.lines)
        if window.lines:
            self._top = 0 if -lines > window.size else window.offsets[max(0, min(first, len(window.lines) - 1))]
        self._fetch()
        self.repaint()

    def toggle_following(self) -> None:
        self.action_move(0 if self._following else 10**12)

    def step_attempt(self, step: int) -> str:
        """Returns why not."""
        chunk = self._chunk
        if chunk is None or not 1 <= chunk.attempt + step <= chunk.attempts:
            return f"there is no {'later' if step > 0 else 'earlier'} attempt"
        self._reset(None if chunk.attempt + step == chunk.attempts else chunk.attempt + step)
        self._fetch()
        return ""
