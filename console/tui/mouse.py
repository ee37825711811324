"""Turns the mouse into keys, so that a click can do nothing that a key cannot.

A click or the wheel first moves the cursor or scrolls, if it is over the tree or a pane. What else
it means is then returned as the key for the controller to press.
"""

from textual import events
from textual.widget import Widget

from console.tui.dialogs.base import WHEEL_DOWN, WHEEL_UP, Dialog
from console.tui.dialogs.overlay import Overlay
from console.tui.panes.base import Pane
from console.tui.theme import CLICKED_KEY
from console.tui.workspace import Side, Workspace

_NO_KEY = ""
_RIGHT_BUTTON = 3
_WHEEL_LINES = 3


def click(event: events.Click, workspace: Workspace, dialog: Dialog | None) -> str:
    widget = _widget_under(event, workspace)
    key: str = event.style.meta.get(CLICKED_KEY, _NO_KEY)
    if dialog:
        return key if isinstance(widget, Overlay) else _NO_KEY
    if key:
        return key
    if widget is workspace.tree_view:
        return _click_in_tree(event, workspace)
    if widget is workspace.pane:
        workspace.give_keys_to(Side.PANE)
        return _click_in_pane(event, workspace)
    return _NO_KEY


def _click_in_pane(event: events.Click, workspace: Workspace) -> str:
    x, y = event.screen_offset - workspace.pane.content_region.offset
    workspace.pane.click_at(x, y)
    is_double = event.chain == 2
    return "enter" if is_double else _NO_KEY


def _click_in_tree(event: events.Click, workspace: Workspace) -> str:
    tree = workspace.tree_view
    workspace.give_keys_to(Side.TREE)
    x, y = event.screen_offset - tree.region.offset
    is_on_arrow = tree.click_at(x, y)
    is_double = event.chain == 2
    if event.button == _RIGHT_BUTTON:
        return "a"
    if event.ctrl:
        return " "
    if is_on_arrow or is_double:
        return "enter"
    return _NO_KEY


def turn_wheel(event: events.MouseEvent, workspace: Workspace, dialog: Dialog | None) -> str:
    is_down = isinstance(event, events.MouseScrollDown)
    if dialog:
        return WHEEL_DOWN if is_down else WHEEL_UP
    lines = _WHEEL_LINES if is_down else -_WHEEL_LINES
    widget = _widget_under(event, workspace)
    if isinstance(widget, Pane):
        widget.turn_wheel(lines)
    else:
        workspace.tree_view.move(lines)
    return _NO_KEY


def _widget_under(event: events.MouseEvent, workspace: Workspace) -> Widget | None:
    for widget, _ in workspace.screen.get_widgets_at(*event.screen_offset):
        return widget  # the topmost comes first
    return None
