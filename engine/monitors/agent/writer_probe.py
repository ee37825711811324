"""Tells whether some process has a file open for writing, and samples the file's content.

The kernel refuses a read lease on a file that has a writer, and to ask costs a few microseconds.
But only the file's owner and root may ask. Otherwise the open files in /proc are searched, where
an ordinary user sees only their own processes. On a network file system neither way sees a writer
on another machine.

Firefox reserves a name with an empty file, writes beside it, and at last renames its download over
that placeholder. Until then the placeholder is taken to have a writer.
"""

from __future__ import annotations

import fcntl
import glob
import hashlib
import os
import re
import signal
import stat
from contextlib import suppress
from itertools import islice
from typing import Any

from engine.monitors.agent import file_probe, mounts
from engine.plain_files import opened

SOME = "some"
NONE = "none"
UNSEEN = "unseen"  # there may be writers that cannot be seen from here

_SAMPLE_BYTES = 4096
_DIGEST_BYTES = 6
_RANDOM_INFIX = re.compile(r"^([^.]*)\.[\w-]{8}(?=\.)")  # as in a.x-3Zk_9Q.csv.part for a.csv
_MOST_NAMES = 2000  # of a folder, so that an empty file in a huge one costs no reading of it all


def examine(earlier_sizes: dict[str, int]) -> dict[str, dict[str, Any]]:
    """Answer for each of these paths whose file is still there.

    `writers` is SOME, NONE or UNSEEN. `sample` is a digest of the content, and `earlier_sample`
    what that digest was if the file has only been appended to since it had the given size. Both
    are empty if the file cannot be read. `stamp` is taken last, so it shows any write meanwhile.
    """
    writers = _Writers()
    answers = {}
    for path, earlier_size in earlier_sizes.items():
        try:
            status = os.stat(path)
            answer: dict[str, Any] = {"writers": writers.of(path, status)}
            answer["sample"], answer["earlier_sample"] = _samples(path, status, earlier_size)
            answer["stamp"] = file_probe.stamp_of(path, os.stat(path))
        except OSError as error:
            file_probe.raise_if_shortage(error)
        else:
            answers[path] = answer
    return answers


def lease_says_written(path: str) -> bool | None:
    """None where a lease cannot tell: on another user's file, or a file system without leases."""
    try:
        with opened(path) as descriptor:
            # A writer that comes while we hold the lease would send SIGIO, which kills.
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            # To close is not enough, since a child that was forked just now would keep the lease.
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False


class _Writers:
    """Judges many files with one reading of the mounts, and at most one search of /proc."""

    def __init__(self) -> None:
        self._network_devices = mounts.network_devices()
        self._open_for_writing: set[tuple[int, int]] | None = None
        self._downloads: dict[str, dict[str, str]] = {}  # by folder

    def of(self, path: str, status: os.stat_result) -> str:
        if not status.st_size and self._is_placeholder(path):
            return SOME
        is_local = status.st_dev not in self._network_devices
        if is_local:
            is_written = lease_says_written(path)
            if is_written is not None:
                return SOME if is_written else NONE
        if self._open_for_writing is None:
            self._open_for_writing = _open_for_writing()
        if (status.st_dev, status.st_ino) in self._open_for_writing:
            return SOME
        if is_local and os.geteuid() == 0:
            return NONE
        return UNSEEN

    def _is_placeholder(self, path: str) -> bool:
        folder, name = os.path.split(path)
        if folder not in self._downloads:
            self._downloads[folder] = _downloads_in(folder)
        download = self._downloads[folder].get(f"{name}.part", f"{path}.part")
        with suppress(OSError):  # also if it is renamed at this moment
            status = os.stat(download)
            return stat.S_ISREG(status.st_mode) and status.st_size > 0
        return False


def _downloads_in(folder: str) -> dict[str, str]:
    """The paths of its .part files, by their names without the letters that Firefox puts in."""
    downloads = {}
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in islice(entries, _MOST_NAMES):
            if entry.name.endswith(".part"):
                downloads[_RANDOM_INFIX.sub(r"\1", entry.name)] = entry.path
    return downloads


def _open_for_writing() -> set[tuple[int, int]]:
    """The device and inode of each file that is written by a process which we may look into."""
    files = set()
    for link in glob.iglob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):
            is_writable = os.lstat(link).st_mode & stat.S_IWUSR
            if is_writable and os.readlink(link).startswith("/"):
                status = os.stat(link)
                files.add((status.st_dev, status.st_ino))
    return files


def _samples(path: str, status: os.stat_result, earlier_size: int) -> tuple[str, str]:
    try:
        with opened(path) as descriptor:
            return _sample(descriptor, status.st_size), _sample(descriptor, earlier_size)
    except OSError as error:
        file_probe.raise_if_shortage(error)
        return "", ""


def _sample(descriptor: int, size: int) -> str:
    """A digest of both ends of the first `size` bytes. All of a huge file would take too long."""
    length = min(size, _SAMPLE_BYTES)
    ends = os.pread(descriptor, length, 0) + os.pread(descriptor, length, size - length)
    return hashlib.blake2s(ends, digest_size=_DIGEST_BYTES).hexdigest()
