"""Reruns: check a chosen set of units, reset it now or once its caller has ended, and foresee it."""

from collections import OrderedDict
from copy import copy
from dataclasses import replace as replace_world

from msgspec.structs import fields, replace

from engine.core import chain
from engine.core.flow import UNTOUCHED, Flow
from engine.core.graph import ROOT, Graph
from engine.core.results import end
from engine.core.turns import advance, arm, reconsider
from engine.core.world import Changes
from engine.model.errors import Refusal
from engine.model.jobnet import Jobnet
from engine.model.limits import MAX_SELF_RERUNS
from engine.model.state import Reset
from engine.model.status import ENDED, RECOVERABLE, Status
from engine.model.units import AnyOf, End, Judgment, Nest, Unit


def check(flow: Flow, reset: Reset, caller: int | None, force: bool) -> bool:
    """Refuse what is unsafe. Returns whether the rerun must wait for the job that asks for it."""
    states = flow.states
    waits = caller is not None and caller in reset.units and states[caller].process is not None
    for i in reset.reopened:
        if (stop := states[i].stop) and states[i].status not in ENDED:
            raise Refusal(
                f"{flow.target(i)} is still stopping ({stop.reason}); rerun once it has ended"
            )
    for i in reset.units:
        if states[i].process and not waits:
            raise Refusal(f"{flow.target(i)} is still running; kill it, or let it end")
        if flow.is_spent(i) and not force:
            raise Refusal(
                f"{flow.target(i)} must run only once, and has or may have; --force repeats it"
            )
    if flow.generation.deferred and not waits:
        raise Refusal(f"{flow.target()} has a stored rerun that waits for its jobs to end")
    if waits and flow.generation.self_reruns >= MAX_SELF_RERUNS:
        raise Refusal(
            f"{flow.target()} has rerun itself {MAX_SELF_RERUNS} times, which is the limit"
        )
    return waits


def defer(flow: Flow, reset: Reset) -> None:
    generation = flow.edit_generation()
    if earlier := generation.deferred:
        lists = (
            field.name for field in fields(Reset) if isinstance(getattr(reset, field.name), list)
        )
        reset = replace(
            reset,
            **{name: sorted({*getattr(reset, name), *getattr(earlier, name)}) for name in lists},
        )
    else:
        generation.self_reruns += 1
    generation.deferred = reset
    for i in reset.units:
        if flow.states[i].status is Status.QUEUED:
            flow.set_status(i, Status.WAITING)
    flow.tally()


def apply_deferred(flow: Flow) -> None:
    reset = flow.generation.deferred
    if reset and not any(flow.states[i].process for i in reset.units):
        apply(flow, reset)


def apply(flow: Flow, reset: Reset) -> None:
    graph, states, generation = flow.graph, flow.states, flow.edit_generation()
    generation.deferred, generation.failure, generation.acknowledged = None, "", False
    generation.reruns += 1
    generation.due = True
    chosen = set(reset.units)
    places = {
        node: (
            states[node].visit,
            states[node].carried if states[node].visit else chain.carried_on(flow, nest),
        )
        for nest, node in (*reset.orders, *((graph.parent[node], node) for node in reset.solo))
    }
    _spare_recoveries(flow, reset, chosen)
    for i in reset.passed:
        state = flow.edit(i)
        state.hold = None if state.suspended else state.hold
        state.turn = None  # an operator's decision is not bound by the execution window
        end(flow, i, Status.WARNING, f"{state.reason}; passed over by {reset.by}", state.ended)
    resumed = set(reset.resumed)
    for i in reset.units:
        _renew(flow, i, i in resumed)
    for i in reset.reopened:
        if i not in chosen:
            _reopen(flow, i)
    for nest, node in reset.orders:
        flow.edit(nest).at = node
    for node, (visit, carried) in places.items():
        order, state = flow.edit(graph.parent[node]), flow.edit(node)
        order.moves += not visit
        state.visit, state.carried, state.visits = visit or order.moves, carried, state.visits or 1
        state.solo = node in reset.solo
    for nest in reset.reopened:
        _keep_order(flow, nest)
    if reset.hold:
        for i in _restart_points(flow, reset):
            flow.edit(i).hold = states[i].hold or reset.hold
    flow.scopes.forget()
    flow.tally()
    flow.failures.clear()
    flow.just_ended = False
    arm(flow)
    reconsider(flow, ROOT)


def _spare_recoveries(flow: Flow, reset: Reset, chosen: set[int]) -> None:
    """A failure that stays has had its recovery, which runs for it again only when asked to."""
    for recovery in reset.units:
        has_run = flow.states[recovery].started is not None
        for covered in flow.graph.covers[recovery]:
            stays = covered not in chosen and flow.states[covered].status in RECOVERABLE
            if stays and (has_run or recovery in reset.asked):
                flow.edit(covered).no_recovery = recovery not in reset.asked


def _renew(flow: Flow, i: int, resumed: bool) -> None:
    old = flow.states[i]
    if old.status is Status.RUNNING and i not in flow.graph.children:
        end(flow, i, Status.BLOCKED, "cancelled by a rerun")
    if old is UNTOUCHED and not flow.graph.units[i].hold:
        return
    if old.suspended:
        old.hold = None
    state = flow.renew(i)
    if resumed and old.attempts:
        state.restarting, state.step = True, old.step


def _reopen(flow: Flow, nest: int) -> None:
    state = flow.edit(nest)
    if state.status in ENDED or state.suspended:
        state.hold = None if state.suspended else state.hold
        state.stop = state.ended = state.end_state = state.expires = None
        state.no_recovery = state.suspended = state.unused = False
        state.reopened = flow.revision
        flow.set_status(nest, Status.WAITING)
    for child in flow.graph.children[nest]:
        if flow.states[child].overdue:
            flow.edit(child).overdue = False


def _keep_order(flow: Flow, nest: int) -> None:
    """Units that stay ended must not let what follows them overtake a unit that runs again."""
    open_upstream: dict[int, set[int]] = {}
    for i in flow.graph.in_order(nest):
        state = flow.states[i]
        upstream = {unit for need in flow.graph.needs[i] for unit in open_upstream[need]}
        open_upstream[i] = upstream if state.status in ENDED else {i}
        behind = (
            () if state.status in ENDED else tuple(sorted(upstream.difference(flow.graph.needs[i])))
        )
        if behind != state.behind:
            flow.edit(i).behind = behind


def _restart_points(flow: Flow, reset: Reset) -> list[int]:
    graph, again = flow.graph, {*reset.units, *reset.reopened}
    points, stack = [], [ROOT]
    while stack:
        i = stack.pop()
        if i not in graph.children:
            points.append(i)
        elif i in graph.chains:
            stack.extend(node for node in [chain.upcoming(flow, i)] if node is not None)
        else:
            stack.extend(
                child
                for child in graph.children[i]
                if child in again and again.isdisjoint(flow.needs(child) + graph.before(child))
            )
    return points


def scratch_copy(flow: Flow) -> Flow:
    """A flow on which the rules can be tried, to no effect."""
    world = replace_world(
        flow.world, changes=Changes(), timers=[], queued=[], stirred=OrderedDict(), opening=[]
    )
    states = {i: copy(state) for i, state in enumerate(flow.states) if state is not UNTOUCHED}
    generation = replace(flow.generation, root=states.get(ROOT) or copy(flow.root))
    return Flow(world, generation, flow.graph, states)


def foresee(flow: Flow, reset: Reset) -> list[int]:
    """The units that will run if all goes well: no jobnets, and no recovery that nothing calls for."""
    trial, graph = scratch_copy(flow), flow.graph
    for i in reset.units:
        if trial.states[i].process:
            trial.states[i].process = None
    apply(trial, reset)
    trial.generation.admitted = True
    advance(trial)
    routes = {nest: _route(trial, nest) for nest in graph.chains}

    def is_idle(i: int) -> bool:
        off_route = graph.parent[i] in routes and i not in routes[graph.parent[i]]
        return (
            off_route
            or bool(trial.states[i].preset)
            or (graph.units[i].recovery and not _is_called_for(trial, i))
        )

    idle = {unit for i in reset.units if is_idle(i) for unit in graph.within(i)}
    return [
        i
        for i in reset.units
        if i not in graph.children
        and not isinstance(graph.units[i].kind, End)
        and i not in idle
        and trial.states[i].status not in (Status.BLOCKED, Status.BYPASSED)
        and (trial.states[i].status not in ENDED or trial.states[i].started is not None)
    ]


def _route(trial: Flow, nest: int) -> set[int]:
    solo = {node for node in trial.graph.children[nest] if trial.states[node].solo}
    first = chain.upcoming(trial, nest)
    return solo or set(() if first is None else trial.graph.onward(first))


def _is_called_for(trial: Flow, i: int) -> bool:
    graph = trial.graph
    while not graph.covers[i]:
        i = graph.needs[i][0]
    return trial.failed_covers[i] > 0


def with_current_keys(own: Graph, current: Jobnet) -> Jobnet:
    """A generation's definition with the file's keys on its units. The flow must be unchanged."""
    by_path = {unit.path: unit for unit in current.units}
    for path in (*own.index, *by_path):
        if path not in own.index or path not in by_path:
            change = f"{path} was {'added' if path in by_path else 'removed'}"
        elif _wiring(own.units[own.index[path]]) != _wiring(by_path[path]):
            change = f"{path or 'the jobnet'} has another kind or place"
        else:
            continue
        raise Refusal(
            f"the flow in the file has changed ({change}), so start a new generation instead"
        )
    units = tuple(by_path[unit.path] for unit in own.units)
    return replace(own.jobnet, units=units, params=current.params | own.jobnet.params)


def _wiring(unit: Unit) -> object:
    kind = unit.kind
    links = (
        (kind.then, kind.otherwise)
        if isinstance(kind, Judgment)
        else kind.members
        if isinstance(kind, AnyOf)
        else isinstance(kind, Nest) and kind.chain
    )
    return type(kind), links, set(unit.after), set(unit.recovers), unit.route
