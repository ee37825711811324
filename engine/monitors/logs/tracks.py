"""The cursor of a `wait_log`, and the reading of its files.

A track says how far one file has been read. The file is known by its inode, and by checksums of
the bytes that were read, but never by its name. So a track can follow a log that is renamed, and
can move to a copy of it, plain or compressed. Offsets always count bytes of the unpacked text.
"""

import zlib
from typing import NamedTuple

from msgspec import Struct, field

from engine.monitors.agent import log_probe
from engine.monitors.context import MonitorContext, Trouble
from engine.monitors.scanning import Identity, Stamp

CHECKED_BYTES = log_probe.HEAD_BYTES
# Compressed text can only be unpacked from its start, so much of it is fetched at a time.
_READ_AHEAD_BYTES = 2**24


class Checksums(NamedTuple):
    """Of the text before an offset: its first and its last `CHECKED_BYTES`."""

    head: int
    tail: int


class Track(Struct, omit_defaults=True, eq=False):
    log: str  # the path under which the file was the log
    path: str  # where it is now
    identity: Identity
    offset: int = 0
    checksums: Checksums | None = field(default=None, name="marks")  # None until it has been read
    mtime: int = 0  # the file's, when it was last read
    in_long_line: bool = False
    newlines_back: int = field(default=0, name="back")  # to go from the offset, at the first read
    # What lies beyond the offset was written after this time, by the engine's clock. It advances
    # only when the file has been read to its end, so it holds for a backlog of any length.
    unread_since: float = 0.0
    has_backlog: bool = False  # the file is known to hold lines beyond the offset
    is_rotated: bool = False  # it has been read to its end since it ceased to be the log
    is_finished: bool = False  # it is kept only so that its file is not taken for a new one
    # Only of an event log: whether a record, and a line that is none, has been seen in the file.
    has_record: bool = False
    has_stray: bool = False

    def note_empty(self, stamp: Stamp) -> None:
        """An empty file has been read as soon as it has been seen."""
        self.checksums = Checksums(head=zlib.crc32(b""), tail=zlib.crc32(b""))
        self.mtime = stamp.mtime
        self.has_backlog = False

    def skip_to_end(self, stamp: Stamp) -> None:
        """All that the file holds is old, but for a half-written line."""
        self.offset = stamp.size
        self.checksums = None
        self.newlines_back = 1


class Cursor(Struct, omit_defaults=True):
    begun: list[str] = []  # the paths, as written, whose old lines have been set aside
    tracks: list[Track] = []  # of each log, the older files first
    complete: int = 0  # what was written before this time, by the host's clock, has or had a track
    old_folders: dict[str, str] = {}  # where rotation was seen to move the logs of each folder
    # Where engines share the state: whose files these are, and its definitions folder.
    machine: str = ""
    folder: str = ""
    parked: list[Track] = []  # of other machines; see `take_over`
    strays: int = 0  # how many lines of event logs were passed over, since they are no records


class Moved(Exception):
    """A file is being rotated at this moment. The round must be tried again shortly."""


class Unreadable(Trouble):
    """The host has answered, and one file cannot be read."""


class Reading(NamedTuple):
    """A stretch of a file's text, from some offset."""

    stamp: Stamp
    head: bytes  # the start of the text
    before: bytes  # what lies just before the offset
    data: bytes
    is_packed: bool
    damage: str  # why a compressed text ends early

    def checksums(self, offset: int, consumed: int = 0) -> Checksums:
        """For the position `consumed` bytes behind the offset at which this was read."""
        before = self.before + self.data[max(0, consumed - CHECKED_BYTES) : consumed]
        head = self.head[: offset + consumed]
        return Checksums(zlib.crc32(head), zlib.crc32(before[-CHECKED_BYTES:]))

    def starts_as(self, track: Track) -> bool:
        head = zlib.crc32(self.head[: track.offset])
        return track.checksums is None or track.checksums.head == head

    def continues(self, track: Track) -> bool:
        """Whether the text holds what the track has read. It must be read at the track's offset."""
        reaches_offset = len(self.before) == min(track.offset, CHECKED_BYTES)
        return reaches_offset and track.checksums in (None, self.checksums(track.offset))


class _Stretch(NamedTuple):
    identity: Identity
    start: int
    end: int  # as far as was asked for, which may be beyond the end of the text
    reading: Reading


class LogReader:
    """Reads files on one host. It lasts for one round, since it remembers what it has unpacked."""

    def __init__(self, host: str, context: MonitorContext) -> None:
        self._host = host
        self._context = context
        self._unpacked: _Stretch | None = None

    async def read(self, path: str, identity: Identity, offset: int, length: int = 0) -> Reading:
        """Raises `Moved` if the path no longer leads to that file, `Unreadable` and `Trouble`."""
        start = max(0, offset - CHECKED_BYTES)
        end = offset + length
        stretch = self._unpacked
        if stretch is None or stretch.identity != identity:
            stretch = await self._fetch(path, identity, start, end)
        elif start < stretch.start or end > stretch.end:
            ahead = _READ_AHEAD_BYTES if length else 0
            stretch = await self._fetch(path, identity, start, end + ahead)
        if stretch.reading.is_packed:
            self._unpacked = stretch
        text = stretch.reading.data
        return stretch.reading._replace(
            before=text[start - stretch.start : offset - stretch.start],
            data=text[offset - stretch.start : end - stretch.start],
            damage=stretch.reading.damage if end - stretch.start > len(text) else "",
        )

    async def _fetch(self, path: str, identity: Identity, start: int, end: int) -> _Stretch:
        answer = await self._context.probe(self._host, log_probe.read, path, start, end - start)
        if "trouble" in answer:
            raise Unreadable(answer["trouble"])
        if not answer or Stamp(*answer["stamp"]).identity != identity:
            raise Moved
        reading = Reading(
            stamp=Stamp(*answer["stamp"]),
            head=answer["head"].encode("latin-1"),
            before=b"",
            data=answer["data"].encode("latin-1"),
            is_packed=answer["is_packed"],
            damage=answer["damage"],
        )
        return _Stretch(identity, start, end, reading)
