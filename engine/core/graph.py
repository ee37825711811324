"""A definition's units as one graph over their indexes, shared by all its generations."""

from collections.abc import Iterator
from graphlib import TopologicalSorter

from engine.model.jobnet import Jobnet
from engine.model.units import AnyOf, Judgment, Nest

ROOT = 0


class Graph:
    def __init__(self, jobnet: Jobnet) -> None:
        self.jobnet = jobnet
        self.units = units = jobnet.units
        self.index = {unit.path: i for i, unit in enumerate(units)}
        self.parent = [-1] + [self.index[unit.path.rpartition("/")[0]] for unit in units[1:]]
        self.children: dict[int, list[int]] = {
            i: [] for i, u in enumerate(units) if isinstance(u.kind, Nest)
        }
        self.chains = {
            i for i, unit in enumerate(units) if isinstance(unit.kind, Nest) and unit.kind.chain
        }
        self._end = list(range(1, len(units) + 1))
        for i in range(len(units) - 1, ROOT, -1):
            self._end[self.parent[i]] = max(self._end[self.parent[i]], self._end[i])

        self.judged_by: dict[int, tuple[int, bool]] = {}  # a dependent's judgment, and its verdict
        self.dependents: dict[int, list[int]] = {}
        self.members: dict[int, list[int]] = {}  # of an OR job
        self.member_of: dict[int, int] = {}
        for i in range(1, len(units)):
            self.children[self.parent[i]].append(i)
            self._link_kind(i)

        self.needs = [self._needs_of(i) for i in range(len(units))]
        self.covers = [
            tuple(self.sibling(i, name) for name in u.recovers) for i, u in enumerate(units)
        ]
        self.followers = _reversed(self.needs)
        self.recoveries = _reversed(self.covers)
        self.with_deadline = [i for i, u in enumerate(units) if u.deadline or u.start_deadline]
        self.held = [i for i, unit in enumerate(units) if unit.hold]

    def _link_kind(self, i: int) -> None:
        kind = self.units[i].kind
        if isinstance(kind, Judgment):
            for name, verdict in ((kind.then, True), (kind.otherwise, False)):
                if name:
                    self.judged_by[self.sibling(i, name)] = (i, verdict)
                    self.dependents.setdefault(i, []).append(self.sibling(i, name))
        elif isinstance(kind, AnyOf):
            self.members[i] = [self.sibling(i, name) for name in kind.members]
            self.member_of.update(dict.fromkeys(self.members[i], i))

    def _needs_of(self, i: int) -> tuple[int, ...]:
        """What must have ended well first. To follow a judgment is to follow its dependents too."""
        if i in self.judged_by:
            return (self.judged_by[i][0],)
        after = [self.sibling(i, name) for name in self.units[i].after]
        return tuple(need for unit in after for need in (unit, *self.dependents.get(unit, ())))

    def sibling(self, i: int, name: str) -> int:
        prefix = self.units[self.parent[i]].path
        return self.index[f"{prefix}/{name}" if prefix else name]

    def within(self, i: int) -> range:
        """The unit and everything inside it."""
        return range(i, self._end[i])

    def ancestors(self, i: int) -> Iterator[int]:
        while (i := self.parent[i]) >= 0:
            yield i

    def before(self, i: int) -> tuple[int, ...]:
        """The siblings that lead to it, by any kind of edge."""
        return (*self.needs[i], *self.covers[i], *self.members.get(i, ()))

    def onward(self, node: int) -> list[int]:
        """A chain's node, and those that the order then passes if all succeed."""
        route = {node: None}
        while (
            (way := self.units[node].route)
            and way.next
            and (node := self.sibling(node, way.next)) not in route
        ):
            route[node] = None
        return list(route)

    def in_order(self, nest: int) -> list[int]:
        """A jobnet's own units, each after all that lead to it."""
        return list(
            TopologicalSorter({i: self.before(i) for i in self.children[nest]}).static_order()
        )


def _reversed(edges: list[tuple[int, ...]]) -> dict[int, list[int]]:
    result: dict[int, list[int]] = {}
    for i, sources in enumerate(edges):
        for source in sources:
            result.setdefault(source, []).append(i)
    return result
