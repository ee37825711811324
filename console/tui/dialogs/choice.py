"""The dialog that asks before something is done: which of several options, or just whether."""

from collections.abc import Sequence

from rich.text import Text

from console.tui.dialogs.base import STEPS_WITH_LETTERS, Dialog, clicked_item
from console.tui.dialogs.options import Option, draw_options, option_for_key
from console.tui.theme import Theme
from console.tui.widgets.canvas import styled, wrapped
from console.tui.widgets.hints import Hint

_MIN_DETAIL_LINES = 3  # which a long list of options leaves for the details


class ChoiceDialog(Dialog):
    """Only `y` confirms, so that no stray Enter kills a job. If `harmless`, Enter does too."""

    def __init__(
        self, title: str, options: Sequence[Option], theme: Theme, *, harmless: bool = False
    ) -> None:
        super().__init__(title, theme)
        self._options = options
        self._confirming_keys = ("y", "enter") if harmless else ("y",)
        self._height = 0  # it only grows, so that the box does not jump as the choice moves
        self._choose(0)

    def hints(self) -> list[Hint]:
        hints = [Hint("y", "yes")]
        if len(self._options) > 1:
            hints.append(Hint("j k", "choose", "j"))
        return [*hints, Hint("Esc", "cancel")]

    def body(self, width: int, height: int) -> list[Text]:
        details = []
        for detail in self._options[self._chosen].details:
            details += wrapped(detail, width)
        if details:
            lines = self._draw_options(width, height - _MIN_DETAIL_LINES)
            lines += [Text(), *details]
        else:
            lines = self._draw_options(width, height)

        if 1 < height < len(lines):
            kept = height - 1
            lines[kept:] = [styled(f"and {len(lines) - kept} more lines", self.theme.dim)]
        self._height = min(height, max(self._height, len(lines)))
        return lines + [Text()] * (self._height - len(lines))

    def _draw_options(self, width: int, height: int) -> list[Text]:
        if len(self._options) > 1:
            return draw_options(self._options, self._chosen, width, max(1, height), self.theme)
        [option] = self._options
        sentence = option.label
        if option.explanation:
            sentence += f": {option.explanation}"
        return wrapped(Text(sentence), width)

    def press(self, key: str) -> bool:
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

    def _choose(self, position: int) -> None:
        self._chosen = position % len(self._options)
        on_chosen = self._options[self._chosen].on_chosen
        if on_chosen:
            on_chosen()
