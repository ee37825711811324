"""The top of the screen: the header, and below it a banner that is there only when needed.

The header has the folder, the state of the link to the engine, counts of what needs a look, and the
time. The banner tells of trouble that concerns every jobnet.
"""

import time
from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path

from rich.cells import cell_len
from rich.text import Text

from console.tui.data.feed import Feed
from console.tui.data.mirror import Mirror
from console.tui.theme import Theme, clicks
from console.tui.widgets.canvas import Canvas, styled
from engine.api.views import Board, GenerationView, JobnetView
from engine.model.durations import format_duration
from engine.model.status import PROBLEMS, Status
from engine.schedules.clock import local

_MIN_WIDTH_FOR_CLOCK = 50
_SPACING = 5  # the cells around the folder's name and the link's state
_MIN_NAME_WIDTH = 4


class _Tally(StrEnum):
    """What the header counts, the gravest first."""

    FAILED = "failed"
    BROKEN = "broken"
    LATE = "late"
    AT_RISK = "at risk"
    TO_APPROVE = "to approve"
    RUNNING = "running"
    HELD = "held"
    QUEUED = "queued"


# The status that lends each count its symbol and colour.
_LOOKS_LIKE = {
    _Tally.FAILED: Status.FAILED,
    _Tally.BROKEN: Status.FAILED,
    _Tally.LATE: Status.WARNING,
    _Tally.AT_RISK: Status.WARNING,
    _Tally.TO_APPROVE: Status.HELD,
    _Tally.RUNNING: Status.RUNNING,
    _Tally.HELD: Status.HELD,
    _Tally.QUEUED: Status.QUEUED,
}
_PROBLEM_TALLIES = (_Tally.FAILED, _Tally.BROKEN, _Tally.LATE, _Tally.AT_RISK)


def _is_only_late(generation: GenerationView) -> bool:
    has_failure = generation.failing or generation.status in PROBLEMS
    return bool(generation.problem) and generation.late and not has_failure


def _count(jobnets: Iterable[JobnetView]) -> Counter[_Tally]:
    counts: Counter[_Tally] = Counter()
    for jobnet in jobnets:
        counts[_Tally.FAILED] += jobnet.problems
        counts[_Tally.TO_APPROVE] += jobnet.to_approve
        counts[_Tally.HELD] += jobnet.held
        counts[_Tally.QUEUED] += jobnet.queued
        if jobnet.error:
            counts[_Tally.BROKEN] += 1
        for generation in jobnet.generations:
            if _is_only_late(generation):  # it is among the jobnet's problems, but has not failed
                counts[_Tally.LATE] += 1
                counts[_Tally.FAILED] -= 1
            if generation.at_risk and not generation.late:
                counts[_Tally.AT_RISK] += 1
            if generation.status is Status.RUNNING:
                counts[_Tally.RUNNING] += 1
    return counts


class Header(Canvas):
    def __init__(self, mirror: Mirror, feed: Feed, theme: Theme, read_only: bool) -> None:
        super().__init__(id="header")
        self._mirror = mirror
        self._feed = feed
        self._theme = theme
        self._read_only = read_only

    def lines(self) -> list[Text]:
        board = self._mirror.board
        if board is None:
            return []
        theme = self._theme
        width = self.size.width
        link = self._link_state(board)
        clock = ""
        if width >= _MIN_WIDTH_FOR_CLOCK:
            clock = f"{local(time.time(), board.timezone):%H:%M %Z}"

        spare = width - len(link) - len(clock) - _SPACING
        counts = self._counts(spare - _MIN_NAME_WIDTH)
        name_width = max(0, spare - counts.cell_len)
        name = theme.clip(Path(board.folder).name, name_width)
        gap = " " * (name_width - cell_len(name) + 1)
        return [Text.assemble(" ", (name, theme.bold), "  ", link, gap, counts, (clock, theme.dim))]

    def _link_state(self, board: Board) -> Text:
        theme = self._theme
        age = self._feed.stale_for
        if age:
            return styled(f"STALE: {format_duration(int(age))} old", theme.bad + theme.bold)
        if not board.pid:
            return styled("no engine", theme.caution)
        may_operate = board.may_operate and not self._read_only
        return styled("live" if may_operate else "read-only", theme.status_style(Status.SUCCEEDED))

    def _counts(self, room: int) -> Text:
        """The counts, for as long as they fit. The gravest stays, if need be without its word."""
        counts = _count(self._mirror.jobnets.values())
        line = Text()
        for tally in _Tally:
            if counts[tally] <= 0:
                continue
            status = _LOOKS_LIKE[tally]
            style = self._theme.status_style(status)
            if tally in _PROBLEM_TALLIES:
                style += clicks("!")
            figure = f"{self._theme.status_symbol(status)}{counts[tally]}"
            in_full = f"{figure} {tally}  "
            if len(line) + len(in_full) > room:
                return line or styled(f"{figure}  ", style)
            line.append(in_full, style)
        return line


class Banner(Canvas):
    def __init__(self, mirror: Mirror, feed: Feed, theme: Theme) -> None:
        super().__init__(id="banner")
        self.caption = ""  # shown while there is no warning
        self._mirror = mirror
        self._feed = feed
        self._theme = theme

    def repaint(self) -> None:
        super().repaint()
        self.display = bool(self._warnings() or self.caption)

    def lines(self) -> list[Text]:
        theme = self._theme
        text = self.caption
        style = theme.accent
        warnings = self._warnings()
        if warnings:
            text = "; ".join(warnings)
            style = theme.bad + theme.bold
        return [styled(theme.fit(f" {text}", self.size.width), style + theme.reverse)]

    def _warnings(self) -> list[str]:
        warnings = []
        if self._feed.stale_for:
            cause = self._feed.error or "the engine does not answer"
            warnings.append(f"{cause}; trying again")
        board = self._mirror.board
        if board:
            if board.frozen:
                warnings.append(
                    f"FROZEN by {board.frozen}: no job starts until a thaw (type :thaw)"
                )
            warnings += board.trouble
        return warnings
