"""Backups: a tar file with a consistent copy of the database, and the logs."""

import os
import shutil
import sqlite3
import tarfile
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from engine.core.world import Changes
from engine.model.errors import Misuse, Refusal
from engine.model.state import AuditRecord
from engine.store.database import DATABASE, open_for_engine, open_for_reading
from engine.store.reader import Reader
from engine.store.writer import Store


def back_up(state: Path, file: Path, logs: bool = True) -> None:
    """Safe beside a running engine. The file appears whole or not at all, for its owner alone."""
    if not os.path.exists(state / DATABASE):
        raise Refusal(f"there is no state in {state} that can be read")
    try:
        if file.exists() and not (
            file.is_file() and (not file.stat().st_size or tarfile.is_tarfile(file))
        ):
            raise Misuse(f"{file} exists and is no backup; name another file")
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".jobnet-") as scratch:
            copy, partial = Path(scratch, DATABASE), Path(scratch, "backup")
            with (
                closing(open_for_reading(state)) as source,
                closing(sqlite3.connect(copy)) as target,
            ):
                source.backup(target)
            partial.touch(0o600)
            with partial.open("wb") as stream:
                with tarfile.open(fileobj=stream, mode="w:gz", compresslevel=1) as archive:
                    archive.add(copy, DATABASE)
                    for log in state.glob("logs/*/*/*.log") if logs else ():
                        with suppress(FileNotFoundError):  # pruned meanwhile
                            archive.add(log, str(log.relative_to(state)))
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(file)
    except (OSError, sqlite3.Error) as error:
        raise Refusal(f"cannot write {file}: {error}") from None


def restore(file: Path, state: Path, record: AuditRecord) -> Path | None:
    """The caller holds the locks. Returns where the state that was there has been put."""
    with tempfile.TemporaryDirectory(dir=state, prefix="restoring-") as scratch:
        _unpack(file, Path(scratch))
        with closing(open_for_engine(Path(scratch))) as connection:
            _make_safe(Store(connection), state, record)
        present = [
            path
            for path in state.iterdir()
            if path.name.startswith(DATABASE) or path.name == "logs"
        ]
        aside = Path(tempfile.mkdtemp(dir=state, prefix="before-restore-")) if present else None
        for path in present:
            path.rename(aside / path.name if aside else path)
        for path in Path(scratch).iterdir():
            path.rename(state / path.name)
    return aside


def _unpack(file: Path, folder: Path) -> None:
    try:
        with tarfile.open(file) as archive:
            for member in archive:
                parts = Path(member.name).parts
                wanted = parts == (DATABASE,) or (parts[:1] == ("logs",) and ".." not in parts)
                if wanted and member.isfile() and (content := archive.extractfile(member)):
                    for parent in Path(member.name).parents[::-1]:
                        (folder / parent).mkdir(0o700, exist_ok=True)
                    (folder / member.name).touch(0o600)
                    with (folder / member.name).open("wb") as target:
                        shutil.copyfileobj(content, target)
                        os.fsync(target.fileno())
    except (OSError, EOFError, tarfile.TarError) as error:
        cause = (
            error.strerror
            if isinstance(error, OSError) and error.strerror
            else "it is not a whole backup"
        )
        raise Misuse(f"cannot restore {file}: {cause}") from None
    if not (folder / DATABASE).exists():
        raise Misuse(f"cannot restore {file}: it is not a backup of jobnet")


def _make_safe(store: Store, replaced: Path, record: AuditRecord) -> None:
    """Much may have happened since the backup, so nothing in it may start by itself."""
    changes = Changes(shared=store.shared())
    assert changes.shared
    changes.shared.frozen = f"{record.user}, by a restore"
    for generation in store.active():
        for unit, state in store.units(generation.id).items():
            if state.process:
                state.process.boot = ""  # adopted if it is still there, and otherwise unknown
                changes.units[generation.id, unit] = state
    with suppress(Refusal, sqlite3.Error), closing(open_for_reading(replaced)) as connection:
        numbers = {entry.name: entry.numbers for entry in Reader(connection).entries()}
        changes.shared.next_id = max(changes.shared.next_id, Reader(connection).shared().next_id)
        for entry in store.entries():
            entry.numbers = max(entry.numbers, numbers.get(entry.name, 0))
            changes.entries[entry.name] = entry
    store.write(changes)
    store.record(record, None, None)
    store.commit()
