"""Scheduled times become generations: each one runs, or is skipped with its cause.

A jobnet remembers the spans of time in which it has accounted for every start, and only ever goes
on from the end of one, so a clock that steps back repeats nothing. After a long gap a new span
begins. If that gap was a wrong clock, the corrected one falls back into the span before it.
"""

import heapq
from collections.abc import Callable, Iterator
from itertools import islice, takewhile

from engine.core import admission
from engine.core.flow import Flow
from engine.core.graph import ROOT
from engine.core.roster import Roster
from engine.core.turns import arm
from engine.model.durations import DAY
from engine.model.jobnet import Jobnet
from engine.model.limits import MAX_BACKLOG, MAX_MISSED_DATES
from engine.model.state import Entry, HoldFlag, Origin
from engine.model.status import Status
from engine.model.timing import PlannedStart, Timing
from engine.schedules.clock import business_date, local
from engine.schedules.plan import starts_after, starts_between

_LEAP = 3600.0  # a gap or a step back beyond this may be a wrong clock
_SPANS = 4
_SINGLE_ROWS = 100  # more skipped starts at once share one row
_LOOK_BACK = 366 * DAY  # starts missed before this are not enumerated
_CALENDAR_WARNING = 31  # days before a list of closed days runs out


def _span_at(entry: Entry, now: float) -> tuple[float, float] | None:
    return max((span for span in entry.accounted if span[0] - _LEAP <= now), default=None)


def missed(entry: Entry, timing: Timing, now: float) -> Iterator[PlannedStart]:
    span = _span_at(entry, now)
    if span is None or span[1] >= now:
        return iter(())
    return takewhile(lambda start: start.time <= now, starts_after(timing, max(span[1], now - _LOOK_BACK)))


def existing(roster: Roster, name: str, start: PlannedStart) -> Flow | None:
    """The generation that an operator's change of plan has already made for a coming start."""
    for flow in roster.lanes[name].ahead.values():
        generation = flow.generation
        if (generation.origin, generation.planned, generation.params) == (Origin.SCHEDULE, start.time, start.params):
            return flow
    return None


def create(roster: Roster, name: str, start: PlannedStart) -> Flow:
    flow = roster.create(name, Origin.SCHEDULE, start)
    admission.file(roster, flow)
    if start.time > roster.world.now:
        flow.wake_at(start.time, ROOT)
    return flow


class Timetable:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._world = roster.world
        self._next: dict[str, float] = {}
        self._heap: list[tuple[float, str]] = []
        self._seen = self._world.now

    def next_time(self) -> float | None:
        return self._heap[0][0] if self._heap else None

    def tick(self) -> None:
        now, stepped_back = self._world.now, self._world.now < self._seen - _LEAP
        self._seen = now
        if stepped_back:
            for name in list(self._roster.entries):
                self.plan(name)
        while self._heap and self._heap[0][0] <= now:
            time, name = heapq.heappop(self._heap)
            if self._next.get(name) == time:
                self.plan(name)

    def plan(self, name: str, skip_because: str = "") -> None:
        """Account for every start up to now, and note the next."""
        roster, now = self._roster, self._world.now
        self._next.pop(name, None)
        jobnet = roster.in_force(name)
        if jobnet is None or not (jobnet.timing.schedules or roster.entries[name].planned_by):
            return
        entry = roster.edit_entry(name)
        former = roster.graph(entry.planned_by or entry.definition).jobnet.timing
        self._withdraw_false_future(entry)
        starts = list(missed(entry, former, now))
        span = _span_at(entry, now)
        self._mark_accounted(entry, leap=bool(starts) and starts[0].time < now - _LEAP)
        if span and span[1] < now - _LOOK_BACK and (first := next(starts_after(former, span[1]), None)):
            self._skip_ancient(name, first, former)
        if starts:
            self._catch_up(name, jobnet, starts, former, skip_because)
        if former != jobnet.timing:
            self._move_plans(name, jobnet.timing)
        entry.planned_by = entry.definition if jobnet.timing.schedules else ""
        if not entry.planned_by:
            entry.accounted = []
        elif coming := next(starts_after(jobnet.timing, (_span_at(entry, now) or (now, now))[1]), None):
            self._next[name] = coming.time
            heapq.heappush(self._heap, (coming.time, name))
            self._warn_of_calendar(entry, jobnet)

    def _mark_accounted(self, entry: Entry, leap: bool) -> None:
        now, span = self._world.now, _span_at(entry, self._world.now)
        spans = [other for other in entry.accounted if other != span]
        if span is not None:
            spans.append(span if leap else (span[0], max(span[1], now)))
        if span is None or leap:
            spans.append((now, now))
        entry.accounted = sorted(spans)[-_SPANS:] if span else sorted(spans)[:_SPANS]

    def _withdraw_false_future(self, entry: Entry) -> None:
        """The clock is back in a span that it had leapt out of, so the leap was its mistake."""
        now = self._world.now
        true = [span for span in entry.accounted if span[0] - _LEAP <= now]
        if not true or true == entry.accounted:
            return
        entry.accounted = true
        for flow in list(self._roster.lanes[entry.name].active.values()):
            generation = flow.generation
            idle = generation.due and not any(state.attempts for state in flow.states)
            if generation.origin is Origin.SCHEDULE and generation.created > now + _LEAP and idle:
                generation.started = None
                admission.skip(flow, "it was made while the clock was wrong", notify=False)

    def _skip_ancient(self, name: str, first: PlannedStart, timing: Timing) -> None:
        if first.time <= self._world.now - _LOOK_BACK:
            until = local(self._world.now - _LOOK_BACK, timing.timezone)
            reason = f"this and all starts until {until:%Y-%m-%d %H:%M} were missed by over a year"
            admission.skip(create(self._roster, name, first), reason)

    def _catch_up(self, name: str, jobnet: Jobnet, starts: list[PlannedStart], former: Timing, because: str) -> None:
        roster = self._roster
        cause_of = self._causes(name, jobnet, starts, former != jobnet.timing, because)
        taken = self._taken(name, starts)
        fates = [(start, cause_of(start)) for start in starts if not taken(start)]
        kept = [start for start, cause in fates if not cause]
        skipped = [(start, cause) for start, cause in fates if cause]
        skipped += [(start, f"over {MAX_BACKLOG} starts were missed") for start in kept[:-MAX_BACKLOG]]
        del kept[:-MAX_BACKLOG]
        crowd = len(skipped) > _SINGLE_ROWS
        rows = [*(skipped[:1] if crowd else skipped), *((start, "") for start in kept)]
        dates = len({start.date for start in kept})
        flows = []
        for start, cause in sorted(rows, key=lambda row: row[0].time):
            flow = create(roster, name, start)
            if not cause:
                flows.append(flow)
                continue
            if crowd:
                flow.generation.stands_for = len(skipped)
                last = local(skipped[-1][0].time, jobnet.timing.timezone)
                cause = f"{len(skipped)} starts, until {last:%Y-%m-%d %H:%M}: {skipped[-1][1]}"
            tell = not roster.entries[name].paused and (crowd or start is skipped[-1][0])
            admission.skip(flow, cause, notify=tell)
        for flow in flows:
            if dates > MAX_MISSED_DATES and not jobnet.start:
                flow.root.hold = HoldFlag(f"held because {dates} dates were missed", group=True)
            admission.arrive(roster, flow)
        if dates > MAX_MISSED_DATES and not jobnet.start:
            flows[0].generation.failure = reason = f"{dates} dates were missed, and wait for `jobnet release {name}`"
            flows[0].notify("late", ROOT, reason)

    def _causes(
        self, name: str, jobnet: Jobnet, starts: list[PlannedStart], changed: bool, because: str
    ) -> Callable[[PlannedStart], str]:
        paused, policy = self._roster.entries[name].paused, "latest" if jobnet.start else jobnet.catch_up

        def group(start: PlannedStart) -> object:
            return frozenset(start.params.items()), start.date if policy == "daily" else None

        last = {group(start): start for start in starts}
        still = takewhile(lambda s: s.time <= starts[-1].time, starts_after(jobnet.timing, starts[0].time - 1))
        planned = {(start.time, group(start)) for start in still} if changed else set()

        def cause_of(start: PlannedStart) -> str:
            if because or paused:
                return because or f"paused by {paused}"
            if changed and (start.time, group(start)) not in planned:
                return "its schedule was changed before it could start"
            if policy != "all" and last[group(start)] is not start:
                return f"missed, and replaced by a later start, as catch_up is {policy}"
            return admission.missed_window(jobnet.startup_window, start.time, self._world.now)

        return cause_of

    def _taken(self, name: str, starts: list[PlannedStart]) -> Callable[[PlannedStart], bool]:
        """A start is keyed by jobnet, instant and parameters, so none gets two generations."""
        stored = self._roster.history.planned_between(name, starts[0].time, starts[-1].time)
        known = [*stored, *(flow.generation for flow in self._roster.lanes[name].active.values())]
        keys = {
            (generation.planned, frozenset(generation.params.items()))
            for generation in known
            if generation.origin is Origin.SCHEDULE
            and (generation.root.status is not Status.SKIPPED or generation.steered)
        }
        return lambda start: (start.time, frozenset(start.params.items())) in keys

    def _move_plans(self, name: str, timing: Timing) -> None:
        """What an operator arranged for a coming start stays with its business date."""
        now = self._world.now
        for flow in list(self._roster.lanes[name].ahead.values()):
            generation = flow.generation
            if generation.origin is not Origin.SCHEDULE or generation.planned <= now:
                continue
            same_time = islice(starts_after(timing, generation.planned - 1), len(timing.schedules))
            options = [start for start in same_time if start.time == generation.planned]
            options += starts_between(timing, generation.date, generation.date)
            for start in options:
                free = existing(self._roster, name, start) in (None, flow)
                if start.time > now and start.params == generation.params and free:
                    flow.edit_generation().planned = start.time
                    generation.date, generation.nominal_date = start.date, start.nominal_date
                    flow.wake_at(start.time, ROOT)
                    arm(flow)
                    break
            else:
                generation.steered = False
                admission.skip(flow, "it is no longer in the schedule", notify=False)

    def _warn_of_calendar(self, entry: Entry, jobnet: Jobnet) -> None:
        calendar = jobnet.timing.calendar
        last, today = calendar.listed_until, business_date(self._world.now, jobnet.timing)
        if last is None or entry.calendar_warned == last:
            return
        # Such lists go by the year, and the last closed day of a year may be weeks before its end.
        if (last.replace(month=12, day=31) - today).days < _CALENDAR_WARNING:
            entry.calendar_warned = last
            reason = f"the closed_file of calendar {calendar.name} lists no date after {last}"
            self._world.notify("error", entry.name, reason, jobnet.notify)
