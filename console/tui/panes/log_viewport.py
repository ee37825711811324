"""Keeps track of which part of a log is on the screen, and of which part to fetch next.

A line of the log may wrap into several rows of the screen. Nobody counts the lines or rows of the
whole log: the top of the screen is a byte offset, which holds while the window moves, and scrolling
walks from there through the window's lines. So a log of any size opens at once.
"""

import re
from itertools import islice
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from console.tui.panes.log_text import Window, hard_wrapped, to_text
from console.tui.theme import Theme
from console.tui.widgets.canvas import FAR

CHUNK = 2**16  # bytes that are fetched at a time
_MAX_COPY = 2**16  # terminals drop a longer OSC 52 without a word
_SIDEWAYS_STEP = 20  # cells
_SHARE_BEFORE_MATCH = 4  # a quarter of the width, or half of it with wide characters
_PAGES_KEPT_ABOVE = 2
_PAGES_KEPT_BELOW = 3
_MAX_READ_AHEAD = 4 * CHUNK  # less than a window, which would otherwise slide off the screen


class Span(NamedTuple):
    """A stretch of the log to fetch. With a size of 0, the answer only tells how the log stands."""

    offset: int  # from the end, if it is negative
    size: int


LAST_CHUNK = Span(-CHUNK, CHUNK)


class Page(NamedTuple):
    """The room that the pane has for the log."""

    width: int
    height: int
    trailer: int  # how many rows follow the log's last line


class _Position(NamedTuple):
    line: int  # of the window
    row: int  # among those that the line wraps into


class Viewport:
    """One attempt's log, as far as it is known, and where the operator is in it."""

    def __init__(self, theme: Theme, *, wraps: bool) -> None:
        self.window = Window()
        self.wraps = wraps
        self.is_following = True  # the screen stays at the log's end as that grows
        self.sought = ""  # the text to highlight
        self.match: int | None = None  # the offset of the current match
        self.top = 0  # an offset; it counts only while not following
        self._top_row = 0
        self._top_is_match = False  # it is then shown with some rows above it
        self._match_is_new = False  # it has not been drawn yet
        self._left = 0
        self._theme = theme

    @property
    def is_loaded(self) -> bool:
        """Whether the window has the part that belongs on the screen."""
        return self.is_following or self.window.covers(self.top)

    def span_to_fetch(self, height: int, is_growing: bool) -> Span:
        """The stretch that the screen needs now, or will need if the operator scrolls on."""
        window = self.window
        if self.is_following:
            if window.log_size - window.end > CHUNK:
                return LAST_CHUNK
            expects_more = is_growing or not window.reaches_end
            return Span(window.end, CHUNK if expects_more else 0)
        if not window.covers(self.top):
            return Span(max(0, self.top - CHUNK // 2), CHUNK)

        lines_above = window.line_at(self.top)
        is_near_start = lines_above < _PAGES_KEPT_ABOVE * height and self.top - window.start < CHUNK
        if window.start > 0 and is_near_start:
            size = min(window.start, CHUNK)
            return Span(window.start - size, size)
        is_near_end = len(window.lines) - lines_above < _PAGES_KEPT_BELOW * height
        if is_near_end and window.end - self.top < _MAX_READ_AHEAD:
            return Span(window.end, CHUNK)
        return Span(window.end, 0)

    def move(self, rows: int, page: Page) -> None:
        """Scroll. Going up stops following, and coming down to the end takes it up again."""
        window = self.window
        if abs(rows) >= FAR or not window.lines:
            self.is_following = rows > 0
            self.top = 0
            self._top_row = 0
        elif self.is_loaded:
            last_page = self._last_page(page)
            position = min(last_page, self._walk(self._first_position(page), rows, page))
            self.is_following = rows > 0 and position == last_page and window.reaches_end
            self.top = window.offsets[position.line]
            self._top_row = position.row
        self._top_is_match = False

    def move_sideways(self, step: int) -> None:
        if not self.wraps:
            self._left = max(0, self._left + step * _SIDEWAYS_STEP)

    def toggle_wrap(self) -> None:
        self.wraps = not self.wraps
        self._top_row = 0
        self._left = 0

    def go_to_match(self, offset: int | None) -> None:
        self.match = offset
        if offset is not None:
            self.is_following = False
            self.top = offset
            self._top_row = 0
            self._top_is_match = True
            self._match_is_new = True

    def draw(self, page: Page) -> list[Text]:
        if self._match_is_new and self.window.covers(self.top):
            self._match_is_new = False
            self._move_sideways_to_match(page)
        first = self._first_position(page)
        lines = range(first.line, len(self.window.lines))
        rows = (row for line in lines for row in self._rows_of(line, page))
        return list(islice(rows, first.row, first.row + page.height))

    def _move_sideways_to_match(self, page: Page) -> None:
        before = self._up_to_match(self.window.line_at(self.top))
        self._left = 0
        if not self.wraps and before.cell_len + cell_len(self.sought) > page.width:
            self._left = max(0, len(before) - page.width // _SHARE_BEFORE_MATCH)

    def text_to_copy(self, page: Page) -> list[str]:
        """The whole log if it is short, and otherwise the lines in view."""
        window = self.window
        lines = window.lines
        has_whole_log = window.start == 0 and window.reaches_end
        if not has_whole_log or window.log_size > _MAX_COPY:
            first = self._first_position(page)
            last = self._walk(first, page.height - 1, page)
            lines = lines[first.line : last.line + 1]
        return [to_text(line).plain for line in lines]

    def _rows_of(self, line: int, page: Page) -> list[Text]:
        text = to_text(self.window.lines[line])
        if self.sought:
            style = self._theme.match if self._has_match(line) else self._theme.reverse
            text = text.copy()
            text.highlight_regex(f"(?i){re.escape(self.sought)}", style)
        if self.wraps:
            return hard_wrapped(text, page.width)
        return [text[self._left :]]

    def _has_match(self, line: int) -> bool:
        start = self.window.offsets[line]
        end = start + len(self.window.lines[line])
        return self.match is not None and start <= self.match < end

    def _first_position(self, page: Page) -> _Position:
        """What is at the top of the screen."""
        last_page = self._last_page(page)
        if self.is_following:
            return last_page
        line = self.window.line_at(self.top)
        position = _Position(line, self._top_row)
        if self._top_is_match and self.window.lines:
            row = 0
            if self.wraps:
                row = len(hard_wrapped(self._up_to_match(line), page.width)) - 1
            position = self._walk(_Position(line, row), -(page.height // 3), page)
        return min(last_page, position)

    def _up_to_match(self, line: int) -> Text:
        """The line as far as the match's first character. Bytes tell nothing of its width."""
        return to_text(self.window.lines[line][: self.top - self.window.offsets[line] + 1])

    def _last_page(self, page: Page) -> _Position:
        """What is at the top of the screen when the window's end is at the bottom."""
        end = _Position(len(self.window.lines), 0)
        return self._walk(end, -max(1, page.height - page.trailer), page)

    def _walk(self, start: _Position, rows: int, page: Page) -> _Position:
        """The position so many rows further down, or up, as far as the window goes."""
        line = start.line
        row = start.row + rows
        while row < 0 and line > 0:
            line -= 1
            row += len(self._rows_of(line, page))
        while line < len(self.window.lines):
            height = len(self._rows_of(line, page))
            if row < height:
                break
            row -= height
            line += 1
        return _Position(line, max(0, row))
