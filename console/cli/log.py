"""`jobnet log`, which prints a job's output and can follow it through its retries."""

import codecs
import sys
import time
from collections.abc import Iterable, Iterator

import click

from console.cli import options, output
from console.connection import Asker
from engine.api.queries import GetLog
from engine.api.views import LogChunk
from engine.model.text import with_colours_only

_POLL_INTERVAL = 0.1


@options.command()
@options.target
@click.option(
    "-f", "--follow", is_flag=True, help="Keep printing until the job has ended, retries included."
)
@click.option("--attempt", type=click.IntRange(1), help="This attempt, not the latest.")
@options.as_json
def log(target: str, follow: bool, attempt: int | None, as_json: bool) -> None:
    """Print a job's output. For a jobnet: its failed, running or last job.

    A pipe gets it byte for byte. A terminal gets its colours, and no other control sequence.
    """
    client = options.client()
    asker = Asker(client)
    first = asker.ask(GetLog(target, attempt))
    if follow and first.pending:
        output.warn_if_unserved(client)
    chunks = _chunks(asker, first, follow=follow, with_retries=attempt is None)
    if as_json:
        _print_as_json(list(chunks))
    else:
        _print_as_they_come(chunks)


def _chunks(asker: Asker, chunk: LogChunk, follow: bool, with_retries: bool) -> Iterator[LogChunk]:
    """Yield `chunk` and the rest of its log. With `follow`, wait for more while more can come."""
    end = 0
    while True:
        yield chunk
        if chunk.data:  # after a take-over, the engine may have none of it for a while
            end = chunk.offset + len(chunk.data)
        has_later_attempt = with_retries and chunk.attempt < chunk.attempts
        may_be_retried = with_retries and chunk.pending
        if end < chunk.size:
            chunk = _read(asker, chunk.target, chunk.attempt, end)
        elif not follow:
            return
        elif has_later_attempt and not chunk.growing:
            end = 0
            chunk = _read(asker, chunk.target, chunk.attempt + 1, end)
        elif chunk.growing or may_be_retried:
            asker.forget()  # an engine may have started since
            time.sleep(_POLL_INTERVAL)
            chunk = _read(asker, chunk.target, chunk.attempt, end)
        else:
            return


def _read(asker: Asker, target: str, attempt: int, offset: int) -> LogChunk:
    """Read on. An `attempt` of 0 means that the job had not started when it was last asked."""
    if attempt:
        return asker.ask(GetLog(target, attempt, offset))
    empty = asker.ask(GetLog(target, size=0))
    if not empty.attempts:
        return empty
    return asker.ask(GetLog(target, attempt=1))


def _print_as_json(chunks: list[LogChunk]) -> None:
    last = chunks[-1]
    text = b"".join(chunk.data for chunk in chunks).decode(errors="replace")
    output.print_json({"target": last.target, "attempt": last.attempt, "output": text})


def _print_as_they_come(chunks: Iterable[LogChunk]) -> None:
    is_terminal = sys.stdout.isatty()
    # A chunk may end in the middle of a character.
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    for chunk in chunks:
        data = chunk.data
        if is_terminal:
            data = with_colours_only(decoder.decode(data)).encode()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
