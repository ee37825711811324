"""Commands to one unit or generation: finds the target, applies the action, says what it did."""

from operator import attrgetter
from typing import assert_never

from msgspec.structs import replace

from engine.core.commands import actions, allowed, set_aside, targets
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.triggers import failure_holds, queueing, sets
from engine.core.triggers.estate import Estate
from engine.core.triggers.registry import Registry
from engine.core.triggers.stalls import UNPAIRED_FOR
from engine.model.commands import (
    Approve,
    CommandResult,
    Delay,
    Hold,
    Interrupt,
    Kill,
    Mark,
    Operator,
    Prioritize,
    Reject,
    Release,
    Skip,
    UnitCommand,
)
from engine.model.errors import Refusal
from engine.model.status import SUCCESSFUL, Status
from engine.model.target import Target, parse_target
from engine.model.unit_state import UnitId
from engine.schedules.clock import brief


def result_for(flow: Flow, unit: UnitId, message: str, warning: str = "") -> CommandResult:
    generation = flow.generation
    path = flow.graph.units[unit].path
    return CommandResult(message, generation.jobnet, generation.number, path, warning)


def steer(estate: Estate, command: UnitCommand, operator: Operator) -> CommandResult:
    registry = estate.registry
    target = parse_target(command.target)
    if whole := _to_whole_jobnet(estate, command, target):
        return whole
    flow, unit = targets.find_to_change(registry, command, operator.caller)
    if isinstance(command, Mark | Hold) and flow.ended and target.generation is None:
        raise Refusal(
            f"{flow.target()} has ended, so name it: {flow.target(unit)}, "
            "or @next for the coming one"
        )
    if unit == ROOT and (special := _to_special_generation(estate, flow, command, operator)):
        return special
    suits_any_generation = unit == ROOT and isinstance(command, Hold | Release | Kill | Interrupt)
    if flow.generation.set_aside or not suits_any_generation:
        allowed.require(allowed.why_not_steer, flow, unit)

    if not flow.generation.number:
        _apply(flow, unit, command, operator)  # so that a refusal leaves no generation behind
        flow = targets.make_real(registry, flow)
    result = _apply(flow, unit, command, operator)
    flow.edit_generation().steered = True
    if isinstance(command, Release) and unit == ROOT:
        _let_go(registry, flow)
    if isinstance(command, Prioritize):
        queueing.take_new_ticket(registry, flow)
    return replace(result, warning=result.warning or targets.caveat(registry, target, flow))


def _to_whole_jobnet(estate: Estate, command: UnitCommand, target: Target) -> CommandResult | None:
    """`release NAME` takes all that the engine has held. `skip NAME` may mean its occurrences."""
    registry = estate.registry
    name = registry.jobnet(target.jobnet).name
    if target != Target(name):
        return None
    queue = registry.queues[name]
    if isinstance(command, Skip) and queue.monitor and not (queue.backlog or queue.running):
        return _drop_occurrences(estate, queue.monitor, command)
    if not isinstance(command, Release):
        return None
    held = [flow for flow in queue.active.values() if _is_held_by_engine(flow)]
    for flow in held:
        actions.release(flow, ROOT)
    for flow in held:
        _let_go(registry, flow)
    if len(held) == 1:
        return result_for(held[0], ROOT, f"released {held[0].target()}")
    return CommandResult(f"released {len(held)} generations of {name}", name) if held else None


def _is_held_by_engine(flow: Flow) -> bool:
    hold = flow.root.steering.hold
    return flow.generation.behind_failure or (hold is not None and hold.group)


def _let_go(registry: Registry, flow: Flow) -> None:
    """A release also ends the waits that are no hold of the generation's own."""
    if flow.generation.behind_failure:
        failure_holds.release_all(registry, flow.generation.jobnet)
    if flow.generation.joining:
        sets.stop_joining(registry, flow)


def _to_special_generation(
    estate: Estate, flow: Flow, command: UnitCommand, operator: Operator
) -> CommandResult | None:
    if flow.generation.set_aside and isinstance(command, Release):
        set_aside.take_back(estate, flow)
        return result_for(flow, ROOT, f"released {flow.target()}: its rules are applied again")
    if flow.generation.set_aside and isinstance(command, Kill):
        set_aside.abandon(estate, flow, operator.name)
        return result_for(flow, ROOT, f"killed {flow.target()}")
    if flow.generation.monitor and not flow.ended and isinstance(command, Skip):
        return _drop_occurrences(estate, flow, command)
    return None


def _drop_occurrences(estate: Estate, monitor: Flow, command: Skip) -> CommandResult | None:
    """Those that have lacked a partner for a day; or, if there is none so old, the oldest."""
    name = monitor.generation.jobnet
    if command.undo or estate.conditions.oldest_unpaired(name) is None:
        return None
    count = estate.conditions.drop_unpaired(name, before=estate.world.now - UNPAIRED_FOR)
    monitor.edit_generation()
    noun = "occurrence" if count == 1 else "occurrences"
    return result_for(monitor, ROOT, f"dropped {count} unpaired {noun} of {name}")


def _apply(flow: Flow, unit: UnitId, command: UnitCommand, operator: Operator) -> CommandResult:
    target = flow.target(unit)
    match command:
        case Hold():
            actions.hold(flow, unit, operator.name)
            warning = "it is running, so the hold keeps only its next attempt"
            return result_for(
                flow, unit, f"held {target}", warning if flow.has_process(unit) else ""
            )
        case Release():
            actions.release(flow, unit)
            return result_for(flow, unit, f"released {target}")
        case Kill():
            actions.kill(flow, unit, operator.name)
            return result_for(flow, unit, f"killing {target}")
        case Interrupt():
            actions.interrupt(flow, unit, operator.name)
            message = f"interrupted {target}: running jobs finish, and nothing new starts"
            return result_for(flow, unit, message)
        case Mark():
            return _mark(flow, unit, command.status, operator.name)
        case Skip(undo=True):
            actions.undo_skip(flow, unit)
            return result_for(flow, unit, f"{target} is no longer skipped")
        case Skip():
            actions.skip(flow, unit, operator.name)
            return result_for(flow, unit, f"skipped {target}")
        case Delay():
            return _delay(flow, unit, command.seconds)
        case Prioritize():
            actions.prioritize(flow, unit, command.priority)
            return result_for(flow, unit, f"{target} has priority {command.priority}")
        case Approve() | Reject():
            return _decide(flow, unit, isinstance(command, Approve), operator)
        case _:
            assert_never(command)


def _mark(flow: Flow, unit: UnitId, status: Status, user: str) -> CommandResult:
    message = f"marked {flow.target(unit)} {status}"
    if not actions.mark(flow, unit, status, user):
        return result_for(flow, unit, f"{message}, from its turn on")
    statuses = map(attrgetter("status"), flow.states.values())
    if status in SUCCESSFUL and Status.BLOCKED in statuses:
        hint = f"what was blocked continues on `jobnet rerun {flow.target()}`"
        return result_for(flow, unit, message, hint)
    return result_for(flow, unit, message)


def _delay(flow: Flow, unit: UnitId, seconds: float | None) -> CommandResult:
    time = actions.delay(flow, unit, seconds)
    if time is None:
        return result_for(flow, unit, f"{flow.target(unit)} is no longer delayed")
    until = brief(time, flow.world.now, flow.generation.timezone)
    return result_for(flow, unit, f"delayed {flow.target(unit)} until {until}")


def _decide(flow: Flow, unit: UnitId, approved: bool, operator: Operator) -> CommandResult:
    """The answer repeats the question, so that the operator sees which values were decided on."""
    approval = actions.decide(flow, unit, approved, operator)
    question = flow.states[approval].question
    asked = question.message if question else ""
    verb = "approved" if approved else "rejected"
    result = result_for(flow, approval, f"{verb} {flow.target(approval)}: {asked}")
    return replace(result, detail=asked)
