"""When a jobnet runs: its schedule rules taken together, and its holds."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from itertools import islice, takewhile
from pathlib import Path

import tomli_w

from engine.definitions.document import Document
from engine.definitions.keys import JobnetKeys
from engine.definitions.schedules import read_timing
from engine.definitions.tables import read_table
from engine.importers.conversion import Table, one_or_many
from engine.importers.jp1.calendars import Calendars, GroupCalendar, day_of
from engine.importers.jp1.directory import Directory
from engine.importers.jp1.rules import Rule, offset_of, rules_of, schedule_of, start_time
from engine.importers.jp1.units import NoCounterpart, Unit
from engine.model.durations import DAY, TimeOfDay, parse_time_of_day
from engine.model.timing import Timing
from engine.schedules.clock import instant_of
from engine.schedules.days import business_days
from engine.schedules.plan import starts_after

_OF_DAYS = ("sd", "st", "cy", "sh", "shd", "cftd")
_STARTS_TRIED = 2000


@dataclass
class RootPlan:
    keys: Table = field(default_factory=dict)
    monitoring: Table | None = None  # `count` and `period`, if it uses its start condition


def _defined(rules: dict[int, Rule]) -> list[Rule]:
    """A rule exists by its first day."""
    return [rule for rule in rules.values() if "sd" in rule.values]


def _is_undefined(rules: dict[int, Rule]) -> bool:
    undefined = [rule for rule in rules.values() if rule.get("sd") == "ud"]
    for rule in undefined:
        rule.carry("sd")
    return bool(undefined)


def _monitoring(rule: Rule) -> Table | None:
    count, period = rule.get("wc", "no"), rule.get("wt", "no")
    if "no" in (count, period):
        return None
    limits: Table = {} if count == "un" else {"count": rule.params["wc"].number(1, 999, count)}
    if period != "un":
        limits["period"] = (
            _clock(rule, "wt") if ":" in period else f"{rule.params['wt'].number(1, 2879, period)}m"
        )
    return limits


def _clock(rule: Rule, key: str) -> str:
    try:
        return str(parse_time_of_day(rule.get(key)))
    except ValueError:
        raise rule.bad(key) from None


def _deadlines(rules: list[Rule], counted_from: str) -> Table:
    """A unit has one of each, so all rules must agree. `counted_from`: the letters that mean the root's start."""
    table = {}
    for key, ours in (("sy", "start_deadline"), ("ey", "deadline")):
        if len({rule.get(key) for rule in rules}) == 1 and (value := rules[0].get(key)):
            with suppress(NoCounterpart):
                found = re.fullmatch(rf"[{counted_from}]0*([1-9][0-9]{{0,3}})", value)
                table[ours] = f"{found[1]}m" if found else _clock(rules[0], key)
                for rule in rules:
                    rule.carry(key)
    return table


def _left_off(unit: Unit, rule: Rule, cause: object) -> None:
    written = (
        "; ".join(str(rule.params[key]) for key in _OF_DAYS if key in rule.params) or "the default"
    )
    first = next(iter(rule.params.values()), None)
    unit.needs_mending(f"schedule rule {rule.number} ({written}) is LEFT OFF: {cause}", first)


class Planner:
    def __init__(self, directory: Directory, today: date) -> None:
        self.calendars = Calendars()
        self._directory, self._today = directory, today
        self._objections: dict[tuple[GroupCalendar, str, int], str] = {}
        self._root: tuple[list[Rule], GroupCalendar | None] = ([], None)

    def root(self, unit: Unit, has_condition: bool) -> RootPlan:
        """To be asked before `nested` is, for the jobnets in it."""
        numbered = rules_of(unit)
        rules = [] if _is_undefined(numbered) else _defined(numbered) or [numbered.get(1, Rule(1))]
        watching = [
            rule
            for rule in rules
            if has_condition and "no" not in (rule.get("wc", "no"), rule.get("wt", "no"))
        ]
        plan = RootPlan(monitoring={} if watching else None)
        kept: list[Rule] = []
        schedules = []
        self._root = rules, None
        with suppress(
            NoCounterpart
        ):  # also where no rule is kept, for the schedule that a person will write
            if (calendar := self._calendar(unit)).has_closed_days:
                plan.keys["calendar"] = calendar.name
        for rule in rules:
            try:
                schedule = self._schedule(unit, rule, plan, watching, first=not kept)
            except NoCounterpart as error:
                if rule.params or unit.peek("ed"):
                    _left_off(unit, rule, error)
                continue
            kept.append(rule)
            schedules.append(schedule)
            rule.carry(*_OF_DAYS, *(("wc", "wt") if watching or not _says_it_watches(rule) else ()))
        if watching and not kept:
            unit.needs_mending(
                "it is HELD: without its schedule, its start condition would be watched at all times"
            )
            plan.keys["hold"] = True
        elif not kept:
            unit.note("it has no schedule, so it runs only by `jobnet start`")
        if schedules and all(schedules):
            plan.keys["schedule"] = schedules
        elif schedules:
            unit.note(
                "its start condition is watched as soon as an engine serves it, which `plan` does not show"
            )
        plan.keys = (_deadlines(kept, "muc") if not watching else {}) | plan.keys
        return plan

    def _calendar(self, unit: Unit) -> GroupCalendar:
        group = unit
        if param := next(filter(None, (one.take("jc") for one in unit.lineage())), None):
            if (found := self._directory.find(param.text, unit)) is None or found.kind != "g":
                raise NoCounterpart(f"the calendar of {param} is not in this file")
            group = found
        return self.calendars.of(group)

    def _schedule(
        self, unit: Unit, rule: Rule, plan: RootPlan, watching: list[Rule], first: bool
    ) -> Table:
        """Empty where the start condition is watched from the beginning, and needs no schedule."""
        unit.refuse("a jobnet cannot keep clear of another's days", "ejn")
        if any(
            one.kind == "g" and (kind := one.peek("gty")) and kind.text == "p"
            for one in unit.lineage()
        ):
            raise NoCounterpart(
                "it is one version in a planning group, and only one may be in force"
            )
        if unit.flag("ncl"):
            raise NoCounterpart("a jobnet connector controls its start (ncl)")
        monitoring = _monitoring(rule) if watching else None
        if watching and (monitoring is None or (not first and monitoring != plan.monitoring)):
            raise NoCounterpart(
                "all of a jobnet's schedules share one start condition, with one count and period"
            )
        if watching and rule.is_once_at_registration and len(watching) == 1 and not unit.peek("ed"):
            plan.monitoring = monitoring
            return {}
        calendar = self._calendar(unit)
        schedule = schedule_of(rule, calendar)
        if last := unit.take("ed"):
            schedule["until"] = day_of(last)
        if cause := self._objection(schedule, calendar, offset_of(rule)[1]):
            raise NoCounterpart(cause)
        plan.monitoring, plan.keys["calendar"] = monitoring, calendar.name
        self._root = self._root[0], calendar
        if isinstance(day := schedule["days"], date) and day < self._today:
            if monitoring == {} and len(watching) == 1 and not last:
                return {}  # it began then, and has no end
            unit.note(
                f"schedule rule {rule.number} was for one day, {day}, which is past",
                rule.params["sd"],
            )
        if last and day_of(last) < self._today:
            unit.note(f"{last} is past, so it has no more starts", last)
        elif last and schedule.keys() & {"max_shift", "offset"}:
            unit.note(
                f"{last} now limits the day before any move, so a run may be moved past it", last
            )
        if not calendar.has_closed_days and _needs_closed_days(schedule):
            unit.needs_mending(
                f"schedule rule {rule.number} goes by closed days, and calendar {calendar.name} has none: add them"
            )
        if "@" in rule.get("sd") and "sh" not in rule.values:
            unit.note(
                f"schedule rule {rule.number} runs on its closed day, which is not confirmed for JP1"
            )
        return schedule

    def _objection(self, schedule: Table, calendar: GroupCalendar, furthest: int) -> str:
        """What `check` would say of it, or a start that JP1 would not have made."""
        text = tomli_w.dumps({"calendar": calendar.name, "schedule": [schedule]})
        if (key := (calendar, text, furthest)) not in self._objections:
            document = Document(Path(), text, [])
            timing = read_timing(
                document, read_table(document, (), document.data, JobnetKeys), calendar.common, {}
            )
            self._objections[key] = (
                document.mistakes[0].message
                if document.mistakes
                else self._too_far(timing, furthest)
            )
        return self._objections[key]

    def _too_far(self, timing: Timing, furthest: int) -> str:
        """JP1 drops a run that its offset would move further than this; jobnet has no such limit."""
        schedule, days = timing.schedules[0], business_days(timing.calendar)
        if schedule.offset:
            last_year = (
                max([self._today, schedule.first or date.min, *timing.calendar.closed_dates]).year
                + 7
            )
            starts = islice(
                starts_after(timing, instant_of(self._today, TimeOfDay(0), "")), _STARTS_TRIED
            )
            for start in takewhile(lambda start: start.date.year <= last_year, starts):
                origin = (
                    start.nominal_date
                    if schedule.if_closed == "run"
                    else days.offset(start.date, -schedule.offset)
                )
                if origin and abs((start.date - origin).days) > furthest:
                    return f"it would run on {start.date}, which is further than cftd allows"
        return ""

    def nested(self, unit: Unit) -> Table:
        """A nested jobnet has no schedule here. Where `days` cannot say the same, it is held rather than run."""
        rules = rules_of(unit)
        table: Table = {}
        try:
            if unit.choice("ha", {"n": False, "y": True, "a": None, "w": None}) is None:
                unit.note(
                    f"{unit.peek('ha')} is not carried over: only a root jobnet holds after a failure"
                )
            elif unit.flag("ha"):
                table["hold"] = True
            own = [rule for rule in _defined(rules) if rule.get("sd") != "ud"]
            if unit.choice("de", {"y": True, "n": False}) and (unit.peek("de") or not own):
                if _is_undefined(rules) and not unit.peek("de"):
                    unit.note(
                        "sd=0,ud is taken to mean that it follows the jobnet around it",
                        unit.peek("sd"),
                    )
                return table | _deadlines(list(rules.values()), "m")
            if not own or _is_undefined(rules):
                raise NoCounterpart("JP1 had no plan for it")
            unit.refuse("a nested jobnet has no such limit", "ejn", "ed", "jc")
            days = list(dict.fromkeys(self._nested_days(rule) for rule in own))
        except NoCounterpart as error:
            unit.needs_mending(
                f"its own schedule is LEFT OFF, and it is HELD so that it runs on no wrong day: {error}"
            )
            return {"hold": True}
        for rule in own:
            rule.carry(*_OF_DAYS, "ln")
        return (
            table | ({} if "daily" in days else {"days": one_or_many(days)}) | _deadlines(own, "m")
        )

    def _nested_days(self, rule: Rule) -> object:
        roots, calendar = self._root
        if (
            calendar is None
            or len(roots) != 1
            or rule.get("ln", str(roots[0].number)) != str(roots[0].number)
        ):
            raise NoCounterpart("it can only be tied to the root's one schedule rule")
        base, schedule = calendar.model.base_time.seconds, schedule_of(rule, calendar)
        mine, roots_own = (start_time(one, calendar).seconds for one in (rule, roots[0]))
        if mine + DAY * (mine < base) > roots_own + DAY * (roots_own < base):
            raise NoCounterpart("a nested jobnet has no start time of its own")
        if (
            schedule.keys() & {"every", "months", "offset"}
            or schedule.get("from", date.min) > self._today
        ):
            raise NoCounterpart("a unit's `days` has no cycle, first day or offset")
        if cause := self._objection(schedule, calendar, 0):
            raise NoCounterpart(cause)
        days, how = schedule["days"], schedule["if_closed"]
        never_closed = not calendar.has_closed_days or "open" in str(days)
        root_skips_them = roots[0].get("sh", "ca") != "no" and "@" not in roots[0].get("sd")
        if how == "run" or never_closed or (how == "skip" and root_skips_them):
            return days
        if (days, how) == ("daily", "skip"):
            return "open"
        raise NoCounterpart("a unit's `days` cannot move off closed days")


def _needs_closed_days(schedule: Table) -> bool:
    return bool(schedule.keys() & {"max_shift", "offset"}) or "open" in str(schedule["days"])


def _says_it_watches(rule: Rule) -> bool:
    return rule.get("wc", "no") != "no" or rule.get("wt", "no") != "no"
