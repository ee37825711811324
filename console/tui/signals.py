"""Answers the signals that end a console, on a thread of their own.

Python runs a signal handler only in the main thread, and that may be stuck for good, writing to a
terminal that has gone. asyncio's handlers need the same stuck loop. So the handlers here are empty.
What counts is that Python also writes each signal's number to a pipe, from whichever thread the
kernel gave it to, and a thread that reads the pipe then acts.
"""

import os
import signal
import threading
from collections.abc import Callable


def answer_signals(actions: dict[int, Callable[[], None]]) -> None:
    """Run the action for each signal, one at a time, so that none cuts another's work short."""
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, False)
    signal.set_wakeup_fd(write_end, warn_on_full_buffer=False)
    for number in actions:
        signal.signal(number, lambda *_: None)

    def listen() -> None:
        while True:
            [number] = os.read(read_end, 1)
            if number in actions:
                actions[number]()

    threading.Thread(target=listen, daemon=True, name="signals").start()
