"""What a freeze excuses, and what it does not: a wait for good, a window or a deadline."""

import pytest

from engine.api.queries import GetPlan
from engine.model.commands import Freeze, Thaw
from engine.model.durations import DAY, HOUR
from tests.sim import at


def is_stalled(sim, target):
    return ("stalled", target) in sim.problems()


@pytest.mark.parametrize(
    "wait",
    ['wait_file = "never"', 'wait_jobnet = "other"'],
    ids=["for a file", "for a jobnet that has failed"],
)
def test_a_nightly_freeze_hides_no_wait(sim, wait):
    sim.define("other", 'jobs.a.run = "x"')
    sim.define("net", f"jobs.a.{wait}")
    sim.finish(f"{sim.start('other')}/a", 1)
    sim.start("net")
    sim.do(Freeze(start="18:00", until="21:00"))
    sim.advance(DAY - HOUR)
    assert not is_stalled(sim, "net@1")
    for _ in range(3):
        sim.do(Freeze(start="18:00", until="21:00"))
        sim.advance(DAY)
        assert is_stalled(sim, "net@1")


def test_a_job_behind_a_reserved_slot_stalls_after_a_day(sim):
    sim.define("_settings", "pools.db = 2")
    for name, weight in (("hung", 1), ("big", 2), ("small", 1)):
        sim.define(name, f'jobs.a = {{ run = "x", pools.db = {weight} }}')
        sim.start(name)
    sim.advance(DAY - HOUR)
    assert not is_stalled(sim, "small@1")
    sim.advance(2 * HOUR)
    assert is_stalled(sim, "small@1")


def test_a_wait_that_usually_takes_days_stalls_if_what_it_waits_for_has(sim):
    sim.define("other", 'jobs.a.run = "x"\njobs.b = { run = "x", after = "a" }')
    sim.define("net", 'jobs.a.wait_jobnet = "other"')
    sim.start("net")
    sim.start("other")
    sim.finish("other/a")
    sim.advance(5 * DAY)
    sim.finish("other/b")

    sim.start("net")
    sim.start("other")
    sim.finish("other/a")
    sim.advance(2 * DAY)
    assert sim.problems() == []  # both take their usual time
    sim.finish("other/b")

    sim.start("net")
    sim.start("other")
    sim.advance(DAY - HOUR)
    assert sim.problems() == [("stalled", "other@3")]
    sim.advance(2 * HOUR)
    assert is_stalled(sim, "net@3")


def test_a_job_that_stays_queued_after_a_long_freeze_stalls(sim):
    sim.define("_settings", "pools.db = 1")
    for name in ("hung", "behind"):
        sim.define(name, 'jobs.a = { run = "x", pools = "db" }')
    sim.start("hung")
    sim.do(Freeze())
    sim.start("behind")
    sim.advance(2 * DAY)
    assert not is_stalled(sim, "behind@1")
    sim.do(Thaw())
    sim.advance(HOUR)
    assert is_stalled(sim, "behind@1")


def test_a_wait_that_usually_takes_days_stalls_behind_a_day_of_queueing(sim):
    sim.define("other", 'jobs.a.run = "x"')
    sim.define("net", 'jobs.a.wait_jobnet = "other"')
    sim.start("net")
    sim.start("other")
    sim.advance(5 * DAY)
    sim.finish("other/a")

    sim.start("other")
    sim.advance(DAY)
    sim.start("other")
    sim.start("net")
    sim.advance(DAY - HOUR)
    assert sim.problems() == []
    sim.advance(2 * HOUR)
    assert sim.problems() == [("stalled", "net@2")]


WINDOW = 'schedule.at = "10:00"\nstartup_window = "30m"\njobs.a.run = "x"\n'


@pytest.mark.parametrize("is_down", [False, True])
def test_a_start_that_a_freeze_keeps_past_its_window_is_skipped_as_the_plan_said(sim, is_down):
    sim.define("net", WINDOW)
    sim.do(Freeze(until="8h"))
    first, second = sim.ask(GetPlan(count=2))
    assert "will be skipped" in first.change and not second.change
    assert "will be skipped" in sim.view("net@next").reason
    sim.advance(2 * HOUR)
    if is_down:
        sim.restart(sim.now + 7 * HOUR)
    sim.advance(7 * HOUR)
    assert (sim.view("net@1").status, sim.ran()) == ("skipped", [])
    assert "startup" in sim.view("net@1").reason
    sim.run_until(at("2027-01-05 10:01"))
    assert sim.ran() == ["a"]


def test_a_freeze_that_ends_within_the_window_costs_no_start(sim):
    sim.define("net", WINDOW)
    sim.do(Freeze(until="10:20"))
    assert "delayed by a freeze" in sim.ask(GetPlan(count=1))[0].change
    sim.advance(2 * HOUR)
    assert sim.ran() == ["a"]


def test_a_generation_that_had_begun_goes_on_after_a_freeze_whatever_its_window(sim):
    sim.define("net", WINDOW + 'jobs.b = { after = "a", run = "x" }')
    sim.advance(HOUR + 1)
    sim.do(Freeze(until="8h"))
    sim.finish_all()
    sim.advance(9 * HOUR)
    assert sim.ran() == ["a", "b"]


def test_a_generation_whose_first_job_a_freeze_keeps_misses_its_start_deadline(sim):
    sim.define("net", 'schedule.at = "10:00"\nstart_deadline = "30m"\njobs.a.run = "x"')
    sim.do(Freeze(until="8h"))
    sim.advance(2 * HOUR)
    assert sim.problems() == [("late", "net@1")]
