"""A member of a job set on another host has ended, and initiates a jobnet of this engine.

Set ids are each engine's own, so a set from elsewhere is known by its id and its origin. What
arrives of one start of it forms one start here, and a jobnet runs once for that.
"""

from msgspec.structs import replace

from engine.core.commands.start import check_set_values, require_in_force, require_room
from engine.core.commands.steer import result_for
from engine.core.flow.graph import ROOT
from engine.core.triggers import outgoing, sets
from engine.core.triggers.registry import Registry
from engine.model.commands import CommandResult, Initiate
from engine.model.state import Generation, JobSet, Origin
from engine.model.target import Target
from engine.model.timing import PlannedStart


def initiate(registry: Registry, command: Initiate, user: str) -> CommandResult:
    """The sender tries again after a `Refusal`, and gives up after a `Misuse`."""
    name = command.jobnet
    relatives = _members_of_set(registry, command)
    same_start = [
        member
        for member in relatives
        if outgoing.origin_of(registry, member).start == command.origin.start
    ]
    for member in same_start:
        if member.jobnet == name and member.origin is Origin.SET:
            return CommandResult(str(Target(name, member.number)), name, member.number)
    check_set_values(command)
    require_in_force(registry, name)
    require_room(registry, name)

    start = PlannedStart(registry.world.now, command.date, command.nominal_date)
    job_set = _membership(command, relatives, same_start)
    cause = sets.Cause(command.by, user, work=[], work_elsewhere=command.origin.work_id)
    flow = sets.make_member(registry, name, start, job_set, cause)
    sets.start_joined(registry, flow.generation.set.start)
    return result_for(flow, ROOT, flow.target())


def _members_of_set(registry: Registry, command: Initiate) -> list[Generation]:
    """A set may also come back to the engine on which it began."""
    members = []
    for member in registry.history.in_set(command.set_id):
        origin = outgoing.origin_of(registry, member)
        is_same_set = (origin.engine, origin.first) == (command.origin.engine, command.origin.first)
        if is_same_set and member.date == command.date:
            members.append(member)
    return members


def _membership(
    command: Initiate, relatives: list[Generation], same_start: list[Generation]
) -> JobSet:
    if same_start:
        return replace(same_start[0].set, parameter=command.set_parameter, handed_on=None)
    return JobSet(
        command.set_id,
        first=relatives[0].set.first if relatives else 0,
        tag=command.set_tag,
        parameter=command.set_parameter,
        origin=command.origin,
    )
