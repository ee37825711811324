"""Approvals: asking, deciding, and keeping all that an approval guards behind it.

An approval is of values: its message is expanded when it is asked, and stored with the decision.
A rerun of anything upstream may change those values, so it voids the approval. If something behind
it is still to run, it is asked again at once. Otherwise it is only marked void, and is asked again
by the rerun that takes something behind it.
"""

from collections.abc import Iterable

from engine.core.flow import variables
from engine.core.flow.flow import Flow
from engine.core.flow.graph import Graph
from engine.core.flow.results import end
from engine.core.flow.subtree import Units, common
from engine.model.commands import Operator
from engine.model.errors import Refusal
from engine.model.problems import ProblemKind, Topic
from engine.model.reasons import Because
from engine.model.status import ENDED_WELL, Status
from engine.model.unit_state import Question, UnitId
from engine.model.units import Approval
from engine.model.variables import expand


def ask(flow: Flow, unit: UnitId, approval: Approval) -> None:
    """Put the question, unless it was put before the engine restarted."""
    if flow.states[unit].question:
        return
    message = expand(approval.message, variables.visible(flow, unit))
    state = flow.edit(unit)
    state.question = Question(message)
    state.reason = Because.NEEDS_APPROVAL(message=message)
    path = flow.graph.units[unit].path
    flow.open_problem(ProblemKind.APPROVAL, Topic.APPROVAL, state.reason, unit, detail=path)


def pending(flow: Flow, unit: UnitId) -> list[UnitId]:
    """The approvals in a unit, or the unit itself, that wait for a decision."""
    within = common(flow.graph.within(unit), flow.graph.approvals)
    return [inner for inner in within if flow.is_running(inner)]


def decide(flow: Flow, unit: UnitId, approved: bool, operator: Operator) -> None:
    """Approve or reject an approval that waits."""
    approval = flow.graph.approvals[unit]
    if approval.by and not operator.among(approval.by):
        allowed = ", ".join(approval.by)
        raise Refusal(f"only {allowed} may decide {flow.target(unit)}, not {operator.name}")
    if approved and approval.not_starter and operator.name == flow.generation.starter:
        raise Refusal(
            f"{operator.name} started {flow.target()}, so someone else must approve "
            f"{flow.label(unit)} (not_starter)"
        )
    if approved:
        end(flow, unit, Status.SUCCEEDED, Because.APPROVED_BY(user=operator.name))
    else:
        end(flow, unit, Status.FAILED, Because.REJECTED_BY(user=operator.name))


def is_void(flow: Flow, unit: UnitId) -> bool:
    question = flow.states[unit].question
    return question is not None and question.void


def void(flow: Flow, unit: UnitId) -> None:
    """Mark a given approval as void. Nothing behind it is open, so it is not asked now."""
    if is_void(flow, unit):
        return
    state = flow.edit(unit)
    state.question = Question(state.question.message if state.question else "", void=True)
    state.reason = Because.APPROVAL_VOID(cause=state.reason)


def first_not_given(flow: Flow, units: Units) -> UnitId | None:
    """The first approval among these units that nothing may get past."""
    for unit in common(units, flow.graph.approvals):
        if flow.states[unit].status not in ENDED_WELL or is_void(flow, unit):
            return unit
    return None


def has_approvals_to_come(flow: Flow, unit: UnitId) -> bool:
    """Whether a fan-out in it has yet to make copies that have approvals."""
    graph = flow.graph
    if not graph.unlisted:
        return False
    for fan_out in common(graph.within(unit), graph.unlisted):
        has_no_copies_yet = (
            not graph.children[fan_out] and flow.states[fan_out].status not in ENDED_WELL
        )
        if has_no_copies_yet and _copies_an_approval(graph, fan_out):
            return True
    return False


def _copies_an_approval(graph: Graph, fan_out: UnitId) -> bool:
    return any(isinstance(unit.kind, Approval) for unit in graph.original(fan_out))


def refuse_passing(flow: Flow, unit: UnitId) -> None:
    """Refuse to get past a unit that is, or holds, an approval that has not been given."""
    approval = first_not_given(flow, flow.graph.within(unit))
    if has_approvals_to_come(flow, unit):
        raise Refusal(f"{flow.target(unit)} has approvals, which only approve or reject can end")
    if approval is None:
        return
    if is_void(flow, approval):
        raise Refusal(
            f"{flow.target(approval)} is void, since something before it was rerun; "
            f"`jobnet rerun {flow.target(approval)}` asks again"
        )
    raise Refusal(f"{flow.target(approval)} is an approval, which only approve or reject can end")


def refuse_entering_chain_at(flow: Flow, node: UnitId) -> None:
    """Refuse to put a chain's order at a node behind an approval that has not been given.

    What lies behind it follows from the routes alone, and not from the order of the file.
    """
    graph = flow.graph
    if not graph.approvals and not graph.unlisted:
        return
    for guard in sorted(_reachable(graph, [graph.first_node(graph.parent[node])], avoiding=node)):
        is_given = first_not_given(flow, graph.within(guard)) is None
        if is_given and not has_approvals_to_come(flow, guard):
            continue
        if node in _reachable(graph, graph.routes_from(guard, on_error=False), avoiding=guard):
            refuse_passing(flow, guard)


def _reachable(graph: Graph, first: Iterable[UnitId], avoiding: UnitId) -> set[UnitId]:
    """The nodes that an order can come to from these, by any route that avoids one node."""
    reached: set[UnitId] = set()
    pending = list(first)
    while pending:
        node = pending.pop()
        if node != avoiding and node not in reached:
            reached.add(node)
            pending += graph.routes_from(node)
    return reached
