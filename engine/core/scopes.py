"""Which writes a unit sees.

Writes form a graph that follows the flow, with a node only where something was written or where
different writes meet. Applying them depth first, each after all that it follows, gives both rules:
a write beats those upstream of it, and of unrelated ones the later in `after` wins.
"""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass

from engine.core.graph import ROOT, Graph
from engine.model.state import UnitState
from engine.model.status import RECOVERABLE, SUCCESSFUL

_REMEMBERED = (
    64  # enough for the branches in progress; keeping all would be quadratic in a long chain
)


@dataclass(eq=False, slots=True)
class _Scope:
    writes: dict[str, str]
    follows: tuple["_Scope", ...]


_EMPTY = _Scope({}, ())
_Side = tuple[int, bool]  # a unit, and whether what leaves it is meant rather than what enters


class Scopes:
    def __init__(self, graph: Graph, states: list[UnitState]) -> None:
        self._graph = graph
        self._states = states
        self._scopes: dict[_Side, _Scope] = {}
        self._values: OrderedDict[_Scope, dict[str, str]] = OrderedDict()

    def forget(self) -> None:
        self._scopes.clear()
        self._values.clear()

    def entering(self, i: int) -> dict[str, str]:
        """What was written upstream of a unit whose turn has come. Not to be changed."""
        return self._resolve(self._scope((i, False)))

    def leaving(self, i: int) -> dict[str, str]:
        """The same for what follows a unit that has ended."""
        return self._resolve(self._scope((i, True)))

    def _sources(self, side: _Side) -> list[_Side]:
        i, leaving = side
        graph, states = self._graph, self._states
        if leaving:
            if i in graph.chains:
                at = states[i].at
                return [(i, False) if at is None else (at, True)]
            return [(i, False), *((child, True) for child in graph.children.get(i, ()))]
        if i == ROOT:
            return []
        failed = (unit for unit in graph.covers[i] if states[unit].status in RECOVERABLE)
        winner = (unit for unit in graph.members.get(i, ()) if states[unit].status in SUCCESSFUL)
        return [(unit, True) for unit in (*graph.needs[i], *failed, *winner)] or [
            (graph.parent[i], False)
        ]

    def _scope(self, wanted: _Side) -> _Scope:
        known = self._scopes
        stack = [wanted]
        while stack:
            side = stack[-1]
            if side in known:
                stack.pop()
                continue
            sources = self._sources(side)
            if missing := [source for source in sources if source not in known]:
                stack.extend(missing)
                continue
            state = self._states[side[0]]
            known[side] = _join(
                state.writes if side[1] else state.carried, map(known.__getitem__, sources)
            )
        return known[wanted]

    def _resolve(self, wanted: _Scope) -> dict[str, str]:
        trail, scope = [], wanted
        while scope not in self._values and len(scope.follows) == 1:
            trail.append(scope)
            scope = scope.follows[0]
        values = self._values[scope] if scope in self._values else _apply_all(scope)
        self._remember(scope, values)
        if trail:
            values = dict(values)
            for step in reversed(trail):
                values.update(step.writes)
            self._remember(wanted, values)
        return values

    def _remember(self, scope: _Scope, values: dict[str, str]) -> None:
        self._values[scope] = values
        self._values.move_to_end(scope)
        if len(self._values) > _REMEMBERED:
            self._values.popitem(last=False)


def _join(writes: dict[str, str], sources: Iterable[_Scope]) -> _Scope:
    follows = tuple(dict.fromkeys(scope for scope in sources if scope is not _EMPTY))
    if writes or len(follows) > 1:
        return _Scope(writes, follows)
    return follows[0] if follows else _EMPTY


def _apply_all(last: _Scope) -> dict[str, str]:
    values: dict[str, str] = {}
    seen = {last}
    stack = [(last, iter(last.follows))]
    while stack:
        scope, rest = stack[-1]
        if earlier := next((one for one in rest if one not in seen), None):
            seen.add(earlier)
            stack.append((earlier, iter(earlier.follows)))
        else:
            values.update(scope.writes)
            stack.pop()
    return values
