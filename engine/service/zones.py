"""Notices when the machine's time zone, or the data of a zone in use, changes under the engine.

Python reads each zone once and keeps it. Without this, `jobnet plan` would show a start's new time,
while the engine went on by the old.
"""

import importlib.util
import os
import time
import zoneinfo
from pathlib import Path

import trio

from engine.core.changes import Changes
from engine.core.inputs import ZonesChanged
from engine.schedules.clock import forget_zone_data
from engine.service.catalog import Catalog
from engine.service.loop import Loop
from engine.service.readings import Signature, signature_of

_EVERY = 2.0


def _zone_folders() -> list[str]:
    """Where `zoneinfo` looks: in the system's folders, and then in the tzdata package."""
    folders = list(zoneinfo.TZPATH)
    package = importlib.util.find_spec("tzdata")
    if package and package.origin:
        folders.append(os.path.join(os.path.dirname(package.origin), "zoneinfo"))
    return folders


def _machine_zone_file() -> Path:
    named = os.environ.get("TZ", "").removeprefix(":")
    return Path(named if os.path.isabs(named) else "/etc/localtime")


def _reread_machine_zone() -> None:
    """The C library reads the file that TZ names only when the variable's text has changed."""
    variable = os.environ.get("TZ", "")
    if os.path.isabs(variable.removeprefix(":")):
        os.putenv("TZ", f"/{variable.removeprefix(':')}")  # the same file, spelt otherwise
        time.tzset()
        os.putenv("TZ", variable)
    time.tzset()


class ZoneWatch:
    def __init__(self, loop: Loop, catalog: Catalog) -> None:
        self._loop = loop
        self._catalog = catalog
        self._folders = _zone_folders()
        self._seen: dict[Path, Signature] = {}
        self._note(_machine_zone_file())
        loop.listeners.committed.append(self._committed)

    def _note(self, file: Path) -> None:
        if file not in self._seen:
            self._seen[file] = signature_of(file)

    def _note_zones(self, names: set[str]) -> None:
        for name in names - {""}:
            for folder in self._folders:
                self._note(Path(folder, name))

    def _committed(self, changes: Changes) -> None:
        if changes.definitions:
            self._note_zones({jobnet.timing.timezone for jobnet in changes.definitions.values()})

    async def run(self) -> None:
        lookup = self._loop.lookup
        in_force = map(lookup.in_force, lookup.names())
        self._note_zones({jobnet.timing.timezone for jobnet in in_force if jobnet})
        while True:
            await trio.sleep(_EVERY)
            now = {file: signature_of(file) for file in self._seen}
            if now != self._seen:
                _reread_machine_zone()
                forget_zone_data()
                await self._loop.submit(ZonesChanged())
                await self._catalog.reinterpret()  # each definition has the machine's zone by name
                self._seen |= now
