"""Generations and units as views."""

from collections.abc import Iterable

from engine.api.views import GenerationView, UnitView
from engine.core.commands import allowed
from engine.core.commands.targets import stamp
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.triggers.usual import Usual
from engine.model.durations import DAY
from engine.model.events import Events
from engine.model.problems import Topic
from engine.model.reasons import Because, Reason
from engine.model.state import Generation, Note
from engine.model.status import ENDED, FAILURES
from engine.model.unit_state import UnitId
from engine.model.units import EventJob
from engine.queries import problems
from engine.queries.describe import kind_name
from engine.queries.explain import reason_of, status_of
from engine.queries.snapshot import Snapshot

_NOTES_SHOWN_FOR = 7 * DAY


def awaited_event(event_job: EventJob | None) -> str:
    """The id of an event that would end this wait, for a console to offer."""
    if event_job and isinstance(event_job.source, Events) and event_job.source.ids:
        return event_job.source.ids[0]
    return ""


def is_to_approve(flow: Flow, unit: UnitId) -> bool:
    return unit in flow.graph.approvals and flow.is_running(unit)


def codes_of(reason: Reason) -> tuple[str, ...]:
    return tuple(part.code for part in reason.parts()) if reason else ()


def _is_at_risk(flow: Flow, unit: UnitId) -> bool:
    punctuality = flow.states[unit].punctuality
    return punctuality.at_risk and not punctuality.late and not flow.has_ended(unit)


def unit_view(snapshot: Snapshot, flow: Flow, unit: UnitId, usual: float | None = None) -> UnitView:
    graph = flow.graph
    definition = graph.units[unit]
    state = flow.states[unit]
    punctuality = state.punctuality
    is_open = state.status not in ENDED
    reason = reason_of(snapshot, flow, unit)
    stall = flow.problem(Topic.STALL) if flow.generation.problems else None
    is_stalled = stall is not None and stall.unit == definition.path
    has_failed = state.status in FAILURES and not graph.is_jobnet(unit)
    is_in_trouble = state.visit.suspended or punctuality.late or punctuality.at_risk or is_stalled
    return UnitView(
        index=unit,
        path=definition.path,
        kind=kind_name(definition.kind),
        status=status_of(flow, unit),
        reason=str(reason),
        codes=codes_of(reason),
        actions=allowed.unit_actions(flow, unit),
        code=state.code,
        attempts=state.attempts.count,
        started=state.started,
        ended=None if is_open else state.ended,
        verdict=state.verdict,
        end_state=state.order.end_state,
        host=state.attempts.host,
        held=state.steering.hold is not None,
        hold=str(state.steering.hold.reason) if state.steering.hold else "",
        skipped=state.steering.preset is not None,
        delayed=is_open and state.steering.not_before is not None and not state.attempts.retries,
        late=bool(punctuality.late),
        at_risk=_is_at_risk(flow, unit),
        stalled=is_stalled,
        recovery=definition.recovery,
        problem=has_failed or (is_open and bool(is_in_trouble)),
        has_order=is_open and flow.states[graph.parent[unit]].order.at == unit,
        to_approve=is_to_approve(flow, unit),
        event=awaited_event(graph.event_jobs.get(unit)),
        usual=usual,
        stamp=stamp(flow, unit),
        value=next(iter(definition.each.values()), None),
        priority=flow.priority(unit),
        cpu_seconds=state.attempts.cpu_seconds,
        peak_memory=state.attempts.peak_memory,
        owner=definition.owner,
        runbook=definition.runbook,
    )


def summary(snapshot: Snapshot, generation: Generation, flow: Flow | None = None) -> GenerationView:
    """Without its units, which for a generation that has ended need not even be loaded."""
    flow = flow or snapshot.registry.flows.get(generation.id)
    if flow is None:
        return _from_row(snapshot, generation)
    view = _from_row(snapshot, flow.generation)
    view.shape = shape_of(flow)
    view.priority = flow.priority(ROOT)
    reason = reason_of(snapshot, flow, ROOT)
    view.status = status_of(flow, ROOT)
    view.reason = str(reason)
    view.codes = codes_of(reason)
    view.actions = allowed.unit_actions(flow, ROOT)
    view.at_risk = any(_is_at_risk(flow, unit) for unit in flow.graph.with_deadline)
    view.stamp = stamp(flow, ROOT)
    view.revision = flow.revision
    return view


def shape_of(flow: Flow) -> str:
    listings = (flow.states[unit].listing for unit in flow.graph.unlisted)
    readings = sum(listing.readings for listing in listings if listing)
    return f"{flow.generation.definition} {readings}"


def _from_row(snapshot: Snapshot, generation: Generation) -> GenerationView:
    root = generation.root
    has_ended = generation.has_ended
    scheduled = generation.planned if generation.scheduled else None
    return GenerationView(
        jobnet=generation.jobnet,
        generation=generation.number,
        id=generation.id,
        definition=generation.definition,
        group=snapshot.registry.jobnets[generation.jobnet].group,
        status=root.status,
        reason=str(root.reason),
        codes=codes_of(root.reason),
        actions=allowed.generation_actions(generation),
        date=generation.date,
        nominal_date=generation.nominal_date,
        timezone=generation.timezone,
        origin=generation.origin,
        by=generation.by,
        planned=root.steering.not_before or generation.planned,
        scheduled=generation.stands_in_for or scheduled,
        started=root.started if generation.monitor else generation.started,
        ended=root.ended if has_ended else None,
        has_ended=has_ended,
        end_state=root.order.end_state,
        held=root.steering.hold is not None,
        delayed=root.steering.not_before is not None and not generation.due,
        late=bool(root.punctuality.late),
        problem=problems.of_generation(generation),
        failing=Topic.FAILURE in generation.problems and not has_ended,
        monitor=generation.monitor is not None,
        remark=str(generation.remark),
        is_initiating=generation.remark.has_code(Because.INITIATING),
        count=generation.stands_for,
        params=generation.params | generation.passed | generation.amended,
        set_id=generation.set.id,
        set_tag=generation.set.tag,
        set_parameter=generation.set.parameter,
        stamp=generation.reruns,
        revision=root.revision,
        took=generation.took if has_ended and generation.started else None,
        failures=generation.failures,
        reruns=generation.reruns,
        acknowledged=bool(generation.problems) and generation.problem is None,
        notes=generation.notes,
    )


def with_units(
    snapshot: Snapshot, flow: Flow, units: Iterable[UnitId], usual: Usual
) -> GenerationView:
    graph = flow.graph
    view = summary(snapshot, flow.generation, flow)
    view.params = graph.jobnet.params | view.params
    view.owner = graph.owner(ROOT)
    view.runbook = graph.runbook(ROOT)
    view.jobnet_notes = notes_of_jobnet(snapshot, flow.generation.jobnet)
    if not flow.generation.monitor:
        view.size = len(graph.inside(ROOT))
        view.units = [unit_view(snapshot, flow, unit, usual.time_of(graph, unit)) for unit in units]
    return view


def notes_of_jobnet(snapshot: Snapshot, name: str) -> tuple[Note, ...]:
    """Those of no generation. They do not go with one, so they are only shown for a while."""
    state = snapshot.registry.jobnets[name]
    recent = tuple(note for note in state.notes if note.time > snapshot.now - _NOTES_SHOWN_FOR)
    if state.paused and not recent:
        return state.notes[-1:]
    return recent
