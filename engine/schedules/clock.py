"""Converts between instants and the wall clock of a jobnet's time zone.

An instant is a Unix time. A zone is given by its name, and the empty name stands for a machine's
zone that has none. Twice a year a wall clock leaves a time out or shows it twice. Those cases
follow Debian's cron, whose rules operators already know.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import islice
from zoneinfo import ZoneInfo

from engine.model.durations import (
    DAY,
    MINUTE,
    Limit,
    TimeOfDay,
    parse_duration,
    parse_time_of_day,
)
from engine.model.errors import Misuse
from engine.model.timing import Timing

_HALF_A_YEAR = 180 * DAY
_YEARS_OF_INSTANTS = range(1970, 9001)
_ONLY_A_TIME_OF_DAY = re.compile(r"[0-9]{1,2}:[0-9:]+")
_BEGINS_WITH_A_YEAR = re.compile(r"[0-9]{4}[-/]")
_LONE_DIGIT = re.compile(r"(?<![0-9.])([0-9])(?![0-9])")


def zone(name: str) -> tzinfo | None:
    """Look up a zone. None stands for the machine's, as it does throughout `datetime`."""
    if not name:
        return None
    return ZoneInfo(name)


def forget_zone_data() -> None:
    """Have every zone read again from its file, as after an update of tzdata.

    These are the only caches of zone data: all others in this package hold dates, never instants.
    """
    ZoneInfo.clear_cache()
    iso.cache_clear()


def local(instant: float, timezone: str) -> datetime:
    """Tell what the zone's wall clock shows at an instant."""
    return datetime.fromtimestamp(instant, UTC).astimezone(zone(timezone))


@lru_cache(maxsize=256)  # each job of a generation is told the same time
def iso(instant: float, timezone: str) -> str:
    return local(instant, timezone).isoformat(timespec="milliseconds")


def brief(instant: float, now: float, timezone: str) -> str:
    """Show a time as briefly as leaves no doubt: "02:14" today, and else "01-25 02:14"."""
    then = local(instant, timezone)
    if then.date() == local(now, timezone).date():
        return then.strftime("%H:%M")
    if abs(instant - now) < _HALF_A_YEAR:
        return then.strftime("%m-%d %H:%M")
    return then.strftime("%Y-%m-%d %H:%M")


def instant_of(day: date, time_of_day: TimeOfDay, timezone: str) -> float:
    """Find the one instant that stands for a time on a day.

    For a time that comes twice it is the first. For one that is left out, it is the moment at
    which the clocks jump.
    """
    seconds = time_of_day.seconds
    while True:
        instants = _instants_showing(day, seconds, timezone)
        if instants:
            return instants[0]
        seconds += MINUTE - seconds % MINUTE


def instants_on(
    day: date, times: Sequence[int], timezone: str, *, periodic: bool, after: float
) -> Iterable[float]:
    """Turn sorted times of day, in seconds, into those of their instants that lie past `after`.

    `periodic` times keep their rhythm through a clock change, so they come twice or not at all.
    Others come exactly once.
    """
    midnight = instant_of(day, TimeOfDay(0), timezone)
    next_midnight = instant_of(day, TimeOfDay(DAY), timezone)
    if next_midnight - midnight == DAY:
        # No clock change, so adding will do. It is lazy, as a rule may fire 1,440 times a day.
        first_to_come = bisect_right(times, after - midnight)
        return (midnight + seconds for seconds in islice(times, first_to_come, None))

    instants: set[float] = set()
    for seconds in times:
        if periodic:
            instants.update(_instants_showing(day, seconds, timezone))
        else:
            instants.add(instant_of(day, TimeOfDay(seconds), timezone))
    return sorted(instant for instant in instants if instant > after)


def _instants_showing(day: date, seconds: int, timezone: str) -> tuple[float, ...]:
    """Find when the wall clock shows this time: once, twice or never."""
    midnight = datetime(day.year, day.month, day.day, tzinfo=zone(timezone))
    wall_time = midnight + timedelta(seconds=seconds)
    first = wall_time.timestamp()
    second = wall_time.replace(fold=1).timestamp()
    if first == second:
        return (first,)
    if first < second:
        return (first, second)
    return ()  # by PEP 495, the two folds of a time that is left out are in reverse order


def limit_from(start: float, limit: Limit, timezone: str) -> float:
    """Find when a limit is reached: a duration after `start`, or the first such time of day."""
    if not isinstance(limit, TimeOfDay):
        return start + limit
    today = local(start, timezone).date()
    # Yesterday counts too, since its "26:00" may be still to come.
    nearby_days = (today + timedelta(days=distance) for distance in (-1, 0, 1, 2))
    instants = (instant_of(day, limit, timezone) for day in nearby_days)
    return next(instant for instant in instants if instant > start)


def business_date(instant: float, timing: Timing) -> date:
    """Tell which business date an instant lies in. That begins at the calendar's `base_time`."""
    base_time = timedelta(seconds=timing.calendar.base_time.seconds)
    return (local(instant, timing.timezone) - base_time).date()


def parse_time(text: str, now: float, timezone: str, past: bool = False) -> float:
    """Read a time from a command line: a date and time, a time of day, or a duration from now.

    The last two lie ahead, unless `past` is set.
    """
    text = text.strip()
    try:
        if _BEGINS_WITH_A_YEAR.match(text):
            return _parse_date_and_time(text, timezone)
        if _ONLY_A_TIME_OF_DAY.fullmatch(text):
            find = _most_recent if past else limit_from
            return find(now, parse_time_of_day(text), timezone)
        if text.lower() == "now":
            return now
        seconds = parse_duration(text.removeprefix("+"))
    except ValueError:
        raise Misuse(
            f'"{text}" is not a time; write one like "2027-01-05 02:00", "02:00" or "2h"'
        ) from None
    if past:
        return now - seconds
    return now + seconds


def _most_recent(now: float, time_of_day: TimeOfDay, timezone: str) -> float:
    """It goes back by dates, since a day on which the clocks change has not 24 hours."""
    today = local(now, timezone).date()
    recent_days = (today - timedelta(days=distance) for distance in (0, 1, 2))
    instants = (instant_of(day, time_of_day, timezone) for day in recent_days)
    return next(instant for instant in instants if instant <= now)


def _parse_date_and_time(text: str, timezone: str) -> float:
    """Read ISO 8601, but also with slashes and without leading zeros."""
    padded = _LONE_DIGIT.sub(r"0\1", text.replace("/", "-").upper())
    moment = datetime.fromisoformat(padded)
    if moment.year not in _YEARS_OF_INSTANTS:
        raise ValueError(text)
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone(timezone))
    return moment.timestamp()
