"""Collects a job's processes as they end, and adds up what they have used.

With an ended child the kernel gives its CPU time and its largest size, each with those of the
children that it has collected itself. The keeper is a subreaper, so in the end all of a job's
processes are counted here, and none of an earlier job's.
"""

from __future__ import annotations

import os
import resource

from engine.executors.agent import processes
from engine.executors.agent.request import Result

_KILOBYTE = 1024
_COUNTING_ERROR = 2**20  # of the kernel's sizes, which it adds up from each CPU only now and then


class Children:
    """The children of this keeper, during one job."""

    def __init__(self) -> None:
        self.any_left = True
        self._cpu_seconds = 0.0
        self._largest = 0  # in bytes
        self._faults = 0

    def reap(self) -> dict[int, int]:
        """Return the wait status of each that has ended since the last call, by its pid."""
        statuses: dict[int, int] = {}
        while True:
            try:
                pid, status, used = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                self.any_left = False
                return statuses
            if not pid:
                return statuses
            statuses[pid] = status
            self._cpu_seconds += used.ru_utime + used.ru_stime
            self._largest = max(self._largest, used.ru_maxrss * _KILOBYTE)
            self._faults += used.ru_minflt + used.ru_majflt

    def usage(self, peak_seen: int) -> Result:
        """What the job has used by its end. `peak_seen` is 0 if it ended before the first look."""
        cpu_seconds = self._cpu_seconds
        if self.any_left:
            daemons = processes.sample_trees(own_children())
            cpu_seconds += sum(daemon.cpu_seconds for daemon in daemons.values())
        return {"cpu_seconds": round(cpu_seconds, 6), "peak_memory": self._peak(peak_seen)}

    def _peak(self, peak_seen: int) -> int:
        """Until its `exec` a job has its keeper's memory, and the kernel counts that as its own.

        So the largest size tells of the job only if it is above the keeper's. Of a smaller job that
        was never looked at, all that is known is how many pages it has touched.
        """
        keepers_size = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _KILOBYTE
        if self._largest > keepers_size + _COUNTING_ERROR:
            return max(self._largest, peak_seen)
        return peak_seen or min(self._largest, self._faults * processes.PAGE)


def own_children() -> list[int]:
    return processes.children_of_main_thread(os.getpid())
