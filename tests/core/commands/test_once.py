"""A `once` job does its work one time for a date, whichever generations try."""

from contextlib import nullcontext
from datetime import date

import pytest

from engine.core.inputs import FilesRead, PruneJobnet
from engine.model.commands import (
    Ack,
    Backfill,
    Kill,
    Mark,
    Release,
    Rename,
    Rerun,
    Start,
    Thaw,
)
from engine.model.durations import DAY, HOUR, TimeOfDay
from engine.model.errors import Misuse, Refusal
from engine.model.status import Status
from tests.sim import at

MONDAY = date(2027, 1, 4)
TUESDAY = date(2027, 1, 5)
PAY = """
jobs.pay = { run = "x", once = true, retry = { count = 5, delay = "1s" } }
jobs.tell = { run = "x", after = "pay" }
"""
AT_SIX = 'schedule.at = "18:00"' + PAY
HOURLY = 'schedule.cron = "0 * * * *"' + PAY


def payments(sim):
    return [target for target in sim.launched if target.endswith("/pay")]


def work_until(sim, end):
    sim.finish_all()
    sim.run_until(at(end), sim.finish_all)


def run_without_an_engine(sim, now, **options):
    """As `jobnet run` does, with an engine of its own that fires no schedule."""
    sim.restart(at(now), triggers=False)
    sim.do(Start("net", **options))
    sim.finish_all()


def prune(sim):
    while sim.handle(PruneJobnet("net", sim.now)).after_number is not None:
        pass


def test_a_run_by_hand_during_an_outage_is_the_missed_start(sim):
    sim.define("net", AT_SIX)
    run_without_an_engine(sim, "2027-01-04 19:00")
    sim.restart(at("2027-01-04 20:00"))
    sim.finish_all()
    assert payments(sim) == ["net@1/pay"]
    assert (sim.view("net@2").status, sim.problems()) == ("skipped", [])
    assert "net@1" in sim.view("net@2").reason


def test_past_midnight_a_run_by_hand_must_say_which_date_it_means(sim):
    sim.define("net", AT_SIX)
    with pytest.raises(Refusal, match="--date 2027-01-04 or --date 2027-01-05"):
        run_without_an_engine(sim, "2027-01-05 00:30")
    run_without_an_engine(sim, "2027-01-05 00:31", date=MONDAY)
    sim.restart()
    work_until(sim, "2027-01-05 19:00")
    assert [sim.view(target.removesuffix("/pay")).date for target in payments(sim)] == [
        MONDAY,
        TUESDAY,
    ]


def test_a_start_that_is_still_to_come_fires_and_fails_the_spent_job(sim):
    sim.define("net", AT_SIX + 'jobs.undo = { run = "x", recovers = "pay" }').start("net")
    work_until(sim, "2027-01-04 19:00")
    assert sim.ran() == ["pay", "tell"]
    assert sim.problems() == [("failed", "net@2")]
    assert "net@1" in sim.view("net@2/pay").reason


@pytest.mark.parametrize(
    "edit",
    [
        'schedule.at = "18:00"\nparams.BANK = "north"',
        'schedule.at = ["10:00", "18:00"]\nparams.BANK = "north"\nschedule.days = "tue"',
        'schedule.cron = "30 17 * * *"\nparams.BANK = "north"',
        'schedule.at = "18:00"\nparams = { BANK = "south", FEE = 1 }',
    ],
)
def test_no_edit_makes_a_dates_work_new(sim, edit):
    sim.define("net", 'schedule.at = "10:00"\nparams.BANK = "north"' + PAY)
    work_until(sim, "2027-01-04 12:00")
    sim.define("net", edit + PAY)
    work_until(sim, "2027-01-04 23:00")
    with pytest.raises(Refusal, match="net@1 has or may have done it; --force"):
        sim.do(Start("net", date=MONDAY))
    assert payments(sim) == ["net@1/pay"]


@pytest.mark.parametrize(
    ("jobs", "is_new"),
    [
        ('jobs.transfer = { run = "./pay", once = true }', False),
        ('jobs.bank.jobs.pay = { run = "./pay", once = true }', False),
        ('jobs.pay = { run = "./pay --fast", once = true }', False),
        ('jobs.transfer = { run = "./refund", once = true }', True),
        ('jobs.pay.run = "true"\njobs.twin = { run = "./pay", once = true }', True),
    ],
)
def test_a_job_stays_spent_if_it_keeps_its_path_or_its_command(sim, jobs, is_new):
    sim.define("net", 'jobs.pay = { run = "./pay", once = true }').start("net")
    sim.finish_all()
    sim.define("net", jobs)
    with nullcontext() if is_new else pytest.raises(Refusal, match="only once"):
        sim.start("net")
        sim.finish_all()
        assert sim.view("net@2").status == "succeeded"


def test_a_copy_for_a_new_value_is_not_spent_by_the_one_that_it_replaces(sim):
    for stores in ([1], [2]):
        sim.define("net", f'jobs.pay = {{ run = "x", once = true, for_each.STORE = {stores} }}')
        sim.start("net")
        sim.finish_all()
    assert sim.ran() == ["pay/1", "pay/2"]


def test_a_start_that_is_added_is_new_work_and_the_old_one_stays_done(sim):
    sim.define("net", 'schedule.at = "10:00"' + PAY)
    work_until(sim, "2027-01-04 12:00")
    sim.define("net", 'schedule.at = ["10:00", "18:00"]' + PAY)
    work_until(sim, "2027-01-04 23:00")
    assert "nothing is queued" in sim.do(Backfill("net", MONDAY, MONDAY)).message
    assert payments(sim) == ["net@1/pay", "net@2/pay"]


def test_a_start_that_a_new_holiday_shifts_is_the_same_work(sim):
    keys = 'schedule = { at = "10:00", days = 4, if_closed = "after" }\ncalendar = "bank"' + PAY
    sim.define("_settings", 'calendars.bank.closed = ["sun"]').define("net", keys)
    work_until(sim, "2027-01-04 12:00")
    sim.define("_settings", 'calendars.bank.closed = ["sun", 2027-01-04]')
    work_until(sim, "2027-01-05 12:00")
    assert payments(sim) == ["net@1/pay"]


def test_only_parameters_that_differ_from_their_defaults_make_other_work(sim):
    sim.define("net", 'params.SITE = "east"' + PAY)
    for params in ({}, {"SITE": "west"}):
        sim.start("net", **params)
        sim.finish_all()
    for params in ({}, {"SITE": "east"}, {"SITE": "west"}):
        with pytest.raises(Refusal, match="only once"):
            sim.start("net", **params)
    sim.advance(DAY)
    sim.start("net")
    assert len(payments(sim)) == 3


def test_force_repeats_it_one_time(sim):
    sim.define("net", PAY).start("net")
    sim.finish_all()
    sim.do(Start("net", force=True))
    sim.finish_all(tell=1)
    with pytest.raises(Refusal, match="only once"):
        sim.do(Rerun(target="net/pay"))
    assert len(payments(sim)) == 2


def test_a_second_start_is_refused_while_the_first_is_under_way(sim):
    sim.define("net", "max_running = 2" + PAY).start("net")
    with pytest.raises(Refusal, match="net@1"):
        sim.start("net")


@pytest.mark.parametrize(
    "exit",
    [
        {"code": 143, "signal": "SIGTERM", "timed_out": True},
        {"code": 137, "signal": "SIGKILL"},
        {"code": 137},
        {"lost": "the machine was restarted"},
        {"code": 0, "unmet": "require_file found nothing"},
    ],
    ids=str,
)
def test_an_end_that_leaves_doubt_spends_it(sim, exit):
    sim.define("net", PAY.replace("count = 5", "count = 5, on_unknown = true")).start("net")
    sim.exit(sim.key_of("net/pay"), **exit)
    sim.advance(60)
    for command in (Rerun(unknown=True, target="net"), Start("net")):
        with pytest.raises(Refusal, match="only once"):
            sim.do(command)
    assert len(payments(sim)) == 1


@pytest.mark.parametrize("exit", [{"code": 1}, {"error": "no such folder", "never_ran": True}])
def test_a_job_that_surely_did_nothing_is_retried_and_rerun(sim, exit):
    sim.define("net", PAY.replace("count = 5", "count = 1")).start("net")
    for _ in range(2):
        sim.exit(sim.key_of("net/pay"), **exit)
        sim.advance(60)
    sim.do(Rerun(target="net"))
    assert len(payments(sim)) == 3


def test_a_kill_spends_it_and_so_does_a_mark_that_it_is_done(sim):
    sim.define("net", 'params.N = ""\nmax_running = 2' + PAY.replace("count = 5", "count = 0"))
    sim.do(Kill(target=sim.start("net", N="1")))
    sim.finish_all()
    sim.start("net", N="2")
    sim.finish("net@2/pay", 1)
    sim.do(Mark(Status.SUCCEEDED, target="net@2/pay"))
    for value in "12":
        with pytest.raises(Refusal, match="only once"):
            sim.start("net", N=value)


def test_it_stays_spent_through_a_rename_and_past_all_retention(sim):
    sim.define("old", 'keep = "1d"' + PAY).start("old")
    sim.finish_all()
    sim.do(Rename("old", "net"))
    for _ in range(11):
        sim.advance(50 * DAY)
        sim.start("net")
        sim.finish_all()
    prune(sim)
    assert sim.history("net")[0].generation == 3
    with pytest.raises(Refusal, match="net@1 has or may have"):
        sim.do(Start("net", date=MONDAY))


def test_a_file_that_was_moved_by_hand_is_paused_until_rename_carries_its_ledger_over(sim):
    sim.define("old", PAY).start("old")
    sim.finish_all()
    (sim.folder / "old.toml").unlink()
    sim.handle(FilesRead(missing=("old",)))
    with pytest.raises(Refusal, match="it is old under another name"):
        sim.define("net", PAY).start("net")
    sim.do(Rename("old", "net"))
    assert sim.problems() == []
    with pytest.raises(Refusal, match="net@1 has or may have done it"):
        sim.start("net")


def test_a_time_names_one_of_a_dates_starts(sim):
    sim.define("net", HOURLY)
    sim.restart(at("2027-01-04 12:30"))
    sim.finish_all()
    assert sim.problems() == [("dropped", "net@1"), ("dropped", "net@2")]
    sim.do(Start("net", date=MONDAY, time=TimeOfDay(10 * HOUR)))
    assert sim.variables("net/pay")["JOBNET_SCHEDULED"].startswith("2027-01-04T10:00:00")
    sim.finish_all()
    assert sim.problems() == [("dropped", "net@2")]
    assert sim.view("net@2027-01-04T10:00").generation == 4
    with pytest.raises(Refusal, match="only once"):
        sim.do(Start("net", date=MONDAY, time=TimeOfDay(12 * HOUR)))
    with pytest.raises(Misuse, match="no start at 10:30"):
        sim.do(Start("net", date=MONDAY, time=TimeOfDay(10 * HOUR + 1800)))
    sim.do(Start("net", date=MONDAY))  # without a time it is work of its own
    sim.finish_all()
    assert sim.problems() == [("dropped", "net@2")]


def test_a_good_run_by_hand_mends_a_failure_but_one_that_enters_a_chain_does_not(sim):
    sim.define("net", 'chain = true\nschedule.at = "10:00"\njobs.a.run = "x"\njobs.b.run = "x"')
    sim.run_until(at("2027-01-04 11:00"))
    sim.finish_all(a=1)
    sim.do(Start("net", at="b"))
    sim.finish_all()
    assert sim.problems() == [("failed", "net@1")]
    sim.start("net")
    sim.finish_all()
    assert sim.problems() == []


# Backfill.


def test_a_backfill_is_refused_if_the_transfer_was_made_and_a_later_job_failed(sim):
    sim.define("net", AT_SIX).run_until(at("2027-01-04 19:00"))
    sim.finish_all(tell=1)
    with pytest.raises(Refusal, match="net@1 has or may have done it"):
        sim.do(Backfill("net", MONDAY, MONDAY))
    sim.do(Rerun(target="net"))
    assert sim.ran() == ["pay", "tell", "tell"]


def test_a_backfill_leaves_dates_that_keep_has_removed_and_refuses_forgotten_ones(sim):
    sim.define("net", 'keep = "1d"\nschedule = { at = "18:00", days = "mon" }\njobs.a.run = "x"')
    work_until(sim, "2027-06-01 00:00")
    prune(sim)
    assert sim.history()[0].date > date(2027, 3, 1)
    assert "nothing is queued" in sim.do(Backfill("net", MONDAY, date(2027, 5, 31))).message
    work_until(sim, "2028-03-01 00:00")
    prune(sim)
    with pytest.raises(Refusal, match="no longer known"):
        sim.do(Backfill("net", MONDAY, MONDAY))
    assert "queued 1" in sim.do(Backfill("net", MONDAY, MONDAY, force=True)).message


def test_a_backfill_runs_every_start_of_a_date(sim):
    sim.define("net", HOURLY).do(Backfill("net", date(2027, 1, 3), date(2027, 1, 3)))
    sim.finish_all()
    assert [view.scheduled for view in sim.history()] == [
        at("2027-01-03 00:00") + hour * HOUR for hour in range(24)
    ]
    assert len(payments(sim)) == 24


# Restore.


@pytest.fixture
def paid_since_backup(sim):
    sim.define("net", AT_SIX)
    backup = sim.back_up()
    work_until(sim, "2027-01-04 19:00")
    return backup


def test_after_a_take_over_the_starts_since_the_backup_are_held(sim, paid_since_backup):
    sim.restore(paid_since_backup, keeps_replaced_state=False)
    sim.do(Thaw())
    sim.advance(HOUR)
    assert (len(payments(sim)), sim.problems()) == (1, [("late", "net@1")])


def test_what_the_replaced_state_knows_to_be_done_stays_done(sim, paid_since_backup):
    sim.restore(paid_since_backup)
    sim.do(Thaw())
    with pytest.raises(Refusal, match="only once"):
        sim.start("net")
    work_until(sim, "2027-01-05 19:00")
    assert (payments(sim), sim.problems()) == (["net@1/pay", "net@3/pay"], [])


def test_a_generation_that_has_finished_since_the_backup_cannot_pay_again(sim):
    sim.define("net", AT_SIX).run_until(at("2027-01-04 18:01"))
    backup = sim.back_up()
    sim.finish_all()
    sim.restore(backup)
    sim.do(Thaw())
    assert "nothing is queued" in sim.do(Backfill("net", MONDAY, MONDAY)).message
    with pytest.raises(Refusal, match="only once"):
        sim.do(Rerun(target="net@1/pay"))
    assert len(payments(sim)) == 1


def test_a_force_does_not_come_back_with_a_restore(sim):
    sim.define("net", PAY).start("net")
    sim.finish_all()
    sim.do(Start("net", force=True, hold=True))
    backup = sim.back_up()
    sim.do(Release(target="net"))
    sim.finish_all(tell=1)
    sim.restore(backup)
    sim.do(Thaw())
    sim.do(Release(target="net"))
    assert len(payments(sim)) == 2


def test_a_generation_that_a_restore_has_held_is_a_problem_again_when_it_is_rerun(sim):
    sim.define("net", 'jobs.a.run = "x"').start("net")
    sim.restore(sim.back_up())
    sim.exit(sim.key_of("net/a"), lost="no trace")
    sim.do(Thaw())
    sim.do(Rerun(unknown=True, target="net"))
    assert (sim.running, sim.problems()) == ({}, [("late", "net@1")])
    sim.do(Release(target="net"))
    assert (len(sim.running), sim.problems()) == (1, [])


# The generation that a command means.


def test_a_bare_name_does_not_rerun_a_good_generation_while_an_older_one_has_failed(sim):
    sim.define("net", 'schedule.at = "18:00"\njobs.a.run = "x"').run_until(at("2027-01-04 19:00"))
    sim.finish_all(a=1)
    work_until(sim, "2027-01-05 19:00")
    with pytest.raises(Refusal, match="net@1/a or net@2/a"):
        sim.do(Rerun(target="net/a"))
    sim.do(Ack(target="net@1"))
    assert sim.do(Rerun(target="net/a")).target == "net@2"


# hold_after_failure.


@pytest.mark.parametrize("name", ["net", "renamed"])
def test_mending_a_failure_releases_the_dates_behind_it_in_order(sim, name):
    sim.define("net", 'hold_after_failure = true\nschedule.at = "18:00"\njobs.a.run = "x"')
    sim.run_until(at("2027-01-04 19:00"))
    sim.finish_all(a=1)
    sim.run_until(at("2027-01-06 19:00"))
    if name != "net":
        sim.do(Rename("net", name))
    assert [view.status for view in sim.history(name)] == ["failed", "held", "held"]
    sim.do(Rerun(target=f"{name}@1"))
    sim.finish_all()
    sim.start(name)
    assert sim.launched[1:] == [f"{name}@{number}/a" for number in (1, 2, 3, 4)]
