"""Spares a folder of very many files a whole scan for each file that arrives, moves or leaves.

A *glance* looks only at the paths of which the kernel has told, and at the files that are yet to be
counted. Notifications may be late or lost, so whole scans still come as often as they do when all
is quiet. And if a folder has changed, only a whole scan can tell what has happened.

A known file that has left its path must not be taken for gone while it only has a name of which
nothing was told, or it would count again. So unless the glance finds it, the folders are
*searched*: their entries are read without a look at any file, in a small part of a scan's time.
"""

import os
import time
from collections.abc import Collection
from fnmatch import fnmatchcase
from itertools import chain

import trio

from engine.monitors.files.listing import Listing
from engine.monitors.files.versions import names_before_compressor
from engine.monitors.scanning import Identity, Scan
from engine.monitors.threads import in_thread

LEAST_FILES = 1000  # fewer are scanned in a few milliseconds
_MOST_PATHS = 1000
_MOST_LOOKS = 4  # of one glance, while files keep moving
_PAUSE_IN_SEARCHES = 3  # a pause lasts as long as so many, so that they take no core


class Glances:
    """What has been learned since one whole scan of a folder on this machine."""

    def __init__(self, whole: Listing, period: float) -> None:
        self._selection = whole.selection
        self._folders = whole.scan.folders
        self._below_base = os.path.join(whole.scan.base, "")
        self._whole_scan_at = time.monotonic() + period
        self._next_search = 0.0
        self._identities: dict[str, Identity] = {}  # by path
        self._paths: dict[Identity, str] = {}
        self._remember(whole.scan)

    def time_left(self) -> float:
        """Until the next whole scan is due."""
        return self._whole_scan_at - time.monotonic()

    async def glance(self, changed: set[str], candidates: Collection[str]) -> Listing | None:
        """List some paths, and the candidates of these names. None if a whole scan is needed."""
        if self.time_left() <= 0:
            return None
        if any(path in self._folders or not path.startswith(self._below_base) for path in changed):
            return None
        paths = changed | {self._below_base + name for name in candidates}
        found = await self._look_until_explained(paths)
        if found is None:
            return None
        self._forget(paths)
        self._remember(found)
        found.folders = self._folders | found.folders
        names = {path.removeprefix(self._below_base) for path in paths}
        return Listing(found, self._selection, looked_for=names)

    async def _look_until_explained(self, paths: set[str]) -> Scan | None:
        """Add to the paths, until each file that was at one of them is found, or surely gone."""
        searched_for: set[Identity] = set()
        for _ in range(_MOST_LOOKS):
            paths |= self._originals_of(paths)
            if len(paths) > _MOST_PATHS:
                return None
            found = await self._selection.scan_paths(list(paths))
            if found.trouble or not self._are_folders_known(found):
                return None
            present = {stamp.identity for stamp in found.files.values()}
            expected = {self._identities[path] for path in paths if path in self._identities}
            former_paths = {self._paths[known] for known in present if known in self._paths}
            if lost := expected - present - searched_for:
                searched_for |= lost
                try:
                    paths |= await self._search()
                except OSError:
                    return None
            elif former_paths <= paths:
                return found
            paths |= former_paths
        return None

    def _originals_of(self, paths: set[str]) -> set[str]:
        """An archive may take the place of its original, before the kernel has told of that."""
        originals = chain.from_iterable(map(names_before_compressor, paths))
        return {path for path in originals if path in self._identities}

    def _are_folders_known(self, found: Scan) -> bool:
        return all(
            folder in self._folders and self._folders[folder].identity == stamp.identity
            for folder, stamp in found.folders.items()
        )

    async def _search(self) -> set[str]:
        await trio.sleep(max(0.0, self._next_search - time.monotonic()))
        began = time.monotonic()
        unknown = await in_thread(self._unknown_paths)
        ended = time.monotonic()
        self._next_search = ended + _PAUSE_IN_SEARCHES * (ended - began)
        return unknown

    def _unknown_paths(self) -> set[str]:
        """Those that may fit the pattern, and lead to another inode than they did. This blocks."""
        unknown = set()
        for folder in self._folders:
            if not os.path.join(folder, "").startswith(self._below_base):
                continue  # it only holds the targets of links
            with os.scandir(folder) as entries:
                unknown |= {entry.path for entry in entries if self._is_unknown(entry)}
        return unknown

    def _is_unknown(self, entry: os.DirEntry[str]) -> bool:
        if entry.path in self._identities:
            inode, _ = self._identities[entry.path]
            return inode != entry.inode()
        if entry.is_dir():
            return entry.path not in self._folders
        return fnmatchcase(entry.name, self._selection.name_pattern)

    def _forget(self, paths: set[str]) -> None:
        for path in paths:
            if identity := self._identities.pop(path, None):
                self._paths.pop(identity, None)

    def _remember(self, found: Scan) -> None:
        for path, stamp in found.files.items():
            self._identities[path] = stamp.identity
            self._paths[stamp.identity] = path
