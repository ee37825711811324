"""Finds the commit and the author of new editions, if the definitions are in a git work tree.

Git may be slow, so an edition comes into force first, and is stored as awaiting git. This task then
works from the store alone, so the next engine completes whatever one has left undone.
"""

import os
from contextlib import suppress
from pathlib import Path

import trio

from engine.core.inputs import EditionsAttributed
from engine.model.editions import SETTINGS, Authorship, SourceFile, StoredEdition
from engine.service import git
from engine.service.base_loop import BaseLoop
from engine.store.editions import EditionReader

_AT_ONCE = 2000
_READ_BETWEEN_PAUSES = 50
_PATIENCE = 2.0  # of a command or a stop that would like the record to be complete

_Texts = dict[str, str]  # by the files' names


class Authors:
    def __init__(self, loop: BaseLoop) -> None:
        self._loop = loop
        self._folder = loop.folders.definitions
        self._is_wanted = trio.Event()
        self._is_done = trio.Event()
        self._is_done.set()

    def wake(self) -> None:
        """Call this after a commit that may have stored editions which await git."""
        self._is_wanted.set()
        if self._is_done.is_set():
            self._is_done = trio.Event()

    async def finish(self) -> None:
        with trio.move_on_after(_PATIENCE):
            await self._is_done.wait()

    async def run(self) -> None:
        while True:
            self._is_wanted = trio.Event()
            reader = EditionReader(self._loop.reader.connection)
            if waiting := reader.awaiting_git(_AT_ONCE):
                await self._loop.submit(EditionsAttributed(await self._ask(reader, waiting)))
                continue
            self._is_done.set()
            await self._is_wanted.wait()

    async def _ask(
        self, reader: EditionReader, waiting: list[StoredEdition]
    ) -> dict[int, Authorship]:
        texts: dict[int, _Texts] = {}
        for stored in waiting:
            files = _causes(reader, stored)
            if any(file.is_masked for file in files):  # it cannot be compared with git's
                files = ()
            texts[stored.id] = {file.name: reader.text(file.digest) for file in files}
            if len(texts) % _READ_BETWEEN_PAUSES == 0:
                await trio.lowlevel.checkpoint()
        names = {name for of_edition in texts.values() for name in of_edition}
        changes = None
        with suppress(OSError):  # the folder has gone
            changes = await _last_changes(self._folder, names)
        if changes is None:
            return dict.fromkeys(texts, Authorship())
        return await trio.to_thread.run_sync(
            lambda: {key: _authorship(of_edition, changes) for key, of_edition in texts.items()}
        )


def _causes(reader: EditionReader, stored: StoredEdition) -> tuple[SourceFile, ...]:
    """The files whose change has made this edition: its own, or else those of the settings."""
    if stored.edition.changed or stored.jobnet == SETTINGS:
        return stored.edition.changed
    settings = reader.edition_before(SETTINGS, stored.id)
    return settings.changed if settings and settings.time == stored.edition.time else ()


async def _last_changes(folder: Path, names: set[str]) -> dict[str, git.LastChange] | None:
    """By the files' names, each of which may be a link, or lead out of the work tree."""

    def locate() -> tuple[Path | None, dict[str, Path], int]:
        real = {name: Path(os.path.realpath(folder / name)) for name in names}
        return git.work_tree_of(folder), real, folder.stat().st_uid

    top, real_paths, owner = await trio.to_thread.run_sync(locate, abandon_on_cancel=True)
    if top is None:
        return None
    inside = {name: real for name, real in real_paths.items() if real.is_relative_to(top)}
    paths = {name: str(real.relative_to(top)) for name, real in inside.items()}
    found = await git.last_changes(top, set(paths.values()), owner)
    if found is None:
        return None
    return {name: found[path] for name, path in paths.items() if path in found}


def _authorship(texts: _Texts, changes: dict[str, git.LastChange]) -> Authorship:
    """Nobody's commit is named for a text that is not the one which they committed."""
    if not texts:
        return Authorship()
    if not all(name in changes and changes[name].has_text(text) for name, text in texts.items()):
        return Authorship(is_uncommitted=True)
    newest = min(changes[name] for name in texts)
    return Authorship(newest.commit, newest.author)
