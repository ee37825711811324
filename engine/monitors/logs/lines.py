"""A log's bytes as lines, and which of the lines match."""

import codecs
import re
from typing import Any, NamedTuple

from engine.model.events import LogLines
from engine.model.limits import MAX_LINE_BYTES, MAX_VARIABLE_BYTES
from engine.model.patterns import compile_pattern

_BLOCK = 8192  # a block in which no pattern is found needs no look at its lines
_MINDS_TEXT_ENDS = re.compile(r"\\[Az]|\(\?[a-zA-Z]*-")


class Code:
    """How one file spells its text."""

    def __init__(self, encoding: str, head: bytes) -> None:
        name = codecs.lookup(encoding).name.removesuffix("-sig")
        if name in ("utf-16", "utf-32"):  # only the file's first bytes tell the order
            name += "-be" if head.startswith("\ufeff".encode(f"{name}-be")) else "-le"
        self.name, self.newline = name, "\n".encode(name)
        self.width = len(self.newline)

    def after_first(self, data: bytes, start: int, end: int) -> int:
        """The offset behind the first newline in a range; 0 if it has none."""
        while (at := data.find(self.newline, start, end)) > 0 and at % self.width:
            start = at + 1
        return 0 if at < 0 else at + self.width

    def after_last(self, data: bytes, start: int, end: int) -> int:
        while (at := data.rfind(self.newline, start, end)) > 0 and at % self.width:
            end = at + self.width - 1
        return 0 if at < 0 else at + self.width


class Taken(NamedTuple):
    length: int  # of the bytes that are dealt with
    in_long_line: bool  # they end inside a line that was matched on its start
    matches: list[dict[str, str]]


class Sieve:
    def __init__(self, source: LogLines) -> None:
        self._match, self._exclude = (
            [[compile_pattern(text) for text in group] for group in groups]
            for groups in (source.match, source.exclude)
        )
        firsts = [group[0] for group in source.match]
        usable = not any(map(_MINDS_TEXT_ENDS.search, firsts))
        self._in_block = [compile_pattern(f"(?m){text}") for text in firsts] if usable else None

    def take(self, data: bytes, code: Code, in_long_line: bool, is_all: bool, enough: int) -> Taken:
        """Whole lines from the start of the data. With `is_all`, no more will follow them."""
        at, end, matches = 0, len(data) - len(data) % code.width, list[dict[str, str]]()
        while at < end and len(matches) < enough:
            if in_long_line:
                behind = code.after_first(data, at, end)
                at, in_long_line = behind or end, not behind
                continue
            if data.startswith(bytes(code.width), at):
                # A writer that does not append leaves a hole in a log that is truncated under it.
                at += (end - at - len(data[at:end].lstrip(b"\0"))) // code.width * code.width
                continue
            limit = min(end, at + MAX_LINE_BYTES)
            behind = code.after_last(data, at, min(end, at + _BLOCK)) or code.after_first(
                data, at, limit
            )
            if not behind:
                in_long_line = limit - at == MAX_LINE_BYTES
                if not (in_long_line or is_all):
                    break
                behind = limit
            matches += self._matches(data[at:behind].decode(code.name, "replace"))
            at = behind
        return Taken(at, in_long_line, matches)

    def _matches(self, block: str) -> list[dict[str, str]]:
        block = (
            block.removeprefix("\ufeff")
            .replace("\r\n", "\n")
            .removesuffix("\n")
            .replace("\0", "\ufffd")
        )
        if (
            self._in_block
            and "\r" not in block
            and not any(pattern.search(block) for pattern in self._in_block)
        ):
            return []
        return [
            found for line in block.split("\n") if (found := self._information(line.rstrip("\r")))
        ]

    def _information(self, line: str) -> dict[str, str] | None:
        texts = (
            [line, *line.split("\r")] if "\r" in line else [line]
        )  # a terminal shows each piece as a line
        if (hits := _hits(self._match, texts)) is None or _hits(self._exclude, texts) is not None:
            return None
        named = {
            name: value
            for hit in hits
            for name, value in hit.groupdict().items()
            if value is not None
        }
        # What is too long for a variable stays too long, but is not stored whole.
        return {
            name: value[: MAX_VARIABLE_BYTES + 1]
            for name, value in ({"line": line} | named).items()
        }


def _hits(groups: list[list[Any]], texts: list[str]) -> list[Any] | None:
    for group in groups:
        for text in texts:
            if all(hits := [pattern.search(text) for pattern in group]):
                return hits
    return None
