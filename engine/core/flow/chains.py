"""Chains: one order walks from node to node, by the route that each node's result chooses.

Only the node where the order stands has its turn. A route may lead back, and the node is then
reset. A node may also suspend the order: it is then held, and tried again when it is released.
"""

from typing import NamedTuple

from engine.core.flow import once
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.results import account_of, end, note_failure, overrule, worst_of
from engine.core.transitions import Step
from engine.model.limits import MAX_VISITS
from engine.model.problems import Topic
from engine.model.reasons import NO_REASON, Because, Reason
from engine.model.status import ENDED_WELL, RECOVERABLE, Status
from engine.model.timing import ENTRY_NODE
from engine.model.unit_state import HoldFlag, Ruling, UnitId

ERROR_STATE = "error"  # the end states of a chain that does not come to an end node
SUCCESS_STATE = "success"


class _Ending(NamedTuple):
    result: Ruling
    end_state: str
    unvisited: Status  # what becomes of the nodes that have not ended


def walk(flow: Flow, chain: UnitId) -> None:
    """Move the order on, if the node where it stands has ended."""
    current = flow.states[chain].order.at
    if current is not None:
        if not flow.has_ended(current):
            return
        if flow.states[current].visit.solo:
            _end_solo_run(flow, chain, current)
            return
        if _suspends(flow, current):
            _suspend(flow, current)
            return
    node = upcoming(flow, chain)
    if node is None and current is None:
        gone = Because.ENTRY_NODE_GONE(node=flow.generation.params[ENTRY_NODE])
        _finish(flow, chain, _failure(gone))
    elif node is None:
        _finish(flow, chain, _ending(flow, chain))
    elif obstacle := _why_not_visit(flow, node):
        _finish(flow, chain, _failure(obstacle))
    else:
        put_order(flow, chain, node, carried_on(flow, chain))


def upcoming(flow: Flow, chain: UnitId) -> UnitId | None:
    """The node that runs next, or None if there is no route."""
    current = flow.states[chain].order.at
    if current is None:
        return _entry(flow, chain)
    if not flow.has_ended(current):
        return current
    name = _route_taken(flow, current)
    return flow.graph.sibling(current, name) if name else None


def _entry(flow: Flow, chain: UnitId) -> UnitId | None:
    """Where the order enters. None if an edit has removed the node that its schedule named."""
    name = flow.generation.params.get(ENTRY_NODE) if chain == ROOT else None
    return flow.graph.by_path.get(name) if name else flow.graph.first_node(chain)


def _route_taken(flow: Flow, node: UnitId) -> str:
    state = flow.states[node]
    route = flow.graph.units[node].route
    if route is None:
        return ""
    if _passes(flow, node):
        return route.by_code(state.code) or route.next
    return route.on_error if _calls_for_error_route(flow, node) else ""


def _passes(flow: Flow, node: UnitId) -> bool:
    state = flow.states[node]
    return state.status in ENDED_WELL and not state.punctuality.overdue


def _calls_for_error_route(flow: Flow, node: UnitId) -> bool:
    state = flow.states[node]
    return state.status in RECOVERABLE and not state.repair.recovery_waived


def _why_not_visit(flow: Flow, node: UnitId) -> Reason:
    if flow.states[node].visit.count >= MAX_VISITS:
        return Because.TOO_MANY_VISITS(node=flow.label(node), limit=MAX_VISITS)
    if flow.has_ended(node):
        for unit in flow.graph.within(node):
            if once.forbidden_repeat(flow, unit):
                return Because.CAME_BACK_TO_ONCE(unit=flow.label(unit))
    return NO_REASON


def carried_on(flow: Flow, chain: UnitId) -> dict[str, str]:
    """What the nodes so far have written. The order carries it, since a route may lead back."""
    current = flow.states[chain].order.at
    if current is None:
        return {}
    outside = flow.scopes.entering(chain)
    written = flow.scopes.leaving(current)
    return {name: value for name, value in written.items() if outside.get(name) != value}


def put_order(flow: Flow, chain: UnitId, node: UnitId, carried: dict[str, str]) -> None:
    earlier_visits = flow.states[node].visit.count
    if flow.has_ended(node):
        for unit in flow.graph.within(node):
            flow.reset(unit)
    order = flow.edit(chain).order
    order.at = node
    order.moves += 1
    visit = flow.edit(node).visit
    visit.move = order.moves
    visit.count = earlier_visits + 1
    visit.carried = carried
    flow.agenda.append(node)


def last_visited(flow: Flow, chain: UnitId) -> UnitId:
    return max(flow.graph.children[chain], key=lambda node: flow.states[node].visit.move)


def is_suspended(flow: Flow) -> bool:
    """Whether the whole generation is one order that stands suspended, and so needs no place."""
    unit = ROOT
    while not flow.states[unit].visit.suspended:
        inner = flow.states[unit].order.at
        if inner is None:
            return False
        unit = inner
    return flow.states[unit].steering.hold is not None


def _suspends(flow: Flow, node: UnitId) -> bool:
    route = flow.graph.units[node].route
    return route is not None and route.suspend and _calls_for_error_route(flow, node)


def _suspend(flow: Flow, node: UnitId) -> None:
    state = flow.edit(node)
    state.visit.suspended = True
    state.steering.stop = None
    state.steering.hold = HoldFlag(Because.SUSPENDED(cause=state.reason), group=True)
    flow.set_status(node, Step.SUSPEND, Status.HELD, state.reason)
    note_failure(flow, node)
    if is_suspended(flow):
        flow.edit_generation().admitted = False


def try_again(flow: Flow, node: UnitId) -> None:
    """Run a suspended node anew, in the same visit. A job may go on from its step."""
    old = flow.states[node]
    for unit in flow.graph.within(node):
        flow.reset(unit)
    state = flow.edit(node)
    state.visit.move = old.visit.move
    state.visit.count = old.visit.count
    state.visit.carried = old.visit.carried
    state.attempts.restarting = True
    state.attempts.step = old.attempts.step
    state.steering.hold = None
    flow.close_problem(Topic.FAILURE)
    flow.records.outbox.expect_news(flow.generation.jobnet)
    flow.agenda.append(node)


def _end_solo_run(flow: Flow, chain: UnitId, node: UnitId) -> None:
    """A node was rerun alone. Go to the next such node, or put the order back where it ended."""
    flow.edit(node).visit.solo = False
    others = [other for other in flow.graph.children[chain] if flow.states[other].visit.solo]
    went_well = flow.states[node].status in ENDED_WELL
    if others and went_well:
        following = min(others, key=lambda other: flow.states[other].visit.move)
        flow.edit(chain).order.at = following
        flow.agenda.append(following)
        return
    flow.edit(chain).order.at = last_visited(flow, chain)
    if went_well:
        _finish(flow, chain, _ending(flow, chain))
    else:
        _finish(flow, chain, _failure(account_of(flow, node)))


def _failure(reason: Reason) -> _Ending:
    return _Ending(Ruling(Status.FAILED, reason), ERROR_STATE, Status.BLOCKED)


def _ending(flow: Flow, chain: UnitId) -> _Ending:
    """How a chain ends whose order has no further route."""
    last = flow.states[chain].order.at
    assert last is not None
    ended = [node for node in flow.graph.children[chain] if flow.has_ended(node)]
    if last in flow.graph.end_nodes and flow.states[last].attempts.count:
        so_far = worst_of(flow, (node for node in ended if node != last))
        return _ending_at_end_node(flow, last, so_far.reason)
    if flow.states[last].punctuality.overdue:
        return _failure(Because.UNIT_OVERDUE(path=flow.label(last)))
    result = worst_of(flow, ended)
    end_state = ERROR_STATE if result.status is Status.FAILED else SUCCESS_STATE
    return _Ending(result, end_state, Status.BYPASSED if _passes(flow, last) else Status.BLOCKED)


def _ending_at_end_node(flow: Flow, node: UnitId, cause: Reason) -> _Ending:
    status = flow.graph.end_nodes[node].status
    name = flow.graph.units[node].name
    if status is Status.SUCCEEDED:
        reason = NO_REASON
    elif cause:
        reason = Because.ENDED_AT_AFTER(node=name, cause=cause)
    else:
        reason = Because.ENDED_AT(node=name)
    return _Ending(Ruling(status, reason), name, Status.BYPASSED)


def _finish(flow: Flow, chain: UnitId, ending: _Ending) -> None:
    reason = ending.result.reason if ending.unvisited is Status.BLOCKED else Because.NOT_ON_ROUTE()
    for node in flow.graph.children[chain]:
        if not flow.has_ended(node):
            flow.edit(node).visit.solo = False
            end(flow, node, ending.unvisited, reason)
    flow.edit(chain).order.end_state = ending.end_state
    overrule(flow, chain, ending.result)


def reassess(flow: Flow, chain: UnitId) -> None:
    """Judge an ended chain again, after an operator has changed a node's result."""
    if flow.states[chain].order.at is not None:
        _finish(flow, chain, _ending(flow, chain))
