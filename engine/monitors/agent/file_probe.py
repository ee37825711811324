"""Looks at files, on whichever host holds them. They only tell what is there, and decide nothing.

This file also runs under other hosts' Pythons, from 3.8 on: it imports only the standard library,
and its functions take and return what JSON can carry.
"""

from __future__ import annotations

import ctypes
import errno
import fnmatch
import glob
import os
import stat
import sys
import time
from contextlib import suppress
from typing import Any

_statx = getattr(ctypes.CDLL(None), "statx", None)
_AT_FDCWD, _AT_EMPTY_PATH, _STATX_BTIME, _STATX_SIZE, _BTIME_AT = -100, 0x1000, 0x800, 256, 80


def _birth(path: str, fd: int = _AT_FDCWD) -> int:
    """0 where it is not kept. It tells a file from an earlier one that had its inode."""
    answer = ctypes.create_string_buffer(_STATX_SIZE)
    if not _statx or _statx(fd, os.fsencode(path), _AT_EMPTY_PATH, _STATX_BTIME, answer):
        return 0

    def number(start: int, size: int) -> int:
        return int.from_bytes(answer.raw[start : start + size], sys.byteorder)

    return (
        number(_BTIME_AT, 8) * 10**9 + number(_BTIME_AT + 8, 4)
        if number(0, 4) & _STATX_BTIME
        else 0
    )


def _stamp(status: os.stat_result, birth: int) -> list[int]:
    return [status.st_ino, birth, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def scan(pattern: str) -> dict[str, Any]:
    """The regular files that fit a pattern, and the folders in which more could appear.

    `base` is the deepest folder that is above all wildcards. A relative pattern starts from the home folder.
    """
    found: dict[str, Any] = {"now": time.time(), "files": {}, "folders": {}, "trouble": ""}
    pattern = os.path.normpath(os.path.join(os.path.expanduser("~"), os.path.expanduser(pattern)))
    base, parts = "/", pattern.strip("/").split("/")
    while len(parts) > 1 and (name := _literal(parts[0])) is not None:
        base, parts = os.path.join(base, name), parts[1:]
    found["base"] = nearest = base
    while not os.path.isdir(nearest):
        nearest = os.path.dirname(nearest)
    _note_folder(nearest, found)
    _walk(base, [*parts, "*"] if parts[-1] == "**" else parts, found)
    found["ended"] = time.time()
    return found


def under(folder: str, pattern: str) -> str:
    return os.path.join(glob.escape(folder), os.path.expanduser(pattern))


def exists(folder: str, pattern: str) -> bool:
    """Anything of that name, or a file that fits. Raises OSError: to be unable to look is not to have seen nothing."""
    with suppress(FileNotFoundError, NotADirectoryError):
        os.stat(_unescaped(under(folder, pattern)))
        return bool(pattern)
    found = scan(under(folder, pattern))
    if found["trouble"] and not found["files"]:
        raise OSError(0, found["trouble"])
    return bool(found["files"])


def _unescaped(pattern: str) -> str:
    return pattern.replace("[*]", "*").replace("[?]", "?").replace("[[]", "[")


def _literal(part: str) -> str | None:
    """The one name that a part of a pattern stands for, unless it has wildcards."""
    return name if glob.escape(name := _unescaped(part)) == part else None


def _note_folder(folder: str, found: dict[str, Any]) -> None:
    if folder not in found["folders"]:
        with suppress(OSError):
            found["folders"][folder] = _stamp(os.stat(folder), _birth(folder))


def _walk(folder: str, parts: list[str], found: dict[str, Any]) -> None:
    part, rest = parts[0], parts[1:]
    if not os.path.isdir(folder):
        _status(folder, found)  # to be unable to look is not to have seen that it is absent
        return
    _note_folder(folder, found)
    if (literal := _literal(part)) is not None:
        names = [literal]
    else:
        try:
            # As in a shell, no wildcard stands for a leading dot: uploads in progress hide behind one.
            names = fnmatch.filter(
                [name for name in os.listdir(folder) if name[0] != "." or part[0] == "."], part
            )
        except FileNotFoundError:
            return
        except OSError as error:
            found["trouble"] = f"cannot read {folder}: {error.strerror}"
            return
    if part == "**":
        _walk(folder, rest, found)
    for path in (os.path.join(folder, name) for name in names):
        if part == "**":
            if not os.path.islink(path):
                _walk(path, parts, found)
        elif rest:
            _walk(path, rest, found)
        elif (status := _status(path, found)) and stat.S_ISREG(status.st_mode):
            found["files"][path] = _stamp(status, _birth(path))
        elif status and literal is not None:
            found["trouble"] = f"{path} is not a regular file"


def _status(path: str, found: dict[str, Any]) -> os.stat_result | None:
    try:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            _note_folder(os.path.dirname(os.path.realpath(path)), found)
            return os.stat(path) if os.path.exists(path) else None
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        found["trouble"] = f"cannot look at {path}: {error.strerror}"
        return None
    return status


def read(path: str, ranges: list[list[int]]) -> dict[str, Any]:
    """Each range is an offset and a length. Bytes travel as Latin-1 text."""
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            pieces = [os.pread(fd, length, offset).decode("latin-1") for offset, length in ranges]
            return {"pieces": pieces, "stamp": _stamp(os.fstat(fd), _birth("", fd))}
        finally:
            os.close(fd)
    except FileNotFoundError:
        return {}
    except OSError as error:
        return {"trouble": f"cannot read {path}: {error.strerror}"}


def is_shortage(error: OSError) -> bool:
    return error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN)
