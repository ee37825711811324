"""Keeps an engine's copy on this host, for `replicate`. The copy's folder holds:

    jobnets/         the definitions
    state.tar.gz     a backup, for `jobnet restore`
    .manifest        which files the updates have brought, each with its stamp
    .served          left by an engine that has taken over from this copy, and serves `jobnets/`

The engine calls `inspect`, uploads what is lacking, and calls `update`. Several members may share
one home, and so one copy. Therefore each has uploads of its own, updates take turns under a lock,
and one is dropped if another has come between it and its `inspect`.
"""

from __future__ import annotations

import fcntl
import glob
import json
import os
import time
from contextlib import suppress
from typing import Any, TypedDict

from engine.executors.agent import files, neighbour, processes

DEFINITIONS = "jobnets"
STATE = "state.tar.gz"

_MANIFEST = ".manifest"
_SERVED = ".served"
_SERVED_FOR = 120.0  # after `.served` was last written
_ABANDONED_AFTER = 24 * 3600.0  # an upload of another member


class Manifest(TypedDict):
    files: dict[str, list[int]]  # the stamp of each, by its path in the copy
    generations: int  # how many the engine had ever made
    engine: str  # a random name for that run of the engine
    serial: int  # of the snapshot, within that run


class Inspection(TypedDict):
    folder: str
    manifest: Manifest
    held: dict[str, list[int]]  # those of the manifest's files that are still there


def identity(definitions: str) -> list[Any]:
    """A value that is the same for the same folder on the same machine."""
    status = os.stat(definitions)
    return [processes.boot_id(), status.st_dev, status.st_ino]


def note_serving(definitions: str, engine: str) -> None:
    """If these definitions are those of a copy, say there that `engine` serves them now.

    The engine calls this on its own machine. Its socket tells only those on the same host.
    """
    folder, name = os.path.split(definitions)
    if name == DEFINITIONS and os.path.exists(f"{folder}/{_MANIFEST}"):
        note = {"engine": engine, "boot": processes.boot_id()}
        files.replace_private(f"{folder}/{_SERVED}", json.dumps(note))


def inspect(folder: str, original: list[Any], engine: str, upload_prefix: str) -> Inspection | None:
    """Say what the copy holds. Returns None if it is the very folder that `engine` serves."""
    folder = os.path.abspath(os.path.expanduser(folder))
    definitions = f"{folder}/{DEFINITIONS}"
    os.makedirs(folder, 0o700, exist_ok=True)
    os.makedirs(definitions, 0o755, exist_ok=True)
    engine_elsewhere = _engine_on_another_host(folder)
    if identity(definitions) == original or engine_elsewhere == engine:
        return None
    if engine_elsewhere or _is_served_here(definitions):
        raise OSError(f"another engine has taken over from {folder}; stop one of the two")

    _remove_unfinished_uploads(folder, upload_prefix)
    manifest = _read_manifest(folder)
    stamps = manifest["files"].items()
    held = {name: stamp for name, stamp in stamps if os.path.exists(f"{folder}/{name}")}
    return {"folder": folder, "manifest": manifest, "held": held}


def update(folder: str, archive: str, inspected: Manifest, wanted: Manifest) -> bool:
    """Bring the copy from one manifest to the other. Returns false if it has changed meanwhile."""
    with open(os.open(f"{folder}/.lock", os.O_WRONLY | os.O_CREAT, 0o600), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _read_manifest(folder) != inspected:
            files.remove(archive)
            return False
        if wanted["generations"] < inspected["generations"]:
            _set_state_aside(folder)
        for name in inspected["files"].keys() - wanted["files"].keys():
            _remove_copied_file(f"{folder}/{name}")
        files.unpack(archive, folder, durable=True)
        files.replace_private(f"{folder}/{_MANIFEST}", json.dumps(wanted))
    return True


def _read_manifest(folder: str) -> Manifest:
    manifest: Manifest = {"files": {}, "generations": 0, "engine": "", "serial": 0}
    with suppress(FileNotFoundError, ValueError), open(f"{folder}/{_MANIFEST}") as file:
        manifest.update(json.load(file))
    return manifest


def _engine_on_another_host(folder: str) -> str:
    """The name of the engine that serves this copy through a shared home, if one does."""
    with suppress(OSError, ValueError), open(f"{folder}/{_SERVED}") as file:
        is_recent = time.time() - os.fstat(file.fileno()).st_mtime < _SERVED_FOR
        note = json.load(file)
        if is_recent and note["boot"] != processes.boot_id():
            return str(note["engine"])
    return ""


def _is_served_here(definitions: str) -> bool:
    connection = neighbour.connect(definitions)
    if connection is None:
        return False
    connection.close()
    return True


def _remove_unfinished_uploads(folder: str, own_prefix: str) -> None:
    for path in glob.glob(f"{glob.escape(folder)}/upload-*.tar"):
        with suppress(FileNotFoundError):
            is_own = os.path.basename(path).startswith(own_prefix)
            if is_own or time.time() - os.stat(path).st_mtime > _ABANDONED_AFTER:
                os.unlink(path)


def _set_state_aside(folder: str) -> None:
    """The engine has lost its state, and the backup here may be all that is left of it."""
    name = f"state-until-{time.strftime('%Y%m%dT%H%M%S')}.tar.gz"
    with suppress(FileNotFoundError):
        os.rename(f"{folder}/{STATE}", f"{folder}/{name}")


def _remove_copied_file(path: str) -> None:
    """Its folders go too if they are empty, since a file may be about to take the name of one."""
    with suppress(FileNotFoundError):
        os.unlink(path)
        with suppress(OSError):
            os.removedirs(os.path.dirname(path))
