"""What the steps of a round of `wait_log` hand to each other, beyond the stored cursor."""

import os
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from engine.monitors.agent import file_probe
from engine.monitors.logs import names
from engine.monitors.logs.pins import Pin
from engine.monitors.logs.tracks import Track
from engine.monitors.scanning import Identity, Scan, Stamp


@dataclass
class LogSet:
    """The logs that one path of a `wait_log` names just now."""

    written: str
    pattern: str
    scan: Scan

    @cached_property
    def logs(self) -> dict[str, Stamp]:
        """An archive is never a log in its own right, even if a wildcard fits it."""
        files = self.scan.files
        return {path: stamp for path, stamp in files.items() if not names.is_archive(path)}

    @cached_property
    def name_pattern(self) -> str:
        return os.path.basename(self.pattern)

    def may_hold_logs(self, folder: str) -> bool:
        """Of the folders that a scan has noted, some only lead to those with the logs."""
        parts = os.path.normpath(self.pattern).split("/")[:-1]
        wild = [index for index, part in enumerate(parts) if not file_probe.is_literal(part)]
        if not wild:
            return folder == self.scan.base
        below_base = "/".join(parts[wild[0] :])
        return fnmatchcase(os.path.relpath(folder, self.scan.base), below_base)


class Located(NamedTuple):
    """Where a track's file can be read in this round."""

    path: str
    stamp: Stamp
    is_log: bool = False  # the user's paths name it, so it has not been rotated
    is_deleted: bool = False  # only its pin leads to it
    has_writer: bool = False  # known only of a deleted file
    head: bytes = b""  # how it began at the survey, if nothing has been read from it


@dataclass
class Memory:
    """What a running monitor knows, and a restarted one does not."""

    pins: dict[Identity, Pin] = field(default_factory=dict)
    read_through: dict[Track, Stamp] = field(default_factory=dict)  # stamps with nothing unread
    gaps: list[str] = field(default_factory=list)  # not yet reported
