"""Lays the report out as one HTML file, which needs no script and loads nothing.

Jinja escapes every value, and the page's own policy forbids a browser to run or fetch anything.
"""

from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from console.cli.report.lanes import Axis, Lane, Stroke
from console.cli.report.summary import Summary
from engine.model.durations import format_duration
from engine.model.text import printable
from engine.schedules.clock import local

_TEMPLATE = Path(__file__).with_name("page.html")
_MOST_LANES = 80
_MOST_ENTRIES = 200
_MOST_TICKS = 8
_THINNEST = 0.4  # per cent of the axis


class _Box(NamedTuple):
    """A stroke, in per cent of the axis."""

    left: float
    width: float
    tone: str
    title: str


def render(summary: Summary) -> str:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_without_control_characters,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["duration"] = format_duration
    environment.filters["count"] = "{:,}".format
    return environment.from_string(_TEMPLATE.read_text(encoding="utf-8")).render(
        summary=summary,
        timeline=summary.lanes.timeline(summary.span.timezone, _MOST_LANES),
        boxes=_boxes,
        time_of=lambda instant: f"{local(instant, summary.span.timezone):%Y-%m-%d %H:%M}",
        most_entries=_MOST_ENTRIES,
        most_ticks=_MOST_TICKS,
    )


def _without_control_characters(value: Any) -> Any:
    """Escaping leaves in what reverses the direction of writing, and bytes that are no UTF-8."""
    return printable(value) if isinstance(value, str) else value


def _boxes(lane: Lane, axis: Axis) -> list[_Box]:
    boxes = []
    for stroke in lane.in_drawing_order():
        left = min(100 * axis.share(stroke.start), 100 - _THINNEST)
        width = max(100 * axis.share(stroke.end) - left, _THINNEST)
        boxes.append(_Box(round(left, 2), round(width, 2), stroke.tone.word, _title(stroke, axis)))
    return boxes


def _title(stroke: Stroke, axis: Axis) -> str:
    """What a pointer shows."""
    bar = stroke.bar
    if bar is None:
        return f"{stroke.runs:,} runs"
    title = f"{bar.target()} {bar.status}, from {local(bar.started, axis.timezone):%m-%d %H:%M}"
    if bar.took is not None:
        title += f", {format_duration(bar.took)}"
    return title
