"""Initiations of jobnets on other hosts, from a member's end until the other engine's answer.

Each is stored in the commit that ends its member, and sent until it is answered, always under the
same id. So the other engine acts on it once, whichever engine is killed, and however long the link
is cut. Those for one jobnet go one at a time, so that its dates arrive in order.
"""

from msgspec.structs import replace

from engine.core.flow.flow import Flow
from engine.core.triggers.registry import Registry
from engine.model.codec import digest
from engine.model.commands import Initiate, SetOrigin
from engine.model.effects import InitiationKey, SendInitiation
from engine.model.jobnet import Initiation
from engine.model.problems import ProblemKind, Topic
from engine.model.reasons import NO_REASON, Because, Reason
from engine.model.state import Generation, Outgoing


def origin_of(registry: Registry, generation: Generation) -> SetOrigin:
    """What every engine knows a member's set by."""
    job_set = generation.set
    if job_set.origin:
        return job_set.origin
    return SetOrigin(registry.engine.id, job_set.first, job_set.start, job_set.start_work)


def _request_id(registry: Registry, generation: Generation, initiation: Initiation) -> str:
    origin = origin_of(registry, generation)
    return digest(
        (origin.engine, origin.start, generation.date, initiation.host, initiation.jobnet)
    )


def add(registry: Registry, initiator: Flow, initiation: Initiation, parameter: str) -> None:
    """It is joining at first: another member may yet initiate the same jobnet."""
    world = registry.world
    engine = registry.edit_engine()
    engine.id = engine.id or digest((world.identity.epoch, world.host_name, world.now))
    generation = initiator.edit_generation()
    generation.remark = Because.INITIATING(member=str(initiation))
    key = _request_id(registry, generation, initiation)
    if key in registry.unsent.entries:
        earlier = registry.unsent.edit(key)
        earlier.initiators = [*earlier.initiators, generation.id]
        if earlier.joining and generation.set.handed_on is not None:
            earlier.command = replace(earlier.command, set_parameter=parameter)
        return
    command = Initiate(
        jobnet=initiation.jobnet,
        by=f"{initiator.target()} on {world.host_name}",
        origin=origin_of(registry, generation),
        date=generation.date,
        nominal_date=generation.nominal_date,
        set_id=generation.set.id,
        set_tag=generation.set.tag,
        set_parameter=parameter,
    )
    entry = Outgoing(initiation.host, command, generation.set.start, [generation.id])
    registry.unsent.add(key, entry)


def stop_joining(registry: Registry, key: str) -> None:
    """Put it last in line, and send it if that makes it the first for its jobnet."""
    unsent = registry.unsent
    unsent.put_in_line(key)
    if unsent.first_for(unsent.entries[key].member) == key:
        _send(registry, key)


def send_again(registry: Registry) -> None:
    """An engine that starts does not know what has arrived."""
    for key in registry.unsent.firsts():
        _send(registry, key)


def answered(registry: Registry, key: str, target: str, refusal: str) -> None:
    """The other engine has made the generation `target`, or has refused for good."""
    if key not in registry.unsent.entries:
        return
    entry = registry.unsent.remove(key)
    for initiator in filter(None, map(registry.flow, entry.initiators)):
        if refusal:
            _note_refusal(initiator, entry, refusal)
        elif initiator.generation.remark.has_code(Because.INITIATING):
            done = Because.INITIATED(target=target, host=entry.host)
            initiator.edit_generation().remark = _still_unsent(registry, initiator) or done
    if next_key := registry.unsent.first_for(entry.member):
        _send(registry, next_key)


def _still_unsent(registry: Registry, initiator: Flow) -> Reason:
    generation = initiator.generation
    for initiation in initiator.graph.jobnet.all_initiations:
        entry = registry.unsent.entries.get(_request_id(registry, generation, initiation))
        if entry and generation.id in entry.initiators:
            return Because.INITIATING(member=entry.member)
    return NO_REASON


def _note_refusal(initiator: Flow, entry: Outgoing, refusal: str) -> None:
    """The entry counts as not fired, so that the generation's next good end tries it again."""
    generation = initiator.edit_generation()
    initiations = enumerate(initiator.graph.jobnet.all_initiations)
    refused = {position for position, initiation in initiations if str(initiation) == entry.member}
    generation.initiated = [fired for fired in generation.initiated if fired not in refused]
    obstacle = Because.MEMBER_REFUSED(member=entry.member, cause=refusal)
    generation.remark = Because.NOT_INITIATED(what=obstacle)
    initiator.open_problem(ProblemKind.ERROR, Topic.INITIATION, generation.remark, anew=True)


def _send(registry: Registry, key: str) -> None:
    entry = registry.unsent.entries[key]
    effect = SendInitiation(InitiationKey(key), entry.host, entry.command)
    registry.world.changes.effects.append(effect)
