"""What the monitors of files and of logs share: patterns, scans, and the pause between scans."""

import math
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import trio

from engine.model.events import PathSpec
from engine.model.variables import expand_pattern
from engine.monitors.agent import file_probe
from engine.monitors.context import MonitorContext
from engine.monitors.file_notify import Subscription

NANO = 10**9

_SCAN_SECONDS_PER_ENTRY = 1 / 20_000
_IDLE_PAUSE_IN_SCANS = 40  # without a notification, a pause lasts as long as so many scans
_NEGLIGIBLE = 0.005

# A file's inode and time of birth. The device is left out, since its number may change at a boot.
Identity = tuple[int, int]


class Stamp(NamedTuple):
    """What `stat` says of a file. The times are nanoseconds by its host's clock."""

    inode: int
    birth: int  # 0 where the file system does not keep it
    size: int
    mtime: int
    ctime: int

    @property
    def identity(self) -> Identity:
        return self.inode, self.birth


@dataclass
class Scan:
    """What fitted a pattern at one moment. All paths are absolute."""

    base: str  # the deepest folder above all wildcards
    files: dict[str, Stamp]
    folders: dict[str, Stamp]
    trouble: str  # why it may be incomplete
    began: float  # by the host's clock
    clock_lead: float  # by how much that clock is ahead of the engine's

    def time_of(self, nanoseconds: int) -> float:
        """One of the host's time stamps, by the engine's clock."""
        return nanoseconds / NANO - self.clock_lead

    def age_of(self, nanoseconds: int) -> float:
        """How old one of the host's time stamps was when the scan began."""
        return self.began - nanoseconds / NANO

    def is_since(self, nanoseconds: int, since: float) -> bool:
        """A stamp in the future does not count: it is from before the clock was set back."""
        return since < self.time_of(nanoseconds) <= time.time()


def pattern_of(path: PathSpec, host: str, context: MonitorContext) -> str:
    """The pattern to scan for. On another host, a relative one starts from the home folder."""
    pattern = expand_pattern(path.text, context.variables)
    if pattern.startswith("~") and not path.text.startswith("~"):
        pattern = f"./{pattern}"  # a ~ from a variable's value is text
    if host:
        return pattern
    return file_probe.under(os.path.join(context.folder, path.folder), pattern)


async def scan(
    pattern: str, host: str, context: MonitorContext, only: list[str] | None = None
) -> Scan:
    """Look at all that fits, or `only` at some paths. Raises `Trouble` if the host is silent."""
    asked = time.time()
    found: dict[str, Any] | None = context.first_scans.pop(pattern, None)
    if found is None:
        found = await context.probe(host, file_probe.scan, pattern, only)
    clock_lead = 0.0
    if host:
        # The scan lay between the question and now, so the lead lies between these two. To take
        # the value nearest to zero keeps a slow answer, or a stopped engine, from shifting times.
        at_least = found["ended"] - time.time()
        at_most = found["now"] - asked
        clock_lead = max(at_least, min(0.0, at_most))
    return Scan(
        base=found["base"],
        files={path: Stamp(*fields) for path, fields in found["files"].items()},
        folders={path: Stamp(*fields) for path, fields in found["folders"].items()},
        trouble=found["trouble"],
        began=found["now"],
        clock_lead=clock_lead,
    )


class Pacer:
    """Pauses between scans. A long scan earns a long pause, so that no folder takes a core."""

    def __init__(self, subscription: Subscription, host: str, context: MonitorContext) -> None:
        self._subscription = subscription
        self._host = host
        self._context = context

    async def pause(self, scans: Sequence[Scan], at_most: float = math.inf) -> None:
        """Return when a folder of these scans has changed, or it is time to scan anyway."""
        if not self._host:
            identities: dict[str, object] = {}
            for done in scans:
                identities |= {path: stamp.identity for path, stamp in done.folders.items()}
            self._subscription.listen_to_known(identities)
        scan_seconds = _seconds_of(scans)
        longest = min(self.period(scans), at_most)
        if scan_seconds > _NEGLIGIBLE:
            await trio.sleep(scan_seconds)
        await self._subscription.wait(max(0.0, longest - scan_seconds))

    def period(self, scans: Sequence[Scan]) -> float:
        """How often to scan while no notification comes."""
        return self._context.interval or max(
            self._context.notifier.rescan_period(), _IDLE_PAUSE_IN_SCANS * _seconds_of(scans)
        )


def _seconds_of(scans: Sequence[Scan]) -> float:
    entries = sum(len(done.files) + len(done.folders) for done in scans)
    return entries * _SCAN_SECONDS_PER_ENTRY
