"""Shares the end of each ended attempt's log among the engines.

The engine that has a log stores its last megabyte before it hands in the attempt's exit. Every
other engine copies that into its own log folder. So whatever reads logs reads plain files, on any
engine, and also while the database is away.
"""

import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from engine.model.effects import AttemptKey
from engine.plain_files import open_regular
from engine.store.database import log_path, refusing
from engine.store.log_files import LogFiles
from engine.store.postgres.connection import Connection, patience_for
from engine.store.postgres.lease import Candidate

SHARED_BYTES = 2**20
_AT_ONCE = 16
_FETCHED = "cache.logs"


def share(database: Connection, state: Path, key: AttemptKey, engine: Candidate) -> None:
    """The count's row is locked until the commit, so serial numbers appear in their order."""
    try:
        with open_regular(log_path(state, *key)) as log:
            size = os.fstat(log.fileno()).st_size
            tail = os.pread(log.fileno(), SHARED_BYTES, max(0, size - SHARED_BYTES))
    except OSError:  # a job that prints nothing has no file
        return
    sql = """
        WITH next AS (UPDATE jobnet_log_count SET count = count + 1 RETURNING count)
        INSERT INTO jobnet_logs
        SELECT %(generation)s, %(unit)s, %(attempt)s, count, %(home)s, %(name)s, %(size)s, %(tail)s
        FROM next ON CONFLICT (generation, unit, attempt) DO UPDATE SET
            (serial, home, engine, size, tail) =
            (excluded.serial, excluded.home, excluded.engine, excluded.size, excluded.tail)"""
    values = key._asdict() | engine._asdict() | {"size": size, "tail": tail}
    database.ask(sql, values, patience_for(2 * len(tail)))


def is_shared(database: Connection, key: AttemptKey) -> bool:
    sql = """
        SELECT serial FROM jobnet_logs
        WHERE (generation, unit, attempt) = (%(generation)s, %(unit)s, %(attempt)s)"""
    return bool(database.ask(sql, key._asdict()))


class Fetched(NamedTuple):
    """How far a folder has copied the logs. After a restore the serial numbers mean others."""

    serial: int = 0
    restored: str = ""

    @classmethod
    def read(cls, state: Path) -> "Fetched":
        with suppress(OSError, ValueError):
            serial, restored = (state / _FETCHED).read_text().split()
            return cls(int(serial), restored)
        return cls()


def fetch(database: Connection, state: Path, known: Fetched, home: str) -> tuple[Fetched, bool]:
    """Copy the next few logs of other folders. Also says whether there may be more."""
    sql = """
        SELECT extract(epoch FROM restored)::text, count, logs.*
        FROM jobnet_head, jobnet_log_count LEFT JOIN LATERAL (
            SELECT serial, generation, unit, attempt, engine, size, tail FROM jobnet_logs
            WHERE home <> %(home)s AND serial > CASE
                WHEN extract(epoch FROM restored)::text = %(restored)s THEN %(serial)s ELSE 0 END
            ORDER BY serial LIMIT %(at_once)s) AS logs ON true
        ORDER BY serial"""
    values = known._asdict() | {"home": home, "at_once": _AT_ONCE}
    rows = database.ask(sql, values, patience_for(_AT_ONCE * SHARED_BYTES))
    for _, _, serial, generation, unit, attempt, engine, size, tail in rows:
        if serial is not None:
            _write(Path(log_path(state, generation, unit, attempt)), engine, size, tail)
    restored, count, last_serial, *_ = rows[-1]
    has_more = len(rows) == _AT_ONCE
    fetched = Fetched(last_serial if has_more else count, restored)
    if fetched != known:
        (state / _FETCHED).write_text(f"{fetched.serial} {fetched.restored}")
    return fetched, has_more


def _write(path: Path, engine: str, size: int, tail: bytes) -> None:
    """A remote job's log may be here already: in whole, or as far as this engine had copied it."""
    with suppress(FileNotFoundError):
        if path.stat().st_size == size:
            return
    for folder in reversed(path.parents[:3]):
        folder.mkdir(0o700, exist_ok=True)
    draft = path.with_suffix(".new")
    draft.touch(0o600)
    draft.write_bytes(_as_shown(engine, size, tail))
    draft.replace(path)


def _as_shown(engine: str, size: int, tail: bytes) -> bytes:
    if size <= len(tail):
        return tail
    return f"[jobnet: the first {size - len(tail):,} bytes are only on {engine}]\n".encode() + tail


class SharedLogFiles(LogFiles):
    """For a query on a machine where no engine runs, and so nothing copies the others' logs.

    One that the state folder lacks is copied to a scratch file, since a query writes nothing there.
    So is one of which it has only the beginning, as of a remote job that another engine adopted.
    """

    def __init__(self, state: Path, address: str) -> None:
        super().__init__(state)
        self._database = Connection(address)
        weakref.finalize(self, self._database.close)

    @cached_property
    def _scratch(self) -> Path:
        folder = tempfile.mkdtemp(prefix="jobnet-log-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def path(self, key: AttemptKey) -> str:
        own = super().path(key)
        own_size = -1
        with suppress(OSError):
            own_size = os.lstat(own).st_size
        sql = """
            SELECT engine, size, tail FROM jobnet_logs
            WHERE (generation, unit, attempt) = (%(generation)s, %(unit)s, %(attempt)s)
            AND size > %(own_size)s"""
        values = key._asdict() | {"own_size": own_size}
        found = self._database.ask(sql, values, patience_for(2 * SHARED_BYTES))
        if not found:
            return own
        with refusing("cannot copy the log from the database"):
            copy = self._scratch / "log"
            copy.write_bytes(_as_shown(*found[0]))
        return str(copy)

    def has_any(self, generation: int) -> bool:
        if super().has_any(generation):
            return True
        sql = "SELECT serial FROM jobnet_logs WHERE generation = %(generation)s LIMIT 1"
        return bool(self._database.ask(sql, {"generation": generation}))


def share_all(database: Connection, state: Path, engine: Candidate) -> None:
    """Put the logs of a state folder in place of those in the database."""
    database.ask("DELETE FROM jobnet_logs", patience=600)
    for path in state.glob("logs/*/*/*-*.log"):
        numbers = (path.parent.name, *path.stem.split("-"))
        if len(numbers) == len(AttemptKey._fields) and all(map(str.isdecimal, numbers)):
            share(database, state, AttemptKey(*map(int, numbers)), engine)


def remove(database: Connection, generations: list[int]) -> None:
    sql = "DELETE FROM jobnet_logs WHERE generation = ANY(%(generations)s::bigint[])"
    database.ask(sql, {"generations": generations}, patience=60)
