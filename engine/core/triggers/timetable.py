"""Turns scheduled times into generations, so that each one runs or is skipped with its cause.

A jobnet remembers the spans of time in which it has accounted for every start, in the order in
which they were made. It only ever goes on from the end of one, so a clock that steps back repeats
nothing. After a gap, a new span begins. If the clock then turns up in an older span, the newer ones
were its mistake, and are undone.
"""

from collections.abc import Iterator
from datetime import date
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from engine.core.alarms import Alarms
from engine.core.faults import Blame
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.readiness import arm
from engine.core.triggers import admission, catch_up, skipping, work
from engine.core.triggers.catch_up import AS_USUAL, Treatment
from engine.core.triggers.registry import Registry
from engine.model.dates import LAST_YEAR
from engine.model.durations import DAY
from engine.model.jobnet import Heading
from engine.model.problems import ProblemKind, Topic
from engine.model.reasons import Because, verbatim
from engine.model.state import JobnetState, Origin
from engine.model.timing import PlannedStart, StartKey, Timing, start_key
from engine.schedules.clock import business_date, local, zone
from engine.schedules.days import missing_data
from engine.schedules.plan import starts_after, starts_between

_GAP = 60.0  # a start missed by more, or a longer step back, may be the work of a wrong clock
_LONGEST_OUTAGE = 366 * DAY  # a longer gap surely is, or else nobody waits for its starts any more
_SPANS_KEPT = 4


class _Span(NamedTuple):
    start: float
    end: float


class Timetable:
    """Wakes each jobnet at its next start."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._world = registry.world
        self._next_starts = Alarms()
        self._last_tick = self._world.now
        self._calendars_told: set[str] = set()

    def next_time(self) -> float | None:
        return self._next_starts.next_time()

    def clock_has_stepped_back(self) -> bool:
        return self._world.now < self._last_tick - _GAP

    def tick(self, until: float) -> None:
        has_stepped_back = self.clock_has_stepped_back()
        self._last_tick = self._world.now
        if has_stepped_back:
            for name in list(self._registry.jobnets):
                self.plan(name)
        for name in self._next_starts.take_due(until):
            self.plan(name)

    def plan(self, name: str, treatment: Treatment = AS_USUAL) -> None:
        """Account for a jobnet's starts up to now, and set the alarm for its next."""
        registry = self._registry
        self._next_starts.cancel(name)
        if registry.jobnets[name].set_aside:
            return
        with Blame(name):
            account(registry, name, treatment)
            jobnet = registry.in_force(name)
            coming = None
            if jobnet and jobnet.timing.has_rules and self._world.settings.triggers:
                after = _accounted_until(registry.jobnets[name], self._world.now)
                # A `repeat` makes its own starts. Its calendar is checked as each window opens.
                all_rules = replace(jobnet.timing, schedules=jobnet.timing.rules)
                coming = next(starts_after(all_rules, after), None)
            if coming:
                self._next_starts.set(name, coming.time)
            self._check_calendar(name, jobnet, coming)

    def _check_calendar(
        self, name: str, jobnet: Heading | None, next_: PlannedStart | None
    ) -> None:
        """A start that is planned past the end of a holiday list may fall on a holiday."""
        problems = self._registry.problems
        lack = missing_data(jobnet.timing.calendar, next_.date) if jobnet and next_ else None
        if jobnet is None or lack is None:
            problems.close(name, Topic.CALENDAR)
            return
        calendar = jobnet.timing.calendar.name
        was_told = calendar in self._calendars_told and not jobnet.notify
        self._calendars_told.add(calendar)
        audience = self._registry.audience(name)
        reason = verbatim(str(lack))
        problems.open(audience, ProblemKind.ERROR, Topic.CALENDAR, reason, excused=was_told)


def unmade(registry: Registry, name: str, after: float | None = None) -> Iterator[PlannedStart]:
    """The coming starts that have no generation yet. Those up to now are listed only on request."""
    jobnet = registry.in_force(name)
    if jobnet is None or not jobnet.timing.schedules:
        return iter(())
    now = registry.world.now
    if after is None:
        after = _accounted_until(registry.jobnets[name], now)
    made = catch_up.made(registry, name, now)
    return (start for start in starts_after(jobnet.timing, after) if start.key not in made)


def unmade_on(registry: Registry, name: str, day: date) -> Iterator[PlannedStart]:
    """The coming starts of one business date that have no generation yet."""
    jobnet = registry.in_force(name)
    if jobnet is None or not 1970 < day.year <= LAST_YEAR:
        return iter(())
    now = registry.world.now
    after = _accounted_until(registry.jobnets[name], now)
    made = catch_up.made(registry, name, now)
    starts = starts_between(jobnet.timing, day, day)
    return (start for start in starts if start.time > after and start.key not in made)


def missed(registry: Registry, name: str) -> Iterator[PlannedStart]:
    """The starts up to now that are still to be accounted for, unless the first is a year old."""
    state = registry.jobnets[name]
    if not state.planned_by:
        return iter(())
    now = registry.world.now
    timing = registry.planned_by(name)
    first = _first_missed(state, timing, now)
    if first is None or first.time < now - _LONGEST_OUTAGE:
        return iter(())
    return takewhile(lambda start: start.time <= now, starts_after(timing, first.time - 1))


def account(registry: Registry, name: str, treatment: Treatment = AS_USUAL) -> None:
    """Give every start up to now its generation, by the schedules in force at its time."""
    jobnet = registry.in_force(name)
    if jobnet is None or not (jobnet.timing.schedules or registry.jobnets[name].planned_by):
        return
    if not registry.world.settings.triggers:  # when they are on again, nothing is caught up
        _stop_accounting(registry, name)
        return
    now = registry.world.now
    state = registry.edit_jobnet(name)
    former = registry.planned_by(name)
    _undo_wrong_clock(registry, state)
    first = _first_missed(state, former, now)
    if first and first.time < now - _LONGEST_OUTAGE:
        reason = Because.MISSED_BY_A_YEAR(until=f"{local(now, former.timezone):%Y-%m-%d %H:%M}")
        skipping.drop(registry, admission.create_scheduled(registry, name, first), reason)
    elif first:
        catch_up.account_for(registry, name, list(missed(registry, name)), former, treatment)
    if overtaken := _overtaken_by_new_zone(former, jobnet.timing, now):
        catch_up.account_for(registry, name, overtaken, jobnet.timing, treatment)
    elif former != jobnet.timing:
        _drop_starts_moved_into_the_past(registry, name, former)
    _note_accounted(state, now, after_gap=first is not None and first.time < now - _GAP)

    if former != jobnet.timing:
        move_arrangements(registry, name)
    if former != jobnet.timing or not state.planned_by:
        state.planned_since = now
    if jobnet.timing.schedules:
        state.planned_by = state.definition
    else:
        _stop_accounting(registry, name)


def _stop_accounting(registry: Registry, name: str) -> None:
    if registry.jobnets[name].planned_by:
        state = registry.edit_jobnet(name)
        state.planned_by = ""
        state.accounted = []


def _overtaken_by_new_zone(former: Timing, timing: Timing, now: float) -> list[PlannedStart]:
    """The starts that were still to come, and that a change of zone alone has put into the past."""
    if former.timezone == timing.timezone or replace(former, timezone=timing.timezone) != timing:
        return []
    wall_clock = local(now, former.timezone).replace(tzinfo=zone(timing.timezone))
    later = starts_after(timing, wall_clock.timestamp())
    return list(takewhile(lambda start: start.time <= now, later))


def _drop_starts_moved_into_the_past(registry: Registry, name: str, former: Timing) -> None:
    """An edit at noon from 18:00 to 09:00 costs today's run, and that must not pass in silence.

    It is not run, since nobody expects the saving of a file to start a payroll.
    """
    jobnet = registry.outline(name)
    if jobnet.start or registry.jobnets[name].paused:
        return
    now = registry.world.now
    today = business_date(now, former)
    before = list(starts_between(former, today, today))
    after = list(starts_between(jobnet.timing, today, today))
    if len(before) != len(after):  # starts were added or removed, and none is known to have moved
        return
    for old, new in zip(before, after, strict=True):
        if new.time <= now < old.time and not new.polling:
            flow = admission.create_scheduled(registry, name, new)
            work.bind_scheduled(registry, flow)
            skipping.drop(registry, flow, Because.MOVED_INTO_THE_PAST())


def _spans(state: JobnetState) -> list[_Span]:
    return [_Span(*span) for span in state.accounted]


def _span_at(state: JobnetState, now: float) -> _Span | None:
    """The latest span that had begun by now."""
    return max((span for span in _spans(state) if span.start - _GAP <= now), default=None)


def _accounted_until(state: JobnetState, now: float) -> float:
    span = _span_at(state, now)
    return max(now, span.end) if span else now


def _first_missed(state: JobnetState, timing: Timing, now: float) -> PlannedStart | None:
    span = _span_at(state, now)
    if span is None or span.end >= now:
        return None
    first = next(starts_after(timing, span.end), None)
    return first if first and first.time <= now else None


def _note_accounted(state: JobnetState, now: float, after_gap: bool) -> None:
    spans = _spans(state)
    if after_gap or _span_at(state, now) is None:
        spans.append(_Span(now, now))
    else:
        spans[-1] = _Span(spans[-1].start, max(spans[-1].end, now))
    if len(spans) > _SPANS_KEPT:  # by now the oldest gap is trusted
        older, newer = spans[:2]
        spans[:2] = [_Span(older.start, newer.end) if older.end <= newer.start else newer]
    state.accounted = [(span.start, span.end) for span in spans]


def _undo_wrong_clock(registry: Registry, state: JobnetState) -> None:
    """If the clock is back in an older span, forget the newer, and what was made in them."""
    now = registry.world.now
    spans = _spans(state)
    span = _span_at(state, now)
    if span is None or span == spans[-1]:
        return
    position = spans.index(span)
    leap = spans[position + 1].start - span.end
    end = span.end
    if 0 < leap <= _LONGEST_OUTAGE:  # the leap has accounted for what is truly past by now
        end = max(end, now)
    state.accounted[position:] = [(span.start, end)]
    for flow in list(registry.queues[state.name].active.values()):
        generation = flow.generation
        is_premature = generation.origin is Origin.SCHEDULE and generation.planned > now
        if is_premature and generation.due and not flow.has_attempts():
            generation.started = None
            generation.steered = False
            skipping.skip(registry, flow, Because.CLOCK_WAS_WRONG(), tell=False)


def move_arrangements(registry: Registry, name: str) -> None:
    """What an operator arranged for a coming start stays with its date, at the nearest time."""
    now = registry.world.now
    made = catch_up.made(registry, name, now)
    for flow in list(registry.queues[name].ahead.values()):
        generation = flow.generation
        if generation.origin is not Origin.SCHEDULE or generation.planned <= now:
            continue
        if start := _nearest_free_start(flow, made):
            made.add(start.key)
            _replan(flow, start)
        else:
            generation.steered = False
            skipping.skip(registry, flow, Because.LEFT_THE_SCHEDULE())


def _nearest_free_start(flow: Flow, made: set[StartKey]) -> PlannedStart | None:
    generation = flow.generation
    own_key = start_key(generation.planned, generation.params)
    free = [
        start
        for start in starts_between(flow.graph.jobnet.timing, generation.date, generation.date)
        if start.time > flow.world.now
        and start.params == generation.params
        and (start.key == own_key or start.key not in made)
    ]
    return min(free, key=lambda start: abs(start.time - generation.planned), default=None)


def _replan(flow: Flow, start: PlannedStart) -> None:
    generation = flow.edit_generation()
    generation.planned = start.time
    generation.date = start.date
    generation.nominal_date = start.nominal_date
    steering = flow.root.steering
    if steering.not_before is not None and steering.not_before <= start.time:
        steering.not_before = None  # a delay must not make it early
    flow.wake_at(start.time, ROOT)
    arm(flow)
