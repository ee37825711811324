"""The shortcuts by which few waiters are judged must leave none waiting for what has come."""

import tempfile
from contextlib import suppress
from datetime import date, timedelta
from unittest.mock import Mock

from hypothesis import given
from hypothesis import strategies as st

from engine.core.triggers import waiters
from engine.core.triggers.prerequisites import judge
from engine.model.commands import Ack, Kill, Rerun, Skip, Start
from engine.model.durations import DAY
from engine.model.errors import JobnetError
from engine.model.status import Status
from tests.sim import Sim

JOBS = 'max_running = 9\njobs.a.run = "x"\njobs.b = { after = "a", run = "x" }\n'
SCHEDULES = ("", 'schedule.at = "10:00"', 'schedule.at = ["08:00", "10:00"]')
WAITS = st.builds(
    '{{ target = "{}", dates = "{}", starts = "{}" }}'.format,
    st.sampled_from(["other", "other/a"]),
    st.sampled_from(["same", "previous", "3d"]),
    st.sampled_from(["all", "last"]),
)
COMMANDS = {"ack": Ack, "kill": Kill, "rerun": Rerun, "skip": Skip}
STEPS = st.tuples(
    st.sampled_from(["wait", "wait", "start", "succeed", "succeed", "fail", "day", *COMMANDS]),
    st.integers(0, 4),
)


def take(sim, step, number):
    day = date(2027, 1, 3) + timedelta(number)
    running = list(sim.running)
    if step == "wait":
        sim.do(Start("net", date=day))
    elif step == "start":
        sim.do(Start("other", date=day))
    elif step == "day":
        sim.advance(DAY)
    elif step in COMMANDS:
        sim.do(COMMANDS[step](target=f"other@{day}"))
    elif running:
        sim.exit(running[number % len(running)], code=int(step == "fail"))


@given(st.sampled_from(SCHEDULES), WAITS, st.lists(STEPS, min_size=10, max_size=30))
def test_whatever_still_waits_would_also_after_a_full_judgment(schedule, wait, steps):
    with tempfile.TemporaryDirectory() as folder:
        sim = Sim(folder)
        sim.define("other", JOBS + schedule)
        sim.define("net", f"max_running = 30\njobs.w.wait_jobnet = {wait}")
        for step, number in steps:
            with suppress(JobnetError):
                take(sim, step, number)
            for flow in sim.registry.queues["net"].active.values():
                (wanted,) = flow.graph.prerequisites.values()
                assert judge(sim.registry, wanted, flow.generation).status is Status.RUNNING


def test_the_end_of_one_date_looks_only_at_those_that_may_wait_for_it(sim, monkeypatch):
    dates = 40
    wait = 'jobs.w.wait_jobnet = { target = "net", dates = "previous" }'
    sim.define("net", f'max_running = {dates}\n{wait}\njobs.a = {{ after = "w", run = "x" }}')
    for number in range(dates):
        sim.do(Start("net", date=date(2026, 1, 1) + timedelta(number)))
    inquiry = Mock(wraps=waiters.Inquiry)
    monkeypatch.setattr(waiters, "Inquiry", inquiry)
    sim.finish_all()
    assert len(sim.ran()) == dates and inquiry.call_count < 5 * dates
