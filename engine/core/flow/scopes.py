"""Works out which of the variables that other units have written a unit sees.

Writes form a graph that follows the flow, with a node only where something was written or where
different writes meet. Applying them depth first, each after all that it follows, gives both rules:
a write beats those upstream of it, and of unrelated ones the later in `after` wins.

Nothing here recurses, since a jobnet may be a line of 100,000 jobs.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from cachetools import LRUCache
from msgspec import Struct

from engine.core.flow.graph import ROOT, Graph
from engine.core.flow.tally import UnitStates
from engine.model.status import RECOVERABLE, SUCCESSFUL
from engine.model.unit_state import UnitId, UnitState

# Enough for the branches in progress. To keep all would take quadratic room in a long line of jobs.
_RESOLVED_KEPT = 64


@dataclass(eq=False, slots=True)
class _Scope:
    """Some writes, on top of all that the scopes before it hold."""

    writes: dict[str, str]
    follows: tuple["_Scope", ...]


_EMPTY = _Scope({}, ())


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
        self._scopes: dict[_Side, _Scope] = {}
        # Most generations never have a write, and then nothing needs to be worked out.
        self.has_writes = any(map(has_writes, states.values()))

    @cached_property
    def _resolved(self) -> LRUCache[_Scope, dict[str, str]]:
        return LRUCache(_RESOLVED_KEPT)

    def forget(self) -> None:
        """A unit that had ended has changed, so nothing that was worked out holds."""
        self._scopes.clear()

    def entering(self, unit: UnitId) -> dict[str, str]:
        """What was written upstream of a unit whose turn has come. Do not change the result."""
        if not self.has_writes:
            return _EMPTY.writes
        return self._resolve(self._scope_at(_Side(unit, leaving=False)))

    def leaving(self, unit: UnitId) -> dict[str, str]:
        """The same for what follows a unit that has ended."""
        return self._resolve(self._scope_at(_Side(unit, leaving=True)))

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

    def _scope_at(self, wanted: _Side) -> _Scope:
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
                known[side] = _join(writes, (known[source] for source in sources))
            pending.pop()
        return known[wanted]

    def _resolve(self, wanted: _Scope) -> dict[str, str]:
        """Go back in a straight line to a scope whose values are known, and apply the rest."""
        if wanted is _EMPTY:
            return _EMPTY.writes
        resolved = self._resolved
        trail = []
        base = wanted
        while base not in resolved and len(base.follows) == 1:
            trail.append(base)
            base = base.follows[0]
        if base not in resolved:
            resolved[base] = _apply_all(base)
        values = resolved[base]
        if trail:
            values = dict(values)
            for scope in reversed(trail):
                values.update(scope.writes)
            resolved[wanted] = values
        return values


def _join(writes: dict[str, str], sources: Iterable[_Scope]) -> _Scope:
    """A scope for these writes after those sources. No node is made where nothing changes."""
    follows = tuple(dict.fromkeys(scope for scope in sources if scope is not _EMPTY))
    if writes or len(follows) > 1:
        return _Scope(writes, follows)
    return follows[0] if follows else _EMPTY


def _apply_all(last: _Scope) -> dict[str, str]:
    """Apply each scope's writes once, after those of all that it follows."""
    values: dict[str, str] = {}
    seen = {last}
    stack = [(last, iter(last.follows))]
    while stack:
        scope, unvisited = stack[-1]
        earlier = next((candidate for candidate in unvisited if candidate not in seen), None)
        if earlier is None:
            values.update(scope.writes)
            stack.pop()
        else:
            seen.add(earlier)
            stack.append((earlier, iter(earlier.follows)))
    return values
