"""On which business dates a unit with `days` runs."""

from datetime import date

import pytest

from engine.definitions.folder import load_one
from engine.schedules.days import days_between
from engine.schedules.plan import planned_dates
from engine.schedules.unit_days import runs_on

YEAR = (date(2027, 1, 1), date(2027, 12, 31))
DAILY = '[[schedule]]\nat = "05:00"'


@pytest.fixture
def runs(read, tmp_path):
    """The dates of 2027 on which the unit would run, whether its jobnet is planned then or not."""

    def runs(jobnet_keys, unit_keys):
        read(f'calendar = "bank"\n{jobnet_keys}\n[jobs.pay]\nrun = "x"\n{unit_keys}')
        _, jobnet = load_one(tmp_path / "net.toml")
        days = [day for day in days_between(*YEAR) if runs_on(jobnet.units[1], day, jobnet.timing)]
        return days, set(planned_dates(jobnet.timing, *YEAR))

    return runs


@pytest.mark.parametrize(
    ("jobnet", "unit", "february"),
    [
        (DAILY, 'days = 28\nif_closed = "before"', "02-26"),
        (DAILY, 'days = 28\nif_closed = "after"', "03-01"),
        (DAILY, 'days = 30\nif_closed = "before"\nif_short = "last"', "02-26"),
        (DAILY + '\ndays = "tue"\nif_closed = "after"', 'days = 15\nif_closed = "before"', "02-09"),
    ],
)
def test_a_moved_unit_has_every_payday_once(runs, jobnet, unit, february):
    days, planned = runs(jobnet, unit)
    assert len(days) == 12
    assert planned.issuperset(days)
    assert f"{days[1]:%m-%d}" == february


def test_skip_keeps_the_days_as_they_are(runs):
    days, planned = runs(DAILY, 'days = 28\nif_closed = "skip"')
    assert [day.day for day in days] == [28] * 12
    assert len(planned.intersection(days)) == 8


def test_days_outside_the_jobnets_season_are_not_moved_into_it(runs):
    days, planned = runs(DAILY + "\nmonths = 3", 'days = 28\nif_closed = "before"')
    assert planned.intersection(days) == {date(2027, 3, 26)}


def test_without_schedules_it_moves_to_an_open_day(runs):
    days, _ = runs("", 'days = 28\nif_closed = "before"')
    assert len(days) == 12
    assert days[1] == date(2027, 2, 26)


def test_the_dates_of_a_repeating_rule_are_planned_dates_too(read, runs):
    tuesdays = '[[schedule]]\nrepeat = "5m"\ndays = "tue"\nif_closed = "skip"'
    _, (mistake,) = read(f'calendar = "bank"\n{tuesdays}\n[jobs.pay]\nrun = "x"\ndays = 15')
    assert "add if_closed" in mistake.message
    days, _ = runs(tuesdays, 'days = 15\nif_closed = "before"')
    assert [f"{day:%a}" for day in days] == ["Tue"] * 12
