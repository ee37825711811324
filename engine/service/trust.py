"""What the engine must know of a definitions file beyond its content: who can write it, and which
secrets it may name even if it cannot be parsed."""

import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from engine.definitions.document import read_bytes
from engine.definitions.settings import LoadedSettings
from engine.model.errors import BadDefinition, Mistake

_NAMES_A_VARIABLE = re.compile(r"env\W?\s*=\s*[\"']?(\w+)", re.ASCII)


class Trust:
    """Whoever can write a root engine's definitions is root. It trusts only the folder's owner.

    One of these serves one look at the folder, and asks about each subfolder only once.
    """

    def __init__(self, folder: Path) -> None:
        self._is_root = os.geteuid() == 0
        owners = {0, folder.stat().st_uid} if self._is_root else set()
        self._remedy = cache(partial(_remedy, owners=owners))
        self._real_folder = cache(os.path.realpath)

    def mistakes(self, files: Iterable[str | Path]) -> list[Mistake]:
        if not self._is_root:
            return []
        mistakes = []
        for file in filter(os.path.exists, map(str, files)):
            for path in self._able_to_change(file):
                if remedy := self._remedy(path):
                    message = f"the engine runs as root, and others can write {path}; {remedy}"
                    mistakes.append(Mistake(file, 0, message))
                    break
        return mistakes

    def _able_to_change(self, file: str) -> tuple[str, ...]:
        """The file itself and its folder, and if it is a link also the folder of that."""
        folder, name = os.path.split(file)
        folder = self._real_folder(folder)
        if not os.path.islink(file):
            return os.path.join(folder, name), folder
        real = os.path.realpath(file)
        return real, os.path.dirname(real), folder


def _remedy(path: str, owners: set[int]) -> str:
    """What must be done so that no other user can write a file or a folder, if anything."""
    try:
        status = os.stat(path)
    except OSError:  # it has just gone, which the next look will find
        return ""
    if status.st_uid not in owners:
        return "chown it to root"
    by_others = stat.S_IWOTH if status.st_gid == 0 else stat.S_IWOTH | stat.S_IWGRP
    is_sticky = stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_ISVTX
    if not status.st_mode & by_others or is_sticky:
        return ""
    # A container's or a network's read-only mount often shows every mode as 0777.
    return "" if os.statvfs(path).f_flag & os.ST_RDONLY else "chmod go-w it"


def possible_secrets(broken_files: Iterable[Path]) -> set[str]:
    """By their text, which may not even be TOML: a mistake must not hand a secret to other jobs."""
    names = set()
    for file in broken_files:
        with suppress(BadDefinition):
            names.update(_NAMES_A_VARIABLE.findall(read_bytes(file).decode("latin-1")))
    return names


def secrets_in_settings(shared: LoadedSettings) -> set[str]:
    """Those of the defaults and the templates, whether or not a job uses them."""
    names: set[str] = set()
    for keys in (shared.keys.get("defaults", {}), *shared.keys.get("templates", {}).values()):
        names.update(secret.get("env", "") for secret in keys.get("secrets", {}).values())
    return names
