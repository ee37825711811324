"""Lists the files near a log, among which its rotations are searched.

Near means the log's own folder, the folders directly inside and beside that, and the folder to
which rotation was last seen to move its logs. That covers logrotate's usual values of `olddir`.
"""

import glob
import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from engine.monitors.context import MonitorContext, Trouble
from engine.monitors.logs import names
from engine.monitors.logs.tracks import Moved
from engine.monitors.scanning import Identity, Scan, Stamp, scan

_COMPRESSION_IS_ALIVE = 2.0  # for so long after it last wrote to the original or the archive


class File(NamedTuple):
    path: str
    stamp: Stamp


class Neighbours:
    """The files near one folder whose names start as those of the logs do."""

    def __init__(self, folder: str, files: dict[str, Stamp], own_scan: Scan) -> None:
        self._folder = folder
        self._own_scan = own_scan
        self.files = files
        self._by_name = sorted((os.path.basename(path), path) for path in files)
        self._archives = {
            names.without_archive_ending(path): stamp
            for path, stamp in files.items()
            if names.is_archive(path)
        }
        self._by_origin: defaultdict[str, list[str]] = defaultdict(list)
        for path in files:
            for origin in names.origins_of(path):
                self._by_origin[origin.name].append(path)

    def old_logs(self, name_pattern: str) -> dict[str, Identity]:
        """The files that are named as rotations of logs whose names fit a pattern."""
        found = {}
        for origin, paths in self._by_origin.items():
            if fnmatchcase(origin, name_pattern):
                for path in paths:
                    if not fnmatchcase(os.path.basename(path), name_pattern):
                        found[path] = self.files[path].identity
        return found

    def possible_copies(self, log: str) -> list[File]:
        """Those whose names start with the stem of this log's name, oldest first."""
        stem, _ = os.path.splitext(os.path.basename(log))
        paths = []
        for index in range(bisect_left(self._by_name, (stem, "")), len(self._by_name)):
            name, path = self._by_name[index]
            if not name.startswith(stem):
                break
            paths.append(path)
        return self._oldest_first(paths, log)

    def rotations(self, log: str) -> list[File]:
        """Those that are named as rotations of this log, oldest first."""
        return self._oldest_first(self._by_origin.get(os.path.basename(log), []), log)

    def _oldest_first(self, paths: list[str], log: str) -> list[File]:
        files = [File(path, self.files[path]) for path in paths if self.may_belong(path, log)]
        return sorted(files, key=lambda file: (file.stamp.mtime, file.stamp.birth))

    def may_belong(self, path: str, log: str) -> bool:
        """Not if it is an archive beside its original, or lies beside another log of that name."""
        if names.is_archive(path) and names.without_archive_ending(path) in self.files:
            return False
        folder = os.path.dirname(path)
        namesake = os.path.join(folder, os.path.basename(log))
        return folder == self._folder or namesake not in self.files

    def wait_for_compression(self, file: File) -> None:
        """Raise `Moved` while a file is being compressed, as it may be shredded next."""
        archive = self._archives.get(file.path)
        if archive is None:
            return
        age = self._own_scan.age_of(max(archive.ctime, file.stamp.ctime))
        if abs(age) < _COMPRESSION_IS_ALIVE:
            raise Moved


class Surroundings:
    """Lasts for one round, and lists each folder only when it is first needed."""

    def __init__(self, host: str, context: MonitorContext, old_folders: dict[str, str]) -> None:
        self._host = host
        self._context = context
        self._old_folders = old_folders
        self._neighbours: dict[tuple[str, str], Neighbours] = {}
        self._whole_folders: dict[str, dict[Identity, File]] = {}

    async def neighbours(self, folder: str, name_pattern: str) -> Neighbours:
        """Near the logs in a folder whose names fit a pattern."""
        key = (folder, name_pattern)
        if key not in self._neighbours:
            self._neighbours[key] = await self._list(folder, name_pattern)
        return self._neighbours[key]

    async def confirm(self, expected: Iterable[File]) -> None:
        """List again whatever was listed, and raise `Moved` if rotation has gone on meanwhile.

        The expected files were seen in other ways. They must still be in place, and no shorter.
        """
        files: dict[str, Stamp] = {}
        for (folder, name_pattern), before in self._neighbours.items():
            now = await self._list(folder, name_pattern)
            if now.old_logs(name_pattern) != before.old_logs(name_pattern):
                raise Moved
            files |= now.files
        for file in expected:
            stamp = files.get(file.path)
            if stamp is None or stamp.identity != file.stamp.identity:
                found = await self.at(file.path, file.stamp.identity)
                stamp = found.stamp if found else None
            if stamp is None or stamp.size < file.stamp.size:
                raise Moved

    async def _list(self, folder: str, name_pattern: str) -> Neighbours:
        stem, _ = os.path.splitext(name_pattern)
        wanted = stem.rstrip("*") + "*"
        own = await self._scan_own(os.path.join(glob.escape(folder), wanted))
        files = dict(own.files)
        seen = {stamp.identity for stamp in files.values()}
        for other in self._other_folders(folder):
            found = await scan(os.path.join(other, wanted), self._host, self._context)
            for path, stamp in found.files.items():
                if stamp.identity not in seen:
                    seen.add(stamp.identity)
                    files[path] = stamp
        return Neighbours(folder, files, own)

    def _other_folders(self, folder: str) -> Iterator[str]:
        """As patterns. That some of them cannot be read is no trouble."""
        if folder in self._old_folders:
            yield glob.escape(self._old_folders[folder])
        yield os.path.join(glob.escape(folder), "*")
        yield os.path.join(glob.escape(os.path.dirname(folder)), "*")

    async def at(self, path: str, identity: Identity) -> File | None:
        found = await self._scan_own(glob.escape(path))
        return _by_identity(found.files).get(identity)

    async def beside(self, path: str, identity: Identity) -> File | None:
        """The file of this identity, under whatever name in the folder of that path."""
        folder, name = os.path.split(path)
        pattern = os.path.join(glob.escape(folder), ".*" if name.startswith(".") else "*")
        if pattern not in self._whole_folders:
            found = await self._scan_own(pattern)
            self._whole_folders[pattern] = _by_identity(found.files)
        return self._whole_folders[pattern].get(identity)

    async def all_in(self, folder: str) -> list[File]:
        found = await self._scan_own(os.path.join(glob.escape(folder), "*"))
        return [File(path, stamp) for path, stamp in found.files.items()]

    async def _scan_own(self, pattern: str) -> Scan:
        found = await scan(pattern, self._host, self._context)
        if found.trouble:
            raise Trouble(found.trouble)
        return found


def _by_identity(files: dict[str, Stamp]) -> dict[Identity, File]:
    return {stamp.identity: File(path, stamp) for path, stamp in files.items()}
