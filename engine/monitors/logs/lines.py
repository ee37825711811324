"""Cuts a log's bytes into lines, and finds those that match."""

import codecs
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from engine.model.events import LogLines
from engine.model.limits import MAX_LINE_BYTES, MAX_VARIABLE_BYTES
from engine.model.patterns import compile_pattern

_BLOCK_BYTES = 8192
_BYTE_ORDER_MARK = "\ufeff"
# \A, \z and a flag that is switched off mean something else in a block than in one line.
_NEEDS_A_SINGLE_LINE = re.compile(r"\\[Az]|\(\?[a-zA-Z]*-")

PatternGroups = list[list[Any]]


class LineEncoding:
    """The encoding of one file, and the means to find its newlines without decoding it."""

    def __init__(self, encoding: str, head: bytes) -> None:
        name = codecs.lookup(encoding).name.removesuffix("-sig")
        if name in ("utf-16", "utf-32"):  # only the file's first bytes tell the byte order
            is_big_endian = head.startswith(_BYTE_ORDER_MARK.encode(f"{name}-be"))
            name += "-be" if is_big_endian else "-le"
        self.name = name
        self._newline = "\n".encode(name)
        self.width = len(self._newline)

    def after_first_newline(self, data: bytes, start: int, end: int) -> int:
        """The offset behind the first newline in a range, or 0 if it has none."""
        while True:
            found = data.find(self._newline, start, end)
            if found < 0:
                return 0
            if found % self.width == 0:  # or else these are the halves of two other characters
                return found + self.width
            start = found + 1

    def after_last_newline(self, data: bytes, start: int, end: int) -> int:
        while True:
            found = data.rfind(self._newline, start, end)
            if found < 0:
                return 0
            if found % self.width == 0:
                return found + self.width
            end = found + self.width - 1


@dataclass
class Findings:
    """What some lines have held. Only the lines of an event log can be records or strays."""

    found: list[dict[str, str]] = field(default_factory=list)  # what `pass` can name of each match
    has_record: bool = False
    strays: int = 0  # lines that are no records
    doubt: str = ""  # why a record that did not match may yet have been wanted

    def add(self, information: dict[str, str]) -> None:
        """What is too long for a variable stays too long, but is not stored whole."""
        limit = MAX_VARIABLE_BYTES + 1
        self.found.append({name: value[:limit] for name, value in information.items()})


class Matcher(Protocol):
    def search_block(self, block: str, findings: Findings) -> None:
        """Add what some whole lines hold. Newlines part them, and the last has none."""


class Matches(NamedTuple):
    consumed: int  # how many bytes are dealt with
    in_long_line: bool  # they end inside a line that was too long, and was matched on its start
    findings: Findings


def search_lines(
    matcher: Matcher,
    data: bytes,
    encoding: LineEncoding,
    *,
    in_long_line: bool,
    is_final: bool,
    enough: int,
) -> Matches:
    """Match whole lines from the start of the data, until about `enough` have been found.

    With `is_final`, nothing will ever follow the data, so its last line needs no newline.
    """
    start = 0
    end = len(data) - len(data) % encoding.width
    findings = Findings()
    while start < end and len(findings.found) < enough:
        if in_long_line:
            next_line = encoding.after_first_newline(data, start, end)
            in_long_line = not next_line
            start = next_line or end
            continue
        if data.startswith(bytes(encoding.width), start):
            # A writer that does not append leaves a hole in a log that is truncated under it.
            hole = end - start - len(data[start:end].lstrip(b"\0"))
            start += hole - hole % encoding.width
            continue
        limit = min(end, start + MAX_LINE_BYTES)
        block_end = encoding.after_last_newline(data, start, min(end, start + _BLOCK_BYTES))
        if not block_end:
            block_end = encoding.after_first_newline(data, start, limit)
        if not block_end:
            in_long_line = limit - start == MAX_LINE_BYTES
            if not (in_long_line or is_final):
                break
            block_end = limit
        matcher.search_block(_decoded(data[start:block_end], encoding), findings)
        start = block_end
    return Matches(start, in_long_line, findings)


def _decoded(lines: bytes, encoding: LineEncoding) -> str:
    block = lines.decode(encoding.name, "replace")
    block = block.removeprefix(_BYTE_ORDER_MARK).replace("\r\n", "\n").removesuffix("\n")
    return block.replace("\0", "\ufffd")  # no variable can hold a NUL


class LineMatcher:
    """The `match` and `exclude` of one `wait_log`."""

    def __init__(self, source: LogLines) -> None:
        self._match = _compile(source.match)
        self._exclude = _compile(source.exclude)
        # Most blocks hold no match, and one search of a block is far quicker than one of each line.
        first_patterns = [group[0] for group in source.match]
        self._block_patterns = []
        if not any(_NEEDS_A_SINGLE_LINE.search(text) for text in first_patterns):
            self._block_patterns = [compile_pattern(f"(?m){text}") for text in first_patterns]

    def search_block(self, block: str, findings: Findings) -> None:
        if self._block_patterns and "\r" not in block:
            if not any(pattern.search(block) for pattern in self._block_patterns):
                return
        for line in block.split("\n"):
            information = self._search_line(line.rstrip("\r"))
            if information:
                findings.add(information)

    def _search_line(self, line: str) -> dict[str, str] | None:
        texts = [line]
        if "\r" in line:
            texts += line.split("\r")  # a terminal shows each piece as a line
        hits = _first_group_that_matches(self._match, texts)
        if hits is None or _first_group_that_matches(self._exclude, texts) is not None:
            return None
        information = {"line": line}
        for hit in hits:
            groups = hit.groupdict()
            information |= {name: value for name, value in groups.items() if value is not None}
        return information


def _compile(groups: tuple[tuple[str, ...], ...]) -> PatternGroups:
    return [[compile_pattern(text) for text in group] for group in groups]


def _first_group_that_matches(groups: PatternGroups, texts: list[str]) -> list[Any] | None:
    """The matches of all patterns of that group, in one of the texts."""
    for group in groups:
        for text in texts:
            hits = [pattern.search(text) for pattern in group]
            if all(hits):
                return hits
    return None
