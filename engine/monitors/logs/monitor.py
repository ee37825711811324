"""`wait_log`. The cursor is a list of tracks, the older files first."""

import os
import time
from collections import deque

import msgspec
from msgspec import Struct

from engine.model.events import LogLines, Occurrence, Sighting
from engine.model.limits import MAX_LINE_BYTES
from engine.monitors.context import MonitorContext, Trouble
from engine.monitors.logs.lines import Code, Sieve
from engine.monitors.logs.tracks import Moved, Search, Track
from engine.monitors.scanning import NANO, Pace, Scan, Stamp, pattern_of, scan
from engine.monitors.threads import in_thread

_LEAST_READ, _MOST_READ = 2**16, 2 * MAX_LINE_BYTES
_AT_ONCE = 500
_QUIET_REPORTS = 1.0  # lines that do not match can be read again, so they need no commit each
_LATE = 2.0  # a first look later than this may have missed lines
_COARSE = 0.02  # by how much a file's time stamp may lag the clock
_LAST_LINE_AFTER = 10.0  # a rotated file that is still for so long will get no final newline
_FOLLOW_ROTATED = 86400.0


class _Cursor(Struct, omit_defaults=True):
    begun: list[str] = []  # the paths, as written, whose old lines have been set aside
    tracks: list[Track] = []
    complete: int = (
        0  # whatever was written before this time, by the host's clock, has or had a track
    )


async def monitor_logs(source: LogLines, context: MonitorContext) -> None:
    monitor = _Monitor(source, context)
    with context.notifier.subscribe() as bell:
        pace = Pace(bell, source.host, context)
        while True:
            try:
                await monitor.look()
            except Moved:
                await pace.rest(monitor.scans, 0.05)
            except Trouble as trouble:
                monitor.read_through.clear()
                await monitor.report(str(trouble))
                await pace.rest(())
            else:
                await pace.rest(
                    monitor.scans, _QUIET_REPORTS if monitor.owes_report else float("inf")
                )


class _Monitor:
    def __init__(self, source: LogLines, context: MonitorContext) -> None:
        self._source, self._context, self._sieve = source, context, Sieve(source)
        self._patterns = {
            os.path.join(p.folder, p.text): pattern_of(p, source.host, context)
            for p in source.paths
        }
        self._cursor = msgspec.convert(context.cursor or {}, _Cursor)
        self.scans: list[Scan] = []
        self.read_through: dict[
            Track, Stamp
        ] = {}  # their files, as they were when nothing was left to read
        self.owes_report = False
        self._trouble: str | None = None
        self._gaps: list[str] = []
        self._reported_at = 0.0

    async def report(
        self, trouble: str | None = None, occurrences: tuple[Occurrence, ...] = ()
    ) -> None:
        trouble = (self._trouble or "") if trouble is None else trouble
        cursor = msgspec.to_builtins(self._cursor) if self._cursor.begun else None
        self.owes_report = cursor != self._context.cursor
        is_due = self.owes_report and time.monotonic() - self._reported_at >= _QUIET_REPORTS
        if is_due or occurrences or self._gaps or trouble != self._trouble:
            gap, self._gaps, self.owes_report = "; ".join(self._gaps), [], False
            self._trouble, self._reported_at = trouble, time.monotonic()
            await self._context.report(Sighting(cursor, occurrences, trouble, gap))

    async def look(self) -> None:
        cursor, host = self._cursor, self._source.host
        self.scans = [
            await scan(pattern, host, self._context) for pattern in self._patterns.values()
        ]
        logs = {path: stamp for one in self.scans for path, stamp in one.files.items()}
        trouble = next((one.trouble for one in self.scans if one.trouble), "")
        if cursor.begun != list(self._patterns):
            self._begin(logs)
            await self.report(trouble)
        before, search = dict(self.read_through), Search(host, self._context, logs, cursor.tracks)
        trouble = await self._follow_all(search, list(cursor.tracks)) or trouble
        trouble = await self._follow_all(search, self._add_new_logs()) or trouble
        if self.read_through != before:
            if not trouble:
                cursor.complete = max(
                    cursor.complete, round((self.scans[0].began - _COARSE) * NANO)
                )
            if self.read_through.keys() != before.keys():
                self._reported_at = 0.0
        await self.report(trouble)

    def _begin(self, logs: dict[str, Stamp]) -> None:
        """Sets aside what stood in the logs when the wait began."""
        cursor, since = self._cursor, self._context.since
        if set(cursor.begun) - self._patterns.keys():
            cursor.tracks[:] = [track for track in cursor.tracks if track.log in logs]
        known, begun = {track.identity for track in cursor.tracks}, []
        for written, seen in zip(self._patterns, self.scans, strict=True):
            if written in cursor.begun:
                begun.append(written)
            elif seen.files or not seen.trouble:
                begun.append(written)
                cursor.complete, self._reported_at = round(seen.began * NANO), 0.0
                for path, stamp in {} if self._source.from_start else seen.files.items():
                    came, is_written = (
                        since < seen.time_of(at) <= time.time() for at in (stamp.birth, stamp.mtime)
                    )
                    if came or stamp.identity in known:
                        continue
                    if is_written and time.time() - since > _LATE:
                        self._gaps.append(
                            f"lines written to {path} before it could first be read may be missed"
                        )
                    known.add(stamp.identity)
                    # If it has been written to since then, at least its last line is new.
                    cursor.tracks.append(
                        Track(path, path, stamp.identity, stamp.size, back=1 + is_written)
                    )
        cursor.begun = begun

    def _add_new_logs(self) -> list[Track]:
        known, new = (
            {track.identity for track in self._cursor.tracks},
            dict[tuple[int, int], Track](),
        )
        for written, seen in zip(self._patterns, self.scans, strict=True):
            for path, stamp in sorted(seen.files.items(), key=lambda file: file[1].mtime):
                if stamp.identity not in known and written in self._cursor.begun:
                    new.setdefault(stamp.identity, Track(path, path, stamp.identity))
        self._cursor.tracks += new.values()
        return list(new.values())

    async def _follow_all(self, search: Search, tracks: list[Track]) -> str:
        """Returns the trouble with one of them. The others go on."""
        waiting, trouble, cursor = deque(tracks), "", self._cursor
        while waiting:
            track = waiting.popleft()
            try:
                stamp = await search.locate(track)
                if (
                    stamp
                    and stamp != self.read_through.get(track)
                    and search.is_log(track)
                    and not track.offset
                ):
                    if earlier := await search.unseen_rotations(track, cursor.complete):
                        at = cursor.tracks.index(track)
                        cursor.tracks[at:at] = earlier
                        waiting.extendleft([track, *reversed(earlier)])
                        continue
                if stamp and await self._read_on(search, track, stamp):
                    if not search.is_log(track) and self._age(stamp) > _FOLLOW_ROTATED:
                        self._drop(track)
                elif await search.move_to_copy(track):
                    waiting.appendleft(track)
                else:
                    self._lose(track, "was truncated or written over" if stamp else "has gone")
            except Trouble as error:
                trouble = str(error)
                self.read_through.pop(track, None)
        return trouble

    def _age(self, stamp: Stamp) -> float:
        return self.scans[0].began - stamp.ctime / NANO

    def _drop(self, track: Track) -> None:
        self._cursor.tracks.remove(track)
        self._cursor.complete = max(
            self._cursor.complete, track.mtime
        )  # an older copy holds nothing new
        self.read_through.pop(track, None)

    def _lose(self, track: Track, how: str) -> None:
        if track.path == track.log and track not in self.read_through:
            self._gaps.append(
                f"{track.log} {how} while it was not being read; lines may have been missed"
            )
        self._drop(track)

    async def _go_back(self, search: Search, track: Track) -> None:
        """To the start of a line. A half-written one is new."""
        start = max(0, track.offset - MAX_LINE_BYTES) // 4 * 4
        reading = await search.read(track.path, track.identity, start, track.offset - start)
        if reading.stamp.size >= track.offset:
            code, end = Code(self._source.encoding, reading.head), len(reading.data)
            behind = code.after_last(reading.data, 0, end)
            if track.back > 1 and behind == end:
                behind = code.after_last(reading.data, 0, max(0, end - code.width))
            track.in_long_line = bool(start and not behind)
            track.offset, track.marks, track.back = start + behind, reading.marks(start, behind), 0
            track.mtime = reading.stamp.mtime

    async def _read_on(self, search: Search, track: Track, stamp: Stamp) -> bool:
        """False if the file no longer holds what was read from it."""
        is_all = not search.is_log(track) and self._age(stamp) > _LAST_LINE_AFTER
        if stamp == self.read_through.get(track) and not (is_all and stamp.size > track.offset):
            return True
        was_watched, last_read = track in self.read_through, self.scans[0].time_of(track.mtime)
        if track.back:
            await self._go_back(search, track)
        wanted, enough = _LEAST_READ, _AT_ONCE if self._context.repeats else 1
        while True:
            reading = await search.read(track.path, track.identity, track.offset, wanted)
            if not reading.continues(track):
                return False
            code, is_end = Code(self._source.encoding, reading.head), len(reading.data) < wanted
            taken = await in_thread(
                self._sieve.take, reading.data, code, track.in_long_line, is_all and is_end, enough
            )
            track.marks, track.mtime = (
                reading.marks(track.offset, taken.length),
                reading.stamp.mtime,
            )
            track.offset, track.in_long_line = track.offset + taken.length, taken.in_long_line
            # A line has no time of its own, but it is no later than its file's last change.
            moment = min(
                time.time(), max(self._context.since, self.scans[0].time_of(reading.stamp.ctime))
            )
            is_last = is_end and code.after_first(reading.data, 0, len(reading.data)) == len(
                reading.data
            )
            earliest = (
                None if was_watched or is_last else min(moment, max(self._context.since, last_read))
            )
            found = tuple(
                Occurrence(moment, {"path": track.log} | one, earliest) for one in taken.matches
            )
            await self.report(None, found)
            if len(taken.matches) < enough and (
                is_end or (taken.length and track.offset >= stamp.size)
            ):
                self.read_through[track] = (
                    stamp  # what came since the scan is for the next look: others wait too
                )
                return True
            if not is_end:
                self.read_through.pop(track, None)
            wanted = min(
                _MOST_READ, max(_LEAST_READ, 2 * taken.length if taken.length else 4 * wanted)
            )
