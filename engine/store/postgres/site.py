"""One state folder together with its database: joining it, and keeping the cache in step.

An engine, a restore or a backup that is given a database finds one of these:

- It has this folder's estate, or the folder is new: the cache catches up.
- It is empty: the estate is *founded* there, from a SQLite state if the folder has one. If it had
  been there before, the cache is all that is left of it, and is treated as a backup.
- It has gone back in time: the cache is made anew, and the old one is kept as `REPLACED` until what
  it knows to be done has been entered.
- It is another estate's: that is refused.
"""

import os
import socket
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import replace

from engine.core.changes import Changes, UnitKey
from engine.core.history import StoreDamaged, StoreError
from engine.model.addresses import DatabaseSetting
from engine.model.errors import Refusal
from engine.plain_files import protect_database
from engine.store import migrations
from engine.store.database import CACHE, DATABASE, open_cache, open_for_engine, refusing, verify
from engine.store.home import Home, read_home, write_home
from engine.store.log_files import remove_logs
from engine.store.postgres import copying, lease, logs, tables
from engine.store.postgres.cache import Cache
from engine.store.postgres.connection import Connection, Unreachable
from engine.store.postgres.lease import Candidate
from engine.store.reader import Reader
from engine.store.witness import WITNESS, Witness
from engine.store.writer import ESTATE, Store

REPLACED = "cache.replaced"
GONE_BACK = "the database has gone back in time"


class Site:
    def __init__(self, state: Path, setting: DatabaseSetting, is_transient: bool = False) -> None:
        self.state = state
        self.database = Connection(setting.address)
        self.home = read_home(state)
        self._id = self.home.id if self.home else os.urandom(8).hex()
        # A copy of the folder has the same file, but not the claims that are made from then on.
        home = f"{self._id}-{state.stat().st_ino}"
        name = setting.host_name or socket.gethostname()
        self.engine = Candidate(name, home, setting.lease, is_transient, os.urandom(8).hex())
        # Whether the cache has all that this engine has ever committed, unlike one that is new.
        self.has_own_commits = (state / CACHE).exists()
        # Adds to a state in SQLite, as it moves into the database, what is kept in files beside it.
        self.complete_state: Callable[[Store], None] = lambda store: None
        protect_database(str(state / CACHE))

    @property
    def is_familiar(self) -> bool:
        """Whether this folder has served this very address, so that it is probably just down."""
        is_same = self.home is not None and self.home.address == self.database.name
        return is_same and (self.state / CACHE).exists()

    def join(self, check: Callable[[Reader], None]) -> None:
        """Be ready to serve. `check` may refuse an estate that this folder is new to."""
        self._discard_cache_if_damaged()
        head = self.find_or_found()
        if head.format < len(migrations.MIGRATIONS):
            self._migrate(head.format)
        self._require_no_other_history(head)
        try:
            with closing(self.open()) as cache:
                self.catch_up(cache)
                cache.commit()
                if self.home is None:
                    check(Reader(cache.connection))
        except Refusal:
            if self.home is None:
                self.discard_cache()
            raise
        self.remember(head.estate)

    def find_or_found(self) -> tables.Head:
        tables.require_writable(self.database)
        head = tables.read_head(self.database) or self._found()
        self.require_own_estate(head)
        return head

    def require_own_estate(self, head: tables.Head) -> None:
        if self.home and self.home.estate != head.estate:
            raise Refusal(
                f"the database {self.database.name} has another estate than the one that "
                f"{self.state} has served in {self.home.address}; check `database`. "
                "To serve that other estate, give a new --state"
            )

    def remember(self, estate: str) -> None:
        """From now on the folder has no state of its own, so one in SQLite is set aside."""
        home = Home(self._id, estate, self.database.name)
        with refusing(f"cannot write in {self.state}"):
            if home != self.home:
                write_home(self.state, home)
                self.home = home
            if own := [*self.state.glob(f"{DATABASE}*"), *self.state.glob(WITNESS)]:
                aside = Path(tempfile.mkdtemp(dir=self.state, prefix="before-database-"))
                for path in own:
                    path.rename(aside / path.name)

    # The cache.

    def open(self) -> Cache:
        """A cache that cannot be opened, or is of another format, is simply made anew."""
        with suppress(StoreDamaged):
            return Cache(open_cache(self.state))
        self.discard_cache()
        return Cache(open_cache(self.state))

    def _discard_cache_if_damaged(self) -> None:
        """This reads all of it, so it is done as an engine starts, and not at a take-over."""
        if not (self.state / CACHE).exists():
            return
        try:
            with closing(open_cache(self.state)) as connection:
                verify(connection)
        except StoreDamaged:
            self.discard_cache()

    def discard_cache(self) -> None:
        for path in self.state.glob(f"{CACHE}*"):
            path.unlink()
        self.has_own_commits = False

    def catch_up(self, cache: Cache) -> copying.Pulled:
        """Unless this raises, the caller commits the cache.

        The logs of pruned generations go first, since nothing tells of those a second time.
        """
        try:
            pulled = self._pull(cache)
            remove_logs(self.state, pulled.pruned)
        except BaseException:
            cache.connection.rollback()
            raise
        return pulled

    def _pull(self, cache: Cache) -> copying.Pulled:
        try:
            return copying.pull(self.database, cache)
        except copying.GoneBack:
            cache.connection.rollback()
            self._keep_as_replaced(cache)
            return copying.pull(self.database, cache, anew=True)

    def _keep_as_replaced(self, cache: Cache) -> None:
        """If the database has gone back twice, the first loss is the one that nobody else knows."""
        if (self.state / REPLACED).exists():
            return
        draft = self.state / f"{REPLACED}.new"
        try:
            draft.unlink(missing_ok=True)
            draft.touch(0o600)
            with closing(sqlite3.connect(draft)) as copy:
                cache.connection.backup(copy)
            draft.replace(self.state / REPLACED)
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"{GONE_BACK}, and the cache cannot be kept: {error}") from None

    def replaced(self) -> Cache | None:
        """The cache from before the database went back in time, if that is not dealt with yet."""
        path = self.state / REPLACED
        return Cache(sqlite3.connect(path, isolation_level=None)) if path.exists() else None

    def forget_replaced(self) -> None:
        for path in self.state.glob(f"{REPLACED}*"):
            path.unlink()

    # Founding.

    def _found(self) -> tables.Head:
        if self.home and not (self.state / CACHE).exists():
            raise Refusal(
                f"the database {self.database.name} is empty, and {self.state} has served an "
                "estate before; put that back with `jobnet restore`, or give a new --state"
            )
        with closing(self._own_state()) as source:
            estate = self.home.estate if self.home else estate_of(source.connection)
            self.put_in_place(source, estate, may_replace=False, with_logs_of=self.state)
        head = tables.read_head(self.database)
        if head is None:
            raise Unreachable(f"the tables in {self.database.name} have gone as they were made")
        return head

    def _own_state(self) -> Cache:
        """A private copy of all that this folder knows. Its running jobs belong to this folder."""
        copy = sqlite3.connect("", isolation_level=None)
        if self.home:
            with closing(self.open()) as cache:
                cache.connection.backup(copy)
        elif (self.state / DATABASE).exists():
            with closing(open_for_engine(self.state)) as connection:
                verify(connection)
                if Store(connection).commits < Witness(self.state).read().commits:
                    raise Refusal(
                        "the state in SQLite has lost its last commits; start the engine once "
                        "without `database`, which makes it safe"
                    )
                estate_of(connection)
                connection.backup(copy)
        migrations.migrate(copy)
        self.claim_running_jobs(Store(copy))
        if not self.home:
            self.complete_state(Store(copy))
        return Cache(copy)

    def claim_running_jobs(self, store: Store) -> None:
        """Those of a state in SQLite name no machine, since they were all this one's."""
        changes = Changes()
        for generation_id in store.active():
            for unit, state in store.units(generation_id).items():
                process = state.attempts.process
                if process and not process.hosts and not process.home:
                    owner = {"engine": self.engine.name, "home": self.engine.home}
                    state.attempts.process = replace(process, **owner)
                    changes.units[UnitKey(generation_id, unit)] = state
        store.write(changes)
        store.commit()

    def put_in_place(
        self, source: Cache, estate: str, may_replace: bool, with_logs_of: Path
    ) -> None:
        """Make a state the database's, with a folder's logs. It is one transaction."""
        source.connection.execute("REPLACE INTO marks VALUES (?, ?)", (ESTATE, estate))
        with self.database.transaction():
            if not tables.make(self.database, estate):
                if not may_replace:
                    return  # another engine has just founded it
                self._require_no_engine("stop them all first")
            copying.replace_all(self.database, source, is_restore=may_replace)
            if self.home and not may_replace:
                lease.raise_doubt(self.database, "the database had been emptied")
            logs.share_all(self.database, with_logs_of, self.engine)

    def _require_no_engine(self, advice: str) -> None:
        self.database.ask("SELECT FROM jobnet_head FOR UPDATE")
        if names := lease.live_names(self.database):
            raise Refusal(f"{self.database.name} is served by {', '.join(names)}; {advice}")

    def _require_no_other_history(self, head: tables.Head) -> None:
        """A state in SQLite is set aside only if it has no history, or has moved into the database.

        One that has come back from there has the same estate, but has counted more commits since.
        """
        if not (self.state / DATABASE).exists():
            return
        with closing(open_for_engine(self.state)) as connection:
            own = Store(connection)
            is_same_estate = own.setting(ESTATE) == head.estate
            has_moved = is_same_estate and own.commits <= copying.commits_in_sqlite(self.database)
            if not has_moved and own.newest("", 1):
                raise Refusal(
                    f"{self.state} has a state of its own, and {self.database.name} has another. "
                    "To be a standby of that one, give a new --state. To replace it, "
                    "`jobnet backup` and then `jobnet restore`"
                )

    def _migrate(self, older_format: int) -> None:
        """SQLite's migrations are made on a copy, which then takes the state's place."""
        with closing(sqlite3.connect("", isolation_level=None)) as copy:
            migrations.migrate(copy, up_to=older_format)
            with self.database.transaction():
                self._require_no_engine("stop those before this newer release starts")
                copying.pull(self.database, Cache(copy))
                copy.execute("COMMIT")
                migrations.migrate(copy)
                copying.replace_all(self.database, Cache(copy), is_restore=False)


def estate_of(state: sqlite3.Connection) -> str:
    """The id that a state has in PostgreSQL, or will have. A backup carries it along."""
    state.execute("INSERT OR IGNORE INTO marks VALUES (?, ?)", (ESTATE, os.urandom(8).hex()))
    return str(Reader(state).setting(ESTATE))


def present_state(database: Connection, state: Path, copy: sqlite3.Connection) -> None:
    """Fill an empty connection with the database's state. The folder's cache only saves time."""
    head = tables.read_head(database)
    if head is None and read_home(state):
        raise Refusal(f"the database {database.name} is empty; start this machine's engine")
    if head is None:
        migrations.migrate(copy)
        return
    with (
        suppress(sqlite3.Error, StoreError),
        closing(sqlite3.connect(_cache_to_read(state), uri=True)) as own,
    ):
        if migrations.version_of(own) == head.format:
            verify(own)
            own.backup(copy)
    migrations.migrate(copy, up_to=head.format)
    cache = Cache(copy)
    try:
        copying.pull(database, cache, anew=cache.position().estate != head.estate)
    except copying.GoneBack:
        raise Refusal(f"{GONE_BACK}; start this machine's engine, which makes it safe") from None
    copy.execute("COMMIT")
    cache.make_standalone()
    migrations.migrate(copy)


def _cache_to_read(state: Path) -> str:
    return f"{(state / CACHE).as_uri()}?mode=ro"
