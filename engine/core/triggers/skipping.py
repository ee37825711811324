"""Ends a generation in which nothing has begun, and says when a start is too late to run.

A skip that nobody has asked for, by a command or by a key in the file, is a *drop*, and a problem.
"""

from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.results import end
from engine.core.problems import cause_of
from engine.core.triggers.queueing import planned_start_of, reindex, start_time
from engine.core.triggers.registry import Registry
from engine.model.durations import format_duration
from engine.model.problems import ProblemKind, Topic
from engine.model.reasons import NO_REASON, Because, Reason
from engine.model.state import Origin
from engine.model.status import Status
from engine.model.target import Target
from engine.schedules import repeats

_PUNCTUAL = 1.0  # seconds past a startup window that count as on time: no engine wakes exactly


def skip(registry: Registry, flow: Flow, reason: Reason, *, tell: bool = True) -> None:
    """End a generation in which nothing has begun."""
    flow.edit_generation().due = True
    end(flow, ROOT, Status.SKIPPED, reason)
    reindex(registry, flow)
    if tell:
        registry.records.outbox.send_grouped(
            flow.audience(), "skipped", reason, cause_of("", reason)
        )


def drop(registry: Registry, flow: Flow, reason: Reason, *, tell: bool = True) -> None:
    """Skip a start that nobody has asked to be skipped. That is a problem, unless it is done."""
    if done := already_done(registry, flow):
        skip(registry, flow, done, tell=False)
        return
    skip(registry, flow, reason, tell=False)
    flow.open_problem(ProblemKind.DROPPED, Topic.DROP, reason, excused=not tell)


def skip_for_pause(registry: Registry, flow: Flow, pause: Reason) -> None:
    skip(registry, flow, pause, tell=not flow.generation.origin.is_timed)
    note_cost_of_pause(registry, flow.generation.jobnet)


def note_cost_of_pause(registry: Registry, name: str) -> None:
    """A pause without an end may have been forgotten, so it must make itself heard."""
    if registry.jobnets[name].paused_until is not None:
        return
    if registry.problems.find(name, Topic.COPY):  # that problem says the same
        return
    reason = Because.PAUSE_COSTS_STARTS(user=registry.jobnets[name].paused)
    registry.problems.open(registry.audience(name), ProblemKind.STALLED, Topic.PAUSE, reason)


def already_done(registry: Registry, flow: Flow) -> Reason:
    """If another generation has done this one's work, says which."""
    record = registry.ledger.work(flow.generation.work)
    if record is None or record.success is None:
        return NO_REASON
    done_by = Target(flow.generation.jobnet, record.success.number)
    return Because.ALREADY_DONE(generation=str(done_by))


def missed_window(window: float | None, planned: float, now: float) -> Reason:
    if window is None or now - planned <= window + _PUNCTUAL:
        return NO_REASON
    return Because.PAST_STARTUP_WINDOW(
        delay=format_duration(now - planned), window=format_duration(window)
    )


def too_late(flow: Flow) -> Reason:
    generation = flow.generation
    jobnet = flow.graph.jobnet
    if generation.started:
        return NO_REASON
    if generation.origin is Origin.REPEAT and not generation.steered:
        if not repeats.is_open(jobnet.timing, planned_start_of(flow), flow.world.now):
            return Because.WINDOW_CLOSED()
    return _past_startup_window(flow)


def _past_startup_window(flow: Flow) -> Reason:
    """It binds each start that has a time: by a schedule, or by `start --when`."""
    if not flow.generation.scheduled or flow.generation.backfill:
        return NO_REASON
    return missed_window(flow.graph.jobnet.startup_window, start_time(flow), flow.world.now)


def skip_as_late(registry: Registry, flow: Flow, lateness: Reason) -> None:
    skip(registry, flow, lateness, tell=not lateness.has_code(Because.WINDOW_CLOSED))


def skip_those_frozen_too_long(registry: Registry) -> None:
    """A freeze lets a generation be admitted, and keeps only its jobs. That too makes it late.

    One that an operator has held, released or otherwise changed is wanted all the same.
    """
    for flow in list(registry.flows.values()):
        generation = flow.generation
        is_untouched = not (generation.steered or generation.reruns or generation.set_aside)
        if generation.admitted and is_untouched and (lateness := _past_startup_window(flow)):
            is_queued = any(state.status is Status.QUEUED for state in flow.states.values())
            if is_queued and not flow.has_attempts():
                generation.started = None
                with flow.blame():
                    skip(registry, flow, lateness)
