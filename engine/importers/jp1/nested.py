"""Converts the schedule rules and the hold of a nested jobnet.

In JP1 a nested jobnet can have rules of its own, and runs only on days when both they and the
root's fit. In jobnet a unit has no schedule, but its `days` bypasses it on other dates. Where that
cannot say the same, the nested jobnet is held, so that it runs on no wrong day.
"""

from datetime import date

from engine.importers.conversion import Table, one_or_many
from engine.importers.jp1.days import schedule_for
from engine.importers.jp1.rules import (
    START_KEYS,
    Rule,
    deadlines,
    report_short_months,
    rules_of,
    take_undefined,
)
from engine.importers.jp1.schedules import RootPlan, picks_open_days
from engine.importers.jp1.trials import check_schedule
from engine.importers.jp1.units import NoCounterpart, Unit

_KEYS_THAT_A_UNIT_LACKS = {"every", "months", "offset"}


def nested_schedule(jobnet: Unit, root_plan: RootPlan) -> Table:
    """Return the keys that say when a nested jobnet runs, and when it is late."""
    try:
        return _hold(jobnet) | _days_and_deadlines(jobnet, root_plan)
    except NoCounterpart as error:
        jobnet.needs_mending(
            f"its own schedule is LEFT OFF, and it is HELD so that it runs on no wrong day: {error}"
        )
        return {"hold": True}


def _hold(jobnet: Unit) -> Table:
    hold = jobnet.word("ha", "n", "y", "a", "w")
    if hold == "y":
        return {"hold": True}
    if hold != "n":
        jobnet.note(
            f"{jobnet.peek('ha')} is not carried over: only a root jobnet holds after a failure"
        )
    return {}


def _days_and_deadlines(jobnet: Unit, root_plan: RootPlan) -> Table:
    all_rules = rules_of(jobnet)
    own_rules = [rule for rule in all_rules if rule.has("sd") and not rule.is_undefined]
    if _follows_parent(jobnet, own_rules):
        if take_undefined(all_rules) and not jobnet.peek("de"):
            message = "sd=0,ud is taken to mean that it follows the jobnet around it"
            jobnet.note(message, jobnet.peek("sd"))
        return deadlines(all_rules, root_plan.start_times, is_root=False)

    if not own_rules or take_undefined(all_rules):
        raise NoCounterpart("JP1 had no plan for it")
    jobnet.refuse("ejn", "ed", "jc", because="a nested jobnet has no such limit")
    schedules = [_schedule_within_root(rule, root_plan) for rule in own_rules]
    for rule, schedule in zip(own_rules, schedules, strict=True):
        rule.carry(*START_KEYS, "ln")
        report_short_months(jobnet, rule, schedule)
    return _day_keys(schedules) | deadlines(own_rules, root_plan.start_times, is_root=False)


def _day_keys(schedules: list[Table]) -> Table:
    days = list(dict.fromkeys(schedule["days"] for schedule in schedules))
    if "daily" in days:
        return {}
    # On a day when the root does not run, JP1 drops the nested run, and moves it nowhere.
    keys = {"days": one_or_many(days), "if_closed": "skip"}
    if any("if_short" in schedule for schedule in schedules):
        keys["if_short"] = "skip"
    return keys


def _follows_parent(jobnet: Unit, own_rules: list[Rule]) -> bool:
    if jobnet.peek("de"):
        return jobnet.word("de", "y", "n") == "y"
    return not own_rules


def _schedule_within_root(rule: Rule, root_plan: RootPlan) -> Table:
    """Convert a nested jobnet's rule, provided that its `days` alone pick the right root runs."""
    calendar = root_plan.calendar
    if calendar is None or not _is_tied_to_only_rule(rule, root_plan.rules):
        raise NoCounterpart("it can only be tied to the root's one schedule rule")
    (root_rule,) = root_plan.rules

    schedule = schedule_for(rule, calendar)
    base_time = calendar.model.base_time
    if rule.seconds_into_business_day(base_time) > root_rule.seconds_into_business_day(base_time):
        raise NoCounterpart("a nested jobnet has no start time of its own")
    begins_later = schedule.get("from", date.min) > root_plan.today
    if begins_later or not _KEYS_THAT_A_UNIT_LACKS.isdisjoint(schedule):
        raise NoCounterpart("a unit's `days` has no cycle, first day or offset")
    check_schedule(schedule, calendar, root_plan.today)

    meets_no_closed_day = not calendar.has_closed_days or picks_open_days(schedule)
    if schedule["if_closed"] == "run" or meets_no_closed_day:
        return schedule
    if schedule["if_closed"] == "skip":
        root_runs_on_closed_days = root_rule.get("sh") == "no" or root_rule.counts_closed_days
        if not root_runs_on_closed_days:
            return schedule
        if schedule["days"] == "daily":
            return schedule | {"days": "open"}
    raise NoCounterpart("a unit's `days` cannot move off closed days")


def _is_tied_to_only_rule(rule: Rule, root_rules: list[Rule]) -> bool:
    if len(root_rules) != 1:
        return False
    return not rule.has("ln") or rule.get("ln") == str(root_rules[0].number)
