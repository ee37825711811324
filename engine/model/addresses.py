"""The address of a database, and how its password is kept from being shown or stored.

The patterns are generous, since a password is most likely to be shown when its address is
malformed, or stands in a file that cannot be read.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from engine.model.durations import HOUR

DEFAULT_LEASE = 5.0

_HIDDEN = "***"
_SCHEMES = ("postgresql://", "postgres://")
_PASSWORDS = (
    re.compile(r"(://[^:/@\s]*:)(.*)(?=@)"),
    re.compile(r"(password\s*=\s*)([^&\s\"']*)", re.IGNORECASE),
)
_TABLE_HEADER = re.compile(r"\s*\[+[\w.\"' -]+\]+\s*(#.*)?")
_SETS_DATABASE = re.compile(r"\W*database['\"]?\s*=")


class DatabaseSetting(NamedTuple):
    """The keys of the settings that are one machine's, and are read only as an engine starts."""

    address: str = ""  # empty if the state lives in SQLite
    lease: float = DEFAULT_LEASE
    host_name: str = ""


def check_address(address: str) -> str:
    """Raises ValueError, whose message does not quote it."""
    if not address.startswith(_SCHEMES):
        raise ValueError('must be an address such as "postgresql://jobnet@db1/batch"')
    return address


def check_lease(seconds: float) -> float:
    if not 1 <= seconds <= HOUR:
        raise ValueError('must be from "1s" to "1h"')
    return seconds


def without_password(address: str) -> str:
    for pattern in _PASSWORDS:
        address = pattern.sub(rf"\1{_HIDDEN}", address)
    return address


def passwords_in(address: str) -> list[str]:
    """As written and as meant, the longest first. libpq's messages may quote a part of one."""
    from urllib.parse import unquote  # A client starts faster without it.

    written = [found[2] for pattern in _PASSWORDS for found in pattern.finditer(address)]
    parts = {part for password in written for part in (password, *re.split("[@/]", password))}
    forms = {form for part in parts for form in (part, unquote(part)) if len(form) > 3}
    return sorted(forms, key=len, reverse=True)


def top_lines(settings: str) -> Iterator[str]:
    """The lines of a TOML text that stand before its first table."""
    for line in settings.splitlines(keepends=True):
        if _TABLE_HEADER.fullmatch(line.rstrip()):
            return
        yield line


def hide_password(settings: str) -> str:
    """Hide it in the text of the settings, which is stored. A job's variables stay as they are."""
    top = list(top_lines(settings))
    hidden = (without_password(line) if _SETS_DATABASE.match(line) else line for line in top)
    return "".join(hidden) + settings[sum(map(len, top)) :]


def has_hidden_password(settings: str) -> bool:
    """Whether `hide_password` has made this text differ from its file."""
    return any(_SETS_DATABASE.match(line) and _HIDDEN in line for line in top_lines(settings))
