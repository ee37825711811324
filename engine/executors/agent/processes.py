"""Finds, names and signals processes, by way of /proc."""

from __future__ import annotations

import errno
import os
import pwd
import signal
from contextlib import suppress
from typing import Iterable

# Fields of /proc/PID/stat, counted from the one after the command's name.
_STATE = 0
_PARENT = 1
_START_TIME = 19


def boot_id() -> str:
    """A name for this run of the machine, which changes when it restarts."""
    with open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()


def start_time(pid: int) -> str:
    """Together with the pid, this names a process for good. It is empty for one that is dead."""
    fields = _stat_fields(pid)
    if not fields or fields[_STATE] == b"Z":
        return ""
    return fields[_START_TIME].decode()


def children(pid: int) -> list[int]:
    if not os.path.exists(f"/proc/self/task/{os.getpid()}/children"):  # not in every kernel
        return [other for other in _all_pids() if _parent(other) == pid]
    found: list[int] = []
    for task in _list(f"/proc/{pid}/task"):
        found += map(int, _read(f"/proc/{pid}/task/{task}/children").split())
    return found


def descendants(roots: Iterable[int]) -> list[int]:
    """Everything below these processes, also what has left their group or session."""
    found: list[int] = []
    unvisited = list(roots)
    while unvisited:
        below = children(unvisited.pop())
        found += below
        unvisited += below
    return found


def with_variable(name: str, value: str) -> list[int]:
    """The processes that were started with this in their environment."""
    entry = os.fsencode(f"\0{name}={value}\0")
    return [pid for pid in _all_pids() if entry in b"\0" + _read(f"/proc/{pid}/environ")]


def holding_lock(path: str) -> list[int]:
    """The other processes with an exclusive lock on this file, even if it has been deleted."""
    real_path = os.path.realpath(path)
    names = (real_path, f"{real_path} (deleted)")
    found = []
    for pid in _all_pids():
        for fd in _list(f"/proc/{pid}/fd"):
            with suppress(OSError):
                is_that_file = os.readlink(f"/proc/{pid}/fd/{fd}") in names
                if is_that_file and b" WRITE " in _read(f"/proc/{pid}/fdinfo/{fd}"):
                    found.append(pid)
    return [pid for pid in found if pid != os.getpid()]


def send(pids: Iterable[int], *signals: int) -> None:
    """Signal each process that is still there, and that this user may signal."""
    for pid in pids:
        for number in signals:
            with suppress(OSError):
                os.kill(pid, number)


def refuses_signals(pid: int) -> bool:
    """Whether it belongs to another user, as after `sudo`."""
    try:
        os.kill(pid, 0)
    except OSError as error:
        return error.errno == errno.EPERM
    return False


def describe(pid: int) -> str:
    """For example "process 812 (sleep, of user backup)"."""
    command = _read(f"/proc/{pid}/comm").decode("ascii", "replace").strip()
    user = "unknown"
    for line in _read(f"/proc/{pid}/status").splitlines():
        if line.startswith(b"Uid:"):
            user = _user_name(int(line.split()[1]))
    return f"process {pid} ({command}, of user {user})"


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def _user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def _all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _parent(pid: int) -> int | None:
    fields = _stat_fields(pid)
    if not fields:
        return None
    return int(fields[_PARENT])


def _stat_fields(pid: int) -> list[bytes]:
    # The command's name comes in parentheses, and may itself hold spaces and parentheses.
    return _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()


def _list(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _read(path: str) -> bytes:
    """A file of /proc, or nothing if its process has gone.

    This runs for every job, and the built-in `open` would cost several times as much.
    """
    data = b""
    try:
        fd = os.open(path, os.O_RDONLY)
        try:
            while piece := os.read(fd, 65536):
                data += piece
        finally:
            os.close(fd)
    except OSError:
        return b""
    return data
