"""What a calendar takes from the holidays package, and what it knows that it lacks."""

from datetime import date

import pytest

from engine.model.timing import Calendar
from engine.schedules.days import ListEnded, YearUnknown, business_days, missing_data
from engine.schedules.public_holidays import public_holidays

WORKING_SUNDAY = date(2024, 2, 4)  # in China, in exchange for a day of the Spring Festival


@pytest.mark.parametrize(
    ("keys", "is_open"),
    [
        ({"holidays": ("CN",)}, True),
        ({"holidays": ("CN",), "closed_dates": (WORKING_SUNDAY,)}, False),
        ({"holidays": ("CN", "HK")}, False),
        ({}, False),
    ],
)
def test_a_sunday_that_is_worked_in_exchange_for_a_holiday(keys, is_open):
    days = business_days(Calendar("bank", closed_weekdays=(5, 6), **keys))
    assert days.is_open(WORKING_SUNDAY) == is_open
    assert not days.is_open(date(2024, 1, 28))


@pytest.mark.parametrize(("code", "year"), [("JP", 2200), ("NYSE", 1800), ("IN", 1999)])
def test_a_year_without_data(code, year):
    calendar = Calendar("bank", holidays=(code,))
    assert missing_data(calendar, date(year, 6, 1)) == YearUnknown("bank", code, year)
    assert missing_data(calendar, date(2027, 6, 1)) is None


def test_a_start_in_a_year_without_data_is_an_error_until_the_calendar_is_mended(sim, net):
    sim.define("_settings", 'calendar = "bank"\ncalendars.bank.holidays = "JP"')
    net.define('[[schedule]]\nat = "05:00"', now="2099-12-27 09:00")
    assert sim.problems() == []
    net.work_until("2100-01-02 09:00")
    assert sim.problems() == [("error", "net")]
    assert not sim.is_healthy()
    sim.define("_settings", 'calendar = "bank"\ncalendars.bank.closed = "sun"')
    assert sim.problems() == []


def test_a_list_that_has_run_out():
    calendar = Calendar("bank", listed_until=date(2027, 12, 25))
    assert missing_data(calendar, date(2027, 12, 25)) is None
    assert missing_data(calendar, date(2028, 1, 4)) == ListEnded("bank", date(2027, 12, 25))


def test_no_warning_of_the_package_gets_out(read, recwarn):
    public_holidays.cache_clear()
    assert read('calendar = "bank"', 'calendars.bank.holidays = "IN"')[1] == []
    assert not recwarn
