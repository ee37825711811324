"""The actions that send commands. Each but `hold` opens a dialog that names its targets first."""

import shlex
from functools import partial

from msgspec.structs import replace
from rich.text import Text

from console import wording
from console.tui.actions import aims, choices, forms
from console.tui.actions.aims import Aim
from console.tui.actions.base import Context
from console.tui.actions.choices import ChoicesFor
from console.tui.actions.offers import (
    Offer,
    around_target,
    gather,
    hold_must_ask,
    hold_offers,
    in_sequence,
    listed,
)
from console.tui.actions.previews import add_preview
from console.tui.data.rows import RowKind, Selection
from console.tui.dialogs.choice import ChoiceDialog
from console.tui.dialogs.editor import Editor
from console.tui.dialogs.form import Form
from console.tui.dialogs.menu import Menu
from console.tui.dialogs.options import Option
from console.tui.widgets.canvas import styled
from engine.api.views import JobnetView
from engine.model.commands import Ack, Command, PostEvent, Start
from engine.model.errors import Refusal
from engine.model.events import parse_severity
from engine.model.target import parse_dated_start
from engine.model.text import printable

_MAX_REFUSALS = 20
_MAX_TARGETS = 20  # more would push the preview out of view
_MAX_NOTE_WIDTH = 150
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
    note = Editor()
    option = Option(effect, partial(context.send, [command], note=note))
    context.open(ChoiceDialog(question, [option], context.theme, note=note))


def choose(
    context: Context, choices_for: ChoicesFor, verb: str = "", aim: Aim = aims.as_shown
) -> None:
    """Ask which of the chosen rows' choices to take. With no `verb`, their labels serve."""
    chosen = context.tree.chosen
    rows = aims.rows_meant(chosen, aim)
    if len(chosen) != 1 or len(rows) == 1 or chosen[0].members:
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
    note = Editor()
    if len(offers) == 1 and offers[0].choice.question:  # the form asks for itself
        forms.ask(context, offers[0], note, _scope(context, offers[0], offers, refusals))
        return

    targets = offers[0].targets
    options = []
    for offer in offers:
        option = _option(context, offer, note)
        if len(rows) > 1 or offer.targets != targets:
            option.details += _scope(context, offer, offers, refusals)
        option.details += (Text(printable(line)) for line in offer.details)
        option.details += _last_note(context, rows)
        add_preview(context, option, offer.commands)
        options.append(option)

    if isinstance(offers[0].choice.command, Start) and len(rows) == 1:
        form = partial(_ask_how_to_start, context, rows[0].jobnet, note, start_editing=True)
        options.append(Option("For a date", form, "asks which business date"))

    title = f"{verb or _verb_for(offers)} {offers[0].subject}?"
    context.open(ChoiceDialog(title, options, context.theme, note=note))


def _scope(context: Context, offer: Offer, offers: list[Offer], refusals: list[str]) -> list[Text]:
    """Which of several rows an offer is for, and which it leaves out, and why."""
    theme = context.theme
    left_out = [printable(refusal) for refusal in refusals[:_MAX_REFUSALS]]
    if len(refusals) > _MAX_REFUSALS:
        left_out.append(f"{len(refusals) - _MAX_REFUSALS} more, for such reasons")
    others = [target for target in _all_targets(offers) if not offer.covers(target)]
    if others and len(offers[0].targets) > 1:
        left_out.insert(0, f"{listed(others, _MAX_TARGETS)}, where this is no choice")

    lines = []
    if len(offer.targets) > 1 or left_out or len(offers) > 1:
        lines.append(styled("For: ", theme.bold) + listed(offer.targets, _MAX_TARGETS))
    return lines + [styled(f"Left out: {line}", theme.dim) for line in left_out]


def _all_targets(offers: list[Offer]) -> list[str]:
    """Each once, and none that is there only as the generation or the jobnet of another."""
    targets = dict.fromkeys(target for offer in offers for target in offer.targets)
    around = {outer for target in targets for outer in around_target(target)}
    return [target for target in targets if target not in around]


def _last_note(context: Context, rows: list[Selection]) -> list[Text]:
    """Whoever is about to act should know what the last shift has tried."""
    generation = rows[0].generation
    if len(rows) > 1 or generation is None or not generation.notes:
        return []
    note = generation.notes[-1]
    words = context.theme.clip(f"{note.user} noted: {note.text}", _MAX_NOTE_WIDTH)
    return [styled(words, context.theme.caution)]


def _verb_for(offers: list[Offer]) -> str:
    if isinstance(offers[0].choice.command, Ack):
        return "Acknowledge"
    return " or ".join(offer.choice.label for offer in offers[:2]).capitalize()


def _option(context: Context, offer: Offer, note: Editor) -> Option:
    choice = offer.choice
    if choice.question:
        return Option(choice.label, partial(forms.ask, context, offer, note), choice.explanation)
    send = partial(context.send, in_sequence(offer.commands), note=note)
    return Option(choice.label, send, choice.explanation)


def start(context: Context) -> None:
    """One jobnet that has parameters gets a form for them. Several start with their defaults."""
    rows = aims.rows_meant(context.tree.chosen, aims.as_shown)
    gather(choices.start, rows)  # It refuses if none of them can start.
    jobnets = list({row.jobnet.name: row.jobnet for row in rows}.values())
    if len(jobnets) == 1 and jobnets[0].params:
        _ask_how_to_start(context, jobnets[0], Editor())
    else:
        choose(context, choices.start, "Start")


def _ask_how_to_start(
    context: Context, jobnet: JobnetView, note: Editor, start_editing: bool = False
) -> None:
    def submit(values: dict[str, str]) -> None:
        date_text = values.pop(_DATE_FIELD).strip()
        changed = {name: value for name, value in values.items() if value != jobnet.params[name]}
        command = Start(jobnet.name, params=changed)
        if date_text:
            day, time = parse_dated_start(date_text)
            command = replace(command, date=day, time=time)
        context.send([command], note=note)

    fields = jobnet.params | {_DATE_FIELD: ""}
    title = f"Start {jobnet.name}?"
    context.open(Form(title, fields, context.theme, submit, start_editing=start_editing, note=note))


def send_event(context: Context) -> None:
    """The form begins with the event that the cursor's row waits for."""
    note = Editor()

    def submit(values: dict[str, str]) -> None:
        context.send([_event_from(values)], note=note)

    awaited = _awaited_event(context.tree.selection)
    fields = {"id": awaited, "message": "", "severity": "notice", "attributes": ""}
    context.open(
        Form("Send an event?", fields, context.theme, submit, start_editing=not awaited, note=note)
    )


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
    if context.feed.backlog and not context.feed.stale_for:
        raise Refusal("commands are still being sent, and quitting now would leave the rest undone")
    if not context.hosts_engine():
        context.quit(stop_engine=False)
        return
    keep = Option(
        label="Keep it running",
        run=partial(context.quit, stop_engine=False),
        explanation=f"in the background; `{context.feed.folders.command}` attaches again",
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
