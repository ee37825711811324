"""Turns a schedule into the business dates on which it starts its jobnet.

A date goes through three steps:

1. `cron`, `days`, `months`, `every`, `from` and `until` pick a *nominal date*.
2. If that is closed, `if_closed` drops it or *shifts* it to an open day.
3. `offset` moves it by open days, which gives the *business date*.

Neither move can make one date overtake another. So the business dates of a range can be found by
going through nominal dates in order, from the earliest that could be moved into the range.
"""

from collections.abc import Iterator
from datetime import date, timedelta
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple, assert_never

from msgspec.structs import replace

from engine.model.codec import decode, encode
from engine.model.timing import CycleUnit, Schedule
from engine.schedules.cron import at_midnight, cron_days
from engine.schedules.days import EARLIER, LATER, LONGEST_YEAR, ONE_DAY, BusinessDays, days_between

LAST_DAY = date(9000, 1, 1)

# Weekdays and leap days repeat every 28 years. A rule that picks nothing in them never will.
CALENDAR_CYCLE = timedelta(days=29 * LONGEST_YEAR)

# The first date may be yesterday's, and a caller looks one beyond the start that it takes.
_DATES_REMEMBERED = 3


class PlannedDate(NamedTuple):
    nominal: date
    business: date
    moved: str  # why the two differ, in words


class DateRule(NamedTuple):
    """All that decides a schedule's dates."""

    schedule: Schedule
    days: BusinessDays
    # One day for those of its times that the wall clock shows on the day after their business date.
    lag: timedelta

    def dates(self, first: date, last: date) -> Iterator[PlannedDate]:
        """List the dates whose business date lies in the range, in order.

        Most callers want only the next date, again and again, and most jobnets share their day
        rule with others. So the first few answers come from a cache.
        """
        cache_key = encode(without_times(self.schedule))
        for _ in range(_DATES_REMEMBERED):
            found = _first_date(cache_key, self.days, self.lag, first, last)
            if found is None:
                return
            yield found
            first = found.business + ONE_DAY
        yield from _search(self, first, last)


def without_times(schedule: Schedule) -> Schedule:
    """Drop what has no bearing on dates, so that schedules with the same dates become equal."""
    if schedule.cron:
        return replace(schedule, cron=at_midnight(schedule.cron), params={})
    return replace(schedule, at=(), params={})


@lru_cache(maxsize=8192)
def _first_date(
    encoded_schedule: str, days: BusinessDays, lag: timedelta, first: date, last: date
) -> PlannedDate | None:
    """The schedule comes as text, since its table of parameters keeps it from being hashed."""
    rule = DateRule(decode(encoded_schedule, Schedule), days, lag)
    return next(_search(rule, first, last), None)


def _search(rule: DateRule, first: date, last: date) -> Iterator[PlannedDate]:
    schedule = rule.schedule
    since = _earliest_nominal(rule, first)
    may_move_earlier = schedule.offset < 0 or schedule.if_closed == "before"
    until = LAST_DAY if may_move_earlier else last
    # The search gives up a whole cycle after the last date that it found, or that the rule names.
    last_sign_of_life = max([since, schedule.first or since, *_listed_dates(schedule)])
    previous = None
    for nominal in _candidates(rule, since, until):
        if nominal - CALENDAR_CYCLE > last_sign_of_life:
            return
        planned = _plan(rule, nominal)
        if planned is None or planned.business == previous:
            continue
        if planned.business > last:
            return
        previous = planned.business
        last_sign_of_life = max(last_sign_of_life, nominal)
        if planned.business >= first:
            yield planned


def _plan(rule: DateRule, nominal: date) -> PlannedDate | None:
    """Take one candidate through the three steps. None if it is dropped on the way."""
    if not _fits(rule, nominal):
        return None
    shifted = _shift(rule, nominal)
    if shifted is None:
        return None
    if shifted != nominal and _is_nominal(rule, shifted):
        return None  # of dates that land together, the one that did not move stands for all
    business = rule.days.offset(shifted, rule.schedule.offset)
    if business is None:
        return None
    return PlannedDate(nominal, business, _why_moved(rule, nominal, shifted))


def _earliest_nominal(rule: DateRule, day: date) -> date:
    """Find a date before which no nominal date can be moved to `day` or past it."""
    schedule = rule.schedule
    if schedule.offset:
        # One open day more, even for a negative offset, as a closed day lands with an open one.
        day = rule.days.offset(day, -max(schedule.offset, 0) - 1) or day
    if schedule.if_closed == "after":
        open_day_before = rule.days.nearest_open(day, EARLIER, schedule.max_shift)
        day = open_day_before or day - schedule.max_shift * ONE_DAY
    return day


def _candidates(rule: DateRule, first: date, last: date) -> Iterator[date]:
    """List the days of the range that `from`, `until`, `cron` and a list of dates allow."""
    schedule = rule.schedule
    first = max(first, schedule.first or first)
    last = min(last, schedule.until or last)
    if schedule.cron:
        # Cron's fields speak of the wall calendar, whatever `base_time` is.
        days = (wall_day - rule.lag for wall_day in cron_days(schedule.cron, first + rule.lag))
        return takewhile(lambda day: day <= last, days)
    if listed := _listed_dates(schedule):
        return (day for day in listed if first <= day <= last)
    return days_between(first, last)


def _listed_dates(schedule: Schedule) -> list[date]:
    """Give the dates in `days`, if it holds nothing else."""
    dates = [day_rule.on for day_rule in schedule.days if day_rule.on]
    if len(dates) < len(schedule.days):
        return []
    return sorted(dates)


def _is_nominal(rule: DateRule, day: date) -> bool:
    return day in _candidates(rule, day, day) and _fits(rule, day)


def _fits(rule: DateRule, day: date) -> bool:
    """Tell whether `months`, `every` and `days` all allow a candidate."""
    schedule = rule.schedule
    if schedule.months and day.month not in schedule.months:
        return False
    if schedule.every and schedule.first:
        count, unit = schedule.every
        if _elapsed(unit, schedule.first, day) % count:
            return False
    if not schedule.days:
        return True
    return any(rule.days.picks(day_rule, day, schedule.if_short) for day_rule in schedule.days)


def _elapsed(unit: CycleUnit, first: date, day: date) -> int:
    match unit:
        case "d":
            return (day - first).days
        case "w":
            return (day - first).days // 7
        case "m":
            return (day.year - first.year) * 12 + day.month - first.month
        case "y":
            return day.year - first.year
        case _:
            assert_never(unit)


def _shift(rule: DateRule, nominal: date) -> date | None:
    schedule = rule.schedule
    if schedule.if_closed == "run" or rule.days.is_open(nominal):
        return nominal
    match schedule.if_closed:
        case "skip":
            return None
        case "before":
            return rule.days.nearest_open(nominal, EARLIER, schedule.max_shift)
        case "after":
            return rule.days.nearest_open(nominal, LATER, schedule.max_shift)
        case _:
            assert_never(schedule.if_closed)


def _why_moved(rule: DateRule, nominal: date, shifted: date) -> str:
    reasons = []
    if shifted != nominal:
        reasons.append(f"{nominal:%m-%d} is closed ({rule.days.why_closed(nominal)})")
    if offset := rule.schedule.offset:
        noun = "open day" if abs(offset) == 1 else "open days"
        side = "after" if offset > 0 else "before"
        reasons.append(f"{abs(offset)} {noun} {side} {shifted:%m-%d}")
    return "; ".join(reasons)
