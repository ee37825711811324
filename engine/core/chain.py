"""Chains: one order walks from node to node, by the route that each node's result chooses."""

from engine.core.flow import Flow
from engine.core.results import account_of, end, note_failure, worst_of
from engine.model.limits import MAX_VISITS
from engine.model.state import HoldFlag, Ruling
from engine.model.status import ENDED, ENDED_WELL, RECOVERABLE, Status
from engine.model.units import End


def walk(flow: Flow, chain: int) -> None:
    """Move the order on, if the node where it stands has ended."""
    at = flow.states[chain].at
    if at is not None and flow.states[at].status not in ENDED:
        return
    if at is not None and flow.states[at].solo:
        _end_solo(flow, chain, at)
    elif at is not None and _suspends(flow, at):
        _suspend(flow, at)
    elif (node := upcoming(flow, chain)) is None:
        _conclude(flow, chain)
    elif flow.states[node].visits >= MAX_VISITS:
        reason = f"the order came to {flow.label(node)} more than the limit of {MAX_VISITS} times"
        _finish(flow, chain, Ruling(Status.FAILED, reason), "error", Status.BLOCKED)
    elif flow.states[node].status in ENDED and (
        spent := next(filter(flow.is_spent, flow.graph.within(node)), None)
    ):
        reason = f"the order came back to {flow.label(spent)}, which must run only once; rerun it with --force"
        _finish(flow, chain, Ruling(Status.FAILED, reason), "error", Status.BLOCKED)
    else:
        put_order(flow, chain, node, carried_on(flow, chain))


def upcoming(flow: Flow, chain: int) -> int | None:
    """The node that runs next, or None if there is no route."""
    graph, at = flow.graph, flow.states[chain].at
    if at is None:
        return next(
            node for node in graph.children[chain] if not isinstance(graph.units[node].kind, End)
        )
    state, route = flow.states[at], graph.units[at].route
    if state.status not in ENDED:
        return at
    name = ""
    if route and state.status in ENDED_WELL and not state.overdue:
        name = route.by_code(state.code) or route.next
    elif route and state.status in RECOVERABLE and not state.no_recovery:
        name = route.on_error
    return graph.sibling(at, name) if name else None


def carried_on(flow: Flow, chain: int) -> dict[str, str]:
    """What the nodes so far have written. The order carries it, since a route may lead back."""
    at = flow.states[chain].at
    if at is None:
        return {}
    outside = flow.scopes.entering(chain)
    return {
        name: value for name, value in flow.scopes.leaving(at).items() if outside.get(name) != value
    }


def put_order(flow: Flow, chain: int, node: int, carried: dict[str, str]) -> None:
    visits = flow.states[node].visits
    if flow.states[node].status in ENDED:
        for unit in flow.graph.within(node):
            flow.renew(unit)
    order, state = flow.edit(chain), flow.edit(node)
    order.at, order.moves = node, order.moves + 1
    state.visit, state.visits, state.carried = order.moves, visits + 1, carried
    flow.agenda.append(node)


def last_visited(flow: Flow, chain: int) -> int:
    return max(flow.graph.children[chain], key=lambda node: flow.states[node].visit)


def is_parked(flow: Flow) -> bool:
    """Whether the whole generation is one order that stands suspended."""
    unit: int | None = 0
    while unit in flow.graph.chains and not flow.states[unit].suspended:
        unit = flow.states[unit].at
    return unit is not None and flow.states[unit].suspended and flow.states[unit].hold is not None


def try_again(flow: Flow, node: int) -> None:
    old = flow.states[node]
    for unit in flow.graph.within(node):
        flow.renew(unit)
    state = flow.edit(node)
    state.visit, state.visits, state.carried = old.visit, old.visits, old.carried
    state.restarting, state.step, state.hold = True, old.step, None
    flow.edit_generation().failure = ""
    flow.agenda.append(node)


def _suspends(flow: Flow, node: int) -> bool:
    state, route = flow.states[node], flow.graph.units[node].route
    return (
        route is not None
        and route.suspend
        and state.status in RECOVERABLE
        and not state.no_recovery
    )


def _suspend(flow: Flow, node: int) -> None:
    state = flow.edit(node)
    state.suspended, state.stop = True, None
    state.hold = HoldFlag(f"suspended: {state.reason}", group=True)
    flow.set_status(node, Status.HELD, state.reason)
    note_failure(flow, node)
    if is_parked(flow):
        flow.edit_generation().admitted = False


def _end_solo(flow: Flow, chain: int, node: int) -> None:
    flow.edit(node).solo = False
    rest = [unit for unit in flow.graph.children[chain] if flow.states[unit].solo]
    went_well = flow.states[node].status in ENDED_WELL
    if rest and went_well:
        flow.edit(chain).at = following = min(rest, key=lambda unit: flow.states[unit].visit)
        flow.agenda.append(following)
        return
    flow.edit(chain).at = last_visited(flow, chain)
    if went_well:
        _conclude(flow, chain)
    else:
        _finish(flow, chain, Ruling(Status.FAILED, account_of(flow, node)), "error", Status.BLOCKED)


def _conclude(flow: Flow, chain: int) -> None:
    graph, at = flow.graph, flow.states[chain].at
    assert at is not None
    last = graph.units[at]
    so_far = worst_of(
        flow, (n for n in graph.children[chain] if n != at and flow.states[n].status in ENDED)
    )
    if isinstance(last.kind, End) and flow.states[at].attempts:
        cause = f" after {so_far.reason}" if so_far.reason else ""
        reason = "" if last.kind.status is Status.SUCCEEDED else f"ended at {last.name}{cause}"
        _finish(flow, chain, Ruling(last.kind.status, reason), last.name, Status.BYPASSED)
        return
    result = worst_of(
        flow, (node for node in graph.children[chain] if flow.states[node].status in ENDED)
    )
    if flow.states[at].overdue:
        result = Ruling(Status.FAILED, f"{last.path} ended outside its execution window")
    no_route = flow.states[at].status not in ENDED_WELL or flow.states[at].overdue
    end_state = "error" if result.status is Status.FAILED else "success"
    _finish(flow, chain, result, end_state, Status.BLOCKED if no_route else Status.BYPASSED)


def _finish(flow: Flow, chain: int, result: Ruling, end_state: str, unvisited: Status) -> None:
    for node in flow.graph.children[chain]:
        if flow.states[node].status not in ENDED:
            flow.edit(node).solo = False
            end(
                flow,
                node,
                unvisited,
                result.reason if unvisited is Status.BLOCKED else "not on the route",
            )
    flow.edit(chain).end_state = end_state
    end(flow, chain, result.status, result.reason)


def reassess(flow: Flow, chain: int) -> None:
    """Judge an ended chain again, after a node's result was changed by hand."""
    if flow.states[chain].at is not None:
        _conclude(flow, chain)
