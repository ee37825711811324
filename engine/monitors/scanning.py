"""What the monitors of files and of logs share: patterns, what a scan has found, and when to scan again."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import trio

from engine.model.events import PathSpec
from engine.model.variables import expand_pattern
from engine.monitors.agent import file_probe
from engine.monitors.context import MonitorContext
from engine.monitors.file_notify import Subscription

NANO = 10**9


class Stamp(NamedTuple):
    inode: int
    birth: int
    size: int
    mtime: int
    ctime: int

    @property
    def identity(self) -> tuple[int, int]:
        return self.inode, self.birth


@dataclass
class Scan:
    base: str
    files: dict[str, Stamp]
    folders: dict[str, Stamp]
    trouble: str
    began: float  # by the host's clock
    lead: float  # of that clock over the engine's

    def time_of(self, nanoseconds: int) -> float:
        """One of the host's time stamps, by the engine's clock."""
        return nanoseconds / NANO - self.lead


def pattern_of(place: PathSpec, host: str, context: MonitorContext) -> str:
    pattern = expand_pattern(place.text, context.variables)
    pattern = (
        pattern if place.text.startswith("~") or not pattern.startswith("~") else f"./{pattern}"
    )
    return (
        pattern if host else file_probe.under(os.path.join(context.folder, place.folder), pattern)
    )


async def scan(pattern: str, host: str, context: MonitorContext) -> Scan:
    found: dict[str, Any] = context.first_scans.pop(pattern, None) or await context.probe(
        host, file_probe.scan, pattern
    )
    files, folders = (
        {path: Stamp(*stamp) for path, stamp in found[kind].items()}
        for kind in ("files", "folders")
    )
    lead = found["ended"] - time.time() if host else 0.0
    return Scan(found["base"], files, folders, found["trouble"], found["now"], lead)


class Pace:
    """Rests between looks. A long look is followed by a long rest, so that no folder takes all of a core."""

    def __init__(self, bell: Subscription, host: str, context: MonitorContext) -> None:
        self._bell, self._host, self._context = bell, host, context

    async def rest(self, scans: Iterable[Scan], at_most: float = float("inf")) -> None:
        seen = list(scans)
        if not self._host:
            self._bell.listen_to_known(
                {path: stamp.identity for one in seen for path, stamp in one.folders.items()}
            )
        least = sum(len(one.files) + len(one.folders) for one in seen) / 20_000
        usual = self._context.interval or max(self._context.notifier.rescan_period(), 40 * least)
        if least > 0.005:
            await trio.sleep(least)
        await self._bell.wait(max(0.0, min(usual, at_most) - least))
