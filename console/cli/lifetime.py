"""Spares a command the work that Python would do in vain as it starts and as it ends.

The engine and the console consist of hundreds of modules. Left alone, the garbage collector walks
all of those several times while they load, and the interpreter takes them apart at its exit. That
is a sixth of the time of a short `jobnet run`.
"""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


@contextmanager
def loading_for_good() -> Iterator[None]:
    """Keep the collector away from what is made meanwhile, which lasts as long as the process."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def run_and_exit_quickly(run: Callable[[], None]) -> None:
    """Run a command that ends by `SystemExit`, and leave its memory to the kernel.

    Python still waits for threads, and runs all other exit functions first. After a bug, or if the
    output cannot be written, it exits in its usual way, which reports that.
    """
    exit_code = None

    def exit_at_once() -> None:
        if isinstance(exit_code, int):
            with suppress(OSError):
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(exit_code)

    atexit.register(exit_at_once)
    try:
        run()
    except SystemExit as end:
        exit_code = end.code
        raise
