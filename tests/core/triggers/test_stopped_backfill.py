"""What a backfill has not come to is still to be done."""

from datetime import date

from engine.model.commands import Backfill, Rerun, Start

DAY = date(2027, 1, 3)


def test_a_prerequisite_waits_for_the_starts_that_a_stopped_backfill_has_left(sim):
    sim.define("hourly", 'jobs.load.run = "x"\n[[schedule]]\ncron = "0 * * * *"')
    sim.define("summary", 'jobs.loaded.wait_jobnet = "hourly"')
    sim.do(Backfill("hourly", DAY, DAY))
    sim.finish_all(load=1)
    sim.do(Start("summary", date=DAY))
    sim.do(Rerun(target="hourly@1"))
    sim.finish_all()

    waiter = sim.view("summary@1/loaded")
    assert waiter.status == "running"
    assert "1 of 24 starts of hourly; 01:00 has not run" in waiter.reason

    sim.do(Backfill("hourly", DAY, DAY))
    sim.finish_all()
    assert sim.view("summary@1").status == "succeeded"
