"""Prints lines, tables and JSON, and the tables that several commands share.

Names and reasons are users' text, so everything passes through `printable` on its way out.
"""

import json
import os
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any

import click

from console import wording
from console.cli import options
from engine.api.client import Client
from engine.api.views import Advice, GenerationView, PlanRow
from engine.model.state import Note
from engine.model.status import Status
from engine.model.text import printable
from engine.schedules.clock import local

Cell = str | Status
Row = Sequence[Cell]

_STATUS_LABELS = {wording.status_label(status) for status in Status}


def say(text: str, err: bool = False, bold: bool = False) -> None:
    """Print one line, to standard error if `err`."""
    line = printable(text)
    if bold:
        line = click.style(line, bold=True)
    click.echo(line, err=err)


def suggest(sentence: str, err: bool = False) -> None:
    """Print a line that names a command in backticks, so that it reaches the same estate."""
    say(options.addressed(sentence), err=err)


def print_json(value: Any) -> None:
    click.echo(_json_text(value))


def print_json_list(values: Iterable[Any]) -> None:
    """Print a list while its values still come, so that it need not fit in memory."""
    opening = "[\n"
    separator = opening
    for value in values:
        click.echo(separator + "  " + _json_text(value).replace("\n", "\n  "), nl=False)
        separator = ",\n"
    click.echo("[]" if separator is opening else "\n]")


def _json_text(value: Any) -> str:
    """JSON that people can read too, unless it holds something that needs an escape."""
    text = json.dumps(value, indent=2, ensure_ascii=False)
    if not _writes_unicode() or not text.replace("\n", "").isprintable():
        text = json.dumps(value, indent=2)
    return text


def is_ascii() -> bool:
    """Whether to draw with ASCII alone, because the user asks so or the locale has no more."""
    return options.wants_ascii() or not _writes_unicode()


def _writes_unicode() -> bool:
    return "utf" in (sys.stdout.encoding or "").lower()


def coloured(status: Status, text: str) -> str:
    """Give the text its status's colour. click takes colours out again for a pipe."""
    if os.environ.get("NO_COLOR"):
        return text
    return click.style(text, fg=wording.LOOKS[status].colour)


def print_table(rows: Sequence[Row], heads: Sequence[str] = ()) -> None:
    """Print aligned columns. Nothing is cut, since a reason is worth a wrapped line."""
    if heads:
        rows = [heads, *rows]
    ascii_only = is_ascii()
    texts = [[_cell_text(cell, ascii_only) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*texts, strict=True)]
    lines = []
    for row, row_texts in zip(rows, texts, strict=True):
        lines.append("  ".join(map(_padded, row, row_texts, widths)).rstrip())
    click.echo("\n".join(lines))


def _cell_text(cell: Cell, ascii_only: bool) -> str:
    if isinstance(cell, Status):
        return wording.status_label(cell, ascii_only)
    return printable(cell)


def _padded(cell: Cell, text: str, width: int) -> str:
    padded = text + " " * (width - _width(text))
    if isinstance(cell, Status):
        return coloured(cell, padded)
    return padded


def _width(text: str) -> int:
    """Count the terminal's columns. Most tables need no rich, which is slow to import."""
    if text.isascii() or text in _STATUS_LABELS:
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def print_advice(advice: Sequence[Advice], indent: str = "") -> None:
    """Print commands with their effects as comments, so that a whole line can be pasted."""
    if advice:
        print_table([(indent + command, f"# {effect}") for command, effect in advice])


def print_owner(owner: str, runbook: str, of: str = "") -> None:
    """Print whom to call and what to read, as far as the definition says."""
    suffix = f" of {of}" if of else ""
    if owner:
        say(f"Owner{suffix}: {owner}")
    if runbook:
        say(f"Runbook{suffix}: {runbook}")


def print_notes(notes: Iterable[Note], timezone: str, indent: str = "") -> None:
    now = time.time()
    for note in sorted(notes, key=lambda note: note.time):
        say(indent + wording.note_line(note, now, timezone))


def print_generations(views: Sequence[GenerationView]) -> None:
    now = time.time()
    rows = [
        (
            view.target(),
            view.status,
            str(view.date),
            wording.time_of(view.started or view.scheduled, now, view.timezone),
            wording.took(view.started, view.ended, now),
            wording.generation_remark(view, now),
        )
        for view in views
    ]
    print_table(rows, ("GENERATION", "STATUS", "DATE", "START", "TOOK", "WHY"))


def print_plan(rows: Sequence[PlanRow]) -> None:
    print_table(
        [(_planned_time(row), row.jobnet, str(row.date), _plan_note(row)) for row in rows],
        ("TIME", "JOBNET", "DATE", "NOTE"),
    )


def _planned_time(row: PlanRow) -> str:
    moment = local(row.time, row.timezone)
    if moment.second:
        return f"{moment:%a %Y-%m-%d %H:%M:%S %Z}"
    return f"{moment:%a %Y-%m-%d %H:%M %Z}"


def _plan_note(row: PlanRow) -> str:
    notes = [text for text in (wording.fold_remark(row), row.change, row.moved) if text]
    notes += [f"{name}={value}" for name, value in row.params.items()]
    return "; ".join(notes)


def warn_if_unserved(client: Client) -> None:
    """Warn that something which is shown as under way was read from the stored state."""
    if not client.is_served():
        say(
            "jobnet: no engine is serving, so this is as the last one left it; "
            "the next takes it up",
            err=True,
        )
