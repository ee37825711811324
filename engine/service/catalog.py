"""Keeps the definitions in force in step with their files."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import replace
from typing import NamedTuple, TypeVar

import trio
from msgspec.structs import replace as replace_fields

from engine.core.inputs import FilesRead
from engine.definitions.cross_checks import CrossChecks
from engine.definitions.references import jobnet_named_by
from engine.definitions.root_files import RootFile, root_files
from engine.model.editions import SETTINGS
from engine.model.errors import BadDefinition, Mistake
from engine.model.jobnet import Jobnet, Settings
from engine.model.outline import secret_names
from engine.monitors.file_notify import FileNotifier
from engine.service.authors import Authors
from engine.service.base_loop import BaseLoop
from engine.service.folder_reader import Findings, FolderReader, Look
from engine.service.news import News
from engine.service.readings import Reading
from engine.service.supervisor import Supervisor
from engine.store.database import open_read_only
from engine.store.reader import Reader

T = TypeVar("T")

_MISTAKES_SHOWN = 10
# Jobs may write to the folder all the time, and each look costs a `stat` for each file.
_SHORTEST_PAUSE = 0.25
_PAUSE_PER_FILE = 1 / 5000
_RESCAN = 4.0
_RESCAN_PER_FILE = 1 / 100
_BETWEEN_PORTIONS = 0.005  # in which a command that has waited for one gets as far as its launch
_LONGEST_BETWEEN_PORTIONS = 1.0  # during a burst


class _Watched(NamedTuple):
    folders: set[str]
    files: int  # how many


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
        self._reader = FolderReader(loop.folders)
        self.authors = Authors(loop)
        self._turn = trio.Lock()
        self._mistakes: dict[str, list[Mistake]] = {}  # of the jobnets that have any
        self._watched = _Watched(set(), 0)
        self._is_unsettled = False

    @property
    def is_automatic(self) -> bool:
        """Whether it looks for changes by itself."""
        return self._loop.lookup.settings.reload == "auto"

    @property
    def waits_for_settings(self) -> bool:
        """Whether not even the last good settings can be read, as their holiday list is broken."""
        return self._reader.shared is None and bool(self._reader.settings_mistakes)

    async def run(self) -> None:
        with self._notifier.subscribe() as subscription:
            while True:
                folders, files = self._watched
                subscription.listen({str(self._folder), *folders})
                await trio.sleep(_SHORTEST_PAUSE + files * _PAUSE_PER_FILE)
                if not self._is_unsettled:
                    await subscription.wait(_RESCAN + files * _RESCAN_PER_FILE)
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

    def check_runnable(self, name: str) -> None:
        """After `read_one`, raise unless the definition in force is what this file says."""
        if mistakes := self.mistakes(name):
            raise BadDefinition(mistakes)

    def is_pending(self, name: str) -> bool:
        """Whether a jobnet's file is new, or it or the settings have a change not yet in force."""
        if self._reader.have_settings_changed() or self.waits_for_settings:
            return True
        if name in self._reader.sources and name not in self._mistakes:
            return True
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
                in_force=lookup.digests_without_errors(),
                at_once=at_once,
            )
            try:
                await self._look(replace(look, **how))  # type: ignore[arg-type]
            except BaseException:
                self._reader.forget_all()
                self._mistakes.clear()
                raise

    async def _look(self, look: Look) -> None:
        findings = await _in_thread(self._look_and_list, look)
        self._is_unsettled = findings.is_unsettled
        self._supervisor.report("folder", findings.unreadable)
        await self._put_in_force(findings)

    def _look_and_list(self, look: Look) -> Findings:
        findings = self._reader.look(look)
        files = self._reader.files()
        folders = {*map(str, self._reader.searched), *map(os.path.dirname, files)}
        self._watched = _Watched(folders, len(files))
        return findings

    async def _put_in_force(self, findings: Findings) -> None:
        if not findings.has_news:
            return
        reader = self._reader
        lookup = self._loop.lookup
        digests = lookup.digests()
        news = await self._check(findings, digests)
        if self.waits_for_settings:  # their one problem speaks for all jobnets
            news.leave_out(lookup.digests_without_errors())
        for number, files in enumerate(news.inputs(defined=set(digests))):
            if number > 0:
                await self._give_way()
            await self._loop.submit(files)
            for name in files.sources:
                if reader.sources.pop(name).is_in_git:
                    self.authors.wake()
        if reader.is_worth_saving:
            await _in_thread(reader.save)

    async def _check(self, findings: Findings, digests: dict[str, str]) -> News:
        settings = findings.settings.settings if findings.settings else self._loop.lookup.settings
        return await _in_thread(self._news, findings, settings, digests)

    async def _give_way(self) -> None:
        with trio.move_on_after(_LONGEST_BETWEEN_PORTIONS):
            await trio.sleep(_BETWEEN_PORTIONS)
            while self._loop.is_busy:
                await trio.sleep(_BETWEEN_PORTIONS)

    def _news(self, findings: Findings, settings: Settings, digests: dict[str, str]) -> News:
        """Check the new files, and all that name others: another may make them right or wrong."""
        reader = self._reader
        for name in findings.gone:
            self._mistakes.pop(name, None)
        linked = {name: read for name, read in reader.readings.items() if read.references}
        checks = CrossChecks(self._involved_with(linked, digests), settings.pools)
        secrets = set(reader.secret_names)
        readings = {}
        for name, reading in (linked | findings.jobnets).items():
            mistakes = [*reading.mistakes, *checks.mistakes(name, reading.references)]
            if mistakes != self._mistakes.get(name, []) or name in findings.jobnets:
                readings[name] = reading
            if not mistakes:
                self._mistakes.pop(name, None)
                continue
            self._mistakes[name] = mistakes
            if reading.definition:
                secrets |= secret_names(reading.jobnet())
        errors = {name: summary(self._mistakes[name]) for name in readings.keys() & self._mistakes}
        return News(self._general_news(findings, secrets), readings, errors, reader.sources)

    def _general_news(self, findings: Findings, secrets: set[str]) -> FilesRead:
        settings_error = summary(self._reader.settings_mistakes)
        if self.waits_for_settings:
            settings_error += "\nno edit of any jobnet comes into force until that is mended"
        files = FilesRead(
            settings_error=settings_error,
            missing=tuple(findings.gone),
            secret_names=frozenset(secrets),
        )
        if findings.settings is None:
            return files
        return replace_fields(
            files,
            settings=findings.settings.settings,
            settings_text=findings.settings.text.base,
            overlay_text=findings.settings.text.overlay,
            sources={SETTINGS: self._reader.sources[SETTINGS]},
        )

    def _involved_with(
        self, linked: dict[str, Reading], digests: dict[str, str]
    ) -> dict[str, Jobnet | None]:
        """All present jobnets, with the definitions of those that the checks may need.

        One whose file is not good counts as it is in force.
        """
        if not linked:
            return {}
        readings = self._reader.readings
        named = {jobnet_named_by(link) for read in linked.values() for link in read.references}
        jobnets: dict[str, Jobnet | None] = dict.fromkeys(self._reader.present)
        with closing(Reader(open_read_only(self._loop.folders.state))) as store:
            for name in jobnets:
                if name not in readings or not readings[name].definition:
                    jobnets[name] = store.definition(digests[name]) if name in digests else None
                elif name in linked or name in named:
                    jobnets[name] = readings[name].jobnet()
        return jobnets


async def _in_thread(function: Callable[..., T], *arguments: object) -> T:
    return await trio.to_thread.run_sync(function, *arguments, abandon_on_cancel=True)


def summary(mistakes: list[Mistake]) -> str:
    lines = [str(mistake) for mistake in mistakes[:_MISTAKES_SHOWN]]
    if len(mistakes) > _MISTAKES_SHOWN:
        lines.append(f"and {len(mistakes) - _MISTAKES_SHOWN} more; see `jobnet check`")
    return "\n".join(lines)
