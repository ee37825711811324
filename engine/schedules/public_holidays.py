"""Asks the holidays package about a country, a subdivision or a market, a year at a time."""

import warnings
from datetime import date
from functools import lru_cache
from threading import Lock
from typing import NamedTuple

# Catching warnings swaps a global, and files are read in another thread than the one that plans.
_CATCHING_WARNINGS = Lock()


class HolidayYear(NamedTuple):
    """What the package knows of one year."""

    names: dict[date, str]
    working_weekend_days: frozenset[date]  # worked in exchange for a holiday, as in China
    is_complete: bool


@lru_cache(maxsize=1024)
def public_holidays(code: str, year: int) -> HolidayYear:
    """Look up a code such as "JP", "GB-SCT" or "NYSE". Raises NotImplementedError if unknown.

    For a year outside its data the package does not fail. It gives no holidays, or only those
    with a fixed date and a warning. Both come back as a year that is not complete.
    """
    import holidays  # slow to import, and most jobnets have no use for it

    name, _, subdivision = code.partition("-")
    with _CATCHING_WARNINGS, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = holidays.country_holidays(name, subdiv=subdivision or None, years=year)
    warned_of_its_data = any(warning.category in (Warning, UserWarning) for warning in caught)
    return HolidayYear(
        names=dict(found),
        working_weekend_days=frozenset(found.weekend_workdays),
        is_complete=found.start_year <= year <= found.end_year and not warned_of_its_data,
    )
