"""The actions that only look. What many of them do depends on where the keys are."""

from dataclasses import replace
from functools import partial

from console import wording
from console.tui.actions import welcome
from console.tui.actions.base import Context
from console.tui.data.found import found_by_filter
from console.tui.data.rows import RowFilter, RowKey, RowKind
from console.tui.dialogs.search import SearchLine
from console.tui.panes.log import LogPane
from console.tui.panes.night import NightPane
from console.tui.workspace import Side
from engine.api.queries import FindUnits
from engine.model.errors import Refusal

_OLDER_AT_A_TIME = 25  # generations


def move(context: Context, lines: int) -> None:
    context.workspace.active.move(lines)


def move_by_pages(context: Context, pages: int) -> None:
    move(context, pages * context.workspace.active.page_height)


def move_sideways(context: Context, step: int) -> None:
    context.workspace.active.move_sideways(step)


def go_in(context: Context) -> None:
    """Open the cursor's row: unfold it, or go into its pane. From a graph, go to the log."""
    workspace = context.workspace
    tree = context.tree
    row = tree.row
    if workspace.survey:
        _leave_survey(context, workspace.survey.destination())
    elif workspace.in_pane:
        if workspace.pane.SHARES_CURSOR:
            workspace.choose_pane(workspace.log_pane)
    elif row is None:
        if not tree.mirror.jobnets:
            welcome.offer_first_jobnet(context)
    elif row.key.kind is RowKind.OLDER:
        context.feed.list_older(row.key.jobnet, _OLDER_AT_A_TIME)
        tree.move(-1)  # so that the new rows come just below the cursor
    elif row.is_open is None:
        workspace.give_keys_to(Side.PANE)
    else:
        tree.set_open(not row.is_open)


def _leave_survey(context: Context, destination: RowKey | None) -> None:
    if destination:
        context.workspace.jump_to(destination)
        context.workspace.choose_pane(context.workspace.log_pane)


def go_back(context: Context) -> None:
    """Undo one thing at a time: the search, being in the pane, the picks, the filter, the zoom."""
    workspace = context.workspace
    tree = context.tree
    if _is_searching_log(context):
        workspace.log_pane.search_for("")
    elif workspace.in_pane:
        workspace.give_keys_to(Side.TREE)
    elif tree.picked:
        tree.picked.clear()
    elif tree.outline.filter:
        tree.set_filter(RowFilter())
    elif workspace.zoomed:
        workspace.toggle_zoom(workspace.zoomed)


def choose_pane(context: Context, position: int) -> None:
    context.workspace.choose_pane(context.workspace.panes[position])


def choose_pane_by_number(context: Context, position: int) -> None:
    """A pane that took the keys when it was chosen hands them back when another is."""
    if context.workspace.survey and not context.workspace.zoomed:
        context.workspace.give_keys_to(Side.TREE)
    choose_pane(context, position)


def next_pane(context: Context, step: int) -> None:
    """Go from the tree into the pane, on through the panes, and round to the tree again."""
    workspace = context.workspace
    position = workspace.panes.index(workspace.pane) + step
    if not workspace.in_pane:
        workspace.give_keys_to(Side.PANE)
    elif 0 <= position < len(workspace.panes):
        choose_pane(context, position)
    else:
        choose_pane(context, 0)
        workspace.give_keys_to(Side.TREE)


def toggle_zoom(context: Context, side: Side) -> None:
    context.workspace.toggle_zoom(side)


def search(context: Context) -> None:
    """Search the log if that has the keys, and otherwise filter the tree."""
    workspace = context.workspace
    if workspace.in_log:
        context.open(SearchLine("search", context.theme, workspace.log_pane.search_for))
        return
    workspace.give_keys_to(Side.TREE)
    text = context.tree.outline.filter.text
    apply = partial(_filter_by, context)
    context.open(SearchLine("filter", context.theme, apply, text=text, as_you_type=True))


def search_all_logs(context: Context) -> None:
    finder = context.workspace.log_finder
    finder.reopen(context.tree.cursor.jobnet if context.tree.cursor else "")
    context.open(finder)


def _filter_by(context: Context, text: str) -> None:
    """Filter at once by what the console knows, and again when the engine has searched the rest."""
    tree = context.tree
    outline = tree.outline

    def take_jobnets(names: list[str]) -> None:
        if outline.filter.text == text:
            tree.set_filter(replace(outline.filter, jobnets_with_unit=frozenset(names)))
            tree.go_to_first_match()

    if text == outline.filter.text:
        return
    tree.set_filter(replace(outline.filter, text=text))
    if text:
        tree.go_to_first_match()
        context.feed.ask("filter", FindUnits(text), take_jobnets)


def toggle_problems_only(context: Context) -> None:
    row_filter = context.tree.outline.filter
    context.workspace.give_keys_to(Side.TREE)
    context.tree.set_filter(replace(row_filter, problems_only=not row_filter.problems_only))


def find_next(context: Context, *, backwards: bool) -> None:
    if context.workspace.survey:
        context.workspace.give_keys_to(Side.TREE)
        context.workspace.choose_pane(context.workspace.log_pane)
    if _is_searching_log(context):
        context.workspace.log_pane.go_to_next_match(backwards)
    elif context.tree.outline.filter.text:
        context.tree.go_to_next_match(backwards)
    else:
        context.tree.go_to_next_problem(backwards)


def _is_searching_log(context: Context) -> bool:
    return context.workspace.in_log and bool(context.workspace.log_pane.sought)


def pick_row(context: Context) -> None:
    """In a pane that has no rows to pick, Space turns the page, as it does in a pager."""
    workspace = context.workspace
    if workspace.in_pane and not workspace.pane.SHARES_CURSOR:
        move_by_pages(context, 1)
    else:
        context.tree.toggle_pick()
        move(context, 1)


def pick_all(context: Context) -> None:
    """Pick what the filter has found, or drop the picks if it is all picked already."""
    tree = context.tree
    if not tree.outline.filter:
        raise Refusal("* marks all that a filter finds; first use / or !")
    found = found_by_filter(tree.outline)
    if not found:
        raise Refusal("the filter has found nothing to mark")
    context.workspace.give_keys_to(Side.TREE)
    tree.picked = set() if tree.picked == found else found


def copy(context: Context) -> None:
    lines = context.workspace.pane.text_to_copy()
    if not any(lines):
        raise Refusal("there is nothing to copy")
    context.copy("\n".join(lines) + "\n")
    amount = wording.counted(len(lines), "line")
    context.say(f"copied {amount}, if the terminal allows it (OSC 52)")


def toggle_theme(context: Context) -> None:
    context.toggle_theme()


def toggle_following(context: Context) -> None:
    _visible_log(context).toggle_following()


def toggle_wrap(context: Context) -> None:
    _visible_log(context).toggle_wrap()


def step_in_time(context: Context, step: int) -> None:
    """Go to an earlier or a later span of the Night pane, or else attempt of the log."""
    pane = context.workspace.pane
    if isinstance(pane, NightPane):
        pane.shift(step)
    else:
        _visible_log(context).step_attempt(step)


def change_span(context: Context, step: int) -> None:
    pane = context.workspace.pane
    if not isinstance(pane, NightPane):
        raise Refusal("that key is for the Night pane")
    pane.change_length(step)


def _visible_log(context: Context) -> LogPane:
    log = context.workspace.log_pane
    if not log.display:
        number = context.workspace.panes.index(log) + 1
        raise Refusal(f"that key is for the Log pane; {number} shows it")
    return log
