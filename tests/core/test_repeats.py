"""`repeat`, `between` and `node` in a schedule, and `startup_window` for `start --when`."""

from datetime import date, datetime

import pytest

from engine.definitions.folder import load
from engine.model.commands import Hold, Pause, Release, Resume, Start
from engine.model.errors import NeedsForce
from tests.sim import at

JOB = 'jobs.a.run = "x"\n'
CHAIN = 'chain = true\njobs.a.run = "x"\njobs.b = { run = "x", once = true }\njobs.c.run = "x"\n'


def repeating(keys="", top=""):
    return f'{top}\n{JOB}[[schedule]]\nrepeat = "30m"\n{keys}'


def run_until(sim, end):
    """Let each job take ten minutes."""
    while sim.now < at(end):
        was_running = bool(sim.running)
        sim.advance(600)
        if was_running:
            sim.finish_all()


def starts(sim):
    begun = [view.started for view in sim.history("net") if view.started]
    return [f"{datetime.fromtimestamp(time):%d %H:%M}" for time in begun]


def test_it_starts_when_it_comes_into_force_and_then_counts_from_each_end(sim):
    sim.define("net", repeating())
    run_until(sim, "2027-01-04 10:30")
    assert starts(sim) == ["04 09:00", "04 09:40", "04 10:20"]


def test_a_failure_counts_as_an_end_and_a_long_run_is_not_overlapped(sim):
    sim.define("net", repeating(top="max_running = 5"))
    sim.advance(7200)
    sim.finish("net@1/a", 1)
    sim.advance(1800)
    assert starts(sim) == ["04 09:00", "04 11:30"]


def test_it_starts_only_within_its_window_and_on_its_days(sim):
    sim.define("net", repeating('between = ["10:00", "11:20"]\ndays = ["mon", "wed"]'))
    run_until(sim, "2027-01-06 10:10")
    assert starts(sim) == ["04 10:00", "04 10:40", "06 10:00"]


def test_a_window_across_midnight_works_for_the_date_on_which_it_opened(sim):
    sim.define("net", repeating('between = ["23:30", "01:00"]'))
    run_until(sim, "2027-01-05 02:00")
    assert starts(sim) == ["04 23:30", "05 00:10", "05 00:50"]
    assert {view.date for view in sim.history("net") if view.started} == {date(2027, 1, 4)}


def test_a_restart_neither_shortens_the_wait_nor_doubles_a_start(sim):
    sim.define("net", repeating())
    sim.finish_all()
    sim.restart(sim.now + 60)
    sim.restart(sim.now + 60)
    sim.advance(1680)
    sim.restart(sim.now + 60)
    assert starts(sim) == ["04 09:00", "04 09:30"]


@pytest.mark.parametrize(
    ("back", "next_start"),
    [("04 11:00", "04 11:00"), ("04 15:00", "05 08:00"), ("05 09:10", "05 09:10")],
)
def test_after_an_outage_it_starts_once_and_only_in_a_window(sim, back, next_start):
    sim.define("net", repeating('between = ["08:00", "12:00"]'))
    sim.finish_all()
    sim.restart(at(f"2027-01-{back}"))
    sim.run_until(at(f"2027-01-{next_start}") + 1)
    assert starts(sim) == ["04 09:00", next_start]
    assert sim.history("net")[-1].date.day == int(next_start[:2])
    assert not sim.problems()


def test_an_edit_moves_or_withdraws_the_coming_start(sim):
    sim.define("net", repeating())
    sim.finish_all()
    sim.define("net", repeating().replace("30m", "5m"))
    sim.advance(300)
    sim.finish_all()
    sim.define("net", JOB)
    sim.advance(7200)
    assert starts(sim) == ["04 09:00", "04 09:05"]


def test_a_pause_costs_one_row_makes_itself_heard_and_ends_with_a_start(sim):
    sim.define("net", repeating())
    sim.finish_all()
    sim.do(Pause("net"))
    sim.advance(4 * 3600)
    assert len(sim.history("net")) == 2 and len(sim.problems()) == 1
    sim.do(Resume("net"))
    assert starts(sim) == ["04 09:00", "04 13:00"]


def test_it_goes_on_after_a_pause_with_an_end(sim):
    sim.define("net", repeating())
    sim.finish_all()
    sim.do(Pause("net", until="2h"))
    sim.advance(2 * 3600)
    assert starts(sim) == ["04 09:00", "04 11:00"] and not sim.problems()


def test_the_coming_start_can_be_held(sim):
    sim.define("net", repeating())
    sim.finish_all()
    sim.do(Hold(target="net@next"))
    sim.advance(3600)
    assert not sim.running
    sim.do(Release(target="net@2"))
    assert len(sim.running) == 1


def test_a_clock_that_steps_back_does_not_silence_it(sim):
    sim.define("net", repeating())
    sim.finish_all()
    sim.tick()
    sim.set_clock(at("2026-06-01 09:00"))
    sim.advance(1800)
    assert len(sim.running) == 1


def test_nothing_repeats_without_triggers(sim):
    sim.define("net", repeating())
    sim.finish_all()
    sim.restart(triggers=False)
    sim.advance(3600)
    sim.define("_settings", "triggers = false")
    sim.restart()
    sim.advance(3600)
    assert starts(sim) == ["04 09:00"]


def test_each_run_is_work_of_its_own(sim):
    sim.define("net", repeating().replace(JOB, 'jobs.a = { run = "x", once = true }\n'))
    run_until(sim, "2027-01-04 09:55")
    assert [view.status for view in sim.history("net")][:2] == ["succeeded"] * 2


def test_orders_enter_at_their_nodes(sim):
    rules = 'schedule = [{ at = "10:00" }, { at = "10:00", node = "c" }]\nmax_running = 2\n'
    sim.define("net", rules + CHAIN)
    sim.advance(3600)
    assert sorted(sim.ran()) == ["a", "c"]


def test_a_start_by_hand_is_the_same_work_as_an_order_that_entered_later(sim):
    sim.define("net", 'schedule = { at = "10:00", node = "b" }\n' + CHAIN)
    sim.advance(3600)
    sim.finish_all()
    assert sim.ran() == ["b", "c"] and sim.view("net@1").status == "succeeded"
    with pytest.raises(NeedsForce):
        sim.start("net")


def test_a_node_may_be_reached_by_a_schedule_alone(sim):
    units = 'jobs.a = { run = "x", next = "done" }\njobs.b.run = "x"\njobs.done.end = "succeeded"'
    sim.define("net", f'chain = true\nschedule = {{ repeat = "1h", node = "b" }}\n{units}')
    assert sim.ran() == ["b"]


@pytest.mark.parametrize(("late", "status"), [(300, "running"), (3600, "skipped")])
def test_the_startup_window_binds_a_start_for_later(sim, late, status):
    sim.define("net", f'startup_window = "10m"\n{JOB}')
    sim.do(Start("net", when="10:00"))
    sim.restart(at("2027-01-04 10:00") + late)
    assert sim.view("net@1").status == status


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (repeating('at = "10:00"'), "needs either"),
        (repeating('between = "10:00"'), "two different times"),
        (repeating('between = ["10:00", "10:00"]'), "two different times"),
        (repeating(top='start.events.e.wait = "1m"'), "under [start]"),
        (repeating().replace("30m", "10ms"), 'at least "1s"'),
        (f'schedule = {{ at = "10:00", between = ["08:00", "09:00"] }}\n{JOB}', 'needs "repeat"'),
        (repeating('node = "a"'), "needs chain = true"),
        (f'schedule = {{ at = "10:00", node = "z" }}\n{CHAIN}', 'there is no node "z"'),
        (f'params.JOBNET_NODE = "b"\n{CHAIN}', "JOBNET_"),
        (f'initiates = {{ jobnet = "x", host = "db9" }}\n{JOB}', "db9"),
    ],
)
def test_mistakes(tmp_path, text, words):
    (tmp_path / "net.toml").write_text(text)
    _, (loaded,) = load(tmp_path)
    (mistake,) = loaded.mistakes
    assert words in mistake.message and mistake.line


def test_a_repeat_past_the_end_of_its_holiday_list_is_an_error(sim):
    (sim.folder / "closed.csv").write_text("2027-01-01\n2027-12-24\n")
    sim.define("_settings", 'calendars.bank.closed_file = "closed.csv"')
    sim.define("net", 'calendar = "bank"\nschedule.repeat = "20h"\njobs.a.run = "x"')
    assert sim.problems() == []
    sim.set_clock(at("2028-03-01 09:00"))
    sim.finish_all()
    assert ("error", "net") in sim.problems()
