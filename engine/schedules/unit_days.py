"""Decides whether a unit that has `days` of its own runs on a business date.

A unit can run only when its jobnet does. If one of its days is not among the jobnet's planned
dates, its `if_closed` says what becomes of that run: it is dropped, or moved to the nearest
planned date before or after. A jobnet without schedules counts as planned on every open day.
"""

from datetime import date

from engine.model.timing import Schedule, Timing
from engine.model.units import Unit
from engine.schedules.cron import cron_months
from engine.schedules.days import EARLIER, LATER, LONGEST_YEAR, business_days, days_from
from engine.schedules.plan import planned_dates


def runs_on(unit: Unit, day: date, timing: Timing) -> bool:
    """Tell whether the unit runs in a generation of this business date, or is bypassed."""
    if not unit.days:
        return True
    if unit.if_closed == "skip":
        return _picks(unit, day, timing)
    if not _is_planned(timing, day):
        # This generation was started by hand. A run that was moved away must not happen twice.
        return _picks(unit, day, timing) and not _is_due(unit, day, timing)
    return _picks(unit, day, timing) or _has_a_run_moved_here(unit, day, timing)


def _has_a_run_moved_here(unit: Unit, day: date, timing: Timing) -> bool:
    """Look for one of the unit's days in the gap between this planned date and its neighbour."""
    direction = LATER if unit.if_closed == "before" else EARLIER
    for other_day in days_from(day, direction, LONGEST_YEAR):
        if _is_planned(timing, other_day):
            return False
        if _is_due(unit, other_day, timing):
            return True
    return False


def _picks(unit: Unit, day: date, timing: Timing) -> bool:
    days = business_days(timing.calendar)
    return any(days.picks(rule, day, unit.if_short) for rule in unit.days)


def _is_due(unit: Unit, day: date, timing: Timing) -> bool:
    """Tell whether the unit has a run on this day that would be lost if it were not planned."""
    is_named_by_date = any(rule.on == day for rule in unit.days)
    return is_named_by_date or (_picks(unit, day, timing) and is_in_season(timing, day))


def _is_planned(timing: Timing, day: date) -> bool:
    if not timing.has_rules:
        return business_days(timing.calendar).is_open(day)
    return day in planned_dates(Timing(calendar=timing.calendar, schedules=timing.rules), day, day)


def is_in_season(timing: Timing, day: date) -> bool:
    """Tell whether `from`, `until` and the months of any schedule take in this day.

    A jobnet that runs only in December misses no 28th in the rest of the year.
    """
    if not timing.has_rules:
        return True
    return any(_takes_in(schedule, day) for schedule in timing.rules)


def _takes_in(schedule: Schedule, day: date) -> bool:
    if schedule.months and day.month not in schedule.months:
        return False
    if schedule.cron and day.month not in cron_months(schedule.cron):
        return False
    return (schedule.first or day) <= day <= (schedule.until or day)
