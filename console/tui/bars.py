"""The single lines of the screen: the header, the panes' tabs and the footer."""

from collections import Counter
from pathlib import Path

from rich.cells import cell_len
from rich.text import Text
from textual.widgets import Static

from console.tui.ink import Ink
from engine.api.views import Board, JobnetView
from engine.model.durations import format_duration
from engine.model.status import Status
from engine.schedules.clock import local

STALE_AFTER = 3.0


class Bar(Static):
    _shown: Text | None = None

    def show(self, text: Text) -> None:
        """Nothing is written unless it differs."""
        if text != self._shown:
            self._shown = text
            self.update(text, layout=False)


def header(board: Board, jobnets: list[JobnetView], now: float, age: float, mode: str, width: int, ink: Ink) -> Text:
    counts: Counter[Status] = Counter()
    for view in jobnets:
        counts[Status.FAILED] += view.problems
        counts[Status.QUEUED] += view.queued
        counts.update(one.status for one in view.generations if one.status in (Status.RUNNING, Status.HELD))
    right = Text()
    for status in (Status.FAILED, Status.RUNNING, Status.HELD, Status.QUEUED):
        if counts[status]:
            word = "problem" + "s" * (counts[status] > 1) if status is Status.FAILED else status
            right.append(f"{ink.symbol(status)}{counts[status]}{f' {word}' * (width >= 70)}  ", ink.of(status))
    right.append(f"{local(now, board.timezone):%H:%M %Z}", ink.dim)
    if age > STALE_AFTER:
        state = (f"STALE: {format_duration(int(age))} old", ink.bad + ink.bold)
    else:
        state = (mode, ink.of(Status.SUCCEEDED)) if board.pid else ("no engine", ink.caution)
    room = max(0, width - right.cell_len - cell_len(state[0]) - 4)
    name = ink.fit(Path(board.folder).name, room).rstrip()
    return Text.assemble(" ", (name, ink.bold), "  ", state, " " * (room - cell_len(name) + 1), right)


def tabs(titles: list[str], chosen: int, focused: bool, width: int, ink: Ink) -> Text:
    line = Text.assemble((ink.draw("─"), ink.dim))
    for position, title in enumerate(titles):
        if position == chosen:
            line.append(f" [{position + 1} {title}]", ink.accent + ink.bold if focused else ink.bold)
        else:
            line.append(f" {position + 1} {title}", ink.dim)
    line.append(" " + ink.draw("─") * max(0, width - line.cell_len - 1), ink.accent if focused else ink.dim)
    return line


def keys(hints: list[tuple[str, str]], width: int, ink: Ink) -> Text:
    """As many as fit. The last, which leads to all the others, always stays."""
    shown = list(hints)
    while len(shown) > 1 and sum(len(key) + len(label) + 3 for key, label in shown) - 1 > width:
        del shown[-2]
    return Text.assemble(*(part for key, label in shown for part in (" ", (key, ink.accent + ink.bold), f" {label} ")))
