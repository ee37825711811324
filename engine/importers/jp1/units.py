"""A JP1 unit and its parameters, and what there is to tell a person about them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from engine.importers.conversion import Concern, Note, shorten

T = TypeVar("T")

STRING = r'"(?>(?:[^"#]++|#["#]?+)*)"'
_STRING = re.compile(STRING)
_WITH_RECOVERY_FORM = (
    *(
        "n",
        "j",
        "fxj",
        "htpj",
        "cj",
        "cpj",
        "jdj",
        "orj",
        "evwj",
        "flwj",
        "lfwj",
        "tmwj",
        "mlwj",
        "ntwj",
    ),
    *("mqwj", "mswj", "evsj", "mlsj", "mqsj", "mssj", "cmsj", "pwlj", "pwrj"),
)
_RECOVERY_FORMS = {"rp": "pj", "rq": "qj", "rr": "rm"} | {
    f"r{kind}": kind for kind in _WITH_RECOVERY_FORM
}


class NoCounterpart(Exception):
    """Something cannot be carried over exactly. The message says what, and why."""


def unquote(raw: str) -> str:
    return _STRING.sub(lambda found: re.sub(r'#(["#])', r"\1", found[0][1:-1]), raw)


@dataclass(slots=True)
class Param:
    key: str
    raw: str
    line: int
    carried: bool = False

    def __str__(self) -> str:
        return shorten(f"{self.key}={self.raw}")

    @property
    def text(self) -> str:
        return unquote(self.raw)

    def number(self, low: int, high: int, text: str | None = None) -> int:
        text = (self.text if text is None else text).strip()
        if not re.fullmatch(r"[+-]?[0-9]{1,10}", text) or not low <= int(text) <= high:
            raise NoCounterpart(f"{self} is not a number from {low} to {high}")
        return int(text)


@dataclass(eq=False)
class Unit:
    name: str
    line: int
    parent: "Unit | None" = None
    params: dict[str, list[Param]] = field(default_factory=dict)
    children: dict[str, "Unit"] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    type: str = ""  # as written

    @property
    def kind(self) -> str:
        """Its type, less the mark of a recovery unit."""
        return _RECOVERY_FORMS.get(self.type, self.type)

    @property
    def is_recovery(self) -> bool:
        return self.type in _RECOVERY_FORMS

    @property
    def is_jobnet(self) -> bool:
        return self.kind in ("n", "rm")

    @property
    def path(self) -> str:
        return f"{self.parent.path if self.parent else ''}/{self.name}"

    def lineage(self) -> Iterator["Unit"]:
        """Itself, and then each unit around it."""
        yield self
        yield from self.parent.lineage() if self.parent else ()

    def walk(self) -> Iterator["Unit"]:
        yield self
        for child in self.children.values():
            yield from child.walk()

    def note(
        self, message: str, about: Param | None = None, concern: Concern = Concern.CHECK
    ) -> None:
        self.notes.append(Note(about.line if about else self.line, self.path, message, concern))

    def needs_mending(self, message: str, about: Param | None = None) -> None:
        self.note(message, about, Concern.MEND)

    def peek(self, key: str) -> Param | None:
        """Of a key that is repeated, the last."""
        return self.params[key][-1] if key in self.params else None

    def take(self, key: str) -> Param | None:
        if param := self.peek(key):
            param.carried = True
        return param

    def take_all(self, key: str) -> list[Param]:
        for param in self.params.get(key, ()):
            param.carried = True
        return self.params.get(key, [])

    def text(self, key: str) -> str:
        return param.text if (param := self.take(key)) else ""

    def required(self, key: str) -> Param:
        if (param := self.take(key)) is None or not param.text.strip():
            raise NoCounterpart(f"it has no {key}")
        return param

    def number(self, key: str, default: int, low: int, high: int) -> int:
        return param.number(low, high) if (param := self.take(key)) else default

    def choice(self, key: str, meanings: Mapping[str, T]) -> T:
        """The first of the meanings is JP1's default."""
        if (param := self.take(key)) is None:
            return next(iter(meanings.values()))
        if (word := param.text.strip().lower()) not in meanings:
            raise NoCounterpart(f"{param} is none of {', '.join(meanings)}")
        return meanings[word]

    def flag(self, key: str) -> bool:
        return self.choice(key, {"n": False, "y": True})

    def refuse(self, cause: str, *keys: str) -> None:
        """For parameters without which the unit would do something else than it did."""
        if param := next(filter(None, map(self.peek, keys)), None):
            raise NoCounterpart(f"{param}: {cause}")

    def forget(self) -> None:
        """What was read of it has come to nothing."""
        self.notes.clear()
        for key in self.params.keys() - {"ty"}:
            for param in self.params[key]:
                param.carried = False
