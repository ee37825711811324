"""Converts one schedule rule into one `[[schedule]]` that fires on the same days, or into none.

JP1 gives a first day (`sd`) and a cycle (`cy`) by which it repeats. jobnet says which days fit.
The first day is written `[[YEAR/]MONTH/]DAY`, and a sign before the day says how it is counted:

    25     the 25th              +03   the third day from the base day
    b-2    two before the last   *03   the third open day
    tu:2   the second Tuesday    @03   the third closed day

What is left out is that of the day on which the jobnet was registered. The export does not say
when that was, so a rule can be converted only if its days do not depend on it.
"""

import re
from datetime import date, timedelta
from enum import Enum
from typing import NamedTuple

from engine.importers.checking import read_day_rule
from engine.importers.conversion import Table
from engine.importers.jp1.calendars import WEEKDAYS, GroupCalendar
from engine.importers.jp1.rules import Rule
from engine.importers.jp1.units import NoCounterpart
from engine.schedules.days import DAYS_IN_EVERY_MONTH, business_days, days_between

_FIRST_DAY = re.compile(
    r"""
    (?: (?:(?P<year>[0-9]{4})/)? (?P<month>[0-9]{1,2})/ )?
    (?P<counting>[+*@]?)
    (?: (?P<nth>[0-9]{1,2})
      | b (?:-(?P<before_last>[0-9]{1,2}))?
      | (?P<weekday>mo|tu|we|th|fr|sa|su) (?::(?P<week>[1-5b]))?
    )
    """,
    re.VERBOSE,
)
_CYCLE = re.compile(r"\(?0*(?P<count>[1-9][0-9]?),(?P<period>[dwmy])\)?")
_IF_CLOSED = {"ca": "skip", "no": "run", "be": "before", "af": "after"}

_MONTHS_IN_A_YEAR = 12
_PLAUSIBLE_YEARS = range(1971, 2200)
_DEFAULT_MAX_SHIFT = 2
_LONGEST_SHIFT = 31
_DEPENDS_ON_REGISTRATION = "it counts from the day of registration, which is not in the file"


class _Counting(Enum):
    """Which days a first day counts. All but the first go by months that begin on the base day."""

    CALENDAR_DAYS = ""
    FROM_BASE_DAY = "+"
    OPEN_DAYS = "*"
    CLOSED_DAYS = "@"


_BY_OPEN_OR_CLOSED = {_Counting.OPEN_DAYS: "open", _Counting.CLOSED_DAYS: "closed"}


class _FirstDay(NamedTuple):
    """The value of `sd`. A part that depends on the registration is zero or None."""

    year: int = 0
    month: int = 0
    counting: _Counting = _Counting.CALENDAR_DAYS
    day_in_month: str | int | None = None  # as a value of `days`
    weekday: str = ""  # if it is given as one

    @property
    def uses_base_day(self) -> bool:
        return self.counting is not _Counting.CALENDAR_DAYS


def schedule_for(rule: Rule, calendar: GroupCalendar) -> Table:
    """Convert a rule, or raise `NoCounterpart` if no schedule has exactly its starts."""
    first = _read_first_day(rule, calendar)
    return {
        "at": str(rule.start_time(calendar.model.base_time)),
        **_days(rule, first, calendar),
        **_moves(rule, first),
    }


def _read_first_day(rule: Rule, calendar: GroupCalendar) -> _FirstDay:
    if rule.begins_at_registration:
        return _FirstDay()
    written = _FIRST_DAY.fullmatch(rule.get("sd"))
    if written is None or not _has_plausible_month(written):
        raise rule.unreadable("sd")
    counting = _Counting(written["counting"])
    if counting is not _Counting.CALENDAR_DAYS and not calendar.has_usable_base_day:
        raise NoCounterpart("it counts from a base day (sdd) that jobnet cannot express")
    if written["weekday"] and counting in _BY_OPEN_OR_CLOSED:
        raise rule.unreadable("sd")
    return _FirstDay(
        year=int(written["year"] or 0),
        month=int(written["month"] or 0),
        counting=counting,
        day_in_month=_day_in_month(written, counting, calendar.model.base_day),
        weekday=WEEKDAYS.get(written["weekday"], ""),
    )


def _has_plausible_month(written: re.Match[str]) -> bool:
    if written["year"] and int(written["year"]) not in _PLAUSIBLE_YEARS:
        return False
    return not written["month"] or 1 <= int(written["month"]) <= _MONTHS_IN_A_YEAR


def _day_in_month(written: re.Match[str], counting: _Counting, base_day: int) -> str | int | None:
    """Put the day of a first day into the words of `days`."""
    is_shifted = counting is _Counting.FROM_BASE_DAY and base_day > 1
    if written["weekday"]:
        if not written["week"] or is_shifted:
            return None
        week = "last" if written["week"] == "b" else _ordinal(int(written["week"]))
        return f"{week} {WEEKDAYS[written['weekday']]}"

    nth = written["nth"]
    before_last = int(written["before_last"] or 0)
    if is_shifted:
        day = base_day + int(nth) - 1 if nth else base_day - 1 - before_last
        if not 1 <= day <= DAYS_IN_EVERY_MONTH:
            raise NoCounterpart("counted from the base day, it is not the same day of each month")
        return day

    steps_back = f"-{before_last}" if before_last else ""
    if among := _BY_OPEN_OR_CLOSED.get(counting):
        return f"{_ordinal(int(nth))} {among}" if nth else f"last {among}{steps_back}"
    return int(nth) if nth else f"last{steps_back}"


def _ordinal(number: int) -> str:
    if number in (11, 12, 13):
        return f"{number}th"
    ending = {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{ending}"


def _month_begins(first: _FirstDay, calendar: GroupCalendar, *, months_later: int = 0) -> date:
    """Return the date on which the month of the first day begins, or a month after it."""
    day = 1
    if first.uses_base_day:
        day = calendar.model.base_day
        if calendar.is_named_for_next_month:
            months_later -= 1
    years_later, month_index = divmod(first.month - 1 + months_later, _MONTHS_IN_A_YEAR)
    return date(first.year + years_later, month_index + 1, day)


def _first_date(first: _FirstDay, calendar: GroupCalendar) -> date:
    if not first.year or first.day_in_month is None:
        raise NoCounterpart(_DEPENDS_ON_REGISTRATION)
    no_such_day = NoCounterpart("that month has no such day")
    try:
        day_rule = read_day_rule(first.day_in_month)
    except ValueError:
        raise no_such_day from None

    month_begins = _month_begins(first, calendar)
    month_ends = _month_begins(first, calendar, months_later=1) - timedelta(days=1)
    for day in days_between(month_begins, month_ends):
        if business_days(calendar.model).picks(day_rule, day):
            return day
    raise no_such_day


def _days(rule: Rule, first: _FirstDay, calendar: GroupCalendar) -> Table:
    """Return the keys that pick the rule's days, before any move."""
    if not rule.has("cy"):
        return {"days": _first_date(first, calendar)}
    cycle = _CYCLE.fullmatch(rule.get("cy"))
    if cycle is None:
        raise rule.unreadable("cy")
    count = int(cycle["count"])
    period = cycle["period"]
    if period == "y":
        return _every_few_months(first, count * _MONTHS_IN_A_YEAR, calendar)
    if period == "m":
        return _every_few_months(first, count, calendar)

    # Such a cycle may count open days, or count all days and cancel the closed ones. The two
    # come to the same only where it steps by one day.
    steps_by_one_day = count == 1 and period == "d" and rule.get("sh", "ca") == "ca"
    is_every_open_day = first.counting is _Counting.OPEN_DAYS and steps_by_one_day
    if first.counting in _BY_OPEN_OR_CLOSED and not is_every_open_day:
        raise NoCounterpart("it is not known what such a cycle counts from an open or closed day")
    if period == "d":
        return _every_few_days(first, count, calendar)
    return _every_few_weeks(first, count, calendar)


def _every_few_days(first: _FirstDay, count: int, calendar: GroupCalendar) -> Table:
    if count > 1:
        return {"days": "daily", "every": f"{count}d", "from": _first_date(first, calendar)}
    if first.year:
        return {"days": "daily", "from": _first_date(first, calendar)}
    return {"days": "daily"}


def _every_few_weeks(first: _FirstDay, count: int, calendar: GroupCalendar) -> Table:
    if count == 1 and first.weekday:
        if not first.year:
            return {"days": first.weekday}
        if first.day_in_month is None and not first.uses_base_day:
            return {"days": first.weekday, "from": _month_begins(first, calendar)}

    first_date = _first_date(first, calendar)
    weekday = list(WEEKDAYS.values())[first_date.weekday()]
    if count == 1:
        return {"days": weekday, "from": first_date}
    return {"days": weekday, "every": f"{count}w", "from": first_date}


def _every_few_months(first: _FirstDay, count: int, calendar: GroupCalendar) -> Table:
    spans_two_months = first.uses_base_day and calendar.model.base_day > 1
    if spans_two_months and (first.weekday or count > 1):
        raise NoCounterpart("jobnet counts this in calendar months, and JP1 from the base day")

    has_same_months_each_year = _MONTHS_IN_A_YEAR % count == 0
    lacks_month = count > 1 and not first.month
    lacks_year = not has_same_months_each_year and not first.year
    if first.day_in_month is None or lacks_month or lacks_year:
        raise NoCounterpart(_DEPENDS_ON_REGISTRATION)

    keys: Table = {"days": first.day_in_month}
    if isinstance(first.day_in_month, int) and first.day_in_month > DAYS_IN_EVERY_MONTH:
        keys["if_short"] = "skip"  # JP1 has `b` for the last day, so 31 means the 31st.
    if not has_same_months_each_year:
        keys["every"] = f"{count}mo"
    elif count > 1:
        earliest_month = (first.month - 1) % count + 1
        keys["months"] = list(range(earliest_month, _MONTHS_IN_A_YEAR + 1, count))
    if first.year:
        keys["from"] = _month_begins(first, calendar)
    return keys


def _moves(rule: Rule, first: _FirstDay) -> Table:
    """Return the keys that move a start off a closed day, and then by its offset."""
    is_on_closed_day = first.counting is _Counting.CLOSED_DAYS
    substitution = rule.get("sh", "no" if is_on_closed_day else "ca")
    if substitution not in _IF_CLOSED:
        raise rule.unreadable("sh")
    if_closed = _IF_CLOSED[substitution]
    if is_on_closed_day and if_closed != "run":
        raise NoCounterpart(
            "it is not known how JP1 moves or cancels a run that is planned for a closed day"
        )

    keys: Table = {"if_closed": if_closed}
    if if_closed in ("before", "after"):
        keys["max_shift"] = _DEFAULT_MAX_SHIFT
        if rule.has("shd"):
            keys["max_shift"] = rule.integer("shd", high=_LONGEST_SHIFT)
    if open_days := rule.offset().open_days:
        keys["offset"] = open_days
    return keys
