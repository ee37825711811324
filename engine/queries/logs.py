"""Reads and searches a job's output a piece at a time, so that a log's size does not matter."""

import os
import re
from typing import NamedTuple

from engine.api.queries import GetLog, SearchLog
from engine.api.views import LogChunk, LogMatch
from engine.core.flow.flow import Flow
from engine.model.effects import AttemptKey
from engine.model.errors import Misuse, Refusal
from engine.model.status import FAILURES
from engine.model.unit_state import UnitId
from engine.plain_files import open_regular
from engine.store.log_files import LogFiles
from engine.store.reader import Reader

_LARGEST_CHUNK = 4 * 2**20
_SEARCHED_AT_ONCE = 2**20
_LONGEST_SOUGHT = 200
_OVERLAP = 4096  # for a match that lies across two pieces
_COLOUR_CHANGES = rb"(?:\x1b\[[0-9;]{0,60}[mk]){0,8}"  # in lower case, as the searched text is


class _Piece(NamedTuple):
    offset: int
    data: bytes
    whole_size: int


def read(files: LogFiles, reader: Reader, flow: Flow, unit: UnitId, query: GetLog) -> LogChunk:
    unit = job_to_show(flow, unit)
    count = flow.states[unit].attempts.count
    attempt = count if query.attempt is None else query.attempt
    if query.attempt is not None and not 1 <= attempt <= count:
        raise Misuse(f"{flow.target(unit)} has no attempt {attempt}; it has had {count}")
    path = files.path(AttemptKey(flow.generation.id, unit, attempt))
    piece = _read_piece(path, query.offset, min(query.size, _LARGEST_CHUNK))
    chunk = LogChunk(
        target=flow.target(unit) if flow.generation.number else query.target,
        attempt=attempt,
        attempts=count,
        offset=piece.offset,
        data=piece.data,
        size=piece.whole_size,
        growing=flow.has_process(unit) and attempt == count,
        pending=not flow.has_ended(unit),
    )
    if attempt and not chunk.growing:
        ended = reader.attempts(flow.generation.id, range(unit, unit + 1))
        chunk.result = next((record for _, record in ended if record.number == attempt), None)
    return chunk


def _read_piece(path: str, offset: int, size: int) -> _Piece:
    """A negative offset counts from the end."""
    try:
        with open_regular(path) as log:
            whole = os.fstat(log.fileno()).st_size
            offset = min(offset, whole) if offset >= 0 else max(0, whole + offset)
            data = os.pread(log.fileno(), max(0, size), offset)
    except (FileNotFoundError, NotADirectoryError):  # a job that prints nothing has no file
        return _Piece(0, b"", 0)
    except OSError as error:
        raise Refusal(f"cannot read {path}: {error.strerror}") from None
    return _Piece(offset, data, max(whole, offset + len(data)))


def search(files: LogFiles, flow: Flow, unit: UnitId, query: SearchLog) -> LogMatch:
    if not 0 < len(query.text) <= _LONGEST_SOUGHT:
        raise Misuse(f"a search takes 1 to {_LONGEST_SOUGHT} characters")
    offset = max(0, query.offset)
    first = max(0, offset - _SEARCHED_AT_ONCE) if query.backwards else offset
    span = offset - first if query.backwards else _SEARCHED_AT_ONCE
    path = files.path(AttemptKey(flow.generation.id, unit, query.attempt))
    piece = _read_piece(path, first, span + _OVERLAP)
    found = _find(piece.data.lower(), query, span)
    return LogMatch(
        offset=None if found < 0 else piece.offset + found,
        reached=piece.offset if query.backwards else min(piece.whole_size, piece.offset + span),
        size=piece.whole_size,
    )


def _find(data: bytes, query: SearchLog, span: int) -> int:
    """Where the first or the last match begins, within the span; -1 if none does."""
    letters = [letter.encode(errors="replace").lower() for letter in query.text]
    if b"\x1b" not in data:
        sought = b"".join(letters)
        find = data.rfind if query.backwards else data.find
        return find(sought, 0, span + len(sought) - 1)
    # A change of colour within the words must not hide them.
    pattern = re.compile(_COLOUR_CHANGES.join(map(re.escape, letters)))
    starts = (match.start() for match in pattern.finditer(data) if match.start() < span)
    return max(starts, default=-1) if query.backwards else next(starts, -1)


def job_to_show(flow: Flow, unit: UnitId) -> UnitId:
    """For a jobnet, the job that an operator would look at: one that failed, runs, or ran last."""
    if not flow.graph.is_jobnet(unit):
        return unit
    jobs = [job for job in flow.graph.inside(unit) if job in flow.graph.jobs]

    def interest(job: UnitId) -> tuple[bool, bool, float]:
        state = flow.states[job]
        has_failed = state.status in FAILURES or state.visit.suspended
        counts = has_failed and not flow.graph.units[job].recovery
        return counts, flow.has_process(job), state.started or 0.0

    if tried := [job for job in jobs if flow.states[job].attempts.count]:
        return max(tried, key=interest)
    return jobs[0] if jobs else unit
