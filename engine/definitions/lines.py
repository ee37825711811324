"""The line of each key in a TOML text that is known to parse. `tomllib` keeps no positions."""

import re
import tomllib
from collections.abc import Iterator

KeyPath = tuple[str | int, ...]

_TOKEN = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|\#[^\n]*|[][{}=,.\n]|[^][{}=,.\s"'\#]+''',
    re.DOTALL,
)


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    line = 1
    for found in _TOKEN.finditer(text):
        token = found[0]
        if token[0] != "#":
            yield token, line
        line += token.count("\n")


def _key(token: str) -> str:
    if token[0] not in "\"'":
        return token
    return str(tomllib.loads(f"k = {token}")["k"]) if "\\" in token else token[1:-1]


def key_lines(text: str) -> dict[KeyPath, int]:
    lines: dict[KeyPath, int] = {}
    lengths: dict[KeyPath, int] = {}  # of the arrays of tables
    table: KeyPath = ()
    open_values: list[
        tuple[KeyPath, int | None]
    ] = []  # inline tables, and arrays with their next index
    path: KeyPath = ()
    expects_key = True
    tokens = _tokens(text)
    for token, line in tokens:
        if expects_key and token == "[":
            table, is_array = (), False
            for token, _ in tokens:
                if token == "\n":
                    break
                is_array |= token == "["
                if token not in "[].":
                    table += (
                        (lengths[table] - 1, _key(token)) if table in lengths else (_key(token),)
                    )
                    lines.setdefault(table, line)
            if is_array:
                lengths[table] = lengths.get(table, 0) + 1
                table += (lengths[table] - 1,)
            lines[table], path = line, table
        elif token == "\n":
            if not open_values:
                path, expects_key = table, True
        elif token in "]}":
            open_values.pop()
            expects_key = False
        elif token == ",":
            base, index = open_values[-1]
            open_values[-1] = (base, None if index is None else index + 1)
            path, expects_key = (base, True) if index is None else ((*base, index + 1), False)
        elif token == "=":
            expects_key = False
        elif token != ".":
            path += (_key(token),) if expects_key else ()
            lines.setdefault(path, line)
            if token in "[{":
                open_values.append((path, 0 if token == "[" else None))
                path, expects_key = ((*path, 0), False) if token == "[" else (path, True)
    return lines
