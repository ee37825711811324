"""The parts that an engine has in any role, and those of an engine that applies the rules.

An engine serves in *stints*. One ends when the engine stops or changes its role, when a deployment
swaps its folder, or when its state is taken from under it. The next then begins exactly as after a
restart: it loads the state, and adopts what is under way.
"""

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import assert_never

import trio

from engine.core.changes import Changes
from engine.core.inputs import CaughtUp, EngineStarted, EngineStopping, Resumed
from engine.executors.ssh.hosts import Hosts
from engine.model.effects import (
    Deliver,
    Effect,
    KillJob,
    Launch,
    ListFiles,
    Probe,
    SendInitiation,
    StartMonitor,
    StopMonitor,
)
from engine.monitors.file_notify import FileNotifier
from engine.service import doors, locks
from engine.service.base_loop import BaseLoop
from engine.service.catalog import Catalog
from engine.service.engine_log import CommitLog
from engine.service.jobs import Jobs
from engine.service.life import Life
from engine.service.loop import Loop
from engine.service.monitors import Monitors
from engine.service.notices import Notices
from engine.service.query_worker import QueryWorker
from engine.service.replicas import replicate
from engine.service.request_handler import ActiveRequests, RequestHandler
from engine.service.retention import Retention
from engine.service.server import Server
from engine.service.supervisor import Supervisor
from engine.service.zones import ZoneWatch

log = logging.getLogger("jobnet")

LAST_WORDS = 3.0  # seconds for notices, and again for replies, once the engine is to stop
_FOR_THE_START = 0.1
_LOOK_EVERY = 1.0


class Stint(ABC):
    _requests: RequestHandler

    def __init__(self, life: Life, loop: BaseLoop, nursery: trio.Nursery) -> None:
        self._life = life
        self._folders = loop.folders
        self._base_loop = loop
        self._cut_short = nursery.cancel_scope.cancel
        self._folder_status = loop.folders.definitions.stat()
        self._has_started = trio.Event()
        self._is_ending = trio.Event()
        nursery.start_soon(self._await_stop)

        self._supervisor = supervisor = Supervisor(loop, nursery)
        self._notifier = FileNotifier()
        self._queries = QueryWorker(loop)
        self._jobs = Jobs(loop, supervisor, life.boot)
        loop.listeners.committed.append(self._perform_all)
        self._notices = Notices(loop, supervisor)
        self._server = Server(lambda *request: self._requests.handle(*request))

    def close(self) -> None:
        self._jobs.close()
        self._queries.close()

    @abstractmethod
    def _start_tasks(self) -> None:
        """One of them sets `_has_started`."""

    @abstractmethod
    def _perform(self, effect: Effect) -> None: ...

    def _perform_all(self, changes: Changes) -> None:
        for effect in changes.effects:
            self._perform(effect)

    async def run(self, state_fd: int, ready: Callable[[], None]) -> None:
        """Returns when it has ended in order. Otherwise its nursery is cancelled."""
        start = self._supervisor.start
        start("noticing changed files", self._notifier.run)
        start("tidying up", self._jobs.tidy_up)
        self._start_tasks()
        # With a full disk, or a start that keeps failing, it must still answer, and say so.
        while not (
            self._has_started.is_set() or self._base_loop.stall_cause or self._supervisor.has_failed
        ):
            with trio.move_on_after(_FOR_THE_START):
                await self._has_started.wait()

        await self._life.door.open(state_fd)
        start("the socket", partial(self._life.door.serve, self._server, state_fd))
        listening = trio.Event()
        start(
            "the socket", partial(doors.serve_other_users, self._server, self._folders, listening)
        )
        await listening.wait()
        ready()
        await self._is_ending.wait()
        await self._wind_down()
        await self._finish_replies()

    async def _await_stop(self) -> None:
        await self._life.stopping.wait()
        self._is_ending.set()

    @property
    def _takes_jobs_along(self) -> bool:
        is_stopping = self._life.stopping.is_set()
        return is_stopping and self._life.takes_jobs_along and not self._base_loop.stall_cause

    async def _wind_down(self) -> None:
        if self._takes_jobs_along:
            await self._jobs.end_local_jobs()
        with trio.move_on_after(LAST_WORDS):
            await self._notices.finish()
            await self._jobs.finish()

    async def _finish_replies(self) -> None:
        with trio.move_on_after(LAST_WORDS):
            self._requests.release_waiters()
            while self._server.replying:
                await trio.sleep(0.005)
                self._requests.release_waiters()

    async def _follow_folder(self) -> bool:
        """End the stint if the folder has been swapped. Returns whether its files may be read."""
        folders = self._life.folders
        folder = Path(os.path.realpath(folders.link or folders.definitions))
        trouble = ""
        with suppress(OSError):  # the catalog says so if the folder has gone
            status = folder.stat()
            if not os.path.samestat(status, self._folder_status):
                is_ours = status.st_uid in (self._folder_status.st_uid, os.geteuid())
                if is_ours and locks.is_free(folder, folders.profile):
                    log.info("the definitions are now those in %s", folder)
                    self._life.folders = folders._replace(definitions=folder)
                    self._life.is_swapped = True
                    self._cut_short()
                    await trio.lowlevel.checkpoint()
                trouble = f"the new {folder} is another user's or engine's, and is not read"
        self._supervisor.report("swap", trouble)
        return not trouble


class ActiveStint(Stint):
    """A subclass adds what its store needs."""

    def __init__(self, life: Life, loop: Loop, nursery: trio.Nursery) -> None:
        super().__init__(life, loop, nursery)
        self._loop = loop
        self._hold_ups = 0
        self._start_will_catch_up = True
        self._monitors = Monitors(loop, self._supervisor, self._notifier, self._own_connections())
        loop.listeners.fell_behind.append(self._fell_behind)
        self._catalog = self._make_catalog()
        self._commands = ActiveRequests(loop, self._catalog, self._queries, life.stop)
        self._requests = self._commands

    def _make_catalog(self) -> Catalog:
        return Catalog(self._loop, self._supervisor, self._notifier, self._follow_folder)

    def _own_connections(self) -> Hosts:
        """Each part has its own, so that the jobs' logs do not delay the monitors."""
        loop = self._loop
        return Hosts(
            self._supervisor,
            loop.folders.definitions,
            settings=lambda: loop.lookup.settings,
            environ=lambda: loop.lookup.environ,
        )

    def _perform(self, effect: Effect) -> None:
        match effect:
            case Launch():
                self._jobs.launch(effect)
            case KillJob():
                self._jobs.kill(effect)
            case (
                StartMonitor()
                | StopMonitor()
                | Probe()
                | ListFiles()
                | Deliver()
                | SendInitiation()
            ):
                self._monitors.perform(effect)
            case _:
                assert_never(effect)

    def _start_tasks(self) -> None:
        start = self._supervisor.start
        start("the loop", self._loop.run)
        start("the log", CommitLog(self._loop).run)
        start("starting", self._start)

    async def _start(self) -> None:
        loop = self._loop
        self._start_will_catch_up = True
        await loop.submit(self._first_input())
        self._supervisor.report_again()
        await self._make_safe()
        await self._catalog.read_at_start()
        await loop.submit(Resumed())
        await self._take_in_exits()
        self._start_will_catch_up = False  # this very input may take long enough to be a hold-up
        await loop.submit(CaughtUp(self._life.skip_missed_because))
        self._life.skip_missed_because = ""
        self._notices.take_new()
        self._has_started.set()

        start = self._supervisor.start
        start("reading the files", self._catalog.run)
        start("asking git", self._catalog.authors.run)
        if loop.triggers:
            start("pruning", Retention(loop).run)
            start("forecasting", self._look_ahead)
            start("following the time zone", ZoneWatch(loop, self._catalog).run)
            start(
                "replication", partial(replicate, loop, self._supervisor, self._own_connections())
            )
        self._start_later_tasks()

    def _first_input(self) -> EngineStarted:
        return EngineStarted()

    @abstractmethod
    async def _make_safe(self) -> None:
        """If the state may have gone back in time, have it treated as a restore."""

    @abstractmethod
    def _start_later_tasks(self) -> None: ...

    async def _take_in_exits(self) -> None:
        await self._jobs.take_in_after_start()

    async def _wind_down(self) -> None:
        self._loop.post(EngineStopping())
        if self._takes_jobs_along:
            await self._loop.submit(EngineStopping())
        await super()._wind_down()
        if not self._loop.triggers:  # after a `jobnet run`, no other engine may come for long
            await self._catalog.authors.finish()

    def _fell_behind(self, has_timers: bool) -> None:
        if not self._start_will_catch_up:
            self._hold_ups += 1
            self._supervisor.start(
                "catching up", partial(self._catch_up, self._hold_ups, has_timers)
            )

    async def _catch_up(self, hold_up: int, has_timers: bool) -> None:
        if has_timers:
            await self._jobs.take_in_after_hold_up()
        if hold_up == self._hold_ups:  # or a later one has more to wait for
            await self._loop.submit(CaughtUp())

    async def _look_ahead(self) -> None:
        """Warn of the deadlines that past durations say will be missed."""
        while True:
            await trio.sleep(_LOOK_EVERY)
            if self._loop.lookup.has_deadlines_running():
                for risk in await self._queries.run(lambda queries: queries.forecaster.all_risks()):
                    await self._loop.submit(risk)


async def serve_stint(
    make: Callable[[trio.Nursery], Stint], state_fd: int, ready: Callable[[], None]
) -> None:
    stint = None
    try:
        async with trio.open_nursery() as nursery:
            stint = make(nursery)
            await stint.run(state_fd, ready)
            nursery.cancel_scope.cancel()
    finally:
        if stint:
            stint.close()
