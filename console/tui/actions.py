"""The one list of actions, behind the keys, the footer and the help."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.text import Text

from console.tui import operations
from console.tui.ink import Ink
from console.tui.outline import Selection
from engine.model.errors import Refusal
from engine.model.status import Status

if TYPE_CHECKING:
    from console.tui.app import Console


@dataclass(frozen=True)
class Action:
    name: str
    keys: str  # as Textual names them
    shown: str
    help: str
    run: Callable[["Console"], object]
    in_footer: bool = False


def _changes(operation: Callable[["Console", Selection], None]) -> Callable[["Console"], None]:
    def run(app: "Console") -> None:
        if why_not := app.why_not_operate():
            raise Refusal(why_not)
        if app.tree_view.selection is None:
            raise Refusal("there is no jobnet yet")
        operation(app, app.tree_view.selection)

    return run


ACTIONS = (
    Action("hold", "H", "H", "Hold or release; on a jobnet, pause or resume", _changes(operations.hold), True),
    Action("rerun", "R", "R", "Rerun: choose the way, and see what will run", _changes(operations.rerun), True),
    Action("kill", "X", "X", "Kill a job, or a whole generation", _changes(operations.kill), True),
    Action("interrupt", "I", "I", "Let running jobs finish, and start no more", _changes(operations.interrupt)),
    Action("start", "S", "S", "Start a new generation", _changes(operations.start), True),
    Action("mark", "M", "M", "Mark a result, skip or delay", _changes(operations.mark), True),
    Action("pane", "tab", "Tab", "Go between the tree and the pane", lambda app: app.switch_focus()),
    Action("back", "escape", "Esc", "Back to the tree", lambda app: app.tree_view.focus()),
    Action("log", "1", "1", "The Log pane", lambda app: app.choose_pane(0)),
    Action("info", "2", "2", "The Info pane", lambda app: app.choose_pane(1)),
    Action("follow", "f", "f", "Log: follow its end, or stay", lambda app: app.log_pane.toggle_following()),
    Action("earlier", "left_square_bracket", "[", "Log: the attempt before", lambda app: app.step_attempt(-1)),
    Action("later", "right_square_bracket", "]", "Log: the attempt after", lambda app: app.step_attempt(1)),
    Action("quit", "q,ctrl+c,ctrl+q", "q", "Quit", lambda app: app.ask_to_quit(), True),
    Action("help", "question_mark", "?", "This help", lambda app: app.show_help(), True),
)


def help_text(ink: Ink) -> Text:
    moving = (("j k g G", "Move; so do the arrows, PgUp, PgDn and the mouse"), ("h l Enter", "Fold, unfold, open"))
    rows = (*moving, *((action.shown, action.help) for action in ACTIONS))
    lines = [Text.assemble((f"{keys:<11}", ink.accent + ink.bold), text) for keys, text in rows]
    statuses = [(f"{ink.label(status):<15}", ink.of(status)) for status in Status]
    legend = [Text.assemble(*statuses[first : first + 4]) for first in range(0, len(statuses), 4)]
    return Text("\n").join([*lines, Text(), Text("Lower-case keys never change a job."), Text(), *legend])
