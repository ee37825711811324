"""Decides the fate of the scheduled starts whose time has come: usually one, after an outage many.

Every one of them is accounted for. It gets a generation that runs, or is held, or is skipped with
its cause. Very many that are skipped at once share one row.
"""

from collections import defaultdict
from datetime import date
from itertools import takewhile
from typing import NamedTuple

from engine.core.flow.flow import Flow
from engine.core.problems import cause_of
from engine.core.triggers import admission, monitored_date, outages, queueing, skipping, work
from engine.core.triggers.registry import Registry
from engine.model.jobnet import Jobnet
from engine.model.limits import MAX_BACKLOG, MAX_MISSED_DATES
from engine.model.problems import ProblemKind, Topic
from engine.model.reasons import NO_REASON, Because, Reason
from engine.model.state import Origin
from engine.model.status import Status
from engine.model.timing import PlannedStart, StartKey, Timing, start_key
from engine.model.unit_state import HoldFlag
from engine.schedules.clock import local
from engine.schedules.plan import starts_after

_MOST_SKIPPED_ROWS = 100


class Treatment(NamedTuple):
    """A cause for which all missed starts are skipped, or else held. Usually there is neither."""

    skip: Reason = NO_REASON
    hold: Reason = NO_REASON


AS_USUAL = Treatment()


class _Skipped(NamedTuple):
    start: PlannedStart
    reason: Reason
    is_problem: bool = False


def made(registry: Registry, name: str, since: float) -> set[StartKey]:
    """The starts from then on that have a generation, and must not get another.

    One that was skipped ahead of its time, by a wrong clock or an edit, has its chance again.
    """
    generations = [flow.generation for flow in registry.queues[name].ahead.values()]
    if registry.jobnets[name].numbers:
        generations += registry.history.planned_between(name, since, float("inf"))
    return {
        start_key(generation.planned, generation.params)
        for generation in generations
        if generation.origin is Origin.SCHEDULE
        and (generation.root.status is not Status.SKIPPED or generation.steered)
    }


def account_for(
    registry: Registry, name: str, starts: list[PlannedStart], former: Timing, treatment: Treatment
) -> None:
    """Give each of these starts its fate. They are by the `former` schedules, and in order."""
    jobnet = registry.last_good(name).jobnet
    already_made = made(registry, name, starts[0].time)
    skipped = []
    wanted = []
    for start in starts:
        if start.key in already_made:
            continue
        if reason := treatment.skip or outages.pause_at(registry, name, start.time):
            skipped.append(_Skipped(start, reason))
        else:
            wanted.append(start)
    is_paused = bool(registry.jobnets[name].paused)
    if is_paused and skipped:
        skipping.note_cost_of_pause(registry, name)
    kept, lost = _sift(jobnet, wanted, former, registry.world.now)

    flows = _make_generations(registry, name, kept, skipped + lost, bool(lost) or not is_paused)
    if len({start.date for start in kept}) > MAX_MISSED_DATES and not jobnet.start:
        _hold_many_dates(flows)
    let_arrive(registry, name, treatment)


def _sift(
    jobnet: Jobnet, starts: list[PlannedStart], former: Timing, now: float
) -> tuple[list[PlannedStart], list[_Skipped]]:
    """Part the starts that are to run from the others."""
    skipped: list[_Skipped] = []
    if starts and former != jobnet.timing:
        anew = starts_after(jobnet.timing, starts[0].time - 1)
        still = {start.key: start for start in takewhile(lambda start: start.time <= now, anew)}
        skipped += (
            _Skipped(start, Because.SCHEDULE_CHANGED(), is_problem=not start.polling)
            for start in starts
            if start.key not in still
        )
        starts = [still[start.key] for start in starts if start.key in still]

    last_of_rivals = {admission.rivalry(jobnet, start): start for start in starts}
    replaced = Because.MISSED_AND_REPLACED(policy=admission.catch_up_policy(jobnet))
    kept = []
    for start in starts:
        if lateness := skipping.missed_window(jobnet.startup_window, start.time, now):
            is_replaced = last_of_rivals[admission.rivalry(jobnet, start)] is not start
            skipped.append(_Skipped(start, replaced if is_replaced else lateness))
        elif last_of_rivals[admission.rivalry(jobnet, start)] is start:
            kept.append(start)
        else:
            is_problem = not admission.loss_is_expected(jobnet, start)
            skipped.append(_Skipped(start, replaced, is_problem))

    too_many = Because.TOO_MANY_MISSED(limit=MAX_BACKLOG)
    skipped += (_Skipped(start, too_many, is_problem=True) for start in kept[:-MAX_BACKLOG])
    skipped.sort(key=lambda entry: entry.start.time)
    return kept[-MAX_BACKLOG:], skipped


def _make_generations(
    registry: Registry, name: str, kept: list[PlannedStart], skipped: list[_Skipped], tell: bool
) -> list[Flow]:
    """Make them in the order of their times, which their numbers then have. Returns the kept."""
    shares_a_row = len(skipped) > _MOST_SKIPPED_ROWS
    rows = [_shared_row(registry, name, skipped)] if shares_a_row else skipped
    every = [*rows, *(_Skipped(start, NO_REASON) for start in kept)]
    flows = []
    last_row = None
    for start, reason, is_problem in sorted(every, key=lambda entry: entry.start.time):
        flow = admission.create_scheduled(registry, name, start)
        if not reason:
            flows.append(flow)
            continue
        if shares_a_row:
            _record_spans(registry, flow, skipped)
        else:
            work.bind_scheduled(registry, flow)
        if is_problem:
            skipping.drop(registry, flow, reason, tell=False)
        else:
            skipping.skip(registry, flow, reason, tell=False)
        if flow.graph.jobnet.start and reason.has_code(Because.MISSED_AND_REPLACED):
            monitored_date.note_missed_period(flow, watched={start.date for start in kept})
        last_row = flow
    if last_row and tell:
        _tell_once(last_row, rows)
    return flows


def _shared_row(registry: Registry, name: str, skipped: list[_Skipped]) -> _Skipped:
    last = skipped[-1]
    until = local(last.start.time, registry.outline(name).timing.timezone)
    reason = Because.MANY_STARTS(
        count=len(skipped), until=f"{until:%Y-%m-%d %H:%M}", cause=last.reason
    )
    return _Skipped(skipped[0].start, reason, any(entry.is_problem for entry in skipped))


def _record_spans(registry: Registry, row: Flow, skipped: list[_Skipped]) -> None:
    row.generation.stands_for = len(skipped)
    if row.graph.jobnet.start:
        return
    alike: defaultdict[tuple[date, frozenset[object]], list[PlannedStart]] = defaultdict(list)
    for entry in skipped:
        alike[entry.start.date, frozenset(entry.start.params.items())].append(entry.start)
    for starts in alike.values():
        work.record_span(registry, starts, row.generation)


def _tell_once(last_row: Flow, rows: list[_Skipped]) -> None:
    """One notice speaks for all that were skipped together."""
    reason = rows[-1].reason
    cause = cause_of("", reason)
    if len(rows) > 1:
        reason = Because.SEVERAL_SKIPPED(cause=reason, count=len(rows))
    last_row.records.outbox.send_grouped(last_row.audience(), "skipped", reason, cause)


def _hold_many_dates(flows: list[Flow]) -> None:
    """After so long an outage, a person should say whether all that is still wanted."""
    dates = len({flow.generation.date for flow in flows})
    for flow in flows:
        flow.root.steering.hold = HoldFlag(Because.HELD_FOR_MISSED_DATES(dates=dates), group=True)
    first = flows[0]
    first.root.punctuality.late += ("schedule",)
    reason = Because.DATES_MISSED(dates=dates, jobnet=first.generation.jobnet)
    first.open_problem(ProblemKind.LATE, Topic.HOLD, reason)


def let_arrive(registry: Registry, name: str, treatment: Treatment) -> None:
    """Let all whose time has come arrive, oldest first: also those that an operator arranged."""
    queue = registry.queues[name]
    due = [
        flow
        for flow in queue.ahead.values()
        if queueing.start_time(flow) <= registry.world.now and not flow.generation.joining
    ]
    # `overlap` is about work that has not ended. It does not choose among starts due together.
    may_queue = not admission.is_full(queue, registry.outline(name).max_running)
    for flow in sorted(due, key=queueing.start_time):
        if flow.generation.set_aside:
            continue
        admission.arrive(registry, flow, may_queue=may_queue)
        if treatment.hold and not flow.ended and not flow.graph.jobnet.start:
            admission.hold_in_doubt(flow, treatment.hold)
