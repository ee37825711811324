"""The stint of the active engine on a shared state. It lasts for one term."""

import logging
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import TypeVar

import trio

from engine.api.protocol import Reply, reply_for
from engine.core.history import StoreError
from engine.core.inputs import EngineStarted, StateRestored
from engine.model.codec import decode, encode
from engine.model.commands import Operator, Stop, Switch
from engine.model.errors import JobnetError
from engine.service.catalog import Catalog
from engine.service.guarded_catalog import GuardedCatalog
from engine.service.life import Life
from engine.service.loop import Loop
from engine.service.pace import elapsed
from engine.service.standby.letters import Letter
from engine.service.standby.membership import BETWEEN_REPORTS, Membership
from engine.service.stint import LAST_WORDS, ActiveStint
from engine.store.archive import with_knowledge_of
from engine.store.postgres import copying, lease, mailbox
from engine.store.postgres.lease import Standing, Term
from engine.store.reader import Reader

log = logging.getLogger("jobnet")

T = TypeVar("T")

_BETWEEN_PRUNINGS = 3600.0


class LeadingStint(ActiveStint):
    def __init__(
        self, life: Life, loop: Loop, membership: Membership, term: Term, nursery: trio.Nursery
    ) -> None:
        super().__init__(life, loop, nursery)
        self._membership = membership
        self._term = term
        self._began = elapsed()
        self._in_hand: set[str] = set()  # the keys of the letters that are being dealt with
        self._heir = ""
        self._commands.hand_over = self._hand_over
        loop.give_up = self._give_up

    def _make_catalog(self) -> Catalog:
        return GuardedCatalog(
            self._loop, self._supervisor, self._notifier, self._follow_folder, may_go_live=True
        )

    def _start_tasks(self) -> None:
        super()._start_tasks()
        self._supervisor.start("keeping the lease", self._keep_lease)
        self._supervisor.start("minding jobs elsewhere", self._jobs.elsewhere.run)

    def _start_later_tasks(self) -> None:
        start = self._supervisor.start
        start("answering standbys", self._answer_letters)
        start("copying logs", self._membership.keep_fetching_logs)
        start("pruning", self._prune_tombstones)

    # Beginning.

    def _first_input(self) -> EngineStarted:
        return EngineStarted(was_handed_over=self._term.was_released)

    async def _make_safe(self) -> None:
        if not self._term.doubt:
            return
        site = self._membership.site
        restored = StateRestored("jobnet", "", self._term.doubt)
        if replaced := site.replaced():
            with closing(replaced):
                known = Reader(replaced.connection)
                restored = with_knowledge_of(known, self._loop.reader, restored)
        await self._loop.submit(restored)
        await self._call_or_give_up(lease.settle_doubt, self._term)
        site.forget_replaced()

    async def _take_in_exits(self) -> None:
        """Those that standbys have posted count before any timer too."""
        await super()._take_in_exits()
        async with trio.open_nursery() as nursery:
            for posted in await self._call_or_give_up(mailbox.unanswered, []):
                if decode(posted.body, Letter).exit:
                    nursery.start_soon(self._answer, posted)

    async def _call_or_give_up(self, function: Callable[..., T], *arguments: object) -> T:
        """An outage is no fault of the start, which the next term makes anew."""
        try:
            return await self._membership.call(function, *arguments)
        except StoreError as error:
            self._give_up(str(error))
            await trio.lowlevel.checkpoint()
            raise

    # Ending.

    async def _keep_lease(self) -> None:
        membership = self._membership
        while True:
            await membership.heard.wait()
            standing = membership.standing
            if standing is None and membership.silent_for > membership.site.engine.lease:
                self._give_up(membership.trouble)
            elif standing and membership.reported_since(self._began):
                self._look_at(standing)

    def _look_at(self, standing: Standing) -> None:
        if standing.term_id != self._term.id or not standing.is_held or not standing.is_known:
            self._give_up("its term is over")
        elif standing.has_moved:
            self._give_up("the database has been promoted or reloaded")
        elif self._life.transient and not self._heir:
            with suppress(JobnetError):
                self._hand_over(self._membership.heir_for(Switch()))

    def _give_up(self, cause: str) -> None:
        """Whatever has become of its last commit, the next stint will read it from the database."""
        log.warning("%s is no longer active: %s", self._membership.name, cause)
        self._cut_short()

    def _hand_over(self, heir: str) -> None:
        log.info("%s hands over to %s", self._membership.name, heir)
        self._heir = heir
        self._is_ending.set()

    async def _finish_replies(self) -> None:
        await super()._finish_replies()
        with trio.move_on_after(LAST_WORDS):
            while self._in_hand:
                await trio.sleep(0.005)
        self._loop.give_up = lambda cause: None
        with suppress(StoreError):  # then its lease runs out
            await self._membership.call(lease.release, self._term.id, self._heir)

    # Letters.

    async def _answer_letters(self) -> None:
        membership = self._membership
        while not self._is_ending.is_set():
            if membership.standing and membership.standing.has_letters:
                with suppress(StoreError):
                    for posted in await self._take_letters():
                        self._supervisor.start("answering standbys", partial(self._answer, posted))
            await membership.heard.wait()

    async def _take_letters(self) -> list[mailbox.Posted]:
        letters = await self._membership.call(mailbox.unanswered, list(self._in_hand))
        self._in_hand.update(posted.key for posted in letters)
        return letters

    async def _answer(self, posted: mailbox.Posted) -> None:
        """If the answer cannot be stored, the letter comes again."""
        try:
            reply = Reply(await self._act_on(decode(posted.body, Letter)))
        except JobnetError as error:
            reply = reply_for(error)
        with suppress(StoreError):
            await self._membership.call(mailbox.answer, self._term.id, posted.key, encode(reply))
        self._in_hand.discard(posted.key)

    async def _act_on(self, letter: Letter) -> object:
        if letter.log:
            return await self._commands.query(letter.log, Operator(""))
        if letter.read:
            await self._catalog.read_one(letter.read)
            return None
        if letter.command and not isinstance(letter.command.command, Stop):
            return await self._commands.command(letter.command)
        input = letter.command or letter.exit or letter.report  # a standby's stop is only audited
        assert input
        return await self._loop.submit(input)

    async def _prune_tombstones(self) -> None:
        while True:
            await trio.sleep(_BETWEEN_PRUNINGS)
            with suppress(StoreError):
                while await self._membership.call(copying.prune_tombstones):
                    await trio.sleep(BETWEEN_REPORTS)
