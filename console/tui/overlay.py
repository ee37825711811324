"""The box in which a dialog is drawn, over the screen."""

from rich.text import Text

from console.tui import bars
from console.tui.canvas import Canvas, paragraphs
from console.tui.dialogs import Dialog

_WIDTH = 80


class Overlay(Canvas):
    def __init__(self) -> None:
        super().__init__()
        self._lines: list[Text] = []

    def lines(self) -> list[Text]:
        return self._lines

    def show(self, dialog: Dialog | None) -> None:
        self.display = dialog is not None
        if dialog is None:
            return
        columns, rows = self.app.size
        width, gap = max(2, min(_WIDTH, columns) - 4), [Text()] * (rows >= 14)
        title = paragraphs(dialog.title, width, dialog.ink.bold)[:2]
        body = dialog.body(width, max(1, rows - 3 - len(title) - 2 * len(gap)))
        self._lines = [*title, *gap, *body, *gap, bars.keys(dialog.hints(), width, dialog.ink)[1:]]
        height = len(self._lines) + 2
        self.styles.width, self.styles.height = width + 4, height
        self.styles.offset = ((columns - width - 4) // 2, max(0, (rows - height) // 2))
        self.repaint()
