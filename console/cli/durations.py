"""Makes statistics of how long runs took: the median, the 95th percentile, a trend and a sparkline.

Only runs that ended well count, since one that failed may have stopped at once, or hung. All of it
rests on medians, so that one odd night moves nothing.
"""

import math
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from engine.api.past_views import Runs

_FEWEST_FOR_A_TREND = 4
_RECENT = 10
_NOISES = 2  # a change must be so many times the usual difference between neighbouring runs,
_LEAST_SHARE = 0.1  # and this share of the earlier median,
_LEAST_SECONDS = 0.1  # and more than a busy machine adds to a launch
_SHORTEST_BASIS = 0.001
_SPARKS = 20
_LEVELS = "▁▂▃▄▅▆▇█"
_ASCII_LEVELS = "_.-=+*#@"


class Statistics(NamedTuple):
    name: str
    runs: int
    failures: int
    median: float
    p95: float
    trend: float | None
    durations: list[float]  # those that count, oldest first


def statistics_of(runs: Runs) -> Statistics:
    """If no run has ended well, the median and the percentile are of those that have not."""
    unsuccessful = set(runs.unsuccessful)
    good = [took for position, took in enumerate(runs.took) if position not in unsuccessful]
    durations = good or runs.took
    ordered = sorted(durations)
    return Statistics(
        name=runs.name,
        runs=len(runs.took),
        failures=runs.failures,
        median=median(ordered),
        p95=ordered[math.ceil(0.95 * len(ordered)) - 1],
        trend=trend_of(good),
        durations=durations,
    )


def trend_of(durations: list[float]) -> float | None:
    """By what share the recent runs are slower than the earlier; None if there are too few.

    Noise is measured between neighbouring runs, where a step or a slow drift hardly adds to it.
    """
    if len(durations) < _FEWEST_FOR_A_TREND:
        return None
    count = min(_RECENT, len(durations) // 2)
    earlier = median(durations[:-count])
    change = median(durations[-count:]) - earlier
    noise = median([abs(later - former) for former, later in pairwise(durations)])
    if abs(change) <= max(_NOISES * noise, _LEAST_SHARE * earlier, _LEAST_SECONDS):
        return 0.0
    return round(change / max(earlier, _SHORTEST_BASIS), 3)


def sparkline(durations: list[float], ascii_only: bool) -> str:
    """Its scale begins at zero, so that what is steady looks so."""
    levels = _ASCII_LEVELS if ascii_only else _LEVELS
    count = min(_SPARKS, len(durations))
    edges = [len(durations) * spark // count for spark in range(count + 1)]
    medians = [median(durations[first:end]) for first, end in pairwise(edges)]
    highest = max(*medians, _LEAST_SECONDS)
    return "".join(levels[round(value / highest * (len(levels) - 1))] for value in medians)
