"""Commands that only look. They also work with no engine running."""

import codecs
import sys
import time
from contextlib import suppress

import click
import msgspec

from console import wording
from console.cli import options, output
from console.cli.options import command
from console.cli.waiting import wait_for
from console.connection import ask, desk_with_files
from engine.api import queries as q
from engine.api.client import Client, NoEngine
from engine.api.views import Board, GenerationView, JobnetView, LogChunk
from engine.model.errors import BadDefinition, Refusal
from engine.model.status import ENDED, Status
from engine.model.text import with_colours_only
from engine.schedules.clock import iso, local

_PAGE = 1000
_decode = codecs.getincrementaldecoder("utf-8")("replace").decode


@command()
@options.optional_name
@options.as_json
def status(name: str, as_json: bool) -> None:
    """Show all jobnets, or the units of NAME[@GENERATION]."""
    client = options.client()
    if name:
        try:
            view = ask(client, q.GetGeneration(name, foresight=True))
        except Refusal:
            if as_json or not (rows := [one for one in _board(client).jobnets if one.name == name]):
                raise
            _print_jobnets(rows)  # it has not run yet
        else:
            output.print_json(output.generation_json(view)) if as_json else output.print_generation(
                view
            )
            _say_if_stale(client, view.status not in ENDED)
        return
    board = _board(client)
    if as_json:
        engine = (
            {"pid": board.pid, "frozen": bool(board.frozen), "trouble": board.trouble}
            if board.pid
            else None
        )
        output.print_json(
            {
                "engine": engine,
                "frozen": bool(board.frozen),
                "jobnets": list(map(_json, board.jobnets)),
            }
        )
        return
    output.say(
        f"{board.folder}: "
        + (f"served by pid {board.pid}" if board.pid else "no engine is serving")
    )
    for line in (
        *([f"FROZEN by {board.frozen}: no job starts"] if board.frozen else []),
        *board.trouble,
    ):
        output.say(line)
    _print_jobnets(board.jobnets) if board.jobnets else output.say(
        "There are no jobnets: add NAME.toml there."
    )


def _say_if_stale(client: Client, is_under_way: bool) -> None:
    if is_under_way and not client.is_served():
        output.say(
            "jobnet: no engine is serving, so this is as the last one left it; the next takes it up",
            err=True,
        )


def _board(client: Client) -> Board:
    with suppress(NoEngine):
        return client.ask(q.GetBoard())
    with suppress(BadDefinition):  # the folder cannot be read
        return desk_with_files(client.folders)[0].ask(q.GetBoard())
    return ask(client, q.GetBoard())


def _json(view: JobnetView) -> dict[str, object]:
    return {
        "name": view.name,
        "next": output.iso_or_none(view.next, view.timezone),
        "paused": view.paused,
        "error": view.error or ("its file is missing" if view.missing else None),
        "missing": view.missing,
        "monitoring": view.monitor is not None,
        "problems": view.problems,
        "latest": view.latest and output.generation_json(view.latest, with_units=False),
    }


def _print_jobnets(views: list[JobnetView]) -> None:
    now, rows = time.time(), []
    for view in views:
        latest, state = view.latest, view.latest or view.monitor
        remarks = (
            view.error.partition("\n")[0] or ("its file is missing" if view.missing else ""),
            view.note,
            wording.generation_remark(latest, now) if latest else "",
            f"monitors {view.monitor.reason}" if view.monitor else "",
            f"{view.queued} queued" if view.queued else "",
        )
        rows.append(
            (
                view.name + (f"@{latest.generation}" if latest else ""),
                state.status if state else Status.WAITING if view.next else "",
                wording.time_of(latest.started if latest else None, now, view.timezone),
                wording.took(latest.started, latest.ended, now) if latest else "",
                wording.time_of(view.next, now, view.timezone),
                "; ".join(filter(None, remarks)),
            )
        )
    output.print_table(rows, ("NAME", "STATUS", "START", "TOOK", "NEXT", "WHY"))


def _print_list(views: list[GenerationView], as_json: bool, if_empty: str) -> None:
    if as_json:
        output.print_json([output.generation_json(view, with_units=False) for view in views])
    else:
        output.print_generations(views) if views else output.say(if_empty)


@command()
@options.optional_name
@click.option(
    "--since",
    default="",
    metavar="TIME",
    help='From this time on, or so long ago: "2027-01-04", "12h".',
)
@click.option(
    "--set-id",
    "--set",
    "set_id",
    type=click.IntRange(1, 2**62),
    help="Only the members of this job set.",
)
@options.as_json
def history(name: str, since: str, set_id: int | None, as_json: bool) -> None:
    """List generations, oldest first."""
    client, query = options.client(), q.GetHistory(name, _PAGE, since=since, set_id=set_id)
    views = page = ask(client, query)
    while len(page) == _PAGE:
        page = ask(
            client,
            msgspec.structs.replace(query, before=page[-1].generation if name else page[-1].id),
        )
        views = views + page
    _print_list(views[::-1], as_json, "There are no generations.")


@command()
@options.as_json
def problems(as_json: bool) -> None:
    """List what went wrong and has been neither mended nor acknowledged."""
    _print_list(ask(options.client(), q.GetProblems()), as_json, "There are no problems.")


@command()
@options.target
@options.as_json
def why(target: str, as_json: bool) -> None:
    """Follow a status to its root causes, and say what would help."""
    answer = ask(client := options.client(), q.GetWhy(target))
    _say_if_stale(client, answer.causes[0].status not in ENDED)
    if as_json:
        causes = [{"depth": 0, **msgspec.to_builtins(cause)} for cause in answer.causes]
        advice = [{"command": line, "effect": effect} for line, effect in answer.advice]
        output.print_json({**causes[0], "causes": causes[1:], "advice": advice})
        return
    output.print_table(
        [("  " * cause.depth + cause.target, cause.status, cause.reason) for cause in answer.causes]
    )
    if answer.advice:
        click.echo()
        output.print_table([(line, f"# {effect}") for line, effect in answer.advice])


@command()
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
    client, kept = options.client(), bytearray()
    chunk = ask(client, q.GetLog(target, attempt))
    _say_if_stale(client, follow and chunk.pending)
    while True:
        kept.extend(chunk.data) if as_json else _write(chunk.data)
        number, offset = chunk.attempt, chunk.offset + len(chunk.data)
        if offset >= chunk.size:
            more_attempts = attempt is None and (chunk.pending or number < chunk.attempts)
            if not follow or not (chunk.growing or more_attempts):
                break
            if not chunk.growing and number < chunk.attempts:
                number, offset = number + 1, 0
            else:
                time.sleep(0.1)
        chunk = _next_chunk(client, chunk, number, offset)
    if as_json:
        output.print_json(
            {
                "target": chunk.target,
                "attempt": chunk.attempt,
                "output": kept.decode(errors="replace"),
            }
        )


def _next_chunk(client: Client, last: LogChunk, attempt: int, offset: int) -> LogChunk:
    if attempt:
        return ask(client, q.GetLog(last.target, attempt, offset))
    chunk = ask(client, q.GetLog(last.target, size=0))  # it has not begun yet
    return ask(client, q.GetLog(last.target, 1)) if chunk.attempts else chunk


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(
        with_colours_only(_decode(data)).encode() if sys.stdout.isatty() else data
    )
    sys.stdout.buffer.flush()


@command()
@options.optional_name
@options.as_json
def audit(name: str, as_json: bool) -> None:
    """List who did what, oldest first."""
    records = [row.record for row in ask(options.client(), q.GetAudit(name, count=-1))]
    if as_json:
        output.print_json(
            [msgspec.to_builtins(record) | {"time": iso(record.time, "")} for record in records]
        )
    else:
        rows = [
            (f"{local(r.time, ''):%Y-%m-%d %H:%M:%S}", r.user, r.action, r.target, r.detail, r.note)
            for r in records
        ]
        output.print_table(rows, ("TIME", "USER", "ACTION", "TARGET", "DETAIL", "NOTE"))


@command()
@options.target
@click.option("--timeout", type=options.DURATION, help="Give up after so long, with exit code 3.")
@options.action
def wait(target: str, timeout: float | None, as_json: bool, note: str) -> None:
    """Wait for a generation or a unit to end; exit 0 if it ended well."""
    wait_for(options.client(), target, timeout, as_json)
