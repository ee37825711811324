"""Views as text for people, and as the JSON that scripts rely on."""

import json
import os
import sys
import time
from collections.abc import Sequence
from typing import Any

import click

from console import wording
from engine.api.views import GenerationView, PlanRow, UnitView
from engine.model.status import Status
from engine.model.text import printable
from engine.schedules.clock import iso, local

Cell = str | Status
_SYMBOLS = {wording.status_label(status, False)[0] for status in Status}


def print_json(value: Any) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False)
    # What is no text, or what a terminal would obey, stays escaped.
    click.echo(text if text.replace("\n", "").isprintable() else json.dumps(value, indent=2))


def iso_or_none(instant: float | None, timezone: str) -> str | None:
    return None if instant is None else iso(instant, timezone)


def generation_json(view: GenerationView, with_units: bool = True) -> dict[str, Any]:
    zone = view.timezone
    fields: dict[str, Any] = {
        "jobnet": view.jobnet,
        "generation": view.generation or None,
        "status": view.status,
        "reason": "; ".join(filter(None, [view.reason, view.remark])) or None,
        "date": view.date.isoformat(),
        "nominal_date": view.nominal_date.isoformat(),
        "scheduled": iso_or_none(view.scheduled, zone),
        "started": iso_or_none(view.started, zone),
        "ended": iso_or_none(view.ended, zone),
        "end_state": view.end_state,
        "late": view.late,
        "at_risk": view.at_risk,
        "forecast": iso_or_none(view.forecast, zone),
        "held": view.held,
        "origin": view.origin,
        "by": view.by or None,
        "count": view.count,
        "params": view.params,
        "set_id": view.set_id or None,
        "set_tag": view.set_tag,
    }
    if with_units:
        fields["units"] = {unit.path: _unit_json(unit, zone) for unit in view.units}
    return fields


def _unit_json(unit: UnitView, zone: str) -> dict[str, Any]:
    return {
        "kind": unit.kind,
        "status": unit.status,
        "reason": unit.reason or None,
        "code": unit.code,
        "attempts": unit.attempts,
        "started": iso_or_none(unit.started, zone),
        "ended": iso_or_none(unit.ended, zone),
        "verdict": unit.verdict,
        "end_state": unit.end_state,
        "host": unit.host or None,
        "held": unit.held,
        "late": unit.late,
    }


def is_ascii() -> bool:
    context = click.get_current_context(silent=True)
    return (
        bool(context and context.meta.get("ascii"))
        or "utf" not in (sys.stdout.encoding or "").lower()
    )


def coloured(status: Status, text: str) -> str:
    return (
        text if os.environ.get("NO_COLOR") else click.style(text, fg=wording.LOOKS[status].colour)
    )


def say(text: str, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def _width(text: str) -> int:
    if text[1:].isascii() and (text.isascii() or text[0] in _SYMBOLS):  # rich is slow to import
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def print_table(rows: Sequence[Sequence[Cell]], heads: Sequence[str] = ()) -> None:
    """Never cut: a reason is worth a wrapped line."""
    ascii_only, rows = is_ascii(), [heads, *rows] if heads else rows
    texts = [
        [
            wording.status_label(cell, ascii_only) if isinstance(cell, Status) else printable(cell)
            for cell in row
        ]
        for row in rows
    ]
    widths = [max(map(_width, column)) for column in zip(*texts, strict=True)]
    lines = []
    for row, cells in zip(rows, texts, strict=True):
        padded = (
            text + " " * (width - _width(text)) for text, width in zip(cells, widths, strict=True)
        )
        shown = (
            coloured(cell, text) if isinstance(cell, Status) else text
            for cell, text in zip(row, padded, strict=True)
        )
        lines.append("  ".join(shown).rstrip())
    click.echo("\n".join(lines))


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


def print_generation(view: GenerationView) -> None:
    now, zone = time.time(), view.timezone
    head = (f"{view.target()} {view.date}", view.status, wording.time_of(view.started, now, zone))
    rows: list[Sequence[Cell]] = [
        (*head, wording.took(view.started, view.ended, now), wording.generation_remark(view, now))
    ]
    rows += (
        (
            "  " * (unit.path.count("/") + 1) + unit.path.rpartition("/")[2],
            unit.status,
            wording.time_of(unit.started, now, zone),
            wording.took(unit.started, unit.ended, now),
            wording.unit_remark(unit),
        )
        for unit in view.units
    )
    print_table(rows, ("NAME", "STATUS", "START", "TOOK", "WHY"))


def plan_json(row: PlanRow) -> dict[str, Any]:
    return {
        "jobnet": row.jobnet,
        "time": iso(row.time, row.timezone),
        "date": row.date.isoformat(),
        "nominal_date": row.nominal_date.isoformat(),
        "params": row.params,
        "moved": row.moved or None,
        "change": row.change or None,
    }


def print_plan(rows: Sequence[PlanRow]) -> None:
    print_table(
        [
            (
                f"{local(row.time, row.timezone):%a %Y-%m-%d %H:%M:%S %Z}".replace(":00 ", " "),
                row.jobnet,
                str(row.date),
                "; ".join(
                    filter(
                        None, [row.change, row.moved, *(f"{k}={v}" for k, v in row.params.items())]
                    )
                ),
            )
            for row in rows
        ],
        ("TIME", "JOBNET", "DATE", "NOTE"),
    )
