"""A job's output, a piece at a time, so that no log is large enough to hold up the engine."""

import os
import re
from pathlib import Path

from engine.api import queries as q
from engine.api import views as v
from engine.core.flow import Flow
from engine.core.graph import ROOT
from engine.model.errors import Misuse
from engine.model.status import ENDED, FAILURES
from engine.model.units import Job
from engine.store.database import log_path
from engine.store.reader import Reader

_MAX_CHUNK = 4 * 2**20
_SEARCHED = 2**20  # at one time
_MAX_SOUGHT = 200
_OVERLAP = 4096  # for a match that lies across two pieces
_COLOURS = rb"(?:\x1b\[[0-9;]{0,60}[mK]){0,8}"


def read(state_folder: Path, reader: Reader, flow: Flow, i: int, query: q.GetLog) -> v.LogChunk:
    i = _job_for_log(flow, i)
    state = flow.states[i]
    attempt = state.attempts if query.attempt is None else query.attempt
    if query.attempt is not None and not 1 <= attempt <= state.attempts:
        raise Misuse(f"{flow.target(i)} has no attempt {attempt}; it has had {state.attempts}")
    chunk = v.LogChunk(
        target=flow.target(i) if flow.generation.number else query.target,
        attempt=attempt,
        attempts=state.attempts,
        growing=state.process is not None and attempt == state.attempts,
        pending=state.status not in ENDED,
    )
    if attempt and not chunk.growing:
        ended = reader.attempts(flow.generation.id, i, i)
        chunk.result = next((one for _, one in ended if one.number == attempt), None)
    path = log_path(state_folder, flow.generation.id, i, attempt)
    chunk.offset, chunk.data, chunk.size = _piece(path, query.offset, min(query.size, _MAX_CHUNK))
    return chunk


def _piece(path: str, offset: int, size: int) -> tuple[int, bytes, int]:
    """Where it begins, its bytes, and the size of the whole."""
    try:
        with open(path, "rb") as log:
            whole = os.fstat(log.fileno()).st_size
            offset = min(offset, whole) if offset >= 0 else max(0, whole + offset)
            data = os.pread(log.fileno(), max(0, size), offset)
            return offset, data, max(whole, offset + len(data))
    except FileNotFoundError:  # a job that prints nothing has no file
        return 0, b"", 0


def search(state_folder: Path, flow: Flow, i: int, query: q.SearchLog) -> v.LogMatch:
    if not 0 < len(query.text) <= _MAX_SOUGHT:
        raise Misuse(f"a search takes 1 to {_MAX_SOUGHT} characters")
    offset = max(0, query.offset)
    first = max(0, offset - _SEARCHED) if query.backwards else offset
    span = offset - first if query.backwards else _SEARCHED
    first, data, size = _piece(
        log_path(state_folder, flow.generation.id, i, query.attempt), first, span + _OVERLAP
    )
    data, letters = data.lower(), [letter.encode(errors="replace").lower() for letter in query.text]
    if b"\x1b" in data:  # a change of colour within the words must not hide them
        pattern = re.compile(_COLOURS.lower().join(map(re.escape, letters)))
        starts = (match.start() for match in pattern.finditer(data) if match.start() < span)
        found = max(starts, default=-1) if query.backwards else next(starts, -1)
    else:
        sought = b"".join(letters)
        found = (data.rfind if query.backwards else data.find)(sought, 0, span + len(sought) - 1)
    reached = first if query.backwards else min(size, first + span)
    return v.LogMatch(offset=first + found if found >= 0 else None, reached=reached, size=size)


def _job_for_log(flow: Flow, i: int) -> int:
    """For a jobnet, the job that an operator would look at: one that failed, one that runs, or the last."""
    if i not in flow.graph.children:
        return i
    units, states = flow.graph.units, flow.states
    tried = [
        unit
        for unit in flow.graph.within(i)
        if states[unit].attempts and isinstance(units[unit].kind, Job)
    ]

    def interest(unit: int) -> tuple[bool, bool, float]:
        state = states[unit]
        failed = (state.status in FAILURES or state.suspended) and not units[unit].recovery
        return failed, state.process is not None, state.started or 0.0

    untried = (unit for unit in flow.graph.within(i) if isinstance(units[unit].kind, Job))
    return max(tried, key=interest) if tried else next(untried, i or ROOT)
