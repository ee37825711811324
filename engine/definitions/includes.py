"""Opens the files that a jobnet includes, each once, and counts the units that they come to.

A few small files that include each other twice over can stand for billions of units. So the units
are counted before any is built, which takes one step for each table that is written.
"""

import os
from pathlib import Path
from typing import Any, NamedTuple

from engine.definitions.document import (
    Document,
    Location,
    check_readable,
    collecting_mistakes,
    named_file,
    read_text,
)
from engine.definitions.groups import NOT_A_ROOT, is_group
from engine.definitions.keys import JobnetKeys
from engine.definitions.tables import read_table
from engine.model.errors import BadDefinition
from engine.model.limits import MAX_DEPTH, MAX_UNITS

_KEYS_WITH_EFFECT_WHEN_INCLUDED = {
    *("description", "priority", "owner", "runbook"),
    *("params", "defaults", "chain", "jobs"),
}


class JobnetFile(NamedTuple):
    """A root jobnet's file or an included one, with its top-level keys read."""

    document: Document
    keys: JobnetKeys


def read_top(document: Document) -> JobnetFile:
    keys = read_table(document, (), document.data, JobnetKeys)
    has_unknown_keys = not document.data.keys() <= JobnetKeys.__annotations__.keys()
    if not document.data.get("jobs") and not has_unknown_keys:  # one may be a misspelt `jobs`
        document.at("jobs").complain(
            'this jobnet has no units; add [jobs.NAME] with run = "…" below it'
        )
    return JobnetFile(document, keys)


class Includes:
    """The files that one root jobnet includes. Each path that is tried is added to `files`."""

    def __init__(self, root: Document, files: list[Path], groups: tuple[str, ...]) -> None:
        self._groups = groups
        self._root = root
        self._files = files
        self._opened: dict[Path, JobnetFile | None] = {}
        self._sizes: dict[Path, int] = {root.path: 0}

    def open(self, location: Location, written: str) -> JobnetFile | None:
        """Open the file that the `include` at `location` names. None after a mistake."""
        path = Path(os.path.normpath(named_file(location, written)))
        if path in self._opened:
            return self._opened[path]
        self._files.append(path)
        if not check_readable(location, written, path):
            return None
        self._opened[path] = None
        with collecting_mistakes(path, self._root.mistakes):
            self._opened[path] = self._read(path)
        return self._opened[path]

    def _read(self, path: Path) -> JobnetFile:
        from_root_file = os.path.relpath(path.parent, self._root.path.parent)
        folder = os.path.normpath(os.path.join(self._root.folder, from_root_file))
        if folder == os.curdir:
            folder = ""
        included = read_top(Document(path, read_text(path), self._root.mistakes, folder))
        is_among_roots = not folder or is_group(self._groups, folder)
        is_also_a_root = is_among_roots and not path.name.startswith(NOT_A_ROOT)
        if not is_also_a_root:
            for key in sorted(included.keys.keys() - _KEYS_WITH_EFFECT_WHEN_INCLUDED):
                included.document.at(key).complain(f'"{key}" has no effect in an included file')
        return included

    def texts(self) -> dict[Path, str]:
        """Give the text of the root's file, and then of each that has been opened."""
        documents = [self._root, *(file.document for file in self._opened.values() if file)]
        return {document.path: document.text for document in documents}

    def check_size(self) -> None:
        """Raise BadDefinition if the root jobnet comes to too many units."""
        self._size_of_contents(self._root.at(), self._root.data, depth=0)

    # These work on tables that have not been checked. They count what is well formed, and leave
    # the rest, like rings and too deep a nesting, for the reading that follows to report.

    def _size_of_contents(self, location: Location, table: dict[str, Any], depth: int) -> int:
        units = table.get("jobs")
        if not isinstance(units, dict) or depth > MAX_DEPTH:
            return 0
        size = 0
        for name, unit in units.items():
            if isinstance(unit, dict):
                size += self._size_of_unit(location.at("jobs", name), unit, depth)
                _check_limit(location, size)
        return size

    def _size_of_unit(self, location: Location, unit: dict[str, Any], depth: int) -> int:
        size = 1 + self._size_of_contents(location, unit, depth + 1)
        if _is_a_path(unit.get("include")):
            size += self._size_of_file(location.at("include"), unit["include"], depth + 1)
        if isinstance(unit.get("for_each"), dict):
            size *= max(map(_count_of_copies, unit["for_each"].values()), default=1)
            _check_limit(location.at("for_each"), size)
            size += 1  # the jobnet around the copies
        return size

    def _size_of_file(self, location: Location, written: str, depth: int) -> int:
        included = self.open(location, written)
        if included is None:
            return 0
        document = included.document
        if document.path not in self._sizes:
            self._sizes[document.path] = 0  # in case it includes itself
            self._sizes[document.path] = self._size_of_contents(document.at(), document.data, depth)
        return self._sizes[document.path]


def _count_of_copies(written: object) -> int:
    """A list that is read at run time must have room for one."""
    values = written.get("values") if isinstance(written, dict) else written
    return len(values) if isinstance(values, list) else 1


def _is_a_path(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip()) and "\0" not in value


def _check_limit(location: Location, size: int) -> None:
    if size > MAX_UNITS:
        message = f"this passes the limit of {MAX_UNITS:,} units in a jobnet"
        raise BadDefinition([location.mistake(message)])
