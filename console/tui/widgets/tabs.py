"""Draws the line above the pane, which names the panes and their keys."""

from collections.abc import Sequence

from rich.text import Text

from console.tui.theme import Theme, clicks
from console.tui.widgets.canvas import styled


def tab_line(titles: Sequence[str], chosen: str, has_keys: bool, width: int, theme: Theme) -> Text:
    """Where the titles do not all fit, the last panes show only their numbers, unless chosen."""
    spare = width - len(f"─[ {chosen}]") - len(" 1") * len(titles)
    rule_style = theme.accent if has_keys else theme.dim
    chosen_style = theme.key + theme.reverse if has_keys else theme.bold

    line = styled(theme.glyphs("─"), rule_style)
    for number, title in enumerate(titles, start=1):
        click = clicks(str(number))
        line.append(" ")
        if title == chosen:
            line.append(f"[{number} {title}]", chosen_style + click)
            continue
        line.append(str(number), theme.accent + click)
        spare -= len(f" {title}")
        if spare >= 0:
            line.append(f" {title}", theme.dim + click)
    rest = max(0, width - line.cell_len - 1)
    line.append(" " + theme.glyphs("─") * rest, rule_style)
    return line
