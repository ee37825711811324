"""What the executors do when the machine has no process, thread, descriptor or memory to spare.

That is no fault of a job's, and it passes. So nothing fails: it says why it waits, and tries again.
"""

import errno
from collections.abc import Callable
from typing import TypeVar

import trio

from engine.executors.interface import Reporter
from engine.model.backoff import Backoff
from engine.model.effects import Report, ReportKind
from engine.shortages import SHORTAGES, is_shortage

T = TypeVar("T")


def waiting_for_resources(error: OSError) -> Report:
    """The report of an attempt that has met this shortage."""
    return Report(ReportKind.NO_RESOURCES, f"waiting, since {SHORTAGES[error.errno or 0]}")


async def in_thread(function: Callable[..., T], *arguments: object, abandon: bool = True) -> T:
    """Call a function that may block. If no thread can be had, that is an `OSError` like others.

    With `abandon`, a cancellation does not wait for the function, whose result is then dropped.
    """
    has_begun = False

    def call() -> T:
        nonlocal has_begun
        has_begun = True
        return function(*arguments)

    try:
        return await trio.to_thread.run_sync(call, abandon_on_cancel=abandon)
    except RuntimeError:
        if has_begun:
            raise
        raise OSError(errno.EAGAIN, "no thread can be started") from None


async def patiently(report: Reporter, function: Callable[..., T], *arguments: object) -> T:
    """As `in_thread`, but wait out any shortage."""
    backoff = Backoff(first=0.05, longest=1.0)
    has_waited = False
    while True:
        try:
            value = await in_thread(function, *arguments)
        except OSError as error:
            if not is_shortage(error):
                raise
            has_waited = True
            await report(waiting_for_resources(error))
            await trio.sleep(backoff.next_pause())
        else:
            if has_waited:
                await report(None)
            return value
