"""The ways to keep a live engine from its work: a stop, a locked database and a full disk."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress

from engine.store.database import DATABASE

_PAGE = 4096


@contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


@contextmanager
def locked(state):
    """Hold the database's write lock, as a forgotten `sqlite3` shell would."""
    with closing(sqlite3.connect(state / DATABASE, isolation_level=None, timeout=60)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


class SmallDisk:
    """A tmpfs of our own, which can be filled without harm to anything else."""

    def __init__(self, folder, megabytes):
        folder.mkdir()
        self.folder = folder
        options = f"size={megabytes}m,mode=700"
        mount = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder]
        self.is_mounted = subprocess.run(mount, capture_output=True, check=False).returncode == 0

    def close(self):
        if self.is_mounted:
            subprocess.run(["umount", "-l", self.folder], check=True)

    @contextmanager
    def full(self):
        assert self.is_mounted
        path = self.folder / "filler"
        with path.open("ab", buffering=0) as filler, suppress(OSError):
            room = os.statvfs(self.folder)
            with suppress(OSError):  # the engine may have taken some of that room meanwhile
                os.posix_fallocate(filler.fileno(), 0, room.f_bavail * room.f_frsize)
            while True:
                filler.write(bytes(_PAGE))
        try:
            yield
        finally:
            path.unlink()
