"""Counts, for each unit, how the units before it and inside it have ended.

With these counts, a unit's end costs only as much as it has edges, however large the jobnet is.
They count what *has* ended, so a unit that nothing has happened to has no entry, and a generation
that only waits costs nothing for each of its units. They are derived from the units' states, and
are never stored.
"""

from collections import defaultdict
from enum import IntEnum

from engine.core.flow.graph import ROOT, Graph
from engine.model.status import ENDED, ENDED_WELL, RECOVERABLE
from engine.model.unit_state import UnitId, UnitState

UNTOUCHED = UnitState()
"""Stands for every unit that nothing has happened to. `Flow.edit` never returns it."""


class UnitStates(dict[UnitId, UnitState]):
    """The states of the units that something has happened to. Any other reads as `UNTOUCHED`."""

    def __missing__(self, unit: UnitId) -> UnitState:
        return UNTOUCHED


class Bearing(IntEnum):
    """What a unit's state means to the units after it."""

    OPEN = 0
    PASSES = 1
    BLOCKS = 2
    CALLS_RECOVERY = 3  # and blocks all others


def bearing_of(state: UnitState) -> Bearing:
    if state.status not in ENDED:
        return Bearing.OPEN
    if state.status in ENDED_WELL and not state.punctuality.overdue:
        return Bearing.PASSES
    if state.status in RECOVERABLE and not state.repair.recovery_waived:
        return Bearing.CALLS_RECOVERY
    return Bearing.BLOCKS


def blocks(state: UnitState) -> bool:
    return bearing_of(state) >= Bearing.BLOCKS


class Tally:
    def __init__(self, graph: Graph, states: UnitStates) -> None:
        self._graph = graph
        self._states = states
        self._counted: dict[UnitId, Bearing] = {}
        self._ended_needs: defaultdict[UnitId, int] = defaultdict(int)
        self._blocking_needs: defaultdict[UnitId, int] = defaultdict(int)
        self._ended_covers: defaultdict[UnitId, int] = defaultdict(int)
        self._failed_covers: defaultdict[UnitId, int] = defaultdict(int)
        self._ended_children: defaultdict[UnitId, int] = defaultdict(int)
        self._blocking_children: defaultdict[UnitId, int] = defaultdict(int)
        # The extra edges by which a rerun keeps units behind others, reversed.
        self._trailing: dict[UnitId, list[UnitId]] = {}
        for unit, state in states.items():
            for ahead in state.repair.behind:
                self._trailing.setdefault(ahead, []).append(unit)
        for unit in states:
            self.recount(unit)

    def has_open_needs(self, unit: UnitId) -> bool:
        needed = len(self._graph.needs[unit]) + len(self._states[unit].repair.behind)
        return self._ended_needs.get(unit, 0) < needed

    def is_blocked(self, unit: UnitId) -> bool:
        return self._blocking_needs.get(unit, 0) > 0

    def has_open_covers(self, unit: UnitId) -> bool:
        """Whether any unit that it `recovers` may still fail."""
        return self._ended_covers.get(unit, 0) < len(self._graph.covers[unit])

    def has_failed_covers(self, unit: UnitId) -> bool:
        return self._failed_covers.get(unit, 0) > 0

    def has_open_children(self, jobnet: UnitId) -> bool:
        return self._ended_children.get(jobnet, 0) < len(self._graph.children[jobnet])

    def ended_children(self, jobnet: UnitId) -> int:
        return self._ended_children.get(jobnet, 0)

    def blocking_children(self, jobnet: UnitId) -> int:
        """How many of its own units have ended, and not well."""
        return self._blocking_children.get(jobnet, 0)

    def recount(self, unit: UnitId) -> list[UnitId]:
        """Bring the counts up to a unit's state. Returns the units that this concerns."""
        old = self._counted.get(unit, Bearing.OPEN)
        new = bearing_of(self._states[unit])
        if old is new or unit == ROOT or unit in self._graph.retired:
            return []
        self._counted[unit] = new

        # Each of these is 1, 0 or -1.
        ended = (old is Bearing.OPEN) - (new is Bearing.OPEN)
        blocking = (new >= Bearing.BLOCKS) - (old >= Bearing.BLOCKS)
        failed = (new is Bearing.CALLS_RECOVERY) - (old is Bearing.CALLS_RECOVERY)

        graph = self._graph
        concerned = [*graph.followers.get(unit, ()), *self._trailing.get(unit, ())]
        for follower in concerned:
            self._ended_needs[follower] += ended
            self._blocking_needs[follower] += blocking
        for recovery in graph.recoveries.get(unit, ()):
            self._ended_covers[recovery] += ended
            self._failed_covers[recovery] += failed
            concerned.append(recovery)
        if unit in graph.member_of:
            concerned.append(graph.member_of[unit])
        parent = graph.parent[unit]
        self._ended_children[parent] += ended
        self._blocking_children[parent] += blocking
        concerned.append(parent)
        return concerned
