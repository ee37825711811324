"""Schedules and calendars, as definitions give them."""

from datetime import date as Date
from typing import Literal

from msgspec import Struct

from engine.model.durations import TimeOfDay


class DayRule(Struct, frozen=True, omit_defaults=True):
    """One item of `days`: every day of a kind, or the nth such day of the month."""

    among: Literal["days", "weekday", "open", "closed", "date"]
    nth: int | None = None  # 1 is the first, -1 the last, -3 is "last-2"; None is every one
    weekday: int = 0  # Monday is 0
    on: Date | None = None


class Calendar(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    name: str = ""
    closed_weekdays: tuple[int, ...] = ()
    closed_yearly: tuple[tuple[int, int], ...] = ()  # month and day
    closed_dates: tuple[Date, ...] = ()
    open_weekdays: tuple[int, ...] = ()
    open_yearly: tuple[tuple[int, int], ...] = ()
    open_dates: tuple[Date, ...] = ()
    holidays: tuple[str, ...] = ()
    listed_until: Date | None = None  # the last date in `closed_file`
    base_day: int = 1
    base_time: TimeOfDay = TimeOfDay(0)


class Schedule(Struct, frozen=True, omit_defaults=True):
    cron: str = ""
    at: tuple[TimeOfDay, ...] = ()
    days: tuple[DayRule, ...] = ()
    months: tuple[int, ...] = ()
    every: tuple[int, Literal["d", "w", "m", "y"]] | None = None
    first: Date | None = None
    until: Date | None = None
    if_closed: Literal["skip", "run", "before", "after"] = "skip"
    max_shift: int = 31
    offset: int = 0
    params: dict[str, str] = {}


class Timing(Struct, frozen=True, omit_defaults=True):
    """All that decides when a jobnet is planned, and what its business dates are."""

    timezone: str = ""  # empty for the machine's, if that has no name
    calendar: Calendar = Calendar()
    schedules: tuple[Schedule, ...] = ()


class PlannedStart(Struct, frozen=True, omit_defaults=True):
    time: float
    date: Date  # the business date
    nominal_date: Date  # before any shift or offset
    params: dict[str, str] = {}
    moved: str = ""  # why the date is not the nominal one

    @property
    def key(self) -> "StartKey":
        return start_key(self.time, self.params)


StartKey = tuple[float, frozenset[tuple[str, str]]]


def start_key(time: float, params: dict[str, str]) -> StartKey:
    """Starts of a jobnet with the same time and parameters are one."""
    return time, frozenset(params.items())
