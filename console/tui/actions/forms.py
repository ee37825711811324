"""The forms that complete a choice's commands, with a delay, a priority, dates and the like.

A form checks what it can before it sends anything, since it then stays open with what was typed.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import NamedTuple, assert_never

from msgspec.structs import replace
from rich.text import Text

from console.tui.actions.base import Context
from console.tui.actions.choices import Question
from console.tui.actions.offers import Offer, in_sequence
from console.tui.actions.previews import add_preview
from console.tui.dialogs.choice import ChoiceDialog
from console.tui.dialogs.editor import Editor
from console.tui.dialogs.form import Form
from console.tui.dialogs.options import Option
from engine.model.commands import Command, Prioritize
from engine.model.dates import parse_business_date
from engine.model.durations import parse_duration
from engine.model.limits import MAX_BACKLOG, MAX_PRIORITY
from engine.schedules.clock import local, parse_time

TIME_EXAMPLES = "06:00, 2h or 2027-01-05 06:00"

Values = dict[str, str]


class _Blank(NamedTuple):
    """A form that has yet to be filled in."""

    title: str
    fields: Values
    read: Callable[[Values], dict[str, object]]  # gives the fields of the commands
    examples: Values | None = None
    remark: str = ""


def ask(context: Context, offer: Offer, note: Editor, scope: Sequence[Text] = ()) -> None:
    """Open the form for an offer's question. `scope` says which rows it is for."""
    question = offer.choice.question
    assert question
    blank = _blank_for(question, offer)

    def submit(values: Values) -> None:
        changes = blank.read(values)
        commands = in_sequence([replace(command, **changes) for command in offer.commands])
        if question is Question.DATES:
            _confirm_backfill(context, offer, commands, note)
        else:
            context.send(commands, note=note)

    details = list(scope)
    if blank.remark:
        details.insert(0, Text(blank.remark))
    form = Form(
        blank.title,
        blank.fields,
        context.theme,
        submit,
        start_editing=True,
        note=None if question is Question.NOTE else note,
        examples=blank.examples,
        details=details,
    )
    context.open(form)


def _blank_for(question: Question, offer: Offer) -> _Blank:
    match question:
        case Question.DELAY:
            return _Blank(f"Delay {offer.subject}?", {"by": "1h"}, _read_delay)
        case Question.PRIORITY:
            return _priority(offer)
        case Question.PARAMETERS:
            return _parameters(offer)
        case Question.END_OF_PAUSE:
            return _end_of_pause(offer)
        case Question.DATES:
            return _dates(offer)
        case Question.NOTE:
            examples = {"note": "for the next shift"}
            return _Blank(f"Leave a note on {offer.subject}?", {"note": ""}, _read_note, examples)
        case _:
            assert_never(question)


def _read_delay(values: Values) -> dict[str, object]:
    return {"seconds": parse_duration(values["by"])}


def _read_note(values: Values) -> dict[str, object]:
    text = values["note"].strip()
    if not text:
        raise ValueError("a note needs some text")
    return {"text": text}


def _whole_number(text: str, what: str, lowest: int, highest: int) -> int:
    with suppress(ValueError):
        if lowest <= int(text) <= highest:
            return int(text)
    raise ValueError(f"{what} is a whole number from {lowest} to {highest}")


def _priority(offer: Offer) -> _Blank:
    def read(values: Values) -> dict[str, object]:
        priority = _whole_number(values["priority"], "a priority", -MAX_PRIORITY, MAX_PRIORITY)
        return {"priority": priority}

    command = offer.choice.command
    assert isinstance(command, Prioritize)
    return _Blank(
        f"Change the priority of {offer.subject}?",
        {"priority": ""},
        read,
        examples={"priority": f"{-MAX_PRIORITY} to {MAX_PRIORITY}; now {command.priority}"},
        remark="A higher priority gets a slot sooner. It holds for all that is inside.",
    )


def _parameters(offer: Offer) -> _Blank:
    """Only the values that the operator changes are sent."""
    generation = offer.row.generation
    assert generation
    defaults = offer.row.jobnet.params
    in_force = {name: generation.params.get(name, default) for name, default in defaults.items()}

    def read(values: Values) -> dict[str, object]:
        changed = {name: value for name, value in values.items() if value != in_force[name]}
        if not changed:
            raise ValueError("no parameter has been changed")
        return {"params": changed}

    remark = "What runs again gets the new values. Approvals are asked for again."
    return _Blank(f"Rerun {offer.subject} with other parameters?", in_force, read, remark=remark)


def _end_of_pause(offer: Offer) -> _Blank:
    def read(values: Values) -> dict[str, object]:
        until = values["until"].strip()
        parse_time(until, time.time(), offer.row.jobnet.timezone)
        return {"until": until}

    return _Blank(
        f"Pause {offer.subject} for a while?",
        {"until": ""},
        read,
        examples={"until": TIME_EXAMPLES},
        remark="Scheduled starts are skipped until then. What runs goes on.",
    )


def _dates(offer: Offer) -> _Blank:
    def read(values: Values) -> dict[str, object]:
        return {
            "first": parse_business_date(values["from"].strip()),
            "last": parse_business_date(values["to"].strip()),
            "parallel": _whole_number(values["parallel"], "parallel", 1, MAX_BACKLOG),
        }

    today = local(time.time(), offer.row.jobnet.timezone).date()
    fields = {
        "from": str(today - timedelta(weeks=1)),
        "to": str(today - timedelta(days=1)),
        "parallel": "1",
    }
    remark = "The next question lists the planned starts that have not succeeded."
    return _Blank(f"Backfill {offer.subject} for which dates?", fields, read, remark=remark)


def _confirm_backfill(
    context: Context, offer: Offer, commands: list[Command], note: Editor
) -> None:
    effect = "Oldest first, behind scheduled work, stopping at a failure"
    option = Option(effect, partial(context.send, commands, note=note))
    add_preview(context, option, commands)
    context.open(ChoiceDialog(f"Backfill {offer.subject}?", [option], context.theme, note=note))
