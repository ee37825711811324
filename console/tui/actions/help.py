"""The help that `?` shows: the keys and the statuses, on one screen of 80 by 24."""

from functools import partial
from itertools import zip_longest

from rich.text import Text

from console.tui.actions.base import Context
from console.tui.dialogs.reader import Reader
from console.tui.panes.registry import PANES
from console.tui.theme import Theme
from console.tui.widgets.canvas import wrapped
from engine.model.status import Status

# The two columns. Related keys share a line, so that all of them fit.
_LOOKING = {
    "j k g G": "move; also arrows, mouse",
    "h l": "fold, unfold",
    "Enter Esc": "open, back",
    f"Tab 1-{len(PANES)}": "next pane, choose a pane",
    "z t": "zoom the pane, the tree",
    "/": "filter; search the log",
    "s": "search all logs",
    "!": "problems only",
    "n N": "next problem or match",
    "f w": "log: follow, wrap",
    "[ ]": "log: other attempts",
    "c d": "copy; dark or light",
}
_ACTING = {
    "H": "hold or release; pause",
    "R": "rerun, with a preview",
    "X I": "kill, interrupt",
    "S B": "start; backfill",
    "M": "mark, skip or delay",
    "A": "acknowledge; approve",
    "P U": "priority; pause until",
    "L E": "leave a note; send an event",
    "Space *": "mark a row; all found",
    "a": "this row's actions",
    ":": "command palette",
    "q": "quit",
}
_RULE = "Lower-case keys never change a job. H acts at once; the rest wait for y."

_MEANING_WIDTH = 28
_STATUS_WIDTH = 14
_MIN_WIDTH_FOR_TWO_COLUMNS = 70


def show_help(context: Context) -> None:
    context.open(Reader("Keys", partial(_draw, context.theme), context.theme))


def _draw(theme: Theme, width: int) -> list[Text]:
    looking = _draw_column(_LOOKING, theme)
    acting = _draw_column(_ACTING, theme)
    if width >= _MIN_WIDTH_FOR_TWO_COLUMNS:
        keys = _side_by_side(looking, acting)
    else:
        keys = [*acting, Text(), *looking]
    return [*keys, Text(), *wrapped(Text(_RULE), width), Text(), *_draw_statuses(theme, width)]


def _draw_column(meanings: dict[str, str], theme: Theme) -> list[Text]:
    keys_width = max(map(len, meanings)) + 2
    return [
        Text.assemble((keys.ljust(keys_width), theme.key), meaning.ljust(_MEANING_WIDTH))
        for keys, meaning in meanings.items()
    ]


def _side_by_side(left: list[Text], right: list[Text]) -> list[Text]:
    blank = Text(" " * left[0].cell_len)
    pairs = zip_longest(left, right, fillvalue=blank)
    return [left_line + right_line for left_line, right_line in pairs]


def _draw_statuses(theme: Theme, width: int) -> list[Text]:
    per_line = max(1, width // _STATUS_WIDTH)
    lines = []
    for position, status in enumerate(Status):
        if position % per_line == 0:
            lines.append(Text())
        label = theme.status_label(status).ljust(_STATUS_WIDTH)
        lines[-1].append(label, theme.status_style(status))
    return lines
