"""Decides when the monitor of logs reports, and so stores its cursor.

Lines that do not match can safely be read again after a crash, so the cursor is stored at once
only with occurrences and gaps, or when the set of files has changed, and otherwise now and then.
"""

import math
import time

import msgspec

from engine.model.events import Occurrence, Sighting
from engine.monitors.context import MonitorContext
from engine.monitors.logs import event_log
from engine.monitors.logs.state import Memory
from engine.monitors.logs.tracks import Cursor

_BATCH = 500  # occurrences
_SHORTEST_QUIET_PERIOD = 1.0
_TRACKS_STORED_PER_SECOND = 500
_GAPS_SHOWN = 3  # thousands of logs may be lost at once, and a row has room for few


class Reporter:
    """Has the cursor, and all that was found since it was last stored."""

    def __init__(self, context: MonitorContext, cursor: Cursor, memory: Memory) -> None:
        self.cursor = cursor
        self.found: list[Occurrence] = []  # the tracks are past them already
        self.has_unstored_progress = False
        self._context = context
        self._memory = memory
        self._trouble: str | None = None  # as last reported
        self._reported_at = time.monotonic()
        self._reported_files = self._files()

    @property
    def room(self) -> int:
        """How many more occurrences the next sighting should take."""
        batch = _BATCH if self._context.repeats else 1
        return batch - len(self.found)

    @property
    def quiet_period(self) -> float:
        """To store a cursor takes longer the more tracks it has, so many are stored more rarely."""
        return max(_SHORTEST_QUIET_PERIOD, len(self.cursor.tracks) / _TRACKS_STORED_PER_SECOND)

    @property
    def is_progress_due(self) -> bool:
        has_waited = time.monotonic() - self._reported_at >= self.quiet_period
        return self.has_unstored_progress and has_waited

    @property
    def has_news(self) -> bool:
        """Whether reading alone has made a report worth its commit."""
        return bool(self.found or self._memory.gaps) or self.is_progress_due

    def make_due(self) -> None:
        self.has_unstored_progress = True
        self._reported_at = -math.inf

    async def report(self, trouble: str | None = None) -> None:
        """Report, if it is worth a commit. Without an argument, the trouble stays as it is."""
        if trouble is None:
            trouble = self._trouble or ""
        files = self._files()
        if not (self.has_news or files != self._reported_files or trouble != self._trouble):
            return
        cursor = msgspec.to_builtins(self.cursor) if self.cursor.begun else None
        note = event_log.note_on_strays(self.cursor.strays)
        sighting = Sighting(cursor, tuple(self.found), trouble, _summary(self._memory.gaps), note)
        self.found = []
        self._memory.gaps = []
        self._trouble = trouble
        self._reported_at = time.monotonic()
        self._reported_files = files
        self.has_unstored_progress = False
        await self._context.report(sighting)

    def _files(self) -> list[object]:
        tracks = self.cursor.tracks
        return [*self.cursor.begun, *((track.identity, track.path) for track in tracks)]


def _summary(gaps: list[str]) -> str:
    if len(gaps) > _GAPS_SHOWN:
        gaps = [*gaps[:_GAPS_SHOWN], f"and {len(gaps) - _GAPS_SHOWN} more"]
    return "; ".join(gaps)
