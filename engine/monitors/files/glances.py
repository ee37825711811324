"""Spares a folder of very many files a whole scan for each file that arrives.

A *glance* looks only at the paths of which the kernel has told, and at the files that are yet to be
counted. It can show that files have arrived or changed, and nothing else. If a known file has left
or has a new name, or a folder has changed, only a whole scan can tell what has happened.

Notifications may be lost, so whole scans still come as often as they do when all is quiet.
"""

import os
import time
from collections.abc import Collection

from engine.monitors.files.listing import Listing
from engine.monitors.scanning import Identity

LEAST_FILES = 1000  # fewer are scanned in a few milliseconds
_MOST_PATHS = 1000


class Glances:
    """What has been learned since one whole scan of a folder on this machine."""

    def __init__(self, whole: Listing, period: float) -> None:
        self._selection = whole.selection
        self._whole = whole.scan
        self._whole_scan_at = time.monotonic() + period
        self._names: dict[Identity, str] = {}
        self._present: set[str] = set()
        self._remember(whole)

    def _remember(self, listing: Listing) -> None:
        self._names |= {stamp.identity: name for name, stamp in listing.files.items()}
        self._present.update(listing.files)

    def time_left(self) -> float:
        """Until the next whole scan is due."""
        return self._whole_scan_at - time.monotonic()

    async def glance(self, changed: set[str], candidates: Collection[str]) -> Listing | None:
        """List some paths, and the candidates of these names. None if a whole scan is needed."""
        if self.time_left() <= 0 or len(changed) + len(candidates) > _MOST_PATHS:
            return None
        below_base = os.path.join(self._whole.base, "")
        if any(path in self._whole.folders or not path.startswith(below_base) for path in changed):
            return None
        names = {*candidates, *(path.removeprefix(below_base) for path in changed)}
        # An archive may take the place of its original, before the kernel has told of that.
        names |= {os.path.splitext(name)[0] for name in names}
        found = await self._selection.scan_paths([below_base + name for name in names])
        found.folders = self._whole.folders | found.folders
        listing = Listing(found, self._selection, is_whole=False)
        if not self._shows_only_arrivals(listing, names):
            return None
        self._remember(listing)
        return listing

    def _shows_only_arrivals(self, listing: Listing, names: set[str]) -> bool:
        found = listing.scan
        has_one_left = any(name in self._present for name in names - listing.files.keys())
        has_one_moved = any(
            self._names.get(stamp.identity, name) != name for name, stamp in listing.files.items()
        )
        are_folders_known = all(
            self._identity_of(folder) == stamp.identity for folder, stamp in found.folders.items()
        )
        return are_folders_known and not (found.trouble or has_one_left or has_one_moved)

    def _identity_of(self, folder: str) -> Identity | None:
        stamp = self._whole.folders.get(folder)
        return stamp.identity if stamp else None
