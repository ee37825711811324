"""Puts a conversion into its folder: all of it, checked, or nothing.

The files are checked where they are meant to stay, because the folder's own settings and jobnets
bear on them. Each step registers how it is undone, so a failure leaves the folder as it was.
"""

import fcntl
import os
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

import tomli_w

from engine.definitions.folder import load
from engine.definitions.groups import is_group, written_patterns
from engine.definitions.root_files import toml_files
from engine.importers.conversion import Conversion
from engine.importers.source import WHOLE_FILE
from engine.model.errors import BadDefinition, Mistake, Misuse, Refusal
from engine.model.profiles import SETTINGS_FILE

_OWNER_READS_AND_WRITES = 0o600
_OTHERS_READ = 0o044
_NAMES_SHOWN = 3


def mode_like(originals: Iterable[Path]) -> int:
    """Return a mode that lets nobody read the result who cannot read all of the originals.

    Commands and variables may hold passwords.
    """
    others_may = _OTHERS_READ
    for original in originals:
        others_may &= original.stat().st_mode
    return _OWNER_READS_AND_WRITES | others_may


def has_settings(folder: Path) -> bool:
    return os.path.lexists(folder / SETTINGS_FILE)


def write(conversion: Conversion, folder: Path, mode: int = 0o666) -> list[Path]:
    """Write a conversion's files, and return their paths. No file is ever overwritten."""
    texts = _texts_by_path(conversion, folder)
    subfolders = list(dict.fromkeys([folder, *(path.parent for path in texts)]))
    try:
        _refuse_if_group(folder, subfolders)
        for subfolder in subfolders:
            _refuse_if_served(subfolder)
            _refuse_if_outside(folder, subfolder)
        _refuse_if_taken(folder, subfolders, texts)
        with ExitStack() as undo:
            for subfolder in subfolders:
                _make_folder(subfolder, undo)
            for path, text in texts.items():
                _make_file(path, text, mode, undo)
            _check(folder, [path for path in texts if path.name != SETTINGS_FILE])
            undo.pop_all()
    except OSError as error:
        raise Misuse(
            f"cannot write {error.filename or folder}: {error.strerror}; nothing was written"
        ) from None
    return list(texts)


def _texts_by_path(conversion: Conversion, folder: Path) -> dict[Path, str]:
    settings = dict(conversion.settings)
    if conversion.max_jobs and not has_settings(folder):
        settings["max_jobs"] = conversion.max_jobs

    if conversion.groups:
        settings["groups"] = sorted(set(conversion.groups.values()))

    tables = {}
    if settings:
        tables[folder / SETTINGS_FILE] = settings
    for name, table in conversion.jobnets.items():
        tables[folder / conversion.groups.get(name, "") / f"{name}.toml"] = table
    return {path: tomli_w.dumps(table, multiline_strings=True) for path, table in tables.items()}


def _refuse_if_served(folder: Path) -> None:
    """An engine holds a lock on the folder that it serves, whatever its state folder is."""
    with ExitStack() as stack, suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refusal(
                f"an engine is serving {folder}, and would start these jobnets beside the old "
                "scheduler; import into a new folder, and move each file over when it is ready"
            ) from None


def _refuse_if_group(folder: Path, subfolders: list[Path]) -> None:
    """A group's files belong to the folder above, and settings in it would put all in error."""
    real_folder = Path(os.path.realpath(folder))
    for above in real_folder.parents:
        patterns = written_patterns(above)
        if not patterns:
            continue
        for subfolder in subfolders:
            group = real_folder.relative_to(above) / subfolder.relative_to(folder)
            if is_group(patterns, str(group)):
                _refuse_if_served(above)
                raise Misuse(
                    f"{subfolder} is a group of {above}; nothing was written: "
                    "import into a folder of its own, and move each file over when it is ready"
                )


def _refuse_if_outside(folder: Path, subfolder: Path) -> None:
    if not Path(os.path.realpath(subfolder)).is_relative_to(os.path.realpath(folder)):
        raise Misuse(f"a link leads {subfolder} out of {folder}; nothing was written")


def _refuse_if_taken(folder: Path, subfolders: list[Path], paths: Iterable[Path]) -> None:
    """`up.TOML` is the jobnet `up` too, and would be in error beside a new `up.toml`."""
    present = {
        (subfolder / name).with_suffix(".toml"): name
        for subfolder in filter(Path.is_dir, subfolders)
        for name in toml_files(subfolder)
    }
    taken = [
        present.get(path, path.name) for path in paths if path in present or os.path.lexists(path)
    ]
    if not taken:
        return
    shown = ", ".join(taken[:_NAMES_SHOWN])
    if len(taken) > _NAMES_SHOWN:
        shown += f" and {len(taken) - _NAMES_SHOWN} more"
    raise Misuse(f"{folder} already has {shown}; nothing was written: name a new folder")


def _make_folder(folder: Path, undo: ExitStack) -> None:
    for level in reversed([folder, *folder.parents]):
        if not level.is_dir():
            level.mkdir()
            undo.callback(_remove, level)


def _make_file(path: Path, text: str, mode: int, undo: ExitStack) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    undo.callback(_remove, path)
    with open(descriptor, "wb") as file:
        file.write(text.encode())


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            path.rmdir()
        else:
            path.unlink()


def _check(folder: Path, files: list[Path]) -> None:
    settings, jobnet_files = load(folder, files)
    mistakes = list(settings.mistakes)
    for jobnet_file in jobnet_files:
        mistakes += jobnet_file.mistakes
    if mistakes:
        verdict = "the result fails `check`, so nothing was written"
        raise BadDefinition([*mistakes, Mistake(str(folder), WHOLE_FILE, verdict)])
