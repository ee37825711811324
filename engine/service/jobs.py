"""Carries out the effects that concern jobs: one task for each attempt, from launch to exit."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

import trio
from msgspec.structs import replace

from engine.core.inputs import AttemptReported, JobExited
from engine.executors.runner import JobRunner
from engine.model.backoff import Backoff
from engine.model.effects import Exit, KillJob, Launch, Report
from engine.model.errors import Refusal
from engine.service.base_loop import BaseLoop
from engine.service.elsewhere import JobsElsewhere
from engine.service.generation_folder import kept_folder
from engine.service.supervisor import Supervisor
from engine.service.tickets import TicketRows
from engine.store.database import log_path

# How long an engine that was blind waits to learn what has ended meanwhile.
_FOR_LOCAL_RESULTS = 10.0
_FOR_HOSTS_AT_START = 2.0
_FOR_HOSTS_AFTER_A_HOLD_UP = 1.0


@dataclass(slots=True)
class _Attempt:
    launch: Launch
    is_adopted: bool  # an earlier stint has begun it
    done: trio.Event = field(default_factory=trio.Event)
    has_reported: bool = False  # on another host, that shows that the host has been asked
    report: Report | None = None


class Jobs:
    def __init__(self, loop: BaseLoop, supervisor: Supervisor, boot: str) -> None:
        self._loop = loop
        self._supervisor = supervisor
        self._attempts: dict[str, _Attempt] = {}  # by token
        self._is_starting = True
        self.elsewhere = JobsElsewhere(loop, self.launch)
        self._runner = JobRunner(
            supervisor,
            definitions=loop.folders.definitions,
            state=loop.folders.state,
            boot=boot,
            settings=lambda: loop.lookup.settings,
            environ=lambda: loop.lookup.environ,
            cannot_write=self._cannot_write,
            secret_files=lambda: loop.lookup.secret_files(),
            ticket_table=TicketRows(loop) if loop.sharing.name else None,
        )

    def launch(self, launch: Launch) -> None:
        token = launch.process.token
        if token not in self._attempts:
            if not self._loop.sharing.attends(launch.process):
                self.elsewhere.add(launch)
                return
            attempt = self._attempts[token] = _Attempt(
                self._in_its_folder(launch), is_adopted=self._is_starting
            )
            self._supervisor.start("a job's attempt", partial(self._attend, attempt))
        if launch.killed:
            self._runner.kill(token)

    def _in_its_folder(self, launch: Launch) -> Launch:
        folder = kept_folder(self._loop.folders, launch.folder)
        if not folder:
            return replace(launch, folder="")
        return replace(launch, built_ins=launch.built_ins | {"JOBNET_DIR": folder})

    def kill(self, effect: KillJob) -> None:
        if effect.token not in self.elsewhere:  # its own engine sees the kill in the state
            self._runner.kill(effect.token)

    def sweep(self) -> None:
        """Remove the scratch files of attempts that have ended. The state must be up to date."""
        self._runner.sweep({*self._attempts, *self._loop.lookup.live_tokens()})

    async def take_in_after_start(self) -> None:
        """Exits that happened while no engine ran must count before timers that ran out since."""
        self._is_starting = False
        self.sweep()
        await self._take_in_local_results()
        with trio.move_on_after(_FOR_HOSTS_AT_START):
            while any(not attempt.has_reported for attempt in self._on_other_hosts()):
                await trio.sleep(0.01)

    async def take_in_after_hold_up(self) -> None:
        """The same, when the engine was stopped or slow. Open connections have the news waiting."""
        await self._take_in_local_results()
        if self._on_other_hosts():
            await trio.sleep(_FOR_HOSTS_AFTER_A_HOLD_UP)

    def _on_other_hosts(self) -> list[_Attempt]:
        return [attempt for attempt in self._attempts.values() if attempt.launch.process.hosts]

    async def _take_in_local_results(self) -> None:
        ended = [
            attempt for token, attempt in self._attempts.items() if self._runner.has_ended(token)
        ]
        with trio.move_on_after(_FOR_LOCAL_RESULTS):
            for attempt in ended:
                await attempt.done.wait()

    async def end_local_jobs(self) -> None:
        """Kill every job on this machine, and wait until their ends are committed."""
        local = [attempt for attempt in self._attempts.values() if not attempt.launch.process.hosts]
        for attempt in local:
            self._runner.kill(attempt.launch.process.token)
        for attempt in local:
            await attempt.done.wait()

    async def finish(self) -> None:
        await self._runner.finish()

    def close(self) -> None:
        self._runner.close()

    def _cannot_write(self, cause: str) -> None:
        if not self._loop.stall_cause:
            self._loop.stall(cause)

    async def _attend(self, attempt: _Attempt) -> None:
        """If this is started again after a fault, it adopts the job."""
        launch = attempt.launch
        token = launch.process.token
        if attempt.is_adopted and launch.process.hosts:
            await _until_accepted(partial(self._loop.sharing.drop_fetched_log, launch.key))
        exit = await self._runner.run(
            launch,
            log=log_path(self._loop.folders.state, *launch.key),
            expires=launch.expires,
            report=partial(self._report, attempt),
        )
        await _until_accepted(partial(self._hand_in, launch, exit))
        del self._attempts[token]
        attempt.done.set()
        await trio.lowlevel.cancel_shielded_checkpoint()  # the jobs that follow it go first
        self._runner.forget(token)

    async def tidy_up(self) -> None:
        await self._runner.release_idle_keepers()

    async def _hand_in(self, launch: Launch, exit: Exit) -> None:
        sharing = self._loop.sharing
        if launch.process.hosts:  # a deposed engine must not put its part in the whole log's place
            await sharing.until_surely_active()
        await sharing.share_log(launch.key)
        await self._loop.submit(JobExited(launch.key, exit))

    async def _report(self, attempt: _Attempt, report: Report | None) -> None:
        """The first is always passed on: an earlier engine may have left another."""
        if attempt.has_reported and report == attempt.report:
            return
        attempt.has_reported = True
        attempt.report = report
        self._loop.post(AttemptReported(attempt.launch.key, report))


async def _until_accepted(step: Callable[[], Awaitable[None]]) -> None:
    """A generation that is set aside takes no exit, and nor does a database that is away."""
    backoff = Backoff(0.1, 2.0)
    while True:
        try:
            await step()
            return
        except Refusal:
            await trio.sleep(backoff.next_pause())
