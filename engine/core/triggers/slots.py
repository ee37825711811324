"""Decides which queued job starts next.

Jobs start in the order of their turns. A job takes all its slots at once or none, so none can
deadlock. While it waits, it reserves a slot in each of its pools, so later jobs cannot starve it.
Jobs with the same demand stand in one line, and only the first of each line is looked at.
"""

import heapq
from collections import OrderedDict, defaultdict
from itertools import count
from typing import NamedTuple

from engine.core.changes import UnitKey
from engine.core.flow import attempts
from engine.core.flow.flow import Flow
from engine.core.triggers.occupancy import LOCAL, Demand, Occupancy, demand_of
from engine.model.status import Status
from engine.model.unit_state import UnitId


class _Waiting(NamedTuple):
    ticket: int
    flow: Flow
    unit: UnitId


class SlotQueue:
    def __init__(self, occupancy: Occupancy) -> None:
        self._occupancy = occupancy
        self._lines: dict[Demand, OrderedDict[UnitKey, _Waiting]] = {}
        self._tickets = count()

    def enqueue(self, flow: Flow, unit: UnitId) -> None:
        """A job that stands in its line already keeps its place."""
        line = self._lines.setdefault(demand_of(flow, unit), OrderedDict())
        key = UnitKey(flow.generation.id, unit)
        ticket = line[key].ticket if key in line else next(self._tickets)
        line[key] = _Waiting(ticket, flow, unit)

    def dispatch(self) -> None:
        """Begin every job that has room, oldest first."""
        if not self._lines:
            return
        reserved: defaultdict[str, int] = defaultdict(int)
        heads: list[tuple[int, Demand]] = []
        for demand in list(self._lines):
            self._offer(heads, demand)
        while heads:
            _, demand = heapq.heappop(heads)
            hosts = self._occupancy.hosts_for(demand.on)
            if hosts is not None and self._pools_have_room(demand, reserved):
                _, first = self._lines[demand].popitem(last=False)
                self._begin(first, hosts)
                self._offer(heads, demand)
            elif self._occupancy.candidates(demand.on):  # or it might hold the pools for ever
                for pool in demand.pools:
                    reserved[pool] += 1

    def _pools_have_room(self, demand: Demand, reserved: defaultdict[str, int]) -> bool:
        return all(self._occupancy.free_in(pool) > reserved[pool] for pool in demand.pools)

    def _begin(self, job: _Waiting, hosts: tuple[str, ...]) -> None:
        with job.flow.blame():
            attempts.begin(job.flow, job.unit, tuple(host for host in hosts if host != LOCAL))
            if job.flow.has_process(job.unit):  # a spent `once` job has failed instead
                self._occupancy.occupy(job.flow, job.unit)

    def _offer(self, heads: list[tuple[int, Demand]], demand: Demand) -> None:
        """Put a line's first job among the heads.

        Jobs that have been held, killed or reset since they queued leave only when they come first.
        """
        line = self._lines[demand]
        while line:
            first = next(iter(line.values()))
            is_queued = first.flow.states[first.unit].status is Status.QUEUED
            if is_queued and demand_of(first.flow, first.unit) == demand:
                heapq.heappush(heads, (first.ticket, demand))
                return
            line.popitem(last=False)
        del self._lines[demand]
