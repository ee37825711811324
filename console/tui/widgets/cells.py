"""Says what each kind of row has in the tree's columns. `columns` then lays that out.

Cells are plain values, so the tree can tell by comparing them whether a row must be drawn again.
"""

from typing import NamedTuple, assert_never

from console import wording
from console.tui.data.rows import ENGINE, NEXT, RowKind, Selection, unit_name
from console.wording import Part, PartKind
from engine.api.views import Board, GenerationView, JobnetView, UnitView
from engine.model.durations import DAY
from engine.model.status import PROBLEMS, Status
from engine.schedules.clock import local


class Times(NamedTuple):
    start: str = ""
    took: str = ""


class Cells(NamedTuple):
    """A row that fills the columns."""

    name: str
    status: Status | None  # None for a jobnet that has not run, and waits for nothing
    why: tuple[Part, ...]
    times: Times


class Note(NamedTuple):
    """A row that is one text across all the columns."""

    text: str
    is_bad: bool = False


def cells_of(selection: Selection, board: Board, is_open: bool) -> Cells | Note:
    kind = selection.key.kind
    match kind:
        case RowKind.JOBNET:
            return _jobnet_cells(selection.jobnet, board, is_open)
        case RowKind.PROBLEM:
            return _problem_note(selection)
        case RowKind.GENERATION:
            return _generation_cells(selection, board.now)
        case RowKind.UNIT:
            return _unit_cells(selection, board.now)
        case RowKind.OLDER:
            return Note("… older generations (Enter)")
        case _:
            assert_never(kind)


def unit_why(unit: UnitView) -> list[Part]:
    """A unit's remark, with any hold first, so that no narrow column can hide it."""
    parts = sorted(wording.unit_parts(unit), key=lambda part: part.kind is not PartKind.HOLD)
    if unit.status is Status.HELD and parts and parts[0].kind is PartKind.HOLD:
        parts[0] = wording.beside_held_status(unit, parts[0])
    return parts


def _problem_note(selection: Selection) -> Note:
    line = wording.problem_line(selection.problems[0])
    if selection.key.jobnet == ENGINE:
        return Note(f"! engine {line}", is_bad=True)
    return Note(f"! {line}", is_bad=True)


def _unit_cells(selection: Selection, now: float) -> Cells:
    unit = selection.unit
    assert unit
    times = _times(unit, now, selection.jobnet.timezone)
    return Cells(unit_name(unit.path), unit.status, tuple(unit_why(unit)), times)


def _generation_cells(selection: Selection, now: float) -> Cells:
    generation = selection.generation
    assert generation
    number = "next" if selection.key.generation == NEXT else selection.key.generation
    why = wording.generation_parts(generation, now)
    if selection.key.generation == NEXT and selection.jobnet.paused:
        why.insert(0, Part("skipped if still paused", PartKind.HOLD))
    return Cells(
        name=f"@{number} {generation.date:%m-%d}",
        status=generation.status,
        why=tuple(why),
        times=_times(generation, now, selection.jobnet.timezone),
    )


def _jobnet_cells(jobnet: JobnetView, board: Board, is_open: bool) -> Cells:
    """While a jobnet is folded, its row also speaks for its latest generation."""
    latest = jobnet.latest
    status = _jobnet_status(jobnet)
    why = _troubles(jobnet, status, is_open)
    times = Times()
    if latest and not is_open:
        if latest.problem or not latest.has_ended:
            why += wording.generation_parts(latest, board.now)
        times = _times(latest, board.now, jobnet.timezone)
        # This row is under no date, so the time of an older start would pass for today's.
        if latest.started is not None and board.now - latest.started >= DAY:
            times = times._replace(start=f"{local(latest.started, jobnet.timezone):%m-%d}")
    why += _prospects(jobnet, board)
    if not why:
        why.append(Part(jobnet.description))
    return Cells(jobnet.name, status, tuple(why), times)


def _jobnet_status(jobnet: JobnetView) -> Status | None:
    latest = jobnet.latest
    latest_is_problem = latest is not None and latest.problem
    if jobnet.monitor and not jobnet.running and not latest_is_problem:
        return jobnet.monitor.status
    if latest and latest.failing:
        return Status.FAILED
    if latest:
        return latest.status
    if jobnet.coming:
        return Status.WAITING
    return None


def _troubles(jobnet: JobnetView, status: Status | None, is_open: bool) -> list[Part]:
    """What is wrong with a jobnet, beyond what its status says."""
    parts = []
    listed = [view for view in jobnet.generations if view.problem]
    if jobnet.problems > 1:
        parts.append(Part(f"{jobnet.problems} problems", PartKind.PROBLEM))
    elif listed and listed[0].problem and not (jobnet.latest and jobnet.latest.problem):
        summary = f"@{listed[0].generation} {wording.problem_line(listed[0].problem)}"
        parts.append(Part(summary, PartKind.PROBLEM))
    elif jobnet.problems == 0 and status in PROBLEMS:
        parts.append(Part("acknowledged"))

    if not (is_open and jobnet.own_problems):
        parts += wording.jobnet_parts(jobnet)
    elif jobnet.note:  # its own problems have rows of their own
        parts.append(Part(jobnet.note, PartKind.HOLD))
    return parts


def _prospects(jobnet: JobnetView, board: Board) -> list[Part]:
    """What is still to come of a jobnet, and its time zone if the header's clock is in another."""
    parts = []
    if jobnet.queued:
        parts.append(Part(f"{jobnet.queued} queued"))
    if jobnet.monitor:
        parts += wording.reason_parts(jobnet.monitor)

    jobnet_clock = local(board.now, jobnet.timezone)
    zone = ""
    if jobnet_clock.utcoffset() != local(board.now, board.timezone).utcoffset():
        zone = f" {jobnet_clock:%Z}"
    if jobnet.next:
        parts.append(Part(f"next {wording.time_of(jobnet.next, board.now, jobnet.timezone)}{zone}"))
    elif zone and jobnet.latest:
        parts.append(Part(f"times in{zone}"))
    return parts


def _times(view: UnitView | GenerationView, now: float, timezone: str) -> Times:
    if view.started is None:
        return Times()
    start = f"{local(view.started, timezone):%H:%M}"
    if view.status is Status.MONITORING:
        return Times(start)
    return Times(start, wording.took(view.started, view.ended, now))
