"""Reads a holiday list in iCalendar format, in which each event closes the days that it covers.

The icalendar package parses it, and recurring-ical-events applies its rules of repetition.
"""

import re
from datetime import date, datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import icalendar
import recurring_ical_events

from engine.definitions.document import WHOLE_FILE, bad_file
from engine.model.errors import BadDefinition, Mistake
from engine.schedules.days import ONE_DAY, days_between

# An event that repeats for ever is followed this far. The limits are fixed, so that a definition
# does not depend on the day on which its file is read.
_FIRST_DAY = date(2000, 1, 1)
_LAST_DAY = date(2075, 12, 31)
_MOST_DAYS = (_LAST_DAY - _FIRST_DAY).days
_LONGEST_EVENT = timedelta(days=366)
_FREQUENCIES_OF_WHOLE_DAYS = {"YEARLY", "MONTHLY", "WEEKLY", "DAILY"}
_EVENT_BEGINS = re.compile(r"BEGIN:VEVENT", re.IGNORECASE)


def read_events(path: Path, text: str) -> tuple[list[date], date]:
    """Give the closed days, and the last date that the list speaks for. Raises BadDefinition."""
    lines = [line.rstrip() for line in re.split("\r\n|\r|\n", text)]
    event_lines = [number for number, line in enumerate(lines, 1) if _EVENT_BEGINS.match(line)]
    try:
        calendars = icalendar.Calendar.from_ical("\r\n".join(lines).encode(), multiple=True)
        events = [event for calendar in calendars for event in calendar.walk("VEVENT")]
        if len(events) != len(event_lines):
            raise ValueError("it ends too early")
        mistakes = [
            Mistake(str(path), line, f"this event {fault}")
            for line, event in zip(event_lines, events, strict=True)
            if (fault := _fault_of_event(event))
        ]
        if mistakes:
            raise BadDefinition(mistakes)
        days = sorted({day for calendar in calendars for day in _closed_days(calendar)})
    except ValueError as error:
        raise bad_file(path, f"not valid iCalendar: {error}", WHOLE_FILE) from None
    if not days:
        raise bad_file(path, f"it has no event from {_FIRST_DAY.year} to {_LAST_DAY.year}")

    # Easter and its like are listed year by year, and run out although Christmas repeats for ever.
    listed = [_last_listed_day(event) for event in events if _is_listed_by_date(event)]
    return days, max(listed, default=days[-1])


def _is_listed_by_date(event: Any) -> bool:
    """An event with a RECURRENCE-ID only changes one occurrence of another."""
    return "RRULE" not in event and "RECURRENCE-ID" not in event and not _is_cancelled(event)


def _last_listed_day(event: Any) -> date:
    further_days = (_date_of(start) for start, _ in event.rdates)
    return max([_days_of(event)[-1], *further_days])


def _fault_of_event(event: Any) -> str:
    if event.errors:
        name, cause = event.errors[0]
        return f"cannot be read: {name}: {cause}"
    try:
        start = event.start
        end = event.end
    except ValueError as error:
        return f"cannot be read: {error}"
    if _is_cancelled(event):
        return ""
    if not _is_midnight(start) or not _is_midnight(end):
        return "does not last whole days; make it an all-day event, or remove it"
    if not timedelta(0) <= end - start <= _LONGEST_EVENT:
        return "ends before it begins, or lasts over a year"
    if any(rule.get("FREQ", [""])[0] not in _FREQUENCIES_OF_WHOLE_DAYS for rule in event.rrules):
        return "must repeat by days, weeks, months or years"
    # Google's holiday calendars list days such as Valentine's too, and mark them only so.
    if str(event.get("DESCRIPTION", "")).startswith("Observance"):
        return "is an observance, and no day off; export the public holidays alone"
    return ""


def _is_cancelled(event: Any) -> bool:
    return str(event.get("STATUS", "")).upper() == "CANCELLED"


def _is_midnight(moment: date) -> bool:
    return not isinstance(moment, datetime) or moment.time() == time()


def _closed_days(calendar: Any) -> set[date]:
    occurrences = recurring_ical_events.of(calendar).after(_FIRST_DAY)
    days = set()
    for event in islice(occurrences, _MOST_DAYS):
        covered = _days_of(event)
        if covered[0] > _LAST_DAY:
            break
        if not _is_cancelled(event):
            days.update(covered)
    return days


def _days_of(event: Any) -> list[date]:
    """An event's end is not part of it. Some publishers give its start as its end, though."""
    first = _date_of(event.start)
    return list(days_between(first, max(first, _date_of(event.end) - ONE_DAY)))


def _date_of(moment: date) -> date:
    """Without its time, if it is a `datetime`."""
    return date(moment.year, moment.month, moment.day)
