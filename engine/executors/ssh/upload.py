"""Sends files from this machine to another host, as one tar file for `agent.files` to unpack."""

import base64
import os
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from engine.executors.agent import files
from engine.executors.shortage import in_thread
from engine.executors.ssh.link import Link
from engine.plain_files import open_regular


async def upload(
    link: Link, sources: Mapping[str, str], prefix: str, scratch: Path, missing_ok: bool = False
) -> str:
    """Send these files, by their names in the archive, and return its path on the host.

    That path begins with `prefix`. The rest is random, so that no late piece of an earlier upload
    can land in it. `scratch` is a folder in the state. Raises `OSError` for a file here, and
    `HostError`.
    """
    path = f"{prefix}{os.urandom(6).hex()}.tar"
    with await in_thread(_pack, sources, scratch, missing_ok) as packed:
        offset = 0
        while piece := packed.read(files.PIECE):
            await link.call(files.put_piece, path, offset, base64.b64encode(piece).decode())
            offset += len(piece)
    return path


def _pack(sources: Mapping[str, str], scratch: Path, missing_ok: bool) -> IO[bytes]:
    packed = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115 (the caller closes it)
    with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
        for name, path in sources.items():
            try:
                _add(archive, path, name, state=scratch.parent)
            except FileNotFoundError:
                if not missing_ok:
                    raise
    packed.seek(0)
    return packed


def _add(archive: tarfile.TarFile, path: str, name: str, state: Path) -> None:
    """Add a file, or a folder with all in it but the state, which holds other jobs' values."""
    member = archive.gettarinfo(path, name)
    if member is None:  # a socket
        return
    if member.isfile():
        with open_regular(path) as file:
            archive.addfile(archive.gettarinfo(arcname=name, fileobj=file), file)
    elif member.isdir():
        archive.addfile(member)
        for child in sorted(Path(path).iterdir()):
            try:
                if not child.samefile(state):
                    _add(archive, str(child), f"{name}/{child.name}", state)
            except FileNotFoundError as error:
                # Other jobs' files come and go. But a link that leads nowhere needs a person.
                if os.path.islink(error.filename):
                    raise
