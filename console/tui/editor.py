"""A line being typed.

Textual's Input takes its keys from a queue of its own. Over a slow link, where `/stock` arrives at once,
letters would then act as commands before the field had the focus. This one takes each key in its turn.
"""

from rich.cells import cell_len
from rich.text import Text

from console.tui.ink import Ink
from engine.model.text import printable


class Editor:
    def __init__(self, text: str = "") -> None:
        self.text, self._at = text, len(text)

    def insert(self, text: str) -> None:
        self.text = self.text[: self._at] + text + self.text[self._at :]
        self._at += len(text)

    def _cut(self, first: int, last: int) -> None:
        first = max(0, first)
        self.text, self._at = self.text[:first] + self.text[last:], first

    def press(self, key: str) -> None:
        at, end = self._at, len(self.text)
        places = {
            "left": at - 1,
            "right": at + 1,
            "home": 0,
            "ctrl+a": 0,
            "end": end,
            "ctrl+e": end,
        }
        word = self.text[:at].rstrip().rfind(" ") + 1
        cuts = {"backspace": (at - 1, at), "delete": (at, at + 1), "ctrl+w": (word, at)}
        cuts |= {"ctrl+u": (0, at), "ctrl+k": (at, end)}
        if key in places:
            self._at = max(0, min(places[key], end))
        elif key in cuts:
            self._cut(*cuts[key])
        elif len(key) == 1:
            self.insert(key)

    def line(self, width: int, ink: Ink) -> Text:
        """With the cursor in view."""
        before = printable(self.text[max(0, self._at - width) : self._at])
        while before and cell_len(before) > width - 2:
            before = before[1:]
        under = printable(self.text[self._at : self._at + 1]) or " "
        return Text.assemble(
            before, (under, ink.reverse), printable(self.text[self._at + 1 :][:width])
        )
