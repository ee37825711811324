"""Backups: a tar file with a verified copy of the database, and the logs."""

import os
import shutil
import sqlite3
import tarfile
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from engine.core.history import StoreDamaged
from engine.core.inputs import StateRestored
from engine.core.scheduler import Scheduler
from engine.core.world import Identity, World
from engine.model.addresses import DatabaseSetting
from engine.model.durations import DAY
from engine.model.errors import Misuse, Refusal
from engine.model.profiles import in_words
from engine.store.database import DATABASE, log_path, open_for_engine, store_error, verify
from engine.store.either import address_in_use, copy_of_database, open_for_reading
from engine.store.home import HOME
from engine.store.reader import Reader
from engine.store.reserve import RESERVE
from engine.store.witness import WITNESS, Witness
from engine.store.writer import Store

_LOGS = "logs"
_SPOOL = "spool"  # each job that this machine has launched has a file there, named by its token
_FROM_THE_DATABASE = "from-database.db"  # beside a state in SQLite that is set aside too
_NO_DATABASE = DatabaseSetting()


class _Replaced(NamedTuple):
    """The states that a backup takes the place of, as far as they can be read."""

    left_behind: Reader | None = None  # in SQLite, when the backup goes into a database
    in_store: Reader | None = None  # where the backup goes


def back_up(state: Path, file: Path, logs: bool = True, address: str = "") -> None:
    """Safe beside a running engine. The file appears whole or not at all, for its owner alone.

    `address` is the `database` of the settings. A backup is the same from either store.
    """
    address = address_in_use(state, address)
    if not address and not os.path.exists(state / DATABASE):
        raise Refusal(f"there is no state in {state} that can be read")
    try:
        if file.exists() and not _may_be_overwritten(file):
            raise Misuse(f"{file} exists and is no backup; name another file")
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".jobnet-") as name:
            scratch = Path(name)
            _copy_database(state, address, scratch / DATABASE)
            if logs and address:
                from engine.store.postgres.restoring import fetch_missing_logs

                fetch_missing_logs(address, state, scratch)
            _pack(scratch / "backup", scratch / DATABASE, [state, scratch] if logs else [])
            (scratch / "backup").replace(file)
    except OSError as error:
        raise Refusal(f"cannot write {file}: {error}") from None


def _may_be_overwritten(file: Path) -> bool:
    """Only an empty file or an earlier backup, whose first member is the database."""
    if not file.is_file():
        return False
    if file.stat().st_size == 0:
        return True
    try:
        with tarfile.open(file) as archive:
            names = [member.name for member in (archive.next(), archive.next()) if member]
    except (tarfile.TarError, EOFError):
        return False
    return names[:1] == [DATABASE] and all(name.startswith(f"{_LOGS}/") for name in names[1:])


def _copy_database(state: Path, address: str, copy: Path) -> None:
    """A bad backup is worse than none, since it may take the place of a good one."""
    witnessed = Witness(state).read().commits  # first, as a running engine goes on committing
    try:
        source = open_for_reading(state, address)
        with closing(source), closing(sqlite3.connect(copy)) as target:
            source.backup(target)
            verify(target)
            if not Reader(target).engine_state().has_served and address:
                raise Refusal("no backup is made: no engine has served the database yet")
            if Store(target).commits < witnessed:
                raise StoreDamaged(
                    "the state's database has lost its last commits; start the engine, which "
                    "makes it safe, or put a backup in its place with `jobnet restore`"
                )
    except sqlite3.DatabaseError as error:
        raise Refusal(f"no backup is made: {store_error(error)}") from None
    except StoreDamaged as error:
        raise Refusal(f"no backup is made: {error}") from None


def _pack(file: Path, database: Path, folders_with_logs: list[Path]) -> None:
    """Of a log that several folders have, the longest is taken: an engine may have left a part."""
    file.touch(0o600)
    with file.open("wb") as stream:
        with tarfile.open(fileobj=stream, mode="w:gz", compresslevel=1) as archive:
            archive.add(database, DATABASE)
            found = (_log_names(folder) for folder in folders_with_logs)
            for name in sorted(set().union(*found)):
                log = max((folder / name for folder in folders_with_logs), key=_size)
                with suppress(FileNotFoundError):  # it has been pruned meanwhile
                    archive.add(log, name)
        stream.flush()
        os.fsync(stream.fileno())


def _log_names(folder: Path) -> list[str]:
    return [str(log.relative_to(folder)) for log in folder.glob(f"{_LOGS}/*/*/*.log")]


def _size(log: Path) -> int:
    with suppress(FileNotFoundError):
        return log.stat().st_size
    return -1


def restore(
    file: Path,
    state: Path,
    user: str,
    note: str,
    profile: str = "",
    setting: DatabaseSetting = _NO_DATABASE,
) -> Path | None:
    """Put a backup in place of the state, in the store of the settings. The caller holds the locks.

    Returns where the state that was there has been set aside.
    """
    with (
        tempfile.TemporaryDirectory(dir=state, prefix="restoring-") as scratch,
        ExitStack() as rest,
    ):
        unpacked = Path(scratch)
        _unpack(file, unpacked)
        replaced = _replaced_states(state, setting.address, rest)
        try:
            _prepare(unpacked, state, replaced, StateRestored(user, str(file), note=note), profile)
        except StoreDamaged:
            raise Misuse(f"cannot restore {file}: the database in it is damaged") from None
        if setting.address:
            return _restore_to_database(unpacked, state, setting, replaced.in_store)
        aside = _set_aside(state)
        for path in unpacked.iterdir():
            path.rename(state / path.name)
    return aside


def _replaced_states(state: Path, address: str, to_close: ExitStack) -> _Replaced:
    own = _own_state(state, address)
    if own:
        to_close.callback(own.close)
    is_moving = address and not address_in_use(state, address)
    if not is_moving:
        return _Replaced(in_store=own)
    shared = to_close.enter_context(closing(Reader(copy_of_database(state, address))))
    if not shared.jobnet_states():
        return _Replaced(left_behind=own)
    return _Replaced(left_behind=own, in_store=shared)


def _own_state(state: Path, address: str) -> Reader | None:
    """It may be the reason for the restore, and unreadable. This machine's cache is next best."""
    for source in (address, None):
        with suppress(Refusal, sqlite3.Error):
            return Reader(open_for_reading(state, source))
    return None


def _restore_to_database(
    unpacked: Path, state: Path, setting: DatabaseSetting, replaced: Reader | None
) -> Path | None:
    from engine.store.postgres.restoring import upload
    from engine.store.postgres.site import Site

    site = Site(state, setting)
    estate = upload(site, unpacked, replaced)
    aside = _set_aside(state)
    site.home = None
    site.remember(estate)
    if (unpacked / _LOGS).exists():
        (unpacked / _LOGS).rename(state / _LOGS)
    if replaced and replaced.jobnet_states():
        aside = aside or _new_folder_aside(state)
        name = _FROM_THE_DATABASE if (aside / DATABASE).exists() else DATABASE
        with closing(sqlite3.connect(aside / name)) as copy:
            replaced.connection.backup(copy)
    return aside


def _set_aside(state: Path) -> Path | None:
    (state / RESERVE).unlink(missing_ok=True)
    replaced = [
        path
        for path in state.iterdir()
        if path.name.startswith((DATABASE, "cache.")) or path.name in (_LOGS, WITNESS, HOME)
    ]
    if not replaced:
        return None
    aside = _new_folder_aside(state)
    for path in replaced:
        path.rename(aside / path.name)
    return aside


def _new_folder_aside(state: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=state, prefix="before-restore-"))


def _unpack(file: Path, folder: Path) -> None:
    """Take the database and the logs, as plain files for their owner alone, and nothing else."""
    try:
        with tarfile.open(file) as archive:
            for member in archive:
                parts = Path(member.name).parts
                is_log = parts[:1] == (_LOGS,) and ".." not in parts
                if member.isfile() and (parts == (DATABASE,) or is_log):
                    _extract(archive, member, folder)
    except (OSError, EOFError, tarfile.TarError) as error:
        cause = getattr(error, "strerror", None) or "it is not a whole backup"
        raise Misuse(f"cannot restore {file}: {cause}") from None
    if not (folder / DATABASE).exists():
        raise Misuse(f"cannot restore {file}: it is not a backup of jobnet")


def _extract(archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    _make_parents(folder, Path(member.name))
    (folder / member.name).touch(0o600)
    content = archive.extractfile(member)
    assert content
    with (folder / member.name).open("wb") as target:
        shutil.copyfileobj(content, target)
        target.flush()
        os.fsync(target.fileno())


def _make_parents(folder: Path, name: Path) -> None:
    for parent in reversed(name.parents):
        (folder / parent).mkdir(0o700, exist_ok=True)


def _keep_open_logs(backup: Reader, unpacked: Path, state: Path) -> None:
    """A job that still runs here goes on writing to the file that it has, and not to a copy."""
    for generation_id in backup.active():
        for unit, unit_state in backup.units(generation_id).items():
            attempts = unit_state.attempts
            if attempts.process and (state / _SPOOL / attempts.process.token).exists():
                log = Path(log_path(state, generation_id, unit, attempts.count))
                name = log.relative_to(state)
                with suppress(OSError):  # it has printed nothing yet
                    _make_parents(unpacked, name)
                    (unpacked / log.name).hardlink_to(log)
                    (unpacked / log.name).replace(unpacked / name)


def _prepare(
    unpacked: Path, state: Path, replaced: _Replaced, restored: StateRestored, profile: str
) -> None:
    """Verify a backup's database and make it safe, before it is put in place."""
    with closing(open_for_engine(unpacked)) as connection:
        verify(connection)
        store = Store(connection)
        _check_profile(store, restored.source, profile)
        restored = replace(restored, next_id=Witness(state).read().next_id)
        accounts = []  # each by itself, since two states may give one id to different work
        for other in replaced:
            if other:
                with suppress(Refusal, sqlite3.Error):
                    accounts.append(with_knowledge_of(other, store, restored))
        for account in accounts or [restored]:
            make_safe(store, World(time.time(), Identity(state=str(state))), account)
        _keep_open_logs(store, unpacked, state)


def _check_profile(backup: Reader, file: str, profile: str) -> None:
    """A backup brings its last good settings and its jobs along, which are its own profile's."""
    settings = backup.engine_state().last_good_settings
    if settings and settings.profile != profile:
        raise Refusal(
            f"cannot restore {file}: it has {in_words(settings.profile)}, and this state has "
            f'{in_words(profile)}; restore it with --profile "{settings.profile}"'
        )


def make_safe(store: Store, world: World, restored: StateRestored) -> None:
    """Have the rules freeze and hold what the backup cannot know."""
    scheduler = Scheduler(store, world, triggers=False)
    scheduler.estate.is_catching_up = True
    store.write(scheduler.handle(restored, world.now).changes)
    store.commit()


def with_knowledge_of(replaced: Reader, backup: Reader, restored: StateRestored) -> StateRestored:
    """Add what the replaced state knows of the time since the backup. A day more covers a clock."""
    return replace(
        restored,
        next_id=max(restored.next_id, replaced.engine_state().next_id),
        numbers={state.name: state.numbers for state in replaced.jobnet_states()},
        work=replaced.work_since(backup.last_change_of_ledger() - DAY),
        spent=replaced.all_spent(),
    )
