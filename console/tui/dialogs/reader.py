"""The dialog that only shows a text, such as the help or a long refusal."""

from collections.abc import Callable

from rich.text import Text

from console.tui.dialogs.base import STEPS_WITH_LETTERS, Dialog
from console.tui.theme import Theme
from console.tui.widgets.canvas import FAR, clamp
from console.tui.widgets.hints import Hint

_STEP = 3  # lines
_PAGE = 15
_LINES_BY_KEY = {key: step * _STEP for key, step in STEPS_WITH_LETTERS.items()} | {
    "pagedown": _PAGE,
    " ": _PAGE,
    "pageup": -_PAGE,
    "G": FAR,
    "g": -FAR,
}


class Reader(Dialog):
    def __init__(self, title: str, draw: Callable[[int], list[Text]], theme: Theme) -> None:
        """`draw` gives all the lines of the text, at a width."""
        super().__init__(title, theme)
        self._draw = draw
        self._top = 0
        self._overflows = False

    def hints(self) -> list[Hint]:
        if self._overflows:
            return [Hint("j k", "scroll for more", "j"), Hint("Esc", "close")]
        return [Hint("Esc", "close")]

    def body(self, width: int, height: int) -> list[Text]:
        lines = self._draw(width)
        self._overflows = len(lines) > height
        self._top = clamp(self._top, 0, len(lines) - height)
        return lines[self._top : self._top + height]

    def press(self, key: str) -> bool:
        self._top += _LINES_BY_KEY.get(key, 0)
        return key in ("q", "enter", "?")
