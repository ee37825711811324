"""`repeat` rules: a jobnet starts again so long after the end of its last run.

The rules with equal parameters make one *series*. A series has one generation at a time, and the
next is made as soon as that has ended, so that an operator can see it, hold it or skip it. No start
is ever missed, since none is planned beyond that one. Each run is a piece of work of its own.
"""

from engine.core.flow.flow import Flow
from engine.core.triggers import admission, outages, skipping
from engine.core.triggers.registry import Registry
from engine.model.codec import digest
from engine.model.reasons import Because
from engine.model.state import Origin
from engine.model.timing import PlannedStart
from engine.schedules.repeats import first_start


def tend(registry: Registry, name: str) -> None:
    """Give each series its coming generation, and withdraw one that an edit has outdated."""
    jobnet = registry.in_force(name)
    if jobnet is None or not (jobnet.timing.repeats or registry.queues[name].ahead):
        return
    _forget_future_ends(registry, name)
    _withdraw_outdated(registry, name)
    for start in unmade(registry, name):
        if outages.is_paused_at(registry.jobnets[name], registry.world.now):
            skipping.note_cost_of_pause(registry, name)
            return
        flow = registry.create(name, Origin.REPEAT, start)
        admission.await_time(registry, flow)
        if start.time <= registry.world.now:
            admission.arrive(registry, flow)


def unmade(registry: Registry, name: str) -> list[PlannedStart]:
    """The next start of each series that has no generation now."""
    starts = _next_starts(registry, name)
    if not starts:
        return []
    generations = (flow.generation for flow in registry.queues[name].active.values())
    repeating = (generation for generation in generations if generation.origin is Origin.REPEAT)
    busy = {_series(generation.params) for generation in repeating}
    return [start for series, start in starts.items() if series not in busy]


def note_end(registry: Registry, flow: Flow) -> None:
    """The wait counts from now, unless the start was only withdrawn."""
    reason = flow.root.reason
    if reason.has_code(Because.LEFT_THE_SCHEDULE) or reason.has_code(Because.WINDOW_CLOSED):
        return
    generation = flow.generation
    state = registry.edit_jobnet(generation.jobnet)
    state.repeat_ends = state.repeat_ends | {_series(generation.params): registry.world.now}


def _series(params: dict[str, str]) -> str:
    return digest(sorted(params.items()))


def _next_starts(registry: Registry, name: str) -> dict[str, PlannedStart]:
    jobnet = registry.in_force(name)
    if jobnet is None or not registry.world.settings.triggers:
        return {}
    now = registry.world.now
    starts: dict[str, PlannedStart] = {}
    for rule in jobnet.timing.repeats:
        series = _series(rule.opening.params)
        last_end = registry.jobnets[name].repeat_ends.get(series)
        earliest = now if last_end is None else max(now, last_end + rule.wait)
        start = first_start(jobnet.timing, rule, earliest)
        if start and (series not in starts or start.time < starts[series].time):
            starts[series] = start
    return starts


def _forget_future_ends(registry: Registry, name: str) -> None:
    """After the clock has stepped back, a series must not wait until it has caught up."""
    now = registry.world.now
    ends = registry.jobnets[name].repeat_ends
    if any(end > now for end in ends.values()):
        mended = {series: min(end, now) for series, end in ends.items()}
        registry.edit_jobnet(name).repeat_ends = mended


def _withdraw_outdated(registry: Registry, name: str) -> None:
    """A start that an operator has changed stays."""
    for flow in list(registry.queues[name].ahead.values()):
        generation = flow.generation
        if generation.origin is not Origin.REPEAT or generation.steered:
            continue
        start = _next_starts(registry, name).get(_series(generation.params))
        if start is None or start.time != max(generation.planned, registry.world.now):
            skipping.skip(registry, flow, Because.LEFT_THE_SCHEDULE(), tell=False)
