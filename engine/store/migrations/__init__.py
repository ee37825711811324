"""The database's formats. `user_version` counts the migrations that have been applied.

A row's `body` is the JSON of a struct in `engine.model`, and its other columns exist to be
searched. A released migration never changes: add the next one. A migration works on plain JSON, and
not on the model's structs, which will have moved on.
"""

import sqlite3
from collections.abc import Callable

from engine.model.errors import Refusal
from engine.store.migrations import format_1, format_2

MIGRATIONS: list[Callable[[sqlite3.Connection], None]] = [format_1.migrate, format_2.migrate]


def version_of(connection: sqlite3.Connection) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    require_known(version)
    return version


def require_known(version: int) -> None:
    if version > len(MIGRATIONS):
        raise Refusal(
            f"the state has format {version}, from a newer release of jobnet; "
            f"this one reads up to {len(MIGRATIONS)}"
        )


def migrate(connection: sqlite3.Connection, up_to: int | None = None) -> None:
    """Bring a database to a format, by default the newest. Each step is one transaction."""
    for version in range(version_of(connection), up_to or len(MIGRATIONS)):
        connection.execute("BEGIN IMMEDIATE")
        with connection:
            MIGRATIONS[version](connection)
            connection.execute(f"PRAGMA user_version = {version + 1}")
