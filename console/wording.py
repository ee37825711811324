"""How statuses, times and remarks read, on the command line and in the console alike."""

from typing import NamedTuple

from engine.api.views import GenerationView, UnitView
from engine.model.durations import format_duration
from engine.model.status import Status
from engine.schedules.clock import brief


class Look(NamedTuple):
    symbol: str
    ascii: str
    colour: str  # one of the terminal's own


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


def status_label(status: Status, ascii_only: bool = False) -> str:
    return f"{LOOKS[status].ascii if ascii_only else LOOKS[status].symbol} {status}"


def time_of(instant: float | None, now: float, timezone: str) -> str:
    return "" if instant is None else brief(instant, now, timezone)


def took(started: float | None, ended: float | None, now: float) -> str:
    """While it runs, in whole seconds and then whole minutes: a flicker tells nothing, and costs a slow link."""
    if started is None:
        return ""
    if ended is not None:
        return format_duration(ended - started)
    seconds = int(now - started)
    return format_duration(seconds if seconds < 60 else seconds - seconds % 60)


def _joined(*parts: str) -> str:
    return "; ".join(filter(None, parts))


def _lateness(view: UnitView | GenerationView) -> str:
    return "LATE" if view.late else "AT RISK" if view.at_risk else ""


def _end_state(view: UnitView | GenerationView) -> str:
    words = f"ended at {view.end_state}"
    return words if view.end_state and words not in view.reason else ""


def unit_remark(unit: UnitView) -> str:
    """The reason, and whatever else is worth the room."""
    reason = "" if unit.reason == "running" else unit.reason.removeprefix("running ")
    code = f"exit {unit.code}" if unit.code and unit.status is Status.SUCCEEDED else ""
    return _joined(
        _lateness(unit),
        "" if unit.verdict is None else str(unit.verdict).lower(),
        reason or code,
        "the order is here" * unit.has_order,
        _end_state(unit),
        f"usually {format_duration(unit.usual)}"
        if unit.usual and unit.status is Status.RUNNING
        else "",
        f"on {unit.host}" if unit.host and unit.host not in reason else "",
        f"{unit.attempts} attempts"
        if unit.attempts > 1 and unit.ended and unit.kind == "job"
        else "",
        "held" if unit.held and "held" not in reason and "suspended" not in reason else "",
    )


def generation_remark(view: GenerationView, now: float) -> str:
    forecast = f"ends about {time_of(view.forecast, now, view.timezone)}" if view.forecast else ""
    plain = view.reason.startswith("at ") and view.status is Status.RUNNING
    return _joined(
        _lateness(view),
        *((forecast, view.reason) if plain else (view.reason, forecast)),
        _end_state(view),
        view.remark,
    )
