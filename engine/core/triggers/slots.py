"""Decides which queued unit starts next.

Units start by their priority, and equals in the order of their turns. A unit takes all its slots at
once or none, and what it holds is all that it and its contents need of any pool. So nothing can
deadlock. While a unit waits, it reserves the slots that it needs, so that its equals cannot starve
it.

There may be thousands of pools and hosts, and a job's end concerns few of them. So units with the
same demand stand in one line, and each line at a gate that lacks room for it. Only the lines at
*open* gates are looked at. A gate opens when a slot of it is freed, and closes when none of its
lines can pass. One that has room, but only reserved room, also opens whenever a reservation may
have lapsed.
"""

import heapq
from collections import defaultdict

from engine.core.flow import readiness
from engine.core.flow.flow import Flow
from engine.core.triggers.demands import Gate, Pool, demand_of
from engine.core.triggers.lines import Head, Line, Lines
from engine.core.triggers.occupancy import LOCAL, NONE_RESERVED, Occupancy, Reserved
from engine.core.world import World
from engine.model.jobnet import Settings
from engine.model.unit_state import UnitId
from engine.model.units import Weight


class SlotQueue:
    def __init__(self, world: World, occupancy: Occupancy) -> None:
        self._world = world
        self._occupancy = occupancy
        self._lines = Lines()
        self._open: set[Gate] = set()
        self._reserved_room: set[Gate] = set()  # the gates at which a reservation keeps a line back
        self._unreachable = occupancy.unreachable
        self._take_settings(world.settings)
        occupancy.on_freed = self._open_gates_of

    def enqueue(self, flow: Flow, unit: UnitId) -> None:
        demand = demand_of(flow, unit)
        if demand not in self._lines.by_demand:
            self._open.add(demand.on)
        if self._lines.add(flow, unit, demand):
            self.reconsider_reservations()

    # What opens gates.

    def reconsider_reservations(self) -> None:
        """One may have lapsed, as when its unit has left the queue without starting."""
        self._open |= self._reserved_room
        self._reserved_room.clear()

    def _open_gates_of(self, freed: Pool | str) -> None:
        if self._lines.by_demand:
            self._open.add(freed)
            self._open.update(self._workgroups_of.get(freed, ()))

    def _take_settings(self, settings: Settings) -> None:
        self._settings = settings
        self._workgroups_of: defaultdict[Gate, list[str]] = defaultdict(list)  # by host
        self._reserving_workgroups = []
        for name, workgroup in settings.workgroups.items():
            for host in workgroup.hosts:
                self._workgroups_of[host].append(name)
            if workgroup.mode == "all":
                self._reserving_workgroups.append(name)

    def _open_all_if_limits_changed(self) -> None:
        if self._settings is not self._world.settings:
            self._take_settings(self._world.settings)
            self._open.update(self._lines.standing)
        if self._unreachable != self._occupancy.unreachable:
            self._unreachable = self._occupancy.unreachable
            self._open.update(self._lines.standing)

    # Going through the open ones.

    def dispatch(self) -> None:
        """Begin every unit that has room, the most urgent first.

        It returns early after one that is no job, whose contents must first join the queue.
        """
        self._open_all_if_limits_changed()
        if self._reserving_workgroups or self._occupancy.has_nested_holders:
            self.reconsider_reservations()  # with these, nothing tells when one lapses
        turns: list[Head] = []  # a heap, with the next line of each open gate
        for gate in list(self._open):
            self._give_turn(turns, gate, self._lines.standing.first(gate))
        while turns:
            head = heapq.heappop(turns)
            line = self._lines.by_demand[head.demand]
            gate = line.gate
            if not self._has_any_room(gate, head):
                self._open.remove(gate)
                continue
            if self._lines.refresh(line) and self._may_pass(line):
                self._begin(line)
                if head.demand.on is None:
                    break
            self._give_turn(turns, gate, self._lines.standing.after(gate, head))

    def _give_turn(self, turns: list[Head], gate: Gate, head: Head | None) -> None:
        if head:
            heapq.heappush(turns, head)
        else:
            self._open.remove(gate)

    def _has_any_room(self, gate: Gate, head: Head) -> bool:
        """If a gate has not one slot for this line, it has none for those behind it."""
        return self._occupancy.admits(gate, 1) and not self._is_reserved(gate, 1, head)

    def _may_pass(self, line: Line) -> bool:
        """Whether all its gates have room for its first unit. If not, it goes to one that lacks it.

        A gate that is full comes before one that is only reserved, since that opens less often.
        """
        demand = line.head.demand
        needs: tuple[tuple[Gate, Weight], ...] = ((demand.on, 1), *demand.requests)
        for gate, weight in needs:
            if not self._occupancy.admits(gate, weight):
                self._lines.move(line, gate)
                return False
        for gate, weight in needs:
            if self._is_reserved(gate, weight, line.head):
                self._lines.move(line, gate)
                return False
        return True

    def _is_reserved(self, gate: Gate, weight: Weight, head: Head) -> bool:
        """Whether the room that a gate has is kept for earlier lines. That is noted."""
        reserved = self._reserved_at(gate, head)
        if not any(reserved) or self._occupancy.admits(gate, weight, reserved):
            return False
        self._reserved_room.add(gate)
        return True

    def _reserved_at(self, gate: Gate, head: Head) -> Reserved:
        """What the earlier lines keep of a gate. Counting stops when nothing is left of it."""
        if not gate:  # the engine's own machine, or no host at all
            return NONE_RESERVED
        reserved = Reserved({}, {})
        for needed in [gate] if isinstance(gate, Pool) else self._reserving_workgroups:
            for demand in self._lines.ahead_of(head, needed):
                self._occupancy.reserve(demand, reserved)
                if not self._occupancy.admits(gate, 1, reserved):
                    return reserved
        return reserved

    def _begin(self, line: Line) -> None:
        demand = line.head.demand
        hosts = self._occupancy.hosts_for(demand.on, self._reserved_at(demand.on, line.head))
        _, flow, unit = self._lines.take_first(line)
        self._lines.refresh(line)
        with flow.blame():
            readiness.begin(flow, unit, () if hosts == (LOCAL,) else hosts)
            if flow.holds_slots(unit):  # a spent `once` job has failed instead
                self._occupancy.occupy(flow, unit, demand)
            if flow.agenda:
                flow.mark_dirty()
