"""Finds the objects of a live folder, and follows their references and includes.

A file is parsed when it is first needed, so its mistake comes to whoever needs it, and spoils
nothing else. No file outside the folder is ever opened, whether by an include or through a link.
"""

import os
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from engine.definitions.document import read_bytes
from engine.importers.conversion import Concern, Note, shorten
from engine.importers.sos.elements import Element, File, NotImported, parse
from engine.importers.source import WHOLE_FILE, Source, read_source
from engine.model.errors import BadDefinition, Mistake, Misuse

MAX_FILES = 20_000
MAX_FILE_BYTES = 2**20
MAX_BYTES_READ = 64 * 2**20  # in which an included file counts each time
_MAX_INCLUDES = 100  # of one element, with those that they include
_SCRIPT_ENCODINGS = ("utf_8", "latin_1")


class Kind(StrEnum):
    """What a file defines. The value stands in the file's name, before ".xml"."""

    JOB = "job"
    CHAIN = "job_chain"
    ORDER = "order"
    LOCK = "lock"
    SCHEDULE = "schedule"
    PROCESS_CLASS = "process_class"
    CONFIG = "config"


# Where a file's outermost element is not named after its kind.
_OUTERMOST_TAGS = {Kind.ORDER: ("order", "add_order"), Kind.CONFIG: ("settings", "job_chain")}


@dataclass(eq=False)
class Object:
    """A job, chain, order or the like, whose file may not have been parsed yet."""

    kind: Kind
    path: str  # as a reference from the live folder names it
    file: File
    is_used: bool = field(default=False, init=False)

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path)


class _Key(NamedTuple):
    kind: Kind
    path: str


class LiveFolder:
    """The input of an import, and the notes that are made about it."""

    def __init__(self, folder: Path, encoding: str = "") -> None:
        self.notes: list[Note] = []
        self._folder = folder
        self._real_folder = Path(os.path.realpath(folder))
        self._encoding = encoding
        self._files: dict[str, Path] = {}
        self._objects: dict[_Key, Object] = {}
        self._parsed: dict[str, Element | NotImported] = {}
        self._included: set[str] = set()
        self._parts_read: list[Path] = []
        self._encodings_met: set[str] = set()
        self._bytes_read = 0
        self._list_files()
        if not self._objects:
            raise self.refusal("there is no file like NAME.job.xml or NAME.job_chain.xml in it")

    def refusal(self, cause: str) -> BadDefinition:
        """Make the error that refuses the whole import."""
        return BadDefinition([Mistake(str(self._folder), WHOLE_FILE, cause)])

    def as_source(self) -> Source:
        """Describe what has been read so far, for the report."""
        encodings = ", ".join(sorted(self._encodings_met)) or "XML"
        return Source(str(self._folder), "", encodings, tuple(self._parts_read))

    # Listing

    def _list_files(self) -> None:
        for parent, subfolders, names in os.walk(self._folder, onerror=self._cannot_list):
            self._parts_read.append(Path(parent))
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            for name in subfolders:
                if Path(parent, name).is_symlink():
                    self._note_on(Path(parent, name), "a link to a folder is not followed")
            for name in sorted(names):
                self._add_file(Path(parent, name))

    def _cannot_list(self, error: OSError) -> None:
        if Path(error.filename) == self._folder:
            raise self.refusal(f"cannot be read as a live folder: {error.strerror}")
        self._note_on(Path(error.filename), f"cannot be read: {error.strerror}")

    def _note_on(self, path: Path, cause: str) -> None:
        file = File(self._label(path), "", self.notes)
        file.note(WHOLE_FILE, f"NOT IMPORTED: {cause}", Concern.MEND)

    def _label(self, path: Path) -> str:
        """A name need not be UTF-8, as the report and the files that are written must be."""
        return os.fsencode(path.relative_to(self._folder)).decode(errors="backslashreplace")

    def _add_file(self, path: Path) -> None:
        if len(self._files) >= MAX_FILES:
            raise self.refusal(f"this passes the limit of {MAX_FILES:,} files")
        label = self._label(path)
        self._files[label] = path
        stem, ending = posixpath.splitext(label)
        object_path, kind = posixpath.splitext(stem)
        kind = kind.lower().removeprefix(".")
        if path.name.startswith(".") or ending.lower() != ".xml" or kind not in list(Kind):
            return
        key = _Key(Kind(kind), object_path)
        if key in self._objects:
            self._note_on(path, f"{self._objects[key].file.path} defines this {kind} too")
            return
        file = File(label, posixpath.basename(object_path), self.notes)
        self._objects[key] = Object(key.kind, object_path, file)

    # Objects

    def all(self, kind: Kind) -> list[Object]:
        return [found for found in self._objects.values() if found.kind is kind]

    def get(self, kind: Kind, path: str) -> Object | None:
        return self._objects.get(_Key(kind, path))

    def named_by(self, element: Element, attribute: str, kind: Kind) -> Object:
        """Follow a reference. Raises `NotImported` if it leads nowhere."""
        found = self.get(kind, path_named_by(element, attribute))
        if found is None:
            raise element.refusal(f"{element.quote(attribute)} names no {kind} in the live folder")
        return found

    def read(self, wanted: Object) -> Element:
        """Return the outermost element of an object. Raises `NotImported` if its file is broken."""
        wanted.is_used = True
        return self.peek(wanted)

    def peek(self, wanted: Object) -> Element:
        """As `read`, but the object does not yet count as carried over."""
        root = self._parse(wanted.file)
        if root.tag not in _OUTERMOST_TAGS.get(wanted.kind, (wanted.kind,)):
            root.forget()
            raise root.refusal(f"a file of this name cannot hold <{shorten(root.tag)}>")
        root.pass_over("name", "visible")
        if root.text("spooler_id"):
            root.note(f"it runs here, although {root.quote('spooler_id')} named one scheduler")
        return root

    def _parse(self, file: File) -> Element:
        if file.path not in self._parsed:
            try:
                self._parsed[file.path] = self._parse_anew(file)
            except NotImported as error:
                self._parsed[file.path] = error
        result = self._parsed[file.path]
        if isinstance(result, NotImported):
            raise result.with_traceback(None)
        return result

    def _parse_anew(self, file: File) -> Element:
        path = self._admit(file)
        try:
            content = read_bytes(path)
        except BadDefinition as error:
            raise _as_not_imported(file, error) from None
        try:
            root, encoding = parse(file, content, self._encoding or None)
        except LookupError:
            message = f'"{self._encoding}" is not an encoding; write one like iso-8859-1'
            raise Misuse(message) from None
        self._encodings_met.add(encoding.upper())
        return root

    def _admit(self, file: File) -> Path:
        """Return the path of a file that may be read, and count it towards the limit."""
        path = Path(os.path.realpath(self._files[file.path]))
        if not path.is_relative_to(self._real_folder):
            raise NotImported(file, 1, "this link leads out of the live folder")
        try:
            size = path.stat().st_size
        except OSError as error:
            raise NotImported(file, 1, f"cannot be read: {error.strerror}") from None
        if size > MAX_FILE_BYTES:
            raise NotImported(file, 1, f"it is over the limit of {MAX_FILE_BYTES // 2**20} MB")
        self._parts_read.append(path)
        self._bytes_read += size
        if self._bytes_read > MAX_BYTES_READ:
            megabytes = MAX_BYTES_READ // 2**20
            raise self.refusal(f"its files, with each include, pass the limit of {megabytes} MB")
        return path

    # Includes

    def with_includes(self, element: Element, *tags: str) -> Iterator[Element]:
        """Yield the children with these tags, and in an include's position those of its file."""
        includes = 0
        pending = _allowed_children(element, tags)[::-1]
        while pending:
            child = pending.pop()
            if child.tag != "include":
                yield child
                continue
            includes += 1
            if includes > _MAX_INCLUDES:
                raise child.refusal(f"includes form a ring, or are more than {_MAX_INCLUDES}")
            pending += reversed(self._included_children(child, element.tag, tags))

    def _included_children(
        self, include: Element, outer_tag: str, tags: tuple[str, ...]
    ) -> list[Element]:
        if include.text("node").strip("/ ") not in ("", f"{outer_tag}/*"):
            raise include.refusal(f"{include.quote('node')} is an XPath, which is not evaluated")
        file = self._included_file(include)
        if file.path in self._parsed:
            self._admit(file)
        root = self._parse(file)
        if root.tag in tags:
            return [root]
        if root.tag != outer_tag:
            raise root.refusal(f"this file is included in <{outer_tag}>, and must hold that too")
        return _allowed_children(root, tags)

    def included_text(self, include: Element) -> str:
        """Read the part of a script that an include names."""
        file = self._included_file(include)
        path = self._admit(file)
        try:
            return read_source(path, self._encoding, _SCRIPT_ENCODINGS).text
        except BadDefinition as error:
            raise _as_not_imported(file, error) from None

    def _included_file(self, include: Element) -> File:
        if include.text("file"):
            raise include.refusal(
                f"{include.quote('file')} is not followed; copy that file into the live folder, "
                "and name it with live_file"
            )
        path = path_named_by(include, "live_file")
        if path.startswith("../"):
            raise include.refusal(f"{include.quote('live_file')} leads out of the live folder")
        if path not in self._files:
            raise include.refusal(f"{include.quote('live_file')} names no file in the live folder")
        self._included.add(path)
        return File(path, "", self.notes)

    # What is left

    def forget(self, unconverted: Object) -> None:
        """Report no details of an object that is reported as a whole."""
        unconverted.is_used = True
        root = self._parsed.get(unconverted.file.path)
        if isinstance(root, Element):
            root.forget()

    def report_what_is_left(self) -> None:
        """Report each XML file, element and attribute that has had no effect on the result."""
        known = set(self._included)
        for found in self._objects.values():
            known.add(found.file.path)
            try:
                root = self.peek(found)
            except NotImported as error:
                if not found.is_used:
                    error.report("it is left out")
                continue
            if found.is_used:
                root.report_unread()
            else:
                root.note(f"nothing that was imported uses this {found.kind}", Concern.DROPPED)
        for path in self._files.keys() - known:
            if path.lower().endswith(".xml"):
                message = "nothing that was imported includes it, and its name is of no known kind"
                File(path, "", self.notes).note(WHOLE_FILE, message, Concern.DROPPED)


def path_named_by(element: Element, attribute: str) -> str:
    """A reference starts from its own file's folder, or with a slash from the live folder."""
    written = element.required(attribute).replace("\\", "/")
    if written.startswith("/"):
        return posixpath.normpath(written.lstrip("/"))
    return posixpath.normpath(posixpath.join(posixpath.dirname(element.file.path), written))


def _allowed_children(element: Element, tags: tuple[str, ...]) -> list[Element]:
    element.allow_only("include", "note", *tags)
    for remark in element.children("note"):
        remark.forget()
    return element.children("include", *tags)


def _as_not_imported(file: File, error: BadDefinition) -> NotImported:
    mistake = error.mistakes[0]
    return NotImported(file, mistake.line or 1, mistake.message)
