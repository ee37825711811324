"""Everything that is written to the database. Writes join one open transaction until `commit`."""

import sqlite3
from typing import Any

from engine.core.world import Changes
from engine.model.codec import encode
from engine.model.commands import CommandResult
from engine.model.state import AuditRecord, Generation
from engine.model.status import ENDED
from engine.store.reader import Reader

# SQLite rewrites an index whose column is set, even to the same value, and a commit costs by the page.
_UPDATE_GENERATION = """
    UPDATE generations SET definition = ?4, started = ?8, ended = ?9, problem = ?10, body = ?11
    WHERE id = ?1 AND date = ?5 AND planned = ?6"""


class Store(Reader):
    def execute(self, sql: str, *values: Any) -> sqlite3.Cursor:
        if not self.connection.in_transaction:
            self.connection.execute("BEGIN IMMEDIATE")
        return self.connection.execute(sql, values)

    def commit(self) -> None:
        if self.connection.in_transaction:
            self.connection.execute("COMMIT")

    def roll_back(self) -> None:
        if self.connection.in_transaction:
            self.connection.execute("ROLLBACK")

    def write(self, changes: Changes) -> None:
        execute = self.execute
        if changes.shared:
            execute("REPLACE INTO shared VALUES (1, ?)", encode(changes.shared))
        for old, new in changes.renamed:
            self._rename(old, new)
        for name, entry in changes.entries.items():
            execute("REPLACE INTO jobnets VALUES (?, ?)", name, encode(entry))
        for digest, jobnet in changes.definitions.items():
            execute("INSERT OR IGNORE INTO definitions VALUES (?, ?)", digest, encode(jobnet))
        for generation in changes.generations.values():
            row = _row(generation)
            if not execute(_UPDATE_GENERATION, *row).rowcount:
                execute("DELETE FROM generations WHERE id = ?", generation.id)
                execute("INSERT INTO generations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *row)
        for generation_id in changes.cleared:
            execute("DELETE FROM units WHERE generation = ?", generation_id)
        for place, state in changes.units.items():
            execute("REPLACE INTO units VALUES (?, ?, ?)", *place, encode(state))
        for generation_id, unit, attempt in changes.attempts:
            execute(
                "REPLACE INTO attempts VALUES (?, ?, ?, ?)",
                generation_id,
                unit,
                attempt.number,
                encode(attempt),
            )
        for key, unpaired in changes.unpaired.items():
            if unpaired:
                execute(
                    "INSERT INTO unpaired VALUES (?, ?, ?)", key, unpaired[0], encode(unpaired[1])
                )
            else:
                execute("DELETE FROM unpaired WHERE id = ?", key)
        for event in changes.events:
            execute("INSERT INTO events (time, body) VALUES (?, ?)", event.time, encode(event))
        for notice in changes.notices:
            execute("INSERT INTO notices (body) VALUES (?)", encode(notice))

    def _rename(self, old: str, new: str) -> None:
        self.execute("DELETE FROM jobnets WHERE name = ?", old)
        # The new name may have had time to begin monitoring or to skip a start, but never to run.
        self.execute("INSERT INTO pruned SELECT id FROM generations WHERE jobnet = ?", new)
        for table in ("generations", "unpaired"):
            self.execute(f"DELETE FROM {table} WHERE jobnet = ?", new)
        rename = "UPDATE generations SET jobnet = ?1, body = json_set(body, '$.jobnet', ?1) WHERE jobnet = ?2"
        self.execute(rename, new, old)
        for table in ("unpaired", "audit"):
            self.execute(f"UPDATE {table} SET jobnet = ? WHERE jobnet = ?", new, old)

    def record(
        self, record: AuditRecord, request: str | None, outcome: CommandResult | None
    ) -> None:
        row = (
            record.time,
            outcome.jobnet if outcome else "",
            request,
            outcome and encode(outcome),
            encode(record),
        )
        self.execute(
            "INSERT INTO audit (time, jobnet, request, outcome, body) VALUES (?, ?, ?, ?, ?)", *row
        )

    def delivered(self, notice: int) -> None:
        self.execute("DELETE FROM notices WHERE id = ?", notice)

    def set_mark(self, name: str, value: Any) -> None:
        self.execute("REPLACE INTO marks VALUES (?, ?)", name, value)


def _row(generation: Generation) -> tuple[Any, ...]:
    g = generation
    ended = (g.root.ended or g.planned) if g.root.status in ENDED else None
    identity = (g.id, g.jobnet, g.number, g.definition)
    return (
        *identity,
        g.date.isoformat(),
        g.planned,
        g.set.id,
        g.started,
        ended,
        g.is_problem,
        encode(g),
    )
