"""Begins an attempt of a unit, and hands it to the rules of the unit's kind."""

from typing import assert_never

from engine.core.flow import approvals, jobs, judgments, once, waits
from engine.core.flow.flow import Flow
from engine.core.flow.results import end
from engine.core.transitions import Step
from engine.model.effects import Report, ReportKind
from engine.model.reasons import NO_REASON, Because, verbatim
from engine.model.status import Status
from engine.model.unit_state import UnitId
from engine.model.units import AnyOf, Approval, End, EventJob, Job, Judgment, Nest, SendEvent
from engine.model.variables import UnusableValue
from engine.schedules.clock import limit_from

_STUCK = (
    ReportKind.HOST_SILENT,
    ReportKind.ENGINE_AWAY,
    ReportKind.KILL_STUCK,
    ReportKind.NO_RESOURCES,
)


def begin(flow: Flow, unit: UnitId, hosts: tuple[str, ...] = ()) -> None:
    """Begin a unit whose turn has come. A job has been given its slots, on these hosts."""
    if spent := once.forbidden_repeat(flow, unit):
        once.refuse_repeat(flow, unit, spent)
        return
    now = flow.world.now
    state = flow.edit(unit)
    state.attempts.count += 1
    state.attempts.started = now
    state.attempts.context = 0
    state.attempts.cpu_seconds = state.attempts.peak_memory = None
    state.started = state.started or now
    state.code = None
    state.steering.not_before = None
    flow.set_status(unit, Step.BEGIN, Status.RUNNING)
    if timeout := flow.graph.units[unit].timeout:
        state.punctuality.expires = limit_from(now, timeout, flow.generation.timezone)
    if unit in flow.graph.jobs:  # its keeper times it, engine or no engine
        jobs.assign_process(flow, unit, hosts)
    elif state.punctuality.expires:
        flow.wake_at(state.punctuality.expires, unit)
    carry_out(flow, unit)


def carry_out(flow: Flow, unit: UnitId) -> None:
    """Ask for what a running unit needs. After a restart it is asked again, to the same result."""
    try:
        _dispatch(flow, unit)
    except UnusableValue as error:
        end(flow, unit, Status.FAILED, verbatim(str(error)))


def _dispatch(flow: Flow, unit: UnitId) -> None:
    match kind := flow.graph.units[unit].kind:
        case Job():
            jobs.launch(flow, unit)
        case EventJob():
            waits.start_waiting(flow, unit, kind)
        case SendEvent():
            waits.send(flow, unit, kind)
        case Judgment():
            judgments.judge(flow, unit, kind)
        case Approval():
            approvals.ask(flow, unit, kind)
        case End():
            reason = NO_REASON if kind.status is Status.SUCCEEDED else Because.ORDER_ENDED_HERE()
            end(flow, unit, kind.status, reason)
        case Nest() | AnyOf():
            raise AssertionError("these have no attempts: their contents or members decide them")
        case _:
            assert_never(kind)


def reported(flow: Flow, unit: UnitId, report: Report | None) -> None:
    """Show what there is to say of an attempt that goes on, and note since when it is stuck."""
    state = flow.states[unit]
    reason = verbatim(report.text) if report else NO_REASON
    is_stuck = state.steering.stop is not None or (report is not None and report.kind in _STUCK)
    stuck_since = (state.attempts.stuck_since or flow.world.now) if is_stuck else None
    if reason != state.reason or stuck_since != state.attempts.stuck_since:
        state = flow.edit(unit)
        state.reason = reason
        state.attempts.stuck_since = stuck_since
        state.attempts.is_unattended = report is not None and report.kind is ReportKind.ENGINE_AWAY
