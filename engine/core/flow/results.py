"""Ends units, and works out what a jobnet's contents add up to."""

from collections.abc import Iterable

from engine.core.changes import EndedAttempt
from engine.core.flow.deadlines import check_deadlines
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.transitions import Step
from engine.model.copies import needed_of
from engine.model.durations import format_limit
from engine.model.effects import StopMonitor
from engine.model.problems import Topic
from engine.model.reasons import NO_REASON, Because, Reason, verbatim
from engine.model.status import ENDED_WELL, FAILURES, PROBLEMS, Status
from engine.model.unit_state import Attempt, Ruling, UnitId

_NEVER_RAN = frozenset({Status.BLOCKED, Status.BYPASSED})
_UNREMARKABLE = frozenset({Status.SUCCEEDED, Status.BYPASSED})


def end(
    flow: Flow,
    unit: UnitId,
    status: Status,
    reason: Reason = NO_REASON,
    time: float | None = None,
) -> None:
    """End a unit that has no process. Whatever inside it has not ended is blocked or bypassed."""
    _conclude(flow, unit, Step.END, Ruling(status, reason), time)


def overrule(flow: Flow, unit: UnitId, ruling: Ruling, time: float | None = None) -> None:
    """Give a unit this result, whether it has ended otherwise or not at all."""
    step = Step.REVISE if flow.has_ended(unit) else Step.END
    _conclude(flow, unit, step, ruling, time)


def _conclude(flow: Flow, unit: UnitId, step: Step, ruling: Ruling, time: float | None) -> None:
    if time is None:
        time = flow.world.now
    if flow.graph.is_jobnet(unit) and flow.tally.has_open_children(unit):
        _end_contents(flow, unit, ruling, time)
    if ruling.status is Status.FAILED and _has_only_old_failures(flow, unit):
        flow.edit(unit).repair.recovery_waived = True  # they have had their recovery
    _close(flow, unit, step, ruling, time)
    if ruling.status in FAILURES:
        note_failure(flow, unit)
    if unit == ROOT:
        end_generation(flow, time)


def end_generation(flow: Flow, time: float) -> None:
    """Its root has ended. The scheduler's review does the rest."""
    generation = flow.generation
    generation.admitted = False
    if generation.running_since is not None:
        generation.took += max(0.0, time - generation.running_since)
        generation.running_since = None
    flow.just_ended = True


def _end_contents(flow: Flow, jobnet: UnitId, ruling: Ruling, time: float) -> None:
    status = Status.BYPASSED if ruling.status in ENDED_WELL else Status.BLOCKED
    for unit in flow.graph.inside(jobnet):
        if not flow.has_ended(unit):
            _close(flow, unit, Step.END, Ruling(status, ruling.reason), time)


def _has_only_old_failures(flow: Flow, jobnet: UnitId) -> bool:
    """Whether a rerun opened it again, and nothing in it has gone wrong since."""
    state = flow.states[jobnet]
    if not state.repair.reopened_at or state.steering.stop:
        return False
    for unit in flow.graph.inside(jobnet):
        inner = flow.states[unit]
        went_wrong = inner.status in PROBLEMS or inner.punctuality.overdue
        if went_wrong and inner.revision > state.repair.reopened_at:
            return False
    return True


def _close(flow: Flow, unit: UnitId, step: Step, ruling: Ruling, time: float) -> None:
    state = flow.edit(unit)
    if state.status is Status.RUNNING:
        _stop_waiting(flow, unit)
    record_attempt(flow, unit, ruling, time)
    has_an_end = state.started is not None or ruling.status not in _NEVER_RAN or unit == ROOT
    if has_an_end:
        if flow.graph.with_deadline and ruling.status is not Status.SKIPPED:
            check_deadlines(flow, unit, time)
        state.ended = time
    job = flow.graph.jobs.get(unit)
    if job and job.execution_window and state.turn is not None:
        is_past_window = time - state.turn > job.execution_window
        state.punctuality.overdue = is_past_window and ruling.status in ENDED_WELL
    state.punctuality.expires = None
    state.attempts.cursor = None
    state.visit.suspended = False
    flow.set_status(unit, step, ruling.status, ruling.reason)


def _stop_waiting(flow: Flow, unit: UnitId) -> None:
    """Call off what a running unit waits for outside, and end the problems of that wait."""
    graph = flow.graph
    if unit in graph.event_jobs or unit in graph.senders:
        flow.request(StopMonitor(flow.key(unit)))
        flow.close_problem(Topic.MONITOR, graph.units[unit].path)
    elif unit in graph.approvals:
        flow.close_problem(Topic.APPROVAL, graph.units[unit].path)


def record_attempt(flow: Flow, unit: UnitId, ruling: Ruling, time: float) -> None:
    """Store the end of the attempt that is under way, if one is."""
    state = flow.states[unit]
    if state.attempts.started is None:
        return
    attempt = Attempt(
        number=state.attempts.count,
        status=ruling.status,
        started=state.attempts.started,
        ended=time,
        code=state.code,
        reason=str(ruling.reason),
        host=state.attempts.host,
        context=state.attempts.context,
        cpu_seconds=state.attempts.cpu_seconds,
        peak_memory=state.attempts.peak_memory,
    )
    flow.world.changes.attempts.append(EndedAttempt(flow.generation.id, unit, attempt))
    attempts = flow.edit(unit).attempts
    attempts.started = None
    attempts.stuck_since = None
    attempts.is_unattended = False


def note_failure(flow: Flow, unit: UnitId) -> None:
    """Leave a failure for the scheduler's review, which decides whether it is a problem."""
    flow.failures.append(unit)
    flow.mark_dirty()


def result_of_contents(flow: Flow, jobnet: UnitId) -> Ruling:
    """The result of a jobnet, other than a chain, all of whose units have ended."""
    children = flow.graph.children[jobnet]
    worst = worst_of(flow, children)
    for_each = flow.graph.fan_outs.get(jobnet)
    if for_each is None or for_each.need is None or worst.status is not Status.FAILED:
        return worst
    count = len(children)
    good = sum(flow.states[child].status in ENDED_WELL for child in children)
    needed = needed_of(for_each, count)
    if good < needed:
        reason = Because.TOO_FEW_COPIES(good=good, count=count, need=needed, cause=worst.reason)
        return Ruling(Status.FAILED, reason)
    return Ruling(Status.WARNING, Because.ENOUGH_COPIES(good=good, count=count, cause=worst.reason))


def worst_of(flow: Flow, units: Iterable[UnitId]) -> Ruling:
    """The result of a jobnet with these ended units.

    Recovery units never count. A failure is a better reason than what it has blocked.
    """
    first_with: dict[Status, UnitId] = {}
    for unit in units:
        status = flow.states[unit].status
        if status in _UNREMARKABLE or flow.graph.units[unit].recovery:
            continue
        if status not in (Status.WARNING, Status.BLOCKED):
            return Ruling(Status.FAILED, account_of(flow, unit))
        first_with.setdefault(status, unit)
    if Status.BLOCKED in first_with:
        return Ruling(Status.FAILED, _why_blocked(flow, first_with[Status.BLOCKED]))
    if Status.WARNING in first_with:
        return Ruling(Status.WARNING, account_of(flow, first_with[Status.WARNING]))
    return Ruling(Status.SUCCEEDED, NO_REASON)


def _why_blocked(flow: Flow, unit: UnitId) -> Reason:
    cause_was_mended = flow.needs(unit) and not flow.tally.is_blocked(unit)
    if cause_was_mended:
        return Because.STILL_BLOCKED(path=flow.label(unit))
    return Because.DID_NOT_RUN(path=flow.label(unit), cause=flow.states[unit].reason)


def account_of(flow: Flow, unit: UnitId) -> Reason:
    """A unit's reason, led by the path of the unit where it arose."""
    path = flow.graph.units[unit].path
    state = flow.states[unit]
    reason = state.reason or verbatim(state.status.value)
    arose_inside = reason.leading_path().startswith(f"{path}/")
    if unit == ROOT or arose_inside:
        return reason
    return Because.IN_UNIT(path=path, cause=reason)


def timed_out(flow: Flow, unit: UnitId) -> Reason:
    timeout = flow.graph.units[unit].timeout
    return Because.TIMED_OUT(limit=format_limit(timeout) if timeout else "at its limit")
