"""The one list of actions, behind the keys, the footer, the menus and the help."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from console.tui import asking, browsing, menus, operations
from console.tui.operations import Operation
from console.tui.pane import FAR
from engine.model import commands as c

if TYPE_CHECKING:
    from console.tui.app import Console

Run = Callable[["Console"], object]
PANES = ("Log", "Flow", "Timeline", "Info", "Events", "Plan")


@dataclass(frozen=True)
class Action:
    keys: tuple[str, ...]  # characters, or names as Textual has them
    name: str  # in the palette; movement has none
    help: str
    run: Run
    changes: bool = False  # it needs an engine, and the right to operate it
    operation: Operation | None = None  # tells whether a row has it


def _moves(keys: str, run: Run) -> Action:
    return Action(tuple(keys.split()), "", "", run)


def _asks(key: str, name: str, help: str, verb: str, operation: Operation) -> Action:
    return Action(
        (key,), name, help, lambda app: asking.offer(app, verb, operation), True, operation
    )


def _confirms(name: str, effect: str, command: c.Command) -> Action:
    return Action(
        (), name, effect, lambda app: asking.confirm(app, f"{name}?", effect, command), True
    )


def _pane(position: int) -> Action:
    return Action(
        (str(position + 1),), f"{PANES[position]} pane", "", lambda app: app.choose_pane(position)
    )


ACTIONS: tuple[Action, ...] = (
    Action(
        ("H",),
        "Hold",
        "or release; on a jobnet, pause or resume",
        asking.hold,
        True,
        operations.hold,
    ),
    _asks("R", "Rerun", "choose the way, and see which units will run", "Rerun", operations.rerun),
    _asks("X", "Kill", "a job, or all of a generation", "Kill", operations.kill),
    _asks(
        "I",
        "Interrupt",
        "let running jobs finish, and start no more",
        "Interrupt",
        operations.interrupt,
    ),
    Action(
        ("S",),
        "Start",
        "a new generation, with its parameters",
        browsing.start,
        True,
        operations.start,
    ),
    _asks(
        "M",
        "Mark, skip or delay",
        "set a result, or change what is to come",
        "Change",
        operations.mark,
    ),
    _asks("A", "Acknowledge", "a problem; or approve or reject", "", operations.answer),
    Action(("E",), "Send an event", "", asking.send_event, True),
    _confirms("Freeze", "No job starts anywhere until a thaw; running jobs finish", c.Freeze()),
    _confirms("Thaw", "Jobs start again", c.Thaw()),
    _confirms("Reload", "The files are read now", c.Reload()),
    Action(("/",), "Filter", "the tree by name or status; in the log, search", browsing.search),
    Action(("!",), "Problems only", "", browsing.toggle_problems),
    Action(("n",), "Next problem", "or match", lambda app: browsing.find_next(app, 1)),
    Action(("N",), "Previous problem", "or match", lambda app: browsing.find_next(app, -1)),
    Action((" ",), "Select row", "to act on several at once", browsing.mark),
    *map(_pane, range(len(PANES))),
    Action(("z",), "Zoom", "the pane fills the screen", lambda app: app.toggle_zoom("pane")),
    Action(("t",), "Tree only", "the tree fills the screen", lambda app: app.toggle_zoom("tree")),
    Action(
        ("f",), "Follow", "the log's end, or stay", lambda app: app.the_log().toggle_following()
    ),
    Action(("w",), "Wrap", "the log's long lines", lambda app: app.the_log().toggle_wrap()),
    Action(("[",), "Previous attempt", "", lambda app: app.the_log().step_attempt(-1)),
    Action(("]",), "Next attempt", "", lambda app: app.the_log().step_attempt(1)),
    Action(("c",), "Copy", "the pane's text to the clipboard", browsing.copy),
    Action(("d",), "Theme", "dark or light", lambda app: app.toggle_theme()),
    Action(("a",), "Actions", "for this row", lambda app: menus.show_actions(app, ACTIONS)),
    Action((":", "ctrl+p"), "", "", lambda app: menus.show_palette(app, ACTIONS)),
    Action(("?", "f1"), "Help", "", menus.show_help),
    Action(("q", "ctrl+c", "ctrl+q"), "Quit", "", lambda app: app.ask_to_quit()),
    _moves("down j", lambda app: app.mover.move(1)),
    _moves("up k", lambda app: app.mover.move(-1)),
    _moves("pagedown ctrl+f", lambda app: app.mover.move(app.mover.room)),
    _moves("pageup ctrl+b", lambda app: app.mover.move(-app.mover.room)),
    _moves("end G", lambda app: app.mover.move(FAR)),
    _moves("home g", lambda app: app.mover.move(-FAR)),
    _moves("right l", lambda app: app.mover.step_aside(1)),
    _moves("left h", lambda app: app.mover.step_aside(-1)),
    _moves("enter", browsing.go_in),
    _moves("escape", browsing.go_back),
    _moves("tab", lambda app: browsing.next_pane(app, 1)),
    _moves("shift+tab", lambda app: browsing.next_pane(app, -1)),
)
BY_KEY = {key: action for action in ACTIONS for key in action.keys}
