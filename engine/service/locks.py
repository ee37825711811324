"""Lets only one engine have a definitions folder under each profile, and only one a state.

The two folders themselves are locked with flock(2), so there is no lock file to go stale or to be
deleted. The kernel frees the locks when the engine dies, and no child inherits the descriptors.

A folder has only one such lock, which is that of the engine without a profile. Each profile locks
a byte of its own instead, with fcntl(2). A folder can be opened only for reading, so that lock is
a shared one, and whoever has taken it must still look whether another has it too.

A transient engine, which is that of a `jobnet run`, gives way to a real one. It would try to get
the folders back at once, so the real engine first takes a third lock, on `engine.lock`. While
that is held, no transient engine tries for the folders.
"""

import fcntl
import logging
import os
import stat
import struct
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from engine.api import folders as folder_rules
from engine.api.client import Client
from engine.api.folders import Folders
from engine.api.pairing import read_profile
from engine.api.queries import GetBoard
from engine.definitions.groups import definitions_folder_of
from engine.model.backoff import Backoff
from engine.model.errors import NO_ROOM, JobnetError, Misuse, Refusal
from engine.shortages import is_shortage
from engine.store.database import DATABASE
from engine.store.home import HOME

log = logging.getLogger("jobnet")

_PRIORITY_LOCK = "engine.lock"  # It is the first file in every state, and so also marks one.
# What else jobnet keeps in a state folder.
_OWN_FILES = (
    f"{DATABASE}*",
    "cache.*",
    "database*",
    "before-database-*",
    "logs",
    "spool",
    "tickets",
    "launches*",
    "readings.*",
    "replica",
    "socket",
    "probe",
    "witness",
    "reserve",
    "engine.log*",
    "folder",
    "folder.*",
    "link",
    "link.new",
    "restoring-*",
    "before-restore-*",
)

_GIVE_WAY_PATIENCE = 15.0
_DYING_PATIENCE = 1.0  # for the locks of an engine that has just been killed
_SHORTAGE_PATIENCE = 60.0
_ASK_TIMEOUT = 5.0
_LOCK_POLL = 0.02
_FLOCK = struct.Struct("hhqqi4x")  # the kernel's `struct flock`: type, whence, start, length, pid


class Busy(Refusal):
    """Another engine has the folders, or is about to."""


class _Holder(NamedTuple):
    """The engine that has the folders, as far as it answers."""

    pid: int | None = None
    is_transient: bool | None = None


@contextmanager
def hold(folders: Folders, transient: bool) -> Iterator[int]:
    """Lock the folders for an engine or a restore, and yield a descriptor of the state folder.

    Raises `Busy`, or another `JobnetError` if the folders must not be served together.
    """
    folder_rules.check_usual_state(folders)
    folder_rules.check_profile(folders)

    def acquire(locks: ExitStack) -> int:
        _prepare(folders)
        lock = _lock_as_transient if transient else _lock_as_real
        state_fd = lock(locks, folders)
        folder_rules.check_owner(folders)
        try:
            folder_rules.remember(folders, transient)
        except OSError as error:
            # On a full disk an engine must still start, unless its state would forget its profile.
            if error.errno not in NO_ROOM or read_profile(folders.state) != folders.profile:
                raise
        return state_fd

    with _patiently(acquire, folders) as state_fd:
        yield state_fd


def bind(folders: Folders) -> None:
    """Make the state and the definitions folder each other's. No engine may serve either."""
    folder_rules.check_profile_exists(folders)

    def acquire(locks: ExitStack) -> int:
        _prepare(folders)
        state_fd = _lock_as_transient(locks, folders)
        folder_rules.bind(folders)
        return state_fd

    with _patiently(acquire, folders):
        pass


def is_free(definitions: Path, profile: str = "") -> bool:
    """Whether no engine has this folder. While that cannot be found out, it is not free."""
    try:
        with ExitStack() as locks:
            return _try_lock_definitions(locks, definitions, profile)
    except OSError as error:
        if is_shortage(error):
            return False
        raise


@contextmanager
def _patiently(acquire: Callable[[ExitStack], int], folders: Folders) -> Iterator[int]:
    """Keep what `acquire` locks. While the system is out of descriptors, wait and try again."""
    backoff = Backoff(first=0.05, longest=2.0)
    give_up = time.monotonic() + _SHORTAGE_PATIENCE
    while True:
        with ExitStack() as locks:
            try:
                state_fd = acquire(locks)
            except OSError as error:
                cause = f"cannot use {error.filename or folders.state}: {error.strerror}"
                if not is_shortage(error) or time.monotonic() > give_up:
                    raise Refusal(cause) from None
            else:
                yield state_fd
                return
        log.warning("%s; trying again", cause)
        time.sleep(backoff.next_pause())


def _prepare(folders: Folders) -> None:
    """Make the state folder, private to this user, or refuse folders that are not fit to serve."""
    definitions = folders.definitions
    state = folders.state
    if not definitions.is_dir():
        raise Misuse(f"the definitions folder {definitions} does not exist")
    if (whole := definitions_folder_of(definitions)) != definitions:
        raise Misuse(f"{definitions} is a group of {whole}, and is served only with that")
    if not folders.state_is_named and definitions.stat().st_uid != os.geteuid():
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
    is_open_to_others = status.st_mode & 0o077
    is_like_tmp = is_open_to_others and status.st_mode & stat.S_ISVTX
    if is_like_tmp or _holds_other_things(state):
        raise Misuse(
            f"{state} has other uses, and jobnet would change or delete files there; "
            "give the state a folder of its own"
        )
    if is_open_to_others:
        state.chmod(0o700)


def _holds_other_things(state: Path) -> bool:
    """Whether a folder that has not been a state yet has something to lose by becoming one.

    A file that is put into a state later, such as a backup, does not keep its engine from starting.
    """
    names = set(os.listdir(state)) - {"lost+found"}
    if _PRIORITY_LOCK in names:
        return False
    if not all(_is_own_name(name) for name in names):
        return True
    # Without a database beside them, `logs` and `spool` are somebody else's.
    return (
        DATABASE not in names
        and HOME not in names
        and not all(_is_empty(state / name) for name in names)
    )


def _is_own_name(name: str) -> bool:
    return any(Path(name).match(pattern) for pattern in _OWN_FILES)


def _is_empty(path: Path) -> bool:
    if path.is_dir():
        return not os.listdir(path)
    return path.lstat().st_size == 0


def _try_lock(
    locks: ExitStack,
    path: Path,
    *,
    create: bool = False,
    shared: bool = False,
    may_be_remote: bool = False,
) -> int | None:
    """Return a descriptor that holds the lock until `locks` is closed, or None if it is taken."""
    fd = os.open(path, os.O_RDONLY | (os.O_CREAT if create else 0), 0o600)
    try:
        fcntl.flock(fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(fd)
        return None
    except OSError as error:
        # NFS cannot lock a folder. Definitions may lie there, since the state's lock still holds.
        # A state may not, and the store refuses it with a better message than could be given here.
        if is_shortage(error) and not may_be_remote:
            os.close(fd)
            raise
    locks.callback(os.close, fd)
    return fd


def _try_lock_definitions(locks: ExitStack, definitions: Path, profile: str) -> bool:
    """Where the file system has no such locks, that of the state must do."""
    if not profile:
        return _try_lock(locks, definitions, may_be_remote=True) is not None
    fd = os.open(definitions, os.O_RDONLY)
    locks.callback(os.close, fd)

    def ask(command: int, lock_type: int) -> int:
        byte = _FLOCK.pack(lock_type, os.SEEK_SET, zlib.crc32(profile.encode()), 1, 0)
        answer, *_ = _FLOCK.unpack(fcntl.fcntl(fd, command, byte))
        return int(answer)

    try:
        ask(fcntl.F_OFD_SETLK, fcntl.F_RDLCK)
        return ask(fcntl.F_OFD_GETLK, fcntl.F_WRLCK) == fcntl.F_UNLCK
    except OSError:
        return True


def _try_lock_folders(locks: ExitStack, folders: Folders) -> int | None:
    """Lock both folders or neither, and return the state's descriptor."""
    with ExitStack() as both:
        state_fd = _try_lock(both, folders.state)
        if state_fd is None:
            return None
        if not _try_lock_definitions(both, folders.definitions, folders.profile):
            return None
        locks.push(both.pop_all())
    return state_fd


def _lock_as_transient(locks: ExitStack, folders: Folders) -> int:
    with ExitStack() as glance:
        if _try_lock(glance, folders.state / _PRIORITY_LOCK, create=True, shared=True) is None:
            raise _busy(folders, pid=None)
    state_fd = _try_lock_folders(locks, folders)
    if state_fd is None:
        raise _busy(folders, pid=None)
    return state_fd


def _lock_as_real(locks: ExitStack, folders: Folders) -> int:
    has_priority = False
    give_up = time.monotonic() + _DYING_PATIENCE
    while True:
        if not has_priority:
            has_priority = _try_lock(locks, folders.state / _PRIORITY_LOCK, create=True) is not None
        state_fd = _try_lock_folders(locks, folders) if has_priority else None
        if state_fd is not None:
            return state_fd
        holder = _ask_holder(folders, to_give_way=has_priority)
        if holder.is_transient and has_priority:
            give_up = time.monotonic() + _GIVE_WAY_PATIENCE
        if holder.is_transient is False or time.monotonic() > give_up:
            raise _busy(folders, holder.pid)
        time.sleep(_LOCK_POLL)


def _ask_holder(folders: Folders, to_give_way: bool) -> _Holder:
    """Find the engine that has either folder, and ask it to stop if it is only a transient one."""
    holder = _Holder()
    client = Client(folders._replace(state_is_named=False), timeout=_ASK_TIMEOUT)
    with closing(client), suppress(JobnetError):
        holder = _Holder(pid=client.connect())
        holder = holder._replace(is_transient=client.ask(GetBoard(glance=True)).transient)
        if holder.is_transient and to_give_way:
            client.ask_to_give_way()
    return holder


def _busy(folders: Folders, pid: int | None) -> Busy:
    who = f"an engine (pid {pid})" if pid else "another engine"
    return Busy(
        f"{who} is already serving {folders.definitions} or its state; "
        f"`{folders.command} stop` ends it"
    )
