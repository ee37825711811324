"""Reads and prints targets, by which an operator names what a command is about.

A target is `NAME[@GENERATION][/UNIT/UNIT…]`. The generation is a number, the word `next`, a
business date, or a date with the time of one of that date's several starts. This module only
knows the spelling; the core decides which generation is meant.
"""

import re
from datetime import date as Date
from typing import Literal, NamedTuple
from unicodedata import category

from engine.model.dates import parse_business_date
from engine.model.durations import TimeOfDay, parse_time_of_day
from engine.model.errors import Misuse
from engine.model.limits import MAX_NAME

_MAX_NUMBER_DIGITS = 17  # so that a generation's number fits the database's integers
_SEPARATORS = "/@"
_DATE_AND_TIME = re.compile(r"(?P<date>[0-9/.-]+)[Tt ](?P<time>.*)")


class DatedStart(NamedTuple):
    """One of a business date's several planned starts. From 24:00 on it lies on the next day."""

    date: Date
    time: TimeOfDay

    def __str__(self) -> str:
        return f"{self.date}T{self.time}"


GenerationChoice = int | Date | DatedStart | Literal["next"]


class Target(NamedTuple):
    """A root jobnet, and perhaps one of its generations and the path of a unit in that."""

    jobnet: str
    generation: GenerationChoice | None = None
    unit: str = ""

    def __str__(self) -> str:
        text = self.jobnet
        if self.generation is not None:
            text += f"@{self.generation}"
        if self.unit:
            text += f"/{self.unit}"
        return text


def check_name(name: str) -> None:
    """Raise ValueError unless a jobnet or a unit of this name can be written in a target."""
    if len(name) > MAX_NAME:
        raise ValueError(f"a name may have at most {MAX_NAME} characters, and this has {len(name)}")
    if not name.strip():
        raise ValueError("a name cannot be empty")
    for character in name:
        is_space = category(character) == "Zs"  # Python calls only the ASCII space printable
        if character in _SEPARATORS or not (character.isprintable() or is_space):
            raise ValueError(f"a name cannot hold {character!r}")


def has_wildcards(text: str) -> bool:
    return any(character in text for character in "*?[")


def parse_dated_start(text: str) -> tuple[Date, TimeOfDay | None]:
    """Read a business date, and the time that may follow it after a `T` or a space.

    Raises ValueError.
    """
    found = _DATE_AND_TIME.fullmatch(text.strip())
    if not found:
        return parse_business_date(text), None
    return parse_business_date(found["date"]), parse_time_of_day(found["time"])


def parse_target(text: str) -> Target:
    """Read a target as an operator types it. Raises Misuse."""
    head, _, unit = text.partition("/")
    jobnet, at_sign, generation = head.partition("@")
    unit = unit.rstrip("/")
    if not jobnet:
        raise Misuse(f'"{text}" is not a target; write NAME, NAME@3 or NAME@3/UNIT')
    if not at_sign:
        return Target(jobnet, None, unit)
    return Target(jobnet, _parse_generation(generation), unit)


def _parse_generation(text: str) -> GenerationChoice:
    if text.lower() == "next":
        return "next"
    if text.isdecimal() and len(text) <= _MAX_NUMBER_DIGITS:
        return int(text)
    try:
        day, time = parse_dated_start(text)
    except ValueError:
        raise Misuse(
            f'"@{text}" names no generation; '
            "write a number, @next, @2027-01-05 or @2027-01-05T03:00"
        ) from None
    if time is None:
        return day
    return DatedStart(day, time)
