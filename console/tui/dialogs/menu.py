"""The dialogs that lead to an action: a row's menu, and the palette, in which one types to search.

Enter is enough to choose here, because the action then asks for itself.
"""

from collections.abc import Callable

from rich.text import Text

from console.tui.dialogs.base import STEPS, STEPS_WITH_LETTERS, Dialog, clicked_item
from console.tui.dialogs.editor import Editor
from console.tui.dialogs.options import Option, draw_options, option_for_key
from console.tui.theme import Theme
from console.tui.widgets.canvas import clamp
from console.tui.widgets.hints import Hint

_MAX_PALETTE_LINES = 12
_PALETTE_PROMPT = ": "


class Menu(Dialog):
    def __init__(
        self, title: str, options: list[Option], theme: Theme, enter_does: str = "do it"
    ) -> None:
        super().__init__(title, theme)
        self._enter_does = enter_does
        self._options = options
        self._chosen = 0

    def hints(self) -> list[Hint]:
        return [Hint("Enter", self._enter_does), Hint("j k", "choose", "j"), Hint("Esc", "close")]

    def body(self, width: int, height: int) -> list[Text]:
        return draw_options(self._options, self._chosen, width, height, self.theme)

    def press(self, key: str) -> bool:
        if key in STEPS_WITH_LETTERS:
            self._step(STEPS_WITH_LETTERS[key])
            return False
        option = self._confirmed_by(key) or option_for_key(self._options, key)
        if option:
            option.run()
            return True
        return key in ("q", "a")

    def _step(self, step: int) -> None:
        if self._options:
            self._chosen = (self._chosen + step) % len(self._options)

    def _confirmed_by(self, key: str) -> Option | None:
        """The option to run, if the key is Enter or a click."""
        position = self._chosen if key == "enter" else clicked_item(key)
        if position is None or position >= len(self._options):
            return None
        return self._options[position]


class Palette(Menu):
    """A menu whose options are what `find` returns for the text typed so far."""

    def __init__(self, title: str, find: Callable[[str], list[Option]], theme: Theme) -> None:
        super().__init__(title, find(""), theme)
        self._find = find
        self._editor = Editor()
        self._searched = ""

    @property
    def editor(self) -> Editor:
        return self._editor

    def hints(self) -> list[Hint]:
        return [Hint("Enter", "do it"), Hint("Up Down", "choose", "down"), Hint("Esc", "close")]

    def body(self, width: int, height: int) -> list[Text]:
        typed = self._editor.draw(width - len(_PALETTE_PROMPT), self.theme)
        prompt = Text.assemble((_PALETTE_PROMPT, self.theme.key), typed)
        list_height = clamp(height - 1, 1, _MAX_PALETTE_LINES)
        lines = super().body(width, list_height) or [Text("  Nothing matches.")]
        padding = [Text()] * (list_height - len(lines))
        return [prompt, *lines, *padding]

    def press(self, key: str) -> bool:
        option = self._confirmed_by(key)
        if option:
            option.run()
            return True
        if key in STEPS:
            self._step(STEPS[key])
        else:
            self._editor.press(key)
        if self._editor.text != self._searched:
            self._searched = self._editor.text
            self._options = self._find(self._searched)
            self._chosen = 0
        return False
