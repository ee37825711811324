"""From a key to a command: each dialog names its targets and waits for `y`."""

import shlex
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace
from rich.text import Text

from console.tui import operations
from console.tui.dialogs import Choose, Form, Option
from console.tui.operations import Operation
from console.tui.rows import Selection
from engine.api.queries import PreviewRerun
from engine.model import commands as c
from engine.model.durations import parse_duration
from engine.model.errors import Refusal
from engine.model.events import parse_severity
from engine.model.text import printable

if TYPE_CHECKING:
    from console.tui.app import Console

_SHOWN = 60


def _named(command: c.Command) -> str:
    return (
        command.target if isinstance(command, c.Targeted) else str(getattr(command, "jobnet", ""))
    )


def _some(names: list[str]) -> str:
    return ", ".join(map(printable, names[:_SHOWN])) + f" and {len(names) - _SHOWN} more" * (
        len(names) > _SHOWN
    )


def gather(
    operation: Operation, rows: list[Selection]
) -> tuple[dict[str, list[c.Command]], list[str]]:
    """Each choice with its commands, and why some rows have none."""
    gathered: dict[str, dict[str, c.Command]] = {}
    refusals = []
    # The usual way for a problem comes first, so that `y` never repeats what went well along with it.
    for row in sorted(rows, key=lambda row: not (row.generation and row.generation.problem)):
        try:
            for label, command in operation(row).items():
                gathered.setdefault(label, {})[_named(command)] = command
        except Refusal as refusal:
            refusals.append(str(refusal))
    if not gathered:
        raise Refusal("\n".join(refusals) or "there is no jobnet here")
    return {label: list(commands.values()) for label, commands in gathered.items()}, refusals


def what_hold_does(rows: list[Selection]) -> dict[str, list[c.Command]]:
    """Among several, one that is not held makes it a hold: a key that acts at once must not start work unasked."""
    choices = gather(operations.hold, rows)[0]
    return {
        label: commands for label, commands in choices.items() if label in ("Hold", "Pause")
    } or choices


def hold(app: "Console") -> None:
    app.tell(
        [
            command
            for commands in what_hold_does(app.tree_view.chosen).values()
            for command in commands
        ]
    )


def offer(app: "Console", verb: str, operation: Operation) -> Choose:
    rows, ink = app.tree_view.chosen, app.ink
    choices, refusals = gather(operation, rows)
    options = []
    for label, commands in choices.items():
        then = (
            partial(_delay, app, commands)
            if label == operations.DELAY
            else partial(app.tell, _in_turn(commands))
        )
        options.append(Option(label.partition(": ")[0], then, label.partition(": ")[2]))
    first = next(iter(choices.values()))
    verb = verb or " or ".join(option.label.lower() for option in options[:2]).capitalize()
    dialog = Choose(
        f"{verb} {_named(first[0]) if len(first) == 1 else f'these {len(first)}'}?", options, ink
    )
    for position, commands in enumerate(choices.values()):
        lines = [Text.assemble(("For: ", ink.bold), _some(list(map(_named, commands))))]
        lines = lines if len(rows) > 1 or _named(commands[0]) != _named(first[0]) else []
        left_out = [Text.assemble((f"Left out: {printable(why)}", ink.dim)) for why in refusals[:3]]
        is_approval = isinstance(commands[0], c.Approve | c.Reject)
        dialog.details[position] = lines + (_questions(rows) if is_approval else []) + left_out
    if operation is operations.rerun:
        dialog.on_chosen = partial(
            _preview, app, dialog, list(choices.values()), dict(dialog.details)
        )
        dialog.on_chosen(0)
    app.open(dialog)
    return dialog


def _questions(rows: list[Selection]) -> list[Text]:
    units = (
        unit
        for row in rows
        if row.generation
        for unit in ([row.unit] if row.unit else row.generation.units)
    )
    return [Text(printable(unit.reason)) for unit in units if unit.to_approve]


def _in_turn(commands: list[c.Command]) -> list[c.Command]:
    """Each rerun moves its generation's stamps on by one, which the next for that generation must expect."""
    reruns, result = Counter[str](), []
    for command in commands:
        if isinstance(command, c.Rerun) and command.seen is not None:
            generation = command.target.partition("/")[0]
            command = replace(command, seen=command.seen + reruns[generation])
            reruns[generation] += 1
        result.append(command)
    return result


def _preview(
    app: "Console",
    dialog: Choose,
    ways: list[list[c.Command]],
    heads: dict[int, list[Text]],
    position: int,
) -> None:
    ink, reruns = app.ink, [one for one in ways[position] if isinstance(one, c.Rerun)][:_SHOWN]
    lines = dialog.details[position] = heads[position] + [Text(ink.draw("Will run: …"))] * len(
        reruns
    )

    def show(at: int, paths: list[str]) -> None:
        label = "Will run" + f" for {printable(reruns[at].target)}" * (len(reruns) > 1)
        lines[at - len(reruns)] = Text.assemble((f"{label}: ", ink.bold), _some(paths) or "no job")

    def refuse(at: int, why: str) -> None:
        lines[at - len(reruns)] = Text.assemble((f"Not possible: {printable(why)}", ink.caution))

    for at, rerun in enumerate(reruns):
        app.feed.ask(f"rerun {at}", PreviewRerun(rerun), partial(show, at), partial(refuse, at))


def start(app: "Console") -> None:
    jobnets = {row.jobnet.name: row.jobnet.params for row in app.tree_view.chosen}
    if len(jobnets) != 1 or not any(jobnets.values()):
        offer(app, "Start", operations.start)
        return
    [(name, defaults)] = jobnets.items()

    def filled(values: dict[str, str]) -> None:
        app.tell(
            [c.Start(name, {key: value for key, value in values.items() if value != defaults[key]})]
        )

    app.open(Form(f"Start {name}?", defaults, app.ink, filled))


def _delay(app: "Console", commands: list[c.Command]) -> None:
    def filled(values: dict[str, str]) -> None:
        seconds = parse_duration(values["by"])
        app.tell([replace(command, seconds=seconds) for command in commands])

    app.open(
        Form(
            f"Delay {_some(list(map(_named, commands)))}?", {"by": "1h"}, app.ink, filled, edit=True
        )
    )


def send_event(app: "Console") -> None:
    """The form begins with the event that the cursor's row waits for."""
    row = app.tree_view.selection
    awaited = ((row.unit.event if row.unit else "") or row.jobnet.event) if row else ""

    def filled(values: dict[str, str]) -> None:
        pairs = [pair.partition("=") for pair in shlex.split(values["attributes"])]
        if not values["id"].strip():
            raise ValueError("an event needs an id")
        if not all(name and equals for name, equals, _ in pairs):
            raise ValueError('write attributes like REGION=west NOTE="two words"')
        attributes = {name: value for name, _, value in pairs}
        app.tell(
            [
                c.PostEvent(
                    values["id"].strip(),
                    parse_severity(values["severity"]),
                    values["message"],
                    attributes,
                )
            ]
        )

    fields = {"id": awaited, "message": "", "severity": "notice", "attributes": ""}
    app.open(Form("Send an event?", fields, app.ink, filled, edit=not awaited))


def confirm(app: "Console", question: str, effect: str, command: c.Command) -> None:
    app.open(Choose(question, [Option(effect, partial(app.tell, [command]))], app.ink))
