"""Prints a rehearsal as a table with a bar for each unit, and says how it would end."""

import shutil
from typing import NamedTuple

from console import wording
from console.cli.output import Row, is_ascii, print_table, say
from engine.api.views import GenerationView, UnitView
from engine.model.durations import format_duration
from engine.model.unit_state import Attempt
from engine.queries.rehearse import Rehearsed
from engine.schedules.clock import local

_NARROWEST_BAR = 16
_WIDEST_BAR = 40
_OTHER_COLUMNS = 70  # about what the rest of a row needs


class _Axis(NamedTuple):
    """The time from the rehearsal's beginning to its end, drawn in so many columns."""

    begin: float
    end: float
    width: int

    def column(self, instant: float) -> int:
        return int((instant - self.begin) / (self.end - self.begin) * self.width)

    def bar(self, attempts: list[Attempt], symbol: str) -> str:
        """Draw the attempts. Each gets at least one column, however short it was."""
        if self.end <= self.begin:
            return ""
        cells = [" "] * self.width
        for attempt in attempts:
            first = min(self.column(attempt.started), self.width - 1)
            last = min(self.column(attempt.ended), self.width)
            for column in range(first, max(last, first + 1)):
                cells[column] = symbol
        return "".join(cells)


def print_rehearsal(result: Rehearsed) -> None:
    view = result.generation
    axis = _axis(view)
    critical_path = set(result.timeline.critical)
    rows = []
    for unit in sorted(view.units, key=_by_start):
        attempts = result.timeline.attempts.get(unit.index, [])
        bar = axis.bar(attempts, _bar_symbol(is_critical=unit.index in critical_path))
        rows.append(_unit_row(unit, bar, axis))
    print_table(rows, ("UNIT", "STATUS", "START", "TOOK", "", "WHY"))
    say(_conclusion(view, axis))
    if made_up := wording.some_of(result.made_up):
        say(f"With no history and no --set, these lists are made up: {made_up}")
    if untimed := wording.some_of(result.untimed):
        say(f"With no history and no --takes, these took no time: {untimed}")


def _axis(view: GenerationView) -> _Axis:
    begin = view.started or view.planned
    ends = [view.ended, *(unit.ended for unit in view.units)]
    end = max([begin, *(end for end in ends if end)])
    room = shutil.get_terminal_size().columns - _OTHER_COLUMNS
    return _Axis(begin, end, width=max(_NARROWEST_BAR, min(_WIDEST_BAR, room)))


def _by_start(unit: UnitView) -> float:
    """Sort by the start, with the units that never started last."""
    if unit.started is None:
        return float("inf")
    return unit.started


def _bar_symbol(is_critical: bool) -> str:
    if is_ascii():
        return "#" if is_critical else "-"
    return "█" if is_critical else "▒"


def _unit_row(unit: UnitView, bar: str, axis: _Axis) -> Row:
    start = ""
    if unit.started:
        start = f"+{format_duration(unit.started - axis.begin)}"
    took = wording.took(unit.started, unit.ended, axis.end)
    return unit.path, unit.status, start, took, bar, wording.unit_remark(unit)


def _conclusion(view: GenerationView, axis: _Axis) -> str:
    start = f"{local(axis.begin, view.timezone):%Y-%m-%d %H:%M}"
    remark = wording.generation_remark(view, axis.begin)
    if view.ended is None:
        return f"From {start}, it would not end: {remark}"
    end = wording.time_of(view.ended, axis.begin, view.timezone)
    duration = format_duration(axis.end - axis.begin)
    sentence = f"From {start}, it would end {view.status} at {end}, after {duration}"
    if remark:
        sentence += f": {remark}"
    return sentence
