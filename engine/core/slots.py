"""Which queued job starts next, and where.

Jobs start in the order of their turns. One takes all its places at once or none, so none can
deadlock; while it waits it reserves a place in each of its pools, so none can starve it.
"""

import heapq
from collections import Counter, OrderedDict, defaultdict
from itertools import count, islice
from typing import NamedTuple

from engine.core import attempts
from engine.core.flow import Flow
from engine.core.world import World
from engine.model.jobnet import Workgroup
from engine.model.status import Status
from engine.model.units import Job

_LOCAL = ""
_AVOID_FOR = 15.0  # seconds for which a workgroup passes over a member that could not be reached

_Place = tuple[int, int]  # generation id and unit


class _Demand(NamedTuple):
    on: str
    pools: tuple[str, ...]


def _demand(flow: Flow, i: int) -> _Demand:
    job = flow.graph.units[i].kind
    assert isinstance(job, Job)
    return _Demand(job.on, job.pools)


class Slots:
    def __init__(self, world: World) -> None:
        self._world = world
        self._queues: dict[_Demand, OrderedDict[_Place, tuple[int, Flow]]] = {}
        self._tickets = count()
        self.on_host: defaultdict[str, dict[_Place, Flow]] = defaultdict(dict)
        self.in_pool: defaultdict[str, dict[_Place, Flow]] = defaultdict(dict)
        self._unreachable: dict[str, tuple[float, str]] = {}
        self._last_used: dict[str, int] = {}

    def enqueue(self, flow: Flow, i: int) -> None:
        queue, place = (
            self._queues.setdefault(_demand(flow, i), OrderedDict()),
            (flow.generation.id, i),
        )
        queue[place] = (queue[place][0] if place in queue else next(self._tickets), flow)

    def occupy(self, flow: Flow, i: int) -> None:
        process, place = flow.states[i].process, (flow.generation.id, i)
        assert process
        for host in process.hosts or (_LOCAL,):
            self.on_host[host][place] = flow
            self._last_used[host] = next(self._tickets)
        for pool in _demand(flow, i).pools:
            self.in_pool[pool][place] = flow

    def vacate(self, flow: Flow, i: int) -> None:
        for holders in (*self.on_host.values(), *self.in_pool.values()):
            holders.pop((flow.generation.id, i), None)

    def avoid(self, hosts: tuple[str, ...], reason: str) -> None:
        self._unreachable.update(dict.fromkeys(hosts, (self._world.now + _AVOID_FOR, reason)))

    def retry_hosts(self) -> None:
        self._unreachable = {
            host: why for host, why in self._unreachable.items() if why[0] > self._world.now
        }

    def dispatch(self) -> None:
        reserved: Counter[str] = Counter()
        heads = [(head[0], demand) for demand in list(self._queues) if (head := self._head(demand))]
        heapq.heapify(heads)
        while heads:
            _, demand = heapq.heappop(heads)
            hosts = self._place(demand.on)
            if hosts is None or any(self._free(pool) <= reserved[pool] for pool in demand.pools):
                if self._candidates(demand.on):
                    reserved.update(demand.pools)
                continue
            (_, i), (_, flow) = self._queues[demand].popitem(last=False)
            attempts.begin(flow, i, tuple(filter(None, hosts)))
            self.occupy(flow, i)
            if head := self._head(demand):
                heapq.heappush(heads, (head[0], demand))

    def _head(self, demand: _Demand) -> tuple[int, Flow] | None:
        """Jobs that have been held, killed or reset since they queued leave only when they come first."""
        queue = self._queues[demand]
        while queue:
            (_, i), head = next(iter(queue.items()))
            if head[1].states[i].status is Status.QUEUED and _demand(head[1], i) == demand:
                return head
            queue.popitem(last=False)
        del self._queues[demand]
        return None

    def _free(self, pool: str) -> int:
        return self._world.settings.pools.get(pool, 1) - len(self.in_pool[pool])

    def _has_room(self, host: str) -> bool:
        settings = self._world.settings
        if host == _LOCAL:
            return len(self.on_host[host]) < settings.max_jobs
        return host not in settings.hosts or len(self.on_host[host]) < settings.hosts[host].max_jobs

    def _candidates(self, on: str) -> list[str]:
        group = self._world.settings.workgroups.get(on)
        if group is None:
            return [on]
        if group.mode == "none":
            return []
        return [
            host for host in group.hosts if group.mode == "all" or host not in self._unreachable
        ]

    def _place(self, on: str) -> tuple[str, ...] | None:
        candidates = self._candidates(on)
        group = self._world.settings.workgroups.get(on) or Workgroup((on,), "first")
        if group.mode == "first":
            candidates = candidates[:1]
        free = [host for host in candidates if self._has_room(host)]
        if not free or (group.mode == "all" and free != candidates):
            return None
        if group.mode == "round_robin":
            return (min(free, key=lambda host: self._last_used.get(host, -1)),)
        if group.mode == "least_busy":
            return (
                min(
                    free,
                    key=lambda host: (len(self.on_host[host]) + 1) / group.weights.get(host, 1),
                ),
            )
        return tuple(free)

    def obstacle(self, flow: Flow, i: int) -> tuple[str, list[tuple[Flow, int]]]:
        """What keeps a queued job from starting, and some of the jobs that have the places."""
        demand, settings = _demand(flow, i), self._world.settings
        for pool in demand.pools:
            if self._free(pool) <= 0:
                return f"pool {pool} is full", _some(self.in_pool[pool])
        candidates = self._candidates(demand.on)
        if not candidates:
            causes = [
                self._unreachable[h][1]
                for h in settings.workgroups[demand.on].hosts
                if h in self._unreachable
            ]
            cause = f"no member can be reached ({causes[0]})" if causes else "its mode is none"
            return f"workgroup {demand.on} takes no jobs: {cause}", []
        if self._place(demand.on) is None:
            full = next(host for host in candidates if not self._has_room(host))
            limit = settings.hosts[full].max_jobs if full else settings.max_jobs
            return f"{f'{full}: ' if full else ''}max_jobs ({limit}) is reached", _some(
                self.on_host[full]
            )
        return (
            f"an earlier job waits for pool {', '.join(demand.pools)}" if demand.pools else "",
            [],
        )


def _some(holders: dict[_Place, Flow]) -> list[tuple[Flow, int]]:
    return [(flow, i) for (_, i), flow in islice(holders.items(), 3)]
