"""What an operator can do to a unit or a generation, reruns aside. Each refuses before it changes."""

from engine.core import chain
from engine.core.flow import Flow
from engine.core.graph import ROOT
from engine.core.results import end, worst_of
from engine.core.stopping import stop
from engine.core.turns import arm, reconsider
from engine.model.commands import Operator
from engine.model.errors import Misuse, Refusal
from engine.model.state import HoldFlag, Ruling
from engine.model.status import ENDED, NOT_STARTED, SUCCESSFUL, Status
from engine.model.units import Approval, EventJob, Job, SendEvent
from engine.schedules.clock import local


def hold_by(flow: Flow, who: str, group: bool = False) -> HoldFlag:
    return HoldFlag(
        f"held by {who}, {local(flow.world.now, flow.generation.timezone):%m-%d %H:%M}", group
    )


def hold(flow: Flow, i: int, who: str) -> None:
    if not flow.states[i].hold:
        flow.edit(i).hold = hold_by(flow, who)
        reconsider(flow, i)


def release(flow: Flow, i: int) -> None:
    held = [unit for unit in flow.graph.within(i) if flow.states[unit].hold]
    grouped = [unit for unit in held if (flag := flow.states[unit].hold) and flag.group]
    lifted = [i] if i in held else grouped
    if not lifted:
        other = held[0] if held else flow.holder(i)
        hint = "" if other is None else f"; {flow.target(other)} is, so release that"
        raise Refusal(f"{flow.target(i)} is not itself held{hint}")
    for unit in lifted:
        flow.edit(unit).hold = None
    flow.edit_generation()  # a parked order now needs its place again
    reconsider(flow, i)


def kill(flow: Flow, i: int, who: str) -> None:
    _require_under_way(flow, i)
    stop(flow, i, Ruling(Status.KILLED, f"killed by {who}"))
    flow.edit_generation()


def interrupt(flow: Flow, i: int, who: str) -> None:
    if i not in flow.graph.children:
        raise Refusal(f"{flow.target(i)} is not a jobnet; a job can be killed, or left to finish")
    _require_under_way(flow, i)
    stop(flow, i, Ruling(Status.INTERRUPTED, f"interrupted by {who}"))
    flow.edit_generation()


def _require_under_way(flow: Flow, i: int) -> None:
    state = flow.states[i]
    if state.status in ENDED:
        raise Refusal(f"{flow.target(i)} has already ended: {state.status}")
    if i != ROOT and state.turn is None:
        raise Refusal(f"{flow.target(i)} has not had its turn; skip it or hold it")


def refuse_passing_approval(flow: Flow, units: range | list[int]) -> None:
    for i in units:
        state = flow.states[i]
        if isinstance(flow.graph.units[i].kind, Approval) and state.status not in (
            *SUCCESSFUL,
            Status.BYPASSED,
        ):
            raise Refusal(f"{flow.target(i)} is an approval, which only approve or reject can end")


def mark(flow: Flow, i: int, status: Status, who: str) -> bool:
    """Returns whether the result holds now, rather than from the unit's turn."""
    state = flow.states[i]
    if status not in (*SUCCESSFUL, Status.FAILED):
        raise Misuse("a unit can be marked succeeded, warning or failed")
    refuse_passing_approval(flow, [i])
    if not isinstance(flow.graph.units[i].kind, Job | EventJob | SendEvent):
        raise Refusal(
            f"{flow.target(i)} is not a job or an event job; mark the jobs in it, or rerun it"
        )
    if state.process:
        raise Refusal(f"{flow.target(i)} is running; kill it first, or let it end")
    if state.status is Status.BYPASSED:
        raise Refusal(f"{flow.target(i)} was bypassed, so it has no result to change")
    ruling = Ruling(status, f"marked by {who}" + (f" after {state.reason}" if state.code else ""))
    state = flow.edit(i)
    if state.status is Status.BLOCKED or state.turn is None:
        state.preset = ruling  # nothing may overtake what comes before it
        return False
    if state.suspended:
        state.hold = None
    state.no_recovery, state.took_effect, state.turn = True, status in SUCCESSFUL, flow.world.now
    end(flow, i, status, ruling.reason, state.ended)
    _reassess(flow, i)
    flow.edit_generation()
    return True


def _reassess(flow: Flow, i: int) -> None:
    """The jobnets around a unit that have ended take its new result into account."""
    for nest in flow.graph.ancestors(i):
        state = flow.states[nest]
        if state.status not in (*SUCCESSFUL, Status.FAILED) or state.stop:
            return
        ended = state.ended
        flow.edit(nest).no_recovery = state.no_recovery or state.status in SUCCESSFUL
        if nest in flow.graph.chains:
            chain.reassess(flow, nest)
        elif (result := worst_of(flow, flow.graph.children[nest])) != Ruling(
            state.status, state.reason
        ):
            end(flow, nest, result.status, result.reason)
        state.ended = ended


def _require_not_started(flow: Flow, i: int) -> None:
    state = flow.states[i]
    if i == ROOT:
        started = flow.generation.started is not None or flow.ended
    elif i in flow.graph.children and state.status is Status.RUNNING:
        started = state.started is not None
    else:
        started = state.status not in (*NOT_STARTED, Status.BLOCKED)
    if started:
        raise Refusal(
            f"{flow.target(i)} has already {'ended' if state.status in ENDED else 'started'}"
        )


def skip(flow: Flow, i: int, who: str) -> None:
    state, reason = flow.states[i], f"skipped by {who}"
    if i == ROOT:
        if flow.generation.admitted and not any(unit.attempts for unit in flow.states):
            flow.edit_generation().started = None  # admitted, but held before anything began
        _require_not_started(flow, i)
        if flow.generation.due:
            end(flow, ROOT, Status.SKIPPED, reason)
        else:
            flow.edit(ROOT).preset = Ruling(Status.SKIPPED, reason)
        return
    _require_not_started(flow, i)
    if state.started is not None:
        raise Refusal(
            f"{flow.target(i)} has run and failed; to go on without it, mark it as a warning"
        )
    for unit in (i, *flow.graph.dependents.get(i, ())):
        refuse_passing_approval(flow, flow.graph.within(unit))
    if state.status is Status.RUNNING:
        end(flow, i, Status.BYPASSED, reason)
        return
    flow.edit(i).preset = Ruling(Status.BYPASSED, reason)
    flow.agenda.append(i)


def undo_skip(flow: Flow, i: int) -> None:
    if flow.states[i].preset:
        flow.edit(i).preset = None
    elif i == ROOT and flow.root.status is Status.SKIPPED and flow.generation.stands_for == 1:
        for unit in flow.graph.within(ROOT):
            flow.renew(unit)
        flow.edit(ROOT).not_before = flow.world.now  # its startup window counts from now
        arm(flow)
    else:
        raise Refusal(f"{flow.target(i)} has no skip that is still to take effect")


def delay(flow: Flow, i: int, seconds: float | None) -> float | None:
    """Returns the time before which it will not start."""
    _require_not_started(flow, i)
    state, now = flow.states[i], flow.world.now
    if seconds is None and state.not_before is None:
        raise Refusal(f"{flow.target(i)} is not delayed")
    start = max(state.not_before or 0.0, flow.generation.planned, now)
    state = flow.edit(i)
    state.not_before = None if seconds is None else start + seconds
    if i == ROOT:
        flow.generation.due = False
    elif state.status is Status.RUNNING:  # a jobnet that is open only to show its hold
        for unit in flow.graph.within(i):
            if flow.states[unit].status not in ENDED:
                flow.set_status(unit, Status.WAITING)
    flow.wake_at(state.not_before or max(now, flow.generation.planned), i)
    flow.agenda.append(i)
    return state.not_before


def pending_approvals(flow: Flow, i: int) -> list[int]:
    return [
        unit
        for unit in flow.graph.within(i)
        if isinstance(flow.graph.units[unit].kind, Approval)
        and flow.states[unit].status is Status.RUNNING
    ]


def decide(flow: Flow, i: int, approved: bool, operator: Operator) -> int:
    """Approve or reject. Returns the approval, which a jobnet may stand for if it has only one."""
    pending = pending_approvals(flow, i)
    if len(pending) != 1:
        several = f"name one of {', '.join(map(flow.target, pending))}"
        raise Refusal(several if pending else f"{flow.target(i)} is not waiting for an approval")
    kind = flow.graph.units[pending[0]].kind
    assert isinstance(kind, Approval)
    if kind.by and not operator.among(kind.by):
        raise Refusal(
            f"only {', '.join(kind.by)} may decide {flow.target(pending[0])}, not {operator.name}"
        )
    status, verb = (Status.SUCCEEDED, "approved") if approved else (Status.FAILED, "rejected")
    end(flow, pending[0], status, f"{verb} by {operator.name}")
    return pending[0]


def start_at(flow: Flow, i: int) -> None:
    """Have a new generation begin at a unit. What does not follow it is bypassed."""
    graph = flow.graph
    jumped: list[int] = []
    orders: list[tuple[int, int]] = []
    for unit in (i, *graph.ancestors(i)):
        parent = graph.parent[unit]
        if parent in graph.chains:
            orders.append((parent, unit))
            refuse_passing_approval(flow, range(parent + 1, unit))
        elif unit != ROOT:
            if graph.units[unit].recovery or unit in graph.judged_by:
                raise Misuse(
                    f"{flow.label(unit)} runs only when another unit calls for it; start at that one"
                )
            following = {unit, *graph.members.get(unit, ())}
            for sibling in graph.in_order(parent):
                if following.intersection(graph.before(sibling)):
                    following.add(sibling)
                elif sibling not in following:
                    refuse_passing_approval(flow, graph.within(sibling))
                    jumped.append(sibling)
    for unit in jumped:
        flow.edit(unit).preset = Ruling(Status.BYPASSED, f"the start was at {flow.label(i)}")
    for parent, node in orders:
        chain.put_order(flow, parent, node, {})
