"""The options of a choice or a menu, and how a list of them is drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rich.cells import cell_len
from rich.text import Text

from console.tui.dialogs.base import clicks_item
from console.tui.theme import Theme
from console.tui.widgets.canvas import clamp, highlighted

_KEY_WIDTH = 2
_GAP = "  "


@dataclass
class Option:
    label: str
    run: Callable[[], object]
    explanation: str = ""
    key: str = ""  # chooses the option and runs it at once
    details: list[Text] = field(default_factory=list)  # shown below a choice while it is chosen
    on_chosen: Callable[[], None] | None = None  # called when a choice comes to it


def option_for_key(options: Sequence[Option], key: str) -> Option | None:
    for option in options:
        if option.key and option.key == key:
            return option
    return None


def draw_options(
    options: Sequence[Option], chosen: int, width: int, height: int, theme: Theme
) -> list[Text]:
    """One line for each option that fits, scrolled so that the chosen one is near the middle."""
    top = clamp(chosen - height // 2, 0, len(options) - height)
    shown = options[top : top + height]
    key_width = _KEY_WIDTH if any(option.key for option in options) else 0
    explained = [cell_len(option.label) for option in shown if option.explanation]
    label_width = min(width - len("> "), max(explained, default=0))
    explanation_width = width - len("> ") - key_width - label_width - len(_GAP)

    lines = []
    for position, option in enumerate(shown, start=top):
        is_chosen = position == chosen
        line = Text("> " if is_chosen else "  ")
        line.append(option.key.ljust(key_width), theme.key)
        if option.explanation:
            line.append(theme.fit(option.label, label_width))
            line.append(_GAP + theme.clip(option.explanation, explanation_width), theme.dim)
        else:
            line.append(theme.fit(option.label, width))
        line.stylize(clicks_item(position))
        lines.append(highlighted(line, width, theme.cursor if is_chosen else theme.plain))
    return lines
