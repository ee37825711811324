"""Signals that end a console, answered on a thread of their own.

Python runs a handler only in the main thread, which may be stuck for good, writing to a terminal that has gone.
A signal that the kernel hands to another thread does not even wake it.
"""

import os
import signal
import threading
from collections.abc import Callable


def answer_signals(actions: dict[int, Callable[[], None]]) -> None:
    """One at a time, so that a second signal does not cut the first one's work short."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    for number in actions:
        signal.signal(number, lambda *_: None)

    def listen() -> None:
        while True:
            if action := actions.get(os.read(reading, 1)[0]):
                action()

    threading.Thread(target=listen, daemon=True, name="signals").start()
