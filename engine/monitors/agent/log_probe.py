"""Reads a stretch of a log, or of the text inside a compressed one.

A compressed file is known by its first bytes, since logrotate calls it .gz whatever its
`compresscmd` is. It is unpacked by its own program, which a host that made it is sure to have.
"""

from __future__ import annotations

import os
import subprocess
from typing import IO, Any

from engine.monitors.agent import file_probe
from engine.plain_files import opened

HEAD_BYTES = 1024

_UNPACKERS = {
    b"\x1f\x8b": "gzip",
    b"\x1f\x9d": "gzip",  # compress
    b"PK\x03\x04": "gzip",  # zip, with one member
    **{b"BZh%d1AY&SY" % level: "bzip2" for level in range(1, 10)},
    **{b"BZh%d\x17rE8P" % level: "bzip2" for level in range(1, 10)},  # of an empty file
    b"\xfd7zXZ\x00": "xz",
    b"\x5d\x00\x00": "xz",  # lzma
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
    b"\x89LZO\x00": "lzop",
    b"LZIP\x01": "lzip",
}
_SKIP_BYTES = 2**20


def read(path: str, offset: int, length: int) -> dict[str, Any]:
    """The `data` in a range of the text, the text's `head`, and the file's `stamp`.

    Bytes travel as Latin-1 text. The answer is empty if there is no such file, and has only
    `trouble` if it cannot be read. For a compressed file `is_packed` is true, and `damage` says
    why its text ends early, if it does.
    """
    try:
        with opened(path) as descriptor:
            answer = _read(descriptor, offset, length)
            answer["stamp"] = file_probe.stamp_of_descriptor(descriptor)
            return answer
    except FileNotFoundError:
        return {}
    except OSError as error:
        file_probe.raise_if_shortage(error)
        return {"trouble": f"cannot read {path}: {error.strerror}"}


def _read(descriptor: int, offset: int, length: int) -> dict[str, Any]:
    # The head comes last. A short log may grow meanwhile, and its head must cover the data.
    data = os.pread(descriptor, length, offset)
    head = os.pread(descriptor, HEAD_BYTES, 0)
    for magic, program in _UNPACKERS.items():
        if head.startswith(magic):
            return _unpack(program, descriptor, offset, length)
    return _answer(head, data, is_packed=False)


def _answer(head: bytes, data: bytes, is_packed: bool, damage: str = "") -> dict[str, Any]:
    return {
        "head": head.decode("latin-1"),
        "data": data.decode("latin-1"),
        "is_packed": is_packed,
        "damage": damage,
    }


def _unpack(program: str, descriptor: int, offset: int, length: int) -> dict[str, Any]:
    try:
        child = subprocess.Popen(
            [program, "-dc"], stdin=descriptor, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
    except FileNotFoundError:
        return _answer(b"", b"", is_packed=True, damage=f"{program} is not installed")
    with child:
        assert child.stdout
        head = child.stdout.read(HEAD_BYTES)
        _skip(child.stdout, offset - len(head))
        data = head[offset : offset + length]
        data += child.stdout.read(length - len(data))
        damage = ""
        if len(data) == length:
            child.kill()
        elif child.wait():
            damage = f"{program} cannot unpack all of it"
    return _answer(head, data, is_packed=True, damage=damage)


def _skip(stream: IO[bytes], count: int) -> None:
    while count > 0:
        skipped = len(stream.read(min(count, _SKIP_BYTES)))
        if not skipped:
            return
        count -= skipped
