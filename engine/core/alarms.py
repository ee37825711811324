"""Keeps one time for each of many names, and gives the names as their times come."""

import heapq
from collections.abc import Iterator
from math import inf


class Alarms:
    """No call costs more for the number of names, so thousands of jobnets may each have one."""

    def __init__(self) -> None:
        self._times: dict[str, float] = {}
        self._heap: list[tuple[float, str]] = []  # also has times that are no longer set

    def next_time(self) -> float | None:
        """It may be that of an alarm that has been moved. To wake for nothing does no harm."""
        return self._heap[0][0] if self._heap else None

    def set(self, name: str, time: float) -> None:
        if self._times.get(name) != time:
            self._times[name] = time
            heapq.heappush(self._heap, (time, name))

    def set_no_later(self, name: str, time: float) -> None:
        if time < self._times.get(name, inf):
            self.set(name, time)

    def cancel(self, name: str) -> None:
        self._times.pop(name, None)

    def take_due(self, until: float) -> Iterator[str]:
        """The earliest first. One that is set meanwhile is given too, if it is due."""
        while self._heap and self._heap[0][0] <= until:
            time, name = heapq.heappop(self._heap)
            if self._times.get(name) == time:
                del self._times[name]
                yield name
