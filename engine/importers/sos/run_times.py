"""Reads a `run_time`, or a `schedule` that it names, into rules of days and periods."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from engine.definitions.day_values import MONTHS, WEEKDAYS, position_of
from engine.importers.conversion import Concern
from engine.importers.sos.elements import Element, NotImported
from engine.importers.sos.live_folder import Kind, LiveFolder, Object, path_named_by
from engine.importers.sos.periods import Period, read_period, single_start
from engine.model.durations import DAY
from engine.schedules.days import ONE_DAY

Day = str | int | date
"""One item of a schedule's `days`."""

_DAY_SETS = ("weekdays", "monthdays", "ultimos")
_CHILDREN = ("period", "at", "date", *_DAY_SETS, "month", "holidays", "holiday")
_ALL_MONTHS = range(1, 13)
_WHICH = {
    "1": "1st {}",
    "2": "2nd {}",
    "3": "3rd {}",
    "4": "4th {}",
    "-1": "last {}",
    "-2": "last {}-1",
    "-3": "last {}-2",
    "-4": "last {}-3",
}


class Rule(NamedTuple):
    """One period on some days. No `days` or no `months` means all of them."""

    period: Period
    days: tuple[Day, ...] = ()
    months: tuple[int, ...] = ()
    first: date = date.min
    last: date = date.max


@dataclass
class RunTime:
    element: Element
    rules: list[Rule]
    closed: frozenset[Day]  # the holidays
    zone: str

    @property
    def has_starts(self) -> bool:
        return any(rule.period.times for rule in self.rules)

    @property
    def limits_running(self) -> bool:
        """Whether there is any time at which it does not let a job run."""
        is_always_open = any(
            rule == Rule(rule.period) and rule.period.is_whole_day for rule in self.rules
        )
        return bool(self.closed) or not is_always_open


class _Substitute(NamedTuple):
    first: date
    last: date
    element: Element


class RunTimes:
    """Reads run times, and knows which schedules stand in for others between two dates."""

    def __init__(self, live: LiveFolder) -> None:
        self._live = live
        self._substitutes: dict[str, list[Object]] = {}
        for schedule in live.all(Kind.SCHEDULE):
            try:
                element = live.peek(schedule)
            except NotImported:
                continue  # It is reported with whatever uses it, or else at the end.
            if element.text("substitute").strip():
                covered = path_named_by(element, "substitute")
                self._substitutes.setdefault(covered, []).append(schedule)

    def of(self, owner: Element) -> RunTime | None:
        """Read the run time of a job or an order, if it has one. Raises `NotImported`."""
        element = owner.child("run_time")
        if element is None:
            return None
        if not element.text("schedule"):
            return self._read(element)
        schedule = self._live.named_by(element, "schedule", Kind.SCHEDULE)
        run_time = self._read(self._live.read(schedule))
        run_time.zone = element.text("time_zone").strip() or run_time.zone
        self._apply_substitutes(run_time, schedule)
        return run_time

    def _read(self, element: Element) -> RunTime:
        element.allow_only(*_CHILDREN)
        element.pass_over("title")
        if element.text("start_time_function"):
            raise element.refusal("times that a function works out have no counterpart")
        if element.flag("once"):
            element.note(
                'once="yes" has no counterpart, so nothing starts along with the engine; '
                "let a systemd unit call `jobnet start`",
                Concern.MEND,
            )
        closed = frozenset(self._holidays(element))
        return RunTime(element, list(_rules(element)), closed, element.text("time_zone").strip())

    def _holidays(self, run_time: Element) -> Iterator[Day]:
        entries = run_time.children("holiday")
        for holidays in run_time.children("holidays"):
            entries += self._live.with_includes(holidays, "holiday", "weekdays")
        for entry in entries:
            if entry.tag == "holiday":
                yield entry.moment("date").day
                continue
            entry.allow_only("day")
            for day in entry.children("day"):
                yield from _weekdays(day)

    def _apply_substitutes(self, run_time: RunTime, schedule: Object) -> None:
        """Cut the schedule's rules into the spans between its substitutes, and add theirs."""
        elements = map(self._live.read, self._substitutes.get(schedule.path, ()))
        substitutes = sorted(map(_substitute, elements), key=lambda found: found.first)
        own_rules = run_time.rules
        run_time.rules = []
        free_from: date | None = date.min
        for first, last, element in substitutes:
            other = self._read(element)
            if free_from is None or first < free_from:
                raise element.refusal("it overlaps another substitute for the same schedule")
            if other.closed != run_time.closed or other.zone not in ("", run_time.zone):
                raise element.refusal("a substitute cannot have holidays or a zone of its own")
            if first > free_from:
                run_time.rules += _between(own_rules, free_from, first - ONE_DAY)
            run_time.rules += _between(other.rules, first, last)
            free_from = None if last == date.max else last + ONE_DAY
        if free_from is not None:
            run_time.rules += _between(own_rules, free_from, date.max)


def _between(rules: list[Rule], first: date, last: date) -> list[Rule]:
    return [rule._replace(first=first, last=last) for rule in rules]


def _substitute(element: Element) -> _Substitute:
    first = date.min
    last = date.max
    if element.text("valid_from"):
        first = _first_day_from(element, "valid_from")
    if element.text("valid_to"):
        last = _first_day_from(element, "valid_to") - ONE_DAY
    if first > last:
        raise element.refusal("valid_to must be later than valid_from")
    return _Substitute(first, last, element)


def _first_day_from(element: Element, attribute: str) -> date:
    day, seconds = element.moment(attribute)
    if date.min < day < date.max and seconds in (0, DAY - 1, DAY):
        return day + ONE_DAY if seconds else day
    raise element.refusal(f"{element.quote(attribute)}: a schedule can change only at midnight")


def _rules(run_time: Element) -> Iterator[Rule]:
    """A `month` replaces the outer weekdays, monthdays and ultimos, but not the single dates."""
    periods = _periods_in(run_time, run_time) or [read_period(run_time)]
    months_taken: set[int] = set()
    for month in run_time.children("month"):
        month.allow_only("period", *_DAY_SETS)
        months = tuple(_months(month))
        months_taken.update(months)
        periods_of_month = _periods_in(month, month) or [read_period(month)]
        rules = list(_rules_of_day_sets(month, periods_of_month))
        if not month.children(*_DAY_SETS):
            rules = [Rule(period) for period in periods_of_month]
        yield from (rule._replace(months=months) for rule in rules)

    other_months = tuple(month for month in _ALL_MONTHS if month not in months_taken)
    for rule in _rules_of_day_sets(run_time, periods):
        if not months_taken:
            yield rule
        elif other_months:
            yield rule._replace(months=other_months)

    for at in run_time.children("at"):
        yield rule_at(at, read_period(run_time).if_closed)
    for single in run_time.children("date"):
        single.allow_only("period")
        for period in _periods_in(single, run_time) or periods:
            yield Rule(period, (single.moment("date").day,))
    if not run_time.children("at", "date", "month", *_DAY_SETS):
        yield from map(Rule, periods)


def rule_at(element: Element, if_closed: str) -> Rule:
    day, seconds = element.moment("at")
    return Rule(single_start(element, seconds, if_closed), (day,))


def _periods_in(element: Element, outer: Element) -> list[Period]:
    return [read_period(period, outer) for period in element.children("period")]


def _rules_of_day_sets(outer: Element, outer_periods: list[Period]) -> Iterator[Rule]:
    for day_set in outer.children(*_DAY_SETS):
        day_set.allow_only("day", "weekday")
        for day in day_set.children("day", "weekday"):
            day.allow_only("period")
            days = tuple(dict.fromkeys(_days(day_set, day)))
            for period in _periods_in(day, outer) or outer_periods:
                yield Rule(period, days)


def _days(day_set: Element, day: Element) -> Iterator[Day]:
    if day.tag == "weekday":
        day.required("which")
        form = day.choice("which", _WHICH, "")
        yield from map(form.format, _weekdays(day))
    elif day_set.tag == "weekdays":
        yield from _weekdays(day)
    elif day_set.tag == "monthdays":
        yield from _numbers(day, range(1, 32))
    else:
        for before_last in _numbers(day, range(31)):
            yield f"last-{before_last}" if before_last else "last"


def _numbers(day: Element, allowed: range) -> Iterator[int]:
    for word in day.required("day").split():
        if not re.fullmatch("[0-9]{1,2}", word) or int(word) not in allowed:
            raise day.refusal(f"{day.quote('day')} takes {allowed[0]} to {allowed[-1]}")
        yield int(word)


def _weekdays(day: Element) -> Iterator[str]:
    for word in day.required("day").lower().split():
        position = position_of(word, WEEKDAYS)
        if re.fullmatch("[0-7]", word):  # Sunday is both 0 and 7.
            position = (int(word) - 1) % len(WEEKDAYS)
        if position is None:
            raise day.refusal(f"{day.quote('day')} takes 0 to 7, or the names of weekdays")
        yield WEEKDAYS[position][:3]


def _months(month: Element) -> Iterator[int]:
    for word in month.required("month").lower().split():
        position = position_of(word, MONTHS)
        if position is not None:
            yield position + 1
        elif re.fullmatch("0?[1-9]|1[0-2]", word):
            yield int(word)
        else:
            raise month.refusal(f"{month.quote('month')} takes 1 to 12, or the names of months")
