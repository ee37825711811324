"""The tree widget: its cursor, the rows that the operator has picked, and scrolling.

Only the rows in view are ever drawn, so the cost of a key does not grow with the tree.

The cursor is a row's key and not a line number, so it stays on its unit while rows come and go. It
can also be sent to a row that does not exist yet, since a generation's units are fetched only once
it is unfolded. The tree keeps such a wish, and `follow_cursor` tries it again after each update,
until it is met or the operator moves.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from rich.style import Style
from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip

from console.tui.data.outline import Outline
from console.tui.data.problems import next_problem
from console.tui.data.rows import Row, RowFilter, RowKey, RowKind, Selection, needs_attention
from console.tui.theme import Theme
from console.tui.widgets.canvas import Canvas, clamp, highlighted
from console.tui.widgets.cells import Cells, Note, cells_of
from console.tui.widgets.columns import Columns, name_width
from engine.api.views import Board
from engine.model.durations import MINUTE
from engine.model.errors import Refusal

_HEADING_LINES = 1
_MARGIN = 1  # rows that stay in view beyond the cursor


class _Problem(Enum):
    """Which of a generation's problems the cursor is to go to."""

    FIRST = auto()
    LAST = auto()


class _Appearance(NamedTuple):
    """All that a row's line is made from. While this stays the same, the line is used again."""

    row: Row
    cells: Cells | Note
    is_picked: bool
    cursor_style: Style | None
    tree_width: int
    name_width: int
    is_dark: bool


class _SummedUp(NamedTuple):
    members: Sequence[Selection]
    minute: float
    cells: Cells | Note


class Tree(Canvas):
    def __init__(
        self, outline: Outline, theme: Theme, draw_empty: Callable[[int], list[Text]]
    ) -> None:
        """`draw_empty` gives the lines to show, at a width, while there are no rows."""
        super().__init__()
        self.outline = outline
        self.mirror = outline.mirror
        self.cursor: RowKey | None = None
        self.picked: set[RowKey] = set()  # with Space, to act on several rows at once
        self.has_keys = True
        self._theme = theme
        self._draw_empty = draw_empty
        self._position = 0  # of the cursor, among the outline's rows
        self._top = 0  # the position of the first row in view

        # Where the cursor goes as soon as it can: to a row, to a problem in the generation of that
        # row, or to the filter's first match.
        self.awaited: RowKey | None = None
        self._awaited_problem: _Problem | None = None
        self._awaits_match = False
        self._starts_at: RowKey | None = None  # its group is unfolded when the first rows come

        # What the last paint has left for the next.
        self._drawn: dict[_Appearance, Text] = {}
        self._summed_up: dict[RowKey, _SummedUp] = {}  # by group
        self._name_width = 0  # it only grows, or the columns would jump as the tree scrolls
        self._painted_cursor: RowKey | None = None
        self._painted_children = 0

    @property
    def row(self) -> Row | None:
        """The cursor's row."""
        if not self.outline.rows:
            return None
        return self.outline.rows[self._position]

    @property
    def selection(self) -> Selection | None:
        row = self.row
        return self.mirror.select(row) if row else None

    @property
    def chosen(self) -> list[Selection]:
        """What an action is for: the picked rows from the top down, or else the cursor's."""
        if self.picked:
            positions = sorted(map(self._position_of, self.picked))
            return [self.mirror.select(self.outline.rows[position]) for position in positions]
        selection = self.selection
        return [selection] if selection else []

    def _position_of(self, key: RowKey) -> int:
        """For a row that is known to be there."""
        position = self.outline.position(key)
        assert position is not None
        return position

    @property
    def page_height(self) -> int:
        return max(1, self.size.height - _HEADING_LINES)

    @property
    def in_view(self) -> list[Row]:
        return self.outline.rows[self._top : self._top + self.page_height]

    # What the operator does.

    def move(self, lines: int) -> None:
        self._stop_awaiting()
        if abs(lines) >= self.page_height:
            self._top += lines
        self._put_cursor(self._position + lines)

    def move_sideways(self, step: int) -> None:
        """Right unfolds a row, and then goes into it. Left folds it, and then goes out of it."""
        row = self.row
        if row is None:
            return
        if step > 0:
            if row.is_open is False:
                self.set_open(True)
            else:
                self.move(1 if row.is_open else 0)
        elif row.is_open:
            self.set_open(False)
        elif parent := self.mirror.parent(row.key):
            self._move_to(self._position_of(parent))

    def set_open(self, is_open: bool) -> None:
        if self.cursor:
            self._stop_awaiting()
            self.outline.set_open(self.cursor, is_open)
            self.follow_cursor()

    def click_at(self, x: int, y: int) -> bool:
        """Move the cursor to the row there. Returns whether the click was on its fold's arrow."""
        position = self._top + y - _HEADING_LINES
        if y < _HEADING_LINES or position >= len(self.outline.rows):
            return False
        self._move_to(position)
        return self._columns().is_on_arrow(self.outline.rows[position], x)

    def toggle_pick(self) -> None:
        if self.cursor and self.cursor.kind is not RowKind.OLDER:
            self.picked ^= {self.cursor}

    def set_filter(self, row_filter: RowFilter) -> None:
        """When the filter is taken away, the rows that were found with it stay in view."""
        self._stop_awaiting()
        self.outline.set_filter(row_filter)
        if not row_filter:
            for key in (*self.picked, self.cursor):
                if key:
                    self.outline.unfold(self.mirror.parent(key))
        self.follow_cursor()

    def start_at(self, key: RowKey) -> None:
        """Before there are any rows, ask for this one to have the cursor, near the top."""
        self.awaited = key
        self._starts_at = key
        # A tree that is scrolled keeps its cursor on the same line when that finds its row.
        self._top = 1
        self._position = 1

    def go_to(self, key: RowKey) -> None:
        """Go to a row, unfolding whatever hides it."""
        self.outline.unfold(self.mirror.parent(key))
        self._await(key, problem=None)

    def go_to_first_match(self) -> None:
        self._awaits_match = True
        self.follow_cursor()

    def go_to_next_match(self, backwards: bool) -> None:
        count = len(self.outline.rows)
        step = -1 if backwards else 1
        for distance in range(1, count + 1):
            position = (self._position + step * distance) % count
            if self._is_match(self.outline.rows[position]):
                self._move_to(position)
                return
        raise Refusal(f'nothing matches "{self.outline.filter.text}"')

    def go_to_next_problem(self, backwards: bool) -> None:
        row = self.row
        key = next_problem(self.mirror, row, backwards) if row else None
        if key is None:
            raise Refusal("there are no problems")
        has_run = key.kind is RowKind.GENERATION and self._has_run(key)
        if has_run:  # its units may not have come yet
            self.outline.unfold(key)
            self._await(key, _Problem.LAST if backwards else _Problem.FIRST)
        else:
            self.go_to(key)

    def _has_run(self, key: RowKey) -> bool:
        generation = self.mirror.listed(key.jobnet)[key]
        return generation.started is not None and not generation.monitor

    # Keeping the cursor on its row.

    def follow_renames(self, renamed: dict[RowKey, RowKey | None]) -> None:
        """Keep the cursor and the picks on their copies, and not on the names that those had."""
        if not renamed:
            return
        moved = (renamed.get(key, key) for key in self.picked)
        self.picked = {key for key in moved if key}
        key = self.cursor
        while key in renamed and renamed[key] is None:  # its value has left the list
            key = key.parent
        if key:
            self.cursor = renamed.get(key, key)

    def follow_cursor(self) -> None:
        """Find the cursor's row again after the rows have changed, and keep it on the same line.

        If that row has gone, the cursor goes to the row that it was in.
        """
        # Nothing unseen is ever acted on.
        self.picked = set(filter(self.outline.has_row, self.picked))
        problem = self._arrived_problem()
        if problem:
            self.go_to(problem)
            return
        if self._awaits_match:
            self._try_first_match()
        if self._starts_at and self.mirror.board:
            self.outline.unfold(self.mirror.parent(self._starts_at))
            self._starts_at = None

        key = self.awaited or self.cursor
        if key and self.outline.has_row(key) and not self._awaited_problem:
            self.awaited = None
        elif key and self._is_being_fetched(key):
            self.awaited = key
        while key and not self.outline.has_row(key):
            key = self.mirror.parent(key)
        position = self._position_of(key) if key else self._position
        if self._top > 0:
            self._top += position - self._position
        self._put_cursor(position)

    def _is_being_fetched(self, key: RowKey) -> bool:
        """A poll that began while a generation was folded takes its units away for a moment."""
        is_unfolded = self.outline.has_row(key.whole) and self.outline.is_open(key.whole)
        return bool(key.path) and is_unfolded and not self.mirror.units(key.whole)

    def _arrived_problem(self) -> RowKey | None:
        """The row of the awaited problem, once its generation's units have come."""
        if not (self.awaited and self._awaited_problem):
            return None
        units = self.mirror.units(self.awaited)
        if not units:
            return None
        paths = [unit.path for unit in units if needs_attention(unit)]
        if not paths:
            return self.awaited
        if self._awaited_problem is _Problem.FIRST:
            return self.awaited.with_path(paths[0])
        return self.awaited.with_path(paths[-1])

    def _try_first_match(self) -> None:
        for row in self.outline.rows:
            if self._is_match(row):
                self.cursor = row.key
                self._awaits_match = False
                return

    def _is_match(self, row: Row) -> bool:
        return self.outline.filter.matches_itself(self.mirror.select(row))

    def _await(self, key: RowKey, problem: _Problem | None) -> None:
        """Send the cursor to a row. If that is out of view, it comes to the middle."""
        top = self._top
        self.awaited = key
        self._awaited_problem = problem
        self.follow_cursor()
        if top <= self._position < top + self.page_height:
            self._top = top
        else:
            self._top = max(0, self._position - self.page_height // 2)

    def _stop_awaiting(self) -> None:
        self.awaited = None
        self._awaited_problem = None
        self._awaits_match = False

    def _move_to(self, position: int) -> None:
        self.move(position - self._position)

    def _put_cursor(self, position: int) -> None:
        self._position = clamp(position, 0, len(self.outline.rows) - 1)
        row = self.row
        self.cursor = row.key if row else None

    # Drawing.

    def lines(self) -> list[Text]:
        board = self.mirror.board
        if board is None or not self.outline.rows:
            return self._draw_empty(self.size.width)
        self._scroll_to_cursor()
        in_view = self.in_view
        cells = [self._cells_of(row, board) for row in in_view]
        self._name_width = max(self._name_width, *map(name_width, in_view, cells))
        columns = self._columns()
        rows = self._draw_rows(columns, cells)
        if self.size.height <= _HEADING_LINES:
            return rows
        return [self._draw_headings(columns), *rows]

    def _cells_of(self, row: Row, board: Board) -> Cells | Note:
        """A group's row sums up all its jobnets, so it is kept until one changes, or the minute."""
        selection = self.mirror.select(row)
        if not row.key.group:
            return cells_of(selection, board, bool(row.is_open))
        minute = board.now // MINUTE
        summed = self._summed_up.get(row.key)
        if summed is None or summed.members is not selection.members or summed.minute != minute:
            summed = _SummedUp(selection.members, minute, cells_of(selection, board, is_open=False))
            self._summed_up[row.key] = summed
        return summed.cells

    def render_lines(self, crop: Region) -> list[Strip]:
        # The tree has no border or padding, and Textual's pass for those is a third of a scroll.
        return [self.render_line(y).crop(crop.x, crop.right) for y in crop.line_range]

    def _columns(self) -> Columns:
        return Columns(self.size.width, self._name_width, self._theme)

    def _scroll_to_cursor(self) -> None:
        """Keep the cursor in view, and with it any rows that have just unfolded below it."""
        height = self.page_height
        margin = min(_MARGIN, (height - 1) // 2)
        below = margin
        children = self._children_of_cursor()
        if self.cursor == self._painted_cursor and children > self._painted_children:
            below = max(margin, children)
        self._painted_cursor = self.cursor
        self._painted_children = children

        top = max(self._top, self._position + below - height + 1)
        top = min(top, self._position - margin)
        self._top = clamp(top, 0, len(self.outline.rows) - height)

    def _children_of_cursor(self) -> int:
        """How many rows are inside the cursor's, counted up to a page."""
        own_row, *following = self.outline.rows[self._position : self._position + self.page_height]
        for count, row in enumerate(following):
            if row.depth <= own_row.depth:
                return count
        return len(following)

    def _draw_headings(self, columns: Columns) -> Text:
        """The columns' headings, and the cursor's position if the rows do not all fit."""
        line = columns.headings()
        count = len(self.outline.rows)
        position = f"{self._position + 1}/{count}"
        spare = self.size.width - line.cell_len - 1
        if count > self.page_height and len(position) <= spare:
            line.append(position.rjust(spare), self._theme.dim)
        return line

    def _draw_rows(self, columns: Columns, all_cells: list[Cells | Note]) -> list[Text]:
        theme = self._theme
        width = self.size.width
        cursor_style = theme.cursor if self.has_keys else theme.resting_cursor
        drawn = {}
        for position, row in enumerate(self.in_view, start=self._top):
            has_cursor = position == self._position
            is_picked = row.key in self.picked
            cells = all_cells[position - self._top]
            style = cursor_style if has_cursor else None
            appearance = _Appearance(
                row, cells, is_picked, style, width, self._name_width, theme.dark
            )
            line = self._drawn.get(appearance)
            if line is None:
                line = columns.draw(row, cells, has_cursor=has_cursor, is_picked=is_picked)
                if style:
                    line = highlighted(line, width, style)
            drawn[appearance] = line
        self._drawn = drawn
        return list(drawn.values())
