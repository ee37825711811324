"""The commands that list the past: `history` for generations, and `audit` for commands."""

import click

from console.cli import json_forms, options, output, spreadsheet
from console.connection import Asker
from engine.api.past_queries import SearchHistory
from engine.api.queries import GetAudit, GetBoard
from engine.api.views import GenerationView
from engine.model.errors import did_you_mean
from engine.model.state import AuditRecord
from engine.model.status import Status
from engine.schedules.clock import local

_NO_LIMIT = -1
_CSV_COLUMNS = (
    *("jobnet", "generation", "group", "status", "date", "scheduled", "started", "ended", "took"),
    *("late", "failures", "reruns", "acknowledged", "origin", "by", "count", "reason"),
    *("params", "notes"),
)


def _parse_statuses(text: str) -> list[Status]:
    words = [word.strip() for word in text.lower().split(",")]
    known = [status.value for status in Status]
    for word in words:
        if word not in known:
            hint = did_you_mean(word, known) or f"; write one of {', '.join(known)}"
            raise ValueError(f'"{word}" is no status{hint}')
    return [Status(word) for word in words]


@options.command()
@options.optional_name
@options.since
@options.until
@click.option(
    "--status",
    "statuses",
    type=options.Parsed("status", _parse_statuses),
    multiple=True,
    help='Only with this status, or one of these: "failed,killed".',
)
@click.option("--late", is_flag=True, help="Only those that have missed a deadline.")
@click.option(
    "--set-id", "--set", "set_id", type=options.SET_ID, help="Only the members of this job set."
)
@options.group
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@options.as_json
def history(
    name: str,
    since: str,
    until: str,
    statuses: tuple[list[Status], ...],
    late: bool,
    set_id: int | None,
    group: str,
    as_csv: bool,
    as_json: bool,
) -> None:
    """List generations, oldest first."""
    if as_csv and as_json:
        raise click.UsageError("--csv does not go with --json")
    query = SearchHistory(
        jobnet=name,
        group=group,
        since=since,
        until=until,
        statuses=tuple({status for listed in statuses for status in listed}),
        late=late,
        set_id=set_id,
    )
    views = [view for page in Asker(options.client()).pages(query) for view in page.generations]
    views.reverse()
    if as_json:
        output.print_json([json_forms.generation_json(view, with_units=False) for view in views])
    elif as_csv:
        spreadsheet.print_csv(_CSV_COLUMNS, map(_csv_record, views))
    elif views:
        output.print_generations(views)
    else:
        output.say("There are no generations.")


def _csv_record(view: GenerationView) -> json_forms.Json:
    """The fields of its JSON, with text in place of those that are nested."""
    return json_forms.generation_json(view, with_units=False) | {
        "params": " ".join(f"{name}={value}" for name, value in view.params.items()),
        "notes": " | ".join(f"{note.user}: {note.text}" for note in view.notes),
    }


@options.command()
@options.optional_name
@options.group
@options.as_json
def audit(name: str, group: str, as_json: bool) -> None:
    """List who did what, oldest first."""
    query = GetAudit(name, count=_NO_LIMIT, group=group)
    asker = Asker(options.client())
    records = [row.record for row in asker.ask(query)]
    timezone = asker.ask(GetBoard(glance=True)).timezone
    if as_json:
        output.print_json([json_forms.audit_json(record, timezone) for record in records])
    else:
        rows = [_audit_row(record, timezone) for record in records]
        output.print_table(rows, ("TIME", "USER", "ACTION", "TARGET", "DETAIL", "NOTE"))


def _audit_row(record: AuditRecord, timezone: str) -> output.Row:
    when = f"{local(record.time, timezone):%Y-%m-%d %H:%M:%S}"
    return when, record.user, record.action, record.target, record.detail, record.note
