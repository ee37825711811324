"""The one kind of widget: lines of text on the Line API, of which only those that differ are written."""

from collections.abc import Callable
from itertools import zip_longest

from rich.console import Console
from rich.style import Style
from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from engine.model.text import printable

_RICH, _BLANK = Console(), Text()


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
    def __init__(
        self, id: str | None = None, draw: Callable[[int], list[Text]] = lambda _: []
    ) -> None:
        super().__init__(id=id)
        self.painted: list[Text] = []
        self._draw = draw
        self._strips: dict[
            int, tuple[Text, Strip]
        ] = {}  # by the line's id, so that scrolling makes none again

    def lines(self) -> list[Text]:
        """Those that fit now."""
        return self._draw(self.size.width)

    def repaint(self) -> None:
        width, height = self.size
        old, self.painted = self.painted, self.lines() if width and height else []
        self._strips = {
            id(line): self._strips[id(line)] for line in self.painted if id(line) in self._strips
        }
        pairs = enumerate(zip_longest(old, self.painted, fillvalue=_BLANK))
        if changed := [Region(0, y, width, 1) for y, (before, after) in pairs if before != after]:
            self.refresh(*changed)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips = {}

    def on_resize(self) -> None:
        self._strips = {}
        self.repaint()

    def render_line(self, y: int) -> Strip:
        line, width = self.painted[y] if y < len(self.painted) else _BLANK, self.size.width
        if id(line) not in self._strips or self._strips[id(line)][1].cell_length != width:
            strip = Strip(line.render(_RICH)).adjust_cell_length(width).apply_style(self.rich_style)
            self._strips[id(line)] = (line, strip)
        return self._strips[id(line)][1]
