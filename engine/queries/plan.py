"""Coming starts, with what operators have arranged for them."""

import heapq
from collections import deque
from collections.abc import Iterator
from itertools import islice
from operator import attrgetter

from engine.api.queries import GetPlan
from engine.api.views import PlanRow
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.triggers import admission, timetable
from engine.core.triggers.registry import Registry
from engine.model.reasons import Because
from engine.model.state import Origin
from engine.model.timing import PlannedStart
from engine.schedules.clock import parse_time

_MISSED_LISTED = 100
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
    time = admission.start_time(flow)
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
    ahead = registry.queues[name].ahead.values()
    arranged = [_arranged(flow) for flow in ahead if admission.start_time(flow) > since]
    paused_by = registry.jobnets[name].paused
    change = str(Because.PAUSED_BY(user=paused_by)) if paused_by else ""
    unmade = timetable.unmade(registry, name, after)
    planned = (row_of(name, start, jobnet.timing.timezone, change) for start in unmade)
    return heapq.merge(sorted(arranged, key=_by_time), planned, key=_by_time)


def next_start(registry: Registry, name: str) -> float | None:
    if registry.jobnets[name].paused:
        return None
    return next((row.time for row in coming_starts(registry, name) if not row.skipped), None)


def plan(registry: Registry, query: GetPlan) -> list[PlanRow]:
    names = [registry.jobnet(query.jobnet).name] if query.jobnet else sorted(registry.jobnets)
    after = None
    if query.after:
        after = parse_time(query.after, registry.world.now, registry.timezone_of(query.jobnet))
    merged = heapq.merge(*(coming_starts(registry, name, after) for name in names), key=_by_time)
    wanted = (row for row in merged if query.with_skipped or not row.skipped)
    return list(islice(wanted, query.count))


def missed(registry: Registry) -> list[PlanRow]:
    """The starts that an engine would now catch up on: the last hundred of each jobnet at most."""
    rows: list[PlanRow] = []
    for name, state in registry.jobnets.items():
        if state.planned_by and not state.paused and not state.missing:
            timezone = registry.graph(state.planned_by).jobnet.timing.timezone
            starts = deque(timetable.missed(registry, name), _MISSED_LISTED)
            rows += (row_of(name, start, timezone) for start in starts)
    return sorted(rows, key=_by_time)
