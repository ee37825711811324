"""Targets: `NAME[@GENERATION][/UNIT/UNIT…]`."""

from datetime import date
from typing import Literal, NamedTuple
from unicodedata import category

from engine.model.dates import parse_business_date
from engine.model.errors import Misuse
from engine.model.limits import MAX_NAME


class Target(NamedTuple):
    jobnet: str
    generation: int | date | Literal["next"] | None = None
    unit: str = ""

    def __str__(self) -> str:
        generation = "" if self.generation is None else f"@{self.generation}"
        return self.jobnet + generation + (f"/{self.unit}" if self.unit else "")


def check_name(name: str) -> None:
    """Of a jobnet or a unit. Raises ValueError."""
    if len(name) > MAX_NAME:
        raise ValueError(f"a name may have at most {MAX_NAME} characters, and this has {len(name)}")
    if not name.strip():
        raise ValueError("a name cannot be empty")
    for character in name:
        if character in "/@" or not (character.isprintable() or category(character) == "Zs"):
            raise ValueError(f"a name cannot hold {character!r}")


def parse_target(text: str) -> Target:
    head, _, unit = text.partition("/")
    jobnet, at, which = head.partition("@")
    unit = unit.rstrip("/")
    if not jobnet:
        raise Misuse(f'"{text}" is not a target; write NAME, NAME@3 or NAME@3/UNIT')
    if not at:
        return Target(jobnet, None, unit)
    if which.lower() == "next":
        return Target(jobnet, "next", unit)
    try:
        number_or_date = (
            int(which) if which.isdecimal() and len(which) < 18 else parse_business_date(which)
        )
    except ValueError:
        raise Misuse(
            f'"@{which}" names no generation; write a number, @next or @2027-01-05'
        ) from None
    return Target(jobnet, number_or_date, unit)
