"""Says what each kind of row has in the tree's columns. `columns` then lays that out.

Cells are plain values, so the tree can tell by comparing them whether a row must be drawn again.
"""

from typing import NamedTuple, assert_never

from console import wording
from console.tui.data.rows import ENGINE, NEXT, RowKind, Selection, shown_name, unit_name
from console.wording import Part, PartKind
from engine.api.views import Board, GenerationView, JobnetView, UnitView
from engine.model import state
from engine.model.durations import DAY
from engine.model.problems import ProblemKind
from engine.model.status import PROBLEMS, Status
from engine.schedules.clock import local

# A group without problems shows the first of these that any of its jobnets has.
_GROUP_STATUSES = (
    Status.RUNNING,
    Status.QUEUED,
    Status.HELD,
    *(status for status in Status if status in PROBLEMS),
    Status.WARNING,
    Status.SUCCEEDED,
    *Status,
)
_MAX_NAMED = 5  # of a group's jobnets with problems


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
        case RowKind.GROUP:
            return _group_cells(selection, board)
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
    return Cells(shown_name(unit), unit.status, tuple(unit_why(unit)), times)


def _generation_cells(selection: Selection, now: float) -> Cells:
    generation = selection.generation
    assert generation
    number = "next" if selection.key.generation == NEXT else selection.key.generation
    why = wording.generation_parts(generation, now)
    pause_ends = selection.jobnet.paused_until
    is_in_pause = selection.jobnet.paused and (not pause_ends or pause_ends > generation.planned)
    if selection.key.generation == NEXT and is_in_pause:
        why.insert(0, Part("skipped if still paused", PartKind.HOLD))
    why += _last_note(generation.notes)
    return Cells(
        name=f"@{number} {generation.date:%m-%d}",
        status=generation.status,
        why=tuple(why),
        times=_times(generation, now, selection.jobnet.timezone),
    )


def _group_cells(selection: Selection, board: Board) -> Cells:
    """It sums up the jobnets inside, problems first, so that folding it hides none."""
    jobnets = [member.jobnet for member in selection.members]
    status = _group_status(selection)
    why = []
    troubled = [jobnet for jobnet in jobnets if jobnet.problems]
    if troubled:
        count = wording.counted(sum(jobnet.problems for jobnet in troubled), "problem")
        names = ", ".join(jobnet.name for jobnet in troubled[:_MAX_NAMED])
        why.append(Part(f"{count}: {names}", PartKind.PROBLEM))
    elif status in PROBLEMS:
        why.append(Part("acknowledged"))
    why += _work_of_group(jobnets)
    why.append(Part(wording.counted(len(jobnets), "jobnet")))
    starts = [jobnet.next for jobnet in jobnets if jobnet.next]
    if starts:
        why.append(Part(f"next {wording.time_of(min(starts), board.now, board.timezone)}"))
    return Cells(f"{unit_name(selection.key.group)}/", status, tuple(why), Times())


def _group_status(selection: Selection) -> Status | None:
    kinds = {problem.kind for problem in selection.problems}
    for kind in ProblemKind:  # the gravest first
        if kind in kinds:
            return wording.PROBLEM_LOOKS[kind]
    statuses = {_jobnet_status(member.jobnet) for member in selection.members}
    return next((status for status in _GROUP_STATUSES if status in statuses), None)


def _work_of_group(jobnets: list[JobnetView]) -> list[Part]:
    at_risk = sum(view.at_risk for jobnet in jobnets for view in jobnet.generations)
    counts = {
        Part("at risk", PartKind.LATE): at_risk,
        Part("running"): sum(jobnet.running for jobnet in jobnets),
        Part("held"): sum(jobnet.held for jobnet in jobnets),
        Part("queued"): sum(jobnet.queued for jobnet in jobnets),
        Part("paused"): sum(jobnet.paused for jobnet in jobnets),
    }
    return [Part(f"{count} {part.text}", part.kind) for part, count in counts.items() if count]


def _jobnet_cells(jobnet: JobnetView, board: Board, is_open: bool) -> Cells:
    """While a jobnet is folded, its row also speaks for its latest generation."""
    latest = jobnet.latest
    status = _jobnet_status(jobnet)
    why = _troubles(jobnet, status, is_open)
    times = Times()
    if latest and not is_open:
        if latest.problem or not latest.has_ended:
            why += wording.generation_parts(latest, board.now) + _last_note(latest.notes)
        times = _times(latest, board.now, jobnet.timezone)
        # This row is under no date, so the time of an older start would pass for today's.
        if latest.started is not None and board.now - latest.started >= DAY:
            times = times._replace(start=f"{local(latest.started, jobnet.timezone):%m-%d}")
    if jobnet.paused or not latest:  # what it was about may be long past otherwise
        why += _last_note(jobnet.notes)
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


def _last_note(notes: tuple[state.Note, ...]) -> list[Part]:
    return [Part(f'"{note.text}"') for note in notes[-1:]]


def _times(view: UnitView | GenerationView, now: float, timezone: str) -> Times:
    if view.started is None:
        return Times()
    start = f"{local(view.started, timezone):%H:%M}"
    if view.status is Status.MONITORING:
        return Times(start)
    return Times(start, wording.took(view.started, view.ended, now))
