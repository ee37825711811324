"""Serves a state that lives in SQLite, in the state folder, where no other engine can have it."""

import logging
from collections.abc import Callable
from contextlib import closing
from functools import partial

import trio

from engine.service import state_guard
from engine.service.life import Life
from engine.service.loop import Loop
from engine.service.sharing import Sharing
from engine.service.stint import ActiveStint, serve_stint
from engine.store.home import refuse_if_shared
from engine.store.witness import Witness

log = logging.getLogger("jobnet")

_LOOK_EVERY = 1.0


async def serve_alone(life: Life, state_fd: int, ready: Callable[[], None]) -> None:
    """For one stint."""
    state = life.folders.state
    refuse_if_shared(state)
    store = state_guard.open_store(state)
    with closing(store.connection), closing(Witness(state)) as witness:
        life.damage = life.damage or state_guard.lost_commits(store, state)
        loop = Loop(store, store, life, life.identity(), Sharing(state))
        # While it is damaged the witness keeps its count, so that the next engine would notice too.
        loop.witness = None if life.damage else witness
        await serve_stint(partial(_AloneStint, life, loop, witness), state_fd, ready)


class _AloneStint(ActiveStint):
    def __init__(self, life: Life, loop: Loop, witness: Witness, nursery: trio.Nursery) -> None:
        super().__init__(life, loop, nursery)
        self._witness = witness
        self._open_files = state_guard.OpenFiles(loop.store, loop.folders.state)

    async def _make_safe(self) -> None:
        if self._life.damage:
            await self._loop.submit(state_guard.as_restore(self._folders.state, self._life.damage))
            self._life.damage = ""
            self._loop.witness = self._witness
            self._loop.bear_witness()

    def _start_later_tasks(self) -> None:
        start = self._supervisor.start
        start("guarding the state", self._guard_open_files)
        if self._loop.triggers:
            verify = partial(state_guard.keep_verifying, self._folders.state, self._supervisor)
            start("verifying", verify)

    async def _guard_open_files(self) -> None:
        while not (damage := self._open_files.lost()):
            await trio.sleep(_LOOK_EVERY)
        log.error("%s", damage)
        self._open_files.salvage()
        self._life.damage = damage
        self._cut_short()

    async def _finish_replies(self) -> None:
        await super()._finish_replies()
        if self._open_files.lost():
            self._open_files.salvage()
