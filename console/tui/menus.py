"""The ways to find an action without knowing its key: the footer, a row's menu, the palette and the help."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text

from console.tui import asking, operations
from console.tui.bars import Hint
from console.tui.canvas import wrapped
from console.tui.dialogs import Menu, Notice, Option
from console.tui.ink import Ink
from console.tui.rows import Key, Sieve
from engine.model.errors import Refusal
from engine.model.status import Status

if TYPE_CHECKING:
    from console.tui.actions import Action
    from console.tui.app import Console

_HELP = (
    ("j k g G", "move; also arrows, mouse", "H", "hold or release; pause"),
    ("h l", "fold, unfold", "R", "rerun, with a preview"),
    ("Enter Esc", "open, back", "X I", "kill, interrupt"),
    ("Tab 1-6", "next pane, choose a pane", "S", "start, with parameters"),
    ("z t", "zoom the pane, the tree", "M", "mark, skip or delay"),
    ("/", "filter; search the log", "A", "acknowledge; approve"),
    ("!", "problems only", "E", "send an event"),
    ("n N", "next problem or match", "Space", "mark several rows"),
    ("f w", "log: follow, wrap", "a", "this row's actions"),
    ("[ ]", "log: other attempts", ":", "command palette"),
    ("c d", "copy; dark or light", "q", "quit"),
)


def footer_hints(app: "Console") -> list[Hint]:
    """The most useful first, since a narrow screen drops the last."""
    helps = Hint("?", "help")
    if app.in_pane:
        finding = [Hint("n N", "match", "n")] * (
            app.pane is app.log_pane and bool(app.log_pane.sought)
        )
        return [
            Hint("Esc", "back"),
            *finding,
            *app.pane.HINTS,
            Hint("z", "zoom"),
            Hint("Tab", "next pane"),
            helps,
        ]
    if not app.outline.jobnets:
        return [Hint("q", "quit"), helps]
    rows = app.tree_view.chosen
    holding = (
        next(iter(asking.what_hold_does(rows))).lower() if rows else "hold"
    )  # it acts at once, so it must be plain
    acting = [
        Hint("H", holding),
        Hint("R", "rerun"),
        Hint("X", "kill"),
        Hint("S", "start"),
        Hint("a", "actions"),
    ]
    if (row := app.tree_view.selection) and row.unit and row.unit.to_approve:
        acting.insert(0, Hint("A", "approve"))
    looking = [
        Hint("/", "filter"),
        Hint("!", "problems"),
        Hint("n", "next match" if app.outline.sieve.text else "next problem"),
    ]
    more = [Hint("Space", "mark"), Hint("z", "zoom"), Hint(":", "palette"), Hint("q", "quit")]
    back = [Hint("Esc", "clear")] * bool(app.tree_view.marks or app.outline.sieve)
    return [*back, *acting * (not app.read_only), *looking, *more, helps]


def _option(app: "Console", action: "Action", label: str = "") -> Option:
    key = next((key for key in action.keys if len(key) == 1 and key != " "), "")
    if action.operation is operations.hold:  # here it asks, or a stray Enter would pause a schedule
        action = replace(action, run=lambda app: asking.offer(app, "", operations.hold))
    return Option(
        label or action.name, partial(app.perform, action), "" if label else action.help, key
    )


def show_actions(app: "Console", actions: Sequence["Action"]) -> None:
    """Only those that are possible, each named by what it would do here."""
    rows, options = app.tree_view.chosen, []
    if why_not := app.why_not_operate() or ("" if rows else "there is no jobnet here"):
        raise Refusal(why_not)
    for action in actions:
        with suppress(Refusal):
            labels = (
                [label.partition(": ")[0] for label in asking.gather(action.operation, rows)[0]]
                if action.operation
                else []
            )
            if action.changes and action.keys:
                is_plain = action.name == "Rerun" or not labels
                options.append(
                    _option(
                        app, action, action.name if is_plain else ", ".join(labels).capitalize()
                    )
                )
    options.sort(
        key=lambda option: (
            option.key != "R" or not any(row.subject and row.subject.problem for row in rows)
        )
    )
    title = f"{len(rows)} marked rows" if len(rows) > 1 else rows[0].key.target
    app.open(Menu(title, options, app.ink))


def show_palette(app: "Console", actions: Sequence["Action"]) -> None:
    def go_to(key: Key) -> None:
        app.tree_view.sift(Sieve())
        app.tree_view.reveal(key)
        app.give_keys(to_pane=False)

    def places(text: str) -> Iterator[Option]:
        if (found := re.fullmatch(r"([^@]+)@([0-9]{1,17})(?:/(.*))?", text)) and found[
            1
        ] in app.outline.jobnets:
            yield Option(
                text, partial(go_to, Key(found[1], int(found[2]), found[3] or "")), "go there"
            )
        yield from (
            Option(name, partial(go_to, Key(name)), "go to this jobnet")
            for name in app.outline.jobnets
        )

    def find(text: str) -> list[Option]:
        every, words = (
            [*(_option(app, one) for one in actions if one.name), *places(text.strip())],
            text.casefold().split(),
        )
        fitting = [
            one
            for one in every
            if all(word in f"{one.label} {one.explanation}".casefold() for word in words)
        ]
        return sorted(
            fitting, key=lambda one: not one.label.casefold().startswith(text.strip().casefold())
        )

    app.open(Menu("Type a command, a jobnet, or JOBNET@NUMBER", find(""), app.ink, find))


def _help(ink: Ink, width: int) -> list[Text]:
    def entry(keys: str, words: str, room: int) -> Text:
        return Text.assemble((f"{keys:<{room}}", ink.key), f"{words:<29}")

    left, right = [entry(*row[:2], 11) for row in _HELP], [entry(*row[2:], 7) for row in _HELP]
    lines = (
        [one + other for one, other in zip(left, right, strict=True)]
        if width >= 70
        else [*right, Text(), *left]
    )
    rule = Text("Lower-case keys never change a job. H acts at once; the rest wait for y.")
    statuses, across = (
        [(f"{ink.label(status):<14}", ink.of(status)) for status in Status],
        max(1, width // 14),
    )
    legend = [
        Text.assemble(*statuses[first : first + across])
        for first in range(0, len(statuses), across)
    ]
    return [*lines, Text(), *wrapped(rule, width), Text(), *legend]


def show_help(app: "Console") -> None:
    app.open(Notice("Keys", partial(_help, app.ink), app.ink))
