"""Keeps the queued units in lines, one for each demand, and the lines in the order of starting.

Each line stands at one *gate*: a pool, a host or a workgroup that has kept it back. It is also
listed under every gate that it needs, since it may reserve slots there.

A queued unit that is held, killed or reset leaves its line only when it is found at the front. So a
line's head may be out of date, and too early, until the line is refreshed.
"""

from bisect import bisect_left, bisect_right, insort
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from engine.core.changes import UnitKey
from engine.core.flow.flow import Flow
from engine.core.triggers.demands import Demand, Gate
from engine.model.status import Status
from engine.model.unit_state import UnitId


class Waiting(NamedTuple):
    ticket: int
    flow: Flow
    unit: UnitId


class Head(NamedTuple):
    """Stands for a line, by its first unit. The lowest goes first."""

    rank: int
    ticket: int
    demand: Demand


@dataclass(slots=True)
class Line:
    head: Head
    gate: Gate
    units: OrderedDict[UnitKey, Waiting] = field(default_factory=OrderedDict)


class HeadsByGate:
    """A sorted list for each gate that has any. A list may change while it is gone through."""

    def __init__(self) -> None:
        self._heads: dict[Gate, list[Head]] = {}

    def __iter__(self) -> Iterator[Gate]:
        return iter(self._heads)

    def add(self, gate: Gate, head: Head) -> None:
        insort(self._heads.setdefault(gate, []), head)

    def remove(self, gate: Gate, head: Head) -> None:
        heads = self._heads[gate]
        del heads[bisect_left(heads, head)]
        if not heads:
            del self._heads[gate]

    def first(self, gate: Gate) -> Head | None:
        return self._heads[gate][0] if gate in self._heads else None

    def after(self, gate: Gate, head: Head) -> Head | None:
        heads = self._heads.get(gate, ())
        position = bisect_right(heads, head)
        return heads[position] if position < len(heads) else None


class Lines:
    def __init__(self) -> None:
        self.by_demand: dict[Demand, Line] = {}
        self.standing = HeadsByGate()
        self._needing = HeadsByGate()
        self._demand_of: dict[UnitKey, Demand] = {}
        self._tickets = count()

    def add(self, flow: Flow, unit: UnitId, demand: Demand) -> bool:
        """A unit that stands in its line already keeps its place. Says whether it left another."""
        key = UnitKey(flow.generation.id, unit)
        earlier = self._demand_of.get(key)
        if earlier == demand:
            units = self.by_demand[demand].units
            units[key] = Waiting(units[key].ticket, flow, unit)
            return False
        if earlier:
            del self.by_demand[earlier].units[key]
        ticket = next(self._tickets)
        if demand not in self.by_demand:
            self._file(Line(Head(-demand.priority, ticket, demand), demand.on))
        self.by_demand[demand].units[key] = Waiting(ticket, flow, unit)
        self._demand_of[key] = demand
        return earlier is not None

    def move(self, line: Line, gate: Gate) -> None:
        self.standing.remove(line.gate, line.head)
        line.gate = gate
        self.standing.add(gate, line.head)

    def take_first(self, line: Line) -> Waiting:
        """The line must be refreshed afterwards."""
        key, first = line.units.popitem(last=False)
        del self._demand_of[key]
        return first

    def refresh(self, line: Line) -> bool:
        """Whether its head is up to date. If not, it is put further back, or is gone if empty."""
        first = self._first_queued(line)
        if first and first.ticket == line.head.ticket:
            return True
        self._unfile(line)
        if first:
            line.head = Head(line.head.rank, first.ticket, line.head.demand)
            self._file(line)
        return False

    def ahead_of(self, head: Head, gate: Gate) -> Iterator[Demand]:
        """The demands of the earlier lines that need a gate, wherever they stand."""
        other = self._needing.first(gate)
        while other and other < head:
            if self.refresh(self.by_demand[other.demand]):
                yield other.demand
            other = self._needing.after(gate, other)

    def _first_queued(self, line: Line) -> Waiting | None:
        while line.units:
            first = next(iter(line.units.values()))
            if first.flow.states[first.unit].status is Status.QUEUED:
                return first
            self.take_first(line)
        return None

    def _file(self, line: Line) -> None:
        head = line.head
        self.by_demand[head.demand] = line
        self.standing.add(line.gate, head)
        for gate in _reservable(head.demand):
            self._needing.add(gate, head)

    def _unfile(self, line: Line) -> None:
        head = line.head
        del self.by_demand[head.demand]
        self.standing.remove(line.gate, head)
        for gate in _reservable(head.demand):
            self._needing.remove(gate, head)


def _reservable(demand: Demand) -> list[Gate]:
    """Its gates, but for the engine's own machine, where nothing is ever reserved."""
    gates: list[Gate] = [request.pool for request in demand.requests]
    if demand.on:
        gates.append(demand.on)
    return gates
