"""What every monitor is given, and what it promises.

A monitor is a coroutine, `monitor(source, context)`, that runs until it is cancelled. It reports
sightings. A sighting holds the occurrences that were found, and a cursor from which the monitor
would go on just behind them. The engine stores the cursor in the same transaction as whatever the
occurrences cause, so each occurrence counts exactly once, whenever the engine may crash.

A monitor does not raise for a fault of the outside world: it reports the trouble, and keeps
trying. It never blocks the event loop, so whatever may be slow runs in a thread.

A cursor is stored JSON. It may have been written by an earlier release, or for a source of the
same kind whose keys have since been edited. Where engines share the state, it may have been written
on another machine, which has its own copy of the files. A cursor therefore names its `machine`.
"""

import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import trio

from engine.model.events import PathSpec, Sighting
from engine.model.variables import expand
from engine.monitors.file_notify import FileNotifier


class Trouble(Exception):
    """Says, in words for the operator, why a monitor cannot do its work just now."""


class CallProbe(Protocol):
    async def __call__(self, host: str, function: Callable[..., Any], /, *arguments: Any) -> Any:
        """Call a function of `engine.monitors.agent` on a host. Raises `Trouble`."""


Report = Callable[[Sighting], Awaitable[None]]
ReadParts = Callable[[str, int, int], list[tuple[int, Any]]]  # as `Reader.cursor_parts`

_PARTS_READ_AT_ONCE = 200


@dataclass
class MonitorContext:
    """Everything that one running monitor knows of the engine."""

    cursor: Any  # the last one that was stored, or None before the first sighting
    since: float  # when the wait began, which may be long before this monitor started
    repeats: bool  # true for a start condition; an event job takes only the first occurrence
    interval: float | None  # how often the user wants it to poll
    variables: Mapping[str, str]
    environ: Mapping[str, str]  # the engine's, with its secrets
    folder: Path  # the definitions folder
    notifier: FileNotifier
    report: Report  # returns once the sighting is committed
    probe: CallProbe  # the empty host name means this machine
    read_parts: ReadParts
    owner: str = ""  # the jobnet and event of a start condition
    taken: frozenset[str] = frozenset()  # see `StartMonitor.taken`
    first_scans: dict[str, Any] = field(default_factory=dict)  # see `threads.FirstScans`
    machine: str = ""  # the engine's name, if it shares its state with others

    async def parts_of_cursor(self) -> dict[int, Any]:
        """See `CursorParts`. Only for a monitor whose cursor is an object."""
        name = (self.cursor or {}).get("parts")
        parts: dict[int, Any] = {}
        first = 0
        while name and (rows := self.read_parts(name, first, _PARTS_READ_AT_ONCE)):
            parts.update(rows)
            last, _ = rows[-1]
            first = last + 1
            await trio.lowlevel.checkpoint()
        return parts

    def portable(self, text: str) -> str:
        """An expanded path in a spelling that all engines share."""
        if not self.machine:
            return text
        return text.replace(str(self.folder), "${JOBNET_DIR}")

    def path(self, spec: PathSpec) -> str:
        """Raises `UnusableValue`, which a monitor lets pass, since it fails the unit."""
        return resolve(self.folder, spec, self.variables)


def resolve(folder: Path | str, spec: PathSpec, variables: Mapping[str, str]) -> str:
    """The absolute path that a definition means. `folder` is the definitions folder."""
    # Only a ~ that was written is the home folder. One in a variable's value is text.
    written = os.path.expanduser(spec.text)
    return os.path.join(folder, spec.folder, expand(written, variables))
