"""The Night pane: a bar for each generation that has run lately, with a line for each jobnet.

The jobnets stand in the sequence in which they began, so that a night reads from the top left to
the bottom right. Those that run all the time come last. The axis covers only the part of the span
in which something ran.
"""

import math
from itertools import groupby
from typing import NamedTuple

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text

from console import wording
from console.tui.data.feed import Feed
from console.tui.data.night import Night
from console.tui.data.rows import RowKey, Selection
from console.tui.panes.base import SurveyPane
from console.tui.panes.time_axis import TimeAxis
from console.tui.theme import Theme
from console.tui.widgets.canvas import clamp, highlighted, styled
from console.tui.widgets.hints import Hint
from console.tui.widgets.tree import Tree
from engine.api.past_views import Bar
from engine.model.durations import DAY, HOUR, MINUTE, format_duration
from engine.model.errors import Refusal
from engine.model.status import PROBLEMS, Status

_LENGTHS = (HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 3 * DAY, 7 * DAY)
_FREQUENT = 4  # a jobnet with so many bars in a day runs all the time
_HEADING_LINES = 2
_SYMBOL_WIDTH = 2
_MAX_NAME_WIDTH = 22
_TOOK_WIDTH = 7

_RAN = "█"
_FAILED = "▓"
_MENDED = "▒"
_OTHER = "░"  # on the cursor's line, a bar that it is not on
_LEGEND = ("", f"{_RAN} ran  {_FAILED} failed  {_MENDED} mended  x2 two generations")


class _Look(NamedTuple):
    gravity: int  # where bars share a cell, the gravest shows
    character: str
    status: Status | None  # lends it a colour


_BLANK = _Look(0, " ", None)


def _look_of(bar: Bar) -> _Look:
    if bar.status in PROBLEMS or (bar.failures and bar.ended is None):
        return _Look(5, _FAILED, Status.FAILED)
    if bar.failures:
        return _Look(4, _MENDED, Status.WARNING)
    if bar.late or bar.status is Status.WARNING:
        return _Look(3, _RAN, Status.WARNING)
    if bar.ended is None:
        return _Look(2, _RAN, bar.status)
    return _Look(1, _RAN, bar.status)


class _Line(NamedTuple):
    jobnet: str
    bars: list[Bar]  # oldest first
    gravest: Bar  # of those that are equally grave, the newest
    rank: tuple[bool, float, str]  # lines are sorted by this
    end: float  # infinite while one of them runs
    name_width: int

    @classmethod
    def of(cls, jobnet: str, bars: list[Bar], span_length: float) -> "_Line":
        is_frequent = len(bars) >= _FREQUENT * max(1, span_length / DAY)
        return cls(
            jobnet,
            bars,
            gravest=max(reversed(bars), key=lambda bar: _look_of(bar).gravity),
            rank=(is_frequent, bars[0].started, jobnet),
            end=max(bar.ended or math.inf for bar in bars),
            name_width=cell_len(jobnet),
        )


class _Chart:
    """The lines from the top down, and all that depends on every one of them."""

    def __init__(self, by_jobnet: dict[str, _Line]) -> None:
        self.by_jobnet = by_jobnet
        self.lines = sorted(by_jobnet.values(), key=lambda line: line.rank)
        self.positions = {line.jobnet: position for position, line in enumerate(self.lines)}
        self.start = min((line.bars[0].started for line in self.lines), default=0.0)
        self.end = max((line.end for line in self.lines), default=0.0)
        self.name_width = max((line.name_width for line in self.lines), default=0)

    def with_changes(self, changes: dict[str, list[Bar]], span_length: float) -> "_Chart":
        by_jobnet = dict(self.by_jobnet)
        for jobnet, bars in changes.items():
            if bars:
                by_jobnet[jobnet] = _Line.of(jobnet, bars, span_length)
            else:
                by_jobnet.pop(jobnet, None)
        return _Chart(by_jobnet)


class NightPane(SurveyPane):
    TITLE = "Night"

    def __init__(self, feed: Feed, theme: Theme, tree: Tree) -> None:
        super().__init__(feed, theme, tree)
        self._night = Night(feed, DAY)
        self._chart = _Chart({})
        self._top = 0
        self._jobnet = ""  # the cursor's
        self._started: float | None = None  # of the cursor's bar; without it, the gravest
        self._drawn: list[Text] = []
        self._drawn_from: object = None

    @property
    def page_height(self) -> int:
        return max(1, self.size.height - _HEADING_LINES)

    def hints(self) -> list[Hint]:
        return [
            Hint("Enter", "go to it"),
            Hint("h l", "other runs", "h"),
            Hint("+ -", "span", "+"),
            Hint("[ ]", "earlier, later", "["),
        ]

    def show(self, selection: Selection | None) -> None:
        if selection and (self.selection is None or selection.key != self.selection.key):
            if selection.key.jobnet != self._jobnet:
                self._put_cursor(selection.key.jobnet)
        self.selection = selection
        if not self._chart.by_jobnet.keys() <= self.mirror.jobnets.keys():  # one has been renamed
            self._start_afresh(self._night.length, self._night.until)
        if self.mirror.board:
            self._night.refresh(self.mirror.board)
        if changes := self._night.take_changes():
            self._chart = self._chart.with_changes(changes, self._night.length)

    @property
    def _lines(self) -> list[_Line]:
        return self._chart.lines

    # The cursor.

    @property
    def _position(self) -> int:
        return self._chart.positions.get(self._jobnet, 0)

    @property
    def _bar(self) -> Bar | None:
        if not self._lines:
            return None
        line = self._lines[self._position]
        return next((bar for bar in line.bars if bar.started == self._started), line.gravest)

    def _put_cursor(self, jobnet: str, started: float | None = None) -> None:
        self._jobnet = jobnet
        self._started = started

    def move(self, lines: int) -> None:
        if self._lines:
            position = clamp(self._position + lines, 0, len(self._lines) - 1)
            self._put_cursor(self._lines[position].jobnet)

    def move_sideways(self, step: int) -> None:
        bar = self._bar
        if bar:
            bars = self._lines[self._position].bars
            neighbour = bars[clamp(bars.index(bar) + step, 0, len(bars) - 1)]
            self._put_cursor(neighbour.jobnet, neighbour.started)

    def click_at(self, x: int, y: int) -> None:
        position = self._top + y - _HEADING_LINES
        if y < _HEADING_LINES or position >= len(self._lines):
            return
        axis = self._axis()
        column = x - _SYMBOL_WIDTH - self._name_width - 1

        def distance(bar: Bar) -> int:
            columns = self._columns_of(bar, axis)
            return max(0, columns.start - column, column - columns[-1])

        nearest = min(self._lines[position].bars, key=distance)
        self._put_cursor(nearest.jobnet, nearest.started)

    def destination(self) -> RowKey | None:
        bar = self._bar
        if bar and not bar.generation:
            raise Refusal(f"that generation of {bar.jobnet} is no longer kept")
        return RowKey(bar.jobnet, bar.generation) if bar else None

    # The span.

    def change_length(self, step: int) -> None:
        position = clamp(_LENGTHS.index(self._night.length) + step, 0, len(_LENGTHS) - 1)
        self._look_at(_LENGTHS[position], self._night.until)

    def shift(self, step: int) -> None:
        night = self._night
        now = self._now
        until = (night.until or now) + step * night.length
        is_past = until < now - night.length / 2
        self._look_at(night.length, until if is_past else None)

    def _look_at(self, length: float, until: float | None) -> None:
        if (length, until) != (self._night.length, self._night.until):
            self._start_afresh(length, until)

    def _start_afresh(self, length: float, until: float | None) -> None:
        self._night.close()
        self._night = Night(self.feed, length, until)
        self._chart = _Chart({})

    @property
    def _now(self) -> float:
        """Rounded up to a whole minute, so that an idle screen stays as it is."""
        now = self.mirror.board.now if self.mirror.board else 0.0
        return math.ceil(now / MINUTE) * MINUTE

    @property
    def _timezone(self) -> str:
        return self.mirror.board.timezone if self.mirror.board else ""

    def _axis(self) -> TimeAxis:
        span_end = self._night.until or self._now
        start = math.floor(max(self._chart.start, span_end - self._night.length) / MINUTE) * MINUTE
        end = math.ceil(min(self._chart.end, span_end) / MINUTE) * MINUTE
        width = self.size.width - _SYMBOL_WIDTH - self._name_width - 1 - _TOOK_WIDTH
        return TimeAxis(start, max(end, start + MINUTE), max(1, width))

    @property
    def _name_width(self) -> int:
        return min(self._chart.name_width, _MAX_NAME_WIDTH, self.size.width // 4)

    # Drawing.

    def lines(self) -> list[Text]:
        if not self._lines:
            return self.placeholder(self._why_empty())
        position = self._position
        self._top = clamp(self._top, position - self.page_height + 1, position)
        self._top = clamp(self._top, 0, len(self._lines) - self.page_height)
        looks = (self.size, self.has_keys, self.theme.dark)
        inputs = (self._chart, self._now, self._top, position, self._started, looks)
        if inputs != self._drawn_from:
            self._drawn = self._draw(position)
            self._drawn_from = inputs
        return self._drawn

    def _why_empty(self) -> str:
        if self._night.is_loaded:
            return f"Nothing ran in the {self._span_in_words()}. [ looks earlier."
        return self._night.error or "Asking the engine."

    def _span_in_words(self) -> str:
        length = format_duration(self._night.length).replace("1d", "24h")
        if self._night.until is None:
            return f"last {length}"
        return f"{length} to {wording.time_of(self._night.until, self._now, self._timezone)}"

    def _draw(self, position: int) -> list[Text]:
        axis = self._axis()
        chosen = self._bar
        assert chosen
        name_width = self._name_width
        indent = Text(" " * (_SYMBOL_WIDTH + name_width + 1))
        now = self._now if axis.end == self._now else None
        lines = [self._draw_title(chosen), indent + axis.draw(self._timezone, now, self.theme)]
        for line in self._lines[self._top : self._top + self.page_height]:
            if line is self._lines[position]:
                text = self._draw_line(line, axis, name_width, chosen)
                lines.append(highlighted(text, self.size.width, self.cursor_style))
            else:
                lines.append(self._draw_line(line, axis, name_width, chosen=None))
        if len(lines) + len(_LEGEND) <= self.size.height:
            lines += (indent + styled(self.theme.glyphs(text), self.theme.dim) for text in _LEGEND)
        return lines

    def _draw_title(self, bar: Bar) -> Text:
        """The cursor's generation on the left, and the span on the right."""
        theme = self.theme
        width = self.size.width
        title = styled(theme.clip(bar.target(), width // 3) + " ", theme.accent)
        title.append(theme.status_label(bar.status), theme.status_style(bar.status))
        title.append(theme.clip(f"  {self._story_of(bar)}", width - title.cell_len))
        span = self._span_in_words()
        spare = width - title.cell_len
        if len(span) < spare:
            title.append(span.rjust(spare), theme.dim)
        return title

    def _story_of(self, bar: Bar) -> str:
        started = wording.time_of(bar.started, self._now, self._timezone)
        facts = [f"since {started}"]
        if bar.ended:
            facts = [f"{started} to {wording.time_of(bar.ended, bar.started, self._timezone)}"]
        if bar.late:
            facts.append("LATE")
        if bar.failures and bar.status not in PROBLEMS:
            facts.append(wording.counted(bar.failures, "failure"))
        return "; ".join(facts)

    def _draw_line(self, line: _Line, axis: TimeAxis, name_width: int, chosen: Bar | None) -> Text:
        theme = self.theme
        bar = chosen or line.gravest
        text = styled(f"{theme.status_symbol(bar.status)} ", theme.status_style(bar.status))
        text.append(theme.fit(line.jobnet, name_width) + " ")
        for look, run in groupby(self._fill_cells(line, axis, chosen)):
            text.append(theme.glyphs(look.character) * len(list(run)), self._style_of(look))
        figure = format_duration(bar.took) if bar.took is not None else ""
        if len(line.bars) > 1 and not chosen:
            figure = f"x{len(line.bars)}"
        text.append(figure.rjust(_TOOK_WIDTH), theme.dim)
        return text

    def _style_of(self, look: _Look) -> Style:
        return self.theme.status_style(look.status) if look.status else self.theme.plain

    def _fill_cells(self, line: _Line, axis: TimeAxis, chosen: Bar | None) -> list[_Look]:
        cells = [_BLANK] * axis.width
        for bar in line.bars:
            look = _look_of(bar)
            if chosen:
                look = look._replace(character=_OTHER)
            for column in self._columns_of(bar, axis):
                if look.gravity > cells[column].gravity:
                    cells[column] = look
        if chosen:
            for column in self._columns_of(chosen, axis):
                cells[column] = _look_of(chosen)
        return cells

    def _columns_of(self, bar: Bar, axis: TimeAxis) -> range:
        """Each bar gets at least one."""
        start = min(axis.column(bar.started), axis.width - 1)
        return range(start, max(axis.column(bar.ended or axis.end), start + 1))
