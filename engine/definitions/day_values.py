"""The values of schedules and calendars."""

import re
from calendar import monthrange
from datetime import UTC, date, datetime
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError

from engine.definitions.values import reads, text
from engine.model.dates import parse_date
from engine.model.errors import did_you_mean
from engine.model.timing import DayRule
from engine.schedules.public_holidays import public_holidays

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = (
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
_DAY_FORMS = '"daily", "mon", 15, "last", "last-2", "2nd tue", "last fri", "3rd open", "last open-1" or a date'


def _position(word: str, names: tuple[str, ...]) -> int | None:
    return next(
        (i for i, name in enumerate(names) if len(word) >= 3 and name.startswith(word)), None
    )


def _day_rule(value: object) -> DayRule:
    written = " ".join(text(value).lower().split())
    if isinstance(value, date) or re.match(r"[0-9]{4}[-/.]", written):
        return DayRule("date", on=parse_date(value))
    if written in ("daily", "open", "closed"):
        return DayRule("days" if written == "daily" else "open" if written == "open" else "closed")
    if (weekday := _position(written, _WEEKDAYS)) is not None:
        return DayRule("weekday", weekday=weekday)
    found = re.fullmatch(
        r"(?:([0-9]{1,3})(?:st|nd|rd|th)?|last)(?: ([a-z]+))?(?: ?- ?([0-9]{1,3}))?", written
    )
    weekday = _position(found[2] or "", _WEEKDAYS) if found else None
    if (
        not found
        or (found[1] and found[3])
        or (weekday is None and found[2] not in (None, "open", "closed"))
    ):
        hint = did_you_mean(
            written, [name[:3] for name in _WEEKDAYS] + ["daily", "last", "last open"]
        )
        raise ValueError(f'"{value}" is not a day{hint or f"; write {_DAY_FORMS}"}')
    nth = int(found[1]) if found[1] else -1 - int(found[3] or 0)
    if not 1 <= abs(nth) <= (31 if weekday is None else 5):
        raise ValueError(f'no month has a day "{value}"')
    if weekday is not None:
        return DayRule("weekday", nth, weekday)
    return DayRule("days" if not found[2] else "open" if found[2] == "open" else "closed", nth)


def _calendar_day(value: object) -> int | tuple[int, int] | date:
    """A weekday, a day of every year, or one date."""
    written = text(value).strip().lower()
    if (weekday := _position(written, _WEEKDAYS)) is not None:
        return weekday
    if found := re.fullmatch(r"([0-9]{1,2})-([0-9]{1,2})", written):
        month, day = int(found[1]), int(found[2])
        if not (1 <= month <= 12 and 1 <= day <= monthrange(2000, month)[1]):
            raise ValueError(
                f'"{value}" is not a month and a day; write the month first, as in "12-31"'
            )
        return month, day
    if not re.match(r"[0-9]{4}", written):
        raise ValueError(f'"{value}" is not a day; write one like "sat", "12-31" or 2027-08-13')
    return parse_date(value)


def _month(value: object) -> int:
    written = text(value).strip().lower()
    if (position := _position(written, _MONTHS)) is not None:
        return position + 1
    if not (written.isascii() and written.isdecimal() and 1 <= int(written[:4]) <= 12):
        raise ValueError(f'"{value}" is not a month; write 1 to 12, or a name like "mar"')
    return int(written)


def _every(value: object) -> tuple[int, str]:
    found = re.fullmatch(r"([1-9][0-9]{0,3}) ?(d|w|mo?|y)", text(value).strip().lower())
    if not found:
        raise ValueError(
            f'"{value}" is not a cycle; write days, weeks, months or years: "3d", "2w", "6mo", "1y"'
        )
    if found[2] == "m":
        raise ValueError(
            f'"{value}" could be minutes or months; write "{found[1]}mo", or use cron for minutes'
        )
    return int(found[1]), found[2][0]


def parse_cron(value: object) -> str:
    written = " ".join(text(value).split())
    expression = CRON_NICKNAMES.get(written.lower(), written)
    if expression.startswith("@"):
        raise ValueError(
            f'"{value}" is not known; use five fields, or one of {", ".join(CRON_NICKNAMES)}'
        )
    if (fields := len(expression.split())) != 5:
        raise ValueError(
            f'"{value}" has {fields} fields, and cron has five: minute, hour, day, month and weekday'
            + "; there is no field for seconds or years" * (fields > 5)
        )
    try:
        CronSim(expression, datetime(2000, 1, 1, tzinfo=UTC))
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
        zones = {zone.lower(): zone for zone in available_timezones()}
        if name.lower() in zones:
            return zones[name.lower()]
        hint = did_you_mean(name, zones.values()) or '; write one like "Asia/Tokyo" or "UTC"'
        raise ValueError(f'"{value}" is not a time zone{hint}') from None


def _holidays(value: object) -> str:
    import holidays  # slow to import, and most folders have no use for it

    name, _, subdivision = text(value).strip().upper().partition("-")
    known = holidays.list_supported_countries() if subdivision else {}
    spelled = next((one for one in known.get(name, ()) if one.upper() == subdivision), subdivision)
    code = f"{name}-{spelled}" if subdivision else name
    try:
        public_holidays(code, 2000)
    except (NotImplementedError, TypeError):
        raise ValueError(
            f'the holidays package knows no "{value}"; write a country ("JP"), a subdivision ("GB-SCT") '
            'or a market ("NYSE")'
        ) from None
    return code


def _prerequisite_dates(value: object) -> str | int:
    written = text(value).strip().lower()
    if written in ("same", "previous", "month"):
        return written
    found = re.fullmatch(r"([0-9]{1,3}) ?d", written)
    if found and 1 <= int(found[1]) <= 400:
        return int(found[1])
    raise ValueError(
        f'"{value}" is not known here; write "same", "previous", "month", or "1d" to "400d"'
    )


PrerequisiteDates = Annotated[str | int, reads(_prerequisite_dates)]
Day = Annotated[DayRule, reads(_day_rule, str | int)]
CalendarDay = Annotated[int | tuple[int, int] | date, reads(_calendar_day)]
Month = Annotated[int, reads(_month, str | int)]
Every = Annotated[tuple[int, str], reads(_every)]
Cron = Annotated[str, reads(parse_cron)]
Zone = Annotated[str, reads(_zone)]
Holidays = Annotated[str, reads(_holidays)]
