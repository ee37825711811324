"""What the upper-case keys do. Each fixes its target when it is pressed; the engine refuses if that has moved on."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from rich.text import Text

from console.tui.dialogs import Choose, Field, Form, Option
from console.tui.outline import Selection
from engine.api.queries import PreviewRerun
from engine.model import commands as c
from engine.model.durations import parse_duration
from engine.model.errors import Refusal
from engine.model.status import ENDED, Status
from engine.model.text import printable

if TYPE_CHECKING:
    from console.tui.app import Console

_SHOWN = 30


def _aim(selection: Selection) -> dict[str, object]:
    if selection.subject is None:
        raise Refusal(f"{selection.jobnet.name} has not run yet; S starts it")
    return {"target": selection.target, "seen": selection.subject.stamp}


def _order(kind: Callable[..., c.Command], selection: Selection, **fields: object) -> c.Command:
    return kind(**_aim(selection), **fields)


def _offer(app: "Console", title: str, choices: dict[str, c.Command | Callable[[], None]]) -> None:
    def chosen(position: int | None) -> None:
        if position is not None:
            choice = list(choices.values())[position]
            app.tell([choice]) if isinstance(choice, c.Command) else choice()

    app.push_screen(Choose(title, [Option(*label.split(": ", 1)) for label in choices], app.ink), chosen)


def _require_under_way(selection: Selection) -> None:
    _aim(selection)
    if selection.subject and selection.subject.status in ENDED:
        raise Refusal(f"{selection.target} has already ended: {selection.subject.status}")


def hold(app: "Console", selection: Selection) -> None:
    name, subject = selection.jobnet.name, selection.subject
    if selection.is_jobnet or subject is None:
        app.tell([c.Resume(name) if selection.jobnet.note else c.Pause(name)])
    else:
        app.tell([_order(c.Release if subject.held or subject.status is Status.HELD else c.Hold, selection)])


def kill(app: "Console", selection: Selection) -> None:
    _require_under_way(selection)
    what = (
        "its processes get TERM, then KILL"
        if selection.unit and selection.unit.kind == "job"
        else "nothing in it goes on"
    )
    _offer(app, f"Kill {selection.target}?", {f"Kill: {what}": _order(c.Kill, selection)})


def interrupt(app: "Console", selection: Selection) -> None:
    _require_under_way(selection)
    if selection.unit and selection.unit.kind not in ("jobnet", "chain"):
        selection = Selection(selection.key.whole, selection.jobnet, selection.generation, None)
    choice = "Interrupt: running jobs finish, and nothing new starts"
    _offer(app, f"Interrupt {selection.target}?", {choice: _order(c.Interrupt, selection)})


def rerun(app: "Console", selection: Selection) -> None:
    ways = _ways(selection)
    orders = list(ways.values())

    def preview(dialog: Choose, position: int) -> None:
        def show(paths: list[str]) -> None:
            listed = ", ".join(map(printable, paths[:_SHOWN])) + (
                f" and {len(paths) - _SHOWN} more" * (len(paths) > _SHOWN)
            )
            dialog.show_detail(position, Text.assemble(("Will run: ", app.ink.bold), listed or "no job"))

        def refuse(why: str) -> None:
            dialog.show_detail(position, Text.assemble((printable(why), app.ink.caution)))

        app.feed.ask("rerun", PreviewRerun(orders[position]), show, refuse)

    def chosen(position: int | None) -> None:
        if position is not None:
            app.tell([orders[position]])

    app.push_screen(Choose(f"Rerun {selection.target}?", [Option(label) for label in ways], app.ink, preview), chosen)


def _ways(selection: Selection) -> dict[str, c.Rerun]:
    """The usual way first."""
    _aim(selection)
    assert selection.subject

    def way(way: c.Way, **flags: bool) -> c.Rerun:
        assert selection.subject
        return c.Rerun(way, target=selection.target, seen=selection.subject.stamp, **flags)

    if selection.unit:
        return {
            "This and all that follows": way(c.Way.USUAL),
            "The same, with the job keys that the file has now": way(c.Way.USUAL, current=True),
            "Only this": way(c.Way.ONLY),
            "Only what follows; a failure here becomes a warning": way(c.Way.NEXT),
        }
    ways = {
        "Failed jobs, and what they blocked": way(c.Way.USUAL),
        "The same, with the job keys that the file has now": way(c.Way.USUAL, current=True),
        "The same, and jobs whose result is unknown": way(c.Way.USUAL, unknown=True),
        "Go on after the failed jobs, as warnings": way(c.Way.AFTER_FAILED),
        "The whole jobnet around each failed job": way(c.Way.FAILED_JOBNET),
        "Only the jobs that warned": way(c.Way.WARNINGS),
    }
    everything = {"Everything": way(c.Way.ALL)}
    return everything | ways if selection.subject.status in (Status.SUCCEEDED, Status.WARNING) else ways | everything


def start(app: "Console", selection: Selection) -> None:
    name, defaults = selection.jobnet.name, selection.jobnet.params
    if not defaults:
        _offer(app, f"Start {name}?", {"Start: a new generation, now": c.Start(name)})
        return

    def filled(values: list[str] | None) -> None:
        if values is not None:
            given = {key: value for key, value in zip(defaults, values, strict=True) if value != defaults[key]}
            app.tell([c.Start(name, given)])

    app.push_screen(Form(f"Start {name}?", [Field(key, value) for key, value in defaults.items()], app.ink), filled)


def mark(app: "Console", selection: Selection) -> None:
    _aim(selection)
    unit, subject = selection.unit, selection.subject
    assert subject
    choices: dict[str, c.Command | Callable[[], None]] = {}
    if (unit and unit.skipped) or subject.status is Status.SKIPPED:
        choices["Undo the skip"] = _order(c.Skip, selection, undo=True)
    elif subject.status in (Status.WAITING, Status.HELD, Status.QUEUED, Status.BLOCKED):
        choices["Skip: " + ("it is bypassed in its turn" if unit else "it does not run")] = _order(c.Skip, selection)
        choices["Delay: asks by how much"] = lambda: _delay(app, selection)
        if subject.delayed:
            choices["Undo the delay"] = _order(c.Delay, selection, seconds=None)
    if unit and unit.kind in ("job", "event", "send") and not (unit.kind == "job" and unit.status is Status.RUNNING):
        for status in (Status.SUCCEEDED, Status.WARNING, Status.FAILED):
            if status is not unit.status:
                choices[f"Mark {status}"] = _order(c.Mark, selection, status=status)
    if not choices:
        raise Refusal(f"{selection.target} is {subject.status}: there is nothing to mark, skip or delay")
    _offer(app, f"Change {selection.target}?", choices)


def _delay(app: "Console", selection: Selection) -> None:
    def filled(values: list[str] | None) -> None:
        try:
            if values:
                app.tell([_order(c.Delay, selection, seconds=parse_duration(values[0]))])
        except ValueError as error:
            app.say(str(error), is_bad=True)

    app.push_screen(Form(f"Delay {selection.target}?", [Field("by", "1h")], app.ink, edit_first=True), filled)
