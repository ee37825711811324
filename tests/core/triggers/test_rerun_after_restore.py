"""A generation that a restore has held is never held in silence."""

from engine.core.inputs import StateRestored
from engine.model.commands import Release, Rerun, Thaw


def test_one_that_ended_unknown_is_a_problem_again_when_its_rerun_meets_the_hold(sim):
    sim.define("net", 'jobs.a.run = "x"')
    sim.start("net")
    sim.handle(StateRestored("ann", "backup.tar.gz"))
    sim.exit(sim.key_of("net@1/a"), lost="the state was restored from a backup")
    sim.do(Thaw())
    assert sim.problems() == [("unknown", "net@1")]

    sim.do(Rerun(target="net@1", unknown=True))
    assert sim.view("net@1").status == "held"
    assert sim.problems() == [("late", "net@1")]

    sim.do(Release(target="net@1"))
    sim.finish_all()
    assert sim.view("net@1").status == "succeeded"
    assert sim.problems() == []
