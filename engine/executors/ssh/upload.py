"""Files from this machine to another host, where `onhost.files` unpacks them."""

import base64
import os
import tarfile
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import IO

import trio

from engine.executors.agent import files
from engine.executors.ssh.link import Link

in_thread = partial(trio.to_thread.run_sync, abandon_on_cancel=True)


def _pack(sources: Mapping[str, str], scratch: Path, missing_ok: bool) -> IO[bytes]:
    packed = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115
    with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
        for name, path in sources.items():
            try:
                archive.add(path, name)
            except FileNotFoundError:
                if not missing_ok:
                    raise
    packed.seek(0)
    return packed


async def upload(
    link: Link, sources: Mapping[str, str], folder: str, scratch: Path, missing_ok: bool = False
) -> str:
    """Returns the archive's path there. Raises `OSError` for a file here, and `HostError`."""
    path = f"{folder}/upload-{os.urandom(6).hex()}.tar"  # a late piece of an earlier one must not land in it
    with await in_thread(_pack, sources, scratch, missing_ok) as packed:
        offset = 0
        while piece := packed.read(files.PIECE):
            await link.call(files.put, path, offset, base64.b64encode(piece).decode())
            offset += len(piece)
    return path
