"""A generation's progress: a line for each change and, on a terminal, what is under way below them."""

import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

import click

from console import wording
from console.cli.output import coloured, is_ascii
from engine.api.views import GenerationView, LogChunk, UnitView
from engine.model.status import ENDED, Status
from engine.model.text import printable
from engine.schedules.clock import local

if TYPE_CHECKING:
    from rich.live import Live

_UNDER_WAY = 10
_LOG_LINES = 10


class Progress:
    def __init__(self, to_stderr: bool) -> None:
        self._stream = sys.stderr if to_stderr else sys.stdout
        self.units: dict[int, UnitView] = {}
        self._under_way: dict[int, UnitView] = {}
        self._counts: Counter[Status] = Counter()
        self._waiting_because = ""
        self._live: Live | None = None
        if self._stream.isatty():
            from rich.console import Console
            from rich.live import Live as RichLive

            self._live = RichLive(
                console=Console(file=self._stream), auto_refresh=False, transient=True
            )
            self._live.start()

    def close(self) -> None:
        if self._live:
            with suppress(OSError):
                self._live.stop()
            self._live = None

    def _print(self, lines: list[str]) -> None:
        with suppress(OSError):  # the reader may have gone; the generation goes on
            if lines and self._live:
                from rich.text import Text

                self._live.console.print(Text.from_ansi("\n".join(lines)), soft_wrap=True)
            elif lines:
                click.echo("\n".join(lines), self._stream)

    def _line(self, status: Status, name: str, *details: str) -> str:
        label = coloured(status, f"{wording.status_label(status, is_ascii()):<13}")
        return f"{label} {printable('  '.join(filter(None, (name, *details))))}"

    def _unit_line(self, unit: UnitView) -> str:
        took = wording.took(unit.started, unit.ended, time.time())
        return self._line(
            unit.status, unit.path, "" if took == "0s" else took, wording.unit_remark(unit)
        )

    def show(self, view: GenerationView) -> None:
        now, lines = time.time(), []
        if view.started is None and not view.has_ended and view.reason != self._waiting_because:
            self._waiting_because = view.reason
            lines.append((now, self._line(view.status, view.target(), view.reason)))
        for unit in view.units:
            before, self.units[unit.index] = self.units.get(unit.index), unit
            self._counts[unit.status] += 1
            if before:
                self._counts[before.status] -= 1
            active = unit.status not in ENDED and (
                unit.status is not Status.WAITING or unit.attempts
            )
            self._under_way.pop(unit.index, None)
            if active:
                self._under_way[unit.index] = unit
            changed = not before or (before.status, before.attempts) != (unit.status, unit.attempts)
            transient = unit.status is Status.QUEUED or (
                unit.status is Status.RUNNING and self._live
            )
            if changed and (active or unit.status in ENDED) and not transient:
                when = unit.ended or (unit.started if unit.status is Status.RUNNING else None)
                # One that never ran has no time of its own, and reads best after the unit before it.
                lines.append((when or (lines[-1][0] if lines else now), self._unit_line(unit)))
        lines.sort(key=lambda line: line[0])
        self._print([f"{local(when, view.timezone):%H:%M:%S} {text}" for when, text in lines])
        if self._live:
            from rich.text import Text

            running = (
                unit for unit in self._under_way.values() if unit.status is not Status.QUEUED
            )
            rows = [f"{'':8} {self._unit_line(unit)}" for unit in islice(running, _UNDER_WAY)]
            rows.append(
                f"{printable(view.target())}: "
                + ", ".join(f"{n} {status}" for status, n in self._counts.items() if n)
            )
            with suppress(OSError):
                self._live.update(
                    Text.from_ansi("\n".join(rows), no_wrap=True, overflow="ellipsis"), refresh=True
                )

    def show_log(self, chunk: LogChunk) -> None:
        if lines := chunk.data.decode(errors="replace").splitlines()[-_LOG_LINES:]:
            self._print(
                [
                    "",
                    f"The end of {printable(chunk.target)}:",
                    *(f"  {printable(line.expandtabs())}" for line in lines),
                    "",
                ]
            )

    def conclude(self, view: GenerationView) -> None:
        now = time.time()
        line = self._line(
            view.status,
            view.target(),
            wording.took(view.started, view.ended, now),
            wording.generation_remark(view, now),
        )
        self._print([f"{local(now, view.timezone):%H:%M:%S} {line}"])
