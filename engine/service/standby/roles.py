"""Joins the database, and then serves as a standby or as the active engine, in turn."""

import logging
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

import trio

from engine.api.folders import Folders
from engine.core.history import StoreDamaged, StoreError
from engine.definitions.folder import load_settings
from engine.definitions.root_files import root_files
from engine.model.addresses import DatabaseSetting
from engine.model.errors import Refusal
from engine.model.profiles import in_words
from engine.service import state_guard, tickets
from engine.service.life import Life
from engine.service.loop import Loop
from engine.service.standby.follower import Follower
from engine.service.standby.leading import LeadingStint
from engine.service.standby.membership import Membership
from engine.service.standby.standing_by import StandbyStint
from engine.service.stint import serve_stint
from engine.store.database import open_read_only
from engine.store.postgres import lease
from engine.store.postgres.connection import Connection, Refused, Unreachable
from engine.store.postgres.lease import Term
from engine.store.postgres.site import Site
from engine.store.postgres.store import PostgresStore
from engine.store.reader import Reader

log = logging.getLogger("jobnet")


async def serve_shared(
    life: Life, setting: DatabaseSetting, state_fd: int, ready: Callable[[], None]
) -> None:
    """Until the engine stops, or its folder is swapped. Raises `Refusal` if it cannot join."""
    state_guard.require_local(life.folders.state)
    site = Site(life.folders.state, setting, life.transient)
    site.complete_state = partial(tickets.move_into, state=site.state, boot=life.boot)
    with closing(site.database):
        await trio.to_thread.run_sync(_join, site, life)
        roles = _Roles(life, Membership(site, setting), setting, state_fd, ready)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(roles.membership.run)
            await roles.take_turns()
            nursery.cancel_scope.cancel()
        if life.stopping.is_set():
            with suppress(StoreError):
                await roles.membership.call(lease.leave, site.engine)


def _join(site: Site, life: Life) -> None:
    """An outage of its own database is waited out, so that an engine can come up before that."""
    try:
        site.join(partial(_require_same_estate, life.folders, site))
        lease.enter(site.database, site.engine)
    except Unreachable as error:
        if isinstance(error, Refused) or life.transient or not site.is_familiar:
            raise


def _require_same_estate(folders: Folders, site: Site, state: Reader) -> None:
    """A new engine's files may be of any age. But another estate's have nothing in common."""
    settings = state.engine_state().last_good_settings
    if settings and settings.profile != folders.profile:
        raise Refusal(
            f"the database {site.database.name} has another estate's state: it has "
            f"{in_words(settings.profile)}, and this engine {in_words(folders.profile)}"
        )
    theirs = {jobnet.name for jobnet in state.jobnet_states()}
    groups = load_settings(folders.definitions, folders.profile).settings.groups
    own = root_files(folders.definitions, groups).by_name
    if own and theirs and theirs.isdisjoint(own):
        raise Refusal(
            f"the database {site.database.name} has another estate's state: it has jobnets such as "
            f"{min(theirs)}, and none of those in {folders.definitions}"
        )


class _Roles:
    def __init__(
        self,
        life: Life,
        membership: Membership,
        setting: DatabaseSetting,
        state_fd: int,
        ready: Callable[[], None],
    ) -> None:
        self.membership = membership
        self._life = life
        self._setting = setting
        self._state_fd = state_fd
        self._ready = ready

    @property
    def _goes_on(self) -> bool:
        return not self._life.stopping.is_set() and not self._life.is_swapped

    async def take_turns(self) -> None:
        term = None
        while self._goes_on:
            try:
                term = await self._stand_by(was_active=term is not None)
                if term:
                    await self._lead(term)
            except StoreDamaged:  # met as a stint loads the state
                log.error("the cache is damaged, and is made anew from the database")
                self.membership.site.discard_cache()

    async def _stand_by(self, was_active: bool) -> Term | None:
        stints: list[StandbyStint] = []
        with closing(self.membership.site.open()) as cache, closing(self._reader()) as reader:
            follower = Follower(reader, cache, self._life, self.membership)

            def make(nursery: trio.Nursery) -> StandbyStint:
                stints.append(
                    StandbyStint(self._life, follower, self.membership, was_active, nursery)
                )
                return stints[0]

            await serve_stint(make, self._state_fd, self._ready)
        return stints[0].term

    async def _lead(self, term: Term) -> None:
        membership = self.membership
        log.info("%s is active, in term %d", membership.name, term.number)
        commits = Connection(self._setting.address)
        with closing(membership.site.open()) as cache, closing(self._reader()) as reader:
            store = PostgresStore(cache, commits, term.id)
            identity = self._life.identity(membership.name, membership.site.engine.home)
            loop = Loop(store, reader, self._life, identity, membership)
            membership.term_id = term.id
            membership.site.has_own_commits = True
            try:
                make = partial(LeadingStint, self._life, loop, membership, term)
                await serve_stint(make, self._state_fd, self._ready)
            finally:
                commits.abandon()
                membership.term_id = ""
                membership.requests_in_doubt = loop.requests_under_way

    def _reader(self) -> Reader:
        return Reader(open_read_only(self._life.folders.state))
