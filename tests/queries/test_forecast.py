"""Usual durations, the forecast, the critical path and `at_risk`."""

import pytest

from engine.api.queries import GetGeneration, GetTimeline
from engine.model import commands as c
from engine.queries.forecast import Forecaster
from tests.harness import gate, until
from tests.sim import at

NET = """
    deadline = "30m"
    jobs.first.run = "x"
    jobs.long = { after = "first", run = "x" }
    jobs.short = { after = "first", run = "x" }
    jobs.last = { after = ["long", "short"], run = "x" }
"""


def run_once(sim, first=60):
    target = sim.start("net")
    for unit, seconds in (("first", first), ("short", 120), ("long", 600), ("last", 300)):
        sim.advance(seconds)
        sim.finish(f"{target}/{unit}")


def seen(sim, target):
    return sim.ask(GetGeneration(target, foresight=True))


def risks(sim, target):
    generation = sim.view(target).id
    found = Forecaster(sim.queries.snapshot).all_risks()
    return [str(risk.reason) for risk in found if risk.generation == generation]


@pytest.fixture
def known(sim):
    sim.define("net", NET)
    for first in (60, 60, 500):
        run_once(sim, first)
    sim.run_until(at("2027-01-05 02:00"))
    return sim


def test_without_history_it_says_so_and_does_not_guess(sim):
    target = sim.define("net", NET).start("net")
    sim.advance(29 * 60)
    assert seen(sim, target).forecast is None and not risks(sim, target)
    assert sim.ask(GetTimeline(target)).note == "no history yet, so no forecast"


def test_the_forecast_takes_medians_along_the_critical_path(known):
    target = known.start("net")
    view, timeline = seen(known, target), known.ask(GetTimeline(target))
    assert [unit.usual for unit in view.units] == [60, 720, 120, 300]
    assert view.forecast == at("2027-01-05 02:18")
    assert [view.units[i - 1].path for i in timeline.critical] == ["first", "long", "last"]
    assert timeline.forecast[4] == (at("2027-01-05 02:13"), at("2027-01-05 02:18"))
    assert known.ran()[-1:] == ["first"] and known.statuses(target)["long"] == "waiting"


def test_a_new_job_has_no_history_and_so_there_is_no_forecast(known):
    target = known.define("net", NET + "jobs.new.run = 'x'").start("net")
    assert known.ask(GetTimeline(target)).note == "new has no history, so no forecast"


def test_the_wait_for_a_rerun_is_no_duration(sim):
    target = sim.define("net", "jobs.a.run = 'x'").start("net")
    sim.finish("net/a", 1)
    sim.advance(7200)
    sim.do(c.Rerun(target=target))
    sim.advance(60)
    sim.finish("net/a")
    assert seen(sim, sim.start("net")).forecast == sim.now + 60


@pytest.mark.parametrize("obstacle", ["slow job", "hold", "queue"])
def test_the_risk_comes_before_the_deadline(known, obstacle):
    target = known.start("net")
    if obstacle == "hold":
        known.do(c.Hold(target=f"{target}/long"))
        known.finish(f"{target}/first")
        known.finish(f"{target}/short")
    elif obstacle == "queue":
        known.do(c.Hold(target=target))
        target = known.start("net")
    known.advance(11 * 60)
    assert not risks(known, target) or obstacle == "queue"
    known.advance(3 * 60)
    [reason] = risks(known, target)
    assert "will end about 02:3" in reason and "deadline is 02:30" in reason


def test_the_engine_notifies_once(site):
    site.write(
        "net",
        f"""
        deadline = "1h"
        notify.run = 'echo "$JOBNET_NOTICE $JOBNET_TARGET" >> notices'
        notify.on = ["at_risk", "succeeded"]
        jobs.a.run = '{gate("go")}'
        jobs.b = {{ after = "a", run = "true" }}
        """,
    )
    site.touch("go")
    site.serve().ended(site.start("net"))
    (site.folder / "go").unlink()
    site.tell(c.Delay(target=site.start("net") + "/b", seconds=7200))
    until(lambda: site.view("net@2").at_risk, "the risk")
    site.tell(c.Delay(target="net@2/b", seconds=None))
    site.touch("go")
    until(lambda: "succeeded net@2" in site.lines("notices"), "the last notice")
    assert site.lines("notices").count("at_risk net@2") == 1 and not site.view("net@2").at_risk


def test_a_failure_that_was_passed_over_is_not_forecast_to_come_again(sim):
    retry = 'retry = { count = 1000000, delay = "1m" }'
    sim.define("net", f'jobs.a = {{ run = "x", {retry} }}\njobs.b = {{ run = "x", after = "a" }}')

    def work(unit, seconds, code=0):
        sim.advance(seconds)
        sim.finish(f"net/{unit}", code)

    sim.start("net")
    work("a", 6)
    work("b", 2)
    sim.start("net")
    work("a", 1, code=1)
    sim.do(c.Kill(target="net/a"))
    sim.do(c.Rerun(c.RerunMode.AFTER_FAILED, target="net"))
    work("b", 2)
    sim.start("net")
    assert seen(sim, "net").forecast == sim.now + 8
