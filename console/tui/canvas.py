"""The one kind of widget: lines of text on the Line API, of which only those that differ are written."""

from collections.abc import Callable

from rich.console import Console
from rich.style import Style
from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from engine.model.text import printable

_RICH = Console()


def wrapped(text: Text, width: int) -> list[Text]:
    return list(text.wrap(_RICH, max(2, width), overflow="fold"))


def paragraphs(text: str, width: int, style: Style) -> list[Text]:
    """Users' text, made safe. Of what nobody would read to its end, only the start."""
    safe = (printable(line[:2000].expandtabs()) for line in text.strip("\n").split("\n")[:200])
    return [row for line in safe for row in wrapped(Text.assemble((line, style)), width)]


def highlighted(line: Text, width: int, style: Style) -> Text:
    line.truncate(width, pad=True)
    line.stylize(style)
    return line


class Canvas(Widget):
    def __init__(self, id: str | None = None, draw: Callable[[int], list[Text]] = lambda _: []) -> None:
        super().__init__(id=id)
        self.painted: list[Text] = []
        self._draw = draw

    def lines(self) -> list[Text]:
        """Those that fit now."""
        return self._draw(self.size.width)

    def repaint(self) -> None:
        width, height = self.size
        old, self.painted = self.painted, self.lines() if width and height else []
        for y in range(height):
            if old[y : y + 1] != self.painted[y : y + 1]:
                self.refresh(Region(0, y, width, 1))

    def on_resize(self) -> None:
        self.repaint()

    def render_line(self, y: int) -> Strip:
        segments = self.painted[y].render(_RICH) if y < len(self.painted) else ()
        return Strip(segments).adjust_cell_length(self.size.width).apply_style(self.rich_style)
