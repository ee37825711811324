"""The actions that send commands. Each but `hold` opens a dialog that names its targets first."""

import shlex
from functools import partial

from msgspec.structs import replace
from rich.text import Text

from console.tui.actions import choices
from console.tui.actions.base import Context
from console.tui.actions.choices import ChoicesFor
from console.tui.actions.offers import Offer, gather, hold_offers, in_sequence
from console.tui.data.rows import Selection
from console.tui.dialogs.choice import ChoiceDialog
from console.tui.dialogs.form import Form
from console.tui.dialogs.options import Option
from console.tui.widgets.canvas import styled
from engine.api.queries import PreviewRerun
from engine.model.commands import Approve, Command, PostEvent, Reject, Rerun, Start
from engine.model.durations import parse_duration
from engine.model.events import parse_severity
from engine.model.text import printable

_MAX_NAMES = 60
_MAX_REFUSALS = 3


def hold(context: Context) -> None:
    commands = []
    for offer in hold_offers(context.tree.chosen):
        commands += offer.commands
    context.send(commands)


def confirm(context: Context, question: str, effect: str, command: Command) -> None:
    """Ask before sending a command that is for no row."""
    option = Option(effect, partial(context.send, [command]))
    context.open(ChoiceDialog(question, [option], context.theme))


def choose(context: Context, choices_for: ChoicesFor, verb: str = "") -> None:
    """Ask which of the chosen rows' choices to take. With no `verb`, their labels serve."""
    rows = context.tree.chosen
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
            option.details.append(styled("For: ", context.theme.bold) + _list(offer.targets))
        if isinstance(offer.choice.command, Approve | Reject):
            option.details += _approval_questions(rows)
        option.details += left_out
        if isinstance(offer.choice.command, Rerun):
            option.on_chosen = _RerunPreview(context, option, offer).fetch
        options.append(option)

    if not verb:
        verb = " or ".join(option.label for option in options[:2]).capitalize()
    what = targets[0] if len(targets) == 1 else f"these {len(targets)}"
    context.open(ChoiceDialog(f"{verb} {what}?", options, context.theme))


def _option(context: Context, offer: Offer) -> Option:
    choice = offer.choice
    if choice.needs_duration:
        return Option(choice.label, partial(_ask_for_delay, context, offer), choice.explanation)
    send = partial(context.send, in_sequence(offer.commands))
    return Option(choice.label, send, choice.explanation)


def _list(names: list[str]) -> str:
    listed = ", ".join(printable(name) for name in names[:_MAX_NAMES])
    if len(names) > _MAX_NAMES:
        listed += f" and {len(names) - _MAX_NAMES} more"
    return listed


def _approval_questions(rows: list[Selection]) -> list[Text]:
    questions: list[Text] = []
    for row in rows:
        questions += (Text(printable(unit.reason)) for unit in choices.waiting_approvals(row))
    return questions


class _RerunPreview:
    """Adds to an option's details which jobs it would run, in one line for each rerun."""

    def __init__(self, context: Context, option: Option, offer: Offer) -> None:
        self._feed = context.feed
        self._theme = context.theme
        self._details = option.details
        self._first_line = len(option.details)
        commands = offer.commands[:_MAX_NAMES]
        self._reruns = [command for command in commands if isinstance(command, Rerun)]

    def fetch(self) -> None:
        waiting = Text(self._theme.glyphs("Will run: …"))
        self._details[self._first_line :] = [waiting] * len(self._reruns)
        for number, rerun in enumerate(self._reruns):
            self._feed.ask(
                f"rerun {number}",
                PreviewRerun(rerun),
                on_answer=partial(self._take_paths, number),
                on_error=partial(self._take_refusal, number),
            )

    def _take_paths(self, number: int, paths: list[str]) -> None:
        label = "Will run: "
        if len(self._reruns) > 1:
            label = f"Will run for {printable(self._reruns[number].target)}: "
        line = Text.assemble((label, self._theme.bold), _list(paths) or "no job")
        self._details[self._first_line + number] = line

    def _take_refusal(self, number: int, refusal: str) -> None:
        line = styled(f"Not possible: {printable(refusal)}", self._theme.caution)
        self._details[self._first_line + number] = line


def _ask_for_delay(context: Context, offer: Offer) -> None:
    def submit(values: dict[str, str]) -> None:
        seconds = parse_duration(values["by"])
        context.send([replace(delay, seconds=seconds) for delay in offer.commands])

    title = f"Delay {_list(offer.targets)}?"
    context.open(Form(title, {"by": "1h"}, context.theme, submit, start_editing=True))


def start(context: Context) -> None:
    """One jobnet that has parameters gets a form for them. Several start with their defaults."""
    defaults_by_jobnet = {row.jobnet.name: row.jobnet.params for row in context.tree.chosen}
    if len(defaults_by_jobnet) != 1 or not any(defaults_by_jobnet.values()):
        choose(context, choices.start, "Start")
        return
    [(jobnet, defaults)] = defaults_by_jobnet.items()

    def submit(values: dict[str, str]) -> None:
        changed = {name: value for name, value in values.items() if value != defaults[name]}
        context.send([Start(jobnet, params=changed)])

    context.open(Form(f"Start {jobnet}?", defaults, context.theme, submit))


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
