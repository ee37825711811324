"""Questions go to the engine. With none serving, the same code answers them from the stored state."""

import sys
from typing import TYPE_CHECKING, TypeVar

from engine.api.client import Client, NoEngine
from engine.api.folders import Folders
from engine.api.queries import Query
from engine.model.errors import Mistake, Refusal

if TYPE_CHECKING:
    from engine.queries.dispatcher import QueryDispatcher

T = TypeVar("T")

# Without -P, a file named console.py in the current folder would be run instead.
JOBNET = [sys.executable, "-P", "-m", "console"]


def ask(client: Client, query: Query[T]) -> T:
    try:
        return client.ask(query)
    except NoEngine:
        from engine.queries.dispatcher import (
            QueryDispatcher,  # a command that finds an engine starts faster without it
        )

        return QueryDispatcher.from_state(client.folders).ask(query)


def stored_or_empty(folders: Folders) -> "QueryDispatcher":
    """For what needs only the files, and is better with the state: another user cannot read that."""
    from engine.queries.dispatcher import QueryDispatcher
    from engine.store.database import in_memory
    from engine.store.reader import Reader

    try:
        return QueryDispatcher.from_state(folders)
    except Refusal:
        return QueryDispatcher.from_state(folders, Reader(in_memory()))


def desk_with_files(
    folders: Folders, name: str = "", need_state: bool = True
) -> tuple["QueryDispatcher", list[Mistake]]:
    """The stored state with the files as they are now, all or one, laid over it. Nothing is written."""
    from engine.definitions.folder import jobnet_files, load
    from engine.queries.dispatcher import QueryDispatcher

    desk = QueryDispatcher.from_state(folders) if need_state else stored_or_empty(folders)
    files = jobnet_files(folders.definitions)
    common, loaded = load(folders.definitions, [files[name]] if name in files else None)
    if not common.mistakes:
        desk.scheduler.configure(common.settings, "")
    for one in loaded:
        if one.jobnet:
            desk.scheduler.define(one.path.stem, one.jobnet)
        else:
            desk.scheduler.broken(
                one.path.stem, "\n".join(map(str, one.mistakes or common.mistakes))
            )
    for gone in desk.roster.entries.keys() - files.keys():
        desk.scheduler.missing(gone)
    return desk, [*common.mistakes, *(mistake for one in loaded for mistake in one.mistakes)]
