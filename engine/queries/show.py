"""Generations and units as views."""

from collections.abc import Iterable

from engine.api.views import GenerationView, UnitView
from engine.core import orders
from engine.core.flow import Flow
from engine.core.graph import ROOT
from engine.core.reasons import reason_of, status_of
from engine.core.scheduler import Scheduler
from engine.model import units as u
from engine.model.events import Events
from engine.model.state import Generation
from engine.model.status import ENDED, FAILURES, Status

_KINDS = {
    u.Job: "job",
    u.Nest: "jobnet",
    u.Judgment: "judgment",
    u.EventJob: "event",
    u.AnyOf: "or",
    u.SendEvent: "send",
    u.Approval: "approval",
    u.End: "end",
}


def event_of(kind: u.Kind) -> str:
    ids = (
        kind.source.ids if isinstance(kind, u.EventJob) and isinstance(kind.source, Events) else ()
    )
    return ids[0] if ids else ""


def is_to_approve(flow: Flow, i: int) -> bool:
    return flow.states[i].status is Status.RUNNING and isinstance(
        flow.graph.units[i].kind, u.Approval
    )


def unit_view(scheduler: Scheduler, flow: Flow, i: int, usual: float | None = None) -> UnitView:
    unit, state = flow.graph.units[i], flow.states[i]
    around, is_open = flow.states[flow.graph.parent[i]], state.status not in ENDED
    failed = state.status in FAILURES and i not in flow.graph.children
    return UnitView(
        index=i,
        path=unit.path,
        kind="chain" if i in flow.graph.chains else _KINDS[type(unit.kind)],
        status=status_of(flow, i),
        reason=reason_of(scheduler, flow, i),
        code=state.code,
        attempts=state.attempts,
        started=state.started,
        ended=state.ended if state.status in ENDED else None,
        verdict=state.verdict,
        end_state=state.end_state,
        host=state.host,
        held=state.hold is not None,
        skipped=state.preset is not None,
        delayed=state.not_before is not None and not state.retries and state.status not in ENDED,
        late=bool(state.late),
        at_risk=_is_at_risk(flow, i),
        recovery=unit.recovery,
        problem=failed or (is_open and bool(state.suspended or state.late or state.at_risk)),
        has_order=is_open and around.at == i,
        to_approve=is_to_approve(flow, i),
        event=event_of(unit.kind),
        usual=usual,
        stamp=orders.stamp(flow, i),
    )


def summary(
    scheduler: Scheduler, generation: Generation, flow: Flow | None = None
) -> GenerationView:
    """Without its units, which for a generation that has ended need not even be loaded."""
    flow = flow or scheduler.roster.flows.get(generation.id)
    generation = flow.generation if flow else generation
    root, ended = generation.root, generation.root.status in ENDED
    return GenerationView(
        jobnet=generation.jobnet,
        generation=generation.number,
        id=generation.id,
        definition=generation.definition,
        status=status_of(flow, ROOT) if flow else root.status,
        reason=reason_of(scheduler, flow, ROOT) if flow else root.reason,
        date=generation.date,
        nominal_date=generation.nominal_date,
        timezone=generation.timezone,
        origin=generation.origin,
        by=generation.by,
        planned=root.not_before or generation.planned,
        scheduled=generation.planned if generation.scheduled else None,
        started=root.started if generation.monitor else generation.started,
        ended=root.ended if ended else None,
        has_ended=ended,
        end_state=root.end_state,
        held=root.hold is not None,
        delayed=root.not_before is not None and not generation.due,
        late=bool(root.late),
        at_risk=bool(
            flow and not ended and any(_is_at_risk(flow, i) for i in flow.graph.with_deadline)
        ),
        problem=generation.is_problem,
        failing=bool(generation.failure) and not ended,
        monitor=generation.monitor is not None,
        remark=generation.remark,
        count=generation.stands_for,
        params=generation.params | generation.passed,
        set_id=generation.set.id,
        set_tag=generation.set.tag,
        set_parameter=generation.set.parameter,
        stamp=orders.stamp(flow, ROOT) if flow else generation.reruns,
        revision=flow.revision if flow else root.revision,
    )


def _is_at_risk(flow: Flow, i: int) -> bool:
    state = flow.states[i]
    return state.at_risk and not state.late and state.status not in ENDED


def with_units(
    scheduler: Scheduler, flow: Flow, indexes: Iterable[int], usual: dict[str, float]
) -> GenerationView:
    view = summary(scheduler, flow.generation, flow)
    view.params = flow.graph.jobnet.params | view.params
    if not flow.generation.monitor:
        view.size = len(flow.states) - 1
        view.units = [
            unit_view(scheduler, flow, i, usual.get(flow.graph.units[i].path)) for i in indexes
        ]
    return view
