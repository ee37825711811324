"""Opening the state."""

import os
import sqlite3
from pathlib import Path

from engine.model.errors import Refusal
from engine.store import schema

DATABASE = "state.db"
_NETWORK = {
    "nfs",
    "nfs4",
    "cifs",
    "smb3",
    "smbfs",
    "afs",
    "ceph",
    "lustre",
    "9p",
    "fuse.sshfs",
    "fuse.glusterfs",
}


def log_folder(state: Path, generation: int) -> str:
    # Fanned out, because some file systems hold only 65,000 folders in one.
    return f"{state}/logs/{generation // 10_000}/{generation}"


def log_path(state: Path, generation: int, unit: int, attempt: int) -> str:
    return f"{log_folder(state, generation)}/{unit}-{attempt}.log"


def file_system_of(path: Path) -> str:
    device = path.stat().st_dev
    wanted = f"{os.major(device)}:{os.minor(device)}"
    mounts = (
        line.split()
        for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    )
    return next((fields[fields.index("-") + 1] for fields in mounts if fields[2] == wanted), "")


def is_on_network(path: Path) -> bool:
    return file_system_of(path) in _NETWORK


def open_for_engine(state: Path) -> sqlite3.Connection:
    if is_on_network(state):
        raise Refusal(
            f"{state} is on a network file system, where SQLite is not safe; name a local one with --state"
        )
    try:
        os.close(
            os.open(state / DATABASE, os.O_CREAT | os.O_RDONLY, 0o600)
        )  # its journal gets the same mode
        connection = sqlite3.connect(state / DATABASE, isolation_level=None, timeout=2)
        connection.execute(
            "PRAGMA page_size = 2048"
        )  # a commit changes a few small rows, and syncs their whole pages
        schema.version_of(connection)
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")  # NORMAL can forget a start on power loss
        connection.execute("PRAGMA journal_size_limit = 16000000")
        schema.migrate(connection)
    except (OSError, sqlite3.Error) as error:
        raise Refusal(f"cannot open the state in {state}: {error}") from None
    return connection


def open_for_reading(state: Path) -> sqlite3.Connection:
    """One consistent view, that changes nothing. A state that does not exist yet is an empty one."""
    try:
        try:
            (state / DATABASE).stat()
        except FileNotFoundError:
            return in_memory()
        connection = sqlite3.connect(
            f"{(state / DATABASE).as_uri()}?mode=ro", uri=True, isolation_level=None
        )
        connection.execute("BEGIN")
        if schema.version_of(connection) == len(schema.MIGRATIONS):
            return connection
        return in_memory(connection)
    except (OSError, sqlite3.Error) as error:
        raise Refusal(
            f"no engine answers, and the state in {state} cannot be read: {error}"
        ) from None


def in_memory(source: sqlite3.Connection | None = None) -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:", isolation_level=None)
    if source:
        source.backup(connection)
    schema.migrate(connection)
    return connection
