"""Takes a generation from its planned time to its place among the jobnet's `max_running`.

When its time has come, a generation *arrives*. It may be skipped there: the jobnet is paused, it is
too late, or its work has been done. Otherwise it joins the line, where a later start may still
replace it. It is *admitted* when there is room. Unless an operator has set a priority, a rerun
goes first, and a backfill last.

A skip that nobody has asked for, by a command or by a key in the file, is a *drop*, and a problem.
"""

import heapq
from collections.abc import Hashable, Iterator
from itertools import islice

from engine.core.flow import chains
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.readiness import advance, arm, reconsider
from engine.core.flow.results import end
from engine.core.problems import cause_of
from engine.core.triggers import failure_holds, outages, work
from engine.core.triggers.registry import JobnetQueue, Registry, Ticket
from engine.model.durations import format_duration
from engine.model.jobnet import Jobnet
from engine.model.problems import ProblemKind, Topic
from engine.model.reasons import NO_REASON, Because, Reason
from engine.model.state import Origin
from engine.model.status import ENDED, Status
from engine.model.target import Target
from engine.model.timing import PlannedStart
from engine.model.unit_state import HoldFlag
from engine.schedules import repeats

_RERUN_RANK, _USUAL_RANK, _BACKFILL_RANK = range(3)
_PUNCTUAL = 1.0  # seconds past a startup window that count as on time: no engine wakes exactly
_MISSED_AFTER = 60.0


def start_time(flow: Flow) -> float:
    return flow.root.steering.not_before or flow.generation.planned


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


# Skipping.


def skip(registry: Registry, flow: Flow, reason: Reason, *, tell: bool = True) -> None:
    """End a generation in which nothing has begun."""
    flow.edit_generation().due = True
    end(flow, ROOT, Status.SKIPPED, reason)
    reindex(registry, flow)
    if tell:
        registry.records.outbox.send_grouped(
            flow.audience(), "skipped", reason, cause_of("", reason)
        )


def drop(registry: Registry, flow: Flow, reason: Reason, *, tell: bool = True) -> None:
    """Skip a start that nobody has asked to be skipped. That is a problem, unless it is done."""
    if done := already_done(registry, flow):
        skip(registry, flow, done, tell=False)
        return
    skip(registry, flow, reason, tell=False)
    flow.open_problem(ProblemKind.DROPPED, Topic.DROP, reason, excused=not tell)


def _skip_for_pause(registry: Registry, flow: Flow, pause: Reason) -> None:
    skip(registry, flow, pause, tell=not flow.generation.origin.is_timed)
    note_cost_of_pause(registry, flow.generation.jobnet)


def note_cost_of_pause(registry: Registry, name: str) -> None:
    """A pause without an end may have been forgotten, so it must make itself heard."""
    if registry.jobnets[name].paused_until is not None:
        return
    if registry.problems.find(name, Topic.COPY):  # that problem says the same
        return
    reason = Because.PAUSE_COSTS_STARTS(user=registry.jobnets[name].paused)
    registry.problems.open(registry.audience(name), ProblemKind.STALLED, Topic.PAUSE, reason)


def already_done(registry: Registry, flow: Flow) -> Reason:
    """If another generation has done this one's work, says which."""
    record = registry.ledger.work(flow.generation.work)
    if record is None or record.success is None:
        return NO_REASON
    done_by = Target(flow.generation.jobnet, record.success.number)
    return Because.ALREADY_DONE(generation=str(done_by))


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


def missed_window(window: float | None, planned: float, now: float) -> Reason:
    if window is None or now - planned <= window + _PUNCTUAL:
        return NO_REASON
    return Because.PAST_STARTUP_WINDOW(
        delay=format_duration(now - planned), window=format_duration(window)
    )


def _too_late(flow: Flow) -> Reason:
    generation = flow.generation
    jobnet = flow.graph.jobnet
    if generation.started:
        return NO_REASON
    if generation.origin is Origin.REPEAT and not generation.steered:
        if not repeats.is_open(jobnet.timing, planned_start_of(flow), flow.world.now):
            return Because.WINDOW_CLOSED()
    return _past_startup_window(flow)


def _past_startup_window(flow: Flow) -> Reason:
    """It binds each start that has a time: by a schedule, or by `start --when`."""
    if not flow.generation.scheduled or flow.generation.backfill:
        return NO_REASON
    return missed_window(flow.graph.jobnet.startup_window, start_time(flow), flow.world.now)


def skip_those_frozen_too_long(registry: Registry) -> None:
    """A freeze lets a generation be admitted, and keeps only its jobs. That too makes it late.

    One that an operator has held, released or otherwise changed is wanted all the same.
    """
    for flow in list(registry.flows.values()):
        generation = flow.generation
        is_untouched = not (generation.steered or generation.reruns or generation.set_aside)
        if generation.admitted and is_untouched and (lateness := _past_startup_window(flow)):
            is_queued = any(state.status is Status.QUEUED for state in flow.states.values())
            if is_queued and not flow.has_attempts():
                generation.started = None
                with flow.blame():
                    skip(registry, flow, lateness)


def _skip_as_late(registry: Registry, flow: Flow, lateness: Reason) -> None:
    skip(registry, flow, lateness, tell=not lateness.has_code(Because.WINDOW_CLOSED))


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
        _skip_for_pause(registry, flow, pause)
    elif flow.generation.origin.is_timed and not registry.world.settings.triggers:
        skip(registry, flow, Because.TRIGGERS_OFF(), tell=False)
    elif state.missing:
        skip(registry, flow, Because.FILE_MISSING())
    elif lateness := _too_late(flow):
        _skip_as_late(registry, flow, lateness)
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


def first_in_line(queue: JobnetQueue) -> Flow | None:
    """Tickets of generations that have left the line are thrown away as they come first."""
    while queue.line:
        if flow := queue.queued.get(queue.line[0].generation):
            return flow
        heapq.heappop(queue.line)
    return None


def admit(registry: Registry, name: str) -> None:
    """Start a jobnet's queued generations, for as long as there is room."""
    queue = registry.queues[name]
    while flow := first_in_line(queue):
        with flow.blame():
            if failure_holds.applies(registry, flow):
                failure_holds.hold(registry, flow)
            elif not _has_room(registry, queue, flow):
                return
            elif lateness := _too_late(flow):
                _skip_as_late(registry, flow, lateness)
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
