"""Blocking calls of monitors. One that hangs, on a dead mount or server, must not hold up the others."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import trio

from engine.monitors import looks

T = TypeVar("T")

_QUICK = 0.1  # how long the engine stands still for a glimpse
_SPARED = 10.0  # and for how long it tries no other, after one that took longer


class _Turns:
    """A few threads at a time, but nobody waits long for a turn."""

    def __init__(self) -> None:
        self._limiter = trio.CapacityLimiter(4)

    async def acquire_on_behalf_of(self, borrower: object) -> None:
        with trio.move_on_after(0.25 + self._limiter.statistics().tasks_waiting / 200):
            await self._limiter.acquire_on_behalf_of(borrower)

    def release_on_behalf_of(self, borrower: object) -> None:
        with suppress(RuntimeError):  # it went without a turn
            self._limiter.release_on_behalf_of(borrower)


_turns = trio.lowlevel.RunVar[Any]("turns", None)


async def aside(function: Callable[..., T], *arguments: Any) -> T:
    if _turns.get() is None:
        _turns.set(_Turns())
    return await trio.to_thread.run_sync(
        function, *arguments, abandon_on_cancel=True, limiter=_turns.get()
    )


class Glimpses:
    """Scans made before anybody can learn that a wait has begun, so that all they do next is seen as a change."""

    def __init__(self) -> None:
        self._spared_until = 0.0

    def take(self, patterns: list[str]) -> dict[str, Any]:
        scans: dict[str, Any] = {}
        if time.monotonic() >= self._spared_until:
            thread = threading.Thread(
                target=lambda: scans.update({one: looks.scan(one) for one in patterns})
            )
            thread.daemon = True
            thread.start()
            thread.join(_QUICK)
            if thread.is_alive():
                self._spared_until = time.monotonic() + _SPARED
        return dict(scans)
