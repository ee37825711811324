"""Two ways to find an action without knowing its key: a row's menu, and the palette."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

from console.tui.actions.aims import rows_meant
from console.tui.actions.base import Action, Context, require_operator, require_tree_cursor
from console.tui.actions.offers import NO_ROWS, gather
from console.tui.data.rows import RowKey, Selection, group_key, groups_around
from console.tui.dialogs.menu import Menu, Palette
from console.tui.dialogs.options import Option
from engine.model.errors import Refusal

_TO_JOBNET = "go to this jobnet"
_MOST_JOBNETS = 200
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
    sought = _Sought(text)
    best = [option for option in options if sought.begins(option.label)]
    others = [
        option
        for option in options
        if sought.is_in(option.label, option.explanation) and not sought.begins(option.label)
    ]
    return best + others


class _Sought:
    def __init__(self, text: str) -> None:
        self._text = text.casefold()
        self._words = self._text.split()

    def begins(self, label: str) -> bool:
        return label.casefold().startswith(self._text)

    def is_in(self, label: str, explanation: str) -> bool:
        description = f"{label} {explanation}".casefold()
        return all(word in description for word in self._words)


def _destinations(context: Context, text: str) -> Iterator[Option]:
    mirror = context.tree.mirror
    jump_to = context.workspace.jump_to
    target = _NUMBERED_TARGET.fullmatch(text)
    if target and target["jobnet"] in mirror.jobnets:
        key = RowKey(target["jobnet"], int(target["number"]), target["path"] or "")
        yield Option(text, partial(jump_to, key), "go there")
    for name in _likely_jobnets(mirror.jobnets, _Sought(text)):
        yield Option(name, partial(jump_to, RowKey(name)), _TO_JOBNET)
    groups = {around for group in mirror.by_group for around in groups_around(group)}
    for key in map(group_key, sorted(groups)):
        yield Option(key.target, partial(jump_to, key), "go to this group")


def _likely_jobnets(names: Collection[str], sought: _Sought) -> Iterable[str]:
    """Of thousands, only as many as anyone would scroll through. The shortest are the nearest."""
    if len(names) <= _MOST_JOBNETS:
        return names
    best = sorted(filter(sought.begins, names), key=len)
    others = (name for name in names if sought.is_in(name, _TO_JOBNET) and not sought.begins(name))
    return islice(chain(best, others), _MOST_JOBNETS)
