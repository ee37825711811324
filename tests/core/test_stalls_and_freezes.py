"""A freeze with an end excuses a wait, but no number of them may hide one for good."""

import pytest

from engine.model.commands import Freeze, Thaw
from engine.model.durations import DAY, HOUR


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
