"""An engine from start to stop: it only wires the parts together."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import trio

from engine.api.folders import Folders
from engine.api.protocol import SOCKET, folder_address, state_address
from engine.core.scheduler import Scheduler
from engine.core.world import Changes, World
from engine.executors.agent.processes import boot_id
from engine.model.effects import KillJob, Launch
from engine.monitors.file_notify import FileNotifier
from engine.service import locks
from engine.service.catalog import Catalog
from engine.service.counter import Counter
from engine.service.environment import shared_environ
from engine.service.jobs import Jobs
from engine.service.loop import Loop
from engine.service.narration import Narrator
from engine.service.notices import Notices
from engine.service.retention import Retention
from engine.service.server import Server, listen
from engine.service.watches import Watches
from engine.store.database import open_for_engine
from engine.store.writer import Store

log = logging.getLogger("jobnet")

_LAST_WORDS = 3.0  # for replies and notices, once the engine is to stop


class Engine:
    """A `transient` one is that of a `jobnet run`: it fires nothing, and gives way to a real one."""

    def __init__(
        self, folders: Folders, transient: bool = False, skip_missed_because: str = ""
    ) -> None:
        self.folders = folders
        self._transient, self._skip_missed_because = transient, skip_missed_because
        self._stopping = trio.Event()
        self._term = trio.CancelScope()  # of serving one folder
        self.stopped_because = ""

    def stop(self, reason: str) -> None:
        if not self._stopping.is_set():
            log.info("%s; running jobs go on, and the next engine adopts them", reason)
            self.stopped_because = reason
            self._stopping.set()

    async def serve(self, ready: Callable[[], None] = lambda: None) -> None:
        """Raises `Refusal` or `Misuse` if it cannot start."""
        with trio.socket.socket(
            trio.socket.AF_UNIX
        ) as self._door:  # open between two terms, so clients only wait
            while not self._stopping.is_set():
                with trio.CancelScope() as self._term:
                    await self._serve_folder(ready)
                ready, self._skip_missed_because = (lambda: None), ""

    async def _follow_folder(self, loop: Loop, served: os.stat_result) -> bool:
        """A deployment may swap the folder, or point a link at another. The engine then starts over, on that.

        Returns whether the files may be read.
        """
        folder = Path(os.path.realpath(self.folders.link or self.folders.definitions))
        loop.serving.trouble.pop("swap", None)
        with suppress(OSError):  # the catalog says so if the folder has gone
            if not os.path.samestat(status := folder.stat(), served):
                if status.st_uid not in (served.st_uid, os.geteuid()) or not locks.is_free(folder):
                    loop.serving.trouble["swap"] = (
                        f"the new {folder} is another user's or engine's, and is not read"
                    )
                    return False
                log.info("the definitions are now those in %s", folder)
                self.folders = self.folders._replace(definitions=folder)
                self._term.cancel()
                await trio.lowlevel.checkpoint()
        return True

    async def _serve_folder(self, ready: Callable[[], None]) -> None:
        folders = self.folders
        with ExitStack() as stack:
            state_fd = stack.enter_context(locks.hold(folders, self._transient))
            connection = stack.enter_context(closing(open_for_engine(folders.state)))
            now = time.time()
            world = World(now, epoch=os.urandom(6).hex(), boot=boot_id(), began=now)
            world.constants = {
                "JOBNET_DIR": str(folders.definitions),
                "JOBNET_STATE": str(folders.state),
            }
            loop = Loop(Store(connection), folders, world, triggers=not self._transient)
            async with trio.open_nursery() as nursery:
                with closing(Jobs(loop, nursery)) as jobs:
                    await self._run(loop, jobs, state_fd, nursery, ready)
                    _unlink_socket(state_fd)
                    nursery.cancel_scope.cancel()

    async def _run(
        self,
        loop: Loop,
        jobs: Jobs,
        state_fd: int,
        nursery: trio.Nursery,
        ready: Callable[[], None],
    ) -> None:
        hints = FileNotifier()
        catalog = Catalog(
            loop, hints, partial(self._follow_folder, loop, loop.folders.definitions.stat())
        )
        watches, notices = Watches(loop, hints, nursery), Notices(loop, nursery)
        counter = Counter(loop, catalog, self.stop)
        server, retention, narrator = Server(counter.handle), Retention(loop), Narrator(loop)
        loop.on_commit += (partial(_perform, jobs, watches), narrator.tell)
        loop.scheduler.warming_up = True
        loop.scheduler.world.environ = shared_environ(loop.scheduler.roster, None)
        nursery.start_soon(loop.run)
        nursery.start_soon(hints.run)
        nursery.start_soon(narrator.run)
        started = trio.Event()

        async def start() -> None:
            await catalog.refresh()
            await loop.submit(Scheduler.resume)
            await jobs.take_in_finished()
            await loop.submit(self._begin)
            notices.take_new()
            started.set()
            nursery.start_soon(catalog.run)
            if not self._transient:
                nursery.start_soon(retention.run)
                nursery.start_soon(_look_ahead, loop)

        nursery.start_soon(start)
        while not (
            started.is_set() or loop.stalled
        ):  # with a full disk it must still answer, and say so
            with trio.move_on_after(0.1):
                await started.wait()
        await self._listen(server, state_fd, nursery)
        log.info("serving %s with the state in %s (pid %d)", *self.folders[:2], os.getpid())
        ready()
        await self._stopping.wait()
        loop.scheduler.warming_up = True  # nothing more starts
        with trio.move_on_after(_LAST_WORDS):
            await notices.finish()
            await jobs.finish()
        with trio.move_on_after(_LAST_WORDS):
            counter.release_waiters()
            while server.replying:
                await trio.sleep(0.005)
                counter.release_waiters()

    async def _listen(self, server: Server, state_fd: int, nursery: trio.Nursery) -> None:
        if not self._door.getsockname():
            _unlink_socket(state_fd)
            await listen(self._door, state_address(state_fd))
            os.chmod(SOCKET, 0o600, dir_fd=state_fd)
        nursery.start_soon(server.serve, self._door.dup())
        for_others = trio.socket.socket(trio.socket.AF_UNIX)
        try:
            await listen(for_others, folder_address(self.folders.definitions))
        except OSError as error:
            for_others.close()
            log.warning("other users cannot reach this engine: %s", error.strerror)
        else:
            nursery.start_soon(server.serve, for_others)

    def _begin(self, scheduler: Scheduler) -> None:
        scheduler.warming_up = False
        scheduler.trigger_all(self._skip_missed_because)


def _unlink_socket(state_fd: int) -> None:
    with suppress(OSError):
        os.unlink(SOCKET, dir_fd=state_fd)


def _perform(jobs: Jobs, watches: Watches, changes: Changes) -> None:
    for effect in changes.effects:
        match effect:
            case Launch():
                jobs.launch(effect)
            case KillJob():
                jobs.kill(effect)
            case _:
                watches.perform(effect)


async def _look_ahead(loop: Loop) -> None:
    """Warns of deadlines that past durations say will be missed."""
    while True:
        await trio.sleep(1)
        flows = [flow for flow in loop.scheduler.roster.flows.values() if flow.graph.with_deadline]
        for flow in [flow for flow in flows if flow.generation.due][:200]:
            for i, reason in loop.desk.foresight.risks(flow):
                await loop.submit(
                    partial(Scheduler.at_risk, generation=flow.generation.id, i=i, reason=reason)
                )
            await trio.lowlevel.checkpoint()
