"""From its time to its place among `max_running`: what a generation passes on the way, or is skipped by."""

import heapq

from engine.core import chain
from engine.core.flow import Flow
from engine.core.graph import ROOT
from engine.core.results import end
from engine.core.roster import Lane, Roster
from engine.core.turns import advance, reconsider
from engine.model.durations import format_duration
from engine.model.state import HoldFlag, Origin
from engine.model.status import Status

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
            heapq.heappush(lane.line, (rank, start_time(flow) if generation.scheduled else lane.latest, key))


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


def arrive(roster: Roster, flow: Flow) -> None:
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
        roster.world.opening.append(flow)
        return
    elif jobnet.overlap == "skip" and not generation.backfill and _is_full(lane, jobnet.max_running):
        other = next(iter((lane.running or lane.queued).values()))
        skip(flow, f"{other.target()} has not ended, and overlap is skip")
    elif generation.origin is Origin.SCHEDULE and jobnet.catch_up != "all":
        _supersede(roster, flow, lane)
    file(roster, flow)


def _is_full(lane: Lane, max_running: int) -> bool:
    waiting = (flow for flow in lane.queued.values() if not flow.generation.backfill)
    return len(lane.running) + sum(1 for _ in zip(range(max_running), waiting, strict=False)) >= max_running


def _supersede(roster: Roster, flow: Flow, lane: Lane) -> None:
    """Of the scheduled starts that still wait, keep the last. One that an operator has changed stays."""
    mine, policy = flow.generation, flow.graph.jobnet.catch_up
    for other in list(lane.queued.values()):
        theirs = other.generation
        alike = theirs.origin is Origin.SCHEDULE and theirs.params == mine.params and not theirs.started
        if alike and (policy == "latest" or theirs.date == mine.date):
            older, newer = (other, flow) if theirs.planned < mine.planned else (flow, other)
            if not older.generation.steered and not older.ended:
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
        return backfilling < generation.parallel and (len(lane.running) < max_running(roster, flow) or not others)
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
