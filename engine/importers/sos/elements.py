"""Parses one XML file into elements that know their line, and what has been read of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple, TypeVar

from lxml import etree

from engine.importers.conversion import Concern, Note, Table, shorten
from engine.importers.failing import failing_job
from engine.model.dates import parse_date

ORIGIN = "JobScheduler"

Value = TypeVar("Value")

_FLAGS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
_CLOCK = re.compile(r"([0-9]{1,4}):([0-5]?[0-9])(?::([0-5]?[0-9]))?")
_NUMBER = re.compile(r"-?[0-9]{1,9}")
_SCHEMA_ATTRIBUTES = "{http://www.w3.org/2001/XMLSchema-instance}"
_POSITION_IN_MESSAGE = re.compile(r",? line [0-9]+, column [0-9]+.*", re.DOTALL)


class File(NamedTuple):
    """A file of the live folder, as the report names it."""

    path: str  # below the live folder
    unit: str  # the name of the object that it defines
    notes: list[Note]  # of the whole import

    def note(self, line: int, message: str, concern: Concern) -> None:
        self.notes.append(Note(line, self.unit, message, concern, self.path))


class NotImported(Exception):
    """Something is broken, or cannot be carried over exactly."""

    def __init__(self, file: File, line: int, cause: str) -> None:
        super().__init__(f"{cause} ({file.path}:{line})")
        self.file = file
        self.line = line
        self.cause = cause

    def report(self, consequence: str) -> None:
        self.file.note(self.line, f"NOT IMPORTED, so {consequence}: {self.cause}", Concern.MEND)

    def stand_in(self, what: str) -> Table:
        """Report this, and return a job that fails in the position of `what`."""
        self.report(f"{what} fails in its turn")
        return {"description": f"NOT IMPORTED: {self}"} | failing_job(ORIGIN, str(self))


@dataclass(eq=False, slots=True)
class Element:
    """An XML element. To ask it for an attribute or a child records that this is carried over."""

    file: File
    line: int
    tag: str
    attributes: dict[str, str]
    content: "list[Element | str]"
    _unread_attributes: set[str] = field(init=False)
    _is_read: bool = False

    def __post_init__(self) -> None:
        self._unread_attributes = set(self.attributes)

    def note(self, message: str, concern: Concern = Concern.CHECK) -> None:
        self.file.note(self.line, message, concern)

    def refusal(self, cause: str) -> NotImported:
        return NotImported(self.file, self.line, cause)

    def quote(self, name: str) -> str:
        """Return an attribute as a message shows it."""
        return f'{name}="{shorten(self.attributes.get(name, ""))}"'

    # Children

    def children(self, *tags: str) -> "list[Element]":
        """Return the children that have one of these tags."""
        found = [child for child in self._all_children() if child.tag in tags]
        for child in found:
            child._is_read = True
        return found

    def child(self, tag: str) -> "Element | None":
        found = self.children(tag)
        if len(found) > 1:
            raise found[1].refusal(f"<{self.tag}> can have only one <{tag}>")
        return next(iter(found), None)

    def allow_only(self, *tags: str) -> None:
        """Refuse any other child, since to pass over it could change what runs, or when."""
        for child in self._all_children():
            if child.tag not in tags:
                raise child.refusal(f"<{shorten(child.tag)}> in <{self.tag}> has no counterpart")

    def _all_children(self) -> "Iterator[Element]":
        return (part for part in self.content if isinstance(part, Element))

    # Attributes. An empty one counts as missing, as editors write many of those.

    def text(self, name: str) -> str:
        self._unread_attributes.discard(name)
        return self.attributes.get(name, "")

    def word(self, name: str) -> str:
        return self.text(name).strip().lower()

    def required(self, name: str) -> str:
        if not self.text(name).strip():
            raise self.refusal(f"<{self.tag}> lacks its {name}")
        return self.text(name)

    def choice(self, name: str, meanings: dict[str, Value], default: Value) -> Value:
        word = self.word(name)
        if word and word not in meanings:
            raise self.refusal(f"{self.quote(name)} is none of {', '.join(meanings)}")
        return meanings.get(word, default)

    def flag(self, name: str, *, default: bool = False) -> bool:
        return self.choice(name, _FLAGS, default)

    def number(self, name: str, *, default: int, lowest: int = 1) -> int:
        word = self.word(name)
        if not word:
            return default
        if not _NUMBER.fullmatch(word) or int(word) < lowest:
            raise self.refusal(f"{self.quote(name)} is no number from {lowest} up")
        return int(word)

    def seconds(self, name: str, *, default: int = 0) -> int:
        """Read a duration or a time of day: seconds, HH:MM or HH:MM:SS."""
        word = self.word(name)
        if not word:
            return default
        if _NUMBER.fullmatch(word) and int(word) >= 0:
            return int(word)
        return self._seconds_in(word, name)

    def time_of_day(self, name: str, *, default: int = 0) -> int:
        word = self.word(name)
        if not word:
            return default
        return self._seconds_in(word, name)

    def moment(self, name: str) -> "Moment":
        """Read a date, which a time of day may follow."""
        day, _, time = self.word(name).replace("t", " ").partition(" ")
        try:
            parsed_day = parse_date(day)
        except ValueError:
            raise self.refusal(f"{self.quote(name)} does not begin with a date") from None
        return Moment(parsed_day, self._seconds_in(time.strip() or "00:00", name))

    def _seconds_in(self, clock: str, name: str) -> int:
        found = _CLOCK.fullmatch(clock)
        if not found:
            raise self.refusal(f"{self.quote(name)} has no time like HH:MM or HH:MM:SS")
        hours, minutes, seconds = map(int, found.groups("0"))
        return (hours * 60 + minutes) * 60 + seconds

    # What is left

    def pass_over(self, *names: str) -> None:
        """Leave these attributes out of the report, as they make no difference."""
        self._unread_attributes.difference_update(names)

    def forget(self) -> None:
        """Leave all that is in it out of the report, as a note covers the whole."""
        self._is_read = True
        self._unread_attributes.clear()
        for child in self._all_children():
            child.forget()

    def report_unread(self) -> None:
        for name, value in self.attributes.items():
            if value and name in self._unread_attributes:
                self.note(f"{self.quote(name)} is not carried over", Concern.DROPPED)
        for child in self._all_children():
            if child._is_read:
                child.report_unread()
            elif child.content or any(child.attributes.values()):
                child.note(f"<{shorten(child.tag)}> is not carried over", Concern.DROPPED)


class Moment(NamedTuple):
    day: date
    seconds: int


class Parsed(NamedTuple):
    root: Element
    encoding: str


def parse(file: File, content: bytes, encoding: str | None) -> Parsed:
    """Parse a file, by default in the encoding that it declares. Raises `NotImported`."""
    parser = etree.XMLParser(
        encoding=encoding,
        resolve_entities=False,
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        cause = shorten(_POSITION_IN_MESSAGE.sub("", error.msg), 160).strip()
        raise NotImported(
            file, error.lineno or 1, f"this is not well-formed XML: {cause}"
        ) from None
    facts = root.getroottree().docinfo
    if facts.doctype:  # type: ignore[union-attr]
        cause = "a DOCTYPE is not read, and no entity is resolved; write their text out"
        raise NotImported(file, 1, cause)
    return Parsed(_element(file, root), facts.encoding or "UTF-8")


def _element(file: File, node: etree._Element) -> Element:
    """The parser refuses a file that is nested too deeply for this recursion."""
    content: list[Element | str] = []
    if node.text:
        content.append(node.text)
    for child in node:
        content.append(_element(file, child))
        if child.tail:
            content.append(child.tail)
    attributes = {
        str(name): str(value)
        for name, value in node.attrib.items()
        if not str(name).startswith(_SCHEMA_ATTRIBUTES)
    }
    tag = node.tag.rpartition("}")[2]
    return Element(file, node.sourceline or 1, tag, attributes, content)  # type: ignore[arg-type]
