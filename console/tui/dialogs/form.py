"""The dialog with fields to fill in, such as a start's parameters.

While a field is being edited, `y` is a letter like any other. So Enter first leaves the field, and
then `y` confirms.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from console.tui.dialogs.base import STEPS, Dialog, clicked_item, clicks_item
from console.tui.dialogs.editor import Editor
from console.tui.theme import Theme
from console.tui.widgets.canvas import highlighted, styled, wrapped
from console.tui.widgets.hints import Hint
from engine.model.errors import Misuse

_BEFORE_FIRST_FIELD = -1
_MAX_ERROR_LENGTH = 200
_GAP = "  "


class _Field(NamedTuple):
    label: str
    editor: Editor


class Form(Dialog):
    def __init__(
        self,
        title: str,
        fields: dict[str, str],
        theme: Theme,
        submit: Callable[[dict[str, str]], None],
        *,
        start_editing: bool = False,
        note: Editor | None = None,
        examples: dict[str, str] | None = None,
        details: Sequence[Text] = (),
    ) -> None:
        """`fields` are the first values, by label, and `examples` what empty fields show.

        A `note` is one more field, which `submit` is not given. If `submit` raises ValueError or
        Misuse, the form shows the message and stays open.
        """
        super().__init__(title, theme)
        self._values = {label: Editor(value) for label, value in fields.items()}
        self._fields = [_Field(label, editor) for label, editor in self._values.items()]
        if note:
            self._fields.append(_Field("note", note))
        self._examples = examples or {}
        self._details = details
        self._submit = submit
        self._is_editing = start_editing
        self._position = 0 if start_editing else _BEFORE_FIRST_FIELD
        self._error = ""

    @property
    def editor(self) -> Editor | None:
        if not self._is_editing:
            return None
        return self._fields[self._position].editor

    def hints(self) -> list[Hint]:
        if self._is_editing:
            return [Hint("Enter", "done"), Hint("Tab", "next field"), Hint("Esc", "cancel")]
        return [Hint("y", "yes"), Hint("Tab", "edit"), Hint("Esc", "cancel")]

    def body(self, width: int, height: int) -> list[Text]:
        remarks = self._details
        if self._error:
            remarks = [styled(self.theme.clip(self._error, _MAX_ERROR_LENGTH), self.theme.bad)]
        below = [line for remark in remarks for line in wrapped(remark, width)]
        if below:
            below = [Text(), *below[: max(1, height // 2)]]
        room = max(1, height - len(below))
        top = max(0, self._position - room + 1)
        return self._draw_fields(width)[top : top + room] + below

    def _draw_fields(self, width: int) -> list[Text]:
        theme = self.theme
        label_width = min(width // 3, max(cell_len(field.label) for field in self._fields))
        value_width = width - len("> ") - label_width - len(_GAP)
        lines = []
        for position, (label, editor) in enumerate(self._fields):
            if editor is self.editor:
                line = Text("> ")
                value = editor.draw(value_width, theme)
            else:
                line = Text("  ")
                value = Text(theme.clip(editor.text, value_width))
            if not editor.text:
                value.append(self._examples.get(label, ""), theme.dim)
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
            self._submit({label: editor.text for label, editor in self._values.items()})
        except (ValueError, Misuse) as error:
            self._error = str(error)
            return False
        return True
