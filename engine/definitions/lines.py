"""Finds the line of each key in a TOML text, since tomllib keeps no positions.

The text is known to parse, so nothing is checked here and no value is read. The scanner only
follows the brackets, commas and equals signs, to know which key or item each token belongs to.
"""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

KeyPath = tuple[str | int, ...]
"""The way to a value: keys of tables, and positions in arrays."""

_TOKEN = re.compile(
    "|".join(
        [
            r'"""(?:\\.|[^\\])*?"{3,5}',  # the four kinds of string
            r"'''.*?'{3,5}",
            r'"(?:\\.|[^"\\])*"',
            r"'[^']*'",
            r"#[^\n]*",  # a comment
            r"[][{}=,.\n]",  # punctuation
            r"""[^][{}=,.\s"'#]+""",  # a bare key, or a piece of a value
        ]
    ),
    re.DOTALL,
)


class _Token(NamedTuple):
    text: str
    line: int


@dataclass
class _OpenValue:
    """An array or inline table whose closing bracket is still to come."""

    path: KeyPath
    position: int | None  # of the current item; None in a table


def key_lines(text: str) -> dict[KeyPath, int]:
    """Map every table, key and item of an array to the line on which it begins."""
    return _Scanner(text).scan()


class _Scanner:
    def __init__(self, text: str) -> None:
        self._tokens = _tokens(text)
        self._lines: dict[KeyPath, int] = {}
        self._table_counts: dict[KeyPath, int] = {}  # of each `[[array]]` so far
        self._table: KeyPath = ()  # of the last header
        self._path: KeyPath = ()  # of the key or item that is being read
        self._open_values: list[_OpenValue] = []
        self._expects_key = True

    def scan(self) -> dict[KeyPath, int]:
        for token in self._tokens:
            match token.text:
                case "[" if self._expects_key:
                    self._read_header(token.line)
                case "[" | "{":
                    self._open_value(token)
                case "]" | "}":
                    self._open_values.pop()
                    self._expects_key = False
                case ",":
                    self._next_item()
                case "=":
                    self._expects_key = False
                case "\n":
                    self._end_line()
                case ".":
                    pass
                case _:
                    self._key_or_value(token)
        return self._lines

    def _read_header(self, line: int) -> None:
        table: KeyPath = ()
        is_array = False
        for token in self._tokens:
            if token.text == "\n":
                break
            if token.text == "[":
                is_array = True
            elif token.text not in ("]", "."):
                if table in self._table_counts:  # `[a.b]` lies in the latest `[[a]]`
                    table += (self._table_counts[table] - 1,)
                table += (_unquoted(token.text),)
                self._lines.setdefault(table, line)
        if is_array:
            position = self._table_counts.get(table, 0)
            self._table_counts[table] = position + 1
            table += (position,)
        self._lines[table] = line
        self._table = table
        self._path = table

    def _key_or_value(self, token: _Token) -> None:
        if self._expects_key:
            self._path += (_unquoted(token.text),)
        self._lines.setdefault(self._path, token.line)

    def _open_value(self, token: _Token) -> None:
        self._lines.setdefault(self._path, token.line)
        position = 0 if token.text == "[" else None
        self._open_values.append(_OpenValue(self._path, position))
        self._begin_item()

    def _next_item(self) -> None:
        innermost = self._open_values[-1]
        if innermost.position is not None:
            innermost.position += 1
        self._begin_item()

    def _begin_item(self) -> None:
        innermost = self._open_values[-1]
        self._path = innermost.path
        self._expects_key = innermost.position is None
        if innermost.position is not None:
            self._path += (innermost.position,)

    def _end_line(self) -> None:
        if not self._open_values:
            self._path = self._table
            self._expects_key = True


def _tokens(text: str) -> Iterator[_Token]:
    line = 1
    for token in _TOKEN.findall(text):
        if not token.startswith("#"):
            yield _Token(token, line)
        line += token.count("\n")


def _unquoted(key: str) -> str:
    if not key.startswith(('"', "'")):
        return key
    if "\\" not in key:
        return key[1:-1]
    return str(tomllib.loads(f"key = {key}")["key"])
