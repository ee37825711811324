"""The dialog that asks before something is done: which of several options, or just whether."""

from collections.abc import Sequence

from rich.text import Text

from console.tui.dialogs.base import NOTE_CLICKED, STEPS_WITH_LETTERS, Dialog, clicked_item
from console.tui.dialogs.editor import Editor
from console.tui.dialogs.options import Option, draw_options, option_for_key
from console.tui.theme import Theme, clicks
from console.tui.widgets.canvas import clamp, styled, wrapped
from console.tui.widgets.hints import Hint

_MIN_DETAIL_LINES = 3  # which a long list of options leaves for the details
_PAGES = {"pagedown": 1, " ": 1, "pageup": -1}
_NOTE_LABEL = "Note: "


class ChoiceDialog(Dialog):
    """Only `y` confirms, so that no stray Enter kills a job. If `harmless`, Enter does too.

    With a `note`, Tab edits that. It takes no line until then, so the usual question stays short.
    """

    def __init__(
        self,
        title: str,
        options: Sequence[Option],
        theme: Theme,
        *,
        harmless: bool = False,
        note: Editor | None = None,
    ) -> None:
        super().__init__(title, theme)
        self._options = options
        self._confirming_keys = ("y", "enter") if harmless else ("y",)
        self._note = note
        self._is_editing = False
        self._height = 0  # it only grows, so that the box does not jump as the choice moves
        self._page = 0  # of the details
        self._choose(0)

    @property
    def editor(self) -> Editor | None:
        return self._note if self._is_editing else None

    def hints(self) -> list[Hint]:
        if self._is_editing:
            return [Hint("Enter", "done"), Hint("Esc", "cancel")]
        hints = [Hint("y", "yes")]
        if len(self._options) > 1:
            hints.append(Hint("j k", "choose", "j"))
        if self._note:
            hints.append(Hint("Tab", "note"))
        return [*hints, Hint("Esc", "cancel")]

    def body(self, width: int, height: int) -> list[Text]:
        note = self._draw_note(width)
        height = max(1, height - len(note))
        details = []
        for detail in self._options[self._chosen].details:
            details += wrapped(detail, width)
        if details:
            lines = [*self._draw_options(width, height - _MIN_DETAIL_LINES), Text()]
            lines += self._page_of(details, room=height - len(lines))
        else:
            lines = self._draw_options(width, height)

        self._height = min(height, max(self._height, len(lines)))
        return lines[:height] + [Text()] * (self._height - len(lines)) + note

    def _page_of(self, details: list[Text], room: int) -> list[Text]:
        if len(details) <= room:
            return details
        page_height = max(1, room - 1)
        self._page = clamp(self._page, 0, (len(details) - 1) // page_height)
        top = self._page * page_height
        rest = len(details) - top - page_height
        more = f"and {rest} more lines (PgDn)" if rest > 0 else "the end (PgUp)"
        return [*details[top : top + page_height], styled(more, self.theme.dim)]

    def _draw_note(self, width: int) -> list[Text]:
        if self._note is None or not (self._is_editing or self._note.text):
            return []
        room = width - len(_NOTE_LABEL)
        text = Text(self.theme.clip(self._note.text, room))
        if self._is_editing:
            text = self._note.draw(room, self.theme)
        line = Text.assemble((_NOTE_LABEL, self.theme.bold), text)
        line.stylize(clicks(NOTE_CLICKED))
        return [line]

    def _draw_options(self, width: int, height: int) -> list[Text]:
        if len(self._options) > 1:
            return draw_options(self._options, self._chosen, width, max(1, height), self.theme)
        [option] = self._options
        sentence = option.label
        if option.explanation:
            sentence += f": {option.explanation}"
        return wrapped(Text(sentence), width)

    def press(self, key: str) -> bool:
        if self._note and (self._is_editing or key in ("tab", NOTE_CLICKED)):
            self._press_in_note(self._note, key)
            return False
        self._page += _PAGES.get(key, 0)
        option = option_for_key(self._options, key)
        if key in self._confirming_keys:
            option = self._options[self._chosen]
        if option:
            option.run()
            return True

        clicked = clicked_item(key)
        if clicked is not None:
            self._choose(clicked)
        elif key in STEPS_WITH_LETTERS:
            self._choose(self._chosen + STEPS_WITH_LETTERS[key])
        return key in ("n", "q")

    def _press_in_note(self, note: Editor, key: str) -> None:
        if key in ("tab", "enter", NOTE_CLICKED):
            self._is_editing = not self._is_editing
        else:
            note.press(key)

    def _choose(self, position: int) -> None:
        self._page = 0
        self._chosen = position % len(self._options)
        on_chosen = self._options[self._chosen].on_chosen
        if on_chosen:
            on_chosen()
