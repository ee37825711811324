"""The effects that look at the outside or speak to it: monitors, file tests and sent events."""

import logging
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import trio

from engine.core.scheduler import Scheduler
from engine.core.world import Changes
from engine.executors.ssh.link import HostError
from engine.model import events as e
from engine.model.effects import (
    AttemptKey,
    ConditionKey,
    Deliver,
    MonitorKey,
    Probe,
    StartMonitor,
    StopMonitor,
)
from engine.model.status import Status
from engine.model.variables import UnusableValue
from engine.monitors import events, files, interval, journal, logs, looks, mail, threads
from engine.monitors.hints import Hints
from engine.monitors.interface import Lookout, Trouble
from engine.monitors.scans import pattern_of
from engine.queries.prerequisites import verdict
from engine.service.deliveries import deliver
from engine.service.loop import Loop, Signal
from engine.service.remote import Remote

log = logging.getLogger("jobnet")

_AFTER_A_BUG = 30.0


class Watches:
    def __init__(self, loop: Loop, hints: Hints, nursery: trio.Nursery) -> None:
        self._loop, self._hints, self._nursery = loop, hints, nursery
        self._scopes: dict[MonitorKey, trio.CancelScope] = {}
        self._new_event = Signal()
        self._remote = Remote(loop, nursery)
        self._glimpses = threads.Glimpses()
        self._changed: defaultdict[str, Signal] = defaultdict(Signal)
        loop.on_commit.append(self._committed)
        loop.on_reload.append(self._cancel_all)

    def _committed(self, changes: Changes) -> None:
        if changes.events:
            self._new_event.give()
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
                self._start(effect.key, partial(self._watch, effect, self._lookout(effect)))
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

    def _lookout(self, watch: StartMonitor) -> Lookout:
        key, loop = watch.key, self._loop

        async def report(sighting: e.Sighting) -> None:
            await loop.submit(partial(Scheduler.sighted, key=key, sighting=sighting))
            lookout.cursor = sighting.cursor

        lookout = Lookout(
            cursor=watch.cursor,
            since=watch.since,
            repeats=isinstance(key, ConditionKey),
            interval=watch.job.interval,
            variables=watch.variables,
            environ=os.environ,
            folder=loop.folders.definitions,
            hints=self._hints,
            report=report,
            look=self._look,
        )
        source = watch.job.source
        if watch.cursor is None and isinstance(source, e.Files | e.LogLines) and not source.host:
            places = source.paths if isinstance(source, e.LogLines) else (source.path,)
            with suppress(UnusableValue):  # the monitor meets it too
                lookout.glimpses = self._glimpses.take(
                    [pattern_of(place, "", lookout) for place in places]
                )
        return lookout

    async def _look(self, host: str, function: Callable[..., Any], *arguments: Any) -> Any:
        if not host:
            return await threads.aside(function, *arguments)
        try:
            return await self._remote.call(host, function, *arguments)
        except HostError as error:
            raise Trouble(str(error)) from None

    async def _watch(self, watch: StartMonitor, lookout: Lookout) -> None:
        key, report = watch.key, lookout.report
        while True:
            try:
                await self._monitor(watch, lookout)
                return
            except UnusableValue as error:
                if isinstance(key, AttemptKey):
                    await self._conclude(key, Status.FAILED, str(error))
                else:
                    await report(e.Sighting(lookout.cursor, trouble=str(error)))
                return
            except Exception as error:  # one monitor must never take down the engine, or the others
                log.exception("a monitor met a bug")
                await report(
                    e.Sighting(
                        lookout.cursor, trouble=f"the monitor met a bug in jobnet: {error!r}"
                    )
                )
                await trio.sleep(_AFTER_A_BUG)

    async def _monitor(self, watch: StartMonitor, lookout: Lookout) -> None:
        match source := watch.job.source:
            case e.Interval():
                await interval.watch(source, lookout)
            case e.Files():
                await files.watch(source, lookout)
            case e.LogLines():
                await logs.watch(source, lookout)
            case e.Journal():
                await journal.watch(source, lookout)
            case e.Mail():
                await mail.watch(source, lookout)
            case e.Events():
                await events.watch(source, lookout, self._loop.store, self._new_event.wait)
            case e.Prerequisite():
                assert isinstance(watch.key, AttemptKey)
                await self._await_prerequisite(watch.key, source)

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
        folder, exists, error = (
            os.path.join(self._loop.folders.definitions, probe.place.folder),
            False,
            "",
        )
        try:
            exists = await threads.aside(looks.exists, folder, probe.place.text)
        except OSError as fault:
            error = f"cannot tell whether {probe.place.text} exists: {fault.strerror}"
        await self._loop.submit(
            partial(Scheduler.probed, key=probe.key, exists=exists, error=error)
        )
