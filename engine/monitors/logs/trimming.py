"""Keeps the lines that are left in a trimmed log from counting again.

A script may cut a log down with `tail` or `sed -i`. The old file is then gone, and the new one
begins with lines that were read. They end where the new file has the old track's last bytes.

This is not asked of a log that was rotated, whose successor may say the same things anew.
"""

import re
import zlib
from contextlib import suppress

from engine.monitors.logs.state import Located
from engine.monitors.logs.tracks import CHECKED_BYTES, LogReader, Track, Unreadable
from engine.monitors.threads import in_thread

_MOST_KEPT_BYTES = 2**24


async def skip_kept_lines(
    earlier: list[Track], located: dict[Track, Located], reader: LogReader
) -> None:
    """Advance each new track whose log has taken the place of an earlier track's file."""
    known = set(earlier)
    gone = (track for track in earlier if track not in located or located[track].is_deleted)
    replaced = {track.log: track for track in gone if not (track.is_rotated or track.is_finished)}
    for track, where in located.items():
        if where.is_log and track not in known and track.log in replaced:
            with suppress(Unreadable):
                tails = await _tails_of(replaced[track.log], located, reader)
                await _advance(track, tails, reader)


async def _tails_of(old: Track, located: dict[Track, Located], reader: LogReader) -> list[int]:
    """Checksums of what comes last. A deleted file that is still held will be read to its end."""
    tails = []
    if old in located:
        size = located[old].stamp.size
        end = await reader.read(located[old].path, old.identity, size)
        tails.append(end.checksums(size).tail)
    if old.checksums:
        tails.append(old.checksums.tail)
    return tails


async def _advance(track: Track, tails: list[int], reader: LogReader) -> None:
    reading = await reader.read(track.path, track.identity, 0, _MOST_KEPT_BYTES)
    for tail in tails:
        offsets = await in_thread(_line_ends_with, reading.data, tail)
        if len(offsets) == 1:  # with several, the log only repeats itself
            track.offset = offsets[0]
            track.checksums = reading.checksums(0, track.offset)
            return


def _line_ends_with(data: bytes, tail: int) -> list[int]:
    ends = (newline.end() for newline in re.compile(b"\n").finditer(data, CHECKED_BYTES - 1))
    return [end for end in ends if zlib.crc32(data[end - CHECKED_BYTES : end]) == tail]
