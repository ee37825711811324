"""Freezes and pauses that begin or end by the clock.

A freeze is brought up to the time at every input, before any job is given a slot. So one that began
while no engine ran still holds. A pause is judged for each start by that start's own time, so after
an outage the starts before its end are skipped, and those after it are caught up.
"""

from engine.core.changes import Audited
from engine.core.problems import ENGINE
from engine.core.triggers.registry import Registry
from engine.model.problems import Topic
from engine.model.reasons import NO_REASON, Because, Reason
from engine.model.state import AuditRecord, EngineState, JobnetState, PlannedFreeze
from engine.schedules.clock import local

# Freezes.


def next_change(engine: EngineState) -> float | None:
    """When a freeze next begins or ends."""
    if not engine.planned_freezes:
        return engine.frozen_until
    start = engine.planned_freezes[0].start
    return start if engine.frozen_until is None else min(start, engine.frozen_until)


def follow_clock(registry: Registry) -> None:
    engine = registry.engine
    now = registry.world.now
    if engine.frozen_until is not None and engine.frozen_until <= now:
        _audit(registry, "thaw", "", f"as planned by {engine.frozen}")
        thaw(registry)
    while engine.planned_freezes and engine.planned_freezes[0].start <= now:
        planned = engine.planned_freezes[0]
        registry.edit_engine().planned_freezes = engine.planned_freezes[1:]
        if planned.until is None or planned.until > now:
            _audit(registry, "freeze", "", f"as planned by {planned.by}")
            _begin(engine, planned)


def _begin(engine: EngineState, planned: PlannedFreeze) -> None:
    """Freezes that overlap become one, which ends with the last. So none ends another early."""
    if not engine.frozen:
        engine.frozen = planned.by
        engine.frozen_until = planned.until
        engine.freeze_note = planned.note
    elif engine.frozen_until is None or planned.until is None:
        engine.frozen_until = None
    else:
        engine.frozen_until = max(engine.frozen_until, planned.until)


def thaw(registry: Registry) -> None:
    engine = registry.edit_engine()
    if engine.frozen:
        engine.thawed = registry.world.now
        registry.has_just_thawed = True
    engine.frozen = engine.freeze_note = ""
    engine.frozen_until = None
    registry.problems.close(ENGINE, Topic.FREEZE)
    registry.problems.close(ENGINE, Topic.RESTORE)


def freeze_reason(engine: EngineState) -> Reason:
    """Why no job starts, if the engine is frozen."""
    if not engine.frozen:
        return NO_REASON
    if engine.frozen_until is None:
        return Because.FROZEN_BY(user=engine.frozen)
    time = moment(engine.frozen_until, engine.settings.timezone)
    return Because.FROZEN_UNTIL(user=engine.frozen, time=time)


def freezes(engine: EngineState, now: float) -> list[PlannedFreeze]:
    """The freeze in force, if there is one, and then those to come."""
    if not engine.frozen:
        return list(engine.planned_freezes)
    present = PlannedFreeze(engine.frozen, now, engine.frozen_until, engine.freeze_note)
    return [present, *engine.planned_freezes]


# Pauses.


def pause_at(registry: Registry, name: str, time: float) -> Reason:
    """Why a jobnet is to start nothing at that time, if it is paused then."""
    state = registry.jobnets[name]
    if not is_paused_at(state, time):
        return NO_REASON
    if state.paused_until is None:
        return Because.PAUSED_BY(user=state.paused)
    until = moment(state.paused_until, registry.timezone_of(name))
    return Because.PAUSED_UNTIL(user=state.paused, time=until)


def is_paused_at(state: JobnetState, time: float) -> bool:
    return bool(state.paused) and (state.paused_until is None or time < state.paused_until)


def end_pause(registry: Registry, name: str) -> None:
    state = registry.edit_jobnet(name)
    state.paused = ""
    state.paused_until = None
    registry.timed_pauses.pop(name, None)


def end_pause_as_planned(registry: Registry, name: str) -> None:
    _audit(registry, "resume", name, f"as planned by {registry.jobnets[name].paused}")
    end_pause(registry, name)


def _audit(registry: Registry, action: str, target: str, detail: str) -> None:
    record = AuditRecord(registry.world.now, "jobnet", action, target, detail, "")
    registry.world.changes.audit.append(Audited(record))


def moment(instant: float, timezone: str) -> str:
    """With its date, since the words are stored, and may be read days later."""
    return f"{local(instant, timezone):%m-%d %H:%M}"
