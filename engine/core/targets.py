"""Which generation and unit a target means."""

from datetime import date
from itertools import islice

from engine.core import admission, timetable
from engine.core.flow import Flow
from engine.core.roster import Roster
from engine.core.world import World
from engine.model.commands import Caller
from engine.model.errors import Misuse, Refusal, did_you_mean
from engine.model.state import Origin
from engine.model.status import Status
from engine.model.target import DatedStart, Target
from engine.model.timing import PlannedStart


def find(roster: Roster, target: Target, caller: Caller | None = None) -> tuple[Flow, int]:
    """A coming generation that does not exist yet is only a sketch, with the number 0."""
    found = _generation(roster, target, caller)
    if isinstance(found, PlannedStart):
        found = sketch(roster, target.jobnet, found)
    if target.unit not in found.graph.index:
        hint = did_you_mean(target.unit, found.graph.index)
        raise Misuse(f'{target._replace(unit="")} has no unit "{target.unit}"{hint}')
    return found, found.graph.index[target.unit]


def sketch(roster: Roster, name: str, start: PlannedStart) -> Flow:
    return roster.sketch(name, Origin.SCHEDULE, start, World(roster.world.now))


def find_to_change(roster: Roster, target: Target, caller: Caller | None) -> tuple[Flow, int]:
    """The same, but it does not guess among several that are running."""
    flow, i = find(roster, target, caller)
    if target.generation is None and not (caller and caller.jobnet == target.jobnet):
        started = [
            other
            for other in roster.lanes[target.jobnet].active.values()
            if other.generation.started
        ]
        if len(started) > 1:
            names = ", ".join(other.target() for other in started[:5])
            raise Refusal(f"{len(started)} generations are running, so say which with @: {names}")
    return flow, i


def caveat(roster: Roster, target: Target, flow: Flow) -> str:
    """A date stands for one generation, and an operator may have meant all of that day's."""
    if isinstance(target.generation, DatedStart):
        target = target._replace(generation=target.generation.date)
    if not isinstance(target.generation, date):
        return ""
    others = sum(1 for _ in timetable.unmade_on(roster, target.jobnet, target.generation))
    return (
        f"only {flow.target()} was changed; {target.generation} has {others} more planned"
        * bool(others)
    )


def make_real(roster: Roster, flow: Flow) -> Flow:
    generation = flow.generation
    if generation.number:
        return flow
    start = PlannedStart(
        generation.planned, generation.date, generation.nominal_date, generation.params
    )
    return admission.create(roster, generation.jobnet, start)


def _generation(roster: Roster, target: Target, caller: Caller | None) -> Flow | PlannedStart:
    name, which = target.jobnet, target.generation
    entry = roster.entry(name)
    if isinstance(which, DatedStart):
        which = which.date
    if which is None and caller and caller.jobnet == name:
        which = caller.generation
    if isinstance(which, int):
        if generation := roster.history.numbered(name, which):
            return roster.flow_of(generation)
        fate = "is no longer kept" if 0 < which <= entry.numbers else "does not exist"
        raise Misuse(f"{name}@{which} {fate}; `jobnet history {name}` lists its generations")
    if isinstance(which, date):
        return _on_date(roster, name, which)
    if which == "next":
        if found := coming(roster, name):
            return found
        raise Refusal(f"{name} has no start planned")
    if generation := roster.history.newest_started(name):
        return roster.flow_of(generation)
    if waiting := [flow for flow in _unstarted(roster, name) if not flow.root.preset]:
        return min(waiting, key=_planned)
    hint = f"; {name}@next is its coming generation" if coming(roster, name) else ""
    raise Refusal(f"{name} has not run yet{hint}")


def _planned(found: Flow | PlannedStart) -> float:
    return found.generation.planned if isinstance(found, Flow) else found.time


def _unstarted(roster: Roster, name: str) -> list[Flow]:
    lane = roster.lanes[name]
    return [
        flow
        for flow in (*lane.queued.values(), *lane.ahead.values())
        if not flow.generation.started
    ]


def coming(roster: Roster, name: str) -> Flow | PlannedStart | None:
    """What `@next` means: the earliest planned of all that have not started."""
    options: list[Flow | PlannedStart] = [
        f for f in _unstarted(roster, name) if not f.generation.backfill
    ]
    options += islice(timetable.unmade(roster, name), 1)
    return min(options, key=_planned, default=None)


def _on_date(roster: Roster, name: str, day: date) -> Flow | PlannedStart:
    """The one under way; else the one still to come; else the newest that ran."""
    stored = [
        generation for generation in roster.history.on_date(name, day) if not generation.monitor
    ]
    if active := [
        roster.flows[generation.id] for generation in stored if generation.id in roster.flows
    ]:
        return max(
            active, key=lambda flow: (flow.generation.started or 0, -flow.generation.planned)
        )
    if start := next(timetable.unmade_on(roster, name, day), None):
        return start
    if stored:
        return roster.flow_of(
            max(stored, key=lambda one: (one.root.status is not Status.SKIPPED, one.number))
        )
    raise Misuse(f"{name} has no generation and no planned start for {day}")
