"""Gets a query answered, whether or not an engine is serving.

A query goes to the engine if there is one. If not, the same `QueryDispatcher` that an engine uses
answers it in this process, from the stored state, and writes nothing. That code is imported only
then, so that a command which finds an engine starts quickly.
"""

import os
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from msgspec.structs import replace

from engine.api.client import Client, NoEngine
from engine.api.folders import Folders
from engine.api.queries import Query
from engine.model.errors import Mistake

if TYPE_CHECKING:
    from engine.core.inputs import FilesRead
    from engine.queries.dispatcher import QueryDispatcher


class _Paged(Protocol):
    @property
    def cursor(self) -> Any: ...


T = TypeVar("T")
Page = TypeVar("Page", bound=_Paged)

# The command line that runs this same jobnet. -P keeps the current folder off the import path.
JOBNET = [sys.executable, "-P", "-m", "jobnet_launcher"]


def ask(client: Client, query: Query[T], files: "FilesRead | None" = None) -> T:
    """Return the engine's answer or else that of the stored state, with any `files` in force."""
    try:
        return client.ask(query)
    except NoEngine:
        from engine.queries import offline

        if files:
            return dispatcher_with(client.folders, files, need_state=True).ask(query)
        return offline.from_state(client.folders).ask(query)


class Asker:
    """Asks many queries, such as the pages of one. With no engine, it loads the state only once."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._stored: QueryDispatcher | None = None

    def ask(self, query: Query[T]) -> T:
        if self._stored is None:
            try:
                return self._client.ask(query)
            except NoEngine:
                from engine.queries import offline

                self._stored = offline.from_state(self._client.folders)
        return self._stored.ask(query)

    def pages(self, query: Query[Page]) -> Iterator[Page]:
        """Yield each page of an answer that has a cursor."""
        while True:
            page = self.ask(query)
            yield page
            if page.cursor is None:
                return
            query = replace(query, cursor=page.cursor)


def dispatcher_with(folders: Folders, files: "FilesRead", need_state: bool) -> "QueryDispatcher":
    """Return a dispatcher on the stored state, with these files in force.

    Without `need_state`, a state that cannot be read counts as empty. That serves commands which
    need only the files, and which other users may therefore run too.
    """
    from engine.queries import offline

    reader = offline.stored_state(folders, required=need_state)
    return offline.with_files(folders, reader, files, time.time())


def last_good_settings(folders: Folders) -> str | None:
    """Return the text of the settings that the state has in force, if it can be read."""
    if not os.path.isdir(folders.state):
        return None
    from engine.queries import offline

    return offline.stored_settings_text(folders)


def dispatcher_with_files(
    folders: Folders, name: str = "", need_state: bool = True
) -> tuple["QueryDispatcher", list[Mistake]]:
    """Return a dispatcher on the stored state with today's files in force, and their mistakes."""
    files, mistakes = read_files(folders, name)
    return dispatcher_with(folders, files, need_state), mistakes


def read_files(folders: Folders, name: str = "") -> tuple["FilesRead", list[Mistake]]:
    """Read the definitions folder or, if `name` is that of a jobnet, only its file."""
    from engine.core.inputs import FilesRead
    from engine.definitions.folder import jobnet_files, load

    present = jobnet_files(folders.definitions)
    wanted = [present[name]] if name in present else None
    shared, loaded_files = load(folders.definitions, wanted, last_good_settings(folders))
    mistakes = list(shared.mistakes)
    jobnets = {}
    errors = {}
    for loaded in loaded_files:
        mistakes += loaded.mistakes
        if loaded.jobnet:
            jobnets[loaded.path.stem] = loaded.jobnet
        else:
            errors[loaded.path.stem] = "\n".join(map(str, loaded.mistakes or shared.mistakes))
    settings = None if shared.mistakes else shared.settings
    files = FilesRead(settings, jobnets=jobnets, errors=errors, present=frozenset(present))
    return files, mistakes
