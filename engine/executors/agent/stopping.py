"""Stops a job's processes at a kill, a timeout or another of its limits.

All of them get TERM. After the grace they get KILL, again and again until none is left, since one
may fork meanwhile. They are found one by one: `killpg` would miss whatever has called `setsid`.

A process of another user takes no signal, and one that waits on a dead disk does not die. The
attempt cannot end while they live, so the stopper says which process it is waiting for.
"""

from __future__ import annotations

import signal
import time
from typing import Callable

from engine.executors.agent import processes
from engine.executors.agent.request import Result

_BETWEEN_KILLS = 0.01
_BETWEEN_LOOKS = 0.5  # during the grace, and once it is stuck
_TIME_TO_DIE = 2.0  # after KILL
_LONGEST_WAIT = 3600.0  # `poll` takes no timeout of any size


class Stopper:
    """Call `step` whenever something has happened, and after `patience()` at the latest.

    `find` returns the job's processes. `deadline` is its timeout, on the monotonic clock.
    """

    def __init__(self, find: Callable[[], list[int]], deadline: float | None, grace: float) -> None:
        self.outcome: Result = {}  # why it stops the job, once it has begun to
        self.stuck = ""  # why the job is still there
        self._find = find
        self._grace = grace
        self._next_step = deadline
        self._grace_ends = 0.0

    @property
    def has_begun(self) -> bool:
        return bool(self.outcome)

    def patience(self) -> float:
        """The seconds for which there is nothing to do, unless a kill comes."""
        if self._next_step is None:
            return _LONGEST_WAIT
        return min(_LONGEST_WAIT, max(0, self._next_step - time.monotonic()))

    def step(self, kill_asked: bool, runaway: str = "") -> None:
        """`runaway` names the limit that the job has passed, if it has."""
        now = time.monotonic()
        is_due = self._next_step is not None and now >= self._next_step
        if self.has_begun:
            if is_due:
                self._go_on(now)
        elif kill_asked:
            self._begin(now, {"killed": True})
        elif is_due:
            self._begin(now, {"timed_out": True})
        elif runaway:
            self._begin(now, {"runaway": runaway})

    def _begin(self, now: float, outcome: Result) -> None:
        self.outcome = outcome
        processes.send(self._find(), signal.SIGTERM, signal.SIGCONT)
        self._grace_ends = now + self._grace
        self._next_step = min(self._grace_ends, now + _BETWEEN_LOOKS)

    def _go_on(self, now: float) -> None:
        pids = self._find()
        if now < self._grace_ends:
            self._next_step = min(self._grace_ends, now + _BETWEEN_LOOKS)
        else:
            processes.send(pids, signal.SIGKILL)
            self._next_step = now + (_BETWEEN_LOOKS if self.stuck else _BETWEEN_KILLS)
        self.stuck = _why_stuck(pids, should_be_dead=now > self._grace_ends + _TIME_TO_DIE)


def _why_stuck(pids: list[int], should_be_dead: bool) -> str:
    alive = [pid for pid in pids if processes.start_time(pid)]
    refusing = [pid for pid in alive if processes.refuses_signals(pid)]
    if refusing:
        return f"cannot stop {processes.describe(refusing[-1])}: not permitted"
    if alive and should_be_dead:
        return f"cannot stop {processes.describe(alive[-1])}: it outlives SIGKILL"
    return ""
