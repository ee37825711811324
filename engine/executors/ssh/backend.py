"""What a back end away from this machine must do, once an attempt's folder is on its host.

Hosts and clusters are both reached through a link, so all that comes before is common to them, and
is in `remote`. The adapter of each is in `ssh.adapter` and `slurm.adapter`.
"""

import time
from dataclasses import dataclass
from typing import Any, Protocol

from engine.executors.agent.request import Request, Result
from engine.executors.interface import Attempt
from engine.executors.log_copy import LogCopy


@dataclass(frozen=True, kw_only=True)
class SentAttempt:
    """An attempt whose folder has been made on its host. It may have been launched or not."""

    attempt: Attempt
    request: Request
    log: LogCopy
    folder: str
    boot: str  # the host's, when it made the folder

    def request_fields(self) -> dict[str, Any]:
        """The request as of now. Time spent in reaching the host counts against its timeout."""
        killed = self.attempt.killed.is_set()
        return self.request._replace(killed=killed, timeout=self.attempt.seconds_left())._asdict()


class Backend(Protocol):
    """Each method may raise `HostError`, and is then called again."""

    async def follow(self, sent: SentAttempt) -> Result:
        """Launch or adopt the job, copy its log, and return its result.

        A kill cancels this, and it is then called again.
        """

    async def clean_up(self, name: str, folder: str) -> bool:
        """Remove the attempt's files from the host, and return whether they are gone."""

    async def load(self) -> dict[str, Any]:
        """How busy it is, as `load` and `cpus`."""


def on_our_clock(result: Result, called: float) -> Result:
    """A host counts a result's `ended` from the call that fetched it, which we made at `called`.

    So the time is right whatever the host's clock says, and however late the answer is read here.
    """
    dated = result.copy()
    dated["ended"] = min(called + result["ended"], time.time())
    return dated
