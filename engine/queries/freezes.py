"""Tells what the freezes, in force or planned, will do to a start that is still to come."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

from engine.core.triggers import outages, skipping
from engine.model.durations import DAY
from engine.model.reasons import NO_REASON, Because, Reason
from engine.model.state import EngineState


class Window(NamedTuple):
    """A time in which no job starts."""

    start: float
    end: float  # infinite for a freeze that only `thaw` ends


class Freezes:
    def __init__(self, engine: EngineState, now: float) -> None:
        self._windows: list[Window] = []
        for freeze in outages.freezes(engine, now):
            end = inf if freeze.until is None else freeze.until
            if self._windows and freeze.start <= self._windows[-1].end:
                earlier = self._windows[-1]
                self._windows[-1] = Window(earlier.start, max(earlier.end, end))
            else:
                self._windows.append(Window(freeze.start, end))

    def end_of_one_at(self, time: float) -> float | None:
        """When jobs start again, if there is a freeze at that time, and it has an end."""
        window = self._next(time)
        if window is None or window.start > time or window.end == inf:
            return None
        return window.end

    def effect_on(
        self, time: float, timezone: str, startup_window: float | None, usual: Callable[[], float]
    ) -> Reason:
        """`usual` gives how long the work takes. It is dear, so only a near freeze asks for it."""
        window = self._next(time)
        if window is None or window.start > time + DAY:
            return NO_REASON
        end = "`jobnet thaw`"
        if window.end != inf:
            end = outages.moment(window.end, timezone)
        thaw = self.end_of_one_at(time)
        if thaw is not None and skipping.missed_window(startup_window, time, thaw):
            return Because.FROZEN_PAST_WINDOW()
        if window.start <= time:
            return Because.DELAYED_BY_FREEZE(time=end)
        if window.start < time + usual():
            return Because.RUNS_INTO_FREEZE(time=end)
        return NO_REASON

    def _next(self, time: float) -> Window | None:
        return next((window for window in self._windows if time < window.end), None)
