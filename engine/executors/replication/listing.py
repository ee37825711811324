"""Decides which files of the definitions folder are copied to other hosts.

Scripts and calendars are copied. Hidden files, the state and secrets are not.

A secret is any file that anything in the folder names as one, and not only a definition that is in
force: a template that no job uses yet names a real password, and so does a file with a mistake. So
every TOML file is searched as it stands, and by its text if it does not even parse.
"""

import glob
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from engine.executors.secrets import FileIdentity, identity_of, written_path
from engine.model.events import PathSpec
from engine.model.limits import MAX_FILE_BYTES
from engine.plain_files import database_inodes, open_regular

# The keys of these tables are names that the user has chosen.
_TABLES_OF_NAMES = ("jobs", "templates", "params", "env", "for_each", "events", "pass", "capture")

_FILE_KEY_IN_TEXT = re.compile(
    r"""(?<![\w-])(?:password_)?file["']?\s*[=:]\s*(?:"([^"\n]+)"|'([^'\n]+)'|["']?([^\s"',}]+))""",
    re.IGNORECASE,
)
_IDENTITY_IN_TEXT = re.compile(r"""(?:["']-i(?:["']\s*,\s*["'])?|IdentityFile[= ]+)([^"'\n]+)""")
_VARIABLE = re.compile(r"\$\{[^}]*\}")
_WILDCARD = "\0"  # it stands for `*` until the rest of a path has been escaped


class Stamp(NamedTuple):
    """It changes whenever its file does."""

    size: int
    modified: int
    changed: int


def stamp_of(path: str) -> Stamp | None:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def files_to_copy(folder: Path, state: Path, known_secrets: Iterable[PathSpec]) -> list[str]:
    """The paths of the files to copy. Raises `OSError` if that cannot be told."""
    os.stat(folder)  # if it is missing, the copy is all that there is, and must stay
    database = database_inodes()
    paths = [path for path in _walk(folder, state) if identity_of(path) not in database]
    secrets = set(known_secrets)
    for path in paths:
        if _is_toml(path):
            own_folder = os.path.relpath(os.path.dirname(path), folder)
            for text in _secret_paths_in(path, stamp_of(path)):
                secrets.update({PathSpec(text), PathSpec(text, own_folder)})

    left_out: set[FileIdentity | None] = {None}
    for secret in secrets:
        left_out.update(map(identity_of, _files_named_by(secret, folder)))
    visible = [path for path in paths if not os.path.basename(path).startswith(".")]
    return [path for path in visible if identity_of(path) not in left_out]


def _walk(folder: Path, state: Path) -> Iterator[str]:
    """Every plain file, also behind links, but none in a hidden folder or in the state."""
    real_state = Path(os.path.realpath(state))
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=_raise_unless_gone, followlinks=True):
        real_parent = os.path.realpath(parent)
        if real_parent in visited or Path(real_parent).is_relative_to(real_state):
            folders.clear()
            continue
        visited.add(real_parent)
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths = [os.path.join(parent, name) for name in names]
        yield from filter(os.path.isfile, paths)


def _raise_unless_gone(error: OSError) -> None:
    """A folder that cannot be read must not be taken for an empty one."""
    if not isinstance(error, FileNotFoundError):
        raise error


def _is_toml(path: str) -> bool:
    return path.lower().endswith(".toml")


def _files_named_by(secret: PathSpec, folder: Path) -> list[str]:
    """Any value may stand for a variable in the path, so all that it could name is returned."""
    text = written_path(secret, folder)
    if not _VARIABLE.search(text):
        return [os.path.join(folder, secret.folder, text)]
    if first := _VARIABLE.match(text):  # it may be a whole path
        text = 2 * _WILDCARD + text[first.end() :]
    pattern = os.path.join(folder, secret.folder, _VARIABLE.sub(_WILDCARD, text))
    pattern = glob.escape(pattern).replace(_WILDCARD, "*")
    found = glob.glob(pattern, recursive=True)
    if pattern.endswith("*"):  # the value may hold a slash
        found += glob.glob(f"{pattern}/**", recursive=True)
    return [path for path in found if not _is_toml(path)]


@lru_cache(maxsize=2**14)
def _secret_paths_in(path: str, _stamp: Stamp | None) -> tuple[str, ...]:
    try:
        with open_regular(path) as file:
            data = file.read(MAX_FILE_BYTES)
    except FileNotFoundError:
        return ()
    text = os.fsdecode(data.replace(b"\0", b""))  # without its zeros, UTF-16 can be searched too
    ssh_keys = _IDENTITY_IN_TEXT.findall(text)
    try:
        return (*ssh_keys, *_secret_paths_under(tomllib.loads(text.removeprefix("\ufeff"))))
    except (ValueError, RecursionError):
        return (*ssh_keys, *("".join(groups) for groups in _FILE_KEY_IN_TEXT.findall(text)))


def _secret_paths_under(value: object, key: str = "", is_secret: bool = False) -> Iterator[str]:
    """Every string under a key such as `secrets` or `password_file`, even if that is misspelt."""
    if isinstance(value, str) and is_secret:
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _secret_paths_under(item, key, is_secret)
    elif isinstance(value, dict):
        for inner_key, item in value.items():
            looks_secret = inner_key.lower().startswith(("secr", "passw"))
            names_secrets = looks_secret and key not in _TABLES_OF_NAMES
            yield from _secret_paths_under(item, inner_key, is_secret or names_secrets)
