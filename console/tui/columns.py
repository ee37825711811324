"""One row of the tree, as segments."""

from typing import NamedTuple

from rich.segment import Segment

from console import wording
from console.tui.ink import Ink
from console.tui.outline import NEXT, Row, Selection
from engine.model.status import PROBLEMS, Status

_STATUS, _START, _TOOK = 14, 6, 7


class Cells(NamedTuple):
    name: str
    status: Status | None
    started: float | None
    ended: float | None
    why: str


def _jobnet_cells(selection: Selection, now: float) -> Cells:
    view, generation = selection.jobnet, selection.generation
    idle = view.monitor and not view.running and not view.problems
    status = Status.MONITORING if idle else generation.status if generation else Status.WAITING
    facts = (
        "its file is missing" if view.missing else "its file has a mistake" if view.error else "",
        view.note,
        f"{view.problems} problems" if view.problems > 1 else "",
        "1 problem" if view.problems == 1 and status not in PROBLEMS else "",
        f"{view.queued} queued" if view.queued else "",
        view.monitor.reason if view.monitor else "",
        f"next {wording.time_of(view.next, now, view.timezone)}" if view.next else "",
    )
    return Cells(view.name, status, None, None, "; ".join(filter(None, facts)) or view.description)


def cells_of(selection: Selection, now: float) -> Cells:
    key, generation, unit = selection.key, selection.generation, selection.unit
    if key.generation is None or generation is None:
        return _jobnet_cells(selection, now)
    if unit:
        return Cells(unit.path.rpartition("/")[2], unit.status, unit.started, unit.ended, wording.unit_remark(unit))
    name = f"@{'next' if key.generation == NEXT else key.generation} {generation.date:%m-%d}"
    return Cells(
        name, generation.status, generation.started, generation.ended, wording.generation_remark(generation, now)
    )


class Columns:
    """The widths for one width of the tree. A narrow one drops the times before the reason."""

    def __init__(self, width: int, ink: Ink) -> None:
        self._width, self._ink = width, ink
        self._name = max(12, min(44, width * 8 // 25))
        self._times = width >= 60
        self._why = max(0, width - 1 - self._name - _STATUS - (_START + _TOOK) * self._times)

    def heads(self) -> list[Segment]:
        times = f"{'START':<{_START}}{'TOOK':<{_TOOK}}" * self._times
        return [Segment(f" {'  NAME':<{self._name}}{'STATUS':<{_STATUS}}{times}WHY", self._ink.dim)]

    def row(self, row: Row, selection: Selection, now: float, gutter: str) -> list[Segment]:
        ink = self._ink
        if row.key.is_error:
            message = selection.jobnet.error.partition("\n")[0]
            place, colon, rest = message.partition(".toml:")
            message = f"{place.rpartition('/')[2]}{colon}{rest}" if colon else message
            return [Segment(gutter), Segment(ink.fit(f"    ! {message}", self._width - 1), ink.bad)]
        cells = cells_of(selection, now)
        fold = ink.draw("  " if row.is_open is None else "▾ " if row.is_open else "▸ ")
        lead = " " * min(2 * row.depth, self._name - 10) + fold
        faint = cells.status in (Status.BYPASSED, Status.BLOCKED)
        name_style = ink.dim if faint else ink.bold if not row.depth else ink.plain
        segments = [
            Segment(gutter, ink.accent),
            Segment(lead, ink.dim),
            Segment(ink.fit(cells.name, self._name - len(lead) - 1) + " ", name_style),
            Segment(f"{ink.label(cells.status):<{_STATUS}}", ink.of(cells.status))
            if cells.status
            else Segment(" " * _STATUS),
        ]
        if self._times:
            zone = selection.generation.timezone if selection.generation else ""
            start = wording.time_of(cells.started, cells.started or now, zone)
            segments.append(
                Segment(f"{start:<{_START}}{wording.took(cells.started, cells.ended, now):<{_TOOK}}", ink.dim)
            )
        alarming = cells.why.startswith(("LATE", "AT RISK"))
        why_style = ink.caution if alarming else ink.plain if cells.status in PROBLEMS and row.depth else ink.dim
        return [*segments, Segment(ink.fit(cells.why, self._why), why_style)]
