"""Keeps the lines that are left in a trimmed log from counting again.

A script may cut a log down with `tail` or `sed -i`. The old file is then gone, and the new one
begins with lines that were read. They end where the new file has the old track's last bytes.

This is not asked of a log that was rotated, whose successor may say the same things anew. But an
old file that is kept as `NAME~` is an editor's backup, and no rotation.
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
    backups = {old.log: old for old, where in located.items() if where.path == f"{old.log}~"}
    for track, where in located.items():
        if not where.is_log or track.offset:
            continue
        with suppress(Unreadable):
            if track not in known and track.log in replaced:
                tails = await _tails_of(replaced[track.log], located, reader)
                await _advance(track, tails, reader, least_kept=CHECKED_BYTES)
            elif track.log in backups:
                tails = await _tails_of(backups[track.log], located, reader)
                await _advance(track, tails, reader, least_kept=1)


async def _tails_of(old: Track, located: dict[Track, Located], reader: LogReader) -> list[int]:
    """Checksums of what comes last. An old file that is within reach will be read to its end."""
    tails = []
    if old in located:
        size = located[old].stamp.size
        end = await reader.read(located[old].path, old.identity, size)
        tails.append(end.checksums(size).tail)
    if old.checksums:
        tails.append(old.checksums.tail)
    return tails


async def _advance(track: Track, tails: list[int], reader: LogReader, least_kept: int) -> None:
    reading = await reader.read(track.path, track.identity, 0, _MOST_KEPT_BYTES)
    for tail in tails:
        offsets = await in_thread(_line_ends_with, reading.data, tail, least_kept)
        if len(offsets) == 1:  # with several, the log only repeats itself
            track.offset = offsets[0]
            track.checksums = reading.checksums(0, track.offset)
            return


def _line_ends_with(data: bytes, tail: int, least_kept: int) -> list[int]:
    ends = (newline.end() for newline in re.compile(b"\n").finditer(data, least_kept - 1))
    return [end for end in ends if zlib.crc32(data[max(0, end - CHECKED_BYTES) : end]) == tail]
