"""The effects that concern jobs: one task for each attempt, from its launch to its committed exit."""

import time
from functools import partial

import trio

from engine.core.scheduler import Scheduler
from engine.executors.interface import Control, Executor, Request
from engine.executors.local import Local
from engine.model.effects import Exit, KillJob, Launch
from engine.service.capture import with_captured
from engine.service.loop import Loop
from engine.service.requests import build_request
from engine.store.database import log_path


class Jobs:
    def __init__(self, loop: Loop, nursery: trio.Nursery) -> None:
        self._loop, self._nursery = loop, nursery
        self._local = Local(loop.folders.state / "spool", self._cannot_launch)
        self._controls: dict[str, Control] = {}
        self._done: dict[str, trio.Event] = {}

    def _cannot_launch(self, cause: str) -> None:
        if not self._loop.stalled:
            self._loop.stall(cause)

    def launch(self, launch: Launch) -> None:
        token = launch.process.token
        if token not in self._controls:
            self._controls[token] = Control(partial(self._report, launch))
            self._done[token] = trio.Event()
            self._nursery.start_soon(self._attend, launch)
        if launch.killed:
            self.kill(KillJob(token))

    def kill(self, effect: KillJob) -> None:
        if control := self._controls.get(effect.token):
            control.killed.set()

    async def take_in_finished(self) -> None:
        """The exits that happened while no engine ran must count before any timer that ran out since."""
        self._local.sweep(set(self._controls))
        with trio.move_on_after(10):
            for done in [done for token, done in self._done.items() if self._local.has_ended(token)]:
                await done.wait()

    def close(self) -> None:
        self._local.close()

    async def _report(self, launch: Launch, reason: str) -> None:
        await self._loop.submit(lambda scheduler: scheduler.reported(launch.key, reason))

    async def _attend(self, launch: Launch) -> None:
        loop, token = self._loop, launch.process.token
        world = loop.scheduler.world
        build = partial(build_request, launch, log_path(loop.folders.state, *launch.key), loop.folders.definitions)
        # A secret's file or a user's entry may be on a slow server.
        slow = launch.job.secrets or launch.job.user
        request = await _in_thread(build, world.environ) if slow else build(world.environ)
        executor = self._executor_for(launch, request)
        exit = await executor.run(request, self._controls[token])
        if launch.job.capture and exit.code is not None:
            exit = await _in_thread(with_captured, exit, launch.job.capture, request.log)
        await loop.submit(partial(Scheduler.exited, key=launch.key, exit=exit))
        del self._controls[token]
        self._done.pop(token).set()
        await executor.forget(request)

    def _executor_for(self, launch: Launch, request: Request) -> Executor:
        process = launch.process
        request.lost = "its host restarted while it ran" if process.boot else "the state was restored from a backup"
        request.may_start = bool(process.boot) if process.hosts else process.boot == self._loop.scheduler.world.boot
        return _NoSuchHost() if process.hosts else self._local


class _NoSuchHost:
    async def run(self, request: Request, control: Control) -> Exit:
        return Exit(time.time(), error="there is no such host in the settings")

    async def forget(self, request: Request) -> None:
        pass


_in_thread = partial(trio.to_thread.run_sync, abandon_on_cancel=True)
