"""Finds a message's attachments, and saves them under safe names, once, and over nothing.

Files are saved before the sighting is committed, so after a crash the same message is read again.
Each file therefore gets an mtime that is its own, by which it is recognised and not saved twice.
"""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from email.message import Message
from itertools import count
from pathlib import Path
from typing import NamedTuple, cast

from engine.monitors.context import Trouble
from engine.monitors.mail.mailbox import Delivery
from engine.monitors.scanning import NANO
from engine.plain_files import open_regular

_STEM_BYTES = 200
_SUFFIX_BYTES = 20
_TIME_STEP = 100  # nanoseconds; NTFS and SMB keep no finer time stamps


class Attachment(NamedTuple):
    name: str
    data: bytes


def attachments_in(part: Message) -> Iterator[Attachment]:
    payload = part.get_payload()
    if part.get_content_maintype() == "multipart" and isinstance(payload, list):
        for inner in payload:
            yield from attachments_in(cast(Message, inner))
    elif part.get_filename() or part.get_content_disposition() == "attachment":
        if isinstance(payload, list):  # a forwarded message
            data = cast(Message, payload[0]).as_bytes()
        else:
            data = cast(bytes, part.get_payload(decode=True) or b"")
        yield Attachment(_safe_name(part.get_filename("")), data)


def _safe_name(name: str) -> str:
    """No folder, no control character, and no start that hides it or makes it an option."""
    name = name.encode(errors="surrogateescape").decode(errors="replace")
    name = re.split(r"[/\\]", name)[-1]
    name = "".join(character if character.isprintable() else "_" for character in name)
    name = name.lstrip(".- ").rstrip() or "attachment"
    stem, suffix = os.path.splitext(name)
    return _shortened(stem, _STEM_BYTES) + _shortened(suffix, _SUFFIX_BYTES)


def _shortened(text: str, most_bytes: int) -> str:
    return text.encode()[:most_bytes].decode(errors="ignore")


def save_all(folder: Path, delivery: Delivery, attachments: list[Attachment]) -> list[str]:
    """Return their paths, once they are safely on the disk. Raises `Trouble`."""
    # Namesakes go on from the last name that was tried, or thousands would take square time.
    names = {attachment.name: _names_for(attachment.name) for attachment in attachments}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        paths = [
            _save(folder, names[attachment.name], attachment.data, _own_mtime(delivery, index))
            for index, attachment in enumerate(attachments)
        ]
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise Trouble(f"cannot save attachments in {folder}: {error.strerror}") from None
    return paths


def _own_mtime(delivery: Delivery, index: int) -> int:
    """The second of the message's arrival, and a fraction that stands for this attachment."""
    checksum = zlib.crc32(os.fsencode(f"{delivery.key} {index}"))
    return int(delivery.time) * NANO + checksum % (NANO // _TIME_STEP) * _TIME_STEP


def _save(folder: Path, names: Iterator[str], data: bytes, mtime: int) -> str:
    """Under the first of the names that is free, or that has this very attachment."""
    draft = folder / f".jobnet-{mtime}"
    draft.unlink(missing_ok=True)
    for name in names:
        path = folder / name
        if os.path.lexists(path):
            if _was_saved(path, data, mtime):
                break
            continue
        try:
            _write(draft, data, mtime)
            with suppress(FileExistsError):
                os.link(draft, path)  # unlike a rename, it overwrites nothing
                break
        finally:
            draft.unlink(missing_ok=True)
    return str(path)


def _names_for(name: str) -> Iterator[str]:
    yield name
    stem, suffix = os.path.splitext(name)
    for number in count(2):
        yield f"{stem}-{number}{suffix}"


def _was_saved(path: Path, data: bytes, mtime: int) -> bool:
    if path.lstat().st_mtime_ns != mtime:
        return False
    with open_regular(path) as file:
        return file.read() == data


def _write(path: Path, data: bytes, mtime: int) -> None:
    with path.open("xb") as file:
        file.write(data)
        file.flush()
        os.utime(file.fileno(), ns=(mtime, mtime))
        os.fsync(file.fileno())
