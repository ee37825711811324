"""The effects that look at the outside or speak to it: monitors, file tests and sent events."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import trio

from engine.core.scheduler import Scheduler
from engine.core.world import Changes
from engine.executors.ssh.link import HostError
from engine.model import events as e
from engine.model.effects import (
    AttemptKey,
    Deliver,
    MonitorKey,
    Probe,
    StartMonitor,
    StopMonitor,
)
from engine.model.status import Status
from engine.model.variables import UnusableValue
from engine.monitors.context import Trouble
from engine.monitors.file_notify import FileNotifier
from engine.monitors.runner import Monitor, MonitorRunner
from engine.queries.prerequisites import verdict
from engine.service.deliveries import deliver
from engine.service.loop import Loop, Signal
from engine.service.remote import Remote
from engine.store.database import DATABASE


class _StoredEvents:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop

    def events_after(self, position: int, count: int) -> list[tuple[int, e.Event]]:
        return self._loop.store.events_after(position, count)

    def event_position(self, time: float) -> int:
        return self._loop.store.event_position(time)

    def last_pruned_event(self) -> int:
        return int(self._loop.store.mark("events pruned") or 0)


class Watches:
    def __init__(self, loop: Loop, notifier: FileNotifier, nursery: trio.Nursery) -> None:
        self._loop = loop
        self._nursery = nursery
        self._scopes: dict[MonitorKey, trio.CancelScope] = {}
        self._remote = Remote(loop, nursery)
        self._monitors = MonitorRunner(
            definitions=loop.folders.definitions,
            database=loop.folders.state / DATABASE,
            notifier=notifier,
            call_on_host=self._call_on_host,
            stored_events=_StoredEvents(loop),
        )
        self._changed: defaultdict[str, Signal] = defaultdict(Signal)
        loop.on_commit.append(self._committed)
        loop.on_reload.append(self._cancel_all)

    def _committed(self, changes: Changes) -> None:
        if changes.events:
            self._monitors.events_were_stored()
        for name in changes.touched & self._changed.keys():
            self._changed.pop(name).give()

    def _cancel_all(self) -> None:
        """They start again from their stored cursors."""
        for key in list(self._scopes):
            self._scopes.pop(key).cancel()

    def perform(self, effect: StartMonitor | StopMonitor | Probe | Deliver) -> None:
        if scope := self._scopes.pop(effect.key, None):
            scope.cancel()
        match effect:
            case StartMonitor():
                self._start(effect.key, self._prepare(effect))
            case Probe():
                self._start(effect.key, partial(self._probe, effect))
            case Deliver():
                self._start(effect.key, partial(deliver, self._loop, effect, self._remote))

    def _start(self, key: MonitorKey, task: Callable[[], Awaitable[None]]) -> None:
        scope = self._scopes[key] = trio.CancelScope()

        async def run() -> None:
            with scope:
                await task()
            if self._scopes.get(key) is scope:
                del self._scopes[key]

        self._nursery.start_soon(run)

    async def _conclude(self, key: AttemptKey, status: Status, reason: str) -> None:
        await self._loop.submit(partial(Scheduler.concluded, key=key, status=status, reason=reason))

    def _prepare(self, effect: StartMonitor) -> Monitor:
        key = effect.key
        if isinstance(effect.job.source, e.Prerequisite):
            assert isinstance(key, AttemptKey)
            return partial(self._await_prerequisite, key, effect.job.source)

        async def report(sighting: e.Sighting) -> None:
            await self._loop.submit(partial(Scheduler.sighted, key=key, sighting=sighting))

        monitor = self._monitors.prepare(effect, report)

        async def run() -> None:
            try:
                await monitor()
            except UnusableValue as error:
                assert isinstance(key, AttemptKey)
                await self._conclude(key, Status.FAILED, str(error))

        return run

    async def _call_on_host(self, host: str, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return await self._remote.call(host, function, *arguments)
        except HostError as error:
            raise Trouble(str(error)) from None

    async def _await_prerequisite(self, key: AttemptKey, wanted: e.Prerequisite) -> None:
        def look(scheduler: Scheduler) -> None:
            # As an input, so that no rerun of the other jobnet can come between the look and its result.
            if flow := scheduler.roster.flows.get(key.generation):
                ruling = verdict(scheduler.roster, self._loop.store, wanted, flow.generation)
                if ruling.status is Status.RUNNING:
                    scheduler.reported(key, ruling.reason)
                else:
                    scheduler.concluded(key, ruling.status, ruling.reason)

        while True:
            changed = self._changed[wanted.jobnet]
            await self._loop.submit(look)
            if self._changed.get(wanted.jobnet) is changed:
                await changed.wait()
            await trio.sleep(0.05)  # a busy jobnet changes with every job

    async def _probe(self, probe: Probe) -> None:
        exists, error = await self._monitors.test_file(probe.place)
        await self._loop.submit(
            partial(Scheduler.probed, key=probe.key, exists=exists, error=error)
        )
