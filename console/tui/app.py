"""The screen: it wires the feed, the tree, the panes and the actions together."""

import time
from collections.abc import Callable

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Container, Vertical

from console.tui import bars
from console.tui.actions import ACTIONS, help_text
from console.tui.dialogs import Choose, Notice, Option
from console.tui.feed import Answered, Feed, Update
from console.tui.info import InfoPane
from console.tui.ink import Ink
from console.tui.log import LogPane
from console.tui.outline import Outline
from console.tui.pane import Pane
from console.tui.tree import Tree
from engine.api.folders import Folders
from engine.model.commands import Command, Outcome
from engine.model.errors import JobnetError, Refusal
from engine.model.text import printable

_RECENT = 5
_MESSAGE_TIME = 6.0


class Console(App[bool]):
    """Exits with whether the engine that it hosts is to stop."""

    CSS_PATH = "console.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]
    BINDINGS = [Binding(action.keys, f"do('{action.name}')", priority=action.name == "pane") for action in ACTIONS]

    def __init__(
        self,
        folders: Folders,
        read_only: bool = False,
        ascii_only: bool = False,
        hosts_engine: Callable[[], bool] = lambda: False,
    ) -> None:
        super().__init__()
        self.read_only, self._hosts_engine = read_only, hosts_engine
        self.ink = Ink(self.current_theme, ascii_only)
        self.feed = Feed(folders, self, _RECENT)
        self.outline = Outline()
        self.tree_view: Tree = Tree(self.outline, self.ink)
        self.log_pane: LogPane = LogPane(self.feed, self.ink)
        self.panes: list[Pane] = [self.log_pane, InfoPane(self.feed, self.ink)]
        self._chosen = 0
        self._header, self._banner, self._tabs, self._footer = (
            bars.Bar(id=name) for name in ("header", "banner", "tabs", "footer")
        )
        self._message: tuple[Text, float] | None = None
        self.set_class(ascii_only, "-ascii")

    def compose(self) -> ComposeResult:
        yield from (self._header, self._banner)
        with Container(id="body"):
            yield self.tree_view
            with Vertical(id="panes"):
                yield from (self._tabs, *self.panes)
        yield self._footer

    def on_mount(self) -> None:
        self.choose_pane(0)
        self.tree_view.focus()
        self.feed.start()
        self.set_interval(1, self._paint_bars)

    def on_unmount(self) -> None:
        self.feed.close()

    def on_update(self, update: Update) -> None:
        self.outline.apply(update.board, update.generations, self.tree_view.cursor)
        self.tree_view.now = update.board.now
        self.tree_view.follow_cursor()
        self.on_tree_moved()
        self._paint_bars()

    def on_answered(self, answer: Answered) -> None:
        answer.deliver()

    def on_tree_moved(self) -> None:
        self.feed.want(self.outline.wanted(self.tree_view.in_view))
        self.panes[self._chosen].show(self.tree_view.selection)

    def on_tree_opened(self) -> None:
        self.panes[self._chosen].focus()

    def on_descendant_focus(self) -> None:
        self._paint_bars()

    def on_resize(self) -> None:
        self.call_after_refresh(self._paint_bars)

    def _paint_bars(self) -> None:
        board, ink, width = self.outline.board, self.ink, self.size.width
        if self._message and time.monotonic() > self._message[1]:
            self._message = None
        hints = [(action.shown, action.name) for action in ACTIONS if action.in_footer]
        self._footer.show(self._message[0] if self._message else bars.keys(hints, width, ink))
        titles, pane = [pane.TITLE for pane in self.panes], self.panes[self._chosen]
        self._tabs.show(bars.tabs(titles, self._chosen, pane.has_focus, self._tabs.size.width, ink))
        age = time.monotonic() - self.feed.heard
        warnings = [f"{self.feed.error or 'the engine does not answer'}; trying again"] * (age > bars.STALE_AFTER)
        if board:
            mode = "read-only" if self.read_only or not board.may_operate else "live"
            self._header.show(
                bars.header(board, list(self.outline.jobnets.values()), time.time(), age, mode, width, ink)
            )
            warnings += [f"FROZEN by {board.frozen}: no job starts until `jobnet thaw`"] * bool(
                board.frozen
            ) + board.trouble
        self._banner.display = bool(warnings)
        self._banner.show(Text(" " + printable("; ".join(warnings))))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "do" or len(self.screen_stack) == 1

    def action_do(self, name: str) -> None:
        self._message = None
        try:
            next(action for action in ACTIONS if action.name == name).run(self)
        except Refusal as refusal:
            self.say(str(refusal), is_bad=True)
        self._paint_bars()

    def say(self, message: str, is_bad: bool = False) -> None:
        """In the footer's place if it fits there."""
        style = self.ink.bad if is_bad else self.ink.accent
        if is_bad and len(message) > self.size.width - 2:
            self.push_screen(
                Notice("That was not done", Text("\n".join(map(printable, message.split("\n")))), self.ink)
            )
        else:
            self._message = (
                Text.assemble((f" {printable(message)}", style + self.ink.bold)),
                time.monotonic() + _MESSAGE_TIME,
            )
        self._paint_bars()

    def why_not_operate(self) -> str:
        board = self.outline.board
        if self.read_only:
            return "this console is read-only"
        if board is None or not board.pid or self.feed.error:
            return "no engine is serving"
        return "" if board.may_operate else "you are not under [access] operate in this engine's settings"

    def tell(self, commands: list[Command]) -> None:
        def told(results: list[Outcome | JobnetError]) -> None:
            errors = [str(result) for result in results if isinstance(result, JobnetError)]
            done = [result for result in results if isinstance(result, Outcome)]
            words = (
                "started " * (one.message == one.target) + "; ".join(filter(None, (one.message, one.warning)))
                for one in done
            )
            self.say("\n".join(errors) or "; ".join(words), is_bad=bool(errors))

        self.feed.tell(commands, told)

    def choose_pane(self, position: int) -> None:
        had_focus, self._chosen = self.panes[self._chosen].has_focus, position
        for pane in self.panes:
            pane.display = pane is self.panes[position]
        if had_focus:
            self.panes[position].focus()
        self.call_after_refresh(self.on_tree_moved)

    def switch_focus(self) -> None:
        (self.panes[self._chosen] if self.tree_view.has_focus else self.tree_view).focus()

    def step_attempt(self, step: int) -> None:
        if why_not := self.log_pane.step_attempt(step):
            raise Refusal(why_not)

    def show_help(self) -> None:
        self.push_screen(Notice("Keys", help_text(self.ink), self.ink))

    def ask_to_quit(self) -> None:
        if not self._hosts_engine():
            self.exit(False)
            return
        options = [
            Option("Keep it running", "in the background; `jobnet` attaches again", "q"),
            Option("Stop it", "running jobs go on; nothing new starts", "s"),
        ]
        question = Choose("Quit. What about the engine?", options, self.ink)
        self.push_screen(question, lambda chosen: None if chosen is None else self.exit(chosen == 1))
