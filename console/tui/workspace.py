"""The middle of the screen: the tree and the panes, which are in view, and which has the keys.

Textual's focus is not used, since it changes a moment after the key that asked for it, and keys
typed ahead would go astray. The workspace only sets classes on the screen, and console.tcss then
lays the parts out for the screen's size.
"""

from enum import Enum, auto

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from console.tui.data.feed import Feed
from console.tui.data.poller import Interest
from console.tui.data.rows import RowFilter, RowKey
from console.tui.dialogs.log_finder import LogFinder
from console.tui.panes.base import Pane, SurveyPane
from console.tui.panes.log import LogPane
from console.tui.panes.registry import PANES
from console.tui.theme import Theme
from console.tui.widgets.canvas import Bar
from console.tui.widgets.tabs import tab_line
from console.tui.widgets.tree import Tree
from engine.api.past_views import LogLine
from engine.model.target import parse_target

# From which width or height the screen has each class.
WIDTH_CLASSES = [(0, "-narrow"), (120, "-wide")]
HEIGHT_CLASSES = [(0, "-short"), (14, "-tall"), (28, "-very-tall")]


class Side(Enum):
    TREE = auto()
    PANE = auto()


class Workspace(Container):
    def __init__(self, tree: Tree, feed: Feed, theme: Theme) -> None:
        super().__init__(id="body")
        self.tree_view = tree  # Textual has its own use for the names `tree` and `log`
        self.panes = [kind(feed, theme, tree) for kind in PANES]
        self.log_pane = next(pane for pane in self.panes if isinstance(pane, LogPane))
        self.pane = self.panes[0]  # the chosen one
        self.zoomed: Side | None = None
        self.log_finder = LogFinder(feed, theme, self._go_to_log_line)
        self._theme = theme
        self._tabs = Bar("tabs", self._draw_tabs)

    def compose(self) -> ComposeResult:
        yield self.tree_view
        with Vertical(id="panes"):
            yield self._tabs
            yield from (pane for pane in self.panes if pane is not self.log_pane)
            yield self.log_pane  # last, since it may stand below another

    def on_mount(self) -> None:
        self._arrange_panes()

    @property
    def in_pane(self) -> bool:
        """Whether the keys go to the pane, and not to the tree."""
        return not self.tree_view.has_keys

    @property
    def in_log(self) -> bool:
        return self.in_pane and self.pane is self.log_pane

    @property
    def survey(self) -> SurveyPane | None:
        """The pane that has the keys, if it has a cursor of its own."""
        if self.in_pane and isinstance(self.pane, SurveyPane):
            return self.pane
        return None

    @property
    def active(self) -> Tree | Pane:
        """The widget that the keys move in."""
        return self.pane if self.in_pane else self.tree_view

    def give_keys_to(self, side: Side) -> None:
        """If the other side was zoomed, that ends, so that the keys never go to what is hidden."""
        self.tree_view.has_keys = side is Side.TREE
        if self.zoomed is not side:
            self.zoomed = None
        self.screen.set_class(side is Side.PANE, "-in-pane")
        self.screen.set_class(self.zoomed is not None, "-zoomed")

    def toggle_zoom(self, side: Side) -> None:
        self.zoomed = None if self.zoomed is side else side
        self.give_keys_to(self.zoomed or Side.TREE)

    def choose_pane(self, pane: Pane) -> None:
        self.pane = pane
        has_room_for_one_side = self.screen.has_class("-short", "-narrow")
        if self.zoomed is Side.TREE:
            self.toggle_zoom(Side.TREE)
        elif has_room_for_one_side and self.tree_view.mirror.board:
            self.give_keys_to(Side.PANE)
        is_survey = isinstance(pane, SurveyPane)
        self.screen.set_class(is_survey, "-survey")
        if is_survey:
            self.give_keys_to(Side.PANE)

    def jump_to(self, key: RowKey) -> None:
        """Take the tree's cursor and the keys to a row, whatever filter or fold hides it."""
        self.tree_view.set_filter(RowFilter())
        self.tree_view.go_to(key)
        self.give_keys_to(Side.TREE)

    def _go_to_log_line(self, line: LogLine, sought: str) -> None:
        target = parse_target(line.target)
        assert isinstance(target.generation, int)
        self.jump_to(RowKey(target.jobnet, target.generation, target.unit))
        self.log_pane.await_line(line, sought)
        self.choose_pane(self.log_pane)
        self.give_keys_to(Side.PANE)

    def paint_panes(self) -> None:
        selection = self.tree_view.selection
        for pane in self._arrange_panes():
            pane.show(selection)
            pane.repaint()

    def paint_tree(self) -> None:
        self.tree_view.repaint()
        self._tabs.repaint()

    def _arrange_panes(self) -> list[Pane]:
        """Display the chosen pane, and the log below a graph if there is room. Returns those."""
        has_room = self.screen.has_class("-wide", "-very-tall") and not self.zoomed
        log_is_below = self.pane.SHARES_CURSOR and has_room
        shown = [self.pane]
        if log_is_below:
            shown.append(self.log_pane)
        for pane in self.panes:
            pane.display = pane in shown
        self.log_pane.set_class(log_is_below, "-below")
        return shown

    def _draw_tabs(self, width: int) -> Text:
        titles = [pane.TITLE for pane in self.panes]
        return tab_line(titles, self.pane.TITLE, self.in_pane, width, self._theme)

    def interest(self, so_far: Interest) -> Interest:
        """What the feed must keep current for all that is in view now."""
        tree = self.tree_view
        generations = tree.outline.generations_to_track(tree.in_view, tree.picked)
        for key, units in self.pane.generations_to_track().items():
            generations.setdefault(key, []).extend(units)

        # The cursor's generation stays listed, however many newer ones come.
        pinned = {}
        cursor = tree.awaited or tree.cursor
        if cursor and cursor.generation:
            pinned[cursor.jobnet] = cursor.generation

        # Folding a jobnet forgets that its older generations were asked for.
        depths = {
            jobnet: depth
            for jobnet, depth in so_far.depths.items()
            if tree.outline.is_open(RowKey(jobnet))
        }
        return Interest({key: tuple(units) for key, units in generations.items()}, depths, pinned)
