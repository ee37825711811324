"""Says what a unit needs in order to start: a slot on a host, and slots of pools.

Beside the pools of the settings there are two private kinds. A nested jobnet with `pools` holds
slots for its whole run, and the units inside it share those. And a fan-out's `max_parallel` is a
pool for its copies. So one queue, with one order, serves all.
"""

from typing import NamedTuple

from engine.core.changes import UnitKey
from engine.core.flow.flow import Flow
from engine.model.unit_state import UnitId
from engine.model.units import Weight


class Pool(NamedTuple):
    """A pool of the settings; or, with an `owner`, one that is private to the units in a jobnet."""

    name: str  # empty for a `max_parallel`
    owner: UnitKey | None = None
    size: Weight = 0  # of a private one


Gate = Pool | str | None
"""Where a unit may have to wait for room: a pool, or the `on` of its demand."""


class Request(NamedTuple):
    pool: Pool
    weight: Weight


class Demand(NamedTuple):
    on: str | None  # None for a unit that is no job, and so needs no host
    requests: tuple[Request, ...] = ()  # a `max_parallel` comes first
    priority: int = 0


def demand_of(flow: Flow, unit: UnitId) -> Demand:
    graph = flow.graph
    job = graph.jobs.get(unit)
    weights = job.pools if job else graph.pooled.get(unit)
    requests = _request_of_copy(flow, unit) if graph.fan_outs else ()
    if weights:
        requests += _requests_of_pools(flow, unit, weights)
    return Demand(job.on if job else None, requests, flow.priority(unit))


def _request_of_copy(flow: Flow, unit: UnitId) -> tuple[Request, ...]:
    parent = flow.graph.parent[unit]
    for_each = flow.graph.fan_outs.get(parent)
    if for_each is None or for_each.max_parallel is None:
        return ()
    return (Request(Pool("", UnitKey(flow.generation.id, parent), for_each.max_parallel), 1),)


def _requests_of_pools(flow: Flow, unit: UnitId, weights: dict[str, Weight]) -> tuple[Request, ...]:
    """A jobnet's `pools` name all that anything inside it does, so the nearest one has them all."""
    pooled = flow.graph.pooled
    holder = next((jobnet for jobnet in flow.graph.ancestors(unit) if jobnet in pooled), None)
    if holder is None:
        return tuple(Request(Pool(name), weight) for name, weight in weights.items())
    owner = UnitKey(flow.generation.id, holder)
    return tuple(
        Request(Pool(name, owner, pooled[holder][name]), weight) for name, weight in weights.items()
    )
