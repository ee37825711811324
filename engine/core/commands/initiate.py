"""A member of a job set on another host has ended, and initiates a jobnet of this engine.

Set ids are each engine's own, so a set from elsewhere is known by its id and its origin. What
arrives of one start of it forms one start here, and a jobnet runs once for that.
"""

from msgspec.structs import replace

from engine.core.commands.start import check_value
from engine.core.commands.steer import result_for
from engine.core.flow.graph import ROOT
from engine.core.triggers import admission, outgoing, sets
from engine.core.triggers.registry import Registry
from engine.core.triggers.work import DateWork
from engine.model.commands import CommandResult, Initiate
from engine.model.errors import Misuse, Refusal
from engine.model.limits import MAX_BACKLOG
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
    _check(registry, command)

    start = PlannedStart(registry.world.now, command.date, command.nominal_date)
    flow = registry.create(name, Origin.SET, start, _membership(command, relatives, same_start))
    generation = flow.generation
    generation.by = command.by
    generation.starter = user
    generation.joining = True
    DateWork(registry, name, command.date).bind_initiated(flow, [], command.origin.work_id)
    admission.reindex(registry, flow)
    sets.start_joined(registry, generation.set.start)
    return result_for(flow, ROOT, flow.target())


def _check(registry: Registry, command: Initiate) -> None:
    name = command.jobnet
    check_value("SCHEDULE_SET_TAG", command.set_tag)
    check_value("SCHEDULE_SET_PARAMETER", command.set_parameter)
    state = registry.jobnet(name)
    if registry.in_force(name) is None:
        raise Misuse(f"{name} cannot start: {state.error or 'its file is missing'}")
    if registry.queues[name].backlog >= MAX_BACKLOG:
        raise Refusal(f"{name} has {MAX_BACKLOG} generations queued, which is the limit")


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
