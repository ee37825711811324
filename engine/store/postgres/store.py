"""The store of the active engine: it reads and writes its cache, and commits in PostgreSQL."""

import os
import time
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from engine.core.history import StoreError
from engine.model.codec import encode
from engine.store.postgres.cache import Cache
from engine.store.postgres.connection import PATIENCE, Connection, Unreachable, patience_for
from engine.store.writer import Store

_COMMIT = "SELECT jobnet_commit(%(term)s, %(number)s, %(id)s, %(rows)s)"
_BEFORE_ANOTHER_TRY = 0.05


class Deposed(StoreError):
    """This engine's term is over, so it has committed nothing."""


class PostgresStore(Store):
    """The cache must be up to date, in a term of this engine's. After any `StoreError` in a commit,
    whether that has happened is not known, so the engine must give up this store and its term.
    """

    def __init__(self, cache: Cache, database: Connection, term_id: str) -> None:
        super().__init__(cache.connection)
        self._cache = cache
        self._database = database
        self._term_id = term_id
        self._position = cache.position()
        self._is_sent = False
        cache.note_changes()

    def sending(self) -> Callable[[], None] | None:
        if self._is_sent or not self.connection.in_transaction:
            return None
        self._is_sent = True
        rows = self._cache.take_changes()
        if not rows:
            return None
        self._position = replace(
            self._position, commits=self._position.commits + 1, time=time.time()
        )
        self._cache.set_position(self._position)
        return partial(self._send, self._position.commits, encode(rows))

    def _send(self, number: int, rows: str) -> None:
        """An answer may be lost, so it is sent again. By its id it counts once."""
        values = {"term": self._term_id, "number": number, "id": os.urandom(8).hex(), "rows": rows}
        give_up = time.monotonic() + PATIENCE
        while True:
            try:
                ((is_stored,),) = self._database.ask(_COMMIT, values, patience_for(len(rows)))
                break
            except Unreachable:
                if time.monotonic() > give_up:
                    raise
                time.sleep(_BEFORE_ANOTHER_TRY)
        if not is_stored:
            raise Deposed("another engine has taken over, or the database has gone back in time")

    def commit(self) -> None:
        if send := self.sending():
            send()
        if self.connection.in_transaction:
            self._rows("COMMIT")
        self._is_sent = False

    def roll_back(self) -> None:
        super().roll_back()
        self._cache.forget_changes()
        self._position = self._cache.position()
        self._is_sent = False
