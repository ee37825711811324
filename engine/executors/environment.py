"""The environment that the engine was started with, and how it is kept from other processes.

Two things stand between that environment and `os.environ`. Python adds an `LC_CTYPE` of its own
when it finds no locale (PEP 538), and that would beat a `LANG` that a job sets. And Linux shows the
original to every process of the same user, in /proc/PID/environ and so in `ps e`, with the secrets
that only some jobs may have.
"""

import ctypes
import os
from functools import cache
from pathlib import Path

_COERCED = "LC_CTYPE"

# These stay on show, since they tell which engine a process is.
_SHOWN = (b"JOBNET_DIR", b"JOBNET_STATE")

# Where `env_start` is in /proc/PID/stat, counted from the field after the command's name.
_ENV_START_FIELD = 47


def original_environ() -> dict[str, str]:
    """Return the engine's environment without what Python has added to it.

    Give this, and not `os.environ`, to jobs, receivers and an engine that takes over.
    """
    environ = dict(os.environ)
    if _initial_entries():
        environ.pop(_COERCED, None)
    for entry in _initial_entries():
        name, _, value = os.fsdecode(entry).partition("=")
        if name == _COERCED:
            environ[name] = value
    return environ


def hide_environ() -> None:
    """Blank this process's /proc/PID/environ. `os.environ` and child processes lose nothing.

    Every variable goes, since a definition that is saved later may name any of them as a secret.
    """
    # The C library still points into the block that is about to be blanked. `putenv` copies.
    for name, value in os.environb.items():
        if name:
            os.putenv(name, value)

    fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    address = int(fields[_ENV_START_FIELD])
    if not address:  # a sandbox's /proc may not tell
        return
    for entry in _initial_entries():
        if entry and entry.partition(b"=")[0] not in _SHOWN:
            ctypes.memset(address, 0, len(entry))
        address += len(entry) + 1


@cache  # it is needed again when it has been blanked, or when no descriptor is to be had
def _initial_entries() -> list[bytes]:
    """The `NAME=value` strings that the kernel laid out when this process began."""
    try:
        return Path("/proc/self/environ").read_bytes().split(b"\0")
    except PermissionError:  # a Python with file capabilities shows them to nobody
        return []
