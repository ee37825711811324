"""Runs monitors' blocking calls in threads.

A call that hangs, on a dead mount or server, must not hold up the other monitors. And a call for
which the system has no thread or descriptor to spare is only trouble, which passes.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import trio

from engine.monitors.agent import file_probe
from engine.monitors.context import Trouble
from engine.shortages import is_shortage

Result = TypeVar("Result")

_USUAL_THREADS = 4
_PATIENCE = 0.25  # for one of those threads, when nobody else waits
_USUAL_CALL = 0.005  # each call that waits ahead adds this much patience

_FIRST_SCAN_LIMIT = 0.1  # how long the engine may stand still for a first scan
_AFTER_A_SLOW_SCAN = 10.0  # and for how long it tries no other, after one that took longer


class Shortage(Trouble):
    """The engine is at its limit of threads, processes, descriptors or memory."""


class _SoftLimiter:
    """Allows a few threads at a time, but lets a call that has waited too long go ahead anyway."""

    def __init__(self) -> None:
        self._limiter = trio.CapacityLimiter(_USUAL_THREADS)

    async def acquire_on_behalf_of(self, borrower: object) -> None:
        waiting = self._limiter.statistics().tasks_waiting
        with trio.move_on_after(_PATIENCE + waiting * _USUAL_CALL):
            await self._limiter.acquire_on_behalf_of(borrower)

    def release_on_behalf_of(self, borrower: object) -> None:
        with suppress(RuntimeError):  # it went ahead without a token
            self._limiter.release_on_behalf_of(borrower)


_limiter = trio.lowlevel.RunVar[Any]("monitors' limiter", None)


async def in_thread(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function in a thread, which is abandoned on cancellation. May raise `Shortage`."""
    if _limiter.get() is None:
        _limiter.set(_SoftLimiter())
    has_started = False

    def call() -> Result:
        nonlocal has_started
        has_started = True
        return function(*arguments)

    try:
        return await trio.to_thread.run_sync(call, abandon_on_cancel=True, limiter=_limiter.get())
    except RuntimeError:
        if has_started:
            raise
        raise Shortage("the engine cannot start a thread just now") from None
    except OSError as error:
        if not is_shortage(error):
            raise
        raise Shortage(f"the engine is at a limit of the system: {error.strerror}") from None


class FirstScans:
    """Scans folders in the very instant in which a wait begins.

    The event loop stands still meanwhile, so nobody can learn that the wait has begun until the
    scan is over. Whatever they do next is then seen as a change. Without such a scan a monitor
    must go by time stamps, which cannot tell how much of a log is old, or that a file was deleted.
    """

    def __init__(self) -> None:
        self._not_before = 0.0

    def take(self, patterns: list[str]) -> dict[str, Any]:
        """The answers of `file_probe.scan` by pattern, for as many as could be had quickly."""
        if time.monotonic() < self._not_before:
            return {}
        scans: dict[str, Any] = {}

        def scan_all() -> None:
            with suppress(OSError):  # the monitor meets it too, and reports it
                for pattern in patterns:
                    scans[pattern] = file_probe.scan(pattern)

        thread = threading.Thread(target=scan_all, daemon=True)
        try:
            thread.start()
        except RuntimeError:
            return {}
        thread.join(_FIRST_SCAN_LIMIT)
        if thread.is_alive():
            self._not_before = time.monotonic() + _AFTER_A_SLOW_SCAN
        return dict(scans)
