"""Whose turn it is. `advance` looks at each unit on a flow's agenda until nothing more follows.

A unit's turn comes when the jobnet around it is running and
- in a chain: the order stands at it;
- otherwise: all that it needs has ended well and, if it has `recovers`, one of those has failed
  or all have ended.
It is blocked as soon as something it needs has ended otherwise. In its turn it is bypassed, takes
a result that an operator has given it, or begins: at once, or when no delay or hold is left.
"""

from engine.core import attempts, chain
from engine.core.flow import Bearing, Flow, bearing_of
from engine.core.graph import ROOT
from engine.core.results import check_deadlines, deadlines, end, timed_out, worst_of
from engine.core.stopping import stop
from engine.model.state import Ruling
from engine.model.status import ENDED, ENDED_WELL, RECOVERABLE, SUCCESSFUL, Status
from engine.model.units import EventJob, Job
from engine.schedules.clock import limit_from
from engine.schedules.unit_days import runs_on


def advance(flow: Flow) -> None:
    while flow.agenda and flow.generation.admitted:
        _consider(flow, flow.agenda.popleft())
    flow.agenda.clear()


def reconsider(flow: Flow, i: int) -> None:
    flow.agenda.extend(
        unit for unit in flow.graph.within(i) if flow.states[unit].status not in ENDED
    )


def arm(flow: Flow) -> None:
    """Set every timer that the state implies."""
    for i, state in enumerate(flow.states):
        if state.status not in ENDED:
            for time in (state.not_before, _expiry(flow, i)):
                if time is not None:
                    flow.wake_at(time, i)
    for i in flow.graph.members:
        if (turn := flow.states[i].turn) is not None:
            flow.wake_at(flow.world.once_seen(turn), i)
    for i in flow.graph.with_deadline:
        for time in deadlines(flow, i).values():
            flow.wake_at(time, i)


def wake(flow: Flow, i: int) -> None:
    """A timer has run out. It may be stale, so the state decides."""
    unit, expiry = flow.graph.units[i], _expiry(flow, i)
    check_deadlines(flow, i, flow.world.now)
    if expiry is not None and expiry <= flow.world.now and flow.states[i].status is Status.RUNNING:
        if i in flow.graph.children:
            stop(flow, i, Ruling(Status.FAILED, timed_out(unit.timeout)))
        else:
            attempts.expire(flow, i)
    flow.agenda.append(i)


def _expiry(flow: Flow, i: int) -> float | None:
    expires, kind = flow.states[i].expires, flow.graph.units[i].kind
    if expires is None or isinstance(kind, Job):  # a job's keeper times it, engine or no engine
        return None
    return flow.world.once_seen(expires) if isinstance(kind, EventJob) else expires


def _consider(flow: Flow, i: int) -> None:
    state, graph = flow.states[i], flow.graph
    if state.status in ENDED or i in flow.frozen:
        return
    if state.status is Status.RUNNING:
        if i in graph.children:
            _tend_jobnet(flow, i)
        return
    if i != ROOT:
        parent = graph.parent[i]
        if flow.states[parent].status is not Status.RUNNING:
            return
        if flow.blocking_needs[i]:
            end(flow, i, Status.BLOCKED, _blocker(flow, i))
            return
        if not has_turn(flow, i):
            if state.turn is not None:  # a rerun has put something before it again
                flow.edit(i).turn = None
                flow.set_status(i, Status.WAITING)
            return
    _take_turn(flow, i)


def has_turn(flow: Flow, i: int) -> bool:
    parent = flow.graph.parent[i]
    if parent in flow.graph.chains:
        return flow.states[parent].at == i
    return not flow.open_needs[i] and bool(flow.failed_covers[i] or not flow.open_covers[i])


def _blocker(flow: Flow, i: int) -> str:
    need = next(need for need in flow.needs(i) if bearing_of(flow.states[need]) >= Bearing.BLOCKS)
    state, name = flow.states[need], flow.graph.units[need].name
    if state.overdue:
        return f"{name} ended outside its execution window"
    if state.status is Status.BLOCKED:
        return state.reason
    words = {Status.FAILED: "failed", Status.UNKNOWN: "has an unknown result"}
    return f"{name} {words.get(state.status, f'was {state.status}')}"


def _take_turn(flow: Flow, i: int) -> None:
    state, now = flow.states[i], flow.world.now
    if state.turn is None:
        state = flow.edit(i)
        state.turn = now
    if reason := _why_not_needed(flow, i):
        end(flow, i, Status.BYPASSED, reason)
    elif preset := state.preset:
        flow.edit(i).preset, state.no_recovery = None, True
        end(flow, i, preset.status, preset.reason)
    elif state.not_before is not None and now < state.not_before:
        _settle_on(flow, i, Status.WAITING)
    elif state.suspended:
        if flow.holder(i) is None:
            chain.try_again(flow, i)
    elif i in flow.graph.children:
        # A held jobnet opens too, so that its first units show that only the hold keeps them.
        flow.set_status(i, Status.RUNNING)
        flow.agenda.append(i)
        flow.agenda.extend(flow.graph.children[i])
    elif flow.holder(i) is not None:
        _settle_on(flow, i, Status.HELD)
    elif i in flow.graph.members:
        _tend_or_job(flow, i)
    elif isinstance(flow.graph.units[i].kind, Job):
        _settle_on(flow, i, Status.QUEUED)
        flow.world.queued.append((flow, i))
    else:
        attempts.begin(flow, i)


def _settle_on(flow: Flow, i: int, status: Status) -> None:
    if flow.states[i].status is not status:
        flow.set_status(i, status, flow.states[i].reason)


def _why_not_needed(flow: Flow, i: int) -> str:
    graph, states = flow.graph, flow.states
    unit = graph.units[i]
    if unit.recovery and (
        (unit.recovers and not flow.failed_covers[i])
        or any(states[need].unused for need in graph.needs[i])
    ):
        flow.edit(i).unused = True
        return "nothing to recover"
    if i in graph.judged_by:
        judgment, verdict = graph.judged_by[i]
        if states[judgment].verdict is not verdict:
            return f"not chosen by {graph.units[judgment].name}"
    if i in graph.member_of and states[graph.member_of[i]].status in ENDED_WELL:
        return f"{graph.units[graph.member_of[i]].name} went on without it"
    if not runs_on(unit, flow.generation.date, graph.jobnet.timing):
        return f"does not run on {flow.generation.date}"
    return ""


def _tend_jobnet(flow: Flow, i: int) -> None:
    state, timeout, now = flow.states[i], flow.graph.units[i].timeout, flow.world.now
    if state.stop:
        if not flow.open_children[i]:
            if i in flow.graph.chains:
                flow.edit(i).end_state = "error"
            end(flow, i, state.stop.status, state.stop.reason)
        return
    if (state.started is None or (timeout and state.expires is None)) and flow.holder(i) is None:
        flow.edit(i).started = state.started or now
        if timeout:
            state.expires = limit_from(now, timeout, flow.generation.timezone)
            flow.wake_at(state.expires, i)
    if i in flow.graph.chains:
        chain.walk(flow, i)
    elif not flow.open_children[i]:
        result = worst_of(flow, flow.graph.children[i])
        end(flow, i, result.status, result.reason)


def _tend_or_job(flow: Flow, i: int) -> None:
    states, members = flow.states, flow.graph.members[i]
    if winners := [member for member in members if states[member].status in SUCCESSFUL]:
        winner = min(winners, key=lambda member: states[member].ended or 0.0)
        is_sure_at = flow.world.once_seen(states[winner].ended or 0.0)
        if flow.world.now < is_sure_at and any(
            states[member].status is Status.RUNNING for member in members
        ):
            flow.wake_at(is_sure_at, i)
            return
        name = flow.graph.units[winner].name
        state = flow.edit(i)
        state.writes, state.started = {"JOBNET_WINNER": name}, flow.world.now
        end(flow, i, Status.SUCCEEDED, f"{name} came first")
        for loser in members:
            if loser != winner and states[loser].status in {
                Status.RUNNING,
                *RECOVERABLE,
                *SUCCESSFUL,
            }:
                end(flow, loser, Status.BYPASSED, f"{name} came first")
        flow.agenda.extend(members)
    elif all(states[member].status in ENDED for member in members):
        statuses = {states[member].status for member in members}
        if statuses == {Status.BYPASSED}:
            end(flow, i, Status.BYPASSED, "all of its event jobs were bypassed")
        else:
            end(
                flow,
                i,
                Status.FAILED if statuses & RECOVERABLE else Status.BLOCKED,
                "no event came",
            )
