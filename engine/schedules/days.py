"""Open and closed days, and which days a rule picks."""

from calendar import monthrange
from collections.abc import Iterator
from datetime import date, timedelta
from functools import lru_cache

from engine.model.timing import Calendar, DayRule

ONE_DAY = timedelta(days=1)


@lru_cache(maxsize=512)
def public_holidays(code: str, year: int) -> dict[date, str]:
    """Raises NotImplementedError for a code that is no country, subdivision or market."""
    import holidays  # slow to import, and most jobnets have no use for it

    name, _, subdivision = code.partition("-")
    return dict(holidays.country_holidays(name, subdiv=subdivision or None, years=year))


class BusinessDays:
    def __init__(self, calendar: Calendar) -> None:
        self.calendar = calendar
        self._open = frozenset(calendar.open_dates)
        self._closed = frozenset(calendar.closed_dates)
        self._months: dict[tuple[date, bool], list[date]] = {}

    def why_closed(self, day: date) -> str:
        """Empty for an open day."""
        calendar, yearly = self.calendar, (day.month, day.day)
        if (
            day in self._open
            or yearly in calendar.open_yearly
            or day.weekday() in calendar.open_weekdays
        ):
            return ""
        for code in calendar.holidays:
            if name := public_holidays(code, day.year).get(day):
                return name
        if day.weekday() in calendar.closed_weekdays:
            return f"{day:%A}"
        return "a closed day" if day in self._closed or yearly in calendar.closed_yearly else ""

    def is_open(self, day: date) -> bool:
        return not self.why_closed(day)

    def nearest_open(self, day: date, direction: int, within: int) -> date | None:
        """Not counting the day itself."""
        candidates = (day + direction * distance * ONE_DAY for distance in range(1, within + 1))
        return next(filter(self.is_open, candidates), None)

    def offset(self, day: date, open_days: int) -> date | None:
        moved: date | None = day
        for _ in range(abs(open_days)):
            moved = moved and self.nearest_open(moved, 1 if open_days > 0 else -1, 366)
        return moved

    def picks(self, rule: DayRule, day: date) -> bool:
        """Open and closed days count within the business month; all else within the calendar month."""
        if rule.among == "date":
            return day == rule.on
        if rule.among in ("open", "closed"):
            if self.is_open(day) != (rule.among == "open"):
                return False
            if rule.nth is None:
                return True
            alike = self._alike_in_month(day, rule.among == "open")
            return alike.index(day) == (rule.nth - 1 if rule.nth > 0 else len(alike) + rule.nth)
        if rule.among == "weekday" and day.weekday() != rule.weekday:
            return False
        if rule.nth is None:
            return True
        distance = day.day - 1 if rule.nth > 0 else monthrange(day.year, day.month)[1] - day.day
        return distance // (7 if rule.among == "weekday" else 1) == abs(rule.nth) - 1

    def _alike_in_month(self, day: date, is_open: bool) -> list[date]:
        months = day.year * 12 + day.month - 1
        if day < self._base_day(months):
            months -= 1
        first = self._base_day(months)
        if (first, is_open) not in self._months:
            if len(self._months) > 100:
                self._months.clear()
            whole = days_between(first, self._base_day(months + 1) - ONE_DAY)
            self._months[first, is_open] = [one for one in whole if self.is_open(one) == is_open]
        return self._months[first, is_open]

    def _base_day(self, months: int) -> date:
        year, month = months // 12, months % 12 + 1
        return date(year, month, min(self.calendar.base_day, monthrange(year, month)[1]))


business_days = lru_cache(maxsize=64)(BusinessDays)


def days_between(first: date, last: date) -> Iterator[date]:
    return map(date.fromordinal, range(first.toordinal(), last.toordinal() + 1))


def falls_on(rules: tuple[DayRule, ...], day: date, calendar: Calendar) -> bool:
    days = business_days(calendar)
    return any(days.picks(rule, day) for rule in rules)
