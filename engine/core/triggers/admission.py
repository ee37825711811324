"""Takes a generation from its planned time to its place among the jobnet's `max_running`.

When its time has come, a generation *arrives*. It may be skipped there: the jobnet is paused, it is
too late, or its work has been done. Otherwise it joins the line, where a later start may still
replace it. It is *admitted* when there is room.
"""

import heapq
from collections.abc import Hashable, Iterator
from itertools import islice

from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.readiness import advance, arm, reconsider
from engine.core.triggers import failure_holds, outages, work
from engine.core.triggers.queueing import (
    first_in_line,
    planned_start_of,
    reindex,
    start_time,
    unindex,
)
from engine.core.triggers.registry import JobnetQueue, Registry
from engine.core.triggers.skipping import (
    already_done,
    drop,
    skip,
    skip_as_late,
    skip_for_pause,
    too_late,
)
from engine.model.jobnet import Jobnet
from engine.model.problems import ProblemKind, Topic
from engine.model.reasons import Because, Reason
from engine.model.state import Origin
from engine.model.timing import PlannedStart
from engine.model.unit_state import HoldFlag

_MISSED_AFTER = 60.0


def create_scheduled(registry: Registry, name: str, start: PlannedStart) -> Flow:
    """The generation of a scheduled start, whose time need not have come."""
    flow = registry.create(name, Origin.SCHEDULE, start)
    flow.generation.listed = start.listed
    flow.generation.polling = start.polling
    await_time(registry, flow)
    return flow


def await_time(registry: Registry, flow: Flow) -> None:
    """Set a new generation's timers, which include that of its start if that is still to come."""
    reindex(registry, flow)
    arm(flow)
    if start_time(flow) > flow.world.now:
        flow.wake_at(start_time(flow), ROOT)


# Holding.


def hold_in_doubt(flow: Flow, reason: Reason) -> None:
    """Hold a generation that only a person can tell to be safe, and make that a problem."""
    flow.edit(ROOT).steering.hold = HoldFlag(reason, group=True)
    flow.open_problem(ProblemKind.LATE, Topic.HOLD, reason)
    reconsider(flow, ROOT)


def keep_doubt_on_the_list(flow: Flow) -> None:
    """A generation that the engine has held must not stand in its place unnoticed.

    Its problem may have ended with an earlier run of it, or been that of the one ahead of it.
    """
    hold = flow.root.steering.hold
    if hold is None or not hold.group or hold.reason.has_code(Because.HELD_BY):
        return
    if flow.generation.admitted and not flow.ended and not flow.problem(Topic.HOLD):
        flow.open_problem(ProblemKind.LATE, Topic.HOLD, hold.reason)


# Arriving.


def waits_for_file(registry: Registry, name: str) -> bool:
    """A missing file may be back in a moment, so its starts wait, unless the loss is accepted."""
    state = registry.jobnets[name]
    return state.missing and bool(state.error)


def arrive(registry: Registry, flow: Flow, *, may_queue: bool = False) -> None:
    """A generation's time has come. With `may_queue`, `overlap` does not apply to it."""
    generation = flow.edit_generation()
    jobnet = flow.graph.jobnet
    generation.due = True
    generation.queued_since = flow.world.now
    is_scheduled = generation.origin is Origin.SCHEDULE
    if is_scheduled:
        generation.missed = _was_missed(flow)
        work.bind_scheduled(registry, flow)
    if _is_turned_away(registry, flow):
        return
    if generation.origin is Origin.REPEAT:
        work.DateWork(registry, generation.jobnet, generation.date).bind_occurrence(flow)
    if is_scheduled and jobnet.start:  # `conditions` makes it the one that monitors
        unindex(registry.queues[generation.jobnet], generation.id)
        registry.about_to_monitor.append(flow)
        return
    queue = registry.queues[generation.jobnet]
    overlap_applies = jobnet.overlap == "skip" and not may_queue and not generation.backfill
    if overlap_applies and is_full(queue, jobnet.max_running):
        skip(registry, flow, Because.OVERLAP(generation=next(_in_the_way(queue)).target()))
        return
    if _may_have_run_before_restore(registry, flow):
        hold_in_doubt(flow, Because.HELD_FOR_RESTORE())
    if is_scheduled and jobnet.catch_up != "all":
        _replace_rivals(registry, flow)
    reindex(registry, flow)


def _was_missed(flow: Flow) -> bool:
    time = start_time(flow)
    return flow.world.was_blind_at(time) or flow.world.now - time > _MISSED_AFTER


def _is_turned_away(registry: Registry, flow: Flow) -> bool:
    """Skip an arriving generation that is not to run, and say whether it was."""
    state = registry.jobnets[flow.generation.jobnet]
    if preset := flow.root.steering.preset:
        flow.root.steering.preset = None
        skip(registry, flow, preset.reason, tell=False)
    elif flow.generation.missed and (done := already_done(registry, flow)):
        skip(registry, flow, done, tell=False)
    elif pause := outages.pause_at(registry, state.name, start_time(flow)):
        skip_for_pause(registry, flow, pause)
    elif flow.generation.origin.is_timed and not registry.world.settings.triggers:
        skip(registry, flow, Because.TRIGGERS_OFF(), tell=False)
    elif state.missing:
        skip(registry, flow, Because.FILE_MISSING())
    elif lateness := too_late(flow):
        skip_as_late(registry, flow, lateness)
    return flow.ended


def _may_have_run_before_restore(registry: Registry, flow: Flow) -> bool:
    generation = flow.generation
    restored = registry.engine.restored
    was_planned = generation.origin is Origin.SCHEDULE or generation.created <= restored
    return was_planned and not generation.backfill and start_time(flow) <= restored


def _in_the_way(queue: JobnetQueue) -> Iterator[Flow]:
    """A backfill goes behind scheduled work, so it must not cost that its start."""
    for flows in (queue.running, queue.queued):
        yield from (flow for flow in flows.values() if not flow.generation.backfill)


def is_full(queue: JobnetQueue, max_running: int) -> bool:
    return next(islice(_in_the_way(queue), max_running - 1, None), None) is not None


def rivalry(jobnet: Jobnet, start: PlannedStart) -> Hashable:
    """Of the waiting starts for which this is equal, only the last runs."""
    params = frozenset(start.params.items())
    policy = catch_up_policy(jobnet)
    if policy == "latest":
        return params
    # A time that somebody wrote out is a run that somebody wants, unless the file says otherwise.
    if policy == "all" or (start.listed and "catch_up" not in jobnet.written):
        return (params, start.time)
    return (params, start.date)


def catch_up_policy(jobnet: Jobnet) -> str:
    return "latest" if jobnet.start else jobnet.catch_up


def loss_is_expected(jobnet: Jobnet, start: PlannedStart) -> bool:
    """Whether it is no problem that a later start replaces this one."""
    return start.polling or "catch_up" in jobnet.written or jobnet.start is not None


def _replace_rivals(registry: Registry, flow: Flow) -> None:
    jobnet = flow.graph.jobnet
    queue = registry.queues[flow.generation.jobnet]
    own_rivalry = rivalry(jobnet, planned_start_of(flow))
    for other in [*queue.queued.values(), *queue.behind_failure.values()]:
        if other.generation.origin is not Origin.SCHEDULE or other.generation.started:
            continue
        if flow.ended or rivalry(jobnet, planned_start_of(other)) != own_rivalry:
            continue
        older, newer = sorted((other, flow), key=lambda rival: rival.generation.planned)
        if not older.generation.steered:  # a start that an operator has changed stays
            _replace(registry, older, newer)


def _replace(registry: Registry, older: Flow, newer: Flow) -> None:
    # The work has waited all this time, so a poller's stall must not begin anew at each start.
    heir = newer.edit_generation()
    heir.queued_since = older.generation.queued_since
    if stall := older.problem(Topic.STALL):
        heir.problems[stall.key] = stall
    jobnet = newer.graph.jobnet
    reason = Because.REPLACED(generation=newer.target(), policy=jobnet.catch_up)
    if loss_is_expected(jobnet, planned_start_of(older)):
        skip(registry, older, reason)
    else:
        drop(registry, older, reason)


# Admitting.


def max_running(registry: Registry, flow: Flow) -> int:
    """By the definition in force, so that an edit helps those that already wait."""
    return (registry.in_force(flow.generation.jobnet) or flow.graph.jobnet).max_running


def admit(registry: Registry, name: str) -> None:
    """Start a jobnet's queued generations, for as long as there is room."""
    queue = registry.queues[name]
    while flow := first_in_line(queue):
        with flow.blame():
            if failure_holds.applies(registry, flow):
                failure_holds.hold(registry, flow)
            elif not _has_room(registry, queue, flow):
                return
            elif lateness := too_late(flow):
                skip_as_late(registry, flow, lateness)
            else:
                _start(flow)
            heapq.heappop(queue.line)
            queue.queued.pop(flow.generation.id, None)
            reindex(registry, flow)


def _has_room(registry: Registry, queue: JobnetQueue, flow: Flow) -> bool:
    generation = flow.generation
    is_below_limit = len(queue.running) < max_running(registry, flow)
    if not generation.backfill or generation.started:
        return is_below_limit
    # A backfill has a limit of its own, which may be higher if nothing else runs.
    backfilling = sum(1 for other in queue.running.values() if other.generation.backfill)
    runs_alone = backfilling == len(queue.running)
    return backfilling < generation.parallel and (is_below_limit or runs_alone)


def _start(flow: Flow) -> None:
    generation = flow.edit_generation()
    generation.started = generation.started or flow.world.now
    generation.folder = generation.folder or flow.world.identity.folder
    generation.running_since = generation.running_since or flow.world.now
    generation.admitted = True
    generation.queued_since = None
    reconsider(flow, ROOT)
    advance(flow)
