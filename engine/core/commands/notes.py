"""Keeps operators' notes with what they are about: those of `jobnet note`, and of `--note`."""

from engine.core.commands import targets
from engine.core.commands.steer import result_for
from engine.core.triggers.registry import Registry
from engine.model.commands import CommandResult, LeaveNote, Operator
from engine.model.errors import Misuse
from engine.model.limits import MAX_NOTE_LENGTH, MAX_NOTES
from engine.model.state import AuditRecord, Note
from engine.model.target import Target, parse_target


def check(text: str) -> None:
    if len(text) > MAX_NOTE_LENGTH:
        raise Misuse(f"a note may have {MAX_NOTE_LENGTH:,} characters, and this has {len(text):,}")


def find_subject(registry: Registry, command: LeaveNote, operator: Operator) -> CommandResult:
    """A bare name means its latest generation, as elsewhere; or the jobnet, if it has none."""
    if not command.text.strip():
        raise Misuse("a note needs some text")
    target = parse_target(command.target)
    name = registry.jobnet(target.jobnet).name
    has_generations = registry.history.last_started(name, 1) or registry.queues[name].backlog
    if target == Target(name) and not has_generations:
        return CommandResult(f"noted on {name}", name)
    flow, unit = targets.find(registry, target, operator.caller)
    if not flow.generation.number:
        flow = targets.make_real(registry, flow)
    return result_for(flow, unit, f"noted on {flow.target(unit)}")


def keep(registry: Registry, result: CommandResult, record: AuditRecord) -> None:
    """Put a command's note on the generation that it has acted on, or else on the jobnet."""
    if not record.note or result.jobnet not in registry.jobnets:
        return
    action = "" if record.action == "note" else record.action
    note = Note(record.time, record.user, record.note, action, parse_target(record.target).unit)
    if flow := targets.numbered(registry, result.jobnet, result.generation or 0):
        generation = flow.edit_generation()
        generation.notes = (*generation.notes, note)[-MAX_NOTES:]
    else:
        state = registry.edit_jobnet(result.jobnet)
        state.notes = (*state.notes, note)[-MAX_NOTES:]
