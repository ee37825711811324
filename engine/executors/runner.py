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
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

import trio

from engine.executors.agent.request import Request
from engine.executors.environment import hide_environ
from engine.executors.interface import Attempt, Executor, Reporter, TaskStarter
from engine.executors.launches import LAUNCHES, Launches
from engine.executors.local.executor import LocalExecutor
from engine.executors.local.keepers import KeeperPool
from engine.executors.local.spool import Spool
from engine.executors.remote.broadcast import Broadcast
from engine.executors.remote.executor import RemoteExecutor
from engine.executors.remote.remotes import Remotes
from engine.executors.remote.tickets import StoredTickets, TicketFiles, Tickets, TicketTable
from engine.executors.requests import build_request, may_block
from engine.executors.secrets import written_path
from engine.executors.shortage import patiently
from engine.executors.ssh.link import Links
from engine.model.effects import Exit, Launch
from engine.model.events import PathSpec
from engine.model.jobnet import Settings


class JobRunner:
    """Launches, adopts and kills the attempts of one engine.

    `boot` is this machine's boot id. `environ` gives the variables that every local job inherits.
    `cannot_write` is called, with the cause, each time that a launch finds the state folder
    unwritable; the launch then waits and tries again. `secret_files` gives all that any definition
    names. `ticket_table` is given where engines share the state.
    """

    def __init__(
        self,
        nursery: TaskStarter,
        *,
        definitions: Path,
        state: Path,
        boot: str,
        settings: Callable[[], Settings],
        environ: Callable[[], Mapping[str, str]],
        cannot_write: Callable[[str], None],
        secret_files: Callable[[], Iterable[PathSpec]],
        ticket_table: TicketTable | None = None,
    ) -> None:
        hide_environ()
        self._definitions = str(definitions)
        self._boot = boot
        self._settings = settings
        self._environ = environ
        self._cannot_write = cannot_write
        self._secret_files = secret_files
        self._launches = Launches(state / LAUNCHES)
        self._spool = Spool(state / "spool", self._launches)
        self._keepers = KeeperPool()
        self._keepers.warm_up()
        links = Links(nursery, definitions, environ)
        own_files = TicketFiles(state, self._launches)
        tickets: Tickets = StoredTickets(ticket_table, own_files) if ticket_table else own_files
        self._stores_tickets = ticket_table is not None
        self._remotes = Remotes(links, tickets, settings, self._secret_paths)
        self._kills: defaultdict[str, trio.Event] = defaultdict(trio.Event)  # by token
        self._executors: dict[str, Executor] = {}  # by token, until the attempt is forgotten

    async def run(
        self, launch: Launch, *, log: str, expires: float | None, report: Reporter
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
        attempt = Attempt(
            token=token,
            job=launch.job,
            lists=launch.lists,
            log=log,
            expires=expires,
            killed=self._kills[token],
            report=report,
            untraceable=self._why_untraceable(launch),
            build_request=partial(self._build_request, launch, report),
        )
        executor = self._executor_for(attempt, launch.process.hosts)
        self._executors[token] = executor
        return await executor.run()

    def kill(self, token: str) -> None:
        """Stop an attempt that has not been forgotten. `run` returns once that has taken effect."""
        self._kills[token].set()
        self._keepers.pass_on_kill(token)

    def forget(self, token: str) -> None:
        """Remove the scratch files of an attempt whose exit has been committed."""
        self._kills.pop(token, None)
        if executor := self._executors.pop(token, None):
            executor.forget()

    async def release_idle_keepers(self) -> None:
        """Let go of the processes that each burst of jobs leaves idle. It never returns."""
        await self._keepers.release_surplus()

    def has_ended(self, token: str) -> bool:
        """Whether an attempt on this machine has its result on disk, so that `run` is quick."""
        return self._spool.has_result(token)

    def sweep(self, alive: set[str]) -> None:
        """Remove the scratch files of all attempts but these. Do it once, as the engine starts."""
        self._spool.sweep(alive)
        self._remotes.sweep(alive)
        self._launches.sweep(alive)

    async def finish(self) -> None:
        """Wait until hosts have been asked once to clean up. The next engine does the rest."""
        await self._remotes.finish_cleaning()

    def close(self) -> None:
        """Let go of idle processes. Jobs that are running go on."""
        self._keepers.close()
        self._launches.close()

    def _executor_for(self, attempt: Attempt, hosts: tuple[str, ...]) -> Executor:
        if not hosts:
            return LocalExecutor(attempt, self._spool, self._keepers, self._cannot_write)
        if len(hosts) > 1:
            on_member = partial(RemoteExecutor, self._remotes)
            return Broadcast(attempt, hosts, on_member, self._remotes.tickets.folder)
        group = self._settings().workgroups.get(attempt.job.on)
        if group is None or group.mode == "all":
            return RemoteExecutor(self._remotes, attempt, hosts[0])
        return RemoteExecutor(self._remotes, attempt, hosts[0], group.hosts)

    def _secret_paths(self) -> set[str]:
        folder = Path(self._definitions)
        secrets = set(self._secret_files())
        return {str(folder / secret.folder / written_path(secret, folder)) for secret in secrets}

    def _why_untraceable(self, launch: Launch) -> str:
        """Files of claims and tickets are not synced, so after a reboot none may be left."""
        if launch.process.boot == self._boot:
            return ""
        if not launch.process.boot:
            return "the state was restored from a backup"
        if launch.job.on and self._stores_tickets:
            return ""
        if launch.job.on:
            return "the engine's machine restarted as it began"
        return "its host restarted while it ran"

    async def _build_request(
        self, launch: Launch, report: Reporter, login: Mapping[str, str]
    ) -> Request:
        folder = launch.folder or self._definitions
        if may_block(launch.job):
            return await patiently(report, build_request, launch, folder, self._environ(), login)
        return build_request(launch, folder, self._environ(), login)
