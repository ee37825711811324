"""Carries out the effects of units without a process: monitors, file tests and sent events.

Each has a task, under its key. A new effect with the same key takes the old one's place.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, assert_never

import trio
from msgspec.structs import replace

from engine.core.changes import Changes
from engine.core.inputs import AttemptFailed, FileProbed, FilesListed, Sighted
from engine.executors.ssh.errors import HostError
from engine.executors.ssh.hosts import Hosts
from engine.model.effects import (
    AttemptKey,
    Deliver,
    Errand,
    InitiationKey,
    ListFiles,
    MonitorKey,
    Probe,
    SendInitiation,
    StartMonitor,
    StopMonitor,
)
from engine.model.events import Sighting
from engine.model.variables import UnusableValue
from engine.monitors.context import Trouble
from engine.monitors.file_notify import FileNotifier
from engine.monitors.runner import Monitor, MonitorRunner
from engine.service.deliveries import deliver, send_initiation
from engine.service.generation_folder import kept_folder
from engine.service.loop import Loop
from engine.service.supervisor import Supervisor, Task


class Monitors:
    def __init__(
        self, loop: Loop, supervisor: Supervisor, notifier: FileNotifier, hosts: Hosts
    ) -> None:
        self._loop = loop
        self._supervisor = supervisor
        self._hosts = hosts
        self._scopes: dict[MonitorKey | InitiationKey, trio.CancelScope] = {}
        self._runner = MonitorRunner(
            definitions=loop.folders.definitions,
            notifier=notifier,
            call_on_host=self._call_on_host,
            stored_events=loop.reader,
            read_parts=loop.reader.cursor_parts,
            machine=loop.sharing.name,
        )
        loop.listeners.committed.append(self._committed)
        loop.listeners.reloaded.append(self._cancel_all)

    def _committed(self, changes: Changes) -> None:
        if changes.events:
            self._runner.events_were_stored()

    def _cancel_all(self) -> None:
        """They are asked for again, from their stored cursors."""
        while self._scopes:
            self._scopes.popitem()[1].cancel()

    def perform(self, effect: Errand) -> None:
        if scope := self._scopes.pop(effect.key, None):
            scope.cancel()
        match effect:
            case StartMonitor():
                in_folder = replace(effect, folder=kept_folder(self._loop.folders, effect.folder))
                monitor = self._runner.prepare(in_folder, partial(self._report, effect.key))
                self._start("a monitor", effect.key, partial(self._monitor, effect.key, monitor))
            case Probe():
                self._start("a file test", effect.key, partial(self._probe, effect))
            case ListFiles():
                self._start("listing files", effect.key, partial(self._list_files, effect))
            case Deliver():
                task = partial(deliver, self._loop, effect, self._hosts)
                self._start("sending an event", effect.key, task)
            case SendInitiation():
                task = partial(send_initiation, self._loop, effect, self._hosts, self._supervisor)
                self._start("initiating on another host", effect.key, task)
            case StopMonitor():
                pass
            case _:
                assert_never(effect)

    def _start(self, part: str, key: MonitorKey | InitiationKey, task: Task) -> None:
        scope = self._scopes[key] = trio.CancelScope()

        async def run() -> None:
            await task()
            if self._scopes.get(key) is scope:
                del self._scopes[key]

        self._supervisor.start(part, run, scope)

    async def _report(self, key: MonitorKey, sighting: Sighting) -> None:
        await self._loop.submit(Sighted(key, sighting))

    async def _monitor(self, key: MonitorKey, monitor: Monitor) -> None:
        try:
            await monitor()
        except UnusableValue as error:
            assert isinstance(key, AttemptKey)  # a start condition's monitor reports it as trouble
            await self._loop.submit(AttemptFailed(key, str(error)))

    async def _probe(self, probe: Probe) -> None:
        folder = kept_folder(self._loop.folders, probe.folder)
        exists, error = await self._runner.test_file(probe.place, folder)
        await self._loop.submit(FileProbed(probe.key, exists, error))

    async def _list_files(self, asked: ListFiles) -> None:
        folder = kept_folder(self._loop.folders, asked.folder)
        paths, error = await self._runner.list_files(asked.pattern, folder)
        await self._loop.submit(FilesListed(asked.key, paths[: asked.limit + 1], error))

    async def _call_on_host(self, host: str, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return await self._hosts.call(host, function, *arguments)
        except HostError as error:
            raise Trouble(str(error)) from None
