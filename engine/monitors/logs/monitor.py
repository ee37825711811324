"""The monitor of `wait_log` and `wait_eventlog`, which differ only in how a line is matched.

Each round scans for the logs, surveys their rotation, and reads on.

Lines that do not match can safely be read again after a crash, so the cursor is stored at once
only with occurrences and gaps, or when the set of files has changed, and otherwise once a second.
"""

import math
import os
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import assert_never

import msgspec

from engine.model.codec import digest
from engine.model.events import EventLog, LogLines, Occurrence, PathSpec, Sighting
from engine.model.limits import MAX_LINE_BYTES
from engine.model.variables import BUILT_INS, names_in
from engine.monitors.context import MonitorContext, Trouble
from engine.monitors.logs import event_log, pins
from engine.monitors.logs.lines import Findings, LineEncoding, LineMatcher, Matcher, search_lines
from engine.monitors.logs.rotation import Survey
from engine.monitors.logs.state import Located, LogSet, Memory
from engine.monitors.logs.surroundings import Surroundings
from engine.monitors.logs.take_over import TakeOver, skip_what_was_read
from engine.monitors.logs.tracks import (
    Cursor,
    LogReader,
    Moved,
    Reading,
    Track,
    Unreadable,
)
from engine.monitors.scanning import NANO, Pacer, Scan, pattern_of, scan
from engine.monitors.threads import in_thread

_LEAST_READ = 2**16
_MOST_READ = 2 * MAX_LINE_BYTES
_WIDEST_CHARACTER = 4  # a read that starts at a multiple of this splits no UTF-16 or UTF-32 unit
_BATCH = 500
_QUIET_REPORTS = 1.0
_AFTER_A_MOVE = 0.05
_COARSE = 0.02  # by how much a file's time stamp may lag the clock
_LATE = 2.0  # a first scan that is later than this may have missed lines
_LAST_LINE_AFTER = 10.0  # a rotated file that is still for so long will get no final newline
_FOLLOW_ROTATED = 86400.0  # a writer may go on in a rotated file until it is restarted

_Step = Callable[[LogReader, Track, Located], Awaitable[None]]


async def monitor_logs(source: LogLines | EventLog, context: MonitorContext) -> None:
    monitor = _LogMonitor(source, context)
    with context.notifier.subscribe() as subscription:
        pacer = Pacer(subscription, source.host, context)
        while True:
            try:
                await monitor.run_round()
            except Moved:
                await monitor.report()
                await pacer.pause(monitor.scans, _AFTER_A_MOVE)
            except Trouble as trouble:
                monitor.memory.read_through.clear()
                await monitor.report(str(trouble))
                await pacer.pause([])
            else:
                soonest = _QUIET_REPORTS if monitor.has_unstored_progress else math.inf
                await pacer.pause(monitor.scans, soonest)


def _spelling(path: PathSpec, context: MonitorContext) -> str:
    """What a path is known by. With another parameter it is another, but not on another date."""
    own_names = (names_in(path.text) & context.variables.keys()) - BUILT_INS
    written = os.path.join(path.folder, path.text)
    if not own_names:
        return written
    return f"{written} {digest([context.variables[name] for name in sorted(own_names)])}"


def _matcher_of(source: LogLines | EventLog, context: MonitorContext) -> Matcher:
    match source:
        case LogLines():
            return LineMatcher(source)
        case EventLog():
            return event_log.RecordMatcher(source, context.variables)
        case _:
            assert_never(source)


class _LogMonitor:
    def __init__(self, source: LogLines | EventLog, context: MonitorContext) -> None:
        self._source = source
        self._context = context
        self._matcher = _matcher_of(source, context)
        self._patterns = {
            _spelling(path, context): pattern_of(path, source.host, context)
            for path in source.paths
        }
        self._cursor = msgspec.convert(context.cursor or {}, Cursor)
        # A cursor of state format 1 has the paths with none of their variables expanded.
        spellings = {
            os.path.join(path.folder, path.text): _spelling(path, context) for path in source.paths
        }
        self._cursor.begun = [spellings.get(begun, begun) for begun in self._cursor.begun]
        self._batch = _BATCH if context.repeats else 1
        self._found: list[Occurrence] = []  # not yet reported, though the tracks are past them
        self._trouble: str | None = None  # as last reported
        self._reported_at = time.monotonic()
        self._reported_files = self._files()
        self._is_first_survey = False
        self.memory = Memory()
        self.scans: list[Scan] = []
        self.has_unstored_progress = False

    def _files(self) -> list[object]:
        tracks = self._cursor.tracks
        return [*self._cursor.begun, *((track.identity, track.path) for track in tracks)]

    async def report(self, trouble: str | None = None) -> None:
        """Report, if it is worth a commit. Without an argument, the trouble stays as it is."""
        if trouble is None:
            trouble = self._trouble or ""
        files = self._files()
        is_urgent = self._found or self.memory.gaps or files != self._reported_files
        is_due = time.monotonic() - self._reported_at >= _QUIET_REPORTS
        if not (is_urgent or trouble != self._trouble or (is_due and self.has_unstored_progress)):
            return
        cursor = msgspec.to_builtins(self._cursor) if self._cursor.begun else None
        note = event_log.note_on_strays(self._cursor.strays)
        sighting = Sighting(cursor, tuple(self._found), trouble, _summary(self.memory.gaps), note)
        self._found = []
        self.memory.gaps = []
        self._trouble = trouble
        self._reported_at = time.monotonic()
        self._reported_files = files
        self.has_unstored_progress = False
        await self._context.report(sighting)

    async def run_round(self) -> None:
        host = self._source.host
        sets = [
            LogSet(written, pattern, await scan(pattern, host, self._context))
            for written, pattern in self._patterns.items()
        ]
        self.scans = [logs.scan for logs in sets]
        await self._take_over(sets)
        if self._cursor.begun != list(self._patterns):
            self._begin(sets)
            self._is_first_survey = True
            # At once, since after a crash nothing else could tell how much of a log is old.
            await self.report(next((found.trouble for found in self.scans if found.trouble), ""))
        is_first = self._is_first_survey
        reader = LogReader(host, self._context)
        surroundings = Surroundings(host, self._context, self._cursor.old_folders)
        survey = Survey(sets, self._cursor, self.memory, reader, surroundings)
        await survey.run(is_first=is_first)
        self._is_first_survey = False
        await self._renew_pins(survey.located)

        if self._cursor.parked:
            await self._with_each_track(partial(skip_what_was_read, self._cursor), reader, survey)
        trouble = await self._with_each_track(self._go_back, reader, survey)
        if is_first:  # the tracks now have checksums, by which a copy can be known
            self.has_unstored_progress = True
            self._reported_at = -math.inf
            await self.report(trouble or survey.trouble)
        trouble = await self._with_each_track(self._read_on, reader, survey) or survey.trouble
        if survey.is_complete and not trouble:
            # Not before they are read, since a file with no checksums yet is only found by time.
            scanned = round((self.scans[0].began - _COARSE) * NANO)
            self._cursor.complete = max(self._cursor.complete, scanned)
        self._drop_spent_tracks(survey.located)
        await self.report(trouble or self._trouble_with_content())

    def _trouble_with_content(self) -> str:
        return event_log.trouble_with_content(self._cursor.tracks, self._source.encoding)

    async def _take_over(self, sets: list[LogSet]) -> None:
        """Logs on a host are the same files to every engine."""
        context = self._context
        if self._source.host:
            return
        if self._cursor.begun and self._cursor.machine != context.machine:
            take_over = TakeOver(self._source, context, sets, self._cursor)
            self._cursor, gaps = await take_over.cursor_and_gaps()
            self.memory.gaps += gaps
        if context.machine:
            self._cursor.machine = context.machine
            self._cursor.folder = str(context.folder)

    async def _with_each_track(self, step: _Step, reader: LogReader, survey: Survey) -> str:
        """Return the trouble with one of them. The others go on."""
        trouble = ""
        for track in self._cursor.tracks:
            if track in survey.located and not track.is_finished:
                try:
                    await step(reader, track, survey.located[track])
                except Unreadable as error:
                    trouble = str(error)
                    self.memory.read_through.pop(track, None)
        return trouble

    def _begin(self, sets: list[LogSet]) -> None:
        """Set aside what stood in the logs when the wait began, for each path that is new."""
        cursor = self._cursor
        if set(cursor.begun) - self._patterns.keys():  # an edit has removed a path
            logs = {path for log_set in sets for path in log_set.logs}
            cursor.tracks = [track for track in cursor.tracks if track.log in logs]
        begun = []
        for log_set in sets:
            if log_set.written not in cursor.begun:
                if log_set.scan.trouble and not log_set.logs:
                    continue
                cursor.complete = round(log_set.scan.began * NANO)
                self._add_first_tracks(log_set)
            begun.append(log_set.written)
        cursor.begun = begun

    def _add_first_tracks(self, log_set: LogSet) -> None:
        since = self._context.since
        known = {track.identity for track in self._cursor.tracks}
        for path in sorted(log_set.logs, key=lambda path: log_set.logs[path].mtime):
            stamp = log_set.logs[path]
            if stamp.identity in known:
                continue
            known.add(stamp.identity)
            track = Track(path, path, stamp.identity, unread_since=since)
            self._cursor.tracks.append(track)
            if not stamp.size:
                track.note_empty(stamp)
            if self._source.from_start or log_set.scan.is_since(stamp.birth, since):
                continue
            track.skip_to_end(stamp)
            if log_set.scan.is_since(stamp.mtime, since):
                track.newlines_back = 2  # at least its last line is new
                if time.time() - since > _LATE:
                    self.memory.gaps.append(
                        f"lines written to {path} before it could first be read may be missed"
                    )

    async def _renew_pins(self, located: dict[Track, Located]) -> None:
        if self._source.host:
            return
        held = self.memory.pins
        for identity in held.keys() - {track.identity for track in self._cursor.tracks}:
            del held[identity]
        unpinned = [
            (track.identity, where.path)
            for track, where in located.items()
            if where.is_log and track.identity not in held
        ]
        wanted = dict(unpinned[: pins.spare_pins()])
        if wanted:
            held |= await in_thread(pins.pin_files, wanted)

    def _is_still_for(self, seconds: float, located: Located) -> bool:
        return self.scans[0].age_of(located.stamp.ctime) > seconds

    def _drop_spent_tracks(self, located: dict[Track, Located]) -> None:
        """Stop following the rotated files that will get no more lines."""
        kept = []
        for track in self._cursor.tracks:
            if track in located and self._is_spent(track, located[track]):
                self.memory.read_through.pop(track, None)
                self.memory.pins.pop(track.identity, None)
            else:
                kept.append(track)
        self._cursor.tracks = kept

    def _is_spent(self, track: Track, located: Located) -> bool:
        if located.is_log or not (track.is_finished or track in self.memory.read_through):
            return False
        if located.stamp.mtime > self._cursor.complete:
            return False  # without its track, it would be taken for an unseen rotation
        if track.is_finished:
            return True
        if located.is_deleted and not located.has_writer:
            return self._is_still_for(_LAST_LINE_AFTER, located)
        return self._is_still_for(_FOLLOW_ROTATED, located)

    async def _read_on(self, reader: LogReader, track: Track, located: Located) -> None:
        """Read a file as far as it went at the scan. What came since is for the next round."""
        is_over = not located.is_log and self._is_still_for(_LAST_LINE_AFTER, located)
        owes_last_line = is_over and located.stamp.size > track.offset
        if not located.stamp.size:
            self.has_unstored_progress |= track.mtime != located.stamp.mtime
            track.note_empty(located.stamp)
        elif owes_last_line or located.stamp != self.memory.read_through.get(track):
            wanted: int | None = _LEAST_READ
            while wanted:
                wanted = await self._read_some(reader, track, located, wanted, is_over)
                if len(self._found) >= self._batch or self._is_quiet_report_due():
                    await self.report()
        first = self.scans[0]
        track.unread_since = first.began - first.clock_lead - _COARSE
        track.is_rotated = not located.is_log
        self.memory.read_through[track] = located.stamp

    def _is_quiet_report_due(self) -> bool:
        """To store a cursor takes longer the more tracks it has, so many are stored more rarely."""
        period = _QUIET_REPORTS * max(1, len(self._cursor.tracks) / _BATCH)
        return time.monotonic() - self._reported_at >= period

    async def _go_back(self, reader: LogReader, track: Track, located: Located) -> None:
        """Move a first track back from the end of its file to the start of a line."""
        if not track.newlines_back:
            return
        start = max(0, track.offset - MAX_LINE_BYTES)
        start -= start % _WIDEST_CHARACTER
        reading = await reader.read(located.path, track.identity, start, track.offset - start)
        end = len(reading.data)
        if start + end < track.offset:
            raise Moved
        encoding = LineEncoding(self._source.encoding, reading.head)
        line_start = encoding.after_last_newline(reading.data, 0, end)
        if track.newlines_back > 1 and line_start == end:
            line_start = encoding.after_last_newline(reading.data, 0, max(0, end - encoding.width))
        if isinstance(self._source, EventLog):  # so that a wrong file is noticed at once
            old_lines = partial(
                search_lines, self._matcher, in_long_line=start > 0, is_final=False, enough=1
            )
            matches = await in_thread(old_lines, reading.data[:line_start], encoding)
            _note_content(track, matches.findings)
        track.in_long_line = start > 0 and not line_start
        track.offset = start + line_start
        track.checksums = reading.checksums(start, line_start)
        track.mtime = reading.stamp.mtime
        track.newlines_back = 0

    async def _read_some(
        self, reader: LogReader, track: Track, located: Located, wanted: int, is_over: bool
    ) -> int | None:
        """Read and match up to `wanted` bytes. Return how many to read next, or None at the end."""
        reading = await reader.read(located.path, track.identity, track.offset, wanted)
        is_as_surveyed = reading.stamp.size >= located.stamp.size and reading.head.startswith(
            located.head
        )
        if not (is_as_surveyed and reading.continues(track)):
            raise Moved
        encoding = LineEncoding(self._source.encoding, reading.head)
        is_end = len(reading.data) < wanted
        enough = self._batch - len(self._found)
        search = partial(
            search_lines,
            self._matcher,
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
            self._found.append(Occurrence(moment, {"path": track.log} | information, earliest))
        _note_content(track, findings)
        self._cursor.strays += findings.strays
        if findings.doubt:
            self.memory.gaps.append(f"{track.log}: {findings.doubt}")
        track.checksums = reading.checksums(track.offset, matches.consumed)
        track.offset += matches.consumed
        track.in_long_line = matches.in_long_line
        track.mtime = reading.stamp.mtime
        self.has_unstored_progress = True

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

    def _times(
        self, track: Track, reading: Reading, is_newest_line: bool
    ) -> tuple[float, float | None]:
        """A line has no time of its own. Return the latest and the earliest that it can have."""
        since = self._context.since
        time_of = self.scans[0].time_of
        latest = min(time.time(), max(since, time_of(reading.stamp.ctime)))
        # Tracks of state format 1 have only the time stamp of their last read.
        earliest = max(since, track.unread_since or time_of(track.mtime))
        if is_newest_line:
            earliest = max(earliest, time_of(reading.stamp.mtime))
        if earliest >= latest:
            return latest, None
        return latest, earliest


def _note_content(track: Track, findings: Findings) -> None:
    track.has_record |= findings.has_record
    track.has_stray |= findings.strays > 0


def _summary(gaps: list[str]) -> str:
    """Thousands of logs may be lost at once, and a row has room for few."""
    shown = 3
    if len(gaps) > shown:
        gaps = [*gaps[:shown], f"and {len(gaps) - shown} more"]
    return "; ".join(gaps)
