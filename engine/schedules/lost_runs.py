"""Finds the rules that would lose a rare run without a word.

A daily job that skips a holiday is what anybody expects. A payday that vanishes because the 28th
is a Sunday, or because February has no 30th, is not. A file with such a rule must say what it
wants, and the functions here decide which files those are.

They try a rule on real dates, through the same code that plans it, so that no form of rule is
overlooked and none is refused that can never lose a run. The trial spans one whole cycle of the
calendar from a fixed date: whether a file is good must not depend on the day it is checked.
Thousands of jobnets share a few rules, so each verdict is remembered.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from functools import lru_cache
from itertools import groupby
from typing import Literal

from msgspec.structs import replace

from engine.model.codec import decode, encode
from engine.model.timing import Calendar, DayRule, IfShort, Schedule, Timing
from engine.model.units import Nest, Unit
from engine.schedules.dates import CALENDAR_CYCLE, LAST_DAY, DateRule, without_times
from engine.schedules.days import (
    DAYS_IN_EVERY_MONTH,
    LONGEST_YEAR,
    ONE_DAY,
    business_days,
    days_between,
)
from engine.schedules.plan import planned_dates
from engine.schedules.unit_days import is_in_season, runs_on

_TRIAL_BEGINS = date(2025, 1, 1)
_ONE_YEAR = timedelta(days=LONGEST_YEAR)
_LONGEST_MOVE = timedelta(days=800)  # `max_shift` and `offset` together, with room to spare
_MOST_RUNS_OF_A_WEEKLY_RULE_IN_A_MONTH = 5


def never_fires(schedule: Schedule, calendar: Calendar) -> bool:
    """Tell whether no date at all, past or future, fits the schedule."""
    named = [schedule.first, schedule.until, *(rule.on for rule in schedule.days)]
    since = min([_TRIAL_BEGINS, *(day for day in named if day)])
    if any(named) or schedule.offset:
        since -= _LONGEST_MOVE
    timing = Timing(calendar=calendar, schedules=(schedule,))
    return next(planned_dates(timing, since, LAST_DAY), None) is None


def loses_rare_run_to_closed_day(schedule: Schedule, calendar: Calendar) -> bool:
    """Tell whether a date that comes weekly or more rarely can be closed."""
    if not calendar.name:
        return False
    return _loses_to_closed_day(encode(_unmoved(schedule, calendar)), calendar)


def _unmoved(schedule: Schedule, calendar: Calendar) -> Schedule:
    """Give the schedule whose business dates are this one's nominal dates."""
    return replace(_with_one_time(schedule, calendar), if_closed="run", offset=0)


@lru_cache(maxsize=4096)
def _loses_to_closed_day(encoded_schedule: str, calendar: Calendar) -> bool:
    schedule = decode(encoded_schedule, Schedule)
    if any(rule.among == "closed" for rule in schedule.days):
        return True
    if _fires_more_often_than_weekly(schedule, calendar):
        # It may still have a rare day among its frequent ones, as in ["mon", "thu", 28].
        schedule = replace(schedule, days=_monthly_or_dated(schedule.days))
        if not schedule.days:
            return False

    days = business_days(calendar)
    if any(rule.on and not days.is_open(rule.on) for rule in schedule.days):
        return True
    if schedule.days and not _may_be_any_day(schedule.days):
        return False
    if calendar.listed_until:
        return True  # next year's list may close any day
    nominal_dates = planned_dates(
        Timing(calendar=calendar, schedules=(schedule,)), *_trial_range([schedule])
    )
    return not all(map(days.is_open, nominal_dates))


def _fires_more_often_than_weekly(schedule: Schedule, calendar: Calendar) -> bool:
    first, _ = _trial_range([schedule])
    endless = DateRule(replace(schedule, until=None), business_days(calendar), lag=timedelta(0))
    runs_by_month: Counter[tuple[int, int]] = Counter()
    for planned in endless.dates(first, first + _ONE_YEAR):
        month = (planned.nominal.year, planned.nominal.month)
        runs_by_month[month] += 1
        if runs_by_month[month] > _MOST_RUNS_OF_A_WEEKLY_RULE_IN_A_MONTH:
            return True
    return False


def _monthly_or_dated(rules: tuple[DayRule, ...]) -> tuple[DayRule, ...]:
    return tuple(rule for rule in rules if rule.nth or rule.on)


def _may_be_any_day(rules: tuple[DayRule, ...]) -> bool:
    """Tell whether some rule picks its days with no regard to the calendar, again and again."""
    return any(rule.among in ("days", "weekday") for rule in rules)


def _trial_range(schedules: Iterable[Schedule]) -> tuple[date, date]:
    beginnings = [schedule.first or _TRIAL_BEGINS for schedule in schedules]
    first = max(_TRIAL_BEGINS, min(beginnings, default=_TRIAL_BEGINS))
    return first, min(first + CALENDAR_CYCLE, LAST_DAY)


def has_day_past_28(rules: tuple[DayRule, ...]) -> bool:
    return any(rule.among == "days" and (rule.nth or 0) > DAYS_IN_EVERY_MONTH for rule in rules)


def loses_run_to_short_month(schedule: Schedule, calendar: Calendar) -> bool:
    """Tell whether `if_short` makes a difference to the schedule."""
    if not has_day_past_28(schedule.days):
        return False
    return _loses_to_short_month(encode(_unmoved(schedule, calendar)), calendar)


@lru_cache(maxsize=4096)
def _loses_to_short_month(encoded_schedule: str, calendar: Calendar) -> bool:
    schedule = decode(encoded_schedule, Schedule)

    def nominal_dates(if_short: IfShort) -> Iterator[date]:
        timing = Timing(calendar=calendar, schedules=(replace(schedule, if_short=if_short),))
        return planned_dates(timing, *_trial_range([schedule]))

    return _lacks_any(nominal_dates("skip"), wanted=nominal_dates("last"))


def unit_loses_run_to_short_month(rules: tuple[DayRule, ...], timing: Timing) -> bool:
    """Tell whether `if_short` makes a difference to a unit with these `days`."""
    if not has_day_past_28(rules):
        return False
    return _unit_loses_to_short_month(rules, _cache_key(timing), timing.calendar)


@lru_cache(maxsize=4096)
def _unit_loses_to_short_month(
    rules: tuple[DayRule, ...], encoded_schedules: str, calendar: Calendar
) -> bool:
    timing = Timing(calendar=calendar, schedules=decode(encoded_schedules, tuple[Schedule, ...]))
    return _lacks_any(_unit_dates(rules, "skip", timing), wanted=_unit_dates(rules, "last", timing))


def jobnet_misses_rare_day(rules: tuple[DayRule, ...], if_short: IfShort, timing: Timing) -> bool:
    """Tell whether a unit has a weekly or rarer day on which its jobnet may not be planned."""
    if not timing.has_rules:
        return False
    return _misses_rare_day(rules, if_short, _cache_key(timing), timing.calendar)


def _cache_key(timing: Timing) -> str:
    """Encode the schedules without what has no bearing on which dates they can miss."""
    return encode([_with_one_time(schedule, timing.calendar) for schedule in timing.rules])


def _with_one_time(schedule: Schedule, calendar: Calendar) -> Schedule:
    """Make schedules equal that differ only in their times, so that they share a verdict."""
    if schedule.cron and calendar.base_time.seconds:
        return replace(schedule, params={})  # here its times decide which date it belongs to
    return replace(without_times(schedule), at=(calendar.base_time,))


@lru_cache(maxsize=4096)
def _misses_rare_day(
    rules: tuple[DayRule, ...], if_short: IfShort, encoded_schedules: str, calendar: Calendar
) -> bool:
    timing = Timing(calendar=calendar, schedules=decode(encoded_schedules, tuple[Schedule, ...]))
    if _fires_more_often_than_weekly(Schedule(days=rules, if_closed="run"), calendar):
        rules = _monthly_or_dated(rules)
    named_dates = [rule.on for rule in rules if rule.on]
    if any(day not in planned_dates(timing, day, day) for day in named_dates):
        return True
    repeating = tuple(rule for rule in rules if not rule.on)
    if not repeating:
        return False
    heeds_the_list = all(schedule.if_closed != "run" for schedule in timing.schedules)
    if calendar.listed_until and heeds_the_list and _may_be_any_day(repeating):
        return True  # next year's list may close any day
    wants_open_days = all(rule.among == "open" for rule in repeating)
    if wants_open_days and all(map(_plans_every_open_day, timing.schedules)):
        return False  # the commonest case, which needs no trial
    planned = planned_dates(timing, *_trial_range(timing.schedules))
    return _lacks_any(planned, wanted=_unit_dates(repeating, if_short, timing))


def initiators_miss_rare_day(
    rules: tuple[DayRule, ...],
    if_short: IfShort,
    if_closed: Literal["before", "after"] | None,
    calendar: Calendar,
    initiators: list[Timing],
) -> bool:
    """As `jobnet_misses_rare_day`, for a jobnet that runs only on the dates of these others."""
    plans = frozenset((_cache_key(timing), timing.calendar) for timing in initiators)
    return _initiators_miss(rules, if_short, if_closed, calendar, plans)


@lru_cache(maxsize=4096)
def _initiators_miss(
    rules: tuple[DayRule, ...],
    if_short: IfShort,
    if_closed: Literal["before", "after"] | None,
    calendar: Calendar,
    plans: frozenset[tuple[str, Calendar]],
) -> bool:
    timings = [
        Timing(calendar=its_calendar, schedules=decode(encoded, tuple[Schedule, ...]))
        for encoded, its_calendar in plans
    ]
    schedules = tuple(schedule for timing in timings for schedule in timing.schedules)
    together = Timing(calendar=calendar, schedules=schedules)
    if if_closed is None and all(timing.calendar == calendar for timing in timings):
        return jobnet_misses_rare_day(rules, if_short, together)
    if _fires_more_often_than_weekly(Schedule(days=rules, if_closed="run"), calendar):
        rules = _monthly_or_dated(rules)
    if not rules:
        return False
    unit = Unit("", Nest(False), days=rules, if_closed=if_closed or "skip", if_short=if_short)
    own_timing = Timing(calendar=calendar)
    trial = _trial_range(schedules)
    wanted = (
        day
        for day in days_between(*trial)
        if runs_on(unit, day, own_timing) and is_in_season(together, day)
    )
    return _lacks_any(heapq.merge(*(planned_dates(timing, *trial) for timing in timings)), wanted)


def _plans_every_open_day(schedule: Schedule) -> bool:
    return not (schedule.cron or schedule.days or schedule.every or schedule.offset)


def _unit_dates(rules: tuple[DayRule, ...], if_short: IfShort, timing: Timing) -> Iterator[date]:
    days = business_days(timing.calendar)
    for day in days_between(*_trial_range(timing.schedules)):
        if any(days.picks(rule, day, if_short) for rule in rules) and is_in_season(timing, day):
            yield day


def share_a_date(timings: list[Timing]) -> bool:
    """Tell whether there is a business date on which all of these jobnets are planned."""
    if len(timings) < 2:
        return True
    trial = _trial_range(schedule for timing in timings for schedule in timing.schedules)
    all_dates = heapq.merge(*(planned_dates(timing, *trial) for timing in timings))
    return any(len(list(alike)) == len(timings) for _, alike in groupby(all_dates))


def _lacks_any(dates: Iterator[date], wanted: Iterable[date]) -> bool:
    """Tell whether a wanted date is missing. Both are in order, and are read only that far."""
    reached = date.min
    for day in wanted:
        while reached < day:
            reached = next(dates, LAST_DAY + ONE_DAY)
        if reached != day:
            return True
    return False
