"""Maps a span of time onto a number of columns, and draws the axis above a timeline."""

from datetime import timedelta
from typing import NamedTuple

from rich.text import Text

from console.tui.theme import Theme
from console.tui.widgets.canvas import clamp, styled
from engine.model.durations import DAY, HOUR, MINUTE
from engine.schedules.clock import local

_ROUND_STEPS = (
    *(1, 2, 5, 10, 15, 30),
    *(minutes * MINUTE for minutes in (1, 2, 5, 10, 15, 30)),
    *(hours * HOUR for hours in (1, 2, 3, 6, 12)),
    *(days * DAY for days in (1, 7)),
)
# The columns from one label to the next.
_MIN_SPACING = 8
_MIN_SPACING_WITH_SECONDS = 10
_NOW = "now"
_LONGEST_WITHOUT_DATES = 2 * DAY


class TimeAxis(NamedTuple):
    start: float
    end: float  # after `start`
    width: int

    def column(self, instant: float) -> int:
        share = (instant - self.start) / (self.end - self.start)
        return clamp(round(share * self.width), 0, self.width)

    def draw(self, timezone: str, now: float | None, theme: Theme) -> Text:
        """The labels of round times. If `now` is given it is labelled too, and they make way."""
        if now is None:
            return styled(self._labels(timezone, now_column=None), theme.dim)
        column = min(self.column(now), self.width - len(_NOW))
        labels = self._labels(timezone, column)
        before = labels[:column].ljust(column)
        after = labels[column + len(_NOW) :]
        return Text.assemble((before, theme.dim), (_NOW, theme.key), (after, theme.dim))

    def _labels(self, timezone: str, now_column: int | None) -> str:
        step = self._step()
        time_format = _time_format(step)
        labels = ""
        for tick in self._ticks(step, timezone):
            label = f"{local(tick, timezone):{time_format}}"
            column = self.column(tick)
            fits = len(labels) <= column <= self.width - len(label)
            touches_now = now_column in range(column - len(_NOW), column + len(label) + 1)
            if fits and not touches_now:
                labels = labels.ljust(column) + label + " "
        return labels

    def _step(self) -> float:
        """The shortest round time between labels that leaves them room."""
        duration = self.end - self.start
        for step in _ROUND_STEPS:
            needed = _MIN_SPACING_WITH_SECONDS if step < MINUTE else _MIN_SPACING
            is_ambiguous = step < DAY and duration > _LONGEST_WITHOUT_DATES
            if step * self.width / duration >= needed and not is_ambiguous:
                return step
        return duration

    def _ticks(self, step: float, timezone: str) -> list[float]:
        """The start, and each multiple of the step after it, by the clock of that zone."""
        offset = _offset(self.start, timezone)
        ticks = [self.start]
        tick = ((self.start + offset) // step + 1) * step - offset
        while tick <= self.end:
            # After a clock change, a midnight would otherwise be labelled with the day before.
            change = _offset(tick, timezone) - offset if step > HOUR else 0
            ticks.append(tick - change)
            tick += step
        return ticks


def _offset(instant: float, timezone: str) -> float:
    return (local(instant, timezone).utcoffset() or timedelta()).total_seconds()


def _time_format(step: float) -> str:
    if step < MINUTE:
        return "%H:%M:%S"
    if step < DAY:
        return "%H:%M"
    return "%m-%d"
