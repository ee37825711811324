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
from engine.model.outline import likeness
from engine.model.state import JobnetState
from engine.model.units import Job


def order_of_arrival(name: str) -> tuple[int, str]:
    """Of new jobnets that are equal, the first counts as the original: "pay", not "pay - Copy"."""
    return len(name), name


class Originals:
    """The jobnets that a new one may be a copy of. Make one for each reading of the folder."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._names: dict[str, str] = {}  # by the digest of the resolved definition
        # To resolve thousands would hold up the engine, so that waits until one might be equal.
        self._unresolved: defaultdict[int, list[str]] = defaultdict(list)  # by their likeness
        self._lost: defaultdict[int, list[str]] = defaultdict(list)  # likewise
        for state in filter(_is_lost, registry.jobnets.values()):
            self._lost[registry.outline(state.name).likeness].append(state.name)
        # Of equal ones, one that is not paused is named.
        for state in sorted(registry.jobnets.values(), key=lambda state: bool(state.paused)):
            self.add(state.name)

    def add(self, name: str) -> None:
        outline = self._registry.in_force(name)
        if outline and (outline.timing.has_rules or outline.start):
            self._unresolved[outline.likeness].append(name)

    def repeated_by(self, jobnet: Jobnet) -> str | None:
        """Name an equal jobnet that starts by itself, unless this one can tell itself from it."""
        alike = self._unresolved.pop(likeness(jobnet), ())
        for name in alike:
            self._names.setdefault(self._resolved_digest(name), name)
        if not self._names or "JOBNET_NAME" in encode(jobnet):
            return None
        return self._names.get(digest(_resolved(jobnet, self._registry.world.identity.folder)))

    def _resolved_digest(self, name: str) -> str:
        """It is remembered, since a large deployment asks again for each of its portions."""
        registry = self._registry
        key = registry.jobnets[name].definition
        if key not in registry.resolved_digests:
            resolved = _resolved(registry.definition(name), registry.world.identity.folder)
            registry.resolved_digests[key] = digest(resolved)
        return registry.resolved_digests[key]

    def former_name(self, jobnet: Jobnet) -> str | None:
        """Name the jobnet whose file has been moved here, if that would free its `once` jobs."""
        if not any(isinstance(unit.kind, Job) and unit.kind.once for unit in jobnet.units):
            return None
        for name in self._lost.get(likeness(jobnet), ()):
            if _resolved(self._registry.definition(name), None) == _resolved(jobnet, None):
                return name
        return None


def _is_lost(state: JobnetState) -> bool:
    """Whether it has run, and its file has gone, and no operator has accepted that."""
    has_run = bool(state.numbers and state.definition)
    return has_run and state.missing and bool(state.error)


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
