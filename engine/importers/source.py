"""Reads the file to import as text, in whatever way it was saved."""

import codecs
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from engine.definitions.decoding import UNICODE_OR_JAPANESE, Reading, UnclearEncoding, decode
from engine.definitions.document import read_bytes
from engine.model.errors import BadDefinition, Mistake, Misuse

WHOLE_FILE = 0
"""The line of a mistake that is not on any one line."""

_BYTE_ORDER_MARK = "\ufeff"
_DOS_END_OF_FILE = "\x1a"
_RETURNS_AT_LINE_END = re.compile(r"(?<!\r)\r++$", re.MULTILINE)


class Source(NamedTuple):
    """The input of an importer. Every line of its text ends in a plain line feed.

    A folder has no text, and lists in `parts` the files and subfolders that were read.
    """

    path: str
    text: str
    encoding: str = "utf_8"
    parts: tuple[Path, ...] = ()

    def error_at(self, line: int, cause: str) -> BadDefinition:
        """Make the error that refuses the whole import for a mistake in this file."""
        return _error_at(self.path, line, cause)

    @property
    def is_recoded(self) -> bool:
        """Whether its names have other bytes in the result, which is always in UTF-8."""
        if self.text.isascii():
            return False
        return not codecs.lookup(self.encoding).name.startswith("utf-8")


def read_source(
    path: Path, encoding: str = "", candidates: Sequence[str] = UNICODE_OR_JAPANESE
) -> Source:
    """Read a file in the given encoding. Without one, `candidates` must allow only one reading."""
    content = read_bytes(path)
    if encoding:
        reading = _read_as(path, content, encoding)
    else:
        reading = _only_reading(path, content, candidates)
    text = reading.text.removeprefix(_BYTE_ORDER_MARK).removesuffix(_DOS_END_OF_FILE)
    text = _with_plain_line_ends(text)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        cause = "there is a NUL character, so this is no text, or needs another --encoding"
        raise _error_at(path, line, cause)
    return Source(str(path), text, reading.encoding)


def _with_plain_line_ends(text: str) -> str:
    """Among line feeds, a CR within a line is part of a command, as in `sed 's/^M//'`."""
    if "\n" not in text:
        return text.replace("\r", "\n")
    return _RETURNS_AT_LINE_END.sub("", text)


def _only_reading(path: Path, content: bytes, candidates: Sequence[str]) -> Reading:
    try:
        return decode(content, candidates)
    except UnclearEncoding as error:
        raise _error_at(path, WHOLE_FILE, f"{error}; name its --encoding") from None


def _read_as(path: Path, content: bytes, encoding: str) -> Reading:
    try:
        text = content.decode(encoding)
        text.encode()  # Some codecs let lone surrogates through, which no file could hold.
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        cause = f"this is not {encoding}; name the right --encoding, such as cp932 or latin-1"
        raise _error_at(path, line, cause) from None
    except (LookupError, ValueError):
        raise Misuse(
            f'"{encoding}" is not an encoding; write one like utf-8, cp932 or euc-jp'
        ) from None
    return Reading(encoding, text)


def _error_at(path: Path | str, line: int, cause: str) -> BadDefinition:
    return BadDefinition([Mistake(str(path), line, cause)])
