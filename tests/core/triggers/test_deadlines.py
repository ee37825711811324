import pytest

from engine.api.queries import GetProblems
from engine.model.commands import Delay, Release, Rerun, Skip
from engine.model.durations import DAY, HOUR
from tests.sim import at

NIGHTLY = '[[schedule]]\nat = "22:00"'


def late(sim):
    return [(notice.target, notice.time) for notice in sim.notices if notice.word == "late"]


@pytest.mark.parametrize("key", ["deadline", "start_deadline"])
def test_a_deadline_passes_behind_a_held_predecessor_and_then_the_engine_restarts(sim, net, key):
    net.listen()
    units = (
        'jobs.a = { run = "true", hold = true }\n'
        f'jobs.b = {{ run = "true", after = "a", {key} = "06:00" }}'
    )
    sim.define("net", f"{units}\n{NIGHTLY}")
    sim.run_until(at("2027-01-05 07:00"))
    assert sim.view("net@1/b").late and sim.view("net@1").late and sim.ask(GetProblems())
    sim.restart()
    sim.do(Release(target="net@1/a"))
    sim.finish_all()
    assert late(sim) == [("net@1/b", at("2027-01-05 06:00"))]
    assert sim.view("net@1").status == "succeeded"


def test_a_deadline_that_passes_while_the_engine_is_down(sim, net):
    net.listen()
    net.define(f'deadline = "1h"\nstart_deadline = "5m"\n{NIGHTLY}')
    sim.run_until(at("2027-01-04 22:30"))
    sim.restart(at("2027-01-05 00:00"))
    assert late(sim) == [("net@1", at("2027-01-05 00:00"))]


def test_deadlines_that_are_met_say_nothing(sim, net):
    net.listen()
    net.define(f'deadline = "23:00"\nstart_deadline = "1m"\n{NIGHTLY}')
    net.work_until("2027-01-07 00:00")
    assert not sim.notices and not any(one.late for one in sim.history())


def test_a_delay_does_not_move_the_deadline(sim, net):
    net.listen()
    net.define(f'start_deadline = "23:00"\n{NIGHTLY}')
    sim.do(Delay(target="net@next", seconds=7200))
    net.work_until("2027-01-05 01:00")
    assert late(sim) == [("net@1", at("2027-01-04 23:00"))]


def test_what_is_skipped_is_not_also_late(sim, net):
    net.listen()
    net.define(f'deadline = "1h"\nstartup_window = "1h"\n{NIGHTLY}')
    sim.do(Skip(target="net@next"))
    sim.restart(sim.now + 4 * DAY)
    assert [word for word, _ in net.told()] == ["skipped"]


def test_a_deadline_inside_a_jobnet_whose_day_it_is_not_does_not_count(sim):
    nested = 'jobs.b = { after = "a", days = "sun", jobs.c = { run = "true", deadline = "1h" } }'
    sim.define("net", f'jobs.a.run = "true"\n{nested}')
    sim.start("net")
    sim.advance(2 * HOUR)
    assert sim.problems() == []


@pytest.mark.parametrize("owner", ["", "jobs.a."])
def test_a_rerun_that_hangs_after_its_deadline_was_flagged_is_stalled(sim, owner):
    sim.define("net", f'{owner}deadline = "1h"\njobs.a.run = "true"')
    sim.start("net")
    sim.advance(2 * DAY)
    assert sim.problems() == [("late", "net@1")]
    sim.finish_all(a=1)
    sim.do(Rerun(target="net@1"))
    sim.advance(HOUR)
    assert sim.problems() == []
    sim.advance(DAY)
    assert sim.problems() == [("stalled", "net@1")]
