"""Takes every operator's command to its rule, audits it, and sees that it acts only once."""

import shlex
from typing import assert_never

import msgspec
from msgspec.structs import replace

from engine.core.changes import Audited
from engine.core.commands import backfill, freeze, initiate, jobnets, notes, rerun, start
from engine.core.commands.steer import steer
from engine.core.inputs import CommandGiven
from engine.core.triggers.estate import Estate
from engine.core.triggers.registry import Registry
from engine.model.commands import (
    Ack,
    Backfill,
    Backup,
    CommandResult,
    EngineCommand,
    Freeze,
    Initiate,
    JobnetCommand,
    LeaveNote,
    Pause,
    PostEvent,
    Reload,
    Rename,
    Rerun,
    Resume,
    Start,
    Stop,
    Switch,
    Targeted,
    Thaw,
    UnitCommand,
)
from engine.model.errors import Misuse
from engine.model.events import Event, parse_severity
from engine.model.state import AuditRecord
from engine.model.target import parse_target

_USUAL_TRANSIT = 0.05  # seconds from a client to the rules
STOPPED = CommandResult(
    "the engine has stopped; running jobs go on, and the next engine adopts them"
)


def execute(estate: Estate, given: CommandGiven) -> CommandResult:
    """Raises `Refusal` or `Misuse`, and has then changed nothing."""
    history = estate.registry.history
    if given.request_id and (earlier := history.result_of(given.request_id)):
        return earlier  # its answer was lost, and the client has sent it again
    note = given.command.text if isinstance(given.command, LeaveNote) else given.note
    notes.check(note)
    result = _carry_out(estate, given)
    record = _audit_record(given, result, note, estate.world.now)
    notes.keep(estate.registry, result, record)
    estate.world.changes.audit.append(Audited(record, given.request_id, result))
    return result


def _carry_out(estate: Estate, given: CommandGiven) -> CommandResult:
    command = given.command
    operator = given.operator
    if isinstance(command, UnitCommand):
        return steer(estate, command, operator)
    if isinstance(command, Rerun):
        return rerun.execute(estate.registry, command, operator)
    if isinstance(command, Ack):
        return jobnets.acknowledge(estate, command, operator)
    if isinstance(command, LeaveNote):
        return notes.find_subject(estate.registry, command, operator)
    if isinstance(command, JobnetCommand):
        return _to_jobnet(estate, command, operator.name)
    return _to_engine(estate.registry, command, given)


def _to_jobnet(estate: Estate, command: JobnetCommand, user: str) -> CommandResult:
    match command:
        case Start():
            return start.start(estate.registry, command, user)
        case Initiate():
            return initiate.initiate(estate.registry, command, user)
        case Backfill():
            return backfill.backfill(estate.registry, command, user)
        case Pause():
            return jobnets.pause(estate.registry, command, user)
        case Resume():
            return jobnets.resume(estate, command.jobnet)
        case Rename():
            return jobnets.rename(estate.registry, command.jobnet, command.new_name)
        case _:
            assert_never(command)


def _to_engine(registry: Registry, command: EngineCommand, given: CommandGiven) -> CommandResult:
    match command:
        case Freeze():
            return freeze.freeze(registry, command, given.operator.name, given.note)
        case Thaw():
            return freeze.thaw(registry)
        case PostEvent():
            return _post_event(registry, command, given.sent)
        # The rest is done outside the rules, and comes here for the audit trail.
        case Reload():
            return CommandResult("the files have been read")
        case Switch():
            return CommandResult(f"{command.to} takes over")
        case Backup():
            return CommandResult("the state is backed up")
        case Stop():
            return STOPPED
        case _:
            assert_never(command)


def _post_event(registry: Registry, command: PostEvent, sent: float | None) -> CommandResult:
    if not command.id.strip():
        raise Misuse("an event needs an id")
    try:
        severity = parse_severity(command.severity)
    except ValueError as error:
        raise Misuse(str(error)) from None
    for value in (command.id, command.message, *command.attributes.values()):
        start.check_value("event", value)
    world = registry.world
    origin = command.origin or world.host_name
    event = Event(command.id, world.now, origin, severity, command.message, command.attributes)
    if sent is not None and sent < world.now - _USUAL_TRANSIT:
        event = replace(event, sent=sent)
    world.changes.events.append(event)
    return CommandResult(f"event {command.id} is stored")


def _audit_record(given: CommandGiven, result: CommandResult, note: str, now: float) -> AuditRecord:
    command = given.command
    options = msgspec.to_builtins(command)
    action = options.pop("do")
    in_the_target = "new_name" if isinstance(command, Rename) else "jobnet"
    for implied in ("target", "seen", "fresh", "text", in_the_target):
        options.pop(implied, None)
    if isinstance(command, Start) and command.time:
        options["time"] = command.time
    details = [_in_words(key, value) for key, value in options.items()]
    if result.detail:
        details.append(result.detail)
    # The result of a rerun is its generation, whichever unit was named.
    unit = result.unit
    if isinstance(command, Targeted) and command.target and not unit:
        unit = parse_target(command.target).unit
    target = replace(result, unit=unit).target
    return AuditRecord(now, given.operator.name, action, target, " ".join(details), note)


def _in_words(option: str, value: object) -> str:
    match value:
        case None:
            return "undo"
        case True:
            return option
        case dict():
            return " ".join(f"{name}={shlex.quote(str(item))}" for name, item in value.items())
        case _:
            return f"{option}={value}"
