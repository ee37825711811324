"""Files that arrive from the engine, as a tar file in pieces."""

from __future__ import annotations

import base64
import os
import shutil
from contextlib import suppress

PIECE = 2**20


def put(path: str, offset: int, piece: str) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.seek(offset)
        file.write(base64.b64decode(piece))


def unpack(archive: str, folder: str, durable: bool = False) -> None:
    """Each file appears whole, by a rename: another job may be running the copy before it."""
    import tarfile  # most jobs bring no files

    with tarfile.open(archive) as members:
        for member in members:
            path = os.path.join(folder, member.name)
            os.makedirs(path if member.isdir() else os.path.dirname(path), exist_ok=True)
            content = members.extractfile(member)
            if content is None:
                continue
            partial = os.path.join(os.path.dirname(path), f".jobnet-{os.urandom(6).hex()}")
            try:
                with open(
                    os.open(partial, os.O_WRONLY | os.O_CREAT, member.mode & 0o777), "wb"
                ) as file:
                    shutil.copyfileobj(content, file)
                    file.flush()
                    if durable:
                        os.fsync(file.fileno())
                os.replace(partial, path)
            except OSError as error:
                with suppress(OSError):
                    os.unlink(partial)
                raise OSError(error.errno, error.strerror, path) from None
    os.unlink(archive)
