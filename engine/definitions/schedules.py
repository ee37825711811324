"""Builds a jobnet's timing from its zone, calendar and `[[schedule]]` tables, and checks `days`.

A rule that could lose a rare run, to a closed day or to a short month, is a mistake until its file
says what it wants. `engine.schedules.lost_runs` decides which rules those are.
"""

from datetime import date

from msgspec.structs import replace

from engine.definitions.document import Document, Location
from engine.definitions.keys import JobnetKeys, ScheduleKeys, UnitKeys
from engine.definitions.settings import LoadedSettings
from engine.definitions.tables import given
from engine.model.durations import DAY, TimeOfDay
from engine.model.errors import did_you_mean
from engine.model.timing import ENTRY_NODE, Calendar, DayRule, IfShort, Repeat, Schedule, Timing
from engine.schedules import lost_runs

_SHORTEST_REPEAT = 1.0
_ADD_A_CALENDAR = 'add calendar = "NAME" at the top'
_ADD_IF_CLOSED = 'add if_closed = "skip", "run", "before" or "after"'
_ADD_IF_SHORT = (
    'not every month has this day, so add if_short = "last" to take the last day of such a month, '
    'or if_short = "skip"'
)
_KEYS_NAMED_AS_FIELDS = (
    *("cron", "at", "days", "months", "every", "until"),
    *("if_closed", "if_short", "max_shift", "offset"),
)


def read_timing(
    document: Document, keys: JobnetKeys, shared: LoadedSettings, params: dict[str, str]
) -> Timing:
    """`params` are the jobnet's parameters with their defaults, which a schedule may override."""
    if "calendar" in keys:
        shared.require(document.at("calendar"), keys["calendar"], "calendars")
    calendar_name = keys.get("calendar") or shared.keys.get("calendar", "")
    calendar = shared.calendars.get(calendar_name, Calendar(calendar_name))

    schedules = []
    repeats = []
    for position, table in enumerate(keys.get("schedule", ())):
        location = document.at("schedule", position)
        mistakes_before = len(document.mistakes)
        schedule = _build_schedule(location, table, params)
        if "node" in table:
            schedule = _entering_at(location.at("node"), table["node"], schedule, keys)
        _check_keys(location, table, calendar)
        if "repeat" in table:
            _check_repeat(location, table, keys)
            repeats.append(_build_repeat(table, schedule, calendar))
            schedule = repeats[-1].opening
        else:
            schedules.append(schedule)
        # Trying a rule on dates tells nothing if the rule or its calendar is already faulty.
        if len(document.mistakes) == mistakes_before and not shared.mistakes:
            _check_dates(location, table, schedule, calendar)
    timezone = keys.get("timezone", shared.settings.timezone)
    return Timing(timezone, calendar, tuple(schedules), tuple(repeats))


def _entering_at(location: Location, node: str, schedule: Schedule, jobnet: JobnetKeys) -> Schedule:
    """The first node is left out, so that it makes no start of its own."""
    units = jobnet.get("jobs", {})
    nodes = [name for name, raw in units.items() if isinstance(raw, dict) and "end" not in raw]
    if not jobnet.get("chain"):
        location.complain('"node" needs chain = true at the top of the file')
    elif node not in units:
        location.complain(f'there is no node "{node}"{did_you_mean(node, nodes)}')
    elif node not in nodes:
        location.complain(f"an order cannot enter at {node}, which is an end node")
    elif node != nodes[0]:
        return replace(schedule, params=schedule.params | {ENTRY_NODE: node})
    return schedule


def _build_repeat(keys: ScheduleKeys, schedule: Schedule, calendar: Calendar) -> Repeat:
    times = keys.get("between", (calendar.base_time,))
    opens = times[0].seconds % DAY
    length = (times[-1].seconds - opens) % DAY or DAY
    opening = replace(schedule, cron="", at=(times[0],))
    return Repeat(keys["repeat"], opening, closing=TimeOfDay(opens + length))


def _check_repeat(location: Location, keys: ScheduleKeys, jobnet: JobnetKeys) -> None:
    if keys["repeat"] < _SHORTEST_REPEAT:
        location.at("repeat").complain('"repeat" must be at least "1s"')
    if "start" in jobnet:
        location.at("repeat").complain(
            'under [start], a schedule says when monitoring begins, so it needs "at" or "cron"'
        )
    if "between" not in keys:
        return
    times = [time.seconds for time in keys["between"]]
    if len(times) != 2 or times[0] == times[1] or times[1] - times[0] > DAY:
        location.at("between").complain(
            '"between" takes two different times, at most a day apart, like ["08:00", "18:00"]'
        )


def _build_schedule(location: Location, keys: ScheduleKeys, params: dict[str, str]) -> Schedule:
    schedule = Schedule(
        **given(keys, *_KEYS_NAMED_AS_FIELDS, first="from"),
        params=_changed_params(location, keys, params),
    )
    if schedule.every and not schedule.days and not schedule.cron:
        schedule = _on_the_same_day_of_each_cycle(schedule)
    if _wants_only_closed_days(schedule) and "if_closed" not in keys:
        schedule = replace(schedule, if_closed="run")
    return schedule


def _changed_params(
    location: Location, keys: ScheduleKeys, defaults: dict[str, str]
) -> dict[str, str]:
    """A value that equals its default is left out, so that it makes no start of its own."""
    changed = {}
    for name, value in keys.get("params", {}).items():
        if name not in defaults:
            hint = did_you_mean(name, defaults) or "; declare it under [params]"
            location.at("params", name).complain(f'there is no parameter "{name}"{hint}')
        elif value != defaults[name]:
            changed[name] = value
    return changed


def _on_the_same_day_of_each_cycle(schedule: Schedule) -> Schedule:
    """Without `days`, a cycle of weeks, months or years fires on the day that `from` has in it."""
    if schedule.every is None or schedule.first is None:
        return schedule
    _, unit = schedule.every
    first = schedule.first
    match unit:
        case "d":
            return schedule
        case "w":
            return replace(schedule, days=(DayRule("weekday", weekday=first.weekday()),))
        case "m":
            return replace(schedule, days=(DayRule("days", first.day),))
        case "y":
            months = schedule.months or (first.month,)
            return replace(schedule, days=(DayRule("days", first.day),), months=months)


def _wants_only_closed_days(schedule: Schedule) -> bool:
    return bool(schedule.days) and all(rule.among == "closed" for rule in schedule.days)


def _check_keys(location: Location, keys: ScheduleKeys, calendar: Calendar) -> None:
    """Check that the keys go together."""
    if len(given(keys, "cron", "at", "repeat")) != 1:
        location.complain('a [[schedule]] needs either "cron" or "at", or else "repeat"')
    if "between" in keys and "repeat" not in keys:
        location.at("between").complain('"between" needs "repeat"')
    if "every" in keys and "from" not in keys:
        location.at("every").complain('"every" needs "from", the date that it counts from')
    if keys.get("from", date.min) > keys.get("until", date.max):
        location.at("until").complain('"until" is before "from"')
    if "cron" in keys and "days" not in keys and keys.get("if_short") == "last":
        location.at("if_short").complain(
            'cron passes over a day that a month lacks; for if_short, write "at" and "days" instead'
        )
    _check_days_have_calendar(location, keys.get("days", ()), calendar)
    if not calendar.name and keys.get("if_closed") != "run":
        for key in given(keys, "if_closed", "max_shift"):
            location.at(key).complain(f'"{key}" needs a calendar: {_ADD_A_CALENDAR}')


def _check_days_have_calendar(
    location: Location, rules: tuple[DayRule, ...], calendar: Calendar
) -> None:
    if not calendar.name and any(rule.among in ("open", "closed") for rule in rules):
        location.at("days").complain(f"open and closed days need a calendar: {_ADD_A_CALENDAR}")


def _check_dates(
    location: Location, keys: ScheduleKeys, schedule: Schedule, calendar: Calendar
) -> None:
    """Try the rule on real dates: it must fire, and lose no rare run unless it says so."""
    must_choose_if_closed = "if_closed" not in keys and schedule.if_closed == "skip"
    if lost_runs.never_fires(schedule, calendar):
        cause = "no date fits all of its keys and the calendar"
        if must_choose_if_closed:
            if not lost_runs.never_fires(replace(schedule, if_closed="run"), calendar):
                cause = f"its days are all closed in calendar {calendar.name}, so {_ADD_IF_CLOSED}"
        location.complain(f"this schedule never fires: {cause}")
        return

    key_of_days = next(iter(given(keys, "days", "every", "cron")), "at")
    if must_choose_if_closed and lost_runs.loses_rare_run_to_closed_day(schedule, calendar):
        location.at(key_of_days).complain(
            f"these days can be closed in calendar {calendar.name}, so {_ADD_IF_CLOSED}"
        )
    if "if_short" not in keys and lost_runs.loses_run_to_short_month(schedule, calendar):
        location.at(key_of_days).complain(_ADD_IF_SHORT)


def check_unit_days(location: Location, keys: UnitKeys, timing: Timing) -> None:
    """Check a unit's own `days` against the plan of its root jobnet."""
    rules = keys.get("days", ())
    _check_days_have_calendar(location, rules, timing.calendar)
    if "if_short" not in keys and lost_runs.unit_loses_run_to_short_month(rules, timing):
        location.at("days").complain(f"{location.name}: {_ADD_IF_SHORT}")
    if_short: IfShort = keys.get("if_short") or "skip"
    if "if_closed" not in keys and lost_runs.jobnet_misses_rare_day(rules, if_short, timing):
        location.at("days").complain(
            f"{location.name}: its jobnet is not planned on all of these days, so add "
            'if_closed = "before" or "after" to take the nearest planned date, '
            'or if_closed = "skip"'
        )
