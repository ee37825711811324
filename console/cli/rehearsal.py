"""A rehearsal as a timeline in text."""

import shutil

from console import wording
from console.cli.output import Cell, is_ascii, print_table, say
from engine.model.durations import format_duration
from engine.queries.rehearse import Rehearsed
from engine.schedules.clock import local


def print_rehearsal(result: Rehearsed) -> None:
    view, timeline = result.generation, result.timeline
    begin = view.started or view.planned
    end = max((begin, view.ended or begin, *(unit.ended or begin for unit in view.units)))
    width = max(16, min(40, shutil.get_terminal_size().columns - 70))
    plain, critical = ("-", "#") if is_ascii() else ("▒", "█")
    on_path = set(timeline.critical)
    rows: list[tuple[Cell, ...]] = []
    for unit in sorted(view.units, key=lambda unit: (unit.started is None, unit.started or 0)):
        cells = [" "] * width
        for attempt in timeline.attempts.get(unit.index, ()) if end > begin else ():
            first, last = (
                int((time - begin) / (end - begin) * width)
                for time in (attempt.started, attempt.ended)
            )
            for column in range(min(first, width - 1), min(max(last, first + 1), width)):
                cells[column] = critical if unit.index in on_path else plain
        start = f"+{format_duration(unit.started - begin)}" if unit.started else ""
        took = wording.took(unit.started, unit.ended, end)
        rows.append(
            (
                unit.path,
                unit.status,
                start,
                took,
                "".join(cells) if end > begin else "",
                wording.unit_remark(unit),
            )
        )
    print_table(rows, ("UNIT", "STATUS", "START", "TOOK", "", "WHY"))
    start, remark = (
        f"{local(begin, view.timezone):%Y-%m-%d %H:%M}",
        wording.generation_remark(view, begin),
    )
    if view.ended is None:
        say(f"From {start}, it would not end: {remark}")
    else:
        ending = f"{view.status} at {wording.time_of(view.ended, begin, view.timezone)}"
        say(
            f"From {start}, it would end {ending}, after {format_duration(end - begin)}"
            + f": {remark}" * bool(remark)
        )
    if untimed := list(dict.fromkeys(result.untimed)):
        names = ", ".join(untimed[:5]) + (
            f" and {len(untimed) - 5} more" if len(untimed) > 5 else ""
        )
        say(f"With no history and no --takes, these took no time: {names}")
