"""An operator's hold is not ended by the mending of a failure."""

from engine.model.commands import Hold, Release, Rerun


def test_a_generation_that_an_operator_holds_too_stays_held_when_the_failure_is_mended(sim):
    sim.define("net", 'hold_after_failure = true\njobs.a.run = "x"')
    sim.start("net")
    sim.finish_all(a=1)
    sim.start("net")
    sim.do(Hold(target="net@2"))
    sim.do(Rerun(target="net@1"))
    sim.finish_all()
    assert sim.view("net@2").status == "held"

    sim.do(Release(target="net@2"))
    sim.finish_all()
    assert sim.view("net@2").status == "succeeded"
