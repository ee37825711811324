"""A jobnet's time zone, calendar and `[[schedule]]` tables."""

from datetime import date
from typing import Any

from msgspec.structs import replace

from engine.definitions.document import Document
from engine.definitions.keys import JobnetKeys, ScheduleKeys
from engine.definitions.lines import KeyPath
from engine.definitions.settings import LoadedSettings, require
from engine.definitions.tables import given
from engine.model.durations import DAY
from engine.model.errors import did_you_mean
from engine.model.timing import Calendar, DayRule, Schedule, Timing
from engine.schedules.clock import instant_of
from engine.schedules.days import BusinessDays
from engine.schedules.plan import starts_after

_SOME_DAY = date(2025, 1, 1)  # whether a rule can fire must not depend on when it is checked


def read_timing(
    document: Document, keys: JobnetKeys, common: LoadedSettings, params: dict[str, str]
) -> Timing:
    if "calendar" in keys:
        require(document, ("calendar",), keys["calendar"], common, "calendars")
    name = keys.get("calendar") or common.keys.get("calendar", "")
    timing = Timing(
        keys.get("timezone", common.settings.timezone), common.calendars.get(name, Calendar(name))
    )
    schedules = []
    for position, table in enumerate(keys.get("schedule", ())):
        before, where = len(document.mistakes), ("schedule", position)
        schedule = _schedule(document, where, table, timing.calendar, params)
        if len(document.mistakes) == before and not common.mistakes:
            _check_fires(document, where, replace(timing, schedules=(schedule,)))
        schedules.append(schedule)
    return replace(timing, schedules=tuple(schedules))


def check_days(
    document: Document, where: KeyPath, rules: tuple[DayRule, ...], calendar: Calendar
) -> None:
    if not calendar.name and any(rule.among in ("open", "closed") for rule in rules):
        document.complain(
            (*where, "days"),
            'open and closed days need a calendar: add calendar = "NAME" at the top',
        )


def _schedule(
    document: Document,
    where: KeyPath,
    keys: ScheduleKeys,
    calendar: Calendar,
    params: dict[str, str],
) -> Schedule:
    fields: dict[str, Any] = given(
        keys,
        "cron",
        "at",
        "days",
        "months",
        "every",
        "until",
        "if_closed",
        "if_short",
        "max_shift",
        "offset",
        first="from",
    )
    if ("cron" in keys) == ("at" in keys):
        document.complain(where, 'a [[schedule]] needs either "cron" or "at"')
    if "every" in keys and "from" not in keys:
        document.complain((*where, "every"), '"every" needs "from", the date that it counts from')
    elif "every" in keys and not keys.keys() & {"days", "cron"}:
        fields = _same_day_of_each_cycle(keys) | fields
    if keys.get("from", date.min) > keys.get("until", date.max):
        document.complain((*where, "until"), '"until" is before "from"')
    for name in keys.get("params", {}).keys() - params.keys():
        hint = did_you_mean(name, params) or "; declare it under [params]"
        document.complain((*where, "params", name), f'there is no parameter "{name}"{hint}')
    # A value that equals the default makes no other start than leaving it out does.
    fields["params"] = {
        name: value for name, value in keys.get("params", {}).items() if params.get(name) != value
    }
    rules = fields.get("days", ())
    check_days(document, where, rules, calendar)
    if "if_closed" not in keys and rules:
        if all(rule.among == "closed" for rule in rules):
            fields["if_closed"] = "run"
        elif any(_may_fall_on_closed(rule, calendar) for rule in rules):
            document.complain(
                (*where, "days"),
                f'these days can be closed in calendar {calendar.name}, so add if_closed = "skip", "run", '
                '"before" or "after"',
            )
    if not calendar.name and (
        key := next((k for k in ("if_closed", "max_shift") if k in keys), None)
    ):
        if keys.get("if_closed") != "run":
            document.complain(
                (*where, key), f'"{key}" needs a calendar: add calendar = "NAME" at the top'
            )
    return Schedule(**fields)


def _same_day_of_each_cycle(keys: ScheduleKeys) -> dict[str, Any]:
    first, unit = keys["from"], keys["every"][1]
    if unit == "d":
        return {}
    if unit == "w":
        return {"days": (DayRule("weekday", weekday=first.weekday()),)}
    return {"days": (DayRule("days", first.day),)} | (
        {"months": (first.month,)} if unit == "y" else {}
    )


def _may_fall_on_closed(rule: DayRule, calendar: Calendar) -> bool:
    """Daily and weekly runs skip closed days as a matter of course. A monthly one must not vanish unasked."""
    by_date = bool(calendar.closed_yearly or calendar.closed_dates or calendar.holidays)
    if rule.on:
        return not BusinessDays(calendar).is_open(rule.on)
    if rule.among == "closed":
        return True
    if rule.among == "open" or rule.nth is None:
        return False
    return by_date or (
        rule.weekday in calendar.closed_weekdays
        if rule.among == "weekday"
        else bool(calendar.closed_weekdays)
    )


def _check_fires(document: Document, where: KeyPath, timing: Timing) -> None:
    schedule = timing.schedules[0]
    dated = [
        day for day in (schedule.first, schedule.until, *(rule.on for rule in schedule.days)) if day
    ]
    since = min([_SOME_DAY, *dated])
    room = 800 * DAY if dated or schedule.offset else 0
    if (
        next(
            starts_after(
                timing, instant_of(since, timing.calendar.base_time, timing.timezone) - room
            ),
            None,
        )
        is None
    ):
        document.complain(
            where, "this schedule never fires: no date fits all of its keys and the calendar"
        )
