"""Notices that the state has been damaged: before the engine trusts it, and while it serves.

A database that is corrupt is refused. One that is whole, but has gone back in time, is treated as a
restore, since work that it knows nothing of may have been done.
"""

import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import trio

from engine.core.history import StoreDamaged, StoreError
from engine.core.inputs import StateRestored
from engine.model.durations import HOUR
from engine.model.errors import Refusal
from engine.monitors.agent.mounts import is_on_network
from engine.plain_files import protect_database
from engine.service.supervisor import Supervisor
from engine.store.database import DATABASE, open_for_engine, open_read_only, verify
from engine.store.witness import Witness
from engine.store.writer import Store

_VERIFIED_AT_ONCE = 32 * 2**20  # a larger database is verified while the engine serves
_SHARE_OF_A_CORE = 0.0005  # for verifying
_SHORTEST_PAUSE = 5.0
_LONGEST_PAUSE = 6.0 * HOUR
_SALVAGED = f"{DATABASE}.salvaged"
_IN_USE = (DATABASE, f"{DATABASE}-wal")


def require_local(state: Path) -> None:
    if is_on_network(state):
        raise Refusal(
            f"{state} is on a network file system, where SQLite is not safe; "
            "name a local one with --state"
        )


def open_store(state: Path) -> Store:
    """Raises `Refusal` for a state that must not be served."""
    require_local(state)
    _put_salvaged_in_place(state)
    protect_database(str(state / DATABASE))
    connection = open_for_engine(state)
    try:
        if (state / DATABASE).stat().st_size <= _VERIFIED_AT_ONCE:
            verify(connection)
        return Store(connection)
    except BaseException:
        connection.close()
        raise


def lost_commits(store: Store, state: Path) -> str:
    """Says so if the database has had more commits than it has now."""
    witnessed = Witness(state).read().commits
    if store.commits >= witnessed:
        return ""
    if store.commits == 0:
        return "the state's database has been emptied or removed"
    return f"the state's database has lost its last {witnessed - store.commits} commits"


def as_restore(state: Path, damage: str) -> StateRestored:
    return StateRestored("jobnet", "", damage, next_id=Witness(state).read().next_id)


class OpenFiles:
    """Remembers the database's files, to tell whether one is removed under the engine.

    SQLite would go on writing to a file without a name, and all would be lost at the engine's end.
    """

    def __init__(self, store: Store, state: Path) -> None:
        self._store = store
        self._state = state
        self._inodes = {name: self._inode(name) for name in _IN_USE}

    def _inode(self, name: str) -> int | None:
        try:
            return os.stat(self._state / name).st_ino
        except FileNotFoundError:
            return None

    def lost(self) -> str:
        for name, inode in self._inodes.items():
            if inode is not None and self._inode(name) != inode:
                return f"{name} was removed or replaced under the engine"
        return ""

    def salvage(self) -> None:
        """Copy what the open connection still has. The next start puts it in place."""
        draft = self._state / f"{_SALVAGED}.new"
        with suppress(OSError, sqlite3.Error, StoreError):
            self._store.roll_back()
            draft.touch(0o600)
            with closing(sqlite3.connect(draft)) as copy:
                self._store.connection.backup(copy)
            draft.replace(self._state / _SALVAGED)


def _put_salvaged_in_place(state: Path) -> None:
    if (state / _SALVAGED).exists():
        for journal in ("wal", "shm"):
            (state / f"{DATABASE}-{journal}").unlink(missing_ok=True)
        (state / _SALVAGED).replace(state / DATABASE)


async def keep_verifying(state: Path, supervisor: Supervisor) -> None:
    """Damage in old history is met by no rule, and would otherwise first show in a restore.

    A small database is read every few seconds, and a large one as often as that stays cheap.
    """
    pause = _SHORTEST_PAUSE
    while True:
        await trio.sleep(pause)
        verdict = await trio.to_thread.run_sync(_verify, state, abandon_on_cancel=True)
        if verdict:
            supervisor.report("database", verdict.damage)
            pause = min(
                max(verdict.cpu_seconds / _SHARE_OF_A_CORE, _SHORTEST_PAUSE), _LONGEST_PAUSE
            )


class _Verdict(NamedTuple):
    damage: str
    cpu_seconds: float


def _verify(state: Path) -> _Verdict | None:
    """None if the database cannot be read just now, which the loop finds out for itself."""
    began = time.thread_time()
    damage = ""
    try:
        with closing(open_read_only(state)) as connection:
            verify(connection)
    except StoreDamaged as error:
        damage = str(error)
    except (StoreError, sqlite3.OperationalError):
        return None
    return _Verdict(damage, time.thread_time() - began)
