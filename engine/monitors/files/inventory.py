"""Keeps the cursor of a `wait_file`: the files that are accounted for, as they were then.

A file that differs from its entry is a change which has yet to be counted. So the cursor needs no
position in time, and what happened during an outage is found by the first scan after it.

An entry follows its file through a rename. When a file leaves, its entry is dropped, so that it
counts again if it returns. But when it goes together with its folder, as at an unmount or while an
inbox is being moved, the entry is shelved, and the file is recognised when it comes back.

Another machine's engine has its own copy of the folder, which may be ahead or behind. So at a
take-over all entries are shelved, for the files that have yet to be copied. And the last entries
that were dropped or replaced are kept as *former* ones, for the copies that have yet to be removed.
"""

import time
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from engine.model.events import CursorParts, Files
from engine.monitors.files.listing import Listing, Selection
from engine.monitors.files.parts import Entries, Parts
from engine.monitors.files.versions import (
    UNKNOWN,
    FileVersion,
    VersionIndex,
    fingerprint_start,
    folder_digest,
    names_before_compressor,
)
from engine.monitors.scanning import Identity

_NEVER_WHOLE = ""  # the entry of a file that has only been seen, so that its deletion counts
_LEAST_SHELF = 1000  # entries; a larger folder that goes makes the shelf as large as it needs
_MOST_FORMER = 1000
_FOLDER_MAY_FOLLOW = 60.0  # `rm -r` removes a folder within so many seconds of its files


class _Cursor(Struct, omit_defaults=True):
    pattern: str = ""
    files: dict[str, str] = {}  # fingerprints, by name
    base: Identity | None = None  # only in state format 1, whose entries do not name their folder
    shelved: dict[str, str] = {}  # oldest first
    first_names: dict[str, str] = {}  # of renamed files: the names under which they were counted
    passed_over: dict[str, str] = {}  # names, by the fingerprint that another date took
    machine: str = ""  # as in `FileVersion`
    former: list[str] = []  # oldest first
    parts: str = ""  # the name of the rows that hold `files` and `shelved`, if those are large


class _Departure(NamedTuple):
    entry: str
    noticed: float  # by the monotonic clock


class Inventory:
    """The cursor, and the ways in which it may change."""

    def __init__(
        self, stored: Any, stored_parts: dict[int, Entries], selection: Selection, owner: str
    ) -> None:
        self._selection = selection
        self._cursor = msgspec.convert(stored or {}, _Cursor)
        self._departures: dict[str, _Departure] = {}
        self._shelf_index: VersionIndex | None = None
        self._complete_old_entries(self._cursor.files, self._cursor.base)
        self._complete_old_entries(self._cursor.shelved, None)
        self._cursor.base = None
        self._parts = Parts(self._cursor.parts, owner)
        self._parts.load(stored_parts, self._cursor.files, self._cursor.shelved)
        self._former_index: VersionIndex | None = None
        if self.has_begun:
            self._cursor.pattern = selection.spelling
        if self._cursor.machine != selection.machine:
            self._take_over()

    def _take_over(self) -> None:
        """Under keys of their own, since each machine may have another file of one name."""
        cursor = self._cursor
        self._shelve({f"{cursor.machine}:{name}": entry for name, entry in cursor.files.items()})
        cursor.machine = self._selection.machine

    def _complete_old_entries(self, entries: dict[str, str], base: Identity | None) -> None:
        for name, entry in entries.items():
            if entry.count(" ") != 3:  # only those of state format 1 have four fields
                continue
            version = FileVersion.parse(entry)._replace(name=self._selection.name_digest(name))
            if base and "/" not in name:
                version = version._replace(folder=folder_digest(base))
            entries[name] = version.fingerprint

    def take_cursor(self) -> tuple[Any, CursorParts | None]:
        """The cursor, and those of its parts that have changed since it was last taken."""
        if not self._cursor.pattern:
            return None, None
        changed = self._parts.take_changes(self._cursor.files, self._cursor.shelved)
        cursor = replace(self._cursor, parts=self._parts.name)
        if cursor.parts:
            cursor = replace(cursor, files={}, shelved={})
        return msgspec.to_builtins(cursor), changed

    @property
    def has_begun(self) -> bool:
        return self._selection.is_spelt(self._cursor.pattern)

    def begin(self, listing: Listing, source: Files, since: float) -> None:
        """Enter the files as they were when the wait began, as far as their stamps tell.

        What was counted under an earlier pattern is shelved, and so stays counted.
        """
        self._shelve(self._cursor.files)
        self._cursor.pattern = self._selection.spelling
        self._parts.note_files(self._cursor.files)
        self._cursor.files = {}
        self._cursor.first_names = {}
        if source.existing and "create" in source.on:
            return
        for name, stamp in listing.files.items():
            if listing.scan.is_since(stamp.birth, since):
                continue
            version = listing.version_of(name)
            if self.recognise(name, version, copies_too=False):
                continue
            if not listing.scan.is_since(stamp.ctime, since):
                self.enter(name, version)
            elif listing.scan.is_since(stamp.mtime, since):
                self.enter(name, version._replace(size=-1, mtime=-1))  # it was there, and differed
            # Otherwise it has been moved here since.

    def version_of(self, name: str) -> FileVersion | None:
        entry = self._cursor.files.get(name)
        return FileVersion.parse(entry) if entry else None

    def first_name_of(self, name: str) -> str:
        return self._cursor.first_names.get(name, name)

    def enter(self, name: str, version: FileVersion) -> None:
        """Account for a file as it is now."""
        earlier = self.version_of(name)
        if earlier and (earlier.name != version.name or not earlier.is_same_as(version)):
            self._note_former(earlier)
        self._set(name, version.fingerprint)

    def _set(self, name: str, entry: str) -> None:
        """Entries change only here, in `_remove` and in `begin`, as each change must be stored."""
        if self._cursor.files.get(name) != entry:
            self._cursor.files[name] = entry
            self._parts.note_files([name])

    def _note_former(self, version: FileVersion) -> None:
        if self._selection.machine:
            self._cursor.former = [*self._cursor.former[1 - _MOST_FORMER :], version.fingerprint]
            self._former_index = None

    def is_left_over(self, version: FileVersion | None) -> bool:
        """Whether it is a copy of a file that another machine has counted, and has seen go."""
        if version is None or not self._cursor.former:
            return False
        if self._former_index is None:
            self._former_index = VersionIndex({entry: entry for entry in self._cursor.former})
        return any(
            former.machine != version.machine and former.identity != version.identity
            for former in map(FileVersion.parse, self._former_index.keys_of(version))
        )

    def enter_unfinished(self, name: str) -> None:
        if name not in self._cursor.files:
            self._set(name, _NEVER_WHOLE)

    def pass_over(self, name: str, version: FileVersion, taken: str) -> bool:
        """Account for a file that another date has taken, unless it has since left and returned."""
        met_as = self._cursor.passed_over.get(taken)
        if met_as is not None and self.version_of(met_as) is None:
            return False
        self._cursor.passed_over[taken] = name
        self.enter(name, version)
        return True

    def passed_over(self) -> list[str]:
        return [name for name in self._cursor.passed_over.values() if name in self._cursor.files]

    def missing_from(self, listing: Listing) -> set[str]:
        if listing.looked_for is None:
            return self._cursor.files.keys() - listing.files.keys()
        absent = listing.looked_for - listing.files.keys()
        return {name for name in absent if name in self._cursor.files}

    def reconcile(self, listing: Listing) -> list[str]:
        """Follow the files that have only moved. Return the names of those that may be changes."""
        entries = self._cursor.files
        differing = [
            name
            for name, stamp in listing.files.items()
            if not entries.get(name, "").startswith(
                fingerprint_start(stamp, listing.folder_of(name))
            )
        ]
        self._follow_renames(listing, differing)
        if not listing.scan.trouble:
            self._shelve_with_their_folders(listing)
        # A copy is only judged once it is whole, when its content can be sampled.
        return [
            name
            for name in differing
            if not self.recognise(name, listing.version_of(name), copies_too=False)
        ]

    def recognise(self, name: str, version: FileVersion, *, copies_too: bool = True) -> bool:
        """If this file is accounted for already, bring its entry up to date and return true."""
        known = self.version_of(name)
        shelved_name = self._shelf().key_of(version)
        if shelved_name is not None:
            known = FileVersion.parse(self._cursor.shelved[shelved_name])
        if known is None or not known.is_same_as(version):
            return False
        if known.identity != version.identity and not copies_too:
            return False
        if shelved_name is not None:
            del self._cursor.shelved[shelved_name]
            self._parts.note_shelf()
        if version.sample == UNKNOWN:
            version = version._replace(sample=known.sample)
        self.enter(name, version)
        return True

    def is_compressed_in_place(self, name: str, version: FileVersion) -> bool:
        """Whether `gzip`, `gunzip` or their like has left this in place of a counted file."""
        if not self._departures or self.version_of(name):
            return False
        for original_name in names_before_compressor(name):
            departure = self._departures.get(original_name)
            if departure and version.has_time_of(FileVersion.parse(departure.entry)):
                return True
        return False

    def _follow_renames(self, listing: Listing, differing: list[str]) -> None:
        """Move an entry to the name that its inode has now, even if the content has changed."""
        if not differing:
            return
        vacated: dict[Identity, tuple[str, FileVersion]] = {}  # with the name that it has left
        for name in (*self.missing_from(listing), *differing):
            version = self.version_of(name)
            stamp = listing.files.get(name)
            if version and (stamp is None or stamp.identity != version.identity):
                vacated[version.identity] = (name, version)
        first_names = dict(self._cursor.first_names)
        for name in differing:
            stamp = listing.files[name]
            if stamp.identity not in vacated:
                continue
            old_name, version = vacated.pop(stamp.identity)
            # Without a time of birth, a new file may simply have been given a free inode.
            if stamp.birth or version.is_same_as(listing.version_of(name)):
                self._set(name, version.fingerprint)
                self._cursor.first_names[name] = first_names.get(old_name, old_name)
                if old_name not in listing.files:
                    self._remove(old_name)

    def _remove(self, name: str) -> str:
        self._cursor.first_names.pop(name, None)
        self._parts.note_files([name])
        return self._cursor.files.pop(name)

    def drop(self, name: str) -> None:
        """Forget a file that has gone."""
        entry = self._remove(name)
        if entry:
            self._note_former(FileVersion.parse(entry))
            self._departures[name] = _Departure(entry, time.monotonic())

    def _shelve_with_their_folders(self, listing: Listing) -> None:
        """Shelve the entries of missing files whose folder has gone too, or is another one."""
        too_old = time.monotonic() - _FOLDER_MAY_FOLLOW
        missing = {name: self._cursor.files[name] for name in self.missing_from(listing)}
        for name, departure in list(self._departures.items()):
            if _has_lost_folder(name, departure.entry, listing):
                missing[name] = self._departures.pop(name).entry
            elif departure.noticed < too_old or name in listing.files:
                del self._departures[name]
        self._shelve(
            {
                name: entry
                for name, entry in missing.items()
                if entry and _has_lost_folder(name, entry, listing)
            }
        )

    def _shelve(self, entries: dict[str, str]) -> None:
        shelved = self._cursor.shelved
        new = {name: entry for name, entry in entries.items() if entry}
        if new.items() <= shelved.items():
            return
        room = max(_LEAST_SHELF, len(shelved), len(new))
        kept = [(name, entry) for name, entry in shelved.items() if name not in new]
        self._cursor.shelved = dict([*kept, *new.items()][-room:])
        self._parts.note_shelf()
        self._shelf_index = None

    def _shelf(self) -> VersionIndex:
        if self._shelf_index is None:
            self._shelf_index = VersionIndex(self._cursor.shelved)
        return self._shelf_index


def _has_lost_folder(name: str, entry: str, listing: Listing) -> bool:
    version = FileVersion.parse(entry)
    if version.machine not in ("", listing.selection.machine):  # it was shelved at the take-over
        return False
    folder_now = listing.folder_of(name)
    return folder_now == UNKNOWN or version.folder not in (folder_now, UNKNOWN)
