"""`jobnet show`, which tells what one attempt of a job ran."""

import click

from console.cli import options, output
from console.cli.json_forms import Json
from console.connection import ask
from engine.api.past_queries import GetAttempt
from engine.api.past_views import AttemptRecord
from engine.model.durations import format_duration
from engine.model.text import printable
from engine.schedules.clock import iso, local

_NOT_RECORDED = "not recorded: the attempt is from before jobnet 0.2.0"


@options.command()
@options.target
@click.option("--attempt", type=click.IntRange(1), help="This attempt, not the latest.")
@options.as_json
def show(target: str, attempt: int | None, as_json: bool) -> None:
    """Show what a job ran: its command, folder, host and variables.

    That is the attempt's own record, which no later edit or rerun changes. For a jobnet, it is of
    its failed, running or last job. Secrets are shown by name only.
    """
    record = ask(options.client(), GetAttempt(target, attempt))
    if as_json:
        output.print_json(_json(record))
        return
    output.say(f"{record.target}, attempt {record.attempt} of {record.attempts}", bold=True)
    rows = []
    for label, text in _facts(record):
        for number, line in enumerate(text.expandtabs().rstrip("\n").split("\n")):
            rows.append(("" if number else label, line))
    output.print_table(rows)


def _facts(record: AttemptRecord) -> list[tuple[str, str]]:
    """Those that have no value are left out."""
    result = [text for text in (record.status, record.reason) if text]
    facts = [
        ("status", ": ".join(result)),
        ("started", f"{local(record.started, record.timezone):%Y-%m-%d %H:%M:%S %Z}"),
        ("took", format_duration(record.ended - record.started) if record.ended else ""),
        ("host", record.host or "the engine's machine"),
        ("user", record.user),
        ("folder", _or_not_recorded(record.folder)),
        ("definition", _or_not_recorded(record.digest)),
        ("shell", record.shell),
        ("pre", record.pre),
        ("command", _or_not_recorded(record.command)),
        ("post", record.post),
        ("secrets", ", ".join(record.secrets)),
        ("variables", _variables(record.variables)),
    ]
    return [(label, text) for label, text in facts if text]


def _or_not_recorded(text: str | None) -> str:
    return _NOT_RECORDED if text is None else text


def _variables(variables: dict[str, str] | None) -> str:
    """One to a line, so that the second line of a value cannot pass for another variable."""
    if variables is None:
        return _NOT_RECORDED
    return "\n".join(printable(f"{name}={value}") for name, value in variables.items())


def _json(record: AttemptRecord) -> Json:
    recorded = {
        "digest": record.digest,
        "command": record.command,
        "folder": record.folder,
        "variables": record.variables,
    }
    return {
        "target": record.target,
        "attempt": record.attempt,
        "attempts": record.attempts,
        "status": record.status,
        "reason": record.reason or None,
        "code": record.code,
        "started": iso(record.started, record.timezone),
        "ended": iso(record.ended, record.timezone) if record.ended else None,
        "host": record.host or None,
        "user": record.user or None,
        "shell": record.shell or None,
        "pre": record.pre or None,
        "post": record.post or None,
        "secrets": record.secrets,
        **recorded,
        "unrecorded": [name for name, value in recorded.items() if value is None],
    }
