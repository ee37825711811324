"""Tells what went wrong with a generation, and what became of that.

A problem is closed when its cause ends, so the list of problems cannot tell this the next morning.
It is read from what stays: the generation's first failure, its flags of lateness, and the ledger,
which knows whether another generation has done the same work since.
"""

from engine.api.past_views import Incident, Mending, Mishap, Remedy, Span
from engine.core.flow.deadlines import START_DEADLINE, deadlines
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.model.durations import format_duration
from engine.model.ledger import Run
from engine.model.problems import Topic
from engine.model.reasons import Because
from engine.model.state import Generation
from engine.model.status import ENDED_WELL, PROBLEMS, Status
from engine.model.target import Target
from engine.model.unit_state import UnitId
from engine.queries.show import summary
from engine.queries.snapshot import Snapshot
from engine.schedules.clock import brief


def incident_of(snapshot: Snapshot, generation: Generation, span: Span) -> Incident | None:
    """None if nothing of the kind happened to it within the span."""
    failure = _failure(generation)
    drop = _drop(generation)
    mending = _mending(snapshot, generation) if failure or drop else None
    lateness = _lateness(snapshot, generation, span)
    has_failed = failure is not None and _has_failed_within(generation, failure, span)
    is_mended = failure is not None and mending is not None and _lies_in(span, mending.time)
    if not (has_failed or is_mended or lateness or drop):
        return None
    return Incident(
        generation=summary(snapshot, generation),
        failure=failure,
        has_failed_in_span=has_failed,
        mending=mending,
        is_mended_in_span=is_mended,
        lateness=lateness,
        drop=drop,
    )


def mended_from_before(snapshot: Snapshot, generation: Generation, span: Span) -> list[Generation]:
    """The generations that failed before the span, and whose work this one has done."""
    success = _success_of_work(snapshot, generation)
    if success is None or success.generation != generation.id:
        return []
    return [
        other
        for other in snapshot.reader.on_date(generation.jobnet, generation.date)
        if other.work == generation.work and _had_failed_by(other, span.since)
    ]


def was_dropped(generation: Generation) -> bool:
    """Whether nobody had asked for it to be skipped. To make up for it closes its problem."""
    if generation.root.status is not Status.SKIPPED:
        return False
    return Topic.DROP in generation.problems or generation.remark.has_code(Because.MENDED)


def _lies_in(span: Span, time: float) -> bool:
    return span.since <= time <= span.until


def _ended(generation: Generation) -> float:
    return generation.root.ended or generation.planned


def _had_failed_by(generation: Generation, time: float) -> bool:
    return generation.root.status in PROBLEMS and _ended(generation) < time


def _failure(generation: Generation) -> Mishap | None:
    first = generation.first_failure
    if first is None:
        return None
    return Mishap(time=first.since, reason=str(first.reason), unit=first.unit)


def _has_failed_within(generation: Generation, first: Mishap, span: Span) -> bool:
    if _lies_in(span, first.time):
        return True
    return generation.root.status in PROBLEMS and _lies_in(span, _ended(generation))


def _drop(generation: Generation) -> Mishap | None:
    if not was_dropped(generation):
        return None
    return Mishap(time=generation.planned, reason=str(generation.root.reason))


def _success_of_work(snapshot: Snapshot, generation: Generation) -> Run | None:
    work = snapshot.reader.work(generation.work)
    return work.success if work else None


def _mending(snapshot: Snapshot, generation: Generation) -> Mending | None:
    if generation.root.status in ENDED_WELL:
        is_marked = _is_marked(snapshot.registry.flow_of(generation))
        return Mending(how=Remedy.MARK if is_marked else Remedy.RERUN, time=_ended(generation))
    success = _success_of_work(snapshot, generation)
    if not generation.has_ended or success is None or success.ended < _ended(generation):
        return None
    other = Target(generation.jobnet, success.number)
    return Mending(how=Remedy.GENERATION, time=success.ended, by=str(other))


def _is_marked(flow: Flow) -> bool:
    """Whether the failed unit has an operator's result. A rerun may have been tried before."""
    failure = flow.generation.first_failure
    assert failure
    unit = flow.graph.by_path.get(failure.unit, ROOT)
    return flow.states[unit].steering.overruled or not flow.generation.reruns


def _lateness(snapshot: Snapshot, generation: Generation, span: Span) -> Mishap | None:
    """The first deadline that it missed, unless that fell after the span."""
    if not generation.root.punctuality.late or _has_ended_before(generation, span):
        return None
    flow = snapshot.registry.flow_of(generation)
    missed = [
        _missed_deadline(flow, unit, key, deadline, span.timezone)
        for unit in flow.graph.with_deadline
        for key, deadline in deadlines(flow, unit).items()
        if key in flow.states[unit].punctuality.late
    ]
    # A rerun may have cleared the unit's own flag, or taken a definition without the deadline.
    unspecified = Mishap(time=generation.planned, reason="it missed a deadline")
    first = min(missed, key=lambda mishap: mishap.time, default=unspecified)
    return first if first.time <= span.until else None


def _has_ended_before(generation: Generation, span: Span) -> bool:
    return generation.has_ended and _ended(generation) < span.since


def _missed_deadline(flow: Flow, unit: UnitId, key: str, deadline: float, timezone: str) -> Mishap:
    state = flow.states[unit]
    path = flow.graph.units[unit].path
    if key == START_DEADLINE:
        verb = "start"
        met = state.started
    else:
        verb = "end"
        met = state.ended if state.status in ENDED_WELL else None
    time = brief(deadline, deadline, timezone)
    reason = f"{path or 'it'} was to {verb} by {time}"
    if met is not None:
        reason += f", and was {format_duration(met - deadline)} late"
    return Mishap(time=deadline, reason=reason, unit=path)
