"""Everything that is asked of the database: the core's `History`, and what views need beyond it."""

import json
import sqlite3
from datetime import date
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from engine.core.flow.subtree import Units, ranges_of
from engine.core.history import History
from engine.model.codec import decode
from engine.model.commands import CommandResult
from engine.model.events import Event
from engine.model.jobnet import Jobnet
from engine.model.ledger import Spent, TakenFile, Work, WorkKind
from engine.model.limits import MIN_GENERATIONS_KEPT
from engine.model.problems import Notice, Problem, Repeats
from engine.model.state import AuditRecord, EngineState, Generation, JobnetState, Outgoing, Unpaired
from engine.model.unit_state import Attempt, Context, UnitId, UnitState
from engine.store.database import damaged, store_error

T = TypeVar("T")

NEWEST = 2**62  # as an upper bound for ids and numbers


def params_key(params: dict[str, str]) -> str:
    """How parameters stand in a column, so that equal ones are equal text."""
    return json.dumps(sorted(params.items()), separators=(",", ":")) if params else "[]"


def text_key(text: str) -> str:
    """How text that need not be UTF-8, such as a file's name, stands in a column."""
    return text if text.isascii() else json.dumps(text)


def translated(error: sqlite3.DatabaseError) -> Exception:
    """A fault of the store as a `StoreError`. A bug of ours stays what it is."""
    is_our_bug = isinstance(error, sqlite3.ProgrammingError | sqlite3.IntegrityError)
    return error if is_our_bug else store_error(error)


def decode_row(body: str, kind: type[T]) -> T:
    try:
        return decode(body, kind)
    except (ValueError, msgspec.MsgspecError) as error:
        raise damaged(f"a row cannot be read: {error}") from None


class Reader(History):
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def close(self) -> None:
        self.connection.close()

    def _rows(self, sql: str, *values: Any) -> list[Any]:
        try:
            return self.connection.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise translated(error) from None

    def _all(self, kind: type[T], sql: str, *values: Any) -> list[T]:
        return [decode_row(body, kind) for (body,) in self._rows(sql, *values)]

    def _first(self, kind: type[T], sql: str, *values: Any) -> T | None:
        rows = self._rows(sql, *values)
        return decode_row(rows[0][0], kind) if rows else None

    def _keyed(self, kind: type[T], sql: str, *values: Any) -> list[tuple[Any, T]]:
        return [(key, decode_row(body, kind)) for key, body in self._rows(sql, *values)]

    def _value(self, sql: str, *values: Any) -> Any:
        rows = self._rows(sql, *values)
        return rows[0][0] if rows else None

    def begin_snapshot(self) -> None:
        """From now until `end_snapshot`, read the state as it is at this moment."""
        self._rows("BEGIN")
        self._rows("SELECT 1 FROM shared")  # SQLite takes the snapshot at the first read

    def end_snapshot(self) -> None:
        if self.connection.in_transaction:
            self._rows("ROLLBACK")

    # The engine and its jobnets.

    def engine_state(self) -> EngineState:
        return self._first(EngineState, "SELECT body FROM shared") or EngineState()

    def jobnet_states(self) -> list[JobnetState]:
        return self._all(JobnetState, "SELECT body FROM jobnets ORDER BY name")

    def jobnet_state(self, name: str) -> JobnetState | None:
        return self._first(JobnetState, "SELECT body FROM jobnets WHERE name = ?", name)

    def definition(self, digest: str) -> Jobnet:
        jobnet = self._first(Jobnet, "SELECT body FROM definitions WHERE digest = ?", digest)
        if jobnet is None:
            raise damaged("a definition is missing")
        return jobnet

    def unpaired(self) -> list[tuple[str, Unpaired]]:
        return self._keyed(Unpaired, "SELECT jobnet, body FROM unpaired ORDER BY id")

    def count_unpaired(self, jobnet: str) -> dict[str, int]:
        """By event."""
        sql = """
            SELECT json_extract(body, '$.event'), count(*) FROM unpaired WHERE jobnet = ? GROUP BY 1
        """
        return dict(self._rows(sql, jobnet))

    def outgoing(self) -> dict[str, Outgoing]:
        return dict(self._keyed(Outgoing, "SELECT request, body FROM outgoing"))

    def cursor_parts(self, name: str, first: int, count: int) -> list[tuple[int, Any]]:
        """So many of a cursor's parts with their numbers, from that number on."""
        sql = """
            SELECT number, body FROM cursor_parts WHERE name = ? AND number >= ?
            ORDER BY number LIMIT ?"""
        return self._keyed(dict[str, Any], sql, name, first, count)

    def setting(self, name: str) -> Any:
        """One of the store's own few values, such as how far the events have been pruned."""
        return self._value("SELECT value FROM marks WHERE name = ?", name)

    # Generations.

    def _generations(self, condition: str, *values: Any) -> list[Generation]:
        return self._all(Generation, f"SELECT body FROM generations WHERE {condition}", *values)

    def active(self) -> list[int]:
        rows = self._rows("SELECT id FROM generations WHERE ended IS NULL ORDER BY id")
        return [generation_id for (generation_id,) in rows]

    def generation(self, generation_id: int) -> Generation | None:
        return self._first(Generation, "SELECT body FROM generations WHERE id = ?", generation_id)

    def units(self, generation_id: int) -> dict[UnitId, UnitState]:
        sql = "SELECT unit, body FROM units WHERE generation = ?"
        return dict(self._keyed(UnitState, sql, generation_id))

    def some_units(self, generation_id: int, units: set[UnitId]) -> dict[UnitId, UnitState]:
        sql = """
            SELECT unit, body FROM units
            WHERE generation = ? AND unit IN (SELECT value FROM json_each(?))"""
        return dict(self._keyed(UnitState, sql, generation_id, json.dumps(list(units))))

    def attempts(self, generation_id: int, units: Units) -> list[tuple[UnitId, Attempt]]:
        sql = """
            SELECT unit, body FROM attempts
            WHERE generation = ? AND unit >= ? AND unit < ? ORDER BY unit, number"""
        found = []
        for piece in ranges_of(units):
            found += self._keyed(Attempt, sql, generation_id, piece.start, piece.stop)
        return found

    def context(self, generation_id: int, serial: int) -> Context | None:
        """With all its variables, from the last whole one and the differences since."""
        sql = """
            SELECT body FROM contexts WHERE generation = ?1 AND serial <= ?2 AND serial >= (
                SELECT max(serial) FROM contexts
                WHERE generation = ?1 AND serial <= ?2 AND is_whole)
            ORDER BY serial"""
        steps = self._all(Context, sql, generation_id, serial)
        values: dict[str, str] = {}
        for step in steps:
            values.update(step.variables)
            for name in step.unset:
                del values[name]
        return replace(steps[-1], variables=values, unset=(), is_whole=True) if steps else None

    def numbered(self, jobnet: str, number: int) -> Generation | None:
        sql = "SELECT body FROM generations WHERE jobnet = ? AND number = ?"
        return self._first(Generation, sql, jobnet, number)

    def last_started(self, jobnet: str, count: int) -> list[Generation]:
        condition = "jobnet = ? AND started IS NOT NULL ORDER BY number DESC LIMIT ?"
        return self._generations(condition, jobnet, count)

    def on_date(self, jobnet: str, day: date) -> list[Generation]:
        return self._generations("jobnet = ? AND date = ?", jobnet, day.isoformat())

    def planned_between(self, jobnet: str, first: float, last: float) -> list[Generation]:
        return self._generations("jobnet = ? AND planned BETWEEN ? AND ?", jobnet, first, last)

    def in_set(self, set_id: int, jobnet: str = "") -> list[Generation]:
        return self._generations("set_id = ?1 AND ?2 IN ('', jobnet) ORDER BY id", set_id, jobnet)

    def newest(self, jobnet: str, count: int, before: int = NEWEST) -> list[Generation]:
        """Newest first, by number for one jobnet and by id for all. `before` is one of those."""
        if jobnet:
            condition = "jobnet = ? AND number < ? ORDER BY number DESC LIMIT ?"
            return self._generations(condition, jobnet, before, count)
        return self._generations("id < ? ORDER BY id DESC LIMIT ?", before, count)

    def prunable(self, jobnet: str, after_number: int, count: int) -> list[Generation]:
        """The last ten of all stay, and also the last ten that ran."""
        tenth = """
            SELECT number FROM generations WHERE jobnet = ?1 {}
            ORDER BY number DESC LIMIT 1 OFFSET ?4
        """
        sql = f"""
            SELECT body FROM generations INDEXED BY prunable
            WHERE jobnet = ?1 AND number > ?2 AND ended IS NOT NULL AND NOT problem
            AND number < ({tenth.format("")})
            AND (started IS NULL OR number < ({tenth.format("AND started IS NOT NULL")}))
            ORDER BY number LIMIT ?3"""
        return self._all(Generation, sql, jobnet, after_number, count, MIN_GENERATIONS_KEPT - 1)

    def pruned(self, count: int) -> list[int]:
        """The ids of generations that have been removed, and whose logs are still there."""
        return [row[0] for row in self._rows("SELECT generation FROM pruned LIMIT ?", count)]

    # Problems.

    def problem_generations(self, jobnet: str, count: int) -> list[Generation]:
        sql = """
            SELECT body FROM generations INDEXED BY problems
            WHERE problem AND jobnet = ? ORDER BY id DESC LIMIT ?"""
        return self._all(Generation, sql, jobnet, count)[::-1]

    def problem_page(self, after: int, count: int) -> list[Generation]:
        """Of all jobnets, oldest first, from past that id. Only the page's rows are read."""
        sql = """
            SELECT body FROM generations INDEXED BY problems_by_id
            WHERE problem AND id > ? ORDER BY id LIMIT ?"""
        return self._all(Generation, sql, after, count)

    def problems_of_work(self, work_id: int) -> list[Generation]:
        return self._generations("problem AND work = ?", work_id)

    def count_problems(self, jobnet: str) -> int:
        sql = "SELECT count(*) FROM generations WHERE problem AND jobnet = ?"
        return int(self._value(sql, jobnet))

    def count_problems_by_kind(self) -> dict[str, int]:
        """Each generation counts under its most urgent."""
        sql = """
            SELECT problem_kind, count(*) FROM generations INDEXED BY problems_by_kind
            WHERE problem GROUP BY problem_kind"""
        return dict(self._rows(sql))

    def jobnets_with_problems(self) -> list[str]:
        sql = "SELECT DISTINCT jobnet FROM generations INDEXED BY problems WHERE problem"
        return [name for (name,) in self._rows(sql)]

    def newest_that_must_be_told(self, jobnet: str) -> Generation | None:
        sql = """
            SELECT body FROM generations INDEXED BY problems
            WHERE problem AND jobnet = ? AND must_be_told ORDER BY id DESC LIMIT 1"""
        return self._first(Generation, sql, jobnet)

    def standalone_problems(self) -> list[Problem]:
        return self._all(Problem, "SELECT body FROM standalone_problems")

    def repeats(self) -> dict[str, Repeats]:
        return dict(self._keyed(Repeats, "SELECT key, body FROM repeats"))

    def notices(self, after: int = 0) -> list[tuple[int, Notice]]:
        return self._keyed(Notice, "SELECT id, body FROM notices WHERE id > ? ORDER BY id", after)

    def count_notices(self) -> int:
        return int(self._value("SELECT count(*) FROM notices"))

    def ticket(self, name: str) -> str | None:
        body: str | None = self._value("SELECT body FROM tickets WHERE name = ?", name)
        return body

    def tickets(self) -> list[str]:
        return [body for (body,) in self._rows("SELECT body FROM tickets")]

    # The ledger.

    def _work(self, condition: str, *values: Any) -> list[Work]:
        return self._all(Work, f"SELECT body FROM work WHERE {condition}", *values)

    def work(self, work_id: int) -> Work | None:
        return self._first(Work, "SELECT body FROM work WHERE id = ?", work_id)

    def work_among(self, jobnet: str, ids: list[int]) -> list[Work]:
        # The plus keeps SQLite from going through all the jobnet's work instead.
        condition = "id IN (SELECT value FROM json_each(?)) AND +jobnet = ?"
        return self._work(condition, json.dumps(ids), jobnet)

    def work_on(self, jobnet: str, day: date) -> list[Work]:
        return self._work("jobnet = ? AND date = ?", jobnet, day.isoformat())

    def work_like(
        self, jobnet: str, day: date, params: dict[str, str], kind: WorkKind, planned: float
    ) -> list[Work]:
        sql = """
            SELECT body FROM work INDEXED BY work_by_start
            WHERE jobnet = ? AND date = ? AND params = ? AND kind = ? AND planned = ?
            ORDER BY id DESC LIMIT 2"""
        return self._all(Work, sql, jobnet, day.isoformat(), params_key(params), kind, planned)

    def work_on_other_terms(self, jobnet: str, day: date, terms: int) -> list[Work]:
        # As two ranges, so that the index leads past the thousands that may have today's terms.
        on_date = "SELECT body FROM work WHERE jobnet = ?1 AND date = ?2"
        sql = f"{on_date} AND terms < ?3 UNION ALL {on_date} AND terms > ?3"
        return self._all(Work, sql, jobnet, day.isoformat(), terms)

    def work_moved_from(self, jobnet: str, nominal_date: date) -> list[Work]:
        sql = """
            SELECT body FROM work INDEXED BY work_moved
            WHERE jobnet = ? AND nominal_date = ? AND nominal_date != date"""
        return self._all(Work, sql, jobnet, nominal_date.isoformat())

    def spans_on(self, jobnet: str, day: date) -> list[Work]:
        sql = """
            SELECT body FROM work INDEXED BY work_spans
            WHERE jobnet = ? AND date = ? AND kind = 'span'"""
        return self._all(Work, sql, jobnet, day.isoformat())

    def last_work_date(self, jobnet: str, before: date) -> date | None:
        sql = "SELECT max(date) FROM work WHERE jobnet = ? AND date < ?"
        found = self._value(sql, jobnet, before.isoformat())
        return date.fromisoformat(found) if found else None

    def last_success(self, jobnet: str) -> float | None:
        sql = "SELECT max(succeeded) FROM work WHERE jobnet = ? AND succeeded IS NOT NULL"
        time: float | None = self._value(sql, jobnet)
        return time

    def prunable_work(self, jobnet: str, before: date, unchanged: float, count: int) -> list[Work]:
        condition = """
            jobnet = ? AND date < ? AND changed < ?
            AND NOT EXISTS (SELECT 1 FROM spent WHERE spent.work = work.id)
            AND NOT EXISTS (
                SELECT 1 FROM generations AS kept
                WHERE kept.jobnet = work.jobnet AND kept.date = work.date AND kept.work = work.id)
            LIMIT ?"""
        return self._work(condition, jobnet, before.isoformat(), unchanged, count)

    def last_change_of_ledger(self) -> float:
        return float(self._value("SELECT max(changed) FROM work") or 0.0)

    def work_since(self, time: float) -> list[Work]:
        """All that has changed since then, or has a spent job."""
        return self._work("changed >= ? OR id IN (SELECT work FROM spent)", time)

    def spent(self, work_id: int, unit: str) -> Spent | None:
        sql = "SELECT body FROM spent WHERE work = ? AND unit = ?"
        return self._first(Spent, sql, work_id, unit)

    def first_spent_under(self, work_id: int, prefix: str) -> Spent | None:
        sql = """
            SELECT body FROM spent
            WHERE work = ?1 AND unit > ?2 AND substr(unit, 1, length(?2)) = ?2 LIMIT 1"""
        return self._first(Spent, sql, work_id, prefix)

    def all_spent(self) -> list[Spent]:
        return self._all(Spent, "SELECT body FROM spent")

    def taken_file(self, jobnet: str, taker: str, subject: str) -> TakenFile | None:
        sql = "SELECT body FROM taken WHERE jobnet = ? AND taker = ? AND subject = ?"
        return self._first(TakenFile, sql, jobnet, taker, text_key(subject))

    def taken_files(self, jobnet: str, taker: str, count: int) -> list[TakenFile]:
        sql = "SELECT body FROM taken WHERE jobnet = ? AND taker = ? ORDER BY time DESC LIMIT ?"
        return self._all(TakenFile, sql, jobnet, taker, count)

    # The audit trail and the events.

    def audit(self, jobnet: str, after: int, count: int) -> list[tuple[int, AuditRecord]]:
        """The newest so many, oldest first."""
        sql = """
            SELECT id, body FROM audit
            WHERE id > ?1 AND (?2 = '' OR jobnet = ?2) ORDER BY id DESC LIMIT ?3"""
        return self._keyed(AuditRecord, sql, after, jobnet, count)[::-1]

    def result_of(self, request_id: str) -> CommandResult | None:
        return self._first(CommandResult, "SELECT outcome FROM audit WHERE request = ?", request_id)

    def events_after(self, position: int, count: int) -> list[tuple[int, Event]]:
        sql = "SELECT id, body FROM events WHERE id > ? ORDER BY id LIMIT ?"
        return self._keyed(Event, sql, position, count)

    def last_event(self) -> int:
        return int(self._value("SELECT max(id) FROM events") or self.last_pruned_event())

    def last_pruned_event(self) -> int:
        return int(self.setting("events pruned") or 0)

    def event_position(self, time: float) -> int:
        """The position just before the first of the events that have come since that time."""
        sql = "SELECT id FROM events WHERE time < ? ORDER BY id DESC LIMIT 1"
        return int(self._value(sql, time) or self.last_pruned_event())
