"""Finds the `wait_jobnet` units that wait for work which they themselves keep from starting.

A nested jobnet with `pools` holds its slots to its end. If a unit in it waits for other work that
needs more of such a pool than is left, neither can ever go on. That work is the wait's target, all
inside it, and whatever that in turn comes after or waits for.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from engine.model.copies import as_defined
from engine.model.events import Prerequisite
from engine.model.jobnet import Jobnet
from engine.model.units import ALL, ORIGINAL, Unit, Weight, pools_of, prerequisite_of


class _Node(NamedTuple):
    """A unit of some root jobnet."""

    jobnet: str
    path: str

    def __str__(self) -> str:
        return f"{self.jobnet}/{self.path}".removesuffix("/")

    def lineage(self) -> list["_Node"]:
        """The nested jobnets around it, the outermost first, and then itself."""
        names = self.path.split("/")
        return [_Node(self.jobnet, "/".join(names[: depth + 1])) for depth in range(len(names))]


class _Index(NamedTuple):
    """The units of one root jobnet."""

    units: dict[str, Unit]
    children: dict[str, list[str]]
    waits: dict[tuple[str, Prerequisite], list[str]]  # paths, by their tables' name and value


class HeldSlots:
    """The waits of a whole folder. `sizes` are those of the settings' pools."""

    def __init__(self, jobnets: Mapping[str, Jobnet], sizes: Mapping[str, int]) -> None:
        self._jobnets = jobnets
        self._sizes = sizes
        self._indexes: dict[str, _Index] = {}
        self._takers: dict[Prerequisite, dict[_Node, _Node]] = {}

    def fault_of(self, jobnet: str, unit_name: str, wait: Prerequisite) -> str:
        """Say why a wait could never end, if it could not. One with a timeout does end."""
        if not self._sizes or jobnet not in self._jobnets:
            return ""
        for path in self._index(jobnet).waits.get((unit_name, wait), ()):
            waiting = _Node(jobnet, path)
            holder = self._holder(waiting)
            if holder is None or self._unit(waiting).timeout:
                continue
            if not self._overbooked(holder, self._largest_weights):
                continue
            if fault := self._starved(waiting, holder, wait):
                return fault
        return ""

    def _starved(self, waiting: _Node, holder: _Node, wait: Prerequisite) -> str:
        starved = {
            node: taker
            for node, taker in self._takers_behind(wait).items()
            if self._overbooked(holder, pools_of(self._unit(taker)))
        }
        if starved and wait.dates != "previous":  # what comes before the holder has ended by then
            ended = self._with_all_needed(self._before(holder))
            starved = {
                node: taker
                for node, taker in starved.items()
                if node not in ended and taker != holder
            }
        if not starved:
            return ""
        taker = starved[min(starved)]
        pool = self._overbooked(holder, pools_of(self._unit(taker)))
        return (
            f"{waiting.path} could never end: {taker} needs slots of pool {pool}, which "
            f"{holder.path} holds while it waits; put the wait before {holder.path}"
        )

    def _takers_behind(self, wait: Prerequisite) -> dict[_Node, _Node]:
        """For each unit with slots that must end before a wait can: the unit that takes them."""
        if wait not in self._takers:
            awaited = self._with_all_needed(self._targets(wait))
            holders = {node: self._holder(node) for node in awaited}
            self._takers[wait] = {node: taker for node, taker in holders.items() if taker}
        return self._takers[wait]

    @cached_property
    def _largest_weights(self) -> dict[str, Weight]:
        """Of each pool. A holder that leaves room for these needs no search."""
        largest: dict[str, Weight] = {}
        for jobnet in self._jobnets.values():
            for unit in jobnet.units:
                for pool, weight in pools_of(unit).items():
                    so_far = largest.get(pool, 0)
                    if so_far != ALL and (weight == ALL or weight > so_far):
                        largest[pool] = weight
        return largest

    def _overbooked(self, holder: _Node, weights: Mapping[str, Weight]) -> str:
        """Name a pool that has no room for these weights beside the holder."""
        for pool, own in pools_of(self._unit(holder)).items():
            if pool not in weights or pool not in self._sizes:
                continue
            wanted = weights[pool]
            if own == ALL or wanted == ALL or own + wanted > self._sizes[pool]:
                return pool
        return ""

    def _holder(self, node: _Node) -> _Node | None:
        """Find the outermost unit with `pools`, which takes them for all inside it."""
        return next((level for level in node.lineage() if pools_of(self._unit(level))), None)

    def _with_all_needed(self, first: Iterator[_Node]) -> set[_Node]:
        """These units, and all that must end before they can."""
        reached = set(first)
        pending = list(reached)
        while pending:
            node = pending.pop()
            children = self._index(node.jobnet).children.get(node.path, ())
            needed = {*self._before(node), *(_Node(node.jobnet, path) for path in children)}
            if wait := prerequisite_of(self._unit(node)):
                needed.update(self._targets(wait))
            pending += needed - reached
            reached |= needed
        return reached

    def _before(self, node: _Node) -> Iterator[_Node]:
        for level in node.lineage():
            unit = self._unit(level)
            for name in unit.after:
                yield _Node(node.jobnet, unit.path.removesuffix(unit.name) + name)

    def _targets(self, wait: Prerequisite) -> Iterator[_Node]:
        """None if the wait names what is not there, which is another mistake."""
        if wait.jobnet in self._jobnets:
            units = self._index(wait.jobnet).units
            path = as_defined(wait.unit, units)
            if path in units:
                yield _Node(wait.jobnet, path)

    def _unit(self, node: _Node) -> Unit:
        return self._index(node.jobnet).units[node.path]

    def _index(self, name: str) -> _Index:
        if name not in self._indexes:
            self._indexes[name] = _index_of(self._jobnets[name])
        return self._indexes[name]


def _index_of(jobnet: Jobnet) -> _Index:
    index = _Index({unit.path: unit for unit in jobnet.units}, defaultdict(list), defaultdict(list))
    for unit in jobnet.units[1:]:
        index.children[unit.path.rpartition("/")[0]].append(unit.path)
        if wait := prerequisite_of(unit):
            written_name = unit.path.removesuffix(f"/{ORIGINAL}").rpartition("/")[2]
            index.waits[written_name, wait].append(unit.path)
    return index
