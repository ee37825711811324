"""A line that is being typed, with the usual keys of a shell."""

from rich.cells import cell_len
from rich.text import Text

from console.tui.theme import Theme
from console.tui.widgets.canvas import clamp
from engine.model.text import printable

_CARET_WIDTH = 2  # it may stand on a wide character


class Editor:
    def __init__(self, text: str = "") -> None:
        self.text = text
        self._caret = len(text)

    def insert(self, text: str) -> None:
        self.text = self.text[: self._caret] + text + self.text[self._caret :]
        self._caret += len(text)

    def press(self, key: str) -> None:
        caret = self._caret
        match key:
            case "left":
                self._move_to(caret - 1)
            case "right":
                self._move_to(caret + 1)
            case "home" | "ctrl+a":
                self._move_to(0)
            case "end" | "ctrl+e":
                self._move_to(len(self.text))
            case "backspace":
                self._delete(max(0, caret - 1), caret)
            case "delete":
                self._delete(caret, caret + 1)
            case "ctrl+w":
                word_start = self.text[:caret].rstrip().rfind(" ") + 1
                self._delete(word_start, caret)
            case "ctrl+u":
                self._delete(0, caret)
            case "ctrl+k":
                self._delete(caret, len(self.text))
            case _ if len(key) == 1:
                self.insert(key)

    def _move_to(self, caret: int) -> None:
        self._caret = clamp(caret, 0, len(self.text))

    def _delete(self, start: int, end: int) -> None:
        self.text = self.text[:start] + self.text[end:]
        self._caret = start

    def draw(self, width: int, theme: Theme) -> Text:
        """The line, scrolled so that the caret is in view."""
        caret = self._caret
        before = printable(self.text[max(0, caret - width) : caret])
        while before and cell_len(before) > width - _CARET_WIDTH:
            before = before[1:]
        under = printable(self.text[caret : caret + 1]) or " "
        after = printable(self.text[caret + 1 :][:width])
        return Text.assemble(before, (under, theme.reverse), after)
