"""Finds the dates in a row of a holiday list, however its publisher wrote them.

Only whole dates are found, with a year of four digits or of a Japanese era. General date parsers
fill in what is missing and guess the order of day and month, and here a guess is a wrong holiday.
"""

import re
from collections.abc import Iterator
from datetime import date
from typing import Literal, NamedTuple

from engine.definitions.day_values import MONTHS, WEEKDAYS, position_of
from engine.model.dates import parse_date

Order = Literal["certain", "day first", "month first"]

_YEAR_BEFORE_ERA = {"令和": 2018, "r": 2018, "平成": 1988, "h": 1988}


def _any_of(names: tuple[str, ...]) -> str:
    """Match each of these names, whole or cut to three letters or more."""
    forms = [name[:length] for name in names for length in range(len(name), 2, -1)]
    return f"(?<![a-z])(?:{'|'.join(forms)})(?![a-z])"


MONTH_NAME = _any_of(MONTHS)
WEEKDAY_NAME = _any_of(WEEKDAYS)

_YEAR = "(?P<year>[0-9]{4})"
_MONTH = "(?P<month>[0-9]{1,2})"
_NAMED_MONTH = rf"(?P<month>{MONTH_NAME})\.?"
_DAY = "(?P<day>[0-9]{1,2})"
_ORDINAL_DAY = f"{_DAY}(?:st|nd|rd|th)?"
_LAST_YEAR = f"{_YEAR}(?![-/.年][0-9])"  # or "1 May,2027-05-01" would lend its year to the name
_ERA_YEAR = "(?P<era>令和|平成|(?<![a-z])[rh]) ?(?P<year>[0-9]{1,2}|元)"
_MONTH_AND_DAY = f" ?[-/.年년] ?{_MONTH} ?[-/.月월] ?{_DAY}(?: ?[日일])?"

_FORMS = [
    f"{_YEAR}{_MONTH_AND_DAY}",  # 2027-03-26, 2027年3月26日
    f"{_ERA_YEAR}{_MONTH_AND_DAY}",  # 令和9年3月26日, R9.3.26
    "(?P<year>(?:19|20)[0-9]{2})(?P<month>[01][0-9])(?P<day>[0-3][0-9])",  # 20270326
    f"(?P<one>[0-9]{{1,2}})[-/.] ?(?P<other>[0-9]{{1,2}})[-/.] ?{_YEAR}",  # 26.03.2027, 3/26/2027
    f"{_ORDINAL_DAY}[-/. ]{{0,2}}(?:of )?{_NAMED_MONTH}[-/, ]{{0,2}}{_LAST_YEAR}",  # 26 March 2027
    f"{_NAMED_MONTH}[-/ ]?{_ORDINAL_DAY}[-/, ]{{1,2}}{_LAST_YEAR}",  # March 26, 2027
    f"{_YEAR}[-/ ]{_NAMED_MONTH}[-/ ]{_DAY}",  # 2027-Mar-26
]
# A weekday belongs to the date only at the start of a cell: "Good Friday" is a name.
_LEADING_WEEKDAY = rf"(?:(?<![^,])(?P<weekday>{WEEKDAY_NAME})[., ]{{1,3}}(?:the )?)?"
_TIME = (
    r"(?:[T ](?P<time>[0-9]{1,2}:[0-9:.]+|(?<=T)[0-9]{6})(?: ?[ap]m)?"
    r"(?P<zone>Z| UTC|[+-][0-9:]{2,5})?)?"
)
_PATTERNS = [
    re.compile(f"{_LEADING_WEEKDAY}(?<![0-9]){form}(?![0-9]){_TIME}", re.IGNORECASE)
    for form in _FORMS
]
_UTC = re.compile(r"Z| UTC|\+00:?(00)?", re.IGNORECASE)


class WrittenDate(NamedTuple):
    """A date within some text, with its weekday and its time of day if it has them."""

    start: int
    end: int
    # What it can mean, by the order of day and month that is assumed. Empty for 30 February.
    meanings: dict[Order, date]
    weekday: int | None
    is_late_in_utc: bool  # so it may be midnight of the next day where the list was made


def find_dates(text: str) -> list[WrittenDate]:
    """List the dates from left to right. Where two forms overlap, the earlier one wins."""
    matches = [found for pattern in _PATTERNS for found in pattern.finditer(text)]
    return list(_without_overlaps(sorted(matches, key=re.Match.start)))


def _without_overlaps(matches: list[re.Match[str]]) -> Iterator[WrittenDate]:
    end = 0
    for found in matches:
        if found.start() >= end:
            end = found.end()
            weekday = position_of((found["weekday"] or "").lower(), WEEKDAYS)
            meanings = _meanings(found.groupdict())
            yield WrittenDate(found.start(), end, meanings, weekday, _is_late_in_utc(found))


def _is_late_in_utc(found: re.Match[str]) -> bool:
    if not found["zone"] or not _UTC.fullmatch(found["zone"]):
        return False
    hour = int(found["time"][:2].rstrip(":"))
    return hour > 12


def _meanings(parts: dict[str, str]) -> dict[Order, date]:
    year = _year(parts)
    candidates: dict[Order, str]
    if "one" in parts:
        candidates = {
            "day first": f"{year}-{parts['other']}-{parts['one']}",
            "month first": f"{year}-{parts['one']}-{parts['other']}",
        }
    else:
        candidates = {"certain": f"{year}-{_month(parts['month'])}-{parts['day']}"}

    meanings = {}
    for order, candidate in candidates.items():
        try:
            meanings[order] = parse_date(candidate)
        except ValueError:
            continue
    return meanings


def _year(parts: dict[str, str]) -> int:
    if "era" not in parts:
        return int(parts["year"])
    year_of_era = parts["year"].replace("元", "1")
    return _YEAR_BEFORE_ERA[parts["era"].lower()] + int(year_of_era)


def _month(written: str) -> int:
    position = position_of(written.lower(), MONTHS)
    if position is None:
        return int(written)
    return position + 1
