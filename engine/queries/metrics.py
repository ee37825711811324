"""The metrics, in Prometheus' text format."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from engine.api.views import EngineView, Role
from engine.core.flow.deadlines import START_DEADLINE, deadlines
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.triggers.demands import Demand, Pool, demand_of
from engine.core.triggers.occupancy import LOCAL
from engine.model.problems import ProblemKind
from engine.model.status import SUCCESSFUL, Status
from engine.queries import problems
from engine.queries.plan import next_start
from engine.queries.snapshot import Snapshot, is_listed

_HELP = {
    "up": "Whether an engine is serving.",
    "healthy": "Whether `jobnet health` would pass.",
    "database_up": "Whether the shared database answers this engine.",
    "active": "Whether this engine is the active one.",
    "standbys": "Engines that stand by, as far as this one knows.",
    "engine_role": "The role of each engine that shares the state.",
    "frozen": "Whether jobs are kept from starting.",
    "jobs_running": "Jobs that have a process, by host; the empty host is the engine's.",
    "jobs_queued": "Jobs that wait for a slot, by their `on`; the empty one is the engine's host.",
    "pool_slots": "The size of the pool.",
    "pool_slots_used": "Its slots that are taken.",
    "pool_queued": "Queued units that need slots of it.",
    "problems_by_kind": "Entries on the list of problems.",
    "notices_undelivered": "Notices that wait in the outbox.",
    "engine_problems": "Problems that belong to no jobnet.",
    "definition_error": "Whether the jobnet's file is broken or missing.",
    "paused": "Whether the jobnet is paused.",
    "generations_running": "Generations that have a slot of max_running.",
    "generations_queued": "Generations that wait for such a slot.",
    "problems": "The jobnet's entries on the list of problems.",
    "late_seconds": "How far the most overdue unit that has not ended is past its deadline.",
    "next_start_timestamp_seconds": "The next planned start.",
    "last_succeeded": "Whether the last generation to end ended well.",
    "last_end_timestamp_seconds": "When that was.",
    "last_duration_seconds": "How long it took.",
    "last_late": "Whether it, or a unit in it, missed a deadline.",
    "last_start_delay_seconds": "How long after its planned time it started.",
    "last_success_timestamp_seconds": "When work of the jobnet last ended well, by the ledger.",
}
_RECENT = 10


class _Sample(NamedTuple):
    name: str
    value: float
    labels: dict[str, str] = {}


class _Gauges(Collector):
    def __init__(self, samples: Iterable[_Sample]) -> None:
        self._families = {
            name: GaugeMetricFamily(f"jobnet_{name}", text) for name, text in _HELP.items()
        }
        for name, value, labels in samples:
            self._families[name].add_sample(f"jobnet_{name}", labels, round(value, 3))

    def collect(self) -> list[GaugeMetricFamily]:
        return [family for family in self._families.values() if family.samples]


def metrics(snapshot: Snapshot, is_healthy: bool) -> str:
    samples = [*_of_engine(snapshot, is_healthy), *_of_queues(snapshot), *_of_problems(snapshot)]
    samples += _of_roles(snapshot)
    lateness = _lateness(snapshot)
    for name, state in snapshot.registry.jobnets.items():
        if is_listed(state):
            own = (*_of_jobnet(snapshot, name), _Sample("late_seconds", lateness.get(name, 0)))
            samples += (sample._replace(labels={"jobnet": name}) for sample in own)
    gauges = _Gauges(samples)
    registry = CollectorRegistry()
    registry.register(gauges)
    return _with_plain_numbers(generate_latest(registry).decode(), gauges)


def _with_plain_numbers(text: str, gauges: _Gauges) -> str:
    """The library writes `1.0` and `1.7987e+09`, but scripts look for `jobnet_up 1`."""
    values = (sample.value for family in gauges.collect() for sample in family.samples)
    lines = []
    for line in text.removesuffix("\n").split("\n"):
        if not line.startswith("#"):
            series, _, _ = line.rpartition(" ")
            line = f"{series} {next(values)}"
        lines.append(f"{line}\n")
    return "".join(lines)


def _of_engine(snapshot: Snapshot, is_healthy: bool) -> Iterator[_Sample]:
    yield _Sample("up", snapshot.engine is not None)
    yield _Sample("healthy", is_healthy)
    yield _Sample("frozen", bool(snapshot.registry.engine.frozen))
    yield _Sample("notices_undelivered", snapshot.reader.count_notices())
    yield _Sample("engine_problems", len(problems.of_engine(snapshot)))
    hosts = snapshot.occupancy.hosts
    for host in sorted({LOCAL, *hosts}):
        yield _Sample("jobs_running", len(hosts[host]), {"host": host})


def _of_roles(snapshot: Snapshot) -> Iterator[_Sample]:
    """An engine that is alone has none."""
    own = snapshot.engine
    if own is None or not own.engines:
        return
    yield _Sample("database_up", own.has_database)
    yield _Sample("active", EngineView(own.name, Role.ACTIVE) in own.engines)
    yield _Sample("standbys", sum(engine.role is Role.STANDBY for engine in own.engines))
    for engine in own.engines:
        yield _Sample("engine_role", 1, {"engine": engine.name, "role": engine.role.value})


def _of_queues(snapshot: Snapshot) -> Iterator[_Sample]:
    """Each host and pool of the settings has a series, so that an empty queue shows as 0."""
    settings = snapshot.registry.world.settings
    destinations = (LOCAL, *settings.hosts, *settings.workgroups, *settings.clusters)
    jobs = Counter(dict.fromkeys(destinations, 0))
    wanting: Counter[Pool] = Counter()
    for demand in _queued_demands(snapshot):
        wanting.update(request.pool for request in demand.requests)
        if demand.on is not None:
            jobs[demand.on] += 1
    for on, count in sorted(jobs.items()):
        yield _Sample("jobs_queued", count, {"on": on})
    for name, size in sorted(settings.pools.items()):
        pool = Pool(name)
        labels = {"pool": name}
        yield _Sample("pool_slots", size, labels)
        yield _Sample("pool_slots_used", size - snapshot.occupancy.free_in(pool), labels)
        yield _Sample("pool_queued", wanting[pool], labels)


def _queued_demands(snapshot: Snapshot) -> Iterator[Demand]:
    for flow in snapshot.registry.flows.values():
        for unit, state in flow.states.items():
            # A root that is queued waits for `max_running`, and counts as a generation.
            if state.status is Status.QUEUED and unit != ROOT:
                yield demand_of(flow, unit)


def _of_problems(snapshot: Snapshot) -> Iterator[_Sample]:
    """As on the list, a generation with several problems counts under the most urgent."""
    counts = Counter(snapshot.reader.count_problems_by_kind())
    counts.update(problem.kind for problem in problems.standalone(snapshot))
    for kind in ProblemKind:
        yield _Sample("problems_by_kind", counts[kind], {"kind": kind.value})


def _lateness(snapshot: Snapshot) -> dict[str, float]:
    """In seconds, for each jobnet that has an overdue unit."""
    lateness: dict[str, float] = {}
    for flow in snapshot.registry.flows.values():
        name = flow.generation.jobnet
        for deadline in _unmet_deadlines(flow):
            lateness[name] = max(lateness.get(name, 0), snapshot.now - deadline)
    return lateness


def _unmet_deadlines(flow: Flow) -> Iterator[float]:
    """Those that the rules have flagged as missed, and whose start or end has still not come."""
    if not flow.root.punctuality.late:
        return
    for unit in flow.graph.with_deadline:
        state = flow.states[unit]
        for key, deadline in deadlines(flow, unit).items():
            has_come = flow.has_ended(unit) or (key == START_DEADLINE and state.started is not None)
            if key in state.punctuality.late and not has_come:
                yield deadline


def _of_jobnet(snapshot: Snapshot, name: str) -> Iterator[_Sample]:
    state = snapshot.registry.jobnets[name]
    queue = snapshot.registry.queues[name]
    reader = snapshot.reader
    yield _Sample("definition_error", bool(state.error))
    yield _Sample("paused", bool(state.paused))
    yield _Sample("generations_running", len(queue.running))
    yield _Sample("generations_queued", queue.backlog)
    yield _Sample("problems", reader.count_problems(name) + len(problems.of_jobnet(snapshot, name)))
    if time := next_start(snapshot.registry, name):
        yield _Sample("next_start_timestamp_seconds", time)
    if time := reader.last_success(name):
        yield _Sample("last_success_timestamp_seconds", time)
    ended = [
        generation for generation in reader.last_started(name, _RECENT) if generation.has_ended
    ]
    if ended:
        last = ended[0]
        yield _Sample("last_succeeded", last.root.status in SUCCESSFUL)
        yield _Sample("last_end_timestamp_seconds", last.root.ended or 0)
        yield _Sample("last_duration_seconds", last.took)
        yield _Sample("last_late", bool(last.root.punctuality.late))
        yield _Sample("last_start_delay_seconds", max(0, (last.started or 0) - last.planned))
