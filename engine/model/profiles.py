"""The names of the settings' files. A *profile* is a second file that is laid over the first."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from engine.model.errors import did_you_mean

SETTINGS_FILE = "_settings.toml"

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}")  # it is part of a socket's address
_OVERLAY_FILE = re.compile(rf"_settings\.({_NAME.pattern})\.toml")


class SettingsText(NamedTuple):
    """What the settings' files hold."""

    base: str = ""
    profile: str = ""
    overlay: str = ""


def parse_profile(name: str) -> str:
    """Raises ValueError. The empty name stands for no profile."""
    if name and not _NAME.fullmatch(name):
        raise ValueError(f'"{name[:80]}" cannot name a profile; use up to 40 of a-z, 0-9, - and _')
    return name


def overlay_file(profile: str) -> str:
    return f"_settings.{profile}.toml"


def in_words(profile: str) -> str:
    return f"the profile {profile}" if profile else "no profile"


def profile_of(file_name: str) -> str:
    """Name the profile whose file this is. For any other file, the name is empty."""
    found = _OVERLAY_FILE.fullmatch(file_name)
    return found[1] if found else ""


def no_such_profile(profile: str, file_names: Iterable[str]) -> str:
    """Say that a folder with these files lacks a profile, and which it has."""
    known = sorted(profile_of(name) for name in file_names if profile_of(name))
    hint = did_you_mean(profile, known)
    if known and not hint:
        hint = f"; it has {', '.join(known)}"
    return f'there is no profile "{profile}", since the folder has no {overlay_file(profile)}{hint}'
