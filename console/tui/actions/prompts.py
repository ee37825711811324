"""The actions that send commands. Each but `hold` opens a dialog that names its targets first."""

import shlex
from functools import partial

from msgspec.structs import replace
from rich.text import Text

from console import wording
from console.tui.actions import aims, choices
from console.tui.actions.aims import Aim
from console.tui.actions.base import Context
from console.tui.actions.choices import ChoicesFor
from console.tui.actions.offers import (
    Offer,
    gather,
    hold_must_ask,
    hold_offers,
    in_sequence,
    listed,
)
from console.tui.actions.rerun_preview import add_rerun_preview
from console.tui.data.rows import RowKind, Selection
from console.tui.dialogs.choice import ChoiceDialog
from console.tui.dialogs.form import Form
from console.tui.dialogs.menu import Menu
from console.tui.dialogs.options import Option
from console.tui.widgets.canvas import styled
from engine.api.views import JobnetView
from engine.model.commands import Ack, Command, PostEvent, Start
from engine.model.durations import parse_duration
from engine.model.events import parse_severity
from engine.model.target import parse_dated_start
from engine.model.text import printable

_MAX_REFUSALS = 3
_DATE_FIELD = "date, if not today"  # No parameter can have this name.


def hold(context: Context) -> None:
    if hold_must_ask(context.tree.chosen):
        choose(context, choices.hold)
        return
    commands = []
    for offer in hold_offers(context.tree.chosen):
        commands += offer.commands
    context.send(commands)


def confirm(context: Context, question: str, effect: str, command: Command) -> None:
    """Ask before sending a command that is for no row."""
    option = Option(effect, partial(context.send, [command]))
    context.open(ChoiceDialog(question, [option], context.theme))


def choose(
    context: Context, choices_for: ChoicesFor, verb: str = "", aim: Aim = aims.as_shown
) -> None:
    """Ask which of the chosen rows' choices to take. With no `verb`, their labels serve."""
    chosen = context.tree.chosen
    rows = aims.rows_meant(chosen, aim)
    if len(chosen) != 1 or len(rows) == 1:
        _choose_for(context, rows, choices_for, verb)
        return
    options = [
        Option(_name(row), partial(_choose_for, context, [row], choices_for, verb), _state(row))
        for row in rows
    ]
    title = f"{verb} which generation?" if verb else "Which problem?"
    context.open(Menu(title, options, context.theme, enter_does="go on"))


def _name(row: Selection) -> str:
    if row.key.kind is RowKind.JOBNET:
        return f"All {row.jobnet.problems} problems"
    if row.generation:
        return f"{row.target} {row.generation.date}"
    return row.target


def _state(row: Selection) -> str:
    if row.key.kind is RowKind.JOBNET:
        return ""
    if row.problems:
        return wording.problem_line(row.problems[0])
    return row.generation.reason if row.generation else ""


def _choose_for(
    context: Context, rows: list[Selection], choices_for: ChoicesFor, verb: str
) -> None:
    offers, refusals = gather(choices_for, rows)
    targets = offers[0].targets
    left_out = [
        styled(f"Left out: {printable(refusal)}", context.theme.dim)
        for refusal in refusals[:_MAX_REFUSALS]
    ]

    options = []
    for offer in offers:
        option = _option(context, offer)
        if len(rows) > 1 or offer.targets != targets:
            option.details.append(styled("For: ", context.theme.bold) + listed(offer.targets))
        option.details += (Text(printable(line)) for line in offer.details)
        option.details += left_out
        add_rerun_preview(context, option, offer.commands)
        options.append(option)

    if isinstance(offers[0].choice.command, Start) and len(rows) == 1:
        form = partial(_ask_how_to_start, context, rows[0].jobnet, start_editing=True)
        options.append(Option("For a date", form, "asks which business date"))

    verb = verb or _verb_for(offers)
    what = targets[0] if len(targets) == 1 else f"these {len(targets)}"
    context.open(ChoiceDialog(f"{verb} {what}?", options, context.theme))


def _verb_for(offers: list[Offer]) -> str:
    if isinstance(offers[0].choice.command, Ack):
        return "Acknowledge"
    return " or ".join(offer.choice.label for offer in offers[:2]).capitalize()


def _option(context: Context, offer: Offer) -> Option:
    choice = offer.choice
    if choice.needs_duration:
        return Option(choice.label, partial(_ask_for_delay, context, offer), choice.explanation)
    send = partial(context.send, in_sequence(offer.commands))
    return Option(choice.label, send, choice.explanation)


def _ask_for_delay(context: Context, offer: Offer) -> None:
    def submit(values: dict[str, str]) -> None:
        seconds = parse_duration(values["by"])
        context.send([replace(delay, seconds=seconds) for delay in offer.commands])

    title = f"Delay {listed(offer.targets)}?"
    context.open(Form(title, {"by": "1h"}, context.theme, submit, start_editing=True))


def start(context: Context) -> None:
    """One jobnet that has parameters gets a form for them. Several start with their defaults."""
    rows = context.tree.chosen
    gather(choices.start, rows)  # It refuses if none of them can start.
    jobnets = list({row.jobnet.name: row.jobnet for row in rows}.values())
    if len(jobnets) == 1 and jobnets[0].params:
        _ask_how_to_start(context, jobnets[0])
    else:
        choose(context, choices.start, "Start")


def _ask_how_to_start(context: Context, jobnet: JobnetView, start_editing: bool = False) -> None:
    def submit(values: dict[str, str]) -> None:
        date_text = values.pop(_DATE_FIELD).strip()
        changed = {name: value for name, value in values.items() if value != jobnet.params[name]}
        command = Start(jobnet.name, params=changed)
        if date_text:
            day, time = parse_dated_start(date_text)
            command = replace(command, date=day, time=time)
        context.send([command])

    fields = jobnet.params | {_DATE_FIELD: ""}
    title = f"Start {jobnet.name}?"
    context.open(Form(title, fields, context.theme, submit, start_editing=start_editing))


def send_event(context: Context) -> None:
    """The form begins with the event that the cursor's row waits for."""

    def submit(values: dict[str, str]) -> None:
        context.send([_event_from(values)])

    awaited = _awaited_event(context.tree.selection)
    fields = {"id": awaited, "message": "", "severity": "notice", "attributes": ""}
    context.open(Form("Send an event?", fields, context.theme, submit, start_editing=not awaited))


def _awaited_event(row: Selection | None) -> str:
    if row is None:
        return ""
    if row.unit and row.unit.event:
        return row.unit.event
    return row.jobnet.event


def _event_from(values: dict[str, str]) -> PostEvent:
    event_id = values["id"].strip()
    if not event_id:
        raise ValueError("an event needs an id")
    attributes = {}
    for pair in shlex.split(values["attributes"]):
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise ValueError('write attributes like REGION=west NOTE="two words"')
        attributes[name] = value
    return PostEvent(event_id, parse_severity(values["severity"]), values["message"], attributes)


def quit_console(context: Context) -> None:
    """A console that hosts the engine asks what is to become of that."""
    if not context.hosts_engine():
        context.quit(stop_engine=False)
        return
    keep = Option(
        label="Keep it running",
        run=partial(context.quit, stop_engine=False),
        explanation="in the background; `jobnet` attaches again",
        key="q",
    )
    stop = Option(
        label="Stop it",
        run=partial(context.quit, stop_engine=True),
        explanation="running jobs go on; nothing new starts",
        key="s",
    )
    title = "Quit. What about the engine?"
    context.open(ChoiceDialog(title, [keep, stop], context.theme, harmless=True))
