"""Converts a period, which says at what times of a day something starts, or may run."""

from typing import NamedTuple

from engine.importers.conversion import Table, one_or_many
from engine.importers.sos.elements import Element
from engine.model.durations import DAY, HOUR, MINUTE

_MAX_TIMES_LISTED = 2880  # one every 30 s
_FEW_TIMES = 6  # which read better as a list than as a cron rule
_START_ATTRIBUTES = ("single_start", "absolute_repeat", "repeat")
_IF_CLOSED = {
    "suppress": "skip",
    "ignore_holiday": "run",
    "previous_non_holiday": "before",
    "next_non_holiday": "after",
}


class Period(NamedTuple):
    element: Element
    times: Table  # a schedule's keys; or none, if this is only a window in which a job may run
    if_closed: str
    is_whole_day: bool = False


def read_period(element: Element, outer: Element | None = None) -> Period:
    """Read a `period`, or the same attributes of a `run_time`, which are its periods' defaults."""
    element.pass_over("let_run")  # It matters only to jobs that are written in Java or JavaScript.
    if_closed = "skip"
    starts = element
    if outer is not None:
        if_closed = outer.choice("when_holiday", _IF_CLOSED, if_closed)
        if not any(map(element.text, _START_ATTRIBUTES)):
            starts = outer
    if_closed = element.choice("when_holiday", _IF_CLOSED, if_closed)
    if starts.text("single_start"):
        element.pass_over("begin", "end")
        return single_start(element, starts.time_of_day("single_start"), if_closed)

    begin = element.time_of_day("begin")
    end = element.time_of_day("end", default=DAY)
    if not begin < end <= DAY:
        raise element.refusal("a period must begin before its end, and end by 24:00")
    if outer is not None:
        _refuse_inherited_bounds(element, outer)
    is_whole_day = end - begin == DAY
    times: Table = {}
    if step := starts.seconds("absolute_repeat"):
        times = _fixed_times(element, range(begin, end, step))
    elif pause := starts.seconds("repeat"):
        times = {"repeat": exact_duration(pause)}
        if not is_whole_day:
            times["between"] = [clock(begin), clock(end % DAY)]
    return Period(element, times, if_closed, is_whole_day)


def single_start(element: Element, seconds: int, if_closed: str) -> Period:
    if seconds > DAY:
        raise element.refusal("a start cannot be later than 24:00")
    return Period(element, {"at": clock(seconds)}, if_closed)


def _refuse_inherited_bounds(element: Element, outer: Element) -> None:
    """Releases of JobScheduler differ on whether a period takes these from its `run_time`."""
    for bound, usual in (("begin", 0), ("end", DAY)):
        if not element.text(bound) and outer.time_of_day(bound, default=usual) != usual:
            raise element.refusal(f"write this period's own {bound}, as <{outer.tag}> has one")


def _fixed_times(element: Element, times: range) -> Table:
    if len(times) > _FEW_TIMES and not times.start % MINUTE and not times.step % MINUTE:
        hours = sorted({time // HOUR for time in times})
        minutes = sorted({time % HOUR // MINUTE for time in times})
        if len(hours) * len(minutes) == len(times):
            return {"cron": f"{_cron_field(minutes, 60)} {_cron_field(hours, 24)} * * *"}
    if len(times) > _MAX_TIMES_LISTED:
        raise element.refusal(f"it has more than {_MAX_TIMES_LISTED:,} starts a day; see `repeat`")
    return {"at": one_or_many([clock(time) for time in times])}


def _cron_field(values: list[int], limit: int) -> str:
    """Write sorted numbers as briefly as cron can."""
    if len(values) == 1:
        return str(values[0])
    first, second, *_ = values
    step = second - first
    if values != list(range(first, values[-1] + 1, step)):
        return ",".join(map(str, values))
    span = f"{first}-{values[-1]}"
    if values == list(range(0, limit, step)):
        span = "*"
    return span if step == 1 else f"{span}/{step}"


def clock(seconds: int) -> str:
    text = f"{seconds // HOUR:02}:{seconds % HOUR // MINUTE:02}:{seconds % MINUTE:02}"
    return text.removesuffix(":00")


def exact_duration(seconds: int) -> str:
    """Write a duration in the largest unit that loses nothing."""
    for letter, length in (("h", HOUR), ("m", MINUTE)):
        if seconds and not seconds % length:
            return f"{seconds // length}{letter}"
    return f"{seconds}s"
