"""The monitor of `wait_log` and `wait_eventlog`, which differ only in how a line is matched.

Each round scans for the logs, surveys their `rotation`, and goes on `reading`. Among very many
logs, `glances` take the place of most rounds.
"""

import math
import os
import time
from collections.abc import Awaitable, Callable
from functools import partial

import msgspec

from engine.model.codec import digest
from engine.model.events import EventLog, LogLines, PathSpec
from engine.model.variables import BUILT_INS, names_in
from engine.monitors.context import MonitorContext, Trouble
from engine.monitors.logs import event_log, pins
from engine.monitors.logs.glances import LEAST_LOGS, Glances
from engine.monitors.logs.reading import COARSE, LAST_LINE_AFTER, TrackReader, matcher_of
from engine.monitors.logs.reporting import Reporter
from engine.monitors.logs.rotation import Survey
from engine.monitors.logs.state import Located, LogSet, Memory
from engine.monitors.logs.surroundings import Surroundings
from engine.monitors.logs.take_over import TakeOver, skip_what_was_read
from engine.monitors.logs.tracks import Cursor, LogReader, Moved, Track, Unreadable
from engine.monitors.scanning import NANO, Pacer, Scan, pattern_of, scan
from engine.monitors.threads import in_thread

_AFTER_A_MOVE = 0.05
_LATE = 2.0  # a first scan that is later than this may have missed lines
_FOLLOW_ROTATED = 86400.0  # a writer may go on in a rotated file until it is restarted

_Step = Callable[[Track, Located], Awaitable[None]]


async def monitor_logs(source: LogLines | EventLog, context: MonitorContext) -> None:
    with context.notifier.subscribe() as subscription:
        pacer = Pacer(subscription, source.host, context)
        monitor = _LogMonitor(source, context, pacer)
        while True:
            try:
                await monitor.look(subscription.take_changes())
            except Moved:
                await monitor.reporter.report()
                await pacer.pause(monitor.scans, _AFTER_A_MOVE)
            except Trouble as trouble:
                monitor.memory.read_through.clear()
                await monitor.reporter.report(str(trouble))
                await pacer.pause([])
            else:
                await pacer.pause(monitor.scans, monitor.longest_pause())


def _spelling(path: PathSpec, context: MonitorContext) -> str:
    """What a path is known by. With another parameter it is another, but not on another date."""
    own_names = (names_in(path.text) & context.variables.keys()) - BUILT_INS
    written = os.path.join(path.folder, path.text)
    if not own_names:
        return written
    return f"{written} {digest([context.variables[name] for name in sorted(own_names)])}"


class _LogMonitor:
    def __init__(self, source: LogLines | EventLog, context: MonitorContext, pacer: Pacer) -> None:
        self._source = source
        self._context = context
        self._pacer = pacer
        self._patterns = {
            _spelling(path, context): pattern_of(path, source.host, context)
            for path in source.paths
        }
        cursor = msgspec.convert(context.cursor or {}, Cursor)
        # A cursor of state format 1 has the paths with none of their variables expanded.
        spellings = {
            os.path.join(path.folder, path.text): _spelling(path, context) for path in source.paths
        }
        cursor.begun = [spellings.get(begun, begun) for begun in cursor.begun]
        self.memory = Memory()
        self.reporter = Reporter(context, cursor, self.memory)
        self.scans: list[Scan] = []
        self._matcher = matcher_of(source, context)
        self._is_first_survey = False
        self._glances: Glances | None = None

    @property
    def _cursor(self) -> Cursor:
        return self.reporter.cursor

    def longest_pause(self) -> float:
        pause = self._glances.time_left() if self._glances else math.inf
        if self.reporter.has_unstored_progress:
            return min(pause, self.reporter.quiet_period)
        return pause

    async def look(self, changed: set[str] | None) -> None:
        """Glance at the paths that have changed, or else make a whole round."""
        glances = self._glances
        self._glances = None  # it stays so if what follows raises
        if glances and changed is not None and await self._glance(glances, changed):
            self._glances = glances
        else:
            await self._run_round()

    async def _glance(self, glances: Glances, changed: set[str]) -> bool:
        """Returns false if a whole round is needed."""
        if not glances.may_do_for(changed):
            return False
        paths = list(changed)
        scans = [
            await scan(pattern, "", self._context, paths) for pattern in self._patterns.values()
        ]
        grown = glances.grown(changed, scans)
        if grown is None:
            return False
        lines = self._track_reader(LogReader("", self._context), scans[0])
        try:
            for track, located in grown.items():
                await lines.read_on(track, located)
        except (Moved, Unreadable):
            return False
        if self.reporter.has_news:
            await self.reporter.report()
        for found, before in zip(scans, self.scans, strict=True):
            found.folders = before.folders  # the kernel must go on telling of them all
        self.scans = scans
        return not event_log.trouble_with_content(grown, self._source.encoding)

    async def _run_round(self) -> None:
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
            troubles = (found.trouble for found in self.scans if found.trouble)
            await self.reporter.report(next(troubles, ""))
        is_first = self._is_first_survey
        reader = LogReader(host, self._context)
        surroundings = Surroundings(host, self._context, self._cursor.old_folders)
        survey = Survey(sets, self._cursor, self.memory, reader, surroundings)
        await survey.run(is_first=is_first)
        self._is_first_survey = False
        await self._renew_pins(survey.located)

        lines = self._track_reader(reader, self.scans[0])
        if self._cursor.parked:
            await self._with_each_track(partial(skip_what_was_read, self._cursor, reader), survey)
        trouble = await self._with_each_track(lines.go_back, survey)
        if is_first:  # the tracks now have checksums, by which a copy can be known
            self.reporter.make_due()
            await self.reporter.report(trouble or survey.trouble)
        trouble = await self._with_each_track(lines.read_on, survey) or survey.trouble
        await self._finish_round(survey, trouble)

    async def _finish_round(self, survey: Survey, trouble: str) -> None:
        cursor = self._cursor
        is_complete = survey.is_complete and not trouble
        if is_complete:
            # Not before they are read, since a file with no checksums yet is only found by time.
            cursor.complete = max(cursor.complete, round((self.scans[0].began - COARSE) * NANO))
        self._drop_spent_tracks(survey.located)
        trouble = trouble or event_log.trouble_with_content(cursor.tracks, self._source.encoding)
        await self.reporter.report(trouble)

        is_settled = is_complete and not (trouble or cursor.parked)
        if is_settled and len(cursor.tracks) >= LEAST_LOGS and not self._source.host:
            self._glances = Glances(survey.located, self._pacer.period(self.scans))

    def _track_reader(self, reader: LogReader, first_scan: Scan) -> TrackReader:
        return TrackReader(
            source=self._source,
            since=self._context.since,
            matcher=self._matcher,
            reporter=self.reporter,
            memory=self.memory,
            reader=reader,
            clock=first_scan,
        )

    async def _take_over(self, sets: list[LogSet]) -> None:
        """Logs on a host are the same files to every engine."""
        context = self._context
        if self._source.host:
            return
        if self._cursor.begun and self._cursor.machine != context.machine:
            take_over = TakeOver(self._source, context, sets, self._cursor)
            self.reporter.cursor, gaps = await take_over.cursor_and_gaps()
            self.memory.gaps += gaps
        if context.machine:
            self._cursor.machine = context.machine
            self._cursor.folder = str(context.folder)

    async def _with_each_track(self, step: _Step, survey: Survey) -> str:
        """Return the trouble with one of them. The others go on."""
        trouble = ""
        for track in self._cursor.tracks:
            if track in survey.located and not track.is_finished:
                try:
                    await step(track, survey.located[track])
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
        still_for = self.scans[0].age_of(located.stamp.ctime)
        if located.is_deleted and not located.has_writer:
            return still_for > LAST_LINE_AFTER
        return still_for > _FOLLOW_ROTATED
