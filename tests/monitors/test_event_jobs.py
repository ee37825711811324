"""Event jobs in a real engine. The first tests are the examples of JP1's manual."""

import os
import time

from engine.model.commands import PostEvent
from tests.harness import until
from tests.monitors.rigs import RECORD, append, expect_runs, has_looked, monitor, next_tick, outage


def begin(site, wait, more=""):
    site.write("net", f'{RECORD}\njobs.record.after = "it"\n{more}\n[jobs.it]\n{wait}')
    site.serve().start("net")
    site.reaches("net/it", "running")


def test_an_event_from_a_named_host(site, killed):
    site.write("_settings", 'host_name = "hostA"')
    site.write(
        "sender",
        'jobs.send.send_event = { id = 100, message = "from A", attributes = { n = "7" } }',
    )
    begin(site, 'wait_event = { id = 100, host = "hosta" }\npass = { V = "message" }')
    site.tell(PostEvent("100", message="from B", origin="hostB"))
    site.tell(PostEvent("101", message="another"))
    with outage(site, killed):
        pass
    site.start("sender")
    expect_runs(site, "from A")


def test_lookback_finds_an_event_from_before_the_job(site, killed):
    site.write(
        "net",
        f"""
        {RECORD}
        jobs.record.after = "early"
        jobs.early.wait_event = {{ severity = "error", message = "^d", lookback = "1h" }}
        jobs.early.pass.V = "disk"
        jobs.deaf = {{ wait_event = "full", timeout = "300ms", on_timeout = "warning" }}
        """,
    )
    site.serve().tell(PostEvent("full", "critical", "disk", {"disk": "sda"}))
    site.jobnet("event", "full", "--severity", "error", "--message", "disk", "--attr", "disk=sdb")
    with outage(site, killed):
        pass
    site.ended(site.start("net"))
    assert site.statuses("net") == {"record": "succeeded", "early": "succeeded", "deaf": "warning"}
    expect_runs(site, "sdb")


def test_a_files_last_write_counts_when_it_is_closed(site, killed):
    (file := site.folder / "File1").touch()
    begin(
        site,
        'wait_file = { path = "File1", on = ["delete", "mtime"], settle = "100ms" }\n'
        'pass = { V = "size" }',
    )
    with open(file, "a", buffering=1) as writer:
        with outage(site, killed):
            writer.write("1\n")
        until(lambda: time.time() > file.stat().st_ctime + 0.5)  # far past `settle`
        assert site.view("net/it").status == "running"
        writer.write("2\n")
    expect_runs(site, "4")


def test_a_log_line_with_abc_and_def_or_ghi_or_jkl(site, killed):
    append(log := site.folder / "File1", "ghi before\n")
    begin(
        site,
        'wait_log = { path = "File1", match = [["abc", "def"], "ghi", "jkl"] }\n'
        'pass = { V = "line" }',
    )
    append(log, "abc\n")
    with outage(site, killed):
        append(log, "def\ndef abc\njkl\n")
    expect_runs(site, "def abc")


def test_a_recovery_job_runs_an_interval_after_a_failure(site, killed):
    site.write(
        "net",
        """
        jobs.a.run = "exit 1"
        jobs.b = { after = "a", run = "true" }
        jobs.pause = { recovers = "a", wait = "1s" }
        jobs.c = { after = "pause", run = "true" }
        """,
    )
    site.serve().start("net")
    began = site.reaches("net/pause", "running").started
    with outage(site, killed):
        pass
    site.ended("net")
    assert site.statuses("net") == {
        "a": "failed",
        "b": "blocked",
        "pause": "succeeded",
        "c": "succeeded",
    }
    assert (site.view("net/pause").started, site.view("net/c").started >= began + 1) == (
        began,
        True,
    )


def test_what_is_done_in_the_instant_that_a_wait_runs_counts(site):
    site.write(
        "net",
        """
        jobs.line.wait_log = { path = "app.log", match = "now" }
        jobs.gone.wait_file = { path = "lock", on = "delete" }
        """,
    )
    site.serve()
    for _ in range(5):
        site.touch("lock")
        append(site.folder / "app.log", "now\n")
        target = site.start("net")
        append(site.folder / "app.log", "now\nand more\n")
        os.unlink(site.folder / "lock")
        assert site.ended(target).status == "succeeded"


def test_after_an_outage_the_time_of_arrival_decides_against_the_timeout(site):
    wait = '{{ wait_file = {{ path = "{}", settle = "0s" }}, timeout = "2s" }}'.format
    site.write("net", f"jobs.early = {wait('early')}\njobs.late = {wait('late')}")
    site.serve().start("net")
    began = site.reaches("net/late", "running").started
    site.crash()
    site.touch("early")
    in_time = (site.folder / "early").stat().st_ctime < began + 2
    until(lambda: time.time() > began + 2.05)
    site.touch("late")
    os.utime(site.folder / "late", (1, 1))
    site.serve().ended("net")
    assert site.statuses("net") == {"early": "succeeded" if in_time else "failed", "late": "failed"}


def test_any_of_goes_on_with_the_first(site):
    site.write(
        "net",
        """
        jobs.file = { wait_file = { path = "in/*", settle = "0s" }, pass = { WHAT = "name" } }
        jobs.call.wait_event = "call"
        jobs.brief = { wait_event = "never", timeout = "1ms" }
        jobs.first.any_of = ["file", "call", "brief"]
        jobs.say = { after = "first", run = 'echo "$JOBNET_WINNER $WHAT"' }
        """,
    )
    site.serve().start("net")
    site.reaches("net/brief", "failed")
    site.write("in/a.csv", "")
    assert site.ended("net").status == "succeeded"
    assert (site.log("net/say"), site.view("net/call").status) == (b"file a.csv\n", "bypassed")


def test_an_unset_name_fails_only_its_unit(site):
    site.write(
        "net",
        'jobs.a.wait_file = "${NOWHERE}/x"\n'
        'jobs.b.wait_log.path = "${NOWHERE}"\n'
        'jobs.c.wait = "0s"',
    )
    units = site.json("run", site.folder / "net.toml", code=1)["units"]
    assert [unit["reason"] for unit in units.values()] == ["${NOWHERE} is not set"] * 2 + [None]


def test_mistakes_are_found_by_check(site):
    site.write(
        "net",
        """\
        jobs.a.wait_log = { path = "x", match = "(" }
        jobs.b = { wait_file = "x", pass = { A = "nmae" } }
        jobs.c.wait_mail = { url = "imaps://op:secret@localhost/INBOX", password_env = "P" }
        jobs.d.wait_mail = { url = "imaps://op@localhost:x/INBOX", password_env = "P" }
        """,
    )
    done = site.jobnet("check", code=2)
    lines = [line for line in (done.stdout + done.stderr).splitlines() if "net.toml:" in line]
    for number, cause in enumerate(
        ("not a regular expression", '"name"', "password_env", "host and port"), 1
    ):
        assert f"net.toml:{number}" in lines[number - 1] and cause in lines[number - 1]


def test_what_happened_during_an_outage_counts_in_its_own_order(site):
    site.write("a.log", "old\n")
    site.write(
        "net",
        """
        jobs.file.wait_file = { path = "rates.csv", settle = "0s" }
        jobs.give_up.wait = "3s"
        jobs.first.any_of = ["file", "give_up"]
        jobs.line = { wait_log = { path = "a.log", match = "DONE" }, timeout = "3s" }
        """,
    )
    site.serve().start("net")
    began = site.reaches("net/line", "running").started
    has_looked(site, "net/line")
    site.crash()
    site.touch("rates.csv")
    append(site.folder / "a.log", "DONE\n")
    in_time = time.time() < began + 3
    until(lambda: time.time() > began + 3.1)
    append(site.folder / "a.log", "later\n")
    status = site.serve().ended("net").status
    assert (status, site.view("net/first").reason) == (
        "succeeded",
        "file came first",
    ) or not in_time


def test_a_count_from_a_variable_and_one_that_is_no_number(site):
    wait = 'wait_file = { path = "in/*", count = "${N}", settle = "0" }'
    site.write("net", f'params.N = 2\njobs.other.run = "true"\n[jobs.it]\n{wait}')
    site.write("alarm", f'params.N = "two"\njobs.a.run = "true"\n[start.events.it]\n{wait}')
    site.write("in/1.csv", "")
    site.serve()
    site.ended(site.start("net", N="0"))
    assert site.statuses("net") == {"it": "failed", "other": "succeeded"}
    assert site.view("net/it").reason.startswith('count is ${N}, and "0" is not a number')
    site.reaches(site.start("net", N=" 1"), "succeeded")
    site.start("net")
    has_looked(site, "net/it")
    assert site.view("net/it").status == "running"
    site.write("in/2.csv", "")
    site.reaches("net", "succeeded")
    until(lambda: any('"two" is not a number' in str(each.reason) for each in site.problems()))


def test_a_log_that_an_edited_parameter_brings_is_read_from_its_end(site):
    site.write("_settings", 'params.APP = "old"')
    site.write("old.log", "")
    monitor(site, 'wait_log.path = "${APP}.log"', "line")
    site.write("new.log", "from before the edit\n")
    next_tick()
    site.define("_settings", 'params.APP = "new"')
    append(site.folder / "old.log", "no longer monitored\n")
    append(site.folder / "new.log", "after it\n")
    expect_runs(site, "after it")
    assert site.problems() == []
