"""`wait_event`: the events that this engine has stored. The cursor is a position among them."""

from collections.abc import Awaitable, Callable
from typing import Protocol

import trio

from engine.model.events import Event, Events, Occurrence, Sighting
from engine.model.patterns import compile_pattern
from engine.model.variables import expand
from engine.monitors.interface import Lookout
from engine.schedules.clock import iso

_AT_ONCE = 200
_GATHERING = 0.02  # so that the events of a flood share their commits


class EventLog(Protocol):
    def events_after(self, position: int, count: int) -> list[tuple[int, Event]]: ...
    def event_position(self, time: float) -> int: ...
    def mark(self, name: str) -> int | None: ...


async def watch(
    source: Events, lookout: Lookout, log: EventLog, next_event: Callable[[], Awaitable[None]]
) -> None:
    ids = {expand(one, lookout.variables) for one in source.ids}
    hosts = {expand(one, lookout.variables).lower() for one in source.hosts}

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

    position = reported = lookout.cursor
    if position is None:
        position = reported = log.event_position(lookout.since - source.lookback)
        await lookout.report(Sighting(position))
    elif position < (pruned := log.mark("events pruned") or 0):
        position = pruned
        await lookout.report(
            Sighting(position, gap="events were pruned before they were looked at")
        )
    while True:
        rows = log.events_after(position, _AT_ONCE)
        if not rows:
            await next_event()
            continue
        position = rows[-1][0]
        occurrences = tuple(
            Occurrence(event.time, _information(event)) for _, event in rows if fits(event)
        )
        # Events that do not fit can be looked at again, so they need no commit each.
        if occurrences or lookout.repeats or position - reported >= _AT_ONCE:
            reported = position
            await lookout.report(Sighting(position, occurrences))
            await trio.sleep(_GATHERING)


def _information(event: Event) -> dict[str, str]:
    own = {"id": event.id, "host": event.host, "severity": event.severity, "message": event.message}
    return event.attributes | own | {"time": iso(event.time, "")}
