"""Reads one message, and decides whether it fits a `wait_mail`.

Mail programs mean more by an encoding's label than Python does: their "Shift_JIS" is Windows'
variant, with ㈱ and ①. The WHATWG Encoding Standard records what each label means in practice, and
`webencodings` holds its table. A message that still cannot be read is never passed over in silence.
"""

import email.policy
import html
import re
from base64 import b64encode
from collections.abc import Callable
from email.errors import HeaderParseError, InvalidBase64LengthDefect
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
_ENCODED_WORD = r"=\?[\w.:*-]+\?[bBqQ]\?[^?\r\n]+\?="
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(\s*{_ENCODED_WORD})*", re.ASCII)
_FOLD_WITH_TAB = re.compile(r"\r?\n\t")
_UNQUOTED_NAME = re.compile(r'(;\s*(?:file)?name=)([^";\s][^";]*)(?=;|$)', re.IGNORECASE)
_LABEL_OF_PARAMETER = re.compile(r"(?<=\*=)[\w.:-]+(?=')")  # as in filename*=Shift_JIS''%90%BF
# What bytes that could not be decoded leave behind. An escape or a shift is of an ISO 2022 variant.
_UNDECODED = re.compile("\ufffd|\x1b[$(]|\x0e")
_ASCII_LABELS = ("us-ascii", "ascii", "ansi_x3.4-1968")
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_SIGNATURE_LINE = "-- "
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
        body = _body(message, _text_of)
        fits_as_shown = compile_pattern(source.body).search(_body(message, _shown_text_of))
        if not fits_as_shown and _rules_out(source.body, body, "body", doubts):
            return None
        attachments = list(attachments_in(message))
        if source.save_to and any(map(_is_cut_short, message.walk())):
            doubts.append("attachments")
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


def _is_cut_short(part: EmailMessage) -> bool:
    """Python notes this as it decodes a part, and then gives the undecoded text as its content."""
    return any(isinstance(defect, InvalidBase64LengthDefect) for defect in part.defects)


def _codec_name(label: str) -> str:
    """Python's name for what a label means. One that the table lacks is left for Python to know."""
    if label.lower() in _ASCII_LABELS:  # cron and mail(1) say so of whatever a job has printed
        return "utf-8"
    encoding = webencodings.lookup(label)
    if encoding is None or encoding.name in ("replacement", "x-user-defined"):
        return label
    if encoding.name == "iso-2022-jp":
        return "iso2022_jp_ext"  # the standard includes half-width kana, and iso2022_jp does not
    return str(encoding.codec_info.name)


class _Policy(email.policy.EmailPolicy):
    """Shortens and tidies each header, and translates its labels, for the standard parser."""

    def header_fetch_parse(self, name: str, value: str) -> Any:
        # Exchange begins a long value on the next line, and the parser would keep that space.
        value = _FOLD_WITH_TAB.sub(" ", value[:_HEADER_CHARACTERS]).strip()
        value = _ENCODED_WORDS.sub(_words_in_utf_8, value)
        if name.lower() in ("content-type", "content-disposition"):
            value = _UNQUOTED_NAME.sub(r'\1"\2"', value)  # or it would end at its first space
        value = _LABEL_OF_PARAMETER.sub(lambda label: _codec_name(label[0]), value)
        return super().header_fetch_parse(name, value)


def _words_in_utf_8(words: re.Match[str]) -> str:
    """Adjacent words are decoded together, since senders split them in the middle of a character.

    Left to the standard parser, one unknown character could spoil a whole word.
    """
    text = ""
    try:
        for data, label in decode_header(words[0]):
            without_language, _, _ = (label or "").partition("*")
            text += data.decode(_codec_name(without_language), "replace")
        return f"=?utf-8?b?{b64encode(text.encode()).decode()}?="
    except (LookupError, ValueError, HeaderParseError):
        return words[0]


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


def _body(part: EmailMessage, text_of: Callable[[EmailMessage], str]) -> str:
    """The text that a mail program would show. Apple Mail splits it around each attachment."""
    kind = part.get_content_type()
    is_multipart = part.get_content_maintype() == "multipart"
    if kind in _ENCRYPTED or (is_multipart and not part.is_multipart()):  # its boundary is wrong
        return "\ufffd"
    if part.is_attachment():
        return ""
    if kind in ("text/plain", "text/html"):
        return text_of(part)
    if not is_multipart:
        return ""
    inner = cast(list[EmailMessage], list(part.iter_parts()))
    if kind == "multipart/alternative":
        inner.sort(key=lambda version: version.get_content_type() != "text/plain")
        texts = (_body(version, text_of) for version in inner)
        return next((text for text in texts if text.strip()), "")
    # A later part with a name is a file, also if it is to be shown inline.
    pieces = inner[:1] + [piece for piece in inner[1:] if not piece.get_filename()]
    texts = (_body(piece, text_of) for piece in pieces)
    return "\n".join(text for text in texts if text)


def _text_of(part: EmailMessage) -> str:
    data = cast(bytes, part.get_payload(decode=True) or b"")
    codec = _codec_name(part.get_content_charset("utf-8"))
    try:
        text = data[:MAX_LINE_BYTES].decode(codec, "replace")
    except LookupError:
        text = data[:MAX_LINE_BYTES].decode(errors="replace")
    if len(data) > MAX_LINE_BYTES:
        text = text.rstrip("\ufffd")  # the cut may have split a character
    return _clean(text).removeprefix("\ufeff").replace("\r\n", "\n").rstrip("\n")


def _shown_text_of(part: EmailMessage) -> str:
    """With HTML's entities as characters, and without the line breaks that only serve transport."""
    text = _text_of(part)
    if part.get_content_subtype() == "html":
        return html.unescape(text).replace("\N{NO-BREAK SPACE}", " ")
    if str(part.get_param("format")).lower() == "flowed":
        return _unflowed(text, deletes_space=str(part.get_param("delsp")).lower() == "yes")
    return text


def _unflowed(text: str, *, deletes_space: bool) -> str:
    """By RFC 3676, a line that ends in a space goes on in the next, if that is quoted as deeply."""
    pieces = []
    open_quotes = None  # those of the line before, if it goes on
    for line in text.split("\n"):
        unquoted = line.lstrip(">")
        quotes = line.removesuffix(unquoted)
        words = unquoted.removeprefix(" ")
        if quotes != open_quotes:
            pieces.append(f"\n{quotes} " if quotes else "\n")
        open_quotes = None
        if words.endswith(" ") and words != _SIGNATURE_LINE:
            open_quotes = quotes
            if deletes_space:
                words = words.removesuffix(" ")
        pieces.append(words)
    return "".join(pieces).removeprefix("\n")


def _clean(text: str) -> str:
    """Text that a variable can hold. Raw bytes in a header are UTF-8, as RFC 6532 says."""
    return text.encode(errors="surrogateescape").decode(errors="replace").replace("\0", "\ufffd")
