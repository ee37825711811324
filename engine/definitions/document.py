"""A TOML file that has been read, and the mistakes found in it."""

import os
import re
import stat
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from engine.definitions.lines import KeyPath, key_lines
from engine.model.errors import BadDefinition, Mistake
from engine.model.limits import MAX_FILE_BYTES

_LONGEST_KEY = re.compile(r"^[ \t]*\[{0,2}(?:[^.\n=#]{1,210}\.){200}", re.MULTILINE)


class Decimals(float):
    """A float that remembers how it was written, so that `VERSION = 1.10` stays "1.10"."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


def read_bytes(path: Path) -> bytes:
    try:
        # Without O_NONBLOCK, opening a named pipe would hang.
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise BadDefinition([Mistake(str(path), 0, "this is not a regular file")])
            if status.st_size > MAX_FILE_BYTES:
                limit = f"the file is over the limit of {MAX_FILE_BYTES >> 20} MB"
                raise BadDefinition([Mistake(str(path), 0, limit)])
            return file.read()
    except OSError as error:
        raise BadDefinition([Mistake(str(path), 0, f"cannot be read: {error.strerror}")]) from None


def read_text(path: Path) -> str:
    content = read_bytes(path)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadDefinition(
            [Mistake(str(path), line, "this is not UTF-8; save the file as UTF-8")]
        ) from None


class Document:
    """`folder` is the file's own, relative to the definitions folder."""

    def __init__(self, path: Path, text: str, mistakes: list[Mistake], folder: str = "") -> None:
        self.path, self.text, self.mistakes, self.folder = path, text, mistakes, folder
        self.data = self._parse()

    def _parse(self) -> dict[str, Any]:
        try:
            if ('"""' not in self.text and "'''" not in self.text) and _LONGEST_KEY.search(
                self.text
            ):
                raise RecursionError  # `tomllib` takes quadratic time over such a key
            return tomllib.loads(self.text, parse_float=Decimals)
        except RecursionError:
            raise BadDefinition(
                [Mistake(str(self.path), 0, "nested far past the limit of 30 deep")]
            ) from None
        except ValueError as error:
            raise BadDefinition([self._syntax_mistake(str(error))]) from None

    def _syntax_mistake(self, error: str) -> Mistake:
        cause, _, where = error.partition(" (at ")
        rows = self.text.rstrip().split("\n")
        line = (
            min(int(found[0]), len(rows)) if (found := re.search(r"[0-9]+", where)) else len(rows)
        )
        hint, row = "", rows[line - 1]
        if "\r" in row.rstrip("\r"):
            hint = "; its lines end in CR alone, so save it with LF or CRLF"
        elif row.startswith("```"):
            hint = "; remove the ``` lines"
        elif re.search("[\xa0\u3000]", re.split("[\"'#]", row)[0]):
            hint = "; this line has a no-break or full-width space"
        elif "Invalid value" in cause or "Expected newline" in cause:
            hint = '; text and durations need straight double quotes, as in timeout = "10m"'
        elif "Cannot overwrite" in cause or "twice" in cause:
            hint = "; this key or table is given twice"
        elif "Unescaped" in cause or "Invalid hex" in cause:
            hint = "; put text with backslashes in 'single quotes'"
        elif "Expected ']'" in cause or "key part" in cause or "Invalid statement" in cause:
            hint = '; a name with spaces or non-ASCII letters needs quotes, as in [jobs."my job"]'
        return Mistake(str(self.path), line, f"not valid TOML: {cause[0].lower()}{cause[1:]}{hint}")

    @cached_property
    def _lines(self) -> dict[KeyPath, int]:
        return key_lines(self.text)

    def locate(self, where: KeyPath, message: str) -> Mistake:
        line = next(
            (self._lines[where[:n]] for n in range(len(where), 0, -1) if where[:n] in self._lines),
            1,
        )
        return Mistake(str(self.path), line, message)

    def complain(self, where: KeyPath, message: str) -> None:
        self.mistakes.append(self.locate(where, message))
