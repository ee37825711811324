"""A definitions folder as a whole: which files are jobnets, and what they say of each other."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from engine.definitions.document import read_text
from engine.definitions.jobnets import LoadedJobnet, read_jobnet
from engine.definitions.settings import SETTINGS_FILE, LoadedSettings, read_settings
from engine.definitions.units import Reference
from engine.model.errors import BadDefinition, Mistake, did_you_mean
from engine.model.jobnet import Jobnet


def jobnet_files(folder: Path) -> dict[str, Path]:
    try:
        with os.scandir(folder) as entries:
            names = [
                entry.name
                for entry in entries
                if entry.name.lower().endswith(".toml") and not entry.is_dir()
            ]
    except OSError as error:
        raise BadDefinition(
            [Mistake(str(folder), 0, f"cannot be read: {error.strerror}")]
        ) from None
    return {
        name[: -len(".toml")]: folder / name
        for name in sorted(names)
        if not name.startswith(("_", "."))
    }


def settings_text(folder: Path) -> str:
    return read_text(folder / SETTINGS_FILE) if os.path.lexists(folder / SETTINGS_FILE) else ""


def load_settings(folder: Path) -> LoadedSettings:
    try:
        return read_settings(folder, settings_text(folder))
    except BadDefinition as error:
        return LoadedSettings(files=[folder / SETTINGS_FILE], mistakes=error.mistakes)


def cross_check(
    name: str, references: Iterable[Reference], others: Mapping[str, Jobnet | None]
) -> list[Mistake]:
    """`others` has every jobnet in the folder, with None for one that has no good definition."""
    mistakes = []
    for reference in references:
        message, other = "", others.get(reference.jobnet)
        if reference.jobnet not in others:
            message = f'there is no jobnet "{reference.jobnet}" in this folder{did_you_mean(reference.jobnet, others)}'
        elif reference.initiates:
            if ring := _way_back(reference.jobnet, name, others):
                message = (
                    f"initiates form a ring, which would never end: {' -> '.join([name, *ring])}"
                )
        elif reference.jobnet == name and not reference.unit and not reference.earlier:
            message = "a jobnet cannot wait for its own end"
        elif other and reference.unit not in (paths := {unit.path for unit in other.units}):
            message = f'{reference.jobnet} has no unit "{reference.unit}"{did_you_mean(reference.unit, paths)}'
        if message:
            mistakes.append(reference.document.locate(reference.where, message))
    return mistakes


def _way_back(first: str, goal: str, jobnets: Mapping[str, Jobnet | None]) -> list[str]:
    came_from: dict[str, str | None] = {first: None}
    stack = [first]
    while stack and goal not in came_from:
        name = stack.pop()
        for entry in jobnet.initiates if (jobnet := jobnets.get(name)) else ():
            if entry.jobnet not in came_from:
                came_from[entry.jobnet] = name
                stack.append(entry.jobnet)
    way: list[str] = []
    step = goal if goal in came_from else None
    while step is not None:
        way.append(step)
        step = came_from[step]
    return way[::-1]


def load(
    folder: Path, files: Iterable[Path] | None = None
) -> tuple[LoadedSettings, list[LoadedJobnet]]:
    """These files, or all of the folder's, as they are now. Other files are read only if these name them."""
    common, present = load_settings(folder), jobnet_files(folder)
    wanted = [read_jobnet(path, common) for path in (present.values() if files is None else files)]
    read = {loaded.path.stem: loaded for loaded in wanted}
    unread = [reference.jobnet for loaded in wanted for reference in loaded.references]
    while unread:
        if (name := unread.pop()) in present and name not in read:
            read[name] = read_jobnet(present[name], common)
            unread += (reference.jobnet for reference in read[name].references)
    others = dict.fromkeys(present) | {name: loaded.jobnet for name, loaded in read.items()}
    for loaded in wanted:
        loaded.mistakes += cross_check(loaded.path.stem, loaded.references, others)
        loaded.jobnet = None if loaded.mistakes else loaded.jobnet
    return common, wanted


def load_one(path: Path) -> tuple[LoadedSettings, Jobnet]:
    common, (loaded,) = load(path.parent, [path])
    if loaded.jobnet is None:
        raise BadDefinition([*common.mistakes, *loaded.mistakes])
    return common, loaded.jobnet
