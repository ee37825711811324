"""Puts statuses, times and remarks into words, for the command line and the console alike.

A remark is what stands in the WHY column: the engine's reason for a status, and whatever else is
worth the room. It is built as a list of parts, each with a kind, so that the console can sort and
colour the parts without reading them.
"""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from engine.api.views import GenerationView, JobnetView, ProblemView, UnitView
from engine.model.durations import format_duration
from engine.model.problems import Topic
from engine.model.status import Status
from engine.schedules.clock import brief

_SEPARATOR = "; "
_MINUTE = 60
_TOLD_BY_REASON = (Topic.APPROVAL, Topic.HOLD, Topic.DROP)
_STOP_A_JOBNET = (Topic.COPY, Topic.PAUSE, Topic.BUG)


# A view gives its reason only as text. These functions are all the code that looks into that text.


def _clauses(reason: str) -> list[str]:
    return reason.split(_SEPARATOR)


def _is_hold(clause: str) -> bool:
    """Whether the clause is about the row's own hold, as "held by ann" is."""
    return clause.startswith("held")


def _explains_hold(view: UnitView) -> bool:
    """Whether the reason already tells of some hold, the unit's own or one around it."""
    return "held" in view.reason or "suspended" in view.reason


def _only_tells_progress(view: GenerationView) -> bool:
    """Whether the reason only names the job that runs now, as "at load" does."""
    return view.status is Status.RUNNING and view.reason.startswith("at ")


def _names_end_state(view: UnitView | GenerationView) -> bool:
    return f"ended at {view.end_state}" in view.reason


def _names_host(view: UnitView) -> bool:
    return view.host in view.reason


def _without_running(reason: str) -> str:
    """Turn "running on db1" into "on db1", since the status beside it says the rest."""
    if reason == "running":
        return ""
    return reason.removeprefix("running ")


def _without_held(clause: str) -> str:
    """Turn "held by ann" into "by ann"."""
    if clause.startswith("held by"):
        return clause.removeprefix("held ")
    return clause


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
    if seconds >= _MINUTE:
        seconds -= seconds % _MINUTE
    return format_duration(seconds)


def counted(count: int, noun: str) -> str:
    """Such as "1 problem" and "2 problems"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun}s"


def problem_line(problem: ProblemView) -> str:
    """A problem's kind, and the first line of its reason."""
    first_line, _, _ = problem.reason.partition("\n")
    return f"{problem.kind.upper()}: {first_line}"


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
    if unit.verdict is not None:
        parts.append(Part(str(unit.verdict).lower()))

    reason = _without_running(unit.reason)
    if reason:
        parts += reason_parts(reason)
    elif unit.code and unit.status is Status.SUCCEEDED:
        parts.append(Part(f"exit {unit.code}"))

    if unit.has_order:
        parts.append(Part("the order is here"))
    parts += _end_state(unit)
    if unit.usual and unit.status is Status.RUNNING:
        parts.append(Part(f"usually {format_duration(unit.usual)}"))
    if unit.host and not _names_host(unit):
        parts.append(Part(f"on {unit.host}"))
    if unit.kind == "job" and unit.ended and unit.attempts > 1:
        parts.append(Part(f"{unit.attempts} attempts"))
    if unit.held and not _explains_hold(unit):
        parts.append(Part("held", PartKind.HOLD))
    return parts


def generation_parts(view: GenerationView, now: float) -> list[Part]:
    """A generation's remark. While all goes well, its forecast matters more than its reason."""
    reason = reason_parts(view.reason)
    forecast = []
    if view.forecast:
        forecast.append(Part(f"ends about {time_of(view.forecast, now, view.timezone)}"))

    parts = _lateness(view) + _problem_parts(view)
    if _only_tells_progress(view):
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
    if problem.topic in _TOLD_BY_REASON or problem.reason == view.reason:
        return [Part(problem.kind.upper(), PartKind.PROBLEM)]
    return [Part(problem_line(problem), PartKind.PROBLEM)]


def jobnet_parts(view: JobnetView) -> list[Part]:
    """What is to be said of a jobnet itself, apart from its generations."""
    parts = [Part(problem_line(problem), PartKind.PROBLEM) for problem in view.own_problems]
    topics = {problem.topic for problem in view.own_problems}
    if Topic.FILE not in topics and file_trouble(view):  # It has been acknowledged.
        first_line, _, _ = file_trouble(view).partition("\n")
        parts.append(Part(first_line, PartKind.REASON))
    if view.note and topics.isdisjoint(_STOP_A_JOBNET):
        parts.append(Part(view.note, PartKind.HOLD))
    return parts


def file_trouble(view: JobnetView) -> str:
    """Say what is wrong with a jobnet's file, or return ""."""
    if view.missing and not view.error:
        return "its file is missing"
    return view.error


def reason_parts(reason: str) -> list[Part]:
    if not reason:
        return []
    parts = []
    for clause in _clauses(reason):
        if _is_hold(clause):
            parts.append(Part(clause, PartKind.HOLD))
        else:
            parts.append(Part(clause, PartKind.REASON))
    return parts


def beside_held_status(hold: Part) -> Part:
    """A hold as it reads next to the status `held`, where that word need not come twice."""
    shortened = _without_held(hold.text)
    if shortened == hold.text:
        return hold
    return Part(shortened, PartKind.REASON)


def _lateness(view: UnitView | GenerationView) -> list[Part]:
    if view.late:
        return [Part("LATE", PartKind.LATE)]
    if view.at_risk:
        return [Part("AT RISK", PartKind.LATE)]
    return []


def _end_state(view: UnitView | GenerationView) -> list[Part]:
    if view.end_state and not _names_end_state(view):
        return [Part(f"ended at {view.end_state}")]
    return []
