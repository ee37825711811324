"""What an importer makes: the tables of the files to write, and notes for a person."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

Table = dict[str, Any]
_LONGEST_STEM = 180  # bytes: with a number and ".toml" it fits a file system, and a name's limit


class Concern(StrEnum):
    """The gravest first."""

    MEND = "mend"  # it fails, is held or does not start until a person has seen to it
    CHECK = "check"  # it runs, but otherwise than it did, or on an assumption
    DROPPED = "dropped"  # a parameter that has no effect here


class Note(NamedTuple):
    """The line is 0, and the unit empty, where the whole file is meant."""

    line: int
    unit: str
    message: str
    concern: Concern = Concern.CHECK


@dataclass
class Conversion:
    jobnets: dict[str, Table] = field(default_factory=dict)
    settings: Table = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)


class Names:
    """Gives out names that are valid and distinct, as close to the wanted ones as can be."""

    def __init__(self, for_files: bool = False) -> None:
        self._for_files = for_files
        self._taken: set[str] = set()
        self._tries: Counter[str] = Counter()

    def claim(self, wanted: str) -> str:
        stem = "".join(
            c if c not in "/@" and (c.isprintable() or c == "\u3000") else "_" for c in wanted
        )
        if (
            self._for_files
        ):  # the engine passes over "_x" and ".x", and a command takes "-x" for an option
            stem = stem.lstrip("_.- ")
        stem = name = stem.encode()[:_LONGEST_STEM].decode(errors="ignore").strip() or "unnamed"
        while name in self._taken:
            self._tries[stem] += 1
            name = f"{stem}-{self._tries[stem] + 1}"
        self._taken.add(name)
        return name


def one_or_many(items: list[Any]) -> Any:
    """One item needs no list, and takes one line of the file instead of three."""
    return items[0] if len(items) == 1 else items


def shorten(text: str, length: int = 80) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."
