"""Writes an attempt's log, and keeps it within `max_log`.

The log is only ever appended to, so that readers and copies can follow it by its size. Once its
head has used up the room, the newest output is kept in memory, and is added when the job ends.
A log that cannot be written never stops the job: its work matters more.
"""

from __future__ import annotations

import os
from contextlib import suppress

from engine.executors.agent.files import make_private_folder

_LONGEST_TAIL = 2**20
_DISK_FULL = "the disk was full"
_PAST_LIMIT = "the log passed max_log"


class Log:
    """The file is made at the first output, so a silent job costs none.

    On another host its folder is not made: there it is the attempt's scratch folder, which the
    output of a daemon must not bring back after the clean-up.
    """

    def __init__(self, path: str, limit: int, make_folder: bool) -> None:
        self.fault = ""  # why some output is missing, other than by the limit
        self._path = path
        self._make_folder = make_folder
        self._fd: int | None = None
        self._tail_size = min(limit // 2, _LONGEST_TAIL)
        self._room_in_head = limit - self._tail_size
        self._tail = bytearray()
        self._bytes_cut = 0  # since the last that were written

    def write(self, data: bytes) -> None:
        head = data[: self._room_in_head]
        if head:
            self._room_in_head -= len(head)
            self._append(head, cause_of_cut=_DISK_FULL)
        self._tail += data[len(head) :]
        excess = len(self._tail) - self._tail_size
        if excess > 0:
            self._bytes_cut += excess
            del self._tail[:excess]

    def flush(self) -> None:
        """Write what has been kept in memory."""
        if self._tail:
            self._append(bytes(self._tail), cause_of_cut=_PAST_LIMIT)
            self._tail.clear()
        elif self._bytes_cut:
            self._append(b"", cause_of_cut=_DISK_FULL)

    def close(self) -> None:
        self.flush()
        if self._fd is not None:
            with suppress(OSError):
                os.close(self._fd)

    def sync(self) -> None:
        if self._fd is not None:
            with suppress(OSError):
                os.fsync(self._fd)

    def _append(self, data: bytes, cause_of_cut: str) -> None:
        try:
            fd = self._open()
            if self._bytes_cut:
                note = f"\n[jobnet: {self._bytes_cut} bytes cut here, as {cause_of_cut}]\n"
                os.write(fd, note.encode())
                self._bytes_cut = 0
            while data:
                data = data[os.write(fd, data) :]
        except OSError as error:
            self.fault = incomplete(error)
            self._bytes_cut += len(data)

    def _open(self) -> int:
        if self._fd is None:
            if self._make_folder:
                make_private_folder(os.path.dirname(self._path))
            self._fd = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        return self._fd


def incomplete(error: OSError) -> str:
    """The remark on an attempt whose log met this error."""
    return f"its log is incomplete: {error.strerror}"
