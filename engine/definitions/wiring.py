"""The checks among siblings: names, rings, judgments, recovery, OR jobs and the routes of chains."""

from collections import Counter
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from engine.definitions.document import Document
from engine.definitions.keys import UnitKeys
from engine.definitions.lines import KeyPath
from engine.definitions.values import parse_numbers
from engine.model.errors import did_you_mean
from engine.model.units import AnyOf, CodeTest, End, EventJob, Job, Judgment, Kind, Route

_HINTS = 20  # each costs a pass over all siblings


@dataclass(slots=True)
class Sibling:
    where: KeyPath
    raw: dict[str, Any]
    keys: UnitKeys
    kind: Kind | None  # None after a mistake, which has been reported
    recovery: bool = False
    route: Route | None = None


class _Siblings:
    def __init__(self, document: Document, units: dict[str, Sibling]) -> None:
        self.document, self.units = document, units
        self._dangling = 0

    def complain(self, name: str, key: str, message: str) -> None:
        self.document.complain((*self.units[name].where, key), f"{name}: {message}")

    def named(self, name: str, key: str) -> list[str]:
        """The siblings that a key names, less those that do not exist."""
        value: Any = self.units[name].keys.get(key, ())
        others = (
            [value]
            if isinstance(value, str)
            else value.values()
            if isinstance(value, dict)
            else value
        )
        for other in others:
            if other not in self.units and (key, other.lower()) != ("on_error", "suspend"):
                self._dangling += 1
                hint = did_you_mean(other, self.units) if self._dangling <= _HINTS else ""
                self.complain(
                    name, key, f'{key} names "{other}", which is not a unit beside it{hint}'
                )
        return [other for other in dict.fromkeys(others) if other in self.units]


def wire_flow(document: Document, units: dict[str, Sibling]) -> None:
    siblings = _Siblings(document, units)
    after, recovers, members = (
        {name: siblings.named(name, key) for name in units}
        for key in ("after", "recovers", "any_of")
    )
    judge_of = _dependents(siblings, after)
    _check_or_jobs(siblings, after, members)
    for name, unit in units.items():
        for key in unit.keys.keys() & {"next", "on_error", "on_code", "end"}:
            siblings.complain(
                name, key, f'"{key}" belongs in a chain; add chain = true to the jobnet around it'
            )
    before = {name: [*after[name], *members[name], *judge_of.get(name, ())] for name in units}
    try:
        order = list(
            TopologicalSorter(
                {name: before[name] + recovers[name] for name in units}
            ).static_order()
        )
    except CycleError as error:
        ring = error.args[1]
        shown = ring if len(ring) < 12 else [*ring[:5], f"({len(ring) - 7} more)", *ring[-2:]]
        siblings.complain(
            ring[0], "after", f"these units form a ring, so none can start: {' -> '.join(shown)}"
        )
        return
    subjects: dict[str, str] = {}
    for name in order:
        unit, kinds = units[name], {units[other].recovery for other in before[name]}
        unit.recovery = bool(recovers[name]) or True in kinds
        if unit.recovery and False in kinds:
            siblings.complain(
                name, "after", "a unit cannot follow both recovery and ordinary units"
            )
        if isinstance(unit.kind, Judgment):
            _find_subject(siblings, name, after[name] + recovers[name], subjects)


def _dependents(siblings: _Siblings, after: dict[str, list[str]]) -> dict[str, list[str]]:
    judge_of: dict[str, list[str]] = {}
    for name, unit in siblings.units.items():
        if "judge" in unit.raw and "then" not in unit.raw:
            siblings.complain(
                name, "judge", 'a judgment needs "then", the unit to run if it is true'
            )
        for key in ("then", "else"):
            for dependent in siblings.named(name, key):
                if dependent in judge_of:
                    siblings.complain(
                        name, key, f"{dependent} is already a dependent of {judge_of[dependent][0]}"
                    )
                judge_of[dependent] = [name]
                chosen = siblings.units[dependent]
                for own in chosen.keys.keys() & {"after", "recovers"}:
                    siblings.complain(
                        dependent,
                        own,
                        f'a dependent runs when {name} chooses it, so it has no "{own}"',
                    )
                if isinstance(chosen.kind, Judgment | AnyOf):
                    siblings.complain(
                        name, key, f"{dependent} cannot be a dependent; put it in a nested jobnet"
                    )
    for name, others in after.items():
        for other in judge_of.keys() & others:
            siblings.complain(
                name,
                "after",
                f'{other} is a dependent; write after = "{judge_of[other][0]}" to follow it',
            )
    return judge_of


def _check_or_jobs(
    siblings: _Siblings, after: dict[str, list[str]], members: dict[str, list[str]]
) -> None:
    or_job_of = {member: name for name, group in members.items() for member in group}
    if not or_job_of:
        return
    successors = Counter(
        other for edges in (after, members) for group in edges.values() for other in group
    )
    for name, group in members.items():
        for member in group:
            if not isinstance(siblings.units[member].kind, EventJob | None):
                siblings.complain(
                    name, "any_of", f"any_of takes event jobs, and {member} is not one"
                )
            elif successors[member] > 1:
                siblings.complain(
                    name, "any_of", f"{member} can have no other successor than {name}"
                )


def _find_subject(
    siblings: _Siblings, name: str, predecessors: list[str], subjects: dict[str, str]
) -> None:
    """Judgments in a row all test the code of the unit before the first of them."""
    unit = siblings.units[name]
    assert isinstance(unit.kind, Judgment)
    subjects[name] = (
        subjects.get(predecessors[0], predecessors[0]) if len(predecessors) == 1 else ""
    )
    if isinstance(unit.kind.test, CodeTest):
        written = len(unit.keys.get("after", ())) + len(unit.keys.get("recovers", ()))
        if not subjects[name] and (written != 1 or predecessors):
            siblings.complain(
                name, "judge", "a code test needs exactly one predecessor, whose code it tests"
            )
        unit.kind = replace(unit.kind, test=replace(unit.kind.test, subject=subjects[name]))


def wire_chain(document: Document, where: KeyPath, units: dict[str, Sibling]) -> None:
    siblings = _Siblings(document, units)
    nodes = [name for name, unit in units.items() if "end" not in unit.raw]
    if not nodes:
        document.complain(where, "a chain needs a node that is not an end node")
        return
    following = dict(pairwise(nodes))
    routes: dict[str, list[str]] = {}
    for name, unit in units.items():
        for key in unit.keys.keys() & {"after", "recovers", "judge", "any_of"}:
            siblings.complain(
                name,
                key,
                f'"{key}" does not belong in a chain; next, on_error and on_code route it',
            )
        routes[name] = [
            other for key in ("next", "on_error", "on_code") for other in siblings.named(name, key)
        ]
        if isinstance(unit.kind, End):
            for key in unit.keys.keys() & {"next", "on_error", "on_code", "days"}:
                siblings.complain(
                    name, key, f'the order stops at an end node, so it has no "{key}"'
                )
            continue
        on_error = unit.keys.get("on_error", "")
        suspend = on_error.lower() == "suspend" and on_error not in units
        onward = unit.keys.get("next", following.get(name, ""))
        unit.route = Route(onward, "" if suspend else on_error, suspend, _on_code(siblings, name))
        routes[name] += [onward] if onward in units else []
    reached, stack = {nodes[0]}, [nodes[0]]
    while stack:
        fresh = set(routes[stack.pop()]) - reached
        reached |= fresh
        stack += fresh
    if not siblings._dangling and all(
        unit.keys.keys() == unit.raw.keys() for unit in units.values()
    ):
        for name in (name for name in units if name not in reached):
            document.complain(
                units[name].where, f"{name}: no next, on_error or on_code leads to this node"
            )


def _on_code(siblings: _Siblings, name: str) -> tuple[tuple[int, int, str], ...]:
    unit, ranges = siblings.units[name], []
    if "on_code" in unit.keys and (
        not isinstance(unit.kind, Job | None) or "for_each" in unit.keys
    ):
        siblings.complain(name, "on_code", "only a single job has an exit code to route by")
    for codes, node in unit.keys.get("on_code", {}).items():
        try:
            numbers = parse_numbers(codes)
            low, high = int(numbers.low), int(numbers.high or numbers.low)
            if numbers.op not in ("==", "in") or not 0 <= low <= high <= 255:
                raise ValueError(codes)
            ranges.append((low, high, node))
        except ValueError:
            siblings.complain(
                name,
                "on_code",
                f'"{codes}" is not a code or a range of codes, like "3" or "10..19"',
            )
    for (_, high, _), (low, _, _) in pairwise(ranges := sorted(ranges)):
        if low <= high:
            siblings.complain(name, "on_code", f"code {low} has two routes")
    return tuple(ranges)
