"""Coming starts, with what operators have arranged for them."""

import heapq
from collections import deque
from collections.abc import Iterator
from itertools import islice

from engine.api.queries import GetPlan
from engine.api.views import PlanRow
from engine.core import admission, timetable
from engine.core.flow import Flow
from engine.core.roster import Roster
from engine.model.state import Origin
from engine.model.timing import PlannedStart
from engine.schedules.clock import parse_time


def _is_skipped(row: PlanRow) -> bool:
    return row.change.startswith("skipped by ")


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
    generation, root = flow.generation, flow.root
    start = PlannedStart(
        admission.start_time(flow), generation.date, generation.nominal_date, generation.params
    )
    changes = [
        root.preset.reason if root.preset else "",
        "delayed" if root.not_before else "",
        root.hold.reason if root.hold else "",
        f"started by {generation.by}" if generation.origin is Origin.HAND else "",
        *(
            f"{flow.label(i)} {'skipped' if state.preset else 'held' if state.hold else 'delayed'}"
            for i, state in islice(enumerate(flow.states), 1, None)
            if state.preset or state.not_before or (state.hold and not flow.graph.units[i].hold)
        ),
    ]
    return row_of(generation.jobnet, start, generation.timezone, "; ".join(filter(None, changes)))


def coming_starts(roster: Roster, name: str, after: float | None = None) -> Iterator[PlanRow]:
    jobnet = roster.in_force(name)
    if jobnet is None:
        return iter(())
    paused = f"paused by {who}" if (who := roster.entries[name].paused) else ""
    since = roster.world.now if after is None else after
    arranged = [
        row for flow in roster.lanes[name].ahead.values() if (row := _arranged(flow)).time > since
    ]
    planned = (
        row_of(name, start, jobnet.timing.timezone, paused)
        for start in timetable.unmade(roster, name, after)
    )
    return heapq.merge(sorted(arranged, key=_time), planned, key=_time)


def _time(row: PlanRow) -> float:
    return row.time


def next_start(roster: Roster, name: str) -> float | None:
    if roster.entries[name].paused:
        return None
    return next((row.time for row in coming_starts(roster, name) if not _is_skipped(row)), None)


def plan(roster: Roster, query: GetPlan) -> list[PlanRow]:
    """A time without an offset is in the named jobnet's zone, else in that of the settings."""
    jobnet, after = query.jobnet, query.after
    definition = roster.in_force(roster.entry(jobnet).name) if jobnet else None
    zone = definition.timing.timezone if definition else roster.world.settings.timezone
    start = parse_time(after, roster.world.now, zone) if after else None
    streams = [
        coming_starts(roster, name, start)
        for name in ([jobnet] if jobnet else sorted(roster.entries))
    ]
    rows = (
        row
        for row in heapq.merge(*streams, key=_time)
        if query.with_skipped or not _is_skipped(row)
    )
    return list(islice(rows, query.count))


def missed(roster: Roster) -> list[PlanRow]:
    """The last hundred of each jobnet at most."""
    rows: list[PlanRow] = []
    for name, entry in roster.entries.items():
        if entry.planned_by and not entry.paused and not entry.missing:
            timing = roster.graph(entry.planned_by).jobnet.timing
            starts = deque(timetable.missed(entry, timing, roster.world.now), 100)
            rows += (row_of(name, start, timing.timezone) for start in starts)
    return sorted(rows, key=_time)
