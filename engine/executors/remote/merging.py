"""Joins the logs of a workgroup's members into one, under headings such as `tail` prints.

After each step it notes how far it has come. After a crash it cuts the joint log back to that, so
no line is there twice.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from engine.executors.agent.files import replace_private
from engine.executors.log_copy import LogCopy

_BLOCK = 2**20


class _Progress(NamedTuple):
    """It is stored as a JSON list."""

    size: int  # of the joint log
    last_host: str  # whose heading was the last
    offsets: dict[str, int]  # how much of each member's log is in it


class Merger:
    """`parts` has the path of each member's log. Each method may raise `OSError`."""

    def __init__(self, log: LogCopy, parts: dict[str, str], notes: Path) -> None:
        self._log = log
        self._parts = parts
        self._notes = notes
        from_the_start = _Progress(0, "", dict.fromkeys(parts, 0))
        self._progress = from_the_start
        with suppress(FileNotFoundError, ValueError):
            self._progress = _Progress(*json.loads(notes.read_bytes()))
        if log.size() < self._progress.size:  # the joint log has been removed or cut since
            self._progress = from_the_start

    def step(self, host: str, has_ended: bool) -> bool:
        """Add the next block of a member's log. Returns whether there was any."""
        progress = self._progress
        offset = progress.offsets[host]
        lines = _read_lines(self._parts[host], offset, has_ended)
        if not lines:
            return False
        if host == progress.last_host:
            self._append(lines)
        else:
            self.add_section(f"==> {host} <==\n".encode() + lines)

        progress = _Progress(self._log.size(), host, progress.offsets | {host: offset + len(lines)})
        replace_private(str(self._notes), json.dumps(progress))
        self._progress = progress
        return True

    def add_section(self, text: bytes) -> None:
        if self._progress.size:
            text = b"\n" + text
        self._append(text)

    def _append(self, text: bytes) -> None:
        self._log.cut_to(self._progress.size)
        self._log.append(text)


def _read_lines(path: str, offset: int, has_ended: bool) -> bytes:
    """Whole lines, unless the rest is all that will come, or one line fills a block."""
    if not os.path.exists(path) or os.path.getsize(path) <= offset:
        return b""
    with open(path, "rb") as part:
        data = os.pread(part.fileno(), _BLOCK, offset)
    whole_lines = data[: data.rfind(b"\n") + 1]
    if not whole_lines and (has_ended or len(data) == _BLOCK):
        return data
    return whole_lines
