"""What a job gives out: the stream that it prints, and the file at $JOBNET_OUTPUT.

The stream goes through a pipe, and not straight to the log. That lets the keeper mask and bound
it, and a job that opens /dev/stderr would truncate a plain file.
"""

from __future__ import annotations

import os
import select
import stat
import time

from engine.executors.agent.log import Log
from engine.executors.agent.masking import Masker
from engine.executors.agent.request import Request, Result
from engine.executors.agent.transcript import Transcript

MAX_OUTPUT_BYTES = 2**20

_READ_SIZE = 2**16
_READS_TO_EMPTY_A_PIPE = 17  # a pipe holds at most 1 MB
# After a job with `capture`, the time that a `tee` behind it gets to pass on its last lines.
_LONGEST_DRAIN = 2.0


class OutputStream:
    """Copies what comes through `pipe` to the log, and to the transcript if there is one."""

    def __init__(self, request: Request, pipe: int) -> None:
        self.pipe: int | None = pipe  # None once nothing can write to it any more
        self._masker = Masker(request.secrets)
        self._log = Log(request.log, request.max_log, make_folder=not request.inherit_env)
        self._transcript: Transcript | None = None
        if request.transcript_capacity:
            self._transcript = Transcript(request.transcript, request.transcript_capacity)

    def copy_some(self) -> bool:
        """Read once, and return whether anything came. This blocks unless the pipe is ready."""
        assert self.pipe is not None
        data = os.read(self.pipe, _READ_SIZE)
        if data:
            self._store(self._masker.release(data))
        else:
            os.close(self.pipe)
            self.pipe = None
        return bool(data)

    def finish(self, sync: bool) -> Result:
        """Take in the rest after the job's end, and return what the result should say of it.

        A daemon that the job has left may hold the pipe open, and may never let it run dry.
        """
        if self.pipe is not None:
            self._drain()
        self._store(self._masker.release_rest())

        self._log.flush()
        if sync:
            self._log.sync()
        if self.pipe is None:
            self._log.close()
        result = self.close_transcript(sync)
        if self._log.fault:
            result["remark"] = self._log.fault
        return result

    def follow_daemon(self) -> None:
        """After `finish`, go on with the log for as long as anything holds the pipe."""
        while self.pipe is not None:
            self.copy_some()
        self._store(self._masker.release_rest())
        self._log.close()

    def close_transcript(self, sync: bool = False) -> Result:
        transcript = self._transcript
        if transcript is None:
            return {}
        self._transcript = None
        transcript.close(sync)
        return {"transcript_size": transcript.size, "transcript_fault": transcript.fault}

    def _drain(self) -> None:
        if self._transcript:
            give_up = time.monotonic() + _LONGEST_DRAIN
            while time.monotonic() < give_up and self._is_ready(give_up - time.monotonic()):
                self.copy_some()
        for _ in range(_READS_TO_EMPTY_A_PIPE):
            if not self._is_ready(0):
                break
            self.copy_some()

    def _is_ready(self, seconds: float) -> bool:
        if self.pipe is None:
            return False
        poll = select.poll()
        poll.register(self.pipe, select.POLLIN)
        return bool(poll.poll(max(0, seconds) * 1000))

    def _store(self, data: bytes) -> None:
        if data:
            self._log.write(self._masker.with_stars(data))
            if self._transcript:
                self._transcript.write(self._masker.with_placeholders(data))


def has_output(path: str) -> bool:
    """Whether there is anything at $JOBNET_OUTPUT but the empty file that the job was given."""
    try:
        status = os.lstat(path)
    except OSError:
        return False
    return bool(status.st_size) or not stat.S_ISREG(status.st_mode)


def with_output(result: Result, path: str) -> Result:
    """Add the text of $JOBNET_OUTPUT to a result, or why that cannot be had."""
    wrote_output = result.get("wrote_output")
    if wrote_output is None:  # no keeper saw the job end, or an older one did
        wrote_output = has_output(path)
    if not wrote_output:
        return result
    completed = result.copy()
    try:
        completed["output"] = _read_output(path)
    except ValueError as error:
        completed["output_fault"] = f"$JOBNET_OUTPUT {error}"
    except (FileNotFoundError, PermissionError) as error:
        completed["output_fault"] = f"$JOBNET_OUTPUT cannot be read: {error.strerror}"
    return completed


def _read_output(path: str) -> str:
    """The job may have put anything there: a link is not followed, and a pipe not waited for."""
    if not stat.S_ISREG(os.lstat(path).st_mode):
        raise ValueError("is no longer a plain file")
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        data = file.read(MAX_OUTPUT_BYTES + 1) or b""
    if not data:  # as by a power loss
        raise ValueError("has been emptied since the job ended")
    if len(data) > MAX_OUTPUT_BYTES:
        raise ValueError(f"is over the limit of {MAX_OUTPUT_BYTES // 2**20} MB")
    return os.fsdecode(data)
