"""What an operator can do to one unit or one generation, reruns aside."""

from engine.core.commands import allowed
from engine.core.flow import approvals, chains, once
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.readiness import arm, reconsider
from engine.core.flow.results import end, overrule, result_of_contents
from engine.core.flow.stopping import stop
from engine.core.transitions import Step
from engine.model.commands import Operator
from engine.model.errors import Misuse, Refusal
from engine.model.limits import MAX_PRIORITY
from engine.model.problems import Topic
from engine.model.reasons import Because
from engine.model.status import SUCCESSFUL, Status
from engine.model.unit_state import HoldFlag, Ruling, UnitId
from engine.schedules.clock import local

_MARKS = SUCCESSFUL | {Status.FAILED}


def hold_flag(flow: Flow, user: str, group: bool = False) -> HoldFlag:
    time = local(flow.world.now, flow.generation.timezone)
    return HoldFlag(Because.HELD_BY(user=user, time=f"{time:%m-%d %H:%M}"), group)


def hold(flow: Flow, unit: UnitId, user: str) -> None:
    """A hold after a failure ends by itself, so the operator's own must take its place."""
    present = flow.states[unit].steering.hold
    if present is None or present.reason.has_code(Because.HELD_AFTER_FAILURE):
        flow.edit(unit).steering.hold = hold_flag(flow, user)
        reconsider(flow, unit)


def release(flow: Flow, unit: UnitId) -> None:
    lifted = allowed.held_units(flow, unit)
    if allowed.why_not_release(flow, unit):
        raise Refusal(f"{flow.target(unit)} is not itself held{_other_holder(flow, unit)}")
    for held in lifted:
        flow.edit(held).steering.hold = None
    flow.edit_generation()  # a suspended order needs its place in `max_running` again
    reconsider(flow, unit)


def _other_holder(flow: Flow, unit: UnitId) -> str:
    inner = (inner for inner in flow.graph.inside(unit) if flow.states[inner].steering.hold)
    holder = next(inner, flow.holder(unit))
    return "" if holder is None else f"; {flow.target(holder)} is, so release that"


def kill(flow: Flow, unit: UnitId, user: str) -> None:
    allowed.require(allowed.why_not_kill, flow, unit)
    stop(flow, unit, Ruling(Status.KILLED, Because.KILLED_BY(user=user)))


def interrupt(flow: Flow, unit: UnitId, user: str) -> None:
    allowed.require(allowed.why_not_interrupt, flow, unit)
    stop(flow, unit, Ruling(Status.INTERRUPTED, Because.INTERRUPTED_BY(user=user)))


def mark(flow: Flow, unit: UnitId, status: Status, user: str) -> bool:
    """Give a job a result. Returns whether that holds now, rather than from the unit's turn."""
    if status not in _MARKS:
        raise Misuse("a unit can be marked succeeded, warning or failed")
    allowed.require(allowed.why_not_mark, flow, unit)
    state = flow.edit(unit)
    if state.code:
        ruling = Ruling(status, Because.MARKED_AFTER(user=user, cause=state.reason))
    else:
        ruling = Ruling(status, Because.MARKED_BY(user=user))
    if state.status is Status.BLOCKED or state.turn is None:
        state.steering.preset = ruling  # nothing may overtake what comes before it
        return False
    if state.visit.suspended:
        state.steering.hold = None
    if state.attempts.process:  # its machine has no engine, and the operator has decided it
        state.attempts.process = None
        state.steering.may_repeat = False
        flow.moved_holders.append(unit)
    state.steering.overruled = True
    state.repair.recovery_waived = True
    state.turn = flow.world.now  # an operator's decision is not bound by the execution window
    if status in SUCCESSFUL:  # the operator says that its work is done
        once.spend(flow, unit)
    overrule(flow, unit, ruling, state.ended)
    _reassess_jobnets_around(flow, unit)
    return True


def _reassess_jobnets_around(flow: Flow, unit: UnitId) -> None:
    """Those that have ended take the unit's new result into account."""
    for jobnet in flow.graph.ancestors(unit):
        state = flow.states[jobnet]
        if state.status not in _MARKS or state.steering.stop:
            return
        ended = state.ended
        if state.status in SUCCESSFUL:  # a mark starts no recovery
            flow.edit(jobnet).repair.recovery_waived = True
        if jobnet in flow.graph.chains:
            chains.reassess(flow, jobnet)
        else:
            result = result_of_contents(flow, jobnet)
            if result != Ruling(state.status, state.reason):
                overrule(flow, jobnet, result)
        flow.edit(jobnet).ended = ended


def skip(flow: Flow, unit: UnitId, user: str) -> None:
    """A unit is bypassed in its turn, so that nothing overtakes. A generation does not run."""
    allowed.require(allowed.why_not_skip, flow, unit)
    reason = Because.SKIPPED_BY(user=user)
    if unit == ROOT and flow.generation.due:
        flow.edit_generation().started = None  # it may have been admitted, and held
        end(flow, ROOT, Status.SKIPPED, reason)
    elif unit == ROOT:
        flow.edit(ROOT).steering.preset = Ruling(Status.SKIPPED, reason)
    elif flow.is_running(unit):  # a jobnet that is open only to show its hold
        end(flow, unit, Status.BYPASSED, reason)
    else:
        flow.edit(unit).steering.preset = Ruling(Status.BYPASSED, reason)
        flow.agenda.append(unit)


def undo_skip(flow: Flow, unit: UnitId) -> None:
    allowed.require(allowed.why_not_undo_skip, flow, unit)
    if flow.states[unit].steering.preset:
        flow.edit(unit).steering.preset = None
        return
    for inner in flow.graph.within(ROOT):
        flow.reset(inner)
    flow.edit(ROOT).steering.not_before = flow.world.now  # its startup window counts from now
    generation = flow.generation
    generation.queued_since = flow.world.now
    generation.missed = False  # the operator wants it, even if its work has been done
    flow.close_problem(Topic.DROP)
    arm(flow)


def delay(flow: Flow, unit: UnitId, seconds: float | None) -> float | None:
    """Move a start, or with None move it back. Returns the time before which it will not start."""
    check = allowed.why_not_undo_delay if seconds is None else allowed.why_not_delay
    allowed.require(check, flow, unit)
    steering = flow.edit(unit).steering
    earliest = max(flow.generation.planned, flow.world.now)
    if seconds is None:
        steering.not_before = None
    else:
        steering.not_before = max(steering.not_before or 0.0, earliest) + seconds
    if unit == ROOT:
        flow.generation.due = False
    elif flow.is_running(unit):  # a jobnet that is open only to show its hold
        for inner in flow.graph.within(unit):
            if not flow.has_ended(inner):
                flow.set_status(inner, Step.DEFER, Status.WAITING)
    flow.wake_at(steering.not_before or earliest, unit)
    flow.agenda.append(unit)
    return steering.not_before


def prioritize(flow: Flow, unit: UnitId, priority: int) -> None:
    """It holds for all inside the unit, whatever the file or an earlier command has given those."""
    if abs(priority) > MAX_PRIORITY:
        raise Misuse(f"a priority is from -{MAX_PRIORITY} to {MAX_PRIORITY}")
    allowed.require(allowed.why_not_prioritize, flow, unit)
    for inner in flow.graph.inside(unit):
        if flow.states[inner].steering.priority is not None:
            flow.edit(inner).steering.priority = None
    flow.edit(unit).steering.priority = priority
    flow.has_priorities = True
    reconsider(flow, unit)  # those that are queued join another line


def decide(flow: Flow, unit: UnitId, approved: bool, operator: Operator) -> UnitId:
    """Approve or reject. Returns the approval, which a jobnet stands for if it has only one."""
    pending = approvals.pending(flow, unit)
    if not pending:
        raise Refusal(f"{flow.target(unit)} is not waiting for an approval")
    if len(pending) > 1:
        raise Refusal(f"name one of {', '.join(map(flow.target, pending))}")
    approvals.decide(flow, pending[0], approved, operator)
    return pending[0]
