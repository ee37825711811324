"""Tells finished files from uploads in progress by their names, and lists the former.

A rehearsal lists files too, and has no event loop, so this module must not import one.
"""

from typing import NamedTuple

from engine.monitors.agent import file_probe

# Browsers and file transfer programs give these endings to a file until it is complete.
_UNFINISHED_ENDINGS = (".part", ".partial", ".filepart", ".crdownload", ".tmp")


class FoundFiles(NamedTuple):
    paths: tuple[str, ...]  # absolute, and sorted
    error: str = ""


def finished_files(folder: str, pattern: str) -> FoundFiles:
    """List the files for a `for_each`. A folder that cannot be read makes the list unusable."""
    found = file_probe.scan(file_probe.under(folder, pattern))
    if found["trouble"]:
        return FoundFiles((), f"cannot list {pattern}: {found['trouble']}")
    endings = endings_passed_over(pattern)
    paths = (path for path in found["files"] if not path.lower().endswith(endings))
    return FoundFiles(tuple(sorted(paths)))


def endings_passed_over(pattern: str) -> tuple[str, ...]:
    """Those that the pattern does not name."""
    last_part = pattern.lower().rstrip("*")
    return tuple(ending for ending in _UNFINISHED_ENDINGS if not last_part.endswith(ending))
