"""The monitor of `wait_file`. Each round lists the files, and compares them with the inventory.

A file that differs from its entry counts once it is whole. Its entry is brought up to date in the
same sighting that reports it, so it counts exactly once.
"""

import math
import os
import re
import time
from typing import NamedTuple

from engine.model.events import CountedFile, FileChange, Files, Occurrence, Sighting
from engine.monitors.context import MonitorContext, Trouble
from engine.monitors.files.glances import LEAST_FILES, Glances
from engine.monitors.files.inventory import Inventory
from engine.monitors.files.listing import Listing, Selection
from engine.monitors.files.parts import Entries
from engine.monitors.files.versions import FileVersion, VersionIndex, names_before_compressor
from engine.monitors.files.wholeness import Candidate, Wholeness
from engine.monitors.scanning import NANO, Pacer
from engine.schedules.clock import iso

_BATCH = 500
_DIGITS = re.compile("[0-9]+")
_EARLIEST_DATE = -(10**10)  # an mtime may be any number, and a date may not
_LATEST_DATE = 10**11


class _Change(NamedTuple):
    name: str
    kind: FileChange
    time: float
    version: FileVersion | None = None  # None for a deletion
    grew: bool = False
    is_new: bool = False


async def monitor_files(source: Files, context: MonitorContext) -> None:
    monitor = _FileMonitor(source, context, await context.parts_of_cursor())
    with context.notifier.subscribe() as subscription:
        pacer = Pacer(subscription, source.host, context)
        while True:
            try:
                listing = await monitor.list_files(subscription.take_changes(), pacer)
                soonest = await monitor.account_for(listing)
            except Trouble as trouble:
                monitor.glances = None
                await monitor.report(str(trouble))
                await pacer.pause([])
            else:
                if monitor.glances:
                    soonest = min(soonest, monitor.glances.time_left())
                await pacer.pause([listing.scan], soonest)


class _FileMonitor:
    def __init__(self, source: Files, context: MonitorContext, parts: dict[int, Entries]) -> None:
        self._source = source
        self._context = context
        self._files_wanted = source.count_with(context.variables)
        self._selection = Selection(source, context)
        self._inventory = Inventory(context.cursor, parts, self._selection, context.owner)
        self._wholeness = Wholeness(source, context, self._inventory)
        taken = () if source.existing == "always" else context.taken
        self._taken = VersionIndex({fingerprint: fingerprint for fingerprint in taken})
        self._gone: set[str] = set()  # the names that two scans, or a search, have missed
        self._deleted_at: dict[str, float] = {}
        self._progress = ""  # towards a `count`, in words
        self._last: Sighting | None = None
        self.glances: Glances | None = None

    async def report(self, trouble: str, occurrences: tuple[Occurrence, ...] = ()) -> None:
        """Report, unless there is nothing new to say."""
        notes = (self._progress, _note_on(self._inventory.passed_over()))
        note = "; ".join(text for text in notes if text)
        cursor, parts = self._inventory.take_cursor()
        sighting = Sighting(cursor, occurrences, trouble, note=note, parts=parts)
        if sighting != self._last:
            self._last = Sighting(sighting.cursor, (), trouble, note=note)
            await self._context.report(sighting)

    async def list_files(self, changed: set[str] | None, pacer: Pacer) -> Listing:
        """Glance at the paths that have changed, or else scan the whole pattern."""
        if self.glances and changed is not None and not self._deleted_at:
            if listing := await self.glances.glance(changed, self._wholeness.candidates):
                self._gone = self._inventory.missing_from(listing)
                return listing
        listing = await self._list_all()
        found = listing.scan
        self.glances = None
        # A file that only the second scan has missed is yet to be confirmed as gone.
        is_settled = not found.trouble and self._inventory.missing_from(listing) <= self._gone
        if len(found.files) >= LEAST_FILES and is_settled and not self._source.host:
            self.glances = Glances(listing, pacer.period([found]))
        return listing

    async def _list_all(self) -> Listing:
        """A scan can miss a file that is being renamed, so a second must confirm that one went."""
        listing = await self._selection.list_files()
        self._gone = self._inventory.missing_from(listing)
        if self._gone and self._inventory.has_begun:
            listing = await self._selection.list_files()
        return listing

    async def account_for(self, listing: Listing) -> float:
        """Report the changes that count. Return how soon another scan is needed."""
        trouble = listing.scan.trouble
        if not self._inventory.has_begun:
            if trouble and not listing.files:
                await self.report(trouble)
                return math.inf
            self._inventory.begin(listing, self._source, self._context.since)
        differing = self._inventory.reconcile(listing)
        changes = [] if trouble else self._deletions(listing)
        soonest = await self._wholeness.update(listing, differing)
        changes += self._arrivals(listing)
        changes.sort(key=lambda change: _order_of_arrival(change, listing))
        await self._count(listing, changes)
        return soonest

    def _deletions(self, listing: Listing) -> list[_Change]:
        deleted_at = {}
        for name in self._gone & self._inventory.missing_from(listing):
            is_awaited = "delete" in self._source.on and listing.wants(name)
            if is_awaited and not self._inventory.is_left_over(self._inventory.version_of(name)):
                deleted_at[name] = self._deleted_at.get(name) or _time_of_deletion(name, listing)
            else:
                self._inventory.drop(name)
        self._deleted_at = deleted_at
        return [_Change(name, "delete", moment) for name, moment in deleted_at.items()]

    def _arrivals(self, listing: Listing) -> list[_Change]:
        """The whole files that count. Those that do not are accounted for at once."""
        changes = []
        for name, candidate in self._wholeness.candidates.items():
            if candidate.whole_at is None:
                if "delete" in self._source.on:
                    self._inventory.enter_unfinished(name)
                continue
            version = listing.version_of(name, candidate.sample)
            if self._inventory.recognise(name, version):
                continue
            change = self._change_of(name, version, candidate)
            is_known = self._inventory.is_left_over(version)
            if change is None or is_known or self._inventory.is_compressed_in_place(name, version):
                self._inventory.enter(name, version)
            elif not self._passes_over(name, version):
                changes.append(change)
        return changes

    def _passes_over(self, name: str, version: FileVersion) -> bool:
        if not self._context.taken:
            return False
        earlier_names = map(self._selection.name_digest, names_before_compressor(name))
        taken = self._taken.key_of(version) or self._taken.key_of_original(version, earlier_names)
        return taken is not None and self._inventory.pass_over(name, version, taken)

    def _change_of(self, name: str, version: FileVersion, candidate: Candidate) -> _Change | None:
        """None if it is no kind of change that is waited for."""
        assert candidate.whole_at is not None
        earlier = self._inventory.version_of(name)
        for kind in _kinds_of_change(earlier, version):
            if kind in self._source.on:
                # To one who waits for a change of size or time, an append is no surprise.
                grew = (
                    kind == "create"
                    and earlier is not None
                    and version.grew_from(earlier, candidate.earlier_sample)
                )
                return _Change(name, kind, candidate.whole_at, version, grew, earlier is None)
        return None

    async def _count(self, listing: Listing, changes: list[_Change]) -> None:
        """Make an occurrence of each `count` changes. The rest stay unaccounted for."""
        count = self._files_wanted
        if count > 1 and not self._context.repeats:
            self._progress = f"{min(len(changes), count)} of {count}"
        batch = _BATCH if self._context.repeats else 1
        occurrences: list[Occurrence] = []
        for end in range(count, len(changes) + 1, count):
            group = changes[end - count : end]
            occurrences.append(self._occurrence_of(group, listing))
            for change in group:
                if change.version:
                    self._inventory.enter(change.name, change.version)
                else:
                    self._inventory.drop(change.name)
                    del self._deleted_at[change.name]
            if len(occurrences) >= batch:
                await self.report(listing.scan.trouble, tuple(occurrences))
                occurrences = []
        await self.report(listing.scan.trouble, tuple(occurrences))

    def _occurrence_of(self, group: list[_Change], listing: Listing) -> Occurrence:
        """It passes the facts of the last change."""
        files = []
        for change in group:
            if change.version is None:
                continue
            first_path = listing.path_of(self._inventory.first_name_of(change.name))
            # Not the mtime, which a sender may have set to anything.
            changed_at = listing.scan.time_of(listing.files[change.name].ctime)
            files.append(
                CountedFile(
                    subject=self._selection.subject_of(first_path),
                    fingerprint=change.version.fingerprint,
                    changed_at=min(changed_at, change.time),
                    grew=change.grew,
                    is_new=change.is_new,
                )
            )
        last = group[-1]
        path = listing.path_of(last.name)
        information = {"path": path, "name": os.path.basename(path), "change": last.kind}
        if last.version:
            mtime = min(max(last.version.mtime / NANO, _EARLIEST_DATE), _LATEST_DATE)
            information["size"] = str(last.version.size)
            information["mtime"] = iso(mtime, "")
        return Occurrence(last.time, information, files=tuple(files))


def _kinds_of_change(earlier: FileVersion | None, version: FileVersion) -> list[FileChange]:
    """What a change can be called, the most fitting first. A file written over is sent anew."""
    if earlier is None:
        return ["create"]
    altered: list[FileChange] = []
    if earlier.size != version.size:
        altered.append("size")
    if earlier.mtime != version.mtime:
        altered.append("mtime")
    if earlier.identity == version.identity:
        return [*altered, "create"]
    return ["create", *altered]


def _time_of_deletion(name: str, listing: Listing) -> float:
    """No later than its folder's last change."""
    folder = listing.scan.folders.get(os.path.dirname(listing.path_of(name)))
    if folder is None:
        return time.time()
    return min(time.time(), listing.scan.time_of(folder.ctime))


def _order_of_arrival(change: _Change, listing: Listing) -> tuple[int, int, str]:
    """Time stamps are coarse. Among equals, 9.csv is taken to have come before 10.csv."""
    natural_name = _DIGITS.sub(lambda digits: digits[0].zfill(20), change.name)
    if change.version is None:
        return round(change.time * NANO), 0, natural_name
    stamp = listing.files[change.name]
    return stamp.ctime, stamp.birth, natural_name


def _note_on(passed_over: list[str]) -> str:
    if not passed_over:
        return ""
    if len(passed_over) == 1:
        return f"{passed_over[0]} is passed over: it was taken for another date, and is unchanged"
    return (
        f"{min(passed_over)} and {len(passed_over) - 1} more are passed over:"
        " they were taken for other dates, and are unchanged"
    )
