"""Keeps each generation that has not ended in the right part of its jobnet's queue.

Its state alone says which part that is, so the queues are never stored. Those that wait for
`max_running` stand in a line. Unless an operator has set a priority, a rerun goes first, and a
backfill last.
"""

import heapq

from engine.core.flow import chains
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.triggers.registry import JobnetQueue, Registry, Ticket
from engine.model.status import ENDED
from engine.model.timing import PlannedStart

_RERUN_RANK, _USUAL_RANK, _BACKFILL_RANK = range(3)


def start_time(flow: Flow) -> float:
    return flow.root.steering.not_before or flow.generation.planned


def planned_start_of(flow: Flow) -> PlannedStart:
    generation = flow.generation
    return PlannedStart(
        generation.planned,
        generation.date,
        generation.nominal_date,
        generation.params,
        listed=generation.listed,
        polling=generation.polling,
    )


def is_parked(registry: Registry, flow: Flow) -> bool:
    """Whether a generation that has started needs no place, since it only waits for a repair."""
    return chains.is_suspended(flow) or waits_only_for_own_past(registry, flow)


def waits_only_for_own_past(registry: Registry, flow: Flow) -> bool:
    """Were it to keep its place, the earlier date that it waits for could never be rerun."""
    graph = flow.graph
    own_waits = {
        unit
        for unit, wanted in graph.prerequisites.items()
        if flow.is_running(unit) and registry.present_name(wanted.jobnet) == flow.generation.jobnet
    }
    if not own_waits:
        return False
    for unit, state in flow.states.items():
        is_under_way = state.turn is not None and state.status not in ENDED
        if is_under_way and unit not in own_waits and not graph.is_jobnet(unit):
            return False
    return True


def reindex(registry: Registry, flow: Flow) -> None:
    """Put a generation where its state says that it belongs in its jobnet's queue."""
    generation = flow.generation
    queue = registry.queues[generation.jobnet]
    registry.register(flow)
    has_ticket = generation.id in queue.queued
    unindex(queue, generation.id)
    if flow.ended:
        return
    if generation.monitor:
        queue.monitor = flow
    elif not generation.due:
        queue.ahead[generation.id] = flow
    elif generation.admitted:
        queue.running[generation.id] = flow
    elif generation.behind_failure:
        queue.behind_failure[generation.id] = flow
    elif not is_parked(registry, flow) and not generation.set_aside:
        queue.queued[generation.id] = flow
        if not has_ticket:
            heapq.heappush(queue.line, _ticket(queue, flow))


def unindex(queue: JobnetQueue, generation_id: int) -> None:
    for flows in (queue.ahead, queue.queued, queue.behind_failure, queue.running):
        flows.pop(generation_id, None)
    if queue.monitor and queue.monitor.generation.id == generation_id:
        queue.monitor = None


def _ticket(queue: JobnetQueue, flow: Flow) -> Ticket:
    generation = flow.generation
    rank = _USUAL_RANK
    if generation.started:
        rank = _RERUN_RANK
    elif generation.backfill:
        rank = _BACKFILL_RANK
    # Only an operator's change counts, or an edit of `priority` would let one date pass another.
    raised_by = flow.priority(ROOT) - flow.graph.priorities.get(ROOT, 0)
    return Ticket(-raised_by, rank, _time_in_line(queue, flow), generation.id)


def _time_in_line(queue: JobnetQueue, flow: Flow) -> float:
    generation = flow.generation
    if generation.scheduled:
        return start_time(flow)
    if generation.queued_since is not None and generation.queued_since < flow.world.now:
        return generation.created  # it has stood in the line before
    # Starts that no schedule made keep their order of arrival, even if the clock steps back.
    queue.last_arrival = max(queue.last_arrival, generation.created)
    return queue.last_arrival


def take_new_ticket(registry: Registry, flow: Flow) -> None:
    """A generation's priority has changed, and it may be standing in the line."""
    queue = registry.queues[flow.generation.jobnet]
    if queue.queued.pop(flow.generation.id, None):
        queue.line = sorted(old for old in queue.line if old.generation != flow.generation.id)
        reindex(registry, flow)


def first_in_line(queue: JobnetQueue) -> Flow | None:
    """Tickets of generations that have left the line are thrown away as they come first."""
    while queue.line:
        if flow := queue.queued.get(queue.line[0].generation):
            return flow
        heapq.heappop(queue.line)
    return None
