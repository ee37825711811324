"""One schedule rule as one `[[schedule]]` that fires on the same days, or not at all."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from engine.definitions.day_values import Day
from engine.importers.conversion import Table
from engine.importers.jp1.calendars import WEEKDAYS, GroupCalendar
from engine.importers.jp1.units import NoCounterpart, Param, Unit
from engine.model.durations import TimeOfDay, parse_time_of_day
from engine.model.timing import DayRule
from engine.schedules.days import business_days, days_between

RULE_KEYS = ("sd", "st", "cy", "sh", "shd", "cftd", "sy", "ey", "wc", "wt", "ln")

_DAY = TypeAdapter[DayRule](Day)
_NUMBERED = re.compile(r"([0-9]{1,3}),(?![dwmy]$)(.*)")
_FIRST_DAY = re.compile(
    r"(?:(?:([0-9]{4})/)?([0-9]{1,2})/)?([+*@]?)"
    rf"(?:([0-9]{{1,2}})|b(?:-([0-9]{{1,2}}))?|({'|'.join(WEEKDAYS)})(?::([1-5b]))?)"
)
_BY_REGISTRATION = "it counts from the day of registration, which is not in the file"
_IF_CLOSED = {"ca": "skip", "no": "run", "be": "before", "af": "after"}


@dataclass
class Rule:
    number: int
    params: dict[str, Param] = field(default_factory=dict)
    values: dict[str, str] = field(default_factory=dict)  # less the rule's number and any blanks

    def get(self, key: str, default: str = "") -> str:
        return self.values.get(key, default)

    def carry(self, *keys: str) -> None:
        for key in self.params.keys() & keys:
            self.params[key].carried = True

    def bad(self, key: str) -> NoCounterpart:
        return NoCounterpart(f"{self.params[key]} cannot be read")

    @property
    def is_once_at_registration(self) -> bool:
        return self.get("sd", "en") == "en" and "cy" not in self.values


def rules_of(unit: Unit) -> dict[int, Rule]:
    rules: dict[int, Rule] = {}
    for key in RULE_KEYS:
        for param in unit.params.get(key, ()):
            value = "".join(param.text.lower().split())
            number, value = (
                (int(found[1]), found[2]) if (found := _NUMBERED.fullmatch(value)) else (1, value)
            )
            rule = rules.setdefault(number, Rule(number))
            rule.params[key], rule.values[key] = param, value
    return dict(sorted(rules.items()))


class _FirstDay(NamedTuple):
    year: int  # 0 where it is that of the registration
    month: int
    counting: str  # "" calendar days, "+" from the base day, "*" open days, "@" closed days
    days: str | int  # in jobnet's words; empty where it depends on the registration
    weekday: str = ""


def _ordinal(number: int) -> str:
    return f"{number}{'th' if 10 < number < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def _first_day(rule: Rule, calendar: GroupCalendar) -> _FirstDay:
    if rule.get("sd", "en") == "en":
        return _FirstDay(0, 0, "", "")
    if not (found := _FIRST_DAY.fullmatch(rule.get("sd"))):
        raise rule.bad("sd")
    year, month, counting, nth, back, weekday, week = found.groups()
    if (month and not 1 <= int(month) <= 12) or (year and not 1970 < int(year) < 2200):
        raise rule.bad("sd")
    if counting and not calendar.has_months:
        raise NoCounterpart("it counts from a base day (sdd) that jobnet cannot express")
    base = calendar.model.base_day if counting == "+" else 1
    days: str | int
    if weekday:
        if counting in ("*", "@"):
            raise rule.bad("sd")
        weekday = WEEKDAYS[weekday]
        days = (
            ""
            if not week or base > 1
            else f"{'last' if week == 'b' else _ordinal(int(week))} {weekday}"
        )
    elif counting in ("*", "@"):
        among = "open" if counting == "*" else "closed"
        days = (
            f"{_ordinal(int(nth))} {among}"
            if nth
            else f"last {among}" + f"-{int(back or 0)}" * bool(int(back or 0))
        )
    elif base > 1:
        days = base + int(nth) - 1 if nth else base - 1 - int(back or 0)
        if not 1 <= days <= 28:
            raise NoCounterpart("counted from the base day, it is not the same day of each month")
    else:
        days = int(nth) if nth else "last" + f"-{int(back or 0)}" * bool(int(back or 0))
    return _FirstDay(int(year or 0), int(month or 0), counting, days, weekday or "")


def _month_begins(first: _FirstDay, calendar: GroupCalendar, later: int = 0) -> date:
    months = (
        first.year * 12
        + first.month
        - 1
        + later
        - bool(first.counting and calendar.named_for_next_month)
    )
    return date(months // 12, months % 12 + 1, calendar.model.base_day if first.counting else 1)


def _date_of(first: _FirstDay, calendar: GroupCalendar) -> date:
    if not (first.year and first.days != ""):
        raise NoCounterpart(_BY_REGISTRATION)
    month = days_between(
        _month_begins(first, calendar), _month_begins(first, calendar, 1) - timedelta(days=1)
    )
    with suppress(ValidationError, StopIteration):
        day_rule = _DAY.validate_python(first.days)
        return next(day for day in month if business_days(calendar.model).picks(day_rule, day))
    raise NoCounterpart("that month has no such day")


def _days(rule: Rule, first: _FirstDay, calendar: GroupCalendar) -> Table:
    if "cy" not in rule.values:
        return {"days": _date_of(first, calendar)}
    if not (found := re.fullmatch(r"\(?0*([1-9][0-9]?),([dwmy])\)?", rule.get("cy"))):
        raise rule.bad("cy")
    count, period = int(found[1]), found[2]
    if period in "my":
        return _monthly(first, count * 12 if period == "y" else count, calendar)
    # Whether it counts open days, or all days less the closed ones, comes to the same only for each day.
    each_open_day = (first.counting, count, period, rule.get("sh", "ca")) == ("*", 1, "d", "ca")
    if first.counting in ("*", "@") and not each_open_day:
        raise NoCounterpart("it is not known what such a cycle counts from an open or closed day")
    if count == 1 and not first.year and (period == "d" or first.weekday):
        return {"days": "daily" if period == "d" else first.weekday}
    if first.weekday and first.days == "" and count == 1 and period == "w" and not first.counting:
        return {"days": first.weekday, "from": _month_begins(first, calendar)}
    day = _date_of(first, calendar)
    every = {"every": f"{count}{period}"} if count > 1 else {}
    return {
        "days": "daily" if period == "d" else list(WEEKDAYS.values())[day.weekday()],
        **every,
        "from": day,
    }


def _monthly(first: _FirstDay, months: int, calendar: GroupCalendar) -> Table:
    across_months = bool(first.counting) and calendar.model.base_day > 1
    if across_months and (first.weekday or months > 1):
        raise NoCounterpart("jobnet counts this in calendar months, and JP1 from the base day")
    if first.days == "" or (months > 1 and not first.month) or (12 % months and not first.year):
        raise NoCounterpart(_BY_REGISTRATION)
    table: Table = {"days": first.days}
    if 12 % months:
        table["every"] = f"{months}mo"
    elif months > 1:
        table["months"] = sorted((first.month - 1 + step) % 12 + 1 for step in range(0, 12, months))
    return table | ({"from": _month_begins(first, calendar)} if first.year else {})


def start_time(rule: Rule, calendar: GroupCalendar) -> TimeOfDay:
    written = rule.get("st", "+00:00")
    try:
        clock = parse_time_of_day(written.removeprefix("+"))
    except ValueError:
        raise rule.bad("st") from None
    return TimeOfDay(clock.seconds + calendar.model.base_time.seconds * written.startswith("+"))


def _moves(rule: Rule, first: _FirstDay) -> Table:
    if (how := rule.get("sh", "no" if first.counting == "@" else "ca")) not in _IF_CLOSED:
        raise rule.bad("sh")
    if first.counting == "@" and how != "no":
        raise NoCounterpart(
            "it is not known how JP1 moves or cancels a run that is planned for a closed day"
        )
    table: Table = {"if_closed": _IF_CLOSED[how]}
    if how in ("be", "af"):
        table["max_shift"] = (
            rule.params["shd"].number(1, 31, rule.get("shd")) if "shd" in rule.values else 2
        )
    return table | ({"offset": offset} if (offset := offset_of(rule)[0]) else {})


def offset_of(rule: Rule) -> tuple[int, int]:
    """Open days to move by, and the most calendar days that this may come to."""
    if not (
        found := re.fullmatch(
            r"(no|be|af|db|da)(?:,([0-9]{1,2})(?:,([0-9]{1,2}))?)?", rule.get("cftd", "no")
        )
    ):
        raise rule.bad("cftd")
    if found[1] in ("db", "da"):
        raise NoCounterpart("jobnet's offset counts open days, and this one calendar days")
    return {"no": 0, "be": -1, "af": 1}[found[1]] * int(found[2] or 1), int(found[3] or 10)


def schedule_of(rule: Rule, calendar: GroupCalendar) -> Table:
    first = _first_day(rule, calendar)
    return (
        {"at": str(start_time(rule, calendar))} | _days(rule, first, calendar) | _moves(rule, first)
    )
