"""`wait`: time is up. In a start condition it repeats, and times that were missed count as one."""

import time

import trio

from engine.model.events import Interval, Occurrence, Sighting
from engine.monitors.context import MonitorContext


async def monitor_interval(source: Interval, context: MonitorContext) -> None:
    last: float = context.since if context.cursor is None else context.cursor
    while True:
        if context.repeats:
            last = min(last, time.time())  # a clock that steps back must not stretch the period
        due = last + source.seconds
        if (left := due - time.time()) > 0:
            await trio.sleep(min(left, 1))  # trio's clock knows nothing of steps or suspension
            continue
        last = due + -left // source.seconds * source.seconds if context.repeats else due
        await context.report(Sighting(last, (Occurrence(last),)))
        if not context.repeats:
            return
