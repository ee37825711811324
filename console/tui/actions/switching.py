"""The question before a standby is made the active engine."""

from functools import partial

from console.tui.actions.base import Context, board_of
from console.tui.dialogs.choice import ChoiceDialog
from console.tui.dialogs.editor import Editor
from console.tui.dialogs.options import Option
from engine.api.views import Role
from engine.model.commands import Switch
from engine.model.errors import Refusal


def switch(context: Context) -> None:
    board = board_of(context)
    if not board.engines:
        raise Refusal("only this engine serves its state; standbys need `database` in the settings")
    note = Editor()
    options = [
        Option(
            f"{engine.name} takes over, and running jobs go on",
            partial(context.send, [Switch(engine.name)], note=note),
        )
        for engine in board.engines
        if engine.role is Role.STANDBY
    ]
    if not options:
        raise Refusal("there is no standby")
    context.open(ChoiceDialog("Switch the active engine?", options, context.theme, note=note))
