"""Brings a cache up to the database, and a whole state into the database.

The database keeps only the latest form of each row. So to read all rows in the order of their
commits is both a first copy and a catching up. A row that changes meanwhile comes again on a later
page, and the page that is not full ends the copy at the state of one moment.
"""

import os
import sqlite3
from itertools import islice
from typing import NamedTuple

from engine.core.history import StoreError
from engine.model.codec import decode, encode
from engine.store import migrations
from engine.store.postgres.cache import Cache, Position, RowKey, SharedRow
from engine.store.postgres.connection import PATIENCE, Connection, patience_for
from engine.store.reader import translated
from engine.store.writer import COMMITS

_PAGE = 2000  # rows
_FOR_A_PAGE = 5 * PATIENCE
_TOMBSTONES_AT_ONCE = 10_000

# The head comes with every page, since both must be of the same moment.
_NEXT_PAGE = """
    SELECT head.estate, head.term_id, head.commits, extract(epoch FROM now())::float8,
        head.format, head.horizon, head.term_id = %(term)s AND head.commits >= %(commits)s
            OR EXISTS (SELECT FROM jobnet_terms WHERE id = %(term)s AND last_commit >= %(commits)s),
        page.*
    FROM jobnet_head AS head LEFT JOIN (
        SELECT commit, name, key, body, deleted IS NOT NULL FROM jobnet_rows
        WHERE (commit, name, key) > (%(commit)s, %(name)s, %(key)s)
        ORDER BY commit, name, key LIMIT %(page)s) AS page ON true
    ORDER BY commit, name, key"""


class GoneBack(StoreError):
    """The database lacks commits that the cache has."""


class OtherState(StoreError):
    """The database has another estate or another format than the cache."""


class Pulled(NamedTuple):
    position: Position
    keys: list[RowKey] | None  # None if they are too many to list
    pruned: list[int]  # the ids of the generations that have been deleted


class _Bookmark(NamedTuple):
    """Rows are read in the order of these fields."""

    commit: int
    name: str = ""
    key: str = ""


class _Result(NamedTuple):
    """One row of `_NEXT_PAGE`. An empty page has one too, in which all past the head is None."""

    estate: str
    term_id: str
    commits: int
    time: float
    format: int
    horizon: int
    has_all_that_is_known: bool
    commit: int | None
    name: str
    key: str
    body: str
    is_deleted: bool


class _Page(NamedTuple):
    head: Position
    horizon: int
    rows: list[SharedRow]
    end: _Bookmark


def pull(database: Connection, cache: Cache, anew: bool = False) -> Pulled:
    """Write what is new into the cache, or all. The caller commits that, or rolls it back."""
    try:
        cache.connection.execute("BEGIN IMMEDIATE")
        return _pull(database, cache, Position() if anew else cache.position())
    except sqlite3.DatabaseError as error:
        raise translated(error) from None


def _pull(database: Connection, cache: Cache, known: Position) -> Pulled:
    page = _read_page(database, cache, known, _Bookmark(known.commits + 1))
    is_anew = not known.commits or known.commits < page.horizon
    if is_anew:
        cache.clear()
    if is_anew and known.commits:
        page = _read_page(database, cache, known, _Bookmark(1))
    keys = [cache.apply(row) for row in page.rows]
    pruned = _deleted_generations(keys)
    has_all_keys = not is_anew and len(page.rows) < _PAGE
    while len(page.rows) == _PAGE:
        earlier = page
        page = _read_page(database, cache, earlier.head, earlier.end)
        if page.horizon > max(earlier.horizon, earlier.head.commits):
            raise StoreError("the state was restored while it was being copied")
        pruned += _deleted_generations([cache.apply(row) for row in page.rows])
    cache.set_position(page.head)
    return Pulled(page.head, keys if has_all_keys else None, pruned)


def _deleted_generations(keys: list[RowKey]) -> list[int]:
    return [row.key[0] for row in keys if row.table == "generations" and row.is_deleted]


def _read_page(database: Connection, cache: Cache, known: Position, after: _Bookmark) -> _Page:
    values = after._asdict() | {"term": known.term_id, "commits": known.commits, "page": _PAGE}
    results = [_Result(*row) for row in database.ask(_NEXT_PAGE, values, _FOR_A_PAGE)]
    last = results[-1]
    if known.estate not in ("", last.estate):
        raise OtherState(f"the database {database.name} now has another estate's state")
    if last.format != migrations.version_of(cache.connection):
        raise OtherState(f"the state now has format {last.format}; upgrade or restart this engine")
    if known.commits and not last.has_all_that_is_known:
        raise GoneBack("the database has gone back in time")

    head = Position(last.estate, last.term_id, last.commits, last.time)
    if last.commit is None:
        return _Page(head, last.horizon, [], after)
    rows = [SharedRow(row.name, row.key, row.body, row.is_deleted) for row in results]
    return _Page(head, last.horizon, rows, _Bookmark(last.commit, last.name, last.key))


def replace_all(database: Connection, source: Cache, is_restore: bool) -> None:
    """Put a whole state in place of the database's. Call this in a transaction."""
    sql = """
        WITH ended AS (INSERT INTO jobnet_terms SELECT term_id, commits FROM jobnet_head)
        UPDATE jobnet_head SET
            term = term + 1, term_id = %(term)s, holder = '', is_held = false, heir = '',
            doubt = '', lineage = '', commits = commits + 1, horizon = commits + 1,
            format = %(format)s,
            restored = CASE WHEN %(is_restore)s THEN now() ELSE restored END
        RETURNING commits"""
    values = {"term": os.urandom(8).hex(), "format": migrations.version_of(source.connection)}
    ((number,),) = database.ask(sql, values | {"is_restore": is_restore})
    database.ask("DELETE FROM jobnet_rows", patience=600)
    rows = source.all_rows()
    while page := list(islice(rows, _PAGE)):
        text = encode(page)
        given = {"number": number, "rows": text}
        database.ask(
            "SELECT jobnet_store(%(number)s, %(rows)s)", given, patience_for(10 * len(text))
        )


def commits_in_sqlite(database: Connection) -> int:
    """How many commits the state had counted when it came. That count stands still here."""
    sql = "SELECT body FROM jobnet_rows WHERE name = 'marks' AND key = %(key)s AND deleted IS NULL"
    for (body,) in database.ask(sql, {"key": encode([COMMITS])}):
        _, count = decode(body, tuple[str, int])
        return count
    return 0


def prune_tombstones(database: Connection) -> bool:
    """Returns whether there may be more. A cache that has missed one is then made anew."""
    sql = """
        WITH gone AS (
            DELETE FROM jobnet_rows WHERE deleted IS NOT NULL AND (name, key) IN (
                SELECT name, key FROM jobnet_rows WHERE deleted < now() - interval '7 days'
                LIMIT %(count)s)
            RETURNING commit)
        UPDATE jobnet_head SET horizon = greatest(horizon, (SELECT max(commit) FROM gone))
        RETURNING (SELECT count(*) FROM gone)"""
    ((count,),) = database.ask(sql, {"count": _TOMBSTONES_AT_ONCE}, _FOR_A_PAGE)
    return bool(count == _TOMBSTONES_AT_ONCE)
