"""Schedules through the installed command and a real engine, on the real clock."""

import time

from engine.model.commands import Pause
from tests.console.outages import WORK, miss_a_start, schedule_at
from tests.harness import gate, until


def test_plan_needs_no_engine_and_says_why_a_date_moved(site):
    site.write(
        "_settings",
        'timezone = "Asia/Tokyo"\ncalendars.bank = { closed = ["sat", "sun"], holidays = "JP" }',
    )
    site.write(
        "pay",
        f'calendar = "bank"\n{WORK}[[schedule]]\nat = "25:30"\ndays = 21\nif_closed = "before"',
    )
    site.write("other", f'timezone = "UTC"\n{WORK}[[schedule]]\ncron = "0 0 1 * *"')
    rows = site.json("plan", "--from", "2026-09-01T00:00Z", "--count", 2)
    assert [(row["jobnet"], row["time"], row["date"]) for row in rows] == [
        ("pay", "2026-09-19T01:30:00.000+09:00", "2026-09-18"),
        ("other", "2026-10-01T00:00:00.000+00:00", "2026-10-01"),
    ]
    assert "09-21 is closed (" in site.jobnet("plan", "pay", "--from", "2026/9/1").stdout
    assert "is not a time" in site.jobnet("plan", "--from", "soon", code=2).stderr


def test_plan_under_a_zone_without_a_name(site):
    site.write("net", f'{WORK}[[schedule]]\ncron = "0 5 * * *"')
    site.env["TZ"] = "JST-9"
    assert (
        site.json("plan", "--from", "2027-01-04 05:00")[0]["time"]
        == "2027-01-05T05:00:00.000+09:00"
    )


def test_changing_the_plan(site):
    site.write("net", f'{WORK}[[schedule]]\nat = "05:00"\nfrom = 2090-01-01')
    site.serve()
    site.jobnet("hold", "net@next/work")
    site.jobnet("skip", "net@2090-01-02")
    site.jobnet("delay", "net@2090-01-03", "20h")
    site.restart()
    rows = site.json("plan", "net", "--count", 3)
    assert [(row["time"][5:16], row["date"], row["change"]) for row in rows] == [
        ("01-01T05:00", "2090-01-01", "work held"),
        ("01-04T01:00", "2090-01-03", "delayed"),
        ("01-04T05:00", "2090-01-04", None),
    ]
    site.jobnet("pause", "net")
    assert site.json("status")["jobnets"][0]["paused"]
    assert "resume" in site.jobnet("start", "net", code=3).stderr


def test_a_schedule_fires_on_the_real_clock(site):
    every_second = range(int(time.time()), int(time.time()) + 60)
    site.write("net", WORK + schedule_at(*every_second))
    first = site.serve().reaches("net@1", "succeeded")
    assert first.scheduled in every_second and first.started >= first.scheduled
    site.jobnet("pause", "net")
    until(lambda: site.history("net")[-1].reason.startswith("paused by"))
    times = [one.scheduled for one in site.history("net")]
    assert times == [first.scheduled + n for n in range(len(times))]


def test_date_when_and_backfill(site):
    site.write("_settings", 'calendars.week.closed = ["sat", "sun"]')
    site.write(
        "net",
        f'calendar = "week"\n{WORK}'
        '[[schedule]]\nat = "05:00"\ndays = 1\nif_closed = "after"\nuntil = 2020-12-31',
    )
    site.serve()
    later = site.json("start", "net", "--date", "2020-01-01", "--when", "500ms", "--wait")
    assert later["started"] >= later["scheduled"]
    backfill = ("backfill", "net", "--from", "2020-01-01", "--to", "2020-03-31")
    assert [row["date"] for row in site.json(*backfill, "--dry-run")] == [
        "2020-02-03",
        "2020-03-02",
    ]
    site.jobnet(*backfill)
    site.reaches("net@3", "succeeded")
    assert site.lines("ran") == [
        "2020-01-01 2020-01-01",
        "2020-02-03 2020-02-01",
        "2020-03-02 2020-03-01",
    ]


def test_a_prerequisite_on_its_day_off(site):
    site.write("monthly", f'{WORK}[[schedule]]\nat = "05:00"\ndays = 1\nuntil = 2020-12-31')
    site.write("net", 'jobs.wait.wait_jobnet = "monthly"')
    site.serve()
    assert (
        site.json("start", "net", "--date", "2020-01-02", "--wait")["units"]["wait"]["status"]
        == "bypassed"
    )


def test_files_that_change_while_the_engine_is_down(site):
    site.write("_settings", """[[notify]]\nrun = 'echo "$JOBNET_NOTICE $JOBNET_TARGET" >> told'""")
    due = miss_a_start(site, "broken", "edited", "extended", "missing")
    site.write("broken", "jobs = [")
    site.write("edited", WORK + schedule_at(due - 1))
    site.write("extended", WORK + schedule_at(due - 1, due))
    (site.folder / "missing.toml").unlink()
    site.serve()
    site.write("missing", WORK + schedule_at(due))
    site.jobnet("reload", code=2)
    assert {one.jobnet: site.ended(one.target()).reason for one in site.history()} == {
        "broken": "",
        "edited": "its schedule was changed before it could start",
        "extended": "",
        "missing": "",  # A file that is back within an hour has its starts caught up.
    }
    assert len(site.lines("ran")) == 3
    expected = ["error broken", "error missing", "skipped edited@1"]
    until(lambda: sorted(site.lines("told")) == expected, lambda: site.lines("told"))


def test_the_engine_of_a_run_leaves_missed_starts_to_a_real_one(site):
    site.write("_settings", """[[notify]]\non = "error"\nrun = 'echo "$JOBNET_TARGET" >> told'""")
    due = miss_a_start(site, "net", "paused", before=lambda: site.tell(Pause("paused")))
    site.write("broken", "jobs = [")
    run = site.spawn("run", site.write("other", f'jobs.work.run = "touch began; {gate("go")}"'))
    until((site.folder / "began").exists)
    site.jobnet("resume", "paused")
    site.touch("go")
    assert run.wait(60) == 0 and site.json("history", "net") == []
    site.serve()
    assert site.reaches("net@1", "succeeded").scheduled == due
    assert [one.status for one in site.history("paused")] == ["skipped"]
    until(lambda: site.lines("told") == ["broken"])
