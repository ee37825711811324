"""Keeps the definitions in force in step with their files."""

import logging
import os
import stat
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from socket import gethostname

import trio

from engine.core.scheduler import Scheduler
from engine.definitions.cross_checks import CrossChecks
from engine.definitions.folder import jobnet_files, settings_text
from engine.definitions.jobnets import LoadedJobnet, read_jobnet
from engine.definitions.settings import SETTINGS_FILE, LoadedSettings, read_settings
from engine.model.errors import BadDefinition, Mistake
from engine.monitors.agent.writer_probe import lease_says_written
from engine.monitors.file_notify import FileNotifier
from engine.service.environment import possible_secrets, secret_names, shared_environ
from engine.service.loop import Loop

log = logging.getLogger("jobnet")

_STILL = 2.0
_Signature = tuple[int, ...] | None  # None for a file that is not there
_Signatures = dict[Path, _Signature]


def _signature(path: Path) -> _Signature:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@dataclass
class _Reading:
    """What one look at the folder has found."""

    settings: tuple[LoadedSettings, str] | None = None  # if they are good and new
    settings_mistakes: list[Mistake] | None = None
    jobnets: dict[str, LoadedJobnet] = field(default_factory=dict)
    gone: list[str] = field(default_factory=list)
    unreadable: str = ""
    unsettled: bool = False


class Catalog:
    def __init__(
        self, loop: Loop, hints: FileNotifier, may_look: Callable[[], Awaitable[bool]]
    ) -> None:
        self._loop, self._hints, self._folder = loop, hints, loop.folders.definitions
        self._may_look = may_look
        self._turn = trio.Lock()
        self._common: LoadedSettings | None = None  # the last good settings
        self._settings_read: _Signatures = {}
        self._settings_mistakes: list[Mistake] = []
        self._loaded: dict[str, tuple[LoadedJobnet, _Signatures]] = {}
        self._seen: dict[
            Path, tuple[_Signature, float]
        ] = {}  # of changed files: since when they are so
        self._present: set[str] = set()
        self._possible_secrets: set[str] = set()
        self._mistakes: dict[str, list[Mistake]] = {}

    async def run(self) -> None:
        with self._hints.subscribe() as bell:
            unsettled = False
            while True:
                files = [
                    *self._settings_read,
                    *(path for _, read in self._loaded.values() for path in read),
                ]
                bell.listen({str(self._folder), *map(os.path.dirname, files)})
                await trio.sleep(
                    0.25 + len(files) / 5000
                )  # jobs may write to the folder all the time
                if not unsettled:
                    await bell.wait(4 + len(files) / 100)
                if self._loop.scheduler.world.settings.reload == "auto":
                    unsettled = await self.refresh(at_once=())

    async def refresh(self, at_once: Iterable[str] | None = None) -> bool:
        """Read what has changed: the named jobnets, or all, at once; others only if they are still.

        Returns whether a change is waiting to become still.
        """
        async with self._turn:
            if not await self._may_look():
                return False
            roster = self._loop.scheduler.roster
            known = {name for name, entry in roster.entries.items() if not entry.missing}
            look = partial(
                self._look,
                None if at_once is None else set(at_once),
                known,
                roster.shared.settings_text,
            )
            reading = await trio.to_thread.run_sync(look, abandon_on_cancel=True)
            self._loop.serving.trouble.pop("folder", None)
            if reading.unreadable:
                self._loop.serving.trouble["folder"] = reading.unreadable
            elif reading.jobnets or reading.gone or reading.settings or reading.settings_mistakes:
                await self._loop.submit(partial(self._put_in_force, reading))
            return reading.unsettled

    def mistakes(self, names: Iterable[str] | None = None) -> list[Mistake]:
        chosen = sorted(self._mistakes) if names is None else names
        return [
            *self._settings_mistakes,
            *(mistake for name in chosen for mistake in self._mistakes.get(name, ())),
        ]

    def is_pending(self, name: str) -> bool:
        """Whether a jobnet's files have changed since they were read, or its file is new."""
        if name not in self._loaded:
            return (
                "/" not in name
                and not name.startswith(("_", "."))
                and os.path.isfile(f"{self._folder}/{name}.toml")
            )
        return any(
            _signature(path) != signature for path, signature in self._loaded[name][1].items()
        )

    def forget(self, name: str) -> None:
        self._loaded.pop(name, None)

    def _look(
        self, at_once: set[str] | None, known: set[str], last_good_text: str | None
    ) -> _Reading:
        reading = _Reading()
        try:
            files = {_printable(name): path for name, path in jobnet_files(self._folder).items()}
        except BadDefinition as error:
            return _Reading(unreadable=str(error))
        self._present = set(files)
        manual = at_once and self._common is not None and self._common.settings.reload == "manual"

        def is_due(read: _Signatures, urgent: bool) -> bool:
            changed = [path for path, signature in read.items() if _signature(path) != signature]
            if urgent or not changed or manual:
                return bool(changed) and urgent
            still = [self._is_still(path) for path in changed]
            reading.unsettled |= not all(still)
            return all(still)

        never_read: _Signatures = {self._folder / SETTINGS_FILE: ()}
        if is_due(self._settings_read or never_read, at_once is None or bool(at_once)):
            self._read_settings(reading, last_good_text)
        elif reading.unsettled:
            return reading  # jobnets may use what the new settings bring
        for name, path in files.items():
            urgent = at_once is None or name in at_once
            read: _Signatures = self._loaded[name][1] if name in self._loaded else {path: ()}
            outdated = reading.settings is not None and not is_due(read, True)
            if (outdated or is_due(read, urgent)) and (
                loaded := self._read_jobnet(name, path, urgent)
            ):
                reading.jobnets[name] = loaded
        for name in known - files.keys():
            if is_due({self._folder / f"{name}.toml": ()}, at_once is None or name in at_once):
                reading.gone.append(name)
                self.forget(name)
        if not reading.unsettled:
            self._seen.clear()
        if reading.jobnets or reading.gone or reading.settings_mistakes is not None:
            broken = [
                file
                for loaded, _ in self._loaded.values()
                if loaded.mistakes
                for file in loaded.files
            ]
            broken += self._settings_read if self._settings_mistakes else ()
            self._possible_secrets = possible_secrets(broken)
        return reading

    def _is_still(self, path: Path) -> bool:
        signature, now = _signature(path), time.monotonic()
        if (
            path not in self._seen
            or self._seen[path][0] != signature
            or lease_says_written(str(path))
        ):
            self._seen[path] = signature, now
        return now - self._seen[path][1] >= _STILL

    def _read_settings(self, reading: _Reading, last_good_text: str | None) -> None:
        path = self._folder / SETTINGS_FILE
        before = _signature(path)
        try:
            common = read_settings(self._folder, text := settings_text(self._folder))
        except BadDefinition as error:
            common, text = LoadedSettings(files=[path], mistakes=error.mistakes), ""
        common.mistakes += _untrusted(self._folder, common.files)
        self._settings_read = {file: _signature(file) for file in common.files} | {path: before}
        self._settings_mistakes = reading.settings_mistakes = common.mistakes
        if not common.mistakes:
            self._common, reading.settings = common, (common, text)
        elif self._common is None and last_good_text is not None:
            last_good = read_settings(self._folder, last_good_text)
            self._common = None if last_good.mistakes else last_good

    def _read_jobnet(self, name: str, path: Path, urgent: bool) -> LoadedJobnet | None:
        """None if one of its files changed while it was read."""
        began = time.time_ns()
        before = _signature(path)
        loaded = read_jobnet(path, self._common or LoadedSettings(mistakes=self._settings_mistakes))
        if self._common is None:
            loaded.mistakes = [Mistake(str(path), 0, f"it waits for a good {SETTINGS_FILE}")]
        if untrusted := _untrusted(self._folder, loaded.files):
            loaded.jobnet, loaded.mistakes = None, untrusted
        read = {file: _signature(file) for file in loaded.files}
        young = [
            one
            for one in read.values()
            if one and 0 <= began - one[3] < _STILL * 1e9 / 2 and one != before
        ]
        if not urgent and (read[path] != before or young):
            return None
        self._loaded[name] = loaded, read | {path: before}
        return loaded

    def _put_in_force(self, reading: _Reading, scheduler: Scheduler) -> None:
        roster = scheduler.roster
        if reading.settings:
            scheduler.configure(reading.settings[0].settings, reading.settings[1])
        elif reading.settings_mistakes:
            scheduler.misconfigured(_summary(reading.settings_mistakes))
        for name in reading.gone:
            self._mistakes.pop(name, None)
            scheduler.missing(name)
        # A name or a ring may have been made right, or wrong, by another file than its own.
        linked = {name: loaded for name, (loaded, _) in self._loaded.items() if loaded.references}
        others = {name: roster.in_force(name) for name in self._present} if linked else {}
        others |= {
            name: loaded.jobnet
            for name, (loaded, _) in self._loaded.items()
            if linked and loaded.jobnet
        }
        checks = CrossChecks(others)
        for name, loaded in (linked | reading.jobnets).items():
            self._mistakes[name] = mistakes = loaded.mistakes + checks.mistakes(
                name, loaded.references
            )
            if mistakes:
                scheduler.broken(name, _summary(mistakes))
                self._possible_secrets |= set(secret_names(loaded.jobnet) if loaded.jobnet else ())
            elif (
                loaded.jobnet and scheduler.define(name, loaded.jobnet) and not scheduler.warming_up
            ):
                scheduler.trigger(name)
        scheduler.world.environ = shared_environ(roster, self._common, self._possible_secrets)
        scheduler.world.host_name = scheduler.world.settings.host_name or gethostname()


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _summary(mistakes: list[Mistake]) -> str:
    more = [f"and {len(mistakes) - 10} more; see `jobnet check`"] if len(mistakes) > 10 else []
    return "\n".join([*map(str, mistakes[:10]), *more])


def _untrusted(folder: Path, files: list[Path]) -> list[Mistake]:
    """Whoever can write a root engine's definitions is root. It trusts only the owner of the folder."""
    if os.geteuid():
        return []
    mistakes, owners = [], {0, folder.stat().st_uid}
    for file in filter(os.path.exists, files):
        real = Path(os.path.realpath(file))
        for path in dict.fromkeys((real, real.parent, Path(os.path.realpath(file.parent)))):
            status = path.stat()
            others = stat.S_IWOTH | (stat.S_IWGRP if status.st_gid else 0)
            sticky = stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_ISVTX
            if status.st_uid not in owners or (status.st_mode & others and not sticky):
                fix = "chown it to root" if status.st_uid not in owners else "chmod go-w it"
                mistakes.append(
                    Mistake(
                        str(file), 0, f"the engine runs as root, and others can write {path}; {fix}"
                    )
                )
                break
    return mistakes
