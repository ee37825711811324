"""Durations and clock times, as users write and read them."""

import re

from msgspec import Struct

DAY = 86400
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_PART = re.compile(r"\s*([0-9]{1,12}(?:\.[0-9]{1,9})?)\s*(ms|s|m|h|d|w)\s*")
_CLOCK = re.compile(r"([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9]))?")
_LONGEST = 100 * 365 * DAY


class TimeOfDay(Struct, frozen=True):
    """A time of day, in seconds after midnight. From 24:00 on it lies on the next day."""

    seconds: int

    def __str__(self) -> str:
        minutes, seconds = divmod(self.seconds, 60)
        return f"{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")


Limit = float | TimeOfDay
"""A duration in seconds, or the next such time of day."""


def parse_duration(text: str) -> float:
    lowered = text.lower()
    if not lowered.strip() or _PART.sub("", lowered):
        raise ValueError(
            f'"{text}" is not a duration; write one like "90s", "10m", "1h30m" or "2d"'
        )
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(lowered))
    if seconds > _LONGEST:
        raise ValueError(f'"{text}" is longer than the limit of 100 years')
    return float(seconds)


def parse_time_of_day(text: str) -> TimeOfDay:
    found = _CLOCK.fullmatch(text.strip())
    if not found or int(found[1]) > 47:
        raise ValueError(f'"{text}" is not a time of day; write one from "00:00" to "47:59"')
    return TimeOfDay(int(found[1]) * 3600 + int(found[2]) * 60 + int(found[3] or 0))


def format_duration(seconds: float) -> str:
    """The two largest units: "450ms", "42s", "3m12s", "1h30m", "2d4h"."""
    if 0 < seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    whole = max(0, round(seconds))
    for large, small in (("d", "h"), ("h", "m"), ("m", "s")):
        count, rest = divmod(whole, int(_SECONDS[large]))
        if count:
            part = rest // int(_SECONDS[small])
            return f"{count}{large}{part}{small}" if part else f"{count}{large}"
    return f"{whole}s"


def format_limit(limit: Limit) -> str:
    return f"at {limit}" if isinstance(limit, TimeOfDay) else f"after {format_duration(limit)}"
