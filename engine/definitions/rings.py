"""Finds what can never happen among things that wait for each other, and the ring that is why."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

Node = TypeVar("Node", bound=Hashable)

_LONGEST_RING_SHOWN = 11
_LONGEST_RING_SEARCHED_AGAIN = 100


class Needs(NamedTuple, Generic[Node]):
    """What must happen before a node can: all of these nodes or, with `any_one`, one of them."""

    nodes: Sequence[Node]
    any_one: bool = False


def stuck_nodes(needs: Mapping[Node, Needs[Node]]) -> dict[Node, list[Node]]:
    """Find the nodes that can never happen, each with the stuck nodes that it waits for.

    Whatever can happen is struck off until nothing more can, in linear time. What is left lies on
    a ring or behind one. A node that has no entry needs nothing.
    """
    lacking: dict[Node, int] = {}
    needed_by: dict[Node, list[Node]] = defaultdict(list)
    for node, own in needs.items():
        lacking[node] = min(len(own.nodes), 1) if own.any_one else len(own.nodes)
        for needed in own.nodes:
            needed_by[needed].append(node)

    possible = [node for node in {*needs, *needed_by} if not lacking.get(node)]
    for happened in possible:  # which grows on the way
        for node in needed_by[happened]:
            lacking[node] -= 1
            if lacking[node] == 0:
                possible.append(node)

    stuck = {node for node, count in lacking.items() if count > 0}
    return {node: [other for other in needs[node].nodes if other in stuck] for node in stuck}


@dataclass(eq=False)
class Ring(Generic[Node]):
    """Each node leads to the next, and the last to the first."""

    nodes: list[Node]


class Rings(Generic[Node]):
    """Finds the ring that an edge lies on. Every node that an edge leads to must have an entry.

    One wrong line can close a ring of thousands, and each of them then asks. So a very long ring is
    searched for once, and is then the answer for all its edges.
    """

    def __init__(self, edges: Mapping[Node, Sequence[Node]]) -> None:
        self._edges = edges
        self._component = _strong_components(edges)
        self._long_rings: dict[tuple[Node, Node], Ring[Node]] = {}  # by each of their edges

    def through(self, origins: Iterable[Node], target: Node) -> Ring[Node] | None:
        """One that has an edge from one of the origins to the target: as a rule, the shortest."""
        if target not in self._edges:
            return None
        own = self._component[target]
        goals = [origin for origin in origins if self._component.get(origin) == own]
        if not goals:
            return None
        if known := self._long_rings.get((goals[0], target)):
            return known
        ring = Ring(self._shortest_way(target, set(goals)))
        if len(ring.nodes) > _LONGEST_RING_SEARCHED_AGAIN:
            self._long_rings.update(dict.fromkeys(pairwise([*ring.nodes, target]), ring))
        return ring

    def _shortest_way(self, first: Node, goals: set[Node]) -> list[Node]:
        """The nodes from `first` to the nearest goal, both included. There must be a way."""
        came_from = {first: first}
        to_visit = deque([first])
        while (node := to_visit.popleft()) not in goals:
            for onward in self._edges[node]:
                if onward not in came_from and self._component[onward] == self._component[first]:
                    came_from[onward] = node
                    to_visit.append(onward)
        way = [node]
        while way[-1] != first:
            way.append(came_from[way[-1]])
        return way[::-1]


def _strong_components(edges: Mapping[Node, Sequence[Node]]) -> dict[Node, int]:
    """Give the same number to nodes that lead to each other. This is Kosaraju's algorithm."""
    led_from: dict[Node, list[Node]] = defaultdict(list)
    for node, targets in edges.items():
        for target in targets:
            led_from[target].append(node)
    components: dict[Node, int] = {}
    for number, first in enumerate(reversed(_depth_first_ends(edges))):
        pending = [first]
        while pending:
            node = pending.pop()
            if node not in components:
                components[node] = number
                pending += led_from[node]
    return components


def _depth_first_ends(edges: Mapping[Node, Sequence[Node]]) -> list[Node]:
    """All nodes, in the order in which a depth-first search has done with them."""
    ended = []
    seen: set[Node] = set()
    pending = [(node, False) for node in edges]
    while pending:
        node, is_done = pending.pop()
        if is_done:
            ended.append(node)
        elif node not in seen:
            seen.add(node)
            pending.append((node, True))
            pending += ((target, False) for target in edges[node])
    return ended


def show_ring(ring: list[str]) -> str:
    """Join names by arrows, and leave out the middle of a long ring."""
    if len(ring) > _LONGEST_RING_SHOWN:
        beginning = ring[:5]
        end = ring[-2:]
        ring = [*beginning, f"({len(ring) - len(beginning) - len(end)} more)", *end]
    return " -> ".join(ring)
