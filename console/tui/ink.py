"""Colours and symbols for the theme and character set in use."""

import os
from functools import cache

from rich.cells import cell_len, set_cell_size
from rich.style import Style
from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme

from console.wording import LOOKS, status_label
from engine.model.status import Status
from engine.model.text import printable

# The greys are pure. Over SSH there are mostly 256 colours, among which tinted ones would all be black or cyan.
DARK = Theme(
    "dark",
    "#6cb6ff",
    foreground="#e6e6e6",
    background="#121212",
    surface="#1c1c1c",
    panel="#2c2c2c",
)
LIGHT = Theme(
    "light",
    "#0550ae",
    foreground="#1f2328",
    background="#ffffff",
    surface="#f6f6f6",
    panel="#e6e6e6",
    dark=False,
)


def _palette(theme: Theme, colours: str) -> TerminalTheme:
    ground, text, *eight = (
        Color.parse(str(one)).rgb for one in (theme.background, theme.foreground, *colours.split())
    )
    return TerminalTheme(ground, text, eight)


# For the colours that jobs print. Black on dark, and white on light, must still be readable.
LOG_COLOURS = (
    _palette(DARK, "#9aa0a6 #ff7b72 #57c96b #e3b341 #6cb6ff #d2a8ff #56d4dd #e6e6e6"),
    _palette(LIGHT, "#1f2328 #cf222e #1a7f37 #8a5a00 #0550ae #8250df #1b7c83 #59636e"),
)

_ASCII = str.maketrans("▾▸─│…·┆╌║═╮╭╯╰├┤┬┴┼█▓░↑•", "v>-|~-:.!=..''||+++#x.^*")


def prefers_light() -> bool:
    """Some terminals tell their background in COLORFGBG."""
    chosen = os.environ.get("JOBNET_THEME", "").lower()
    return (
        chosen == "light"
        if chosen
        else os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    )


@cache
def clicks(key: str) -> Style:
    """A click on text in this style is as good as that key."""
    return Style(meta={"key": key})


class Ink:
    def __init__(self, dark: bool, ascii_only: bool, colourless: bool) -> None:
        self.ascii_only, self.colourless = ascii_only, colourless
        self.mix(dark)

    def mix(self, dark: bool) -> None:
        self.dark = dark

        def colour(on_dark: str, on_light: str) -> Style:
            return Style() if self.colourless else Style(color=on_dark if dark else on_light)

        self.plain, self.bold, self.reverse = Style(), Style(bold=True), Style(reverse=True)
        self.dim = colour("#9aa0a6", "#59636e")
        self.accent = colour("#6cb6ff", "#0550ae")
        self.key = self.accent + self.bold
        self.bad = colour("#ff7b72", "#cf222e") + Style(bold=self.colourless or None)
        self.caution = colour("#e3b341", "#8a5a00")
        self.choice = colour("#d2a8ff", "#8250df")
        self.match = self.caution + self.reverse
        self.cursor = (
            self.reverse if self.colourless else Style(bgcolor="#1c3f75" if dark else "#c0d8ff")
        )
        self.resting_cursor = (
            self.bold if self.colourless else Style(bgcolor="#2c2c2c" if dark else "#ebebeb")
        )
        self._by_name = {
            "bright_black": self.dim,
            "blue": self.accent,
            "red": self.bad,
            "yellow": self.caution,
            "green": colour("#57c96b", "#1a7f37"),
            "magenta": self.choice,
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
        text = printable(text[: 4 * max(0, width) + 1])
        if width > 0 and cell_len(text) > width:
            return set_cell_size(text, width - 1) + self.draw("…")
        return set_cell_size(text, max(0, width))

    def clip(self, text: str, width: int) -> str:
        """The same, in at most so many."""
        return self.fit(text, min(width, cell_len(printable(text[: 4 * max(0, width) + 1]))))
