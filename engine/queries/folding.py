"""Folds the starts of a frequent jobnet, so that a poller does not bury the rest of a plan."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from statistics import median_low

from msgspec.structs import replace

from engine.api.views import Fold, PlanRow
from engine.model.durations import DAY

_FREQUENT = 12  # times in a day


def fold_all(rows: list[PlanRow]) -> list[PlanRow]:
    """Give one row for all starts of one jobnet, and one more for each change that some have."""
    if not _is_frequent(rows):
        return rows
    by_change: defaultdict[str, list[PlanRow]] = defaultdict(list)
    for row in rows:
        by_change[row.change].append(row)
    return [_as_one(alike) for alike in by_change.values()]


def fold_endless(rows: Iterator[PlanRow]) -> Iterator[PlanRow]:
    """Of a plan with no end, a frequent jobnet shows only its next start, and its interval."""
    sample: list[PlanRow] = []
    for row in islice(rows, _FREQUENT):
        sample.append(row)
        if row.time - sample[0].time >= DAY:
            break
    if _is_frequent(sample):
        return iter([replace(sample[0], fold=Fold(interval=_interval(sample)))])
    return chain(sample, rows)


def _times(rows: list[PlanRow]) -> list[float]:
    """Starts that differ only in their parameters share one time."""
    return sorted({row.time for row in rows})


def _is_frequent(rows: list[PlanRow]) -> bool:
    times = _times(rows)
    spans = zip(times, times[_FREQUENT - 1 :], strict=False)
    return any(last - first < DAY for first, last in spans)


def _interval(rows: list[PlanRow]) -> float:
    return median_low(later - earlier for earlier, later in pairwise(_times(rows)))


def _as_one(rows: list[PlanRow]) -> PlanRow:
    first = rows[0]
    if len(rows) == 1:
        return first
    fold = Fold(count=len(rows), last=rows[-1].time)
    if fold.last != first.time:
        fold.interval = _interval(rows)
    has_one_set_of_params = all(row.params == first.params for row in rows)
    return replace(first, fold=fold, moved="", params=first.params if has_one_set_of_params else {})
