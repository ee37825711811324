"""Decides which failures make a generation a problem, and which of its problems end with it."""

from copy import copy

from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.results import account_of
from engine.model.copies import needed_of
from engine.model.problems import ProblemKind, Topic
from engine.model.status import FAILURES, PROBLEMS, Status
from engine.model.unit_state import UnitId

# A generation's end does not undo these: something was missed, or is still to be mended.
_OUTLAST_THE_END = frozenset({Topic.FAILURE, Topic.GAP, Topic.DROP, Topic.INITIATION})


def report_failure(flow: Flow) -> bool:
    """Open a problem at the first failure that will count. Returns whether one was opened.

    That does not wait for the generation's end, which a held branch could put off for ever.
    """
    failures = flow.failures
    flow.failures = []
    if flow.problem(Topic.FAILURE) or _was_stopped_by_operator(flow):
        return False
    unit = next((unit for unit in failures if _will_count(flow, unit)), None)
    if unit is None:
        return False
    is_unknown = flow.states[unit].status is Status.UNKNOWN
    kind = ProblemKind.UNKNOWN if is_unknown else ProblemKind.FAILED
    flow.open_problem(kind, Topic.FAILURE, account_of(flow, unit), unit)
    problem = flow.problem(Topic.FAILURE)
    assert problem
    problem.excused = _was_killed_by_operator(flow, unit)
    _count(flow)
    return True


def _count(flow: Flow) -> None:
    """A repair closes the problem, but the failure stays in the history."""
    generation = flow.generation
    generation.failures += 1
    generation.first_failure = generation.first_failure or copy(flow.problem(Topic.FAILURE))


def _was_stopped_by_operator(flow: Flow) -> bool:
    stop = flow.root.steering.stop
    return stop is not None and stop.status is not Status.FAILED  # that would be its timeout


def _was_killed_by_operator(flow: Flow, unit: UnitId) -> bool:
    """Unlike a job that was killed by a signal to its keeper, or by its jobnet's timeout."""
    state = flow.states[unit]
    if state.status is not Status.KILLED or (state.code is not None and not state.steering.stop):
        return False
    stops = (flow.states[jobnet].steering.stop for jobnet in flow.graph.ancestors(unit))
    return not any(stop and stop.status is Status.FAILED for stop in stops)


def _will_count(flow: Flow, unit: UnitId) -> bool:
    """An OR job, a recovery unit, a chain's route or a `need` may still make a failure harmless."""
    graph = flow.graph
    if flow.states[unit].visit.suspended:
        return True
    if flow.states[unit].status not in FAILURES or unit in graph.member_of:
        return False
    return not any(
        graph.units[level].recovery or graph.is_node(level) or _can_be_spared(flow, level)
        for level in graph.lineage(unit)
    )


def _can_be_spared(flow: Flow, unit: UnitId) -> bool:
    """Whether it is a copy without which enough others may still end well."""
    fan_out = flow.graph.parent[unit]
    for_each = flow.graph.fan_outs.get(fan_out)
    if for_each is None or for_each.need is None:
        return False
    count = len(flow.graph.children[fan_out])
    lost = flow.tally.blocking_children(fan_out) + (not flow.has_ended(unit))
    return count - lost >= needed_of(for_each, count)


def review_problems_at_end(flow: Flow) -> None:
    """Close the problems that a generation's end has ended. An end that is not well is one."""
    lasting = _OUTLAST_THE_END
    monitoring = flow.generation.monitor
    if monitoring and not monitoring.starts and flow.root.status is Status.SUCCEEDED:
        lasting |= {Topic.DEADLINE}  # what it was late for has never come
    for problem in list(flow.generation.problems.values()):
        if problem.topic not in lasting:
            flow.close_problem(problem.topic, problem.detail)
    if flow.root.status not in PROBLEMS:
        flow.close_problem(Topic.FAILURE)
    elif not flow.problem(Topic.FAILURE):
        # Any other failure was reported as it came, so an operator has stopped it, and knows.
        reason = account_of(flow, ROOT)
        flow.open_problem(ProblemKind.FAILED, Topic.FAILURE, reason, excused=True)
        _count(flow)
