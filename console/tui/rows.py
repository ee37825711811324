"""The rows of the tree, and what each stands for."""

from dataclasses import dataclass
from typing import NamedTuple

from engine.api.views import GenerationView, JobnetView, UnitView
from engine.model.target import Target

NEXT = 0  # in place of a generation's number
ERROR, OLDER = "error", "older"
NESTS = ("jobnet", "chain")


class Key(NamedTuple):
    """Names a row for good, wherever it moves."""

    jobnet: str
    generation: int | None = None
    unit: str = ""
    extra: str = ""  # ERROR or OLDER, for the rows of a jobnet that are no generation

    @property
    def target(self) -> str:
        return str(
            Target(self.jobnet, "next" if self.generation == NEXT else self.generation, self.unit)
        )

    @property
    def whole(self) -> "Key":
        return Key(self.jobnet, self.generation)

    @property
    def parent(self) -> "Key | None":
        if self.unit:
            return self._replace(unit=self.unit.rpartition("/")[0])
        return Key(self.jobnet) if self.generation is not None or self.extra else None


class Row(NamedTuple):
    key: Key
    depth: int
    is_open: bool | None  # None if there is nothing to unfold
    unit: int = 0  # its index


@dataclass(frozen=True)
class Selection:
    """A row with its views. On a jobnet's row, the generation is the one that its bare name means."""

    key: Key
    jobnet: JobnetView
    generation: GenerationView | None
    unit: UnitView | None = None

    @property
    def is_jobnet(self) -> bool:
        return self.key.generation is None

    @property
    def target(self) -> str:
        """Always with an @, so that it stays the same whatever starts meanwhile."""
        if self.generation is None:
            return self.key.jobnet
        return str(Target(self.key.jobnet, self.generation.generation or "next", self.key.unit))

    @property
    def subject(self) -> UnitView | GenerationView | None:
        return self.unit or self.generation

    @property
    def whole(self) -> "Selection":
        return Selection(self.key.whole, self.jobnet, self.generation)


@dataclass(frozen=True)
class Sieve:
    """Which rows the operator wants to see."""

    text: str = ""  # part of a JOBNET/UNIT, or a status
    problems_only: bool = False
    with_unit: frozenset[str] = (
        frozenset()
    )  # the jobnets that have a unit with that text, unfolded or not

    def __bool__(self) -> bool:
        return bool(self.text or self.problems_only)

    def names(self, name: str) -> bool:
        return self.text.casefold() in name.casefold()

    def passes(self, name: str, view: UnitView | GenerationView) -> bool:
        if self.problems_only and not (view.problem or view.at_risk):
            return False
        return view.status == self.text.lower() or self.names(name)
