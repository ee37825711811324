"""Opens the files that users name, and sees to it that none of them is the engine's database.

When a process closes any descriptor of a file, it loses all its POSIX locks on that file. SQLite
would not notice, and another process could then discard the engine's commits. A pattern, a link or
a folder that is copied whole may lead to the database, so files are told by their inodes.

Whatever reads a path from a definition inside the engine's process must open it here. The monitors'
probes do so too, and take this module to other hosts, so it needs only the standard library of
Python 3.8.
"""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

DATABASE = "state.db"  # its name in the state folder
CACHE = "cache.db"  # it takes that one's place if the state lives in PostgreSQL
IS_DATABASE = "it is the engine's own database"

_DATABASE_SUFFIXES = ("", "-wal", "-shm", "-journal")
_databases: set[str] = set()


def protect_database(path: str) -> None:
    """From now on, refuse to open this SQLite database or its journals, under whatever name."""
    _databases.add(path)


def database_inodes() -> set[tuple[int, int]]:
    """The device and inode of each protected file."""
    inodes = set()
    for path in tuple(_databases):
        for suffix in _DATABASE_SUFFIXES:
            with suppress(OSError):
                status = os.stat(path + suffix)
                inodes.add((status.st_dev, status.st_ino))
    return inodes


def open_regular(path: str | os.PathLike[str]) -> BinaryIO:
    """Open a regular file for reading. Raises OSError for anything else, and for the database."""
    # Closing an O_PATH descriptor drops no locks, and it pins the file that is examined.
    pinned = os.open(path, os.O_PATH)
    try:
        _check(os.fstat(pinned))
        return open(os.open(f"/proc/self/fd/{pinned}", os.O_RDONLY | os.O_NONBLOCK), "rb")
    except OSError as error:
        error.filename = os.fspath(path)
        raise
    finally:
        os.close(pinned)


@contextmanager
def opened(path: str) -> Iterator[int]:
    """As `open_regular`, for those who want a descriptor."""
    with open_regular(path) as file:
        yield file.fileno()


def _check(status: os.stat_result) -> None:
    if (status.st_dev, status.st_ino) in database_inodes():
        raise PermissionError(errno.EPERM, IS_DATABASE)
    if stat.S_ISFIFO(status.st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file, but a named pipe")
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file")
