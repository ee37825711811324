"""A small file beside the database that knows how many commits the database has had.

SQLite cannot tell that it has gone back in time: a damaged journal simply ends early, and an
emptied or replaced file is a valid database. Finished work would then run again. So after each
commit the engine notes the count here, and at its next start it compares the two.

The file is not synced. It is written only after the commit has been, so after a power loss it may
lag behind the database, which is harmless, but it is never ahead of a database that is whole.
"""

import os
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

WITNESS = "witness"
_LAYOUT = struct.Struct("<QQ")


class Testimony(NamedTuple):
    commits: int = 0
    next_id: int = 0  # so that a state that has gone back gives no log folder twice


class Witness:
    def __init__(self, state: Path) -> None:
        self._path = state / WITNESS
        self._fd: int | None = None

    def read(self) -> Testimony:
        try:
            return Testimony(*_LAYOUT.unpack(self._path.read_bytes()))
        except (OSError, struct.error):
            return Testimony()

    def write(self, testimony: Testimony) -> None:
        """It overwrites itself in place, so a full disk does not stop it."""
        with suppress(OSError):
            if self._fd is None:
                self._fd = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
            os.pwrite(self._fd, _LAYOUT.pack(*testimony), 0)

    def close(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None
