"""A state goes from SQLite to PostgreSQL and back, and the password goes nowhere with it."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from engine.api.queries import GetAudit, GetBoard, GetHealth
from engine.model.addresses import DatabaseSetting
from engine.model.commands import Rerun, Thaw
from engine.model.errors import Refusal
from engine.store.archive import back_up, restore
from engine.store.either import open_for_reading
from engine.store.postgres import copying, tables
from engine.store.postgres.cache import Cache
from engine.store.postgres.connection import Connection
from engine.store.postgres.site import Site as SharedSite
from engine.store.reader import Reader
from tests.harness import gate, until
from tests.postgres import PASSWORD
from tests.store.comparing import is_within
from tests.store.test_damage import zero_page
from tests.store.test_postgres import rows_of
from tests.store.test_upkeep import STATES

NET = f"""jobs.a.run = 'echo "a $JOBNET_GENERATION" >> ran; echo output; {gate("go")}'"""
PAY = 'jobs.transfer = { run = "true", once = true }'


def join(site, engines):
    """As an engine does when it starts."""
    shared = SharedSite(site.state, DatabaseSetting(engines.address))
    with closing(shared.database):
        shared.join(check=lambda reader: None)
    return shared


def give_state(site, version):
    site.state.mkdir(0o700)
    with closing(sqlite3.connect(site.state / "state.db")) as database:
        database.executescript((STATES / f"{version}.sql").read_text())


def files_with_the_password(site):
    files = [path for path in site.root.rglob("*") if path.is_file()]
    return [path.name for path in files if PASSWORD.encode() in path.read_bytes()]


def test_a_state_moves_at_the_first_start_with_its_running_job(engines):
    engines.write("net", NET)
    east = engines.add("east")
    east.write("_settings", "")
    target = east.serve().start("net")
    until(lambda: east.lines("ran"))
    east.stop()
    engines.settings()
    east.serve().touch("go")
    assert east.ended(target).status == "succeeded"
    assert east.lines("ran") == ["a 1"]
    assert not (east.state / "state.db").exists()
    assert len(list(east.state.glob("before-database-*/state.db"))) == 1
    east.jobnet("backup", backup := engines.root / "backup.tar.gz")
    assert PASSWORD.encode() not in gzip.decompress(backup.read_bytes())
    for query in (GetBoard(), GetHealth(metrics=True), GetAudit()):
        assert PASSWORD not in repr(east.ask(query))
    east.stop()

    west = engines.add("west")  # it has no engine, and has never had one
    assert [row["status"] for row in west.json("history")] == ["succeeded"]
    changes = west.jobnet("changes").stdout
    assert '+database = "postgresql://jobnet:***@' in changes
    assert PASSWORD not in changes
    assert west.jobnet("log", "net/a").stdout == "output\n"
    assert "net@1/a" in west.jobnet("grep", "output").stdout
    assert not west.state.exists()
    assert files_with_the_password(east) == ["_settings.toml"]
    assert PASSWORD not in str(engines.server.sql("TABLE jobnet_rows", engines.database))

    east.write("_settings", "")
    said = east.jobnet("--no-ui", code=3).stderr
    assert "the settings name no database; put the key back" in said
    assert PASSWORD not in said
    assert not (east.state / "state.db").exists()


def test_a_backup_carries_a_state_to_sqlite_and_back(engines):
    engines.write("net", NET)
    (east,) = engines.serve("east")
    east.touch("go")
    east.ended(east.start("net"))
    backup = engines.root / "backup.tar.gz"
    west = engines.add("west")
    west.jobnet("backup", backup)  # all of it comes from the database, the log too
    assert "is served by east; stop them all" in west.jobnet("restore", backup, code=3).stderr
    east.stop()

    east.write("_settings", "")
    east.jobnet("restore", backup)
    target = east.serve().start("net")
    assert east.view(f"{target}/a").reason.startswith("frozen")
    east.tell(Thaw())
    east.ended(target)
    assert east.log("net@1/a") == b"output\n"
    east.jobnet("backup", backup)
    east.stop()

    west.jobnet("restore", backup)
    assert [(view.generation, view.status) for view in west.serve().history()] == [
        (1, "succeeded"),
        (2, "succeeded"),
    ]
    assert west.log("net@1/a") == west.log("net@2/a") == b"output\n"
    assert west.start("net") == "net@3"
    assert west.view("net@3/a").reason.startswith("frozen")
    assert not (west.state / "state.db").exists()


def test_a_state_of_the_first_release_moves_and_goes_on(engines):
    east = engines.add("east")
    give_state(east, version=1)
    east.serve()
    recorded = json.loads((STATES / "1.json").read_text())
    assert is_within(recorded["flow@1"], east.json("status", "flow@1"))
    assert east.ended(east.tell(Rerun(target="flow@1")).target).status == "warning"


def test_a_state_that_has_gone_on_in_sqlite_is_not_given_up_for_the_one_it_left(engines):
    backup = engines.root / "backup.tar.gz"
    east = engines.add("east")
    give_state(east, version=2)
    join(east, engines)
    back_up(east.state, backup, address=engines.address)
    restore(backup, east.state, "ann", note="")
    with pytest.raises(Refusal, match="has a state of its own"):
        join(east, engines)
    assert (east.state / "state.db").exists()
    assert not (east.state / "cache.db").exists()


def test_a_move_that_was_cut_short_is_finished_by_the_next_start(engines):
    east = engines.add("east")
    give_state(east, version=1)
    shared = SharedSite(east.state, DatabaseSetting(engines.address))
    with closing(shared.database):
        shared.find_or_found()
    join(east, engines)
    assert not (east.state / "state.db").exists()


def test_a_restore_from_sqlite_heeds_the_state_that_the_database_has(engines, site):
    setting = DatabaseSetting(engines.address)
    backup = engines.root / "backup.tar.gz"
    engines.write("flow", PAY)
    (east,) = engines.serve("east")
    east.ended(east.start("flow"))
    east.stop()

    site.jobnet("run", site.write("stranger", PAY))
    back_up(site.state, backup)
    with pytest.raises(Refusal, match="has another estate's state, with jobnets such as flow"):
        restore(backup, site.state, "ann", note="", setting=setting)

    west = engines.add("west")
    give_state(west, version=1)
    back_up(west.state, backup)
    aside = restore(backup, west.state, "ann", note="", setting=setting)
    assert (aside / "state.db").exists() and (aside / "from-database.db").exists()
    with closing(Reader(open_for_reading(west.state, engines.address))) as restored:
        assert {spent.unit for spent in restored.all_spent()} >= {"transfer"}
        assert restored.jobnet_state("orders")


def damage_cache(site, table="jobnets"):
    """Returns the rows that it had."""
    cache = site.state / "cache.db"
    with closing(sqlite3.connect(cache)) as connection:
        rows = rows_of(connection)
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        (size,) = connection.execute("PRAGMA page_size").fetchone()
        found = connection.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", (table,))
        (number,) = found.fetchone()
    zero_page(cache, number, size)
    return rows


def test_a_damaged_cache_hinders_no_backup_and_is_made_anew(engines):
    east = engines.add("east")
    give_state(east, version=2)
    join(east, engines)
    whole = damage_cache(east)
    back_up(east.state, engines.root / "backup.tar.gz", address=engines.address)
    assert not join(east, engines).has_own_commits
    with closing(sqlite3.connect(east.state / "cache.db")) as connection:
        assert rows_of(connection) == whole


def test_an_engine_that_meets_damage_as_its_role_changes_makes_its_cache_anew(engines):
    engines.write("net", PAY)
    (east,) = engines.serve("east")
    east.ended(east.start("net"))
    damage_cache(east)
    engines.server.sql("UPDATE jobnet_head SET is_held = false", engines.database)
    until(lambda: east.engine_log().count("east is active") == 2, east.engine_log)
    assert "the cache is damaged" in east.engine_log()
    with pytest.raises(Refusal, match="once"):
        east.start("net")


def test_a_query_that_meets_a_damaged_cache_advises_a_restart(engines):
    engines.write("net", PAY)
    (east,) = engines.serve("east")
    east.ended(east.start("net"))
    damage_cache(east, table="audit")
    with pytest.raises(Refusal, match="restart the engine"):
        east.ask(GetAudit())


def test_a_state_of_an_older_format_is_migrated_in_the_database(engines):
    """No release has left format 1 there, but each later format will come this way."""
    with (
        closing(sqlite3.connect(":memory:")) as old,
        closing(Connection(engines.address)) as database,
    ):
        old.executescript((STATES / "1.sql").read_text())
        with database.transaction():
            tables.make(database, "estate")
            copying.replace_all(database, Cache(old), is_restore=False)
    east = engines.add("east")
    east.state.mkdir(0o700)
    join(east, engines)
    assert engines.server.sql("SELECT format FROM jobnet_head", engines.database) == [(2,)]
    recorded = json.loads((STATES / "1.json").read_text())
    assert is_within(recorded["flow@1"], east.json("status", "flow@1"))
