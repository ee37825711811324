"""Spares a wait on very many logs a scan of them all for each line.

While the kernel tells only of logs that have grown, a *glance* reads just those. Their checksums
prove that each goes on from where it was. Anything else needs a whole round, and those still come
as often as they do when all is quiet.
"""

import os
import time

from engine.monitors.logs.state import Located
from engine.monitors.logs.tracks import Track
from engine.monitors.scanning import Scan

LEAST_LOGS = 200  # fewer are scanned in a few milliseconds


class Glances:
    """The logs as a whole round without trouble has left them, on this machine."""

    def __init__(self, located: dict[Track, Located], period: float) -> None:
        self._whole_round_at = time.monotonic() + period
        # A writer may go on in a rotated file. Of one in another folder the kernel tells nothing.
        half_seen = {
            track.log
            for track, where in located.items()
            if os.path.dirname(where.path) != os.path.dirname(track.log)
        }
        # One that nothing was read from has no checksums, and may be rotated unseen.
        self._tracks = {
            where.path: track
            for track, where in located.items()
            if where.is_log and track.offset and track.log not in half_seen
        }

    def time_left(self) -> float:
        """Until the next whole round is due."""
        return self._whole_round_at - time.monotonic()

    def may_do_for(self, changed: set[str]) -> bool:
        return self.time_left() > 0 and all(path in self._tracks for path in changed)

    def grown(self, changed: set[str], scans: list[Scan]) -> dict[Track, Located] | None:
        """Locate the tracks of these logs by scans of them. None if one was not just added to."""
        stamps = {path: stamp for found in scans for path, stamp in found.files.items()}
        if not changed <= stamps.keys():
            return None
        located = {}
        for path in sorted(changed, key=lambda path: stamps[path].mtime):
            track = self._tracks[path]
            stamp = stamps[path]
            if stamp.identity != track.identity or stamp.size < track.offset:
                return None
            located[track] = Located(path, stamp, is_log=True)
        return located
