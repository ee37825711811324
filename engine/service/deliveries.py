"""Delivers the event of a `send_event` unit, and the initiation of a jobnet on another host.

An event for this engine is stored in the commit that ends its unit. What is for another host is
sent until that host's engine answers, always under the same request id, so it acts there once.
"""

import msgspec
import trio

from engine.api.protocol import VERSION, Reply, Request
from engine.core.inputs import AttemptFailed, AttemptReported, EventSent, InitiationAnswered
from engine.executors.agent import neighbour
from engine.executors.ssh.errors import HostError
from engine.executors.ssh.hosts import Hosts
from engine.model.backoff import Backoff
from engine.model.codec import decode, digest, encode
from engine.model.commands import CommandResult, PostEvent
from engine.model.effects import Deliver, Report, ReportKind, SendInitiation
from engine.model.errors import Misuse
from engine.model.jobnet import member_name
from engine.service.loop import Loop
from engine.service.supervisor import Supervisor

_WHILE_FROZEN = 0.5
_QUIET_TRIES = 60.0  # seconds for which an initiation is tried before that is a problem


async def deliver(loop: Loop, delivery: Deliver, hosts: Hosts) -> None:
    await _until_thawed(loop)
    refusal = await _send(loop, delivery, hosts) if delivery.host else ""
    await loop.submit(AttemptFailed(delivery.key, refusal) if refusal else EventSent(delivery.key))


async def _until_thawed(loop: Loop) -> None:
    """What is sent may start work, also on another engine."""
    while loop.lookup.frozen_by:
        await trio.sleep(_WHILE_FROZEN)


async def _tell(loop: Loop, hosts: Hosts, name: str, request: str) -> dict[str, str]:
    """Returns the answer of `neighbour.tell`. Raises `HostError`."""
    host = loop.lookup.settings.hosts.get(name)
    profile = host.profile if host else ""
    link = hosts.link(name)
    answer: dict[str, str] = await link.call(neighbour.tell, host and host.dir, request, profile)
    return answer


async def _send(loop: Loop, delivery: Deliver, hosts: Hosts) -> str:
    """Returns why it was refused, if it was."""
    event = delivery.event
    name = delivery.host
    post = PostEvent(event.id, event.severity, event.message, event.attributes, origin=event.host)
    request = encode(Request(VERSION, post, id=digest((delivery.key, delivery.began))))
    may_have_arrived = delivery.may_have_arrived
    backoff = Backoff(0.25, 5.0)
    while True:
        host = loop.lookup.settings.hosts.get(name)
        try:
            await hosts.link(name).environ()
            may_have_arrived = True
            answer = await _tell(loop, hosts, name, request)
        except HostError as error:
            if host is None and may_have_arrived:
                return f"{error}; the event may have arrived"
            if host is None or (error.lasting and not may_have_arrived):
                return str(error)
            obstacle = str(error)
        else:
            if "absent" not in answer:
                refusal = answer.get("refused") or decode(answer["reply"], Reply).error
                return f"{name}: {refusal}" if refusal else ""
            obstacle = f"{name}: {answer['absent']}"
        await loop.submit(AttemptReported(delivery.key, Report(ReportKind.HOST_SILENT, obstacle)))
        await trio.sleep(backoff.next_pause())


async def send_initiation(
    loop: Loop, sending: SendInitiation, hosts: Hosts, supervisor: Supervisor
) -> None:
    """It never gives up on a host that it cannot ask, since no unit is left that could be rerun."""
    member = member_name(sending.command.jobnet, sending.host)
    part = f"initiating {member}"
    backoff = Backoff(0.25, 5.0)
    quiet_until = trio.current_time() + _QUIET_TRIES
    while True:
        await _until_thawed(loop)
        outcome = await _try_initiation(loop, sending, hosts)
        if isinstance(outcome, InitiationAnswered):
            break
        if trio.current_time() >= quiet_until:
            supervisor.report(part, f"{sending.command.by} cannot initiate {member} yet: {outcome}")
        await trio.sleep(backoff.next_pause())
    supervisor.report(part, "")
    await loop.submit(outcome)


async def _try_initiation(
    loop: Loop, sending: SendInitiation, hosts: Hosts
) -> InitiationAnswered | str:
    """Returns the other engine's last word, or else what is in the way for now."""
    request_id = sending.key.request_id
    if sending.host not in loop.lookup.settings.hosts:
        cause = "the settings no longer have that host; an earlier try may have arrived"
        return InitiationAnswered(request_id, refusal=cause)
    request = encode(Request(VERSION, sending.command, id=request_id))
    try:
        answer = await _tell(loop, hosts, sending.host, request)
    except HostError as error:
        return str(error)
    if "reply" not in answer:
        return answer.get("absent") or answer["refused"]
    reply = decode(answer["reply"], Reply)
    if reply.exit_code == Misuse.exit_code:
        return InitiationAnswered(request_id, refusal=reply.error)
    if reply.exit_code:
        return reply.error
    return InitiationAnswered(request_id, msgspec.convert(reply.answer, CommandResult).target)
