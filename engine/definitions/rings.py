"""Finds what can never happen among things that wait for each other, and the ring that is why."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

Node = TypeVar("Node", bound=Hashable)

_LONGEST_RING_SHOWN = 11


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


def shortest_way(
    first: Node, is_goal: Callable[[Node], bool], edges: Mapping[Node, Sequence[Node]]
) -> list[Node]:
    """List the nodes from `first` to the nearest goal, both included. Empty if there is no way."""
    came_from: dict[Node, Node] = {first: first}
    to_visit = deque([first])
    while to_visit:
        node = to_visit.popleft()
        if is_goal(node):
            way = [node]
            while way[-1] != first:
                way.append(came_from[way[-1]])
            return way[::-1]
        for onward in edges.get(node, ()):
            if onward not in came_from:
                came_from[onward] = node
                to_visit.append(onward)
    return []


def show_ring(ring: list[str]) -> str:
    """Join names by arrows, and leave out the middle of a long ring."""
    if len(ring) > _LONGEST_RING_SHOWN:
        beginning = ring[:5]
        end = ring[-2:]
        ring = [*beginning, f"({len(ring) - len(beginning) - len(end)} more)", *end]
    return " -> ".join(ring)
