"""Keeps the definitions in force in step with their files."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

import trio

from engine.core.flow.graph import Graph
from engine.core.inputs import FilesRead
from engine.definitions.cross_checks import CrossChecks
from engine.definitions.jobnets import LoadedJobnet
from engine.definitions.root_files import RootFile, root_files
from engine.model.editions import SETTINGS
from engine.model.errors import BadDefinition, Mistake
from engine.model.jobnet import Jobnet
from engine.model.profiles import SettingsText
from engine.monitors.file_notify import FileNotifier
from engine.service.authors import Authors
from engine.service.base_loop import BaseLoop
from engine.service.folder_reader import Findings, FolderReader, Look
from engine.service.supervisor import Supervisor

_MISTAKES_SHOWN = 10
# Jobs may write to the folder all the time, and each look costs a `stat` for each file.
_SHORTEST_PAUSE = 0.25
_PAUSE_PER_FILE = 1 / 5000
_RESCAN = 4.0
_RESCAN_PER_FILE = 1 / 100


class Catalog:
    """`may_look` is asked before each look, since the folder may have been swapped for another."""

    def __init__(
        self,
        loop: BaseLoop,
        supervisor: Supervisor,
        notifier: FileNotifier,
        may_look: Callable[[], Awaitable[bool]],
    ) -> None:
        self._loop = loop
        self._supervisor = supervisor
        self._notifier = notifier
        self._may_look = may_look
        self._folder = loop.folders.definitions
        self._reader = FolderReader(self._folder, loop.folders.profile)
        self.authors = Authors(loop)
        self._turn = trio.Lock()
        self._mistakes: dict[str, list[Mistake]] = {}
        self._is_unsettled = False

    @property
    def is_automatic(self) -> bool:
        """Whether it looks for changes by itself."""
        return self._loop.lookup.settings.reload == "auto"

    async def run(self) -> None:
        with self._notifier.subscribe() as subscription:
            while True:
                async with self._turn:
                    files = self._reader.files()
                searched = map(str, self._reader.searched)
                subscription.listen({*searched, *map(os.path.dirname, files)})
                await trio.sleep(_SHORTEST_PAUSE + len(files) * _PAUSE_PER_FILE)
                if not self._is_unsettled:
                    await subscription.wait(_RESCAN + len(files) * _RESCAN_PER_FILE)
                if self.is_automatic or self._reader.postponed:
                    await self._refresh()

    async def read_at_start(self) -> None:
        await self._refresh(all_at_once=True, spares_open_files=True)

    async def read_all(self) -> None:
        await self._refresh(all_at_once=True)

    async def read_one(self, name: str) -> None:
        """Read the settings and this jobnet now, and others if they are still."""
        await self._refresh(at_once=name)

    async def reinterpret(self) -> None:
        """Read again what has not changed, since the machine's time zone has."""
        await self._refresh(reads_unchanged=True)

    @asynccontextmanager
    async def left_alone(self, *names: str) -> AsyncIterator[None]:
        """Take no look while these jobnets' files are renamed, and then read them afresh."""
        async with self._turn:
            yield
            for name in names:
                self._reader.forget(name)
                self._mistakes.pop(name, None)

    def mistakes(self, name: str = "") -> list[Mistake]:
        """Those of the settings, and those of one jobnet or of all."""
        found = list(self._reader.settings_mistakes)
        if not name:
            found += self._reader.group_mistakes
        for chosen in [name] if name else sorted(self._mistakes):
            found += self._mistakes.get(chosen, ())
        return found

    def is_pending(self, name: str) -> bool:
        """Whether a jobnet's files have changed since they were read, or its file is new."""
        has_changed = self._reader.has_changed(name)
        if has_changed is not None:
            return has_changed
        with suppress(BadDefinition):
            return name in self.files()
        return False

    def files(self) -> dict[str, RootFile]:
        """List the root jobnets' files as they are now. Raises BadDefinition."""
        return root_files(self._folder, self._loop.lookup.settings.groups).by_name

    async def _refresh(self, at_once: str = "", **how: bool) -> None:
        async with self._turn:
            if not await self._may_look():
                return
            lookup = self._loop.lookup
            look = Look(
                known=lookup.groups_with_files(),
                last_good_settings=lookup.last_good_settings,
                groups=lookup.settings.groups,
                is_automatic=self.is_automatic,
                at_once=at_once,
            )
            try:
                await self._look(replace(look, **how))  # type: ignore[arg-type]
            except BaseException:
                self._reader.forget_all()
                raise

    async def _look(self, look: Look) -> None:
        findings = await trio.to_thread.run_sync(self._reader.look, look, abandon_on_cancel=True)
        self._is_unsettled = findings.is_unsettled
        self._supervisor.report("folder", findings.unreadable)
        await self._put_in_force(findings)

    async def _put_in_force(self, findings: Findings) -> None:
        if findings.has_news:
            files = self._as_input(findings)
            await self._loop.submit(files)
            if any(sources.is_in_git for sources in files.sources.values()):
                self.authors.wake()

    def _as_input(self, findings: Findings) -> FilesRead:
        reader = self._reader
        for name in findings.gone:
            self._mistakes.pop(name, None)
        jobnets: dict[str, Jobnet] = {}
        errors: dict[str, str] = {}
        secret_names = set(reader.secret_names)
        groups: dict[str, str] = {}
        for name, loaded in self._cross_checked(findings).items():
            groups[name] = loaded.file.group
            if self._mistakes[name]:
                errors[name] = summary(self._mistakes[name])
                secret_names.update(Graph(loaded.jobnet).secret_names if loaded.jobnet else ())
            elif loaded.jobnet:
                jobnets[name] = loaded.jobnet
        text = findings.settings.text if findings.settings else SettingsText()
        recorded = [SETTINGS, *jobnets] if findings.settings else jobnets
        return FilesRead(
            settings=findings.settings.settings if findings.settings else None,
            settings_text=text.base,
            overlay_text=text.overlay,
            settings_error=summary(reader.settings_mistakes),
            jobnets=jobnets,
            groups=groups,
            errors=errors,
            missing=tuple(findings.gone),
            secret_names=frozenset(secret_names),
            sources={name: reader.sources[name] for name in recorded},
        )

    def _cross_checked(self, findings: Findings) -> dict[str, LoadedJobnet]:
        """The new files, and all that name others: another file may make them right or wrong."""
        every = self._reader.loaded()
        linked = {name: loaded for name, loaded in every.items() if loaded.references}
        others: dict[str, Jobnet | None] = {}
        for name in self._reader.present if linked else ():
            has_good_file = name in every and every[name].jobnet
            others[name] = every[name].jobnet if has_good_file else self._loop.lookup.in_force(name)
        settings = findings.settings.settings if findings.settings else self._loop.lookup.settings
        checks = CrossChecks(others, settings.pools)
        checked = linked | findings.jobnets
        for name, loaded in checked.items():
            self._mistakes[name] = loaded.mistakes + checks.mistakes(name, loaded.references)
        return checked


def summary(mistakes: list[Mistake]) -> str:
    lines = [str(mistake) for mistake in mistakes[:_MISTAKES_SHOWN]]
    if len(mistakes) > _MISTAKES_SHOWN:
        lines.append(f"and {len(mistakes) - _MISTAKES_SHOWN} more; see `jobnet check`")
    return "\n".join(lines)
