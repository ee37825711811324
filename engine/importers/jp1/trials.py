"""Tries a converted schedule, to find what its keys alone do not show."""

from datetime import date
from itertools import islice

from cachetools import LRUCache, cached
from cachetools.keys import hashkey

from engine.importers.conversion import Table
from engine.importers.jp1.calendars import GroupCalendar
from engine.importers.jp1.units import NoCounterpart
from engine.model.durations import TimeOfDay
from engine.model.timing import Timing
from engine.schedules.clock import instant_of
from engine.schedules.days import business_days
from engine.schedules.plan import starts_after

_MAX_STARTS_TRIED = 2000
# How far to look past the last date that the calendar or the schedule names. Only weekdays are
# closed by then, and in these years the days of the month go round the week.
_FURTHER_YEARS_TRIED = 7


def check_schedule(
    schedule: Table, calendar: GroupCalendar, today: date, *, offset_limit: int = 0
) -> None:
    """Raise `NoCounterpart` if jobnet refuses a schedule, or makes a start that JP1 did not."""
    if objection := _objection(schedule, calendar, today, offset_limit):
        raise NoCounterpart(objection)


# A trial is slow, and a large export repeats the same few rules.
@cached(LRUCache(maxsize=4096), key=lambda schedule, *others: hashkey(repr(schedule), *others))
def _objection(schedule: Table, calendar: GroupCalendar, today: date, offset_limit: int) -> str:
    try:
        timing = calendar.trial.read_schedule(schedule)
    except ValueError as error:
        return str(error)
    if day := _first_start_beyond(offset_limit, timing, today):
        return f"it would run on {day}, which is further than cftd allows"
    return ""


def _first_start_beyond(offset_limit: int, timing: Timing, today: date) -> date | None:
    """JP1 drops a run that its offset would move by more days than the limit. jobnet does not."""
    (schedule,) = timing.schedules
    if not schedule.offset:
        return None
    days = business_days(timing.calendar)
    last_named_date = max([today, schedule.first or date.min, *timing.calendar.closed_dates])
    starts = starts_after(timing, instant_of(today, TimeOfDay(0), ""))
    for start in islice(starts, _MAX_STARTS_TRIED):
        if start.date.year > last_named_date.year + _FURTHER_YEARS_TRIED:
            break
        moved_from: date | None = start.nominal_date
        if schedule.if_closed != "run":
            moved_from = days.offset(start.date, -schedule.offset)
        if moved_from and abs((start.date - moved_from).days) > offset_limit:
            return start.date
    return None
