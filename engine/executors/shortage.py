"""What the executors do when the machine has no process, thread, descriptor or memory to spare.

That is no fault of a job's, and it passes. So nothing fails: it says why it waits, and tries again.
"""

import errno
from collections.abc import Callable
from typing import TypeVar

import trio

from engine.executors.agent.processes import is_shortage
from engine.executors.interface import Reporter
from engine.model.backoff import Backoff
from engine.model.effects import Report, ReportKind

T = TypeVar("T")

_LACKING = {
    errno.EAGAIN: "no process or thread can be started (see ulimit -u)",
    errno.EMFILE: "no more files can be opened (see ulimit -n)",
    errno.ENFILE: "the system can open no more files",
}


def waiting_for_resources(number: int | None) -> Report:
    """The report of an attempt that met a shortage with this errno."""
    lacking = _LACKING.get(number or 0, "the machine is out of memory")
    return Report(ReportKind.NO_RESOURCES, f"waiting, since {lacking}")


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
            if not is_shortage(error.errno):
                raise
            has_waited = True
            await report(waiting_for_resources(error.errno))
            await trio.sleep(backoff.next_pause())
        else:
            if has_waited:
                await report(None)
            return value
