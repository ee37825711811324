"""The store on PostgreSQL: it commits what SQLite would hold, and a successor reads just that."""

from contextlib import closing

import pytest

from engine.model.commands import Rename
from engine.store.database import in_memory
from engine.store.postgres import copying, lease, tables
from engine.store.postgres.cache import Cache
from engine.store.postgres.connection import Connection
from engine.store.postgres.store import Deposed, PostgresStore
from tests.core.year.year import Year
from tests.sim import Sim

ENGINE = lease.Candidate("east", "home", lease=60, is_transient=False, instance="only")
SEED = 3
DAYS = 45
WITNESSED = ("marks", '["commits"]')  # only a state in SQLite counts its commits there


@pytest.fixture
def database(engines):
    with closing(Connection(engines.address)) as database:
        with database.transaction():
            tables.make(database, "estate")
        lease.enter(database, ENGINE)
        yield database


def rows_of(connection):
    return {(row.name, row.key): row.body for row in Cache(connection).all_rows()}


def follow(database, cache):
    copying.pull(database, cache)
    cache.commit()
    return cache


def take_over(database):
    """The store of a new term, on a cache that has nothing but what the server gives it."""
    term = lease.take(database, ENGINE, lease.report(database, ENGINE, is_ready=True))
    return PostgresStore(follow(database, Cache(in_memory())), database, term.id)


class OnPostgres:
    """Makes each start of a simulated engine a take-over, and checks that it loses no row."""

    def __init__(self, database, *arguments):
        self.database = database
        self.standby = Cache(in_memory())  # it only ever catches up
        super().__init__(*arguments)

    def restart(self, *arguments, **options):
        committed = rows_of(self.store.connection)
        if not isinstance(self.store, PostgresStore):  # it is new, or has been restored
            with self.database.transaction():
                copying.replace_all(self.database, Cache(self.store.connection), is_restore=True)
        self.store = take_over(self.database)
        assert rows_of(self.store.connection) == committed
        assert rows_of(follow(self.database, self.standby).connection) == committed
        super().restart(*arguments, **options)


class SharedSim(OnPostgres, Sim):
    pass


class SharedYear(OnPostgres, Year):
    pass


def test_weeks_of_troubles_leave_the_same_rows_in_either_store(tmp_path, database):
    alone = Year(tmp_path, SEED).live(DAYS)
    for file in tmp_path.iterdir():  # both must have one folder, since its path is in the state
        file.unlink()
    shared = SharedYear(database, tmp_path, SEED).live(DAYS)
    assert shared.launched == alone.launched
    on_server = rows_of(take_over(database).connection)
    in_sqlite = rows_of(alone.store.connection)
    del on_server[WITNESSED], in_sqlite[WITNESSED]
    assert on_server == in_sqlite
    assert all(shared.counts[kind] for kind in ("launches", "outages", "restores"))


def test_any_text_comes_back_as_it_was_though_the_copy_takes_many_pages(
    tmp_path, database, monkeypatch
):
    monkeypatch.setattr(copying, "_PAGE", 2)
    text = '給与 🧾 it\'s "50%s" %(rows)s \\u0000 \\ $$ \udcff'
    sim = SharedSim(database, tmp_path)
    sim.define("net", 'params.TEXT = ""\njobs.a.run = "true"')
    sim.start("net", TEXT=text)
    sim.restart()
    assert sim.view("net@1").params == {"TEXT": text}


def test_a_store_whose_term_is_over_commits_nothing(tmp_path, database):
    sim = SharedSim(database, tmp_path).define("net", 'jobs.a.run = "true"')
    before = rows_of(take_over(database).connection)
    with pytest.raises(Deposed):
        sim.start("net")
    assert rows_of(take_over(database).connection) == before
    assert sim.launched == []


def test_a_cache_that_has_missed_pruned_deletions_is_made_anew(tmp_path, database):
    sim = SharedSim(database, tmp_path).define("net", 'jobs.a.run = "true"')
    sim.restart()
    sim.do(Rename("net", "other"))
    aging = "UPDATE jobnet_rows SET deleted = deleted - interval '8 days' RETURNING deleted"
    assert any(deleted for (deleted,) in database.ask(aging))
    copying.prune_tombstones(database)
    assert database.ask("SELECT name FROM jobnet_rows WHERE deleted IS NOT NULL") == []
    assert rows_of(follow(database, sim.standby).connection) == rows_of(sim.store.connection)
