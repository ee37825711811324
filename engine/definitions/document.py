"""Opens and parses a definition file, and collects the mistakes that are found in it.

Whatever is in a file, or in its place, must come out as a mistake: an exception here would end
the engine, and again at each start. `collecting_mistakes` is the one place that sees to that.
"""

import logging
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

from engine.definitions.lines import KeyPath, key_lines
from engine.model.errors import BadDefinition, Mistake
from engine.model.limits import MAX_DEPTH, MAX_FILE_BYTES
from engine.plain_files import open_regular

log = logging.getLogger("jobnet")

WHOLE_FILE = 0  # as the line of a mistake

_PART_OF_A_KEY = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_KEY_OF_200_PARTS = re.compile(rf"^[ \t]*+\[{{0,2}}(?:{_PART_OF_A_KEY}\.){{200}}", re.MULTILINE)
_LONGEST_PATH_SHOWN = 80

# By a part of tomllib's message, which is all that it gives. A miss only costs the hint.
_SYNTAX_HINTS = {
    ("Invalid value", "Expected newline"): (
        'text and durations need straight double quotes, as in timeout = "10m"'
    ),
    ("Cannot overwrite", "twice"): "this key or table is given twice",
    ("Unescaped", "Invalid hex"): "put text with backslashes in 'single quotes'",
    ("Expected ']'", "key part", "Invalid statement"): (
        'a name with spaces or non-ASCII letters needs quotes, as in [jobs."my job"]'
    ),
}


def bad_file(path: Path, message: str, line: int = WHOLE_FILE) -> BadDefinition:
    """Make the exception for a mistake after which nothing more of a file can be read."""
    return BadDefinition([Mistake(str(path), line, message)])


@contextmanager
def collecting_mistakes(path: Path, mistakes: list[Mistake]) -> Iterator[None]:
    """Turn any exception at all, while one file is read, into that file's mistakes."""
    try:
        yield
    except BadDefinition as error:
        mistakes += error.mistakes
    except Exception as error:
        log.debug("reading %s raised an exception", path, exc_info=True)
        message = f"jobnet met a bug in reading this file: {type(error).__name__}: {error}"
        mistakes.append(Mistake(str(path), WHOLE_FILE, message))


def _open_regular_file(path: Path) -> BinaryIO:
    """Raises OSError, whose `strerror` also says why an odd or a huge file is refused."""
    file = open_regular(path)
    if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
        file.close()
        raise OSError(0, f"it is over the limit of {MAX_FILE_BYTES // 2**20} MB")
    return file


def read_bytes(path: Path) -> bytes:
    try:
        with _open_regular_file(path) as file:
            return file.read()
    except OSError as error:
        raise bad_file(path, f"cannot be read: {error.strerror}") from None


def read_text(path: Path) -> str:
    """Read one of jobnet's own files, which are UTF-8 as TOML demands."""
    content = read_bytes(path)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise bad_file(path, "this is not UTF-8; save the file as UTF-8", line) from None


class WrittenFloat(float):
    """A float that remembers how it was written, so that `VERSION = 1.10` stays "1.10"."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


class Document:
    """A parsed TOML file. Making one raises BadDefinition if the text is not TOML.

    Later mistakes are appended to `mistakes`, which a file shares with those that it includes.
    `folder` is the file's own, relative to the definitions folder, and empty directly in that.
    """

    def __init__(self, path: Path, text: str, mistakes: list[Mistake], folder: str = "") -> None:
        self.path = path
        self.text = text
        self.mistakes = mistakes
        self.folder = folder
        self.data = self._parse()

    def _parse(self) -> dict[str, Any]:
        too_deep = bad_file(self.path, f"nested far past the limit of {MAX_DEPTH} deep")
        # tomllib takes quadratic time over such a key. In a long string, the dots may be text.
        has_long_strings = '"""' in self.text or "'''" in self.text
        if not has_long_strings and _KEY_OF_200_PARTS.search(self.text):
            raise too_deep
        try:
            return tomllib.loads(self.text, parse_float=WrittenFloat)
        except RecursionError:
            raise too_deep from None
        except ValueError as error:
            raise self._bad_syntax(str(error)) from None

    def _bad_syntax(self, error: str) -> BadDefinition:
        cause, _, position = error.partition(" (at ")
        rows = self.text.rstrip().split("\n")
        line = len(rows)  # tomllib gives none at the end of the text
        if number := re.search("[0-9]+", position):
            line = min(int(number[0]), line)
        message = f"not valid TOML: {cause[0].lower()}{cause[1:]}"
        if hint := _syntax_hint(cause, rows[line - 1]):
            message += f"; {hint}"
        return bad_file(self.path, message, line)

    @cached_property
    def _lines(self) -> dict[KeyPath, int]:
        """Worked out when a line is first asked for, so that most files do not pay for it."""
        return key_lines(self.text)

    def line_of(self, keys: KeyPath) -> int:
        """Find the line of a key or, if that is not written, of the nearest table around it."""
        for length in range(len(keys), 0, -1):
            if keys[:length] in self._lines:
                return self._lines[keys[:length]]
        return 1

    def source_of(self, keys: KeyPath) -> "Document":
        """Find the file in which a key is written, which is this one unless two are merged."""
        return self

    def at(self, *keys: str | int) -> "Location":
        return Location(self, keys)


def _syntax_hint(cause: str, row: str) -> str:
    before_any_text = re.split("[\"'#]", row)[0]
    if "\r" in row.rstrip("\r"):
        return "its lines end in CR alone, so save it with LF or CRLF"
    if row.startswith("```"):
        return "remove the ``` lines"
    if re.search("[\xa0\u3000]", before_any_text):
        return "this line has a no-break or full-width space"
    for fragments, hint in _SYNTAX_HINTS.items():
        if any(fragment in cause for fragment in fragments):
            return hint
    return ""


class Location(NamedTuple):
    """A table or a key in a document: where a mistake is to be reported."""

    document: Document
    keys: KeyPath

    @property
    def name(self) -> str:
        """The last key, which for a unit's table is the unit's name."""
        return str(self.keys[-1])

    def at(self, *keys: str | int) -> "Location":
        return Location(self.document, (*self.keys, *keys))

    def file_and_line(self) -> tuple[str, int]:
        source = self.document.source_of(self.keys)
        return str(source.path), source.line_of(self.keys)

    def mistake(self, message: str) -> Mistake:
        return Mistake(*self.file_and_line(), message)

    def complain(self, message: str) -> None:
        self.document.mistakes.append(self.mistake(message))


def named_file(location: Location, written: str) -> Path:
    """Resolve the path that a key gives. It starts from the folder of the key's own file."""
    return location.document.path.parent / os.path.expanduser(written)


def unknown_user_in(written: str) -> str:
    """The name in a path that begins with `~name`, if this machine has no such user."""
    if "\0" in written or not os.path.expanduser(written).startswith("~"):
        return ""
    return written.removeprefix("~").partition("/")[0]


def check_readable(location: Location, written: str, path: Path) -> bool:
    """Try the file that a key names, so that any trouble is reported at the key's line."""
    try:
        _open_regular_file(path).close()
    except OSError as error:
        location.complain(f"{location.name}: {_why_unreadable(written, error)}")
        return False
    return True


def _why_unreadable(written: str, error: OSError) -> str:
    shown = written
    if len(written) > _LONGEST_PATH_SHOWN:
        shown = f"{written[:_LONGEST_PATH_SHOWN]}…"
    if not isinstance(error, FileNotFoundError):
        return f'"{shown}" cannot be read: {error.strerror}'
    if user := unknown_user_in(shown):
        return f'there is no file "{shown}", since there is no user "{user}"'
    return f'there is no file "{shown}"'
