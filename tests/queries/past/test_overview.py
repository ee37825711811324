"""What ran within a span, what went wrong, and what became of that."""

import pytest

from engine.api.past_queries import GetActions, GetOverview
from engine.core import inputs
from engine.model.commands import Ack, Mark, Rename, Rerun, Skip, Start
from engine.model.durations import DAY, HOUR
from engine.model.errors import Misuse
from engine.model.status import Status
from tests.sim import at

ONE_JOB = 'jobs.a.run = "true"'


def run(sim, name, seconds=60, code=0):
    target = sim.start(name)
    sim.advance(seconds)
    sim.finish_all(a=code)
    return target


@pytest.fixture
def bars(pages):
    return lambda **span: [bar for page in pages(GetOverview(**span)) for bar in page.bars]


@pytest.fixture
def incidents(pages):
    def by_target(**span):
        found = [
            one for page in pages(GetOverview(incidents=True, **span)) for one in page.incidents
        ]
        targets = [incident.generation.target() for incident in found]
        assert len(set(targets)) == len(targets)
        return dict(zip(targets, found, strict=True))

    return by_target


def test_there_is_a_bar_for_all_that_touches_the_span(sim, bars):
    sim.define("one", ONE_JOB).define("two", ONE_JOB)
    run(sim, "one", HOUR)  # from 09:00
    run(sim, "two", HOUR, code=1)
    run(sim, "one", HOUR)
    sim.start("two")
    sim.advance(HOUR)
    assert [(bar.target(), bar.status, bar.took, bar.problem) for bar in bars()] == [
        ("one@1", "succeeded", HOUR, False),
        ("one@2", "succeeded", HOUR, False),
        ("two@1", "failed", HOUR, True),
        ("two@2", "running", None, False),
    ]
    assert [bar.target() for bar in bars(since="10:30", until="11:30")] == ["one@2", "two@1"]
    sim.advance(2 * DAY)
    assert [bar.target() for bar in bars()] == ["two@2"]
    assert len(bars(until="2027-01-04 12:30")) == 4


def test_a_generation_that_runs_again_has_one_bar(sim, bars):
    run(sim.define("net", ONE_JOB), "net", code=1)
    sim.do(Rerun(target="net@1"))
    assert [(bar.status, bar.ended, bar.failures) for bar in bars()] == [("running", None, 1)]


def test_bars_outlive_keep_and_follow_a_rename(sim, bars):
    sim.define("net", f'keep = "1s"\n{ONE_JOB}')
    for _ in range(12):
        run(sim, "net")
    sim.handle(inputs.PruneJobnet("net", sim.now))
    sim.do(Rename("net", "new"))
    assert [bar.target() for bar in bars()][:3] == ["new", "new", "new@3"]
    assert {bar.ended - bar.started for bar in bars()} == {60}


def test_a_span_that_ends_before_it_begins_is_refused(sim):
    with pytest.raises(Misuse, match="later than the end"):
        sim.ask(GetOverview(since="1h", until="2h"))


def test_each_way_of_mending_is_told(sim, incidents):
    for name in ("left", "rerun", "marked", "redone", "fine"):
        run(sim.define(name, ONE_JOB), name, code=int(name != "fine"))
    sim.do(Rerun(target="rerun@1"))
    sim.finish_all()
    sim.do(Rerun(target="marked@1"))
    sim.finish_all(a=1)
    sim.do(Mark(target="marked@1/a", status=Status.SUCCEEDED))
    sim.do(Ack(target="redone@1"))
    run(sim, "redone")
    found = incidents()
    assert {target: one.mending and one.mending.how for target, one in found.items()} == {
        "left@1": None,
        "rerun@1": "rerun",
        "marked@1": "mark",
        "redone@1": "generation",
    }
    assert found["redone@1"].mending.by == "redone@2"
    assert {(one.failure.reason, one.has_failed_in_span) for one in found.values()} == {
        ("a: exit 1", True)
    }


def test_an_old_failure_is_told_when_it_is_mended(sim, incidents):
    for name in ("rerun", "redone", "left"):
        run(sim.define(name, ONE_JOB), name, code=1)
    day = sim.view("redone@1").date
    sim.advance(3 * DAY)
    assert incidents() == {}
    sim.do(Rerun(target="rerun@1"))
    sim.do(Start("redone", date=day))
    sim.finish_all()
    found = incidents()
    assert {target: one.has_failed_in_span for target, one in found.items()} == {
        "redone@1": False,
        "rerun@1": False,
    }


def test_lateness_outlasts_its_problem(sim, incidents):
    run(sim.define("net", f'{ONE_JOB}\njobs.a.deadline = "10m"'), "net", seconds=900)
    assert sim.problems() == []
    assert incidents()["net@1"].lateness.reason == "a was to end by 09:10, and was 5m late"
    assert incidents(until="09:05") == {}


def test_what_is_late_without_having_started_is_told(sim, incidents, bars):
    sim.define("net", f'start_deadline = "1m"\n{ONE_JOB}')
    sim.start("net")
    sim.start("net")
    sim.advance(120)
    assert incidents()["net@2"].lateness.reason == "it was to start by 09:01"
    assert [bar.target() for bar in bars()] == ["net@1"]


def test_a_dropped_start_is_told_and_a_skipped_one_is_counted(sim, incidents, pages):
    sim.define("net", f'{ONE_JOB}\n[[schedule]]\ncron = "0 10,11,13 * * *"')
    sim.restart(at("2027-01-04 11:30"))
    sim.finish_all()
    sim.do(Skip(target="net@next"))
    sim.advance(2 * HOUR)
    (dropped,) = incidents().values()
    assert dropped.drop.time == at("2027-01-04 10:00") and not dropped.failure
    assert sum(page.skipped for page in pages(GetOverview(incidents=True))) == 1


def test_the_actions_are_those_of_the_span(sim, pages):
    run(sim.define("net", ONE_JOB), "net", HOUR, code=1)
    sim.do(Rerun(target="net@1"))
    sim.advance(HOUR)
    sim.do(Start("net"))
    span = sim.ask(GetOverview(since="09:30", until="10:30")).span
    assert [record.action for page in pages(GetActions(span)) for record in page.actions] == [
        "rerun"
    ]
