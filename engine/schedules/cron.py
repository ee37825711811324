"""A cron expression as the days that it picks and its times of day. Clock changes are `clock`'s matter."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import lru_cache

from cronsim import CronSim


def cron_days(cron: str, first: date) -> Iterator[date]:
    """From `first` on."""
    midnights = " ".join(["0", "0", *cron.split()[2:]])
    return map(
        datetime.date, CronSim(midnights, datetime.combine(first, time()) - timedelta(seconds=1))
    )


def cron_clocks(cron: str) -> list[int]:
    """In seconds after midnight."""
    minutes, hours = cron.split()[:2]
    return _clocks(minutes, hours)


def is_periodic(cron: str) -> bool:
    """Debian cron keeps the rhythm of these through a clock change, and runs any other once."""
    return any(field.startswith("*") for field in cron.split()[:2])


@lru_cache(maxsize=8192)
def _clocks(minutes: str, hours: str) -> list[int]:
    parsed = CronSim(f"{minutes} {hours} * * *", datetime.combine(date.min, time()))
    return [
        hour * 3600 + minute * 60
        for hour in sorted(parsed.hours)
        for minute in sorted(parsed.minutes)
    ]
