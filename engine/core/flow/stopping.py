"""Stops a unit before its time: a kill, an interruption, or the timeout of a jobnet.

The ruling that is passed in tells the three apart by its status: `killed`, `interrupted` or
`failed`. A job with a process is asked to end, and takes the ruling as its result when it has. An
interruption leaves such jobs to finish. A jobnet ends when the last unit in it has.
"""

from engine.core.flow.chains import ERROR_STATE
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.results import end
from engine.model.effects import KillJob
from engine.model.reasons import Because, Reason
from engine.model.status import ENDED_WELL, Status
from engine.model.unit_state import Ruling, UnitId


def stop(flow: Flow, target: UnitId, ruling: Ruling) -> None:
    """End `target` and everything in it. Children go first, since a jobnet ends after them."""
    if target in flow.frozen and flow.graph.is_jobnet(target):
        _cancel_stored_rerun(flow)
    for_contents = _ruling_for_contents(flow, target, ruling)
    never_began = _why_never_began(flow, target, ruling)
    for unit in reversed(flow.graph.inside(target)):
        if flow.has_ended(unit):
            continue
        if _is_under_way(flow, unit, ruling):
            _stop_one(flow, unit, for_contents)
        else:
            _lift_suspension(flow, unit)
            end(flow, unit, Status.BLOCKED, never_began)
    if not flow.has_ended(target):
        _stop_one(flow, target, ruling)


def _is_interruption(ruling: Ruling) -> bool:
    return ruling.status is Status.INTERRUPTED


def _is_timeout(ruling: Ruling) -> bool:
    return ruling.status is Status.FAILED


def _cancel_stored_rerun(flow: Flow) -> None:
    flow.edit_generation().deferred = None
    flow.retally()
    flow.agenda.extend(flow.graph.within(ROOT))


def _ruling_for_contents(flow: Flow, target: UnitId, ruling: Ruling) -> Ruling:
    """A jobnet that times out has failed, but the jobs in it have only been killed."""
    if not _is_timeout(ruling):
        return ruling
    reason = Because.STOPPED_WITH(jobnet=flow.label(target), cause=ruling.reason)
    return Ruling(Status.KILLED, reason)


def _why_never_began(flow: Flow, target: UnitId, ruling: Ruling) -> Reason:
    if target == ROOT and _is_timeout(ruling):
        return Because.GENERATION_TIMED_OUT()
    if target == ROOT:
        return Because.GENERATION_WAS(status=ruling.status.value)
    if _is_timeout(ruling):
        return Because.JOBNET_TIMED_OUT(jobnet=flow.label(target))
    return Because.JOBNET_WAS(jobnet=flow.label(target), status=ruling.status.value)


def _is_between_attempts(flow: Flow, unit: UnitId) -> bool:
    """Whether it has failed, and waits for a retry or for its suspension to be released."""
    state = flow.states[unit]
    return state.attempts.retries > 0 or state.visit.suspended


def _is_under_way(flow: Flow, unit: UnitId, ruling: Ruling) -> bool:
    """Whether it gets a result of its own. An interruption cancels a wait, as if it never began."""
    if flow.has_process(unit) or _is_between_attempts(flow, unit):
        return True
    return flow.is_running(unit) and (flow.graph.is_jobnet(unit) or not _is_interruption(ruling))


def _stop_one(flow: Flow, unit: UnitId, ruling: Ruling) -> None:
    is_between_attempts = _is_between_attempts(flow, unit)
    is_suspended = flow.states[unit].visit.suspended
    _lift_suspension(flow, unit)
    if flow.has_process(unit):
        _stop_process(flow, unit, ruling)
    elif _is_interruption(ruling) and is_between_attempts:  # its last failure stands
        end(flow, unit, Status.FAILED, flow.states[unit].reason)
    elif flow.graph.is_jobnet(unit) and not is_suspended:
        _stop_jobnet(flow, unit, ruling)
    else:
        end(flow, unit, ruling.status, ruling.reason)


def _lift_suspension(flow: Flow, unit: UnitId) -> None:
    if not flow.states[unit].visit.suspended:
        return
    state = flow.edit(unit)
    state.steering.hold = None
    state.repair.recovery_waived = True  # or its route would suspend it again
    flow.edit_generation()  # a suspended order needs its place in `max_running` again, to go on


def _stop_process(flow: Flow, unit: UnitId, ruling: Ruling) -> None:
    if _is_interruption(ruling):
        return
    state = flow.edit(unit)
    assert state.attempts.process
    state.steering.stop = ruling
    state.attempts.stuck_since = state.attempts.stuck_since or flow.world.now
    flow.request(KillJob(state.attempts.process.token))


def _stop_jobnet(flow: Flow, jobnet: UnitId, ruling: Ruling) -> None:
    steering = flow.edit(jobnet).steering
    if not (_is_interruption(ruling) and steering.stop):  # a kill is not softened afterwards
        steering.stop = ruling
    if flow.tally.has_open_children(jobnet):
        flow.agenda.append(jobnet)
    else:
        end_stopped_jobnet(flow, jobnet, ruling)


def had_ended_in_time(flow: Flow, jobnet: UnitId) -> bool:
    """Whether a timeout has stopped this jobnet, and all in it turns out to have ended well before.

    A host that is cut off lets the rules hear of that only afterwards.
    """
    ruling = flow.states[jobnet].steering.stop
    assert ruling
    is_timed_out = _is_timeout(ruling) or ruling.reason.has_code(Because.STOPPED_WITH)
    if not is_timed_out or jobnet in flow.graph.chains:
        return False
    limits = (flow.states[level].punctuality.expires for level in flow.graph.lineage(jobnet))
    limit = min((limit for limit in limits if limit is not None), default=0.0)
    for unit in flow.graph.inside(jobnet):
        state = flow.states[unit]
        was_late = not flow.graph.is_jobnet(unit) and (state.ended or 0.0) >= limit
        if was_late or state.status not in ENDED_WELL:
            return False
    return True


def end_stopped_jobnet(flow: Flow, jobnet: UnitId, ruling: Ruling) -> None:
    """The last unit in a jobnet that was stopped has ended."""
    if jobnet in flow.graph.chains:
        flow.edit(jobnet).order.end_state = ERROR_STATE
    end(flow, jobnet, ruling.status, ruling.reason)
