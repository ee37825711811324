"""Measures for how long a job has printed nothing.

The clock alone would wrong a job that could not print: one whose machine was paused, that Slurm
suspended, or whose keeper was stuck on the log's disk while the pipe stood full. So the only time
that counts is that in which the keeper was listening. It listens in short turns, and a turn counts
for no more than it was meant to last, however late the keeper wakes from it.
"""

from __future__ import annotations

import math

_TURNS = 10  # to a limit, at the least
_LONGEST_TURN = 10.0


class Silence:
    """`limit` is in seconds."""

    def __init__(self, limit: float | None) -> None:
        self._limit = limit or math.inf
        self._lasted = 0.0

    @property
    def is_past_limit(self) -> bool:
        return self._lasted >= self._limit

    def patience(self) -> float:
        """The seconds that the next turn may last."""
        if self._limit == math.inf or self.is_past_limit:
            return math.inf
        return min(self._limit - self._lasted, self._limit / _TURNS, _LONGEST_TURN)

    def go_on(self, meant: float, took: float) -> None:
        """Count a turn in which nothing came."""
        self._lasted += min(meant, took)

    def end(self) -> None:
        self._lasted = 0.0
