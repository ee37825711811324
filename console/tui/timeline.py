"""The Timeline pane: the flow's rows, with each attempt as a bar, the critical path and the forecast."""

from functools import partial
from itertools import groupby

from rich.style import Style
from rich.text import Text

from console import wording
from console.tui.flow import FlowPane
from console.tui.rows import NESTS, Selection
from engine.api.queries import GetTimeline
from engine.api.views import GenerationView, Timeline, UnitView
from engine.model.status import FAILURES, Status
from engine.schedules.clock import local

_STEPS = (
    1,
    2,
    5,
    10,
    15,
    30,
    60,
    120,
    300,
    600,
    900,
    1800,
    3600,
    7200,
    10800,
    21600,
    43200,
    86400,
    604800,
)


class TimelinePane(FlowPane):
    TITLE = "Timeline"
    HEAD = 2
    _known: tuple[str, Timeline] = ("", Timeline())

    def show(self, selection: Selection | None) -> None:
        super().show(selection)
        view = self.generation
        for target, units in self.wanted().items():
            small = view is not None and view.size < 500  # a large one changes all the time
            if view and self.is_due(
                (target, units, small and view.revision), 60 if view.has_ended and small else 1
            ):
                self.feed.ask(
                    "timeline", GetTimeline(target, tuple(units)), partial(self._take, target)
                )

    def _take(self, target: str, timeline: Timeline) -> None:
        self._known = (target, timeline)

    @property
    def _timeline(self) -> Timeline:
        return self._known[1] if self._key and self._known[0] == self._key.target else Timeline()

    @property
    def _now(self) -> float:
        """In whole seconds, so that the bars do not shiver."""
        return int(self._tree.outline.board.now) + 1 if self._tree.outline.board else 0.0

    def _span(self, view: GenerationView) -> tuple[float, float]:
        begin = view.started or view.planned
        ends = (end for _, end in self._timeline.forecast.values())
        return begin, max(begin + 0.001, view.ended or max(self._now, view.forecast or 0.0, *ends))

    def _column(self, view: GenerationView, instant: float, width: int) -> int:
        begin, end = self._span(view)
        return max(0, min(width, round((instant - begin) / (end - begin) * width)))

    def lines(self) -> list[Text]:
        lines, view, ink = super().lines(), self.generation, self.ink
        if view and len(lines) > self.HEAD:
            ending = (
                f"ends about {wording.time_of(view.forecast, self._now, view.timezone)}"
                if view.forecast
                else ""
            )
            ending = (
                f"took {wording.took(view.started, view.ended, self._now)}"
                if view.started and view.ended
                else ending
            )
            title = Text.assemble((ink.clip(view.target(), self.size.width // 2), ink.accent), "  ")
            title.append(ink.clip(ending or self._timeline.note, self.size.width - title.cell_len))
            for legend in ("  * critical path", "  ░ forecast" * bool(view.forecast)):
                title.append(
                    ink.draw(legend) * (title.cell_len + len(legend) <= self.size.width), ink.dim
                )
            lines[0] = title
        return lines

    def head(self, view: GenerationView, width: int) -> list[Text]:
        (begin, end), width = self._span(view), width - 1
        step = next(
            (step for step in _STEPS if step * width / (end - begin) >= (10 if step < 60 else 8)),
            end - begin,
        )
        form = "%H:%M:%S" if step < 60 else "%H:%M" if step < 86400 else "%m-%d"
        is_live = view.started is not None and not view.has_ended
        now = min(self._column(view, self._now, width), width - 3) if is_live else width + 1
        ticks = [
            begin,
            *(step * (begin // step + n) for n in range(1, int((end - begin) / step) + 2)),
        ]
        axis = ""
        for tick in (tick for tick in ticks if tick <= end):
            label, column = f"{local(tick, view.timezone):{form}}", self._column(view, tick, width)
            if len(axis) <= column <= width - len(label) and not column - 4 < now <= column + len(
                label
            ):
                axis = axis.ljust(column) + label + " "
        text = Text.assemble(
            (" " + axis[:now].ljust(now), self.ink.dim), ("now" * is_live, self.ink.key)
        )
        return [Text(), text + Text.assemble((axis[now + 3 :], self.ink.dim))]

    def beside(self, view: GenerationView, unit: UnitView | None, width: int) -> Text:
        if unit is None or width < 3:
            return Text()
        ink, timeline, i, width = self.ink, self._timeline, unit.index, width - 1
        bars: list[tuple[float, float, str, Style]] = []
        if i in timeline.forecast:
            bars.append((*timeline.forecast[i], "─" if unit.kind in NESTS else "░", ink.dim))
        if unit.kind in NESTS:
            bars += (
                [(unit.started, unit.ended or self._now, "─", ink.of(unit.status))]
                if unit.started
                else []
            )
        else:
            for one in timeline.attempts.get(i, ()):
                bars.append(
                    (
                        one.started,
                        one.ended,
                        "▓" if one.status in FAILURES else "█",
                        ink.of(one.status),
                    )
                )
            if i in timeline.running:
                bars.append((timeline.running[i], self._now, "█", ink.of(Status.RUNNING)))
        cells, gap = [(" ", ink.plain)] * width, None
        for started, ended, character, style in bars:
            first = min(self._column(view, started, width), width - 1)
            last = max(self._column(view, ended, width), first + 1)
            first += first == gap and last - first > 1  # two attempts stay two bars
            cells[first:last], gap = (
                [(ink.draw(character), style)] * (last - first),
                last if character != "░" else None,
            )
        runs = ((character * len(list(run)), style) for (character, style), run in groupby(cells))
        return Text.assemble(("*" if i in timeline.critical else " ", ink.key), *runs)
