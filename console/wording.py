"""Puts statuses, times and remarks into words, for the command line and the console alike.

A remark is what stands in the WHY column: the engine's reason for a status, and whatever else is
worth the room. It is built as a list of parts, each with a kind, so that the console can sort and
colour the parts without reading them.
"""

import re
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from engine.api.folders import Folders
from engine.api.views import (
    Board,
    Dependent,
    GenerationView,
    JobnetView,
    PlanRow,
    ProblemView,
    Row,
    UnitView,
)
from engine.model.durations import MINUTE, format_duration
from engine.model.problems import ProblemKind, Topic
from engine.model.reasons import Because
from engine.model.state import Note, PlannedFreeze
from engine.model.status import Status
from engine.schedules.clock import brief

TRIGGERS_OFF = "The settings have triggers = false: no schedule or start condition fires."

_SEPARATOR = "; "
_MOST_NAMES = 5
_OPTION_HINT = re.compile(r";[^;`]* --(all|current|date|force|unknown)\b[^;]*$")
_FOLDER_OF_MISTAKE = re.compile(r"^/[^:]*/(?=[^/:]+:)")
_TOLD_BY_REASON = (Topic.FAILURE, Topic.HOLD, Topic.DROP)
_STOP_A_JOBNET = (Topic.COPY, Topic.PAUSE, Topic.BUG)
_SAME_AS_STATUS = (Because.RUNNING, Because.KILLED)
_NAME_THE_HOST = (Because.RUNNING_ON, Because.RETRYING_ON)
_NAME_THE_END_STATE = (Because.ENDED_AT, Because.ENDED_AT_AFTER)
_PLAIN_HOLDS = (Because.HELD_BY, Because.HELD_BY_DEFINITION)


class Look(NamedTuple):
    """How a status is drawn."""

    symbol: str
    ascii: str  # the symbol under --ascii
    colour: str  # the name of one of the terminal's own colours


LOOKS = {
    Status.WAITING: Look(".", ".", "bright_black"),
    Status.HELD: Look("=", "=", "magenta"),
    Status.QUEUED: Look(":", ":", "cyan"),
    Status.RUNNING: Look("»", ">", "blue"),
    Status.MONITORING: Look("~", "~", "cyan"),
    Status.SUCCEEDED: Look("✓", "+", "green"),
    Status.WARNING: Look("!", "!", "yellow"),
    Status.BYPASSED: Look("○", "o", "bright_black"),
    Status.FAILED: Look("✗", "x", "red"),
    Status.KILLED: Look("†", "k", "red"),
    Status.UNKNOWN: Look("?", "?", "red"),
    Status.BLOCKED: Look("-", "-", "bright_black"),
    Status.INTERRUPTED: Look("/", "/", "red"),
    Status.SKIPPED: Look("○", "o", "yellow"),
}


# The status that lends each kind of problem its symbol and colour.
PROBLEM_LOOKS = {
    ProblemKind.UNKNOWN: Status.UNKNOWN,
    ProblemKind.FAILED: Status.FAILED,
    ProblemKind.ERROR: Status.FAILED,
    ProblemKind.STALLED: Status.WARNING,
    ProblemKind.APPROVAL: Status.HELD,
    ProblemKind.LATE: Status.WARNING,
    ProblemKind.DROPPED: Status.SKIPPED,
    ProblemKind.GAP: Status.WARNING,
}


def status_symbol(status: Status, ascii_only: bool = False) -> str:
    if ascii_only:
        return LOOKS[status].ascii
    return LOOKS[status].symbol


def status_label(status: Status, ascii_only: bool = False) -> str:
    """The symbol and the word, so that no status is told by its colour alone."""
    return f"{status_symbol(status, ascii_only)} {status}"


def time_of(instant: float | None, now: float, timezone: str) -> str:
    if instant is None:
        return ""
    return brief(instant, now, timezone)


def took(started: float | None, ended: float | None, now: float) -> str:
    """How long something took, or has taken so far.

    While it runs, this counts whole seconds and then whole minutes. A figure that flickers tells
    nothing, and keeps a slow link busy.
    """
    if started is None:
        return ""
    if ended is not None:
        return format_duration(ended - started)
    seconds = int(now - started)
    if seconds >= MINUTE:
        seconds -= seconds % MINUTE
    return format_duration(seconds)


def plural(count: int, noun: str) -> str:
    return noun if count == 1 else f"{noun}s"


def counted(count: int, noun: str) -> str:
    """Such as "1 problem" and "2 problems"."""
    return f"{count} {plural(count, noun)}"


def adds_to_status(view: Row) -> bool:
    """Whether a reason says more than the status beside it."""
    return bool(view.reason) and not view.reason_is(*_SAME_AS_STATUS)


def problem_line(problem: ProblemView) -> str:
    """A problem's kind, and the first line of its reason."""
    return f"{problem.kind.upper()}: {_in_one_line(problem.reason)}"


def freeze_line(board: Board) -> str:
    """Tell of the freeze that is in force."""
    line = f"FROZEN by {board.frozen}: no job starts"
    if board.frozen_until is not None:
        line += f" until {brief(board.frozen_until, board.now, board.timezone)}"
    return _with_note(line, board.freeze_note)


def planned_freeze_line(freeze: PlannedFreeze, board: Board, folders: Folders) -> str:
    start = brief(freeze.start, board.now, board.timezone)
    end = time_of(freeze.until, board.now, board.timezone) or f"`{folders.command} thaw`"
    return _with_note(f"A freeze is planned by {freeze.by} from {start} until {end}", freeze.note)


def without_option_hint(message: str) -> str:
    """Cut a last clause such as "; --force repeats it". The console's dialogs offer the same."""
    return _OPTION_HINT.sub("", message)


def _with_note(line: str, note: str) -> str:
    return f"{line} ({note})" if note else line


def note_line(note: Note, now: float, timezone: str) -> str:
    """Such as "Note by ops, 03:12, with rerun load: the disk was full"."""
    heading = [f"Note by {note.user}", brief(note.time, now, timezone)]
    if note.action:
        heading.append(f"with {note.action} {note.unit}".rstrip())
    elif note.unit:
        heading.append(f"on {note.unit}")
    return f"{', '.join(heading)}: {note.text}"


def deadline_remark(view: Dependent, now: float) -> str:
    """Such as "AT RISK: due by 06:00, ends about 06:20"."""
    if view.deadline is None:
        return ""
    limit = brief(view.deadline, now, view.timezone)
    text = f"to start by {limit}" if view.is_start_deadline else f"due by {limit}"
    if view.expected is not None:
        verb = "starts" if view.is_start_deadline else "ends"
        text += f", {verb} about {brief(view.expected, now, view.timezone)}"
    return ": ".join([*(part.text for part in _lateness(view)), text])


def some_of(names: list[str], most: int = _MOST_NAMES) -> str:
    """The first few names, and a count of the rest."""
    distinct = list(dict.fromkeys(names))
    text = ", ".join(distinct[:most])
    if len(distinct) > most:
        text += f" and {len(distinct) - most} more"
    return text


def users_of_result(target: str, used_by: list[str]) -> str:
    """Warn of the work that a rerun does not run again, though it rests on the former result."""
    return f"the former result of {target} was already used by {some_of(used_by)}"


def fold_remark(row: PlanRow) -> str:
    """Say which starts a row of a plan stands for, if it stands for more than its own."""
    fold = row.fold
    if fold is None:
        return ""
    if fold.interval is None:
        return f"{fold.count} starts"
    interval = format_duration(fold.interval)
    if fold.last is None:
        return f"and then about every {interval}"
    last = brief(fold.last, row.time, row.timezone)
    return f"{fold.count} starts, about every {interval}, the last at {last}"


def _in_one_line(text: str) -> str:
    """The first line. If that is a mistake in a file, without the file's folder."""
    first_line, _, _ = text.partition("\n")
    return _FOLDER_OF_MISTAKE.sub("", first_line)


class PartKind(Enum):
    PROBLEM = auto()  # a problem that the status does not tell of
    LATE = auto()  # it is late, or at risk of being so
    HOLD = auto()  # it is held
    REASON = auto()  # any other reason for its status
    DETAIL = auto()  # a fact that explains no status, such as the host or the forecast


class Part(NamedTuple):
    """One clause of a remark."""

    text: str
    kind: PartKind = PartKind.DETAIL


def joined(parts: Iterable[Part]) -> str:
    return _SEPARATOR.join(part.text for part in parts)


def unit_remark(unit: UnitView) -> str:
    return joined(unit_parts(unit))


def generation_remark(view: GenerationView, now: float) -> str:
    return joined(generation_parts(view, now))


def unit_parts(unit: UnitView) -> list[Part]:
    """A unit's remark. It leaves out whatever the reason has said already."""
    parts = _lateness(unit)
    if unit.stalled:
        parts.append(Part("STALLED", PartKind.PROBLEM))
    if unit.reason_is(Because.APPROVAL_VOID):
        parts.append(Part("VOID", PartKind.PROBLEM))
    if unit.verdict is not None:
        parts.append(Part(str(unit.verdict).lower()))

    if unit.reason:
        parts += _reason_of_unit(unit)
    elif unit.code and unit.status is Status.SUCCEEDED:
        parts.append(Part(f"exit {unit.code}"))

    if unit.has_order:
        parts.append(Part("the order is here"))
    parts += _end_state(unit)
    if unit.usual and unit.status is Status.RUNNING:
        parts.append(Part(f"usually {format_duration(unit.usual)}"))
    if unit.host and not unit.reason_is(*_NAME_THE_HOST):
        parts.append(Part(f"on {unit.host}"))
    if unit.kind == "job" and unit.ended and unit.attempts > 1:
        parts.append(Part(f"{unit.attempts} attempts"))
    if unit.held and unit.hold not in unit.reason:
        parts.append(Part("held", PartKind.HOLD))
    return parts


def _reason_of_unit(unit: UnitView) -> list[Part]:
    """The reason of a unit that is held while it waits for something else ends with the hold."""
    if unit.reason_is(Because.RUNNING):
        return []
    if unit.reason_is(Because.RUNNING_ON):
        return [Part(f"on {unit.host}", PartKind.REASON)]
    rest = unit.reason.removesuffix(_SEPARATOR + unit.hold)
    if unit.held and rest != unit.reason:
        return [Part(rest, PartKind.REASON), Part(unit.hold, PartKind.HOLD)]
    return reason_parts(unit)


def generation_parts(view: GenerationView, now: float) -> list[Part]:
    """A generation's remark. While all goes well, its forecast matters more than its reason."""
    reason = reason_parts(view)
    forecast = []
    if view.forecast:
        forecast.append(Part(f"ends about {time_of(view.forecast, now, view.timezone)}"))

    parts = _lateness(view) + _problem_parts(view)
    if view.reason_is(Because.AT_UNIT):
        parts += forecast + reason
    else:
        parts += reason + forecast
    parts += _end_state(view)
    if view.remark:
        parts.append(Part(view.remark))
    return parts


def _problem_parts(view: GenerationView) -> list[Part]:
    """A generation's problem, as far as its status, its reason and "LATE" do not tell of it."""
    problem = view.problem
    if problem is None or problem.topic is Topic.DEADLINE:
        return []
    if problem.topic is Topic.FAILURE and view.has_ended:
        return []
    if problem.topic is Topic.APPROVAL and view.reason_has(Because.NEEDS_APPROVAL):
        return []
    if problem.topic is Topic.HOLD and view.late:
        return []
    if problem.topic in _TOLD_BY_REASON or problem.reason == view.reason:
        return [Part(problem.kind.upper(), PartKind.PROBLEM)]
    return [Part(problem_line(problem), PartKind.PROBLEM)]


def jobnet_parts(view: JobnetView) -> list[Part]:
    """What is to be said of a jobnet itself, apart from its generations."""
    parts = [Part(problem_line(problem), PartKind.PROBLEM) for problem in view.own_problems]
    topics = {problem.topic for problem in view.own_problems}
    if Topic.FILE not in topics and file_trouble(view):  # It has been acknowledged.
        parts.append(Part(_in_one_line(file_trouble(view)), PartKind.REASON))
    if view.note and topics.isdisjoint(_STOP_A_JOBNET):
        parts.append(Part(view.note, PartKind.HOLD))
    return parts


def file_trouble(view: JobnetView) -> str:
    """Say what is wrong with a jobnet's file, or return ""."""
    if view.missing and not view.error:
        return "its file is missing"
    return view.error


def reason_parts(view: UnitView | GenerationView) -> list[Part]:
    if not view.reason:
        return []
    if view.status is Status.HELD:
        return [Part(view.reason, PartKind.HOLD)]
    return [Part(view.reason, PartKind.REASON)]


def beside_held_status(unit: UnitView, hold: Part) -> Part:
    """A hold as it reads next to the status `held`, where that word need not come twice."""
    if unit.reason_is(*_PLAIN_HOLDS):
        return Part(hold.text.removeprefix(f"{Status.HELD} "), PartKind.REASON)
    return hold


def _lateness(view: UnitView | GenerationView | Dependent) -> list[Part]:
    if view.late:
        return [Part("LATE", PartKind.LATE)]
    if view.at_risk:
        return [Part("AT RISK", PartKind.LATE)]
    return []


def _end_state(view: UnitView | GenerationView) -> list[Part]:
    if view.end_state and not view.reason_has(*_NAME_THE_END_STATE):
        return [Part(f"ended at {view.end_state}")]
    return []


def engines_line(board: Board) -> str:
    """The engines that share the state, with their roles."""
    words = []
    for engine in board.engines:
        words.append(f"{engine.name} {engine.role}")
        if engine.name == board.engine:
            words[-1] += " (this one)"
    return ", ".join(words)
