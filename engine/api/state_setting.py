"""Reads the `state` key of a folder's settings, and nothing else of them.

A state keeps its profile, so under one this is the key of that profile's own file alone.

A command needs this before it can find its engine, and cannot afford to import the reader of
definitions. It must also cope with settings that have a mistake, since somebody may be editing
them while an operator has a job to kill. What the file means is left to `tomllib` throughout.
"""

import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from engine.model.limits import MAX_FILE_BYTES
from engine.model.profiles import SETTINGS_FILE, overlay_file

# A line that may set the key. It may as well lie in a table, or inside a string of several lines.
_POSSIBLE_LINE = re.compile(rb"^[^\w\n#]*state['\"]?[ \t]*=.*\n?", re.MULTILINE)
_MOST_LINES_TRIED = 20


class _UnusablePath(ValueError):
    """The file is good TOML as far as the key, whose value names no folder."""


class StateSetting(NamedTuple):
    """What the settings say. With a mistake, the path is what can still be read, if anything."""

    path: Path | None = None
    mistake: str = ""


def read_state_setting(folder: Path, profile: str) -> StateSetting:
    file = folder / (overlay_file(profile) if profile else SETTINGS_FILE)
    content = _read(file)
    # A file that was saved as UTF-16 has a zero beside each letter.
    if not _POSSIBLE_LINE.search(content.replace(b"\0", b"")):
        return StateSetting()
    try:
        return StateSetting(_parse(folder, content))
    except (ValueError, RecursionError) as error:
        mistake = f"{file}: {error}"
    # The key stands above all tables, so most mistakes come after it.
    for line in islice(_POSSIBLE_LINE.finditer(content), _MOST_LINES_TRIED):
        try:
            path = _parse(folder, content[: line.end()])
        except _UnusablePath as error:
            number = content.count(b"\n", 0, line.start()) + 1
            return StateSetting(None, f"{file}:{number}: {error}")
        except (ValueError, RecursionError):
            continue
        if path is None:  # This line and all later ones lie in tables.
            return StateSetting()
        return StateSetting(path, mistake)
    return StateSetting(None, mistake)


def _read(file: Path) -> bytes:
    """Return nothing for a file that is missing or unreadable, which the engine reports."""
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        if file.is_file():
            with file.open("rb") as stream:
                return stream.read(MAX_FILE_BYTES)
    return b""


def _parse(folder: Path, content: bytes) -> Path | None:
    """Raises ValueError."""
    import tomllib  # Most settings name no state, and a command starts faster without it.

    value = tomllib.loads(content.decode("utf-8-sig")).get("state")
    if value is None:
        return None
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise _UnusablePath("state must be a path in quotes")
    expanded = os.path.expanduser(value)
    if expanded.startswith("~"):
        raise _UnusablePath(f'state = "{value}" is in the home folder of no user')
    return Path(os.path.realpath(folder / expanded))
