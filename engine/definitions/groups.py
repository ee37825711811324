"""Groups: the subfolders that the settings' `groups` name, whose files are root jobnets too.

A group goes by its path below the definitions folder. In a pattern, a wildcard stands for a part of
one name, and never for a leading `_` or `.`, so `_parts` stays free for included files.

A command that is given a file must find its definitions folder before it can read any settings in
earnest. So this module does without pydantic, and copes with settings that have mistakes.
"""

import glob
import os
import re
import tomllib
from collections.abc import Callable, Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from engine.definitions.document import WHOLE_FILE, read_bytes
from engine.model.errors import BadDefinition, Mistake, did_you_mean
from engine.model.profiles import SETTINGS_FILE

NOT_A_ROOT = ("_", ".")  # what the name of a file begins with if it is no root jobnet

_MAY_SET_GROUPS = re.compile(rb"^[^\w\n#]*groups\b", re.MULTILINE)


def parse_pattern(written: str) -> str:
    """Give one entry of `groups` in its plain spelling. Raises ValueError."""
    path = PurePosixPath(written)
    if path.is_absolute() or ".." in path.parts or written.startswith("~") or not path.parts:
        raise ValueError(f'"{written}" is no subfolder; write one like "finance" or "shops/*"')
    if "**" in written:
        raise ValueError('** is not taken here; name each level, as in ["shops/*", "shops/*/*"]')
    if "${" in written or "\\" in written:
        raise ValueError("a group takes no ${NAME}, and / between its names")
    return str(path)


def is_group(patterns: Iterable[str], subfolder: str) -> bool:
    names = subfolder.split("/")
    for pattern in patterns:
        parts = pattern.split("/")
        if len(parts) == len(names) and all(map(_fits, names, parts)):
            return True
    return False


def _fits(name: str, part: str) -> bool:
    if name.startswith(NOT_A_ROOT) and name[0] != part[0]:
        return False
    return name == part or fnmatchcase(name, part)


def group_of(folder: Path, subfolder: Path) -> str:
    """Give a folder's path below the definitions folder. That one's own is empty."""
    below = os.path.relpath(subfolder, folder)
    if below.startswith(os.pardir):  # one of the two is spelled through a link
        below = os.path.relpath(os.path.realpath(subfolder), os.path.realpath(folder))
    return "" if below == os.curdir else below


# From the definitions folder to its groups


class Groups(NamedTuple):
    """The groups that a folder has now."""

    names: list[str]  # sorted
    on_the_way: list[Path]  # the folders in which another may appear
    mistakes: list[Mistake]  # none of them hinders the other groups


def find_groups(folder: Path, patterns: tuple[str, ...]) -> Groups:
    found = Groups([], [], [])
    fitting = {name for pattern in patterns for name in _fitting(folder, pattern, patterns, found)}
    real_folder = Path(os.path.realpath(folder))
    real_paths = {name: Path(os.path.realpath(folder / name)) for name in fitting}

    def is_through_link(name: str) -> bool:
        return real_paths[name] != real_folder / name

    seen = {real_folder}  # A second way to one folder would give each of its jobnets twice.
    for name in sorted(sorted(fitting), key=is_through_link):
        if not real_paths[name].is_relative_to(real_folder):
            message = "this link leads out of the definitions folder, so it is no group"
            found.mistakes.append(Mistake(str(folder / name), WHOLE_FILE, message))
        elif real_paths[name] not in seen:
            seen.add(real_paths[name])
            found.names.append(name)
    found.names.sort()
    return found


def _fitting(folder: Path, pattern: str, patterns: tuple[str, ...], found: Groups) -> list[str]:
    reached = [""]
    for part in pattern.split("/"):
        parents = reached
        reached = []
        for parent in parents:
            # To list the parent for each of thousands of plain names would take square time.
            if glob.escape(part) == part and os.path.isdir(folder / parent / part):
                found.on_the_way.append(folder / parent)
                reached.append(os.path.join(parent, part))
                continue
            present = _subfolders(folder / parent, found)
            fitting = [name for name in present if _fits(name, part)]
            reached += [os.path.join(parent, name) for name in fitting]
            if not fitting and glob.escape(pattern) == pattern:
                strays = [name for name in present if not _is_meant(patterns, parent, name)]
                _note_misspelling(folder / parent / part, strays, found)
    return reached


def _is_meant(patterns: tuple[str, ...], parent: str, name: str) -> bool:
    """Whether a subfolder is a group, or lies on the way to one."""
    subfolder = os.path.join(parent, name)
    depth = subfolder.count("/") + 1
    return is_group(("/".join(pattern.split("/")[:depth]) for pattern in patterns), subfolder)


def _note_misspelling(missing: Path, others: list[str], found: Groups) -> None:
    """A group's folder may be yet to come. But beside one of nearly its name, it is misspelt."""
    with_files = [name for name in others if any(missing.with_name(name).glob("[!_.]*.toml"))]
    if hint := did_you_mean(missing.name, with_files):
        message = f"the settings' groups name this folder, which is not there{hint}"
        found.mistakes.append(Mistake(str(missing), WHOLE_FILE, message))


def _subfolders(parent: Path, found: Groups) -> list[str]:
    found.on_the_way.append(parent)
    try:
        with os.scandir(parent) as entries:
            return [entry.name for entry in entries if is_folder(entry)]
    except FileNotFoundError:
        return []
    except OSError as error:
        found.mistakes.append(Mistake(str(parent), WHOLE_FILE, f"cannot be read: {error.strerror}"))
        return []


def is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # such as a loop of links, which is then this one file's mistake
        return False


# From a group to its definitions folder


def definitions_folder_of(
    folder: Path, groups_in_force: Callable[[Path], Iterable[str]] = lambda _: ()
) -> Path:
    """Find the definitions folder of which this one is a group. If there is none, it is its own.

    To take a group for a folder of its own would run its jobs without their settings and their
    ledger. So any profile's groups count, and so do those that `groups_in_force` knows of.
    """
    if os.path.lexists(folder / SETTINGS_FILE):
        return folder
    for spelled in dict.fromkeys([Path(os.path.abspath(folder)), Path(os.path.realpath(folder))]):
        for above in spelled.parents:
            group = str(spelled.relative_to(above))
            if _settings_claim(above, group) or is_group(groups_in_force(above), group):
                return above if folder.is_absolute() else Path(os.path.relpath(above))
    return folder


def _settings_claim(above: Path, group: str) -> bool:
    try:
        return is_group(_written_patterns(above, owner=(above / group).stat().st_uid), group)
    except OSError:
        return False
    except (ValueError, RecursionError):  # Settings that cannot be read may name any group.
        return True


def written_patterns(folder: Path) -> tuple[str, ...]:
    """Give the groups of the settings and of all profiles quickly, or none after a mistake."""
    try:
        return _written_patterns(folder, owner=folder.stat().st_uid)
    except (OSError, ValueError, RecursionError):
        return ()


def _written_patterns(folder: Path, owner: int) -> tuple[str, ...]:
    """Only files of root, of this user and of the user `owner` count.

    Otherwise a stranger's file in /tmp could give its defaults to the jobs of any folder there.
    """
    patterns: list[str] = []
    for name in glob.glob("_settings*.toml", root_dir=folder):
        content = b""
        with suppress(OSError, BadDefinition):
            if (folder / name).stat().st_uid in (0, os.geteuid(), owner):
                content = read_bytes(folder / name)
        if _MAY_SET_GROUPS.search(content):
            written = tomllib.loads(content.decode("utf-8-sig")).get("groups", [])
            if not isinstance(written, list):
                written = [written]
            patterns += (parse_pattern(str(pattern)) for pattern in written)
    return tuple(patterns)
