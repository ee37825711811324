"""When a jobnet's schedules start it.

A schedule picks nominal dates. Each is moved off a closed day and then by its offset, which gives
the business date; the times of day are then taken on that date. Both moves keep dates in order.
"""

import heapq
from collections.abc import Iterator
from datetime import date, datetime
from itertools import groupby, takewhile

from engine.model.durations import DAY, Clock
from engine.model.timing import PlannedStart, Schedule, Timing
from engine.schedules.clock import business_date, instant_of, zone
from engine.schedules.days import ONE_DAY, BusinessDays, business_days

_HORIZON = 29 * 366 * ONE_DAY  # weekdays and leap days repeat every 28 years


def starts_after(timing: Timing, instant: float) -> Iterator[PlannedStart]:
    """In order, strictly after the instant. Starts with the same time and parameters are one."""
    streams = [stream for schedule in timing.schedules for stream in _streams(timing, schedule, instant)]
    for _, together in groupby(heapq.merge(*streams, key=_time), key=_time):
        distinct: dict[frozenset[tuple[str, str]], PlannedStart] = {}
        for start in together:
            key = frozenset(start.params.items())
            if key not in distinct or (distinct[key].moved and not start.moved):
                distinct[key] = start
        yield from distinct.values()


def starts_between(timing: Timing, first: date, last: date) -> Iterator[PlannedStart]:
    """Those whose business date lies in the range."""
    begin, end = instant_of(first, Clock(0), timing.timezone), instant_of(last, Clock(0), timing.timezone)
    near = takewhile(lambda start: start.time < end + 3 * DAY, starts_after(timing, begin - 1))
    return (start for start in near if first <= start.date <= last)


def _time(start: PlannedStart) -> float:
    return start.time


def _streams(timing: Timing, schedule: Schedule, after: float) -> list[Iterator[PlannedStart]]:
    if not schedule.cron:
        return [_at(timing, schedule, clock, after) for clock in schedule.at]
    moves = schedule.offset or schedule.if_closed in ("before", "after")
    return [_moved_cron(timing, schedule, after) if moves else _cron(timing, schedule, after)]


def _at(timing: Timing, schedule: Schedule, clock: Clock, after: float) -> Iterator[PlannedStart]:
    if clock.seconds < timing.calendar.base_time.seconds:  # that business day has not begun yet
        clock = Clock(clock.seconds + DAY)
    for nominal, day, moved in _dates(timing, schedule, after):
        if (time := instant_of(day, clock, timing.timezone)) > after:
            yield PlannedStart(time, day, nominal, schedule.params, moved)


def _cron(timing: Timing, schedule: Schedule, after: float) -> Iterator[PlannedStart]:
    days = business_days(timing.calendar)
    if schedule.first:
        after = max(after, _day_start(timing, schedule.first) - 1)
    last_hit = business_date(after, timing)
    while True:
        for time in _firings(schedule.cron, timing.timezone, after):
            day = business_date(time, timing)
            if day > (schedule.until or date.max) or day > last_hit + _HORIZON:
                return
            if not _is_nominal(schedule, days, day) or (schedule.if_closed == "skip" and days.why_closed(day)):
                after = max(time, _day_start(timing, day + ONE_DAY) - 1)
                break
            last_hit = day
            yield PlannedStart(time, day, day, schedule.params)
        else:
            return


def _moved_cron(timing: Timing, schedule: Schedule, after: float) -> Iterator[PlannedStart]:
    times_of_day = " ".join([*schedule.cron.split()[:2], "* * *"])
    latest = after
    for nominal, day, moved in _dates(timing, schedule, after):
        day_end = _day_start(timing, day + ONE_DAY)
        for time in _firings(times_of_day, timing.timezone, max(latest, _day_start(timing, day) - 1)):
            if time >= day_end:
                break
            latest = time
            yield PlannedStart(time, day, nominal, schedule.params, moved)


def _firings(cron: str, timezone: str, after: float) -> Iterator[float]:
    # Imported here to keep them out of the commands that only talk to an engine.
    from cronsim import CronSim
    from tzlocal import get_localzone

    for moment in CronSim(cron, datetime.fromtimestamp(after, zone(timezone) or get_localzone())):
        if (time := moment.timestamp()) > after:  # from within a repeated hour it may look back
            after = time
            yield time


def _day_start(timing: Timing, day: date) -> float:
    return instant_of(day, timing.calendar.base_time, timing.timezone)


def _dates(timing: Timing, schedule: Schedule, after: float) -> Iterator[tuple[date, date, str]]:
    """Nominal date, business date and why they differ, from early enough to miss no later start."""
    days = business_days(timing.calendar)
    nominal = business_date(after, timing) - 2 * ONE_DAY
    if schedule.offset > 0:
        nominal = days.offset(nominal, -schedule.offset - 1) or nominal
    if schedule.if_closed == "after":
        nominal = days.nearest_open(nominal, -1, schedule.max_shift) or nominal - schedule.max_shift * ONE_DAY
    last_hit = nominal = max(nominal, schedule.first or date.min)
    until = schedule.until or date(9000, 1, 1)
    if schedule.days and all(rule.on for rule in schedule.days):
        last_hit = until = min(until, max(rule.on for rule in schedule.days if rule.on))
    previous = None
    while nominal <= until and nominal - _HORIZON <= last_hit:
        if _is_nominal(schedule, days, nominal) and _cron_fires_on(timing, schedule, nominal):
            day, moved = _move(schedule, days, nominal)
            # Of dates that land together, one that did not have to move is the truer nominal date.
            yields_to_own = day != nominal and not schedule.offset and _is_own(timing, schedule, days, day)
            if day and day != previous and not yields_to_own:
                previous, last_hit = day, max(last_hit, nominal)
                yield nominal, day, moved
        nominal += ONE_DAY


def _is_own(timing: Timing, schedule: Schedule, days: BusinessDays, day: date | None) -> bool:
    if day is None or not (schedule.first or date.min) <= day <= (schedule.until or date.max):
        return False
    return _is_nominal(schedule, days, day) and _cron_fires_on(timing, schedule, day)


def _cron_fires_on(timing: Timing, schedule: Schedule, day: date) -> bool:
    if not schedule.cron:
        return True
    first = next(_firings(schedule.cron, timing.timezone, _day_start(timing, day) - 1), None)
    return first is not None and business_date(first, timing) == day


def _is_nominal(schedule: Schedule, days: BusinessDays, day: date) -> bool:
    if schedule.months and day.month not in schedule.months:
        return False
    if schedule.every and schedule.first:
        (count, unit), first = schedule.every, schedule.first
        elapsed = {
            "d": (day - first).days,
            "w": (day - first).days // 7,
            "m": (day.year - first.year) * 12 + day.month - first.month,
            "y": day.year - first.year,
        }
        if elapsed[unit] % count:
            return False
    return not schedule.days or any(days.picks(rule, day) for rule in schedule.days)


def _move(schedule: Schedule, days: BusinessDays, nominal: date) -> tuple[date | None, str]:
    day: date | None = nominal
    reasons = []
    if schedule.if_closed != "run" and (closed := days.why_closed(nominal)):
        if schedule.if_closed == "skip":
            return None, ""
        day = days.nearest_open(nominal, 1 if schedule.if_closed == "after" else -1, schedule.max_shift)
        reasons.append(f"{nominal:%m-%d} is closed ({closed})")
    if day and schedule.offset:
        count, way = abs(schedule.offset), "after" if schedule.offset > 0 else "before"
        reasons.append(f"{count} open day{'s' * (count > 1)} {way} {day:%m-%d}")
        day = days.offset(day, schedule.offset)
    return day, "; ".join(reasons)
