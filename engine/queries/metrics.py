"""The metrics, in Prometheus' text format."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from engine.core.triggers.occupancy import LOCAL
from engine.model.status import SUCCESSFUL
from engine.queries import problems
from engine.queries.board import is_listed
from engine.queries.plan import next_start
from engine.queries.snapshot import Snapshot

_HELP = {
    "up": "Whether an engine is serving.",
    "healthy": "Whether `jobnet health` would pass.",
    "frozen": "Whether jobs are kept from starting.",
    "jobs_running": "Jobs that have a process, by host; the empty host is the engine's.",
    "notices_undelivered": "Notices that wait in the outbox.",
    "engine_problems": "Problems that belong to no jobnet.",
    "definition_error": "Whether the jobnet's file is broken or missing.",
    "paused": "Whether the jobnet is paused.",
    "generations_running": "Generations that have one of the max_running places.",
    "generations_queued": "Generations that wait for such a place.",
    "problems": "The jobnet's entries on the list of problems.",
    "next_start_timestamp_seconds": "The next planned start.",
    "last_succeeded": "Whether the last generation to end ended well.",
    "last_end_timestamp_seconds": "When that was.",
    "last_duration_seconds": "How long it took.",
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
    samples = list(_of_engine(snapshot, is_healthy))
    for name, state in snapshot.registry.jobnets.items():
        if is_listed(state):
            labels = {"jobnet": name}
            samples += (sample._replace(labels=labels) for sample in _of_jobnet(snapshot, name))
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
        yield _Sample("last_duration_seconds", (last.root.ended or 0) - (last.started or 0))
