"""What an operator chooses for the world to do in a rehearsal, and the checks of that.

A choice names a unit by its path. In a fan-out, `load/001` is one copy, and `load/*` or `load` is
every copy. Which copies there are is known only afterwards, so their names are checked last.
"""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from datetime import date as Date
from typing import TypeVar

from engine.core.flow.fan_out import lacks_list
from engine.core.flow.flow import Flow
from engine.model.copies import as_defined, for_each_of, needed_of
from engine.model.errors import Misuse, did_you_mean
from engine.model.jobnet import Jobnet
from engine.model.units import ORIGINAL, Approval, EventJob, FileList, Job, Judgment, LineList, Unit
from engine.queries.unset_names import may_write

T = TypeVar("T")

Writes = dict[str, dict[str, str]]
"""The variables that each unit sets, by its path."""

_WAITS = (EventJob, Approval)


@dataclass
class Choices:
    """The keys are units' paths."""

    params: dict[str, str] = field(default_factory=dict)
    date: Date | None = None
    codes: dict[str, int] = field(default_factory=dict)
    takes: dict[str, float] = field(default_factory=dict)
    writes: Writes = field(default_factory=dict)
    files: dict[str, bool] = field(default_factory=dict)
    never: set[str] = field(default_factory=set)
    lists: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of fan-outs over files

    def paths(self) -> list[str]:
        return [*self.codes, *self.takes, *self.writes, *self.files, *self.never]


def checked(jobnet: Jobnet, choices: Choices) -> Choices:
    """Return the choices with `load` spelt as `load/*`. Raises `Misuse` for a wrong path."""
    defined = {unit.path: unit for unit in jobnet.units}

    def spelt(chosen: dict[str, T], kinds: tuple[type, ...], complaint: str) -> dict[str, T]:
        fitting = {path for path, unit in defined.items() if isinstance(unit.kind, kinds)}
        return {_path(path, defined, fitting, complaint): value for path, value in chosen.items()}

    lists = _lists_of_files(defined, choices.writes)
    writes = {path: values for path, values in choices.writes.items() if path not in lists}
    never = dict.fromkeys(choices.never)
    return replace(
        choices,
        codes=spelt(choices.codes, (Job,), "--exit: there is no job"),
        takes=spelt(choices.takes, (Job, *_WAITS), "--takes: there is no job"),
        writes=spelt(writes, (Job, *_WAITS), "--set: there is no job"),
        files=spelt(choices.files, (Judgment,), "--file: there is no judgment"),
        never=set(spelt(never, _WAITS, "--never: there is no event job or approval")),
        lists=lists,
    )


def _path(typed: str, defined: dict[str, Unit], fitting: set[str], complaint: str) -> str:
    path = typed
    unit = defined.get(as_defined(path, defined))
    if unit and for_each_of(unit):
        path = f"{path}/{ORIGINAL}"
    original = as_defined(path, defined)
    if original not in fitting:
        raise Misuse(f'{complaint} "{typed}"{did_you_mean(typed, fitting)}')
    if path != original and ORIGINAL in path.split("/"):
        raise Misuse(f'"{typed}" names one copy and all copies at once; write "{original}"')
    return path


def _lists_of_files(defined: dict[str, Unit], writes: Writes) -> dict[str, tuple[str, ...]]:
    """To set the variable of a fan-out over files is to give its list."""
    lists = {}
    for path, values in writes.items():
        unit = defined.get(as_defined(path, defined))
        for_each = for_each_of(unit) if unit else None
        if for_each and isinstance(for_each.source, FileList) and for_each.variable in values:
            lines = values[for_each.variable].split("\n")
            lists[path] = tuple(line for line in lines if line.strip())
    return lists


def check_copies(played: Flow, choices: Choices) -> None:
    """Refuse a choice for a copy that its fan-out's list does not have."""
    graph = played.graph
    unread = [graph.units[unit].path for unit in graph.unlisted if lacks_list(played, unit)]
    never_listed = tuple(f"{path}/" for path in unread)
    for path in choices.paths():
        exists = path in graph.by_path or path in graph.defined_paths
        if not exists and not path.startswith(never_listed):
            raise Misuse(f'there is no copy "{path}"{did_you_mean(path, graph.by_path)}')


def make_up_lists(jobnet: Jobnet, choices: Choices, writes: Writes) -> list[str]:
    """Have each job that seems to write a fan-out's list write one, unless it is known to.

    Without that, no file with such a list could be rehearsed before it has run. This adds to
    `writes`, and returns the names of the variables.
    """
    given = {name for name, value in (jobnet.params | choices.params).items() if value}
    given.update(name for values in writes.values() for name in values)
    made_up: dict[str, None] = {}
    for unit in jobnet.units:
        for_each = for_each_of(unit)
        if for_each is None or not isinstance(for_each.source, LineList):
            continue
        variable = for_each.source.variable
        values = _example_values(unit.path, choices, needed_of(for_each, 1))
        for path in _writers(jobnet, variable, given):
            writes[path] = writes.get(path, {}) | {variable: "\n".join(values)}
            made_up[variable] = None
    return list(made_up)


def _writers(jobnet: Jobnet, variable: str, given: Container[str]) -> list[str]:
    if variable in given:
        return []
    jobs = {unit.path: unit.kind for unit in jobnet.units if isinstance(unit.kind, Job)}
    return [path for path, job in jobs.items() if may_write(job, variable)]


def _example_values(fan_out: str, choices: Choices, needed: int) -> list[str]:
    """Those that the choices name, and then as many more as it needs."""
    prefix = f"{fan_out}/"
    inner = (path.removeprefix(prefix) for path in choices.paths() if path.startswith(prefix))
    values = sorted({path.partition("/")[0] for path in inner} - {ORIGINAL})
    return values + [f"example{number + 1}" for number in range(len(values), max(needed, 1))]
