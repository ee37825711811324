"""`wait_file`. The cursor lists the files that are accounted for, as they were then.

A file that differs from its entry is a change. It counts once the file is whole: no writer has it
open, and it has been still for long enough. Its entry is brought up to date in that same report.
"""

import os
import re
import time
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from msgspec import Struct

from engine.model.events import Files, Occurrence, Sighting
from engine.model.variables import expand
from engine.monitors.agent import writer_probe
from engine.monitors.context import MonitorContext, Trouble
from engine.monitors.scanning import NANO, Pace, Scan, Stamp, pattern_of, scan
from engine.schedules.clock import iso

SETTLE, SETTLE_UNSEEN = 1.0, 30.0
_AT_ONCE = 500
_WHILE_OPEN = 0.25  # a close gives no hint
_AHEAD = 5.0  # a time stamp that is further in the future comes from a clock that has been set back
_NEVER_WHOLE = ""  # the entry of a file that has only been seen, so that its deletion counts


class _Cursor(Struct, omit_defaults=True):
    pattern: str = ""
    files: dict[str, str] = {}  # by path below the base folder
    base: tuple[int, int] | None = None
    shelved: dict[str, str] = {}  # those that went together with the base folder, as at an unmount


class _Change(NamedTuple):
    name: str
    kind: str
    stamp: Stamp | None
    time: float


@dataclass
class _Stillness:
    stamp: Stamp
    since: float  # when it was first seen like this, by the monotonic clock
    writers: str = ""  # as `writer_probe.writers` last said
    open_at: float = 0.0
    whole_at: float | None = None


def _entry(stamp: Stamp) -> str:
    """Without the ctime: a chmod, or a backup that resets access times, sends nothing anew."""
    return f"{stamp.inode:x} {stamp.birth:x} {stamp.size:x} {stamp.mtime:x}"


def _arrival(change: _Change) -> tuple[object, ...]:
    """Time stamps are coarse. Among equals, 9.csv is taken to have come before 10.csv."""
    times = (
        (change.stamp.ctime, change.stamp.birth) if change.stamp else (round(change.time * NANO), 0)
    )
    return *times, re.sub("[0-9]+", lambda digits: digits[0].zfill(20), change.name)


async def monitor_files(source: Files, context: MonitorContext) -> None:
    monitor = _Monitor(source, context)
    with context.notifier.subscribe() as bell:
        pace = Pace(bell, source.host, context)
        while True:
            try:
                seen = await scan(monitor.pattern, source.host, context)
                soonest = await monitor.account_for(seen)
            except Trouble as trouble:
                await monitor.report(str(trouble))
                await pace.rest(())
            else:
                await pace.rest([seen], soonest)


class _Monitor:
    def __init__(self, source: Files, context: MonitorContext) -> None:
        self._source, self._context = source, context
        self.pattern = pattern_of(source.path, source.host, context)
        # Not the whole path, so that the definitions folder can be moved.
        self._spelling = os.path.join(
            source.path.folder, expand(source.path.text, context.variables)
        )
        self._cursor = msgspec.convert(context.cursor or {}, _Cursor)
        self._changing: dict[str, _Stillness] = {}
        self._deleted_at: dict[str, float] = {}
        self._trouble: str | None = None

    async def report(self, trouble: str, occurrences: tuple[Occurrence, ...] = ()) -> None:
        cursor = msgspec.to_builtins(self._cursor) if self._cursor.pattern else None
        if occurrences or trouble != self._trouble or cursor != self._context.cursor:
            self._trouble = trouble
            await self._context.report(Sighting(cursor, occurrences, trouble))

    async def account_for(self, seen: Scan) -> float:
        """Returns how soon another look is needed."""
        below = len(seen.base.rstrip("/")) + 1
        present = {path[below:]: stamp for path, stamp in seen.files.items()}
        if self._cursor.pattern != self._spelling:
            if seen.trouble and not present:
                await self.report(seen.trouble)
                return float("inf")
            self._begin(seen, present)
        changes = [] if seen.trouble else self._deletions(seen, present)
        differing = self._differing(present)
        soonest = await self._check_wholeness(seen, differing)
        known = self._cursor.files
        for name, stillness in self._changing.items():
            if stillness.whole_at is None:
                if "delete" in self._source.on:
                    known.setdefault(name, _NEVER_WHOLE)
            elif kind := self._kind(known.get(name), stillness.stamp):
                changes.append(_Change(name, kind, stillness.stamp, stillness.whole_at))
            else:
                known[name] = _entry(stillness.stamp)
        await self._count(seen, sorted(changes, key=_arrival))
        return soonest

    def _begin(self, seen: Scan, present: dict[str, Stamp]) -> None:
        """Lists the files as they were when the wait began. Those counted under an earlier pattern stay counted."""
        source, counted, files = self._source, set(self._cursor.files.values()), {}
        for name, stamp in present.items():
            came, changed, written = (
                self._context.since < seen.time_of(moment) <= time.time()
                for moment in (stamp.birth, stamp.ctime, stamp.mtime)
            )
            if _entry(stamp) in counted:
                files[name] = _entry(stamp)
            elif came or (source.existing and "create" in source.on):
                continue
            elif changed and written:
                files[name] = _entry(stamp._replace(size=-1, mtime=-1))
            elif not changed:  # else it was moved here
                files[name] = _entry(stamp)
        self._cursor = _Cursor(self._spelling, files)

    def _deletions(self, seen: Scan, present: dict[str, Stamp]) -> list[_Change]:
        cursor, now = self._cursor, time.time()
        gone = {name: entry for name, entry in cursor.files.items() if name not in present}
        base = seen.folders[seen.base].identity if seen.base in seen.folders else None
        if base != cursor.base:
            cursor.base, cursor.shelved = base, gone or cursor.shelved
        if "delete" not in self._source.on:
            for name in gone:
                del cursor.files[name]
            return []

        def when(name: str) -> float:
            folder = seen.folders.get(os.path.dirname(os.path.join(seen.base, name)))
            return min(now, seen.time_of(folder.ctime)) if folder else now

        self._deleted_at = {name: self._deleted_at.get(name) or when(name) for name in gone}
        return [_Change(name, "delete", None, moment) for name, moment in self._deleted_at.items()]

    def _differing(self, present: dict[str, Stamp]) -> dict[str, Stamp]:
        known, shelved, differing = self._cursor.files, self._cursor.shelved, {}
        for name, stamp in present.items():
            if (entry := _entry(stamp)) == shelved.get(name):
                known[name] = shelved.pop(name)
            elif entry != known.get(name):
                differing[name] = stamp
        return differing

    async def _check_wholeness(self, seen: Scan, differing: dict[str, Stamp]) -> float:
        before, clock, given = self._changing, time.monotonic(), self._source.settle
        self._changing = {
            name: before[name]
            if name in before and before[name].stamp == stamp
            else _Stillness(stamp, clock)
            for name, stamp in differing.items()
        }

        def settle(one: _Stillness) -> float:
            return (
                given if given is not None else SETTLE_UNSEEN if one.writers == "unseen" else SETTLE
            )

        def left(one: _Stillness) -> float:
            # One measure for all, or a file that a scan has just missed would be overtaken. But a file
            # server's clock may be anything, so there only what was watched counts.
            age = seen.began - one.stamp.ctime / NANO
            return settle(one) - (
                clock - one.since if one.writers == "unseen" or age < -_AHEAD else age
            )

        unsure = {
            os.path.join(seen.base, name): one
            for name, one in self._changing.items()
            if one.whole_at is None
        }
        if due := [path for path, one in unsure.items() if left(one) <= 0]:
            for path, (writers, stamp) in (
                await self._context.probe(self._source.host, writer_probe.writers, due)
            ).items():
                one, now = unsure[path], time.time()
                one.writers = writers
                if writers == "some":
                    one.open_at = now
                elif Stamp(*stamp) == one.stamp and left(one) <= 0:
                    one.whole_at = min(
                        now, max(one.open_at, seen.time_of(one.stamp.ctime) + settle(one))
                    )
        waits = (left(one) for one in unsure.values() if one.whole_at is None)
        return min(
            (wait + 0.005 if wait > 0 else _WHILE_OPEN for wait in waits), default=float("inf")
        )

    def _kind(self, entry: str | None, stamp: Stamp) -> str:
        """Of a change, if it is one that is waited for. Whatever is written over a file is sent anew."""
        kinds = ["create"]
        if entry:
            inode, birth, size, mtime = (int(field, 16) for field in entry.split())
            altered = ["size"] * (size != stamp.size) + ["mtime"] * (mtime != stamp.mtime)
            kinds = altered + kinds if (inode, birth) == stamp.identity else kinds + altered
        return next((kind for kind in kinds if kind in self._source.on), "")

    async def _count(self, seen: Scan, changes: list[_Change]) -> None:
        """Files that do not make up a `count` stay unaccounted for."""
        count, occurrences = self._source.count, []
        for end in range(count, len(changes) + 1, count):
            for change in changes[end - count : end]:
                if change.stamp:
                    self._cursor.files[change.name] = _entry(change.stamp)
                else:
                    del self._cursor.files[change.name], self._deleted_at[change.name]
            occurrences.append(_occurrence(seen, changes[end - 1]))
            if len(occurrences) >= (_AT_ONCE if self._context.repeats else 1):
                await self.report(seen.trouble, tuple(occurrences))
                occurrences = []
        await self.report(seen.trouble, tuple(occurrences))


def _occurrence(seen: Scan, change: _Change) -> Occurrence:
    path = os.path.join(seen.base, change.name)
    information = {"path": path, "name": os.path.basename(path), "change": change.kind}
    if change.stamp:
        mtime = min(
            max(change.stamp.mtime / NANO, -(10**10)), 10**11
        )  # within the years that a date can have
        information |= {"size": str(change.stamp.size), "mtime": iso(mtime, "")}
    return Occurrence(change.time, information)
