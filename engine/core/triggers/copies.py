"""Tells whether a new jobnet is a stray copy of one in force, which would do its work twice.

Two definitions are equal if they are so with their paths resolved: `in/*`, `./in/*` and the same
path from the root name one inbox. A shell's text is compared as it is written.
"""

import posixpath
from collections import defaultdict
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from engine.core.triggers.registry import Registry
from engine.model.codec import digest, encode
from engine.model.events import PathSpec
from engine.model.jobnet import Jobnet, Receiver
from engine.model.units import Job

_Outline = tuple[str, ...]  # the paths of a jobnet's units


class Originals:
    """The jobnets that a new one may be a copy of. Make one for each reading of the folder."""

    def __init__(self, registry: Registry) -> None:
        self._folder = registry.world.identity.folder
        self._names: dict[str, str] = {}  # by the digest of the resolved definition
        # To resolve thousands would hold up the engine, so that waits until one might be equal.
        self._unresolved: defaultdict[_Outline, list[tuple[str, Jobnet]]] = defaultdict(list)
        # Of equal ones, one that is not paused is named.
        for state in sorted(registry.jobnets.values(), key=lambda state: bool(state.paused)):
            if jobnet := registry.in_force(state.name):
                self.add(state.name, jobnet)

    def add(self, name: str, jobnet: Jobnet) -> None:
        if jobnet.timing.has_rules or jobnet.start:
            self._unresolved[_outline(jobnet)].append((name, jobnet))

    def repeated_by(self, jobnet: Jobnet) -> str | None:
        """Name an equal jobnet that starts by itself, unless this one can tell itself from it."""
        if "JOBNET_NAME" in encode(jobnet):
            return None
        for name, other in self._unresolved.pop(_outline(jobnet), ()):
            self._names.setdefault(digest(_resolved(other, self._folder)), name)
        return self._names.get(digest(_resolved(jobnet, self._folder)))


def former_name(registry: Registry, jobnet: Jobnet) -> str | None:
    """Name the jobnet whose file has just been moved here, if that would free its `once` jobs."""
    if not any(isinstance(unit.kind, Job) and unit.kind.once for unit in jobnet.units):
        return None
    for state in registry.jobnets.values():
        is_lost = state.missing and bool(state.error)  # and no operator has accepted that
        has_run = bool(state.numbers and state.definition)
        if is_lost and has_run and _is_moved(registry.last_good(state.name).jobnet, jobnet):
            return state.name
    return None


def _is_moved(lost: Jobnet, new: Jobnet) -> bool:
    """Whether they are equal but for their group."""
    return _outline(lost) == _outline(new) and _resolved(lost, None) == _resolved(new, None)


def _outline(jobnet: Jobnet) -> _Outline:
    return tuple(unit.path for unit in jobnet.units)


def _resolved(part: Any, folder: str | None) -> Any:
    """A part of a definition as plain data, with each path in one spelling.

    Without the definitions folder, paths stay as they were written.
    """
    match part:
        case PathSpec() if folder is not None:
            return posixpath.normpath(posixpath.join(folder, part.folder, part.text))
        case PathSpec():
            return part.text
        case Receiver():  # where it runs does not tell one piece of work from another
            return asdict(replace(part, folder=""))
        case Struct():
            return [type(part).__name__, _resolved(asdict(part), folder)]
        case dict():
            return {key: _resolved(value, folder) for key, value in part.items()}
        case tuple():
            return [_resolved(item, folder) for item in part]
        case _:
            return part
