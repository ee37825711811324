"""What a keeper is asked, and what it answers.

Both travel as JSON objects. Both may also outlast an upgrade of the engine: a result waits in its
claim file, and a request in a file while Slurm has the job pending. So keys are only ever added.

A keeper that serves one job after another is sent only what differs from its last request. Most of
a request is the environment, which hardly changes, and may hold the whole list of a `for_each`.
"""

from __future__ import annotations

import time
from typing import Any, NamedTuple, TypedDict

# The values of a result's `runaway`.
PAST_MAX_MEMORY = "max_memory"
PAST_MAX_SILENCE = "max_silence"


class Account(NamedTuple):
    """The ids that a job with the `user` key runs under."""

    uid: int
    gid: int
    groups: list[int]


class Request(NamedTuple):
    """One attempt on one host. The paths are those of the host where the keeper runs."""

    token: str

    # The attempt's own files.
    claim: str = ""
    log: str = ""
    output: str = ""  # $JOBNET_OUTPUT
    transcript: str = ""
    transcript_capacity: int = 0  # 0 if the job has no `capture`, and so needs no transcript
    claim_version: int = 1  # of the code that made the claim file

    # What to run.
    argv: tuple[str, ...] = ()
    env: dict[str, str] = {}
    inherit_env: bool = False  # on another host, `env` is laid over the login's own
    cwd: str = "."
    stdin: str = ""
    require_file: str = ""
    files: dict[str, str] = {}  # from the path under `cwd` to that on the engine's machine
    archive: str = ""  # the tar file in which `files` have arrived
    user: Account | None = None
    staged: bool = False  # `argv` is the wrapper for `pre` and `post`
    max_log: int = 10**9
    secrets: tuple[str, ...] = ()  # the values to keep out of the log and the transcript

    # When to stop it.
    timeout: float | None = None  # seconds from its start
    due: float | None = None  # an instant on this host's clock, which goes before `timeout`
    kill_grace: float = 10.0
    killed: bool = False
    max_memory: int | None = None  # in bytes
    max_silence: float | None = None

    # Why not to start it. Neither keeps a job that has started already from being adopted.
    error: str = ""
    may_start: bool = True  # false where it may have run and left no trace
    lost: str = ""  # the reason to give then

    # Who asks.
    attended: bool = True  # a keeper that only waits for another gives up when its asker has gone
    wants_notes: bool = False  # the asker listens for notes before the result
    has_report: bool = False  # the asker shows a reason now, which the first note must replace

    @staticmethod
    def from_json(fields: dict[str, Any]) -> Request:
        return Request(token="").with_changes(fields)

    def changes_since(self, last: Request) -> dict[str, Any]:
        """The fields that differ. `env` has only the variables that do, with None for one gone."""
        changes: dict[str, Any] = {
            name: new for name, new, old in zip(self._fields, self, last) if new != old
        }
        differing = self.env.items() ^ last.env.items()
        changes["env"] = {name: self.env.get(name) for name, _ in differing}
        return changes

    def with_changes(self, changes: dict[str, Any]) -> Request:
        """The reverse of `changes_since`, once its result has been through JSON."""
        env = self.env.copy()
        for name, text in changes.get("env", {}).items():
            if text is None:
                del env[name]
            else:
                env[name] = text
        fields: dict[str, Any] = {**changes, "env": env}
        if fields.get("user"):
            fields["user"] = Account(*fields["user"])
        return self._replace(**fields)

    def deadline(self, began: float) -> float | None:
        """When the job times out, on the monotonic clock, if it began at `began` on that clock."""
        if self.due is not None:
            return time.monotonic() + self.due - time.time()
        if self.timeout:
            return began + self.timeout
        return None

    def is_overdue(self) -> bool:
        return self.due is not None and self.due <= time.time()


class Result(TypedDict, total=False):
    """How an attempt ended. The first group of keys means the same as the fields of `Exit`."""

    ended: float
    code: int
    signal: str
    killed: bool
    timed_out: bool
    lost: str
    error: str
    unmet: str
    caveat: str
    remark: str
    never_ran: bool
    host_unreached: bool
    runaway: str  # the key whose limit it has passed
    took: float
    cpu_seconds: float
    peak_memory: int

    transcript_size: int  # how much was written to it in all, which may be more than it holds
    transcript_fault: str
    wrote_output: bool  # whether anything was at $JOBNET_OUTPUT as the job ended

    # These are not in the claim file. They are added on the way to the engine.
    output: str
    output_fault: str


def not_started(error: str) -> Result:
    """The result of a job that fails before its command has begun."""
    return {"error": error, "never_ran": True}


def stopped_before_start(killed: bool) -> Result:
    """The result of a job that was killed, or else timed out, before its command had begun."""
    if killed:
        return {"killed": True, "never_ran": True}
    return {"timed_out": True, "never_ran": True}
