"""Schedules and calendars as definitions give them, and the starts that they plan.

These are plain data; `engine.schedules` computes with them. They are stored with each definition,
so a field's name, position and default are part of the state format.
"""

from datetime import date as Date
from typing import Literal

from msgspec import Struct

from engine.model.durations import TimeOfDay

IfClosed = Literal["skip", "run", "before", "after"]
"""What a schedule does with a date that its calendar closes."""

IfShort = Literal["skip", "last"]
"""What becomes of a day from 29 to 31 in a month that lacks it."""

CycleUnit = Literal["d", "w", "m", "y"]

ENTRY_NODE = "JOBNET_NODE"
"""A schedule's `node` is among its parameters under this name, which no file may declare.

So it goes wherever a start's parameters go, and tells two starts at one time apart.
"""

StartKey = tuple[float, frozenset[tuple[str, str]]]


class DayRule(Struct, frozen=True, omit_defaults=True):
    """One item of `days`: every day of a kind, the nth such day of the month, or one date."""

    among: Literal["days", "weekday", "open", "closed", "date"]
    nth: int | None = None  # 1 is the first, -1 the last, -3 is "last-2"; None is every one
    weekday: int = 0  # Monday is 0
    on: Date | None = None


class Calendar(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """Which days are closed, and where a business day and a business month begin.

    A day is open unless something closes it, and the `open_…` fields beat all that closes. A
    jobnet without a calendar has this one's defaults, under which every day is open.
    """

    name: str = ""
    closed_weekdays: tuple[int, ...] = ()
    closed_yearly: tuple[tuple[int, int], ...] = ()  # month and day
    closed_dates: tuple[Date, ...] = ()
    open_weekdays: tuple[int, ...] = ()
    open_yearly: tuple[tuple[int, int], ...] = ()
    open_dates: tuple[Date, ...] = ()
    holidays: tuple[str, ...] = ()  # codes of the holidays package, such as "GB-SCT"
    listed_until: Date | None = None  # the last date in `closed_file`
    base_day: int = 1
    base_time: TimeOfDay = TimeOfDay(0)


class Schedule(Struct, frozen=True, omit_defaults=True):
    """One `[[schedule]]` table. It has either `cron` or `at`."""

    cron: str = ""
    at: tuple[TimeOfDay, ...] = ()
    days: tuple[DayRule, ...] = ()
    months: tuple[int, ...] = ()
    every: tuple[int, CycleUnit] | None = None
    first: Date | None = None  # the key `from`
    until: Date | None = None
    if_closed: IfClosed = "skip"
    max_shift: int = 31
    offset: int = 0
    params: dict[str, str] = {}
    if_short: IfShort = "skip"


class Repeat(Struct, frozen=True, omit_defaults=True):
    """A `[[schedule]]` table with `repeat`. Its starts depend on when runs end."""

    wait: float  # from the end of one run to the start of the next
    opening: Schedule  # its dates and parameters, at the time when its window opens
    closing: TimeOfDay  # past 24:00 if the window crosses midnight


class Timing(Struct, frozen=True, omit_defaults=True):
    """All that decides when a jobnet is planned, and what its business dates are."""

    timezone: str = ""  # empty for the machine's, if that has no name
    calendar: Calendar = Calendar()
    schedules: tuple[Schedule, ...] = ()
    repeats: tuple[Repeat, ...] = ()

    @property
    def has_rules(self) -> bool:
        """Whether the file has any `[[schedule]]`."""
        return bool(self.schedules or self.repeats)

    @property
    def rules(self) -> tuple[Schedule, ...]:
        """All that gives the jobnet dates: its schedules, and the opening of each `repeat`."""
        return (*self.schedules, *(repeat.opening for repeat in self.repeats))

    @property
    def entry_nodes(self) -> set[str]:
        """The nodes at which a schedule's order enters the chain, other than the first."""
        return {rule.params[ENTRY_NODE] for rule in self.rules if ENTRY_NODE in rule.params}


class PlannedStart(Struct, frozen=True, omit_defaults=True):
    """One start of a root jobnet: when it is due, and which date it works for."""

    time: float
    date: Date  # the business date
    nominal_date: Date  # before any shift or offset
    params: dict[str, str] = {}
    moved: str = ""  # why the date is not the nominal one
    listed: bool = False  # its time is written in `at`, and not made by a cron rule
    polling: bool = False  # only cron rules that fire more often than hourly plan it

    @property
    def key(self) -> StartKey:
        return start_key(self.time, self.params)


def start_key(time: float, params: dict[str, str]) -> StartKey:
    """Identify a start. Starts of a jobnet with the same time and parameters are one."""
    return time, frozenset(params.items())
