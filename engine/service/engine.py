"""An engine from its start to its stop. It only wires the parts together.

An engine serves one definitions folder for one *term*. If a deployment swaps that folder, or the
database is removed under it, the term ends and another begins, exactly as after a restart.
"""

import logging
import os
import socket
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import assert_never

import trio

from engine.api.folders import Folders
from engine.core.changes import Changes
from engine.core.inputs import CaughtUp, EngineStarted, EngineStopping, Resumed
from engine.core.world import Identity
from engine.executors.agent.processes import boot_id
from engine.executors.environment import original_environ
from engine.executors.ssh.hosts import Hosts
from engine.model.effects import (
    Deliver,
    KillJob,
    Launch,
    ListFiles,
    Probe,
    StartMonitor,
    StopMonitor,
)
from engine.monitors.file_notify import FileNotifier
from engine.service import doors, locks, state_guard
from engine.service.catalog import Catalog
from engine.service.engine_log import CommitLog
from engine.service.jobs import Jobs
from engine.service.loop import Loop
from engine.service.monitors import Monitors
from engine.service.notices import Notices
from engine.service.query_worker import QueryWorker
from engine.service.replicas import replicate
from engine.service.request_handler import RequestHandler
from engine.service.retention import Retention
from engine.service.server import Server
from engine.service.supervisor import Supervisor
from engine.service.zones import ZoneWatch

log = logging.getLogger("jobnet")

_LAST_WORDS = 3.0  # seconds for notices, and again for replies, once the engine is to stop
_FOR_THE_START = 0.1
_LOOK_EVERY = 1.0


class Engine:
    """A `transient` one is that of a `jobnet run`: it fires nothing, and gives way to a real one.

    With `takes_jobs_along`, no job can outlive it, as in a container. It then ends them in order.
    """

    def __init__(
        self,
        folders: Folders,
        transient: bool = False,
        skip_missed_because: str = "",
        takes_jobs_along: bool = False,
    ) -> None:
        self.folders = folders
        self.transient = transient
        self.skip_missed_because = skip_missed_because
        self.takes_jobs_along = takes_jobs_along
        self.stopped_because = ""
        self.stopping = trio.Event()
        self.door = doors.StateDoor()
        self.damage = ""  # what the last term has found, for the next to deal with

    def stop(self, reason: str) -> None:
        if self.stopping.is_set():
            return
        if self.takes_jobs_along:
            log.info("%s; jobs on this machine cannot outlive the container, and get TERM", reason)
        else:
            log.info("%s; running jobs go on, and the next engine adopts them", reason)
        self.stopped_because = reason
        self.stopping.set()

    async def serve(self, ready: Callable[[], None] = lambda: None) -> None:
        """Call `ready` once it answers. Raises `Refusal` or `Misuse` if it cannot start."""
        with closing(self.door):
            await self._serve_term(ready)
            while not self.stopping.is_set():
                self.skip_missed_because = ""
                await self._serve_term(lambda: None)

    async def _serve_term(self, ready: Callable[[], None]) -> None:
        folders = self.folders
        with ExitStack() as resources:
            state_fd = resources.enter_context(locks.hold(folders, self.transient))
            store = state_guard.open_store(folders.state)
            resources.callback(store.connection.close)
            self.damage = self.damage or state_guard.lost_commits(store, folders.state)
            identity = Identity(
                epoch=os.urandom(6).hex(),
                boot=boot_id(),
                machine=socket.gethostname(),
                folder=str(folders.definitions),
                state=str(folders.state),
                environ=original_environ(),
                profile=folders.profile,
            )
            loop = Loop(store, folders, identity, triggers=not self.transient)
            loop.has_lost_commits = bool(self.damage)
            resources.callback(loop.witness.close)
            async with trio.open_nursery() as nursery:
                term = _Term(self, loop, nursery, identity)
                resources.callback(term.close)
                await term.run(state_fd, ready)
                nursery.cancel_scope.cancel()


class _Term:
    def __init__(
        self, engine: Engine, loop: Loop, nursery: trio.Nursery, identity: Identity
    ) -> None:
        self._engine = engine
        self._loop = loop
        self._end = nursery.cancel_scope.cancel
        self._folder_status = loop.folders.definitions.stat()
        self._open_files = state_guard.OpenFiles(loop.store, loop.folders.state)
        self._has_started = trio.Event()
        self._hold_ups = 0

        self._supervisor = supervisor = Supervisor(loop, nursery)
        self._notifier = FileNotifier()
        self._queries = QueryWorker(loop)
        self._jobs = Jobs(loop, supervisor, identity.boot)
        self._monitors = Monitors(loop, supervisor, self._notifier, self._own_connections())
        loop.listeners.committed.append(self._perform)
        loop.listeners.fell_behind.append(self._fell_behind)
        self._notices = Notices(loop, supervisor)
        self._catalog = Catalog(loop, supervisor, self._notifier, self._follow_folder)
        self._requests = RequestHandler(loop, self._catalog, self._queries, engine.stop)
        self._server = Server(self._requests.handle)

    def close(self) -> None:
        self._jobs.close()
        self._queries.close()

    def _own_connections(self) -> Hosts:
        """Each part has its own, so that the jobs' logs do not delay the monitors."""
        loop = self._loop
        return Hosts(
            self._supervisor,
            loop.folders.definitions,
            settings=lambda: loop.lookup.settings,
            environ=lambda: loop.lookup.environ,
        )

    def _perform(self, changes: Changes) -> None:
        for effect in changes.effects:
            match effect:
                case Launch():
                    self._jobs.launch(effect)
                case KillJob():
                    self._jobs.kill(effect)
                case StartMonitor() | StopMonitor() | Probe() | ListFiles() | Deliver():
                    self._monitors.perform(effect)
                case _:
                    assert_never(effect)

    async def run(self, state_fd: int, ready: Callable[[], None]) -> None:
        start = self._supervisor.start
        start("the loop", self._loop.run)
        start("noticing changed files", self._notifier.run)
        start("the log", CommitLog(self._loop).run)
        start("tidying up", self._jobs.tidy_up)
        start("starting", self._start)
        # With a full disk, or a start that keeps failing, it must still answer, and say so.
        while not (
            self._has_started.is_set() or self._loop.stall_cause or self._supervisor.has_failed
        ):
            with trio.move_on_after(_FOR_THE_START):
                await self._has_started.wait()

        await self._engine.door.open(state_fd)
        start("the socket", partial(self._engine.door.serve, self._server, state_fd))
        listening = trio.Event()
        folders = self._loop.folders
        start("the socket", partial(doors.serve_other_users, self._server, folders, listening))
        await listening.wait()
        log.info(
            "serving %s%s with the state in %s (pid %d)",
            folders.definitions,
            f" under the profile {folders.profile}" if folders.profile else "",
            folders.state,
            os.getpid(),
        )
        ready()
        await self._engine.stopping.wait()
        await self._wind_down()
        doors.remove_socket_file(state_fd)

    async def _start(self) -> None:
        loop = self._loop
        await loop.submit(EngineStarted())
        self._supervisor.report_again()
        if self._engine.damage:
            await loop.submit(state_guard.as_restore(loop.folders.state, self._engine.damage))
            self._engine.damage = ""
            loop.has_lost_commits = False
            loop.bear_witness()
        await self._catalog.read_at_start()
        await loop.submit(Resumed())
        await self._jobs.take_in_after_start()
        await loop.submit(CaughtUp(self._engine.skip_missed_because))
        self._notices.take_new()
        self._has_started.set()

        start = self._supervisor.start
        start("reading the files", self._catalog.run)
        start("guarding the state", self._guard_open_files)
        if loop.triggers:
            start("pruning", Retention(loop).run)
            start("forecasting", self._look_ahead)
            start("following the time zone", ZoneWatch(loop, self._catalog).run)
            start(
                "replication", partial(replicate, loop, self._supervisor, self._own_connections())
            )
            start(
                "verifying",
                partial(state_guard.keep_verifying, loop.folders.state, self._supervisor),
            )

    async def _wind_down(self) -> None:
        self._loop.post(EngineStopping())
        if self._engine.takes_jobs_along and not self._loop.stall_cause:
            await self._loop.submit(EngineStopping())
            await self._jobs.end_local_jobs()
        with trio.move_on_after(_LAST_WORDS):
            await self._notices.finish()
            await self._jobs.finish()
        with trio.move_on_after(_LAST_WORDS):
            self._requests.release_waiters()
            while self._server.replying:
                await trio.sleep(0.005)
                self._requests.release_waiters()
        if self._open_files.lost():
            self._open_files.salvage()

    def _fell_behind(self, has_timers: bool) -> None:
        if self._has_started.is_set():  # or the start itself will say when it has caught up
            self._hold_ups += 1
            self._supervisor.start(
                "catching up", partial(self._catch_up, self._hold_ups, has_timers)
            )

    async def _catch_up(self, hold_up: int, has_timers: bool) -> None:
        if has_timers:
            await self._jobs.take_in_after_hold_up()
        if hold_up == self._hold_ups:  # or a later one has more to wait for
            await self._loop.submit(CaughtUp())

    async def _follow_folder(self) -> bool:
        """End the term if the folder has been swapped. Returns whether its files may be read."""
        folders = self._engine.folders
        folder = Path(os.path.realpath(folders.link or folders.definitions))
        trouble = ""
        with suppress(OSError):  # the catalog says so if the folder has gone
            status = folder.stat()
            if not os.path.samestat(status, self._folder_status):
                is_ours = status.st_uid in (self._folder_status.st_uid, os.geteuid())
                if is_ours and locks.is_free(folder, folders.profile):
                    log.info("the definitions are now those in %s", folder)
                    self._engine.folders = folders._replace(definitions=folder)
                    self._end()
                    await trio.lowlevel.checkpoint()
                trouble = f"the new {folder} is another user's or engine's, and is not read"
        self._supervisor.report("swap", trouble)
        return not trouble

    async def _guard_open_files(self) -> None:
        while not (damage := self._open_files.lost()):
            await trio.sleep(_LOOK_EVERY)
        log.error("%s", damage)
        self._open_files.salvage()
        self._engine.damage = damage
        self._end()

    async def _look_ahead(self) -> None:
        """Warn of the deadlines that past durations say will be missed."""
        while True:
            await trio.sleep(_LOOK_EVERY)
            if self._loop.lookup.has_deadlines_running():
                for risk in await self._queries.run(lambda queries: queries.forecaster.all_risks()):
                    await self._loop.submit(risk)
