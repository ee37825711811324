"""What an importer makes: the tables of the files to write, and notes for a person."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

Table = dict[str, Any]
"""A TOML table, with the keys that a person would write."""

UNLIMITED_GENERATIONS = 1000
"""The `max_running` that stands for "starts may overlap", since that key needs a number."""

UNLIMITED_JOBS = 1_000_000
"""The `max_jobs`, or the size of a pool, that stands for "any number"."""

_ELLIPSIS = "..."


class Concern(StrEnum):
    """How much a note matters, the gravest first. The values appear in the JSON report."""

    MEND = "mend"  # It fails, is held or does not start until a person has seen to it.
    CHECK = "check"  # It runs, but otherwise than it did, or on an assumption.
    DROPPED = "dropped"  # A parameter has no effect here.


class Note(NamedTuple):
    """One line of the report, about a line and a unit of the input."""

    line: int
    unit: str
    message: str
    concern: Concern = Concern.CHECK
    file: str = ""  # Its path below the input, if that is a folder.


def general_note(message: str, concern: Concern = Concern.CHECK) -> Note:
    """Make a note about the import as a whole, which has neither a line nor a unit."""
    return Note(0, "", message, concern)


@dataclass
class Conversion:
    """The result of an importer, before anything is written."""

    jobnets: dict[str, Table] = field(default_factory=dict)  # by the file's name, less ".toml"
    settings: Table = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    # The `max_jobs` under which the jobnets behave as they did, or 0 if any will do. It is apart
    # from `settings` because they load without it, and so may join a folder that has its own.
    max_jobs: int = 0
    groups: dict[str, str] = field(default_factory=dict)  # the subfolder of each jobnet with one


def one_or_many(items: list[Any]) -> Any:
    """Unwrap a list of one item, which then takes one line of the file instead of three."""
    if len(items) == 1:
        return items[0]
    return items


def without_empty(table: Table) -> Table:
    """Leave out the keys whose values are empty, zero or false."""
    return {key: value for key, value in table.items() if value}


def shorten(text: str, length: int = 80) -> str:
    """Cut a piece of the input to a length that a message can quote."""
    if len(text) <= length:
        return text
    return text[: length - len(_ELLIPSIS)] + _ELLIPSIS
