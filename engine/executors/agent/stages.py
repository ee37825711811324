"""Runs `pre`, `run` and `post` as one process, and finds out afterwards how each of them went.

A bash script wraps the three, so that what `pre` exports reaches `run`. That script has only one
exit code, so it also writes to a pipe that the keeper gives it:

    pre        once `pre` has passed
    (a line)   bash's own words, if `run` died of a signal
    CODE       once `run` has ended
"""

from __future__ import annotations

import os
import signal
import time

from engine.executors.agent.processes import signal_name
from engine.executors.agent.request import Result

PIPE_VARIABLE = "JOBNET_STAGES"
SIGNAL_BASE = 128  # a death by signal n has the code 128 + n

# $1 is `pre`, $2 is `post`, and the rest is `run`, which does not get the pipe.
_WRAPPER = """\
exec {jobnet_stages}>&"$JOBNET_STAGES"
eval "exec $JOBNET_STAGES>&-"
unset JOBNET_STAGES
jobnet_pre=$1 jobnet_post=$2 jobnet_run=("${@:3}")
set --

eval "$jobnet_pre"
echo pre >&$jobnet_stages

exec {jobnet_log}>&2
jobnet_code=0
{
  "${jobnet_run[@]}" 2>&$jobnet_log {jobnet_log}>&- {jobnet_stages}>&-
} 2>&$jobnet_stages || jobnet_code=$?
echo $jobnet_code >&$jobnet_stages

export JOBNET_CODE=$jobnet_code
eval "$jobnet_post"
"""

_UNANNOUNCED = (signal.SIGINT, signal.SIGPIPE)  # bash says nothing of a death by these


def wrap(shell: tuple[str, ...], pre: str, run: tuple[str, ...], post: str) -> tuple[str, ...]:
    """The argument list that runs all three. `shell` is bash with its options, up to `-c`."""
    return (*shell, _WRAPPER, "jobnet", pre, post, *run)


class Progress:
    """Reads the wrapper's pipe as the job goes on, and notes when `run` begins and ends."""

    def __init__(self, pipe: int) -> None:
        self.pipe: int | None = pipe  # None once it is closed
        self._said = b""
        self._run_began: float | None = None
        self._run_ended: float | None = None
        os.set_blocking(pipe, False)

    def read_some(self) -> None:
        assert self.pipe is not None
        try:
            data = os.read(self.pipe, 4096)
        except BlockingIOError:  # a daemon that `pre` started may still hold the pipe
            return
        if not data:
            self._close()
            return
        self._said += data
        now = time.monotonic()
        if self._run_began is None:
            self._run_began = now
        if self._said.splitlines()[-1].isdigit():
            self._run_ended = now

    def conclude(self, result: Result, ended: float) -> None:
        """Turn the wrapper's result into that of the job. `ended` is on the monotonic clock."""
        if self.pipe is not None:
            self.read_some()
        self._close()
        _interpret(result, self._said.splitlines())
        if self._run_began is None:
            result["took"] = 0.0
        else:
            result["took"] = max(0.0, (self._run_ended or ended) - self._run_began)

    def _close(self) -> None:
        if self.pipe is not None:
            os.close(self.pipe)
            self.pipe = None


def _interpret(result: Result, lines: list[bytes]) -> None:
    if not lines:
        result["never_ran"] = True
        if not result.get("signal"):
            result["error"] = f"pre failed: exit {result['code']}"
        return

    run_has_ended = lines[-1].isdigit()
    if not run_has_ended:
        return
    if result["code"]:
        result["caveat"] = f"post failed: exit {result['code']}"
    result["code"] = int(lines[-1])

    # An `exit 137` and a death by SIGKILL give the same code. Only bash's words tell them apart.
    number = result["code"] - SIGNAL_BASE
    bash_spoke = len(lines) > 2
    if number > 0 and (bash_spoke or number in _UNANNOUNCED):
        result["signal"] = signal_name(number)
    else:
        result["signal"] = ""
