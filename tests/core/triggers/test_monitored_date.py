"""A start condition whose events name the date."""

import pytest

from engine.model.durations import DAY, HOUR
from tests.core.triggers.test_conditions import AT_TEN, JOB, watch_of

DATED = 'start.events.a.wait_file = "in/${JOBNET_DATE:%Y%m%d}.csv"\n'


def watched_date(sim):
    return watch_of(sim, "a").variables["JOBNET_DATE"]


def date_started_by_a_file(sim):
    sim.occur(watch_of(sim, "a").key, cursor="seen")
    (launch,) = sim.running.values()
    sim.finish_all()
    return launch.built_ins["JOBNET_DATE"]


def test_it_moves_on_with_the_business_date_and_keeps_its_cursor(sim):
    sim.define("_settings", 'calendars.night.base_time = "06:00"')
    sim.define("net", f'calendar = "night"\n{JOB}{DATED}')
    assert date_started_by_a_file(sim) == "2027-01-04"
    sim.advance(20 * HOUR)  # to 05:00
    assert watched_date(sim) == "2027-01-04"
    sim.advance(2 * HOUR)
    assert watch_of(sim, "a").cursor == "seen"
    assert date_started_by_a_file(sim) == watched_date(sim) == "2027-01-05"
    sim.advance(DAY)
    assert (watched_date(sim), sim.problems()) == ("2027-01-06", [])


def test_after_an_outage_each_date_has_its_look_and_its_file_starts_that_dates_work(sim):
    sim.define("net", JOB + DATED)
    sim.restart(sim.now + 2 * DAY)
    for day in ("2027-01-04", "2027-01-05", "2027-01-06"):
        assert date_started_by_a_file(sim) == watched_date(sim) == day
        sim.advance(6)
    assert (watched_date(sim), sim.problems()) == ("2027-01-06", [])


def test_after_a_long_outage_it_goes_to_today_and_says_so(sim):
    sim.define("net", JOB + DATED)
    sim.restart(sim.now + 20 * DAY)
    sim.advance(6)
    assert (watched_date(sim), sim.problems()) == ("2027-01-24", [("gap", "net@1")])


def test_it_comes_back_with_a_clock_that_was_wrong(sim):
    sim.define("net", JOB + DATED)
    sim.advance(2 * DAY)
    sim.set_clock(sim.now - 2 * DAY)
    assert watched_date(sim) == "2027-01-04"


def test_a_monitor_that_names_no_date_is_left_alone(sim):
    sim.define("net", JOB + 'start.events.a.wait_file = "in/*"')
    key = watch_of(sim, "a").key
    sim.advance(2 * DAY)
    assert watch_of(sim, "a").key == key and date_started_by_a_file(sim) == "2027-01-06"


@pytest.mark.parametrize(
    ("condition", "gaps"), [(DATED, 2), ('start.events.a.wait_file = "in/*"\n', 0)]
)
def test_periods_that_an_outage_has_cost_are_gaps_if_no_later_one_sees_their_files(
    sim, condition, gaps
):
    sim.define("net", JOB + condition + AT_TEN)
    sim.restart(sim.now + 2 * DAY + 2 * HOUR)
    assert watched_date(sim) == "2027-01-06"
    assert [kind for kind, _ in sim.problems()] == ["gap"] * gaps
