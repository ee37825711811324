"""Decides which queued unit starts next.

Units start by their priority, and equals in the order of their turns. A unit takes all its slots at
once or none, and what it holds is all that it and its contents need of any pool. So nothing can
deadlock. While a unit waits, it reserves the slots that it needs, so that its equals cannot starve
it. Units with the same demand stand in one line, and only the first of each line is looked at.
"""

import heapq
from collections import Counter, OrderedDict
from itertools import count
from typing import NamedTuple

from engine.core.changes import UnitKey
from engine.core.flow import readiness
from engine.core.flow.flow import Flow
from engine.core.triggers.demands import Demand, demand_of
from engine.core.triggers.occupancy import LOCAL, Occupancy, Reserved
from engine.model.status import Status
from engine.model.unit_state import UnitId


class _Waiting(NamedTuple):
    ticket: int
    flow: Flow
    unit: UnitId


class _Head(NamedTuple):
    """Stands for a line. The lowest goes first. Its ticket may be of a unit that has left since."""

    rank: int
    ticket: int
    demand: Demand


class SlotQueue:
    def __init__(self, occupancy: Occupancy) -> None:
        self._occupancy = occupancy
        self._lines: dict[Demand, OrderedDict[UnitKey, _Waiting]] = {}
        self._heads: list[_Head] = []  # a heap, with one for each line
        self._line_of: dict[UnitKey, Demand] = {}
        self._lines_on: Counter[str | None] = Counter()
        self._tickets = count()

    def enqueue(self, flow: Flow, unit: UnitId) -> None:
        """A unit that stands in its line already keeps its place. With a new demand it moves."""
        key = UnitKey(flow.generation.id, unit)
        demand = demand_of(flow, unit)
        earlier = self._line_of.get(key)
        if earlier == demand:
            line = self._lines[demand]
            line[key] = _Waiting(line[key].ticket, flow, unit)
            return
        if earlier:
            del self._lines[earlier][key]
        ticket = next(self._tickets)
        if demand not in self._lines:
            self._lines[demand] = OrderedDict()
            self._lines_on[demand.on] += 1
            heapq.heappush(self._heads, _Head(-demand.priority, ticket, demand))
        self._lines[demand][key] = _Waiting(ticket, flow, unit)
        self._line_of[key] = demand

    def dispatch(self) -> None:
        """Begin every unit that has room, the most urgent first.

        It returns early after one that is no job, whose contents must first join the queue.
        """
        if not self._heads:
            return
        occupancy = self._occupancy
        reserved = Reserved({}, {})
        passed_over: list[_Head] = []
        full: set[str | None] = set()  # the hosts and workgroups that have no room
        while self._heads and not full.issuperset(self._lines_on):
            head = self._heads[0]
            demand = head.demand
            first = self._first_in(demand)
            if first is None:
                self._close_first_line()
            elif first.ticket != head.ticket:
                heapq.heapreplace(self._heads, _Head(head.rank, first.ticket, demand))
            elif (hosts := occupancy.hosts_for(demand.on, reserved)) is None:
                full.add(demand.on)
                passed_over.append(self._pass_over(reserved))
            elif demand.requests and not occupancy.pools_have_room(demand, reserved):
                passed_over.append(self._pass_over(reserved))
            else:
                self._begin(first, demand, hosts)
                if demand.on is None:
                    break
        for head in passed_over:
            heapq.heappush(self._heads, head)

    def _first_in(self, demand: Demand) -> _Waiting | None:
        """Units that were held, killed or reset since they queued leave when they come first."""
        line = self._lines[demand]
        while line:
            first = next(iter(line.values()))
            if first.flow.states[first.unit].status is Status.QUEUED:
                return first
            self._leave(demand)
        return None

    def _leave(self, demand: Demand) -> None:
        key, _ = self._lines[demand].popitem(last=False)
        del self._line_of[key]

    def _close_first_line(self) -> None:
        demand = heapq.heappop(self._heads).demand
        del self._lines[demand]
        self._lines_on[demand.on] -= 1
        if not self._lines_on[demand.on]:
            del self._lines_on[demand.on]

    def _pass_over(self, reserved: Reserved) -> _Head:
        head = heapq.heappop(self._heads)
        self._occupancy.reserve(head.demand, reserved)
        return head

    def _begin(self, waiting: _Waiting, demand: Demand, hosts: tuple[str, ...]) -> None:
        _, flow, unit = waiting
        self._leave(demand)
        with flow.blame():
            readiness.begin(flow, unit, () if hosts == (LOCAL,) else hosts)
            if flow.holds_slots(unit):  # a spent `once` job has failed instead
                self._occupancy.occupy(flow, unit, demand)
            if flow.agenda:
                flow.mark_dirty()
