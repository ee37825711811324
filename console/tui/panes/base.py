"""What the panes have in common.

After each key and each poll, a pane in view is told the cursor's row with `show`, and is then asked
for its `lines`. In `show` it leaves its queries with the feed, and does not wait. The answers come
later, when the cursor may have moved on, so a pane checks that an answer is still about its row.
"""

import time

from rich.style import Style
from rich.text import Text

from console.tui.data.feed import Feed
from console.tui.data.rows import RowKey, Selection
from console.tui.theme import Theme
from console.tui.widgets.canvas import Canvas, clamp, paragraphs
from console.tui.widgets.hints import Hint
from console.tui.widgets.tree import Tree


class Throttle:
    """Keeps a pane from putting the same query at every paint."""

    def __init__(self) -> None:
        self._subject: object = None
        self._asked_at = 0.0

    def is_due(self, subject: object, *, every: float) -> bool:
        """Whether to ask now: `subject` has changed, or `every` seconds have passed."""
        now = time.monotonic()
        if subject == self._subject and now <= self._asked_at + every:
            return False
        self._subject = subject
        self._asked_at = now
        return True


class Pane(Canvas):
    TITLE = ""
    # Whether moving in the pane moves the tree's cursor. The log then stands below it, room
    # permitting, and Enter goes to the log.
    SHARES_CURSOR = False

    def __init__(self, feed: Feed, theme: Theme, tree: Tree) -> None:
        super().__init__()
        self.feed = feed
        self.theme = theme
        self.tree_view = tree  # Textual has its own use for the name `tree`
        self.mirror = tree.mirror
        self.selection: Selection | None = None
        self.throttle = Throttle()

    @property
    def page_height(self) -> int:
        return max(1, self.size.height - 1)

    def hints(self) -> list[Hint]:
        """The pane's own keys, for the footer."""
        return [Hint("j k", "scroll", "j"), Hint("c", "copy")]

    def show(self, selection: Selection | None) -> None:
        """Take note of the cursor's row, and ask the feed for whatever is due."""
        raise NotImplementedError

    def generations_to_track(self) -> dict[RowKey, list[int]]:
        """The generations that the feed must keep current, each with its units in view."""
        return {}

    def move(self, lines: int) -> None:
        raise NotImplementedError

    def move_sideways(self, step: int) -> None:
        """Take the left or right key. Most panes have nothing to the side."""

    def turn_wheel(self, lines: int) -> None:
        self.move(lines)

    def click_at(self, x: int, y: int) -> None:
        """Take a click on a line. Most panes have nothing to choose."""

    def text_to_copy(self) -> list[str]:
        return [line.plain.rstrip() for line in self.painted]

    def placeholder(self, message: str) -> list[Text]:
        """The lines that say why there is nothing to show."""
        return paragraphs(message, self.size.width, self.theme.dim)


class SurveyPane(Pane):
    """A pane that looks across generations, with a cursor of its own, from which Enter leads on.

    Choosing it gives it the keys, and on a narrow screen all the room. No action is taken from it,
    since actions are for the tree's cursor, which may then be out of sight.
    """

    @property
    def has_keys(self) -> bool:
        return not self.tree_view.has_keys

    @property
    def cursor_style(self) -> Style:
        return self.theme.cursor if self.has_keys else self.theme.resting_cursor

    def destination(self) -> RowKey | None:
        """The row of the tree that its cursor stands for."""
        raise NotImplementedError


class ListPane(Pane):
    """A pane that has all its lines at hand, in `content`, and scrolls through them."""

    top = 0

    def content(self) -> list[Text]:
        raise NotImplementedError

    def lines(self) -> list[Text]:
        content = self.content()
        self.top = clamp(self.top, 0, len(content) - self.size.height)
        return content[self.top : self.top + self.size.height]

    def move(self, lines: int) -> None:
        self.top += lines

    def text_to_copy(self) -> list[str]:
        return [line.plain.rstrip() for line in self.content()]
