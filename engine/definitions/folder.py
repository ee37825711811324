"""Reads a definitions folder: which of its files are root jobnets, and all of them together."""

import os
from collections.abc import Iterable
from pathlib import Path

from engine.definitions.cross_checks import CrossChecks, UnitDays
from engine.definitions.document import bad_file, read_text
from engine.definitions.includes import NOT_A_ROOT
from engine.definitions.jobnets import SUFFIX, LoadedJobnet, read_jobnet
from engine.definitions.settings import SETTINGS_FILE, LoadedSettings, read_settings
from engine.model.errors import BadDefinition
from engine.model.jobnet import Jobnet


def jobnet_files(folder: Path) -> dict[str, Path]:
    """Map the name of each root jobnet to its file, sorted. The suffix may be in any case."""
    files: dict[str, Path] = {}
    for name in _toml_files(folder):
        if not name.startswith(NOT_A_ROOT):
            # Of `up.TOML` and `up.toml` this keeps the first, whose reading reports the other.
            files.setdefault(name[: -len(SUFFIX)], folder / name)
    return files


def jobnet_file(folder: Path, name: str) -> Path | None:
    """Find a root jobnet's file. Its name cannot be put together, since it may end in `.TOML`."""
    return jobnet_files(folder).get(name)


def _toml_files(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            candidates = [entry for entry in entries if entry.name.lower().endswith(SUFFIX)]
    except OSError as error:
        raise bad_file(folder, f"cannot be read: {error.strerror}") from None
    return sorted(entry.name for entry in candidates if not _is_folder(entry))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # such as a loop of links, which is then this one file's mistake
        return False


def settings_text(folder: Path, last_good: str | None = None) -> str:
    """Read the settings' file, which is empty if there is none. Raises BadDefinition.

    `last_good` is the text that the folder's state has in force.
    """
    path = folder / SETTINGS_FILE
    text = read_text(path) if os.path.lexists(path) else _no_settings(folder)
    if last_good and last_good.strip() and not text.strip():
        # Zone, calendars and receivers would vanish, and a date might run twice.
        what = "is empty" if path.exists() else "is missing"
        raise bad_file(
            path,
            f"it {what}, so the last good settings stay; put it back, "
            "or write a line with only a # to have no settings",
        )
    return text


def _no_settings(folder: Path) -> str:
    if os.path.isdir(folder):
        for name in _toml_files(folder):
            if name.lower() == SETTINGS_FILE:
                raise bad_file(folder / name, f"to be the settings, it must be {SETTINGS_FILE}")
    return ""


def load_settings(folder: Path, last_good: str | None = None) -> LoadedSettings:
    try:
        return read_settings(folder, settings_text(folder, last_good))
    except BadDefinition as error:
        shared = LoadedSettings(files=[folder / SETTINGS_FILE])
        if last_good:  # so that the jobnets are not blamed for the calendars and pools they name
            shared = read_settings(folder, last_good)
        shared.mistakes = error.mistakes
        return shared


def load(
    folder: Path, files: Iterable[Path] | None = None, last_good_settings: str | None = None
) -> tuple[LoadedSettings, list[LoadedJobnet]]:
    """Read the settings, and these files or else all of the folder's, as they are now."""
    shared = load_settings(folder, last_good_settings)
    present = jobnet_files(folder)
    if files is None:
        files = present.values()
    wanted = [read_jobnet(path, shared) for path in files]

    jobnets: dict[str, Jobnet | None] = dict.fromkeys(present)
    for name, loaded in _with_related(wanted, present, shared).items():
        jobnets[name] = loaded.jobnet
    checks = CrossChecks(jobnets)
    for loaded in wanted:
        loaded.mistakes += checks.mistakes(loaded.path.stem, loaded.references)
        if loaded.mistakes:
            loaded.jobnet = None
    return shared, wanted


def _with_related(
    wanted: list[LoadedJobnet], present: dict[str, Path], shared: LoadedSettings
) -> dict[str, LoadedJobnet]:
    """Read those of the other files that the checks of the wanted ones need, and no more."""
    read = {loaded.path.stem: loaded for loaded in wanted}
    references = [reference for loaded in wanted for reference in loaded.references]
    for reference in references:  # which grows on the way
        if isinstance(reference.target, UnitDays):
            continue
        name = reference.target.jobnet
        if name in present and name not in read:
            read[name] = read_jobnet(present[name], shared)
            references += read[name].references

    # Whether a wait for an initiated jobnet can end, or a unit's days come, depends on who
    # initiates it, which may be any file.
    kinds = {type(reference.target) for reference in references}
    if len(kinds) > 1 or UnitDays in kinds:
        for name in present.keys() - read.keys():
            read[name] = read_jobnet(present[name], shared)
    return read


def load_one(path: Path) -> tuple[LoadedSettings, Jobnet]:
    """Read one file with its folder's settings. Raises BadDefinition."""
    shared, (loaded,) = load(path.parent, [path])
    if loaded.jobnet is None:
        raise BadDefinition([*shared.mistakes, *loaded.mistakes])
    return shared, loaded.jobnet
