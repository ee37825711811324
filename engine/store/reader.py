"""Everything that is asked of the database."""

import sqlite3
from datetime import date
from typing import Any, TypeVar

from engine.model.codec import decode
from engine.model.commands import CommandResult
from engine.model.events import Event
from engine.model.jobnet import Jobnet
from engine.model.state import (
    Attempt,
    AuditRecord,
    EngineState,
    Generation,
    JobnetState,
    Notice,
    UnitState,
    Unpaired,
)

T = TypeVar("T")


class Reader:
    """The core's `History`, and what views need beyond it."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def _all(self, kind: type[T], sql: str, *values: Any) -> list[T]:
        return [decode(body, kind) for (body,) in self.connection.execute(sql, values)]

    def _keyed(self, kind: type[T], sql: str, *values: Any) -> list[tuple[Any, T]]:
        return [(key, decode(body, kind)) for key, body in self.connection.execute(sql, values)]

    def _generations(self, condition: str, *values: Any) -> list[Generation]:
        return self._all(Generation, f"SELECT body FROM generations WHERE {condition}", *values)

    def _value(self, sql: str, *values: Any) -> Any:
        row = self.connection.execute(sql, values).fetchone()
        return row and row[0]

    def shared(self) -> EngineState:
        return next(iter(self._all(EngineState, "SELECT body FROM shared")), EngineState())

    def entries(self) -> list[JobnetState]:
        return self._all(JobnetState, "SELECT body FROM jobnets ORDER BY name")

    def definition(self, digest: str) -> Jobnet:
        return self._all(Jobnet, "SELECT body FROM definitions WHERE digest = ?", digest)[0]

    def active(self) -> list[Generation]:
        return self._generations("ended IS NULL ORDER BY id")

    def unpaired(self) -> list[tuple[str, Unpaired]]:
        return self._keyed(Unpaired, "SELECT jobnet, body FROM unpaired ORDER BY id")

    def units(self, generation: int) -> dict[int, UnitState]:
        return dict(
            self._keyed(UnitState, "SELECT unit, body FROM units WHERE generation = ?", generation)
        )

    def attempts(self, generation: int, first: int, last: int) -> list[tuple[int, Attempt]]:
        sql = "SELECT unit, body FROM attempts WHERE generation = ? AND unit BETWEEN ? AND ? ORDER BY unit, number"
        return self._keyed(Attempt, sql, generation, first, last)

    def numbered(self, jobnet: str, number: int) -> Generation | None:
        return next(iter(self._generations("jobnet = ? AND number = ?", jobnet, number)), None)

    def last_started(self, jobnet: str, count: int) -> list[Generation]:
        """Newest first."""
        return self._generations(
            "jobnet = ? AND started IS NOT NULL ORDER BY number DESC LIMIT ?", jobnet, count
        )

    def newest_started(self, jobnet: str) -> Generation | None:
        return next(iter(self.last_started(jobnet, 1)), None)

    def on_date(self, jobnet: str, day: date) -> list[Generation]:
        return self._generations("jobnet = ? AND date = ?", jobnet, day.isoformat())

    def planned_between(self, jobnet: str, first: float, last: float) -> list[Generation]:
        return self._generations("jobnet = ? AND planned BETWEEN ? AND ?", jobnet, first, last)

    def in_set(self, set_id: int) -> list[Generation]:
        return self._generations("set_id = ? ORDER BY id", set_id)

    def newest_in_set(self, set_id: int) -> Generation | None:
        return next(iter(self._generations("set_id = ? ORDER BY id DESC LIMIT 1", set_id)), None)

    def newest(
        self, jobnet: str, count: int, before: int = 2**62, since: float | None = None
    ) -> list[Generation]:
        """Newest first, by number for one jobnet and by id for all; `before` is such a number or id."""
        recent = "(?1 IS NULL OR ended IS NULL OR ended >= ?1 OR planned >= ?1)"
        if jobnet:
            sql = f"{recent} AND number < ?2 AND jobnet = ?4 ORDER BY number DESC LIMIT ?3"
            return self._generations(sql, since, before, count, jobnet)
        return self._generations(
            f"{recent} AND id < ?2 ORDER BY id DESC LIMIT ?3", since, before, count
        )

    def problems(self, jobnet: str = "", count: int = -1) -> list[Generation]:
        """Oldest first; with a count, the newest so many."""
        only = "AND jobnet = ?2" if jobnet else "AND ?2 = ''"
        sql = f"SELECT body FROM generations INDEXED BY problems WHERE problem {only} ORDER BY id DESC LIMIT ?1"
        return self._all(Generation, sql, count, jobnet)[::-1]

    def count_problems(self, jobnet: str) -> int:
        return int(
            self._value("SELECT count(*) FROM generations WHERE problem AND jobnet = ?", jobnet)
        )

    def audit(self, jobnet: str, after: int, count: int) -> list[tuple[int, AuditRecord]]:
        """The newest so many, oldest first."""
        sql = "SELECT id, body FROM audit WHERE id > ?1 AND (?2 = '' OR jobnet = ?2) ORDER BY id DESC LIMIT ?3"
        return self._keyed(AuditRecord, sql, after, jobnet, count)[::-1]

    def outcome_of(self, request: str) -> CommandResult | None:
        return next(
            iter(self._all(CommandResult, "SELECT outcome FROM audit WHERE request = ?", request)),
            None,
        )

    def events_after(self, position: int, count: int) -> list[tuple[int, Event]]:
        return self._keyed(
            Event, "SELECT id, body FROM events WHERE id > ? ORDER BY id LIMIT ?", position, count
        )

    def event_position(self, time: float) -> int:
        """The position just before the first event at or after that time."""
        last_before = self._value(
            "SELECT id FROM events WHERE time < ? ORDER BY id DESC LIMIT 1", time
        )
        return int(last_before or self.mark("events pruned") or 0)

    def notices(self, after: int = 0) -> list[tuple[int, Notice]]:
        return self._keyed(Notice, "SELECT id, body FROM notices WHERE id > ? ORDER BY id", after)

    def count_notices(self) -> int:
        return int(self._value("SELECT count(*) FROM notices"))

    def mark(self, name: str) -> Any:
        return self._value("SELECT value FROM marks WHERE name = ?", name)
