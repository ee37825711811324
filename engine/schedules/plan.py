"""When a jobnet's schedules start it.

A schedule picks nominal dates. Each is moved off a closed day and then by its offset, which gives
the business date; the times of day are then taken on that date. Both moves keep dates in order.
"""

import heapq
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import date
from functools import lru_cache
from itertools import groupby, takewhile
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from engine.model.codec import decode, encode
from engine.model.durations import DAY, TimeOfDay
from engine.model.timing import PlannedStart, Schedule, StartKey, Timing
from engine.schedules.clock import instant_of, instants_on, local
from engine.schedules.cron import cron_clocks, cron_days, is_periodic
from engine.schedules.days import ONE_DAY, BusinessDays, business_days, days_between

_HORIZON = 29 * 366 * ONE_DAY  # weekdays and leap days repeat every 28 years
_LAST_DAY = date(9000, 1, 1)
_time = attrgetter("time")


def starts_after(timing: Timing, instant: float, last: date = _LAST_DAY) -> Iterator[PlannedStart]:
    """In order, strictly after the instant, up to the business date `last`."""
    streams = [_starts(part, timing.timezone, instant, last) for part in _parts(timing)]
    for _, together in groupby(heapq.merge(*streams, key=_time), key=_time):
        distinct: dict[StartKey, PlannedStart] = {}
        for start in sorted(together, key=lambda start: bool(start.moved)):
            distinct.setdefault(start.key, start)
        yield from distinct.values()


def starts_between(timing: Timing, first: date, last: date) -> Iterator[PlannedStart]:
    """Those whose business date lies in the range."""
    # A day more, as a start at 25:00 is one with the next day's at 01:00.
    near = starts_after(
        timing, instant_of(first, TimeOfDay(0), timing.timezone) - 1, min(last, _LAST_DAY) + ONE_DAY
    )
    return (start for start in near if first <= start.date <= last)


class _Part(NamedTuple):
    """The times of a schedule that lie on the business date itself, or those on the day after it."""

    schedule: Schedule
    days: BusinessDays
    lag: int  # 0 or 1 days
    clocks: Sequence[int]


def _parts(timing: Timing) -> Iterator[_Part]:
    days, base = business_days(timing.calendar), timing.calendar.base_time.seconds
    for schedule in timing.schedules:
        clocks = (
            cron_clocks(schedule.cron)
            if schedule.cron
            else sorted(clock.seconds for clock in schedule.at)
        )
        begin, midnight = bisect_left(clocks, base), bisect_left(clocks, DAY)
        next_day = sorted({*clocks[:begin], *(seconds - DAY for seconds in clocks[midnight:])})
        for lag, some in enumerate((clocks[begin:midnight], next_day)):
            if some:
                yield _Part(schedule, days, lag, some)


def _starts(part: _Part, timezone: str, after: float, last: date) -> Iterator[PlannedStart]:
    schedule, lag = part.schedule, part.lag * ONE_DAY
    periodic = is_periodic(schedule.cron)
    # An hour early, since a time just before midnight may be left out, and then lies on the next day.
    for nominal, day, moved in _remembered_dates(
        part, local(after - 3600, timezone).date() - lag, last
    ):
        for time in instants_on(day + lag, part.clocks, timezone, periodic, after):
            yield PlannedStart(time, day, nominal, schedule.params, moved)


def _remembered_dates(part: _Part, first: date, last: date) -> Iterator[tuple[date, date, str]]:
    """Most callers want only the next date, again and again, and most jobnets share their day rule with others."""
    rule = replace(part.schedule, at=(), params={})
    for _ in range(3):  # the first may be yesterday, and a caller looks one beyond what it takes
        if not (found := _first_date(encode(rule), part.days, part.lag, first, last)):
            return
        yield found
        first = found[1] + ONE_DAY
    yield from _dates(part, first, last)


@lru_cache(maxsize=8192)
def _first_date(
    rule: str, days: BusinessDays, lag: int, first: date, last: date
) -> tuple[date, date, str] | None:
    return next(_dates(_Part(decode(rule, Schedule), days, lag, ()), first, last), None)


def _dates(part: _Part, first: date, last: date) -> Iterator[tuple[date, date, str]]:
    """Nominal date, business date and why they differ, for the business dates in the range."""
    schedule, days = part.schedule, part.days
    since = _earliest_nominal(schedule, days, first)
    until = _LAST_DAY if schedule.offset < 0 or schedule.if_closed == "before" else last
    # A rule that picks nothing for a whole cycle of the calendar, past any date that it names, never will.
    reached = max([since, schedule.first or since, *_only_dates(schedule)])
    previous = None
    for nominal in _candidates(part, since, until):
        if nominal - _HORIZON > reached:
            return
        if (
            not _fits(schedule, days, nominal)
            or (shifted := _shift(schedule, days, nominal)) is None
        ):
            continue
        # Of dates that land together, one that did not have to move is the truer nominal date.
        if shifted != nominal and any(
            _fits(schedule, days, own) for own in _candidates(part, shifted, shifted)
        ):
            continue
        day = days.offset(shifted, schedule.offset)
        if day is None or day == previous:
            continue
        if day > last:
            return
        previous, reached = day, max(reached, nominal)
        if day >= first:
            yield nominal, day, _why_moved(schedule, days, nominal, shifted)


def _earliest_nominal(schedule: Schedule, days: BusinessDays, day: date) -> date:
    """No earlier nominal date can be moved to this day or past it."""
    if (
        schedule.offset
    ):  # even a negative one, as a closed day lands where the open day after it does
        day = days.offset(day, -max(schedule.offset, 0) - 1) or day
    if schedule.if_closed == "after":
        day = days.nearest_open(day, -1, schedule.max_shift) or day - schedule.max_shift * ONE_DAY
    return day


def _candidates(part: _Part, first: date, last: date) -> Iterator[date]:
    """The days in the range that `from`, `until` and `cron` allow."""
    schedule, lag = part.schedule, part.lag * ONE_DAY
    first, last = max(first, schedule.first or first), min(last, schedule.until or last)
    if schedule.cron:  # its fields speak of the wall calendar, whatever `base_time` is
        return takewhile(last.__ge__, (day - lag for day in cron_days(schedule.cron, first + lag)))
    if dates := _only_dates(schedule):
        return (day for day in dates if first <= day <= last)
    return days_between(first, last)


def _only_dates(schedule: Schedule) -> list[date]:
    dates = [rule.on for rule in schedule.days if rule.on]
    return sorted(dates) if len(dates) == len(schedule.days) else []


def _fits(schedule: Schedule, days: BusinessDays, day: date) -> bool:
    if schedule.months and day.month not in schedule.months:
        return False
    if schedule.every and schedule.first:
        (count, unit), first = schedule.every, schedule.first
        elapsed = {
            "d": (day - first).days,
            "w": (day - first).days // 7,
            "m": (day.year - first.year) * 12 + day.month - first.month,
            "y": day.year - first.year,
        }
        if elapsed[unit] % count:
            return False
    return not schedule.days or any(days.picks(rule, day) for rule in schedule.days)


def _shift(schedule: Schedule, days: BusinessDays, nominal: date) -> date | None:
    if schedule.if_closed == "run" or days.is_open(nominal):
        return nominal
    if schedule.if_closed == "skip":
        return None
    return days.nearest_open(
        nominal, 1 if schedule.if_closed == "after" else -1, schedule.max_shift
    )


def _why_moved(schedule: Schedule, days: BusinessDays, nominal: date, shifted: date) -> str:
    reasons = (
        [f"{nominal:%m-%d} is closed ({days.why_closed(nominal)})"] if shifted != nominal else []
    )
    if count := abs(schedule.offset):
        way = "after" if schedule.offset > 0 else "before"
        reasons.append(f"{count} open day{'s' * (count > 1)} {way} {shifted:%m-%d}")
    return "; ".join(reasons)
