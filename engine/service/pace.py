"""Tells the loop when to tick, and whether it has been held up since it last looked.

`trio.sleep` knows nothing of a clock that is stepped or of a machine that is suspended. So the loop
wakes at least every second, and reads the wall clock anew.

A hold-up shows only as a look that comes late, so one that falls within a sleep goes unnoticed.
Shortly before a timer the sleeps are therefore brief. What can still go unnoticed then is shorter
than `MONITOR_LAG`, for which a wait's timeout is put off anyway.
"""

import time
from collections.abc import Callable

import trio

MONITOR_LAG = 1.0
_LONGEST_SLEEP = 1.0
_BRIEF_SLEEP = 0.1
_PRECISION = 0.001
_TIMER_IS_NEAR = _LONGEST_SLEEP + MONITOR_LAG
_TOLERANCE = 0.5  # seconds by which a look may be late, before what came meanwhile counts as unseen


def elapsed() -> float:
    """A clock that is never stepped, and that goes on while the machine is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Pace:
    def __init__(self) -> None:
        self._last_look = self._last_tick = elapsed()
        self._sleep = _LONGEST_SLEEP
        self._alarm = trio.CancelScope()

    @property
    def seconds_since_tick(self) -> float:
        return elapsed() - self._last_tick

    def look(self) -> float:
        """Returns for how long the engine has been blind, if this look has come late; else 0."""
        gap = elapsed() - self._last_look
        self._last_look += gap
        return gap if gap > self._sleep + _TOLERANCE else 0.0

    def is_tick_due(self, next_time: float | None) -> bool:
        is_asked_for = next_time is not None and next_time <= time.time()
        return is_asked_for or self.seconds_since_tick >= _LONGEST_SLEEP

    def ticked(self) -> None:
        self._last_tick = elapsed()

    async def sleep(self, next_time: float | None, woken: trio.Event) -> None:
        """Until the next tick is due, or there is an input."""
        self._sleep = _LONGEST_SLEEP - self.seconds_since_tick
        if next_time is not None and (left := next_time - time.time()) < _TIMER_IS_NEAR:
            self._sleep = min(self._sleep, left, _BRIEF_SLEEP)
        self._sleep = max(self._sleep, 0.0)
        deadline = trio.current_time() + self._sleep
        if deadline < self._alarm.deadline - _PRECISION:  # to wake too early does no harm
            self._alarm.deadline = deadline
        await woken.wait()

    async def ring(self, wake: Callable[[], None]) -> None:
        """Ends each `sleep` in time. A timeout of its own for each would be a cost of every job."""
        while True:
            try:
                with self._alarm:
                    await trio.sleep_forever()
            finally:
                self._alarm = trio.CancelScope()
            wake()
