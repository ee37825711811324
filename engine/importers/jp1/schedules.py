"""Decides when a root jobnet starts, from all of its schedule rules together.

Each rule becomes one `[[schedule]]`, or is left off and reported. None is approximated.

Under a start condition, a rule says when monitoring begins, and for how many starts and how long.
A jobnet has these limits only once, so its rules must agree on them. And a jobnet with a start
condition but no schedule monitors at all times. That is right for a rule that begins once and
never ends, but if all rules are left off, the jobnet has to be held.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from engine.importers.conversion import Table
from engine.importers.jp1.calendars import Calendars, GroupCalendar, date_of
from engine.importers.jp1.days import schedule_for
from engine.importers.jp1.directory import Directory, start_condition
from engine.importers.jp1.rules import (
    START_KEYS,
    Rule,
    deadlines,
    report_short_months,
    rules_of,
    take_undefined,
)
from engine.importers.jp1.trials import check_schedule
from engine.importers.jp1.units import GROUP, NoCounterpart, Unit, take_nearest


@dataclass
class RootPlan:
    """When a root jobnet starts."""

    today: date
    # The rules that JP1 went by, whether or not they could be converted.
    rules: list[Rule]
    # The keys for the jobnet's file.
    keys: Table = field(default_factory=dict)
    # `count` and `period` for `[start]`; None if no rule uses a start condition.
    monitoring_limits: Table | None = None
    # The calendar of its schedules; None if no rule has become one.
    calendar: GroupCalendar | None = None
    # The times of its schedules, in seconds from the midnight with which their dates begin.
    start_times: set[float] = field(default_factory=set)


def plan_root(root: Unit, directory: Directory, calendars: Calendars, today: date) -> RootPlan:
    """Convert the rules of a root jobnet, and report those that are left off."""
    return _Planner(root, directory, calendars, today).make_plan()


def _rules_in_force(root: Unit) -> list[Rule]:
    rules = rules_of(root)
    if take_undefined(rules):
        return []
    if with_first_day := [rule for rule in rules if rule.has("sd")]:
        return with_first_day
    # A root jobnet without any has rule 1, which begins on the day of registration.
    return [next((rule for rule in rules if rule.number == 1), Rule(1))]


class _Planner:
    def __init__(self, root: Unit, directory: Directory, calendars: Calendars, today: date) -> None:
        self._root = root
        self._directory = directory
        self._calendars = calendars
        self._plan = RootPlan(today, _rules_in_force(root))
        self._kept_rules: list[Rule] = []
        self._schedules: list[Table] = []
        self._monitors_always = False
        self._monitoring_rules: list[Rule] = []
        if start_condition(root):
            self._monitoring_rules = [
                rule for rule in self._plan.rules if rule.uses_start_condition
            ]

    def make_plan(self) -> RootPlan:
        plan = self._plan
        if self._monitoring_rules:
            plan.monitoring_limits = {}
        # The calendar is named even if no rule is kept, for the schedule that a person will write.
        with suppress(NoCounterpart):
            calendar = self._calendar()
            if calendar.has_closed_days:
                plan.keys["calendar"] = calendar.name

        for rule in plan.rules:
            try:
                self._add_rule(rule)
            except NoCounterpart as error:
                self._report_left_off(rule, error)
            else:
                self._record_as_kept(rule)
        self._conclude()
        if not self._monitoring_rules:
            plan.keys = deadlines(self._kept_rules, plan.start_times, is_root=True) | plan.keys
        return plan

    def _calendar(self) -> GroupCalendar:
        """Return the calendar of the jobnet's own group, or of the one that it names (`jc`)."""
        reference = take_nearest(list(self._root.lineage()), "jc")
        if reference is None:
            return self._calendars.of(self._root)
        group = self._directory.find(reference.text, named_by=self._root)
        if group is None or group.kind != GROUP:
            raise NoCounterpart(f"the calendar of {reference} is not in this file")
        return self._calendars.of(group)

    def _add_rule(self, rule: Rule) -> None:
        plan = self._plan
        _refuse_if_controlled_by_others(self._root)
        limits = self._shared_monitoring_limits(rule)
        last_day = self._root.peek("ed")
        is_sole_monitoring_rule = len(self._monitoring_rules) == 1 and not last_day
        if is_sole_monitoring_rule and rule.begins_at_registration and not rule.has("cy"):
            plan.monitoring_limits = limits
            self._monitors_always = True
            return

        calendar = self._calendar()
        schedule = schedule_for(rule, calendar)
        if last_day:
            last_day.carried = True
            schedule["until"] = date_of(last_day)
        check_schedule(schedule, calendar, plan.today, offset_limit=rule.offset().limit)
        plan.monitoring_limits = limits
        plan.calendar = calendar
        plan.keys["calendar"] = calendar.name

        if is_sole_monitoring_rule and not limits and self._is_one_past_day(schedule):
            self._monitors_always = True  # Monitoring began on that day, and has no end.
            return
        self._schedules.append(schedule)
        base_time = calendar.model.base_time
        plan.start_times.add(base_time.seconds + rule.seconds_into_business_day(base_time))
        report_short_months(self._root, rule, schedule)
        self._report_dates(rule, schedule)
        self._report_closed_days(rule, schedule, calendar)

    def _shared_monitoring_limits(self, rule: Rule) -> Table | None:
        if not self._monitoring_rules:
            return None
        if rule.uses_start_condition:
            limits = rule.monitoring_limits()
            if not self._kept_rules or limits == self._plan.monitoring_limits:
                return limits
        raise NoCounterpart(
            "all of a jobnet's schedules share one start condition, with one count and period"
        )

    def _is_one_past_day(self, schedule: Table) -> bool:
        days = schedule["days"]
        return isinstance(days, date) and days < self._plan.today

    def _record_as_kept(self, rule: Rule) -> None:
        self._kept_rules.append(rule)
        rule.carry(*START_KEYS)
        if self._monitoring_rules or not rule.mentions_start_condition:
            rule.carry("wc", "wt")

    def _conclude(self) -> None:
        root = self._root
        if self._monitors_always:
            root.note(
                "its start condition is watched as soon as an engine serves it, "
                "which `plan` does not show"
            )
        elif self._schedules:
            self._plan.keys["schedule"] = self._schedules
        elif self._monitoring_rules:
            root.needs_mending(
                "it is HELD: without its schedule, "
                "its start condition would be watched at all times"
            )
            self._plan.keys["hold"] = True
        else:
            root.note("it has no schedule, so it runs only by `jobnet start`")

    def _report_left_off(self, rule: Rule, cause: NoCounterpart) -> None:
        if not rule.params and not self._root.peek("ed"):
            return  # Nobody wrote this rule: the jobnet ran once, whenever it was registered.
        params = [str(rule.params[key]) for key in START_KEYS if rule.has(key)]
        written = "; ".join(params) or "the default"
        self._root.needs_mending(
            f"schedule rule {rule.number} ({written}) is LEFT OFF: {cause}",
            next(iter(rule.params.values()), None),
        )

    def _report_dates(self, rule: Rule, schedule: Table) -> None:
        root = self._root
        if self._is_one_past_day(schedule):
            root.note(
                f"schedule rule {rule.number} was for one day, {schedule['days']}, which is past",
                rule.params["sd"],
            )
        last_day = root.peek("ed")
        if last_day and schedule["until"] < self._plan.today:
            root.note(f"{last_day} is past, so it has no more starts", last_day)
        elif last_day and _can_move(schedule):
            root.note(
                f"{last_day} now limits the day before any move, so a run may be moved past it",
                last_day,
            )

    def _report_closed_days(self, rule: Rule, schedule: Table, calendar: GroupCalendar) -> None:
        goes_by_closed_days = _can_move(schedule) or picks_open_days(schedule)
        if goes_by_closed_days and not calendar.has_closed_days:
            self._root.needs_mending(
                f"schedule rule {rule.number} goes by closed days, "
                f"and calendar {calendar.name} has none: add them"
            )
        if rule.counts_closed_days and not rule.has("sh"):
            self._root.note(
                f"schedule rule {rule.number} runs on its closed day, "
                "which is not confirmed for JP1"
            )


def picks_open_days(schedule: Table) -> bool:
    """Whether its `days` counts open days, as "3rd open" does."""
    return "open" in str(schedule["days"])


def _can_move(schedule: Table) -> bool:
    return "max_shift" in schedule or "offset" in schedule


def _refuse_if_controlled_by_others(root: Unit) -> None:
    """Give up where more than its own rules decided whether the jobnet ran."""
    root.refuse("ejn", because="a jobnet cannot keep clear of another's days")
    if any(map(_is_planning_group, root.lineage())):
        raise NoCounterpart("it is one version in a planning group, and only one may be in force")
    if root.flag("ncl"):
        raise NoCounterpart("a jobnet connector controls its start (ncl)")


def _is_planning_group(unit: Unit) -> bool:
    group_type = unit.peek("gty")
    return unit.kind == GROUP and group_type is not None and group_type.text == "p"
