"""Life as PID 1 of a container.

That process inherits every orphan, and must reap them. But the engine's libraries wait for their
own children, and would lose an exit code to a general `wait`. So PID 1 stays a small init, which
only reaps and passes signals on, and the engine is its child.
"""

import os
import signal
from contextlib import suppress

_PASSED_ON = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def fork_engine_off() -> None:
    """Returns in the child. The parent ends when that does, with its exit code."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)
    engine = os.fork()
    if engine == 0:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _PASSED_ON)
        return

    def pass_on(number: int, _frame: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(engine, number)

    for number in _PASSED_ON:
        signal.signal(number, pass_on)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _PASSED_ON)
    while True:
        pid, status = os.wait()
        if pid == engine:
            code = os.waitstatus_to_exitcode(status)
            os._exit(code if code >= 0 else 128 - code)
