"""Takes each key to the open dialog or to its action, and reports what came of that.

A key has its whole effect before the next is looked at. So keys typed ahead over a slow link do
what they would have done one by one. The controller is the `Context` that actions work through.
"""

import time
from collections.abc import Callable
from functools import lru_cache, partial

from rich.style import Style
from rich.text import Text
from textual.app import App

from console.tui.actions.footer import draw_footer
from console.tui.actions.forcing import offer_force
from console.tui.actions.offers import generations_to_hold
from console.tui.actions.registry import ACTION_BY_KEY
from console.tui.actions.reports import report_on
from console.tui.data.feed import Feed, Outcome
from console.tui.dialogs.base import PASTED, Dialog
from console.tui.dialogs.editor import Editor
from console.tui.dialogs.reader import Reader
from console.tui.theme import Theme
from console.tui.widgets.canvas import paragraphs, styled
from console.tui.workspace import Workspace
from engine.model.commands import Command
from engine.model.errors import Refusal

# In seconds.
_MESSAGE_TIME = 5.0
_IDLE_AFTER = 3.0


class Controller:
    def __init__(
        self,
        app: App[bool],
        workspace: Workspace,
        feed: Feed,
        theme: Theme,
        *,
        read_only: bool,
        hosts_engine: Callable[[], bool],
    ) -> None:
        self.workspace = workspace
        self.tree = workspace.tree_view
        self.feed = feed
        self.theme = theme
        self.dialog: Dialog | None = None
        self._app = app
        self._read_only = read_only
        self._hosts_engine = hosts_engine
        self._message = Text()
        # These are times on the monotonic clock.
        self._message_until = 0.0
        self._last_key = 0.0

    # What the app calls.

    @property
    def is_idle(self) -> bool:
        """Whether the operator is only watching, so that rows may fold by themselves."""
        return time.monotonic() > self._last_key + _IDLE_AFTER and not self.tree.picked

    def press(self, key: str) -> None:
        self._last_key = time.monotonic()
        self._message_until = 0.0
        try:
            if self.dialog:
                self._press_in(self.dialog, key)
            elif key in ACTION_BY_KEY:
                ACTION_BY_KEY[key].perform(self)
        except Refusal as refusal:
            self._warn(str(refusal))

    def _press_in(self, dialog: Dialog, key: str) -> None:
        if key == "ctrl+c":
            key = "escape"
        self.dialog = None  # beforehand, since what the key runs may open another dialog
        closes = dialog.press(key)
        if not closes and key != "escape":
            self.dialog = dialog

    def paste(self, text: str) -> None:
        """Pasted text goes into the field that is being edited, and is never taken for keys."""
        if self.dialog and self.dialog.editor:
            self.dialog.editor.insert(text.strip("\r\n"))
            self.press(PASTED)

    def draw_footer(self, width: int) -> Text:
        if self.dialog and self.dialog.IN_FOOTER:
            return self.dialog.body(width, height=1)[0]
        if time.monotonic() < self._message_until:
            return self._message
        if self.dialog:  # its box shows the keys that work now
            return Text()
        return draw_footer(self, width, read_only=self._read_only)

    # What actions call. `Context` describes these.

    def open(self, dialog: Dialog) -> None:
        self.dialog = dialog

    def say(self, message: str) -> None:
        self._show_in_footer(message, self.theme.key)

    def send(self, commands: list[Command], success: str = "", note: Editor | None = None) -> None:
        self.tree.picked.clear()
        text = note.text.strip() if note else ""
        on_done = partial(self._report, commands, success, text)
        self.feed.send(commands, text, on_done, generations_to_hold(commands, self.tree.mirror))

    def why_not_operate(self) -> str:
        board = self.tree.mirror.board
        if self._read_only:
            return "this console is read-only"
        if board is None or not board.pid or self.feed.error:
            return f"no engine is serving; quit, and `{self.feed.folders.command}` starts one"
        if self.feed.stale_for:
            return "the engine does not answer, so nothing was sent"
        if not board.may_operate:
            return "you are not under [access] operate in this engine's settings"
        return ""

    def hosts_engine(self) -> bool:
        return self._hosts_engine()

    def copy(self, text: str) -> None:
        self._app.copy_to_clipboard(text)

    def toggle_theme(self) -> None:
        self.theme.toggle_dark()
        self._app.theme = self.theme.textual_name

    def quit(self, *, stop_engine: bool) -> None:
        self._app.exit(stop_engine)

    # Messages.

    def _report(
        self, commands: list[Command], success: str, note: str, outcomes: list[Outcome]
    ) -> None:
        report = report_on(commands, outcomes, success)
        if report.forcible and not self.dialog:
            offer_force(self, report.forcible, report.lines, Editor(note))
        elif report.is_bad:
            self._warn("\n".join(report.lines))
        else:
            self.say("\n".join(report.lines))

    def _warn(self, message: str) -> None:
        """Bad news must be read whole, so it gets a dialog if it does not fit the footer."""
        theme = self.theme
        fits = len(f" {message} ") <= self._app.size.width and "\n" not in message
        if fits or self.dialog:
            self._show_in_footer(message, theme.bad + theme.bold)
        else:
            draw = partial(_draw_message, message, theme)
            self.open(Reader("Please note", lru_cache(maxsize=1)(draw), theme))

    def _show_in_footer(self, message: str, style: Style) -> None:
        self._message = styled(self.theme.clip(f" {message}", self._app.size.width), style)
        self._message_until = time.monotonic() + _MESSAGE_TIME


def _draw_message(message: str, theme: Theme, width: int) -> list[Text]:
    """Line by line, since `paragraphs` would cut a report of many refusals short."""
    return [line for part in message.split("\n") for line in paragraphs(part, width, theme.plain)]
