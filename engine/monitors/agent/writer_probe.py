"""Tells whether some process has a file open for writing."""

from __future__ import annotations

import fcntl
import glob
import os
import signal
import stat
from contextlib import suppress
from typing import Any

from engine.monitors.agent import mounts
from engine.monitors.agent.file_probe import _birth, _stamp


def writers(paths: list[str]) -> dict[str, list[Any]]:
    """For each file that is still there: "some", "none" or "unseen" writers, and then its stamp."""
    shared, written, answers = mounts.network_devices(), None, {}
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)
            is_shared = status.st_dev in shared
            is_open = None if is_shared else lease_says_written(path)
            if is_open is None:
                written = _open_for_writing() if written is None else written
                sees_all = os.geteuid() == 0 and not is_shared
                is_open = (
                    True
                    if (status.st_dev, status.st_ino) in written
                    else False
                    if sees_all
                    else None
                )
            answer = "unseen" if is_open is None else "some" if is_open else "none"
            answers[path] = [answer, _stamp(os.stat(path), _birth(path))]
    return answers


def lease_says_written(path: str) -> bool | None:
    """None where a lease cannot tell: on another user's file, or a file system without leases."""
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        fcntl.fcntl(
            fd, fcntl.F_SETSIG, signal.SIGURG
        )  # a broken lease sends SIGIO, which would kill us
        fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_UNLCK)  # a child forked just now would keep it
    except BlockingIOError:
        return True
    except OSError:
        return None
    finally:
        os.close(fd)
    return False


def _open_for_writing() -> set[tuple[int, int]]:
    """By the processes that this user may look into."""
    files = set()
    for link in glob.iglob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):
            if os.lstat(link).st_mode & stat.S_IWUSR and os.readlink(link).startswith("/"):
                status = os.stat(link)
                files.add((status.st_dev, status.st_ino))
    return files
