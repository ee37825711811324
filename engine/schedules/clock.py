"""Instants in a jobnet's time zone."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import islice
from zoneinfo import ZoneInfo

from engine.model.durations import DAY, Limit, TimeOfDay, parse_duration, parse_time_of_day
from engine.model.errors import Misuse
from engine.model.timing import Timing


def zone(name: str) -> tzinfo | None:
    """None stands for the machine's zone, as it does throughout `datetime`."""
    return ZoneInfo(name) if name else None


def local(instant: float, timezone: str) -> datetime:
    return datetime.fromtimestamp(instant, UTC).astimezone(zone(timezone))


def iso(instant: float, timezone: str) -> str:
    return local(instant, timezone).isoformat(timespec="milliseconds")


def brief(instant: float, now: float, timezone: str) -> str:
    """A time as short as it can be without doubt: "02:14" today, else "01-25 02:14"."""
    then, today = local(instant, timezone), local(now, timezone)
    if then.date() == today.date():
        return then.strftime("%H:%M")
    return then.strftime("%m-%d %H:%M" if abs(instant - now) < 180 * DAY else "%Y-%m-%d %H:%M")


def instant_of(day: date, clock: TimeOfDay, timezone: str) -> float:
    """By Debian cron's rules: a time that comes twice is the first, and one that is left out is
    the moment when the clocks jump."""
    seconds = clock.seconds
    while not (found := _occurrences(day, seconds, timezone)):
        seconds += 60 - seconds % 60
    return found[0]


def instants_on(
    day: date, clocks: Sequence[int], timezone: str, periodic: bool, after: float
) -> Iterable[float]:
    """Those of these times of day, in seconds and in order, that are later than `after`.

    `periodic` ones keep their rhythm through a clock change: they come twice, or not at all.
    """
    midnight, next_midnight = (
        instant_of(day, TimeOfDay(seconds), timezone) for seconds in (0, DAY)
    )
    if next_midnight - midnight == DAY:
        return (
            midnight + seconds
            for seconds in islice(clocks, bisect_right(clocks, after - midnight), None)
        )
    if periodic:
        instants = {
            instant for seconds in clocks for instant in _occurrences(day, seconds, timezone)
        }
    else:
        instants = {instant_of(day, TimeOfDay(seconds), timezone) for seconds in clocks}
    return sorted(instant for instant in instants if instant > after)


def _occurrences(day: date, seconds: int, timezone: str) -> tuple[float, ...]:
    """When a wall clock shows this time: once, twice or never."""
    wall = datetime(day.year, day.month, day.day, tzinfo=zone(timezone)) + timedelta(
        seconds=seconds
    )
    first, second = wall.timestamp(), wall.replace(fold=1).timestamp()
    return (first,) if first == second else (first, second) if first < second else ()


def limit_from(start: float, limit: Limit, timezone: str) -> float:
    """A duration after `start`, or the first such time of day after it."""
    if not isinstance(limit, TimeOfDay):
        return start + limit
    today = local(start, timezone).date()
    instants = (instant_of(today + timedelta(days), limit, timezone) for days in (-1, 0, 1, 2))
    return next(instant for instant in instants if instant > start)


def business_date(instant: float, timing: Timing) -> date:
    return (
        local(instant, timing.timezone) - timedelta(seconds=timing.calendar.base_time.seconds)
    ).date()


def parse_time(text: str, now: float, timezone: str, past: bool = False) -> float:
    """A time from a command line: a date and time, a time of day, or a duration from now."""
    text = text.strip()
    try:
        if re.fullmatch(r"[0-9]{1,2}:[0-9:]+", text):
            return limit_from(now - DAY if past else now, parse_time_of_day(text), timezone)
        if re.match(r"[0-9]{4}[-/]", text):
            padded = re.sub(r"(?<![0-9.])([0-9])(?![0-9])", r"0\1", text.replace("/", "-").upper())
            moment = datetime.fromisoformat(padded)
            if not 1970 <= moment.year <= 9000:
                raise ValueError(text)
            return (moment if moment.tzinfo else moment.replace(tzinfo=zone(timezone))).timestamp()
        seconds = 0 if text.lower() == "now" else parse_duration(text.removeprefix("+"))
    except ValueError:
        raise Misuse(
            f'"{text}" is not a time; write one like "2027-01-05 02:00", "02:00" or "2h"'
        ) from None
    return now - seconds if past else now + seconds
