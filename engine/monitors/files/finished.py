"""Tells finished files from uploads in progress by their names, and lists the former.

A rehearsal lists files too, and has no event loop, so this module must not import one.
"""

from typing import NamedTuple

from engine.monitors.agent import file_probe

# Browsers and file transfer programs give these endings to a file until it is complete.
_UNFINISHED_ENDINGS = (".part", ".partial", ".filepart", ".crdownload", ".tmp")
_OFFICE_LOCK = "~$"  # Excel keeps ~$a.xlsx, which Windows hides, for as long as a.xlsx is open


class FoundFiles(NamedTuple):
    paths: tuple[str, ...]  # absolute, and sorted
    error: str = ""


def finished_files(folder: str, pattern: str) -> FoundFiles:
    """List the files for a `for_each`. A folder that cannot be read makes the list unusable."""
    found = file_probe.scan(file_probe.under(folder, pattern))
    if found["trouble"]:
        return FoundFiles((), f"cannot list {pattern}: {found['trouble']}")
    unfinished = UnfinishedNames(pattern)
    base = found["base"]
    paths = (path for path in found["files"] if not unfinished.has(path.removeprefix(base)))
    return FoundFiles(tuple(sorted(paths)))


class UnfinishedNames:
    """Those of files, and of folders that are being uploaded, unless the pattern names them."""

    def __init__(self, pattern: str) -> None:
        *folders, last_part = (part.rstrip("*") for part in pattern.lower().split("/"))
        self._of_files = _endings_not_named([last_part])
        self._of_folders = _endings_not_named(folders)
        self._names_locks = _OFFICE_LOCK in last_part

    def has(self, name: str) -> bool:
        """`name` is a file's path below the folder in which the pattern's wildcards begin."""
        *folders, file = name.lower().split("/")
        if file.endswith(self._of_files):
            return True
        if file.startswith(_OFFICE_LOCK) and not self._names_locks:
            return True
        return any(folder.endswith(self._of_folders) for folder in folders)


def _endings_not_named(parts: list[str]) -> tuple[str, ...]:
    return tuple(
        ending for ending in _UNFINISHED_ENDINGS if not any(part.endswith(ending) for part in parts)
    )
