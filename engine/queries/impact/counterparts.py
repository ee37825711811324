"""Finds the generations at the far end of a link, for one generation at its near end.

A generation that does not exist yet is a sketch: of a planned start, or else *assumed*, if nothing
says when it will come. Each jobnet gets one sketch at most, so that the dates of a jobnet which
waits for its own previous one do not go on for ever.

Between two pollers, each of a day's generations may wait for each of the other's. So what is looked
up is kept, and the search has a bound, past which the answer says that it is incomplete.
"""

from collections.abc import Iterator
from datetime import date
from functools import cache
from typing import assert_never

from engine.core.commands import targets
from engine.core.flow.flow import Flow
from engine.core.triggers import prerequisites, timetable
from engine.core.triggers.prerequisites import Awaited
from engine.core.triggers.work import day_plan
from engine.model.events import Events, Prerequisite
from engine.model.jobnet import Initiation
from engine.model.state import Generation, Origin
from engine.model.status import SUCCESSFUL, Status
from engine.model.timing import PlannedStart
from engine.model.unit_state import UnitId, UnitState
from engine.queries.impact.links import Link
from engine.queries.snapshot import Snapshot
from engine.schedules.days import ONE_DAY

_DAYS_AHEAD = 31  # in which a generation that waits for a month, or a last date, is looked for
_MOST_COMPARISONS = 200_000  # of a generation with one that may wait for it
_MOST_LOOK_UPS = 100_000  # of starts in the ledger
_DELIVERY = 60.0  # seconds within which an event has the effect that it is going to have


def is_assumed(flow: Flow) -> bool:
    return not flow.generation.number and not flow.generation.scheduled


class Counterparts:
    def __init__(self, snapshot: Snapshot) -> None:
        self._registry = snapshot.registry
        self._reader = snapshot.reader
        self._sketches: dict[str, Flow] = {}
        self._in_set = cache(self._reader.in_set)
        self._stored_on = cache(self._read_date)
        self._awaited: dict[object, Awaited | None] = {}
        self._comparisons = 0
        self._look_ups = 0

    @property
    def has_given_up(self) -> bool:
        return self._comparisons > _MOST_COMPARISONS or self._look_ups > _MOST_LOOK_UPS

    def adopt(self, flow: Flow) -> None:
        """Take note of the generation at which a walk begins, which may be a sketch too."""
        if not flow.generation.number:
            self._sketches[flow.generation.jobnet] = flow

    def of(self, link: Link, flow: Flow, unit: UnitId) -> list[Flow]:
        name = link.target.jobnet
        match link.key:
            case Prerequisite(match="set"):
                return self._members(name, flow)
            case Prerequisite():
                return self._waiting_for_date(name, link.key, flow.generation)
            case Initiation():
                return self._initiated(link.key, flow)
            case Events() if link.target.unit:
                return self._waiting_for_event(link, link.key, flow, flow.states[unit])
            case Events():
                return self._started_by_event(name, flow, flow.states[unit])
            case _:
                assert_never(link.key)

    def behind(self, flow: Flow) -> list[Flow]:
        """The generations of its own jobnet that cannot start because of it."""
        generation = flow.generation
        queue = self._registry.queues[generation.jobnet]
        if generation.number in self._registry.jobnets[generation.jobnet].unmended.values():
            waiting = [*queue.behind_failure.values(), *queue.queued.values()]
            coming = targets.coming(self._registry, generation.jobnet)
            if coming and not waiting:
                waiting = [coming] if coming.generation.number else self._only_sketch(coming)
            return waiting
        return list(queue.queued.values()) if generation.id in queue.running else []

    # Sketches.

    def _only_sketch(self, sketch: Flow) -> list[Flow]:
        first = self._sketches.setdefault(sketch.generation.jobnet, sketch)
        return [first] if first.generation.date == sketch.generation.date else []

    def _assumed(self, name: str, day: date) -> list[Flow]:
        start = PlannedStart(self._registry.world.now, day, day)
        return self._only_sketch(self._registry.sketch(name, Origin.HAND, start))

    def _flows(self, generations: list[Generation]) -> list[Flow]:
        return [self._registry.flow_of(other) for other in generations if _is_work(other)]

    # `wait_jobnet`.

    def _waiting_for_date(self, name: str, wanted: Prerequisite, done: Generation) -> list[Flow]:
        """The dates that wait for one date follow each other, so the search ends at a gap."""
        first_day = done.date + ONE_DAY if wanted.dates == "previous" else done.date
        days = wanted.dates if isinstance(wanted.dates, int) else _DAYS_AHEAD
        found: list[Flow] = []
        has_first_day = False
        for day in (first_day + offset * ONE_DAY for offset in range(days)):
            if self.has_given_up:
                return found
            stored = self._stored_on(name, day)
            waiting = [other for other in stored if self._waits(wanted, other, done)]
            found += self._flows(waiting)
            has_candidates = bool(stored)
            for sketch in self._planned_on(name, day):
                has_candidates = True
                if self._waits(wanted, sketch.generation, done):
                    return found + self._only_sketch(sketch)
            if day == first_day:
                has_first_day = has_candidates
            elif has_candidates and not waiting:
                break
        if found or has_first_day:
            return found
        return self._assumed(name, first_day)

    def _waits(self, wanted: Prerequisite, waiter: Generation, done: Generation) -> bool:
        if self.has_given_up:
            return False
        self._comparisons += 1
        key = (wanted, waiter.jobnet, waiter.number, waiter.planned, done.date)
        if key not in self._awaited:
            self._awaited[key] = prerequisites.awaited_on(self._registry, wanted, waiter, done.date)
            self._look_ups += len(day_plan(self._registry.last_good(done.jobnet), done.date).starts)
        awaited = self._awaited[key]
        return awaited is not None and awaited.includes(done)

    def _read_date(self, name: str, day: date) -> list[Generation]:
        return [other for other in self._reader.on_date(name, day) if _is_work(other)]

    def _planned_on(self, name: str, day: date) -> Iterator[Flow]:
        if self._registry.world.settings.triggers:
            for start in timetable.unmade_on(self._registry, name, day):
                self._look_ups += 1
                yield self._registry.sketch(name, Origin.SCHEDULE, start)

    # Sets.

    def _of_set(self, name: str, generation: Generation) -> list[Generation]:
        if not generation.number:
            return []
        return [member for member in self._in_set(generation.set.id) if member.jobnet == name]

    def _members(self, name: str, flow: Flow) -> list[Flow]:
        generation = flow.generation
        members = self._of_set(name, generation)
        own = [member for member in members if member.set.first == generation.set.first]
        return self._flows(own) or self._assumed(name, generation.date)

    def _initiated(self, initiation: Initiation, flow: Flow) -> list[Flow]:
        """What only a failure initiates is a kind of recovery, and waits for no result."""
        generation = flow.generation
        if generation.no_initiates or SUCCESSFUL.isdisjoint(initiation.on):
            return []
        members = self._of_set(initiation.jobnet, generation)
        own = [member for member in members if member.set.start == generation.set.start]
        return self._flows(own) or self._assumed(initiation.jobnet, generation.date)

    # Events. Nothing records who took one, so that is told by the times.

    def _waiting_for_event(
        self, link: Link, source: Events, flow: Flow, sender: UnitState
    ) -> list[Flow]:
        name = link.target.jobnet
        day = flow.generation.date
        sent = _time_sent(sender)
        present = list(self._registry.queues[name].running.values())
        if sent is None:
            waiting = [other for other in present if _state_at(other, link).ended is None]
            if waiting:
                return waiting
            coming = next(self._planned_on(name, day), None)
            return self._only_sketch(coming) if coming else self._assumed(name, day)
        nearby = [self._stored_on(name, day + offset * ONE_DAY) for offset in (-1, 0, 1)]
        others = [other for generations in nearby for other in self._flows(generations)]
        took_it = [other for other in others if _took(_state_at(other, link), source, sent)]
        return took_it or self._assumed(name, day)

    def _started_by_event(self, name: str, flow: Flow, sender: UnitState) -> list[Flow]:
        sent = _time_sent(sender)
        if sent is not None:
            soon_after = self._reader.planned_between(name, sent - 1, sent + _DELIVERY)
            started = [other for other in soon_after if other.origin is Origin.CONDITION]
            if flows := self._flows(sorted(started, key=lambda other: other.id)):
                return flows[:1]
        return self._assumed(name, flow.generation.date)


def _is_work(generation: Generation) -> bool:
    return not generation.monitor and generation.root.status is not Status.SKIPPED


def _time_sent(sender: UnitState) -> float | None:
    return sender.ended if sender.status in SUCCESSFUL else None


def _state_at(flow: Flow, link: Link) -> UnitState:
    unit = flow.graph.by_path.get(link.target.unit)
    return UnitState() if unit is None else flow.states[unit]


def _took(wait: UnitState, source: Events, sent: float) -> bool:
    if wait.started is None or wait.ended is None or wait.status not in SUCCESSFUL:
        return False
    return wait.started - source.lookback <= sent <= wait.ended
