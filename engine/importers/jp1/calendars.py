"""Groups, as `[calendars]`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import tomli_w

from engine.definitions.settings import LoadedSettings, read_settings
from engine.importers.conversion import Names, Table
from engine.importers.jp1.units import NoCounterpart, Param, Unit
from engine.model.dates import parse_date
from engine.model.durations import parse_time_of_day
from engine.model.timing import Calendar

WEEKDAYS = {
    "mo": "mon",
    "tu": "tue",
    "we": "wed",
    "th": "thu",
    "fr": "fri",
    "sa": "sat",
    "su": "sun",
}
_KEYS = {"op", "cl", "sdd", "md", "stt"}
_LAST_SAFE_BASE_DAY = 28


@dataclass(eq=False)
class GroupCalendar:
    name: str
    common: LoadedSettings  # settings with this calendar alone, to try schedules against
    has_months: bool  # false for a base day that jobnet cannot express
    named_for_next_month: bool

    @property
    def model(self) -> Calendar:
        return self.common.calendars[self.name]

    @property
    def has_closed_days(self) -> bool:
        return bool(self.model.closed_weekdays or self.model.closed_dates)


def day_of(param: Param) -> date:
    try:
        return parse_date(param.text)
    except ValueError:
        raise NoCounterpart(f"{param} is not a date") from None


class Calendars:
    def __init__(self) -> None:
        self._tables: Table = {}
        self._names = Names()
        self._by_group: dict[Unit | None, GroupCalendar] = {}
        self._by_content: dict[object, GroupCalendar] = {}

    def of(self, unit: Unit) -> GroupCalendar:
        """That of the nearest group that says anything about days, with all that it inherits."""
        groups = [one for one in unit.lineage() if one.kind == "g" and one.params.keys() & _KEYS]
        if (nearest := groups[0] if groups else None) not in self._by_group:
            self._by_group[nearest] = self._make(nearest.name if nearest else "jp1", groups)
        return self._by_group[nearest]

    def worth_keeping(self, jobnets: Iterable[Table]) -> Table:
        """An empty one is kept where a schedule names it: it is the place for the days that the file lacks."""
        used = {jobnet.get("calendar") for jobnet in jobnets}
        return {name: table for name, table in self._tables.items() if table or name in used}

    def _make(self, wanted: str, groups: list[Unit]) -> GroupCalendar:
        table = _days(groups)
        base_day, month, base_time = (
            next(filter(None, (group.take(key) for group in groups)), None)
            for key in ("sdd", "md", "stt")
        )
        day = (
            int(base_day.text)
            if base_day and re.fullmatch(r"[0-9]{1,2}", base_day.text)
            else 0
            if base_day
            else 1
        )
        has_months = 1 <= day <= _LAST_SAFE_BASE_DAY
        if base_day:
            base_day.carried = has_months
        if has_months and day > 1:
            table["base_day"] = day
        try:
            if base_time and parse_time_of_day(base_time.text).seconds:
                table["base_time"] = base_time.text
        except ValueError:
            raise NoCounterpart(f"{base_time} is not a time of day") from None
        ahead = day > 1 and month is not None and month.text.lower() == "ne"
        content = (wanted, repr(table), has_months, ahead)
        if content not in self._by_content:
            name = self._names.claim(wanted)
            common = read_settings(Path(), tomli_w.dumps({"calendars": {name: table}}))
            if common.mistakes:
                raise NoCounterpart(common.mistakes[0].message)
            self._tables[name] = table
            self._by_content[content] = GroupCalendar(name, common, has_months, ahead)
        return self._by_content[content]


def _days(groups: list[Unit]) -> Table:
    """Dates beat weekdays, and the nearest group wins."""
    is_open: dict[str | date, bool] = {}
    for group in reversed(groups):
        for param in sorted(
            [*group.take_all("op"), *group.take_all("cl")], key=lambda param: param.line
        ):
            is_open[WEEKDAYS.get(param.text.strip().lower()) or day_of(param)] = param.key == "op"
    dates = sorted(day for day in is_open if isinstance(day, date))
    # No open weekday is listed: in jobnet it would win over a closed date.
    in_order: list[str | date] = [*WEEKDAYS.values(), *dates]
    closed = [day for day in in_order if is_open.get(day) is False]
    return {
        key: days
        for key, days in (("closed", closed), ("open", [d for d in dates if is_open[d]]))
        if days
    }
