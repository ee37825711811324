"""The console's colours and symbols: dark or light, with or without colour, Unicode or ASCII.

Everything that draws shares one `Theme`, and takes its styles from there. Users' text reaches the
screen through `Theme.fit` or `Theme.clip`, which take the control characters out of it.
"""

import os
from functools import cache
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.style import Style
from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme as TextualTheme

from console import wording
from engine.model.status import Status
from engine.model.text import printable

# The greys are pure. Over SSH there are mostly 256 colours, and among those a tinted grey would
# come out as black or cyan.
DARK = TextualTheme(
    name="dark",
    primary="#6cb6ff",
    foreground="#e6e6e6",
    background="#121212",
    surface="#1c1c1c",
    panel="#2c2c2c",
)
LIGHT = TextualTheme(
    name="light",
    primary="#0550ae",
    foreground="#1f2328",
    background="#ffffff",
    surface="#f6f6f6",
    panel="#e6e6e6",
    dark=False,
)
_TEXTUAL_COLOURLESS = "ansi-dark"


class _Colours(NamedTuple):
    """The eight ANSI colours in their usual sequence, and the backgrounds of the cursor's row."""

    grey: str  # in place of black, which could not be read on a dark background
    red: str
    green: str
    yellow: str
    blue: str
    magenta: str
    cyan: str
    white: str
    cursor: str
    resting_cursor: str


_ON_DARK = _Colours(
    grey="#9aa0a6",
    red="#ff7b72",
    green="#57c96b",
    yellow="#e3b341",
    blue="#6cb6ff",
    magenta="#d2a8ff",
    cyan="#56d4dd",
    white="#e6e6e6",
    cursor="#1c3f75",
    resting_cursor="#2c2c2c",
)
_ON_LIGHT = _Colours(
    grey="#59636e",
    red="#cf222e",
    green="#1a7f37",
    yellow="#8a5a00",
    blue="#0550ae",
    magenta="#8250df",
    cyan="#1b7c83",
    white="#59636e",
    cursor="#c0d8ff",
    resting_cursor="#ebebeb",
)
_ANSI_COLOURS = 8


def _log_colours(theme: TextualTheme, colours: _Colours) -> TerminalTheme:
    """What the colours that jobs print become, so that each can be read on this background."""
    background = Color.parse(str(theme.background)).rgb
    foreground = Color.parse(str(theme.foreground)).rgb
    normal = [Color.parse(colour).rgb for colour in colours[:_ANSI_COLOURS]]
    return TerminalTheme(background, foreground, normal)


DARK_LOG_COLOURS = _log_colours(DARK, _ON_DARK)
LIGHT_LOG_COLOURS = _log_colours(LIGHT, _ON_LIGHT._replace(grey="#1f2328"))

_TO_ASCII = str.maketrans(
    "▾▸─│…·┆╌║═╮╭╯╰├┤┬┴┼█▓░↑•▒▁▂▃▄▅▆▇",
    "v>-|~-:.!=..''||+++#x.^*%__--==#",
)
_LIGHT_BACKGROUNDS = ("7", "15")
_CHARACTERS_PER_CELL = 4  # more than ordinary text has, even with combining accents
CLICKED_KEY = "key"  # where `clicks` keeps its key, in a style's metadata


@cache
def clicks(key: str) -> Style:
    """A style that makes a click on the text as good as pressing the key."""
    return Style(meta={CLICKED_KEY: key})


def _prefers_light() -> bool:
    chosen = os.environ.get("JOBNET_THEME", "").lower()
    if chosen:
        return chosen == "light"
    # Some terminals tell their colours in COLORFGBG, with the background last.
    background = os.environ.get("COLORFGBG", "").rpartition(";")[2]
    return background in _LIGHT_BACKGROUNDS


def _safe_start(text: str, width: int) -> str:
    """As much of the text as could fill the width, made safe. A huge text so costs no more."""
    return printable(text[: _CHARACTERS_PER_CELL * max(0, width) + 1])


class Theme:
    """The styles in use, named by what they are for. They change in place with `toggle_dark`."""

    plain = Style()
    bold = Style(bold=True)
    reverse = Style(reverse=True)

    def __init__(self, *, dark: bool, ascii_only: bool, colourless: bool) -> None:
        self.dark = dark
        self.ascii_only = ascii_only
        self.colourless = colourless
        self._make_styles()

    @classmethod
    def from_environment(cls, *, ascii_only: bool) -> "Theme":
        # Textual takes the colours out of logs whenever NO_COLOR is set, even to nothing.
        colourless = "NO_COLOR" in os.environ
        return cls(dark=not _prefers_light(), ascii_only=ascii_only, colourless=colourless)

    def toggle_dark(self) -> None:
        self.dark = not self.dark
        self._make_styles()

    @property
    def textual_name(self) -> str:
        """The name of the Textual theme that gives the backgrounds and borders."""
        if self.colourless:
            return _TEXTUAL_COLOURLESS
        if self.dark:
            return DARK.name
        return LIGHT.name

    def _make_styles(self) -> None:
        colours = _ON_DARK if self.dark else _ON_LIGHT
        self.dim = self._coloured(colours.grey)
        self.accent = self._coloured(colours.blue)
        self.bad = self._coloured(colours.red)
        self.caution = self._coloured(colours.yellow)
        self.branch = self._coloured(colours.magenta)  # an edge that is taken on a condition
        self.key = self.accent + self.bold
        self.match = self.caution + self.reverse
        self.cursor = Style(bgcolor=colours.cursor)
        self.resting_cursor = Style(bgcolor=colours.resting_cursor)  # the keys are elsewhere
        if self.colourless:
            self.bad = self.bold
            self.cursor = self.reverse
            self.resting_cursor = self.bold
        self._by_colour_name = {
            "bright_black": self.dim,
            "blue": self.accent,
            "red": self.bad,
            "yellow": self.caution,
            "green": self._coloured(colours.green),
            "magenta": self.branch,
            "cyan": self._coloured(colours.cyan),
        }

    def _coloured(self, colour: str) -> Style:
        if self.colourless:
            return self.plain
        return Style(color=colour)

    def status_style(self, status: Status) -> Style:
        return self._by_colour_name[wording.LOOKS[status].colour]

    def status_symbol(self, status: Status) -> str:
        return wording.status_symbol(status, self.ascii_only)

    def status_label(self, status: Status) -> str:
        return wording.status_label(status, self.ascii_only)

    def glyphs(self, characters: str) -> str:
        """The console's own lines and arrows, in ASCII if need be. Never for users' text."""
        if self.ascii_only:
            return characters.translate(_TO_ASCII)
        return characters

    def fit(self, text: str, width: int) -> str:
        """Users' text, made safe, and padded or cut to exactly `width` cells."""
        text = _safe_start(text, width)
        if width > 0 and cell_len(text) > width:
            return set_cell_size(text, width - 1) + self.glyphs("…")
        return set_cell_size(text, max(0, width))

    def clip(self, text: str, width: int) -> str:
        """Users' text, made safe, and cut to at most `width` cells."""
        needed = cell_len(_safe_start(text, width))
        return self.fit(text, min(width, needed))
