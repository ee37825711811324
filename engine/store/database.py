"""Opens the state's database, checks that it is whole, and says where logs are kept.

SQLite's locks are POSIX locks, which a process loses when it closes *any* descriptor of the file.
So nothing in the engine may open the database as a plain file while a connection is open.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from engine.core.history import StoreDamaged, StoreError
from engine.model.errors import Refusal
from engine.model.unit_state import UnitId
from engine.plain_files import CACHE as CACHE
from engine.plain_files import DATABASE as DATABASE
from engine.store import migrations

_GENERATIONS_IN_A_FOLDER = 10_000  # some file systems hold only 65,000 folders in one
_BUSY_TIMEOUT = 2.0
_PRIMARY_CODE = 0xFF  # the bits of an extended result code that say what kind of error it is


def log_folder(state: Path, generation: int) -> str:
    return f"{state}/logs/{generation // _GENERATIONS_IN_A_FOLDER}/{generation}"


def log_path(state: Path, generation: int, unit: UnitId, attempt: int) -> str:
    return f"{log_folder(state, generation)}/{unit}-{attempt}.log"


def store_error(error: sqlite3.Error) -> StoreError:
    """Tell damage from what may pass, such as a full disk or a lock."""
    code = getattr(error, "sqlite_errorcode", 0)  # Python's own errors have none
    if code == sqlite3.SQLITE_IOERR_SHORT_READ:
        return damaged("a file of it has been cut short")
    if code & _PRIMARY_CODE in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return damaged(str(error))
    return StoreError(str(error))


def damaged(what: str) -> StoreDamaged:
    return StoreDamaged(
        f"the state's database is damaged ({what}); put a backup in its place with `jobnet restore`"
    )


@contextmanager
def refusing(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal(f"{what}: {error}") from None
    except sqlite3.DatabaseError as error:
        raise type(fault := store_error(error))(f"{what}: {fault}") from None


def open_for_engine(state: Path) -> sqlite3.Connection:
    """Open the database for writing, and bring it to the newest format."""
    with refusing(f"cannot open the state in {state}"):
        return _open(state / DATABASE, _prepare)


def open_cache(state: Path) -> sqlite3.Connection:
    """Raises `StoreDamaged` for one that is of no use. Any one thread at a time may use it."""
    with refusing(f"cannot open the cache in {state}"):
        return _open(state / CACHE, _prepare_cache)


def _open(path: Path, prepare: Callable[[sqlite3.Connection], None]) -> sqlite3.Connection:
    with suppress(FileExistsError):  # made here for its mode, which its journal gets too
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDONLY, 0o600))
    connection = sqlite3.connect(
        path, isolation_level=None, timeout=_BUSY_TIMEOUT, check_same_thread=False
    )
    try:
        prepare(connection)
    except BaseException:
        connection.close()
        raise
    return connection


def _prepare_cache(connection: sqlite3.Connection) -> None:
    ((version,),) = connection.execute("PRAGMA user_version").fetchall()
    if version not in (0, len(migrations.MIGRATIONS)):
        raise StoreDamaged("it is of another format")
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = NORMAL")  # what a power loss takes is copied again
    connection.execute("PRAGMA journal_size_limit = 16000000")
    migrations.migrate(connection)


def _prepare(connection: sqlite3.Connection) -> None:
    # A commit changes a few small rows, and syncs their whole pages.
    connection.execute("PRAGMA page_size = 2048")
    if 0 < migrations.version_of(connection) < len(migrations.MIGRATIONS):
        verify(connection)  # or a migration would stumble over the damage
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")  # NORMAL can forget a start on power loss
    connection.execute("PRAGMA journal_size_limit = 16000000")
    migrations.migrate(connection)


def file_to_read(state: Path) -> Path:
    """A state that has moved to PostgreSQL has left only its cache."""
    return state / (CACHE if os.path.exists(state / CACHE) else DATABASE)


def open_read_only(state: Path) -> sqlite3.Connection:
    """A connection that any one thread at a time may use."""
    address = f"{file_to_read(state).as_uri()}?mode=ro"
    return sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)


def open_local_copy(state: Path) -> sqlite3.Connection:
    """One consistent view, which changes nothing. A state that does not exist yet is empty."""
    with refusing(f"no engine answers, and the state in {state} cannot be read"):
        try:
            file_to_read(state).stat()
        except FileNotFoundError:
            return in_memory()
        connection = open_read_only(state)
        connection.execute("BEGIN")
        if migrations.version_of(connection) == len(migrations.MIGRATIONS):
            return connection
        try:
            return in_memory(connection)  # only an engine migrates the file itself
        finally:
            connection.close()


def in_memory(source: sqlite3.Connection | None = None) -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:", isolation_level=None)
    if source:
        source.backup(connection)
    migrations.migrate(connection)
    return connection


def verify(connection: sqlite3.Connection) -> None:
    """Read the whole database, and raise `StoreDamaged` unless it is whole.

    SQLite checks its own structures. A page that holds only the end of a long row has none, so
    each row's JSON is checked too.
    """
    try:
        (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise damaged(verdict.splitlines()[-1])
        with_bodies = """
            SELECT tables.name
            FROM sqlite_schema AS tables, pragma_table_info(tables.name) AS columns
            WHERE tables.type = 'table' AND columns.name = 'body'"""
        for (table,) in connection.execute(with_bodies).fetchall():
            broken = f"SELECT 1 FROM {table} WHERE NOT json_valid(body) LIMIT 1"
            if connection.execute(broken).fetchone():
                raise damaged(f"a row of {table} cannot be read")
    except sqlite3.DatabaseError as error:
        raise store_error(error) from None
