"""Knows which jobs hold the slots of each host and pool, and so where another job could run."""

from collections import defaultdict
from itertools import count, islice
from typing import NamedTuple

from engine.core.changes import UnitKey
from engine.core.flow.flow import Flow
from engine.core.world import World
from engine.model.jobnet import Workgroup
from engine.model.reasons import NO_REASON, Because, Reason
from engine.model.unit_state import UnitId

LOCAL = ""  # in place of a host's name, for the engine's own machine
_AVOID_FOR = 15.0  # seconds for which a workgroup passes over a member that could not be reached
_HOLDERS_SHOWN = 3


class Demand(NamedTuple):
    """What a job needs in order to start."""

    on: str
    pools: tuple[str, ...]


class Holder(NamedTuple):
    flow: Flow
    unit: UnitId


class Unreachable(NamedTuple):
    until: float
    cause: str


class Slots:
    """The jobs that hold the slots of one host or pool."""

    def __init__(self) -> None:
        self.holders: dict[UnitKey, Holder] = {}
        self.last_taken = -1  # a serial number
        self.last_freed = 0.0

    def __len__(self) -> int:
        return len(self.holders)


class Obstacle(NamedTuple):
    """What keeps a queued job from starting."""

    reason: Reason
    slots: Slots | None = None  # those that it lacks

    def some_holders(self) -> list[Holder]:
        return list(islice(self.slots.holders.values(), _HOLDERS_SHOWN)) if self.slots else []


def demand_of(flow: Flow, unit: UnitId) -> Demand:
    job = flow.graph.jobs[unit]
    return Demand(job.on, job.pools)


class Occupancy:
    def __init__(self, world: World) -> None:
        self._world = world
        self.hosts: defaultdict[str, Slots] = defaultdict(Slots)
        self.pools: defaultdict[str, Slots] = defaultdict(Slots)
        self.unreachable: dict[str, Unreachable] = {}
        self._held: dict[UnitKey, list[Slots]] = {}
        self._serials = count()

    def occupy(self, flow: Flow, unit: UnitId) -> None:
        process = flow.states[unit].attempts.process
        assert process
        key = UnitKey(flow.generation.id, unit)
        held = [self.hosts[host] for host in process.hosts or (LOCAL,)]
        held += (self.pools[pool] for pool in flow.graph.jobs[unit].pools)
        for slots in held:
            slots.holders[key] = Holder(flow, unit)
            slots.last_taken = next(self._serials)
        self._held[key] = held

    def vacate(self, key: UnitKey) -> None:
        for slots in self._held.pop(key, ()):
            slots.holders.pop(key, None)
            slots.last_freed = self._world.now

    def avoid(self, hosts: tuple[str, ...], cause: str) -> None:
        verdict = Unreachable(self._world.now + _AVOID_FOR, cause)
        self.unreachable = self.unreachable | dict.fromkeys(hosts, verdict)

    def try_hosts_again(self) -> None:
        now = self._world.now
        self.unreachable = {host: why for host, why in self.unreachable.items() if why.until > now}

    def free_in(self, pool: str) -> int:
        return self._world.settings.pools.get(pool, 1) - len(self.pools[pool])

    def _limit(self, host: str) -> int | None:
        """A cluster has none: it has a queue of its own."""
        settings = self._world.settings
        if host == LOCAL:
            return settings.max_jobs
        return settings.hosts[host].max_jobs if host in settings.hosts else None

    def _has_room(self, host: str) -> bool:
        limit = self._limit(host)
        return limit is None or len(self.hosts[host]) < limit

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

    def hosts_for(self, on: str) -> tuple[str, ...] | None:
        """Where a job would run if it started now; None if there is no room."""
        candidates = self.candidates(on)
        free = [host for host in candidates if self._has_room(host)]
        group = self._world.settings.workgroups.get(on)
        if not free:
            return None
        if group is None or group.mode in ("all", "first"):
            return tuple(free) if free == candidates else None
        if group.mode == "round_robin":
            return (min(free, key=lambda host: self.hosts[host].last_taken),)
        return (min(free, key=lambda host: self._load_with_one_more(group, host)),)

    def _load_with_one_more(self, group: Workgroup, host: str) -> float:
        return (len(self.hosts[host]) + 1) / group.weights.get(host, 1)

    def obstacle(self, demand: Demand) -> Obstacle:
        for pool in demand.pools:
            if self.free_in(pool) <= 0:
                return Obstacle(Because.POOL_FULL(pool=pool), self.pools[pool])
        candidates = self.candidates(demand.on)
        if not candidates:
            return Obstacle(self._why_no_member(demand.on))
        if self.hosts_for(demand.on) is None:
            full = next(host for host in candidates if not self._has_room(host))
            reason = Because.MAX_JOBS(limit=self._limit(full) or 0)
            if full != LOCAL:
                reason = Because.EXPLAINED(what=full, detail=reason)
            return Obstacle(reason, self.hosts[full])
        if demand.pools:
            reason = Because.POOL_RESERVED(pools=", ".join(demand.pools))
            return Obstacle(reason)
        return Obstacle(NO_REASON)

    def _why_no_member(self, workgroup: str) -> Reason:
        for host in self._world.settings.workgroups[workgroup].hosts:
            if host in self.unreachable:
                cause = self.unreachable[host].cause
                return Because.WORKGROUP_UNREACHED(workgroup=workgroup, cause=cause)
        return Because.WORKGROUP_OFF(workgroup=workgroup)
