"""What the tree says while it has no rows, and the first jobnet that it offers to write."""

import stat
from functools import partial

from rich.text import Text

from console.tui.actions.base import Context, require_operator
from console.tui.dialogs.choice import ChoiceDialog
from console.tui.dialogs.options import Option
from console.tui.widgets.canvas import paragraphs
from engine.model.commands import Reload
from engine.model.errors import Refusal

_MARGIN = "  "
_FIRST_FILE = "hello.toml"
_FIRST_JOBNET = """\
# Edits go live when you save. `jobnet check` lists any mistakes.
description = "A first jobnet; S starts it"

# Without the two # signs, it runs at 02:00 each day.
# [[schedule]]
# at = "02:00"

[jobs.greet]
run = 'echo "Hello. The business date is $JOBNET_DATE."'

[jobs.disk]
after = "greet"
run = "df -h ."
"""


def draw_empty_tree(context: Context, width: int) -> list[Text]:
    lines = paragraphs(_why_empty(context), width - 2 * len(_MARGIN), context.theme.plain)
    return [Text(), *(Text(_MARGIN) + line for line in lines)]


def _why_empty(context: Context) -> str:
    mirror = context.tree.mirror
    if mirror.board is None:
        return context.feed.error or "Asking the engine."
    if mirror.jobnets:
        sought = context.tree.outline.filter.text
        cause = f'Nothing matches "{sought}".' if sought else "There are no problems."
        return f"{cause}\n\nEsc shows everything again."

    advice = "`jobnet demo` shows samples at work."
    if not context.why_not_operate():
        advice = f"Enter writes a first one, {_FIRST_FILE}. {advice}"
    return (
        "There are no jobnets yet. Each is one file, NAME.toml, in\n\n"
        f"  {mirror.board.folder}\n\n{advice}"
    )


def offer_first_jobnet(context: Context) -> None:
    require_operator(context)
    option = Option("Two small jobs, which run only when you start them", partial(_write, context))
    context.open(ChoiceDialog(f"Write {_FIRST_FILE}?", [option], context.theme))


def _write(context: Context) -> None:
    path = context.feed.folders.definitions / _FIRST_FILE
    try:
        with path.open("x") as file:
            file.write(_FIRST_JOBNET)
        # Whoever can write a definition can run commands, so the umask must not decide that.
        path.chmod(path.stat().st_mode & ~(stat.S_IWGRP | stat.S_IWOTH))
    except OSError as error:
        raise Refusal(f"cannot write {path}: {error.strerror}") from None
    context.send([Reload()], success=f"wrote {_FIRST_FILE}; S starts it")
