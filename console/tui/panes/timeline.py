"""The Timeline pane: the graph, with a bar for each attempt, the critical path and the forecast."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import NamedTuple

from rich.style import Style
from rich.text import Text

from console import wording
from console.tui.data.rows import NESTED_KINDS, RowKey, Selection
from console.tui.panes.graph import GraphPane
from console.tui.panes.time_axis import TimeAxis
from console.tui.widgets.canvas import styled
from engine.api.queries import GetTimeline
from engine.api.views import GenerationView, Timeline, UnitView
from engine.model.status import FAILURES, Status

_ATTEMPT = "█"
_FAILED_ATTEMPT = "▓"
_FORECAST = "░"
_NESTED = "─"
_CRITICAL = "*"

_MIN_WIDTH = 3
_LARGE = 500  # units; such a generation changes all the time, so only the clock refreshes it
# In seconds.
_REFRESH = 1.0
_REFRESH_WHEN_ENDED = 60.0
_MIN_SPAN = 0.001


class _Fill(NamedTuple):
    character: str
    style: Style


class _Bar(NamedTuple):
    start: float
    end: float
    fill: _Fill


class TimelinePane(GraphPane):
    TITLE = "Timeline"
    HEADING_LINES = 2

    _answer = Timeline()
    _answer_key: RowKey | None = None

    def show(self, selection: Selection | None) -> None:
        super().show(selection)
        key = self.generation_key
        generation = self.generation
        if key is None or generation is None:
            return
        units = tuple(self.units_in_view())
        if generation.size >= _LARGE:
            is_due = self.throttle.is_due((key, units, generation.shape), every=_REFRESH)
        else:
            period = _REFRESH_WHEN_ENDED if generation.has_ended else _REFRESH
            is_due = self.throttle.is_due((key, units, generation.revision), every=period)
        if is_due:
            query = GetTimeline(key.target, units)
            self.feed.ask("timeline", query, partial(self._take_timeline, key))

    def _take_timeline(self, key: RowKey, timeline: Timeline) -> None:
        self._answer = timeline
        self._answer_key = key

    @property
    def _timeline(self) -> Timeline:
        if self._answer_key == self.generation_key:
            return self._answer
        return Timeline()

    @property
    def now(self) -> float:
        """Rounded up to a whole second, so that the bars do not shiver."""
        return int(super().now) + 1

    def _axis(self, generation: GenerationView, width_beside: int) -> TimeAxis:
        start = generation.started or generation.planned
        end = generation.ended
        if not end:
            forecast_ends = (end for _, end in self._timeline.forecast.values())
            end = max(self.now, generation.forecast or 0.0, *forecast_ends)
        return TimeAxis(start, max(start + _MIN_SPAN, end), width_beside - len(_CRITICAL))

    def draw_heading(self, generation: GenerationView, width_beside: int) -> list[Text]:
        axis = self._axis(generation, width_beside)
        is_under_way = generation.started is not None and not generation.has_ended
        labels = axis.draw(generation.timezone, self.now if is_under_way else None, self.theme)
        indent = Text(" " * (self.size.width - axis.width))
        return [self._draw_title(generation), indent + labels]

    def _draw_title(self, generation: GenerationView) -> Text:
        theme = self.theme
        width = self.size.width
        title = styled(theme.clip(generation.target(), width // 2), theme.accent)
        title.append("  ")
        title.append(theme.clip(self._summary(generation), width - title.cell_len))

        legends = [f"  {_CRITICAL} critical path"]
        if generation.forecast:
            legends.append(f"  {_FORECAST} forecast")
        for legend in legends:
            if title.cell_len + len(legend) <= width:
                title.append(theme.glyphs(legend), theme.dim)
        return title

    def _summary(self, generation: GenerationView) -> str:
        if generation.started and generation.ended:
            return f"took {wording.took(generation.started, generation.ended, self.now)}"
        if generation.forecast:
            end = wording.time_of(generation.forecast, self.now, generation.timezone)
            return f"ends about {end}"
        return self._timeline.note

    def draw_beside(self, generation: GenerationView, unit: UnitView | None, width: int) -> Text:
        if unit is None or width < _MIN_WIDTH:
            return Text()
        is_critical = unit.index in self._timeline.critical
        text = styled(_CRITICAL if is_critical else " ", self.theme.key)
        cells = self._fill_cells(unit, self._axis(generation, width))
        for fill, run in groupby(cells):
            text.append(self.theme.glyphs(fill.character) * len(list(run)), fill.style)
        return text

    def _fill_cells(self, unit: UnitView, axis: TimeAxis) -> list[_Fill]:
        """Each bar gets at least one cell, and is drawn over those before it."""
        cells = [_Fill(" ", self.theme.plain)] * axis.width
        previous_end = None
        for bar in self._bars(unit):
            start = min(axis.column(bar.start), axis.width - 1)
            end = max(axis.column(bar.end), start + 1)
            if start == previous_end and end - start > 1:
                start += 1  # so that two attempts stay two bars
            cells[start:end] = [bar.fill] * (end - start)
            if bar.fill.character != _FORECAST:
                previous_end = end
        return cells

    def _bars(self, unit: UnitView) -> Iterator[_Bar]:
        theme = self.theme
        timeline = self._timeline
        is_nested = unit.kind in NESTED_KINDS
        if unit.index in timeline.forecast:
            start, end = timeline.forecast[unit.index]
            yield _Bar(start, end, _Fill(_NESTED if is_nested else _FORECAST, theme.dim))

        if is_nested:
            if unit.started:
                fill = _Fill(_NESTED, theme.status_style(unit.status))
                yield _Bar(unit.started, unit.ended or self.now, fill)
            return
        for attempt in timeline.attempts.get(unit.index, ()):
            character = _FAILED_ATTEMPT if attempt.status in FAILURES else _ATTEMPT
            fill = _Fill(character, theme.status_style(attempt.status))
            yield _Bar(attempt.started, attempt.ended, fill)
        if unit.index in timeline.running:
            fill = _Fill(_ATTEMPT, theme.status_style(Status.RUNNING))
            yield _Bar(timeline.running[unit.index], self.now, fill)
