"""The report's timeline: a lane for each jobnet, with strokes where it ran.

A picture has only so many columns and rows. So runs that begin in one column become one stroke,
in the tone of the worst, and the jobnets with least to tell share a lane. Thus a failure stays
visible, and the picture's size does not depend on the length of the history.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from enum import IntEnum
from typing import NamedTuple

from engine.api.past_views import Bar, Span
from engine.model.durations import DAY, HOUR, MINUTE, TimeOfDay
from engine.model.status import PROBLEMS, Status
from engine.schedules.clock import instant_of, local

COLUMNS = 200  # the finest that a lane is drawn
_SHORTEST_AXIS = 1.0
_TICK_STEPS = (
    *(1, 2, 5, 10, 30),
    *(minutes * MINUTE for minutes in (1, 2, 5, 10, 15, 30)),
    *(hours * HOUR for hours in (1, 2, 3, 4, 6, 12)),
    *(days * DAY for days in (1, 2, 3, 7, 14, 28, 56, 112, 364)),
)


class Tone(IntEnum):
    """How a run is drawn. The highest wins where several meet."""

    SUCCEEDED = 0
    RUNNING = 1
    WARNING = 2
    LATE = 3
    MENDED = 4
    FAILED = 5

    @property
    def word(self) -> str:
        return self.name.lower()


def tone_of(bar: Bar) -> Tone:
    if bar.status in PROBLEMS:
        return Tone.FAILED
    if bar.failures and bar.ended is not None:
        return Tone.MENDED
    if bar.failures and bar.problem:
        return Tone.FAILED
    if bar.late:
        return Tone.LATE
    if bar.ended is None:
        return Tone.RUNNING
    return Tone.WARNING if bar.status is Status.WARNING else Tone.SUCCEEDED


class Stroke(NamedTuple):
    start: float
    end: float
    tone: Tone
    runs: int = 1
    bar: Bar | None = None  # unless it stands for several

    def joined(self, other: "Stroke") -> "Stroke":
        return Stroke(
            start=min(self.start, other.start),
            end=max(self.end, other.end),
            tone=max(self.tone, other.tone),
            runs=self.runs + other.runs,
        )


class Tick(NamedTuple):
    time: float
    label: str


class Axis(NamedTuple):
    start: float
    end: float
    timezone: str = ""

    def share(self, time: float) -> float:
        """How far along the axis a time lies, from 0 to 1."""
        return (time - self.start) / max(self.end - self.start, _SHORTEST_AXIS)

    def ticks(self, most: int) -> list[Tick]:
        """Round times on the wall clock."""
        length = self.end - self.start
        step = next((step for step in _TICK_STEPS if length / step <= most), int(length))
        times = [time for time in self._round_times(step) if self.start <= time <= self.end]
        return [Tick(time, self._label(time, step)) for time in dict.fromkeys(times)]

    def _round_times(self, step: int) -> Iterator[float]:
        first = local(self.start, self.timezone)
        seconds = first.hour * HOUR + first.minute * MINUTE + first.second
        seconds -= seconds % step
        while True:
            days, rest = divmod(seconds, DAY)
            time = instant_of(first.date() + timedelta(days), TimeOfDay(rest), self.timezone)
            if time > self.end:
                return
            yield time
            seconds += step

    def _label(self, time: float, step: int) -> str:
        moment = local(time, self.timezone)
        if step < MINUTE:
            return f"{moment:%H:%M:%S}"
        is_midnight = not moment.hour and not moment.minute
        return f"{moment:%m-%d}" if is_midnight else f"{moment:%H:%M}"


@dataclass
class Lane:
    name: str
    strokes: list[Stroke] = field(default_factory=list)
    runs: int = 0
    took: float = 0.0  # of all its runs together
    tone: Tone = Tone.SUCCEEDED  # the worst of them

    def thin(self, axis: Axis) -> None:
        """Leave at most one stroke beginning in each column."""
        by_column: dict[int, Stroke] = {}
        for stroke in self.strokes:
            column = int(axis.share(stroke.start) * COLUMNS)
            earlier = by_column.get(column)
            by_column[column] = earlier.joined(stroke) if earlier else stroke
        self.strokes = list(by_column.values())

    def in_drawing_order(self) -> list[Stroke]:
        """The worst come last, and so lie on top."""
        return sorted(self.strokes, key=lambda stroke: (stroke.tone, stroke.start))


class Timeline(NamedTuple):
    axis: Axis  # from the first start to the last end, so that a night fills the picture
    lanes: list[Lane]

    def tones(self) -> list[Tone]:
        """Those that a legend must explain."""
        return sorted({stroke.tone for lane in self.lanes for stroke in lane.strokes})


class Lanes:
    """Collects bars, a page at a time."""

    def __init__(self) -> None:
        self._lanes: dict[str, Lane] = {}

    def __len__(self) -> int:
        return len(self._lanes)

    def add(self, bars: Iterable[Bar], span: Span) -> None:
        for bar in bars:
            if bar.jobnet not in self._lanes:
                self._lanes[bar.jobnet] = Lane(bar.jobnet)
            lane = self._lanes[bar.jobnet]
            end = min(bar.ended or span.until, span.until)
            stroke = Stroke(max(bar.started, span.since), end, tone_of(bar), bar=bar)
            lane.strokes.append(stroke)
            lane.runs += 1
            lane.took += end - bar.started if bar.took is None else bar.took
            lane.tone = max(lane.tone, stroke.tone)
            if len(lane.strokes) > 2 * COLUMNS:
                lane.thin(Axis(span.since, span.until))

    def timeline(self, timezone: str, most_lanes: int) -> Timeline | None:
        """In the order of their first starts. None if nothing ran."""
        if not self._lanes:
            return None
        lanes = sorted(self._lanes.values(), key=lambda lane: (lane.tone, lane.took), reverse=True)
        start = min(map(_first_start, lanes))
        end = max(stroke.end for lane in lanes for stroke in lane.strokes)
        axis = Axis(start, max(end, start + _SHORTEST_AXIS), timezone)
        shown = sorted(lanes[:most_lanes], key=lambda lane: (_first_start(lane), lane.name))
        if others := lanes[most_lanes:]:
            shown.append(_shared_lane(others))
        for lane in shown:
            lane.thin(axis)
        return Timeline(axis, shown)


def _first_start(lane: Lane) -> float:
    return min(stroke.start for stroke in lane.strokes)


def _shared_lane(lanes: list[Lane]) -> Lane:
    return Lane(
        name=f"({len(lanes):,} more)",
        strokes=[stroke for lane in lanes for stroke in lane.strokes],
        runs=sum(lane.runs for lane in lanes),
        took=sum(lane.took for lane in lanes),
        tone=max(lane.tone for lane in lanes),
    )
