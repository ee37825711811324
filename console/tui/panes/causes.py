"""Draws the engine's answer to "why?", for the Info pane and for a Log pane that has no output."""

from rich.text import Text

from console.tui.theme import Theme
from console.tui.widgets.canvas import styled, wrapped
from engine.api.views import Why
from engine.model.status import Status
from engine.model.text import printable

_MAX_REASON_WIDTH = 500
_INDENT = "  "


def adds_to_status(reason: str, status: Status) -> bool:
    """Whether a reason says more than the status beside it."""
    return reason not in ("", status)


def cause_lines(why: Why, width: int, theme: Theme) -> list[Text]:
    """Each cause, indented under what it holds up."""
    generation = why.causes[0].target.partition("/")[0]
    lines = []
    for cause in why.causes:
        sentence = styled(theme.status_label(cause.status), theme.status_style(cause.status))
        sentence.append(" ")
        sentence.append(printable(cause.target.removeprefix(f"{generation}/")), theme.bold)
        if adds_to_status(cause.reason, cause.status):
            sentence.append(f": {theme.clip(cause.reason, _MAX_REASON_WIDTH)}")

        indent = " " * min(len(_INDENT) * cause.depth, width // 4)
        first, *rest = wrapped(sentence, width - len(indent) - len(_INDENT))
        lines.append(Text(indent) + first)
        lines += (Text(indent + _INDENT) + line for line in rest)
    return lines


def advice_lines(why: Why, width: int, theme: Theme) -> list[Text]:
    """The commands that would help, each with its effect as a shell comment."""
    lines = []
    for command_line, effect in why.advice:
        command = Text(printable(command_line))
        comment = styled(f"  # {effect}", theme.dim)
        if command.cell_len + comment.cell_len <= width:
            lines += wrapped(command + comment, width)
        else:
            lines += wrapped(command, width) + wrapped(comment, width)
    return lines
