"""`wait_jobnet` across dates and starts."""

from datetime import date
from unittest.mock import Mock

import pytest

from engine.api.queries import GetProblems
from engine.core.triggers import prerequisites
from engine.model.commands import Ack, Backfill, Mark, Pause, Rename, Rerun, Resume, Skip, Start
from engine.model.durations import DAY, HOUR, TimeOfDay
from engine.model.status import Status
from tests.sim import at

JOB = '\njobs.a.run = "x"'
DAILY = 'schedule.at = "10:00"' + JOB
HOURLY = 'schedule.cron = "0 * * * *"' + JOB


def waiter(sim, keys=""):
    """Start a jobnet that waits for `other`, and return how to see its wait."""
    sim.define("net", f'max_running = 9\njobs.w.wait_jobnet = {{ target = "other"{keys} }}')
    target = f"{sim.start('net')}/w"
    return lambda: (sim.view(target).status, sim.view(target).reason)


def work_until(sim, end, failing_at=""):
    def work():
        sim.finish_all(a=int(bool(failing_at) and sim.now == at(failing_at)))

    sim.run_until(at(end), work)


def test_a_date_without_a_plan_stands_for_the_last_one_before_it(sim):
    sim.define("other", 'schedule = { at = "10:00", days = 4 }' + JOB)
    work_until(sim, "2027-01-05 12:00", failing_at="2027-01-04 10:00")
    wait = waiter(sim)
    assert wait()[0] == "running"
    assert "other@1 is failed" in wait()[1]
    sim.do(Rerun(target="other"))
    sim.finish_all()
    assert wait()[0] == "succeeded"


@pytest.mark.parametrize(
    ("keys", "status"), [('schedule = { at = "10:00", days = 9 }', "bypassed"), ("", "running")]
)
def test_it_is_bypassed_only_for_a_scheduled_jobnet_that_has_had_no_date(sim, keys, status):
    sim.define("other", keys + JOB)
    assert waiter(sim)()[0] == status


def test_all_hourly_starts_must_be_done_and_the_reason_says_which_is_not(sim):
    sim.set_clock(at("2027-01-04 23:30"))
    sim.define("other", HOURLY)
    work_until(sim, "2027-01-05 23:30", failing_at="2027-01-05 03:00")
    wait = waiter(sim)
    assert wait()[0] == "running"
    assert "23 of 24 starts of other; 03:00 failed" in wait()[1]
    assert waiter(sim, ', starts = "last"')()[0] == "succeeded"
    sim.do(Start("other", date=date(2027, 1, 5), time=TimeOfDay(3 * HOUR)))
    sim.finish_all()
    assert wait()[0] == "succeeded"


def test_starts_planned_after_the_waiting_generation_count_only_if_there_is_no_earlier(sim):
    sim.define("other", 'schedule.at = ["10:00", "20:00"]' + JOB)
    early = waiter(sim)
    work_until(sim, "2027-01-04 12:00")
    assert (early()[0], waiter(sim)()[0]) == ("running", "succeeded")
    work_until(sim, "2027-01-04 21:00")
    assert early()[0] == "succeeded"


def test_every_set_of_parameters_counts_until_its_failure_is_acknowledged(sim):
    sim.define("other", 'params.SITE = ""' + JOB)
    for site, code in (("east", 1), ("west", 0)):
        sim.start("other", SITE=site)
        sim.finish_all(a=code)
    wait = waiter(sim)
    assert wait()[0] == "running"
    assert "SITE=east failed" in wait()[1]
    sim.do(Ack(target="other@1"))
    assert wait()[0] == "succeeded"


def test_a_dropped_start_is_waited_for_while_it_is_a_problem(sim):
    sim.define("other", 'schedule.cron = "0 10-13 * * *"' + JOB)
    work_until(sim, "2027-01-04 23:00")
    sim.restart(at("2027-01-05 14:00"))
    sim.finish_all()
    wait = waiter(sim)
    sim.do(Backfill("other", date(2027, 1, 5), date(2027, 1, 5)))
    sim.finish_all(a=1)  # that stops the backfill, and skips its other starts
    sim.do(Rerun(target="other@9"))
    sim.finish_all()
    assert "2 of 4 starts of other" in wait()[1]
    sim.do(Backfill("other", date(2027, 1, 5), date(2027, 1, 5)))
    sim.finish_all()
    assert (wait()[0], sim.problems()) == ("succeeded", [])


@pytest.mark.parametrize(("dates", "count"), [("7d", 7), ("month", 12)])
def test_a_span_of_dates(sim, dates, count):
    """The 1st to the 3rd are from before the schedule began, and are not waited for."""
    sim.define("other", DAILY)
    work_until(sim, "2027-01-15 12:00", failing_at="2027-01-09 10:00")
    wait = waiter(sim, f', dates = "{dates}"')
    assert f"{count - 1} of {count} starts of other; 2027-01-09 10:00 failed" in wait()[1]
    sim.do(Rerun(target="other@2027-01-09"))
    sim.finish_all()
    assert wait()[0] == "succeeded"


def test_starts_that_an_operator_has_skipped_are_not_waited_for(sim):
    sim.define("other", DAILY).do(Skip(target="other@2027-01-05"))
    work_until(sim, "2027-01-06 12:00")
    sim.do(Pause("other"))
    work_until(sim, "2027-01-07 12:00")
    sim.do(Resume("other"))
    work_until(sim, "2027-01-08 12:00")
    assert waiter(sim, ', dates = "7d"')()[0] == "succeeded"


def test_a_wait_follows_the_other_jobnet_through_a_rename(sim):
    sim.define("other", JOB)
    wait = waiter(sim)
    sim.do(Rename("other", "renamed"))
    sim.start("renamed")
    sim.finish_all()
    assert wait()[0] == "succeeded"


def test_today_needs_yesterday_and_leaves_it_room_to_be_rerun(sim):
    wait = 'jobs.w.wait_jobnet = { target = "net", dates = "previous" }'
    sim.define("net", f'schedule.at = "10:00"\n{wait}\njobs.a = {{ run = "x", after = "w" }}')
    work_until(sim, "2027-01-06 12:00", failing_at="2027-01-04 10:00")
    assert (sim.view("net@1/w").status, sim.launched) == ("bypassed", ["net@1/a"])
    sim.do(Rerun(target="net@1"))
    sim.finish_all()
    assert sim.launched[1:] == ["net@1/a", "net@2/a", "net@3/a"]


def test_a_wait_for_a_failure_that_was_only_acknowledged_stalls_whatever_is_usual(sim):
    sim.define("other", DAILY)
    for _ in range(2):
        failure = sim.now + HOUR
        sim.run_until(failure + 1)
        sim.finish_all(a=1)
        failed = sim.view("other").target()
        waiter(sim)
        sim.do(Ack(target=failed))
        sim.run_until(failure + 2 * DAY, sim.finish_all)
        assert [kind for kind, _ in sim.problems()] == ["stalled"]
        sim.do(Rerun(target=failed))
        sim.finish_all()
        sim.advance(DAY - HOUR)


def test_generations_that_wait_for_each_other_are_stalled_until_one_is_let_go(sim):
    chosen_wait = """
        jobs.ask = {{ judge = {{ var = "JOBNET_NAME", set = true }}, then = "w" }}
        jobs.w.wait_jobnet = "{}"
        jobs.a = {{ after = "ask", run = "x" }}
    """
    sim.define("right", JOB)
    sim.define("left", chosen_wait.format("right"))
    sim.define("right", chosen_wait.format("left"))
    sim.start("left")
    sim.start("right")
    sim.advance(HOUR)
    for _ in ("before a restart", "and after it"):
        assert sim.problems() == [("stalled", "left@1"), ("stalled", "right@1")]
        sim.restart()
    assert "left@1 -> right@1 -> left@1" in sim.ask(GetProblems())[0].problem.reason
    sim.do(Mark(target="left@1/w", status=Status.WARNING))
    sim.finish_all()
    assert sim.problems() == []


def test_a_restart_judges_each_rung_of_a_stalled_ladder_only_a_few_times(sim, monkeypatch):
    rungs = 20
    sim.define("net0", JOB).start("net0")
    for number in range(1, rungs):
        sim.define(f"net{number}", f'jobs.w.wait_jobnet = "net{number - 1}"').start(f"net{number}")
    sim.advance(2 * DAY)
    assert len(sim.problems()) == rungs
    judge = Mock(wraps=prerequisites.judge)
    monkeypatch.setattr(prerequisites, "judge", judge)
    sim.restart()
    assert len(sim.problems()) == rungs and judge.call_count < 3 * rungs


def test_a_waiter_that_looked_back_takes_its_own_date_once_that_has_work(sim):
    sim.define("other", 'schedule = { at = "10:00", days = 4 }' + JOB)
    work_until(sim, "2027-01-05 12:00", failing_at="2027-01-04 10:00")
    wait = waiter(sim)
    sim.do(Start("other", date=date(2027, 1, 5)))
    assert wait()[0] == "running"
    sim.finish_all()
    assert wait()[0] == "succeeded"


def test_under_last_a_newer_success_ends_the_wait_for_a_failure(sim):
    sim.define("other", 'params.N = ""' + JOB).start("other")
    sim.finish_all(a=1)
    wait = waiter(sim, ', starts = "last"')
    sim.start("other", N="2")
    assert wait()[0] == "running"
    sim.finish_all()
    assert wait()[0] == "succeeded"
