"""Sends files from this machine to another host, as one tar file for `agent.files` to unpack."""

import base64
import os
import tarfile
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import IO

from engine.executors.agent import files
from engine.executors.secrets import FileIdentity, identity_of
from engine.executors.shortage import in_thread
from engine.executors.ssh.link import Link
from engine.plain_files import open_regular


async def upload(
    link: Link,
    sources: Mapping[str, str],
    prefix: str,
    scratch: Path,
    secrets: Collection[str] = (),
    missing_ok: bool = False,
) -> str:
    """Send these files, by their names in the archive, and return its path on the host.

    That path begins with `prefix`. The rest is random, so that no late piece of an earlier upload
    can land in it. `scratch` is a folder in the state. A folder is sent without the files whose
    paths are in `secrets`. Raises `OSError` for a file here, and `HostError`.
    """
    path = f"{prefix}{os.urandom(6).hex()}.tar"
    with await in_thread(_pack, sources, scratch, missing_ok, secrets) as packed:
        offset = 0
        while piece := packed.read(files.PIECE):
            await link.call(files.put_piece, path, offset, base64.b64encode(piece).decode())
            offset += len(piece)
    return path


def _pack(
    sources: Mapping[str, str], scratch: Path, missing_ok: bool, secrets: Collection[str] = ()
) -> IO[bytes]:
    private = [str(scratch.parent), *secrets]  # the state holds other jobs' values
    left_out = {identity for identity in map(identity_of, private) if identity}
    packed = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115 (the caller closes it)
    with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
        for name, path in sources.items():
            try:
                _add(archive, path, name, left_out)
            except FileNotFoundError:
                if not missing_ok:
                    raise
    packed.seek(0)
    return packed


def _add(archive: tarfile.TarFile, path: str, name: str, left_out: set[FileIdentity]) -> None:
    """Add a file, or a folder with all in it that is not left out."""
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
                if identity_of(str(child)) not in left_out:
                    _add(archive, str(child), f"{name}/{child.name}", left_out)
            except FileNotFoundError as error:
                # Other jobs' files come and go. But a link that leads nowhere needs a person.
                if os.path.islink(error.filename):
                    raise
