"""The status and reason that an operator sees. They follow from the state, so none can be stale."""

from contextlib import suppress

from engine.core import admission, variables
from engine.core.flow import Bearing, Flow, bearing_of
from engine.core.graph import ROOT
from engine.core.results import account_of
from engine.core.scheduler import Scheduler
from engine.model.status import ENDED, Status
from engine.model.units import Approval, EventJob, Job
from engine.model.variables import UnusableValue, expand
from engine.schedules.clock import brief


def status_of(flow: Flow, i: int) -> Status:
    state, generation = flow.states[i], flow.generation
    if i != ROOT and flow.root.status is Status.SKIPPED:
        return Status.BLOCKED
    if state.status in ENDED:
        return state.status
    if i == ROOT and state.preset:
        return Status.SKIPPED
    if i == ROOT and not generation.admitted:
        if state.hold or (generation.started and _stands_held(flow, ROOT)):
            return Status.HELD
        return (
            state.status
            if generation.monitor
            else Status.QUEUED
            if generation.due
            else Status.WAITING
        )
    if state.status is Status.RUNNING:
        if i in flow.graph.children:
            return Status.HELD if _stands_held(flow, i) else Status.RUNNING
        if isinstance(flow.graph.units[i].kind, Approval):
            return Status.WAITING
    return state.status


def _stands_held(flow: Flow, nest: int) -> bool:
    """Held itself with nothing left running in it, or a chain whose order is suspended."""
    graph, states = flow.graph, flow.states
    if nest in graph.chains and (at := states[nest].at) is not None:
        if states[at].status is Status.HELD:
            return flow.holder(at) is not None
        return at in graph.chains and _stands_held(flow, at)
    if flow.holder(nest) is None:
        return False
    return not any(
        states[i].status is Status.RUNNING and i not in graph.children for i in graph.within(nest)
    )


def reason_of(scheduler: Scheduler, flow: Flow, i: int) -> str:
    state = flow.states[i]
    if i != ROOT and flow.root.status is Status.SKIPPED:
        return "the generation was skipped"
    if state.status in ENDED:
        return (
            f"{state.reason or 'ended'}, outside its execution window"
            if state.overdue
            else state.reason
        )
    if state.stop:
        return f"stopping: {state.stop.reason}" + (
            f"; {state.reason}" if state.process and state.reason else ""
        )
    if state.preset:
        return (
            state.preset.reason
            if i == ROOT
            else f"will be {state.preset.status}: {state.preset.reason}"
        )
    if i in flow.frozen and state.status is not Status.RUNNING:
        return "waits for a stored rerun"
    if i == ROOT and flow.generation.monitor:
        return _monitoring(scheduler, flow)
    if status_of(flow, i) is Status.HELD and (holder := flow.holder(i)) is not None:
        return _hold(flow, holder, i)
    if i == ROOT and not flow.generation.admitted and status_of(flow, i) is not Status.HELD:
        return _unadmitted(scheduler, flow)
    if state.status is Status.RUNNING:
        return _under_way(scheduler, flow, i)
    if state.status is Status.QUEUED:
        return _queued(scheduler, flow, i)
    return _waiting(flow, i) + (f"; {state.hold.reason}" if state.hold else "")


def _time(flow: Flow, instant: float) -> str:
    return brief(instant, flow.world.now, flow.generation.timezone)


def _hold(flow: Flow, holder: int, i: int) -> str:
    flag = flow.states[holder].hold
    assert flag
    return flag.reason if holder == i else f"{flow.label(holder)} is {flag.reason}"


def _unadmitted(scheduler: Scheduler, flow: Flow) -> str:
    if not flow.generation.due:
        return f"{'delayed until' if flow.root.not_before else 'starts at'} {_time(flow, admission.start_time(flow))}"
    running = next(iter(scheduler.roster.lanes[flow.generation.jobnet].running.values()), None)
    limit = admission.max_running(scheduler.roster, flow)
    return (
        f"max_running ({limit}) is reached: {running.target()}"
        if running
        else "waits for an engine"
    )


def _under_way(scheduler: Scheduler, flow: Flow, i: int) -> str:
    state, kind = flow.states[i], flow.graph.units[i].kind
    if i == ROOT and flow.generation.failure:
        return flow.generation.failure
    if i in flow.graph.children:
        inner = front(flow, i)
        if inner is None:
            return "in progress"
        running = flow.states[inner].process and not flow.states[inner].reason
        return (
            f"at {flow.label(inner)}"
            if running
            else f"{flow.label(inner)}: {reason_of(scheduler, flow, inner)}"
        )
    if isinstance(kind, EventJob):
        limit = f", until {_time(flow, state.expires)}" if state.expires else ""
        what = str(kind.source)
        if "${" in what:
            with suppress(UnusableValue):  # the engine's own variables are not for showing
                what = expand(what, variables.inherited(flow, i) | variables.built_ins(flow, i))
        return f"waits for {what}{limit}" + (f": {state.reason}" if state.reason else "")
    if isinstance(kind, Job) and not state.reason:
        where = f" on {state.host}" if state.host else ""
        return (
            f"retry {state.retries} of {kind.retry.count}{where}"
            if state.retries
            else f"running{where}"
        )
    return state.reason or "running"


def front(flow: Flow, nest: int) -> int | None:
    """The unit that best tells where a running jobnet stands: one in progress, else one whose turn it is."""
    states, graph = flow.states, flow.graph
    stalled = None
    for i in graph.within(nest)[1:]:
        state = states[i]
        if (
            state.turn is None
            or state.status in ENDED
            or (i in graph.children and state.status is Status.RUNNING)
        ):
            continue
        if state.status is Status.RUNNING:
            return i
        stalled = stalled or i
    return stalled


def _queued(scheduler: Scheduler, flow: Flow, i: int) -> str:
    if who := scheduler.roster.shared.frozen:
        return f"frozen by {who}"
    obstacle, holders = scheduler.slots.obstacle(flow, i)
    names = ", ".join(other.target(unit) for other, unit in holders)
    return f"{obstacle}: {names}" if names else obstacle or "waits for an engine"


def awaited(flow: Flow, i: int) -> list[int]:
    """The units whose end a waiting unit waits for."""
    graph, parent = flow.graph, flow.graph.parent[i]
    if parent in graph.chains:
        return [at for at in [flow.states[parent].at] if at is not None and at != i]
    before = (*flow.needs(i), *graph.covers[i], *graph.members.get(i, ()))
    return [unit for unit in before if bearing_of(flow.states[unit]) is Bearing.OPEN]


def _waiting(flow: Flow, i: int) -> str:
    state, graph = flow.states[i], flow.graph
    kind, parent = graph.units[i].kind, graph.parent[i]
    if state.not_before and state.not_before > flow.world.now:
        if state.retries and isinstance(kind, Job):
            return f"{state.reason}; retry {state.retries} of {kind.retry.count} at {_time(flow, state.not_before)}"
        return f"delayed until {_time(flow, state.not_before)}"
    if others := awaited(flow, i):
        names = ", ".join(graph.units[unit].name for unit in others[:3])
        names += f" and {len(others) - 3} more" if len(others) > 3 else ""
        if parent in graph.chains:
            return f"the order is at {names}"
        return f"runs if {names} fails" if graph.covers[i] else f"waits for {names}"
    if flow.states[parent].status is not Status.RUNNING or not flow.generation.admitted:
        return (
            "waits for the generation to start"
            if parent == ROOT
            else f"waits for {flow.label(parent)} to start"
        )
    return account_of(flow, i) if state.reason else "waits for an engine"


def _monitoring(scheduler: Scheduler, flow: Flow) -> str:
    name, monitor, condition = (
        flow.generation.jobnet,
        flow.generation.monitor,
        flow.graph.jobnet.start,
    )
    if not condition or not monitor:
        return "its start condition has gone"
    entry, parts = scheduler.roster.entries[name], []
    for event, job in condition.events.items():
        unpaired = len(scheduler.conditions.unpaired[name][event])
        trouble = entry.watching[event].trouble if event in entry.watching else ""
        note = ", ".join(filter(None, [trouble, f"{unpaired} unpaired" if unpaired else ""]))
        parts.append(f"{job.source} ({note})" if note else str(job.source))
    facts = [
        (" and " if condition.when == "all" else " or ").join(parts),
        f"{monitor.starts}{f' of {condition.count}' if condition.count else ''} started"
        if monitor.starts
        else "",
        f"{monitor.ignored} only counted" if monitor.ignored else "",
        f"until {_time(flow, monitor.until)}" if monitor.until else "",
        flow.root.hold.reason if flow.root.hold else "",
    ]
    return "; ".join(filter(None, facts))
