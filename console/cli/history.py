"""The commands that list the past: `history` for generations, and `audit` for commands."""

import click
from msgspec.structs import replace

from console.cli import json_forms, options, output
from console.connection import ask
from engine.api.client import Client
from engine.api.queries import GetAudit, GetGroup, GetHistory
from engine.api.views import GenerationView
from engine.model.state import AuditRecord
from engine.schedules.clock import local

_PAGE_SIZE = 1000
_NO_LIMIT = -1


@options.command()
@options.optional_name
@click.option(
    "--since",
    default="",
    metavar="TIME",
    help='From this time on, or so long ago: "2027-01-04", "12h".',
)
@click.option(
    "--set-id", "--set", "set_id", type=options.SET_ID, help="Only the members of this job set."
)
@options.group
@options.as_json
def history(name: str, since: str, set_id: int | None, group: str, as_json: bool) -> None:
    """List generations, oldest first."""
    query = GetHistory(name, count=_PAGE_SIZE, since=since, set_id=set_id)
    client = options.client()
    views = _all_pages(client, query)
    if group:
        members = set(ask(client, GetGroup(group)))
        views = [view for view in views if view.jobnet in members]
    views.reverse()
    if as_json:
        output.print_json([json_forms.generation_json(view, with_units=False) for view in views])
    elif views:
        output.print_generations(views)
    else:
        output.say("There are no generations.")


def _all_pages(client: Client, query: GetHistory) -> list[GenerationView]:
    """Fetch a long history in pages, so that the engine gets on with its work between them."""
    views: list[GenerationView] = []
    while True:
        page = ask(client, query)
        views += page
        if len(page) < query.count:
            return views
        oldest = page[-1]
        if query.jobnet:
            query = replace(query, before=oldest.generation)
        else:
            query = replace(query, before=oldest.id)


@options.command()
@options.optional_name
@options.group
@options.as_json
def audit(name: str, group: str, as_json: bool) -> None:
    """List who did what, oldest first."""
    query = GetAudit(name, count=_NO_LIMIT, group=group)
    records = [row.record for row in ask(options.client(), query)]
    if as_json:
        output.print_json([json_forms.audit_json(record) for record in records])
    else:
        rows = [_audit_row(record) for record in records]
        output.print_table(rows, ("TIME", "USER", "ACTION", "TARGET", "DETAIL", "NOTE"))


def _audit_row(record: AuditRecord) -> output.Row:
    when = f"{local(record.time, ''):%Y-%m-%d %H:%M:%S}"
    return when, record.user, record.action, record.target, record.detail, record.note
