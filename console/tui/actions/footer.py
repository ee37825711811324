"""What the footer shows by default: the picks and filters in force, and the keys that work now."""

from rich.text import Text

from console.tui.actions.base import Context
from console.tui.actions.offers import MAX_HELD_UNASKED, hold_must_ask, hold_offers
from console.tui.data.rows import RowKind, Selection
from console.tui.widgets.canvas import styled
from console.tui.widgets.hints import Hint, hint_line
from console.tui.widgets.tree import Tree
from engine.model.actions import Action
from engine.model.errors import Refusal

_MAX_FILTER_SHOWN = 20
_HELP = Hint("?", "help")
_QUIT = Hint("q", "quit")


def draw_footer(context: Context, width: int, *, read_only: bool) -> Text:
    theme = context.theme
    line = Text(" ").join(styled(f" {mode} ", theme.match) for mode in _modes(context))
    return line + hint_line(_hints(context, read_only), width - line.cell_len, theme)


def _modes(context: Context) -> list[str]:
    tree = context.tree
    row_filter = tree.outline.filter
    modes = []
    if backlog := context.feed.backlog:
        modes.append(f"{backlog} to send")
    if tree.picked:
        modes.append(f"{len(tree.picked)} marked")
    if row_filter.problems_only:
        modes.append("problems only")
    if row_filter.text:
        modes.append(f"/{context.theme.clip(row_filter.text, _MAX_FILTER_SHOWN)}")
    return modes


def _hints(context: Context, read_only: bool) -> list[Hint]:
    """The most useful come first, since a narrow screen drops the later ones."""
    tree = context.tree
    if context.workspace.in_pane:
        own = context.workspace.pane.hints()
        return [Hint("Esc", "back"), *own, Hint("z", "zoom"), Hint("Tab", "next pane"), _HELP]
    if not tree.mirror.jobnets:
        return [_QUIT, _HELP]

    hints = []
    if tree.picked or tree.outline.filter:
        hints.append(Hint("Esc", "clear"))
    if tree.outline.filter and not tree.picked and not read_only:
        hints.append(Hint("*", "mark all"))
    if not read_only:
        hints += _acting_hints(tree)
    return [
        *hints,
        Hint("/", "filter"),
        Hint("!", "problems"),
        Hint("n", "next match" if tree.outline.filter.text else "next problem"),
        Hint("s", "search logs"),
        Hint("Space", "mark"),
        Hint("z", "zoom"),
        Hint(":", "palette"),
        _QUIT,
        _HELP,
    ]


def _acting_hints(tree: Tree) -> list[Hint]:
    hints = [
        Hint("H", _what_hold_does(tree)),
        Hint("R", "rerun"),
        Hint("X", "kill"),
        Hint("S", "start"),
        Hint("a", "actions"),
    ]
    row = tree.selection
    if row and row.unit and row.unit.allows(Action.DECIDE):
        hints.insert(0, Hint("A", "approve"))
    elif row and row.key.kind is RowKind.PROBLEM:
        return [Hint("A", "acknowledge"), *_hints_for_own_problem(row), Hint("a", "actions")]
    return hints


def _hints_for_own_problem(row: Selection) -> list[Hint]:
    if row.jobnet.allows(Action.RESUME):
        return [Hint("H", "resume")]
    return []


def _what_hold_does(tree: Tree) -> str:
    """`H` acts without asking, so the footer must say beforehand what it will do."""
    if len(tree.picked) > MAX_HELD_UNASKED:  # there may be thousands, and this is for each paint
        return "hold"
    rows = tree.chosen
    if any(row.members for row in rows):
        return "pause"
    if hold_must_ask(rows):
        return "release"
    try:
        return hold_offers(rows)[0].choice.label.lower()
    except Refusal:
        return "hold"
