"""The dialog with fields to fill in, such as a start's parameters.

While a field is being edited, `y` is a letter like any other. So Enter first leaves the field, and
then `y` confirms.
"""

from collections.abc import Callable

from rich.cells import cell_len
from rich.text import Text

from console.tui.dialogs.base import STEPS, Dialog, clicked_item, clicks_item
from console.tui.dialogs.editor import Editor
from console.tui.theme import Theme
from console.tui.widgets.canvas import highlighted, styled, wrapped
from console.tui.widgets.hints import Hint

_BEFORE_FIRST_FIELD = -1
_MAX_ERROR_LENGTH = 200
_GAP = "  "


class Form(Dialog):
    def __init__(
        self,
        title: str,
        fields: dict[str, str],
        theme: Theme,
        submit: Callable[[dict[str, str]], None],
        *,
        start_editing: bool = False,
    ) -> None:
        """`fields` are the first values, by label.

        If `submit` raises ValueError, the form shows the message and stays open.
        """
        super().__init__(title, theme)
        self._fields = {label: Editor(value) for label, value in fields.items()}
        self._submit = submit
        self._is_editing = start_editing
        self._position = 0 if start_editing else _BEFORE_FIRST_FIELD
        self._error = ""

    @property
    def editor(self) -> Editor | None:
        if not self._is_editing:
            return None
        return list(self._fields.values())[self._position]

    def hints(self) -> list[Hint]:
        if self._is_editing:
            return [Hint("Enter", "done"), Hint("Tab", "next field"), Hint("Esc", "cancel")]
        return [Hint("y", "yes"), Hint("Tab", "edit"), Hint("Esc", "cancel")]

    def body(self, width: int, height: int) -> list[Text]:
        error_lines = []
        if self._error:
            message = styled(self.theme.clip(self._error, _MAX_ERROR_LENGTH), self.theme.bad)
            error_lines = [Text(), *wrapped(message, width)]
        room = max(1, height - len(error_lines))
        top = max(0, self._position - room + 1)
        return self._draw_fields(width)[top : top + room] + error_lines

    def _draw_fields(self, width: int) -> list[Text]:
        theme = self.theme
        label_width = min(width // 3, max(map(cell_len, self._fields)))
        value_width = width - len("> ") - label_width - len(_GAP)
        lines = []
        for position, (label, editor) in enumerate(self._fields.items()):
            if editor is self.editor:
                line = Text("> ")
                value = editor.draw(value_width, theme)
            else:
                line = Text("  ")
                value = Text(theme.clip(editor.text, value_width))
            line.append(theme.fit(label, label_width), theme.dim)
            line.append(_GAP)
            line.append(highlighted(value, value_width, theme.resting_cursor))
            line.stylize(clicks_item(position))
            lines.append(line)
        return lines

    def press(self, key: str) -> bool:
        clicked = clicked_item(key)
        if clicked is not None:
            self._edit(clicked)
        elif key in STEPS:
            self._edit(max(_BEFORE_FIRST_FIELD, self._position + STEPS[key]))
        elif key == "enter":
            self._position = max(0, self._position)
            self._is_editing = not self._is_editing
        elif self.editor:
            self.editor.press(key)
        elif key == "y":
            return self._try_to_submit()
        elif key == "n":
            return True
        return False

    def _edit(self, position: int) -> None:
        self._position = position % len(self._fields)
        self._is_editing = True

    def _try_to_submit(self) -> bool:
        try:
            self._submit({label: editor.text for label, editor in self._fields.items()})
        except ValueError as error:
            self._error = str(error)
            return False
        return True
