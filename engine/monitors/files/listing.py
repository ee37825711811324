"""Says which of the files that a scan has found are meant by a `wait_file`, and names them."""

import os
import re
from fnmatch import fnmatchcase

from engine.model.events import Files
from engine.model.variables import expand, expand_pattern
from engine.monitors.context import MonitorContext
from engine.monitors.files.finished import UnfinishedNames
from engine.monitors.files.versions import UNKNOWN, FileVersion, digest, folder_digest
from engine.monitors.scanning import Scan, pattern_of, scan

_FROM_FIRST_TO_LAST_VARIABLE = re.compile(r"\$+\{.*\}", re.DOTALL)


class Selection:
    """The keys of a `wait_file` that choose files, with their variables expanded."""

    def __init__(self, source: Files, context: MonitorContext) -> None:
        self._context = context
        self._host = source.host
        self._pattern = pattern_of(source.path, source.host, context)
        self.name_pattern = os.path.basename(os.path.normpath(self._pattern))
        self._own_folder = os.path.join(context.folder, source.path.folder)
        self._exclude = [expand_pattern(text, context.variables) for text in source.exclude]
        self._unfinished = UnfinishedNames(self._pattern)
        # As in `FileVersion`. Files on a host are the same ones to every engine.
        self.machine = digest(context.machine) if context.machine and not source.host else ""

        # Not the absolute path, so that the definitions folder can be moved.
        self._spelling = os.path.join(
            source.path.folder, expand(source.path.text, context.variables)
        )
        # The part of the path that varies. With "in/${JOBNET_DATE}/ready", each date's file has
        # the same name below its base folder, and is yet no copy of the others.
        varying = _FROM_FIRST_TO_LAST_VARIABLE.search(source.path.text)
        variant = expand(varying[0], context.variables) if varying else ""
        self._variant = context.portable(variant)

    @property
    def spelling(self) -> str:
        return self._context.portable(self._spelling)

    def is_spelt(self, stored: str) -> bool:
        return self._context.portable(stored) == self.spelling

    async def list_files(self) -> "Listing":
        return Listing(await scan(self._pattern, self._host, self._context), self)

    async def scan_paths(self, paths: list[str]) -> Scan:
        """Those of these absolute paths that fit the pattern."""
        return await scan(self._pattern, self._host, self._context, only=paths)

    def wants(self, base: str, name: str) -> bool:
        """Whether a file that fits the pattern counts. `name` is its path below `base`."""
        if self._unfinished.has(name):
            return False
        return not any(self._excludes(pattern, base, name) for pattern in self._exclude)

    def _excludes(self, pattern: str, base: str, name: str) -> bool:
        if "/" not in pattern:
            return any(fnmatchcase(part, pattern) for part in name.split("/"))
        path = os.path.join(base, name)
        if pattern.startswith("/"):
            return fnmatchcase(path, pattern)
        if fnmatchcase(name, pattern) or fnmatchcase(f"./{name}", pattern):
            return True
        return not self._host and fnmatchcase(os.path.relpath(path, self._own_folder), pattern)

    def name_digest(self, name: str) -> str:
        return digest(f"{self._variant}\0{name}")

    def subject_of(self, path: str) -> str:
        """See `CountedFile.subject`."""
        if self._host:
            return f"{self._host}:{path}"
        return path.removeprefix(os.path.join(os.path.normpath(self._context.folder), ""))


class Listing:
    """The wanted files of one scan. A file's name is its path below the scan's base folder."""

    def __init__(
        self, found: Scan, selection: Selection, looked_for: set[str] | None = None
    ) -> None:
        self.scan = found
        self.looked_for = looked_for  # if not None, it says nothing of any other name
        self.selection = selection
        base_length = len(os.path.join(found.base, ""))
        named = {path[base_length:]: stamp for path, stamp in found.files.items()}
        self.files = {name: stamp for name, stamp in named.items() if self.wants(name)}
        self._folders = {
            path[base_length:]: folder_digest(stamp.identity, selection.machine)
            for path, stamp in found.folders.items()
            if os.path.join(path, "").startswith(os.path.join(found.base, ""))
        }

    def wants(self, name: str) -> bool:
        return self.selection.wants(self.scan.base, name)

    def path_of(self, name: str) -> str:
        return os.path.join(self.scan.base, name)

    def folder_of(self, name: str) -> str:
        """The digest of the folder in which a file of this name is, or would be."""
        folder, _, _ = name.rpartition("/")
        return self._folders.get(folder, UNKNOWN)

    def version_of(self, name: str, sample: str = UNKNOWN) -> FileVersion:
        stamp = self.files[name]
        return FileVersion(
            inode=stamp.inode,
            birth=stamp.birth,
            size=stamp.size,
            mtime=stamp.mtime,
            folder=self.folder_of(name),
            name=self.selection.name_digest(name),
            sample=sample,
        )
