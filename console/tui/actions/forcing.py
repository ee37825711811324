"""The second question, for a command that the engine has refused as repeating a `once` job.

It opens when the refusal arrives, so a `y` that was typed ahead or twice may land in it. Its first
option therefore changes nothing, and the operator has to move to the one that forces.
"""

from functools import partial

from msgspec.structs import replace
from rich.text import Text

from console.tui.actions.base import Context
from console.tui.actions.offers import listed, target_of
from console.tui.actions.previews import add_preview
from console.tui.actions.reports import Forcible
from console.tui.dialogs.choice import ChoiceDialog
from console.tui.dialogs.editor import Editor
from console.tui.dialogs.options import Option
from engine.model.commands import Backfill, Command
from engine.model.text import printable


def offer_force(context: Context, refused: list[Forcible], report: list[str], note: Editor) -> None:
    """`report` says what became of each command that was sent."""
    details = [Text(printable(line)) for line in report]
    forced: list[Command] = [replace(command, force=True) for command in refused]
    leave = Option("No, leave it", partial(context.say, "nothing was repeated"), details=details)
    repeat = Option(
        label="Force it",
        run=partial(context.send, forced, note=note),
        explanation="the work may then be done twice",
        details=list(details),
    )
    add_preview(context, repeat, forced)
    targets = listed([target_of(command) for command in refused])
    title = f"{targets} would repeat a job that must run only once. Force it?"
    if isinstance(refused[0], Backfill):  # it may also be refused for dates without a record
        title = f"The backfill of {targets} may repeat work that has been done. Force it?"
    context.open(ChoiceDialog(title, [leave, repeat], context.theme, note=note))
