"""Coming starts, with what operators have arranged for them."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import count, islice
from math import inf
from operator import attrgetter

from engine.api.queries import GetPlan
from engine.api.views import PlanRow
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.triggers import outages, queueing, repeats, timetable
from engine.core.triggers.registry import Registry
from engine.model.errors import Misuse
from engine.model.reasons import joined, verbatim
from engine.model.state import Origin
from engine.model.timing import PlannedStart
from engine.queries import folding
from engine.queries.freezes import Freezes
from engine.queries.snapshot import Snapshot
from engine.schedules.clock import brief, parse_time

_MISSED_LISTED = 100
_LARGEST_COUNT = 10_000
_MOST_STARTS = 100_000  # of a plan up to a time, folded or not
_MOMENT = 0.001  # seconds
_by_time = attrgetter("time")


def row_of(name: str, start: PlannedStart, timezone: str, change: str = "") -> PlanRow:
    return PlanRow(
        jobnet=name,
        time=start.time,
        date=start.date,
        nominal_date=start.nominal_date,
        timezone=timezone,
        params=start.params,
        moved=start.moved,
        change=change,
    )


def _arranged(flow: Flow) -> PlanRow:
    """The row of a coming start that has its generation already."""
    generation = flow.generation
    time = queueing.start_time(flow)
    start = PlannedStart(time, generation.date, generation.nominal_date, generation.params)
    row = row_of(generation.jobnet, start, generation.timezone, "; ".join(_arrangements(flow)))
    row.skipped = flow.root.steering.preset is not None
    return row


def _arrangements(flow: Flow) -> Iterator[str]:
    steering = flow.root.steering
    if steering.preset:
        yield str(steering.preset.reason)
    if steering.not_before:
        yield "delayed"
    if steering.hold:
        yield str(steering.hold.reason)
    if flow.generation.origin is Origin.HAND:
        yield f"started by {flow.generation.by}"
    for unit in flow.touched():
        steering = flow.states[unit].steering
        if unit == ROOT:
            continue
        if steering.preset:
            yield f"{flow.label(unit)} skipped"
        elif steering.hold and not flow.graph.units[unit].hold:
            yield f"{flow.label(unit)} held"
        elif steering.not_before:
            yield f"{flow.label(unit)} delayed"


def coming_starts(registry: Registry, name: str, after: float | None = None) -> Iterator[PlanRow]:
    jobnet = registry.in_force(name)
    if jobnet is None:
        return iter(())
    since = registry.world.now if after is None else after
    ahead = [
        flow for flow in registry.queues[name].ahead.values() if queueing.start_time(flow) > since
    ]
    repeated = [start for start in repeats.unmade(registry, name) if start.time >= since]
    repeated.sort(key=lambda start: start.time)
    unmade: Iterator[PlannedStart] = heapq.merge(
        timetable.unmade(registry, name, after), repeated, key=lambda start: start.time
    )
    if not registry.world.settings.triggers:
        ahead = [flow for flow in ahead if not flow.generation.origin.is_timed]
        unmade = iter(())
    planned = (row_of(name, start, jobnet.timing.timezone) for start in unmade)
    return heapq.merge(sorted(map(_arranged, ahead), key=_by_time), planned, key=_by_time)


def next_start(registry: Registry, name: str) -> float | None:
    state = registry.jobnets[name]
    after = None
    if outages.is_paused_at(state, registry.world.now):
        if state.paused_until is None:
            return None
        after = state.paused_until - _MOMENT  # a start at the pause's very end is made
    rows = coming_starts(registry, name, after)
    return next((row.time for row in rows if not row.skipped), None)


def plan(snapshot: Snapshot, query: GetPlan) -> list[PlanRow]:
    if query.count is not None and not 0 <= query.count <= _LARGEST_COUNT:
        raise Misuse(f"a plan lists at most {_LARGEST_COUNT:,} starts")
    names = snapshot.chosen(query.jobnet, query.group)
    planner = _Planner(snapshot, query)
    merged = heapq.merge(*map(planner.rows_of, names), key=_by_time)
    return list(islice(merged, query.count))


class _Planner:
    """Makes each jobnet's rows of one plan, and counts them against the limit."""

    def __init__(self, snapshot: Snapshot, query: GetPlan) -> None:
        self._snapshot = snapshot
        self._query = query
        self._freezes = Freezes(snapshot.registry.engine, snapshot.now)
        self._serials = count(1)
        timezone = snapshot.registry.timezone_of(query.jobnet)
        self._after = parse_time(query.after, snapshot.now, timezone) if query.after else None
        self._until = inf
        if query.until:
            first = snapshot.now if self._after is None else self._after
            self._until = parse_time(query.until, first, timezone)
            if self._until <= first:
                begins = brief(first, snapshot.now, timezone)
                raise Misuse(f'--to "{query.until}" is not after the plan\'s beginning, {begins}')

    def rows_of(self, name: str) -> Iterable[PlanRow]:
        rows = self._every_row(name)
        if not self._query.fold:
            return rows
        if self._until == inf:
            return folding.fold_endless(rows)
        return folding.fold_all(list(rows))

    def _every_row(self, name: str) -> Iterator[PlanRow]:
        registry = self._snapshot.registry
        usual = cache(lambda: self._snapshot.usual.of(name).takes.get("", 0.0))
        for row in coming_starts(registry, name, self._after):
            if row.time > self._until:
                return
            if self._until != inf and next(self._serials) > _MOST_STARTS:
                raise Misuse(
                    f"that is over the limit of {_MOST_STARTS:,} starts in one plan; "
                    "give an earlier --to, a jobnet's name or --group"
                )
            row.group = registry.jobnets[name].group
            if not row.skipped:
                self._add_outage(row, usual)
            if self._query.with_skipped or not row.skipped:
                yield row

    def _add_outage(self, row: PlanRow, usual: Callable[[], float]) -> None:
        outage = outages.pause_at(self._snapshot.registry, row.jobnet, row.time)
        if not outage:
            jobnet = self._snapshot.registry.outline(row.jobnet)
            window = None if row.change else jobnet.startup_window  # an operator wants that one
            outage = self._freezes.effect_on(row.time, row.timezone, window, usual)
            row.delayed_until = self._freezes.end_of_one_at(row.time)
        row.change = str(joined(verbatim(row.change), outage))


def missed(registry: Registry) -> list[PlanRow]:
    """The starts that an engine would now catch up on: the last hundred of each jobnet at most."""
    if not registry.world.settings.triggers:
        return []
    rows: list[PlanRow] = []
    for name, state in registry.jobnets.items():
        is_still_paused = outages.is_paused_at(state, registry.world.now)
        if not state.planned_by or is_still_paused or state.missing:
            continue
        timezone = registry.planned_by(name).timezone
        starts = timetable.missed(registry, name)
        unpaused = (start for start in starts if not outages.is_paused_at(state, start.time))
        rows += (row_of(name, start, timezone) for start in deque(unpaused, _MISSED_LISTED))
    return sorted(rows, key=_by_time)
