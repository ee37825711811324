"""Builds the screen, and passes Textual's events on to the parts that deal with them.

Every event ends in a paint of the whole screen, so no part has to know what its change affects.
That is cheap, since only what is in view is drawn, and only the lines that differ are written.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult

from console.tui import mouse
from console.tui.actions.welcome import draw_empty_tree
from console.tui.controller import Controller
from console.tui.data.feed import Answered, Feed, Polled
from console.tui.data.outline import Outline
from console.tui.data.rows import RowKey
from console.tui.dialogs.overlay import Overlay
from console.tui.theme import DARK, DARK_LOG_COLOURS, LIGHT, LIGHT_LOG_COLOURS, Theme
from console.tui.widgets.canvas import Bar
from console.tui.widgets.header import Banner, Header
from console.tui.widgets.tree import Tree
from console.tui.workspace import HEIGHT_CLASSES, WIDTH_CLASSES, Workspace
from engine.api.folders import Folders

if TYPE_CHECKING:
    from engine.queries.offline import FilesRead

_TICK = 1.0  # seconds; the clock and the age of stale data move on even when no update comes


# Textual's own bindings stay out, since every key goes to the controller. Ctrl-Z has no action
# there either: suspending the process would suspend an engine that it hosts.
class Console(App[bool], inherit_bindings=False):
    """The console. Its result is whether the engine that it hosts is to stop."""

    CSS_PATH = "console.tcss"
    TITLE = "jobnet"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    HORIZONTAL_BREAKPOINTS = WIDTH_CLASSES
    VERTICAL_BREAKPOINTS = HEIGHT_CLASSES

    def __init__(
        self,
        folders: Folders,
        read_only: bool = False,
        ascii_only: bool = False,
        hosts_engine: Callable[[], bool] = lambda: False,
        files: "FilesRead | None" = None,
    ) -> None:
        theme = Theme.from_environment(ascii_only=ascii_only)
        super().__init__(ansi_color=True if theme.colourless else None)
        self._use_theme(theme)

        self.feed = Feed(folders, self, files)
        self.outline = Outline()
        self.tree_view = Tree(self.outline, theme, self._draw_empty_tree)
        self.workspace = Workspace(self.tree_view, self.feed, theme)
        self.controller = Controller(
            self, self.workspace, self.feed, theme, read_only=read_only, hosts_engine=hosts_engine
        )
        self._header = Header(self.outline.mirror, self.feed, theme, read_only)
        self._banner = Banner(self.outline.mirror, self.feed, theme)
        self._footer = Bar("footer", self.controller.draw_footer)
        self._overlay = Overlay()

    def _use_theme(self, theme: Theme) -> None:
        self.set_class(theme.ascii_only, "-ascii")
        self.ansi_theme_dark = DARK_LOG_COLOURS
        self.ansi_theme_light = LIGHT_LOG_COLOURS
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = theme.textual_name

    def _draw_empty_tree(self, width: int) -> list[Text]:
        return draw_empty_tree(self.controller, width)

    def open_at(self, jobnet: str) -> None:
        """Put the cursor on this jobnet once its row has come."""
        self.tree_view.start_at(RowKey(jobnet))

    def narrate(self, caption: str) -> None:
        """Show a caption in the banner. Any thread may call this."""
        self._banner.caption = caption

    def compose(self) -> ComposeResult:
        yield self._header
        yield self._banner
        yield self.workspace
        yield self._footer
        yield self._overlay

    def on_mount(self) -> None:
        self.feed.start()
        self.set_interval(_TICK, self._paint)

    def on_unmount(self) -> None:
        self.feed.close()

    def on_resize(self) -> None:
        self.call_after_refresh(self._paint)

    def on_polled(self, message: Polled) -> None:
        self.feed.update_taken()
        changes = self.outline.apply(message.update, self.tree_view.cursor, self.controller.is_idle)
        self.tree_view.follow_renames(changes.renamed)
        self.tree_view.follow_cursor()
        self._paint()

    def on_answered(self, message: Answered) -> None:
        rows = self.outline.rows
        message.deliver()
        # Answers come with almost every key, and only the filter's changes the tree.
        self._paint(with_tree=self.outline.rows is not rows)

    def on_key(self, event: events.Key) -> None:
        event.prevent_default()
        if event.is_printable and event.character:
            self._press(event.character)
        else:
            self._press(event.key)

    def on_paste(self, event: events.Paste) -> None:
        self.controller.paste(event.text)
        self._paint()

    def on_click(self, event: events.Click) -> None:
        self._press(mouse.click(event, self.workspace, self.controller.dialog))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._press(mouse.turn_wheel(event, self.workspace, self.controller.dialog))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._press(mouse.turn_wheel(event, self.workspace, self.controller.dialog))

    def _press(self, key: str) -> None:
        self.controller.press(key)
        self._paint()

    def _paint(self, with_tree: bool = True) -> None:
        """Draw what is in view, and then tell the feed what that is."""
        if not self.workspace.is_attached:  # an update may still come while the app shuts down
            return
        self.workspace.paint_panes()
        if with_tree:
            self.workspace.paint_tree()
            self._header.repaint()
            self._banner.repaint()
        self._footer.repaint()
        self._overlay.show(self.controller.dialog)
        self.feed.set_interest(self.workspace.interest(self.feed.interest))
