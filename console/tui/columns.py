"""One row of the tree, as text."""

import re
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from console import wording
from console.tui.ink import Ink
from console.tui.rows import ERROR, NEXT, OLDER, Row, Selection
from engine.api.views import Board, GenerationView, UnitView
from engine.model.durations import DAY
from engine.model.status import PROBLEMS, Status
from engine.schedules.clock import local

_STATUS, _START, _TOOK = 14, 6, 7
_LEAST_NAME, _LEAST_WHY = 16, 20
_FOLDERS = re.compile(
    r"(?<!\S)[/$~]\S*(?=/[^/\s]+/[^/\s]+)"
)  # all of a path but its last two parts


class Cells(NamedTuple):
    name: str
    status: Status | None  # a jobnet that has not run, and waits for nothing
    why: str
    start: str = ""
    took: str = ""


def _jobnet_cells(selection: Selection, board: Board, is_open: bool) -> Cells:
    view, latest, now = selection.jobnet, selection.jobnet.latest, board.now
    there, here = local(now, view.timezone), local(now, board.timezone)
    zone = f" {there:%Z}" * (
        there.utcoffset() != here.utcoffset()
    )  # its times are not those of the header's clock
    idle = Status.WAITING if view.coming else None
    status = idle if latest is None else Status.FAILED if latest.failing else latest.status
    if view.monitor and not view.running and not (latest and latest.problem):
        status = view.monitor.status
    is_active = latest is not None and (latest.problem or not latest.has_ended)
    facts = (
        "its file is missing" if view.missing else "its file has a mistake" if view.error else "",
        view.note,
        f"{view.problems} problems" if view.problems > 1 else "",
        "1 problem" if view.problems == 1 and not (latest and latest.problem) else "",
        "acknowledged" if status in PROBLEMS and not view.problems else "",
        wording.generation_remark(latest, now) if latest and is_active and not is_open else "",
        f"{view.queued} queued" if view.queued else "",
        view.monitor.reason if view.monitor else "",
        f"next {wording.time_of(view.next, now, view.timezone)}{zone}" if view.next else "",
        f"times in{zone}" if zone and latest and not view.next else "",
    )
    times = _times(latest, now, view.timezone, is_dated=False) if latest and not is_open else ()
    return Cells(view.name, status, "; ".join(filter(None, facts)) or view.description, *times)


def unit_why(unit: UnitView) -> str:
    """A hold leads, so that no narrow column hides it; beside the status, it need not be said twice."""
    remark = "; ".join(
        sorted(wording.unit_remark(unit).split("; "), key=lambda part: not part.startswith("held"))
    )
    return (
        remark.removeprefix("held ")
        if unit.status is Status.HELD and remark.startswith("held by")
        else remark
    )


def cells_of(selection: Selection, board: Board, is_open: bool) -> Cells:
    key, generation, unit = selection.key, selection.generation, selection.unit
    now, zone = board.now, selection.jobnet.timezone
    if key.extra == ERROR:
        message = selection.jobnet.error.partition("\n")[0]
        place, colon, rest = message.partition(".toml:")
        return Cells("", None, f"{place.rpartition('/')[2]}{colon}{rest}" if colon else message)
    if key.generation is None or generation is None:
        return _jobnet_cells(selection, board, is_open)
    if unit:
        return Cells(
            unit.path.rpartition("/")[2], unit.status, unit_why(unit), *_times(unit, now, zone)
        )
    name = f"@{'next' if key.generation == NEXT else key.generation} {generation.date:%m-%d}"
    why = wording.generation_remark(generation, now)
    return Cells(name, generation.status, why, *_times(generation, now, zone))


def _times(
    view: UnitView | GenerationView, now: float, timezone: str, is_dated: bool = True
) -> tuple[str, str]:
    """A row that is under no date shows the day instead, once a time of day would mislead."""
    if view.started is None:
        return "", ""
    start = f"{local(view.started, timezone):{'%H:%M' if is_dated or now - view.started < DAY else '%m-%d'}}"
    return start, "" if view.status is Status.MONITORING else wording.took(
        view.started, view.ended, now
    )


def name_width(row: Row) -> int:
    key = row.key
    name = (
        key.jobnet
        if key.generation is None
        else key.unit.rpartition("/")[2] or f"@{key.generation:<4} MM-DD"
    )
    return 2 * row.depth + 4 + cell_len(name)


class Columns:
    """The widths for one width of the tree. A narrow one drops the times, and then the reason."""

    def __init__(self, width: int, names: int, ink: Ink) -> None:
        """`names` is the width that they would like."""
        self._width, self._ink = width, ink
        self._status = _STATUS if width >= 30 else 2
        most = width * 2 // 5 if width >= 56 else max(0, width - 1 - self._status)
        self._name = min(max(_LEAST_NAME, names), most)
        self._times = width - 1 - self._name - self._status - _START - _TOOK >= _LEAST_WHY
        self._why = max(0, width - 1 - self._name - self._status - (_START + _TOOK) * self._times)

    def heads(self) -> Text:
        status = f"{'STATUS':<{_STATUS}}" * (self._status == _STATUS)
        times = f"{'START':<{_START}}{'TOOK':<{_TOOK}}" * self._times
        return Text.assemble(
            (f" {'  NAME':<{self._name}}{status}{times}{'WHY' * (self._why > 5)}", self._ink.dim)
        )

    def indent(self, row: Row) -> int:
        return max(0, min(2 * row.depth, self._name - 12))

    def row(self, row: Row, cells: Cells, gutter: str) -> Text:
        ink = self._ink
        if row.key.extra == OLDER:
            return Text.assemble(
                (gutter, ink.key), (ink.draw("    … older generations (Enter)"), ink.dim)
            )
        if row.key.extra == ERROR:
            return Text.assemble(
                (gutter, ink.key), (ink.fit(f"    ! {cells.why}", self._width - 1), ink.bad)
            )
        lead = " " * self.indent(row) + ink.draw(
            "  " if row.is_open is None else "▾ " if row.is_open else "▸ "
        )
        faint = cells.status in (Status.BYPASSED, Status.BLOCKED)
        name_style = ink.bold if not row.depth else ink.dim if faint else ink.plain
        label = ink.label(cells.status) if cells.status else "  never run"
        times = f"{cells.start:<{_START}}{cells.took:<{_TOOK}}" * self._times
        alarming = cells.why.startswith(("LATE", "AT RISK"))
        why_style = (
            ink.caution
            if alarming
            else ink.plain
            if cells.status in PROBLEMS and row.depth
            else ink.dim
        )
        why_style = ink.of(Status.HELD) if cells.why.startswith("held") else why_style
        why = cells.why if len(cells.why) <= self._why else _FOLDERS.sub("...", cells.why[:500])
        return Text.assemble(
            (gutter, ink.key),
            (lead, ink.dim),
            (
                ink.fit(cells.name, self._name - len(lead) - 1) + " ",
                ink.key if gutter == "*" else name_style,
            ),
            (
                label.ljust(self._status)[: self._status],
                ink.of(cells.status) if cells.status else ink.dim,
            ),
            (times, ink.dim),
            (ink.fit(why, self._why if self._why > 5 else 0), why_style),
        )
