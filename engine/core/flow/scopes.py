"""Works out which of the variables that other units have written a unit sees.

Each point of the flow, just before a unit or just after it, has a scope. This module says which
scopes flow into which, and `writes` turns a scope into values.

Nothing here recurses, since a jobnet may be a line of 100,000 jobs.
"""

from functools import cached_property

from msgspec import Struct

from engine.core.flow.graph import ROOT, Graph
from engine.core.flow.tally import UnitStates
from engine.core.flow.writes import EMPTY, Scope, Writes
from engine.model.status import RECOVERABLE, SUCCESSFUL
from engine.model.unit_state import UnitId, UnitState


class _Side(Struct, frozen=True, gc=False):
    """The point just before a unit, or just after it."""

    unit: UnitId
    leaving: bool


def has_writes(state: UnitState) -> bool:
    return bool(state.writes or state.visit.carried)


class Scopes:
    def __init__(self, graph: Graph, states: UnitStates) -> None:
        self._graph = graph
        self._states = states
        self._scopes: dict[_Side, Scope] = {}
        # Most generations never have a write, and then nothing needs to be worked out.
        self.has_writes = any(map(has_writes, states.values()))

    @cached_property
    def _writes(self) -> Writes:
        return Writes()

    def forget(self) -> None:
        """A unit that had ended has changed, so nothing that was worked out holds."""
        self._scopes.clear()
        vars(self).pop("_writes", None)

    def entering(self, unit: UnitId) -> dict[str, str]:
        """What was written upstream of a unit whose turn has come. Do not change the result."""
        if not self.has_writes:
            return EMPTY.writes
        return self._writes.values_in(self._scope_at(_Side(unit, leaving=False)))

    def leaving(self, unit: UnitId) -> dict[str, str]:
        """The same for what follows a unit that has ended."""
        if not self.has_writes:
            return EMPTY.writes
        return self._writes.values_in(self._scope_at(_Side(unit, leaving=True)))

    def _sources(self, side: _Side) -> list[_Side]:
        """The points whose values flow into this one, the weakest first."""
        if side.leaving:
            return self._sources_of_leaving(side.unit)
        return self._sources_of_entering(side.unit)

    def _sources_of_leaving(self, unit: UnitId) -> list[_Side]:
        entering = _Side(unit, leaving=False)
        if unit in self._graph.chains:  # the order has carried all to its last node
            last_node = self._states[unit].order.at
            return [entering] if last_node is None else [_Side(last_node, leaving=True)]
        children = self._graph.children.get(unit, ())
        return [entering, *(_Side(child, leaving=True) for child in children)]

    def _sources_of_entering(self, unit: UnitId) -> list[_Side]:
        if unit == ROOT:
            return []
        graph = self._graph
        upstream = list(graph.needs[unit])
        for covered in graph.covers[unit]:
            if self._states[covered].status in RECOVERABLE:
                upstream.append(covered)
        for member in graph.members.get(unit, ()):
            if self._states[member].status in SUCCESSFUL:
                upstream.append(member)
        if not upstream:
            return [_Side(graph.parent[unit], leaving=False)]
        return [_Side(earlier, leaving=True) for earlier in upstream]

    def _scope_at(self, wanted: _Side) -> Scope:
        known = self._scopes
        if scope := known.get(wanted):
            return scope
        pending = [wanted]
        while pending:
            side = pending[-1]
            if side in known:
                pending.pop()
                continue
            sources = self._sources(side)
            unknown = [source for source in sources if source not in known]
            if unknown:
                pending += unknown
                continue
            state = self._states[side.unit]
            writes = state.writes if side.leaving else state.visit.carried
            if not writes and len(sources) == 1:  # by far the most usual
                known[side] = known[sources[0]]
            else:
                known[side] = self._writes.join(writes, (known[source] for source in sources))
            pending.pop()
        return known[wanted]
