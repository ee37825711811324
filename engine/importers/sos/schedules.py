"""Turns the rules of a run time into `[[schedule]]` tables, and its holidays into a calendar."""

from datetime import date
from typing import NamedTuple

from cachetools import LRUCache, cached
from cachetools.keys import hashkey

from engine.importers.checking import TrialCalendar, read_zone
from engine.importers.conversion import Concern, Table, one_or_many
from engine.importers.names import Names
from engine.importers.sos.elements import Element, NotImported
from engine.importers.sos.live_folder import LiveFolder
from engine.importers.sos.run_times import Day, Rule, RunTime, RunTimes, rule_at
from engine.schedules.days import DAYS_IN_EVERY_MONTH


class Plan(NamedTuple):
    """When one order or standalone job starts. A jobnet has only one calendar, and one zone."""

    schedules: list[Table] = []
    calendar: str = ""
    zone: str = ""


class Planner:
    """Makes plans, and collects the calendars that they need."""

    def __init__(self, live: LiveFolder, today: date) -> None:
        self.run_times = RunTimes(live)
        self.calendars: Table = {}
        self._today = today
        self._names = Names()
        self._trials: dict[frozenset[Day], TrialCalendar] = {}

    def plan(self, owner: Element) -> Plan:
        """Convert the times of a job or an order. What cannot be converted is left off."""
        try:
            return self._plan(owner)
        except NotImported as error:
            error.report(f"{owner.file.unit} never starts by itself")
            for run_time in owner.children("run_time"):
                run_time.forget()
            return Plan()

    def _plan(self, owner: Element) -> Plan:
        run_time = self.run_times.of(owner) or RunTime(owner, [], frozenset(), "")
        rules = list(run_time.rules)
        if owner.text("at"):
            rules.append(rule_at(owner, "run"))
        has_window = any(not rule.period.times for rule in run_time.rules)
        if has_window and run_time.limits_running:
            run_time.element.note(
                "a period without a start only said when it may run; a start by hand now runs at "
                "any time"
            )
        rules = [rule for rule in rules if rule.period.times]
        if not rules:
            return Plan()
        zone = _zone(run_time)
        calendar = self._calendar(run_time)
        schedules = []
        for rule in rules:
            if schedule := self._tried_schedule(rule, calendar, has_holidays=bool(run_time.closed)):
                schedules.append(schedule)
        if not schedules:
            return Plan()
        if not run_time.closed:
            return Plan(schedules, zone=zone)
        self.calendars[calendar.name] = _calendar_table(run_time.closed)
        return Plan(schedules, calendar.name, zone)

    def _calendar(self, run_time: RunTime) -> TrialCalendar:
        if run_time.closed not in self._trials:
            name = self._names.claim("holidays" if run_time.closed else "none")
            try:
                self._trials[run_time.closed] = TrialCalendar(
                    name, _calendar_table(run_time.closed)
                )
            except ValueError as error:
                raise run_time.element.refusal(str(error)) from None
        return self._trials[run_time.closed]

    def _tried_schedule(self, rule: Rule, calendar: TrialCalendar, *, has_holidays: bool) -> Table:
        """Return the table of a rule; or nothing, with a note, if it is of no use."""
        element = rule.period.element
        dates = [day for day in rule.days if isinstance(day, date)]
        if any(not rule.first <= day <= rule.last for day in dates):
            return {}  # A substitute has that date.
        if min([rule.last, *dates]) < self._today:
            element.note("its starts that are past are not carried over", Concern.DROPPED)
            return {}
        schedule = _schedule(rule, has_holidays=has_holidays)
        if objection := _objection(schedule, calendar):
            element.refusal(objection).report("these starts are left off")
            return {}
        return schedule


# A trial is slow, and a large folder repeats the same few rules.
@cached(LRUCache(maxsize=4096), key=lambda schedule, calendar: hashkey(repr(schedule), calendar))
def _objection(schedule: Table, calendar: TrialCalendar) -> str:
    try:
        calendar.read_schedule(schedule)
    except ValueError as error:
        return str(error)
    return ""


def _zone(run_time: RunTime) -> str:
    if not run_time.zone:
        return ""
    try:
        return read_zone(run_time.zone)
    except ValueError:
        raise run_time.element.refusal("its time_zone is not known") from None


def _calendar_table(closed: frozenset[Day]) -> Table:
    return {"closed": sorted(closed, key=str)}


def _schedule(rule: Rule, *, has_holidays: bool) -> Table:
    schedule = dict(rule.period.times)
    if rule.days:
        schedule["days"] = one_or_many(list(rule.days))
    if rule.months:
        schedule["months"] = one_or_many(list(rule.months))
    if rule.first != date.min:
        schedule["from"] = rule.first
    if rule.last != date.max:
        schedule["until"] = rule.last
    if any(isinstance(day, int) and day > DAYS_IN_EVERY_MONTH for day in rule.days):
        schedule["if_short"] = "skip"
    # Without holidays of its own, it must not lose starts to a calendar of the jobnet's.
    schedule["if_closed"] = rule.period.if_closed if has_holidays else "run"
    return schedule
