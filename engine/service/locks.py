"""One engine to a folder. The folders themselves are locked, by descriptors that no child keeps."""

import fcntl
import os
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from engine.api.client import Client
from engine.api.folders import Folders, remember
from engine.api.queries import GetBoard
from engine.model.errors import JobnetError, Misuse, Refusal
from engine.store.database import DATABASE

_CLAIM = "engine.lock"  # held by a real engine from before it has the folders, so that a `run` stands back
_PATIENCE = 15.0  # for the engine of a `run` to give way
_DYING = 1.0  # for the locks of an engine that has just been killed


class Busy(Refusal):
    """Another engine has the folders, or is about to."""


def _try_lock(
    stack: ExitStack, path: Path, flags: int = 0, kind: int = fcntl.LOCK_EX
) -> int | None:
    fd = os.open(path, os.O_RDONLY | flags, 0o600)
    try:
        fcntl.flock(fd, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(fd)
        return None
    except OSError:
        pass  # NFS locks no folder; the state is local, and its lock holds
    stack.callback(os.close, fd)
    return fd


def _prepare(folders: Folders) -> None:
    definitions, state, named, _ = folders
    if not definitions.is_dir():
        raise Misuse(f"the definitions folder {definitions} does not exist")
    if not named and definitions.stat().st_uid != os.geteuid():
        raise Refusal(
            f"{definitions} belongs to another user, who may be running it already; "
            "to serve it all the same, name a state folder with --state"
        )
    if state == definitions:
        raise Misuse("the state needs a folder of its own, not the definitions folder")
    state.mkdir(0o700, parents=True, exist_ok=True)
    status = state.stat()
    if status.st_uid != os.geteuid():
        raise Refusal(f"the state in {state} belongs to another user; only its owner can serve it")
    if status.st_mode & 0o077:
        names = set(os.listdir(state)) - {"lost+found"}
        if status.st_mode & stat.S_ISVTX or (names and names.isdisjoint((DATABASE, _CLAIM))):
            raise Misuse(
                f"{state} has other uses, and state is for its owner alone; give it a folder of its own"
            )
        state.chmod(0o700)


@contextmanager
def hold(folders: Folders, transient: bool) -> Iterator[int]:
    """Yields a descriptor of the state folder."""
    with ExitStack() as stack:
        try:
            _prepare(folders)
            state_fd = (
                _lock_as_transient(stack, folders) if transient else _lock_as_real(stack, folders)
            )
            remember(folders)
        except OSError as error:
            raise Refusal(
                f"cannot use {error.filename or folders.state}: {error.strerror}"
            ) from None
        yield state_fd


def is_free(definitions: Path) -> bool:
    with ExitStack() as look:
        return _try_lock(look, definitions) is not None


def _lock_folders(stack: ExitStack, folders: Folders) -> int | None:
    with ExitStack() as both:
        state_fd = _try_lock(both, folders.state)
        if state_fd is None or _try_lock(both, folders.definitions) is None:
            return None
        stack.push(both.pop_all())
    return state_fd


def _lock_as_transient(stack: ExitStack, folders: Folders) -> int:
    with ExitStack() as look:
        claimed = _try_lock(look, folders.state / _CLAIM, os.O_CREAT, fcntl.LOCK_SH) is None
    if claimed or (state_fd := _lock_folders(stack, folders)) is None:
        raise _busy(folders, None)
    return state_fd


def _lock_as_real(stack: ExitStack, folders: Folders) -> int:
    claimed, give_up = False, time.monotonic() + _DYING
    while True:
        claimed = claimed or _try_lock(stack, folders.state / _CLAIM, os.O_CREAT) is not None
        if claimed and (state_fd := _lock_folders(stack, folders)) is not None:
            return state_fd
        client, pid = Client(folders._replace(state_is_named=False), timeout=5), None
        with suppress(JobnetError):
            pid = client.connect()
            if not client.ask(GetBoard(glance=True)).transient:
                give_up = 0
            elif claimed:
                client.ask_to_give_way()
                give_up = time.monotonic() + _PATIENCE
        client.close()
        if time.monotonic() > give_up:
            raise _busy(folders, pid)
        time.sleep(0.02)


def _busy(folders: Folders, pid: int | None) -> Busy:
    who = f"an engine (pid {pid})" if pid else "another engine"
    return Busy(
        f"{who} is already serving {folders.definitions} or its state; `jobnet stop` ends it"
    )
