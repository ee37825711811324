"""The file to import, as text."""

from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_bytes

from engine.definitions.document import read_bytes
from engine.model.errors import BadDefinition, Mistake, Misuse

_ENCODINGS = [
    "utf_8",
    "euc_jp",
    "cp932",
    "utf_16",
]  # strictest first: most EUC-JP is also valid CP932


class Source(NamedTuple):
    path: str
    text: str  # with plain line feeds
    encoding: str = "utf_8"

    def fault(self, line: int, cause: str) -> BadDefinition:
        return BadDefinition([Mistake(self.path, line, cause)])


def read_source(path: Path, encoding: str = "") -> Source:
    content, unread = read_bytes(path), Source(str(path), "")
    if not encoding:
        fitting = [match.encoding for match in from_bytes(content, cp_isolation=_ENCODINGS)]
        if not fitting:
            raise unread.fault(
                0, "this is not text in UTF-8, CP932, EUC-JP or UTF-16; name its --encoding"
            )
        encoding = min(fitting, key=_ENCODINGS.index)
    try:
        text = content.decode(encoding)
        text.encode()
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise unread.fault(
            line, f"this is not {encoding}; name the right --encoding, such as cp932 or latin-1"
        ) from None
    except (LookupError, ValueError):
        raise Misuse(
            f'"{encoding}" is not an encoding; write one like utf-8, cp932 or euc-jp'
        ) from None
    text = (
        text.removeprefix("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    )
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise unread.fault(
            line, "there is a NUL character, so this is no text, or needs another --encoding"
        )
    return Source(str(path), text, encoding)
