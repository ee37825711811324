"""The questions about a freeze: beginning or planning one, ending it, and calling one off."""

import time

from rich.text import Text

from console import wording
from console.tui.actions.base import Context, board_of
from console.tui.actions.forms import TIME_EXAMPLES
from console.tui.actions.prompts import confirm
from console.tui.dialogs.editor import Editor
from console.tui.dialogs.form import Form
from engine.model.commands import Freeze, Thaw
from engine.model.errors import Refusal
from engine.model.text import printable
from engine.schedules.clock import parse_time

_EXAMPLES = {"from": f"now; or {TIME_EXAMPLES}", "until": "a thaw; or such a time"}


def freeze(context: Context) -> None:
    board = board_of(context)
    note = Editor()

    def submit(values: dict[str, str]) -> None:
        command = Freeze(start=values["from"].strip(), until=values["until"].strip())
        for text in (command.start, command.until):
            if text:
                parse_time(text, time.time(), board.timezone)
        context.send([command], note=note)

    details = [Text("No job starts anywhere during a freeze. Running jobs finish.")]
    details += (Text(line) for line in _planned(context))
    fields = {"from": "", "until": ""}
    context.open(
        Form(
            "Freeze?", fields, context.theme, submit, note=note, examples=_EXAMPLES, details=details
        )
    )


def thaw(context: Context) -> None:
    """With no freeze in force, the engine takes a thaw for calling off the next one."""
    board = board_of(context)
    if board.planned_freezes and not board.frozen:
        call_off(context)
    else:
        confirm(context, "Thaw?", "Jobs start again", Thaw())


def call_off(context: Context) -> None:
    board = board_of(context)
    if not board.planned_freezes:
        raise Refusal("no freeze is planned")
    if board.frozen:
        raise Refusal("a planned freeze can be called off once the one in force has ended")
    confirm(context, "Call off the next freeze?", _planned(context)[0], Thaw())


def _planned(context: Context) -> list[str]:
    board = board_of(context)
    return [
        printable(wording.planned_freeze_line(planned, board, context.feed.folders))
        for planned in board.planned_freezes
    ]
