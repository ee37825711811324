"""Reads and writes durations and times of day, in the forms that users know from the manual."""

import re
from itertools import pairwise

from msgspec import Struct

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_SECONDS_IN = {"ms": 0.001, "s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_SHOWN_UNITS = (("d", DAY), ("h", HOUR), ("m", MINUTE), ("s", 1))
_NUMBER_AND_UNIT = re.compile(r"\s*([0-9]{1,12}(?:\.[0-9]{1,9})?)\s*(ms|s|m|h|d|w)\s*")
_TIME_OF_DAY = re.compile(r"([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9]))?")
_LONGEST_DURATION = 100 * 365 * DAY
_LAST_HOUR = 47
_ROUNDS_TO_A_SECOND = 0.9995


class TimeOfDay(Struct, frozen=True):
    """A time of day, in seconds after midnight. From 24:00 on it lies on the next day."""

    seconds: int

    def __str__(self) -> str:
        hours, rest = divmod(self.seconds, HOUR)
        minutes, seconds = divmod(rest, MINUTE)
        if seconds:
            return f"{hours:02}:{minutes:02}:{seconds:02}"
        return f"{hours:02}:{minutes:02}"


Limit = float | TimeOfDay
"""A duration in seconds, or the next such time of day."""


def parse_duration(text: str) -> float:
    """Turn text such as "1h30m" into seconds. Raises ValueError."""
    lowered = text.lower()
    parts = _NUMBER_AND_UNIT.findall(lowered)
    left_over = _NUMBER_AND_UNIT.sub("", lowered)
    if not parts or left_over:
        raise ValueError(
            f'"{text}" is not a duration; write one like "90s", "10m", "1h30m" or "2d"'
        )
    seconds = sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)
    if seconds > _LONGEST_DURATION:
        raise ValueError(f'"{text}" is longer than the limit of 100 years')
    return float(seconds)


def parse_time_of_day(text: str) -> TimeOfDay:
    """Read "18:00" or "26:30:15". Raises ValueError."""
    if found := _TIME_OF_DAY.fullmatch(text.strip()):
        hours, minutes, seconds = map(int, found.groups(default="0"))
        if hours <= _LAST_HOUR:
            return TimeOfDay(hours * HOUR + minutes * MINUTE + seconds)
    raise ValueError(f'"{text}" is not a time of day; write one from "00:00" to "47:59"')


def format_duration(seconds: float) -> str:
    """Show the two largest units: "450ms", "42s", "3m12s", "1h30m", "2d4h"."""
    if 0 < seconds < _ROUNDS_TO_A_SECOND:
        return f"{seconds * 1000:.0f}ms"
    whole_seconds = max(0, round(seconds))
    for (large, large_size), (small, small_size) in pairwise(_SHOWN_UNITS):
        large_count, rest = divmod(whole_seconds, large_size)
        small_count = rest // small_size
        if large_count and small_count:
            return f"{large_count}{large}{small_count}{small}"
        if large_count:
            return f"{large_count}{large}"
    return f"{whole_seconds}s"


def format_limit(limit: Limit) -> str:
    """Word a limit for the end of a sentence: "at 06:00" or "after 10m"."""
    if isinstance(limit, TimeOfDay):
        return f"at {limit}"
    return f"after {format_duration(limit)}"
