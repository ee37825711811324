"""The graph of a generation's writes, and the values that they come to at any point of it.

The graph follows the flow, with a *scope* only where something was written or where different
writes meet. Applying the scopes depth first, each after all that it follows, gives both rules: a
write beats those upstream of it, and of unrelated ones the later in `after` wins.

To do that from the beginning for each job would take quadratic time. So the results for recent
scopes are kept, and a walk that comes to one of those takes it over, and goes no further back.
For that, a result says which scopes went into it, and which of them gave each value.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from cachetools import LRUCache

# To keep all results would take quadratic room in a long line of jobs. The sizes are in bytes.
_ROOM_FOR_RESULTS = 4 * 2**20
_LARGEST_SIZE_COUNTED = _ROOM_FOR_RESULTS // 64  # so that there is room for that many branches
_SIZE_OF_EMPTY_RESULT = 600
_SIZE_OF_VALUE = 60

_Scopes = int
"""A set of scopes, with a bit for the number of each."""


@dataclass(eq=False, slots=True)
class Scope:
    """Some writes, on top of all that the scopes before it hold."""

    number: int
    writes: dict[str, str]
    follows: tuple["Scope", ...]

    def is_among(self, scopes: _Scopes) -> bool:
        return bool(scopes >> self.number & 1)


EMPTY = Scope(0, {}, ())


@dataclass(slots=True)
class _Result:
    """What has come of applying some scopes."""

    applied: _Scopes = 0
    values: dict[str, str] = field(default_factory=dict)
    givers: dict[str, Scope] = field(default_factory=dict)  # of each value, by its name

    def apply(self, scope: Scope) -> None:
        self.applied |= 1 << scope.number
        for name, value in scope.writes.items():
            self.values[name] = value
            self.givers[name] = scope

    def size(self) -> int:
        size = _SIZE_OF_EMPTY_RESULT + _SIZE_OF_VALUE * len(self.values)
        return min(size + self.applied.bit_length() // 8, _LARGEST_SIZE_COUNTED)


class Writes:
    """Makes the scopes of one generation, and gives their values."""

    def __init__(self) -> None:
        self._last_number = EMPTY.number
        self._first_writers: dict[str, Scope] = {}
        self._writers: dict[str, _Scopes] = {}  # only of the names that have several
        self._results: LRUCache[Scope, _Result] = LRUCache(_ROOM_FOR_RESULTS, _Result.size)

    def join(self, writes: dict[str, str], sources: Iterable[Scope]) -> Scope:
        """A scope for these writes after those sources. None is made where nothing changes."""
        follows = tuple(dict.fromkeys(scope for scope in sources if scope is not EMPTY))
        if not writes and len(follows) <= 1:
            return follows[0] if follows else EMPTY
        self._last_number += 1
        scope = Scope(self._last_number, writes, follows)
        for name in writes:
            first = self._first_writers.setdefault(name, scope)
            if first is not scope:
                earlier = self._writers.get(name) or 1 << first.number
                self._writers[name] = earlier | 1 << scope.number
        return scope

    def values_in(self, scope: Scope) -> dict[str, str]:
        """Do not change the result."""
        if scope is EMPTY:
            return EMPTY.writes
        result = self._results.get(scope)
        if result is None:
            result = self._results[scope] = self._apply_all(scope)
        return result.values

    def _apply_all(self, last: Scope) -> _Result:
        """Apply each scope's writes once, after those of all that it follows."""
        result = _Result()
        stack: list[tuple[Scope, Iterator[Scope]]] = [(last, iter(last.follows))]
        while stack:
            scope, unvisited = stack[-1]
            earlier = next(unvisited, None)
            if earlier is None:
                result.apply(scope)
                stack.pop()
            elif not earlier.is_among(result.applied) and not self._take_over(earlier, result):
                stack.append((earlier, iter(earlier.follows)))
        return result

    def _take_over(self, scope: Scope, result: _Result) -> bool:
        """Add a scope's kept result to one in the making. False if only a walk can do that."""
        kept = self._results.get(scope)
        if kept is None:
            return False
        if not result.applied:
            result.values = dict(kept.values)
            result.givers = dict(kept.givers)
            result.applied = kept.applied
            return True
        new = kept.applied & ~result.applied
        newly_given = {}
        for name, giver in kept.givers.items():
            if giver.is_among(new):
                newly_given[name] = giver
            elif self._writers.get(name, 0) & new:
                return False  # a write that has lost there is not applied yet, and would win here
        for name, giver in newly_given.items():
            result.values[name] = giver.writes[name]
            result.givers[name] = giver
        result.applied |= new
        return True
