"""Looks at the definitions folder, and reads the files that have changed. It runs in a thread.

An editor or a deployment may be in the middle of a save. So a changed file is read only when nobody
has it open for writing and it has been still for a moment, unless an operator asks for it now.
"""

import os
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from engine.definitions.folder import jobnet_files, settings_text
from engine.definitions.jobnets import LoadedJobnet, read_jobnet
from engine.definitions.settings import SETTINGS_FILE, LoadedSettings, read_settings
from engine.model.errors import BadDefinition, Mistake
from engine.monitors.agent.writer_probe import lease_says_written
from engine.service import trust

_STILL = 2.0
_RETRY_MISTAKES_AFTER = 60.0
_NANO = 1e9


class Signature(NamedTuple):
    """Changes whenever a file does."""

    inode: int = 0
    size: int = 0
    mtime: int = 0
    ctime: int = 0


_ABSENT = Signature()
_NEVER_READ = Signature(inode=-1)

_Signatures = dict[Path, Signature]


def signature_of(path: Path) -> Signature:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return _ABSENT
    return Signature(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _changed(read: _Signatures) -> list[Path]:
    return [path for path, signature in read.items() if signature_of(path) != signature]


@dataclass(frozen=True)
class Look:
    """What one look is to do."""

    known: set[str]  # the jobnets that had a file
    last_good_settings: str | None  # their text, as the state has it
    is_automatic: bool  # changes go live by themselves, once they are still
    all_at_once: bool = False
    at_once: str = ""  # the name of one jobnet
    spares_open_files: bool = False  # even those that are wanted at once
    reads_unchanged: bool = False  # their meaning may be another now, as after a change of zone
    retries_mistakes: bool = False  # a file may have been unreadable only for a moment

    def is_urgent(self, name: str) -> bool:
        return (
            self.all_at_once
            or name == self.at_once
            or (name == SETTINGS_FILE and bool(self.at_once))
        )


@dataclass
class Findings:
    settings: LoadedSettings | None = None  # if they are new and good
    settings_text: str = ""
    settings_were_read: bool = False
    jobnets: dict[str, LoadedJobnet] = field(default_factory=dict)
    gone: list[str] = field(default_factory=list)
    unreadable: str = ""  # why the folder cannot be listed
    is_unsettled: bool = False  # a change waits to become still

    @property
    def has_news(self) -> bool:
        return bool(self.jobnets or self.gone or self.settings_were_read)


class _Read(NamedTuple):
    loaded: LoadedJobnet
    signatures: _Signatures


class FolderReader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.shared: LoadedSettings | None = None  # the last good settings
        self.settings_mistakes: list[Mistake] = []
        self.present: set[str] = set()
        self.secret_names: set[str] = set()  # those that no definition in force may have
        self._settings_read: _Signatures = {folder / SETTINGS_FILE: _NEVER_READ}
        self._read: dict[str, _Read] = {}
        self._changed_since: dict[Path, tuple[Signature, float]] = {}
        self._last_retry = time.monotonic()
        self.postponed: set[str] = set()  # wanted at once, but open for writing at the time

    def files(self) -> list[Path]:
        """All that were read, or tried."""
        of_jobnets = (path for read in self._read.values() for path in read.signatures)
        return [*self._settings_read, *of_jobnets]

    def loaded(self) -> dict[str, LoadedJobnet]:
        return {name: read.loaded for name, read in self._read.items()}

    def has_changed(self, name: str) -> bool | None:
        """Whether a jobnet's files have changed since they were read. None if they never were."""
        return bool(_changed(self._read[name].signatures)) if name in self._read else None

    def forget(self, name: str) -> None:
        self._read.pop(name, None)

    def forget_all(self) -> None:
        """What the last look found has not been put in force, so the next must find it again."""
        self._read.clear()
        self._settings_read = {self._folder / SETTINGS_FILE: _NEVER_READ}

    def look(self, look: Look) -> Findings:
        try:
            found = jobnet_files(self._folder)
        except BadDefinition as error:
            return Findings(unreadable=str(error))
        files = {name.encode(errors="replace").decode(): path for name, path in found.items()}
        self.present = set(files)
        findings = Findings()
        if look.all_at_once or time.monotonic() > self._last_retry + _RETRY_MISTAKES_AFTER:
            self._last_retry = time.monotonic()
            look = replace(look, retries_mistakes=True)
        self._look_at_settings(look, findings)
        if not findings.is_unsettled:  # jobnets may use what the new settings bring
            for name, path in files.items():
                self._look_at_jobnet(name, path, look, findings)
            for name in look.known - files.keys():
                self._look_at_absence(name, look, findings)
        if not findings.is_unsettled:
            self._changed_since.clear()
            self.postponed.clear()
        if findings.has_news:
            self._gather_secret_names()
        return findings

    def _is_due(self, name: str, changed: list[Path], look: Look, findings: Findings) -> bool:
        if not changed or look.is_urgent(name):
            return bool(changed)
        if not look.is_automatic and self.postponed.isdisjoint((name, SETTINGS_FILE)):
            return False
        # Each is looked at, so that their times of being still run side by side.
        is_still = all([self._is_still(path) for path in changed])  # noqa: C419
        findings.is_unsettled |= not is_still
        return is_still

    def _is_still(self, path: Path) -> bool:
        signature = signature_of(path)
        now = time.monotonic()
        earlier, since = self._changed_since.get(path, (_NEVER_READ, now))
        if earlier != signature or lease_says_written(str(path)):
            since = now
        self._changed_since[path] = (signature, since)
        return now - since >= _STILL

    def _must_wait_for_writer(self, name: str, files: list[Path], look: Look) -> bool:
        is_open = look.spares_open_files and any(lease_says_written(str(file)) for file in files)
        if is_open:
            self.postponed.add(name)
        return is_open

    # The settings.

    def _look_at_settings(self, look: Look, findings: Findings) -> None:
        changed = _changed(self._settings_read)
        is_due = self._is_due(SETTINGS_FILE, changed, look, findings)
        is_retried = look.retries_mistakes and bool(self.settings_mistakes)
        is_read_again = not changed and (look.reads_unchanged or is_retried)
        if not is_due and not is_read_again:
            return
        path = self._folder / SETTINGS_FILE
        before = signature_of(path)
        shared, text = self._read_settings(look.last_good_settings)
        findings.settings_were_read = True
        if self._must_wait_for_writer(SETTINGS_FILE, shared.files, look):
            findings.is_unsettled = True
            self._fall_back_on_last_good(look.last_good_settings)
            return
        self._settings_read = {file: signature_of(file) for file in shared.files} | {path: before}
        self.settings_mistakes = shared.mistakes
        if shared.mistakes:
            self._fall_back_on_last_good(look.last_good_settings)
        else:
            self.shared = findings.settings = shared
            findings.settings_text = text

    def _read_settings(self, last_good: str | None) -> tuple[LoadedSettings, str]:
        path = self._folder / SETTINGS_FILE
        try:
            text = settings_text(self._folder, last_good)
        except BadDefinition as error:
            return LoadedSettings(files=[path], mistakes=error.mistakes), ""
        shared = read_settings(self._folder, text)
        shared.mistakes += trust.untrusted(self._folder, shared.files)
        return shared, text

    def _fall_back_on_last_good(self, text: str | None) -> None:
        if self.shared is None and text is not None:
            last_good = read_settings(self._folder, text)
            self.shared = None if last_good.mistakes else last_good

    # The jobnets.

    def _look_at_jobnet(self, name: str, path: Path, look: Look, findings: Findings) -> None:
        read = self._read.get(name)
        is_same_file = read is not None and read.loaded.path == path
        changed = _changed(read.signatures) if read and is_same_file else [path]
        has_new_meaning = findings.settings is not None or look.reads_unchanged
        is_retried = look.retries_mistakes and read is not None and bool(read.loaded.mistakes)
        is_read_again = not changed and (has_new_meaning or is_retried)
        if self._is_due(name, changed, look, findings) or is_read_again:
            self._read_jobnet(name, path, look, findings)

    def _read_jobnet(self, name: str, path: Path, look: Look, findings: Findings) -> None:
        began = time.time_ns()
        before = signature_of(path)
        loaded = read_jobnet(path, self.shared or LoadedSettings(mistakes=self.settings_mistakes))
        if self.shared is None:
            loaded.mistakes = [Mistake(str(path), 0, f"it waits for a good {SETTINGS_FILE}")]
        if untrusted := trust.untrusted(self._folder, loaded.files):
            loaded.jobnet = None
            loaded.mistakes = untrusted

        signatures = {file: signature_of(file) for file in loaded.files}
        # A file that it has only now begun to include has not been seen to be still.
        has_young_include = any(
            file != path and 0 <= began - signature.ctime < _STILL * _NANO / 2
            for file, signature in signatures.items()
        )
        is_in_flux = not look.is_urgent(name) and (signatures[path] != before or has_young_include)
        if is_in_flux or self._must_wait_for_writer(name, loaded.files, look):
            findings.is_unsettled = True
            if name in self._read:
                self._read[name].signatures[path] = _NEVER_READ
            return
        self._read[name] = _Read(loaded, signatures | {path: before})
        findings.jobnets[name] = loaded

    def _look_at_absence(self, name: str, look: Look, findings: Findings) -> None:
        """Many editors save by removing a file and making it anew, so an absence must last too."""
        if self._is_due(name, [self._folder / f"{name}.toml"], look, findings):
            findings.gone.append(name)
            self.forget(name)

    def _gather_secret_names(self) -> None:
        broken = [
            file
            for read in self._read.values()
            if read.loaded.mistakes
            for file in read.loaded.files
        ]
        if self.settings_mistakes or SETTINGS_FILE in self.postponed:
            broken += self._settings_read
        broken += (self._folder / f"{name}.toml" for name in self.postponed - {SETTINGS_FILE})
        unused_includes = set(self._folder.glob("_*.toml")).difference(self.files())
        self.secret_names = trust.possible_secrets([*broken, *unused_includes])
        if self.shared:
            self.secret_names |= trust.secrets_in_settings(self.shared)
