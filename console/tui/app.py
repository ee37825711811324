"""The screen: it wires the feed, the tree, the panes and the actions together.

Every key goes through `press`, and has its whole effect before the next, so keys typed ahead over a slow
link do what they would have done one by one. After any input, `_paint` writes the lines that differ.
"""

import os
import time
from collections.abc import Callable
from functools import partial

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.containers import Container, Vertical
from textual.widget import Widget

from console.tui import bars, menus, welcome
from console.tui.actions import BY_KEY, Action
from console.tui.canvas import Canvas, paragraphs
from console.tui.dialogs import Choose, Dialog, Notice, Option, Prompt
from console.tui.feed import Answered, Feed, Update
from console.tui.flow import FlowPane
from console.tui.info import InfoPane
from console.tui.ink import DARK, LIGHT, LOG_COLOURS, Ink, prefers_light
from console.tui.lists import EventsPane, PlanPane
from console.tui.log import LogPane
from console.tui.outline import Outline
from console.tui.overlay import Overlay
from console.tui.pane import Pane
from console.tui.rows import Key
from console.tui.timeline import TimelinePane
from console.tui.tree import Tree
from engine.api.folders import Folders
from engine.model.commands import Command, CommandResult
from engine.model.errors import JobnetError, Refusal

_MESSAGE_TIME = 5.0
_CALM_AFTER = 3.0
_WHEEL = 3


class Console(App[bool], inherit_bindings=False):
    """Exits with whether the engine that it hosts is to stop."""

    CSS_PATH = "console.tcss"
    TITLE = "jobnet"
    ENABLE_COMMAND_PALETTE = ALLOW_SELECT = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (14, "-tall"), (28, "-very-tall")]

    def __init__(
        self,
        folders: Folders,
        read_only: bool = False,
        ascii_only: bool = False,
        hosts_engine: Callable[[], bool] = lambda: False,
    ) -> None:
        colourless = (
            "NO_COLOR" in os.environ
        )  # Textual's own rule, which then takes the colours out of logs
        super().__init__(ansi_color=colourless or None)
        self.read_only, self._hosts_engine = read_only, hosts_engine
        self.ink = ink = Ink(not prefers_light(), ascii_only, colourless)
        self.feed = feed = Feed(folders, self)
        self.outline = Outline()
        self.tree_view: Tree = Tree(self.outline, ink, partial(welcome.empty_tree, self))
        self.log_pane: LogPane = LogPane(feed, ink)
        self._events = EventsPane(feed, ink)
        graphs = (FlowPane(feed, ink, self.tree_view), TimelinePane(feed, ink, self.tree_view))
        self.panes: list[Pane] = [
            self.log_pane,
            *graphs,
            InfoPane(feed, ink),
            self._events,
            PlanPane(feed, ink),
        ]
        self.pane: Pane = self.log_pane
        self.zoomed = ""  # "pane" or "tree"
        self.dialog: Dialog | None = None
        self._overlay = Overlay()
        self._header, self._banner = (
            Canvas("header", self._draw_header),
            Canvas("banner", self._draw_banner),
        )
        self._tabs, self._footer = (
            Canvas("tabs", self._draw_tabs),
            Canvas("footer", self._draw_footer),
        )
        self._message: tuple[Text, float] = (Text(), 0.0)
        self._touched, self._caption = 0.0, ""
        self.set_class(ascii_only, "-ascii")
        self.ansi_theme_dark, self.ansi_theme_light = LOG_COLOURS
        for theme in (DARK, LIGHT):
            self.register_theme(theme)
        self._use_theme()

    def compose(self) -> ComposeResult:
        yield from (self._header, self._banner)
        with Container(id="body"):
            yield self.tree_view
            with Vertical(id="panes"):
                yield from (self._tabs, *self.panes[1:], self.log_pane)
        yield from (self._footer, self._overlay)

    def on_mount(self) -> None:
        self._arrange_panes()
        self.feed.start()
        self.set_interval(1, self._paint)

    def on_unmount(self) -> None:
        self.feed.close()

    def on_resize(self) -> None:
        self.call_after_refresh(self._paint)

    def on_update(self, update: Update) -> None:
        self.feed.is_behind, self._events.timezone = False, update.board.timezone
        is_calm = time.monotonic() > self._touched + _CALM_AFTER and not self.tree_view.marks
        self.outline.apply(update, self.tree_view.cursor, is_calm)
        self.tree_view.follow_cursor()
        self._paint()

    def on_answered(self, answer: Answered) -> None:
        rows = self.outline.rows
        answer.deliver()
        self._paint(
            pane_only=rows is self.outline.rows
        )  # only the filter's answer changes the tree

    def on_key(self, event: events.Key) -> None:
        event.prevent_default()
        self.press(event.character if event.is_printable and event.character else event.key)

    def on_paste(self, event: events.Paste) -> None:
        """Pasted text is never taken for keys."""
        if self.dialog and self.dialog.editor:
            self.dialog.editor.insert(event.text.strip("\r\n"))
            self.press("paste")

    def _widget_at(self, event: events.MouseEvent) -> Widget | None:
        return next(
            (widget for widget, _ in self.screen.get_widgets_at(*event.screen_offset)), None
        )

    def on_click(self, event: events.Click) -> None:
        widget, tree = self._widget_at(event), self.tree_view
        key = event.style.meta.get("key", "") if not self.dialog or widget is self._overlay else ""
        if not key and not self.dialog and widget is tree:
            self.give_keys(to_pane=False)
            opens = tree.point(*(event.screen_offset - tree.region.offset))
            key = (
                "a"
                if event.button == 3
                else " "
                if event.ctrl
                else "enter"
                if opens or event.chain == 2
                else ""
            )
        elif not key and not self.dialog and widget is self.pane:
            self.give_keys(to_pane=True)
            self.pane.point(event.screen_y - self.pane.region.y)
        self.press(key)

    def on_mouse_scroll_down(self, event: events.MouseEvent) -> None:
        self._turn_wheel(event, 1)

    def on_mouse_scroll_up(self, event: events.MouseEvent) -> None:
        self._turn_wheel(event, -1)

    def _turn_wheel(self, event: events.MouseEvent, step: int) -> None:
        widget = self._widget_at(event)
        if not self.dialog and isinstance(widget, Pane):
            (widget.scroll_by if isinstance(widget, FlowPane) else widget.move)(step * _WHEEL)
        elif not self.dialog:
            self.tree_view.move(step * _WHEEL)
        self.press("wheel down" if step > 0 else "wheel up")

    def press(self, key: str) -> None:
        self._touched, self._message, dialog = time.monotonic(), (Text(), 0.0), self.dialog
        try:
            if dialog:
                self.dialog, key = (
                    None,
                    "escape" if key == "ctrl+c" else key,
                )  # its choice may open another
                if not dialog.press(key) and key != "escape":
                    self.dialog = dialog
            elif key in BY_KEY:
                self.perform(BY_KEY[key])
        except Refusal as refusal:
            self.say(str(refusal), is_bad=True)
        self._paint()

    def perform(self, action: Action) -> None:
        if action.changes and (why_not := self.why_not_operate()):
            raise Refusal(why_not)
        action.run(self)

    def open(self, dialog: Dialog) -> None:
        self.dialog = dialog

    def _paint(self, pane_only: bool = False) -> None:
        tree, feed = self.tree_view, self.feed
        panes = self._arrange_panes()
        for pane in panes:
            pane.show(tree.selection)
        for canvas in (
            *panes,
            self._footer,
            *(() if pane_only else (tree, self._header, self._banner, self._tabs)),
        ):
            canvas.repaint()
        self._banner.display = bool(self._warnings() or self._caption)
        self._overlay.show(None if isinstance(self.dialog, Prompt) else self.dialog)
        wanted = self.outline.wanted(tree.in_view)
        for target, units in self.pane.wanted().items():
            wanted[target] += units
        kept = tree.sought or tree.cursor
        feed.keep_listed({kept.jobnet: kept.generation} if kept and kept.generation else {})
        unfolded = (
            name
            for name in feed.deeper
            if name in self.outline.jobnets and self.outline.is_open(Key(name))
        )
        feed.deeper = {name: feed.deeper[name] for name in unfolded}
        feed.want({target: tuple(units) for target, units in wanted.items()})

    def _arrange_panes(self) -> list[Pane]:
        """Those in view. Where there is room, the log stands below a graph, and follows its cursor."""
        is_split = (
            isinstance(self.pane, FlowPane)
            and self.screen.has_class("-wide", "-very-tall")
            and not self.zoomed
        )
        shown = [self.pane, *[self.log_pane] * is_split]
        for pane in self.panes:
            pane.display = pane in shown
        self.log_pane.set_class(is_split, "-below")
        return shown

    def _draw_header(self, width: int) -> list[Text]:
        if not (board := self.outline.board):
            return []
        mode, jobnets = (
            "read-only" if self.read_only or not board.may_operate else "live",
            self.outline.jobnets.values(),
        )
        return [
            bars.header(board, jobnets, time.time(), self.feed.stale_for, mode, width, self.ink)
        ]

    def _warnings(self) -> list[str]:
        board = self.outline.board
        lost = [f"{self.feed.error or 'the engine does not answer'}; trying again"] * bool(
            self.feed.stale_for
        )
        frozen = (
            [f"FROZEN by {board.frozen}: no job starts until a thaw (type :thaw)"]
            if board and board.frozen
            else []
        )
        return lost + frozen + (board.trouble if board else [])

    def _draw_banner(self, width: int) -> list[Text]:
        ink, warnings = self.ink, "; ".join(self._warnings())
        style = (ink.bad + ink.bold if warnings else ink.accent) + ink.reverse
        return [Text.assemble((ink.fit(f" {warnings or self._caption}", width), style))]

    def open_at(self, jobnet: str) -> None:
        """Put the cursor on this jobnet once its row has come."""
        self.tree_view.open_at(Key(jobnet))

    def narrate(self, caption: str) -> None:
        """A line in the banner's place, from any thread."""
        self._caption = caption

    def _draw_tabs(self, width: int) -> list[Text]:
        titles = [pane.TITLE for pane in self.panes]
        return [bars.tabs(titles, self.panes.index(self.pane), self.in_pane, width, self.ink)]

    def _draw_footer(self, width: int) -> list[Text]:
        if isinstance(self.dialog, Prompt):
            return self.dialog.body(width, 1)
        if time.monotonic() < self._message[1]:
            return [self._message[0]]
        if self.dialog:  # it shows the keys that work now
            return []
        ink, sieve, marks = self.ink, self.outline.sieve, len(self.tree_view.marks)
        states = [f"{marks} marked" * bool(marks), "problems only" * sieve.problems_only]
        states.append(f"/{ink.clip(sieve.text, 20)}" * bool(sieve.text))
        line = Text(" ").join(Text.assemble((f" {state} ", ink.match)) for state in states if state)
        return [line + bars.keys(menus.footer_hints(self), width - line.cell_len, ink)]

    def say(self, message: str, is_bad: bool = False) -> None:
        """In the footer's place if it fits there."""
        ink = self.ink
        if is_bad and (len(message) > self.size.width - 2 or "\n" in message) and not self.dialog:
            self.open(
                Notice("Please note", lambda width: paragraphs(message, width, ink.plain), ink)
            )
        else:
            text = Text.assemble(
                (
                    ink.clip(f" {message}", self.size.width),
                    ink.bad + ink.bold if is_bad else ink.key,
                )
            )
            self._message = (text, time.monotonic() + _MESSAGE_TIME)

    def why_not_operate(self) -> str:
        board = self.outline.board
        if self.read_only:
            return "this console is read-only"
        if board is None or not board.pid or self.feed.error:
            return "no engine is serving"
        if self.feed.stale_for:
            return "the engine does not answer, so nothing was sent"
        return (
            ""
            if board.may_operate
            else "you are not under [access] operate in this engine's settings"
        )

    def tell(self, commands: list[Command], success: str = "") -> None:
        def told(results: list[CommandResult | JobnetError]) -> None:
            done = [result for result in results if isinstance(result, CommandResult)]
            words = success or "; ".join(
                "started " * (one.message == one.target) + one.message for one in done
            )
            errors = [
                f"Not done: {result}" for result in results if isinstance(result, JobnetError)
            ]
            warnings = [one.warning for one in done if one.warning]
            self.say(
                "\n".join(filter(None, [*errors, words * bool(done), *warnings])),
                is_bad=bool(errors or warnings),
            )

        self.tree_view.marks = set()
        self.feed.tell(commands, told)

    @property
    def in_pane(self) -> bool:
        return not self.tree_view.has_keys

    @property
    def mover(self) -> Tree | Pane:
        return self.pane if self.in_pane else self.tree_view

    def give_keys(self, to_pane: bool) -> None:
        self.tree_view.has_keys = not to_pane
        self.zoomed = self.zoomed if self.zoomed == ("pane" if to_pane else "tree") else ""
        self.screen.set_class(to_pane, "-in-pane").set_class(bool(self.zoomed), "-zoomed")

    def toggle_zoom(self, what: str) -> None:
        self.zoomed = "" if self.zoomed == what else what
        self.give_keys(to_pane=self.zoomed == "pane")

    def choose_pane(self, position: int) -> None:
        self.pane = self.panes[position]
        if self.zoomed == "tree":
            self.toggle_zoom("tree")
        elif (
            self.screen.has_class("-short", "-narrow") and self.outline.board
        ):  # there is room for only one
            self.give_keys(to_pane=True)

    def the_log(self) -> LogPane:
        if not self.log_pane.display:
            raise Refusal("that key is for the Log pane; 1 shows it")
        return self.log_pane

    def toggle_theme(self) -> None:
        self.ink.mix(not self.ink.dark)
        self._use_theme()

    def _use_theme(self) -> None:
        self.theme = "ansi-dark" if self.ink.colourless else (DARK if self.ink.dark else LIGHT).name

    def ask_to_quit(self) -> None:
        if not self._hosts_engine():
            self.exit(False)
            return
        options = [
            Option(
                "Keep it running",
                partial(self.exit, False),
                "in the background; `jobnet` attaches again",
                "q",
            ),
            Option(
                "Stop it", partial(self.exit, True), "running jobs go on; nothing new starts", "s"
            ),
        ]
        self.open(Choose("Quit. What about the engine?", options, self.ink, harmless=True))
