"""Freezes and pauses that have times, and `triggers = false`. The clock begins at 09:00."""

import pytest

from engine.api.queries import GetAudit, GetGeneration
from engine.core.inputs import FilesRead
from engine.model.commands import Freeze, Hold, Pause, Release, Thaw
from engine.model.errors import Misuse, Refusal
from engine.model.jobnet import Settings
from tests.sim import at

JOB = 'jobs.a.run = "x"\n'
HOURLY = 'catch_up = "all"\nschedule.cron = "0 * * * *"\n' + JOB


def today(time):
    return at(f"2027-01-04 {time}")


def live_until(sim, time):
    sim.run_until(today(time), each=sim.finish_all)


def test_a_planned_freeze_delays_jobs_and_is_no_problem(sim):
    sim.define("net", HOURLY).do(Freeze("10:30", "13:30"))
    live_until(sim, "13:29")
    assert (sim.launched, sim.problems()) == (["net@1/a"], [])
    assert sim.view("net@2/a").reason == "frozen by op until 01-04 13:30"
    live_until(sim, "13:31")
    assert (len(sim.launched), sim.problems()) == (4, [])
    actions = [(row.record.user, row.record.action) for row in sim.ask(GetAudit())]
    assert actions == [("op", "freeze"), ("jobnet", "freeze"), ("jobnet", "thaw")]


@pytest.mark.parametrize(("back_at", "launches"), [("11:10", 0), ("12:10", 1)])
def test_a_freeze_holds_by_the_clock_across_an_outage(sim, back_at, launches):
    sim.define("net", HOURLY).do(Freeze("09:30", "12:00"))
    sim.restart(today(back_at))
    assert len(sim.launched) == launches


def test_a_planned_end_does_not_end_a_freeze_that_has_none(sim):
    sim.do(Freeze("10:00", "11:00"))
    sim.do(Freeze())
    live_until(sim, "12:00")
    assert sim.registry.engine.frozen


def test_freezes_that_overlap_end_with_the_last(sim):
    sim.do(Freeze("10:00", "12:00"))
    sim.do(Freeze("10:30", "11:00"))
    live_until(sim, "11:30")
    assert sim.registry.engine.frozen_until == today("12:00")


def test_thaw_ends_the_present_freeze_and_else_calls_off_the_next(sim):
    sim.do(Freeze("22:00", "06:00"))
    assert sim.registry.engine.planned_freezes[0].until == at("2027-01-05 06:00")
    sim.do(Freeze(until="1h"))
    assert "still planned from 22:00 until 01-05 06:00" in sim.do(Thaw()).warning
    assert "called off" in sim.do(Thaw()).message
    assert not sim.registry.engine.planned_freezes


def test_an_end_before_the_start_is_refused(sim):
    with pytest.raises(Misuse, match="not after its start"):
        sim.do(Freeze("2h", "1h"))


def test_the_freeze_of_a_restore_gets_no_end(sim):
    sim.do(Freeze(until="1h"))
    sim.restore(sim.back_up())
    with pytest.raises(Refusal, match="after a restore"):
        sim.do(Freeze(until="1h"))
    live_until(sim, "12:00")
    assert sim.registry.engine.frozen


def test_the_forecast_counts_a_planned_freeze(sim):
    sim.define("net", 'schedule.at = ["09:30", "11:00"]\n' + JOB)
    sim.run_until(today("09:40"))
    sim.finish_all()
    sim.do(Freeze("10:30", "12:00"))
    assert sim.ask(GetGeneration("net@next", foresight=True)).forecast == today("12:10")


def test_a_pause_with_an_end_skips_in_silence_and_resumes_by_itself(sim):
    sim.define("net", HOURLY).do(Pause("net", "12:00"))
    with pytest.raises(Refusal, match="paused by op until 01-04 12:00"):
        sim.start("net")
    live_until(sim, "12:30")
    assert [row.status for row in sim.history("net")] == ["skipped", "skipped", "succeeded"]
    assert (sim.problems(), sim.registry.jobnets["net"].paused) == ([], "")


def test_after_an_outage_only_the_starts_before_the_end_of_a_pause_are_skipped(sim):
    sim.define("net", HOURLY).do(Pause("net", "10:30"))
    sim.restart(today("12:30"))
    sim.finish_all()
    assert [row.status for row in sim.history("net")] == ["skipped", "succeeded", "succeeded"]


def test_without_triggers_only_starts_by_hand_run_and_nothing_is_caught_up(sim):
    sim.define("net", HOURLY).define("inbox", 'start.events.go.wait_event = "go"\n' + JOB)
    sim.do(Hold(target="net@next"))
    sim.do(Release(target="net@next"))
    sim.handle(FilesRead(Settings(triggers=False)))
    assert not sim.watching
    sim.restart(today("10:30"))
    live_until(sim, "12:30")
    sim.start("net")
    sim.finish_all()
    assert (sim.launched, sim.problems()) == (["net@2/a"], [])
    sim.handle(FilesRead(Settings()))
    live_until(sim, "13:30")
    assert (len(sim.launched), len(sim.watching), sim.problems()) == (2, 1, [])
