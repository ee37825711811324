"""The launch record: which attempts have been handed over to a keeper or a host.

After a restart, an attempt without a claim file or a ticket is one of two things. The engine may
have died between the commit and the launch, and then the job must be started. Or somebody has
cleared the spool, and then to start it would do its work twice. This record, kept apart from the
spool, tells the two apart.

It is one file with a line for each launch, which costs a job a single `write`. It is not synced,
since nothing is started that was committed before the machine last booted.
"""

import errno
import os
from contextlib import suppress
from pathlib import Path

from engine.executors.agent.files import replace_private
from engine.executors.interface import belongs_to

LAUNCHES = "launches"  # its name in the state folder

_END = ";"  # a line that a full disk has cut short must not pass for another attempt's
_MOST_STALE_LINES = 10_000


class Launches:
    """A set of names on disk. A name is a token, or a token with an ending for its host."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._fd: int | None = None
        self._names: set[str] = set()
        self._stale_lines = 0
        with suppress(FileNotFoundError):
            lines = path.read_text(errors="replace").splitlines()
            self._names = {line.removesuffix(_END) for line in lines if line.endswith(_END)}

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def add(self, name: str) -> None:
        """Raises `OSError`, and the launch must then wait."""
        if self._fd is None:
            self._fd = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        line = _line(name).encode()
        if os.write(self._fd, line) < len(line):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._names.add(name)

    def discard(self, name: str) -> None:
        self._names.discard(name)
        self._stale_lines += 1
        if self._stale_lines > _MOST_STALE_LINES:
            self._rewrite()

    def sweep(self, alive: set[str]) -> None:
        """Keep only the names of the attempts with these tokens."""
        kept = {name for name in self._names if belongs_to(name, alive)}
        if kept != self._names:
            self._names = kept
            self._rewrite()

    def close(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def _rewrite(self) -> None:
        self._stale_lines = 0
        self.close()
        with suppress(OSError):  # stale lines do no harm
            replace_private(str(self._path), "".join(map(_line, self._names)))


def _line(name: str) -> str:
    return f"\n{name}{_END}"
