"""Shows a generation's progress while `jobnet run` follows it.

Each change of a unit gets a line that stays. On a terminal, a live area below those lines also
shows what is under way. A write that fails is passed over: the reader may have gone, and the
generation must go on.
"""

import sys
import time
from collections import Counter
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import NamedTuple, TextIO

import click

from console import wording
from console.cli.output import coloured, is_ascii
from engine.api.views import GenerationView, LogChunk, UnitView
from engine.model.status import ENDED, Status
from engine.model.text import printable
from engine.schedules.clock import local

_MOST_LIVE_ROWS = 10
_LOG_LINES = 10
_STATUS_WIDTH = len("/ interrupted")
_NO_TIME = " " * len("00:00:00")


class _Line(NamedTuple):
    time: float
    text: str


class _LiveArea:
    """The rows at the foot of a terminal that are drawn anew. Only this needs rich."""

    def __init__(self, stream: TextIO) -> None:
        from rich.console import Console
        from rich.live import Live

        self._live = Live(console=Console(file=stream), auto_refresh=False, transient=True)
        self._live.start()

    def print_above(self, text: str) -> None:
        from rich.text import Text

        self._live.console.print(Text.from_ansi(text), soft_wrap=True)

    def draw(self, text: str) -> None:
        from rich.text import Text

        self._live.update(Text.from_ansi(text, no_wrap=True, overflow="ellipsis"), refresh=True)

    def close(self) -> None:
        self._live.stop()


class Progress:
    """Takes successive views of one generation, each with only the units that have changed."""

    def __init__(self, to_stderr: bool) -> None:
        self.units: dict[int, UnitView] = {}  # the latest view of each, by index
        self._stream = sys.stderr if to_stderr else sys.stdout
        self._under_way: dict[int, UnitView] = {}
        self._counts: Counter[Status] = Counter()
        self._waiting_because = ""
        self._live_area: _LiveArea | None = None
        if self._stream.isatty():
            self._live_area = _LiveArea(self._stream)

    @property
    def counts_units(self) -> bool:
        """If not, it has no use for those that have yet to begin."""
        return self._live_area is not None

    def close(self) -> None:
        """Take the live area away. Lines can still be printed."""
        if self._live_area:
            with suppress(OSError):
                self._live_area.close()
            self._live_area = None

    def show(self, view: GenerationView) -> None:
        """Print what has changed, in the order in which it happened."""
        now = time.time()
        lines = []
        is_waiting = view.started is None and not view.has_ended
        if is_waiting and view.reason != self._waiting_because:
            self._waiting_because = view.reason
            lines.append(_Line(now, _status_line(view.status, view.target(), view.reason)))
        # A unit that never ran has no time of its own, and reads best after the one before it.
        when = now
        for unit in view.units:
            if self._deserves_line(unit):
                when = _time_of_change(unit) or when
                lines.append(_Line(when, _unit_line(unit)))
            self._take_in(unit)
        lines.sort(key=lambda line: line.time)
        self._print([_stamped(line, view.timezone) for line in lines])
        self._draw_live_area(view)

    def keep_only(self, units: list[UnitView]) -> None:
        """Forget the copies that have left their list."""
        for index in self.units.keys() - {unit.index for unit in units}:
            self._counts[self.units.pop(index).status] -= 1
            self._under_way.pop(index, None)

    def show_log(self, chunk: LogChunk) -> None:
        """Print the last lines of a job's output."""
        lines = chunk.data.decode(errors="replace").splitlines()[-_LOG_LINES:]
        if lines:
            indented = [f"  {printable(line.expandtabs())}" for line in lines]
            self._print(["", f"The end of {printable(chunk.target)}:", *indented, ""])

    def conclude(self, view: GenerationView) -> None:
        """Print how the generation has ended."""
        now = time.time()
        took = wording.took(view.started, view.ended, now)
        text = _status_line(view.status, view.target(), took, wording.generation_remark(view, now))
        self._print([_stamped(_Line(now, text), view.timezone)])

    def _deserves_line(self, unit: UnitView) -> bool:
        before = self.units.get(unit.index)
        if before and before.status is unit.status and before.attempts == unit.attempts:
            return False
        if unit.status is Status.QUEUED:
            return False
        if unit.status is Status.RUNNING:
            return self._live_area is None
        return unit.status in ENDED or _is_under_way(unit)

    def _take_in(self, unit: UnitView) -> None:
        before = self.units.get(unit.index)
        self.units[unit.index] = unit
        self._counts[unit.status] += 1
        if before:
            self._counts[before.status] -= 1
        self._under_way.pop(unit.index, None)
        if _is_under_way(unit):
            self._under_way[unit.index] = unit

    def _draw_live_area(self, view: GenerationView) -> None:
        if self._live_area is None:
            return
        active = (unit for unit in self._under_way.values() if unit.status is not Status.QUEUED)
        rows = [f"{_NO_TIME} {_unit_line(unit)}" for unit in islice(active, _MOST_LIVE_ROWS)]
        tally = ", ".join(f"{count} {status}" for status, count in self._counts.items() if count)
        rows.append(f"{printable(view.target())}: {tally}")
        with suppress(OSError):
            self._live_area.draw("\n".join(rows))

    def _print(self, lines: list[str]) -> None:
        if not lines:
            return
        text = "\n".join(lines)
        with suppress(OSError):
            if self._live_area:
                self._live_area.print_above(text)
            else:
                click.echo(text, self._stream)


def _is_under_way(unit: UnitView) -> bool:
    if unit.status is Status.WAITING:
        return unit.attempts > 0  # It waits for a retry, and not for its turn.
    return unit.status not in ENDED


def _time_of_change(unit: UnitView) -> float | None:
    if unit.status is Status.RUNNING:
        return unit.ended or unit.started
    return unit.ended


def _stamped(line: _Line, timezone: str) -> str:
    return f"{local(line.time, timezone):%H:%M:%S} {line.text}"


def _unit_line(unit: UnitView) -> str:
    took = wording.took(unit.started, unit.ended, time.time())
    if took == "0s":
        took = ""
    return _status_line(unit.status, unit.path, took, wording.unit_remark(unit))


def _status_line(status: Status, *parts: str) -> str:
    text = "  ".join(part for part in parts if part)
    return f"{_label(status)} {printable(text)}"


@cache
def _label(status: Status) -> str:
    return coloured(status, wording.status_label(status, is_ascii()).ljust(_STATUS_WIDTH))
