"""Translates a path from one engine's copy of the definitions folder to another's.

Only a path that was written as a relative one differs between engines. It may lead out of the
folder, as `../inbox/*.csv` does, and is then translated between the folders so many levels up.
"""

import posixpath
from itertools import takewhile

from engine.model.events import PathSpec


def levels_up(spec: PathSpec) -> int | None:
    """How far a path leads out of the definitions folder. None if it does not start there."""
    if spec.text.startswith(("/", "~")):
        return None
    parts = posixpath.normpath(posixpath.join(spec.folder, spec.text)).split("/")
    return len(list(takewhile(lambda part: part == "..", parts)))


def start_of(folder: str, levels: int) -> str:
    """The folder so many levels up, with a final slash."""
    above = posixpath.normpath(posixpath.join(folder, *[".."] * levels))
    return posixpath.join(above, "")


def relocated(path: str, origin: str, destination: str, levels: int) -> str:
    """The path as it is from `destination`. One that is not from `origin` stays as it is."""
    start = start_of(origin, levels)
    if not path.startswith(start):
        return path
    return start_of(destination, levels) + path.removeprefix(start)
