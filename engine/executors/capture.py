"""`capture`: takes variables from what a job has printed.

A variable is the first group of its pattern's last match. So the output is searched from its end,
in windows, and the search stops once every pattern has been found. For most jobs only the last
window is ever read, however much they printed and wherever they ran.

A window's edges could cut a match, and turn `total=1471100` into `total=14`. So a match counts
only if it keeps clear of an edge that is not the output's own, and the windows overlap by enough
for any match of up to a megabyte to be whole in one of them.
"""

import os
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

import trio

from engine.executors.agent.masking import Masker
from engine.executors.interface import Attempt
from engine.executors.shortage import patiently
from engine.model.patterns import compile_pattern

_FIRST_STEP = 2**17  # small, since every match in a window costs time, and only the last counts
_STEP = 2**20
_OVERLAP = 2**20 + 2**17
_MARGIN = 2**14  # in characters, after a window's start
_AFTER_KILL = 1.0  # the seconds for which the search goes on, since the job ended by itself

_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


class Printed(NamedTuple):
    """A job's output. Its bytes from `start` to `end` are at hand; any before have been dropped."""

    start: int
    end: int
    read: Callable[[int, int], Awaitable[bytes]]  # takes two such offsets


class Captured(NamedTuple):
    values: dict[str, str]
    fault: str  # why some are missing


async def capture(attempt: Attempt, printed: Printed, masker: Masker) -> Captured:
    """Search for each of the job's patterns. The `masker` puts the secrets back into the text."""
    wanted = dict(attempt.job.capture)
    values: dict[str, str] = {}
    window = b""
    start = printed.end
    step = _FIRST_STEP
    give_up = None
    while True:
        end = start
        start = max(printed.start, end - step)
        window = await printed.read(start, end) + window[:_OVERLAP]
        edges = _Edges(is_first=start == 0, is_last=start + len(window) == printed.end)
        text = masker.without_placeholders(window)
        values |= await patiently(attempt.report, _search, text, edges, wanted)
        wanted = {name: pattern for name, pattern in wanted.items() if name not in values}
        if not wanted:
            return Captured(values, "")
        if start == printed.start:
            return Captured(values, _no_match(wanted, printed))
        if attempt.killed.is_set():
            give_up = give_up or trio.current_time() + _AFTER_KILL
            if trio.current_time() > give_up:
                return Captured(values, "a kill stopped the search")
        step = _STEP


class _Edges(NamedTuple):
    """Whether a window begins where the output begins, and ends where that ends."""

    is_first: bool
    is_last: bool


def _search(window: bytes, edges: _Edges, patterns: Mapping[str, str]) -> dict[str, str]:
    if not edges.is_first:  # begin with a whole line, if one begins soon
        window = window[window.find(b"\n", 0, _MARGIN) + 1 :]
    text = os.fsdecode(window).replace("\r\n", "\n")

    # RE2 takes only valid text. One stand-in for each other byte keeps all positions the same, so
    # that the value can be cut from the true text, as $JOBNET_OUTPUT would have passed it.
    searchable = _UNDECODED_BYTE.sub("\ufffd", text)
    values = {}
    for name, pattern in patterns.items():
        group = _last_group(pattern, searchable, edges)
        if group is not None:
            values[name] = text[group]
    return values


def _last_group(pattern: str, text: str, edges: _Edges) -> slice | None:
    last = None
    for match in compile_pattern(f"(?m){pattern}").finditer(text):
        start, end = match.span()
        may_be_cut_off = end == len(text) and not edges.is_last
        is_past_last_line = start == len(text)
        if not may_be_cut_off and not is_past_last_line:
            last = match
    if last is None or (last.start() < _MARGIN and not edges.is_first):
        return None
    start, end = last.span(1)  # both are -1 if the group took no part, which gives an empty value
    return slice(start, end)


def _no_match(wanted: Mapping[str, str], printed: Printed) -> str:
    name, pattern = next(iter(wanted.items()))
    searched = "the output"
    if printed.start:
        searched = f"the last {(printed.end - printed.start) // 2**20} MB of the output"
    return f"nothing in {searched} matches {pattern} for {name}"
