"""The cache: a SQLite file with the state's rows, and a note of how far it has followed them.

It has the tables of a state that lives in SQLite, so all that reads one reads the other. Nothing
here knows those tables by name. So one that a later format adds is shared with no more work.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from msgspec import Struct

from engine.model.codec import decode, digest, encode
from engine.store.database import store_error

_POSITION = "cache_position"
_SEQUENCES = "sqlite_sequence"  # it keeps ids from being given twice, and can have no trigger
_LONGEST_KEY = 200  # characters; PostgreSQL indexes no more than a few thousand


class Position(Struct):
    """The last commit that a cache has."""

    estate: str = ""
    term_id: str = ""
    commits: int = 0
    time: float = 0.0  # when that was known to be the last


class SharedRow(Struct, omit_defaults=True):
    """A row of the state as PostgreSQL keeps it."""

    name: str  # of its table
    key: str
    body: str  # its columns, as a JSON list; of a deleted row only those of its key
    is_deleted: bool = False


class RowKey(NamedTuple):
    table: str
    key: tuple[Any, ...]
    is_deleted: bool


class _Table(NamedTuple):
    columns: list[str]
    key: list[int]  # positions among the columns

    def columns_of(self, row: str) -> str:
        """In the SQL of a trigger, where the row is `old` or `new`."""
        return ", ".join(f'{row}."{column}"' for column in self.columns)

    def key_of(self, values: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(values[position] for position in self.key)


class Cache:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self._tables = dict(self._find_tables())
        self._changed: dict[tuple[str, tuple[Any, ...]], tuple[Any, ...] | None] = {}
        self._sequences: dict[str, int] = {}
        connection.execute(f"CREATE TABLE IF NOT EXISTS {_POSITION} (id INTEGER PRIMARY KEY, at)")

    def _find_tables(self) -> Iterator[tuple[str, _Table]]:
        names = self.connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
        for (name,) in names.fetchall():
            if name != _POSITION:
                yield name, self._describe(name)

    def _describe(self, table: str) -> _Table:
        sql = "SELECT name FROM pragma_table_info(?) ORDER BY cid"
        columns = [name for (name,) in self.connection.execute(sql, (table,))]
        if table == _SEQUENCES:  # its key is undeclared
            return _Table(columns, [columns.index("name")])
        sql = "SELECT cid FROM pragma_table_info(?) WHERE pk ORDER BY pk"
        return _Table(columns, [position for (position,) in self.connection.execute(sql, (table,))])

    def position(self) -> Position:
        row = self.connection.execute(f"SELECT at FROM {_POSITION}").fetchone()
        return decode(row[0], Position) if row else Position()

    def set_position(self, position: Position) -> None:
        self.connection.execute(f"REPLACE INTO {_POSITION} VALUES (1, ?)", (encode(position),))

    def commit(self) -> None:
        try:
            self.connection.commit()
        except sqlite3.DatabaseError as error:
            self.connection.rollback()
            raise store_error(error) from None

    def close(self) -> None:
        self.connection.close()

    def make_standalone(self) -> None:
        """Turn a copy of the cache into a state that lives in SQLite."""
        self.connection.execute(f"DROP TABLE {_POSITION}")

    # From here to the database.

    def note_changes(self) -> None:
        """From now on, remember each row that is written or deleted through this connection."""
        execute = self.connection.execute
        execute("PRAGMA recursive_triggers = ON")  # or REPLACE would delete rows unnoticed
        self.connection.create_function("row_written", -1, partial(self._note, is_deleted=False))
        self.connection.create_function("row_deleted", -1, partial(self._note, is_deleted=True))
        for name, table in self._tables.items():
            if name == _SEQUENCES:
                continue
            deleted = f"SELECT row_deleted('{name}', {table.columns_of('old')});"
            written = f"SELECT row_written('{name}', {table.columns_of('new')});"
            notes = {"INSERT": written, "UPDATE": deleted + written, "DELETE": deleted}
            for event, note in notes.items():
                trigger = f"CREATE TEMP TRIGGER {name}_{event} AFTER {event} ON {name}"
                execute(f"{trigger} BEGIN {note} END")
        self._sequences = self._read_sequences()

    def _note(self, table: str, *values: Any, is_deleted: bool) -> None:
        self._changed[table, self._tables[table].key_of(values)] = None if is_deleted else values

    def _read_sequences(self) -> dict[str, int]:
        return dict(self.connection.execute(f"SELECT name, seq FROM {_SEQUENCES}"))

    def take_changes(self) -> list[SharedRow]:
        """The rows that have changed since this was last called, each as it is now."""
        for name, last in self._read_sequences().items() - self._sequences.items():
            self._changed[_SEQUENCES, (name,)] = (name, last)
            self._sequences[name] = last
        rows = [_shared(table, key, values) for (table, key), values in self._changed.items()]
        self._changed.clear()
        return rows

    def forget_changes(self) -> None:
        """They have been rolled back."""
        self._changed.clear()
        self._sequences = self._read_sequences()

    def all_rows(self) -> Iterator[SharedRow]:
        for name, table in self._tables.items():
            for values in self.connection.execute(f"SELECT * FROM {name}"):
                yield _shared(name, table.key_of(values), values)

    # From the database to here.

    def clear(self) -> None:
        for name in self._tables:
            self.connection.execute(f"DELETE FROM {name}")

    def apply(self, row: SharedRow) -> RowKey:
        table = self._tables[row.name]
        values = decode(row.body, list[Any])
        key = tuple(values) if row.is_deleted else table.key_of(values)
        if row.is_deleted or row.name == _SEQUENCES:
            same = " AND ".join(f'"{table.columns[position]}" = ?' for position in table.key)
            self.connection.execute(f"DELETE FROM {row.name} WHERE {same}", key)
        if not row.is_deleted:
            placeholders = ", ".join("?" * len(values))
            self.connection.execute(f"REPLACE INTO {row.name} VALUES ({placeholders})", values)
        return RowKey(row.name, key, row.is_deleted)


def _shared(table: str, key: tuple[Any, ...], values: tuple[Any, ...] | None) -> SharedRow:
    """All of it is ASCII without a NUL, so the database's encoding does not matter."""
    written = encode(key)
    short = written if len(written) <= _LONGEST_KEY else digest(key)
    if values is None:
        return SharedRow(table, short, written, is_deleted=True)
    return SharedRow(table, short, encode(values))
