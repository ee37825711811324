"""Runs attempts of jobs, wherever they belong. This is the service's one door to the back ends.

The life of an attempt, as its caller sees it:

1. Commit the attempt's token, then call `run`. To adopt an attempt after a restart, call `run`
   again with the same `Launch`: a token runs at most once, however often it is launched.
2. `kill` may come at any time, even before `run` has begun.
3. Commit the `Exit` that `run` returns, and only then call `forget`. Until then the result stays on
   disk, where the next engine would find it.

The runner knows nothing of the scheduler. It is given plain values, and callables for what changes.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path

import trio

from engine.executors.capture import Capturing
from engine.executors.environment import hide_environ
from engine.executors.interface import Control, Executor, Request
from engine.executors.local.executor import Local
from engine.executors.remote.attempt import Errand, Places
from engine.executors.remote.broadcast import Everywhere
from engine.executors.requests import blank_request, fill_request
from engine.executors.ssh.link import Links
from engine.executors.ssh.upload import in_thread
from engine.model.effects import Exit, Launch, Report, ReportKind
from engine.model.jobnet import Settings


class JobRunner:
    """Launches, adopts and kills the attempts of one engine.

    `boot` is this machine's boot id. `environ` gives the variables that every local job inherits.
    `cannot_write` is called, with the cause, each time that a launch finds the state folder
    unwritable; the launch then waits and tries again.
    """

    def __init__(
        self,
        nursery: trio.Nursery,
        *,
        definitions: Path,
        state: Path,
        boot: str,
        settings: Callable[[], Settings],
        environ: Callable[[], Mapping[str, str]],
        cannot_write: Callable[[str], None],
    ) -> None:
        hide_environ()
        self._definitions = definitions
        self._boot = boot
        self._environ = environ
        self._local = Local(state / "spool", cannot_write)
        self._places = Places(Links(nursery, definitions, environ), state / "tickets", settings)
        self._kills: defaultdict[str, trio.Event] = defaultdict(trio.Event)
        self._ended: dict[str, tuple[Executor, Request]] = {}

    async def run(
        self,
        launch: Launch,
        *,
        log: str,
        expires: float | None,
        report: Callable[[Report | None], Awaitable[None]],
    ) -> Exit:
        """Launch or adopt an attempt, and return once it has ended and its whole log is at `log`.

        `expires` is the instant of its timeout. `report` hears what there is to say while the
        attempt goes on, and None when there is nothing any more. It may hear the same many times,
        and for an attempt on another host it is called as soon as that host answers or fails to.
        To cancel this leaves the job running.
        """
        token = launch.process.token
        if launch.killed:
            self.kill(token)

        async def say(text: str) -> None:
            await report(Report(ReportKind.HOST_SILENT, text) if text else None)

        control = Control(say, partial(self._fill, launch), expires, self._kills[token])
        request = blank_request(launch, log, self._boot)
        executor = self._executor_for(launch)
        if not launch.process.hosts:
            await self._fill(launch, request, {})
        exit = await executor.run(request, control)
        self._ended[token] = (executor, request)
        return exit

    def kill(self, token: str) -> None:
        """Stop an attempt that has not been forgotten. `run` returns once that has taken effect."""
        self._kills[token].set()
        self._local.pass_on_kill(token)

    async def forget(self, token: str) -> None:
        """Remove the scratch files of an attempt whose exit has been committed."""
        self._kills.pop(token, None)
        executor, request = self._ended.pop(token)
        await executor.forget(request)

    def has_ended(self, token: str) -> bool:
        """Whether an attempt on this machine has its result on disk, so that `run` is quick."""
        return self._local.has_ended(token)

    def sweep(self, alive: set[str]) -> None:
        """Remove the scratch files of all attempts but these. Call it once, as the engine starts."""
        self._local.sweep(alive)
        self._places.sweep(alive)

    async def finish(self) -> None:
        """Wait until other hosts have been asked once to clean up. The next engine does the rest."""
        await trio.lowlevel.checkpoint()
        while self._places.cleaning:
            await trio.sleep(0.005)

    def close(self) -> None:
        """Let go of idle processes. Jobs that are running go on."""
        self._local.close()

    async def _fill(self, launch: Launch, request: Request, login: Mapping[str, str]) -> None:
        folder = Path(launch.folder or self._definitions)
        fill = partial(fill_request, request, launch, folder, self._environ(), login)
        if launch.job.secrets or launch.job.user:
            await in_thread(fill)
        else:
            fill()

    def _executor_for(self, launch: Launch) -> Executor:
        def on(executor: Executor) -> Executor:
            return Capturing(executor, launch.job.capture) if launch.job.capture else executor

        hosts, places = launch.process.hosts, self._places
        if len(hosts) > 1:
            return Everywhere(
                {host: on(Errand(places, host)) for host in hosts}, places.tickets.folder
            )
        if not hosts:
            return on(self._local)
        group = places.settings().workgroups.get(launch.job.on)
        return on(Errand(places, hosts[0], group.hosts if group and group.mode != "all" else ()))
