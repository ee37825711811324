"""The commands that bring new generations about: `start`, `backfill` and `event`."""

from datetime import date

import click

from console.cli import json_forms, options, output
from console.cli.sending import print_result, print_warning, send
from console.cli.waiting import wait_for
from console.connection import ask
from engine.api.queries import PreviewBackfill
from engine.model.commands import Backfill, PostEvent, Start
from engine.model.limits import MAX_BACKLOG


@options.command()
@options.name
@options.params
@click.option(
    "--at",
    default="",
    metavar="UNIT",
    help="Begin at this unit; what does not follow it is bypassed.",
)
@options.date_of_start
@click.option(
    "--when", default="", metavar="TIME", help='Start later: "22:00", "2027-01-05 02:00", "2h".'
)
@click.option("--hold", is_flag=True, help="Start it held.")
@options.force
@click.option("--wait", is_flag=True, help="Wait for it to end; exit 0 if it ends well.")
@click.option("--no-initiates", is_flag=True, help="Run this member of a job set alone.")
@click.option("--set-id", type=options.SET_ID, help="The job set to begin, or to rejoin.")
@click.option("--set-tag", help="SCHEDULE_SET_TAG for the set.")
@click.option("--set-parameter", help="SCHEDULE_SET_PARAMETER to begin with.")
@options.action
def start(
    name: str,
    params: list[tuple[str, str]],
    at: str,
    dated: options.DateOption,
    when: str,
    hold: bool,
    force: bool,
    wait: bool,
    no_initiates: bool,
    set_id: int | None,
    set_tag: str | None,
    set_parameter: str | None,
    note: str,
    as_json: bool,
) -> None:
    """Start a generation on the engine, and print its target.

    With the date and parameters of a start that was missed or has failed, it does that start's
    work. It refuses to repeat a job with once = true that has been done for that date.
    """
    client = options.client()
    command = Start(
        name,
        params=dict(params),
        at=at,
        date=dated.day,
        time=dated.time,
        when=when,
        hold=hold,
        force=force,
        no_initiates=no_initiates,
        set_id=set_id,
        set_tag=set_tag,
        set_parameter=set_parameter,
    )
    result = client.tell(command, note)
    if wait and as_json:
        print_warning(result)  # The one JSON document is printed at the end.
    else:
        print_result(client, result, as_json)
    if wait:
        wait_for(client, result.target, as_json=as_json)


@options.command()
@options.name
@click.option("--from", "first", type=options.DATE, required=True, help="The first business date.")
@click.option("--to", "last", type=options.DATE, required=True, help="The last.")
@click.option(
    "--parallel", type=click.IntRange(1, MAX_BACKLOG), default=1, help="How many may run at once."
)
@click.option(
    "--force",
    is_flag=True,
    help="Even if that repeats a job with once = true, or a date's record has been pruned.",
)
@click.option("--dry-run", is_flag=True, help="Print the starts, and change nothing.")
@options.action
def backfill(
    name: str,
    first: date,
    last: date,
    parallel: int,
    force: bool,
    dry_run: bool,
    note: str,
    as_json: bool,
) -> None:
    """Run each planned start in a range that has not succeeded.

    Oldest first, behind scheduled work, stopping at a failure.
    """
    command = Backfill(name, first=first, last=last, parallel=parallel, force=force)
    if not dry_run:
        send(command, note, as_json)
        return
    rows = ask(options.client(), PreviewBackfill(command))
    if as_json:
        output.print_json([json_forms.plan_json(row) for row in rows])
    else:
        output.print_plan(rows)


@options.command()
@click.argument("event_id", metavar="ID")
@click.option("--message", default="", help="The event's text.")
@click.option(
    "--severity", default="notice", help="From emergency to debug, as in syslog [notice]."
)
@click.option(
    "--attr", "attributes", type=options.pairs("NAME=VALUE"), multiple=True, help="An attribute."
)
@options.action
def event(
    event_id: str,
    message: str,
    severity: str,
    attributes: list[tuple[str, str]],
    note: str,
    as_json: bool,
) -> None:
    """Send an event; returns when it is stored."""
    command = PostEvent(event_id, severity=severity, message=message, attributes=dict(attributes))
    send(command, note, as_json)
