"""The transcript: a scratch copy of a job's output, from which the engine takes `capture`.

The log cannot serve for that, since it is masked and cut. Nor can the keeper do the matching: the
patterns are RE2's, and other hosts have only the standard library.

A job may print without end, so the file is a ring. Byte n of the output is at n modulo the
capacity, and the oldest is overwritten. `capture` wants the last match, and reads from the end.
"""

from __future__ import annotations

import errno
import os


class Transcript:
    """The writing side. It gives up at its first error, which then fails the capture."""

    def __init__(self, path: str, capacity: int) -> None:
        self.size = 0  # of all that was written, also what has been overwritten since
        self.fault = ""
        self._capacity = capacity
        self._fd = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)

    def write(self, data: bytes) -> None:
        while data and not self.fault:
            position = self.size % self._capacity
            try:
                written = os.pwrite(self._fd, data[: self._capacity - position], position)
            except OSError as error:
                self.fault = str(error.strerror)
            else:
                self.size += written
                data = data[written:]

    def close(self, sync: bool = False) -> None:
        try:
            try:
                if sync:
                    os.fsync(self._fd)
            finally:
                os.close(self._fd)  # NFS may report a failed write only now
        except OSError as error:
            self.fault = str(error.strerror)


def read(path: str, capacity: int, start: int, end: int) -> bytes:
    """The output from offset `start` to `end`. Raises `OSError` unless all of that is there."""
    data = b""
    if start == end:
        return data
    fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        while start < end:
            position = start % capacity
            piece = os.pread(fd, min(end - start, capacity - position), position)
            if not piece:
                raise OSError(errno.EIO, "its copy has been cut short")
            data += piece
            start += len(piece)
    finally:
        os.close(fd)
    return data
