"""Reads a date as users write it, in a file, an option or a target alike."""

import re
from datetime import date, datetime

FIRST_YEAR = 1900
LAST_YEAR = 8999

_YEAR_MONTH_DAY = re.compile(r"([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})")


def parse_date(value: object) -> date:
    """Take TOML's own date, or text with the year first. Raises ValueError."""
    day = _as_date(value)
    if not FIRST_YEAR <= day.year <= LAST_YEAR:
        raise ValueError(f"{day} is outside the years {FIRST_YEAR} to {LAST_YEAR}")
    return day


def parse_business_date(text: str) -> date:
    """Read a date that work may be done for. Instants before 1970 cannot be planned."""
    day = parse_date(text)
    if day.year <= 1970:
        raise ValueError(f'"{text}" is not a date after 1970')
    return day


def _as_date(value: object) -> date:
    if isinstance(value, datetime):
        return value.date()
    if isinstance(value, date):
        return value
    found = _YEAR_MONTH_DAY.fullmatch(str(value).strip())
    if not found:
        raise ValueError(f'"{value}" is not a date; write year, month and day, as in 2027-01-04')
    try:
        return date(*map(int, found.groups()))
    except ValueError:
        raise ValueError(f'there is no date "{value}"') from None
