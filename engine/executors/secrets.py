"""Reads a job's secrets, on the engine's machine and with the engine's rights.

That is the point of a secret's file: root can hand a password to a `user` job that could not read
it. So that user must have no say in which file is read, and a link of its own is not followed.
"""

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path, PurePath

from engine.executors.agent.request import Account
from engine.model.events import PathSpec
from engine.model.limits import MAX_VARIABLE_BYTES
from engine.model.variables import UnusableValue, check_variable
from engine.plain_files import open_regular
from engine.shortages import is_shortage

_MOST_LINKS = 40  # as in the kernel
_ROOM_FOR_TRIMMINGS = 8  # a byte order mark and a line end, and enough to notice more


FileIdentity = tuple[int, int]


def identity_of(path: str) -> FileIdentity | None:
    """The same for every name of a file, so that a link to a secret is known for one too."""
    with suppress(OSError):
        status = os.stat(path)
        return (status.st_dev, status.st_ino)
    return None


def written_path(secret: PathSpec, definitions: Path) -> str:
    """A secret's path as far as it is known without a job, and so with its other variables."""
    text = secret.text.replace("\0", "").replace("${JOBNET_DIR}", str(definitions))
    return os.path.expanduser(text)


def read_secret_variable(name: str, variable: str) -> str:
    if variable not in os.environ:
        raise UnusableValue(f"secret {name}: the engine has no variable {variable}")
    return os.environ[variable]


def read_secret_file(name: str, path: str, account: Account | None) -> str:
    """Raises `UnusableValue`, or `OSError` if the machine is short of something."""
    try:
        data = _read(path, account)
    except OSError as error:
        if is_shortage(error):
            raise
        raise UnusableValue(f"secret {name}: cannot read {path}: {error.strerror}") from None
    value = os.fsdecode(data).removeprefix("\ufeff").removesuffix("\n").removesuffix("\r")
    check_variable(name, value)
    return value


def _read(path: str, account: Account | None) -> bytes:
    with open_regular(path) as file:
        status = os.fstat(file.fileno())
        if account and status.st_uid != account.uid:
            # The file that is open is compared, since the user could swap a link at any time.
            opened = os.readlink(f"/proc/self/fd/{file.fileno()}")
            if opened != _resolve_without_links_of(account.uid, path):
                raise OSError(errno.EPERM, "it was replaced as it was opened")
        return file.read(MAX_VARIABLE_BYTES + _ROOM_FOR_TRIMMINGS) or b""


def _resolve_without_links_of(uid: int, path: str) -> str:
    """As `os.path.realpath` of an absolute path, but refuse to pass a link that this user owns."""
    resolved = "/"
    remaining = list(PurePath(path).parts)
    links = 0
    while remaining:
        step = os.path.normpath(os.path.join(resolved, remaining.pop(0)))
        status = os.lstat(step)
        if not stat.S_ISLNK(status.st_mode):
            resolved = step
            continue
        if status.st_uid == uid:
            raise OSError(errno.EPERM, f"{step} is a link that the job's user owns")
        links += 1
        if links > _MOST_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        remaining = [*PurePath(os.readlink(step)).parts, *remaining]
    return resolved
