"""Decides when a unit may start. `advance` works through a flow's agenda until nothing follows.

A unit's *turn* comes when the jobnet around it is running, and

- in a chain: the order stands at it;
- otherwise: all that it needs has ended well and, if it has `recovers`, one of those units has
  failed or all have ended.

It is blocked as soon as something that it needs has ended otherwise. In its turn it is bypassed if
it is not needed, or takes a result that an operator has given it, or begins: at once, or when no
delay or hold is left. A unit that needs slots, as every job does, first queues for them.

Looking at a unit too often does no harm, so any rule may put one on the agenda.
"""

from collections.abc import Collection

from engine.core.flow import attempts, chains, fan_out, waits
from engine.core.flow.deadlines import check_deadlines, deadlines
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.results import end, result_of_contents, timed_out
from engine.core.flow.stopping import end_stopped_jobnet, had_ended_in_time, stop
from engine.core.flow.tally import blocks
from engine.core.transitions import Step
from engine.model.reasons import NO_REASON, Because, Reason
from engine.model.status import ENDED, ENDED_WELL, Status
from engine.model.unit_state import Ruling, UnitId
from engine.schedules.clock import limit_from
from engine.schedules.unit_days import runs_on


def advance(flow: Flow) -> None:
    """Nothing moves in a generation without a place in `max_running`. Admission looks at all.

    The flow must be under review, or be dirty, since it may leave units that ask for slots.
    """
    while flow.agenda and flow.generation.admitted:
        _consider(flow, flow.agenda.popleft())
    flow.agenda.clear()


def reconsider(flow: Flow, unit: UnitId) -> None:
    """Put a unit, and all in it that has not ended, on the agenda."""
    if flow.states[unit].turn is None and unit not in flow.states:
        flow.agenda.append(unit)  # it has not opened, and will put its contents there itself
        return
    flow.agenda.extend(inner for inner in flow.graph.within(unit) if not flow.has_ended(inner))


def _consider(flow: Flow, unit: UnitId) -> None:
    state = flow.states[unit]
    if state.status in ENDED or unit in flow.frozen:
        return
    if state.status is Status.RUNNING:
        if flow.graph.is_jobnet(unit):
            _tend_jobnet(flow, unit)
    elif unit == ROOT:
        _take_turn(flow, unit)
    elif not flow.is_running(flow.graph.parent[unit]) or unit in flow.graph.retired:
        return
    elif flow.tally.is_blocked(unit):
        end(flow, unit, Status.BLOCKED, _why_blocked(flow, unit))
    elif _has_turn(flow, unit):
        _take_turn(flow, unit)
    elif state.turn is not None:  # a rerun has put something before it again
        flow.edit(unit).turn = None
        flow.set_status(unit, Step.DEFER, Status.WAITING)


def _has_turn(flow: Flow, unit: UnitId) -> bool:
    if flow.graph.is_node(unit):
        return flow.states[flow.graph.parent[unit]].order.at == unit
    if flow.tally.has_open_needs(unit):
        return False
    return flow.tally.has_failed_covers(unit) or not flow.tally.has_open_covers(unit)


def _why_blocked(flow: Flow, unit: UnitId) -> Reason:
    need = next(need for need in flow.needs(unit) if blocks(flow.states[need]))
    state = flow.states[need]
    name = flow.graph.units[need].name
    if state.punctuality.overdue:
        return Because.NEED_OVERDUE(name=name)
    if state.status is Status.BLOCKED:  # name the first cause, however far back it lies
        return state.reason
    if state.status is Status.FAILED:
        return Because.NEED_FAILED(name=name)
    if state.status is Status.UNKNOWN:
        return Because.NEED_UNKNOWN(name=name)
    return Because.NEED_WAS(name=name, status=state.status.value)


def _take_turn(flow: Flow, unit: UnitId) -> None:
    state = flow.states[unit]
    if state.turn is None:
        state = flow.edit(unit)
        state.turn = flow.world.now
    steering = state.steering
    if reason := _why_not_needed(flow, unit):
        flow.edit(unit).repair.recovery_unused = reason.has_code(Because.NOTHING_TO_RECOVER)
        end(flow, unit, Status.BYPASSED, reason)
    elif steering.preset:
        _take_preset(flow, unit, steering.preset)
    elif steering.not_before is not None and flow.world.now < steering.not_before:
        _keep_waiting(flow, unit, Step.DEFER, Status.WAITING)
    elif state.visit.suspended:
        if flow.holder(unit) is None:
            chains.try_again(flow, unit)
    else:
        _start(flow, unit)


def _take_preset(flow: Flow, unit: UnitId, preset: Ruling) -> None:
    state = flow.edit(unit)
    state.steering.preset = None
    state.steering.overruled = True
    state.repair.recovery_waived = True
    end(flow, unit, preset.status, preset.reason)


def _start(flow: Flow, unit: UnitId) -> None:
    graph = flow.graph
    needs_slots = unit in graph.jobs or unit in graph.other_holders
    lacks_list = not needs_slots and fan_out.lacks_list(flow, unit)
    if not needs_slots and not lacks_list and graph.is_jobnet(unit):
        begin(flow, unit)  # even if it is held, so that its first units show what keeps them
    elif flow.holder(unit) is not None:
        _keep_waiting(flow, unit, Step.HOLD, Status.HELD)
    elif needs_slots:
        _keep_waiting(flow, unit, Step.QUEUE, Status.QUEUED)
        flow.ready.append(unit)
    elif lacks_list:
        _keep_waiting(flow, unit, Step.DEFER, Status.WAITING)
        fan_out.read_list(flow, unit)
    elif unit in graph.members:
        waits.tend_or_job(flow, unit)
    else:
        begin(flow, unit)


def begin(flow: Flow, unit: UnitId, hosts: tuple[str, ...] = ()) -> None:
    """Begin a unit that has its turn, and its slots if it needs any. A job runs on these hosts."""
    if not flow.graph.is_jobnet(unit):
        attempts.begin(flow, unit, hosts)
        return
    flow.set_status(unit, Step.BEGIN, Status.RUNNING)
    flow.agenda.append(unit)
    flow.agenda.extend(flow.graph.children[unit])


def _keep_waiting(flow: Flow, unit: UnitId, step: Step, status: Status) -> None:
    """The reason stays, since it may be that of a failure that is to be retried."""
    state = flow.states[unit]
    if state.status is not status:
        flow.set_status(unit, step, status, state.reason)


def _why_not_needed(flow: Flow, unit: UnitId) -> Reason:
    graph = flow.graph
    definition = graph.units[unit]
    if definition.recovery and _has_nothing_to_recover(flow, unit):
        return Because.NOTHING_TO_RECOVER()
    if dependent := graph.judged_by.get(unit):
        if flow.states[dependent.judgment].verdict is not dependent.verdict:
            return Because.NOT_CHOSEN(judgment=graph.units[dependent.judgment].name)
    if unit in graph.member_of:
        or_job = graph.member_of[unit]
        if flow.states[or_job].status in ENDED_WELL:
            return Because.WENT_ON_WITHOUT(name=graph.units[or_job].name)
    if definition.days and not runs_on(definition, flow.generation.date, graph.jobnet.timing):
        return Because.NOT_ITS_DAY(date=str(flow.generation.date))
    return NO_REASON


def _has_nothing_to_recover(flow: Flow, unit: UnitId) -> bool:
    if flow.graph.covers[unit] and not flow.tally.has_failed_covers(unit):
        return True
    return any(flow.states[need].repair.recovery_unused for need in flow.graph.needs[unit])


def _tend_jobnet(flow: Flow, jobnet: UnitId) -> None:
    """Look at a running jobnet: it may have been released, or its last unit may have ended."""
    state = flow.states[jobnet]
    if state.steering.stop:
        if flow.tally.has_open_children(jobnet):
            return
        if not had_ended_in_time(flow, jobnet):
            end_stopped_jobnet(flow, jobnet, state.steering.stop)
            return
        flow.edit(jobnet).steering.stop = None
    _start_clock(flow, jobnet)
    if jobnet in flow.graph.chains:
        chains.walk(flow, jobnet)
    elif not flow.tally.has_open_children(jobnet):
        result = result_of_contents(flow, jobnet)
        end(flow, jobnet, result.status, result.reason)


def _start_clock(flow: Flow, jobnet: UnitId) -> None:
    """A jobnet's start and its timeout count from when no hold keeps it."""
    state = flow.states[jobnet]
    timeout = flow.graph.units[jobnet].timeout
    lacks_timer = timeout and state.punctuality.expires is None
    if not (state.started is None or lacks_timer) or flow.holder(jobnet) is not None:
        return
    now = flow.world.now
    flow.edit(jobnet).started = state.started or now
    if timeout:
        state.punctuality.expires = limit_from(now, timeout, flow.generation.timezone)
        flow.wake_at(state.punctuality.expires, jobnet)


def arm(flow: Flow, units: Collection[UnitId] | None = None) -> None:
    """Set every timer that the state implies: of these units, or of all."""
    for unit in flow.states if units is None else units:
        state = flow.states[unit]
        if state.status in ENDED:
            continue
        if state.steering.not_before is not None:
            flow.wake_at(state.steering.not_before, unit)
        if state.punctuality.expires is not None and unit not in flow.graph.jobs:
            flow.wake_at(state.punctuality.expires, unit)
        must_look_again = unit in flow.graph.members or unit in flow.graph.unlisted
        if must_look_again and state.turn is not None:
            flow.wake_at(flow.world.now, unit)
    for unit in flow.graph.with_deadline if units is None else units:
        for time in deadlines(flow, unit).values():
            flow.wake_at(time, unit)


def wake(flow: Flow, unit: UnitId) -> None:
    """A timer has run out. It may be stale, so the state decides what is due."""
    now = flow.world.now
    check_deadlines(flow, unit, now)
    flow.agenda.append(unit)
    expires = flow.states[unit].punctuality.expires
    if expires is None or expires > now or not flow.is_running(unit) or unit in flow.graph.jobs:
        return
    if flow.graph.is_jobnet(unit):
        stop(flow, unit, Ruling(Status.FAILED, timed_out(flow, unit)))
    elif unit in flow.graph.event_jobs and flow.world.once_deserved(expires) > now:
        flow.wake_at(flow.world.once_deserved(expires), unit)  # it may yet prove to be in time
    else:
        waits.expire(flow, unit)
