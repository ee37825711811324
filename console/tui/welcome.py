"""The tree when it has no rows, and the first jobnet that it offers to write."""

from typing import TYPE_CHECKING

from rich.text import Text

from console.tui.canvas import paragraphs
from console.tui.dialogs import Choose, Option
from engine.model.commands import Reload
from engine.model.errors import Refusal

if TYPE_CHECKING:
    from console.tui.app import Console

_FILE = "hello.toml"
_FIRST = """\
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


def empty_tree(app: "Console", width: int) -> list[Text]:
    outline, ink = app.outline, app.ink
    if outline.board is None:
        text = app.feed.error or "Asking the engine."
    elif outline.jobnets:
        what = (
            f'Nothing matches "{outline.sieve.text}".'
            if outline.sieve.text
            else "There are no problems."
        )
        text = f"{what}\n\nEsc shows everything again."
    else:
        offer = f"Enter writes a first one, {_FILE}. " * (not app.why_not_operate())
        text = (
            f"There are no jobnets yet. Each is one file, NAME.toml, in\n\n  {outline.board.folder}\n\n"
            f"{offer}`jobnet demo` shows samples at work."
        )
    return [Text(), *(Text("  ") + line for line in paragraphs(text, width - 4, ink.plain))]


def offer_first(app: "Console") -> None:
    path = app.feed.folders.definitions / _FILE

    def write() -> None:
        try:
            with path.open("x") as file:
                file.write(_FIRST)
            path.chmod(
                path.stat().st_mode & ~0o022
            )  # whoever can write a definition can run commands
        except OSError as error:
            raise Refusal(f"cannot write {path}: {error.strerror}") from None
        app.tell([Reload()], f"wrote {_FILE}; S starts it")

    if why_not := app.why_not_operate():
        raise Refusal(why_not)
    app.open(
        Choose(
            f"Write {_FILE}?",
            [Option("Two small jobs, which run only when you start them", write)],
            app.ink,
        )
    )
