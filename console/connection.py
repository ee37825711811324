"""Gets a query answered, whether or not an engine is serving.

A query goes to the engine if there is one. If not, the same `QueryDispatcher` that an engine uses
answers it in this process, from the stored state, and writes nothing. That code is imported only
then, so that a command which finds an engine starts quickly.
"""

import sys
from typing import TYPE_CHECKING, TypeVar

from engine.api.client import Client, NoEngine
from engine.api.folders import Folders
from engine.api.queries import Query
from engine.model.errors import Mistake, Refusal

if TYPE_CHECKING:
    from engine.queries.dispatcher import QueryDispatcher

T = TypeVar("T")

# The command line that runs this same jobnet. -P keeps the current folder off the import path.
JOBNET = [sys.executable, "-P", "-m", "jobnet_launcher"]


def ask(client: Client, query: Query[T]) -> T:
    """Return the engine's answer or, with no engine, that of the stored state."""
    try:
        return client.ask(query)
    except NoEngine:
        from engine.queries.dispatcher import QueryDispatcher

        return QueryDispatcher.from_state(client.folders).ask(query)


def stored_or_empty(folders: Folders) -> "QueryDispatcher":
    """Return a dispatcher on the stored state, or on an empty one if that cannot be read.

    This serves commands that need only the files, and that other users may therefore run too.
    """
    from engine.queries.dispatcher import QueryDispatcher
    from engine.store.database import in_memory
    from engine.store.reader import Reader

    try:
        return QueryDispatcher.from_state(folders)
    except Refusal:
        return QueryDispatcher.from_state(folders, Reader(in_memory()))


def dispatcher_with_files(
    folders: Folders, name: str = "", need_state: bool = True
) -> tuple["QueryDispatcher", list[Mistake]]:
    """Return a dispatcher on the stored state with today's files in force, and their mistakes.

    If `name` is that of a jobnet, only its file is read.
    """
    from engine.definitions.folder import jobnet_files, load
    from engine.queries.dispatcher import QueryDispatcher

    dispatcher = QueryDispatcher.from_state(folders) if need_state else stored_or_empty(folders)
    scheduler = dispatcher.scheduler
    files = jobnet_files(folders.definitions)
    wanted = [files[name]] if name in files else None
    common, loaded_files = load(folders.definitions, wanted)
    mistakes = list(common.mistakes)
    if not common.mistakes:
        scheduler.configure(common.settings, "")
    for loaded in loaded_files:
        mistakes += loaded.mistakes
        if loaded.jobnet:
            scheduler.define(loaded.path.stem, loaded.jobnet)
        else:
            causes = loaded.mistakes or common.mistakes
            scheduler.broken(loaded.path.stem, "\n".join(map(str, causes)))
    for gone in dispatcher.roster.entries.keys() - files.keys():
        scheduler.missing(gone)
    return dispatcher, mistakes
