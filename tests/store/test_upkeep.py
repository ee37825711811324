"""Freezing, backups, retention, health and the state's format."""

import json
import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from engine.model.commands import Ack, Release, Rerun
from engine.store.migrations import MIGRATIONS
from tests.benchmarks.history import store_history
from tests.harness import gate, require_program, until
from tests.store.comparing import is_within

STATES = Path(__file__).with_name("states")


def test_a_freeze_starts_no_job_and_survives_a_restart(site):
    site.write("net", 'jobs.a.run = "true"\njobs.tell.send_event = "go"')
    site.serve().jobnet("freeze")
    site.start("net")
    site.restart()
    assert (site.view("net/a").status, site.view("net/a").reason[:9]) == ("queued", "frozen by")
    until(lambda: site.view("net/tell").reason.startswith("frozen by"))
    site.jobnet("thaw")
    assert site.ended("net").status == "succeeded"


def test_a_job_that_runs_through_a_restore_keeps_its_whole_log(site):
    site.write("net", f"jobs.a.run = 'echo before; {gate('go')}; echo after'")
    site.serve().start("net")
    until(lambda: site.log("net/a"))
    site.stop()
    site.jobnet("backup", backup := site.root / "backup.tar.gz")
    site.jobnet("restore", backup)
    site.touch("go")
    site.serve().reaches("net/a", "succeeded")
    assert site.log("net/a") == b"before\nafter\n"


def test_a_restored_state_is_frozen_repeats_nothing_and_reuses_no_number(site):
    site.write(
        "net",
        f"""
        jobs.a.run = 'echo a >> ran; echo log; {gate("go")}'
        jobs.b = {{ run = 'true', after = 'a' }}
        """,
    )
    site.serve().start("net")
    until(lambda: site.log("net/a"))
    site.jobnet("backup", backup := site.root / "backup.tar.gz")
    assert "is no backup" in site.jobnet("backup", site.folder / "net.toml", code=2).stderr
    site.touch("go")
    site.ended(site.start("net"))
    assert backup.stat().st_mode & 0o777 == 0o600
    site.jobnet("restore", backup, code=3)
    site.stop()
    (site.root / "cut").write_bytes(backup.read_bytes()[:500])
    site.jobnet("restore", site.root / "cut", code=2)
    assert "former state is in" in site.jobnet("restore", backup).stderr
    assert (
        site.serve().reaches("net@1/a", "unknown").reason == "the state was restored from a backup"
    )
    assert (site.start("net"), site.view("net@3/a").status) == ("net@3", "queued")
    assert (site.lines("ran"), site.log("net@1/a")) == (["a", "a"], b"log\n")


def test_old_history_goes_but_not_the_last_ten_a_problem_or_what_a_wait_needs(site):
    site.write("net", 'keep = "1s"\nparams.CODE = "0"\njobs.a.run = "echo log; exit $CODE"')
    site.write("waiter", 'hold = true\njobs.w.wait_jobnet = "net"')
    site.serve().jobnet("start", "waiter", "--date", "2027-03-01")
    site.jobnet("start", "net", "--date", "2027-03-01")
    for code in ["1", *["0"] * 13]:
        site.ended(site.start("net", CODE=code))

    def numbers():
        return [view.generation for view in site.history("net")]

    until(lambda: numbers() == [1, 2, *range(6, 16)], lambda: str(numbers()))
    until(lambda: len(list(site.state.glob("logs/*/*"))) == 12)
    site.tell(Release(target="waiter"))
    assert site.ended("waiter").status == "succeeded"
    site.tell(Ack(target="net@2"))
    until(lambda: 2 not in numbers())
    assert "no longer kept" in site.jobnet("status", "net@2", code=2).stderr


def test_a_job_that_falls_due_does_not_wait_for_a_great_pruning(site):
    site.write("net", 'keep = "1s"\njobs.a.run = "true"')
    store_history(site, "net", 100_000)

    def count():
        with closing(sqlite3.connect(site.state / "state.db")) as database:
            return database.execute("SELECT count(*) FROM generations").fetchone()[0]

    site.serve()
    until(lambda: count() < 100_000)
    assert site.ended(site.start("net")).status == "succeeded"
    assert count() > 10, "the job had to wait for the end of the pruning"
    until(lambda: count() == 10, seconds=150)


def test_health_and_metrics(site):
    site.write('a"b', 'jobs.a.run = "false"')
    assert (
        "no engine" in site.jobnet("health", code=3).stdout
        and "jobnet_up 0\n" in site.jobnet("metrics").stdout
    )
    site.write("_settings", 'notify.run = "true"')  # or a failure would be a fault
    site.serve().ended(site.start('a"b'))
    assert site.json("health") == {"healthy": True, "faults": []}
    lines = site.jobnet("metrics").stdout.splitlines()
    assert {
        "jobnet_up 1",
        'jobnet_problems{jobnet="a\\"b"} 1',
        'jobnet_last_succeeded{jobnet="a\\"b"} 0',
    } <= set(lines)
    assert all(re.fullmatch(r"# (HELP|TYPE) \w+ .+|\w+(\{.*\})? [0-9.]+", line) for line in lines)


def test_systemd_accepts_the_unit(site):
    (folder := site.root / 'my "100%" $jobs').mkdir()
    (unit := site.root / "jobnet.service").write_text(
        site.jobnet("systemd-unit", "-C", folder).stdout
    )
    assert (
        "\nKillMode=process\n" in unit.read_text() and r'my \"100%%\" $$jobs"' in unit.read_text()
    )
    verified = subprocess.run(
        [require_program("systemd-analyze"), "verify", unit], capture_output=True, check=False
    )
    assert b"jobnet.service" not in verified.stderr


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_the_state_of_every_released_format_opens_whole(site, version):
    """A dump never changes. A new format adds one: `python -m tests.store.make_state`."""
    site.state.mkdir(0o700)
    with closing(sqlite3.connect(site.state / "state.db")) as database:
        database.executescript((STATES / f"{version}.sql").read_text())
    for target, expected in json.loads((STATES / f"{version}.json").read_text()).items():
        assert is_within(expected, site.json("status", target)), target
    site.serve()
    assert site.ended(site.tell(Rerun(target="flow@1")).target).status == "warning"
    site.jobnet("release", "orders@1")
    assert site.ended("orders@1").end_state == "done"
