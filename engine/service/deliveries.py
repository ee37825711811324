"""`send_event`. Here, the unit ends in the transaction that stores its event.

To another host the event is sent until its engine answers, always with the same id, so it is stored once.
"""

import time
from functools import partial

import trio
from msgspec.structs import replace

from engine.api.protocol import VERSION, Reply, Request
from engine.core.scheduler import Scheduler
from engine.executors.agent import neighbour
from engine.executors.ssh.link import HostError
from engine.model.codec import decode, digest, encode
from engine.model.commands import PostEvent
from engine.model.effects import Deliver
from engine.model.status import Status
from engine.service.loop import Loop
from engine.service.remote import Remote

_LONGEST_PAUSE = 5.0
_WHILE_FROZEN = 0.5


async def deliver(loop: Loop, delivery: Deliver, remote: Remote) -> None:
    conclude = partial(Scheduler.concluded, key=delivery.key)
    while who := loop.scheduler.roster.shared.frozen:  # an event may start work on another engine
        await loop.submit(partial(Scheduler.reported, key=delivery.key, reason=f"frozen by {who}"))
        await trio.sleep(_WHILE_FROZEN)
    if not delivery.host:
        await loop.submit(
            partial(
                conclude, status=Status.SUCCEEDED, event=replace(delivery.event, time=time.time())
            )
        )
    elif flow := loop.scheduler.roster.flows.get(delivery.key.generation):
        refusal = await _send(
            loop, delivery, remote, flow.states[delivery.key.unit].attempt_started or 0.0
        )
        await loop.submit(
            partial(conclude, status=Status.FAILED if refusal else Status.SUCCEEDED, reason=refusal)
        )


async def _send(loop: Loop, delivery: Deliver, remote: Remote, began: float) -> str:
    """Returns why it was refused."""
    event, name, pause = delivery.event, delivery.host, 0.0
    post = PostEvent(event.id, event.severity, event.message, event.attributes, origin=event.host)
    line = encode(Request(VERSION, post, id=digest((delivery.key, began))))
    may_have_arrived = began < loop.scheduler.world.began
    while True:
        host = loop.scheduler.world.settings.hosts.get(name)
        try:
            link = remote.link(name)
            await link.environ()
            may_have_arrived = True
            answer = await link.call(neighbour.tell, host and host.dir, line)
        except HostError as error:
            if host is None or (error.lasting and not may_have_arrived):
                return f"{error}; the event may have arrived" if may_have_arrived else str(error)
            reason = str(error)
        else:
            if "absent" not in answer:
                refusal = answer.get("refused") or decode(answer["reply"], Reply).error
                return refusal and f"{name}: {refusal}"
            reason = f"{name}: {answer['absent']}"
        await loop.submit(partial(Scheduler.reported, key=delivery.key, reason=reason))
        await trio.sleep(pause := min(_LONGEST_PAUSE, pause + 0.25))
