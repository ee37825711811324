"""Lists the files of a definitions folder, and of its groups, that are root jobnets."""

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from engine.definitions.document import bad_file
from engine.definitions.groups import NOT_A_ROOT, find_groups, group_of, is_folder
from engine.model.errors import BadDefinition, Mistake
from engine.model.profiles import SETTINGS_FILE

SUFFIX = ".toml"


class RootFile(NamedTuple):
    """The file of a root jobnet, and what its surroundings say of it."""

    path: Path
    group: str = ""
    objection: str = ""  # why it cannot come into force, whatever it holds
    namesakes: tuple[Path, ...] = ()  # in other groups


class RootFiles(NamedTuple):
    folder: Path
    by_name: dict[str, RootFile]  # sorted
    searched: list[Path]  # the folders in which another may appear
    mistakes: list[Mistake]  # of groups that are left out

    def of(self, path: Path) -> RootFile:
        """Describe a file that somebody has named, which need not be among those listed."""
        group = group_of(self.folder, path.parent)
        listed = self.by_name.get(path.stem, RootFile(path))
        return RootFile(path, group, listed.objection, listed.namesakes)


def root_files(folder: Path, patterns: tuple[str, ...] = ()) -> RootFiles:
    """Raises BadDefinition if the definitions folder itself cannot be read."""
    found: defaultdict[str, list[RootFile]] = defaultdict(list)
    for name, file in _files_in(folder, group="").items():
        found[name].append(file)
    groups = find_groups(folder, patterns)
    mistakes = groups.mistakes
    for group in groups.names:
        try:
            for name, file in _files_in(folder / group, group).items():
                found[name].append(file)
        except BadDefinition as error:
            mistakes += error.mistakes
    by_name = {name: _only_one(name, found[name]) for name in sorted(found)}
    searched = [folder, *groups.on_the_way, *(folder / group for group in groups.names)]
    return RootFiles(folder, by_name, searched, list(dict.fromkeys(mistakes)))


def _files_in(folder: Path, group: str) -> dict[str, RootFile]:
    names = toml_files(folder)
    objection = ""
    if group and SETTINGS_FILE in names:
        objection = (
            f"{group} is a group, so its own {SETTINGS_FILE} would be ignored; move those keys "
            "into the settings of the definitions folder, or take it out of their groups"
        )
    files: dict[str, RootFile] = {}
    for name in names:
        if not name.startswith(NOT_A_ROOT):
            # Of `up.TOML` and `up.toml` this keeps the first, whose reading reports the other.
            files.setdefault(name[: -len(SUFFIX)], RootFile(folder / name, group, objection))
    return files


def _only_one(name: str, files: list[RootFile]) -> RootFile:
    """Neither of two files is preferred: both are refused, so what is in force stays so."""
    first, *others = files
    if not others:
        return first
    where = " and ".join(os.path.join(file.group, file.path.name) for file in files)
    objection = f"the jobnet {name} is in {where}; names are unique across groups, so keep one"
    return first._replace(objection=objection, namesakes=tuple(file.path for file in others))


def toml_files(folder: Path) -> list[str]:
    """List their names, sorted. The suffix may be in any case. Raises BadDefinition."""
    try:
        with os.scandir(folder) as entries:
            candidates = [entry for entry in entries if entry.name.lower().endswith(SUFFIX)]
    except OSError as error:
        raise bad_file(folder, f"cannot be read: {error.strerror}") from None
    return sorted(entry.name for entry in candidates if not is_folder(entry))
