"""What an action is, and the little that it may know of the console."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from console.tui.actions.aims import Aim, as_shown
from console.tui.actions.choices import ChoicesFor
from console.tui.data.feed import Feed
from console.tui.dialogs.base import Dialog
from console.tui.dialogs.editor import Editor
from console.tui.theme import Theme
from console.tui.widgets.tree import Tree
from console.tui.workspace import Workspace
from engine.api.views import Board
from engine.model.commands import Command
from engine.model.errors import Refusal


class Context(Protocol):
    """The console, as an action sees it. To refuse, an action raises `Refusal` with the reason."""

    dialog: Dialog | None  # the one that is open
    feed: Feed
    theme: Theme
    tree: Tree
    workspace: Workspace

    def open(self, dialog: Dialog) -> None:
        """Show a dialog, which has the keys from the very next one."""

    def say(self, message: str) -> None:
        """Show a message in the footer for a few seconds."""

    def send(self, commands: list[Command], success: str = "", note: Editor | None = None) -> None:
        """Send commands and report their results, with `success` in the engine's stead if given.

        Each takes along what has been typed into the `note` by then.
        """

    def why_not_operate(self) -> str:
        """Why no command can be sent now. It is empty if one can."""

    def hosts_engine(self) -> bool:
        """Whether the engine runs in this process."""

    def copy(self, text: str) -> None: ...

    def toggle_theme(self) -> None: ...

    def quit(self, *, stop_engine: bool) -> None: ...


Run = Callable[[Context], None]


def require_operator(context: Context) -> None:
    why_not = context.why_not_operate()
    if why_not:
        raise Refusal(why_not)


def board_of(context: Context) -> Board:
    """For an action that operates, which is not performed before there is a board."""
    board = context.tree.mirror.board
    assert board
    return board


def require_tree_cursor(context: Context) -> None:
    """An action must never reach another row than the one that the operator is looking at."""
    if context.workspace.survey:
        raise Refusal("Enter goes to it first, and there you can act on it")


@dataclass(frozen=True, kw_only=True)
class Action:
    run: Run
    keys: tuple[str, ...] = ()  # characters, or Textual's names for other keys
    name: str = ""  # without one, the action is not in the palette
    help: str = ""
    operates: bool = False  # it needs an engine, and the right to operate that
    choices_for: ChoicesFor | None = None  # tells a row's menu whether, and as what, to list it
    aim: Aim = as_shown  # which generations it is for, on a jobnet's row
    is_repair: bool = False  # a menu lists it by its own name, and first if the row is a problem
    run_from_menu: Run | None = None  # if that differs from what its key does

    def perform(self, context: Context, *, from_menu: bool = False) -> None:
        if self.operates:
            require_operator(context)
        if self.choices_for:
            require_tree_cursor(context)
        if from_menu and self.run_from_menu:
            self.run_from_menu(context)
        else:
            self.run(context)
