"""Finds the lines of one log that a pattern fits, a block at a time.

The pattern is RE2's, which takes time in proportion to the text and to the pattern's size, and
works without Python's interpreter lock. The larger the pattern, the smaller the block, so no block
takes long. Memory is that of one block, however long a line is.

A block ends at the end of a line. A line that is longer than a block is searched in windows that
overlap, so a match in it is found if it is no longer than the overlap.
"""

import os
import re
from itertools import accumulate
from typing import NamedTuple

from engine.api.past_views import LogPosition
from engine.model.errors import Misuse
from engine.model.patterns import compile_for_lines

_LONGEST_PATTERN = 1000
_LARGEST_PROGRAM = 4000  # RE2's instructions
_STEPS_IN_A_BLOCK = 2**24  # at worst, each instruction runs for each byte
_LARGEST_BLOCK = 2**18
_OVERLAP = 2000
_LONGEST_SHOWN = 2000
_SHOWN_BEFORE_MATCH = 200
_LONGEST_CHARACTER = 4
_ELLIPSIS = "…"
_NOT_TEXT = re.compile(rb"\x1b\[[0-9;]{0,60}[mK]|\r(?=\n)")


class Hit(NamedTuple):
    number: int
    offset: int
    text: str


class Searched(NamedTuple):
    hits: list[Hit]
    position: LogPosition | None  # where to go on; None at the end of the log


class LineFinder:
    def __init__(self, pattern: str, literal: bool, ignore_case: bool) -> None:
        if len(pattern) > _LONGEST_PATTERN:
            raise Misuse(f"a pattern may have at most {_LONGEST_PATTERN:,} characters")
        try:
            self._pattern = compile_for_lines(pattern, literal, ignore_case)
        except ValueError as error:
            raise Misuse(str(error)) from None
        size = self._pattern.programsize
        if size > _LARGEST_PROGRAM:
            raise Misuse("the pattern is too large to search with; use smaller counts in {}")
        self._block_size = min(_STEPS_IN_A_BLOCK // size, _LARGEST_BLOCK)

    def search_block(self, log: int, position: LogPosition, most: int) -> Searched:
        """Search on in the log with this descriptor, for at most so many lines."""
        block = os.pread(log, self._block_size, position.offset)
        is_last = len(block) < self._block_size
        if position.is_within_line or not (is_last or b"\n" in block):
            return self._search_long_line(block, position, is_last)
        if not is_last:
            block = block[: block.rindex(b"\n") + 1]
        hits = self._search_lines(block, position, most)
        if len(hits) > most:
            return Searched(hits[:most], LogPosition(hits[most].offset, hits[most].number))
        if is_last:
            return Searched(hits, None)
        following = LogPosition(position.offset + len(block), position.line + block.count(b"\n"))
        return Searched(hits, following)

    def _search_lines(self, block: bytes, position: LogPosition, most: int) -> list[Hit]:
        """Stops at one more than `most`, which tells where to go on."""
        text = _as_text(block)
        hits: list[Hit] = []
        offsets: list[int] = []  # of the lines in the block, less one for each line end
        start = 0
        index = 0  # of the line at `start`
        while start < len(text) and len(hits) <= most:
            match = self._pattern.search(text, start)
            if match is None:
                break
            line_start = text.rfind(b"\n", 0, match.start()) + 1
            if line_start == len(text):  # there is no line after the last line end
                break
            line = _line_at(text, line_start)
            index += text.count(b"\n", start, line_start)
            offsets = offsets or list(accumulate(map(len, block.split(b"\n")), initial=0))
            shown = _excerpt(line, match.start() - line_start)
            hits.append(Hit(position.line + index, position.offset + offsets[index] + index, shown))
            start = line_start + len(line) + 1
            index += 1
        return hits

    def _search_long_line(self, block: bytes, position: LogPosition, is_last: bool) -> Searched:
        window, line_end, _ = block.partition(b"\n")
        goes_on = not line_end and not is_last
        hits = []
        if not position.has_matched:
            hits = self._search_window(window + line_end, position, goes_on)
        if line_end:
            return Searched(hits, LogPosition(position.offset + len(window) + 1, position.line + 1))
        if is_last:
            return Searched(hits, None)
        offset = position.offset + len(window) - _OVERLAP - 2 * _LONGEST_CHARACTER
        has_matched = position.has_matched or bool(hits)
        return Searched(hits, LogPosition(offset, position.line, True, has_matched))

    def _search_window(self, window: bytes, position: LogPosition, goes_on: bool) -> list[Hit]:
        """Its edges are only context, or `^` and `$` would take them for those of the line."""
        text = _as_text(window).removesuffix(b"\n")
        first = _LONGEST_CHARACTER if position.is_within_line else 0
        last = len(text) - _LONGEST_CHARACTER if goes_on else len(text)
        match = self._pattern.search(text, first, last)
        if match is None:
            return []
        shown = _excerpt(text, match.start(), position.is_within_line, goes_on)
        return [Hit(position.line, position.offset + match.start(), shown)]


def _line_at(text: bytes, start: int) -> bytes:
    end = text.find(b"\n", start)
    return text[start:] if end < 0 else text[start:end]


def _as_text(output: bytes) -> bytes:
    """As a reader sees it, with the same lines: valid UTF-8, and without colours."""
    if b"\x1b" in output or b"\r" in output:
        output = _NOT_TEXT.sub(b"", output)
    return output if output.isascii() else output.decode(errors="replace").encode()


def _excerpt(line: bytes, match: int, lacks_start: bool = False, lacks_end: bool = False) -> str:
    start = max(0, match - _SHOWN_BEFORE_MATCH) if len(line) > _LONGEST_SHOWN else 0
    end = start + _LONGEST_SHOWN
    text = line[start:end].decode(errors="ignore")  # the cuts may fall within characters
    if start or lacks_start:
        text = _ELLIPSIS + text
    if end < len(line) or lacks_end:
        text += _ELLIPSIS
    return text
