"""Asks the reader of definitions what it makes of a part of an import.

The importers keep no copy of the rules of `jobnet check`. They try each unit, calendar and
schedule here as they make it. A part that would be refused can then be reported with its line in
the input, and left out, while the rest is imported.

What reads or checks a part raises ValueError with the first mistake that `check` would name.
"""

import tempfile
from pathlib import Path

import tomli_w
from pydantic import TypeAdapter

from engine.definitions.day_values import Day, Zone, parse_cron
from engine.definitions.document import Document
from engine.definitions.jobnets import read_jobnet
from engine.definitions.keys import JobnetKeys, UnitKeys
from engine.definitions.rings import show_ring
from engine.definitions.root_files import RootFile
from engine.definitions.schedules import read_timing
from engine.definitions.settings import LoadedSettings, read_settings
from engine.definitions.tables import read_table
from engine.definitions.wait_rings import WaitRings
from engine.importers.conversion import Table
from engine.model.errors import Mistake
from engine.model.events import Prerequisite
from engine.model.profiles import SettingsText
from engine.model.timing import DayRule, Timing

_DAY = TypeAdapter[DayRule](Day)
_ZONE = TypeAdapter[str](Zone)


def check_unit(table: Table) -> None:
    """Check the keys and values of one unit, but not its links to others."""
    document = Document(Path(), "", [])
    read_table(document, (), table, UnitKeys)
    _raise_first(document.mistakes)


def read_day_rule(days: str | int) -> DayRule:
    """Read one value of a `days` key."""
    return _DAY.validate_python(days)


def read_zone(name: str) -> str:
    """Return the name of a time zone as its database spells it."""
    return _ZONE.validate_python(name)


def read_cron(expression: str) -> str:
    """Return the five fields that a value of `cron` stands for."""
    return parse_cron(expression)


class TrialCalendar:
    """A calendar under which schedules can be tried."""

    def __init__(self, name: str, table: Table) -> None:
        self.name = name
        self._settings = _read_settings({"calendars": {name: table}})
        self.model = self._settings.calendars[name]

    def read_schedule(self, schedule: Table) -> Timing:
        """Return the timing of a jobnet that has this calendar and this one schedule."""
        text = tomli_w.dumps({"calendar": self.name, "schedule": [schedule]})
        document = Document(Path(), text, [])
        keys = read_table(document, (), document.data, JobnetKeys)
        timing = read_timing(document, keys, self._settings, {})
        _raise_first(document.mistakes)
        return timing


class TrialOfWaits:
    """Finds the `wait_jobnet` units among some jobnets that wait for each other in a ring."""

    def __init__(self, jobnets: dict[str, Table], settings: Table) -> None:
        loaded_settings = read_settings(Path(), SettingsText(tomli_w.dumps(settings)))
        models = {}
        with tempfile.TemporaryDirectory() as scratch:
            for name, table in jobnets.items():
                path = Path(scratch, f"{name}.toml")
                path.write_bytes(tomli_w.dumps(table).encode())
                if model := read_jobnet(RootFile(path), loaded_settings).jobnet:
                    models[name] = model
        self._rings = WaitRings(models)

    def ring_through(self, jobnet: str, unit_name: str, target: str) -> str:
        """Return the ring on which the unit lies that waits for `target`, or nothing."""
        awaited_jobnet, _, awaited_unit = target.partition("/")
        wait = Prerequisite(awaited_jobnet, awaited_unit)
        return show_ring(self._rings.ring_through(jobnet, unit_name, wait))


def _read_settings(table: Table) -> LoadedSettings:
    settings = read_settings(Path(), SettingsText(tomli_w.dumps(table)))
    _raise_first(settings.mistakes)
    return settings


def _raise_first(mistakes: list[Mistake]) -> None:
    if mistakes:
        raise ValueError(mistakes[0].message)
