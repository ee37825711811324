"""Reads a definitions folder: its settings, and its root jobnets together."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from engine.definitions.cross_checks import CrossChecks
from engine.definitions.document import bad_file, read_text
from engine.definitions.jobnets import LoadedJobnet, read_jobnet
from engine.definitions.keys import SettingsKeys
from engine.definitions.references import UnitDays, jobnet_named_by
from engine.definitions.root_files import RootFile, RootFiles, root_files, toml_files
from engine.definitions.settings import LoadedSettings, read_settings, settings_files
from engine.model.addresses import hide_password
from engine.model.errors import BadDefinition
from engine.model.jobnet import Jobnet
from engine.model.profiles import SETTINGS_FILE, SettingsText, no_such_profile, overlay_file


def settings_text(folder: Path, profile: str, last_good: SettingsText | None) -> SettingsText:
    """Read the settings' files, of which the first need not exist. Raises BadDefinition.

    `last_good` is what the folder's state has in force.
    """
    last_good = last_good or SettingsText()
    path = folder / SETTINGS_FILE
    base = hide_password(read_text(path)) if os.path.lexists(path) else _no_settings(folder)
    _refuse_loss(path, base, last_good.base)
    if not profile:
        return SettingsText(base)
    path = folder / overlay_file(profile)
    if not os.path.lexists(path) and last_good.profile != profile:
        raise bad_file(path, no_such_profile(profile, toml_files(folder)))
    overlay = read_text(path) if os.path.lexists(path) or not last_good.overlay.strip() else ""
    _refuse_loss(path, overlay, last_good.overlay)
    return SettingsText(base, profile, hide_password(overlay))


def _refuse_loss(path: Path, text: str, last_good: str) -> None:
    """Zone, calendars and receivers would vanish, and a date might run twice."""
    if last_good.strip() and not text.strip():
        what = "is empty" if path.exists() else "is missing"
        raise bad_file(
            path,
            f"it {what}, so the last good settings stay; put it back, "
            "or write a line with only a # to have no settings",
        )


def _no_settings(folder: Path) -> str:
    if os.path.isdir(folder):
        for name in toml_files(folder):
            if name.lower() == SETTINGS_FILE:
                raise bad_file(folder / name, f"to be the settings, it must be {SETTINGS_FILE}")
    return ""


def load_settings(
    folder: Path, profile: str = "", last_good: SettingsText | None = None
) -> LoadedSettings:
    """Read the settings as they are now. What a mistake hides is taken from the last good ones."""
    try:
        shared = read_settings(folder, settings_text(folder, profile, last_good))
    except BadDefinition as error:
        shared = LoadedSettings(files=settings_files(folder, profile))
        if last_good:  # so that the jobnets are not blamed for the calendars and pools they name
            shared = read_settings(folder, last_good)
        else:
            shared.unread = set(SettingsKeys.__annotations__)
        shared.mistakes = error.mistakes
    if last_good and "groups" in shared.unread:
        groups = read_settings(folder, last_good).settings.groups
        shared.settings = replace(shared.settings, groups=groups)
    return shared


def load(
    folder: Path,
    files: Iterable[Path] | None = None,
    profile: str = "",
    last_good: SettingsText | None = None,
) -> tuple[LoadedSettings, list[LoadedJobnet]]:
    """Read the settings, and these files or else all of the folder's, as they are now.

    With all files, the settings' mistakes include those of groups that could not be listed.
    """
    shared = load_settings(folder, profile, last_good)
    present = root_files(folder, shared.settings.groups)
    if files is not None:
        return shared, load_jobnets(map(present.of, files), present, shared)
    loaded = load_jobnets(present.by_name.values(), present, shared)
    shared.mistakes += present.mistakes
    return shared, loaded


def load_jobnets(
    files: Iterable[RootFile], present: RootFiles, shared: LoadedSettings
) -> list[LoadedJobnet]:
    """Read some of a folder's jobnets, and check what they say of the others."""
    wanted = [read_jobnet(file, shared) for file in files]
    jobnets: dict[str, Jobnet | None] = dict.fromkeys(present.by_name)
    for name, loaded in _with_related(wanted, present.by_name, shared).items():
        jobnets[name] = loaded.jobnet
    checks = CrossChecks(jobnets, shared.settings.pools)
    for loaded in wanted:
        loaded.mistakes += checks.mistakes(loaded.path.stem, loaded.references)
        if loaded.mistakes:
            loaded.jobnet = None
    return wanted


def _with_related(
    wanted: list[LoadedJobnet], present: dict[str, RootFile], shared: LoadedSettings
) -> dict[str, LoadedJobnet]:
    """Read those of the other files that the checks of the wanted ones need, and no more."""
    read = {loaded.path.stem: loaded for loaded in wanted}
    references = [reference for loaded in wanted for reference in loaded.references]
    for reference in references:  # which grows on the way
        name = jobnet_named_by(reference)
        if name in present and name not in read:
            read[name] = read_jobnet(present[name], shared)
            references += read[name].references

    # Whether a wait for an initiated jobnet can end, or a unit's days come, depends on who
    # initiates it, which may be any file.
    kinds = {type(reference) for reference in references}
    if len(kinds) > 1 or UnitDays in kinds:
        for name in present.keys() - read.keys():
            read[name] = read_jobnet(present[name], shared)
    return read


def load_one(
    path: Path, folder: Path | None = None, profile: str = ""
) -> tuple[LoadedSettings, Jobnet]:
    """Read one file with the settings of `folder`, by default its own. Raises BadDefinition."""
    shared, (loaded,) = load(folder or path.parent, [path], profile)
    if loaded.jobnet is None:
        raise BadDefinition([*shared.mistakes, *loaded.mistakes])
    return shared, loaded.jobnet
