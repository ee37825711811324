"""Reads the keys `database`, `lease` and `host_name` of a folder's settings, and nothing else.

They are needed before the state can be opened, so no last good settings can stand in for them. A
mistake elsewhere in the file must not keep an engine from its database, so then each of their
lines is read by itself.
"""

import os
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from engine.api.folders import Folders
from engine.model.addresses import DatabaseSetting, check_address, check_lease, top_lines
from engine.model.durations import parse_duration
from engine.model.errors import BadDefinition, Mistake
from engine.model.limits import MAX_FILE_BYTES
from engine.model.profiles import SETTINGS_FILE, overlay_file

# By key: the field, and what reads its value.
_KEYS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "database": ("address", check_address),
    "lease": ("lease", lambda text: check_lease(parse_duration(text))),
    "host_name": ("host_name", str),
}


def read_database_setting(folders: Folders) -> DatabaseSetting:
    """Raises `BadDefinition` if the database's own keys have a mistake."""
    fields = _read(folders.definitions / SETTINGS_FILE)
    if folders.profile:
        fields |= _read(folders.definitions / overlay_file(folders.profile))
    if name := os.environ.get("JOBNET_HOST_NAME", "").strip():
        fields["host_name"] = name
    return DatabaseSetting(**fields)


def _read(file: Path) -> dict[str, Any]:
    text = ""
    with suppress(OSError):  # the engine reports a file that it cannot read
        if file.is_file() and file.stat().st_size <= MAX_FILE_BYTES:
            text = file.read_text("utf-8-sig", errors="replace")
    fields = {}
    for key, value in _top_keys(file, text).items():
        if key in _KEYS:
            field, read = _KEYS[key]
            try:
                fields[field] = read(str(value))
            except ValueError as error:
                raise _mistake(file, text, key, str(error)) from None
    return fields


def _top_keys(file: Path, text: str) -> dict[str, Any]:
    if not any(key in text for key in _KEYS):
        return {}
    with suppress(ValueError, RecursionError):
        return tomllib.loads(text)
    found: dict[str, Any] = {}
    for line in top_lines(text):
        try:
            found |= tomllib.loads(line)
        except (ValueError, RecursionError):
            if _key_of(line) == "database":
                raise _mistake(file, text, "database", "must be an address in quotes") from None
    return found


def _key_of(line: str) -> str:
    return line.partition("=")[0].strip(" \t'\"")


def _mistake(file: Path, text: str, key: str, message: str) -> BadDefinition:
    numbers = (number for number, line in enumerate(top_lines(text), 1) if _key_of(line) == key)
    return BadDefinition([Mistake(str(file), next(numbers, 0), f"{key}: {message}")])
