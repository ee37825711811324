"""The tree, on the Line API: only the rows in view are ever drawn."""

from dataclasses import dataclass

from rich.segment import Segment
from textual import events
from textual.binding import Binding
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from console.tui.columns import Columns
from console.tui.ink import Ink
from console.tui.outline import Key, Outline, Row, Selection


class Tree(Widget, can_focus=True):
    BINDINGS = [
        Binding("down,j", "move(1)"),
        Binding("up,k", "move(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("pageup", "page(-1)"),
        Binding("home,g", f"move({-(10**9)})"),
        Binding("end,G", f"move({10**9})"),
        Binding("right,l", "unfold"),
        Binding("left,h", "fold"),
        Binding("enter", "open"),
    ]

    class Moved(Message):
        """The cursor is on another row, or other rows are in view."""

    @dataclass
    class Opened(Message):
        """Enter on a row that has nothing to unfold."""

    def __init__(self, outline: Outline, ink: Ink) -> None:
        super().__init__()
        self.outline, self.ink = outline, ink
        self.cursor: Key | None = None
        self.now = 0.0
        self._at = self._top = 0
        self._painted: dict[int, list[Segment]] = {}

    @property
    def selection(self) -> Selection | None:
        return self.outline.select(self.outline.rows[self._at]) if self.outline.rows else None

    @property
    def _room(self) -> int:
        return max(1, self.size.height - 1)

    @property
    def in_view(self) -> list[Row]:
        return self.outline.rows[self._top : self._top + self._room]

    def follow_cursor(self) -> None:
        """The cursor stays with its unit, on the same line of the screen; if that has gone, with what held it."""
        key, position = self.cursor, self.outline.position
        while key and key not in position:
            key = key.parent
        at = position[key] if key else self._at
        self._top += (at - self._at) * (self._top > 0)
        self._go(at)

    def _go(self, at: int) -> None:
        rows, before = self.outline.rows, (self.cursor, self._top)
        self._at = max(0, min(at, len(rows) - 1))
        self.cursor = rows[self._at].key if rows else None
        self._top = max(0, self._at - self._room + 1, min(self._top, self._at, len(rows) - self._room))
        self.repaint()
        if before != (self.cursor, self._top):
            self.post_message(self.Moved())

    def repaint(self) -> None:
        """Only the lines that differ, so that an idle console writes nothing."""
        for y in range(self.size.height):
            if self._painted.get(y) != (segments := self._segments(y)):
                self._painted[y] = segments
                self.refresh(Region(0, y, self.size.width, 1))

    def _segments(self, y: int) -> list[Segment]:
        columns, position = Columns(self.size.width, self.ink), self._top + y - 1
        if y == 0:
            return columns.heads()
        if position >= len(self.outline.rows):
            return []
        row, is_cursor = self.outline.rows[position], position == self._at
        segments = columns.row(row, self.outline.select(row), self.now, ">" if is_cursor else " ")
        return list(Segment.apply_style(segments, post_style=self.ink.cursor)) if is_cursor else segments

    def render_line(self, y: int) -> Strip:
        return Strip(self._painted.get(y, [])).adjust_cell_length(self.size.width).apply_style(self.rich_style)

    def on_resize(self) -> None:
        self._go(self._at)
        self.post_message(self.Moved())

    def action_move(self, rows: int) -> None:
        self._go(self._at + rows)

    def action_page(self, pages: int) -> None:
        self._top += pages * self._room
        self._go(self._at + pages * self._room)

    def _set_open(self, is_open: bool) -> None:
        self.outline.fold(self.outline.rows[self._at].key, is_open)
        self.follow_cursor()
        self.post_message(self.Moved())

    def _is_open(self) -> bool | None:
        return self.outline.rows[self._at].is_open if self.outline.rows else None

    def action_unfold(self) -> None:
        if (is_open := self._is_open()) is not None:
            self._go(self._at + 1) if is_open else self._set_open(True)

    def action_fold(self) -> None:
        if self._is_open():
            self._set_open(False)
        elif self.cursor and (parent := self.cursor.parent):
            self._go(self.outline.position[parent])

    def action_open(self) -> None:
        is_open = self._is_open()
        self.post_message(self.Opened()) if is_open is None else self._set_open(not is_open)

    def on_click(self, event: events.Click) -> None:
        position = self._top + event.y - 1
        if event.y and position < len(self.outline.rows):
            was_there = position == self._at
            self._go(position)
            if was_there:
                self.action_open()

    def on_mouse_scroll_down(self) -> None:
        self.action_move(3)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-3)
