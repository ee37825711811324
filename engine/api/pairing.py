"""The records that tie a definitions folder and a state to each other.

Running one folder's jobs on another's state does work twice or on the wrong data, so each side
remembers the other.

A state knows its `Owner`: the folder that it serves. That is kept in small files beside the
database, so that a command can read it without opening the database.

A folder knows its state through extended attributes, which travel with a move and do not show in
version control. A default state is known by its name, and a named one by a `NamedState`. Since a
deployment may replace the folder by a fresh one, and since attributes cannot always be written,
the `NamedState` is also filed by path among the user's default states.

A folder has one state for each profile, and one for none. So it keeps those records for each, and
a state also knows its profile.

`cp -a` copies attributes too. A folder is taken for a copy while the original still has them.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from engine.model.codec import decode, digest, encode

# In a state folder.
_FOLDER_FILE = "folder"
_LINK_FILE = "link"
_IDENTITY_FILE = "folder.identity"
_RELATIVE_FILE = "folder.relative"
_FORMER_FILE = "folder.former"
_PROFILE_FILE = "folder.profile"
_MOST_FORMER_FOLDERS = 100

# On a definitions folder.
_DEFAULT_STATE_ATTRIBUTE = "user.jobnet.state"
_NAMED_STATE_ATTRIBUTE = "user.jobnet.named_state"
_TOKEN_ATTRIBUTE = "user.jobnet.token"

# Beside the default states.
_NAMED_STATES_FOLDER = "named-states"

_ALL_PROFILES = "*"  # in place of a profile's name, for the record that lists them


class Owner(NamedTuple):
    """The definitions folder that a state serves. Release 0.1.0 kept only the first two fields."""

    folder: Path
    link: Path | None = None  # the path that led there, which a deployment may point elsewhere
    identity: str = ""  # of the folder, whatever its path
    relative: str = ""  # the way from the state to the folder


class NamedState(msgspec.Struct, frozen=True):
    """The state that a folder was last served with, by `--state` or by its settings."""

    folder: str
    state: str
    is_from_settings: bool
    by_profile: dict[str, str] = {}  # only in the record of all profiles: their states


def real_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def default_states_folder() -> Path:
    import platformdirs  # Most commands are given both folders, and start faster without it.

    return real_path(platformdirs.user_state_path("jobnet"))


# What a state knows


def read_owner(state: Path) -> Owner | None:
    """Return None for a state that has served no folder, or that this user cannot read."""
    folder = _read(state / _FOLDER_FILE)
    if not folder:
        return None
    link = _read(state / _LINK_FILE)
    return Owner(
        folder=Path(folder),
        link=Path(link) if link else None,
        identity=_read(state / _IDENTITY_FILE),
        relative=_read(state / _RELATIVE_FILE),
    )


def read_profile(state: Path) -> str:
    return _read(state / _PROFILE_FILE)


def is_owner(folder: Path, owner: Owner, state: Path) -> bool:
    """Whether `folder`, a real path, is the state's owner, or has rightly taken its place."""
    if folder == real_path(owner.folder):
        return True
    if owner.link and folder == real_path(owner.link):
        return True
    was_moved = bool(owner.identity) and _identity(folder) == owner.identity
    was_moved_with_state = os.path.relpath(folder, state) == owner.relative
    return was_moved or was_moved_with_state


def former_folders(state: Path) -> list[str]:
    """Return the folders that the state has served before, where its jobs may have started."""
    return [folder for folder in _read(state / _FORMER_FILE).split("\0") if folder]


def write_owner(state: Path, folder: Path, link: Path | None, profile: str) -> None:
    """Record that the state serves this folder. The caller holds the locks."""
    _write(state / _PROFILE_FILE, profile)
    before = read_owner(state)
    if before and before.folder != folder:
        former = [*former_folders(state), str(before.folder)]
        _write(state / _FORMER_FILE, "\0".join(former[-_MOST_FORMER_FOLDERS:]))
    if not _attribute(folder, _TOKEN_ATTRIBUTE):
        _set_attribute(folder, _TOKEN_ATTRIBUTE, os.urandom(8).hex())
    _write(state / _FOLDER_FILE, str(folder))
    _write(state / _LINK_FILE, str(link or ""))
    _write(state / _IDENTITY_FILE, _identity(folder))
    _write(state / _RELATIVE_FILE, os.path.relpath(folder, state))


def _identity(folder: Path) -> str:
    """A move keeps the inode. The token tells a new folder that was given a used inode."""
    try:
        status = os.stat(folder)
    except OSError:
        return ""
    return f"{status.st_dev}:{status.st_ino}:{_attribute(folder, _TOKEN_ATTRIBUTE)}"


# What a folder knows


def default_state(folder: Path, link: Path | None, profile: str) -> Path:
    """Return the folder's default state for a profile, or the path for a new one."""
    root = default_states_folder()

    def serves(state: Path, record: str, path: Path) -> bool:
        return _read(state / record) == str(path) and read_profile(state) == profile

    if link:
        for state in sorted(root.glob("*")):
            if serves(state, _LINK_FILE, link):
                return state
    labelled = _labelled_state(folder, root, profile)
    if labelled:
        return labelled
    stem = _for(profile, f"{folder.name[:40]}-{digest(str(folder))[:12]}")
    if serves(root / stem, _FOLDER_FILE, folder):
        return root / stem
    for state in sorted(root.glob("*")):
        if serves(state, _FOLDER_FILE, folder):
            return state
    return _unused_state(root, stem)


def _for(profile: str, name: str) -> str:
    """The name of a record that is kept for each profile."""
    return f"{name}.{profile}" if profile else name


def _labelled_state(folder: Path, root: Path, profile: str) -> Path | None:
    """Return the default state that the folder's attribute names, unless the folder is a copy."""
    attribute = _for(profile, _DEFAULT_STATE_ATTRIBUTE)
    label = _attribute(folder, attribute)
    if not label or "/" in label or read_profile(root / label) != profile:
        return None
    served = _read(root / label / _FOLDER_FILE)
    if not served or _is_copy(folder, Path(served), attribute):
        return None
    return root / label


def has_default_state(folder: Path) -> bool:
    """Whether any user has served it with a default state and no profile."""
    return bool(_attribute(folder, _DEFAULT_STATE_ATTRIBUTE))


def _unused_state(root: Path, stem: str) -> Path:
    """The state of that name may have followed an earlier folder of this path elsewhere."""
    state = root / stem
    number = 0
    while _read(state / _FOLDER_FILE):
        number += 1
        state = root / f"{stem}-{number}"
    return state


def _is_copy(folder: Path, original: Path, attribute: str) -> bool:
    if real_path(original) == folder:
        return False
    return _attribute(original, attribute) == _attribute(folder, attribute)


def write_default_state(folder: Path, state: Path, profile: str) -> None:
    _set_attribute(folder, _for(profile, _DEFAULT_STATE_ATTRIBUTE), state.name)


def read_named_state(folder: Path, link: Path | None, profile: str) -> NamedState | None:
    """Return what is remembered for the link, else on the folder, else for the folder's path."""
    if link:
        by_link = _parse_named_state(_read(_named_state_file(link, profile)))
        if by_link:
            return by_link
    attribute = _for(profile, _NAMED_STATE_ATTRIBUTE)
    on_folder = _parse_named_state(_attribute(folder, attribute))
    if on_folder and not _is_copy(folder, Path(on_folder.folder), attribute):
        return on_folder
    return _parse_named_state(_read(_named_state_file(folder, profile)))


def write_named_state(named: NamedState, link: Path | None, profile: str) -> None:
    """Remember it in every way that works. None of them is worth refusing to serve."""
    folder = Path(named.folder)
    _set_attribute(folder, _for(profile, _NAMED_STATE_ATTRIBUTE), encode(named))
    with suppress(OSError):
        for path in {folder, link or folder}:
            file = _named_state_file(path, profile)
            file.parent.mkdir(0o700, parents=True, exist_ok=True)
            _write(file, encode(named))


def served_profiles(folder: Path, link: Path | None) -> dict[str, str]:
    """Return the profiles under which a lasting engine has served the folder, with their states."""
    record = read_named_state(folder, link, _ALL_PROFILES)
    return record.by_profile if record else {}


def write_served_profile(folder: Path, link: Path | None, profile: str, state: Path) -> None:
    """Enter the state under its profile, or take it out if it now has none."""
    before = served_profiles(folder, link)
    states = {name: other for name, other in before.items() if other != str(state)}
    if profile:
        states[profile] = str(state)
    if states or before:
        write_named_state(NamedState(str(folder), "", False, states), link, _ALL_PROFILES)


def _named_state_file(path: Path, profile: str) -> Path:
    return default_states_folder() / _NAMED_STATES_FOLDER / _for(profile, digest(str(path)))


def _parse_named_state(text: str) -> NamedState | None:
    with suppress(ValueError, msgspec.ValidationError):
        return decode(text, NamedState)
    return None


# Files and attributes


def _read(file: Path) -> str:
    """Return "" for a record that is not there. A lack of descriptors must not pass for that."""
    try:
        return os.fsdecode(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
        return ""


def _write(file: Path, text: str) -> None:
    """Replace the record in one step, if it has changed."""
    if _read(file) == text:
        return
    draft = file.with_name(f"{file.name}.new")
    draft.touch(0o600)
    with draft.open("wb") as stream:
        stream.write(os.fsencode(text))
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(file)


def _attribute(folder: Path, name: str) -> str:
    with suppress(OSError):
        return os.fsdecode(os.getxattr(folder, name))
    return ""


def _set_attribute(folder: Path, name: str, value: str) -> None:
    """Where that is not possible, the folder is known by its path alone."""
    with suppress(OSError):
        os.setxattr(folder, name, os.fsencode(value))
