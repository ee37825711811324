"""The line on which a filter or a search is typed. It leaves the rest of the screen in view."""

from collections.abc import Callable

from rich.text import Text

from console.tui.dialogs.base import Dialog
from console.tui.dialogs.editor import Editor
from console.tui.theme import Theme
from console.tui.widgets.hints import Hint

_TITLE_WIDTH = 14


class SearchLine(Dialog):
    IN_FOOTER = True

    def __init__(
        self,
        title: str,
        theme: Theme,
        search: Callable[[str], None],
        *,
        text: str = "",
        as_you_type: bool = False,
    ) -> None:
        """`search` gets the text at Enter; or `as_you_type` after each key, and none at Esc."""
        super().__init__(title, theme)
        self._editor = Editor(text)
        self._search = search
        self._as_you_type = as_you_type

    @property
    def editor(self) -> Editor:
        return self._editor

    def hints(self) -> list[Hint]:
        return []

    def body(self, width: int, height: int) -> list[Text]:
        typed = self._editor.draw(width - _TITLE_WIDTH, self.theme)
        return [Text.assemble((f" {self.title} /", self.theme.key), typed)]

    def press(self, key: str) -> bool:
        self._editor.press(key)
        if self._as_you_type and key == "escape":
            self._search("")
        elif self._as_you_type or key == "enter":
            self._search(self._editor.text)
        return key in ("enter", "down", "up")
