"""Carries the cursor of a `wait_log` over to another machine's engine.

The logs here may be the very same files, on a shared mount; or copies, which may lag; or this
machine's own. Inodes and folders tell nothing, so a track goes on only in a file that holds what
it has read. Any other log is taken up at its end, and that is a gap.

A track that fits no file is *parked*. A lagging copy may yet catch up with it, or its machine may
take over again, and what it has read must then not be read a second time.
"""

import glob
import os
from contextlib import suppress
from fnmatch import fnmatchcase

from msgspec.structs import replace

from engine.model.events import EventLog, LogLines
from engine.model.relocation import levels_up, relocated
from engine.monitors.context import MonitorContext
from engine.monitors.logs.state import Located, LogSet
from engine.monitors.logs.surroundings import File, Surroundings
from engine.monitors.logs.tracks import Cursor, LogReader, Track, Unreadable
from engine.monitors.scanning import NANO, Identity

_MOST_PARKED = 1000


class TakeOver:
    """Works out one new cursor from another machine's, which it leaves as it is."""

    def __init__(
        self,
        source: LogLines | EventLog,
        context: MonitorContext,
        sets: list[LogSet],
        theirs: Cursor,
    ) -> None:
        self._context = context
        self._sets = sets
        self._theirs = theirs
        self._levels = sorted({up for up in map(levels_up, source.paths) if up is not None})
        self._reader = LogReader("", context)
        self._surroundings = Surroundings("", context, {})
        self._logs = {path: stamp for logs in sets for path, stamp in logs.logs.items()}
        self._log_paths = {stamp.identity: path for path, stamp in self._logs.items()}
        self._found: dict[Identity, Track] = {}
        self._parked: list[Track] = []
        self._unknown: set[str] = set()  # the logs of which lines may be missed
        self._complete = theirs.complete

    async def cursor_and_gaps(self) -> tuple[Cursor, list[str]]:
        """Raises `Moved` and `Trouble`."""
        for track in self._theirs.parked:
            await self._carry_over(track, is_current=False)
        for track in self._theirs.tracks:
            await self._carry_over(track, is_current=True)
        self._take_up_other_logs()
        if self._unknown:  # or a rotation of such a log would be read from its start
            self._complete = max(self._complete, round(self._sets[0].scan.began * NANO))
        cursor = Cursor(
            begun=self._theirs.begun,
            tracks=sorted(self._found.values(), key=lambda track: track.mtime),
            complete=self._complete,
            parked=self._parked[-_MOST_PARKED:],
            strays=self._theirs.strays,
        )
        cause = "is not the log that the last engine has read; lines may have been missed"
        return cursor, [f"{log} {cause}" for log in sorted(self._unknown)]

    def _path_here(self, path: str) -> str:
        if any(fnmatchcase(path, logs.pattern) for logs in self._sets):
            return path
        origin = self._theirs.folder
        if not origin:  # an engine that is alone notes none
            name = os.path.basename(path)
            return next((log for log in self._logs if os.path.basename(log) == name), path)
        for levels in self._levels:
            moved = relocated(path, origin, str(self._context.folder), levels)
            if moved != path:
                return moved
        return path

    async def _carry_over(self, theirs: Track, *, is_current: bool) -> None:
        track = replace(theirs, log=self._path_here(theirs.log))
        has_ended = track.is_finished or (track.is_rotated and not track.has_backlog)
        if has_ended:  # so that its copy is not taken for an unseen rotation
            self._complete = max(self._complete, track.mtime)
        if track.is_finished:
            return
        file = await self._file_of(track)
        if file is None:
            if track.offset and track.checksums:
                self._parked.append(track)
            if is_current and not has_ended:
                self._unknown.add(track.log)
            return
        track.identity = file.stamp.identity
        track.path = file.path
        track.mtime = file.stamp.mtime
        rival = self._found.get(track.identity)
        if rival is None or rival.offset <= track.offset:
            self._found[track.identity] = track

    async def _file_of(self, track: Track) -> File | None:
        logs = [self._log_paths.get(track.identity), track.log]
        for file in (File(path, self._logs[path]) for path in logs if path and path in self._logs):
            if await self._is_continued_in(track, file):
                return file
        folder, name = os.path.split(track.log)
        nearby = await self._surroundings.neighbours(folder, glob.escape(name))
        for file in nearby.possible_copies(track.log):
            is_same_file = file.stamp.identity == track.identity
            if (track.offset or is_same_file) and await self._is_continued_in(track, file):
                return file
        return None

    async def _is_continued_in(self, track: Track, file: File) -> bool:
        if not track.offset:  # nothing can be compared, but an older file has nothing new
            return not file.stamp.size or file.stamp.mtime >= track.mtime
        with suppress(Unreadable):
            reading = await self._reader.read(file.path, file.stamp.identity, track.offset)
            return reading.continues(track)
        return False

    def _take_up_other_logs(self) -> None:
        """One that has been made since the last engine looked is left for the survey to find."""
        first_scan = self._sets[0].scan
        for path, stamp in self._logs.items():
            is_new = path not in self._unknown and stamp.mtime > self._theirs.complete
            if stamp.identity in self._found or is_new or not stamp.size:
                continue
            self._unknown.add(path)
            track = Track(path, path, stamp.identity, unread_since=first_scan.began)
            track.skip_to_end(stamp)
            self._found[stamp.identity] = track


async def skip_what_was_read(
    cursor: Cursor, reader: LogReader, track: Track, located: Located
) -> None:
    """Move a track past what a parked one has read, as a lagging copy catches up."""
    stamp = located.stamp
    for parked in cursor.parked:
        if parked.log != track.log or parked.offset <= track.offset:
            continue
        if stamp.size < parked.offset:
            is_lagging = located.is_log and stamp.mtime <= parked.mtime
            if is_lagging and track.offset < stamp.size:
                track.skip_to_end(stamp)
            continue
        reading = await reader.read(located.path, track.identity, parked.offset)
        if reading.continues(parked):
            track.offset = parked.offset
            track.checksums = parked.checksums
            track.in_long_line = parked.in_long_line
            track.newlines_back = 0
            cursor.parked = [other for other in cursor.parked if other is not parked]
