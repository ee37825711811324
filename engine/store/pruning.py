"""Removing old history, a little at a time."""

from typing import NamedTuple

from engine.model.limits import MIN_GENERATIONS_KEPT
from engine.store.writer import Store

_ROWS_AT_ONCE = 2000


class Old(NamedTuple):
    id: int
    number: int
    date: str
    set_id: int
    ended: float


def oldest(store: Store, jobnet: str, after: int, count: int) -> list[Old]:
    """Those that only their age could keep: no problem, and not among the last that ran or the last of all."""
    nth = (
        "SELECT number FROM generations WHERE jobnet = ?1 {} ORDER BY number DESC LIMIT 1 OFFSET ?4"
    )
    sql = f"""
        SELECT id, number, date, set_id, ended FROM generations
        WHERE jobnet = ?1 AND number > ?2 AND number < ({nth.format("")}) AND ended IS NOT NULL AND NOT problem
            AND (started IS NULL OR number < ({nth.format("AND started IS NOT NULL")}))
        ORDER BY number LIMIT ?3"""
    return list(
        map(
            Old._make,
            store.connection.execute(sql, (jobnet, after, count, MIN_GENERATIONS_KEPT - 1)),
        )
    )


def drop_generation(store: Store, generation: int) -> None:
    """Its units and logs follow later, in steps: there may be 100,000."""
    sql = "DELETE FROM generations WHERE id = ? AND ended IS NOT NULL AND NOT problem"
    if store.execute(sql, generation).rowcount:
        store.execute("INSERT OR IGNORE INTO pruned VALUES (?)", generation)


def pruned(store: Store, count: int) -> list[int]:
    return [
        row[0]
        for row in store.connection.execute("SELECT generation FROM pruned LIMIT ?", (count,))
    ]


def drop_remains(store: Store, generations: list[int]) -> None:
    budget = _ROWS_AT_ONCE
    for generation in generations:
        for table in ("units", "attempts"):
            some = f"SELECT DISTINCT unit FROM {table} WHERE generation = ?1 LIMIT {_ROWS_AT_ONCE}"
            gone = store.execute(
                f"DELETE FROM {table} WHERE generation = ?1 AND unit IN ({some})", generation
            )
            budget -= gone.rowcount
            if gone.rowcount >= _ROWS_AT_ONCE:
                return
        store.execute("DELETE FROM pruned WHERE generation = ?", generation)
        if budget <= 0:
            return


def drop_records(store: Store, table: str, before: float) -> bool:
    """Of `events` or `audit`. Returns whether there may be more."""
    rows = store.connection.execute(
        f"SELECT id, time FROM {table} ORDER BY id LIMIT {_ROWS_AT_ONCE}"
    ).fetchall()
    kept = next((position for position, (_, time) in enumerate(rows) if time >= before), len(rows))
    if kept:
        store.execute(f"DELETE FROM {table} WHERE id <= ?", rows[kept - 1][0])
        store.set_mark(f"{table} pruned", rows[kept - 1][0])
    return kept == _ROWS_AT_ONCE


def drop_unused_definitions(store: Store, in_use: set[str]) -> None:
    stored = {row[0] for row in store.connection.execute("SELECT digest FROM definitions")}
    if unused := stored - in_use:
        for digest in unused - {
            row[0]
            for row in store.connection.execute("SELECT DISTINCT definition FROM generations")
        }:
            store.execute("DELETE FROM definitions WHERE digest = ?", digest)
