"""Tells a calendar's open days from its closed ones, and which days an item of `days` picks."""

from calendar import monthrange
from collections.abc import Iterator
from datetime import date, timedelta
from functools import lru_cache
from typing import Literal, NamedTuple, assert_never

from engine.model.timing import Calendar, DayRule, IfShort
from engine.schedules.public_holidays import public_holidays

ONE_DAY = timedelta(days=1)
LONGEST_YEAR = 366
DAYS_IN_EVERY_MONTH = 28

Direction = Literal[-1, 1]
EARLIER: Direction = -1
LATER: Direction = 1


class BusinessDays:
    """A calendar, prepared for many questions. Get one from `business_days`, which keeps them."""

    def __init__(self, calendar: Calendar) -> None:
        self.calendar = calendar
        self._open_dates = frozenset(calendar.open_dates)
        self._closed_dates = frozenset(calendar.closed_dates)

    def why_closed(self, day: date) -> str:
        """Name the holiday or weekday that closes a day. For an open day this is empty."""
        calendar = self.calendar
        if self._is_declared_open(day):
            return ""
        for code in calendar.holidays:
            if name := public_holidays(code, day.year).names.get(day):
                return name
        if day.weekday() in calendar.closed_weekdays and not self._is_worked_in_exchange(day):
            return f"{day:%A}"
        if day in self._closed_dates or (day.month, day.day) in calendar.closed_yearly:
            return "a closed day"
        return ""

    def _is_declared_open(self, day: date) -> bool:
        return (
            day in self._open_dates
            or (day.month, day.day) in self.calendar.open_yearly
            or day.weekday() in self.calendar.open_weekdays
        )

    def _is_worked_in_exchange(self, day: date) -> bool:
        """Tell whether every country of the calendar works on this day of a weekend."""
        years = [public_holidays(code, day.year) for code in self.calendar.holidays]
        return bool(years) and all(day in year.working_weekend_days for year in years)

    def is_open(self, day: date) -> bool:
        return not self.why_closed(day)

    def nearest_open(self, day: date, direction: Direction, within: int) -> date | None:
        """Find the next open day in a direction, not counting `day` itself."""
        return next(filter(self.is_open, days_from(day, direction, within)), None)

    def offset(self, day: date, open_days: int) -> date | None:
        """Move by so many open days. None if a whole year on the way has none."""
        direction = LATER if open_days > 0 else EARLIER
        for _ in range(abs(open_days)):
            moved = self.nearest_open(day, direction, LONGEST_YEAR)
            if moved is None:
                return None
            day = moved
        return day

    def picks(self, rule: DayRule, day: date, if_short: IfShort = "skip") -> bool:
        """Tell whether an item of `days` means this day."""
        match rule.among:
            case "date":
                return day == rule.on
            case "days":
                return rule.nth is None or _is_nth_day(day, rule.nth, if_short)
            case "weekday":
                if day.weekday() != rule.weekday:
                    return False
                return rule.nth is None or _days_before(day, rule.nth) // 7 == abs(rule.nth) - 1
            case "open" | "closed":
                if self.is_open(day) != (rule.among == "open"):
                    return False
                return rule.nth is None or self._is_nth_of_its_kind(day, rule.nth)
            case _:
                assert_never(rule.among)

    def _is_nth_of_its_kind(self, day: date, nth: int) -> bool:
        """Count open or closed days. Only these count within the business month."""
        month = day.year * 12 + day.month - 1
        if day < _business_month_begins(month, self.calendar.base_day):
            month -= 1
        alike = _days_of_business_month(self, month, self.is_open(day))
        if nth > 0:
            return alike.index(day) == nth - 1
        return alike.index(day) == len(alike) + nth


@lru_cache(maxsize=64)
def business_days(calendar: Calendar) -> BusinessDays:
    return BusinessDays(calendar)


def _is_nth_day(day: date, nth: int, if_short: IfShort) -> bool:
    if if_short == "last":
        nth = min(nth, _length_of_month(day.year, day.month))
    return _days_before(day, nth) == abs(nth) - 1


def _days_before(day: date, nth: int) -> int:
    """Count the month's days that come before `day`, from the end that `nth` counts from."""
    if nth > 0:
        return day.day - 1
    return _length_of_month(day.year, day.month) - day.day


def _length_of_month(year: int, month: int) -> int:
    _, length = monthrange(year, month)
    return length


def _business_month_begins(month: int, base_day: int) -> date:
    """`month` counts from January of the year 0, so that the next is always `month + 1`."""
    year, months_into_year = divmod(month, 12)
    last_day = _length_of_month(year, months_into_year + 1)
    return date(year, months_into_year + 1, min(base_day, last_day))


@lru_cache(maxsize=1024)
def _days_of_business_month(days: BusinessDays, month: int, are_open: bool) -> list[date]:
    first = _business_month_begins(month, days.calendar.base_day)
    last = _business_month_begins(month + 1, days.calendar.base_day) - ONE_DAY
    return [day for day in days_between(first, last) if days.is_open(day) == are_open]


def days_between(first: date, last: date) -> Iterator[date]:
    """List the days from `first` to `last`, both included."""
    return map(date.fromordinal, range(first.toordinal(), last.toordinal() + 1))


def days_from(day: date, direction: Direction, count: int) -> Iterator[date]:
    """List so many days on one side of `day`, the nearest first."""
    return (day + direction * distance * ONE_DAY for distance in range(1, count + 1))


class ListEnded(NamedTuple):
    """A calendar's `closed_file` says nothing past this date."""

    calendar: str
    last_listed: date

    def __str__(self) -> str:
        return f"the closed_file of calendar {self.calendar} ends on {self.last_listed}"


class YearUnknown(NamedTuple):
    """The holidays package lacks this year's holidays, or some of them."""

    calendar: str
    code: str
    year: int

    def __str__(self) -> str:
        return (
            f'calendar {self.calendar} lacks the holidays of "{self.code}" for {self.year} '
            "(upgrade the holidays package, or list them in a closed_file instead)"
        )


def missing_data(calendar: Calendar, day: date) -> ListEnded | YearUnknown | None:
    """Say what a calendar would need to know whether this day is open, or None if it knows.

    Such a day counts as open, so somebody must be told. The answer is equal for all days that
    lack the same thing, which lets a caller tell it once.
    """
    if calendar.listed_until is not None and day > calendar.listed_until:
        return ListEnded(calendar.name, calendar.listed_until)
    for code in calendar.holidays:
        if not public_holidays(code, day.year).is_complete:
            return YearUnknown(calendar.name, code, day.year)
    return None
