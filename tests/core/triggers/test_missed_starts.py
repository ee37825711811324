"""Every scheduled time is accounted for, through outages, edits and slow jobs."""

import random
from collections import Counter
from datetime import date, timedelta

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from engine.api.queries import GetProblems
from engine.model.commands import Delay, Hold, Pause, Release, Resume, Skip
from engine.model.durations import DAY
from engine.schedules.clock import iso
from tests.sim import Sim, at

DAILY = '[[schedule]]\nat = "05:00"'


@pytest.mark.parametrize(
    ("window", "status"), [("30m", "running"), ("1h", "running"), ("29m", "skipped")]
)
def test_a_start_half_an_hour_late_and_its_startup_window(sim, net, window, status):
    net.define(f'startup_window = "{window}"\n[[schedule]]\nat = "12:00"', now="2027-01-04 11:50")
    sim.restart(at("2027-01-04 12:30"))
    assert net.rows() == [("01-04 12:00", status)]
    assert (
        status == "running" or sim.view("net@1").reason == "30m late, and its startup window is 29m"
    )


def test_the_startup_window_also_covers_the_wait_for_the_last_generation(sim, net):
    net.define('startup_window = "10m"\n[[schedule]]\nat = ["10:00", "10:30"]')
    sim.run_until(at("2027-01-04 10:45"))
    sim.finish_all()
    assert net.rows() == [("01-04 10:00", "succeeded"), ("01-04 10:30", "skipped")]


@pytest.mark.parametrize("overlap", ["queue", "skip"])
@pytest.mark.parametrize(
    ("policy", "runs"), [("all", range(72)), ("daily", [34, 71]), ("latest", [71])]
)
def test_six_hours_of_missed_starts(sim, net, policy, runs, overlap):
    net.listen()
    keys = f'catch_up = "{policy}"\noverlap = "{overlap}"\n[[schedule]]\ncron = "*/5 * * * *"'
    net.define(keys, now="2027-01-04 21:01")
    sim.restart(at("2027-01-05 03:01"))
    times, told = [at("2027-01-04 21:05") + 300 * n for n in range(72)], []
    while sim.running:
        ((key, launch),) = sim.running.items()
        told.append(launch.built_ins["JOBNET_SCHEDULED"])
        sim.exit(key, code=0)
    assert told == [iso(times[n], "UTC") for n in runs]
    assert [one.planned for one in sim.history()] == times
    assert all(one.status == "succeeded" or "catch_up" in one.reason for one in sim.history())
    assert [word for word, _ in net.told()] == ["skipped"] * (policy != "all")


def test_a_long_gap_is_one_row_with_a_count(sim, net):
    net.define('catch_up = "latest"\n[[schedule]]\ncron = "* * * * *"')
    sim.restart(sim.now + 2 * DAY)
    assert [(one.status, one.count) for one in sim.history()] == [("skipped", 2879), ("running", 1)]


def test_a_gap_of_over_a_year_is_skipped_and_reported(sim, net):
    net.listen()
    net.define('[[schedule]]\ncron = "* * * * *"')
    sim.restart(sim.now + 400 * DAY)
    sim.advance(60)
    assert [status for _, status in net.rows()] == ["skipped", "running"]
    assert net.told() == [("skipped", "net@1")] and "over a year" in sim.notices[0].reason


@pytest.mark.parametrize("days", [7, 8])
def test_more_than_seven_missed_dates_wait_for_an_operator(sim, net, days):
    net.listen()
    net.define(DAILY)
    sim.restart(sim.now + days * DAY)
    if days > 7:
        sim.restart()
        assert not sim.launched and net.told() == [("late", "net@1")]
        assert sim.problems() == [("late", "net@1")]
        sim.do(Release(target="net"))
    sim.finish_all()
    assert net.ran() == [f"01-{5 + n:02} 05:00" for n in range(days)]
    assert not sim.ask(GetProblems())


def test_a_missed_date_that_is_released_alone_still_reports_its_failure(sim, net):
    net.listen()
    net.define(DAILY)
    sim.restart(sim.now + 9 * DAY)
    sim.do(Release(target="net@1"))
    sim.finish_all(work=1)
    assert net.told() == [("late", "net@1"), ("failed", "net@1"), ("late", "net@2")]


@pytest.mark.parametrize("overlap", ["queue", "skip"])
def test_a_job_that_is_slower_than_its_schedule(sim, net, overlap):
    net.define(f'overlap = "{overlap}"\n[[schedule]]\ncron = "* * * * *"')
    for _ in range(120):
        sim.advance(30)
        for key in list(sim.running):
            if sim.now - sim.view(sim.target_of(key)).started >= 150:
                sim.exit(key, code=0)
        assert len(sim.registry.flows) <= 2
    assert len(sim.history()) == 60
    assert len(sim.launched) == {"queue": 24, "skip": 20}[overlap]
    assert all(one.reason for one in sim.history() if one.status == "skipped")


@pytest.mark.parametrize("keys", ['catch_up = "latest"', 'overlap = "skip"'])
def test_starts_with_different_parameters_never_replace_each_other(sim, net, keys):
    net.define(f'{keys}\nparams = {{ R = "east" }}\n{DAILY}\n{DAILY}\nparams = {{ R = "west" }}')
    net.work_until("2027-01-05 06:00")
    assert [(one.params.get("R", "east"), one.status) for one in sim.history()] == [
        ("east", "succeeded"),
        ("west", "succeeded"),
    ]


@pytest.mark.parametrize("down", [False, True])
def test_nothing_fires_for_the_time_of_a_pause(sim, net, down):
    net.define('[[schedule]]\nat = "18:00"\ndays = "fri"', now="2027-01-08 09:00")
    sim.do(Pause("net"))
    (sim.restart if down else sim.run_until)(at("2027-01-11 09:00"))
    sim.do(Resume("net"))
    net.work_until("2027-01-15 19:00")
    assert net.rows() == [("01-08 18:00", "skipped"), ("01-15 18:00", "succeeded")]
    assert sim.view("net@1").reason == "paused by op"


def test_a_new_or_edited_schedule_never_fires_for_the_past(sim, net):
    net.define(DAILY)
    net.work_until("2027-01-05 10:00")
    net.define('[[schedule]]\nat = "06:00"')
    net.work_until("2027-01-06 10:00")
    assert net.rows() == [("01-05 05:00", "succeeded"), ("01-06 06:00", "succeeded")]


def test_a_schedule_that_is_taken_out_and_put_back_forgets_the_time_between(sim, net):
    net.define(DAILY)
    net.define("")
    net.define(DAILY, now="2027-01-08 09:00")
    sim.restart()
    assert not sim.history()


def test_hold_after_failure(sim, net):
    net.define(f"hold_after_failure = true\n{DAILY}")
    sim.run_until(at("2027-01-05 06:00"))
    sim.finish_all(work=1)
    sim.restart(at("2027-01-07 06:00"))
    assert net.ran() == ["01-05 05:00"] and sim.view("net@2").held
    sim.do(Release(target="net@2"))
    sim.finish_all()
    assert net.ran() == ["01-05 05:00", "01-06 05:00", "01-07 05:00"]


def test_a_start_that_an_operator_changed_keeps_its_place_among_the_missed(sim, net):
    net.define(DAILY)
    sim.do(Delay(target="net@next", seconds=3600))
    sim.do(Skip(target="net@2027-01-07"))
    sim.restart(at("2027-01-08 09:00"))
    sim.finish_all()
    assert net.ran() == ["01-05 05:00", "01-06 05:00", "01-08 05:00"]


def test_a_start_that_an_operator_skipped_replaces_no_missed_one(sim, net):
    net.define(f'catch_up = "latest"\n{DAILY}')
    sim.do(Skip(target="net@2027-01-07"))
    sim.restart(at("2027-01-07 09:00"))
    assert net.ran() == ["01-06 05:00"]


def test_a_start_that_an_operator_held_is_not_replaced(sim, net):
    net.define('[[schedule]]\ncron = "@hourly"')
    sim.run_until(at("2027-01-04 10:01"))
    sim.do(Hold(target="net@next"))
    sim.run_until(at("2027-01-04 13:01"))
    assert [status == "skipped" for _, status in net.rows()] == [False, False, True, False]


@settings(max_examples=8, phases=[Phase.generate])
@given(
    st.integers(0, 2**32),
    st.sampled_from(["daily", "latest", "all"]),
    st.sampled_from(["queue", "skip"]),
    st.sampled_from(["", 'startup_window = "2h"']),
)
def test_a_year_with_outages_has_each_planned_time_exactly_once(
    tmp_path_factory, seed, policy, overlap, window
):
    sim, chance = Sim(tmp_path_factory.mktemp("year"), "2027-01-01 00:00"), random.Random(seed)
    keys = f'catch_up = "{policy}"\noverlap = "{overlap}"\n{window}\ntimezone = "Europe/Berlin"'
    sim.define("net", f'{keys}\n[[schedule]]\nat = ["02:30", "14:00"]\n[jobs.work]\nrun = "true"')
    end = at("2027-12-31 23:00")

    def work():
        if chance.random() < 0.8:
            sim.finish_all(work=int(chance.random() < 0.1))

    while sim.now < end:
        span = chance.choice([40, 3 * 3600, DAY, 3 * DAY, 12 * DAY]) * chance.random()
        later, entry = min(end, sim.now + span), sim.registry.jobnets["net"]
        match chance.choice(["up", "up", "down", "down", "step back", "pause", "plan"]):
            case "up":
                sim.run_until(later, work)
            case "down":
                sim.restart(later)
            case "step back":
                sim.set_clock(sim.now - 50 * chance.random())
            case "pause":
                sim.do(Resume("net") if entry.paused else Pause("net"))
            case "plan" if sim.now < end - 9 * DAY:
                target = f"net@{date.fromtimestamp(sim.now) + timedelta(chance.randint(3, 6))}"
                sim.do(chance.choice([Skip(target=target), Delay(target=target, seconds=600)]))
        if any(flow.root.steering.hold for flow in sim.registry.flows.values()):
            sim.do(Release(target="net"))
    sim.finish_all()

    summer = (date(2027, 3, 28), date(2027, 10, 31))
    days = [date(2027, 1, 1) + timedelta(n) for n in range(365)]
    nights = [
        f"{day} 02:30+0{1 + (summer[0] < day <= summer[1])}:00" for day in days if day != summer[0]
    ]
    noons = [f"{day} 14:00+0{1 + (summer[0] <= day < summer[1])}:00" for day in days]
    history = sim.history()
    assert sorted(one.scheduled for one in history) == sorted(
        map(at, [*nights, *noons, "2027-03-28 03:00+02:00"])
    )
    ran = Counter(
        f"{one.target()}/work" for one in history if one.status in ("succeeded", "failed")
    )
    assert Counter(sim.launched) == ran
    assert all(
        one.status == "skipped" and one.reason
        for one in history
        if f"{one.target()}/work" not in ran
    )
