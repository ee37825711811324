"""The monitor of `wait`. Its cursor is the last time that was due.

In a start condition it repeats, and times that were missed count as one.
"""

import time

import trio

from engine.model.events import Interval, Occurrence, Sighting
from engine.monitors.context import MonitorContext

# trio's clock knows nothing of steps or suspension, so the wall clock is read again so often.
_LONGEST_SLEEP = 1.0


async def monitor_interval(source: Interval, context: MonitorContext) -> None:
    last: float = context.since if context.cursor is None else context.cursor
    while True:
        now = time.time()
        if context.repeats:
            last = min(last, now)  # a clock that steps back must not stretch the period
        due = last + source.seconds
        if now < due:
            await trio.sleep(min(due - now, _LONGEST_SLEEP))
            continue
        last = due
        if context.repeats:
            missed = (now - due) // source.seconds
            last += missed * source.seconds
        await context.report(Sighting(last, (Occurrence(last),)))
        if not context.repeats:
            return
