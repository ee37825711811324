"""Reads the new lines of logs whose files have been located, and moves their tracks past them."""

import codecs
import time
from dataclasses import dataclass
from functools import partial
from typing import assert_never

from engine.model.events import EventLog, LogLines, Occurrence
from engine.model.limits import MAX_LINE_BYTES
from engine.monitors.context import MonitorContext
from engine.monitors.logs import event_log
from engine.monitors.logs.lines import Findings, LineEncoding, LineMatcher, Matcher, search_lines
from engine.monitors.logs.reporting import Reporter
from engine.monitors.logs.state import Located, Memory
from engine.monitors.logs.tracks import LogReader, Moved, Reading, Track, Unreadable
from engine.monitors.scanning import Scan
from engine.monitors.threads import in_thread

COARSE = 0.02  # by how much a file's time stamp may lag the clock
LAST_LINE_AFTER = 10.0  # a rotated file that is still for so long will get no final newline
_LEAST_READ = 2**16
_MOST_READ = 2 * MAX_LINE_BYTES
_WIDEST_CHARACTER = 4  # a read that starts at a multiple of this splits no UTF-16 or UTF-32 unit


def matcher_of(source: LogLines | EventLog, context: MonitorContext) -> Matcher:
    match source:
        case LogLines():
            return LineMatcher(source)
        case EventLog():
            return event_log.RecordMatcher(source, context.variables)
        case _:
            assert_never(source)


@dataclass(frozen=True, kw_only=True)
class TrackReader:
    """Lasts for one round, and gives what it finds to the reporter. Raises as `LogReader`."""

    source: LogLines | EventLog
    since: float  # when the wait began
    matcher: Matcher
    reporter: Reporter
    memory: Memory
    reader: LogReader
    clock: Scan  # the round's first, which tells the time on the logs' host

    async def read_on(self, track: Track, located: Located) -> None:
        """Read a file as far as it went at the scan. What came since is for the next round."""
        is_over = not located.is_log and self.clock.age_of(located.stamp.ctime) > LAST_LINE_AFTER
        owes_last_line = is_over and located.stamp.size > track.offset
        if not located.stamp.size:
            self.reporter.has_unstored_progress |= track.mtime != located.stamp.mtime
            track.note_empty(located.stamp)
        elif owes_last_line or located.stamp != self.memory.read_through.get(track):
            wanted: int | None = _LEAST_READ
            while wanted:
                wanted = await self._read_some(track, located, wanted, is_over)
                if self.reporter.room <= 0 or self.reporter.is_progress_due:
                    await self.reporter.report()
        track.unread_since = self.clock.began - self.clock.clock_lead - COARSE
        track.is_rotated = not located.is_log
        self.memory.read_through[track] = located.stamp

    async def go_back(self, track: Track, located: Located) -> None:
        """Move a first track back from the end of its file to the start of a line."""
        if not track.newlines_back:
            return
        start = max(0, track.offset - MAX_LINE_BYTES)
        start -= start % _WIDEST_CHARACTER
        reading = await self.reader.read(located.path, track.identity, start, track.offset - start)
        end = len(reading.data)
        if start + end < track.offset:
            raise Moved
        encoding = self._encoding_of(track, reading)
        line_start = encoding.after_last_newline(reading.data, 0, end)
        if track.newlines_back > 1 and line_start == end:
            line_start = encoding.after_last_newline(reading.data, 0, max(0, end - encoding.width))
        if isinstance(self.source, EventLog):  # so that a wrong file is noticed at once
            old_lines = partial(
                search_lines, self.matcher, in_long_line=start > 0, is_final=False, enough=1
            )
            matches = await in_thread(old_lines, reading.data[:line_start], encoding)
            _note_content(track, matches.findings)
        track.in_long_line = start > 0 and not line_start
        track.offset = start + line_start
        track.checksums = reading.checksums(start, line_start)
        track.mtime = reading.stamp.mtime
        track.newlines_back = 0

    async def _read_some(
        self, track: Track, located: Located, wanted: int, is_over: bool
    ) -> int | None:
        """Read and match up to `wanted` bytes. Return how many to read next, or None at the end."""
        reading = await self.reader.read(located.path, track.identity, track.offset, wanted)
        is_as_surveyed = reading.stamp.size >= located.stamp.size and reading.head.startswith(
            located.head
        )
        if not (is_as_surveyed and reading.continues(track)):
            raise Moved
        encoding = self._encoding_of(track, reading)
        is_end = len(reading.data) < wanted
        enough = self.reporter.room
        search = partial(
            search_lines,
            self.matcher,
            in_long_line=track.in_long_line,
            is_final=is_end and (is_over or reading.is_packed),
            enough=enough,
        )
        matches = await in_thread(search, reading.data, encoding)

        first_line = encoding.after_first_newline(reading.data, 0, len(reading.data))
        is_newest_line = located.is_log and is_end and first_line == len(reading.data)
        moment, earliest = self._times(track, reading, is_newest_line)
        findings = matches.findings
        for information in findings.found:
            self.reporter.found.append(
                Occurrence(moment, {"path": track.log} | information, earliest)
            )
        _note_content(track, findings)
        self.reporter.cursor.strays += findings.strays
        if findings.doubt:
            self.memory.gaps.append(f"{track.log}: {findings.doubt}")
        track.checksums = reading.checksums(track.offset, matches.consumed)
        track.offset += matches.consumed
        track.in_long_line = matches.in_long_line
        track.mtime = reading.stamp.mtime
        self.reporter.has_unstored_progress = True

        is_past_scan = not reading.is_packed and track.offset >= located.stamp.size
        has_caught_up = is_end or (matches.consumed > 0 and is_past_scan)
        track.has_backlog = len(findings.found) >= enough or not has_caught_up
        if track.has_backlog:
            next_read = 2 * matches.consumed or 4 * wanted
            return min(_MOST_READ, max(_LEAST_READ, next_read))
        track.is_finished = reading.is_packed and not located.is_log
        if reading.damage:
            self.memory.gaps.append(f"lines in {track.path} are missed: {reading.damage}")
        return None

    def _encoding_of(self, track: Track, reading: Reading) -> LineEncoding:
        """PowerShell writes UTF-16, in which no line would ever match. Its lines wait unread."""
        encoding = LineEncoding(self.source.encoding, reading.head)
        is_utf_16 = reading.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if is_utf_16 and encoding.width == 1:
            raise Unreadable(f'{track.log} is in UTF-16; write encoding = "utf-16"')
        return encoding

    def _times(
        self, track: Track, reading: Reading, is_newest_line: bool
    ) -> tuple[float, float | None]:
        """A line has no time of its own. Return the latest and the earliest that it can have."""
        time_of = self.clock.time_of
        latest = min(time.time(), max(self.since, time_of(reading.stamp.ctime)))
        # Tracks of state format 1 have only the time stamp of their last read.
        earliest = max(self.since, track.unread_since or time_of(track.mtime))
        if is_newest_line:
            earliest = max(earliest, time_of(reading.stamp.mtime))
        if earliest >= latest:
            return latest, None
        return latest, earliest


def _note_content(track: Track, findings: Findings) -> None:
    track.has_record |= findings.has_record
    track.has_stray |= findings.strays > 0
