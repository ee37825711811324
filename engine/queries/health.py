"""What is broken, and Prometheus' metrics."""

from collections.abc import Iterator

from engine.api.views import Health
from engine.core.scheduler import Scheduler
from engine.model.status import ENDED, SUCCESSFUL
from engine.queries.board import is_listed
from engine.queries.plan import next_start
from engine.store.reader import Reader

_HELP = {
    "up": "Whether an engine is serving.",
    "healthy": "Whether `jobnet health` would pass.",
    "frozen": "Whether jobs are kept from starting.",
    "jobs_running": "Jobs that have a process, by host; the empty host is the engine's.",
    "notices_undelivered": "Notices that wait in the outbox.",
    "definition_error": "Whether the jobnet's file is broken or missing.",
    "paused": "Whether the jobnet is paused.",
    "generations_running": "Generations that have one of the max_running places.",
    "generations_queued": "Generations that wait for such a place.",
    "problems": "Generations on the list of problems.",
    "next_start_timestamp_seconds": "The next planned start.",
    "last_succeeded": "Whether the last generation to end ended well.",
    "last_end_timestamp_seconds": "When that was.",
    "last_duration_seconds": "How long it took.",
    "last_success_timestamp_seconds": "The last good end among the ten newest generations.",
}

_Sample = tuple[str, dict[str, str], float]


def health(
    scheduler: Scheduler, reader: Reader, is_up: bool, trouble: list[str], metrics: bool
) -> Health:
    roster, faults = scheduler.roster, list(trouble)
    if not is_up:
        faults.append("no engine is serving")
    elif not scheduler.triggers:
        faults.append("the engine is only that of a `jobnet run`, and fires no schedule")
    for name, entry in roster.entries.items():
        if entry.error:
            faults.append(f"{name}: {entry.error.splitlines()[0]}")
        if roster.lanes[name].monitor:
            faults += (
                f"{name}: {event}: {one.trouble}"
                for event, one in entry.watching.items()
                if one.trouble
            )
    if not metrics:
        return Health(faults=faults, metrics="")
    grouped: dict[str, list[str]] = {name: [] for name in _HELP}
    for name, labels, value in (
        ("up", {}, is_up),
        ("healthy", {}, not faults),
        *_samples(scheduler, reader),
    ):
        pairs = ",".join(f'{key}="{_escaped(text)}"' for key, text in labels.items())
        grouped[name].append(f"jobnet_{name}{f'{{{pairs}}}' if pairs else ''} {round(value, 3)}\n")
    blocks = (
        f"# HELP jobnet_{name} {_HELP[name]}\n# TYPE jobnet_{name} gauge\n{''.join(lines)}"
        for name, lines in grouped.items()
        if lines
    )
    return Health(faults=faults, metrics="".join(blocks))


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


def _samples(scheduler: Scheduler, reader: Reader) -> Iterator[_Sample]:
    roster = scheduler.roster
    yield "frozen", {}, bool(roster.shared.frozen)
    yield "notices_undelivered", {}, reader.count_notices()
    for host in {"", *scheduler.slots.on_host}:
        yield "jobs_running", {"host": host}, len(scheduler.slots.on_host[host])
    for name, entry in roster.entries.items():
        if not is_listed(entry):
            continue
        labels, lane = {"jobnet": name}, roster.lanes[name]
        yield "definition_error", labels, bool(entry.error)
        yield "paused", labels, bool(entry.paused)
        yield "generations_running", labels, len(lane.running)
        yield "generations_queued", labels, len(lane.queued)
        yield "problems", labels, reader.count_problems(name)
        if time := next_start(roster, name):
            yield "next_start_timestamp_seconds", labels, time
        ended = [one for one in reader.last_started(name, 10) if one.root.status in ENDED]
        for last in ended[:1]:
            yield "last_succeeded", labels, last.root.status in SUCCESSFUL
            yield "last_end_timestamp_seconds", labels, last.root.ended or 0
            yield "last_duration_seconds", labels, (last.root.ended or 0) - (last.started or 0)
        for good in [one for one in ended if one.root.status in SUCCESSFUL][:1]:
            yield "last_success_timestamp_seconds", labels, good.root.ended or 0
