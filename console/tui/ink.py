"""Colours and symbols for the theme and character set in use."""

from rich.cells import cell_len, set_cell_size
from rich.style import Style
from textual.color import Color
from textual.theme import Theme

from console.wording import LOOKS, status_label
from engine.model.status import Status
from engine.model.text import printable

_ASCII = str.maketrans({"▾": "v", "▸": ">", "─": "-", "│": "|", "…": "~", "·": "-"})


class Ink:
    def __init__(self, theme: Theme, ascii_only: bool) -> None:
        self.ascii_only = ascii_only
        dark = theme.dark

        def colour(on_dark: str, on_light: str) -> Style:
            return Style(color=Color.parse(on_dark if dark else on_light).rich_color)

        self.plain, self.bold = Style(), Style(bold=True)
        self.dim = colour("#8b949e", "#656d76")
        self.accent = colour("#6cb6ff", "#0550ae")
        self.bad = colour("#ff7b72", "#cf222e")
        self.caution = colour("#e3b341", "#9a6700")
        self.cursor = Style(bgcolor="#2d3f5a" if dark else "#cfe3ff", bold=True)
        self._by_name = {
            "bright_black": self.dim,
            "blue": self.accent,
            "red": self.bad,
            "yellow": self.caution,
            "green": colour("#57c96b", "#1a7f37"),
            "magenta": colour("#d2a8ff", "#8250df"),
            "cyan": colour("#56d4dd", "#1b7c83"),
        }

    def of(self, status: Status) -> Style:
        return self._by_name[LOOKS[status].colour]

    def symbol(self, status: Status) -> str:
        return LOOKS[status].ascii if self.ascii_only else LOOKS[status].symbol

    def label(self, status: Status) -> str:
        return status_label(status, self.ascii_only)

    def draw(self, characters: str) -> str:
        """For the console's own symbols, never for users' text."""
        return characters.translate(_ASCII) if self.ascii_only else characters

    def fit(self, text: str, width: int) -> str:
        """Users' text, made safe, in exactly so many cells."""
        text = printable(text[: 4 * width + 1])
        if width > 0 and cell_len(text) > width:
            return set_cell_size(text, width - 1) + self.draw("…")
        return set_cell_size(text, max(0, width))
