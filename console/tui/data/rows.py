"""The rows of the tree: what names one, what it stands for, and which ones a filter lets through.

To add a kind of row, add it to `RowKind` and make its rows in `Outline`. mypy then points at each
`match` that has to learn of it: what the row selects, where it sorts, and how it is drawn.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

from engine.api.views import GenerationView, JobnetView, ProblemView, UnitView
from engine.model.target import Target

ENGINE = ""  # stands for a jobnet's name in the rows of groups and of the engine's own problems
NEXT = 0  # stands for the number of the coming generation, `@next`
ROOT = 0  # the index of a generation's root jobnet, and its position; its units count from 1
NESTED_KINDS = ("jobnet", "chain")  # the kinds of unit that have units inside


def unit_name(path: str) -> str:
    return path.rpartition("/")[2]


def parent_path(path: str) -> str:
    return path.rpartition("/")[0]


def full_name(jobnet: JobnetView) -> str:
    """The jobnet's name behind its group's, which is what a filter looks at."""
    if jobnet.group:
        return f"{jobnet.group}/{jobnet.name}"
    return jobnet.name


def groups_around(group: str) -> list[str]:
    """A group and those that it is in, outermost first: `shops`, and then `shops/east`."""
    if not group:
        return []
    return [*groups_around(parent_path(group)), group]


def unit_at(generation: GenerationView, position: int) -> UnitView:
    """The unit at this position of the tree, in a view that has all its units.

    The console counts by position, and the engine by index. The two differ once a fan-out has made
    copies at run time, since those get the highest indexes wherever they stand.
    """
    return generation.units[position - 1]


def unnamed_value(unit: UnitView) -> str:
    """The value of a copy that is named like `#3`, and of a file only its name. Otherwise ""."""
    if unit.value is None or unit.value == unit_name(unit.path):
        return ""
    if unit.value.startswith("/"):
        return unit_name(unit.value) or unit.value
    return unit.value


def shown_name(unit: UnitView) -> str:
    return f"{unit_name(unit.path)} {unnamed_value(unit)}".rstrip()


def needs_attention(view: UnitView | GenerationView) -> bool:
    if isinstance(view, UnitView):
        return view.problem or view.to_approve
    return view.problem is not None or view.at_risk


def problem_key(problem: ProblemView) -> "RowKey":
    """The key of the row of a problem that belongs to no generation."""
    return RowKey(problem.jobnet, special=RowKind.PROBLEM, cause=problem.cause)


def group_key(group: str) -> "RowKey":
    return RowKey(ENGINE, special=RowKind.GROUP, group=group)


class RowKind(Enum):
    GROUP = auto()  # a folder of jobnets
    JOBNET = auto()
    PROBLEM = auto()  # one that belongs to no generation, such as a mistake in a file
    GENERATION = auto()
    UNIT = auto()
    OLDER = auto()  # offers to list a jobnet's older generations


class RowKey(NamedTuple):
    """Names a row for good, wherever it moves on the screen."""

    jobnet: str
    generation: int | None = None
    path: str = ""  # of a unit
    special: RowKind | None = None  # the kind of a row that is no jobnet, generation or unit
    cause: str = ""  # of a problem
    group: str = ""  # the path of a group

    @property
    def kind(self) -> RowKind:
        if self.special:
            return self.special
        if self.generation is None:
            return RowKind.JOBNET
        if self.path:
            return RowKind.UNIT
        return RowKind.GENERATION

    @property
    def target(self) -> str:
        if self.group:
            return f"{self.group}/"
        if self.generation == NEXT:
            return str(Target(self.jobnet, "next", self.path))
        return str(Target(self.jobnet, self.generation, self.path))

    @property
    def whole(self) -> "RowKey":
        """The key of the generation that the row is in, or of its jobnet if it is in none."""
        return RowKey(self.jobnet, self.generation)

    @property
    def parent(self) -> "RowKey | None":
        """The row that this one is in, within its jobnet. `Mirror.parent` also knows of groups."""
        if self.path:
            return self.with_path(parent_path(self.path))
        if self.kind is RowKind.JOBNET or self.jobnet == ENGINE:
            return None
        return RowKey(self.jobnet)

    def with_path(self, path: str) -> "RowKey":
        return RowKey(self.jobnet, self.generation, path)


class Row(NamedTuple):
    """A row as the tree shows it now."""

    key: RowKey
    depth: int
    is_open: bool | None = None  # None if there is nothing to unfold
    unit: int = ROOT  # the unit's position in its generation


@dataclass(frozen=True)
class Selection:
    """A row with its views, which is what panes show and actions act on.

    On a jobnet's row, `generation` is the one that the jobnet's bare name means as a target. On a
    group's row, `jobnet` is a blank.
    """

    key: RowKey
    jobnet: JobnetView
    generation: GenerationView | None
    unit: UnitView | None = None
    listed: Mapping[RowKey, GenerationView] = field(default_factory=dict)  # the jobnet's
    members: Sequence["Selection"] = ()  # a group's jobnets, with those of the groups inside it

    @property
    def is_jobnet(self) -> bool:
        """Whether the row is about the jobnet as such, and not about one of its generations."""
        return self.key.generation is None

    @property
    def target(self) -> str:
        """The target with its generation spelled out, so that it holds whatever starts next."""
        if self.generation is None:
            return self.key.jobnet
        return RowKey(self.key.jobnet, self.generation.generation, self.key.path).target

    @property
    def subject(self) -> UnitView | GenerationView | None:
        """The view whose status the row has."""
        return self.unit or self.generation

    @property
    def problems(self) -> list[ProblemView]:
        """The open problems that the row tells of."""
        if self.key.kind is RowKind.GROUP:
            return [problem for member in self.members for problem in member.problems]
        if self.key.kind is RowKind.PROBLEM:
            return [own for own in self.jobnet.own_problems if problem_key(own) == self.key]
        if self.key.kind is RowKind.JOBNET:
            of_generations = [view.problem for view in self.listed.values() if view.problem]
            return self.jobnet.own_problems + of_generations
        problem = self.generation.problem if self.generation else None
        if problem is None or (self.unit and self.unit.path != problem.unit):
            return []
        return [problem]

    @property
    def whole(self) -> "Selection":
        """The selection of the whole generation."""
        return replace(self, key=self.key.whole, unit=None)

    def of_generation(self, key: RowKey) -> "Selection":
        """The selection of a generation of the same jobnet."""
        return replace(self, key=key, generation=self.listed[key], unit=None)

    def of_problem(self, problem: ProblemView) -> "Selection":
        """The selection of one of the jobnet's own problems."""
        return replace(self, key=problem_key(problem), generation=None, unit=None)

    def of_unit(self, unit: UnitView) -> "Selection":
        """The selection of a unit in the same generation."""
        assert self.generation
        key = RowKey(self.key.jobnet, self.generation.generation, unit.path)
        return replace(self, key=key, unit=unit)


@dataclass(frozen=True)
class RowFilter:
    """Which rows the operator wants to see. It is false when it lets all of them through."""

    text: str = ""  # part of a GROUP/JOBNET/UNIT or of a copy's value, or a status
    problems_only: bool = False
    # The jobnets that have a unit with the text in its path. The engine tells these, since the
    # console does not know the units of what is folded.
    jobnets_with_unit: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.text or self.problems_only)

    def matches_name(self, name: str) -> bool:
        return self.text.casefold() in name.casefold()

    def matches_status(self, view: UnitView | GenerationView) -> bool:
        return view.status == self.text.lower()

    def matches_value(self, view: UnitView | GenerationView) -> bool:
        return isinstance(view, UnitView) and self.matches_name(unnamed_value(view))

    def passes(self, name: str, view: UnitView | GenerationView) -> bool:
        if self.problems_only and not needs_attention(view):
            return False
        return self.matches_status(view) or self.matches_name(name) or self.matches_value(view)

    def matches_itself(self, selection: Selection) -> bool:
        """Whether a row is a match, and not shown just for what is in it or around it."""
        key = selection.key
        if key.kind is RowKind.GROUP:
            return self._matches_last_part(key.group)
        if key.kind is RowKind.JOBNET:
            return self._matches_last_part(full_name(selection.jobnet))
        if selection.subject is None:
            return False
        if self.matches_status(selection.subject) or self.matches_value(selection.subject):
            return True
        name = f"{full_name(selection.jobnet)}/{key.path}"
        is_in_match = self.matches_name(parent_path(name))
        return bool(key.path) and self.matches_name(name) and not is_in_match

    def _matches_last_part(self, path: str) -> bool:
        if self.matches_name(unit_name(path)):
            return True
        return self.matches_name(path) and not self.matches_name(parent_path(path))
