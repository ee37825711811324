"""A row of the benchmarks' table, and the ways to measure time, CPU and memory."""

import ctypes
import os
import time
from pathlib import Path
from typing import NamedTuple


class Figure(NamedTuple):
    work: str
    measured: str


def timed(work):
    """Call `work`, and return the seconds that it took."""
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def settle():
    """Wait until the files that an earlier run has removed no longer slow the making of others.

    An ext4 without a journal passes over each such inode until five seconds after a sync.
    """
    os.sync()
    time.sleep(5)


def _stat_field(pid, number):
    """Return a field of /proc/PID/stat by its number in proc(5). The second may hold spaces."""
    _, _, from_third = Path(f"/proc/{pid}/stat").read_text().rpartition(")")
    return int(from_third.split()[number - 3])


def parent_of(pid):
    return _stat_field(pid, 4)


def cpu_seconds(pid):
    """Of all its threads. /proc/PID/stat has only ticks, too coarse for a small piece of work."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


def cpu_percent(pid, seconds):
    """Wait so long, and return the share of one core that the process used meanwhile."""
    before = cpu_seconds(pid)
    time.sleep(seconds)
    return 100 * (cpu_seconds(pid) - before) / seconds


def megabytes(pid, field="Rss"):
    """Return a process's memory. "Pss" divides shared pages among those who share them."""
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]
