"""The stint of a standby. It ends when the standby has begun a term of its own."""

import logging
from contextlib import closing, suppress
from typing import Any

import msgspec
import trio

from engine.api.queries import GetLog, Query
from engine.api.views import LogChunk
from engine.core.history import StoreError
from engine.core.inputs import CommandGiven
from engine.core.problems import ENGINE
from engine.model.codec import encode
from engine.model.commands import CommandResult, Operator, Reload, Start, Stop
from engine.model.effects import Effect, KillJob, Launch
from engine.model.errors import Refusal
from engine.model.problems import Topic
from engine.service.guarded_catalog import GuardedCatalog
from engine.service.life import Life
from engine.service.pace import elapsed
from engine.service.query_worker import QueryWorker
from engine.service.request_handler import RequestHandler
from engine.service.standby.follower import Follower
from engine.service.standby.letters import Letter
from engine.service.standby.membership import Membership, in_thread
from engine.service.stint import LAST_WORDS, Stint
from engine.store.postgres import lease
from engine.store.postgres.lease import Standing, Term
from engine.store.postgres.site import GONE_BACK
from engine.store.reader import Reader

log = logging.getLogger("jobnet")

_BETWEEN_JOINS = 2.0
_UNCONFIRMED = "the database has been promoted or reloaded, and may lack {engine}'s last commits"


class StandbyStint(Stint):
    """`was_active` says that the others cannot be relied on to tell of an outage."""

    def __init__(
        self,
        life: Life,
        follower: Follower,
        membership: Membership,
        was_active: bool,
        nursery: trio.Nursery,
    ) -> None:
        super().__init__(life, follower, nursery)
        self.term: Term | None = None
        self._follower = follower
        self._membership = membership
        self._must_tell_of_outage = was_active
        self._began = elapsed()
        self._moved_since: float | None = None
        self._next_join = 0.0
        self._obstacle = ""  # why the last look failed
        self._has_swept = False
        self._catalog = GuardedCatalog(
            follower, self._supervisor, self._notifier, self._follow_folder, may_go_live=False
        )
        self._requests = _StandbyRequests(follower, self._catalog, self._queries, life)

    def _perform(self, effect: Effect) -> None:
        if isinstance(effect, Launch):
            self._jobs.launch(effect)
        elif isinstance(effect, KillJob):
            self._jobs.kill(effect)

    def _start_tasks(self) -> None:
        start = self._supervisor.start
        start("standing by", self._stand_by)
        start("asking the active engine", self._follower.sender.collect_answers)
        start("asking the active engine", self._follower.keep_passing_on)
        start("copying logs", self._membership.keep_fetching_logs)

    async def _stand_by(self) -> None:
        membership = self._membership
        is_outage_known = bool(membership.trouble)  # the next report may take seconds to fail
        while self.term is None:
            if not is_outage_known:
                await membership.heard.wait()
            is_outage_known = False
            if membership.standing and not membership.reported_since(self._began):
                continue  # that is from before the last stint ended
            try:
                await self._look()
                self._obstacle = ""
            except Refusal as error:
                self._obstacle = str(error)
            self._note_obstacle()
            if self.term is None and not self._has_started.is_set():
                self._has_started.set()
                self._supervisor.start("reading the files", self._catalog.run)
        self._cut_short()

    def _note_obstacle(self) -> None:
        follower = self._follower
        trouble = ""
        if self._obstacle:
            trouble = f"{self._obstacle}; nothing starts here until that is over"
        self._membership.is_ready = not trouble
        was_standing_by = self._has_started.is_set() and not follower.stall_cause
        if trouble and not follower.stall_cause:
            log.error("%s", trouble)
        elif not (trouble or self.term or was_standing_by):
            log.info("%s is a standby", self._membership.name)
        follower.stall(trouble)
        has_lasted = elapsed() > self._began + self._membership.site.engine.lease
        if self._must_tell_of_outage and (has_lasted or not trouble):
            self._must_tell_of_outage = False
            if trouble:
                follower.tell_of_stall()

    async def _look(self) -> None:
        """Follow the database, and begin a term if that is due. Raises `Refusal`."""
        membership = self._membership
        standing = membership.standing
        if standing is None or not standing.is_known:
            await self._join_again(standing)
            return
        position = self._follower.position
        try:
            if not position or (position.term_id, position.commits) != standing.position:
                await self._follower.follow()
        except StoreError:
            await self._let_another_go_on(standing)
            raise
        doubt = await self._own_doubt()
        self._follower.trust_cache(not (doubt or standing.has_moved or standing.is_in_doubt))
        if not self._has_swept:
            self._has_swept = True
            self._jobs.sweep()
        if not self._is_ending.is_set():
            await self._take_over_if_due(standing, doubt)

    async def _let_another_go_on(self, standing: Standing) -> None:
        """Its last term may still be held, and does not run out while this engine reports."""
        if standing.is_held and standing.holder == self._membership.name:
            await self._membership.call(lease.release, standing.term_id)

    async def _join_again(self, standing: Standing | None) -> None:
        """The database may have been emptied, or have gone back to before this engine came."""
        membership = self._membership
        site = membership.site
        if standing is None and not membership.lacks_tables:
            raise Refusal(membership.trouble)
        if elapsed() < self._next_join:
            raise Refusal(self._obstacle or membership.trouble)
        self._next_join = elapsed() + _BETWEEN_JOINS
        await trio.to_thread.run_sync(site.find_or_found)
        await membership.call(lease.enter, site.engine)
        self._next_join = 0.0

    async def _take_over_if_due(self, standing: Standing, doubt: str) -> None:
        membership = self._membership
        if not (standing.has_moved and standing.is_free):
            self._moved_since = None
        if not doubt and not (standing.is_free and self._may_lead(standing)):
            await self._let_another_go_on(standing)
            return
        # Only the engine that was active can tell whether all its commits are there.
        can_vouch = standing.holder == membership.name and membership.site.has_own_commits
        if not doubt and standing.has_moved and not can_vouch:
            self._moved_since = self._moved_since or elapsed()
            if elapsed() < self._moved_since + membership.site.engine.lease:
                return
            doubt = _UNCONFIRMED.format(engine=standing.holder)
        term = await membership.call(lease.take, membership.site.engine, standing, doubt)
        if term is None:
            return
        await self._follower.follow()  # the last commits of the term before
        if term.doubt or not await self._own_doubt():  # or it takes another term, with that doubt
            self.term = term

    def _may_lead(self, standing: Standing) -> bool:
        lasting = (peer for peer in standing.peers if peer.is_ready and not peer.is_transient)
        return not self._life.transient or not any(lasting)

    async def _own_doubt(self) -> str:
        """Whether this engine has seen commits that are lost, and that may still matter."""
        site = self._membership.site
        replaced = site.replaced()
        if replaced is None:
            return ""
        with closing(replaced):
            last_seen = replaced.position().time
            spent = Reader(replaced.connection).all_spent()
        was_made_safe = await self._membership.call(lease.last_restore) > last_seen
        problems = self._follower.reader.standalone_problems()
        is_frozen = any(each.topic is Topic.RESTORE and each.jobnet == ENGINE for each in problems)
        # An operator who has thawed the estate has looked at all that it showed, and gone on.
        known = set(map(encode, self._follower.reader.all_spent()))
        knows_of_more_once_jobs = not known.issuperset(map(encode, spent))
        if was_made_safe and not is_frozen and not knows_of_more_once_jobs:
            await in_thread(site.forget_replaced)
            return ""
        return GONE_BACK


class _StandbyRequests(RequestHandler):
    def __init__(
        self, follower: Follower, catalog: GuardedCatalog, queries: QueryWorker, life: Life
    ) -> None:
        super().__init__(follower, queries, life.stop)
        self._follower = follower
        self._catalog = catalog

    async def query(self, query: Query[Any], operator: Operator) -> Any:
        answer = await super().query(query, operator)
        if isinstance(query, GetLog) and (answer.growing or query.offset > answer.size):
            return await self._with_more_of(query, answer)
        return answer

    async def _with_more_of(self, query: GetLog, own: LogChunk) -> LogChunk:
        """The active engine may have more: of a log that grows, or of one that was cut to share."""
        there = msgspec.structs.replace(query, target=own.target, attempt=own.attempt)
        with trio.move_on_after(LAST_WORDS), suppress(Refusal):
            theirs = msgspec.convert(await self._follower.ask(Letter(log=there)), LogChunk)
            if theirs.size > own.size:
                return theirs
        return own

    async def command(self, given: CommandGiven) -> CommandResult:
        if isinstance(given.command, Stop):
            with trio.move_on_after(LAST_WORDS), suppress(Refusal):
                await self._submit(given)  # for the audit trail
            return self._stop_for(given)
        if isinstance(given.command, Start) and given.command.fresh:
            if earlier := self._follower.reader.result_of(given.request_id):
                return earlier
            await self._check_file(given.command.jobnet)
        result = await self._submit(given)
        if isinstance(given.command, Reload):
            warning = "those were the active engine's files, and not this standby's"
            return msgspec.structs.replace(result, warning=warning)
        return result

    async def _check_file(self, name: str) -> None:
        """`jobnet run` means this machine's file, and the active engine can only run its own."""
        await self._catalog.read_one(name)
        if self._catalog.differs(name):  # it may have the same edit, and not have read it yet
            await self._follower.ask(Letter(read=name))
            await self._follower.follow()
        self._catalog.check_runnable(name)
