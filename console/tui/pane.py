"""What the panes beside the tree have in common."""

from rich.text import Text
from textual.binding import Binding
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from console.tui.feed import Feed
from console.tui.ink import Ink
from console.tui.outline import Selection


class Pane(Widget, can_focus=True):
    """A pane asks the feed about the selected row, and says which lines to show."""

    TITLE = ""
    BINDINGS = [
        Binding("down,j", "move(1)"),
        Binding("up,k", "move(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("pageup", "page(-1)"),
        Binding("home,g", f"move({-(10**12)})"),
        Binding("end,G", f"move({10**12})"),
    ]

    def __init__(self, feed: Feed, ink: Ink) -> None:
        super().__init__()
        self.feed, self.ink = feed, ink
        self.selection: Selection | None = None
        self._painted: list[Text] = []

    def show(self, selection: Selection | None) -> None:
        """Called when the cursor moves, and with each update, while the pane is the chosen one."""
        raise NotImplementedError

    def lines(self) -> list[Text]:
        """Those that fit the pane now."""
        raise NotImplementedError

    def action_move(self, lines: int) -> None:
        raise NotImplementedError

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 2))

    def on_mouse_scroll_down(self) -> None:
        self.action_move(3)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-3)

    def on_resize(self) -> None:
        self.repaint()

    def repaint(self) -> None:
        """Only the lines that differ, so that an idle console writes nothing."""
        old, self._painted = self._painted, self.lines()
        for y in range(self.size.height):
            if old[y : y + 1] != self._painted[y : y + 1]:
                self.refresh(Region(0, y, self.size.width, 1))

    def render_line(self, y: int) -> Strip:
        segments = self._painted[y].render(self.app.console) if y < len(self._painted) else ()
        return Strip(segments).adjust_cell_length(self.size.width).apply_style(self.rich_style)


class ListPane(Pane):
    """A pane whose whole content is at hand."""

    def __init__(self, feed: Feed, ink: Ink) -> None:
        super().__init__(feed, ink)
        self.content: list[Text] = []
        self.top = 0

    def set_content(self, content: list[Text]) -> None:
        self.content = content
        self.action_move(0)

    def lines(self) -> list[Text]:
        return self.content[self.top : self.top + self.size.height]

    def action_move(self, lines: int) -> None:
        self.top = max(0, min(self.top + lines, len(self.content) - self.size.height))
        self.repaint()
