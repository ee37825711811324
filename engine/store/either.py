"""Reads a state without its engine, wherever it lives."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from engine.store.database import DATABASE, open_local_copy, refusing
from engine.store.home import read_home
from engine.store.log_files import LogFiles


def address_in_use(state: Path, address: str) -> str:
    """The database that has this folder's state, given that of the settings; empty for SQLite.

    A state moves only when an engine starts, or at a restore, so the settings may be ahead of it.
    """
    if home := read_home(state):
        return address or home.address
    return "" if os.path.exists(state / DATABASE) else address


def open_for_reading(state: Path, address: str | None = None) -> sqlite3.Connection:
    """One consistent view, which changes nothing. With no `address`, no database is asked."""
    in_use = "" if address is None else address_in_use(state, address)
    if not in_use:
        return open_local_copy(state)
    return copy_of_database(state, in_use)


def copy_of_database(state: Path, address: str) -> sqlite3.Connection:
    """The state that is in PostgreSQL, which is an empty one if there is none."""
    from engine.store.postgres.connection import Connection
    from engine.store.postgres.site import present_state

    copy = sqlite3.connect("", isolation_level=None)  # a temporary file, if it grows large
    with refusing("cannot copy the state"), closing(Connection(address)) as database:
        present_state(database, state, copy)
    return copy


def log_files(state: Path, address: str) -> LogFiles:
    """With a database, those of the other machines are among them."""
    in_use = address_in_use(state, address)
    if not in_use:
        return LogFiles(state)

    from engine.store.postgres.logs import SharedLogFiles

    return SharedLogFiles(state, in_use)


def live_engines(state: Path, address: str) -> list[str]:
    """The names of those that serve this folder's database, if it has one."""
    in_use = address_in_use(state, address)
    if not in_use:
        return []

    from engine.store.postgres import lease
    from engine.store.postgres.connection import Connection, NoTables

    with closing(Connection(in_use)) as database, suppress(NoTables):
        return lease.live_names(database)
    return []
