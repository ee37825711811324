"""Splits a cron expression into the days that it picks and its times of day.

cronsim is asked for the two apart, and never with a time zone. That lets a cron rule go through
the same calendars and clock changes as a rule with `days` and `at`.
"""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

from cronsim import CronSim

from engine.model.durations import HOUR, MINUTE

_ANY_TIME = datetime.combine(date.min, time())


class _Fields(NamedTuple):
    minute: str
    hour: str
    day: str
    month: str
    weekday: str


def _fields(cron: str) -> _Fields:
    return _Fields(*cron.split())


def at_midnight(cron: str) -> str:
    """Give the expression that fires once on each day on which this one fires."""
    return " ".join(_fields(cron)._replace(minute="0", hour="0"))


def cron_days(cron: str, first: date) -> Iterator[date]:
    """List the days on which the expression fires, from `first` on."""
    just_before = datetime.combine(first, time()) - timedelta(seconds=1)
    return (midnight.date() for midnight in CronSim(at_midnight(cron), just_before))


def cron_times(cron: str) -> list[int]:
    """List its times of day, sorted, in seconds after midnight."""
    fields = _fields(cron)
    return _times(fields.minute, fields.hour)


@lru_cache(maxsize=1024)
def cron_months(cron: str) -> frozenset[int]:
    return frozenset(CronSim(cron, _ANY_TIME).months)


def is_periodic(cron: str) -> bool:
    """Tell whether Debian's cron would keep this rule's rhythm through a clock change."""
    fields = _fields(cron)
    return fields.minute.startswith("*") or fields.hour.startswith("*")


def is_poller(cron: str) -> bool:
    """Tell whether it fires more often than hourly, in the hours in which it fires at all."""
    times_in_an_hour = _times(_fields(cron).minute, "0")
    return len(times_in_an_hour) > 1


@lru_cache(maxsize=8192)
def _times(minute_field: str, hour_field: str) -> list[int]:
    parsed = CronSim(f"{minute_field} {hour_field} * * *", _ANY_TIME)
    minutes = sorted(parsed.minutes)
    return [hour * HOUR + minute * MINUTE for hour in sorted(parsed.hours) for minute in minutes]
