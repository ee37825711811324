"""`why`: follows a unit's status back to its root causes, across jobnets and pools."""

from itertools import islice

from engine.api.views import Cause, Why
from engine.core.commands.targets import Found
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.tally import blocks
from engine.core.triggers import prerequisites, sets
from engine.core.triggers.demands import demand_of
from engine.model.problems import Topic
from engine.model.reasons import Reason, joined
from engine.model.state import Note
from engine.model.status import ENDED, FAILURES, Status
from engine.model.unit_state import UnitId
from engine.queries.advice import advice_for
from engine.queries.explain import awaited, reason_of, status_of
from engine.queries.show import codes_of, notes_of_jobnet
from engine.queries.snapshot import Snapshot

_CAUSES_OF_ONE = 5
_MOST_ROWS = 40
_DEEPEST_SHOWN = 8  # of a longer line of units that each only wait for the last, the two ends show

_NEVER_OPENED = (Status.WAITING, Status.BLOCKED, Status.BYPASSED)
_NO_CAUSE_OF_ITS_JOBNET = (Status.SUCCEEDED, Status.BYPASSED, Status.BLOCKED)


def why(snapshot: Snapshot, flow: Flow, unit: UnitId) -> Why:
    answer = Why(causes=[], timezone=flow.generation.timezone)
    seen = set()
    root_causes: list[Found] = []
    notes: dict[Note, None] = {}
    pending = [(Found(flow, unit), 0)]
    while pending and len(answer.causes) < _MOST_ROWS:
        found, depth = pending.pop()
        if (found.flow.generation.id, found.unit) in seen:
            continue
        seen.add((found.flow.generation.id, found.unit))
        causes = _causes(snapshot, found.flow, found.unit)[:_CAUSES_OF_ONE]
        if not causes:
            root_causes.append(found)
        notes |= dict.fromkeys(found.flow.generation.notes)
        if depth < _DEEPEST_SHOWN or not causes:
            answer.causes.append(_row(snapshot, found.flow, found.unit, depth))
            depth += 1
        for advice in advice_for(snapshot, found.flow, found.unit, is_root_cause=not causes):
            if advice not in answer.advice:
                answer.advice.append(advice)
        pending += ((cause, depth) for cause in reversed(causes))
    notes |= dict.fromkeys(notes_of_jobnet(snapshot, flow.generation.jobnet))
    answer.notes = tuple(sorted(notes, key=lambda note: note.time))
    _name_owner(answer, [*root_causes[:1], Found(flow, unit)])
    return answer


def _name_owner(answer: Why, candidates: list[Found]) -> None:
    """Whoever can mend the root cause is the one to call. Without one, the target's own will do."""
    for flow, unit in candidates:
        if not answer.owner and not answer.runbook:
            answer.owner = flow.graph.owner(unit)
            answer.runbook = flow.graph.runbook(unit)


def _row(snapshot: Snapshot, flow: Flow, unit: UnitId, depth: int) -> Cause:
    reasons: list[Reason] = [reason_of(snapshot, flow, unit)]
    stall = flow.problem(Topic.STALL)
    if stall and stall.unit == flow.graph.units[unit].path:
        reasons.append(stall.reason)
    if unit == ROOT:
        reasons.append(flow.generation.remark)
    reason = joined(*reasons)
    return Cause(
        target=flow.target(unit),
        status=status_of(flow, unit),
        reason=str(reason),
        codes=codes_of(reason),
        depth=depth,
    )


def _causes(snapshot: Snapshot, flow: Flow, unit: UnitId) -> list[Found]:
    graph = flow.graph
    state = flow.states[unit]
    if unit == ROOT and (others := _generations_in_the_way(snapshot, flow)):
        return [Found(other, ROOT) for other in others]
    if state.status is Status.QUEUED:
        return _holders_of_slots(snapshot, flow, unit)
    if graph.is_jobnet(unit) and state.status not in _NEVER_OPENED:
        return [Found(flow, child) for child in _most_telling(flow, unit)]
    if unit in graph.prerequisites and state.status is Status.RUNNING:
        return _lacking_work(snapshot, flow, unit)
    if state.status is Status.BLOCKED:
        blocking = [need for need in flow.needs(unit) if blocks(flow.states[need])]
        return [Found(flow, cause) for cause in blocking or [graph.parent[unit]]]
    if state.status is Status.WAITING and unit != ROOT and state.turn is None:
        return [Found(flow, cause) for cause in awaited(flow, unit) or [graph.parent[unit]]]
    return []


def _generations_in_the_way(snapshot: Snapshot, flow: Flow) -> list[Flow]:
    registry = snapshot.registry
    generation = flow.generation
    if flow.ended:
        return []
    if generation.joining:
        return sets.awaited_members(registry, flow)
    if generation.behind_failure:
        numbers = registry.jobnets[generation.jobnet].unmended.values()
        failed = (registry.history.numbered(generation.jobnet, number) for number in numbers)
        return [registry.flow_of(other) for other in failed if other]
    if status_of(flow, ROOT) is Status.QUEUED:
        return list(registry.queues[generation.jobnet].running.values())
    return []


def _holders_of_slots(snapshot: Snapshot, flow: Flow, unit: UnitId) -> list[Found]:
    if snapshot.registry.engine.frozen:
        return []
    obstacle = snapshot.occupancy.obstacle(demand_of(flow, unit))
    return [Found(holder.flow, holder.unit) for holder in obstacle.some_holders()]


def _lacking_work(snapshot: Snapshot, flow: Flow, unit: UnitId) -> list[Found]:
    wanted = flow.graph.prerequisites[unit]
    verdict = prerequisites.judge(snapshot.registry, wanted, flow.generation)
    generations = (finding.generation for finding in verdict.lacking if finding.generation)
    others = map(snapshot.registry.flow_of, islice(generations, _CAUSES_OF_ONE))
    return [Found(other, other.graph.by_path.get(wanted.unit, ROOT)) for other in others]


def _most_telling(flow: Flow, jobnet: UnitId) -> list[UnitId]:
    """Of a thousand copies, those that have failed say the most, and then those that run."""
    telling = [child for child in flow.graph.children[jobnet] if _explains_its_jobnet(flow, child)]
    if len(telling) > _CAUSES_OF_ONE:
        telling.sort(
            key=lambda child: (flow.states[child].status in FAILURES, flow.is_running(child)),
            reverse=True,
        )
    return telling[:_CAUSES_OF_ONE]


def _explains_its_jobnet(flow: Flow, unit: UnitId) -> bool:
    state = flow.states[unit]
    if state.status not in ENDED:
        return state.turn is not None
    return state.punctuality.overdue or state.status not in _NO_CAUSE_OF_ITS_JOBNET
