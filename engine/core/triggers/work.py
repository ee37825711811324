"""Decides which piece of work a start is, so that the ledger can say whether it has been done.

A piece of work is a jobnet, a business date and the parameters that differ from their defaults.
Beyond that it is told from others by its planned time, by the occurrence that met a start
condition, or by the work that initiated it.

The hard part is that files are edited. To move a start from 09:00 to 18:00, to shift it off a new
holiday or to change a default must not make work new that has been done. So each record has a
checksum of the *terms* under which it was made: the date's plan, and the defaults. Under the same
terms, a start is looked up exactly. Records made under other terms are *inherited* by today's
starts: by the start with the same time if there is one, else by the start in the same position of
the day, else by the nearest.
"""

import zlib
from collections.abc import Iterator
from datetime import date
from functools import cached_property, lru_cache

from engine.core.flow.flow import Flow
from engine.core.flow.graph import Graph
from engine.core.triggers.registry import Registry
from engine.model.codec import encode
from engine.model.durations import DAY, TimeOfDay
from engine.model.jobnet import Jobnet
from engine.model.ledger import Work, WorkKind
from engine.model.state import Generation
from engine.model.timing import ENTRY_NODE, PlannedStart
from engine.schedules.clock import instant_of, local
from engine.schedules.plan import starts_between

_ParamsKey = frozenset[tuple[str, str]]
_NO_TERMS = 0  # a record with these is never looked up exactly


def distinguishing(jobnet: Jobnet, given: dict[str, str]) -> dict[str, str]:
    """The parameters that make work differ from that with all its defaults."""
    given = _without_node(given)
    return {name: value for name, value in given.items() if jobnet.params.get(name) != value}


def _without_node(given: dict[str, str]) -> dict[str, str]:
    """Where an order enters its chain makes no new work, just as with `start --at`."""
    return {name: value for name, value in given.items() if name != ENTRY_NODE}


class DayPlan:
    """The starts that a definition plans for one business date."""

    def __init__(self, jobnet: Jobnet, day: date) -> None:
        self._jobnet = jobnet
        self._day = day
        planned = list(starts_between(jobnet.timing, day, day)) if jobnet.timing.schedules else []
        self.is_planned = bool(planned)
        # Under a start condition, a schedule plans when to monitor, and that is no work.
        self.starts = [] if jobnet.start else planned
        self._times: dict[_ParamsKey, dict[float, int]] = {}
        for start in self.starts:
            times = self._times.setdefault(self._key(start.params), {})
            times.setdefault(start.time, len(times))
        plan = [(start.time, start.params) for start in self.starts]
        facts = (sorted(jobnet.params.items()), plan)
        self.terms = zlib.crc32(encode(facts).encode()) + 1

    def _key(self, given: dict[str, str]) -> _ParamsKey:
        return frozenset(distinguishing(self._jobnet, given).items())

    def times_with(self, given: dict[str, str]) -> dict[float, int]:
        """The times of the starts with these parameters, each with its position among them."""
        return self._times.get(self._key(given), {})

    def starts_with(self, given: dict[str, str]) -> list[PlannedStart]:
        wanted = self._key(given)
        return [start for start in self.starts if self._key(start.params) == wanted]

    def is_at(self, instant: float, time: TimeOfDay) -> bool:
        """Whether an operator who names that time of this date means this instant."""
        timezone = self._jobnet.timing.timezone
        if instant == instant_of(self._day, time, timezone):
            return True
        wall = local(instant, timezone)  # under a `base_time`, 03:00 may lie on the next day
        return (wall.hour * 60 + wall.minute) * 60 + wall.second == time.seconds


@lru_cache(maxsize=128)
def day_plan(graph: Graph, day: date) -> DayPlan:
    return DayPlan(graph.jobnet, day)


class DateWork:
    """The work of one jobnet on one business date, as its last good definition sees it."""

    def __init__(self, registry: Registry, name: str, day: date) -> None:
        self._registry = registry
        self._ledger = registry.ledger
        self._name = name
        self._day = day
        self._graph = registry.last_good(name)
        self._jobnet = self._graph.jobnet
        self._inherited: dict[_ParamsKey, dict[float, Work]] = {}
        self.timezone = self._jobnet.timing.timezone
        self.plan = day_plan(self._graph, day)

    # Finding a start's record.

    def of_planned(self, time: float, given: dict[str, str]) -> Work | None:
        """The record of the planned start with this time and these parameters, if it has one."""
        if exact := self._exactly(given, WorkKind.PLANNED, time):
            return exact[0]
        key = frozenset(given.items())
        if key not in self._inherited:
            self._inherited[key] = self._inherit(given)
        return self._inherited[key].get(time)

    def span_around(self, time: float, given: dict[str, str]) -> Work | None:
        """The record that a planned start shares with others that were skipped with it."""
        for span in self._spans:
            if span.planned <= time <= span.until and self._likeness(span, given) is not None:
                return span
        return None

    def of_unplanned_hand(self, given: dict[str, str]) -> Work | None:
        """The record of a start by hand that names no planned start.

        It is other work with its parameters, where there is no doubt which: an occurrence that
        passed those very values, an earlier start by hand, or the date's only work.
        """
        if distinguishing(self._jobnet, given):
            if triggered := self._alike(given, WorkKind.OCCURRENCE):
                return triggered[0]
        if by_hand := self._alike(given, WorkKind.HAND):
            return by_hand[0]
        if self.plan.times_with(given):
            return None
        others = self._alike(given, WorkKind.INITIATED) + self._alike(given, WorkKind.PLANNED)
        return others[0] if len(others) == 1 else None

    def of_initiated(self, initiators: list[Work], elsewhere: str = "") -> Work | None:
        """The record of what one of these initiated before, or else of a start by hand.

        `elsewhere` names the work that began the set, if another engine initiates this.
        """
        for earlier in self._alike({}, WorkKind.INITIATED) if elsewhere else ():
            if earlier.initiated_from == elsewhere:
                return earlier
        for initiator in initiators:
            if work := self._ledger.first_of(self._name, initiator.initiated):
                return work
        by_hand = self._alike({}, WorkKind.HAND)
        return by_hand[0] if by_hand else None

    @cached_property
    def _spans(self) -> list[Work]:
        return self._ledger.spans_on(self._name, self._day)

    @cached_property
    def _on_other_terms(self) -> list[Work]:
        return self._ledger.on_other_terms(self._name, self._day, self.plan.terms)

    def has_work_on_other_terms(self) -> bool:
        return any(work.kind is not WorkKind.SPAN for work in self._on_other_terms)

    def _exactly(self, given: dict[str, str], kind: WorkKind, time: float = 0.0) -> list[Work]:
        params = distinguishing(self._jobnet, given)
        found = self._ledger.like(self._name, self._day, params, kind, time)
        return [work for work in found if work.terms == self.plan.terms]

    def _alike(self, given: dict[str, str], kind: WorkKind) -> list[Work]:
        older = [work for work in self._on_other_terms if work.kind is kind]
        return self._exactly(given, kind) + self._best_first(older, given)

    def _best_first(self, records: list[Work], given: dict[str, str]) -> list[Work]:
        """Those that have these parameters. Among equals, the newest is first."""
        ranked = []
        for work in records:
            rank = self._likeness(work, given)
            if rank is not None:
                ranked.append((rank, -work.id, work))
        return [work for _, _, work in sorted(ranked, key=lambda entry: entry[:2])]

    def _likeness(self, work: Work, given: dict[str, str]) -> int | None:
        """How surely a record from before an edit has these parameters. 0 is best, None is not."""
        defaults = self._jobnet.params
        given = _without_node(given)
        theirs = {name: value for name, value in work.given.items() if name in defaults}
        if theirs == given:
            return 0
        if defaults | theirs == defaults | given:
            return 1
        contradicts = any(theirs.get(name, value) != value for name, value in given.items())
        differed = {name: value for name, value in work.params.items() if name in defaults}
        if differed == distinguishing(self._jobnet, given) and not contradicts:
            return 2
        return None

    # Inheriting.

    def _inherit(self, given: dict[str, str]) -> dict[float, Work]:
        """Give the records from before an edit to today's starts, by their times."""
        times = self.plan.times_with(given)
        inherited: dict[float, Work] = {}
        orphans = []
        for work in self._best_first([*self._on_other_terms, *self._moved_here()], given):
            is_planned = work.kind is WorkKind.PLANNED
            if is_planned and (work.planned in times or not times):
                inherited.setdefault(work.planned, work)
            elif is_planned or (work.kind is WorkKind.HAND and len(times) == 1):
                orphans.append(work)
        if not orphans:
            return inherited
        free = [
            time
            for time in times
            if time not in inherited and not self._exactly(given, WorkKind.PLANNED, time)
        ]
        # Of two that have the same heir, one that has run counts, and not one that was skipped.
        for orphan in sorted(orphans, key=lambda work: (not _has_run(work), work.planned)):
            if free:
                inherited.setdefault(self._heir(orphan, list(times), free), orphan)
        return inherited

    def _heir(self, orphan: Work, times: list[float], free: list[float]) -> float:
        if orphan.starts == len(times) and times[orphan.position] in free:
            return times[orphan.position]
        on_this_day = orphan.planned + (self._day - orphan.date).days * DAY
        return min(free, key=lambda time: abs(time - on_this_day))

    def _moved_here(self) -> Iterator[Work]:
        """Work of the same nominal date, whose own business date no longer plans it."""
        for nominal in {start.nominal_date for start in self.plan.starts}:
            candidates = self._ledger.moved_from(self._name, nominal)
            if nominal != self._day:
                candidates += self._ledger.on_date(self._name, nominal)
            for work in candidates:
                is_elsewhere = work.date != self._day and work.nominal_date == nominal
                if is_elsewhere and work.kind is WorkKind.PLANNED and not self._is_planned(work):
                    yield work

    def _is_planned(self, work: Work) -> bool:
        """Whether a start of its own date still stands for it, at that time or at another."""
        starts = day_plan(self._graph, work.date).starts_with(work.given)
        same_nominal = [start for start in starts if start.nominal_date == work.nominal_date]
        return bool(same_nominal)

    # Making a generation a piece of work.

    def bind_planned(self, flow: Flow, time: float) -> None:
        given = flow.generation.params
        work = self.of_planned(time, given)
        if work is None:
            work = self._new(flow, WorkKind.PLANNED, given, time)
            if span := self.span_around(time, given):
                work.dropped_in = span.dropped_in
        times = self.plan.times_with(given)
        work.kind = WorkKind.PLANNED
        work.planned = time
        work.position = times.get(time, 0)
        work.starts = len(times)
        self._bind(flow, work, given)
        if work.date != self._day or time not in times:
            work.terms = _NO_TERMS

    def bind_unplanned_hand(self, flow: Flow) -> None:
        given = flow.generation.params
        if work := self.of_unplanned_hand(given):
            attach(self._registry, flow, work)
        else:
            self._bind(flow, self._new(flow, WorkKind.HAND, given), given)

    def bind_occurrence(self, flow: Flow) -> None:
        given = flow.generation.params | flow.generation.passed
        self._bind(flow, self._new(flow, WorkKind.OCCURRENCE, given), given)

    def bind_initiated(self, flow: Flow, initiators: list[Work], elsewhere: str = "") -> None:
        work = self.of_initiated(initiators, elsewhere) or self._new(flow, WorkKind.INITIATED, {})
        work.initiated_from = elsewhere or work.initiated_from
        work.kind = WorkKind.INITIATED
        work.set_began_with = flow.generation.set.start_work
        self._bind(flow, work, {})

    def _new(self, flow: Flow, kind: WorkKind, given: dict[str, str], time: float = 0.0) -> Work:
        generation = flow.generation
        start = PlannedStart(time, self._day, generation.nominal_date, given)
        return _add_record(self._registry, generation.id, self._name, kind, start)

    def _bind(self, flow: Flow, work: Work, given: dict[str, str]) -> None:
        """From now on the record is one of today's terms, and is found exactly."""
        work.given = dict(given)
        work.params = distinguishing(self._jobnet, given)
        work.terms = self.plan.terms
        self._ledger.save(work)
        attach(self._registry, flow, work)


def _add_record(
    registry: Registry, work_id: int, name: str, kind: WorkKind, start: PlannedStart
) -> Work:
    work = Work(
        id=work_id,
        jobnet=name,
        kind=kind,
        date=start.date,
        nominal_date=start.nominal_date,
        created=registry.world.now,
        changed=registry.world.now,
        given=dict(start.params),
        params=distinguishing(registry.last_good(name).jobnet, start.params),
        planned=start.time,
    )
    registry.ledger.add(work)
    return work


def record_span(registry: Registry, starts: list[PlannedStart], row: Generation) -> None:
    """Make one record for starts with the same date and parameters that share a skipped row."""
    span_id = registry.records.take_ids(1)
    span = _add_record(registry, span_id, row.jobnet, WorkKind.SPAN, starts[0])
    span.until = starts[-1].time
    span.dropped_in = row.id


def _has_run(work: Work) -> bool:
    return work.last is None or work.last.started is not None


def attach(registry: Registry, flow: Flow, work: Work) -> None:
    generation = flow.edit_generation()
    generation.work = work.id
    if generation.set.start == generation.id:
        # A member that is run again by hand must find what the other members have initiated.
        generation.set.start_work = work.set_began_with or work.id
    registry.register(flow)


def bind_scheduled(registry: Registry, flow: Flow) -> None:
    """Make a generation of the schedule, or of a backfill, the work of its planned start."""
    generation = flow.generation
    if not generation.work and not flow.graph.jobnet.start:
        DateWork(registry, generation.jobnet, generation.date).bind_planned(
            flow, generation.planned
        )
