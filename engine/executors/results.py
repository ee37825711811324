"""Turns a keeper's result into an `Exit`, with the variables that the job passes on.

A value arrives whole, or the job fails: what is refused here becomes the exit's `unmet`.
"""

import os
from collections.abc import Awaitable, Callable
from functools import partial

import msgspec
from msgspec.structs import replace

from engine.executors.agent import transcript
from engine.executors.agent.masking import Masker, secret_parts
from engine.executors.agent.request import Request, Result
from engine.executors.capture import Captured, Printed, capture
from engine.executors.interface import Attempt
from engine.model.effects import Exit
from engine.model.status import Status
from engine.model.variables import OutputRules, UnusableValue, check_passed_value, parse_output
from engine.shortages import is_shortage

TranscriptReader = Callable[[int, int], Awaitable[bytes]]

_SHORTEST_SECRET = 4  # a shorter one would be found by chance in all kinds of values


def plain_exit(result: Result) -> Exit:
    """The exit that a result gives by itself, with no variables."""
    return msgspec.convert(result, Exit)


async def exit_of(
    attempt: Attempt, request: Request, result: Result, read_transcript: TranscriptReader
) -> Exit:
    """`read_transcript` takes two offsets. A shortage, or a link that it loses, is raised."""
    job = attempt.job
    exit = plain_exit(result)
    if "output" in result or "output_fault" in result:
        exit = _with_output(exit, attempt, request, result)
    if job.capture and exit.code is not None:
        captured = await _capture(attempt, request, result, read_transcript)
        exit = _with_captured(exit, request, captured)
    return exit


async def read_local(path: str, capacity: int, start: int, end: int) -> bytes:
    """A `TranscriptReader` for a file on this machine, once it is given the first two arguments."""
    return transcript.read(path, capacity, start, end)


def _with_output(exit: Exit, attempt: Attempt, request: Request, result: Result) -> Exit:
    job = attempt.job
    rules = OutputRules(
        secrets=_telling_secrets(request),
        sets=job.sets,
        is_other_user=bool(job.user),
        allows_any=job.any_output,
        lists=attempt.lists,
    )
    writes, fault = parse_output(result.get("output", ""), rules)
    fault = result.get("output_fault", fault)
    if not fault:
        return replace(exit, writes=writes)

    # A job that failed anyway may just have been cut short as it wrote, and keeps its retries.
    was_stopped = exit.killed or exit.timed_out or bool(exit.runaway or exit.error or exit.signal)
    ended_well = exit.code is not None and job.status_by(exit.code) is not Status.FAILED
    ended_well = ended_well and not was_stopped
    bad_output = ended_well and not job.any_output
    return replace(exit, writes=writes, unmet=exit.unmet or fault, bad_output=bad_output)


async def _capture(
    attempt: Attempt, request: Request, result: Result, read_transcript: TranscriptReader
) -> Captured:
    if result.get("transcript_fault"):
        return Captured({}, f"the output could not be kept: {result['transcript_fault']}")
    try:
        if "transcript_size" in result:
            end = result["transcript_size"]
            printed = Printed(max(0, end - request.transcript_capacity), end, read_transcript)
        else:
            printed = _log_as_printed(attempt.log)
        return await capture(attempt, printed, Masker(request.secrets))
    except OSError as error:
        if is_shortage(error):
            raise
        return Captured({}, f"the output cannot be read: {error.strerror or error}")


def _log_as_printed(log: str) -> Printed:
    """A job that release 0.1.0 started has no transcript. Its log is all that there is."""
    size = os.path.getsize(log) if os.path.exists(log) else 0
    return Printed(0, size, partial(read_local, log, size))


def _with_captured(exit: Exit, request: Request, captured: Captured) -> Exit:
    writes = dict(exit.writes)
    fault = captured.fault
    for name, value in captured.values.items():
        try:
            check_passed_value(name, value, _telling_secrets(request))
        except UnusableValue as error:
            fault = fault or f"{name}: {error}"
        else:
            writes[name] = value
    if fault and not exit.unmet:
        return replace(exit, writes=writes, unmet=f"capture: {fault}")
    return replace(exit, writes=writes)


def _telling_secrets(request: Request) -> list[str]:
    return [part for part in secret_parts(request.secrets) if len(part) >= _SHORTEST_SECRET]
