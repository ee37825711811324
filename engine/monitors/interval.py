"""`wait`: time is up. In a start condition it repeats, and times that were missed count as one."""

import time

import trio

from engine.model.events import Interval, Occurrence, Sighting
from engine.monitors.interface import Lookout


async def watch(source: Interval, lookout: Lookout) -> None:
    last: float = lookout.since if lookout.cursor is None else lookout.cursor
    while True:
        if lookout.repeats:
            last = min(last, time.time())  # a clock that steps back must not stretch the period
        due = last + source.seconds
        if (left := due - time.time()) > 0:
            await trio.sleep(min(left, 1))  # trio's clock knows nothing of steps or suspension
            continue
        last = due + -left // source.seconds * source.seconds if lookout.repeats else due
        await lookout.report(Sighting(last, (Occurrence(last),)))
        if not lookout.repeats:
            return
