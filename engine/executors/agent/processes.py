"""Finds, names, measures and signals processes, by way of /proc."""

from __future__ import annotations

import errno
import os
import pwd
import re
import signal
import time
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from typing import Iterable, NamedTuple

PAGE = os.sysconf("SC_PAGE_SIZE")
_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")
_NANO = 10**9
_WHOLE_PROCESS_CLOCK = 2  # as clock_getcpuclockid(3) makes a clock's id, which Python lacks
_SIZE_LINE = re.compile(rb"^(\w+): +(\d+) kB$", re.MULTILINE)

# Fields of /proc/PID/stat, counted from the one after the command's name.
_STATE = 0
_PARENT = 1
_MINOR_FAULTS = 7
_MAJOR_FAULTS = 9
_CPU_TIMES = slice(11, 15)  # its own and its collected children's, as a user and in the kernel
_THREADS = 17
_START_TIME = 19
_RESIDENT_PAGES = 21


class Sample(NamedTuple):
    """What can be learned of a process cheaply."""

    resident: int  # in bytes
    faults: int  # page faults so far
    cpu_seconds: float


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


def present_time() -> str:
    """Now, as `start_time` counts. Whatever is given a pid later has no earlier start time."""
    return str(time.clock_gettime_ns(time.CLOCK_BOOTTIME) * _TICKS_A_SECOND // _NANO)


def had_started_by(start: str, instant: str) -> bool:
    """Both are as `start_time` gives them, and so may be empty."""
    return bool(start and instant) and int(start) <= int(instant)


def children(pid: int) -> list[int]:
    if not _kernel_lists_children():
        return [other for other in _all_pids() if _parent(other) == pid]
    found: list[int] = []
    for task in _list(f"/proc/{pid}/task"):
        found += map(int, _read(f"/proc/{pid}/task/{task}/children").split())
    return found


def children_of_main_thread(pid: int) -> list[int]:
    """As `children`, and quicker, for a process that has no other threads."""
    if not _kernel_lists_children():
        return children(pid)
    return list(map(int, _read(f"/proc/{pid}/task/{pid}/children").split()))


@lru_cache(maxsize=None)
def _kernel_lists_children() -> bool:
    return os.path.exists(f"/proc/self/task/{os.getpid()}/children")


def descendants(roots: Iterable[int]) -> list[int]:
    """Everything below these processes, also what has left their group or session."""
    found: list[int] = []
    unvisited = list(roots)
    while unvisited:
        below = children(unvisited.pop())
        found += below
        unvisited += below
    return found


def sample_trees(roots: Iterable[int]) -> dict[int, Sample]:
    """Sample these processes and everything below them. Returns the samples by pid."""
    samples = {}
    unvisited = list(roots)
    while unvisited:
        pid = unvisited.pop()
        fields = _stat_fields(pid)
        if not fields:
            continue
        samples[pid] = Sample(
            resident=int(fields[_RESIDENT_PAGES]) * PAGE,
            faults=int(fields[_MINOR_FAULTS]) + int(fields[_MAJOR_FAULTS]),
            cpu_seconds=sum(map(int, fields[_CPU_TIMES])) / _TICKS_A_SECOND,
        )
        if fields[_THREADS] == b"1":
            unvisited += children_of_main_thread(pid)
        else:
            unvisited += children(pid)
    return samples


def cpu_clock(pid: int) -> int | None:
    """The nanoseconds for which a process has run, or None if it has gone. It costs one call."""
    try:
        return time.clock_gettime_ns((~pid << 3) | _WHOLE_PROCESS_CLOCK)
    except OSError:
        return None


def memory_sizes(pid: int) -> dict[str, int]:
    """The sums of /proc/PID/smaps in bytes, or none if that may not be read."""
    text = _read(f"/proc/{pid}/smaps_rollup") or _read(f"/proc/{pid}/smaps")  # before Linux 4.14
    sizes: Counter[str] = Counter()
    for name, kilobytes in _SIZE_LINE.findall(text):
        sizes[name.decode()] += int(kilobytes) * 1024
    return sizes


def anonymous_memory(pid: int) -> int:
    """The resident bytes that belong to no file. Anyone may read this of any process."""
    pages = _read(f"/proc/{pid}/statm").split()
    if not pages:
        return 0
    _, resident, of_files, *_ = map(int, pages)
    return (resident - of_files) * PAGE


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
