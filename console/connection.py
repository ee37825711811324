"""Gets a query answered, whether or not an engine is serving.

A query goes to the engine if there is one. If not, the same `QueryDispatcher` that an engine uses
answers it in this process, from the stored state, and writes nothing. That code is imported only
then, so that a command which finds an engine starts quickly.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from msgspec.structs import replace

from engine.api.client import Client, NoEngine
from engine.api.folders import Folders
from engine.api.queries import Query
from engine.api.suggestions import addressed_answer
from engine.model.errors import BadDefinition, Mistake
from engine.model.profiles import SettingsText

if TYPE_CHECKING:
    from engine.core.inputs import FilesRead
    from engine.model.state import EngineState
    from engine.queries.dispatcher import QueryDispatcher


class _Paged(Protocol):
    @property
    def cursor(self) -> Any: ...


T = TypeVar("T")
Page = TypeVar("Page", bound=_Paged)

# The command line that runs this same jobnet. -P keeps the current folder off the import path.
JOBNET = [sys.executable, "-P", "-m", "jobnet_launcher"]


def ask(client: Client, query: Query[T]) -> T:
    """Return the engine's answer, or else that of the stored state."""
    asker = Asker(client)
    try:
        return asker.ask(query)
    finally:
        asker.forget()


class Asker:
    """Asks many queries, such as the pages of one. With no engine, it loads the state only once."""

    def __init__(self, client: Client, files: "FilesRead | None" = None) -> None:
        """With no engine, any `files` are shown as if they were in force."""
        self._client = client
        self._files = files
        self._stored: QueryDispatcher | None = None

    def ask(self, query: Query[T]) -> T:
        if self._stored is None:
            with suppress(NoEngine):
                return self._client.ask(query)
        return addressed_answer(lambda: self._stored_state().ask(query), self._client.folders)

    def forget(self) -> None:
        """Let go of the stored state, so that the next query tries the engine again."""
        if self._stored:
            self._stored.snapshot.reader.connection.close()
            self._stored = None

    def _stored_state(self) -> "QueryDispatcher":
        from engine.queries import offline

        folders = self._client.folders
        if self._stored is None and (files := self._files or _files_if_never_served(folders)):
            self._stored = dispatcher_with(folders, files, need_state=True)
        if self._stored is None:
            self._stored = offline.from_state(folders)
        return self._stored

    def pages(self, query: Query[Page]) -> Iterator[Page]:
        """Yield each page of an answer that has a cursor."""
        while True:
            page = self.ask(query)
            yield page
            if page.cursor is None:
                return
            query = replace(query, cursor=page.cursor)


def _files_if_never_served(folders: Folders) -> "FilesRead | None":
    """Without a state, only the files can say which jobnets there are, and which are broken."""
    from engine.api.database_setting import read_database_setting

    if os.path.isdir(folders.state) or read_database_setting(folders).address:
        return None
    with suppress(BadDefinition):  # The definitions folder cannot be read.
        files, _ = read_files(folders)
        return files
    return None


def dispatcher_with(folders: Folders, files: "FilesRead", need_state: bool) -> "QueryDispatcher":
    """Return a dispatcher on the stored state, with these files in force.

    Without `need_state`, a state that cannot be read counts as empty. That serves commands which
    need only the files, and which other users may therefore run too.
    """
    from engine.queries import offline

    reader = offline.stored_state(folders, required=need_state)
    return offline.with_files(folders, reader, files, time.time())


def last_good_settings(folders: Folders) -> SettingsText | None:
    """Return the text of the settings that the state has in force, if it can be read."""
    engine = stored_engine_state(folders)
    return engine.last_good_settings if engine else None


def stored_engine_state(folders: Folders) -> "EngineState | None":
    if not os.path.isdir(folders.state):
        return None
    from engine.queries import offline

    return offline.stored_engine_state(folders)


def dispatcher_with_files(
    folders: Folders, name: str = ""
) -> tuple["QueryDispatcher", list[Mistake]]:
    """Return a dispatcher with today's files in force, and their mistakes. It needs no state."""
    files, mistakes = read_files(folders, name)
    return dispatcher_with(folders, files, need_state=False), mistakes


def read_files(folders: Folders, name: str = "") -> tuple["FilesRead", list[Mistake]]:
    """Read the definitions folder or, if `name` is that of a jobnet, only its file."""
    from engine.core.inputs import FilesRead
    from engine.definitions.folder import load_jobnets, load_settings
    from engine.definitions.root_files import root_files

    shared = load_settings(folders.definitions, folders.profile, last_good_settings(folders))
    present = root_files(folders.definitions, shared.settings.groups)
    wanted = [present.by_name[name]] if name in present.by_name else present.by_name.values()
    loaded_files = load_jobnets(wanted, present, shared)
    mistakes = [*shared.mistakes, *present.mistakes]
    jobnets = {}
    errors = {}
    for loaded in loaded_files:
        mistakes += loaded.mistakes
        if loaded.jobnet:
            jobnets[loaded.path.stem] = loaded.jobnet
        else:
            errors[loaded.path.stem] = "\n".join(map(str, loaded.mistakes or shared.mistakes))
    settings = None if shared.mistakes else shared.settings
    groups = {loaded.path.stem: loaded.file.group for loaded in loaded_files}
    names = frozenset(present.by_name)
    files = FilesRead(settings, jobnets=jobnets, groups=groups, errors=errors, present=names)
    return files, mistakes
