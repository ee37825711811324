"""The top of the screen: the header, and below it a banner that is there only when needed.

The header has the folder and its profile, the state of the link to the engine, the roles where
engines share the state, what will keep work from starting, counts of what needs a look, and the
time. The banner tells of trouble that concerns every jobnet.
"""

import time
from collections.abc import Iterator
from pathlib import Path

from rich.cells import cell_len
from rich.text import Text

from console import wording
from console.tui.data.feed import Feed
from console.tui.data.mirror import Mirror
from console.tui.theme import Theme, clicks
from console.tui.widgets import tallies
from console.tui.widgets.canvas import Canvas, styled
from console.tui.widgets.tallies import Tally
from engine.api.views import Board, Role
from engine.model.durations import DAY, format_duration
from engine.model.problems import ProblemKind
from engine.model.status import Status
from engine.schedules.clock import local

_MIN_WIDTH_FOR_CLOCK = 50
_SPACING = 5  # the cells around the folder's name and the link's state
_MIN_NAME_WIDTH = 4
_ROOM_BESIDE_MODES = 32  # for the name, the problems and the clock
_MAX_PROFILE_WIDTH = 12
_MAX_ENGINE_WIDTH = 10
_NEAR = DAY  # a planned freeze is shown from so long before it begins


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
        for mode in self._modes(board):
            if link.cell_len + mode.cell_len <= width - _ROOM_BESIDE_MODES:
                link += mode
        clock = ""
        if width >= _MIN_WIDTH_FOR_CLOCK:
            clock = f"{local(time.time(), board.timezone):%H:%M %Z}"

        spare = width - link.cell_len - len(clock) - _SPACING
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

    def _modes(self, board: Board) -> Iterator[Text]:
        """What sets this engine apart from one that simply runs its schedules."""
        theme = self._theme
        if board.profile:
            yield styled(f"  [{theme.clip(board.profile, _MAX_PROFILE_WIDTH)}]", theme.key)
        if not board.triggers:
            yield styled("  triggers off", theme.caution)
        if board.planned_freezes and board.planned_freezes[0].start - board.now <= _NEAR:
            start = local(board.planned_freezes[0].start, board.timezone)
            yield styled(f"  freeze at {start:%H:%M}", theme.caution)
        if board.engines:
            yield self._roles(board)

    def _roles(self, board: Board) -> Text:
        """This engine's role, and who is on the other side. It is quiet while all is well."""
        theme = self._theme
        active = [engine.name for engine in board.engines if engine.role is Role.ACTIVE]
        standbys = len(board.engines) - len(active)
        if not active:  # or this one cannot reach the database, and another is
            return styled("  no active engine seen", theme.caution)
        name = theme.clip(active[0], _MAX_ENGINE_WIDTH)
        if active[0] != board.engine:
            return styled(f"  standby, {name} active", theme.dim)
        others = wording.counted(standbys, "standby") if standbys else "no standby"
        return styled(f"  {name} active, {others}", theme.dim)

    def _counts(self, room: int) -> Text:
        """The counts, for as long as they fit. The first stays, if need be without its word."""
        totals = self._mirror.totals
        problems = tallies.problems_by_kind(totals)
        if not problems or sum(len(self._draw(tally)) for tally in problems) > room:
            problems = tallies.problems_in_all(totals)
        line = Text()
        for tally in problems + tallies.work(totals):
            in_full = self._draw(tally)
            if len(line) + len(in_full) > room:
                return line or self._draw(tally, with_word=False)
            line += in_full
        return line

    def _draw(self, tally: Tally, with_word: bool = True) -> Text:
        style = self._theme.status_style(tally.looks_like)
        if tally.needs_attention:
            style += clicks("!")
        text = f"{self._theme.status_symbol(tally.looks_like)}{tally.figure}"
        if with_word:
            text += f" {tally.word}"
        return styled(f"{text}  ", style)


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
                warnings.append(_freeze_in_words(board))
            errors = (problem for problem in board.problems if problem.kind is ProblemKind.ERROR)
            warnings += map(wording.problem_line, errors)
        return warnings


def _freeze_in_words(board: Board) -> str:
    line = wording.freeze_line(board)
    if board.frozen_until is None:
        line += "; type :thaw to end it"
    return line
