"""Converts the calendars of JP1's groups into `[calendars]`.

A group opens (`op`) and closes (`cl`) weekdays and dates, and inherits what it does not say from
the groups around it. jobnet's calendars inherit nothing, so each is written out in full.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from engine.importers.checking import TrialCalendar
from engine.importers.conversion import Table, without_empty
from engine.importers.jp1.units import GROUP, NoCounterpart, Param, Unit, take_nearest
from engine.importers.names import Names
from engine.model.dates import parse_date
from engine.model.durations import parse_time_of_day
from engine.model.timing import Calendar
from engine.schedules.days import DAYS_IN_EVERY_MONTH

WEEKDAYS = {
    "mo": "mon",
    "tu": "tue",
    "we": "wed",
    "th": "thu",
    "fr": "fri",
    "sa": "sat",
    "su": "sun",
}

_CALENDAR_KEYS = {"op", "cl", "sdd", "md", "stt"}
_NAME_WITHOUT_GROUP = "jp1"


@dataclass(eq=False)
class GroupCalendar:
    """A converted calendar, with what schedule rules must know of it and jobnet does not store."""

    trial: TrialCalendar
    has_usable_base_day: bool  # False for a weekday, or for a day that some months lack.
    is_named_for_next_month: bool  # With `md=ne`, "March" begins on February's base day.

    @property
    def name(self) -> str:
        return self.trial.name

    @property
    def model(self) -> Calendar:
        return self.trial.model

    @property
    def has_closed_days(self) -> bool:
        return bool(self.model.closed_weekdays or self.model.closed_dates)


class _Content(NamedTuple):
    """Groups that agree in all of this share one calendar."""

    group_name: str
    table_as_text: str
    has_usable_base_day: bool
    is_named_for_next_month: bool


def date_of(param: Param) -> date:
    try:
        return parse_date(param.text)
    except ValueError:
        raise NoCounterpart(f"{param} is not a date") from None


class Calendars:
    """Converts each calendar when it is first asked for, and collects them for the settings."""

    def __init__(self) -> None:
        self._tables: Table = {}
        self._names = Names()
        self._by_group: dict[Unit | None, GroupCalendar] = {}
        self._by_content: dict[_Content, GroupCalendar] = {}

    def of(self, unit: Unit) -> GroupCalendar:
        """Return the calendar of the nearest group that says anything about days."""
        groups = [level for level in unit.lineage() if _has_calendar(level)]
        nearest = groups[0] if groups else None
        if nearest not in self._by_group:
            self._by_group[nearest] = self._convert(groups)
        return self._by_group[nearest]

    def worth_keeping(self, jobnets: Iterable[Table]) -> Table:
        """Return the tables for the settings.

        An empty one is kept if a jobnet names it, so that a person can add the days to it that
        the export lacks.
        """
        used = {jobnet.get("calendar") for jobnet in jobnets}
        return {name: table for name, table in self._tables.items() if table or name in used}

    def _convert(self, groups: list[Unit]) -> GroupCalendar:
        table = _open_and_closed_days(groups)
        base_day = _base_day(take_nearest(groups, "sdd"))
        month_naming = take_nearest(groups, "md")
        base_time = take_nearest(groups, "stt")

        if base_day is not None and base_day > 1:
            table["base_day"] = base_day
        if base_time and not _is_midnight(base_time):
            table["base_time"] = base_time.text
        says_next_month = month_naming is not None and month_naming.text.lower() == "ne"
        content = _Content(
            group_name=groups[0].name if groups else _NAME_WITHOUT_GROUP,
            table_as_text=repr(table),
            has_usable_base_day=base_day is not None,
            is_named_for_next_month=says_next_month and "base_day" in table,
        )
        if content not in self._by_content:
            self._by_content[content] = self._add(table, content)
        return self._by_content[content]

    def _add(self, table: Table, content: _Content) -> GroupCalendar:
        name = self._names.claim(content.group_name)
        try:
            trial = TrialCalendar(name, table)
        except ValueError as error:
            raise NoCounterpart(str(error)) from None
        self._tables[name] = table
        return GroupCalendar(trial, content.has_usable_base_day, content.is_named_for_next_month)


def _has_calendar(unit: Unit) -> bool:
    return unit.kind == GROUP and not _CALENDAR_KEYS.isdisjoint(unit.params)


def _base_day(param: Param | None) -> int | None:
    """Return the day on which a business month begins, or None if jobnet cannot express it."""
    if param is None:
        return 1
    if re.fullmatch(r"[0-9]{1,2}", param.text) and 1 <= int(param.text) <= DAYS_IN_EVERY_MONTH:
        return int(param.text)
    param.carried = False
    return None


def _is_midnight(base_time: Param) -> bool:
    try:
        return parse_time_of_day(base_time.text).seconds == 0
    except ValueError:
        raise NoCounterpart(f"{base_time} is not a time of day") from None


def _open_and_closed_days(groups: list[Unit]) -> Table:
    """Merge the days of these groups, of which the first is the nearest and wins."""
    is_open: dict[str | date, bool] = {}
    for group in reversed(groups):
        params = [*group.take_all("op"), *group.take_all("cl")]
        for param in sorted(params, key=lambda param: param.line):
            day = WEEKDAYS.get(param.text.strip().lower()) or date_of(param)
            is_open[day] = param.key == "op"

    dates = sorted(day for day in is_open if isinstance(day, date))
    closed_weekdays = [day for day in WEEKDAYS.values() if is_open.get(day) is False]
    closed_dates = [day for day in dates if not is_open[day]]
    # No open weekday is listed. In JP1 a closed date beats it, but in jobnet `open` beats all.
    open_dates = [day for day in dates if is_open[day]]
    return without_empty({"closed": [*closed_weekdays, *closed_dates], "open": open_dates})
