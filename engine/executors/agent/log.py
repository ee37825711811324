"""An attempt's log, with its secrets masked and its size bounded."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Sequence


def make_private_folder(path: str) -> None:
    """With its parents. The umask cannot serve, since it is the jobs'."""
    if not os.path.isdir(path):
        make_private_folder(os.path.dirname(path) or ".")
        with suppress(FileExistsError):
            os.mkdir(path, 0o700)


def telling_parts(secrets: Sequence[str]) -> set[str]:
    """A tool may print one line of a key on its own."""
    return {
        part
        for secret in secrets
        for part in (secret, *(x for x in secret.splitlines() if len(x) > 7))
        if part
    }


class Log:
    """Only ever appended to. Past its limit, the end is kept in memory until the job ends."""

    def __init__(self, path: str, limit: int, secrets: list[str]) -> None:
        self._path, self._fd = path, -1
        self.fault = ""
        self._tail_size = min(limit // 2, 2**20)
        self._room = limit - self._tail_size
        self._tail, self._cut = bytearray(), 0
        self._secrets = sorted(map(os.fsencode, telling_parts(secrets)), key=len, reverse=True)
        self._pending = b""

    def write(self, data: bytes) -> None:
        if self._secrets:
            data = self._pending + data
            whole = len(data) - self._unfinished_secret(data)
            data, self._pending = self._masked(data[:whole]), data[whole:]
        self._keep(data)

    def _unfinished_secret(self, data: bytes) -> int:
        """How many bytes at the end could be the start of a secret, or part of a whole one before it."""
        cut = len(data)
        for secret in self._secrets:
            start = data.find(secret[:1], max(0, len(data) - len(secret) + 1))
            while start >= 0 and not secret.startswith(data[start:]):
                start = data.find(secret[:1], start + 1)
            cut = min(cut, start) if start >= 0 else cut
        for secret in self._secrets:
            start = data.find(secret, max(0, cut - len(secret) + 1))
            cut = start if 0 <= start < cut else cut
        return len(data) - cut

    def _masked(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret, b"***")
        return data

    def _keep(self, data: bytes) -> None:
        head, rest = data[: self._room], data[self._room :]
        self._room -= len(head)
        if head:
            self._append(head, "the disk was full")
        self._tail += rest
        excess = len(self._tail) - self._tail_size
        if excess > 0:
            self._cut += excess
            del self._tail[:excess]

    def _append(self, data: bytes, cause_of_cut: str) -> None:
        try:
            if self._fd < 0:
                make_private_folder(os.path.dirname(self._path))
                self._fd = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            if self._cut:
                os.write(
                    self._fd,
                    f"\n[jobnet: {self._cut} bytes cut here, as {cause_of_cut}]\n".encode(),
                )
                self._cut = 0
            while data:
                data = data[os.write(self._fd, data) :]
        except OSError as error:
            self.fault = f"its log is incomplete: {error.strerror}"
            self._cut += len(data)  # the job goes on: its work matters more than its log

    def flush(self) -> None:
        self._keep(self._masked(self._pending))
        self._pending = b""
        if self._tail or self._cut:
            self._append(
                bytes(self._tail), "the log passed max_log" if self._tail else "the disk was full"
            )
            self._tail.clear()

    def close(self) -> None:
        self.flush()
        if self._fd >= 0:
            os.close(self._fd)
