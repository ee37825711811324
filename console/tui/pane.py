"""What the panes beside the tree have in common."""

import time

from rich.text import Text

from console.tui.bars import Hint
from console.tui.canvas import Canvas
from console.tui.feed import Feed
from console.tui.ink import Ink
from console.tui.rows import Selection

FAR = 10**12  # lines: to either end


class Pane(Canvas):
    """A pane asks the feed about the selected row, and says which lines to show."""

    TITLE = ""
    HINTS = [Hint("j k", "scroll", "j"), Hint("c", "copy")]

    def __init__(self, feed: Feed, ink: Ink) -> None:
        super().__init__()
        self.feed, self.ink = feed, ink
        self.selection: Selection | None = None
        self._asked: tuple[object, float] = (None, 0.0)

    @property
    def room(self) -> int:
        return max(1, self.size.height - 1)

    def show(self, selection: Selection | None) -> None:
        """Called after each key and each update, while the pane is the chosen one."""
        raise NotImplementedError

    def is_due(self, about: object, every: float = 1.0) -> bool:
        """Whether to ask again: the matter is another, or the last answer is old."""
        due = about != self._asked[0] or time.monotonic() > self._asked[1] + every
        if due:
            self._asked = (about, time.monotonic())
        return due

    def wanted(self) -> dict[str, list[int]]:
        """The generations that it needs kept current, with the units in view."""
        return {}

    def move(self, lines: int) -> None:
        raise NotImplementedError

    def step_aside(self, step: int) -> None:
        """Only a log has more to the side."""

    def point(self, y: int) -> None:
        """A click."""

    def copied(self) -> list[str]:
        return [line.plain.rstrip() for line in self.painted]


class ListPane(Pane):
    """A pane whose whole content is at hand."""

    top = 0

    def content(self) -> list[Text]:
        raise NotImplementedError

    def lines(self) -> list[Text]:
        content = self.content()
        self.top = max(0, min(self.top, len(content) - self.size.height))
        return content[self.top : self.top + self.size.height]

    def move(self, lines: int) -> None:
        self.top += lines

    def copied(self) -> list[str]:
        return [line.plain.rstrip() for line in self.content()]
