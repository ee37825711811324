"""Whatever needs a person is a problem, is told once, and ends with its cause."""

import pytest

from engine.api.queries import GetHealth, GetProblems
from engine.core.inputs import AttemptReported, FilesRead
from engine.model.commands import Ack, Freeze, Hold, Kill, Pause, Rerun, Resume, Skip, Thaw
from engine.model.durations import DAY, HOUR, MINUTE
from engine.model.effects import Report, ReportKind
from engine.model.events import Sighting
from tests.sim import at

JOB = '\njobs.a.run = "x"'
DAILY = 'schedule.at = "10:00"' + JOB
EVERY_MINUTE = 'schedule.cron = "* * * * *"' + JOB


@pytest.fixture
def sim(sim):
    return sim.define("_settings", 'notify.run = "true"\npools.db = 1')


def told(sim):
    return [notice.word for notice in sim.notices]


def only_reason(sim):
    (row,) = sim.ask(GetProblems())
    assert row.problem.advice
    return row.problem.reason


def run_well(sim, name, seconds):
    sim.start(name)
    sim.advance(seconds)
    sim.finish_all()


def stalls_after(sim, seconds, target="net@1"):
    sim.advance(seconds - MINUTE)
    assert sim.problems() == []
    sim.advance(2 * MINUTE)
    assert (sim.problems(), told(sim)) == ([("stalled", target)], ["stalled"])


# Stalls.


@pytest.mark.parametrize("unit", ['run = "x"', 'wait_file = "never"', 'wait_event = "1"'])
def test_without_history_a_unit_stalls_after_a_day(sim, unit):
    sim.define("net", f"jobs.a.{unit}").start("net")
    stalls_after(sim, DAY)
    sim.restart()
    sim.advance(2 * DAY)
    assert told(sim) == ["stalled"]


@pytest.mark.parametrize(
    ("keys", "usual", "limit"),
    [("", 10, 15 * MINUTE), ("", HOUR, 3 * HOUR), ('stall_after = "5h"', HOUR, 5 * HOUR)],
)
def test_a_job_stalls_past_stall_after_and_thrice_its_usual_time(sim, keys, usual, limit):
    run_well(sim.define("net", keys + JOB), "net", usual)
    sim.start("net")
    stalls_after(sim, limit, "net@2")
    sim.finish_all()
    assert sim.problems() == []


@pytest.mark.parametrize("keys", ['jobs.a.timeout = "5d"', 'timeout = "5d"', 'deadline = "5d"'])
def test_a_unit_under_a_limit_is_judged_by_that_alone(sim, keys):
    sim.define("net", keys + JOB).start("net")
    sim.advance(4 * DAY)
    assert (sim.problems(), told(sim)) == ([], [])


def test_a_host_that_does_not_answer(sim):
    sim.define("net", JOB).start("net")
    key = sim.key_of("net/a")
    sim.handle(AttemptReported(key, Report(ReportKind.HOST_SILENT, "db1 does not answer")))
    stalls_after(sim, 15 * MINUTE)
    assert "db1 does not answer" in only_reason(sim)
    sim.handle(AttemptReported(key, None))
    assert sim.problems() == []


def test_a_kill_that_has_no_effect(sim):
    sim.define("net", JOB).do(Kill(target=sim.start("net")))
    stalls_after(sim, 15 * MINUTE)


def test_a_job_that_queues_behind_one_without_a_usual_time(sim):
    sim.define("hog", 'jobs.a = { run = "x", pools = ["db"] }').start("hog")
    sim.define("net", 'jobs.b = { run = "x", pools = ["db"] }').start("net")
    stalls_after(sim, 15 * MINUTE)
    assert "hog@1/a" in only_reason(sim)


def test_a_queue_behind_work_that_takes_its_usual_time_is_no_stall(sim):
    run_well(sim.define("net", JOB), "net", 2 * HOUR)
    for _ in range(4):
        sim.start("net")
    for _ in range(4):
        sim.advance(2 * HOUR)
        sim.finish(sim.target_of(next(iter(sim.running))))
    assert told(sim) == []


def test_a_poller_behind_a_held_generation_is_one_problem(sim):
    sim.define("net", EVERY_MINUTE).do(Hold(target="net@next"))
    sim.advance(3 * HOUR)
    assert [kind for kind, _ in sim.problems()] == ["stalled"]
    assert told(sim).count("stalled") == 1


def test_generations_that_wait_for_each_other(sim):
    body = 'jobs.w.wait_jobnet = "{}"\njobs.a = {{ run = "x", after = "w" }}'
    sim.define("one", JOB).define("two", body.format("one")).start("two")
    sim.define("two", JOB).define("one", body.format("two")).start("one")
    sim.advance(16 * MINUTE)
    assert sorted(sim.problems()) == [("stalled", "one@1"), ("stalled", "two@1")]


def test_an_occurrence_without_a_partner_stalls_after_a_day_and_skip_drops_it(sim):
    sim.define("net", 'start.events.x.wait_event = "x"\nstart.events.y.wait_event = "y"' + JOB)
    sim.occur(next(iter(sim.watching)))
    stalls_after(sim, DAY)
    sim.do(Skip(target="net"))
    assert sim.problems() == []


@pytest.mark.parametrize(
    ("stop", "go_on", "target"), [(Pause("net"), Resume("net"), "net"), (Freeze(), Thaw(), "")]
)
def test_a_forgotten_pause_or_freeze_once_it_has_cost_a_start(sim, stop, go_on, target):
    sim.define("net", 'schedule = { at = "10:00", days = "wed" }' + JOB).do(stop)
    sim.run_until(at("2027-01-06 09:59"))
    assert sim.problems() == []
    sim.run_until(at("2027-01-06 11:00"))
    assert (sim.problems(), told(sim)) == ([("stalled", target)], ["stalled"])
    sim.do(go_on)
    assert sim.problems() == []


# Starts that are lost.


def test_catch_up_keeps_every_time_that_is_written(sim):
    sim.define("net", 'schedule.at = ["10:00", "19:00"]' + JOB).restart(at("2027-01-04 20:00"))
    sim.finish_all()
    assert (len(sim.launched), sim.problems()) == (2, [])


@pytest.mark.parametrize(
    ("keys", "dropped"),
    [
        ('schedule.cron = "0 * * * *"', 2),
        ('schedule.cron = "0 * * * *"\ncatch_up = "latest"', 0),
        ('schedule.cron = "*/5 * * * *"', 0),
    ],
)
def test_a_start_that_a_default_drops_is_a_problem_unless_it_is_a_pollers(sim, keys, dropped):
    sim.define("net", keys + JOB).restart(at("2027-01-04 12:01"))
    assert [kind for kind, _ in sim.problems()] == ["dropped"] * dropped
    assert len(sim.notices) <= 1


def test_a_start_that_an_edit_moves_into_the_past_is_a_problem(sim):
    sim.define("net", DAILY).define("net", DAILY.replace("10:00", "11:00"))
    assert sim.problems() == []
    sim.define("net", DAILY.replace("10:00", "08:00"))
    assert (sim.problems(), sim.launched) == ([("dropped", "net@1")], [])
    run_well(sim, "net", 1)
    assert sim.problems() == []


@pytest.mark.parametrize(
    ("absence", "is_acknowledged", "status", "problems"),
    [(18, False, "running", 0), (2 * HOUR, False, "held", 1), (2 * HOUR, True, "skipped", 0)],
)
def test_a_file_that_is_absent_over_its_start(sim, absence, is_acknowledged, status, problems):
    sim.define("net", DAILY).run_until(at("2027-01-04 09:59:50"))
    sim.handle(FilesRead(missing=("net",)))
    assert sim.problems() == [("error", "net")]
    if is_acknowledged:
        sim.do(Ack(target="net"))
    sim.advance(absence)
    sim.read_folder()
    assert (sim.view("net@1").status, len(sim.problems())) == (status, problems)


def test_each_of_many_held_dates_is_a_problem_in_its_turn(sim):
    sim.define("net", DAILY).restart(sim.now + 9 * DAY)
    sim.advance(HOUR / 2)
    assert sim.problems() == [("late", "net@1")]
    sim.do(Skip(target="net@1"))
    assert ("late", "net@2") in sim.problems()


def test_an_event_jobs_monitor_in_trouble_and_a_gap(sim):
    sim.define("net", 'jobs.w.wait_event = "1"').start("net")
    key = sim.key_of("net/w")
    sim.sight(key, Sighting(0, trouble="cannot log in"))
    assert (sim.problems(), sim.is_healthy()) == ([("error", "net@1")], False)
    sim.sight(key, Sighting(0, gap="some were lost"))
    sim.occur(key)
    assert (sim.problems(), sim.is_healthy()) == ([("gap", "net@1")], True)


def test_a_copy_begins_paused_unless_it_can_tell_itself_apart(sim):
    sim.define("pay", DAILY).define("pay - Copy", DAILY)
    for name in ("east", "west"):
        sim.define(name, DAILY.replace('"x"', '"load $JOBNET_NAME"'))
    for name in ("by hand", "by hand too"):
        sim.define(name, JOB)
    sim.run_until(at("2027-01-04 10:01"))
    assert sorted(sim.launched) == ["east@1/a", "pay@1/a", "west@1/a"]
    assert sim.problems() == [("error", "pay - Copy")]


# Notices.


def test_32_failures_are_one_notice_one_count_one_recovery_and_one_ack(sim):
    sim.define("net", EVERY_MINUTE).run_until(sim.now + 32 * MINUTE, lambda: sim.finish_all(a=1))
    assert (len(sim.problems()), told(sim)) == (32, ["failed"])
    sim.do(Pause("net"))
    sim.restart()
    sim.advance(HOUR)
    counts = [notice.reason for notice in sim.notices if notice.word == "failed"][1:]
    assert [reason.split()[0] for reason in counts] == ["31"]
    sim.do(Resume("net"))
    sim.run_until(sim.now + 3 * MINUTE, sim.finish_all)
    assert told(sim).count("recovered") == 1
    sim.do(Ack(all=True, target="net"))
    assert sim.problems() == []


def test_another_cause_and_a_failed_repair_are_news(sim):
    sim.define("net", 'params.N = ""' + JOB)
    for number, code in enumerate((1, 1, 2)):
        sim.start("net", N=str(number))
        sim.finish_all(a=code)
    assert told(sim) == ["failed"] * 2
    sim.do(Rerun(target="net@3"))
    sim.finish_all(a=2)
    assert told(sim) == ["failed"] * 3


def test_a_jobnet_that_flaps_floods_nobody(sim):
    sim.define("net", EVERY_MINUTE)
    sim.run_until(sim.now + 3 * HOUR, lambda: sim.finish_all(a=int(sim.now / MINUTE) % 2))
    assert 4 <= len(sim.notices) <= 12


# Health and metrics.


def test_a_failure_is_unhealthy_only_if_no_receiver_could_be_told(sim):
    sim.define("net", JOB).start("net")
    sim.finish_all(a=1)
    assert sim.is_healthy()
    sim.define("_settings", "# no receiver")
    assert not sim.is_healthy()
    sim.do(Ack(target="net"))
    sim.do(Kill(target=sim.start("net")))
    sim.finish_all()
    assert sim.is_healthy()


def test_the_last_success_stays_among_the_metrics(sim):
    run_well(sim.define("net", 'params.N = ""' + JOB), "net", 0)
    for number in range(12):
        sim.start("net", N=str(number))
        sim.finish_all(a=1)
    lines = sim.ask(GetHealth(metrics=True)).metrics.splitlines()
    (line,) = [line for line in lines if line.startswith("jobnet_last_success")]
    assert float(line.split()[-1]) == at("2027-01-04 09:00")
