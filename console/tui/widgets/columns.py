"""Lays a row's cells out in the tree's columns: NAME, STATUS, START, TOOK and WHY.

A narrow tree first drops the two times, then WHY, and at last the word of the status.
"""

import re

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text

from console import wording
from console.tui.data.rows import Row, RowKind
from console.tui.theme import Theme
from console.tui.widgets.canvas import styled
from console.tui.widgets.cells import Cells, Note
from console.wording import PartKind
from engine.model.status import PROBLEMS, Status

FAINT_STATUSES = (Status.BYPASSED, Status.BLOCKED)  # such a unit did not run, so its name is dim

# Widths, in cells.
_GUTTER = 1  # for the sign of the cursor, or of a picked row
_INDENT = 2  # for each level
_ARROW = 2
_STATUS = 14
_STATUS_SYMBOL = 2
_START = 6
_TOOK = 7
_MIN_NAME = 16
_MIN_NAME_AFTER_INDENT = 12
_MIN_WHY = 6
_MIN_WHY_BESIDE_TIMES = 20
_MIN_TREE_FOR_STATUS_WORD = 30
_MIN_TREE_FOR_WHY = 56

_FOLD_ARROWS = {True: "▾ ", False: "▸ ", None: "  "}
_LEADING_FOLDERS = re.compile(r"(?<!\S)[/$~]\S*(?=/[^/\s]+/[^/\s]+)")  # all but a path's last two
_MAX_WHY_SEARCHED = 500  # characters, since that pattern backtracks


def name_width(row: Row, cells: Cells | Note) -> int:
    """The width of the NAME column that would show this row's name whole."""
    if isinstance(cells, Note):
        return 0
    name = cells.name
    if row.key.kind is RowKind.GENERATION:
        name = f"@{row.key.generation:<4} MM-DD"
    return _INDENT * row.depth + max(_MIN_NAME_AFTER_INDENT, _ARROW + cell_len(name) + len("  "))


class Columns:
    """The columns for one width of the tree."""

    def __init__(self, width: int, wanted_name_width: int, theme: Theme) -> None:
        self._theme = theme
        self._width = width
        self._status_width = _STATUS if width >= _MIN_TREE_FOR_STATUS_WORD else _STATUS_SYMBOL

        rest = width - _GUTTER - self._status_width
        widest_name = width * 2 // 5 if width >= _MIN_TREE_FOR_WHY else max(0, rest)
        self._name_width = min(max(_MIN_NAME, wanted_name_width), widest_name)

        rest -= self._name_width
        self._has_times = rest - _START - _TOOK >= _MIN_WHY_BESIDE_TIMES
        if self._has_times:
            rest -= _START + _TOOK
        self._why_width = rest if rest >= _MIN_WHY else 0

    def headings(self) -> Text:
        line = " " * _GUTTER + "  NAME".ljust(self._name_width)
        if self._status_width == _STATUS:
            line += "STATUS".ljust(_STATUS)
        if self._has_times:
            line += "START".ljust(_START) + "TOOK".ljust(_TOOK)
        if self._why_width:
            line += "WHY"
        return styled(line, self._theme.dim)

    def is_on_arrow(self, row: Row, x: int) -> bool:
        """Whether a click at `x` is on the arrow that folds the row, or right beside it."""
        return row.is_open is not None and 0 <= x - self._indent(row) < _GUTTER + _ARROW

    def draw(self, row: Row, cells: Cells | Note, *, has_cursor: bool, is_picked: bool) -> Text:
        theme = self._theme
        sign = " "
        if is_picked:
            sign = "*"
        elif has_cursor:
            sign = ">"
        line = styled(sign, theme.key)

        if isinstance(cells, Note):
            self._add_note(line, row, cells)
            return line
        self._add_name(line, row, cells, is_picked)
        self._add_status(line, cells.status)
        if self._has_times:
            line.append(cells.times.start.ljust(_START) + cells.times.took.ljust(_TOOK), theme.dim)
        self._add_why(line, row, cells)
        return line

    def _indent(self, row: Row) -> int:
        return max(0, min(_INDENT * row.depth, self._name_width - _MIN_NAME_AFTER_INDENT))

    def _add_note(self, line: Text, row: Row, note: Note) -> None:
        theme = self._theme
        text = " " * (_INDENT * row.depth + _ARROW) + note.text
        if note.is_bad:  # it quotes a user's file
            line.append(theme.fit(text, self._width - _GUTTER), theme.bad)
        else:
            line.append(theme.glyphs(text), theme.dim)

    def _add_name(self, line: Text, row: Row, cells: Cells, is_picked: bool) -> None:
        theme = self._theme
        if is_picked or row.key.group:
            style = theme.key
        elif row.key.generation is None:
            style = theme.bold
        elif cells.status in FAINT_STATUSES:
            style = theme.dim
        else:
            style = theme.plain
        lead = " " * self._indent(row) + theme.glyphs(_FOLD_ARROWS[row.is_open])
        line.append(lead, theme.dim)
        line.append(theme.fit(cells.name, self._name_width - len(lead) - 1) + " ", style)

    def _add_status(self, line: Text, status: Status | None) -> None:
        label = "  never run"
        style = self._theme.dim
        if status:
            label = self._theme.status_label(status)
            style = self._theme.status_style(status)
        line.append(label[: self._status_width].ljust(self._status_width), style)

    def _add_why(self, line: Text, row: Row, cells: Cells) -> None:
        why = wording.joined(cells.why)
        if len(why) > self._why_width:  # the end of a path tells more than its start
            why = _LEADING_FOLDERS.sub("...", why[:_MAX_WHY_SEARCHED])
        line.append(self._theme.fit(why, self._why_width), self._why_style(row, cells))

    def _why_style(self, row: Row, cells: Cells) -> Style:
        """The part that leads the remark gives all of it its colour."""
        leading_kind = cells.why[0].kind if cells.why else None
        if leading_kind is PartKind.HOLD:
            return self._theme.status_style(Status.HELD)
        if leading_kind in (PartKind.LATE, PartKind.PROBLEM):
            return self._theme.caution
        if cells.status in PROBLEMS and row.key.generation is not None:
            return self._theme.plain
        return self._theme.dim
