"""Draws the keys that work now, as the footer and each dialog list them. Each can be clicked."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text

from console.tui.theme import Theme, clicks

_KEY_BY_CAPTION = {"Esc": "escape", "Enter": "enter", "Tab": "tab", "Space": " "}


class Hint(NamedTuple):
    caption: str  # the key or keys, as the operator reads them
    label: str
    key: str = ""  # what a click presses, if the caption names several keys


def hint_line(hints: Sequence[Hint], width: int, theme: Theme) -> Text:
    """As many hints as fit. The last one always stays, since it is the help or the way out."""
    shown = list(hints)
    while len(shown) > 1 and _width_of(shown) > width:
        del shown[-2]

    line = Text()
    for hint in shown:
        click = clicks(hint.key or _KEY_BY_CAPTION.get(hint.caption, hint.caption))
        line.append(" ")
        line.append(hint.caption, theme.key + click)
        line.append(f" {hint.label}", click)
        line.append(" ")
    return line


def _width_of(hints: list[Hint]) -> int:
    """The last hint's trailing space may fall off the screen."""
    return sum(len(f" {hint.caption} {hint.label} ") for hint in hints) - 1
