"""`@next` and `@DATE`, backfills, and what depends on another jobnet's plan."""

from datetime import date

import pytest

from engine.api.queries import GetBoard, GetPlan
from engine.core.triggers.prerequisites import judge
from engine.model.commands import Backfill, Delay, Hold, Kill, Release, Skip
from engine.model.errors import Misuse
from engine.model.events import Prerequisite
from engine.model.state import Origin
from engine.schedules.clock import local
from tests.sim import at

DAILY = '[[schedule]]\nat = "05:00"'
WEEK = '[calendars.week]\nclosed = ["sat", "sun"]'


def plan(sim, count=3):
    rows = sim.ask(GetPlan("net", count=count))
    return [f"{local(row.time, 'UTC'):%d %H:%M} {row.change}".strip() for row in rows]


def test_skip_the_next_and_take_it_back(sim, net):
    net.define(DAILY)
    sim.do(Skip(target="net@next"))
    sim.do(Skip(target="net@2027-01-06"))
    assert plan(sim) == ["05 05:00 skipped by op", "06 05:00 skipped by op", "07 05:00"]
    assert sim.ask(GetBoard()).jobnets[0].next == at("2027-01-07 05:00")
    sim.do(Skip(target="net@2027-01-06", undo=True))
    sim.restart()
    net.work_until("2027-01-07 06:00")
    assert net.rows() == [
        ("01-05 05:00", "skipped"),
        ("01-06 05:00", "succeeded"),
        ("01-07 05:00", "succeeded"),
    ]


def test_a_delay_keeps_the_business_date_and_renews_the_startup_window(sim, net):
    net.define(f'startup_window = "5m"\n{DAILY}')
    sim.do(Delay(target="net@next", seconds=20 * 3600))
    assert plan(sim, 2) == ["06 01:00 delayed", "06 05:00"]
    sim.run_until(at("2027-01-06 00:59"))
    assert not sim.launched
    sim.advance(60)
    assert sim.variables("net@1/work")["JOBNET_DATE"] == "2027-01-05"


def test_one_unit_of_a_coming_generation(sim):
    sim.define("net", f'jobs.a.run = "true"\njobs.b.run = "true"\njobs.c.run = "true"\n{DAILY}')
    sim.do(Skip(target="net@next/a"))
    sim.do(Hold(target="net@next/b"))
    sim.do(Delay(target="net@2027-01-05/c", seconds=3600))
    assert plan(sim, 1) == ["05 05:00 a skipped; b held; c delayed"]
    sim.restart(at("2027-01-05 05:00"))
    assert sim.statuses("net@1") == {"a": "bypassed", "b": "held", "c": "waiting"}
    sim.advance(3600)
    assert sim.ran() == ["c"]


def test_a_coming_generation_that_was_killed_is_not_planned_again(sim, net):
    net.define(DAILY)
    sim.do(Kill(target="net@next"))
    assert plan(sim, 1) == ["06 05:00"]
    sim.do(Hold(target="net@next"))
    net.work_until("2027-01-06 06:00")
    assert [planned for planned, _ in net.rows()] == [
        "01-05 05:00",
        "01-06 05:00",
    ] and not sim.launched


def test_a_hold_stays_with_its_date_when_the_schedule_is_edited(sim, net):
    net.define(DAILY)
    sim.do(Hold(target="net@2027-01-06"))
    net.define('[[schedule]]\nat = "07:00"')
    net.work_until("2027-01-06 08:00")
    assert net.ran() == ["01-05 07:00"]
    sim.do(Release(target="net@2027-01-06"))
    assert net.ran() == ["01-05 07:00", "01-06 07:00"]


def test_a_delay_does_not_make_an_edited_start_early(sim, net):
    net.define(DAILY)
    sim.do(Delay(target="net@next", seconds=600))
    net.define('[[schedule]]\nat = "07:00"')
    assert plan(sim, 1) == ["05 07:00"]


def test_an_arrangement_for_a_day_that_leaves_the_plan_is_reported(sim, net):
    net.listen()
    net.define(DAILY)
    sim.do(Hold(target="net@2027-01-06"))
    net.define(f'{DAILY}\ndays = "fri"')
    assert net.rows() == [("01-06 05:00", "skipped")] and net.told() == [("skipped", "net@1")]


def test_a_date_without_a_start_is_refused(sim, net):
    net.define(f'{DAILY}\ndays = "fri"')
    for day in ("2027-01-05", "2026-12-25", "9999-12-31"):
        with pytest.raises(Misuse):
            sim.do(Skip(target=f"net@{day}"))
    assert not sim.history()


def test_a_date_with_several_starts_says_that_only_one_was_changed(sim, net):
    net.define('[[schedule]]\ncron = "@hourly"')
    assert "23 more" in sim.do(Skip(target="net@2027-01-05")).warning


def test_days_on_a_unit_go_by_the_business_date(sim, net):
    net.listen(WEEK)
    sim.define(
        "net",
        """
        calendar = "week"
        schedule = [{ at = "26:00" }]
        jobs.daily.run = "true"
        jobs.close = { after = "daily", days = "last open", run = "true" }
        jobs.report = { after = "close", run = "true" }
        """,
    )
    net.work_until("2027-01-29 03:00")
    assert "close" not in sim.ran()
    net.work_until("2027-01-30 03:00")
    assert sim.ran() == ["daily", "close", "report"]


def test_a_backfill_goes_oldest_first_behind_scheduled_work_and_stops_at_a_failure(sim, net):
    net.define(f'overlap = "skip"\n{DAILY}', now="2027-01-04 04:00")
    sim.do(Backfill("net", date(2027, 1, 1), date(2027, 1, 9)))
    sim.advance(3600)
    sim.finish("net@1/work")
    sim.finish("net@4/work")
    sim.finish("net@2/work", 1)
    assert net.ran() == ["01-01 05:00", "01-04 05:00", "01-02 05:00"]
    sim.do(Backfill("net", date(2027, 1, 1), date(2027, 1, 9), parallel=2))
    assert net.ran()[3:] == ["01-02 05:00", "01-03 05:00"]


def test_a_prerequisite_on_a_day_without_a_plan_is_the_last_date_before(sim, net):
    def ruling(day):
        start = sim.registry.start_now("net", {}, day)
        waiter = sim.registry.sketch("net", Origin.HAND, start).generation
        return judge(sim.registry, Prerequisite("net"), waiter).status

    net.define(DAILY)
    sim.do(Hold(target="net@2027-01-09"))
    sim.do(Skip(target="net@2027-01-06"))
    net.define(f'{DAILY}\ndays = ["tue", "wed", "thu"]')
    net.work_until("2027-01-06 09:00")
    assert [ruling(date(2027, 1, day)) for day in range(5, 10)] == [
        *("succeeded", "bypassed", "running", "running", "running")
    ]


MONITOR = """
start = { period = "2h", events.tick.wait_event = { id = "1" } }
[[schedule]]
at = "23:00"
"""


def test_a_schedule_opens_a_monitoring_generation_whose_starts_have_its_date(sim, net):
    net.define(MONITOR)
    assert not sim.watching
    sim.run_until(at("2027-01-05 00:30"))
    sim.occur(*sim.watching)
    net.work_until("2027-01-05 01:00")
    assert [(one.monitor, one.date.day, one.status) for one in sim.history()] == [
        (True, 4, "succeeded"),
        (False, 4, "succeeded"),
    ]
    assert not sim.watching


def test_after_an_outage_only_the_last_scheduled_time_monitors(sim, net):
    net.define(MONITOR)
    sim.restart(at("2027-01-20 23:30"))
    assert [status for _, status in net.rows()] == [*["skipped"] * 16, "monitoring"]
    assert len(sim.watching) == 1
