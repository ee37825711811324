import os
from datetime import date
from itertools import count, islice

import pytest

from engine.definitions.folder import load_one
from engine.importers.crontab import jobnets as crontab
from engine.importers.destination import write
from engine.importers.jp1 import jobnets
from engine.importers.sos import jobnets as sos_jobnets
from engine.importers.sos.live_folder import LiveFolder
from engine.importers.source import Source
from engine.schedules.clock import local
from engine.schedules.plan import starts_after
from tests.importers.sos.xml_files import write_files
from tests.sim import at

_NEED_SAMPLES = {
    "jp1/test_real_exports.py": "JOBNET_JP1_SAMPLES",
    "sos/test_real_folders.py": "JOBNET_SOS_SAMPLES",
}
collect_ignore = [module for module, name in _NEED_SAMPLES.items() if not os.environ.get(name)]


class Imported:
    """A conversion that has been written to its folder, and so has passed `check`."""

    def __init__(self, conversion, folder):
        write(conversion, folder)
        self.folder = folder
        self.jobnets = conversion.jobnets
        self.settings = conversion.settings
        # Most tests import one jobnet, so these are of the first.
        self.name = next(iter(conversion.jobnets), "")
        self.root = conversion.jobnets.get(self.name, {})
        self.jobs = self.root.get("jobs")
        self.file = folder / conversion.groups.get(self.name, "") / f"{self.name}.toml"
        self.notes = list(dict.fromkeys(conversion.notes))
        self.mend = [note for note in self.notes if note.concern == "mend"]
        self.to_mend = "\n".join(
            note.message for note in conversion.notes if note.concern == "mend"
        )
        self.report = "\n".join(
            f"{note.line} {note.unit}: {note.message}" for note in conversion.notes
        )

    def starts(self, how_many):
        _, jobnet = load_one(self.file)
        starts = starts_after(jobnet.timing, at("2027-01-01 00:00"))
        return [f"{local(start.time, 'UTC'):%y-%m-%d %H:%M}" for start in islice(starts, how_many)]


@pytest.fixture
def folders(tmp_path):
    return (tmp_path / f"out{number}" for number in count())


@pytest.fixture
def jp1(folders):
    def convert(text, folder=None):
        return Imported(
            jobnets.convert(Source("in", text), date(2027, 1, 1)), folder or next(folders)
        )

    return convert


@pytest.fixture
def net(jp1):
    """A root jobnet with these parameters, and a unit for each keyword."""

    def convert(params="", group="", folder=None, **units):
        inside = "".join(
            f"unit={name},,,;{{{body}}}\n"
            for name, body in (units or {"a": 'ty=j;te="true";'}).items()
        )
        return jp1(f"unit=g,,,;{{ty=g;{group}\nunit=net,,,;{{ty=n;{params}\n{inside}}}}}", folder)

    return convert


@pytest.fixture
def cron(folders):
    def convert(text, system=False, folder=None):
        return Imported(crontab.convert(Source("in", text), system=system), folder or next(folders))

    return convert


@pytest.fixture
def sos(folders):
    """Imports a live folder, or the texts of its files by their names."""

    def convert(live, folder=None):
        if isinstance(live, dict):
            live = write_files(next(folders), live)
        conversion = sos_jobnets.convert(LiveFolder(live), date(2027, 1, 1))
        return Imported(conversion, folder or next(folders))

    return convert


@pytest.fixture
def home(site):
    """A site whose folder is also the home folder, where imported jobs run."""
    site.env["HOME"] = str(site.folder)
    return site
