"""Files on the agent's side: those that arrive from the engine, and jobnet's own scratch files.

The engine sends files as one tar archive, in pieces. Pieces are base64, since calls carry JSON.
"""

from __future__ import annotations

import base64
import os
import stat
from contextlib import suppress
from typing import IO

PIECE = 2**20  # the most bytes of a file that one call carries, either way


def put_piece(path: str, offset: int, piece: str) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.seek(offset)
        file.write(base64.b64decode(piece))


def unpack(archive: str, folder: str, durable: bool = False) -> None:
    """Unpack an archive that the engine made, and then remove it."""
    import tarfile  # most jobs bring no files, and a keeper should stay small

    with tarfile.open(archive) as members:
        for member in members:
            path = os.path.join(folder, member.name)
            if member.isdir():
                os.makedirs(path, exist_ok=True)
                continue
            os.makedirs(os.path.dirname(path), exist_ok=True)
            content = members.extractfile(member)
            if content is not None:
                _replace(path, content, member.mode & 0o777, durable)
    os.unlink(archive)


def _replace(path: str, content: IO[bytes], mode: int, durable: bool) -> None:
    """The file appears whole, by a rename, since another job may be running the copy before it."""
    draft = os.path.join(os.path.dirname(path), f".jobnet-{os.urandom(6).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
            while piece := content.read(PIECE):
                file.write(piece)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError as error:
        remove(draft)
        raise OSError(error.errno, error.strerror, path) from None


def write_private(path: str, text: str) -> None:
    """Write a file in place, for its owner alone."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(text.encode())


def replace_private(path: str, text: str) -> None:
    """Write a file for its owner alone, whole or not at all."""
    draft = os.path.splitext(path)[0] + ".new"
    try:
        write_private(draft, text)
        os.replace(draft, path)
    except OSError:
        remove(draft)  # a full disk needs the room
        raise


def make_private_folder(path: str) -> None:
    """Make a folder and its parents for their owner alone. The umask belongs to the jobs."""
    if not os.path.isdir(path):
        make_private_folder(os.path.dirname(path) or ".")
        with suppress(FileExistsError):
            os.mkdir(path, 0o700)


def remove(path: str) -> None:
    """Remove a scratch file as far as that can be done, whatever a job has put in its place."""
    try:
        os.unlink(path)
    except IsADirectoryError:
        with suppress(OSError, RecursionError):
            _remove_folder(path)
    except OSError:
        pass


def _remove_folder(path: str) -> None:
    import shutil

    os.chmod(path, stat.S_IRWXU)
    for parent, folders, _ in os.walk(path):
        for name in folders:
            folder = os.path.join(parent, name)
            if not os.path.islink(folder):
                os.chmod(folder, stat.S_IRWXU)  # a job may have closed it to its own user
    shutil.rmtree(path, ignore_errors=True)
