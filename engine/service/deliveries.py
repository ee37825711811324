"""`send_event`: the unit ends in the transaction that stores its event."""

from functools import partial

from engine.core.scheduler import Scheduler
from engine.model.effects import Deliver
from engine.model.status import Status
from engine.service.loop import Loop
from engine.service.remote import Remote


async def deliver(loop: Loop, delivery: Deliver, remote: Remote | None = None) -> None:
    await loop.submit(partial(Scheduler.concluded, key=delivery.key, status=Status.SUCCEEDED, event=delivery.event))
