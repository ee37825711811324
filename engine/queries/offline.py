"""Answers queries with no engine, from the stored state. Nothing here writes to it."""

import time
from contextlib import closing

from engine.api.database_setting import read_database_setting
from engine.api.folders import Folders
from engine.core.inputs import FilesRead as FilesRead  # clients hand these in
from engine.core.triggers.definitions import put_in_force
from engine.core.triggers.estate import Estate
from engine.core.triggers.registry import Registry
from engine.core.world import World
from engine.model.errors import JobnetError
from engine.model.state import EngineState
from engine.queries.dispatcher import QueryDispatcher
from engine.queries.snapshot import Snapshot
from engine.store.database import in_memory
from engine.store.either import live_engines, log_files, open_for_reading
from engine.store.reader import Reader


def stored_state(folders: Folders, required: bool = True) -> Reader:
    """Another user cannot read the state. What needs only the files can do with an empty one.

    Nor does that need to wait for a database: this machine's cache is recent enough.
    """
    try:
        address = read_database_setting(folders).address if required else None
        return Reader(open_for_reading(folders.state, address))
    except JobnetError:
        if required:
            raise
        return Reader(in_memory())


def stored_engine_state(folders: Folders) -> EngineState:
    reader = stored_state(folders, required=False)
    with closing(reader.connection):
        return reader.engine_state()


def engines_elsewhere(folders: Folders) -> list[str]:
    """The names of those that serve the same database."""
    return live_engines(folders.state, read_database_setting(folders).address)


def from_state(folders: Folders) -> QueryDispatcher:
    snapshot = Snapshot.load(stored_state(folders), time.time())
    logs = log_files(folders.state, read_database_setting(folders).address)
    return QueryDispatcher(snapshot, folders, logs)


def with_files(folders: Folders, reader: Reader, files: FilesRead, now: float) -> QueryDispatcher:
    """The stored state with files laid over it, as an engine would find them if it started now."""
    estate = Estate(Registry(reader, World(now)), triggers=False)
    estate.is_starting = True
    put_in_force(estate, files)
    return QueryDispatcher(Snapshot(reader, estate.registry, estate.occupancy), folders)
