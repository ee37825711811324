"""`wait_event`: the events that this engine has stored. The cursor is a position among them."""

from typing import Protocol

import trio

from engine.model.events import Event, Events, Occurrence, Sighting
from engine.model.patterns import compile_pattern
from engine.model.variables import expand
from engine.monitors.context import MonitorContext
from engine.schedules.clock import iso

_AT_ONCE = 200
_GATHERING = 0.02  # so that the events of a flood share their commits


class StoredEvents(Protocol):
    """Reads the events that are committed. Each has a position, and later ones have higher ones."""

    def events_after(self, position: int, count: int) -> list[tuple[int, Event]]:
        """The next so many events with their positions, oldest first."""

    def event_position(self, time: float) -> int:
        """The position just before the first event at or after that time."""

    def last_pruned_event(self) -> int:
        """The position of the newest event that has been removed for its age, or 0."""


class EventFeed:
    def __init__(self, stored: StoredEvents) -> None:
        self.stored = stored
        self.grown = trio.Event()

    def wake(self) -> None:
        self.grown.set()
        self.grown = trio.Event()


async def monitor_events(source: Events, context: MonitorContext, feed: EventFeed) -> None:
    log = feed.stored
    ids = {expand(one, context.variables) for one in source.ids}
    hosts = {expand(one, context.variables).lower() for one in source.hosts}

    def fits(event: Event) -> bool:
        return (
            (not ids or event.id in ids)
            and (not hosts or event.host.lower() in hosts)
            and (not source.severities or event.severity in source.severities)
            and compile_pattern(source.message).search(
                event.message.encode(errors="replace").decode()
            )
            is not None
        )

    position = reported = context.cursor
    if position is None:
        position = reported = log.event_position(context.since - source.lookback)
        await context.report(Sighting(position))
    elif position < (pruned := log.last_pruned_event()):
        position = pruned
        await context.report(
            Sighting(position, gap="events were pruned before they were looked at")
        )
    while True:
        rows = log.events_after(position, _AT_ONCE)
        if not rows:
            await feed.grown.wait()
            continue
        position = rows[-1][0]
        occurrences = tuple(
            Occurrence(event.time, _information(event)) for _, event in rows if fits(event)
        )
        # Events that do not fit can be looked at again, so they need no commit each.
        if occurrences or context.repeats or position - reported >= _AT_ONCE:
            reported = position
            await context.report(Sighting(position, occurrences))
            await trio.sleep(_GATHERING)


def _information(event: Event) -> dict[str, str]:
    own = {"id": event.id, "host": event.host, "severity": event.severity, "message": event.message}
    return event.attributes | own | {"time": iso(event.time, "")}
