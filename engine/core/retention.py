"""Decides which history has had its time. Each input removes a portion too small to delay a job."""

from datetime import timedelta
from typing import NamedTuple

from engine.core.changes import Housekeeping
from engine.core.inputs import PruneJobnet
from engine.core.triggers.registry import Registry
from engine.model.durations import DAY, HOUR
from engine.model.limits import EVENT_DAYS, LEDGER_DAYS
from engine.model.state import Generation
from engine.schedules.clock import business_date

_PORTION = 100
_AUDIT_DAYS = LEDGER_DAYS


class Pruned(NamedTuple):
    """How to go on with a jobnet."""

    after_number: int | None = None  # there may be more at once, past this generation
    next_due: float | None = None  # when the next one will have had its time


def prune_jobnet(registry: Registry, request: PruneJobnet) -> Pruned:
    name = request.name
    if name not in registry.jobnets or not registry.jobnets[name].definition:
        return Pruned()
    keep = registry.outline(name).keep
    candidates = registry.history.prunable(name, request.after_number, _PORTION)
    expired = [old for old in candidates if _ended(old) + keep <= request.now]
    due = [_ended(young) + keep for young in candidates if _ended(young) + keep > request.now]
    waiters = _waiting_for(registry, name) if expired else []
    for generation in expired:
        if any(_may_be_needed(generation, waiter) for waiter in waiters):
            due.append(request.now + min(HOUR, keep))
        else:
            _prune_generation(registry, generation)
    has_more_work = _prune_ledger(registry, name, request.now)
    after_number = None
    if expired:
        after_number = candidates[-1].number
    elif has_more_work:
        after_number = request.after_number
    return Pruned(after_number, min(due, default=None))


def _ended(generation: Generation) -> float:
    return generation.root.ended or generation.planned


def _waiting_for(registry: Registry, name: str) -> list[Generation]:
    """The generations that have a `wait_jobnet` for this jobnet, which may ask about its units."""
    waiters = []
    for flow in registry.flows.values():
        awaited = (wanted.jobnet for wanted in flow.graph.prerequisites.values())
        if name in map(registry.present_name, awaited):
            waiters.append(flow.generation)
    return waiters


def _may_be_needed(generation: Generation, waiter: Generation) -> bool:
    return generation.date == waiter.date or generation.set.id == waiter.set.id


def _prune_generation(registry: Registry, generation: Generation) -> None:
    if flow := registry.loaded(generation.id):
        registry.forget(flow)
    registry.world.changes.pruned.append(generation.id)
    registry.world.changes.touched.add(generation.jobnet)


def _prune_ledger(registry: Registry, name: str, now: float) -> bool:
    """Returns whether there may be more. A backfill of an old date is remembered from its run."""
    today = business_date(now, registry.outline(name).timing)
    first_kept = today - timedelta(days=LEDGER_DAYS)
    old = registry.history.prunable_work(name, first_kept, now - LEDGER_DAYS * DAY, _PORTION)
    if not old:
        return False
    registry.world.changes.work.update(dict.fromkeys(work.id for work in old))
    state = registry.edit_jobnet(name)
    past_the_pruned = max(work.date for work in old) + timedelta(days=1)
    state.ledger_from = max(state.ledger_from or past_the_pruned, past_the_pruned)
    return len(old) == _PORTION


def prune_records(registry: Registry, now: float) -> None:
    states = registry.jobnets.values()
    in_use = {key for state in states for key in (state.definition, state.planned_by)}
    registry.world.changes.housekeeping = Housekeeping(
        now=now,
        events_before=now - EVENT_DAYS * DAY,
        audit_before=now - _AUDIT_DAYS * DAY,
        definitions_in_use=frozenset(in_use),
    )
