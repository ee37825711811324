"""A JP1 unit and its parameters, and what there is to tell a person about them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from engine.importers.conversion import Concern, Note, shorten

Meaning = TypeVar("Meaning")

# In a string, #" is a quote and ## is a hash. (?>(?:x)*) stands for (?:x)*+ here and in `syntax`,
# since Python before 3.11.5 gets that wrong.
STRING = r'"(?>(?:[^"#]++|#["#]?+)*)"'
_STRING = re.compile(STRING)
_ESCAPE = re.compile(r'#(["#])')
_INTEGER = re.compile(r"[+-]?[0-9]{1,10}")

LARGEST_NUMBER = 2**32
MINUTES_IN_A_DAY = 1440

# The types of unit that are asked for in several modules.
GROUP = "g"
START_CONDITION = "rc"
JUDGMENT = "jdj"
OR_JOB = "orj"
COMMAND_TYPES = ("j", "pj", "qj", "fxj")
EVENT_TYPES = ("evwj", "flwj", "lfwj", "tmwj", "mlwj", "ntwj", "mqwj", "mswj")
_JOBNET_TYPES = ("n", "rm")
_ACTION_TYPES = ("evsj", "mlsj", "mqsj", "mssj", "cmsj", "pwlj", "pwrj")

# Most recovery types are the plain type with an "r" in front. A table is needed all the same:
# three are irregular, and "rc" and "rm" are no recovery types.
_WITH_REGULAR_RECOVERY = ("n", "j", "fxj", "htpj", "cj", "cpj", JUDGMENT, OR_JOB)
_PLAIN_TYPE_OF_RECOVERY = {
    **{f"r{plain}": plain for plain in (*_WITH_REGULAR_RECOVERY, *EVENT_TYPES, *_ACTION_TYPES)},
    "rp": "pj",
    "rq": "qj",
    "rr": "rm",
}


class NoCounterpart(Exception):
    """Something cannot be carried over exactly. The message says what, and why."""


def unquote(raw: str) -> str:
    """Remove the quotes and escapes of every string in a value, such as `to:"a@b"`."""
    return _STRING.sub(lambda string: _ESCAPE.sub(r"\1", string[0][1:-1]), raw)


@dataclass(slots=True)
class Param:
    """One `key=value;` of a unit. It prints as it was written, for use in messages."""

    key: str
    raw: str
    line: int
    carried: bool = False  # If this stays false, the report lists it as not carried over.

    def __str__(self) -> str:
        return shorten(f"{self.key}={self.raw}")

    @property
    def text(self) -> str:
        return unquote(self.raw)

    def number(self, *, low: int, high: int, part: str | None = None) -> int:
        """Read the value, or the given part of it, as a whole number within these bounds."""
        digits = (self.text if part is None else part).strip()
        if not _INTEGER.fullmatch(digits) or not low <= int(digits) <= high:
            raise NoCounterpart(f"{self} is not a number from {low} to {high}")
        return int(digits)


@dataclass(eq=False)
class Unit:
    """A group, jobnet, start condition or job of the input.

    `peek` only looks at a parameter. `take`, and every method that reads a value, also records
    that the parameter is carried over. Where a key is repeated, they use the last.
    """

    name: str
    line: int
    parent: "Unit | None" = None
    params: dict[str, list[Param]] = field(default_factory=dict)
    children: dict[str, "Unit"] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    type: str = ""  # the value of `ty`

    @property
    def kind(self) -> str:
        """Its type, or for a recovery unit the plain type that does the same work."""
        return _PLAIN_TYPE_OF_RECOVERY.get(self.type, self.type)

    @property
    def is_recovery(self) -> bool:
        return self.type in _PLAIN_TYPE_OF_RECOVERY

    @property
    def is_jobnet(self) -> bool:
        return self.kind in _JOBNET_TYPES

    @property
    def is_in_start_condition(self) -> bool:
        return self.parent is not None and self.parent.kind == START_CONDITION

    @property
    def path(self) -> str:
        """Its full name in the input, such as "/sales/close/total"."""
        if self.parent is None:
            return f"/{self.name}"
        return f"{self.parent.path}/{self.name}"

    def lineage(self) -> Iterator["Unit"]:
        """Yield the unit itself, and then each unit around it."""
        unit: Unit | None = self
        while unit:
            yield unit
            unit = unit.parent

    def walk(self) -> Iterator["Unit"]:
        """Yield the unit itself and all that is inside it, in the order of the file."""
        yield self
        for child in self.children.values():
            yield from child.walk()

    def note(
        self, message: str, about: Param | None = None, concern: Concern = Concern.CHECK
    ) -> None:
        """Add a line to the report, at the line of the parameter or else of the unit."""
        line = about.line if about else self.line
        self.notes.append(Note(line, self.path, message, concern))

    def needs_mending(self, message: str, about: Param | None = None) -> None:
        self.note(message, about, Concern.MEND)

    def peek(self, key: str) -> Param | None:
        if key not in self.params:
            return None
        return self.params[key][-1]

    def peek_all(self, key: str) -> list[Param]:
        return self.params.get(key, [])

    def peek_each(self, *keys: str) -> list[Param]:
        """Return the parameter of each of these keys that the unit has."""
        return [self.params[key][-1] for key in keys if key in self.params]

    def all_params(self) -> Iterator[Param]:
        for params in self.params.values():
            yield from params

    def take(self, key: str) -> Param | None:
        param = self.peek(key)
        if param:
            param.carried = True
        return param

    def take_all(self, key: str) -> list[Param]:
        params = self.peek_all(key)
        for param in params:
            param.carried = True
        return params

    def text(self, key: str) -> str:
        param = self.take(key)
        return param.text if param else ""

    def required(self, key: str) -> Param:
        param = self.take(key)
        if param is None or not param.text.strip():
            raise NoCounterpart(f"it has no {key}")
        return param

    def number(self, key: str, *, default: int, low: int, high: int) -> int:
        param = self.take(key)
        if param is None:
            return default
        return param.number(low=low, high=high)

    def word(self, key: str, *words: str) -> str:
        """Read a value that must be one of these words. The first is JP1's default."""
        param = self.take(key)
        if param is None:
            return words[0]
        word = param.text.strip().lower()
        if word not in words:
            raise NoCounterpart(f"{param} is none of {', '.join(words)}")
        return word

    def choice(self, key: str, meanings: Mapping[str, Meaning]) -> Meaning:
        """Translate a value by a table of words. The first is JP1's default."""
        return meanings[self.word(key, *meanings)]

    def flag(self, key: str) -> bool:
        return self.word(key, "n", "y") == "y"

    def refuse(self, *keys: str, because: str) -> None:
        """Give up if the unit has one of these keys, without which it would do something else."""
        if present := self.peek_each(*keys):
            raise NoCounterpart(f"{present[0]}: {because}")

    def forget(self) -> None:
        """Take back its notes and what was carried over, as its conversion has come to nothing."""
        self.notes.clear()
        for param in self.all_params():
            if param.key != "ty":
                param.carried = False


def take_nearest(units: list[Unit], key: str) -> Param | None:
    """Take an inherited parameter from the first of these units that has it."""
    for unit in units:
        if param := unit.take(key):
            return param
    return None
