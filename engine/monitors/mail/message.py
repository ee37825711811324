"""One message of mail: whether it fits, what it passes, and its attachments."""

import email.policy
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from email.message import EmailMessage, Message
from email.utils import getaddresses
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, cast

from engine.model.events import Mail
from engine.model.limits import MAX_LINE_BYTES, MAX_VARIABLE_BYTES
from engine.model.patterns import compile_pattern
from engine.monitors.context import Trouble

_NAME_BYTES = 200
_HEADER_CHARACTERS = 8192  # the standard parser takes more than linear time on a header


class Letter(NamedTuple):
    key: str  # names it in its mailbox, for good
    time: float  # of its arrival
    size: int
    load: Callable[[], bytes | None]  # None if it has gone
    pass_by: Callable[[], None]  # moves its mailbox's cursor past it


def _clean(text: str) -> str:
    return text.encode(errors="surrogateescape").decode(errors="replace").replace("\0", "\ufffd")


class _Policy(email.policy.EmailPolicy):
    def header_fetch_parse(self, name: str, value: str) -> Any:
        return super().header_fetch_parse(name, value[:_HEADER_CHARACTERS])


def _body(message: EmailMessage) -> str:
    part = message.get_body(("plain", "html"))
    data = cast(bytes, part.get_payload(decode=True) if part else None) or b""
    try:
        text = data[:MAX_LINE_BYTES].decode(
            part.get_content_charset("utf-8") if part else "utf-8", "replace"
        )
    except LookupError:
        text = data[:MAX_LINE_BYTES].decode(errors="replace")
    return _clean(text).replace("\r\n", "\n").rstrip("\n")


def _attachments(part: Message) -> Iterator[tuple[str, bytes]]:
    payload = part.get_payload()
    if part.get_content_maintype() == "multipart" and isinstance(payload, list):
        for inner in payload:
            yield from _attachments(cast(Message, inner))
    elif part.get_filename() or part.get_content_disposition() == "attachment":
        data = (
            cast(Message, payload[0]).as_bytes()
            if isinstance(payload, list)
            else part.get_payload(decode=True)
        )
        yield _safe_name(part.get_filename("")), cast(bytes, data) or b""


def _safe_name(name: str) -> str:
    """No folder, no control character, and no start that hides it or makes it an option."""
    name = re.split(r"[/\\]", _clean(name))[-1]
    name = (
        "".join(char if char.isprintable() else "_" for char in name).lstrip(".- ").rstrip()
        or "attachment"
    )
    stem, suffix = os.path.splitext(name)
    return stem.encode()[:_NAME_BYTES].decode(errors="ignore") + suffix.encode()[:20].decode(
        errors="ignore"
    )


def _save(folder: Path, name: str, data: bytes, mtime: int) -> str:
    """Whole or not at all, and over nothing. A file with this mtime and content was saved before a crash."""
    draft, (stem, suffix) = folder / f".jobnet-{mtime}", os.path.splitext(name)
    draft.unlink(missing_ok=True)
    for number in count(1):
        path = folder / (name if number == 1 else f"{stem}-{number}{suffix}")
        if os.path.lexists(path):
            if path.lstat().st_mtime_ns == mtime and path.read_bytes() == data:
                break
            continue
        try:
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.utime(file.fileno(), ns=(mtime, mtime))
                os.fsync(file.fileno())
            with suppress(FileExistsError):
                os.link(draft, path)
                break
        finally:
            draft.unlink(missing_ok=True)
    return str(path)


def _save_all(folder: Path, letter: Letter, files: list[tuple[str, bytes]]) -> list[str]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # The second of its arrival, and a fraction that tells this attachment from any other.
        fractions = (zlib.crc32(os.fsencode(f"{letter.key} {i}")) % 10**7 * 100 for i in count())
        paths = [
            _save(folder, name, data, int(letter.time) * 10**9 + next(fractions))
            for name, data in files
        ]
        fd = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)
    except OSError as error:
        raise Trouble(f"cannot save attachments in {folder}: {error.strerror}") from None
    return paths


def information(source: Mail, letter: Letter, data: bytes, save_to: str) -> dict[str, str] | None:
    """None unless it fits. Raises ValueError if it is too malformed to tell."""
    try:
        message = cast(EmailMessage, email.message_from_bytes(data, policy=_Policy()))
        # The address alone: the name beside it may pretend to be another address.
        written = [value for name, value in message.raw_items() if name.lower() == "from"][:1]
        sender = _clean(next((address for _, address in getaddresses(written) if address), ""))
        subject = _clean(str(message.get("subject", "")))
        if not (
            compile_pattern(f"(?i){source.sender}").search(sender)
            and _finds(source.subject, subject)
        ):
            return None
        if not _finds(source.body, body := _body(message)):
            return None
        files = list(_attachments(message))
    except Exception as error:  # the standard parser raises all kinds on hostile input
        raise ValueError(type(error).__name__) from None
    names = (
        _save_all(Path(save_to), letter, files)
        if save_to and files
        else [name for name, _ in files]
    )
    return {
        "sender": sender,
        "subject": subject,
        "body": body[: MAX_VARIABLE_BYTES + 1],
        "attachments": "\n".join(names),
    }


def _finds(pattern: str, text: str) -> bool:
    return compile_pattern(pattern).search(text) is not None
