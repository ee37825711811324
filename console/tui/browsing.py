"""What the keys that only look do, where that depends on where the operator is."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from console.tui import asking, welcome
from console.tui.dialogs import Prompt
from console.tui.feed import RECENT
from console.tui.flow import FlowPane
from console.tui.rows import OLDER, Sieve
from engine.api.queries import FindUnits
from engine.model.errors import Refusal

if TYPE_CHECKING:
    from console.tui.app import Console

_OLDER = 25  # generations more, at each asking


def start(app: "Console") -> None:
    asking.start(app) if app.outline.jobnets else welcome.offer_first(app)


def go_in(app: "Console") -> None:
    tree, row = app.tree_view, app.tree_view.row
    if app.in_pane:
        if isinstance(app.pane, FlowPane):
            app.choose_pane(0)
    elif row is None:
        if not app.outline.jobnets:
            welcome.offer_first(app)
    elif row.key.extra == OLDER:
        name = row.key.jobnet
        app.feed.deeper = app.feed.deeper | {name: app.feed.deeper.get(name, RECENT) + _OLDER}
        app.feed.refresh()
        tree.move(-1)  # the new rows come just below
    elif row.is_open is None:
        app.give_keys(to_pane=True)
    else:
        tree.set_open(not row.is_open)


def go_back(app: "Console") -> None:
    """One step at a time: the search, the pane, the marks, the filter."""
    tree = app.tree_view
    if app.mover is app.log_pane and app.log_pane.sought:
        app.log_pane.seek("")
    elif app.in_pane:
        app.give_keys(to_pane=False)
    elif tree.marks:
        tree.marks = set()
    elif app.outline.sieve:
        tree.sift(Sieve())
    elif app.zoomed:
        app.toggle_zoom(app.zoomed)


def next_pane(app: "Console", step: int) -> None:
    """From the tree into the pane, on through the panes, and round to the tree."""
    position = app.panes.index(app.pane) + step
    if not app.in_pane:
        app.give_keys(to_pane=True)
    elif 0 <= position < len(app.panes):
        app.choose_pane(position)
    else:
        app.choose_pane(0)
        app.give_keys(to_pane=False)


def search(app: "Console") -> None:
    if app.mover is app.log_pane:
        app.open(Prompt("search", "", app.ink, app.log_pane.seek))
    else:
        app.give_keys(to_pane=False)
        app.open(
            Prompt("filter", app.outline.sieve.text, app.ink, partial(_filter, app), live=True)
        )


def _filter(app: "Console", text: str) -> None:
    outline, tree = app.outline, app.tree_view

    def found(names: list[str]) -> None:
        if outline.sieve.text == text:
            tree.sift(replace(outline.sieve, with_unit=frozenset(names)))
            tree.seek_match()

    if text != outline.sieve.text:
        tree.sift(replace(outline.sieve, text=text))
        if text:
            tree.seek_match()
            app.feed.ask("filter", FindUnits(text), found)


def toggle_problems(app: "Console") -> None:
    app.give_keys(to_pane=False)
    app.tree_view.sift(
        replace(app.outline.sieve, problems_only=not app.outline.sieve.problems_only)
    )


def find_next(app: "Console", step: int) -> None:
    if app.mover is app.log_pane and app.log_pane.sought:
        app.log_pane.seek(app.log_pane.sought, step)
    else:
        app.tree_view.find_next(step)


def mark(app: "Console") -> None:
    if app.in_pane and not isinstance(app.pane, FlowPane):
        app.pane.move(app.pane.room)  # as in a pager
    else:
        app.tree_view.toggle_mark()
        app.mover.move(1)


def copy(app: "Console") -> None:
    lines = app.pane.copied()
    if not any(lines):
        raise Refusal("there is nothing to copy")
    app.copy_to_clipboard("\n".join(lines) + "\n")
    app.say(f"copied {len(lines)} line{'s' * (len(lines) > 1)}, if the terminal allows it (OSC 52)")
