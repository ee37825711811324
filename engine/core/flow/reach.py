"""Says which units lie behind, or before, any of some others.

A rerun asks that of each approval, while the units that it has chosen grow in number. So each unit
is added once, and each edge is followed once, however many approvals ask.

Edges join siblings, so they are followed from a unit and from each jobnet around it. A chain has no
edges: there, one node lies before another if the order was at it earlier.
"""

from collections.abc import Iterable
from math import inf

from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.model.unit_state import UnitId


class Reach:
    """All that lies downstream of the units that were added; or else all that lies upstream."""

    def __init__(self, flow: Flow, *, downstream: bool) -> None:
        self._flow = flow
        self._graph = flow.graph
        self._downstream = downstream
        self._neighbours = flow.graph.after if downstream else flow.graph.before
        self._added: set[UnitId] = set()  # with the jobnets around them
        self._reached: set[UnitId] = set()  # without their contents
        self._first_moves: dict[UnitId, float] = {}  # of the added nodes, by their chain
        self._last_moves: dict[UnitId, float] = {}

    def add(self, units: Iterable[UnitId]) -> None:
        for unit in units:
            level = unit
            while level != ROOT and level not in self._added:
                self._added.add(level)
                if self._graph.is_node(level):
                    self._add_node(level)
                else:
                    self._follow_edges(level)
                level = self._graph.parent[level]

    def _add_node(self, node: UnitId) -> None:
        chain = self._graph.parent[node]
        move = self._flow.states[node].visit.move or inf  # the order has yet to come
        self._first_moves[chain] = min(move, self._first_moves.get(chain, inf))
        self._last_moves[chain] = max(move, self._last_moves.get(chain, 0))

    def _follow_edges(self, first: UnitId) -> None:
        pending = list(self._neighbours(first))
        while pending:
            unit = pending.pop()
            if unit not in self._reached:
                self._reached.add(unit)
                pending += self._neighbours(unit)

    def __contains__(self, unit: UnitId) -> bool:
        return any(map(self._has_reached, self._graph.lineage(unit)))

    def _has_reached(self, level: UnitId) -> bool:
        if not self._graph.is_node(level):
            return level in self._reached
        chain = self._graph.parent[level]
        move = self._flow.states[level].visit.move
        if self._downstream:
            return self._first_moves.get(chain, inf) < move
        return self._last_moves.get(chain, 0) > move
