"""The effects that concern jobs: one task for each attempt, from its launch to its committed exit."""

from collections.abc import Mapping
from functools import partial

import trio

from engine.core.scheduler import Scheduler
from engine.executors.away import Errand, Places
from engine.executors.everywhere import Everywhere
from engine.executors.interface import Control, Executor, Request
from engine.executors.local import Local
from engine.executors.upload import in_thread
from engine.model.effects import Exit, KillJob, Launch
from engine.model.state import UnitState
from engine.service.capture import with_captured
from engine.service.loop import Loop
from engine.service.remote import Remote
from engine.service.replicas import Replicas
from engine.service.requests import blank_request, fill_request
from engine.store.database import log_path

_FOR_HOSTS_TO_ANSWER = 2.0  # as the engine starts


class Jobs:
    def __init__(self, loop: Loop, nursery: trio.Nursery) -> None:
        self._loop, self._nursery = loop, nursery
        state, remote = loop.folders.state, Remote(loop, nursery)
        self._local = Local(state / "spool", self._cannot_launch)
        self._places = Places(
            remote.links, state / "tickets", lambda: loop.scheduler.world.settings
        )
        self._controls: dict[str, Control] = {}
        self._done: dict[str, trio.Event] = {}
        self._unheard: set[str] = set()  # the attempts whose hosts have not been heard from

    def _cannot_launch(self, cause: str) -> None:
        if not self._loop.stalled:
            self._loop.stall(cause)

    def _state(self, launch: Launch) -> UnitState:
        flow = self._loop.scheduler.roster.flows.get(launch.key.generation)
        return flow.states[launch.key.unit] if flow else UnitState()

    def launch(self, launch: Launch) -> None:
        token = launch.process.token
        if token not in self._controls:
            report, fill = partial(self._report, launch), partial(self._fill, launch)
            self._controls[token] = Control(report, fill, self._state(launch).expires)
            self._done[token] = trio.Event()
            if launch.process.hosts:
                self._unheard.add(token)
            self._nursery.start_soon(self._attend, launch)
        if launch.killed:
            self.kill(KillJob(token))

    def kill(self, effect: KillJob) -> None:
        if control := self._controls.get(effect.token):
            control.killed.set()
            self._local.pass_on_kill(effect.token)

    async def take_in_finished(self) -> None:
        """The exits that happened while no engine ran must count before any timer that ran out since."""
        self._local.sweep(set(self._controls))
        self._places.sweep(set(self._controls))
        with trio.move_on_after(10):
            for done in [
                done for token, done in self._done.items() if self._local.has_ended(token)
            ]:
                await done.wait()
        with trio.move_on_after(_FOR_HOSTS_TO_ANSWER):
            while self._unheard:
                await trio.sleep(0.01)
        if self._loop.scheduler.triggers:
            self._nursery.start_soon(Replicas(self._loop, Remote(self._loop, self._nursery)).run)

    async def finish(self) -> None:
        """Lets the scratch files on other hosts go. What is left, the next engine removes."""
        await trio.lowlevel.checkpoint()
        while self._places.cleaning:
            await trio.sleep(0.005)

    def close(self) -> None:
        self._local.close()

    async def _report(self, launch: Launch, reason: str) -> None:
        self._unheard.discard(launch.process.token)
        if reason != self._state(launch).reason:
            await self._loop.submit(lambda scheduler: scheduler.reported(launch.key, reason))

    async def _fill(self, launch: Launch, request: Request, login: Mapping[str, str]) -> None:
        loop = self._loop
        fill = partial(
            fill_request,
            request,
            launch,
            loop.folders.definitions,
            loop.scheduler.world.environ,
            login,
        )
        if (
            launch.job.secrets or launch.job.user
        ):  # a secret's file or a user's entry may be on a slow server
            await in_thread(fill)
        else:
            fill()

    async def _attend(self, launch: Launch) -> None:
        loop, token = self._loop, launch.process.token
        request = blank_request(
            launch, log_path(loop.folders.state, *launch.key), loop.scheduler.world.boot
        )
        executor = self._executor_for(launch)
        if not launch.process.hosts:
            await self._fill(launch, request, {})
        exit = await executor.run(request, self._controls[token])
        await loop.submit(partial(Scheduler.exited, key=launch.key, exit=exit))
        del self._controls[token]
        self._unheard.discard(token)
        self._done.pop(token).set()
        await trio.lowlevel.checkpoint()  # the next job is launched first
        await executor.forget(request)

    def _executor_for(self, launch: Launch) -> Executor:
        def on(executor: Executor) -> Executor:
            return _Capturing(executor, launch.job.capture) if launch.job.capture else executor

        hosts, places = launch.process.hosts, self._places
        if len(hosts) > 1:
            return Everywhere(
                {host: on(Errand(places, host)) for host in hosts}, places.tickets.folder
            )
        if not hosts:
            return on(self._local)
        group = places.settings().workgroups.get(launch.job.on)
        return on(Errand(places, hosts[0], group.hosts if group and group.mode != "all" else ()))


class _Capturing:
    def __init__(self, executor: Executor, patterns: dict[str, str]) -> None:
        self._executor, self._patterns = executor, patterns

    async def run(self, request: Request, control: Control) -> Exit:
        exit = await self._executor.run(request, control)
        return (
            exit
            if exit.code is None
            else await in_thread(with_captured, exit, self._patterns, request.log)
        )

    async def forget(self, request: Request) -> None:
        await self._executor.forget(request)
