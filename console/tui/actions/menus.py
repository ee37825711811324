"""Two ways to find an action without knowing its key: a row's menu, and the palette."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from console.tui.actions.aims import rows_meant
from console.tui.actions.base import Action, Context, require_operator, require_tree_cursor
from console.tui.actions.offers import NO_ROWS, gather
from console.tui.data.rows import RowKey, Selection, group_key, groups_around
from console.tui.dialogs.menu import Menu, Palette
from console.tui.dialogs.options import Option
from engine.model.errors import Refusal

_NUMBERED_TARGET = re.compile(r"(?P<jobnet>[^@]+)@(?P<number>[0-9]{1,17})(?:/(?P<path>.*))?")


def _option(context: Context, action: Action, label: str, explanation: str = "") -> Option:
    visible_keys = [key for key in action.keys if len(key) == 1 and key != " "]
    run = partial(action.perform, context, from_menu=True)
    return Option(label, run, explanation, key=visible_keys[0] if visible_keys else "")


def show_row_menu(context: Context, actions: Sequence[Action]) -> None:
    """List the actions that the chosen rows allow, each named by what it would do to them."""
    require_operator(context)
    require_tree_cursor(context)
    rows = context.tree.chosen
    if not rows:
        raise Refusal(NO_ROWS)
    has_problem = any(row.problems or (row.unit and row.unit.problem) for row in rows)

    options: list[Option] = []
    for action in actions:
        label = _menu_label(action, rows)
        if not label:
            continue
        if action.is_repair and has_problem:
            options.insert(0, _option(context, action, label))
        else:
            options.append(_option(context, action, label))
    title = f"{len(rows)} marked rows" if len(rows) > 1 else rows[0].key.target
    context.open(Menu(title or "The engine", options, context.theme))


def _menu_label(action: Action, rows: list[Selection]) -> str:
    """What a row's menu calls the action. It is empty if the menu leaves the action out."""
    if not (action.operates and action.keys):
        return ""
    if action.choices_for is None:
        return action.name
    try:
        offers = gather(action.choices_for, rows_meant(rows, action.aim)).offers
    except Refusal:
        return ""
    if action.is_repair:
        return action.name
    return ", ".join(offer.choice.label for offer in offers).capitalize()


def show_palette(context: Context, actions: Sequence[Action]) -> None:
    title = "Type a command, a jobnet, or JOBNET@NUMBER"
    context.open(Palette(title, partial(_find, context, actions), context.theme))


def _find(context: Context, actions: Sequence[Action], text: str) -> list[Option]:
    """The options that have all the words typed. Those that begin with the text come first."""
    text = text.strip()
    options = [
        _option(context, action, action.name, action.help) for action in actions if action.name
    ]
    options += _destinations(context, text)

    words = text.casefold().split()
    best = []
    others = []
    for option in options:
        description = f"{option.label} {option.explanation}".casefold()
        if option.label.casefold().startswith(text.casefold()):
            best.append(option)
        elif all(word in description for word in words):
            others.append(option)
    return best + others


def _destinations(context: Context, text: str) -> Iterator[Option]:
    jobnets = context.tree.mirror.jobnets
    target = _NUMBERED_TARGET.fullmatch(text)
    if target and target["jobnet"] in jobnets:
        key = RowKey(target["jobnet"], int(target["number"]), target["path"] or "")
        yield Option(text, partial(context.workspace.jump_to, key), "go there")
    for name in jobnets:
        yield Option(name, partial(context.workspace.jump_to, RowKey(name)), "go to this jobnet")
    groups = {group for view in jobnets.values() for group in groups_around(view.group)}
    for key in map(group_key, sorted(groups)):
        yield Option(key.target, partial(context.workspace.jump_to, key), "go to this group")
