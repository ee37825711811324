"""Finds the files that fit a pattern.

To be unable to look is not to have seen nothing. So a scan tells of every folder that it could not
read, and a caller must not take that folder's files for deleted.
"""

from __future__ import annotations

import ctypes
import fnmatch
import glob
import os
import stat
import struct
import time
from contextlib import suppress
from typing import Any

from engine.plain_files import IS_DATABASE, database_inodes
from engine.shortages import is_shortage

# Python has no call that gives a file's time of birth. See statx(2) for these numbers.
_statx = getattr(ctypes.CDLL(None), "statx", None)
_AT_FDCWD = -100
_AT_EMPTY_PATH = 0x1000
_STATX_BTIME = 0x800
_STATX_BYTES = 256
_MASK_AND_BTIME = struct.Struct("=I76xqI")


def raise_if_shortage(error: OSError) -> None:
    if is_shortage(error):
        raise error


def stamp_of(path: str, status: os.stat_result) -> list[int]:
    """The fields of `scanning.Stamp`."""
    return [status.st_ino, _birth(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def stamp_of_descriptor(descriptor: int) -> list[int]:
    return stamp_of(f"/proc/self/fd/{descriptor}", os.fstat(descriptor))


def _birth(path: str) -> int:
    """In nanoseconds, or 0 where it is not kept. It tells apart two files that had one inode."""
    answer = ctypes.create_string_buffer(_STATX_BYTES)
    if not _statx or _statx(_AT_FDCWD, os.fsencode(path), _AT_EMPTY_PATH, _STATX_BTIME, answer):
        return 0
    mask, seconds, nanoseconds = _MASK_AND_BTIME.unpack_from(answer.raw)
    if not mask & _STATX_BTIME:
        return 0
    return int(seconds * 10**9 + nanoseconds)


def scan(pattern: str, only: list[str] | None = None) -> dict[str, Any]:
    """The regular files that fit a pattern, and the folders in which more could appear.

    A relative pattern starts from the home folder. In the answer, `base` is the deepest folder
    above all wildcards, and `now` and `ended` are this host's times before and after the scan.
    With `only`, no folder is listed, and wildcards stand only for what leads to those paths.
    """
    began = time.time()
    absolute = os.path.join(os.path.expanduser("~"), os.path.expanduser(pattern))
    parts = os.path.normpath(absolute).strip("/").split("/")
    base = "/"
    while len(parts) > 1 and is_literal(parts[0]):
        base = os.path.join(base, _unescaped(parts.pop(0)))
    if parts[-1] == "**":
        parts.append("*")
    walk = _Walk(only)
    walk.note_folder(nearest_folder(base))
    walk.descend(base, parts)
    return {
        "base": base,
        "files": walk.files,
        "folders": walk.folders,
        "trouble": walk.trouble,
        "now": began,
        "ended": time.time(),
    }


def exists(folder: str, pattern: str) -> bool:
    """Whether anything has that name, or a file fits it. Raises OSError if it cannot be told."""
    with suppress(FileNotFoundError, NotADirectoryError):
        os.stat(_unescaped(under(folder, pattern)))
        return bool(pattern)
    found = scan(under(folder, pattern))
    if found["trouble"] and not found["files"]:
        raise OSError(0, found["trouble"])
    return bool(found["files"])


def under(folder: str, pattern: str) -> str:
    """The pattern as it starts from a folder, whose own name is no pattern."""
    return os.path.join(glob.escape(folder), os.path.expanduser(pattern))


def nearest_folder(path: str) -> str:
    """The path itself if it is a folder, or else the deepest one above it that exists."""
    while not os.path.isdir(path):
        path = os.path.dirname(path)
    return path


def is_literal(pattern: str) -> bool:
    """Whether it has no wildcards, other than escaped ones."""
    return glob.escape(_unescaped(pattern)) == pattern


def _unescaped(pattern: str) -> str:
    return pattern.replace("[*]", "*").replace("[?]", "?").replace("[[]", "[")


class _Walk:
    """Collects the answer of one scan."""

    def __init__(self, only: list[str] | None) -> None:
        self._only = only
        self.files: dict[str, list[int]] = {}
        self.folders: dict[str, list[int]] = {}
        self.trouble = ""
        self._database = database_inodes()

    def note_folder(self, folder: str) -> None:
        if folder not in self.folders:
            with suppress(OSError):
                self.folders[folder] = stamp_of(folder, os.stat(folder))

    def descend(self, folder: str, parts: list[str]) -> None:
        """Find what fits the remaining parts of the pattern below a folder."""
        if not os.path.isdir(folder):
            self._status(folder)  # for the trouble, in case it is there and cannot be seen
            return
        self.note_folder(folder)
        part, *rest = parts
        if part == "**":
            self.descend(folder, rest)
        is_named = is_literal(part)
        for name in self._names(folder, part):
            path = os.path.join(folder, name)
            if part == "**":
                if not os.path.islink(path):
                    self.descend(path, parts)
            elif rest:
                self.descend(path, rest)
            else:
                self._note_file(path, is_named=is_named)

    def _names(self, folder: str, part: str) -> list[str]:
        if is_literal(part):
            return [_unescaped(part)]
        try:
            names = self._list(folder)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise_if_shortage(error)
            self.trouble = f"cannot read {folder}: {error.strerror}"
            return []
        # As in a shell, no wildcard stands for a leading dot. Uploads in progress hide behind one.
        if not part.startswith("."):
            names = [name for name in names if not name.startswith(".")]
        return fnmatch.filter(names, part)

    def _list(self, folder: str) -> list[str]:
        if self._only is None:
            return os.listdir(folder)
        start = os.path.join(folder, "")
        below = (path[len(start) :] for path in self._only if path.startswith(start))
        return list({rest.partition("/")[0] for rest in below})

    def _note_file(self, path: str, is_named: bool) -> None:
        """A wildcard passes over what is no file to read. To name such a thing is trouble."""
        status = self._status(path)
        if status is None:
            return
        if not stat.S_ISREG(status.st_mode):
            objection = f"{path} is not a regular file"
        elif (status.st_dev, status.st_ino) in self._database:
            objection = f"cannot read {path}: {IS_DATABASE}"
        else:
            self.files[path] = stamp_of(path, status)
            return
        if is_named:
            self.trouble = objection

    def _status(self, path: str) -> os.stat_result | None:
        try:
            status = os.lstat(path)
            if not stat.S_ISLNK(status.st_mode):
                return status
            self.note_folder(os.path.dirname(os.path.realpath(path)))
            if os.path.exists(path):
                return os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            self.trouble = f"cannot look at {path}: {error.strerror}"
        return None
