"""Knows which units hold the slots of each host and pool, and so whether another could start."""

from collections import defaultdict
from collections.abc import Callable
from itertools import count, islice
from typing import NamedTuple

from engine.core.changes import UnitKey
from engine.core.flow.flow import Flow
from engine.core.flow.subtree import common
from engine.core.triggers.demands import Demand, Gate, Pool, Request, demand_of
from engine.core.world import World
from engine.model.events import Interval
from engine.model.jobnet import Workgroup
from engine.model.reasons import NO_REASON, Because, Reason
from engine.model.unit_state import UnitId
from engine.model.units import ALL, Weight

LOCAL = ""  # in place of a host's name, for the engine's own machine
_AVOID_FOR = 15.0  # seconds for which a workgroup passes over a member that could not be reached
_HOLDERS_SHOWN = 3


class Holder(NamedTuple):
    flow: Flow
    unit: UnitId


class Unreachable(NamedTuple):
    until: float
    cause: str


class Reserved(NamedTuple):
    """The slots that are kept for units which are ahead in the queue, and cannot start yet."""

    hosts: dict[str, int]
    pools: dict[Pool, int]


NONE_RESERVED = Reserved({}, {})


class Slots:
    """The units that hold the slots of one host or pool."""

    def __init__(self) -> None:
        self.holders: dict[UnitKey, Holder] = {}
        self.taken = 0  # by those with a number for a weight
        self.exclusive = 0  # how many have it all
        self.last_taken = -1  # a serial number
        self.last_freed = 0.0

    def __len__(self) -> int:
        return len(self.holders)

    def count(self, weight: Weight, step: int) -> None:
        if weight == ALL:
            self.exclusive += step
        else:
            self.taken += weight * step


class Obstacle(NamedTuple):
    """What keeps a queued unit from starting."""

    reason: Reason
    slots: Slots | None = None  # those that it lacks

    def some_holders(self) -> list[Holder]:
        return list(islice(self.slots.holders.values(), _HOLDERS_SHOWN)) if self.slots else []


class Occupancy:
    def __init__(self, world: World) -> None:
        self._world = world
        self.hosts: defaultdict[str, Slots] = defaultdict(Slots)
        self.pools: defaultdict[Pool, Slots] = defaultdict(Slots)
        self.unreachable: dict[str, Unreachable] = {}
        self.on_freed: Callable[[Pool | str], None] = lambda _: None  # hears of each pool and host
        self._held: dict[UnitKey, tuple[tuple[str, ...], tuple[Request, ...]]] = {}
        self._nested: set[UnitKey] = set()  # the holders that are no jobs, or have a private pool
        self._serials = count()

    @property
    def has_nested_holders(self) -> bool:
        """Such a holder can make `reserve` keep nothing for a unit that it kept slots for."""
        return bool(self._nested)

    def follow(self, flow: Flow, unit: UnitId) -> None:
        """Bring what a unit holds in line with its state."""
        key = UnitKey(flow.generation.id, unit)
        if not flow.holds_slots(unit):
            self.vacate(key)
        elif key not in self._held:
            self.occupy(flow, unit, demand_of(flow, unit))

    def occupy(self, flow: Flow, unit: UnitId, demand: Demand) -> None:
        key = UnitKey(flow.generation.id, unit)
        holder = Holder(flow, unit)
        process = flow.states[unit].attempts.process
        hosts = (process.hosts or (LOCAL,)) if process else ()
        for host in hosts:
            self.hosts[host].holders[key] = holder
            self.hosts[host].last_taken = next(self._serials)
        for pool, weight in demand.requests:
            self.pools[pool].holders[key] = holder
            self.pools[pool].count(weight, +1)
        self._held[key] = (hosts, demand.requests)
        if demand.on is None or any(request.pool.owner for request in demand.requests):
            self._nested.add(key)

    def vacate(self, key: UnitKey) -> None:
        hosts, requests = self._held.pop(key, ((), ()))
        self._nested.discard(key)
        for host in hosts:
            del self.hosts[host].holders[key]
            self.hosts[host].last_freed = self._world.now
            self.on_freed(host)
        for pool, weight in requests:
            slots = self.pools[pool]
            del slots.holders[key]
            slots.count(weight, -1)
            slots.last_freed = self._world.now
            self.on_freed(pool)
            if pool.owner and not slots.holders:
                del self.pools[pool]

    def avoid(self, hosts: tuple[str, ...], cause: str) -> None:
        verdict = Unreachable(self._world.now + _AVOID_FOR, cause)
        self.unreachable = self.unreachable | dict.fromkeys(hosts, verdict)

    def try_hosts_again(self) -> None:
        now = self._world.now
        self.unreachable = {host: why for host, why in self.unreachable.items() if why.until > now}

    def admits(self, gate: Gate, weight: Weight, reserved: Reserved = NONE_RESERVED) -> bool:
        """Whether a pool has room for this weight, or a host or workgroup for one more job."""
        if isinstance(gate, Pool):
            return self._fits(Request(gate, weight), reserved)
        if gate is None:
            return True
        if gate not in self._world.settings.workgroups:
            return self._has_room(gate, reserved)
        candidates = self.candidates(gate)
        have_room = (self._has_room(host, reserved) for host in candidates)
        if self._needs_every_member(gate):
            return bool(candidates) and all(have_room)
        return any(have_room)

    # Pools.

    def size_of(self, pool: Pool) -> int:
        """A jobnet's share has no more than the pool, which an edit may have made smaller."""
        if not pool.name:
            assert pool.size != ALL
            return pool.size
        whole = self._world.settings.pools.get(pool.name, 1)
        return whole if pool.owner is None or pool.size == ALL else min(pool.size, whole)

    def _wanted(self, request: Request) -> int:
        size = self.size_of(request.pool)
        return size if request.weight == ALL else min(request.weight, size)

    def free_in(self, pool: Pool) -> int:
        slots = self.pools.get(pool)
        if slots is None:
            return self.size_of(pool)
        return 0 if slots.exclusive else self.size_of(pool) - slots.taken

    def _fits(self, request: Request, reserved: Reserved = NONE_RESERVED) -> bool:
        free = self.free_in(request.pool) - reserved.pools.get(request.pool, 0)
        return free >= self._wanted(request)

    def reserve(self, demand: Demand, reserved: Reserved) -> None:
        """Keep slots for a unit that cannot start yet, unless it might keep them for ever."""
        candidates = [] if demand.on is None else self.candidates(demand.on)
        if demand.on is not None and not candidates:
            return
        lacking = [request.pool for request in demand.requests if not self._fits(request)]
        if any(not pool.name or self._is_held_by_a_waiter(pool) for pool in lacking):
            return
        for request in demand.requests:
            so_far = reserved.pools.get(request.pool, 0)
            reserved.pools[request.pool] = so_far + self._wanted(request)
        if len(candidates) > 1 and not lacking and self._needs_every_member(demand.on):
            for host in candidates:
                reserved.hosts[host] = reserved.hosts.get(host, 0) + 1

    def _is_held_by_a_waiter(self, pool: Pool) -> bool:
        """Such a jobnet may wait for the very job that a reservation would keep back."""
        return any(_waits_for_others(holder) for holder in self.pools[pool].holders.values())

    # Hosts.

    def _needs_every_member(self, on: str | None) -> bool:
        group = self._world.settings.workgroups.get(on or "")
        return group is not None and group.mode == "all"

    def _limit(self, host: str) -> int | None:
        """A cluster has none: it has a queue of its own."""
        settings = self._world.settings
        if host == LOCAL:
            return settings.max_jobs
        return settings.hosts[host].max_jobs if host in settings.hosts else None

    def _has_room(self, host: str, reserved: Reserved = NONE_RESERVED) -> bool:
        limit = self._limit(host)
        return limit is None or len(self.hosts[host].holders) + reserved.hosts.get(host, 0) < limit

    def candidates(self, on: str) -> list[str]:
        """The hosts that a job may be given now, whether or not they have room."""
        group = self._world.settings.workgroups.get(on)
        if group is None:
            return [on]
        if group.mode == "none":
            return []
        if group.mode == "all":
            return list(group.hosts)
        reachable = [host for host in group.hosts if host not in self.unreachable]
        return reachable[:1] if group.mode == "first" else reachable

    def hosts_for(self, on: str | None, reserved: Reserved) -> tuple[str, ...]:
        """Where a unit runs if it starts now. There must be room for it."""
        if on is None:
            return ()
        group = self._world.settings.workgroups.get(on)
        if group is None:
            return (on,)
        free = [host for host in self.candidates(on) if self._has_room(host, reserved)]
        if group.mode in ("all", "first"):
            return tuple(free)
        if group.mode == "round_robin":
            return (min(free, key=lambda host: self.hosts[host].last_taken),)
        return (min(free, key=lambda host: self._load_with_one_more(group, host)),)

    def _load_with_one_more(self, group: Workgroup, host: str) -> float:
        return (len(self.hosts[host]) + 1) / group.weights.get(host, 1)

    # Why a unit is still queued.

    def obstacle(self, demand: Demand) -> Obstacle:
        for request in demand.requests:
            if not self._fits(request):
                return Obstacle(self._why_no_room(request), self.pools[request.pool])
        if demand.on is not None and not self.admits(demand.on, 1):
            return self._obstacle_on_hosts(demand.on)
        if names := [request.pool.name for request in demand.requests if request.pool.name]:
            return Obstacle(Because.POOL_RESERVED(pools=", ".join(names)))
        return Obstacle(NO_REASON)

    def _why_no_room(self, request: Request) -> Reason:
        pool = request.pool
        free = self.free_in(pool)
        if not pool.name:
            return Because.MAX_PARALLEL(limit=self.size_of(pool))
        if request.weight == ALL:
            return Because.POOL_NOT_EMPTY(pool=pool.name)
        if free > 0:
            return Because.POOL_SHORT(wanted=self._wanted(request), pool=pool.name, free=free)
        return Because.POOL_FULL(pool=pool.name)

    def _obstacle_on_hosts(self, on: str) -> Obstacle:
        candidates = self.candidates(on)
        if not candidates:
            return Obstacle(self._why_no_member(on))
        full = next(host for host in candidates if not self._has_room(host))
        reason = Because.MAX_JOBS(limit=self._limit(full) or 0)
        if full != LOCAL:
            reason = Because.EXPLAINED(what=full, detail=reason)
        return Obstacle(reason, self.hosts[full])

    def _why_no_member(self, workgroup: str) -> Reason:
        for host in self._world.settings.workgroups[workgroup].hosts:
            if host in self.unreachable:
                cause = self.unreachable[host].cause
                return Because.WORKGROUP_UNREACHED(workgroup=workgroup, cause=cause)
        return Because.WORKGROUP_OFF(workgroup=workgroup)


def _waits_for_others(holder: Holder) -> bool:
    """Whether it is a jobnet in which something waits for an event, or for a person."""
    flow, jobnet = holder
    graph = flow.graph
    if not graph.is_jobnet(jobnet):
        return False
    inside = graph.inside(jobnet)
    for unit in common(inside, graph.event_jobs):
        if flow.is_running(unit) and not isinstance(graph.event_jobs[unit].source, Interval):
            return True
    return any(map(flow.is_running, common(inside, graph.approvals)))
