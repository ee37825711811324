"""Stores the core's `Changes`. Writes join one open transaction, until `commit` or `roll_back`."""

import sqlite3
from collections.abc import Callable
from typing import Any

from engine.core.changes import Audited, Changes, Housekeeping
from engine.model.codec import encode
from engine.model.ledger import Outcome, Work
from engine.model.state import Generation
from engine.store.editions import EditionWriter
from engine.store.reader import Reader, params_key, text_key, translated

COMMITS = "commits"  # the name under which the store counts them
ESTATE = "estate"  # the id of a state that lives, or has lived, in PostgreSQL
RETENTION_CLOCK = "retention clock"
_ROWS_PRUNED_AT_ONCE = 2000

# SQLite rewrites an index whose column is set, even to the same value, and a commit costs by the
# page. So these set only what usually changes, and a row is replaced only if more has.
_UPDATE_GENERATION = """
    UPDATE generations
    SET started = ?8, ended = ?9, problem = ?10, body = ?11, must_be_told = ?13, problem_kind = ?14
    WHERE id = ?1 AND definition = ?4 AND date = ?5 AND planned = ?6 AND work = ?12"""
_UPDATE_WORK = """
    UPDATE work SET changed = ?9, succeeded = ?10, body = ?11
    WHERE id = ?1 AND date = ?3 AND params = ?5 AND kind = ?6 AND planned = ?7 AND terms = ?8"""
_NOT_IN_HISTORY = """
    SELECT digest FROM definitions
    WHERE NOT EXISTS (SELECT 1 FROM generations WHERE definition = digest)
        AND NOT EXISTS (SELECT 1 FROM contexts WHERE definition = digest)"""
# `instr` spares nearly all rows the parsing of their JSON.
_PARTS_IN_USE = """
    SELECT json_extract(value, '$.cursor.parts') FROM jobnets, json_each(body, '$.monitors')
    WHERE instr(body, '"parts":')
    UNION
    SELECT json_extract(body, '$.attempts.cursor.parts') FROM units
    WHERE generation IN (SELECT id FROM generations WHERE ended IS NULL)
        AND instr(body, '"parts":')"""


class Store(Reader):
    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection)
        self.commits = int(self.setting(COMMITS) or 0)
        self.has_more_to_prune = False  # after the last housekeeping
        self._editions = EditionWriter(self, self._execute)

    def _execute(self, sql: str, *values: Any) -> int:
        """Returns how many rows it has changed."""
        if not self.connection.in_transaction:
            self._rows("BEGIN IMMEDIATE")
        try:
            return self.connection.execute(sql, values).rowcount
        except sqlite3.DatabaseError as error:
            raise translated(error) from None

    def set_setting(self, name: str, value: Any) -> None:
        self._execute("REPLACE INTO marks VALUES (?, ?)", name, value)

    def sending(self) -> Callable[[], None] | None:
        """The part of the next commit that waits for a network, if it has one.

        A caller that must not block calls it in a thread, and then `commit`.
        """
        return None

    def commit(self) -> None:
        """Each commit is counted, so that a database that has gone back in time can be told."""
        if self.connection.in_transaction:
            self.set_setting(COMMITS, self.commits + 1)
            self._rows("COMMIT")
            self.commits += 1

    def roll_back(self) -> None:
        if self.connection.in_transaction:
            self._rows("ROLLBACK")

    def write(self, changes: Changes) -> None:
        if changes.engine:
            self._execute("REPLACE INTO shared VALUES (1, ?)", encode(changes.engine))
        self._write_problems(changes)
        for old, new in changes.renamed:
            self._rename(old, new)
        for name, state in changes.jobnets.items():
            self._execute("REPLACE INTO jobnets VALUES (?, ?)", name, encode(state))
        for digest, jobnet in changes.definitions.items():
            self._execute("INSERT OR IGNORE INTO definitions VALUES (?, ?)", digest, encode(jobnet))
        self._write_generations(changes)
        self._write_outgoing(changes)
        self._write_tickets(changes)
        self._write_cursor_parts(changes)
        self._write_ledger(changes)
        self._write_records(changes)
        self._prune(changes)

    def _write_generations(self, changes: Changes) -> None:
        execute = self._execute
        for generation in changes.generations.values():
            row = _generation_row(generation)
            if not execute(_UPDATE_GENERATION, *row):
                execute("DELETE FROM generations WHERE id = ?", generation.id)
                execute(f"INSERT INTO generations VALUES ({_placeholders(row)})", *row)
        for generation_id in changes.cleared:
            execute("DELETE FROM units WHERE generation = ?", generation_id)
        for unit_key, state in changes.units.items():
            execute("REPLACE INTO units VALUES (?, ?, ?)", *unit_key, encode(state))
        for generation_id, unit, attempt in changes.attempts:
            row = (generation_id, unit, attempt.number, encode(attempt))
            execute("REPLACE INTO attempts VALUES (?, ?, ?, ?)", *row)
        for generation_id, context in changes.contexts:
            key = (generation_id, context.serial)
            columns = (context.definition, context.is_whole, encode(context))
            execute("INSERT INTO contexts VALUES (?, ?, ?, ?, ?)", *key, *columns)
        for unpaired_id, entry in changes.unpaired.items():
            if entry is None:
                execute("DELETE FROM unpaired WHERE id = ?", unpaired_id)
            else:
                jobnet, unpaired = entry
                execute(
                    "INSERT INTO unpaired VALUES (?, ?, ?)", unpaired_id, jobnet, encode(unpaired)
                )

    def _write_outgoing(self, changes: Changes) -> None:
        for request, entry in changes.outgoing.items():
            if entry is None:
                self._execute("DELETE FROM outgoing WHERE request = ?", request)
            else:
                self._execute("REPLACE INTO outgoing VALUES (?, ?)", request, encode(entry))

    def _write_tickets(self, changes: Changes) -> None:
        for name, body in changes.tickets.items():
            if body is None:
                self._execute("DELETE FROM tickets WHERE name = ?", name)
            else:
                self._execute("REPLACE INTO tickets VALUES (?, ?)", name, body)

    def _write_cursor_parts(self, changes: Changes) -> None:
        for parts in changes.cursor_parts:
            for number, part in parts.changed.items():
                key = (parts.name, number)
                if part:
                    self._execute("REPLACE INTO cursor_parts VALUES (?, ?, ?)", *key, encode(part))
                else:
                    self._execute("DELETE FROM cursor_parts WHERE name = ? AND number = ?", *key)

    def _write_ledger(self, changes: Changes) -> None:
        execute = self._execute
        for work_id, work in changes.work.items():
            if work is None:
                execute("DELETE FROM work WHERE id = ?", work_id)
            elif not execute(_UPDATE_WORK, *(row := _work_row(work))):
                execute(f"REPLACE INTO work VALUES ({_placeholders(row)})", *row)
        for outcome in changes.outcomes:
            execute("REPLACE INTO outcomes VALUES (?, ?, ?, ?, ?, ?)", *_outcome_row(outcome))
        for key, spent in changes.spent.items():
            if spent is None:
                execute("DELETE FROM spent WHERE work = ? AND unit = ?", *key)
            else:
                execute("REPLACE INTO spent VALUES (?, ?, ?)", *key, encode(spent))
        for file in changes.taken.values():
            row = (file.jobnet, file.taker, text_key(file.subject), file.time, encode(file))
            execute("REPLACE INTO taken VALUES (?, ?, ?, ?, ?)", *row)

    def _write_problems(self, changes: Changes) -> None:
        execute = self._execute
        for (jobnet, key), problem in changes.problems.items():
            row = (jobnet, text_key(key))
            if problem is None:
                execute("DELETE FROM standalone_problems WHERE jobnet = ? AND key = ?", *row)
            else:
                execute("REPLACE INTO standalone_problems VALUES (?, ?, ?)", *row, encode(problem))
        for key, repeats in changes.repeats.items():
            if repeats is None:
                execute("DELETE FROM repeats WHERE key = ?", key)
            else:
                execute("REPLACE INTO repeats VALUES (?, ?)", key, encode(repeats))

    def _write_records(self, changes: Changes) -> None:
        for event in changes.events:
            self._execute(
                "INSERT INTO events (time, body) VALUES (?, ?)", event.time, encode(event)
            )
        for notice in changes.notices:
            self._execute("INSERT INTO notices (body) VALUES (?)", encode(notice))
        for notice_id in changes.delivered:
            self._execute("DELETE FROM notices WHERE id = ?", notice_id)
        for audited in changes.audit:
            self._audit(audited)
        for news in changes.put_in_force:
            self._editions.add(news)
        for edition_id, authorship in changes.authorships:
            self._editions.attribute(edition_id, authorship)

    def _audit(self, audited: Audited) -> None:
        record, request_id, result = audited
        self._execute(
            "INSERT INTO audit (time, jobnet, request, outcome, body) VALUES (?, ?, ?, ?, ?)",
            record.time,
            result.jobnet if result else "",
            request_id or None,
            encode(result) if result else None,
            encode(record),
        )

    def _rename(self, old: str, new: str) -> None:
        execute = self._execute
        execute("DELETE FROM jobnets WHERE name = ?", old)
        # The new name may have had time to begin monitoring or to skip a start, but never to run.
        execute("INSERT INTO pruned SELECT id FROM generations WHERE jobnet = ?", new)
        for table in ("generations", "work", "taken", "standalone_problems"):
            execute(f"DELETE FROM {table} WHERE jobnet = ?", new)
            renamed = "jobnet = ?1, body = json_set(body, '$.jobnet', ?1)"
            execute(f"UPDATE {table} SET {renamed} WHERE jobnet = ?2", new, old)
        execute("DELETE FROM unpaired WHERE jobnet = ?", new)
        for table in ("unpaired", "audit", "outcomes", "editions"):
            execute(f"UPDATE {table} SET jobnet = ? WHERE jobnet = ?", new, old)

    # Pruning. A generation may have 100,000 units, so its rows go later, in steps, after its logs.

    def _prune(self, changes: Changes) -> None:
        for generation_id in changes.pruned:
            self._execute("DELETE FROM generations WHERE id = ?", generation_id)
            self._execute("INSERT OR IGNORE INTO pruned VALUES (?)", generation_id)
        budget = _ROWS_PRUNED_AT_ONCE
        for generation_id in changes.logs_removed:
            if budget > 0:
                budget -= self._prune_units(generation_id)
        if changes.housekeeping:
            self._keep_house(changes.housekeeping)

    def _prune_units(self, generation_id: int) -> int:
        """Returns how many rows have gone. The generation stays in `pruned` until all have."""
        gone = 0
        for table, key in (("units", "unit"), ("attempts", "unit"), ("contexts", "serial")):
            some = f"SELECT DISTINCT {key} FROM {table} WHERE generation = ?1 LIMIT ?2"
            sql = f"DELETE FROM {table} WHERE generation = ?1 AND {key} IN ({some})"
            count = self._execute(sql, generation_id, _ROWS_PRUNED_AT_ONCE)
            gone += count
            if count >= _ROWS_PRUNED_AT_ONCE:
                return gone
        self._execute("DELETE FROM pruned WHERE generation = ?", generation_id)
        return gone

    def _keep_house(self, order: Housekeeping) -> None:
        self.set_setting(RETENTION_CLOCK, order.now)
        more_definitions = self._prune_definitions(order.definitions_in_use)
        # What a start condition has counted matters only for as long as its generation is kept.
        self._execute("DELETE FROM taken WHERE taker LIKE '@%' AND time < ?", order.events_before)
        more_events = self._prune_records("events", order.events_before)
        more_audit = self._prune_records("audit", order.audit_before)
        more_outcomes = self._prune_records("outcomes", order.audit_before)
        more_editions = self._editions.prune(order.audit_before)
        more_parts = self._prune_cursor_parts()
        self.has_more_to_prune = any(
            (more_definitions, more_events, more_audit, more_outcomes, more_editions, more_parts)
        )

    def _prune_definitions(self, in_force: frozenset[str]) -> bool:
        """Remove some that nothing uses any more. Returns whether more may go."""
        unused = [digest for (digest,) in self._rows(_NOT_IN_HISTORY) if digest not in in_force]
        for digest in unused[:_ROWS_PRUNED_AT_ONCE]:
            self._execute("DELETE FROM definitions WHERE digest = ?", digest)
        return len(unused) > _ROWS_PRUNED_AT_ONCE

    def _prune_cursor_parts(self) -> bool:
        """Remove some that no cursor names any more. Returns whether more may go."""
        names = {name for (name,) in self._rows("SELECT DISTINCT name FROM cursor_parts")}
        if names:
            names.difference_update(name for (name,) in self._rows(_PARTS_IN_USE))
        if not names:
            return False
        some = "SELECT number FROM cursor_parts WHERE name = ?1 LIMIT ?2"
        sql = f"DELETE FROM cursor_parts WHERE name = ?1 AND number IN ({some})"
        self._execute(sql, names.pop(), _ROWS_PRUNED_AT_ONCE)
        return True

    def _prune_records(self, table: str, before: float) -> bool:
        """Only from the start, so that a position stays a position. Returns whether more may go."""
        rows = self._rows(f"SELECT id, time FROM {table} ORDER BY id LIMIT ?", _ROWS_PRUNED_AT_ONCE)
        last_old = None
        for row_id, time in rows:
            if time >= before:
                break
            last_old = row_id
        if last_old is None:
            return False
        count = self._execute(f"DELETE FROM {table} WHERE id <= ?", last_old)
        self.set_setting(f"{table} pruned", last_old)
        return count == _ROWS_PRUNED_AT_ONCE


def _placeholders(row: tuple[Any, ...]) -> str:
    return ", ".join("?" * len(row))


def _generation_row(generation: Generation) -> tuple[Any, ...]:
    ended = (generation.root.ended or generation.planned) if generation.has_ended else None
    most_urgent = generation.problem
    return (
        generation.id,
        generation.jobnet,
        generation.number,
        generation.definition,
        generation.date.isoformat(),
        generation.planned,
        generation.set.id,
        generation.started,
        ended,
        most_urgent is not None,
        encode(generation),
        generation.work,
        any(problem.must_be_told for problem in generation.problems.values()),
        most_urgent.kind.value if most_urgent else None,
    )


def _work_row(work: Work) -> tuple[Any, ...]:
    return (
        work.id,
        work.jobnet,
        work.date.isoformat(),
        work.nominal_date.isoformat(),
        params_key(work.params),
        work.kind,
        work.planned,
        work.terms,
        work.changed,
        work.success.ended if work.success else None,
        encode(work),
    )


def _outcome_row(outcome: Outcome) -> tuple[Any, ...]:
    """Plain columns and no JSON, since statistics read a year of them at once."""
    return (
        outcome.generation,
        outcome.ended,
        outcome.jobnet,
        outcome.status,
        outcome.took,
        outcome.failures,
    )
