"""Stores the entries of a large inventory beside its cursor, so that one file costs one small row.

A cursor is rewritten whole at each sighting, and that of a start condition also at each start of
its jobnet. So past a few hundred entries they are dealt out among *parts*, by a checksum of their
names. A sighting then carries only the parts that have changed. The shelf keeps its order, and
seldom changes, so it is one more part.

A start condition may inherit the cursor of another, which may yet return. So the name of the parts
says whose they are, and an heir makes its own.
"""

import os
import zlib
from collections import defaultdict
from collections.abc import Iterable

from engine.model.events import CursorParts
from engine.monitors.files.versions import digest

Entries = dict[str, str]

_MOST_IN_THE_CURSOR = 200
_PARTS_OF_FILES = 4096  # with 100,000 files, each is less than a page of the database
_SHELF = _PARTS_OF_FILES


class Parts:
    """Follows an inventory's changes, and turns them into rows."""

    def __init__(self, name: str, owner: str) -> None:
        self._prefix = f"{digest(owner)}-"
        # It is empty while the entries are in the cursor itself.
        self.name = name if name.startswith(self._prefix) else ""
        self._parts: defaultdict[int, Entries] = defaultdict(dict)
        self._changed: set[str] = set()
        self._has_shelf_changed = False

    def load(self, stored: dict[int, Entries], files: Entries, shelved: Entries) -> None:
        """Add the stored entries to the files and to the shelf."""
        for number, entries in stored.items():
            if number == _SHELF:
                shelved.update(entries)
                continue
            files.update(entries)
            if self.name:
                self._parts[number] = entries

    def note_files(self, names: Iterable[str]) -> None:
        """Their entries are added, changed or removed."""
        self._changed.update(names)

    def note_shelf(self) -> None:
        self._has_shelf_changed = True

    def take_changes(self, files: Entries, shelved: Entries) -> CursorParts | None:
        """The parts that have changed since the last call, which must be stored now."""
        if not self.name and len(files) + len(shelved) > _MOST_IN_THE_CURSOR:
            self.name = self._prefix + os.urandom(8).hex()
            self.note_files(files)
            self.note_shelf()
        names = self._changed
        self._changed = set()
        if not self.name:
            return None
        numbers = {self._update(name, files.get(name)) for name in names}
        changed = {number: dict(self._parts[number]) for number in numbers}
        if self._has_shelf_changed:
            changed[_SHELF] = dict(shelved)
            self._has_shelf_changed = False
        return CursorParts(self.name, changed) if changed else None

    def _update(self, name: str, entry: str | None) -> int:
        """Returns the number of the name's part."""
        number = zlib.crc32(os.fsencode(name)) % _PARTS_OF_FILES
        if entry is None:
            self._parts[number].pop(name, None)
        else:
            self._parts[number][name] = entry
        return number
