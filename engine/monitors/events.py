"""The monitor of `wait_event`. Its cursor is a position among the events that the engine stores.

A monitor that is behind reads the store itself. Once it has caught up it waits at the feed, which
reads each new event once and hands it only to those who wait for its id. So an event that nobody
wants costs the same with thousands of monitors as with one, and makes none of them store a cursor.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Protocol

import trio

from engine.model.codec import digest
from engine.model.events import Event, Events, Occurrence, Sighting
from engine.model.patterns import compile_pattern
from engine.model.variables import expand
from engine.monitors.context import MonitorContext
from engine.schedules.clock import iso

_BATCH = 200
_GATHERING = 0.02  # so that the events of a flood share their commits
# A cursor that only unwanted events have passed is stored this often, to stay ahead of pruning.
_QUIET_REPORTS = 3600.0
_ANY_ID = None

Rows = list[tuple[int, Event]]


class StoredEvents(Protocol):
    """Reads the events that are committed. Each has a position, and later ones have higher ones."""

    def events_after(self, position: int, count: int) -> Rows:
        """The next so many events with their positions, oldest first."""

    def event_position(self, time: float) -> int:
        """The position just before the first event at or after that time."""

    def last_pruned_event(self) -> int:
        """The position of the newest event that has been removed for its age, or 0."""


@dataclass(eq=False)
class _Waiter:
    ids: set[str | None]
    position: int
    rows: Rows = field(default_factory=list)
    is_served: trio.Event = field(default_factory=trio.Event)


class EventFeed:
    """Hands new events to the monitors that have caught up."""

    def __init__(self, stored: StoredEvents) -> None:
        self.stored = stored
        self._waiters: defaultdict[str | None, set[_Waiter]] = defaultdict(set)
        self._position = 0  # no waiter has an event to get up to here

    async def read(self, ids: set[str], position: int, patience: float) -> tuple[Rows, int]:
        """Return events that may be wanted, and the position up to which there are no others."""
        rows = self.stored.events_after(position, _BATCH)
        if rows:
            last_position, _ = rows[-1]
            return rows, last_position
        self._position = min(self._position, position) if self._waiters else position
        waiter = _Waiter({*ids} or {_ANY_ID}, position)
        for event_id in waiter.ids:
            self._waiters[event_id].add(waiter)
        with trio.move_on_after(patience):
            try:
                await waiter.is_served.wait()
            finally:
                if not waiter.is_served.is_set():
                    self._release(waiter)
        return waiter.rows, waiter.position

    def wake(self) -> None:
        """Hand out the events that have been stored since the last call."""
        while self._waiters:
            rows = self.stored.events_after(self._position, _BATCH)
            if not rows:
                return
            served = set()
            for position, event in rows:
                self._position = position
                for key in (event.id, _ANY_ID):
                    for waiter in self._waiters.get(key, ()):
                        if position > waiter.position:
                            waiter.rows.append((position, event))
                            served.add(waiter)
            for waiter in served:
                self._release(waiter)

    def _release(self, waiter: _Waiter) -> None:
        for event_id in waiter.ids:
            self._waiters[event_id].remove(waiter)
            if not self._waiters[event_id]:
                del self._waiters[event_id]
        waiter.position = max(waiter.position, self._position)
        waiter.is_served.set()


class _Filter:
    """The keys of a `wait_event`, with their variables expanded."""

    def __init__(self, source: Events, context: MonitorContext) -> None:
        self._source = source
        self.ids = {expand(text, context.variables) for text in source.ids}
        self._hosts = {expand(text, context.variables).lower() for text in source.hosts}
        self.digest = digest([source, sorted(self.ids), sorted(self._hosts)])

    def fits(self, event: Event) -> bool:
        if self.ids and event.id not in self.ids:
            return False
        if self._hosts and event.host.lower() not in self._hosts:
            return False
        if self._source.severities and event.severity not in self._source.severities:
            return False
        message = event.message.encode(errors="replace").decode()  # RE2 takes no lone surrogate
        return compile_pattern(self._source.message).search(message) is not None


async def monitor_events(source: Events, context: MonitorContext, feed: EventFeed) -> None:
    wanted = _Filter(source, context)

    def cursor_at(position: int) -> Any:
        if context.repeats:  # only a start condition's keys can be edited under its cursor
            return {"after": position, "keys": wanted.digest}
        return position

    position = _first_position(source, context, wanted, feed.stored)
    gap = ""
    if position < feed.stored.last_pruned_event():
        position = feed.stored.last_pruned_event()
        gap = "events were pruned before they were looked at"
    if cursor_at(position) != context.cursor:
        await context.report(Sighting(cursor_at(position), gap=gap))

    report_by = trio.current_time() + _QUIET_REPORTS
    while True:
        rows, position = await feed.read(wanted.ids, position, _QUIET_REPORTS)
        occurrences = tuple(_occurrence_of(event) for _, event in rows if wanted.fits(event))
        is_due = trio.current_time() >= report_by and cursor_at(position) != context.cursor
        if occurrences or is_due:
            report_by = trio.current_time() + _QUIET_REPORTS
            await context.report(Sighting(cursor_at(position), occurrences))
        await trio.sleep(_GATHERING if occurrences else 0)


def _first_position(
    source: Events, context: MonitorContext, wanted: _Filter, stored: StoredEvents
) -> int:
    """A cursor is a bare position, or a position with a digest of the keys that it was for."""
    cursor = context.cursor
    if cursor is None:
        return stored.event_position(context.since - source.lookback)
    if isinstance(cursor, int):
        return cursor
    position: int = cursor["after"]
    if cursor["keys"] == wanted.digest:
        return position
    # Events that the old keys did not want, from before the edit, must not count under the new.
    return max(position, stored.event_position(context.since))


def _occurrence_of(event: Event) -> Occurrence:
    own = {
        "id": event.id,
        "host": event.host,
        "severity": event.severity,
        "message": event.message,
        "time": iso(event.time, ""),
    }
    return Occurrence(event.time, event.attributes | own, earliest=event.sent)
