"""`wait_jobnet`: judges by the ledger whether the work that a unit waits for has been done.

A judgment has three steps. The key `dates` gives the business dates. Each date gives its *items*:
the planned starts, and the work that no schedule planned. Then each item is looked up: it is done,
it is lacking, or it is excused, since it was skipped on purpose or never was due.

A date may have thousands of items. But one that is lacking is enough to go on waiting, and
`still_lacking` tells that without the others. `waiters` makes use of it.
"""

from collections.abc import Iterator
from datetime import date, timedelta
from enum import Enum, auto
from typing import NamedTuple

from engine.core.triggers.registry import Registry
from engine.core.triggers.work import DateWork, day_plan
from engine.model.events import Prerequisite
from engine.model.ledger import Work, WorkKind
from engine.model.limits import LEDGER_DAYS
from engine.model.reasons import NO_REASON, Because, Reason, joined
from engine.model.state import Generation
from engine.model.status import ENDED_WELL, Status
from engine.model.target import Target
from engine.model.timing import PlannedStart
from engine.schedules.clock import business_date, local

_ONE_DAY = timedelta(days=1)


class Item(NamedTuple):
    """Something to wait for. With neither a start nor work, it is a date that needs some work."""

    day: date
    start: PlannedStart | None = None
    work: Work | None = None

    @property
    def time(self) -> float:
        if self.start:
            return self.start.time
        return (self.work.planned or self.work.created) if self.work else 0.0


class Standing(Enum):
    DONE = auto()
    LACKING = auto()
    EXCUSED = auto()


class Finding(NamedTuple):
    """How one item stands."""

    item: Item
    standing: Standing
    generation: Generation | None = None  # the one that decides it, if that is still kept
    status: Status | None = None  # of that generation, or of the unit that is waited for
    number: int = 0


class Verdict(NamedTuple):
    status: Status  # succeeded or bypassed; or running, while something is lacking
    reason: Reason
    lacking: list[Finding]


def judge(registry: Registry, wanted: Prerequisite, waiter: Generation) -> Verdict:
    return Inquiry(registry, wanted, waiter).verdict()


class Awaited(NamedTuple):
    """What one generation waits for on one date of the other jobnet."""

    work: frozenset[int]  # the ids of what the ledger has
    times: frozenset[float]  # of the planned starts

    def includes(self, generation: Generation) -> bool:
        if generation.work:
            return generation.work in self.work
        # One that no schedule planned will count as soon as its time has come.
        return not generation.scheduled or generation.planned in self.times


def awaited_on(
    registry: Registry, wanted: Prerequisite, waiter: Generation, day: date
) -> Awaited | None:
    """None if that date does not count. The waiter may be a sketch."""
    return Inquiry(registry, wanted, waiter).awaited_on(day)


class Inquiry:
    """One look at what one generation waits for."""

    def __init__(self, registry: Registry, wanted: Prerequisite, waiter: Generation) -> None:
        self._registry = registry
        self._wanted = wanted
        self._waiter = waiter
        self._name = registry.present_name(wanted.jobnet)

    def verdict(self) -> Verdict:
        if self._wanted.match == "set":
            return self._verdict_in_set()
        state = self._registry.jobnets.get(self._name)
        if state is None or not state.definition:
            return self._summary([Finding(Item(self._waiter.date), Standing.LACKING)])
        dates = self._dates()
        if dates is None:
            return Verdict(Status.BYPASSED, self._why_no_date(), [])
        items = [item for day in dates for item in self._items_on(day)]
        findings = [self.look_up(item) for item in sorted(items, key=_age_order)]
        counted = [finding for finding in findings if finding.standing is not Standing.EXCUSED]
        if not counted:
            return Verdict(Status.BYPASSED, Because.NOTHING_TO_WAIT_FOR(jobnet=self._name), [])
        return self._summary(counted[-1:] if self._wanted.starts == "last" else counted)

    def awaited_on(self, day: date) -> Awaited | None:
        dates = self._dates() or []
        if day not in dates:
            return None
        items = sorted(self._items_on(day), key=_age_order)
        if self._wanted.starts == "last":
            if any(any(self._items_on(later)) for later in dates if later > day):
                return None
            items = items[-1:]
        return Awaited(
            work=frozenset(item.work.id for item in items if item.work),
            times=frozenset(item.start.time for item in items if item.start),
        )

    # Which dates.

    @property
    def _has_schedules(self) -> bool:
        return bool(self._registry.outline(self._name).timing.schedules)

    def _is_planned(self, day: date) -> bool:
        return day_plan(self._registry.last_good(self._name), day).is_planned

    def _date_of(self, instant: float) -> date:
        return business_date(instant, self._registry.outline(self._name).timing)

    def _dates(self) -> list[date] | None:
        """None if the other jobnet has never had the date that is asked for."""
        today = self._waiter.date
        match self._wanted.dates:
            case "same" if not self._has_schedules or self._is_planned(today) or self._ran(today):
                return [today]
            case "same" | "previous":
                last = self._last_date_before(today)
                return None if last is None else [last]
            case "month":
                count = today.day
            case days:
                count = days
        return [today - back * _ONE_DAY for back in reversed(range(count))]

    def _ran(self, day: date) -> bool:
        """A start that was skipped because its day has left the plan is as good as none."""
        work = self._registry.ledger.on_date(self._name, day)
        items = (Item(day, work=record) for record in work if record.kind is not WorkKind.SPAN)
        return any(self.look_up(item).standing is not Standing.EXCUSED for item in items)

    def _last_date_before(self, today: date) -> date | None:
        """The last with work, or a later one that was planned and is not yet accounted for."""
        with_work = self._registry.ledger.last_date(self._name, today)
        if not self._has_schedules:
            return with_work
        planned_since = self._registry.jobnets[self._name].planned_since
        earliest = max(self._date_of(planned_since) - _ONE_DAY, today - LEDGER_DAYS * _ONE_DAY)
        day = today - _ONE_DAY
        while day >= earliest and (with_work is None or day > with_work):
            if self._is_planned(day) and any(self._items_on(day)):
                return day
            day -= _ONE_DAY
        return with_work

    def _why_no_date(self) -> Reason:
        if self._wanted.dates == "previous":
            return Because.NO_PREVIOUS_DATE(jobnet=self._name, date=str(self._waiter.date))
        return Because.NO_EARLIER_DATE(jobnet=self._name, date=str(self._waiter.date))

    # Which items.

    def _items_on(self, day: date) -> Iterator[Item]:
        date_work = DateWork(self._registry, self._name, day)
        recorded = self._registry.ledger.on_date(self._name, day)
        unplanned = {work.id: work for work in recorded if work.kind is not WorkKind.SPAN}
        starts = date_work.plan.starts
        own_time = self._waiter.stands_in_for or self._waiter.planned
        has_earlier = bool(starts) and starts[0].time <= own_time
        for start in starts:
            work = date_work.of_planned(start.time, start.params)
            if work:
                unplanned.pop(work.id, None)
            if has_earlier and start.time > own_time:
                continue
            work = work or date_work.span_around(start.time, start.params)
            if work or not self._was_never_due(date_work, start, bool(recorded)):
                yield Item(day, start, work)
        yield from (Item(day, work=work) for work in unplanned.values())
        needs_some_work = date_work.plan.is_planned or not self._has_schedules
        if needs_some_work and not starts and not self._has_counted_work(day, unplanned):
            if day == self._waiter.date or day >= self._first_known_date():
                yield Item(day)

    def _has_counted_work(self, day: date, work: dict[int, Work]) -> bool:
        """Without a plan to go by, only work that was skipped on an earlier date settles a date."""
        if day != self._waiter.date:
            return bool(work)
        findings = (self.look_up(Item(day, work=record)) for record in work.values())
        return any(finding.standing is not Standing.EXCUSED for finding in findings)

    def _first_known_date(self) -> date:
        state = self._registry.jobnets[self._name]
        known_since = self._date_of(max(state.known_since, state.planned_since))
        return max(known_since, state.ledger_from or known_since)

    def _was_never_due(self, date_work: DateWork, start: PlannedStart, has_work: bool) -> bool:
        """Whether a start without a record is from before the schedule, or the ledger, began."""
        state = self._registry.jobnets[self._name]
        is_earlier_date = start.date < self._waiter.date
        if is_earlier_date and state.ledger_from and start.date < state.ledger_from:
            return True
        if start.time > state.planned_since:
            return False
        if date_work.has_work_on_other_terms():  # an edit has added it to a date that was served
            return True
        began_that_day = start.date >= self._date_of(state.planned_since)
        return is_earlier_date and (began_that_day or not has_work)

    # How an item stands.

    def look_up(self, item: Item) -> Finding:
        work = item.work
        if work is None:
            return Finding(item, Standing.LACKING)
        if work.kind is WorkKind.SPAN:
            return self._of_skipped(item, work)
        if self._registry.by_work.has(work.id):
            active = [flow.generation for flow in self._registry.by_work.get(work.id)]
            return self._of_generation(item, max(active, key=lambda other: other.number))
        if work.last is None:  # its generation was lost with the state that a restore replaced
            return Finding(item, Standing.LACKING if item.start else Standing.EXCUSED)
        if work.last.status in ENDED_WELL and not self._wanted.unit:
            return Finding(item, Standing.DONE, None, work.last.status, work.last.number)
        return self._of_ended(item, work)

    def _of_ended(self, item: Item, work: Work) -> Finding:
        assert work.last
        if work.last.status is Status.SKIPPED:
            return self._of_skipped(item, work)
        generation = self._registry.generation(work.last.generation)
        finding = Finding(item, Standing.LACKING, None, work.last.status, work.last.number)
        if generation:
            finding = self._of_generation(item, generation)
        elif work.last.status in ENDED_WELL:
            return finding._replace(standing=Standing.DONE)
        is_open_problem = generation is not None and generation.problem is not None
        if finding.standing is Standing.DONE or is_open_problem or work.last.status in ENDED_WELL:
            return finding
        # Its failure has been acknowledged.
        if work.success:
            return Finding(item, Standing.DONE, None, work.success.status, work.success.number)
        return finding if item.start else finding._replace(standing=Standing.EXCUSED)

    def _of_skipped(self, item: Item, work: Work) -> Finding:
        """It is lacking while any of its generations is a problem, and not only the last."""
        ids = [work.last.generation if work.last else 0, work.dropped_in]
        ids += (stored.id for stored in self._registry.history.problems_of_work(work.id))
        kept = [found for found in map(self._registry.generation, filter(bool, ids)) if found]
        for generation in kept:
            if generation.problem:
                number = generation.number
                return Finding(item, Standing.LACKING, generation, Status.SKIPPED, number)
        if kept and kept[0].root.reason.has_code(Because.BACKFILL_STOPPED):
            return Finding(item, Standing.LACKING)  # somebody asked for it, and nobody gave it up
        return Finding(item, Standing.EXCUSED)

    def _of_generation(self, item: Item, generation: Generation) -> Finding:
        status: Status | None = generation.root.status
        if self._wanted.unit:
            flow = self._registry.flow_of(generation)
            unit = flow.graph.by_path.get(self._wanted.unit)
            status = None if unit is None else flow.states[unit].status
        standing = Standing.DONE if status in ENDED_WELL else Standing.LACKING
        return Finding(item, standing, generation, status, generation.number)

    def still_lacking(self, known: Item, changed: list[Work]) -> Item | None:
        """An item that keeps the unit waiting, given one that did, and the work that has changed.

        None if only a full judgment can tell.
        """
        item = self._refreshed(known)
        if item is None:
            return None
        newest = self._newest(item, changed)
        if newest.day != item.day and self._wanted.dates in ("same", "previous"):
            return None  # that may be the date to wait for now
        finding = self.look_up(item)
        is_lacking = finding.standing is Standing.LACKING
        is_under_way = finding.generation is not None and not finding.generation.has_ended
        only_last_counts = self._wanted.starts == "last"
        # In a queue that never runs dry, the newest work is that which stays lacking the longest.
        if newest is not item and (only_last_counts or is_under_way or not is_lacking):
            if newest.day == item.day and self._is_unplanned_and_lacking(newest):
                return newest
            if only_last_counts:
                return None
        return item if is_lacking else None

    def _newest(self, item: Item, changed: list[Work]) -> Item:
        """Of an item, and of that work whose date may count."""
        last_day = self._waiter.date
        if self._wanted.dates == "previous":
            last_day -= _ONE_DAY
        others = (Item(work.date, work=work) for work in changed if work.date <= last_day)
        return max([item, *others], key=_age_order)

    def _is_unplanned_and_lacking(self, item: Item) -> bool:
        """Work that no planned start can stand for is an item by itself."""
        assert item.work
        kinds = [WorkKind.OCCURRENCE, WorkKind.INITIATED]
        if not day_plan(self._registry.last_good(self._name), item.day).starts:
            kinds.append(WorkKind.HAND)
        return item.work.kind in kinds and self.look_up(item).standing is Standing.LACKING

    def _refreshed(self, item: Item) -> Item | None:
        """The item with its record as it is now. None if only a full judgment can tell."""
        if item.start:
            date_work = DateWork(self._registry, self._name, item.day)
            if item.start.time not in date_work.plan.times_with(item.start.params):
                return None
            work = date_work.of_planned(item.start.time, item.start.params)
            return item._replace(work=work or date_work.span_around(item.time, item.start.params))
        if item.work:
            return item._replace(work=self._registry.ledger.work(item.work.id))
        return None

    def _verdict_in_set(self) -> Verdict:
        job_set = self._waiter.set
        changed = self._registry.world.changes.generations.values()
        stored = self._registry.history.in_set(job_set.id, self._name)
        members = [
            self._registry.generation(member.id) or member
            for member in (*changed, *stored)
            if member.jobnet == self._name and member.set.first == job_set.first
        ]
        counted = [member for member in members if member.root.status is not Status.SKIPPED]
        if not counted:
            return Verdict(Status.RUNNING, Because.NOT_RUN_IN_SET(set=job_set.id), [])
        newest = max(counted, key=lambda member: member.number)
        return self._summary([self._of_generation(Item(newest.date), newest)])

    # In words.

    def _summary(self, findings: list[Finding]) -> Verdict:
        lacking = [finding for finding in findings if finding.standing is Standing.LACKING]
        status = Status.RUNNING if lacking else Status.SUCCEEDED
        if len(findings) == 1:
            return Verdict(status, self._describe_only(findings[0]), lacking)
        done = len(findings) - len(lacking)
        reason = Because.SOME_STARTS(done=done, count=len(findings), jobnet=self._name)
        if lacking:
            # A failure says more than a start that is still to come.
            first = next((finding for finding in lacking if finding.status), lacking[0])
            more = Because.MORE_LACKING(count=len(lacking) - 1) if lacking[1:] else NO_REASON
            reason = joined(reason, self._describe_one_of_many(first), more)
        return Verdict(status, reason, lacking)

    def _describe_only(self, finding: Finding) -> Reason:
        if not finding.number:
            return Because.NO_GENERATION_YET(date=str(finding.item.day))
        generation = Target(self._name, finding.number)
        if finding.status is None:
            return Because.NO_SUCH_UNIT(generation=str(generation), unit=self._wanted.unit)
        target = generation._replace(unit=self._wanted.unit)
        return Because.PREREQUISITE_IS(target=str(target), status=finding.status.value)

    def _describe_one_of_many(self, finding: Finding) -> Reason:
        item = finding.item
        words = [] if item.day == self._waiter.date else [str(item.day)]
        if item.start:
            timezone = self._registry.outline(self._name).timing.timezone
            words.append(f"{local(item.start.time, timezone):%H:%M}")
        elif finding.number:
            words.append(str(Target(self._name, finding.number)))
        params = item.start.params if item.start else item.work.params if item.work else {}
        words += (f"{name}={value}" for name, value in params.items())
        label = " ".join(words) or str(item.day)
        if finding.status is None:
            return Because.START_NOT_RUN(start=label)
        return Because.START_IS(start=label, status=finding.status.value)


def _age_order(item: Item) -> tuple[date, float, int]:
    return item.day, item.time, item.work.id if item.work else 0
