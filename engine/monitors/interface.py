"""What every monitor is given.

A monitor is `async def watch(source, lookout)`, and runs until it is cancelled. It reports each
occurrence exactly once: together with a cursor from which, after any crash, it would go on just
behind that occurrence. It never raises for a fault of the outside; it reports `trouble`, and keeps
trying. It does not block the loop: whatever may be slow runs in a thread.

A cursor may come from a source of the same kind whose keys have since been edited.
"""

import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from engine.model.events import PathSpec, Sighting
from engine.model.variables import expand
from engine.monitors.hints import Hints


class Trouble(Exception):
    """Why a monitor cannot look now, in the user's words."""


class Look(Protocol):
    async def __call__(self, host: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Calls a function of `looks` on a host; the empty name is this machine. Raises `Trouble`."""


@dataclass
class Lookout:
    cursor: Any  # None at the first look
    since: float  # when the wait began; a first look after a crash may be much later
    repeats: bool  # it serves a start condition; an event job takes only the first occurrence
    interval: float | None  # the user's, for a monitor that must poll
    variables: Mapping[str, str]
    environ: Mapping[str, str]  # the engine's, with its secrets
    folder: Path  # the definitions folder
    hints: Hints
    report: Callable[[Sighting], Awaitable[None]]  # returns once the sighting is committed
    look: Look
    glimpses: dict[str, Any] = field(
        default_factory=dict
    )  # scans made in the instant the wait began, by pattern

    def path(self, place: PathSpec) -> str:
        """Raises `UnusableValue`, which the monitor lets pass: it fails the unit."""
        return resolve(self.folder, place, self.variables)


def resolve(folder: Path | str, place: PathSpec, variables: Mapping[str, str]) -> str:
    # Only a ~ that was written is the home folder; one in a value is text.
    return os.path.join(folder, place.folder, expand(os.path.expanduser(place.text), variables))
