"""Gives one command to several targets: those typed, those that wildcards match, or `--problems`.

The engine chooses the targets, and each then gets a command of its own. One refusal does not stop
the others, and the exit code is the highest of all. A single target without wildcards takes none
of this way, so its output is that of one command, and not a list.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, NoReturn

import click

from console import wording
from console.cli import options, output
from console.cli.sending import print_result, print_warning, tell
from console.cli.waiting import outcome_of
from console.connection import ask
from engine.api.client import Client
from engine.api.queries import SelectTargets
from engine.api.views import Selected, Selection
from engine.model.commands import BulkCommand, Hold, LeaveNote, Release, aimed_at
from engine.model.errors import JobnetError, Misuse
from engine.model.target import has_wildcards

_MOST_LEFT_EXPLAINED = 5


@dataclass
class Aim:
    """What a command is to act on, and the options that all acting commands share."""

    targets: tuple[str, ...]
    problems: bool  # the targets are then jobnets, and none stands for all
    dry_run: bool
    note: str
    as_json: bool


def aim_options(metavar: str = "TARGET...", problems: bool = True) -> Callable[[Any], Any]:
    """Add the targets and the shared options, which the function gets as its first argument."""

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        @wraps(function)
        def with_aim(**given: Any) -> None:
            aim = Aim(
                targets=given.pop("targets"),
                problems=given.pop("problems", False),
                dry_run=given.pop("dry_run"),
                note=given.pop("note"),
                as_json=given.pop("as_json"),
            )
            function(aim, **given)

        command = options.dry_run(options.action(with_aim))
        if problems:
            command = options.problems(command)
        return options.targets(metavar)(command)

    return decorate


@dataclass
class _Report:
    """What has come of the command for one target."""

    target: str
    message: str
    code: int = 0
    was_sent: bool = False
    extra: dict[str, Any] = field(default_factory=dict)  # more fields for the JSON


def act(command: BulkCommand, aim: Aim) -> None:
    """Carry out a command whose own target is still empty."""
    client = options.client()
    target = sole_target(client, command, aim)
    if target is None or aim.dry_run:
        act_on_each(client, command, aim)
    print_result(client, tell(client, aimed_at(command, target), aim.note), aim.as_json)


def sole_target(client: Client, command: BulkCommand, aim: Aim) -> str | None:
    """Return the one target that was named, if only one was, and it is no pattern."""
    if not aim.targets and not aim.problems:
        raise Misuse("name a target; `--help` says which")
    if aim.problems or len(aim.targets) > 1:
        return None
    (text,) = aim.targets
    if not has_wildcards(text):
        return text
    first = ask(client, SelectTargets(command, aim.targets)).targets[0]
    return text if first.target == text and not first.code else None


def act_on_each(client: Client, command: BulkCommand, aim: Aim, wait: bool = False) -> NoReturn:
    query = SelectTargets(command, aim.targets, problems=aim.problems, preview=aim.dry_run)
    selection = ask(client, query) if aim.dry_run else client.ask(query)
    if isinstance(command, LeaveNote):
        _refuse_stray_words(selection)
    if aim.dry_run:
        reports = [_foresee(entry, aim) for entry in selection.targets]
    else:
        reports = _send_to_each(client, command, selection, aim)
    if aim.problems:
        _tell_what_is_left(selection, aim)
    if wait:
        _wait_for_all(client, reports)
    if aim.as_json:
        output.print_json([_report_json(report) for report in reports])
    click.get_current_context().exit(max((report.code for report in reports), default=0))


def _send_to_each(
    client: Client, command: BulkCommand, selection: Selection, aim: Aim
) -> list[_Report]:
    reports = []
    with ExitStack() as holds:
        for generation in selection.to_hold:
            client.tell(Hold(target=generation))
            holds.callback(client.tell, Release(target=generation))
        for entry in selection.targets:
            if entry.is_to_send:
                reports.append(_send(client, aimed_at(command, entry.target), entry.target, aim))
            else:
                reports.append(_foresee(entry, aim))
    return reports


def _refuse_stray_words(selection: Selection) -> None:
    """A text without quotes would pass for more targets, and only its last word be noted."""
    for entry in selection.targets:
        if entry.code == Misuse.exit_code:
            raise Misuse(f"{entry.message} (a text of several words needs quotes)")


def _foresee(entry: Selected, aim: Aim) -> _Report:
    """Report on a target that is not sent the command."""
    report = _Report(entry.target, entry.message, entry.code)
    if entry.units:
        report.extra["units"] = entry.units
    if entry.code:
        _print_refusal(report)
    elif not aim.as_json:
        output.say(f"(dry run) {entry.message}" if aim.dry_run else entry.message)
        for path in entry.units:
            output.say(f"  {path}")
    return report


def _send(client: Client, command: BulkCommand, target: str, aim: Aim) -> _Report:
    try:
        told = tell(client, command, aim.note)
    except JobnetError as error:
        report = _Report(target, str(error), error.exit_code)
        _print_refusal(report)
        return report
    if not aim.as_json:
        output.say(told.result.message)
    print_warning(told)
    return _Report(told.result.target, told.result.message, was_sent=True, extra=told.extra_json())


def _print_refusal(report: _Report) -> None:
    output.say(f"jobnet: {_about(report.target, report.message)}", err=True)


def _about(target: str, message: str) -> str:
    return message if target in message else f"{target}: {message}"


def _tell_what_is_left(selection: Selection, aim: Aim) -> None:
    if not selection.targets and not aim.as_json:
        output.say("There is no problem that this command can act on.")
    if not selection.left:
        return
    count = wording.counted(len(selection.left), "problem")
    output.suggest(f"jobnet: this command cannot act on {count}; see `jobnet problems`", err=True)
    explained = [entry for entry in selection.left if entry.message]
    for entry in explained[:_MOST_LEFT_EXPLAINED]:
        output.say(f"  {_about(entry.target, entry.message)}", err=True)


def _wait_for_all(client: Client, reports: list[_Report]) -> None:
    for report in reports:
        if report.was_sent:
            outcome = outcome_of(client, report.target)
            output.say(outcome.line, err=True)
            report.code = outcome.exit_code
            report.extra["status"] = outcome.status


def _report_json(report: _Report) -> dict[str, Any]:
    fields = {"target": report.target or None, "message": report.message, "code": report.code}
    return fields | report.extra
