"""The widget that everything in the console is drawn on, and helpers for its lines of text.

A canvas is asked for the lines that fit it now, and writes to the terminal only those that differ
from the last time. So the whole screen can be repainted after each key and each poll, and an idle
console still writes nothing. It uses Textual's Line API, because Textual's own tree widget takes
seconds to paint 100,000 rows.
"""

import re
from collections.abc import Callable
from itertools import zip_longest
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.style import Style
from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from engine.model.text import printable

FAR = 10**12  # a number of lines to move by that reaches either end of anything

_RICH = Console()
_BLANK = Text()
_WIDEST_CHARACTER = 2  # cells
_EMOJI_SELECTOR = "\ufe0f"
_SELECTED_EMOJI = re.compile(f"(?<!\u200d).{_EMOJI_SELECTOR}")  # not one that is joined to another
_MAX_PARAGRAPHS = 200
_MAX_PARAGRAPH_LENGTH = 2000


def clamp(value: int, lowest: int, highest: int) -> int:
    """The nearest value within the bounds. If they cross, as in an empty list, `lowest` wins."""
    return max(lowest, min(value, highest))


def styled(text: str, style: Style) -> Text:
    """Text with its style as a span, since a canvas does not draw a `Text`'s base style."""
    return Text.assemble((text, style))


def wrapped(text: Text, width: int) -> list[Text]:
    return list(text.wrap(_RICH, max(_WIDEST_CHARACTER, width), overflow="fold"))


def paragraphs(text: str, width: int, style: Style) -> list[Text]:
    """Users' text, made safe and wrapped. Of a text too long for anyone to read, only the start."""
    lines = []
    for paragraph in text.strip("\n").split("\n")[:_MAX_PARAGRAPHS]:
        safe = printable(paragraph[:_MAX_PARAGRAPH_LENGTH].expandtabs())
        lines += wrapped(styled(safe, style), width)
    return lines


def highlighted(line: Text, width: int, style: Style) -> Text:
    """Give the line a style across the whole width, in place."""
    line.truncate(width, pad=True)
    line.stylize(style)
    return line


def _with_certain_widths(line: Text) -> Text:
    """Put a space for each selector that widens a symbol, as in the emoji for a warning.

    Rich gives such a symbol two cells, but tmux and many terminals give it one. The rest of its
    line would then shift, and leave old text standing at the end.
    """
    if _EMOJI_SELECTOR not in line.plain:
        return line
    certain = line.copy()
    certain.plain = _SELECTED_EMOJI.sub(_spaced, line.plain)
    return certain


def _spaced(emoji: re.Match[str]) -> str:
    symbol = emoji[0].removesuffix(_EMOJI_SELECTOR)
    is_widened = cell_len(emoji[0]) > cell_len(symbol)
    return f"{symbol} " if is_widened else emoji[0]


class _Rendered(NamedTuple):
    line: Text  # kept alive, so that no other line can get its id
    strip: Strip


class Canvas(Widget):
    """Lines of text. A subclass says which, in `lines`."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.painted: list[Text] = []
        # By the id of the line, so that a line which only scrolls is not rendered again.
        self._rendered: dict[int, _Rendered] = {}

    def lines(self) -> list[Text]:
        """The lines that fit now, from the top down."""
        raise NotImplementedError

    def repaint(self) -> None:
        width, height = self.size
        before = self.painted
        self.painted = self.lines() if width and height else []
        still_shown = self._rendered.keys() & map(id, self.painted)
        self._rendered = {line_id: self._rendered[line_id] for line_id in still_shown}

        changed = []
        for y, (old, new) in enumerate(zip_longest(before, self.painted, fillvalue=_BLANK)):
            if old != new:
                changed.append(Region(0, y, width, 1))
        if changed:
            self.refresh(*changed)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._rendered = {}

    def on_resize(self) -> None:
        self._rendered = {}
        self.repaint()

    def render_line(self, y: int) -> Strip:
        line = self.painted[y] if y < len(self.painted) else _BLANK
        width = self.size.width
        rendered = self._rendered.get(id(line))
        if rendered and rendered.strip.cell_length == width:
            return rendered.strip
        segments = _with_certain_widths(line).render(_RICH)
        strip = Strip(segments).adjust_cell_length(width).apply_style(self.rich_style)
        self._rendered[id(line)] = _Rendered(line, strip)
        return strip


class Bar(Canvas):
    """A canvas of one line, which a function draws for the width that there is."""

    def __init__(self, id: str, draw: Callable[[int], Text]) -> None:
        super().__init__(id)
        self._draw = draw

    def lines(self) -> list[Text]:
        return [self._draw(self.size.width)]
