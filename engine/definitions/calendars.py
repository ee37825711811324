"""Builds a business calendar from its table in the settings, and from its holiday lists."""

from datetime import date
from pathlib import Path

from engine.definitions.document import (
    Location,
    check_readable,
    collecting_mistakes,
    named_file,
)
from engine.definitions.keys import CalendarKeys
from engine.definitions.tables import given
from engine.model.durations import DAY
from engine.model.timing import Calendar
from engine.schedules.days import business_days, days_between

_A_LEAP_YEAR = (date(2000, 1, 1), date(2000, 12, 31))


def build_calendar(location: Location, keys: CalendarKeys, files: list[Path]) -> Calendar:
    """The path of each holiday list is added to `files`, even if it cannot be read."""
    listed, listed_until = _read_holiday_lists(location.at("closed_file"), keys, files)
    closed = keys.get("closed", ())
    opened = keys.get("open", ())
    closed_dates = listed.union(day for day in closed if isinstance(day, date))
    calendar = Calendar(
        location.name,
        closed_weekdays=tuple(day for day in closed if isinstance(day, int)),
        closed_yearly=tuple(day for day in closed if isinstance(day, tuple)),
        closed_dates=tuple(sorted(closed_dates)),
        open_weekdays=tuple(day for day in opened if isinstance(day, int)),
        open_yearly=tuple(day for day in opened if isinstance(day, tuple)),
        open_dates=tuple(day for day in opened if isinstance(day, date)),
        listed_until=listed_until,
        **given(keys, "holidays", "base_day", "base_time"),
    )
    if calendar.base_time.seconds >= DAY:
        location.at("base_time").complain('base_time must be before "24:00"')
    if not _has_an_open_day(calendar):
        location.complain(f"calendar {calendar.name} has no open day")
    return calendar


def _read_holiday_lists(
    location: Location, keys: CalendarKeys, files: list[Path]
) -> tuple[set[date], date | None]:
    """Give the days of all the lists, and the last date that any of them speaks for."""
    if not keys.get("closed_file"):
        return set(), None
    from engine.definitions.closed_file import read_closed_file  # its libraries are slow to import

    days: set[date] = set()
    ends = []
    for written in keys["closed_file"]:
        path = named_file(location, written)
        files.append(path)
        if not check_readable(location, written, path):
            continue
        with collecting_mistakes(path, location.document.mistakes):
            holiday_list = read_closed_file(path)
            days.update(holiday_list.days)
            ends.append(holiday_list.known_until)
    return days, max(ends, default=None)


def _has_an_open_day(calendar: Calendar) -> bool:
    if calendar.open_dates:
        return True
    return any(map(business_days(calendar).is_open, days_between(*_A_LEAP_YEAR)))
