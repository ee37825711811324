"""An engine's place among the others: it reports to the database, and hears who is active.

The reports come from a thread and a connection of their own. So an engine that is busy, as with
loading a large estate, keeps its lease, while one whose loop is stuck for good loses it.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import trio

from engine.api.queries import LONGEST_SILENCE
from engine.api.views import EngineView, Role
from engine.core.history import StoreError
from engine.model.addresses import DatabaseSetting
from engine.model.commands import Switch
from engine.model.effects import AttemptKey
from engine.model.errors import Misuse, Refusal, did_you_mean
from engine.model.unit_state import Process
from engine.service.pace import elapsed
from engine.service.sharing import Sharing
from engine.service.signals import Signal
from engine.store import archive
from engine.store.database import log_path
from engine.store.postgres import lease, logs
from engine.store.postgres.connection import AnswerLost, Connection, NoTables, Unreachable
from engine.store.postgres.lease import Peer, Standing
from engine.store.postgres.site import Site

log = logging.getLogger("jobnet")

Arguments = ParamSpec("Arguments")
T = TypeVar("T")

BETWEEN_REPORTS = 0.2
_SURELY_ALIVE_FOR = 1.0  # after a report; no lease ends sooner
_FOR_LOGS = 1.0
_FOR_AN_HEIR = 3.0


class Membership(Sharing):
    def __init__(self, site: Site, setting: DatabaseSetting) -> None:
        super().__init__(site.state)
        self.site = site
        self.name = site.engine.name
        self.term_id = ""  # of this engine's term, while it is active
        self.is_ready = False  # to take over
        self.standing: Standing | None = None  # None while the database gives no answer
        self.lacks_tables = False  # that is the cause
        self.requests_in_doubt: set[str] = set()  # commands that the last term may have committed
        self.heard = Signal()  # given after each report
        self._setting = setting
        self._last_standing: Standing | None = None
        self._reported_at = -inf
        self._alive_at = elapsed()
        self._logs = Connection(setting.address)  # a large log must keep no letter waiting
        self._fetching = trio.Lock()
        self._fetched = logs.Fetched.read(site.state)

    async def call(
        self,
        function: Callable[Concatenate[Connection, Arguments], T],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> T:
        """Call a function of `engine.store.postgres` in a thread. Raises `StoreError`."""
        return await in_thread(lambda: function(self.site.database, *arguments, **options))

    # Reporting.

    async def run(self) -> None:
        has_ended = threading.Event()
        arguments = (trio.lowlevel.current_trio_token(), has_ended)
        threading.Thread(target=self._keep_reporting, args=arguments, daemon=True).start()
        try:
            while True:
                self._alive_at = elapsed()
                await trio.sleep(1)
        finally:
            has_ended.set()
            self._logs.abandon()

    def _keep_reporting(self, token: trio.lowlevel.TrioToken, has_ended: threading.Event) -> None:
        database = Connection(self._setting.address)
        with suppress(trio.RunFinishedError):
            while not has_ended.is_set():
                if elapsed() < self._alive_at + LONGEST_SILENCE:
                    token.run_sync_soon(self._hear, elapsed(), self._report(database))
                has_ended.wait(BETWEEN_REPORTS)
        database.close()

    def _report(self, database: Connection) -> Standing | StoreError:
        try:
            return lease.report(database, self.site.engine, self.is_ready)
        except StoreError as error:
            return error
        except Exception as error:  # without its reports, the engine would be deaf for good
            bug = f"reporting to the database met a bug in jobnet ({error!r})"
            if bug != self.trouble:
                log.exception("reporting to the database met a bug, and is tried again")
            return StoreError(bug)

    def _hear(self, sent_at: float, answer: Standing | StoreError) -> None:
        self.lacks_tables = isinstance(answer, NoTables)
        if isinstance(answer, AnswerLost):  # those calls may have been allowed far longer
            self.site.database.interrupt()
            self._logs.interrupt()
        if isinstance(answer, StoreError):
            self.standing = None
            self.trouble = str(answer)
        else:
            self.standing = self._last_standing = answer
            self.trouble = ""
            self._reported_at = sent_at
        self.heard.give()

    def reported_since(self, time: float) -> bool:
        """Whether `standing` answers a report that was sent after then, by `elapsed`."""
        return self._reported_at > time

    @property
    def silent_for(self) -> float:
        return elapsed() - self._reported_at

    # For the engine's parts.

    @property
    def is_active(self) -> bool:
        return bool(self.term_id)

    @property
    def has_database(self) -> bool:
        return self.standing is not None

    def engines(self) -> tuple[EngineView, ...]:
        """Without the database, an engine knows only of itself."""
        standing = self.standing or (self._last_standing if self.term_id else None)
        others = [peer.name for peer in standing.peers] if standing else []
        active = standing.active if standing and standing.active != self.name else ""
        if self.term_id:
            active = self.name
        return tuple(
            EngineView(name, Role.ACTIVE if name == active else Role.STANDBY)
            for name in sorted({self.name, *others})
        )

    def attends(self, process: Process) -> bool:
        if process.home == self.site.engine.home:
            return True
        # After a restore, nothing is started. If its machine is away, its result is unknown.
        is_nobodys = not process.home or (not process.boot and self.is_away(process))
        return is_nobodys and bool(self.term_id)

    def is_away(self, process: Process) -> bool:
        standing = self._last_standing
        return standing is not None and all(peer.home != process.home for peer in standing.peers)

    async def until_surely_active(self) -> None:
        while not self._is_surely_active:
            await self.heard.wait()

    @property
    def _is_surely_active(self) -> bool:
        standing = self.standing
        has_term = standing is not None and standing.term_id == self.term_id and standing.is_held
        return has_term and self.silent_for < _SURELY_ALIVE_FOR

    async def await_heir(self, switch: Switch) -> None:
        """That a standby is ready is known here only after its next report, and then this one's."""
        asked_at = elapsed()
        with trio.move_on_after(_FOR_AN_HEIR):
            while True:
                wanted = [peer for peer in self._standbys() if switch.to in ("", peer.name)]
                has_none = not wanted and self.reported_since(asked_at)
                if has_none or any(peer.is_ready for peer in wanted):
                    return
                await self.heard.wait()

    def _standbys(self) -> list[Peer]:
        peers = self._last_standing.peers if self._last_standing else []
        return [peer for peer in peers if peer.name != self.name and not peer.is_transient]

    def heir_for(self, switch: Switch) -> str:
        others = self._standbys()
        ready = [peer.name for peer in others if peer.is_ready]
        if switch.to == self.name:
            raise Refusal(f"{self.name} is the active engine already")
        if switch.to and all(peer.name != switch.to for peer in others):
            hint = did_you_mean(switch.to, (peer.name for peer in others))
            raise Misuse(f'there is no standby "{switch.to}"{hint}; `jobnet status` lists them')
        if switch.to and switch.to not in ready:
            raise Refusal(f"{switch.to} is not ready to take over; `jobnet health` there says why")
        if not ready:
            raise Refusal("no standby is ready to take over")
        return switch.to or ready[0]

    def back_up(self, file: Path) -> None:
        archive.back_up(self.state, file, logs=False, address=self._setting.address)

    # Logs.

    async def share_log(self, key: AttemptKey) -> None:
        if Path(log_path(self.state, *key)).exists():
            await in_thread(lambda: logs.share(self._logs, self.state, key, self.site.engine))

    async def drop_fetched_log(self, key: AttemptKey) -> None:
        """The last engine may have shared the log, and then have died before it committed the exit.

        The copy here may then be only the log's end, so its size would not say where to go on.
        """
        if await self.call(logs.is_shared, key):
            await self._fetch_all_logs()
            with suppress(OSError):
                Path(log_path(self.state, *key)).unlink()

    async def fetch_logs(self) -> None:
        if self.standing:
            with trio.move_on_after(_FOR_LOGS), suppress(StoreError, OSError):
                await self._fetch_all_logs()

    async def keep_fetching_logs(self) -> None:
        while True:
            await self.heard.wait()
            if self.standing and self.standing.log_count != self._fetched.serial:
                with suppress(StoreError):
                    await self._fetch_all_logs()
                await trio.sleep(1)  # whoever asks for a log does not wait for this

    async def _fetch_all_logs(self) -> None:
        has_more = True
        while has_more:
            async with self._fetching:
                has_more = await in_thread(self._fetch_some_logs)

    def _fetch_some_logs(self) -> bool:
        home = self.site.engine.home
        self._fetched, has_more = logs.fetch(self._logs, self.state, self._fetched, home)
        return has_more

    async def remove_logs(self, generations: list[int]) -> None:
        await in_thread(lambda: logs.remove(self._logs, generations))


async def in_thread(function: Callable[[], T]) -> T:
    """Every call to the database ends by itself in good time, so none needs to be waited for."""
    try:
        return await trio.to_thread.run_sync(function, abandon_on_cancel=True)
    except RuntimeError as error:
        raise Unreachable(f"cannot use the database: {error}") from None
