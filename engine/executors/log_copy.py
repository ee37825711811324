"""The engine's copy of a log that is written on another host.

The copy is only ever appended to, so after any crash its size says where to go on.
"""

import base64
import os

from engine.executors.agent import files
from engine.executors.agent.log import incomplete
from engine.model.errors import NO_ROOM
from engine.shortages import is_shortage


def will_pass(error: OSError) -> bool:
    """Whether a log is worth waiting for after this error. The host keeps it meanwhile."""
    return error.errno in NO_ROOM or is_shortage(error)


class LogCopy:
    """If the file cannot be written for good, the rest is dropped, and the job goes on."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.fault = ""
        self._dropped = 0

    def size(self) -> int:
        """How much of the log has been dealt with."""
        try:
            return os.stat(self.path).st_size + self._dropped
        except OSError:
            return self._dropped

    def append(self, data: bytes) -> None:
        """Raises `OSError` if that will pass."""
        if not data:
            return
        expected_size = self.size() + len(data)
        try:
            files.make_private_folder(os.path.dirname(self.path))
            with open(
                os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb"
            ) as log:
                log.write(data)
        except OSError as error:
            if will_pass(error):
                raise
            self.fault = incomplete(error)
            self._dropped += expected_size - self.size()

    def append_piece(self, piece: str) -> bool:
        """Append what the agent has read, and return whether that was all there was."""
        data = base64.b64decode(piece)
        self.append(data)
        return len(data) < files.PIECE

    def cut_to(self, size: int) -> None:
        if self.size() > size and not self.fault:
            os.truncate(self.path, size)
