"""The Log pane. It holds only a window of the log, so one of any size opens at once."""

import re
from functools import partial
from itertools import islice

from rich.text import Text

from console.tui.bars import Hint
from console.tui.canvas import paragraphs
from console.tui.feed import Feed
from console.tui.info import why_lines
from console.tui.ink import Ink, clicks
from console.tui.log_search import Search
from console.tui.log_text import Window, folded, to_text
from console.tui.pane import FAR, Pane
from console.tui.rows import ERROR, NESTS, Selection
from engine.api.queries import GetLog, GetWhy, SearchLog
from engine.api.views import LogChunk, Why
from engine.model.errors import Refusal
from engine.model.status import Status

_CHUNK = 2**16  # also the most that is copied: terminals drop a longer OSC 52 without a word
_ASIDE = 20

Place = tuple[int, int]  # a line of the window, and one of its wrapped rows


class LogPane(Pane):
    TITLE = "Log"
    HINTS = [
        Hint("/", "search"),
        Hint("f", "follow"),
        Hint("w", "wrap"),
        Hint("[ ]", "attempt", "["),
        Hint("c", "copy"),
    ]

    def __init__(self, feed: Feed, ink: Ink) -> None:
        super().__init__(feed, ink)
        self.sought, self._wraps, self._target = "", True, ""
        self._search: Search | None = None
        self._reset(None)

    def _reset(self, attempt: int | None) -> None:
        self._attempt = attempt  # None stays with the latest
        self._window = Window()
        self._chunk: LogChunk | None = None
        self._why: Why | None = None
        self._following, self._error = True, ""
        self._top = self._top_row = self._left = 0  # the top is an offset in the log
        self._match: int | None = None
        self._centres = False  # the top is a match, which wants some lines above it
        self.seek(self.sought, 0)

    def show(self, selection: Selection | None) -> None:
        target = selection.target if selection and selection.generation else ""
        self.selection = selection
        if target != self._target:
            self._target, self.sought = target, ""
            self._reset(None)
        offset, size = self._needed()
        if target and self.is_due((target, self._attempt, offset, size, self._chunk is None), 0.2):
            query = GetLog(target, self._attempt, offset, size)
            self.feed.ask("log", query, partial(self._take, query), partial(self._fail, query))

    def _needed(self) -> tuple[int, int]:
        """The piece of the log that the view will want next."""
        window, first, height = self._window, self._window.line_at(self._top), self.size.height
        if self._chunk is None or (self._following and window.size - window.end > _CHUNK):
            return -_CHUNK, _CHUNK
        if self._following:
            return window.end, _CHUNK if window.size > window.end or self._chunk.growing else 0
        if not self._has(self._top):
            return max(0, self._top - _CHUNK // 2), _CHUNK
        if window.start and first < 2 * height and self._top - window.start < _CHUNK:
            return max(0, window.start - _CHUNK), min(window.start, _CHUNK)
        return window.end, _CHUNK * (
            len(window.lines) - first < 3 * height and window.end - self._top < 4 * _CHUNK
        )

    def _has(self, offset: int) -> bool:
        window = self._window
        return window.start <= offset < window.end or window.end >= window.size <= offset

    def _take(self, query: GetLog, chunk: LogChunk) -> None:
        if (query.target, query.attempt) != (self._target, self._attempt):
            return
        known = self._chunk
        if known and (known.target, known.attempt) != (chunk.target, chunk.attempt):
            if self._following or known.target != chunk.target:
                self._reset(self._attempt)
            else:  # a retry must not take away what is being read
                self._attempt = known.attempt
            return
        self._chunk, self._error = chunk, ""
        if query.size:
            self._window.take(chunk)
        self._window.size = chunk.size
        if not chunk.attempt or self._is_no_job():
            self.feed.ask("why", GetWhy(query.target), partial(self._take_why, query.target))

    def _take_why(self, target: str, why: Why) -> None:
        if target == self._target:
            self._why = why

    def _fail(self, query: GetLog, error: str) -> None:
        if query.target == self._target and self._chunk is None:
            self._error = error

    def _is_no_job(self) -> bool:
        return bool(
            self.selection
            and self.selection.unit
            and self.selection.unit.kind not in ("job", *NESTS)
        )

    def _rows(self, line: int) -> list[Text]:
        window = self._window
        text = to_text(window.lines[line])
        if self.sought:
            is_current = self._match is not None and 0 <= self._match - window.offsets[line] < len(
                window.lines[line]
            )
            text = text.copy()
            text.highlight_regex(
                f"(?i){re.escape(self.sought)}", self.ink.match if is_current else self.ink.reverse
            )
        return folded(text, self.size.width) if self._wraps else [text[self._left :]]

    def _walk(self, place: Place, rows: int) -> Place:
        """So many rows of the screen further down or up, within the window."""
        line, row = place[0], place[1] + rows
        while row < 0 < line:
            line -= 1
            row += len(self._rows(line))
        while line < len(self._window.lines) and row >= (height := len(self._rows(line))):
            line, row = line + 1, row - height
        return line, max(0, row)

    @property
    def _last_page(self) -> Place:
        return self._walk((len(self._window.lines), 0), -max(1, self.room - len(self._ending())))

    def _first(self) -> Place:
        if self._following:
            return self._last_page
        place = (self._window.line_at(self._top), self._top_row)
        if self._centres and self._window.lines:
            into = self._top - self._window.offsets[place[0]]
            place = self._walk(
                (place[0], into // max(1, self.size.width) * self._wraps), -(self.room // 3)
            )
        return min(self._last_page, place)

    def lines(self) -> list[Text]:
        selection, chunk, width, ink = self.selection, self._chunk, self.size.width, self.ink
        if (
            selection
            and selection.jobnet.error
            and (selection.key.extra == ERROR or not self._target)
        ):
            return paragraphs(selection.jobnet.error, width, ink.plain)
        if selection and not self._target and not selection.key.extra:
            return paragraphs(
                f"{selection.key.jobnet} has not run yet. S starts it.", width, ink.dim
            )
        if chunk is None:
            return paragraphs(self._error, width, ink.dim)
        if not chunk.attempt or self._is_no_job():
            return why_lines(self._why, width, ink) if self._why else []
        if not self._following and not self._has(self._top):
            return [self._head(chunk)]
        line, skipped = self._first()
        rows = (row for one in range(line, len(self._window.lines)) for row in self._rows(one))
        body = list(islice(rows, skipped, skipped + self.room))
        nothing = [
            Text.assemble(("No output yet." if chunk.growing else "No output.", ink.dim))
        ] * (not chunk.size)
        return [self._head(chunk), *body, *nothing, *self._ending()]

    def _ending(self) -> list[Text]:
        """How the attempt ended, below its last line, unless it simply succeeded."""
        result, ink = self._chunk.result if self._chunk else None, self.ink
        if (
            result is None
            or result.status is Status.SUCCEEDED
            or self._window.end < self._window.size
        ):
            return []
        words = ink.label(result.status) + f": {result.reason}" * bool(result.reason)
        return paragraphs(words, self.size.width, ink.of(result.status) + ink.bold)[:3]

    def _head(self, chunk: LogChunk) -> Text:
        ink, search = self.ink, self._search
        share = 100 * self._top // max(1, self._window.size)
        states = [
            "no wrap" * (not self._wraps),
            "following" if self._following else f"paused, {share}%",
        ]
        if search:
            verdict = (
                " not found" * (self._match is None)
                if search.is_over
                else f" searching, {search.percent}%"
            )
            states.insert(0, f"/{ink.clip(self.sought, 16)}{verdict}")
        right, attempt = (
            "  ".join(filter(None, states)),
            f"  attempt {chunk.attempt}/{chunk.attempts}",
        )
        left = Text.assemble(
            (ink.clip(chunk.target, self.size.width - len(attempt + right) - 1), ink.accent)
        )
        left.append(
            attempt, (ink.caution if chunk.attempt < chunk.attempts else ink.accent) + clicks("[")
        )
        right_text = Text.assemble(
            (right, (ink.dim if self._following else ink.caution) + clicks("f"))
        )
        return (
            left + " " * max(1, self.size.width - left.cell_len - right_text.cell_len) + right_text
        )

    def move(self, lines: int) -> None:
        window, last = self._window, self._last_page
        if abs(lines) >= FAR or not window.lines:
            self._following, self._top, self._top_row = lines > 0, 0, 0
        elif self._following or self._has(self._top):
            place = min(last, self._walk(self._first(), lines))
            self._following = lines > 0 and place == last and window.end >= window.size
            self._top, self._top_row = window.offsets[place[0]], place[1]
        self._centres = False

    def step_aside(self, step: int) -> None:
        self._left = 0 if self._wraps else max(0, self._left + step * _ASIDE)

    def toggle_following(self) -> None:
        self.move(0 if self._following else FAR)

    def toggle_wrap(self) -> None:
        self._wraps, self._top_row, self._left = not self._wraps, 0, 0

    def step_attempt(self, step: int) -> None:
        chunk = self._chunk
        if chunk is None or not 1 <= chunk.attempt + step <= chunk.attempts:
            raise Refusal(f"there is no {'later' if step > 0 else 'earlier'} attempt")
        self._reset(None if chunk.attempt + step == chunk.attempts else chunk.attempt + step)

    def seek(self, text: str, step: int | None = None) -> None:
        """A new search in a log that is followed finds the last match; otherwise it goes on from the view."""
        if self._search:
            self._search.is_over, self._search = True, None
        chunk, is_new, self.sought = self._chunk, step is None or self._match is None, text[:200]
        if not (text and chunk and chunk.attempt) or step == 0:
            return
        backwards = self._following if step is None else step < 0
        if is_new or self._match is None:
            self._match, offset = None, chunk.size * backwards if self._following else self._top
        else:
            offset = self._match + (not backwards)
        query = SearchLog(chunk.target, chunk.attempt, self.sought, offset, backwards)
        self._search = Search(self.feed, query, self._found)

    def _found(self, offset: int | None) -> None:
        self._match = offset
        if offset is not None:
            self._following, self._centres, self._top, self._top_row = False, True, offset, 0

    def copied(self) -> list[str]:
        """The whole log if it is short; else the lines in view."""
        window, chunk = self._window, self._chunk
        if not (chunk and chunk.size and window.lines):
            return super().copied()
        first = self._first()
        is_whole = window.start == 0 and window.end >= window.size <= _CHUNK
        lines = (
            window.lines
            if is_whole
            else window.lines[first[0] : self._walk(first, self.room - 1)[0] + 1]
        )
        return [to_text(line).plain for line in lines]
