"""Delivers the event of a `send_event` unit.

An event for this engine is stored in the commit that ends its unit. One for another host is sent
until that host's engine answers, always under the same request id, so it is stored there once.
"""

import trio

from engine.api.protocol import VERSION, Reply, Request
from engine.core.inputs import AttemptFailed, AttemptReported, EventSent
from engine.executors.agent import neighbour
from engine.executors.ssh.hosts import Hosts
from engine.executors.ssh.link import HostError
from engine.model.backoff import Backoff
from engine.model.codec import decode, digest, encode
from engine.model.commands import PostEvent
from engine.model.effects import Deliver, Report, ReportKind
from engine.service.loop import Loop

_WHILE_FROZEN = 0.5


async def deliver(loop: Loop, delivery: Deliver, hosts: Hosts) -> None:
    while loop.lookup.frozen_by:  # an event may start work, also on another engine
        await trio.sleep(_WHILE_FROZEN)
    refusal = await _send(loop, delivery, hosts) if delivery.host else ""
    await loop.submit(AttemptFailed(delivery.key, refusal) if refusal else EventSent(delivery.key))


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
            link = hosts.link(name)
            await link.environ()
            may_have_arrived = True
            profile = host.profile if host else ""
            answer = await link.call(neighbour.tell, host and host.dir, request, profile)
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
