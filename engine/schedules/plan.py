"""Lists the starts that a jobnet's schedules plan.

`dates` gives each schedule's business dates, and this module puts its times of day on them. A
business date may reach into the next day of the wall calendar: with "26:00", or with a time
before the calendar's `base_time`. So each schedule is cut into the times that lie on the date
itself and those on the day after. Each such series is in order, and the plan is their merger.
"""

import heapq
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from engine.model.durations import DAY, HOUR, TimeOfDay
from engine.model.timing import PlannedStart, Schedule, StartKey, Timing
from engine.schedules.clock import instant_of, instants_on, local
from engine.schedules.cron import cron_times, is_periodic, is_poller
from engine.schedules.dates import LAST_DAY, DateRule
from engine.schedules.days import ONE_DAY, business_days

_by_time = attrgetter("time")


def starts_after(timing: Timing, instant: float, last: date = LAST_DAY) -> Iterator[PlannedStart]:
    """List the starts strictly after an instant, in order, up to the business date `last`."""
    streams = [_starts(series, timing.timezone, instant, last) for series in _series(timing)]
    for _, simultaneous in groupby(heapq.merge(*streams, key=_by_time), key=_by_time):
        yield from _distinct(simultaneous)


def starts_between(timing: Timing, first: date, last: date) -> Iterator[PlannedStart]:
    """List the starts whose business date lies in the range, in order."""
    just_before = instant_of(first, TimeOfDay(0), timing.timezone) - 1
    # A day more, since a start at 25:00 is one with the next date's start at 01:00.
    nearby = starts_after(timing, just_before, min(last, LAST_DAY) + ONE_DAY)
    return (start for start in nearby if first <= start.date <= last)


def planned_dates(timing: Timing, first: date, last: date) -> Iterator[date]:
    """List the business dates of the range that a schedule plans, in order and each once.

    No times are worked out, so this costs the same for a rule that fires every minute.
    """
    streams = [series.rule.dates(first, last) for series in _series(timing)]
    merged = heapq.merge(*streams, key=attrgetter("business"))
    return (day for day, _ in groupby(planned.business for planned in merged))


class _Series(NamedTuple):
    """The times of a schedule that lie on the business date itself, or those on the day after."""

    rule: DateRule
    times: Sequence[int]  # sorted, in seconds after the wall clock's midnight


def _series(timing: Timing) -> Iterator[_Series]:
    days = business_days(timing.calendar)
    for schedule in timing.schedules:
        times = _times_of_day(schedule)
        base_time = bisect_left(times, timing.calendar.base_time.seconds)
        midnight = bisect_left(times, DAY)
        same_day = times[base_time:midnight]
        next_day = {*times[:base_time], *(seconds - DAY for seconds in times[midnight:])}
        if same_day:
            yield _Series(DateRule(schedule, days, lag=timedelta(0)), same_day)
        if next_day:
            yield _Series(DateRule(schedule, days, lag=ONE_DAY), sorted(next_day))


def _times_of_day(schedule: Schedule) -> list[int]:
    if schedule.cron:
        return cron_times(schedule.cron)
    return sorted(time.seconds for time in schedule.at)


def _starts(series: _Series, timezone: str, after: float, last: date) -> Iterator[PlannedStart]:
    rule = series.rule
    cron = rule.schedule.cron
    periodic = bool(cron) and is_periodic(cron)
    polling = bool(cron) and is_poller(cron)
    # An hour early: a time just before midnight may be left out, and then lies on the next day.
    first = local(after - HOUR, timezone).date() - rule.lag
    for planned in rule.dates(first, last):
        wall_day = planned.business + rule.lag
        for time in instants_on(wall_day, series.times, timezone, periodic=periodic, after=after):
            yield PlannedStart(
                time,
                planned.business,
                planned.nominal,
                rule.schedule.params,
                planned.moved,
                listed=not cron,
                polling=polling,
            )


def _distinct(simultaneous: Iterable[PlannedStart]) -> Iterable[PlannedStart]:
    """Make one of the starts that have the same parameters.

    One that was not moved gives the dates. The result matters as much as any of them does: it is
    listed if one is, and polling only if all are.
    """
    kept: dict[StartKey, PlannedStart] = {}
    for start in sorted(simultaneous, key=lambda start: bool(start.moved)):
        twin = kept.setdefault(start.key, start)
        if twin is not start:
            kept[start.key] = replace(
                twin, listed=twin.listed or start.listed, polling=twin.polling and start.polling
            )
    return kept.values()
