"""From its time to its place among `max_running`: what a generation passes on the way, or is skipped by."""

import heapq
from collections.abc import Iterator
from datetime import date
from itertools import islice

from engine.core import chain
from engine.core.flow import Flow
from engine.core.graph import ROOT
from engine.core.results import end
from engine.core.roster import Lane, Roster
from engine.core.turns import advance, reconsider
from engine.model.durations import format_duration
from engine.model.state import Generation, HoldFlag, Origin
from engine.model.status import Status
from engine.model.timing import PlannedStart

_RERUN, _USUAL, _BACKFILL = range(3)
_PUNCTUAL = 1.0  # seconds past a startup window that count as on time: no engine wakes exactly


def start_time(flow: Flow) -> float:
    return flow.root.not_before or flow.generation.planned


def file(roster: Roster, flow: Flow) -> None:
    """Put a generation where its state says that it belongs."""
    generation = flow.generation
    lane, key = roster.lanes[generation.jobnet], generation.id
    roster.register(flow)
    was_queued = key in lane.queued
    for place in (lane.ahead, lane.queued, lane.running):
        place.pop(key, None)
    if lane.monitor and lane.monitor.generation.id == key:
        lane.monitor = None
    if flow.ended:
        return
    if generation.monitor:
        lane.monitor = flow
    elif not generation.due:
        lane.ahead[key] = flow
    elif generation.admitted:
        lane.running[key] = flow
    elif not chain.is_parked(flow):
        lane.queued[key] = flow
        if not was_queued:
            # Starts that no schedule made keep their order of arrival, even if the clock steps back.
            lane.latest = max(lane.latest, generation.created)
            rank = _RERUN if generation.started else _BACKFILL if generation.backfill else _USUAL
            heapq.heappush(
                lane.line, (rank, start_time(flow) if generation.scheduled else lane.latest, key)
            )


def create(roster: Roster, name: str, start: PlannedStart) -> Flow:
    """The generation of a scheduled start."""
    flow = roster.create(name, Origin.SCHEDULE, start)
    file(roster, flow)
    if start.time > roster.world.now:
        flow.wake_at(start.time, ROOT)
    return flow


def skip(flow: Flow, reason: str, notify: bool = True) -> None:
    flow.edit_generation().due = True
    end(flow, ROOT, Status.SKIPPED, reason)
    if notify:
        flow.notify("skipped", ROOT, reason)


def missed_window(window: float | None, planned: float, now: float) -> str:
    if window is None or now - planned <= window + _PUNCTUAL:
        return ""
    return f"{format_duration(now - planned)} late, and its startup window is {format_duration(window)}"


def _too_late(flow: Flow) -> str:
    if flow.generation.origin is not Origin.SCHEDULE or flow.generation.started:
        return ""
    return missed_window(flow.graph.jobnet.startup_window, start_time(flow), flow.world.now)


def arrive(roster: Roster, flow: Flow, may_queue: bool = False) -> None:
    """A generation's time has come."""
    generation, jobnet = flow.edit_generation(), flow.graph.jobnet
    entry, lane = roster.entries[generation.jobnet], roster.lanes[generation.jobnet]
    generation.due = True
    if preset := flow.root.preset:
        flow.root.preset = None
        skip(flow, preset.reason, notify=False)
    elif entry.paused:
        skip(flow, f"paused by {entry.paused}", notify=generation.origin is not Origin.SCHEDULE)
    elif entry.missing:
        skip(flow, "its file is missing")
    elif reason := _too_late(flow):
        skip(flow, reason)
    elif jobnet.start and generation.origin is Origin.SCHEDULE:
        lane.ahead.pop(generation.id, None)
        roster.world.opening.append(flow)
        return
    elif (
        jobnet.overlap == "skip"
        and not (may_queue or generation.backfill)
        and is_full(lane, jobnet.max_running)
    ):
        skip(flow, f"{next(_in_the_way(lane)).target()} has not ended, and overlap is skip")
    elif generation.origin is Origin.SCHEDULE and jobnet.catch_up != "all":
        _supersede(roster, flow, lane)
    file(roster, flow)


def _in_the_way(lane: Lane) -> Iterator[Flow]:
    """A backfill goes behind scheduled work, so it must not cost that its start."""
    return (
        flow
        for place in (lane.running, lane.queued)
        for flow in place.values()
        if not flow.generation.backfill
    )


def is_full(lane: Lane, max_running: int) -> bool:
    return any(islice(_in_the_way(lane), max_running - 1, None))


def rivalry(catch_up: str, time: float, day: date, params: dict[str, str]) -> object:
    """Of waiting starts for which this is the same, only the last runs."""
    return frozenset(params.items()), {"daily": day, "latest": None, "all": time}[catch_up]


def _supersede(roster: Roster, flow: Flow, lane: Lane) -> None:
    """A start that an operator has changed stays."""
    policy = flow.graph.jobnet.catch_up

    def rivalry_of(one: Generation) -> object:
        return rivalry(policy, one.planned, one.date, one.params)

    mine = rivalry_of(flow.generation)
    for other in list(lane.queued.values()):
        theirs = other.generation
        if theirs.origin is Origin.SCHEDULE and not theirs.started and rivalry_of(theirs) == mine:
            older, newer = (
                (other, flow) if theirs.planned < flow.generation.planned else (flow, other)
            )
            if not older.generation.steered and not older.ended and not newer.ended:
                skip(older, f"replaced by {newer.target()}, as catch_up is {policy}")
                file(roster, older)


def max_running(roster: Roster, flow: Flow) -> int:
    """By the definition in force, so that an edit helps those that already wait."""
    return (roster.in_force(flow.generation.jobnet) or flow.graph.jobnet).max_running


def admit(roster: Roster, name: str) -> None:
    lane = roster.lanes[name]
    while lane.line:
        flow = lane.queued.get(lane.line[0][2])
        if flow is not None and not _has_room(roster, lane, flow):
            return
        heapq.heappop(lane.line)
        if flow is None:
            continue
        if reason := _too_late(flow):
            skip(flow, reason)
        else:
            _admit(roster, flow)
        file(roster, flow)


def _has_room(roster: Roster, lane: Lane, flow: Flow) -> bool:
    generation = flow.generation
    if generation.backfill and not generation.started:
        backfilling = sum(bool(other.generation.backfill) for other in lane.running.values())
        others = len(lane.running) - backfilling
        return backfilling < generation.parallel and (
            len(lane.running) < max_running(roster, flow) or not others
        )
    return len(lane.running) < max_running(roster, flow)


def _admit(roster: Roster, flow: Flow) -> None:
    generation = flow.edit_generation()
    if generation.started is None:
        generation.started = flow.world.now
        if failed := roster.entries[generation.jobnet].hold_next:
            flow.root.hold = flow.root.hold or HoldFlag(f"held because {failed} failed")
            roster.edit_entry(generation.jobnet).hold_next = ""
    generation.admitted = True
    reconsider(flow, ROOT)
    advance(flow)
