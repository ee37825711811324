"""Measures the memory of a job's processes together, with neither root nor cgroups.

Linux gives two figures for a process. Its *resident* size costs next to nothing to read, but has a
shared page once for each who shares it, so that a server with ten forks would seem ten times its
size. Its *proportional* size divides each page among them, and adds up truly. But for that the
kernel must walk all of its pages, which takes milliseconds for each gigabyte.

So each *look* reads only the cheap figures. They give a bound: since it was last *weighed* by the
costly ones, a process can have grown only by what became resident, and by a page for each fault,
which is how a fork copies a shared page. The job is weighed again only if that bound is past its
limit, or well past its peak.

Looks come often while a job is young or is heading for its limit, and rarely otherwise. If none
of its processes has run since the last look, nothing can have grown, and nothing is read.
"""

from __future__ import annotations

import time
from typing import Callable, NamedTuple

from engine.executors.agent import processes
from engine.executors.agent.processes import PAGE, Sample

_FIRST_PAUSE = 0.25
_SHORTEST_PAUSE = 0.1
_LONGEST_PAUSE = 15.0
_LONGEST_PAUSE_UNDER_A_LIMIT = 5.0
# The share of a core that looks may take, however large the job is.
_MOST_CPU = 0.005
_MOST_CPU_UNDER_A_LIMIT = 0.05
_PAUSE_PER_AGE = 2
# The peak is not worth a weighing for less than a tenth more, and these bytes.
_PEAK_FACTOR = 1.1
_PEAK_MARGIN = 8 * 2**20
_UNSEEN = Sample(resident=0, faults=0, cpu_seconds=0.0)


class _Weight(NamedTuple):
    """Proportional sizes, in bytes."""

    total: int
    held: int  # less the pages of mapped files, which the kernel can drop at any time


class MemoryGauge:
    """Call `step` after `patience()` at the latest.

    `find_roots` returns the processes at the top of the job's tree. `limit` is in bytes.
    """

    def __init__(self, find_roots: Callable[[], list[int]], limit: int | None) -> None:
        self.peak = 0  # of all looks so far
        self.is_past_limit = False
        self._find_roots = find_roots
        self._limit = limit
        self._weight = _Weight(0, 0)
        self._when_weighed: dict[int, Sample] = {}  # by pid
        self._pids: list[int] = []  # at the last look
        self._clocks: dict[int, int | None] = {}  # by pid, just before it
        self._was_past_limit = False
        self._last_bound = 0
        self._began = time.monotonic()
        self._last_look = self._began
        self._next_look = self._began + _FIRST_PAUSE

    def patience(self) -> float:
        return max(0.0, self._next_look - time.monotonic())

    def step(self) -> None:
        now = time.monotonic()
        if now < self._next_look:
            return
        cpu_before = time.process_time()
        bound = self._last_bound
        if self._has_run() or self._was_past_limit:
            bound = self._look()
        pause = self._pause(now, bound, cost=time.process_time() - cpu_before)

        # Only two looks in a row count. Between `vfork` and `exec`, two processes show one memory.
        seems_past_limit = self._limit is not None and bound > self._limit
        self.is_past_limit = seems_past_limit and self._was_past_limit
        if seems_past_limit and not self._was_past_limit:
            pause = _SHORTEST_PAUSE
        self._was_past_limit = seems_past_limit

        self._last_bound = bound
        self._last_look = now
        self._next_look = time.monotonic() + pause

    def _has_run(self) -> bool:
        """Whether any process may have run, begun or ended since this was last asked."""
        earlier = self._clocks
        self._clocks = {pid: processes.cpu_clock(pid) for pid in self._pids}
        return self._clocks != earlier or not self._pids or None in self._clocks.values()

    def _look(self) -> int:
        """Bring the peak up to date, and return the most that the job can hold now."""
        samples = processes.sample_trees(self._find_roots())
        self._pids = list(samples)
        resident = 0
        growth = 0
        for pid, sample in samples.items():
            earlier = self._when_weighed.get(pid, _UNSEEN)
            resident += sample.resident
            growth += max(0, sample.resident - earlier.resident)
            growth += max(0, sample.faults - earlier.faults) * PAGE
            self.peak = max(self.peak, sample.resident)

        most_held = min(resident, self._weight.held + growth)
        may_be_past_limit = self._limit is not None and most_held > self._limit
        most_in_all = min(resident, self._weight.total + growth)
        may_be_peak = most_in_all > self.peak * _PEAK_FACTOR + _PEAK_MARGIN
        if not may_be_past_limit and not may_be_peak:
            return most_held
        self._weight = _weigh(samples)
        self._when_weighed = samples
        self.peak = max(self.peak, self._weight.total)
        return self._weight.held

    def _pause(self, now: float, bound: int, cost: float) -> float:
        by_age = (now - self._began) * _PAUSE_PER_AGE
        if self._limit is None:
            return max(min(by_age, _LONGEST_PAUSE), cost / _MOST_CPU)
        pause = min(by_age, _LONGEST_PAUSE_UNDER_A_LIMIT)
        bytes_a_second = (bound - self._last_bound) / (now - self._last_look)
        if bytes_a_second > 0:
            until_limit = (self._limit - bound) / bytes_a_second
            pause = min(pause, until_limit / 2)
        return max(pause, _SHORTEST_PAUSE, cost / _MOST_CPU_UNDER_A_LIMIT)


def _weigh(samples: dict[int, Sample]) -> _Weight:
    """Where in doubt this gives too little, since too much could stop a job wrongly.

    A process that ends meanwhile leaves its share to others, which are then read with it. So each
    is read twice, and the lesser counts. Of those that may not be read, as after `sudo`, it is not
    known what they share, and only the largest counts.
    """
    first_readings = {pid: _weight_of(pid) for pid in samples}
    total = 0
    held = 0
    largest_unread = 0
    for pid, first in first_readings.items():
        second = _weight_of(pid)
        if first and second:
            total += min(first.total, second.total)
            held += min(first.held, second.held)
        else:
            largest_unread = max(largest_unread, processes.anonymous_memory(pid))
    return _Weight(total + largest_unread, held + largest_unread)


def _weight_of(pid: int) -> _Weight | None:
    sizes = processes.memory_sizes(pid)
    if "Pss" not in sizes:
        return None
    if "Pss_File" in sizes:
        return _Weight(sizes["Pss"], held=sizes["Pss"] - sizes["Pss_File"])
    return _Weight(sizes["Pss"], held=min(sizes["Pss"], sizes["Anonymous"]))  # before Linux 5.3
