"""The claim file, which lets an attempt run at most once however often it is launched.

A claim passes through these states:

    fresh    Whoever asks for the attempt has made the file, and written that nothing has run.
    taken    A keeper has put its own identity in the header. It holds an exclusive lock on the
             file from before this until after the next step, so a free lock means that it died.
    ended    The result stands behind the header.

Only a fresh claim permits a start. A file that is empty or damaged proves nothing, so its job is
taken to have run. A keeper never makes the file: one that wakes late, when the result has been
collected and the file removed, therefore runs nothing.

The header and the result are JSON, padded with spaces. The file gets its full size when it is
taken, so that a disk that fills up meanwhile cannot refuse the result.

In version 1 a fresh claim was an empty file. The other states are the same.
"""

from __future__ import annotations

import errno
import fcntl
import json
import os
from contextlib import suppress
from typing import Any, TypedDict, cast

from engine.executors.agent.request import Result

VERSION = 2

_HEADER_SIZE = 512
_FILE_SIZE = 4096
_LONGEST_TEXT = 200  # in a result, so that it fits
_LONGEST_RESULT = 2**14
_FRESH = json.dumps({"version": VERSION, "fresh": True}).encode().ljust(_HEADER_SIZE)


class Header(TypedDict, total=False):
    """Who has taken a claim. A start time tells a process from a later one with the same pid."""

    version: int
    boot: str
    pid: int  # the keeper's
    start: str
    began: float  # on the monotonic clock
    job: int  # the pid of the job's own process
    job_start: str  # its start time or a moment later, when the pid was still its own
    stuck: str  # why a kill or a timeout has not taken effect


class Claim:
    """An open claim file. Leaving the `with` block closes it, which frees its lock."""

    def __init__(self, path: str, flags: int = os.O_RDWR) -> None:
        self._fd = os.open(path, flags, 0o600)

    def __enter__(self) -> Claim:
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self._fd)

    def try_lock(self, mode: int = fcntl.LOCK_EX) -> bool:
        try:
            fcntl.flock(self._fd, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def is_empty(self) -> bool:
        return not os.fstat(self._fd).st_size

    def is_fresh(self) -> bool:
        return os.pread(self._fd, _HEADER_SIZE, 0) == _FRESH

    def make_fresh(self) -> None:
        """Say that nothing has run. The caller must know that to be so."""
        self._write(_FRESH, 0)

    def take(self, header: Header) -> None:
        """Make a fresh claim this keeper's. If that raises `OSError`, it is still fresh."""
        if not os.fstat(self._fd).st_nlink:
            raise OSError(errno.ENOENT, "the claim has been removed")
        try:
            self._write(json.dumps(header).encode().ljust(_FILE_SIZE), 0)
        except OSError:
            self.make_fresh()
            raise

    def header(self) -> Header:
        """It is empty if the file is damaged, or is being written at this moment."""
        return cast(Header, self._read(_HEADER_SIZE, 0) or {})

    def update_header(self, header: Header) -> None:
        """The job goes on even if this cannot be written."""
        data = json.dumps(header).encode().ljust(_HEADER_SIZE)
        if len(data) == _HEADER_SIZE:
            with suppress(OSError):
                self._write(data, 0)

    def result(self) -> Result | None:
        return cast("Result | None", self._read(_LONGEST_RESULT, _HEADER_SIZE))

    def record(self, result: Result) -> None:
        """If this cannot be written, the result still reaches an engine that is listening."""
        shortened = dict(result)
        for key, value in result.items():
            if isinstance(value, str):
                shortened[key] = value[:_LONGEST_TEXT]
        with suppress(OSError):
            self._write(json.dumps(shortened).encode(), _HEADER_SIZE)

    def sync(self) -> None:
        with suppress(OSError):
            os.fsync(self._fd)

    def _read(self, size: int, offset: int) -> dict[str, Any] | None:
        try:
            value = json.loads(os.pread(self._fd, size, offset))
        except ValueError:
            return None
        if not isinstance(value, dict):
            return None
        return value

    def _write(self, data: bytes, offset: int) -> None:
        if os.pwrite(self._fd, data, offset) < len(data):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def create(path: str) -> None:
    """Make a fresh claim. Raises `FileExistsError` if there is a file already."""
    with Claim(path, os.O_RDWR | os.O_CREAT | os.O_EXCL) as claim:
        claim.make_fresh()


def read_result(path: str) -> Result | None:
    with Claim(path, os.O_RDONLY) as claim:
        return claim.result()


def read_stuck(path: str) -> str:
    """Why the job's keeper cannot stop it, if it has said so."""
    with suppress(FileNotFoundError), Claim(path, os.O_RDONLY) as claim:
        return claim.header().get("stuck", "")
    return ""


def is_locked(path: str) -> bool:
    """Whether a keeper has this claim at this moment."""
    with suppress(FileNotFoundError), Claim(path, os.O_RDONLY) as claim:
        return not claim.try_lock(fcntl.LOCK_SH)
    return False
