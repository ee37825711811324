"""Finds the generation and the unit that a target means.

A coming generation that does not exist yet is found as a *sketch*, which has the number 0. A
command that changes it makes it real first.
"""

from datetime import date
from itertools import islice
from typing import NamedTuple

from engine.core.flow.flow import Flow
from engine.core.triggers import admission, queueing, timetable
from engine.core.triggers.registry import Registry
from engine.core.triggers.work import DateWork
from engine.model.commands import Caller, Targeted
from engine.model.errors import Misuse, Refusal, did_you_mean
from engine.model.state import Generation, Origin
from engine.model.status import Status
from engine.model.target import DatedStart, Target, parse_target
from engine.model.timing import PlannedStart
from engine.model.unit_state import UnitId

_NAMED_IN_A_REFUSAL = 5


class Found(NamedTuple):
    flow: Flow
    unit: UnitId


def find(registry: Registry, target: Target, caller: Caller | None = None) -> Found:
    return find_in(_generation(registry, target, caller), target)


def find_in(flow: Flow, target: Target) -> Found:
    paths = flow.graph.by_path
    if target.unit not in paths:
        generation = target._replace(unit="")
        raise Misuse(f'{generation} has no unit "{target.unit}"{did_you_mean(target.unit, paths)}')
    return Found(flow, paths[target.unit])


def find_to_change(registry: Registry, command: Targeted, caller: Caller | None) -> Found:
    """The same, but it does not guess among several that are running, or act on a stale view."""
    target = parse_target(command.target)
    flow, unit = find(registry, target, caller)
    if is_left_open(target, caller):
        active = registry.queues[target.jobnet].active.values()
        started = [other.target() for other in active if other.generation.started]
        if len(started) > 1:
            names = ", ".join(started[:_NAMED_IN_A_REFUSAL])
            raise Refusal(f"{len(started)} generations are running, so say which with @: {names}")
    if command.seen is not None and command.seen != stamp(flow, unit):
        raise Refusal(f"{flow.target(unit)} has run again since you looked; look once more")
    return Found(flow, unit)


def is_left_open(target: Target, caller: Caller | None) -> bool:
    """Whether nothing says which generation is meant. Inside a job, it is the job's own."""
    return target.generation is None and not (caller and caller.jobnet == target.jobnet)


def stamp(flow: Flow, unit: UnitId) -> int:
    """Changes whenever the unit runs again, so that a dialog cannot act on what it did not show."""
    generation = flow.generation
    if not generation.due and generation.started is None:
        return int(generation.planned)  # `@next` moves on when this one's time comes
    return flow.states[unit].attempts.count + generation.reruns


def make_real(registry: Registry, sketch: Flow) -> Flow:
    start = queueing.planned_start_of(sketch)
    return admission.create_scheduled(registry, sketch.generation.jobnet, start)


def coming(registry: Registry, name: str) -> Flow | None:
    """What `@next` means: the earliest planned of all that have not started."""
    options = [flow for flow in _unstarted(registry, name) if not flow.generation.backfill]
    for start in islice(timetable.unmade(registry, name), 1):
        options.append(_sketch(registry, name, start))
    return min(options, key=_planned, default=None)


def _sketch(registry: Registry, name: str, start: PlannedStart) -> Flow:
    flow = registry.sketch(name, Origin.SCHEDULE, start)
    flow.generation.listed = start.listed
    flow.generation.polling = start.polling
    return flow


def _planned(flow: Flow) -> float:
    return flow.generation.planned


def _unstarted(registry: Registry, name: str) -> list[Flow]:
    queue = registry.queues[name]
    waiting = (*queue.queued.values(), *queue.behind_failure.values(), *queue.ahead.values())
    return [flow for flow in waiting if not flow.generation.started]


def _generation(registry: Registry, target: Target, caller: Caller | None) -> Flow:
    name = registry.jobnet(target.jobnet).name
    match target.generation:
        case None if caller and caller.jobnet == name:
            return _numbered(registry, name, caller.generation)
        case None:
            return _latest(registry, name)
        case "next":
            if flow := coming(registry, name):
                return flow
            raise Refusal(f"{name} has no start planned")
        case int(number):
            return _numbered(registry, name, number)
        case DatedStart() as start:
            return _at_time(registry, name, start)
        case day:
            stored = registry.history.on_date(name, day)
            unmade = next(timetable.unmade_on(registry, name, day), None)
            return _best_of(registry, target, stored, unmade)


def numbered(registry: Registry, name: str, number: int) -> Flow | None:
    """Also one that the present input has made, and that the store does not have yet."""
    for generation in registry.world.changes.generations.values():
        if generation.jobnet == name and generation.number == number:
            return registry.flow_of(generation)
    stored = registry.history.numbered(name, number)
    return registry.flow_of(stored) if stored else None


def _numbered(registry: Registry, name: str, number: int) -> Flow:
    if flow := numbered(registry, name, number):
        return flow
    has_existed = 0 < number <= registry.jobnets[name].numbers
    fate = "is no longer kept" if has_existed else "does not exist"
    raise Misuse(f"{name}@{number} {fate}; `jobnet history {name}` lists its generations")


def _latest(registry: Registry, name: str) -> Flow:
    if newest := registry.history.last_started(name, 1):
        return registry.flow_of(newest[0])
    if waiting := [flow for flow in _unstarted(registry, name) if not flow.root.steering.preset]:
        return min(waiting, key=_planned)
    state = registry.jobnets[name]
    if state.error and not state.definition:
        raise Refusal(f"{name} has not run yet, and cannot: {state.error}")
    hint = f"; {name}@next is its coming generation" if coming(registry, name) else ""
    raise Refusal(f"{name} has not run yet{hint}")


def _at_time(registry: Registry, name: str, wanted: DatedStart) -> Flow:
    target = Target(name, wanted)
    if not registry.jobnets[name].definition:
        return _best_of(registry, target, [], None)
    date_work = DateWork(registry, name, wanted.date)
    plan = date_work.plan
    starts = [start for start in plan.starts if plan.is_at(start.time, wanted.time)]
    records = (date_work.of_planned(start.time, start.params) for start in starts)
    work_ids = {work.id for work in records if work}
    stored = [
        generation
        for generation in registry.history.on_date(name, wanted.date)
        if generation.work in work_ids
        or (generation.scheduled and plan.is_at(generation.planned, wanted.time))
    ]
    unmade = timetable.unmade_on(registry, name, wanted.date)
    coming_start = next((start for start in unmade if plan.is_at(start.time, wanted.time)), None)
    return _best_of(registry, target, stored, coming_start)


def _best_of(
    registry: Registry, target: Target, stored: list[Generation], unmade: PlannedStart | None
) -> Flow:
    """Of a date's generations: the one under way, else the one to come, else the last that ran."""
    stored = [generation for generation in stored if not generation.monitor]
    active = [generation for generation in stored if not generation.has_ended]
    if active:
        return registry.flow_of(max(active, key=lambda other: (other.started or 0, -other.planned)))
    if unmade:
        return _sketch(registry, target.jobnet, unmade)
    if stored:
        ran = [other for other in stored if other.root.status is not Status.SKIPPED]
        return registry.flow_of(max(ran or stored, key=lambda other: other.number))
    raise Misuse(f"{target.jobnet} has no generation and no planned start for {target.generation}")


def caveat(registry: Registry, target: Target, flow: Flow) -> str:
    """A date stands for one generation, and an operator may have meant all of that day's."""
    if not isinstance(target.generation, date):
        return ""
    others = sum(1 for _ in timetable.unmade_on(registry, target.jobnet, target.generation))
    if not others:
        return ""
    return f"only {flow.target()} was changed; {target.generation} has {others} more planned"
