"""Carries out the effects that concern jobs: one task for each attempt, from launch to exit."""

from functools import partial

import trio

from engine.core.scheduler import Scheduler
from engine.executors.runner import JobRunner
from engine.model.effects import KillJob, Launch, Report
from engine.model.state import UnitState
from engine.service.loop import Loop
from engine.service.replicas import replicate
from engine.store.database import log_path

# How long a starting engine waits to learn what ended while no engine ran.
_FOR_LOCAL_RESULTS = 10.0
_FOR_HOSTS_TO_ANSWER = 2.0


class Jobs:
    def __init__(self, loop: Loop, nursery: trio.Nursery) -> None:
        self._loop = loop
        self._nursery = nursery
        self._runner = JobRunner(
            nursery,
            definitions=loop.folders.definitions,
            state=loop.folders.state,
            boot=loop.scheduler.world.boot,
            settings=lambda: loop.scheduler.world.settings,
            environ=lambda: loop.scheduler.world.environ,
            cannot_write=self._cannot_write,
        )
        self._done: dict[str, trio.Event] = {}  # by token, for each attempt that is under way
        self._unheard: set[str] = set()  # the attempts whose hosts have not been heard from

    def launch(self, launch: Launch) -> None:
        token = launch.process.token
        if token not in self._done:
            self._done[token] = trio.Event()
            if launch.process.hosts:
                self._unheard.add(token)
            self._nursery.start_soon(self._attend, launch, self._state(launch).expires)
        if launch.killed:
            self._runner.kill(token)

    def kill(self, effect: KillJob) -> None:
        if effect.token in self._done:
            self._runner.kill(effect.token)

    async def take_in_finished(self) -> None:
        """Exits that happened while no engine ran must count before timers that ran out since."""
        self._runner.sweep(set(self._done))
        finished = [done for token, done in self._done.items() if self._runner.has_ended(token)]
        with trio.move_on_after(_FOR_LOCAL_RESULTS):
            for done in finished:
                await done.wait()
        with trio.move_on_after(_FOR_HOSTS_TO_ANSWER):
            while self._unheard:
                await trio.sleep(0.01)
        if self._loop.scheduler.triggers:
            self._nursery.start_soon(replicate, self._loop, self._nursery)

    async def finish(self) -> None:
        await self._runner.finish()

    def close(self) -> None:
        self._runner.close()

    def _cannot_write(self, cause: str) -> None:
        if not self._loop.stalled:
            self._loop.stall(cause)

    def _state(self, launch: Launch) -> UnitState:
        flow = self._loop.scheduler.roster.flows.get(launch.key.generation)
        return flow.states[launch.key.unit] if flow else UnitState()

    async def _report(self, launch: Launch, report: Report | None) -> None:
        self._unheard.discard(launch.process.token)
        reason = report.text if report else ""
        if reason != self._state(launch).reason:
            await self._loop.submit(lambda scheduler: scheduler.reported(launch.key, reason))

    async def _attend(self, launch: Launch, expires: float | None) -> None:
        token = launch.process.token
        exit = await self._runner.run(
            launch,
            log=log_path(self._loop.folders.state, *launch.key),
            expires=expires,
            report=partial(self._report, launch),
        )
        await self._loop.submit(partial(Scheduler.exited, key=launch.key, exit=exit))
        self._unheard.discard(token)
        self._done.pop(token).set()
        await trio.lowlevel.checkpoint()  # the next job is launched first
        await self._runner.forget(token)
