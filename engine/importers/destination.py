"""Putting a conversion into its folder: all of it, checked, or nothing."""

import fcntl
import os
from contextlib import ExitStack, suppress
from pathlib import Path

import tomli_w

from engine.definitions.folder import load
from engine.definitions.settings import SETTINGS_FILE
from engine.importers.conversion import Conversion
from engine.model.errors import BadDefinition, Mistake, Misuse, Refusal


def write(conversion: Conversion, folder: Path, mode: int = 0o666) -> list[Path]:
    """Returns the files that it made."""
    tables = {SETTINGS_FILE: conversion.settings} if conversion.settings else {}
    tables |= {f"{name}.toml": table for name, table in conversion.jobnets.items()}
    files = {
        folder / name: tomli_w.dumps(table, multiline_strings=True)
        for name, table in tables.items()
    }
    try:
        _refuse_if_served(folder)
        if taken := [path.name for path in files if os.path.lexists(path)]:
            more = f" and {len(taken) - 3} more" * (len(taken) > 3)
            raise Misuse(
                f"{folder} already has {', '.join(taken[:3])}{more}; nothing was written: name a new folder"
            )
        with ExitStack() as undo:
            for parent in reversed([folder, *folder.parents]):
                if not parent.is_dir():
                    parent.mkdir()
                    undo.callback(_remove, parent)
            for path, text in files.items():
                with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                    undo.callback(_remove, path)
                    file.write(text.encode())
            _check(folder, [path for path in files if path.name != SETTINGS_FILE])
            undo.pop_all()
    except OSError as error:
        raise Misuse(
            f"cannot write {error.filename or folder}: {error.strerror}; nothing was written"
        ) from None
    return list(files)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()


def _refuse_if_served(folder: Path) -> None:
    """An engine holds a lock on the folder that it serves, whatever its state folder is."""
    with ExitStack() as stack, suppress(OSError):
        stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refusal(
                f"an engine is serving {folder}, and would start these jobnets beside the old scheduler; "
                "import into a new folder, and move each file over when it is ready"
            ) from None


def _check(folder: Path, files: list[Path]) -> None:
    common, loaded = load(folder, files)
    if mistakes := [*common.mistakes, *(mistake for one in loaded for mistake in one.mistakes)]:
        raise BadDefinition(
            [*mistakes, Mistake(str(folder), 0, "the result fails `check`, so nothing was written")]
        )
