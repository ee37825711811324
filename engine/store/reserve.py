"""Room set aside on disk for the kills that are accepted while the database cannot be written.

A kill must work on a full disk, and must then hold: the killed generation may not go on once there
is room. So the command waits here until it has been committed, even across a restart of the engine.
"""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from engine.core.inputs import CommandGiven
from engine.model.codec import decode, encode

RESERVE = "reserve"
_SIZE = 2**16


class Reserve:
    def __init__(self, state: Path) -> None:
        self._path = state / RESERVE

    def read(self) -> list[CommandGiven]:
        try:
            return decode(self._path.read_bytes().strip() or b"[]", list[CommandGiven])
        except (OSError, ValueError, msgspec.MsgspecError):
            return []

    def write(self, commands: list[CommandGiven]) -> None:
        """Always at its full size, so that writing it again needs no new room.

        If even that fails, the commands are kept only for as long as the engine runs.
        """
        with (
            suppress(OSError),
            open(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600), "wb") as file,
        ):
            file.write(encode(commands).encode().ljust(_SIZE))
            file.flush()
            if commands:
                os.fsync(file.fileno())
