"""Decides when a login that was refused may be tried again.

From OpenSSH 9.8 on, each failed login earns its source address a penalty, of 5 s by default. These
add up, and past 15 s the server drops every connection from that address, good logins too. So the
pauses here grow to minutes, and all of the engine's connections to one host share them.
"""

import math
import time
from functools import lru_cache

from engine.executors.ssh.errors import HostError
from engine.model.backoff import Backoff

_FIRST_PAUSE = 2.0
_LONGEST_PAUSE = 300.0

# A new job does not fail by an old refusal, which may have been mended. It waits at most this long,
# which is more than a failure's penalty, and then gets a try of its own.
_LONGEST_PAUSE_FOR_NEW_WORK = 15.0


class Refusals:
    """The refused logins of one host."""

    def __init__(self) -> None:
        self.last_error: HostError | None = None  # None while logins work
        self._backoff = Backoff(_FIRST_PAUSE, _LONGEST_PAUSE)
        self._last_try = -math.inf
        self._pause = 0.0

    def seconds_to_wait(self, for_new_work: bool) -> float:
        pause = self._pause
        if for_new_work:
            pause = min(pause, _LONGEST_PAUSE_FOR_NEW_WORK)
        return max(0.0, self._last_try + pause - time.monotonic())

    def note_try(self) -> None:
        """While logins are being refused, this keeps other connections from trying as well."""
        self._last_try = time.monotonic()

    def note_refusal(self, error: HostError) -> None:
        self.last_error = error
        self._last_try = time.monotonic()
        self._pause = self._backoff.next_pause()

    def note_success(self) -> None:
        self.last_error = None
        self._pause = 0.0
        self._backoff.reset()


@lru_cache(maxsize=4096)
def refusals_of(name: str, command_line: tuple[str, ...]) -> Refusals:
    """A change of a host's settings makes another command line, which is then tried at once."""
    return Refusals()
