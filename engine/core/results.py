"""How units end, and what a jobnet's contents add up to."""

from collections.abc import Iterable

from engine.core.flow import Flow
from engine.core.graph import ROOT
from engine.model.durations import Limit, format_limit
from engine.model.effects import StopMonitor
from engine.model.state import Attempt, Ruling
from engine.model.status import ENDED, ENDED_WELL, FAILURES, PROBLEMS, Status
from engine.model.units import EventJob, Job, SendEvent
from engine.schedules.clock import brief, limit_from
from engine.schedules.unit_days import runs_on


def end(flow: Flow, i: int, status: Status, reason: str = "", time: float | None = None) -> None:
    """End a unit that has no process. Whatever inside it has not ended is blocked or bypassed."""
    time = flow.world.now if time is None else time
    if i in flow.graph.children and flow.open_children[i]:
        inner = Status.BYPASSED if status in ENDED_WELL else Status.BLOCKED
        for inside in flow.graph.within(i)[1:]:
            if flow.states[inside].status not in ENDED:
                _close(flow, inside, inner, reason, time)
    if flow.states[i].reopened and status is Status.FAILED and not _has_failed_anew(flow, i):
        flow.edit(i).no_recovery = True  # what is left of the old failure has had its recovery
    _close(flow, i, status, reason, time)
    if status in FAILURES:
        note_failure(flow, i)
    if i == ROOT:
        flow.generation.admitted = False
        flow.just_ended = True


def _has_failed_anew(flow: Flow, nest: int) -> bool:
    jobnet = flow.states[nest]
    touched = (
        flow.states[i]
        for i in flow.graph.within(nest)[1:]
        if flow.states[i].revision > jobnet.reopened
    )
    return jobnet.stop is not None or any(
        state.status in PROBLEMS or state.overdue for state in touched
    )


def note_failure(flow: Flow, i: int) -> None:
    flow.failures.append(i)
    flow.stir()


def _close(flow: Flow, i: int, status: Status, reason: str, time: float) -> None:
    state, unit = flow.edit(i), flow.graph.units[i]
    if state.status is Status.RUNNING and isinstance(unit.kind, EventJob | SendEvent):
        flow.world.changes.effects.append(StopMonitor(flow.key(i)))
    record_attempt(flow, i, status, reason, time)
    if state.started is not None or status not in (Status.BLOCKED, Status.BYPASSED) or i == ROOT:
        if (unit.deadline or unit.start_deadline) and status is not Status.SKIPPED:
            check_deadlines(flow, i, time)
        state.ended = time
    if isinstance(unit.kind, Job) and unit.kind.execution_window and state.turn is not None:
        state.overdue = status in ENDED_WELL and time - state.turn > unit.kind.execution_window
    state.expires = state.cursor = None
    state.suspended = False
    flow.set_status(i, status, reason)


def record_attempt(flow: Flow, i: int, status: Status, reason: str, time: float) -> None:
    state = flow.states[i]
    if state.attempt_started is not None:
        attempt = Attempt(
            state.attempts, status, state.attempt_started, time, state.code, reason, state.host
        )
        flow.world.changes.attempts.append((flow.generation.id, i, attempt))
        flow.edit(i).attempt_started = None


def worst_of(flow: Flow, units: Iterable[int]) -> Ruling:
    """Recovery units never count. A failure is a better reason than what it blocked."""
    blocked = warned = None
    for i in units:
        status = flow.states[i].status
        if flow.graph.units[i].recovery or status in (Status.SUCCEEDED, Status.BYPASSED):
            continue
        if status is Status.WARNING:
            warned = warned or i
        elif status is Status.BLOCKED:
            blocked = blocked or i
        else:
            return Ruling(Status.FAILED, account_of(flow, i))
    if (
        blocked and flow.needs(blocked) and not flow.blocking_needs[blocked]
    ):  # its cause has been mended
        return Ruling(
            Status.FAILED, f"{flow.label(blocked)} is still blocked, and goes on at a rerun"
        )
    if blocked:
        return Ruling(
            Status.FAILED, f"{flow.label(blocked)} did not run: {flow.states[blocked].reason}"
        )
    return (
        Ruling(Status.WARNING, account_of(flow, warned)) if warned else Ruling(Status.SUCCEEDED, "")
    )


def account_of(flow: Flow, i: int) -> str:
    """A unit's reason, led by the path of the unit where it arose."""
    path, reason = flow.graph.units[i].path, flow.states[i].reason or flow.states[i].status
    return reason if not path or reason.startswith(f"{path}/") else f"{path}: {reason}"


def timed_out(limit: Limit | None) -> str:
    return f"timed out {format_limit(limit)}" if limit else "timed out"


def deadlines(flow: Flow, i: int) -> dict[str, float]:
    """A backfill has none: its planned times are all long past. A scheduled monitor has them until its first start."""
    unit, generation = flow.graph.units[i], flow.generation
    day_off = not runs_on(unit, generation.date, flow.graph.jobnet.timing)
    monitor_is_free = generation.monitor and (
        i != ROOT or generation.monitor.starts or not generation.scheduled
    )
    if generation.backfill or monitor_is_free or day_off:
        return {}
    limits = {"start_deadline": unit.start_deadline, "deadline": unit.deadline}
    return {
        key: limit_from(generation.planned, at, generation.timezone)
        for key, at in limits.items()
        if at
    }


def check_deadlines(flow: Flow, i: int, time: float) -> None:
    state = flow.states[i]
    if state.status in ENDED_WELL or state.preset or flow.root.preset:
        return
    for key, deadline in deadlines(flow, i).items():
        started = None if flow.generation.monitor else state.started
        in_time = key == "start_deadline" and started is not None and started <= deadline
        if time >= deadline and not in_time and key not in state.late:
            flow.edit(i).late += (key,)
            flow.edit_generation().acknowledged = False
            if i != ROOT:
                flow.root.late += (flow.target(i),)
            verb = "started" if key == "start_deadline" or flow.generation.monitor else "ended well"
            flow.notify(
                "late", i, f"not {verb} by {brief(deadline, time, flow.generation.timezone)}"
            )
