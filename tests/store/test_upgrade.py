"""What release 0.1.0 has left behind is taken up whole. That release itself runs here."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from engine.model.commands import Approve, Backfill, PostEvent, Release, Rerun, Start, Thaw
from engine.model.durations import DAY
from engine.model.errors import Refusal
from tests.harness import REPOSITORY, gate, require, require_program, until
from tests.rigged import Rig
from tests.store.comparing import is_within

FIRST_RELEASE = "55338ea"
_RUN_FROM_FOLDER = """
import sys
sys.path.insert(0, sys.argv.pop(1))
from console.cli.main import main
main()
"""
TODAY = datetime.now(UTC).date()
# Far from now, so that only a test makes a daily schedule start anything.
FAR_HOUR = (datetime.now(UTC).hour + 12) % 24
PAY = f"""
    schedule.at = "{FAR_HOUR:02}:00"
    jobs.transfer = {{ run = 'echo "$JOBNET_DATE" | tee -a paid', once = true }}
    """


@pytest.fixture(scope="session")
def old_command(tmp_path_factory):
    source = tmp_path_factory.mktemp("first-release")
    git = [require_program("git"), "-c", f"safe.directory={REPOSITORY}", "-C", REPOSITORY]
    archive = subprocess.run(
        [*git, "archive", FIRST_RELEASE, "console", "engine"], capture_output=True, check=False
    )
    require(archive.returncode == 0, f"a clone that has the commit {FIRST_RELEASE}")
    subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
    return [sys.executable, "-c", _RUN_FROM_FOLDER, str(source)]


@contextmanager
def old_engine(site, old_command, end=signal.SIGTERM):
    """Within this, the site's engine and its commands are those of the first release."""
    new_command = site.command
    site.command = old_command
    with (site.root / "engine.err").open("ab") as log:
        site.engine = site.spawn("--no-ui", stderr=log)
    until(lambda: "serving" in site.engine_log(), site.engine_log)
    yield
    site.stop(end)
    site.command = new_command
    assert format_of(site) == 1


def format_of(site):
    with closing(sqlite3.connect(f"file:{site.state}/state.db?mode=ro", uri=True)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def dump_of(site):
    with closing(sqlite3.connect(f"file:{site.state}/state.db?mode=ro", uri=True)) as database:
        return list(database.iterdump())


def days_ago(count):
    return TODAY - timedelta(days=count)


def status_has(site, target, words):
    until(lambda: words in site.jobnet("status", target).stdout, f"{words} in {target}")


def append(site, name, line):
    with (site.folder / name).open("a") as file:
        print(line, file=file)


def test_work_under_way_goes_on_even_after_a_migration_that_was_killed(site, old_command):
    if not hasattr(os, "memfd_create"):
        pytest.skip("under this Python, the first release dies of its first notice")
    site.write("_settings", """notify.run = '[ -e up ] && echo "$JOBNET_TARGET" >> told'""")
    site.write(
        "long",
        f"""
        jobs.a.run = '''
            echo a >> ran; echo before; {gate("go")}; echo after
            echo lower=kept >> "$JOBNET_OUTPUT"; exit 3'''
        jobs.a.fail_above = 3
        jobs.a.once = true
        jobs.b = {{ after = "a", run = 'echo "$lower ${{NEVER_SET}}old shell"' }}
        jobs.ask = {{ after = "first", approval = "Pay ${{TOTAL}}?" }}
        jobs.first.run = 'echo TOTAL=7 >> "$JOBNET_OUTPUT"'
        jobs.held = {{ run = "true", hold = true }}
        jobs.line = {{ wait_log = {{ path = "app.log", match = "late" }} }}
        jobs.event.wait_event = "late"
        """,
    )
    site.write(
        "inbox",
        """
        start.events.file = { wait_file = { path = "*.csv", settle = "0s" }, pass.FILE = "name" }
        start.events.line = { wait_log = { path = "app.log", match = "^go" }, pass.LINE = "line" }
        start.events.event = { wait_event = "go", pass.WORD = "message" }
        jobs.book.run = 'echo "$FILE $LINE $WORD" >> booked'
        """,
    )
    site.write("single", 'start = { count = 1, events.go.wait_event = "go" }\njobs.a.run = ":"')
    site.write("fails", 'hold_after_failure = true\njobs.a.run = "[ -e go ]"')
    site.write("pay", PAY)
    site.touch("app.log")
    with old_engine(site, old_command, end=signal.SIGKILL):
        site.jobnet("start", "long")
        site.jobnet("start", "fails", "--wait", code=1)
        site.jobnet("start", "fails", "--date", days_ago(1))
        site.jobnet("hold", "pay@next", "--note", "until the audit")
        for number in (1, 2):
            append(site, "app.log", f"go{number}")
            site.jobnet("event", "go", "--message", f"word{number}")
        site.touch("1.csv")
        until(lambda: site.lines("booked") and site.lines("ran"))
        status_has(site, "long/ask", "Pay 7?")
        audit = site.json("audit")
        history = site.json("history", "single")

    before = dump_of(site)
    installed = site.command
    Rig(site).set(die_in_migration="long")
    site.jobnet("--no-ui", code=-signal.SIGKILL)
    assert format_of(site) == 1 and dump_of(site) == before
    site.command = installed

    append(site, "app.log", "late")
    site.touch("up")
    site.serve()
    assert format_of(site) == 2
    assert site.json("audit") == audit
    assert site.view("pay@next").held and site.view("long/held").status == "held"
    assert site.view("long/ask").reason == "needs approval: Pay 7?"
    assert site.view("fails@2").reason == "held because fails@1 failed"
    kinds = {problem.target: problem.kind for problem in site.problems()}
    assert kinds.items() >= {"long@1": "approval", "fails@1": "failed"}.items()
    until(lambda: sorted(site.lines("told")) == ["fails@1", "long@1/ask"])

    site.touch("2.csv")
    site.touch("3.csv")
    append(site, "app.log", "go3")
    site.tell(PostEvent("go", message="word3"))
    until(lambda: len(site.lines("booked")) == 3, lambda: site.lines("booked"))
    assert site.lines("booked") == [f"{n}.csv go{n} word{n}" for n in (1, 2, 3)]
    assert len(site.history("inbox")) == 4
    assert is_within(history, site.json("history", "single"))

    assert site.view("long/a").status == "running"
    site.touch("go")
    site.tell(PostEvent("late"))
    site.tell(Approve(target="long/ask"))
    site.tell(Release(target="long/held"))
    assert site.ended("long").status == "succeeded"
    assert site.lines("ran") == ["a"] and site.view("long/a").code == 3
    assert site.log("long/a") == b"before\nafter\n"
    assert site.log("long/b") == b"kept old shell\n"
    with pytest.raises(Refusal, match="once"):
        site.tell(Start("long", date=site.view("long").date))

    site.tell(Rerun(target="fails@1"))
    assert site.ended("fails@2").status == "succeeded"
    until(lambda: not site.problems(), site.problems)


def test_the_history_and_a_backup_are_whole_and_fill_the_ledger(site, old_command):
    site.write("pay", PAY)
    site.write("fails", 'jobs.a.run = "echo sorry; exit 4"')
    backup = site.root / "backup.tar.gz"
    with old_engine(site, old_command):
        site.jobnet("backfill", "pay", "--from", days_ago(5), "--to", days_ago(5))
        site.jobnet("start", "pay", "--date", days_ago(4), "--wait")
        site.jobnet("start", "fails", "--wait", code=1)
        site.jobnet("backup", backup)
        site.jobnet("start", "pay", "--date", days_ago(3), "--wait")
        history = site.json("history")
    assert is_within(history, site.json("history")) and format_of(site) == 1

    site.serve()
    assert is_within(history, site.json("history"))
    assert site.log(f"pay@{days_ago(5)}/transfer") == f"{days_ago(5)}\n".encode()
    (problem,) = site.problems()
    assert (problem.target, problem.kind) == ("fails@1", "failed")
    site.jobnet("health")
    assert [change["files"] for change in site.json("changes")] == [["fails.toml"], ["pay.toml"]]
    assert_paid_already(site, ages=(5, 4, 3))
    site.tell(Backfill("pay", days_ago(5), days_ago(2)))
    assert site.ended(f"pay@{days_ago(2)}").status == "succeeded"
    assert site.lines("paid") == [str(days_ago(age)) for age in (5, 4, 3, 2)]

    site.stop()
    site.jobnet("restore", backup)
    site.serve().tell(Thaw())
    assert site.log("fails@1/a") == b"sorry\n"
    assert_paid_already(site, ages=(5, 4, 3, 2))


def assert_paid_already(site, ages):
    for age in ages:
        with pytest.raises(Refusal, match="once"):
            site.tell(Start("pay", date=days_ago(age)))


def test_what_was_in_force_stays_so_though_its_file_is_now_refused(site, old_command):
    site.write(
        "_settings",
        """
        pools.db = 1
        calendars.bank.closed = ["sat", "sun"]
        calendars.bank.closed_file = "closed.csv"
        """,
    )
    site.write("closed.csv", "2999-01-01\n#REF!\n2999-01-02\n")
    site.write(
        "daily",
        f"""
        schedule.at = "{FAR_HOUR:02}:00"
        jobs.a.run = 'echo "${{NEVER_SET}}ran" >> ran; cat ran | grep -q ran'
        jobs.a.pools = "db"
        """,
    )
    site.write("monthly", 'calendar = "bank"\nschedule.cron = "0 18 28 * *"\njobs.a.run = "true"')
    with old_engine(site, old_command):
        plan = site.json("plan", "monthly")
    site.jobnet("check", code=2)

    rig = Rig(site)
    rig.set(clock=DAY)  # The engine has been down over one start.
    site.serve()
    until(lambda: site.lines("ran") == ["ran"], lambda: site.view("daily"))
    assert site.ended("daily@1").status == "succeeded"
    assert site.view("monthly@next").date.isoformat() in [start["date"] for start in plan[:2]]
    assert {problem.kind for problem in site.problems()} == {"error"}
    assert "closed.csv:2" in site.faults()[0]

    site.write("closed.csv", "2999-01-01\n")
    site.jobnet("reload", code=2)
    errors = {problem.jobnet: problem.reason for problem in site.problems()}
    assert errors.keys() == {"daily", "monthly"}
    assert "grep" in errors["daily"] and "if_closed" in errors["monthly"]
    assert site.ended(site.start("daily")).status == "succeeded"


def test_old_runs_are_reported_and_say_what_was_not_recorded(site, old_command):
    site.write("net", """jobs.a.run = 'echo "try $JOBNET_ATTEMPT"; exit 3'""")
    with old_engine(site, old_command):
        site.jobnet("start", "net", "--wait", code=1)
    record = site.json("show", "net/a")
    assert (
        record["unrecorded"] == ["digest", "folder", "variables"] and "exit 3" in record["command"]
    )
    assert [entry["target"] for entry in site.json("report")["failed"]] == ["net@1"]

    site.write("net", 'jobs.a.run = "true"')
    site.serve().tell(Rerun(target="net@1", current=True))
    site.ended("net@1")
    assert site.json("show", "net/a")["unrecorded"] == []
    old = site.jobnet("show", "net/a", "--attempt", 1).stdout
    assert "command     not recorded" in old and "true" not in old
