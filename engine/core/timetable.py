"""Scheduled times become generations: each one runs, or is skipped with its cause.

A jobnet remembers the spans of time in which it has accounted for every start, oldest made first,
and only ever goes on from the end of one, so a clock that steps back repeats nothing. After a gap
a new span begins. If the clock then turns up in an older span, the newer ones were its mistake.
"""

import heapq
from collections.abc import Iterator
from datetime import date
from itertools import takewhile

from engine.core import admission, catch_up
from engine.core.flow import Flow
from engine.core.graph import ROOT
from engine.core.roster import Roster
from engine.core.turns import arm
from engine.model.durations import DAY
from engine.model.jobnet import Jobnet
from engine.model.state import JobnetState, Origin
from engine.model.timing import PlannedStart, Timing, start_key
from engine.schedules.clock import local
from engine.schedules.plan import starts_after, starts_between

_GAP = 60.0  # a start missed by more, or a longer step back, may be the work of a wrong clock
_AGE = 366 * DAY  # a longer gap surely is, or else nobody waits for its starts any more
_SPANS = 4


class Timetable:
    """Wakes each jobnet at its next start."""

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._world = roster.world
        self._next: dict[str, float] = {}
        self._heap: list[tuple[float, str]] = []
        self._seen = self._world.now

    def next_time(self) -> float | None:
        return self._heap[0][0] if self._heap else None

    def tick(self) -> None:
        now, stepped_back = self._world.now, self._world.now < self._seen - _GAP
        self._seen = now
        if stepped_back:
            for name in list(self._roster.entries):
                self.plan(name)
        while self._heap and self._heap[0][0] <= now:
            time, name = heapq.heappop(self._heap)
            if self._next.get(name) == time:
                self.plan(name)

    def plan(self, name: str, skip_because: str = "") -> None:
        roster = self._roster
        self._next.pop(name, None)
        account(roster, name, skip_because)
        if jobnet := roster.in_force(name):
            after = _accounted_until(roster.entries[name], self._world.now)
            if coming := next(starts_after(jobnet.timing, after), None):
                self._next[name] = coming.time
                heapq.heappush(self._heap, (coming.time, name))
                _warn_of_calendar(roster, name, jobnet, coming)


def unmade(roster: Roster, name: str, after: float | None = None) -> Iterator[PlannedStart]:
    """The coming starts that have no generation yet. Those up to now are listed only on request."""
    jobnet, now = roster.in_force(name), roster.world.now
    if jobnet is None or not jobnet.timing.schedules:
        return iter(())
    taken = catch_up.taken(roster, name, now)
    starts = starts_after(
        jobnet.timing, _accounted_until(roster.entries[name], now) if after is None else after
    )
    return (start for start in starts if start.key not in taken)


def unmade_on(roster: Roster, name: str, day: date) -> Iterator[PlannedStart]:
    jobnet, now = roster.in_force(name), roster.world.now
    if jobnet is None or not 1970 < day.year < 9000:
        return iter(())
    taken, after = catch_up.taken(roster, name, now), _accounted_until(roster.entries[name], now)
    return (
        start
        for start in starts_between(jobnet.timing, day, day)
        if start.time > after and start.key not in taken
    )


def missed(entry: JobnetState, timing: Timing, now: float) -> Iterator[PlannedStart]:
    """The starts up to now that are still to be accounted for, unless the first is over a year old."""
    first = _first_missed(entry, timing, now)
    if first is None or first.time < now - _AGE:
        return iter(())
    return takewhile(lambda start: start.time <= now, starts_after(timing, first.time - 1))


def account(roster: Roster, name: str, skip_because: str = "") -> None:
    """Give every start up to now its generation, by the schedules that were in force at its time."""
    jobnet, now = roster.in_force(name), roster.world.now
    if jobnet is None or not (jobnet.timing.schedules or roster.entries[name].planned_by):
        return
    entry = roster.edit_entry(name)
    former = roster.graph(entry.planned_by or entry.definition).jobnet.timing
    _undo_wrong_clock(roster, entry)
    first = _first_missed(entry, former, now)
    if starts := first and list(missed(entry, former, now)):
        catch_up.settle(roster, name, starts, former, skip_because)
    elif first:
        until = f"{local(now, former.timezone):%Y-%m-%d %H:%M}"
        reason = (
            f"this and all starts until {until} were missed by over a year, or the clock is wrong"
        )
        admission.skip(admission.create(roster, name, first), reason)
    _mark_accounted(entry, now, after_gap=first is not None and first.time < now - _GAP)
    if former != jobnet.timing:
        _move_plans(roster, name, jobnet.timing)
    entry.planned_by = entry.definition if jobnet.timing.schedules else ""
    if not entry.planned_by:
        entry.accounted = []


def _span_at(entry: JobnetState, now: float) -> tuple[float, float] | None:
    return max((span for span in entry.accounted if span[0] - _GAP <= now), default=None)


def _accounted_until(entry: JobnetState, now: float) -> float:
    return max(now, span[1]) if (span := _span_at(entry, now)) else now


def _first_missed(entry: JobnetState, timing: Timing, now: float) -> PlannedStart | None:
    span = _span_at(entry, now)
    first = next(starts_after(timing, span[1]), None) if span and span[1] < now else None
    return first if first and first.time <= now else None


def _mark_accounted(entry: JobnetState, now: float, after_gap: bool) -> None:
    spans = entry.accounted
    if after_gap or _span_at(entry, now) is None:
        spans.append((now, now))
    else:
        spans[-1] = (spans[-1][0], max(spans[-1][1], now))
    if len(spans) > _SPANS:  # by now the oldest gap is trusted
        older, newer = spans[:2]
        spans[:2] = [(older[0], newer[1]) if older[1] <= newer[0] else newer]


def _undo_wrong_clock(roster: Roster, entry: JobnetState) -> None:
    now = roster.world.now
    span = _span_at(entry, now)
    if span is None or span == entry.accounted[-1]:
        return
    position = entry.accounted.index(span)
    if (
        0 < entry.accounted[position + 1][0] - span[1] <= _AGE
    ):  # the leap has accounted for what is truly past
        span = (span[0], max(span[1], now))
    entry.accounted[position:] = [span]
    for flow in list(roster.lanes[entry.name].active.values()):
        generation = flow.generation
        idle = generation.due and not any(state.attempts for state in flow.states)
        if generation.origin is Origin.SCHEDULE and generation.planned > now and idle:
            generation.started, generation.steered = None, False
            admission.skip(flow, "it was made while the clock was wrong", notify=False)
            admission.file(roster, flow)


def _move_plans(roster: Roster, name: str, timing: Timing) -> None:
    """What an operator arranged for a coming start stays with its business date, at the nearest time."""
    now, ahead = roster.world.now, roster.lanes[name].ahead.values()
    flows = [
        flow
        for flow in ahead
        if flow.generation.origin is Origin.SCHEDULE and flow.generation.planned > now
    ]
    taken = catch_up.taken(roster, name, now)
    for flow in flows:
        generation = flow.generation
        own = start_key(generation.planned, generation.params)
        same_date = starts_between(timing, generation.date, generation.date)
        for start in sorted(same_date, key=lambda start: abs(start.time - generation.planned)):
            if (
                start.time > now
                and start.params == generation.params
                and (start.key == own or start.key not in taken)
            ):
                taken.add(start.key)
                _replan(flow, start)
                break
        else:
            generation.steered = False
            admission.skip(flow, "it is no longer in the schedule")


def _replan(flow: Flow, start: PlannedStart) -> None:
    generation = flow.edit_generation()
    generation.planned, generation.date, generation.nominal_date = (
        start.time,
        start.date,
        start.nominal_date,
    )
    if flow.root.not_before is not None and flow.root.not_before <= start.time:
        flow.root.not_before = None  # a delay must not make it early
    flow.wake_at(start.time, ROOT)
    arm(flow)


def _warn_of_calendar(roster: Roster, name: str, jobnet: Jobnet, coming: PlannedStart) -> None:
    """Once for a list, unless a jobnet has receivers of its own."""
    calendar = jobnet.timing.calendar
    last = calendar.listed_until
    if last is None or coming.date <= last or roster.entries[name].calendar_warned == last:
        return
    warned = (
        roster.in_force(other.name)
        for other in roster.entries.values()
        if other.calendar_warned == last
    )
    if jobnet.notify or not any(
        other and other.timing.calendar.name == calendar.name for other in warned
    ):
        reason = f"the closed_file of calendar {calendar.name} ends on {last}, and a start is planned for {coming.date}"
        roster.world.notify("error", name, reason, jobnet.notify)
    roster.edit_entry(name).calendar_warned = last
