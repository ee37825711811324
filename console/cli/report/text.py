"""Lays the report out for a terminal, or for the body of a mail."""

import math
import shutil

import click

from console.cli import output
from console.cli.report.lanes import Axis, Lane, Timeline, Tone
from console.cli.report.summary import Section, Summary
from engine.model.durations import format_duration

_MOST_LANES = 40
_MOST_ENTRIES = 40
_NARROWEST_LANE = 24
_WIDEST_LANE = 96
_OTHER_COLUMNS = 28  # beside the name and the lane
_COLUMNS_FOR_A_TICK = 10
_SYMBOLS = dict(zip(Tone, "█»!L▒✗", strict=True))
_ASCII_SYMBOLS = dict(zip(Tone, "=>!Lmx", strict=True))


def print_report(summary: Summary) -> None:
    output.say(f"{summary.subject}: {summary.period()}", bold=True)
    output.say(summary.headline())
    if remark := summary.remark():
        output.say(remark)
    if timeline := summary.lanes.timeline(summary.span.timezone, _MOST_LANES):
        click.echo()
        _print_timeline(timeline)
    for section in summary.sections():
        click.echo()
        _print_section(summary, section)


def _print_timeline(timeline: Timeline) -> None:
    symbols = _ASCII_SYMBOLS if output.is_ascii() else _SYMBOLS
    longest_name = max(len(lane.name) for lane in timeline.lanes)
    room = shutil.get_terminal_size().columns - longest_name - _OTHER_COLUMNS
    width = max(_NARROWEST_LANE, min(_WIDEST_LANE, room))
    rows = [
        (
            lane.name,
            _drawn(lane, timeline.axis, width, symbols),
            f"{lane.runs:,}",
            format_duration(lane.took),
            "" if lane.tone is Tone.SUCCEEDED else lane.tone.word,
        )
        for lane in timeline.lanes
    ]
    output.print_table(rows, ("JOBNET", _scale(timeline.axis, width), "RUNS", "TOOK", ""))
    output.say("  ".join(f"{symbols[tone]} {tone.word}" for tone in timeline.tones()))


def _drawn(lane: Lane, axis: Axis, width: int, symbols: dict[Tone, str]) -> str:
    """Each stroke gets at least one column, however short it was."""
    cells = [" "] * width
    for stroke in lane.in_drawing_order():
        first = min(int(axis.share(stroke.start) * width), width - 1)
        end = min(math.ceil(axis.share(stroke.end) * width), width)
        for column in range(first, max(end, first + 1)):
            cells[column] = symbols[stroke.tone]
    return "".join(cells)


def _scale(axis: Axis, width: int) -> str:
    scale = ""
    for tick in axis.ticks(width // _COLUMNS_FOR_A_TICK):
        column = int(axis.share(tick.time) * width)
        label = f"|{tick.label}"
        if len(scale) <= column <= width - len(label):
            scale = scale.ljust(column) + label
    return scale


def _print_section(summary: Summary, section: Section) -> None:
    output.say(f"{section.title} ({section.count:,})", bold=True)
    entries, left_out = section.listing(_MOST_ENTRIES)
    rows = []
    for entry in entries:
        rows.append(("", summary.time_of(entry.time), entry.subject, entry.text))
        rows += [("", "", "", note) for note in entry.notes]
    output.print_table(rows)
    if left_out:
        output.say(f"  and {left_out:,} more, which `{section.elsewhere}` lists")
