"""Moves on the date of a start condition that is always watching, and whose events name the date.

With a schedule, each period has its own monitoring generation, and so its own date. Without one,
a single generation monitors for good, and `in/${JOBNET_DATE}.csv` would stay its first day's file.

It moves by one date at a time, and each has its look. So the files of an outage are all found.
"""

from datetime import date, timedelta
from functools import lru_cache

from engine.core.flow.flow import Flow
from engine.core.flow.graph import Graph
from engine.model.codec import encode
from engine.model.limits import MAX_MISSED_DATES
from engine.model.problems import ProblemKind, Topic
from engine.model.reasons import Because
from engine.model.variables import names_in
from engine.schedules.clock import business_date, instant_of

_DATE_VARIABLES = {"JOBNET_DATE", "JOBNET_NOMINAL_DATE"}
_ONE_DAY = timedelta(days=1)


def follows_the_date(monitor: Flow) -> bool:
    return not monitor.generation.scheduled and names_the_date(monitor.graph)


@lru_cache(maxsize=128)
def names_the_date(graph: Graph) -> bool:
    return not _DATE_VARIABLES.isdisjoint(names_in(encode(graph.jobnet.start)))


def end_of_date(monitor: Flow) -> float:
    timing = monitor.graph.jobnet.timing
    next_date = monitor.generation.date + _ONE_DAY
    return instant_of(next_date, timing.calendar.base_time, timing.timezone)


def is_ahead_of_clock(monitor: Flow) -> bool:
    today = business_date(monitor.world.now, monitor.graph.jobnet.timing)
    return today < monitor.generation.date


def note_missed_period(skipped: Flow, watched: set[date]) -> None:
    """A later period makes up for a missed one, but not if its events name another date."""
    day = skipped.generation.date
    if day not in watched and names_the_date(skipped.graph):
        reason = Because.DATES_NOT_MONITORED(dates=str(day))
        skipped.open_problem(ProblemKind.GAP, Topic.GAP, reason)


def move_on(monitor: Flow) -> None:
    """After a long outage, or a wrong clock, it goes straight to today."""
    generation = monitor.edit_generation()
    today = business_date(monitor.world.now, monitor.graph.jobnet.timing)
    next_date = min(generation.date + _ONE_DAY, today)
    if (today - next_date).days > MAX_MISSED_DATES:
        reason = Because.DATES_NOT_MONITORED(dates=f"{next_date} to {today - _ONE_DAY}")
        monitor.open_problem(ProblemKind.GAP, Topic.GAP, reason, anew=True)
        next_date = today
    generation.date = generation.nominal_date = next_date
