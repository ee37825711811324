"""Which files hold a log's unread lines, through every kind of rotation.

A track says how far one file has been read. The file is known by its inode and by the bytes that
were read, never by its name. So a track follows a log that is renamed, and moves to the copy of one
that is truncated; whatever is then under the log's name is new, and is read from its start.
"""

import glob
import os
import re
import zlib
from typing import NamedTuple

from msgspec import Struct

from engine.monitors.agent import file_probe
from engine.monitors.context import MonitorContext, Trouble
from engine.monitors.scanning import Stamp, scan

_MARK = 1024  # so many bytes at a file's start, and before the offset, must stay the same


class Track(Struct, omit_defaults=True, eq=False):
    log: str  # the name under which it was the log
    path: str  # where it is now
    identity: tuple[int, int]
    offset: int = 0
    marks: tuple[int, int] | None = None  # None until it has been read
    mtime: int = 0  # when it was last read from
    in_long_line: bool = False
    back: int = 0  # at a first look: how many newlines to go back from the offset


class Reading(NamedTuple):
    stamp: Stamp
    head: bytes
    before: bytes
    data: bytes

    def marks(self, offset: int, taken: int = 0) -> tuple[int, int]:
        """Of the place `taken` bytes behind the offset at which this was read."""
        before = self.before + self.data[max(0, taken - _MARK) : taken]
        return zlib.crc32(self.head[: offset + taken]), zlib.crc32(before[-_MARK:])

    def continues(self, track: Track) -> bool:
        return self.stamp.size >= track.offset and track.marks in (None, self.marks(track.offset))


class Moved(Exception):
    """A file has changed its name since the scan."""


def _is_rotation(path: str, log: str) -> bool:
    """As app.log.1, app.log-20270104 and app.1.log are of app.log. Compressed files are not."""
    stem, suffix = map(re.escape, os.path.splitext(log))
    number = "[._-][0-9][0-9._T:-]*"
    return re.fullmatch(f"{stem}(?:{suffix}{number}|{number}{suffix})", path) is not None


class Search:
    """Lasts for one look. `logs` are the files that the user's paths name now."""

    def __init__(
        self, host: str, context: MonitorContext, logs: dict[str, Stamp], tracks: list[Track]
    ) -> None:
        self._host, self._context, self._logs, self._tracks = host, context, logs, tracks
        self._names = {stamp.identity: path for path, stamp in logs.items()}
        self._folders: dict[str, dict[str, Stamp]] = {}

    async def read(
        self, path: str, identity: tuple[int, int], offset: int, length: int = 0
    ) -> Reading:
        before = min(offset, _MARK)
        ranges = [
            [offset - before, before + length],
            [0, _MARK],
        ]  # the head last, as the log may grow meanwhile
        answer = await self._context.probe(self._host, file_probe.read, path, ranges)
        if "trouble" in answer:
            raise Trouble(answer["trouble"])
        if not answer or (stamp := Stamp(*answer["stamp"])).identity != identity:
            raise Moved
        rest, head = (piece.encode("latin-1") for piece in answer["pieces"])
        return Reading(stamp, head, rest[:before], rest[before:])

    async def _scan(self, pattern: str) -> dict[str, Stamp]:
        seen = await scan(pattern, self._host, self._context)
        if seen.trouble:
            raise Trouble(seen.trouble)
        return seen.files

    async def _beside(self, path: str) -> dict[str, Stamp]:
        folder, name = os.path.split(path)
        pattern = os.path.join(glob.escape(folder), ".*" if name.startswith(".") else "*")
        if pattern not in self._folders:
            self._folders[pattern] = await self._scan(pattern)
        return self._folders[pattern]

    async def _untracked_beside(self, log: str) -> list[tuple[str, Stamp]]:
        """The oldest first."""
        known = {track.identity for track in self._tracks}
        files = [
            (path, stamp)
            for path, stamp in (await self._beside(log)).items()
            if stamp.identity not in known
        ]
        return sorted(files, key=lambda file: (file[1].mtime, file[1].birth))

    def is_log(self, track: Track) -> bool:
        return track.identity in self._names

    async def locate(self, track: Track) -> Stamp | None:
        """Its file, under whatever name in its folder."""
        if name := self._names.get(track.identity):
            track.log = track.path = name
            return self._logs[name]
        for attempt in range(3):  # a file that is renamed during a scan may be missing from it
            files = await (
                self._beside(track.path) if attempt else self._scan(glob.escape(track.path))
            )
            for path, stamp in files.items():
                if stamp.identity == track.identity:
                    track.path = path
                    return stamp
            self._folders.clear()
        return None

    async def move_to_copy(self, track: Track) -> bool:
        """For a track whose file has gone, or holds something else now."""
        stem = os.path.splitext(track.log)[0]
        for path, stamp in (
            await self._untracked_beside(track.log) if track.offset and track.marks else ()
        ):
            if (
                path.startswith(stem)
                and stamp.mtime >= track.mtime
                and await self._holds(path, stamp, track)
            ):
                track.path, track.identity = path, stamp.identity
                return True
        return False

    async def _holds(self, path: str, stamp: Stamp, track: Track) -> bool:
        if not 0 < track.offset <= stamp.size:
            return False
        return (await self.read(path, stamp.identity, track.offset)).continues(track)

    async def unseen_rotations(self, new: Track, since: int) -> list[Track]:
        """The files that were this log and were rotated away, all between two looks."""
        found, relatives = [], [track for track in self._tracks if track.log == new.log]
        for path, stamp in await self._untracked_beside(new.log):
            if stamp.mtime > since and path not in self._logs and _is_rotation(path, new.log):
                whole = await self.read(path, stamp.identity, stamp.size)
                as_read = Track(path, path, stamp.identity, stamp.size, whole.marks(stamp.size))
                is_copy = await self._holds(
                    new.path, self._logs[new.path], as_read
                )  # not yet truncated
                if (
                    stamp.size
                    and not is_copy
                    and not any([await self._holds(path, stamp, t) for t in relatives])
                ):
                    found.append(Track(new.log, path, stamp.identity))
        return found
