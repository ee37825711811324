"""From a unit's status back to its root causes, across jobnets and pools, and what would help."""

import shlex
from itertools import islice

from engine.api.views import Cause, Why
from engine.core.flow import Bearing, Flow, bearing_of
from engine.core.graph import ROOT
from engine.core.reasons import awaited, reason_of, status_of
from engine.core.scheduler import Scheduler
from engine.model.events import Events, Prerequisite
from engine.model.status import ENDED, ENDED_WELL, RECOVERABLE, Status
from engine.model.units import Approval, EventJob, Job
from engine.queries.prerequisites import candidate
from engine.store.reader import Reader

_BRANCHES = 5
_ROWS = 40
_DEEPEST = 8

_At = tuple[Flow, int]


def why(scheduler: Scheduler, reader: Reader, flow: Flow, i: int) -> Why:
    """A long line of units that each only wait for the last is shown by its two ends."""
    result, seen = Why(causes=[]), set()
    stack = [(flow, i, 0)]
    while stack and len(result.causes) < _ROWS:
        flow, i, depth = stack.pop()
        if (flow.generation.id, i) in seen:
            continue
        seen.add((flow.generation.id, i))
        causes = _causes(scheduler, reader, flow, i)[:_BRANCHES]
        shown = depth < _DEEPEST or not causes
        if shown:
            status, reason = status_of(flow, i), reason_of(scheduler, flow, i)
            reason = "; ".join(filter(None, [reason, flow.generation.remark * (i == ROOT)]))
            result.causes.append(
                Cause(target=flow.target(i), status=status, reason=reason, depth=depth)
            )
        result.advice += (
            advice
            for advice in _advice(scheduler, flow, i, bool(causes))
            if advice not in result.advice
        )
        stack += ((*cause, depth + shown) for cause in reversed(causes))
    return result


def _causes(scheduler: Scheduler, reader: Reader, flow: Flow, i: int) -> list[_At]:
    graph, state, roster = flow.graph, flow.states[i], scheduler.roster
    kind, parent = graph.units[i].kind, graph.parent[i]
    if state.status is Status.QUEUED:
        return [] if roster.shared.frozen else scheduler.slots.obstacle(flow, i)[1]
    if i == ROOT and status_of(flow, i) is Status.QUEUED:
        return [(other, ROOT) for other in roster.lanes[flow.generation.jobnet].running.values()]
    if i in graph.children and state.status not in (
        Status.WAITING,
        Status.BLOCKED,
        Status.BYPASSED,
    ):
        return list(
            islice(
                ((flow, one) for one in graph.children[i] if _explains_parent(flow, one)), _BRANCHES
            )
        )
    if (
        isinstance(kind, EventJob)
        and isinstance(kind.source, Prerequisite)
        and state.status is Status.RUNNING
    ):
        if other := candidate(reader, kind.source, flow.generation):
            theirs = roster.flow_of(other)
            return [(theirs, theirs.graph.index.get(kind.source.unit, ROOT))]
    elif state.status is Status.BLOCKED:
        before = [unit for unit in flow.needs(i) if bearing_of(flow.states[unit]) >= Bearing.BLOCKS]
        return [(flow, unit) for unit in before or [parent]]
    elif state.status is Status.WAITING and i != ROOT and state.turn is None:
        return [(flow, unit) for unit in awaited(flow, i) or [parent]]
    return []


def _explains_parent(flow: Flow, i: int) -> bool:
    state = flow.states[i]
    if state.status not in ENDED:
        return state.turn is not None
    return state.overdue or state.status not in (Status.SUCCEEDED, Status.BYPASSED, Status.BLOCKED)


def _advice(scheduler: Scheduler, flow: Flow, i: int, has_causes: bool) -> list[tuple[str, str]]:
    state, kind, status = flow.states[i], flow.graph.units[i].kind, status_of(flow, i)
    unit, generation = shlex.quote(flow.target(i)), shlex.quote(flow.target(ROOT))
    log = (
        [(f"jobnet log {unit}", "shows its output")]
        if isinstance(kind, Job) and state.attempts
        else []
    )
    if status is Status.HELD and (holder := flow.holder(i)) is not None:
        return [*log, (f"jobnet release {shlex.quote(flow.target(holder))}", "lets it go on")]
    if status is Status.QUEUED and scheduler.roster.shared.frozen and i != ROOT:
        return [("jobnet thaw", "lets jobs start again")]
    if has_causes or flow.graph.units[i].recovery:
        return []
    if status is Status.UNKNOWN:
        return [
            *log,
            (f"jobnet rerun {generation} --unknown", "runs it again, if that is safe"),
            (
                f"jobnet mark {unit} succeeded",
                "if you know that it did its work; then rerun the generation",
            ),
        ]
    if status in RECOVERABLE and not isinstance(kind, Approval) and i not in flow.graph.children:
        return [
            *log,
            (f"jobnet rerun {generation}", "runs it again, and what it blocked"),
            (f"jobnet rerun {generation} --after-failed", "goes on without it"),
        ]
    if status is Status.SKIPPED:
        return [(f"jobnet skip {generation} --undo", "lets it run after all")]
    if state.overdue or (status in ENDED and status not in ENDED_WELL):
        return [(f"jobnet rerun {generation}", "goes on from there")]
    if isinstance(kind, Approval) and state.status is Status.RUNNING:
        return [(f"jobnet approve {unit}", "lets it go on"), (f"jobnet reject {unit}", "fails it")]
    if isinstance(kind, EventJob) and state.status is Status.RUNNING:
        passes = [(f"jobnet mark {unit} succeeded", "goes on without waiting")]
        if isinstance(kind.source, Prerequisite):
            start = f"jobnet start {shlex.quote(kind.source.jobnet)} --date {flow.generation.date}"
            return [(start, "runs what it waits for"), *passes]
        ids = kind.source.ids if isinstance(kind.source, Events) else ()
        return [
            *((f"jobnet event {shlex.quote(one)}", "sends that event") for one in ids[:1]),
            *passes,
        ]
    if state.not_before and status is Status.WAITING:
        return [*log, (f"jobnet delay {unit} --undo", "takes the delay away")]
    return [(f"jobnet log {unit} -f", "follows its output")] if state.process else []
