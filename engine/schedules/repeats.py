"""Finds the next start of a `repeat` rule.

Such a rule has a *window* on each of its dates: the span of `between`, or else the whole business
day. A run that starts in a window works for that window's date, also after midnight.
"""

from msgspec.structs import replace

from engine.model.durations import DAY
from engine.model.timing import PlannedStart, Repeat, Timing
from engine.schedules.clock import instant_of, local
from engine.schedules.plan import starts_after


def first_start(timing: Timing, rule: Repeat, earliest: float) -> PlannedStart | None:
    """The first moment from `earliest` on that lies in one of the rule's windows."""
    openings = replace(timing, schedules=(rule.opening,))
    for opening in starts_after(openings, earliest - 2 * DAY):
        opening_day = local(opening.time, timing.timezone).date()
        if earliest < instant_of(opening_day, rule.closing, timing.timezone):
            return replace(opening, time=max(opening.time, earliest), listed=False, polling=True)
    return None


def is_open(timing: Timing, start: PlannedStart, now: float) -> bool:
    """Whether a window of this start's date and parameters is open."""
    rules = (rule for rule in timing.repeats if rule.opening.params == start.params)
    firsts = (first_start(timing, rule, now) for rule in rules)
    return any(first and first.time == now and first.date == start.date for first in firsts)
