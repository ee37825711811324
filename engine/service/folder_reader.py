"""Looks at the definitions folder, and reads the files that have changed. It runs in a thread.

An editor or a deployment may be in the middle of a save. So a changed file is read only when nobody
has it open for writing and it has been still for a moment, unless an operator asks for it now.
"""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from engine.api.folders import Folders
from engine.definitions.folder import settings_text
from engine.definitions.jobnets import LoadedJobnet, read_jobnet
from engine.definitions.root_files import RootFile, root_files, toml_files
from engine.definitions.settings import LoadedSettings, read_settings, settings_files
from engine.model.codec import digest_of_json, stable_json
from engine.model.editions import SETTINGS, Sources
from engine.model.errors import BadDefinition, Mistake
from engine.model.profiles import SETTINGS_FILE, SettingsText
from engine.monitors.agent.writer_probe import lease_says_written
from engine.service import readings, trust
from engine.service.readings import (
    NANO,
    NEVER_READ,
    Reading,
    Signature,
    Signatures,
    changed_files,
    signature_of,
)
from engine.service.sources import SourceNotes
from engine.service.trust import Trust

_STILL = 2.0
_RETRY_MISTAKES_AFTER = 60.0
_WORTH_SAVING = 100_000  # characters of definitions, which take a tenth of a second to read


def _signatures(files: list[Path]) -> Signatures:
    return {str(file): signature_of(file) for file in files}


def _as_text(name: str) -> str:
    """A file's name need not be UTF-8, and what is stored of it must be."""
    return name.encode(errors="replace").decode()


@dataclass(frozen=True)
class Look:
    """What one look is to do."""

    known: dict[str, str]  # the jobnets that had a file, with their groups
    last_good_settings: SettingsText | None  # as the state has them
    is_automatic: bool  # changes go live by themselves, once they are still
    groups: tuple[str, ...] = ()  # the patterns of the settings in force
    in_force: dict[str, str] = field(default_factory=dict)  # the digests of those without an error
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
    settings_were_read: bool = False
    jobnets: dict[str, Reading] = field(default_factory=dict)
    gone: list[str] = field(default_factory=list)
    unreadable: str = ""  # why the folder, or a group, cannot be listed
    is_unsettled: bool = False  # a change waits to become still

    @property
    def has_news(self) -> bool:
        return bool(self.jobnets or self.gone or self.settings_were_read)


class FolderReader:
    # Each look makes these anew.
    _trust: Trust
    _notes: SourceNotes

    def __init__(self, folders: Folders) -> None:
        self._folder = folders.definitions
        self._profile = folders.profile
        self._state = folders.state
        self.searched = [self._folder]  # the folders in which a root jobnet or a group may appear
        self.group_mistakes: list[Mistake] = []
        self.shared: LoadedSettings | None = None  # the last good settings
        self.settings_mistakes: list[Mistake] = []
        self.present: set[str] = set()
        self.secret_names: set[str] = set()  # those that no definition in force may have
        self.readings: dict[str, Reading] = {}
        # Of the settings and the jobnets, until they have been put in force.
        self.sources: dict[str, Sources] = {}
        self.postponed: set[str] = set()  # wanted at once, but open for writing at the time
        self._settings_read: Signatures = {str(self._folder / SETTINGS_FILE): NEVER_READ}
        self._context = ""  # of the readings
        self._settings_of_context: LoadedSettings | None = None
        self._unsaved = 0  # characters of definitions
        self._changed_since: dict[str, tuple[Signature, float]] = {}
        self._last_retry = time.monotonic()

    def files(self) -> list[str]:
        """All that were read, or tried."""
        of_jobnets = (path for read in self.readings.values() for path in read.signatures)
        return [*self._settings_read, *of_jobnets]

    def has_changed(self, name: str) -> bool | None:
        """Whether a jobnet's files have changed since they were read. None if they never were."""
        reading = self.readings.get(name)
        return bool(changed_files(reading.signatures)) if reading else None

    def have_settings_changed(self) -> bool:
        return bool(changed_files(self._settings_read))

    def forget(self, name: str) -> None:
        self.readings.pop(name, None)
        self.sources.pop(name, None)

    def forget_all(self) -> None:
        """What the last look found has not been put in force, so the next must find it again."""
        self.readings.clear()
        self.sources.clear()
        self._settings_read = {str(self._folder / SETTINGS_FILE): NEVER_READ}

    @property
    def is_worth_saving(self) -> bool:
        return self._unsaved >= _WORTH_SAVING

    def save(self) -> None:
        """Leave the readings that have been put in force for the next engine."""
        self._unsaved = 0
        lasting = {
            name: reading
            for name, reading in self.readings.items()
            if reading.definition and not reading.is_young and name not in self.sources
        }
        readings.save_readings(self._state, self._context, lasting)

    def look(self, look: Look) -> Findings:
        findings = Findings()
        if look.all_at_once or time.monotonic() > self._last_retry + _RETRY_MISTAKES_AFTER:
            self._last_retry = time.monotonic()
            look = replace(look, retries_mistakes=True)
        try:
            toml_files(self._folder)  # or its settings would be taken for missing
        except BadDefinition as error:
            return Findings(unreadable=str(error))
        self._trust = Trust(self._folder)
        self._notes = SourceNotes(self._folder)
        self._look_at_settings(look, findings)
        if not findings.is_unsettled:  # jobnets may use what the new settings bring
            self._look_at_jobnets(look, findings)
        if not findings.is_unsettled:
            self._changed_since.clear()
            self.postponed.clear()
        if findings.has_news:
            self._gather_secret_names()
        return findings

    def _is_due(self, name: str, changed: list[str], look: Look, findings: Findings) -> bool:
        if not changed or look.is_urgent(name):
            return bool(changed)
        if not look.is_automatic and self.postponed.isdisjoint((name, SETTINGS_FILE)):
            return False
        # Each is looked at, so that their times of being still run side by side.
        is_still = all([self._is_still(path) for path in changed])  # noqa: C419
        findings.is_unsettled |= not is_still
        return is_still

    def _is_still(self, path: str) -> bool:
        signature = signature_of(path)
        now = time.monotonic()
        earlier, since = self._changed_since.get(path, (NEVER_READ, now))
        if earlier != signature or lease_says_written(path):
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
        changed = changed_files(self._settings_read)
        is_due = self._is_due(SETTINGS_FILE, changed, look, findings)
        is_retried = look.retries_mistakes and bool(self.settings_mistakes)
        is_read_again = not changed and (look.reads_unchanged or is_retried)
        if not is_due and not is_read_again:
            return
        before = _signatures(settings_files(self._folder, self._profile))
        shared = self._read_settings(look.last_good_settings)
        findings.settings_were_read = True
        if self._must_wait_for_writer(SETTINGS_FILE, shared.files, look):
            findings.is_unsettled = True
            self._fall_back_on_last_good(look.last_good_settings)
            return
        self._settings_read = _signatures(shared.files) | before
        self.settings_mistakes = shared.mistakes
        if shared.mistakes:
            self._fall_back_on_last_good(look.last_good_settings)
        else:
            self.shared = findings.settings = shared
            self.sources[SETTINGS] = self._notes.of_settings(shared)

    def _read_settings(self, last_good: SettingsText | None) -> LoadedSettings:
        try:
            text = settings_text(self._folder, self._profile, last_good)
        except BadDefinition as error:
            files = settings_files(self._folder, self._profile)
            return LoadedSettings(files=files, mistakes=error.mistakes)
        shared = read_settings(self._folder, text)
        shared.mistakes += self._trust.mistakes(shared.files)
        return shared

    def _fall_back_on_last_good(self, text: SettingsText | None) -> None:
        if self.shared is None and text is not None:
            last_good = read_settings(self._folder, text)
            self.shared = None if last_good.mistakes else last_good

    # The jobnets.

    def _look_at_jobnets(self, look: Look, findings: Findings) -> None:
        groups = self.shared.settings.groups if self.shared else look.groups
        try:
            found = root_files(self._folder, groups)
        except BadDefinition as error:
            findings.unreadable = str(error)
            return
        files = {_as_text(name): file for name, file in found.by_name.items()}
        self.present = set(files)
        self.searched = found.searched
        self.group_mistakes = found.mistakes
        findings.unreadable = "\n".join(map(str, found.mistakes))
        if self.shared and self.shared is not self._settings_of_context:
            look = self._follow_context(self.shared, look)
        for name, file in files.items():
            self._look_at_jobnet(name, file, look, findings)
        for name in look.known.keys() - files.keys():
            self._look_at_absence(name, look, findings)
        if look.reads_unchanged:
            self._expire(self.readings.keys() - findings.jobnets.keys())

    def _expire(self, names: set[str]) -> None:
        """Keep readings of an earlier context from ever passing for current.

        Their files are changed or absent now, but may come back as they were, as behind a link.
        """
        for name in names:
            reading = self.readings[name]
            reading.signatures = dict.fromkeys(reading.signatures, NEVER_READ)

    def _follow_context(self, shared: LoadedSettings, look: Look) -> Look:
        """In a new context every file has to be read again, unless its reading has been saved."""
        context = readings.context_of(self._folder, shared)
        self._settings_of_context = shared
        if not self.readings:
            self.readings = self._saved_readings(context, look)
        elif context != self._context:
            look = replace(look, reads_unchanged=True)
        self._context = context
        return look

    def _saved_readings(self, context: str, look: Look) -> dict[str, Reading]:
        usable = {}
        for name, reading in readings.load_readings(self._state, context).items():
            is_in_force = look.in_force.get(name) == reading.digest
            if is_in_force and look.known[name] == reading.group:
                if not self._trust.mistakes(reading.signatures):
                    usable[name] = reading
        return usable

    def _look_at_jobnet(self, name: str, file: RootFile, look: Look, findings: Findings) -> None:
        read = self.readings.get(name)
        is_same_file = read is not None and read.is_of(file)
        changed = changed_files(read.signatures) if read and is_same_file else [str(file.path)]
        is_retried = look.retries_mistakes and read is not None and bool(read.mistakes)
        is_read_again = not changed and (look.reads_unchanged or is_retried)
        if self._is_due(name, changed, look, findings) or is_read_again:
            self._read_jobnet(name, file, look, findings)

    def _read_jobnet(self, name: str, root: RootFile, look: Look, findings: Findings) -> None:
        path = str(root.path)
        began = time.time_ns()
        before = signature_of(path)
        loaded = self._load(root)
        signatures = _signatures(loaded.files)
        ages = {file: (began - signature.ctime) / NANO for file, signature in signatures.items()}
        # A file that it has only now begun to include has not been seen to be still.
        has_young_include = any(0 <= ages[file] < _STILL / 2 for file in ages.keys() - {path})
        is_in_flux = not look.is_urgent(name) and (signatures[path] != before or has_young_include)
        if is_in_flux or self._must_wait_for_writer(name, loaded.files, look):
            findings.is_unsettled = True
            if name in self.readings:
                self.readings[name].signatures[path] = NEVER_READ
            return
        reading = Reading(
            signatures=signatures | {path: before},
            file_name=root.path.name,
            group=root.group,
            objection=root.objection,
            mistakes=tuple(loaded.mistakes),
            references=tuple(loaded.references),
            is_young=any(signature.is_young(began) for signature in signatures.values()),
        )
        if loaded.jobnet:
            reading.definition = stable_json(loaded.jobnet)
            reading.digest = digest_of_json(reading.definition)
            self.sources[name] = self._notes.of_texts(loaded.texts)
            self._unsaved += len(reading.definition)
        self.readings[name] = findings.jobnets[name] = reading

    def _load(self, root: RootFile) -> LoadedJobnet:
        loaded = read_jobnet(root, self.shared or LoadedSettings(mistakes=self.settings_mistakes))
        if self.shared is None:
            loaded.mistakes = [Mistake(str(root.path), 0, f"it waits for a good {SETTINGS_FILE}")]
        if untrusted := self._trust.mistakes(loaded.files):
            loaded.jobnet = None
            loaded.mistakes = untrusted
        return loaded

    def _look_at_absence(self, name: str, look: Look, findings: Findings) -> None:
        """Many editors save by removing a file and making it anew, so an absence must last too."""
        path = self._folder / look.known[name] / f"{name}.toml"
        if self._is_due(name, [str(path)], look, findings):
            findings.gone.append(name)
            self.forget(name)

    def _gather_secret_names(self) -> None:
        faulty = (reading for reading in self.readings.values() if reading.mistakes)
        broken = {file for reading in faulty for file in reading.signatures}
        # A profile may have replaced a secret of the settings below it.
        if self.settings_mistakes or SETTINGS_FILE in self.postponed or self._profile:
            broken.update(self._settings_read)
        includes: set[str] = set()
        for folder in set(self.searched):
            broken.update(str(folder / f"{name}.toml") for name in self.postponed - {SETTINGS_FILE})
            includes.update(map(str, folder.glob("_*.toml")))
        unused_includes = includes.difference(self.files())
        self.secret_names = trust.possible_secrets(map(Path, broken | unused_includes))
        if self.shared:
            self.secret_names |= trust.secrets_in_settings(self.shared)
