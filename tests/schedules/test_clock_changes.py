"""Summer time, and clocks that are set."""

import os
import time
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim
from hypothesis import given
from hypothesis import strategies as st

from engine.api.queries import GetPlan
from engine.model.commands import Hold
from engine.model.durations import DAY
from engine.model.timing import Schedule, Timing
from engine.schedules.clock import parse_time
from engine.schedules.plan import starts_after
from tests.sim import at

FORM = "%d %H:%M %Z"
DAILY = '[[schedule]]\nat = "05:00"'


def zoned(zone, rule):
    return f'timezone = "{zone}"\n[[schedule]]\n{rule}'


@pytest.mark.parametrize(
    "rule", ['cron = "30 2 * * *"', 'at = "02:30"', 'at = "26:30"', 'at = ["02:30", "26:30"]']
)
def test_a_time_that_is_left_out_runs_when_the_clocks_jump(starts, rule):
    found = starts(zoned("America/New_York", rule), "2026-03-07", 3, FORM)
    assert found == ["07 02:30 EST", "08 03:00 EDT", "09 02:30 EDT"]


@pytest.mark.parametrize("rule", ['cron = "30 1 * * *"', 'at = "01:30"'])
def test_a_time_that_comes_twice_runs_once_though_the_engine_restarts_between(sim, net, rule):
    sim.restart(at("2026-10-31 12:00"))
    net.define(zoned("America/New_York", rule))
    net.work_until("2026-11-01 01:45-04:00")
    sim.restart(at("2026-11-01 01:10-05:00"))
    net.work_until("2026-11-02 12:00")
    assert net.rows() == [("11-01 05:30", "succeeded"), ("11-02 06:30", "succeeded")]


def test_a_periodic_rule_keeps_its_rhythm_through_the_repeated_hour(starts):
    found = starts(
        zoned("Australia/Sydney", 'cron = "*/15 * * * *"'), "2018-04-01 01:50+11:00", 9, "%H:%M %Z"
    )
    quarters = [f"02:{minute:02} {name}" for name in ("AEDT", "AEST") for minute in (0, 15, 30, 45)]
    assert found == [*quarters, "03:00 AEST"]


def test_times_rise_through_the_hour_that_is_left_out(starts):
    dublin = starts(zoned("Europe/Dublin", 'cron = "@hourly"'), "2025-03-29 23:30", 3, "%H:%M%z")
    assert dublin == ["00:00+0000", "02:00+0100", "03:00+0100"]
    sydney = starts(
        zoned("Australia/Sydney", 'cron = "30 2-22/4 * * *"'), "2019-10-06 00:00+10:00", 3, "%H:%M"
    )
    assert sydney == ["03:00", "06:30", "10:30"]
    santiago = starts(
        zoned("America/Santiago", 'cron = "*/20 * * * sun"'), "2026-09-05", 2, "%H:%M"
    )
    assert santiago == ["01:00", "01:20"]


CHANGES = [
    *(("America/New_York", day) for day in ("2026-03-08", "2026-11-01")),
    ("America/Santiago", "2026-04-05"),  # at midnight
    *(("Europe/Dublin", day) for day in ("2026-03-29", "2026-10-25")),
]


@given(
    st.sampled_from(["*/20", "0", "15,45", "59"]),
    st.sampled_from(["*", "*/2", "0", "1", "2", "1-3", "23"]),
    st.sampled_from(["* * *", "* * sun", "1,8 * mon", "L * *"]),
    st.sampled_from(CHANGES),
)
def test_cron_agrees_with_cronsim_across_clock_changes(minutes, hours, days, change):
    cron, (zone, day) = f"{minutes} {hours} {days}", change
    after = at(day) - DAY / 2
    theirs = CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(zone)))
    expected = [moment.timestamp() for moment in islice(theirs, 60)]
    ours = starts_after(Timing(zone, schedules=(Schedule(cron),)), after)
    assert [start.time for start in islice(ours, len(expected))] == expected


@pytest.fixture
def machine_zone():
    def set_zone(name):
        os.environ["TZ"] = name
        time.tzset()

    yield set_zone
    set_zone("UTC")


@pytest.mark.parametrize("rule", ['cron = "30 2 * * *"', 'at = "02:30"'])
@pytest.mark.parametrize(
    "zone", ["America/New_York", ":America/New_York", "EST5EDT,M3.2.0,M11.1.0"]
)
def test_the_default_zone_is_the_machines(starts, machine_zone, zone, rule):
    machine_zone(zone)
    assert starts(f"[[schedule]]\n{rule}", "2026-03-07 00:00Z", 2, FORM) == [
        "07 02:30 EST",
        "08 03:00 EDT",
    ]


def test_an_engine_under_another_zone_does_not_fire_for_the_past(sim, net, machine_zone):
    machine_zone("Asia/Tokyo")
    net.define(DAILY)
    net.work_until("2027-01-05 00:00Z")
    machine_zone("UTC")
    sim.restart(at("2027-01-05 06:00"))
    net.define(DAILY)
    net.work_until("2027-01-06 06:00")
    assert net.ran() == ["01-04 20:00", "01-06 05:00"]


@pytest.mark.parametrize("back", [30, 3 * 3600, 30 * 3600])
@pytest.mark.parametrize("restart", [False, True])
def test_a_step_back_repeats_nothing(sim, net, back, restart):
    net.define(DAILY)
    net.work_until("2027-01-06 05:00:10")
    (sim.restart if restart else sim.set_clock)(sim.now - back)
    assert (
        sim.ask(GetPlan("net", count=1))[0].time
        == sim.view("net@next").planned
        == at("2027-01-07 05:00")
    )
    net.work_until("2027-01-07 06:00")
    assert net.rows() == [(f"01-0{day} 05:00", "succeeded") for day in (5, 6, 7)]


@pytest.mark.parametrize("years", [70, -57])
@pytest.mark.parametrize("restart", [False, True])
def test_a_clock_that_is_wrong_by_decades_and_then_corrected(sim, net, years, restart):
    set_clock = sim.restart if restart else sim.set_clock
    net.define('catch_up = "all"\n[[schedule]]\ncron = "@hourly"')
    net.work_until("2027-01-04 11:10")
    set_clock(sim.now + years * 365 * DAY)
    sim.run_until(sim.now + 2 * 3600, sim.finish_all)
    set_clock(at("2027-01-04 13:10"))
    net.work_until("2027-01-04 14:10")
    true = [row for row in sim.history() if row.date.year == 2027 and row.status == "succeeded"]
    assert [row.planned for row in true] == [at(f"2027-01-04 {hour}:00") for hour in range(10, 15)]
    assert len(sim.history()) <= len(true) + 3


def test_dates_held_by_a_wrong_clock_are_withdrawn_and_run_in_their_time(sim, net):
    net.define(DAILY)
    sim.set_clock(at("2027-02-04 09:00"))
    sim.set_clock(at("2027-01-04 09:05"))
    net.work_until("2027-01-06 09:00")
    assert net.ran() == ["01-05 05:00", "01-06 05:00"]


def test_a_short_leap_forward_suppresses_no_later_start(sim, net):
    net.define('[[schedule]]\ncron = "*/10 * * * *"')
    sim.set_clock(at("2027-01-04 09:45"))
    sim.finish_all()
    sim.set_clock(at("2027-01-04 09:01"))
    net.work_until("2027-01-04 09:35")
    assert sim.do(Hold(target="net@next")) and sim.view("net@next").planned == at(
        "2027-01-04 09:50"
    )
    net.work_until("2027-01-04 09:45")
    assert net.ran() == [f"01-04 09:{minute}" for minute in (40, 10, 20, 30)]


def test_a_step_back_into_an_outage_accounts_for_nothing_twice(sim, net):
    net.define('[[schedule]]\ncron = "@hourly"')
    for hour in (12, 14, 16, 18, 20, 22):
        sim.restart(at(f"2027-01-04 {hour}:30"))
        sim.finish_all()
    sim.set_clock(at("2027-01-04 22:10"))
    net.work_until("2027-01-04 23:10")
    assert [planned for planned, _ in net.rows()] == [f"01-04 {hour}:00" for hour in range(10, 24)]


@pytest.mark.parametrize(
    ("now", "text", "meant"),
    [
        ("2026-11-01 21:30-05:00", "22:00", "2026-10-31 22:00-04:00"),
        ("2026-03-08 22:30-04:00", "22:00", "2026-03-08 22:00-04:00"),
        ("2026-06-03 22:00-04:00", "22:00", "2026-06-03 22:00-04:00"),
        ("2026-06-03 01:00-04:00", "26:00", "2026-06-02 02:00-04:00"),
    ],
)
def test_a_past_time_of_day_is_the_most_recent_however_long_the_day(now, text, meant):
    assert parse_time(text, at(now), "America/New_York", past=True) == at(meant)
