"""Works out, before anything is read, which files hold the unread lines of the logs.

Rotation does one of three things to a log, and may do them several times between two rounds:

- It renames the file. The track follows the inode, by its pin or by a search.
- It copies or compresses the file, and then truncates or deletes it. The track moves to the copy,
  which it knows by the checksums of what it has read.
- It destroys the file, or puts it out of reach. Lines may be lost, and that is a gap.

Whatever is then under the log's name is new, and gets a track from its start. So does a file that
became the log and was rotated away between two rounds. It has no track to be known by, and is
found by its name and by having been written since the last round.

A survey takes several scans, and logrotate may be at work between them. So its conclusions only
stand if a last scan confirms them. Otherwise they are undone, and the round is tried again.
"""

import glob
import os
from collections import defaultdict
from contextlib import suppress
from copy import copy
from fnmatch import fnmatchcase

from engine.monitors.agent import file_probe
from engine.monitors.context import Trouble
from engine.monitors.logs import names
from engine.monitors.logs.lookalikes import find_lookalikes
from engine.monitors.logs.pins import Whereabouts
from engine.monitors.logs.state import Located, LogSet, Memory
from engine.monitors.logs.surroundings import File, Neighbours, Surroundings
from engine.monitors.logs.tracks import Cursor, LogReader, Moved, Track, Unreadable
from engine.monitors.logs.trimming import skip_kept_lines
from engine.monitors.scanning import NANO
from engine.monitors.threads import in_thread


class Survey:
    """Brings the cursor's tracks in line with the files, once."""

    def __init__(
        self,
        sets: list[LogSet],
        cursor: Cursor,
        memory: Memory,
        reader: LogReader,
        surroundings: Surroundings,
    ) -> None:
        self._sets = [logs for logs in sets if logs.written in cursor.begun]
        self._clock = sets[0].scan
        self._cursor = cursor
        self._memory = memory
        self._reader = reader
        self._surroundings = surroundings
        self._logs = {path: stamp for logs in self._sets for path, stamp in logs.logs.items()}
        self._log_paths = {stamp.identity: path for path, stamp in self._logs.items()}
        self._known = {track.identity for track in cursor.tracks}
        self._by_log: defaultdict[str, list[Track]] = defaultdict(list)
        self.is_complete = True  # whatever was written before the scan now has a track
        self.located: dict[Track, Located] = {}
        self.trouble = next((logs.scan.trouble for logs in sets if logs.scan.trouble), "")

    async def run(self, *, is_first: bool) -> None:
        """If it raises, the cursor is as it was."""
        cursor = self._cursor
        before = {track: copy(track) for track in cursor.tracks}
        complete = cursor.complete
        gaps = list(self._memory.gaps)
        try:
            await self._survey(is_first)
            await self._confirm(before)
        except (Moved, Trouble):
            for track, earlier in before.items():
                track.log = earlier.log
                track.path = earlier.path
                track.identity = earlier.identity
            cursor.tracks = list(before)
            cursor.complete = complete
            self._memory.gaps = gaps
            raise
        for track in before.keys() - set(cursor.tracks):
            self._memory.read_through.pop(track, None)

    async def _survey(self, is_first: bool) -> None:
        tracks = list(self._cursor.tracks)
        for track in tracks:
            self._by_log[track.log].append(track)
        for track in tracks:
            try:
                await self._follow(track)
            except Unreadable as error:  # the other logs go on
                self.trouble = str(error)
                self._memory.read_through.pop(track, None)
        self._add_new_logs()
        await skip_kept_lines(tracks, self.located, self._reader)
        await self._note_heads()
        for logs in self._sets:
            for folder in self._folders_to_search(logs):
                neighbours = await self._surroundings.neighbours(folder, logs.name_pattern)
                await self._add_unseen_rotations(logs, folder, neighbours, is_first)
        await self._tell_of_lookalikes()

    async def _note_heads(self) -> None:
        """A log that nothing was read from has no checksums, and could be emptied and refilled."""
        for track, located in self.located.items():
            if located.is_log and located.stamp.size and not track.offset:
                with suppress(Unreadable):
                    reading = await self._reader.read(located.path, track.identity, 0)
                    self.located[track] = located._replace(head=reading.head)

    async def _confirm(self, before: dict[Track, Track]) -> None:
        """Check the files of each log that has been rotated, or that a rotation was found for."""
        tracks = self._cursor.tracks
        rotated = {track.log for track in before.keys() ^ set(tracks)}
        for track, earlier in before.items():
            if track.path != earlier.path:
                rotated.add(track.log)
        await self._surroundings.confirm(
            File(located.path, located.stamp)
            for track, located in self.located.items()
            if track.log in rotated and not located.is_deleted
        )

    # Following the tracks that there are.

    async def _follow(self, track: Track) -> None:
        located = await self._locate(track)
        if located and (track.is_finished or await self._is_intact(track, located)):
            self.located[track] = located
        elif track.is_finished or not await self._move_to_copy(track, track):
            await self._lose(track, was_overwritten=located is not None)

    async def _locate(self, track: Track) -> Located | None:
        if track.identity in self._log_paths:
            track.log = track.path = self._log_paths[track.identity]
            return Located(track.path, self._logs[track.path], is_log=True)
        pinned = await self._whereabouts(track)
        if pinned:
            self._note_path(track, pinned.path)
            if pinned.is_deleted:
                return await self._locate_deleted(track, pinned)
            return Located(pinned.path, pinned.stamp)
        file = await self._surroundings.at(track.path, track.identity)
        if file is None:
            file = await self._surroundings.beside(track.path, track.identity)
        if file is None:
            nearby = (await self._neighbours_of(track)).possible_copies(track.log)
            file = next((near for near in nearby if near.stamp.identity == track.identity), None)
        if file is None:
            return None
        self._note_path(track, file.path)
        return Located(*file)

    async def _whereabouts(self, track: Track) -> Whereabouts | None:
        pin = self._memory.pins.get(track.identity)
        try:
            return await in_thread(pin.whereabouts) if pin else None
        except OSError:  # as when a file server has lost the file
            return None

    def _note_path(self, track: Track, path: str) -> None:
        track.path = path
        folder = os.path.dirname(track.log)
        if os.path.dirname(path) != folder:
            self._cursor.old_folders[folder] = os.path.dirname(path)

    async def _locate_deleted(self, track: Track, pinned: Whereabouts) -> Located:
        """A copy of all of it is better than the pin, as the copy outlasts the engine."""
        link = self._memory.pins[track.identity].link
        located = Located(link, pinned.stamp, is_deleted=True, has_writer=pinned.has_writer)
        size = pinned.stamp.size
        if pinned.has_writer or not size or not await self._is_intact(track, located):
            return located
        end = await self._reader.read(link, track.identity, size)
        whole = Track(
            track.log, link, track.identity, size, end.checksums(size), pinned.stamp.mtime
        )
        if await self._move_to_copy(track, whole):
            return self.located[track]
        return located

    async def _is_intact(self, track: Track, located: Located) -> bool:
        """Whether its file still holds what was read from it."""
        stamp = located.stamp
        if stamp == self._memory.read_through.get(track):
            return True
        if track.offset:
            reading = await self._reader.read(located.path, track.identity, track.offset)
            return reading.continues(track)
        if not located.is_log and not located.is_deleted:
            (await self._neighbours_of(track)).wait_for_compression(File(located.path, stamp))
        # An empty file that has been written to since, and is empty again, was truncated.
        was_emptied = not stamp.size and track.checksums is not None and stamp.mtime != track.mtime
        return not was_emptied

    async def _move_to_copy(self, track: Track, proof: Track) -> bool:
        """Move a track to a file that holds all that `proof` has read, if there is one."""
        if not (proof.offset and proof.checksums):
            return False
        for file in await self._untracked_copies(proof):
            try:
                start = await self._reader.read(file.path, file.stamp.identity, 0)
                if not start.starts_as(proof):
                    continue
                reading = await self._reader.read(file.path, file.stamp.identity, proof.offset)
            except Unreadable:
                continue
            if reading.continues(proof):
                self._known.discard(track.identity)
                self._known.add(file.stamp.identity)
                track.identity = file.stamp.identity
                self._note_path(track, file.path)
                self.located[track] = Located(*file, is_log=track.identity in self._log_paths)
                return True
        return False

    async def _untracked_copies(self, track: Track) -> list[File]:
        nearby = (await self._neighbours_of(track)).possible_copies(track.log)
        return [file for file in nearby if self._may_succeed(file, track)]

    def _may_succeed(self, file: File, track: Track) -> bool:
        """Whether a file has no track, and was written no earlier than this track's."""
        mtime = file.stamp.mtime
        if mtime % NANO == 0:  # some compressors keep only the seconds
            mtime += NANO
        return mtime >= track.mtime and file.stamp.identity not in self._known

    async def _lose(self, track: Track, *, was_overwritten: bool) -> None:
        """Drop a track whose file is not to be found, and tell if lines may have gone with it."""
        rotations = (await self._neighbours_of(track)).rotations(track.log)
        successors = [file for file in rotations if self._may_succeed(file, track)]
        # Nothing can prove which file is the copy of an empty log. It is found as an unseen one.
        is_carried_on = bool(successors) and not track.offset
        if not is_carried_on and self._may_have_lost_lines(track, was_overwritten):
            how = "was truncated or written over" if was_overwritten else "has gone"
            self._memory.gaps.append(
                f"{track.log} {how}, and no copy of it can be read; lines may have been missed"
            )
        if track.offset and successors and not await self._is_readable(successors[0], track):
            # This may be the copy. If it were read later, from its start, lines would repeat.
            self._add(self._finished(track.log, successors[0]), Located(*successors[0]))
        self._cursor.tracks.remove(track)
        self._by_log[track.log].remove(track)
        self._known.discard(track.identity)
        if track.offset:  # an older copy holds nothing new
            self._cursor.complete = max(self._cursor.complete, track.mtime)

    def _may_have_lost_lines(self, track: Track, was_overwritten: bool) -> bool:
        if track.has_backlog:
            return True
        was_watched = track in self._memory.read_through
        if track.is_rotated or track.is_finished:
            return False  # an old file, read to its end, has been removed in its turn
        if was_overwritten or track.log in self._logs or not was_watched:
            return True
        # Under a wildcard, logs that have served their time are deleted as a matter of course.
        return file_probe.is_literal(self._set_of(track).pattern)

    async def _is_readable(self, file: File, track: Track) -> bool:
        try:
            reading = await self._reader.read(file.path, file.stamp.identity, track.offset)
        except Unreadable:
            return False
        return not reading.damage

    def _set_of(self, track: Track) -> LogSet:
        name = os.path.basename(track.log)
        fitting = (logs for logs in self._sets if fnmatchcase(name, logs.name_pattern))
        # A variable in the path may have had another value when this track was made.
        return next(fitting, LogSet("", glob.escape(track.log), self._clock))

    async def _neighbours_of(self, track: Track) -> Neighbours:
        folder = os.path.dirname(track.log)
        return await self._surroundings.neighbours(folder, self._set_of(track).name_pattern)

    # Adding tracks for files that are new.

    def _add(self, track: Track, located: Located) -> None:
        tracks = self._cursor.tracks
        relatives = self._by_log[track.log]
        later = [other for other in relatives if self._comes_after(other, located)]
        if later and not located.is_log:
            tracks.insert(min(tracks.index(other) for other in later), track)
        else:
            tracks.append(track)
        relatives.append(track)
        self._known.add(track.identity)
        self.located[track] = located

    def _comes_after(self, track: Track, rotated: Located) -> bool:
        located = self.located.get(track)
        return located is not None and (located.is_log or located.stamp.mtime > rotated.stamp.mtime)

    def _new_track(self, log: str, file: File) -> Track:
        return Track(
            log=log,
            path=file.path,
            identity=file.stamp.identity,
            unread_since=self._clock.time_of(self._cursor.complete),
            has_backlog=file.stamp.size > 0,
        )

    def _finished(self, log: str, file: File) -> Track:
        return Track(log, file.path, file.stamp.identity, mtime=file.stamp.mtime, is_finished=True)

    def _add_new_logs(self) -> None:
        logs = [File(path, stamp) for path, stamp in self._logs.items()]
        for file in sorted(logs, key=lambda file: file.stamp.mtime):
            if file.stamp.identity not in self._known:
                track = self._new_track(file.path, file)
                track.unread_since = max(track.unread_since, self._clock.time_of(file.stamp.birth))
                self._add(track, Located(*file, is_log=True))

    def _folders_to_search(self, logs: LogSet) -> list[str]:
        """Those in which a log may have been rotated unseen: it is absent, or not yet read from."""
        folders = set()
        for folder, stamp in logs.scan.folders.items():
            if stamp.mtime > self._cursor.complete and logs.may_hold_logs(folder):
                folders.add(folder)
        for path, stamp in logs.logs.items():
            if self._is_unread(path) and stamp.ctime > self._cursor.complete:
                folders.add(os.path.dirname(path))
        return sorted(folders)

    def _is_unread(self, log: str) -> bool:
        """Whether nothing has been read from the file that now has this name, if there is one."""
        current = self._logs.get(log)
        return not any(
            track.offset and current and track.identity == current.identity
            for track in self._by_log.get(log, ())
        )

    async def _add_unseen_rotations(
        self, logs: LogSet, folder: str, neighbours: Neighbours, is_first: bool
    ) -> None:
        recent = [
            File(path, stamp)
            for path, stamp in neighbours.files.items()
            if stamp.mtime > self._cursor.complete and stamp.size
        ]
        for file in sorted(recent, key=lambda file: (file.stamp.mtime, file.stamp.birth)):
            log = self._origin_of(file.path, logs, folder)
            if file.stamp.identity in self._known or not log:
                continue
            if not neighbours.may_belong(file.path, log):
                continue
            if is_first and not self._clock.is_since(file.stamp.mtime, 0):
                # It is old, and only seems new since the clock has been set back.
                self._add(self._finished(log, file), Located(*file))
            elif self._is_unread(log) and not self._is_only_touched(file, log):
                neighbours.wait_for_compression(file)
                if await self._is_copy_of_a_tracked_file(file, log):
                    self.is_complete = False  # it must be found again if the original goes
                else:
                    self._add(self._new_track(log, file), Located(*file))

    def _is_only_touched(self, file: File, log: str) -> bool:
        """An old file may have been copied over, but not from a log that has not changed."""
        current = self._logs.get(log)
        complete = self._cursor.complete
        return current is not None and max(current.ctime, file.stamp.birth) <= complete

    async def _tell_of_lookalikes(self) -> None:
        found = await find_lookalikes(self.located, self._surroundings, self._cursor.complete)
        for file, log in found.items():
            self._add(self._finished(log, file), Located(*file))  # so that it is told of once
            self._memory.gaps.append(
                f"{file.path} seems to be a rotation of {log}; its lines may have been missed"
            )

    def _origin_of(self, path: str, logs: LogSet, folder: str) -> str:
        """The log of which a file is a rotation, going by its name."""
        for origin in names.origins_of(path):
            log = os.path.join(folder, origin.name)
            is_known = log in self._by_log
            if is_known or (origin.is_sure and fnmatchcase(origin.name, logs.name_pattern)):
                return log
        return ""

    async def _is_copy_of_a_tracked_file(self, file: File, log: str) -> bool:
        """As it is between a rotation's copying, and its truncating or deleting the original."""
        for track in self._by_log.get(log, ()):
            original = self.located.get(track)
            if original is None or names.is_rotation_of(original.path, log):
                continue
            stamp = original.stamp
            is_born_later = stamp.birth > file.stamp.mtime
            is_refilled = stamp.size <= file.stamp.size and stamp.mtime > file.stamp.mtime
            if original.is_log and (is_born_later or is_refilled):
                continue  # what they share is a line that was simply written again
            try:
                copy = await self._reader.read(file.path, file.stamp.identity, 0)
                start = await self._reader.read(original.path, track.identity, 0)
            except Unreadable:
                continue
            if copy.head and start.head.startswith(copy.head):
                return True
        return False
