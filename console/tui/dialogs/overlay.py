"""The box in the middle of the screen in which the open dialog is drawn."""

from rich.text import Text

from console.tui.dialogs.base import Dialog
from console.tui.widgets.canvas import Canvas, paragraphs
from console.tui.widgets.hints import hint_line

_MIN_INNER_WIDTH = 2
_FRAME_WIDTH = 4  # the border and the padding, as console.tcss sets them
_FRAME_HEIGHT = 2
_MAX_TITLE_LINES = 2
_MIN_HEIGHT_FOR_GAPS = 14


class Overlay(Canvas):
    def __init__(self) -> None:
        super().__init__()
        self._lines: list[Text] = []

    def lines(self) -> list[Text]:
        return self._lines

    def show(self, dialog: Dialog | None) -> None:
        """Draw the dialog in a box that just holds it, or hide the box."""
        if dialog is None or dialog.IN_FOOTER:
            self.display = False
            return
        screen = self.app.size
        inner_width = max(_MIN_INNER_WIDTH, min(dialog.MAX_WIDTH, screen.width) - _FRAME_WIDTH)
        self._lines = _draw(dialog, inner_width, screen.height)

        width = inner_width + _FRAME_WIDTH
        height = len(self._lines) + _FRAME_HEIGHT
        self.display = True
        self.styles.width = width
        self.styles.height = height
        self.styles.offset = ((screen.width - width) // 2, max(0, (screen.height - height) // 2))
        self.repaint()


def _draw(dialog: Dialog, width: int, screen_height: int) -> list[Text]:
    gap = [Text()] if screen_height >= _MIN_HEIGHT_FOR_GAPS else []
    title = paragraphs(dialog.title, width, dialog.theme.bold)[:_MAX_TITLE_LINES]
    taken = _FRAME_HEIGHT + len(title) + 2 * len(gap) + 1  # the last is the line of hints
    body = dialog.body(width, max(1, screen_height - taken))
    hints = hint_line(dialog.hints(), width, dialog.theme)[1:]  # the box has its own padding
    return [*title, *gap, *body, *gap, hints]
