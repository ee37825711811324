"""Processes, as /proc shows them."""

from __future__ import annotations

import os
import signal
from contextlib import suppress


def boot_id() -> str:
    with open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()


def _read(path: str) -> bytes:
    """Empty if the process that the file describes has gone."""
    data = b""
    try:
        fd = os.open(
            path, os.O_RDONLY
        )  # `open` costs several times as much, and this is done for every job
        try:
            while piece := os.read(fd, 65536):
                data += piece
        finally:
            os.close(fd)
    except OSError:
        return b""
    return data


def start_time(pid: int) -> str:
    """With the pid, it names a process for good. Empty for one that is dead."""
    fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    return fields[19].decode() if fields and fields[0] != b"Z" else ""


def _pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def descendants(roots: list[int]) -> list[int]:
    listed = os.path.exists(f"/proc/self/task/{os.getpid()}/children")
    by_parent: dict[int, list[int]] = {}
    for pid in () if listed else _pids():
        fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
        by_parent.setdefault(int(fields[1]) if fields else 0, []).append(pid)
    found, stack = [], list(roots)
    while stack:
        pid = stack.pop()
        children = by_parent.get(pid, [])
        with suppress(OSError):
            for task in os.listdir(f"/proc/{pid}/task") if listed else ():
                children += map(int, _read(f"/proc/{pid}/task/{task}/children").split())
        found += children
        stack += children
    return found


def send(pids: list[int], *signals: int) -> None:
    for pid in pids:
        for number in signals:
            with suppress(OSError):
                os.kill(pid, number)


def with_variable(name: str, value: str) -> list[int]:
    marker = os.fsencode(f"\0{name}={value}\0")
    return [pid for pid in _pids() if marker in b"\0" + _read(f"/proc/{pid}/environ")]


def signal_name(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
