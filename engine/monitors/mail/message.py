"""Reads one message, and decides whether it fits a `wait_mail`.

Mail programs mean more by an encoding's label than Python does: their "Shift_JIS" is Windows'
variant, with ㈱ and ①. The WHATWG Encoding Standard records what each label means in practice, and
`webencodings` holds its table. A message that still cannot be read is never passed over in silence.
"""

import email.policy
import re
from base64 import b64encode
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import EmailMessage
from email.utils import getaddresses
from typing import Any, NamedTuple, cast

import webencodings

from engine.model.events import Mail
from engine.model.limits import MAX_LINE_BYTES
from engine.model.patterns import compile_pattern
from engine.monitors.mail.attachments import Attachment, attachments_in

_HEADER_CHARACTERS = 8192  # the standard parser takes more than linear time on a header
_ENCODED_WORD = re.compile(r"=\?(?P<label>[\w.:-]+)(\*[\w-]+)?\?[bBqQ]\?[^?\s]+\?=", re.ASCII)
_LABEL_OF_PARAMETER = re.compile(r"(?<=\*=)[\w.:-]+(?=')")  # as in filename*=Shift_JIS''%90%BF
# What bytes that could not be decoded leave behind. An escape is of an unknown ISO 2022 variant.
_UNDECODED = re.compile("\ufffd|\x1b[$(]")
_COMMENT = re.compile(r"\([^()]*\)")
_LAST_BRACKETED_ADDRESS = re.compile(r"<([^<>\s]+@[^<>\s]+)>\s*$")


class UnreadableMessage(Exception):
    """It cannot be told whether a message fits. The text completes "it was passed over: "."""


class Content(NamedTuple):
    sender: str
    subject: str
    body: str
    attachments: list[Attachment]


def content_if_it_fits(source: Mail, data: bytes) -> Content | None:
    """Raises `UnreadableMessage`."""
    try:
        message = cast(EmailMessage, email.message_from_bytes(data, policy=_Policy()))
        sender = _sender(message)
        subject = _clean(str(message.get("subject", "")))
        doubts: list[str] = []
        if _rules_out(f"(?i){source.sender}", sender, "sender", doubts):
            return None
        if _rules_out(source.subject, subject, "subject", doubts):
            return None
        body = _body(message)
        if _rules_out(source.body, body, "body", doubts):
            return None
        attachments = list(attachments_in(message))
    except OSError:  # no descriptor to load a codec with, which is no fault of the message
        raise
    except Exception as error:  # the standard parser raises all kinds on hostile input
        raise UnreadableMessage(f"it is malformed ({type(error).__name__})") from None
    if doubts:
        raise UnreadableMessage(f"its {' and '.join(doubts)} cannot be read in full")
    return Content(sender, subject, body, attachments)


def _rules_out(pattern: str, text: str, name: str, doubts: list[str]) -> bool:
    """Whether a part surely does not match. If it might have, had it been readable, note that."""
    if compile_pattern(pattern).search(text):
        return False
    if _UNDECODED.search(text):
        doubts.append(name)
        return False
    return True


def _codec_name(label: str) -> str:
    """Python's name for what a label means. One that the table lacks is left for Python to know."""
    encoding = webencodings.lookup(label)
    if encoding is None or encoding.name in ("replacement", "x-user-defined"):
        return label
    if encoding.name == "iso-2022-jp":
        return "iso2022_jp_ext"  # the standard includes half-width kana, and iso2022_jp does not
    return str(encoding.codec_info.name)


class _Policy(email.policy.EmailPolicy):
    """Shortens each header, and translates its labels, before the standard parser sees it."""

    def header_fetch_parse(self, name: str, value: str) -> Any:
        value = value[:_HEADER_CHARACTERS]
        value = _ENCODED_WORD.sub(_word_in_utf_8, value)
        value = _LABEL_OF_PARAMETER.sub(lambda label: _codec_name(label[0]), value)
        return super().header_fetch_parse(name, value)


def _word_in_utf_8(word: re.Match[str]) -> str:
    """Left to the standard parser, one unknown character could spoil the whole word."""
    codec = _codec_name(word["label"])
    try:
        [(data, _)] = decode_header(word[0])
        if codec != "utf-8":  # the parser mends UTF-8 that is split between two words
            data = data.decode(codec, "replace").encode()
    except (LookupError, ValueError, HeaderParseError):
        return word[0]
    return f"=?utf-8?b?{b64encode(data).decode()}?="


def _sender(message: EmailMessage) -> str:
    """The address alone, since the name beside it may pretend to be another address."""
    values = [value for name, value in message.raw_items() if name.lower() == "from"]
    written = _clean(values[0][:_HEADER_CHARACTERS]) if values else ""
    uncommented = _COMMENT.sub("", written)  # newer Pythons refuse a comma in a comment
    addresses = [address for _, address in getaddresses([uncommented]) if address]
    bracketed = _LAST_BRACKETED_ADDRESS.search(written)
    # An unquoted name, as in `Bank, Inc. <a@b>`, reads as a list whose first entry is no address.
    if bracketed and written.count("<") == 1:
        return bracketed[1]
    for address in addresses:
        if "@" in address:
            return address
    if "@" in written:
        return "\ufffd"
    return addresses[0] if addresses else ""


def _body(message: EmailMessage) -> str:
    part = message.get_body(("plain", "html"))
    if part is None:
        return ""
    data = cast(bytes, part.get_payload(decode=True) or b"")
    codec = _codec_name(part.get_content_charset("utf-8"))
    try:
        text = data[:MAX_LINE_BYTES].decode(codec, "replace")
    except LookupError:
        text = data[:MAX_LINE_BYTES].decode(errors="replace")
    if len(data) > MAX_LINE_BYTES:
        text = text.rstrip("\ufffd")  # the cut may have split a character
    return _clean(text).replace("\r\n", "\n").rstrip("\n")


def _clean(text: str) -> str:
    """Text that a variable can hold. Raw bytes in a header are UTF-8, as RFC 6532 says."""
    return text.encode(errors="surrogateescape").decode(errors="replace").replace("\0", "\ufffd")
