"""The monitor of `wait_journal`."""

import time

import trio

from engine.model.events import Journal, Occurrence, Sighting
from engine.monitors.agent import file_probe
from engine.monitors.context import MonitorContext, Trouble
from engine.monitors.journal import journalctl
from engine.monitors.journal.reader import Batch, JournalReader
from engine.monitors.journal.records import occurrence_of
from engine.monitors.threads import in_thread

_QUIET_REPORTS = 5.0  # records that do not fit can be read again, so they need no commit each
_SHORTEST_PAUSE = 0.25  # each reading of new records costs a process


async def monitor_journal(source: Journal, context: MonitorContext) -> None:
    directory = context.path(source.directory) if source.directory else ""
    written = source.directory.text if source.directory else ""
    reader = JournalReader(directory, written, context.cursor, context.since, context.machine)
    last: Sighting | None = None
    reported_at = 0.0
    with context.notifier.subscribe() as subscription:
        while True:
            try:
                subscription.listen(await in_thread(_folders_to_listen_to, directory))
                batch = await in_thread(reader.read)
            except Trouble as trouble:
                batch = Batch([], trouble=str(trouble))
            occurrences = await _occurrences(source, batch)
            sighting = Sighting(reader.as_cursor(), occurrences, batch.trouble, batch.gap)
            if _is_worth_a_commit(sighting, last, time.monotonic() - reported_at):
                last = sighting
                reported_at = time.monotonic()
                await context.report(sighting)
            if not batch.has_more:
                await trio.sleep(min(_SHORTEST_PAUSE, context.interval or _SHORTEST_PAUSE))
                await subscription.wait(context.interval or context.notifier.rescan_period())


def _folders_to_listen_to(directory: str) -> list[str]:
    return [file_probe.nearest_folder(folder) for folder in journalctl.folders_of(directory)]


async def _occurrences(source: Journal, batch: Batch) -> tuple[Occurrence, ...]:
    def match_all() -> tuple[Occurrence, ...]:
        found = (occurrence_of(source, record) for record in batch.records)
        return tuple(occurrence for occurrence in found if occurrence)

    # If no thread can be had, the monitor is started again from its stored cursor.
    return await in_thread(match_all) if batch.records else ()


def _is_worth_a_commit(sighting: Sighting, last: Sighting | None, since_last: float) -> bool:
    if last is None or sighting.occurrences or sighting.gap or sighting.trouble != last.trouble:
        return True
    return sighting.cursor != last.cursor and since_last > _QUIET_REPORTS
