"""An engine's copy on this host: `jobnets/` with its definitions, and `state.tar.gz` for `jobnet restore`."""

from __future__ import annotations

import glob
import json
import os
import time
from contextlib import suppress
from typing import Any

from engine.executors.agent import files, neighbour, processes

DEFINITIONS, STATE, _MANIFEST = "jobnets", "state.tar.gz", ".manifest"


def identity(definitions: str) -> list[Any]:
    status = os.stat(definitions)
    return [processes.boot_id(), status.st_dev, status.st_ino]


def _manifest(folder: str) -> dict[str, Any]:
    with suppress(FileNotFoundError, ValueError), open(f"{folder}/{_MANIFEST}") as file:
        return dict(json.load(file))
    return {"files": {}, "generations": 0}


def inspect(folder: str, original: list[Any]) -> dict[str, Any] | None:
    """What it holds. None if it is the very folder that is served, as after a take-over."""
    folder = os.path.abspath(os.path.expanduser(folder))
    definitions = f"{folder}/{DEFINITIONS}"
    os.makedirs(folder, 0o700, exist_ok=True)
    os.makedirs(definitions, 0o755, exist_ok=True)
    if identity(definitions) == original:
        return None
    if link := neighbour.connect(definitions):
        link.close()
        raise OSError(f"another engine has taken over from {folder}; stop one of the two")
    for unfinished in glob.glob(f"{glob.escape(folder)}/upload-*.tar"):
        os.unlink(unfinished)
    held = {
        name: mark
        for name, mark in _manifest(folder)["files"].items()
        if os.path.exists(f"{folder}/{name}")
    }
    return {"folder": folder, "files": held}


def update(folder: str, archive: str, manifest: dict[str, Any]) -> None:
    """Only files that an earlier update brought are removed."""
    before = _manifest(folder)
    if (
        manifest["generations"] < before["generations"]
    ):  # its engine has lost its state, and this may be all there is
        with suppress(FileNotFoundError):
            os.rename(
                f"{folder}/{STATE}", f"{folder}/state-until-{time.strftime('%Y%m%dT%H%M%S')}.tar.gz"
            )
    for name in before["files"].keys() - manifest["files"].keys():
        with suppress(FileNotFoundError):
            os.unlink(f"{folder}/{name}")
            with suppress(OSError):  # a file may be about to take the place of its folder
                os.removedirs(os.path.dirname(f"{folder}/{name}"))
    files.unpack(archive, folder, durable=True)
    with open(f"{folder}/{_MANIFEST}.new", "w") as file:
        json.dump(manifest, file)
    os.replace(f"{folder}/{_MANIFEST}.new", f"{folder}/{_MANIFEST}")
