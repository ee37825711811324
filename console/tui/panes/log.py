"""The Log pane: the output of the cursor's job, or why there is none.

For a jobnet or a generation, the engine chooses the job. This module fetches the log and draws what
surrounds it; `log_viewport` does the scrolling, and `log_search` the searching.
"""

from functools import partial
from typing import NamedTuple

from rich.text import Text

from console.tui.data.feed import Feed
from console.tui.data.rows import NESTED_KINDS, RowKind, Selection
from console.tui.panes.base import Pane, Throttle
from console.tui.panes.causes import advice_lines, cause_lines, group_lines, problem_lines
from console.tui.panes.log_search import Search
from console.tui.panes.log_viewport import LAST_CHUNK, Page, Viewport
from console.tui.theme import Theme, clicks
from console.tui.widgets.canvas import FAR, paragraphs, styled
from console.tui.widgets.hints import Hint
from console.tui.widgets.tree import Tree
from engine.api.past_views import LogLine
from engine.api.queries import GetLog, GetWhy, SearchLog
from engine.api.views import LogChunk, ProblemView, Why
from engine.model.errors import JobnetError, Refusal
from engine.model.status import Status

_KINDS_WITH_LOG = ("job", *NESTED_KINDS)
# In seconds.
_REFRESH = 0.2
_REFRESH_OF_WHY = 1.0  # the engine may have to look through every unit for that
_MAX_SOUGHT_LENGTH = 200
_MAX_SOUGHT_SHOWN = 16
_MAX_RESULT_LINES = 3


class _Match(NamedTuple):
    line: LogLine
    sought: str


class LogPane(Pane):
    TITLE = "Log"

    def __init__(self, feed: Feed, theme: Theme, tree: Tree) -> None:
        super().__init__(feed, theme, tree)
        self._target = ""
        self._attempt: int | None = None  # None stays with the latest
        self._view = Viewport(theme, wraps=True)
        self._chunk: LogChunk | None = None  # the last answer, which tells how the log stands
        self._why: Why | None = None  # shown if there is no log
        self._why_throttle = Throttle()
        self._error = ""
        self._search: Search | None = None
        self._awaited: _Match | None = None  # to go to, once the cursor has come to its job

    @property
    def sought(self) -> str:
        return self._view.sought

    def hints(self) -> list[Hint]:
        hints = [
            Hint("/", "search"),
            Hint("f", "follow"),
            Hint("w", "wrap"),
            Hint("[ ]", "attempt", "["),
            Hint("c", "copy"),
        ]
        if self.sought:
            hints.insert(0, Hint("n N", "match", "n"))
        return hints

    # Fetching.

    def show(self, selection: Selection | None) -> None:
        self.selection = selection
        target = selection.target if selection and selection.generation else ""
        if target != self._target:
            self._target = target
            self._open_attempt(None)
            self._view.sought = ""
        if not target:
            return
        if self._awaited and self._awaited.line.target == target:
            self._open_attempt(self._awaited.line.attempt)
            self._view.sought = self._awaited.sought
            self._view.go_to_match(self._awaited.line.offset)
            self._awaited = None

        span = LAST_CHUNK
        if self._chunk:
            span = self._view.span_to_fetch(self.size.height, self._chunk.growing)
        query = GetLog(target, self._attempt, span.offset, span.size)
        if self.throttle.is_due((query, self._chunk is None), every=_REFRESH):
            on_error = partial(self._take_error, query)
            self.feed.ask("log", query, partial(self._take_chunk, query), on_error)

    def _open_attempt(self, attempt: int | None) -> None:
        """Start afresh on another log. Wrapping and the text sought stay as they are."""
        self._cancel_search()
        sought = self.sought
        self._view = Viewport(self.theme, wraps=self._view.wraps)
        self._view.sought = sought
        self._attempt = attempt
        self._chunk = None
        self._why = None
        self._error = ""

    def _take_chunk(self, query: GetLog, chunk: LogChunk) -> None:
        if query.target != self._target or query.attempt != self._attempt:
            return
        known = self._chunk
        if known and known.target != chunk.target:  # the generation has gone on to another job
            self._open_attempt(self._attempt)
            return
        if known and known.attempt != chunk.attempt:
            if self._view.is_following:
                self._open_attempt(self._attempt)
            else:  # a retry must not take away what is being read
                self._attempt = known.attempt
            return

        self._chunk = chunk
        self._error = ""
        self._view.window.log_size = chunk.size
        if query.size:
            self._view.window.take(chunk)
        if self._has_log(chunk):
            return
        if self._why is None or self._why_throttle.is_due(query.target, every=_REFRESH_OF_WHY):
            self.feed.ask("why", GetWhy(query.target), partial(self._take_why, query.target))

    def _take_why(self, target: str, why: Why) -> None:
        if target == self._target:
            self._why = why

    def _take_error(self, query: GetLog, error: JobnetError) -> None:
        if query.target == self._target and self._chunk is None:
            self._error = str(error)

    def _has_log(self, chunk: LogChunk) -> bool:
        unit = self.selection.unit if self.selection else None
        if unit and unit.kind not in _KINDS_WITH_LOG:
            return False
        return chunk.attempt > 0

    # What the operator does.

    def move(self, lines: int) -> None:
        self._view.move(lines, self._page())

    def move_sideways(self, step: int) -> None:
        self._view.move_sideways(step)

    def toggle_following(self) -> None:
        self.move(0 if self._view.is_following else FAR)

    def toggle_wrap(self) -> None:
        self._view.toggle_wrap()

    def step_attempt(self, step: int) -> None:
        chunk = self._chunk
        if chunk is None or not 1 <= chunk.attempt + step <= chunk.attempts:
            direction = "later" if step > 0 else "earlier"
            raise Refusal(f"there is no {direction} attempt")
        attempt = chunk.attempt + step
        self._open_attempt(None if attempt == chunk.attempts else attempt)

    def await_line(self, line: LogLine, sought: str) -> None:
        """Open that attempt's log at that line, as soon as the cursor is on its job."""
        self._awaited = _Match(line, sought)

    def search_for(self, text: str) -> None:
        """Begin a search, or end it with no text. While following, it finds the last match."""
        self._view.sought = text[:_MAX_SOUGHT_LENGTH]
        self._view.match = None
        self.go_to_next_match(backwards=self._view.is_following)

    def go_to_next_match(self, backwards: bool) -> None:
        self._cancel_search()
        chunk = self._chunk
        if not (self.sought and chunk and chunk.attempt):
            return
        offset = self._search_start(chunk, backwards)
        query = SearchLog(chunk.target, chunk.attempt, self.sought, offset, backwards)
        self._search = Search(self.feed, query, self._view.go_to_match)

    def _search_start(self, chunk: LogChunk, backwards: bool) -> int:
        view = self._view
        if view.match is not None:
            return view.match if backwards else view.match + 1
        if view.is_following:
            return chunk.size if backwards else 0
        return view.top

    def _cancel_search(self) -> None:
        if self._search:
            self._search.cancel()
            self._search = None

    def text_to_copy(self) -> list[str]:
        if self._chunk and self._chunk.size and self._view.window.lines:
            return self._view.text_to_copy(self._page())
        return super().text_to_copy()

    # Drawing.

    def _page(self) -> Page:
        return Page(self.size.width, self.page_height, trailer=len(self._draw_result()))

    def lines(self) -> list[Text]:
        if self.selection and not self._target:
            return self._draw_without_generation(self.selection)
        chunk = self._chunk
        if chunk is None:
            return self.placeholder(self._error)
        if not self._has_log(chunk):
            return self._draw_without_log()

        lines = [self._draw_heading(chunk)]
        if not self._view.is_loaded:
            return lines
        lines += self._view.draw(self._page())
        if not chunk.size:
            message = "No output yet." if chunk.growing else "No output."
            lines.append(styled(message, self.theme.dim))
        return lines + self._draw_result()

    def _draw_without_log(self) -> list[Text]:
        lines = cause_lines(self._why, self.size.width, self.theme) if self._why else []
        problems = self.selection.problems if self.selection else []
        if problems:
            lines += [Text(), *self._draw_problem(problems[0])]
        return lines

    def _draw_problem(self, problem: ProblemView) -> list[Text]:
        width = self.size.width
        lines = problem_lines(problem, width, self.theme)
        return lines + advice_lines(problem.advice, width, self.theme)

    def _draw_without_generation(self, selection: Selection) -> list[Text]:
        if selection.members:
            return group_lines(selection, self.size.width, self.theme)
        if selection.problems:
            return self._draw_problem(selection.problems[0])
        if selection.jobnet.error:
            return paragraphs(selection.jobnet.error, self.size.width, self.theme.plain)
        if selection.key.kind is RowKind.JOBNET:
            return self.placeholder(f"{selection.key.jobnet} has not run yet. S starts it.")
        return []

    def _draw_result(self) -> list[Text]:
        """How the attempt ended, for below its last line, unless it simply succeeded."""
        result = self._chunk.result if self._chunk else None
        if result is None or result.status is Status.SUCCEEDED or not self._view.window.reaches_end:
            return []
        words = self.theme.status_label(result.status)
        if result.reason:
            words += f": {result.reason}"
        style = self.theme.status_style(result.status) + self.theme.bold
        return paragraphs(words, self.size.width, style)[:_MAX_RESULT_LINES]

    def _draw_heading(self, chunk: LogChunk) -> Text:
        """The job and the attempt on the left, and the state of the view on the right."""
        theme = self.theme
        width = self.size.width
        attempt = f"  attempt {chunk.attempt}/{chunk.attempts}"
        attempt_style = theme.caution if chunk.attempt < chunk.attempts else theme.accent
        state = "  ".join(self._view_states())
        state_style = theme.dim if self._view.is_following else theme.caution

        line = styled(theme.clip(chunk.target, width - len(attempt) - len(state) - 1), theme.accent)
        line.append(attempt, attempt_style + clicks("["))
        right = styled(state, state_style + clicks("f"))
        gap = " " * max(1, width - line.cell_len - right.cell_len)
        return line + gap + right

    def _view_states(self) -> list[str]:
        view = self._view
        states = []
        if self._search:
            search_state = f"/{self.theme.clip(self.sought, _MAX_SOUGHT_SHOWN)}"
            if not self._search.is_over:
                search_state += f" searching, {self._search.percent}%"
            elif view.match is None:
                search_state += " not found"
            states.append(search_state)
        if not view.wraps:
            states.append("no wrap")
        if view.is_following:
            states.append("following")
        else:
            states.append(f"paused, {100 * view.top // max(1, view.window.log_size)}%")
        return states
