"""What reading a jobnet's files gave, and the file that saves a restart from reading them again.

To read 10,000 files takes over ten seconds, and to see that none has changed takes under one.
A saved reading is used only if all that went into it is the same: its files, the settings, and
jobnet's own code. It must also be the definition in force. So the file may be lost or out of date
at any time, at no cost but that of reading.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import MsgspecError, Struct

from engine import definitions, model, schedules
from engine.definitions.references import Reference
from engine.definitions.root_files import RootFile
from engine.definitions.settings import LoadedSettings
from engine.executors.agent.files import replace_private
from engine.model.codec import decode, digest, encode
from engine.model.errors import Mistake
from engine.model.jobnet import Jobnet

NANO = 10**9
_CLOCK_TICKS = NANO // 20  # a few of the kernel's, by which files are stamped
_FILE = "readings.json"


class Signature(NamedTuple):
    """Changes whenever a file does."""

    inode: int = 0
    size: int = 0
    mtime: int = 0
    ctime: int = 0

    def is_young(self, now: int) -> bool:
        """Whether another write just now could leave it the same. All times are in nanoseconds."""
        has_whole_seconds = self.ctime % NANO == 0
        return now - self.ctime < (2 * NANO if has_whole_seconds else _CLOCK_TICKS)


_ABSENT = Signature()
NEVER_READ = Signature(inode=-1)

Signatures = dict[str, Signature]  # by path


def signature_of(path: str | Path) -> Signature:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return _ABSENT
    return Signature(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def changed_files(read: Signatures) -> list[str]:
    return [path for path, signature in read.items() if signature_of(path) != signature]


class Reading(Struct, omit_defaults=True):
    """The definition is kept as JSON, which takes a tenth of the memory."""

    signatures: Signatures  # of all the files that were read, or tried
    file_name: str
    group: str = ""
    objection: str = ""
    definition: str = ""  # empty if there are mistakes
    digest: str = ""
    mistakes: tuple[Mistake, ...] = ()
    references: tuple[Reference, ...] = ()
    is_young: bool = False  # a signature was, when it was read

    def is_of(self, file: RootFile) -> bool:
        return (
            self.file_name == file.path.name
            and self.group == file.group
            and self.objection == file.objection
        )

    def jobnet(self) -> Jobnet:
        return decode(self.definition, Jobnet)


def context_of(folder: Path, shared: LoadedSettings) -> str:
    """A digest of all that a file's meaning depends on, beside itself and what it includes."""
    code = [
        signature_of(file)
        for package in (definitions, model, schedules)
        for file in sorted(Path(*package.__path__).rglob("*.py"))
    ]
    home = os.path.expanduser("~")
    return digest([code, str(folder), home, shared.text, shared.settings, shared.calendars])


class _Saved(Struct):
    context: str
    readings: dict[str, Reading]


def load_readings(state: Path, context: str) -> dict[str, Reading]:
    with suppress(OSError, ValueError, MsgspecError):
        saved = decode((state / _FILE).read_bytes(), _Saved)
        if saved.context == context:
            return saved.readings
    return {}


def save_readings(state: Path, context: str, readings: dict[str, Reading]) -> None:
    with suppress(OSError):
        replace_private(str(state / _FILE), encode(_Saved(context, readings)))
