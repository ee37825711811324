"""Keeps this machine's logs open, so that they can be followed to any folder, and past deletion.

A pin is an O_PATH descriptor. The kernel tells the file's present path through /proc/self/fd, and
the same link opens the file even when it has no name left. A pin is only a help: without one, a
rotated log is searched for near its old path, as it is on other hosts and after a restart.
"""

import os
import resource
import weakref
from contextlib import suppress
from typing import NamedTuple

from engine.monitors.agent import file_probe, writer_probe
from engine.monitors.scanning import Identity, Stamp

_SHARE_OF_DESCRIPTORS = 8  # pins take at most one in so many, as jobs need the rest
_DELETED = " (deleted)"

_all_pins: "weakref.WeakSet[Pin]" = weakref.WeakSet()


class Whereabouts(NamedTuple):
    path: str  # where the file is, or last was
    stamp: Stamp
    is_deleted: bool
    has_writer: bool  # only asked of a deleted file


class Pin:
    """It closes when the last reference goes, so never under a thread that still uses it."""

    def __init__(self, path: str) -> None:
        self._descriptor = os.open(path, os.O_PATH)
        weakref.finalize(self, os.close, self._descriptor)
        self.link = f"/proc/self/fd/{self._descriptor}"
        _all_pins.add(self)

    def stamp(self) -> Stamp:
        return Stamp(*file_probe.stamp_of_descriptor(self._descriptor))

    def whereabouts(self) -> Whereabouts:
        """Blocks, and may raise OSError."""
        path = os.readlink(self.link)
        if not path.endswith(_DELETED):
            return Whereabouts(path, self.stamp(), is_deleted=False, has_writer=False)
        has_writer = bool(writer_probe.lease_says_written(self.link))
        return Whereabouts(path.removesuffix(_DELETED), self.stamp(), True, has_writer)


def spare_pins() -> int:
    """How many more the engine can afford."""
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return max(0, limit // _SHARE_OF_DESCRIPTORS - len(_all_pins))


def pin_files(paths: dict[Identity, str]) -> dict[Identity, Pin]:
    """Pin those that are still at their paths. Blocks."""
    pins = {}
    for identity, path in paths.items():
        with suppress(OSError):
            pin = Pin(path)
            if pin.stamp().identity == identity:
                pins[identity] = pin
    return pins
