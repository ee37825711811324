"""A state that is damaged, or has gone back in time, is noticed, and repeats no work."""

import os
import sqlite3
import tarfile
import time
from contextlib import closing, suppress
from datetime import UTC, datetime

import pytest

from engine.model.commands import Skip, Thaw
from engine.model.durations import HOUR
from engine.model.errors import Refusal
from engine.service.state_guard import lost_commits, open_store
from engine.store.archive import back_up
from tests.harness import Site, until
from tests.rigged import Rig

INBOX = """
    start.events.file = { wait_file = { path = "*.csv", settle = "0s" }, pass.FILE = "name" }
    jobs.book.run = 'echo "$FILE" >> booked'
    """
_IN_THE_FIRST_FRAME = 200  # past the headers of the journal and of the frame


def flip_a_byte(file):
    with file.open("r+b") as stream:
        stream.seek(_IN_THE_FIRST_FRAME)
        (byte,) = stream.read(1)
        stream.seek(_IN_THE_FIRST_FRAME)
        stream.write(bytes([byte ^ 0xFF]))


def empty(file):
    os.truncate(file, 0)


def zero_page(database, number, size):
    with database.open("r+b") as stream:
        stream.seek((number - 1) * size)
        stream.write(bytes(size))


def book_a_file(site):
    """Leaves an engine running. Only the journal knows that the file has been booked."""
    site.write("inbox", INBOX)
    site.serve().stop()
    site.serve().touch("1.csv")
    until(lambda: site.ended("inbox@2"))


def assert_treated_as_a_restore(site):
    until(lambda: "treated as a restore" in "".join(site.faults()), site.faults)
    site.tell(Thaw())


def assert_only_a_new_file_is_booked(site):
    site.touch("2.csv")
    until(lambda: "2.csv" in site.lines("booked"), lambda: site.history("inbox"))
    assert site.lines("booked") == ["1.csv", "2.csv"]


@pytest.mark.parametrize(
    ("damage", "name"),
    [
        (flip_a_byte, "state.db-wal"),
        (os.unlink, "state.db-wal"),
        (empty, "state.db"),
        (os.unlink, "state.db"),
    ],
)
def test_commits_that_are_lost_after_a_kill_are_missed(site, damage, name):
    book_a_file(site)
    site.crash()
    damage(site.state / name)
    with pytest.raises(Refusal):
        back_up(site.state, site.root / "backup")
    assert not (site.root / "backup").exists()
    assert_treated_as_a_restore(site.serve())
    (held,) = until(site.problems)
    assert held.jobnet == "inbox" and "may have run" in held.reason
    site.tell(Skip(target=held.target))
    assert_only_a_new_file_is_booked(site.restart())


@pytest.mark.parametrize("name", ["state.db", "state.db-wal"])
def test_a_file_that_is_removed_under_the_engine_loses_nothing(site, name):
    book_a_file(site)
    (site.state / name).unlink()
    assert_treated_as_a_restore(site)
    assert_only_a_new_file_is_booked(site)
    assert site.restart().view("inbox@2").status == "succeeded"


@pytest.mark.parametrize("name", ["state.db", "state.db-wal"])
def test_a_file_that_is_emptied_under_the_engine_is_noticed(site, name):
    book_a_file(site)
    empty(site.state / name)
    until(lambda: "is damaged" in site.jobnet("health", code=None).stdout)
    site.stop()
    with suppress(Refusal):
        assert lost_commits(open_store(site.state), site.state)
    assert site.lines("booked") == ["1.csv"]


def pages_in_use(database):
    """Their size, and their numbers."""
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("VACUUM")
        (size,) = connection.execute("PRAGMA page_size").fetchone()
    return size, range(1, database.stat().st_size // size + 1)


def test_whichever_page_is_zeroed_the_state_is_refused_and_no_backup_is_made(site):
    site.jobnet("run", site.write("net", f'jobs.a.run = "true # {"long " * 2000}"'))
    database = site.state / "state.db"
    size, numbers = pages_in_use(database)
    whole = database.read_bytes()
    backup = site.root / "backup"
    back_up(site.state, backup)
    good_backup = backup.read_bytes()
    for number in numbers:
        database.write_bytes(whole)
        zero_page(database, number, size)
        with pytest.raises(Refusal, match=r"is damaged.*jobnet restore"):
            open_store(site.state)
        with pytest.raises(Refusal, match="is damaged"):
            back_up(site.state, backup)
    assert backup.read_bytes() == good_backup

    for arguments in (["--no-ui"], ["backup", backup]):
        assert "is damaged" in site.jobnet(*arguments, code=3).stderr
    site.jobnet("health", code=3)
    site.jobnet("restore", backup)
    assert site.serve().view("net@1").status == "succeeded"


def test_a_page_that_is_zeroed_under_the_engine_fails_health(site):
    site.serve().stop()
    database = site.state / "state.db"
    with closing(sqlite3.connect(database)) as connection:
        (size,) = connection.execute("PRAGMA page_size").fetchone()
        found = connection.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'taken'")
        (number,) = found.fetchone()
    site.serve()
    zero_page(database, number, size)
    until(lambda: "is damaged" in "".join(site.faults()))
    assert "no backup is made" in site.jobnet("backup", site.root / "backup", code=3).stderr


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_a_backup_overwrites_an_earlier_one_but_no_other_tar_file(site, mode):
    site.jobnet("run", site.write("net", 'jobs.a.run = "echo log"'))
    other = site.root / "site.tar"
    with tarfile.open(other, mode) as archive:
        archive.add(site.folder, "jobnets")
    before = other.read_bytes()
    assert "is no backup" in site.jobnet("backup", other, code=2).stderr
    assert other.read_bytes() == before
    for _ in range(2):
        back_up(site.state, site.root / "backup")


@pytest.mark.parametrize("where", ["in place", "on another machine"])
def test_a_transfer_since_the_backup_is_not_made_again_after_a_restore(site, where):
    start = datetime.fromtimestamp(time.time() - HOUR, UTC)
    site.write(
        "pay",
        f"""
        schedule.at = "{start:%H:%M}"
        jobs.transfer = {{ run = "echo >> {site.root}/paid", once = true }}
        """,
    )
    site.write("other", 'jobs.a.run = "true"')
    backup = site.root / "backup"
    rig = Rig(site)
    rig.set(clock=-2 * HOUR)
    site.serve().jobnet("backup", backup)
    rig.set()
    site.ended("pay@1")
    site.stop()

    with closing(Site(site.root / "standby")) as standby:
        for file in site.folder.glob("*.toml"):
            standby.write(file.name, file.read_text())
        heir = site if where == "in place" else standby
        heir.jobnet("restore", backup)
        assert "restored" in heir.serve().faults()[0]
        heir.jobnet("thaw")
        heir.ended(heir.start("other"))
        assert (site.root / "paid").read_text() == "\n"
        if where == "in place":  # the replaced state has told what was done
            assert not heir.problems()
            assert "once" in heir.jobnet("start", "pay", "--date", start.date(), code=3).stderr
        else:
            (problem,) = heir.problems()
            assert problem.target == "pay@1" and heir.view("pay@1").status == "held"
            heir.jobnet("skip", "pay@1")
            assert not heir.problems()
