"""`freeze` and `thaw`. `triggers.outages` begins and ends the freezes that have times."""

from engine.core.problems import ENGINE
from engine.core.triggers import outages
from engine.core.triggers.registry import Registry
from engine.model.commands import CommandResult, Freeze
from engine.model.errors import Misuse, Refusal
from engine.model.limits import MAX_PLANNED_FREEZES
from engine.model.problems import Topic
from engine.model.state import PlannedFreeze
from engine.schedules.clock import brief, parse_time


def freeze(registry: Registry, command: Freeze, user: str, note: str) -> CommandResult:
    now = registry.world.now
    timezone = registry.world.settings.timezone
    start = max(now, parse_time(command.start, now, timezone)) if command.start else now
    until = parse_end(command.until, start, now, timezone) if command.until else None
    if start > now:
        return _plan(registry, PlannedFreeze(user, start, until, note))
    if until is not None and registry.problems.find(ENGINE, Topic.RESTORE):
        raise Refusal("the engine is frozen after a restore, which only `jobnet thaw` ends")
    engine = registry.edit_engine()
    engine.frozen = user
    engine.frozen_until = until
    engine.freeze_note = note
    if until is not None:
        registry.problems.close(ENGINE, Topic.FREEZE)
    end = _end_in_words(registry, until)
    return CommandResult(f"frozen: running jobs finish, and no job starts until {end}")


def parse_end(text: str, start: float, now: float, timezone: str) -> float:
    """Read an `--until`. A time of day is the first after the start. A duration counts from now."""
    until = parse_time(text, start if ":" in text else now, timezone)
    if until <= start:
        begins = "now" if start == now else f"its start, {brief(start, now, timezone)}"
        raise Misuse(f'--until "{text}" is {brief(until, now, timezone)}, and not after {begins}')
    return until


def _plan(registry: Registry, planned: PlannedFreeze) -> CommandResult:
    others = [other for other in registry.engine.planned_freezes if other.start != planned.start]
    if len(others) >= MAX_PLANNED_FREEZES:
        raise Refusal(f"{MAX_PLANNED_FREEZES} freezes are planned, which is the limit")
    every = sorted([*others, planned], key=lambda freeze: freeze.start)
    registry.edit_engine().planned_freezes = tuple(every)
    span = _span_in_words(registry, planned)
    return CommandResult(f"planned a freeze {span}; `jobnet plan` shows what it will delay")


def _end_in_words(registry: Registry, until: float | None) -> str:
    if until is None:
        return "`jobnet thaw`"
    return brief(until, registry.world.now, registry.world.settings.timezone)


def _span_in_words(registry: Registry, planned: PlannedFreeze) -> str:
    start = brief(planned.start, registry.world.now, registry.world.settings.timezone)
    return f"from {start} until {_end_in_words(registry, planned.until)}"


def thaw(registry: Registry) -> CommandResult:
    """End the freeze that is in force. If none is, call off the next that is planned."""
    engine = registry.engine
    if engine.planned_freezes and not engine.frozen:
        first, *later = engine.planned_freezes
        registry.edit_engine().planned_freezes = tuple(later)
        span = _span_in_words(registry, first)
        return CommandResult(f"called off the freeze {span}", warning=_still_planned(registry))
    outages.thaw(registry)
    held = sum(1 for flow in registry.flows.values() if flow.problem(Topic.HOLD))
    warning = f"generations still held: {held}; `jobnet problems` lists them" if held else ""
    return CommandResult("thawed: jobs start again", warning=warning or _still_planned(registry))


def _still_planned(registry: Registry) -> str:
    if not registry.engine.planned_freezes:
        return ""
    span = _span_in_words(registry, registry.engine.planned_freezes[0])
    return f"a freeze is still planned {span}; another `jobnet thaw` calls it off"
