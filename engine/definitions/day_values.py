"""The types of the values that name days, months, cycles, zones and holidays.

As in `values`, each reads one value, or raises a ValueError that says what would be right.
"""

import re
from calendar import monthrange
from datetime import UTC, date, datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError

from engine.definitions.values import reads, text
from engine.model.dates import parse_date
from engine.model.errors import did_you_mean
from engine.model.limits import LEDGER_DAYS
from engine.model.timing import DayRule
from engine.schedules.public_holidays import public_holidays

# Written out, since the names in the `calendar` module follow the locale.
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
CRON_NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}

_SHORTEST_ABBREVIATION = 3
_A_LEAP_YEAR = 2000
_CRON_FIELDS = 5
_MOST_DAYS_IN_A_MONTH = 31
_MOST_OF_ONE_WEEKDAY_IN_A_MONTH = 5

_EVERY_DAY_OF_A_KIND = {
    "daily": DayRule("days"),
    "open": DayRule("open"),
    "closed": DayRule("closed"),
}
_NTH_DAY = re.compile(r"(?P<nth>[0-9]{1,3})(?:st|nd|rd|th)?(?: (?P<kind>[a-z]+))?")
_NTH_LAST_DAY = re.compile(r"last(?: (?P<kind>[a-z]+))?(?: ?- ?(?P<before>[0-9]{1,3}))?")
_DAY_FORMS = (
    '"daily", "mon", 15, "last", "last-2", "2nd tue", "last fri", "3rd open", "last open-1" '
    "or a date"
)


def position_of(word: str, names: tuple[str, ...]) -> int | None:
    """Find a weekday or a month by its name in lower case, or by three letters of it or more."""
    if len(word) < _SHORTEST_ABBREVIATION:
        return None
    for position, name in enumerate(names):
        if name.startswith(word):
            return position
    return None


def _day_rule(value: object) -> DayRule:
    """Read one item of `days`."""
    written = " ".join(text(value).lower().split())
    if isinstance(value, date) or re.match(r"[0-9]{4}[-/.]", written):
        return DayRule("date", on=parse_date(value))
    if written in _EVERY_DAY_OF_A_KIND:
        return _EVERY_DAY_OF_A_KIND[written]
    weekday = position_of(written, WEEKDAYS)
    if weekday is not None:
        return DayRule("weekday", weekday=weekday)

    rule = _counted_day(written)
    if rule is None:
        common_forms = [*(name[:3] for name in WEEKDAYS), "daily", "last", "last open"]
        hint = did_you_mean(written, common_forms) or f"; write {_DAY_FORMS}"
        raise ValueError(f'"{value}" is not a day{hint}')
    most = _MOST_OF_ONE_WEEKDAY_IN_A_MONTH if rule.among == "weekday" else _MOST_DAYS_IN_A_MONTH
    if not rule.nth or abs(rule.nth) > most:
        raise ValueError(f'no month has a day "{value}"')
    return rule


def _counted_day(written: str) -> DayRule | None:
    """Read a form that counts within a month, such as "15", "2nd tue" or "last open-1"."""
    if found := _NTH_DAY.fullmatch(written):
        nth = int(found["nth"])
    elif found := _NTH_LAST_DAY.fullmatch(written):
        nth = -1 - int(found["before"] or 0)
    else:
        return None
    kind = found["kind"]
    if kind is None:
        return DayRule("days", nth)
    if kind in ("open", "closed"):
        return DayRule(_EVERY_DAY_OF_A_KIND[kind].among, nth)
    weekday = position_of(kind, WEEKDAYS)
    if weekday is None:
        return None
    return DayRule("weekday", nth, weekday)


def _calendar_day(value: object) -> int | tuple[int, int] | date:
    """Read one item of `closed` or `open`: a weekday, a month and day of every year, or a date."""
    written = text(value).strip().lower()
    weekday = position_of(written, WEEKDAYS)
    if weekday is not None:
        return weekday
    if found := re.fullmatch(r"([0-9]{1,2})-([0-9]{1,2})", written):
        month, day = map(int, found.groups())
        if not _is_day_of_a_year(month, day):
            raise ValueError(
                f'"{value}" is not a month and a day; write the month first, as in "12-31"'
            )
        return month, day
    if not re.match(r"[0-9]{4}", written):
        raise ValueError(f'"{value}" is not a day; write one like "sat", "12-31" or 2027-08-13')
    return parse_date(value)


def _is_day_of_a_year(month: int, day: int) -> bool:
    if not 1 <= month <= len(MONTHS):
        return False
    _, length = monthrange(_A_LEAP_YEAR, month)
    return 1 <= day <= length


def _month(value: object) -> int:
    written = text(value).strip().lower()
    position = position_of(written, MONTHS)
    if position is not None:
        return position + 1
    if re.fullmatch("[0-9]{1,4}", written) and 1 <= int(written) <= len(MONTHS):
        return int(written)
    raise ValueError(f'"{value}" is not a month; write 1 to 12, or a name like "mar"')


def _cycle(value: object) -> tuple[int, str]:
    """Read `every` as a count, and the first letter of its unit."""
    found = re.fullmatch(r"([1-9][0-9]{0,3}) ?(d|w|mo?|y)", text(value).strip().lower())
    if not found:
        raise ValueError(
            f'"{value}" is not a cycle; write days, weeks, months or years: "3d", "2w", "6mo", "1y"'
        )
    count, unit = found.groups()
    if unit == "m":
        raise ValueError(
            f'"{value}" could be minutes or months; write "{count}mo", or use cron for minutes'
        )
    return int(count), unit[0]


def parse_cron(value: object) -> str:
    """Check a cron expression, and give it as five fields with single spaces."""
    written = " ".join(text(value).split())
    expression = CRON_NICKNAMES.get(written.lower(), written)
    if expression.startswith("@"):
        raise ValueError(
            f'"{value}" is not known; use five fields, or one of {", ".join(CRON_NICKNAMES)}'
        )
    fields = len(expression.split())
    if fields != _CRON_FIELDS:
        message = (
            f'"{value}" has {fields} fields, '
            "and cron has five: minute, hour, day, month and weekday"
        )
        if fields > _CRON_FIELDS:
            message += "; there is no field for seconds or years"
        raise ValueError(message)
    try:
        CronSim(expression, datetime(_A_LEAP_YEAR, 1, 1, tzinfo=UTC))
    except (CronSimError, ValueError) as error:
        raise ValueError(
            f'"{value}" is not a cron expression that can fire: {str(error).lower()}'
        ) from None
    return expression


def _zone(value: object) -> str:
    name = text(value).strip()
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        pass
    by_lower_case = {zone.lower(): zone for zone in available_timezones()}
    if name.lower() in by_lower_case:
        return by_lower_case[name.lower()]
    hint = did_you_mean(name, by_lower_case.values()) or '; write one like "Asia/Tokyo" or "UTC"'
    raise ValueError(f'"{value}" is not a time zone{hint}')


def _holidays_code(value: object) -> str:
    """Read a code of the holidays package, and spell it as the package does."""
    code = text(value).strip().upper()
    country, _, subdivision = code.partition("-")
    if subdivision:
        code = f"{country}-{_spelled_as_known(country, subdivision)}"
    try:
        public_holidays(code, _A_LEAP_YEAR)
    except (NotImplementedError, TypeError):
        raise ValueError(
            f'the holidays package knows no "{value}"; '
            'write a country ("JP"), a subdivision ("GB-SCT") or a market ("NYSE")'
        ) from None
    return code


def _spelled_as_known(country: str, subdivision: str) -> str:
    import holidays  # slow to import, and most folders have no use for it

    for known in holidays.list_supported_countries().get(country, ()):
        if known.upper() == subdivision:
            return known
    return subdivision


def _prerequisite_dates(value: object) -> str | int:
    """Read the `dates` of a `wait_jobnet`. "7d" comes back as 7."""
    written = text(value).strip().lower()
    if written in ("same", "previous", "month"):
        return written
    found = re.fullmatch(r"([0-9]{1,3}) ?d", written)
    if found and 1 <= int(found[1]) <= LEDGER_DAYS:
        return int(found[1])
    raise ValueError(
        f'"{value}" is not known here; '
        f'write "same", "previous", "month", or "1d" to "{LEDGER_DAYS}d"'
    )


Date = Annotated[date, reads(parse_date)]
Day = Annotated[DayRule, reads(_day_rule, str | int)]
CalendarDay = Annotated[int | tuple[int, int] | date, reads(_calendar_day)]
Month = Annotated[int, reads(_month, str | int)]
Cycle = Annotated[tuple[int, str], reads(_cycle)]
Cron = Annotated[str, reads(parse_cron)]
Zone = Annotated[str, reads(_zone)]
HolidaysCode = Annotated[str, reads(_holidays_code)]
PrerequisiteDates = Annotated[
    Literal["same", "previous", "month"] | int, reads(_prerequisite_dates)
]
