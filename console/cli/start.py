"""The commands that bring new generations about: `start`, `backfill` and `event`."""

from datetime import date

import click

from console.cli import json_forms, options, output
from console.cli.bulk import Aim, act_on_each, aim_options, sole_target
from console.cli.sending import print_result, print_warning, send, tell
from console.cli.waiting import wait_for
from console.connection import ask
from engine.api.queries import PreviewBackfill
from engine.model.commands import Backfill, PostEvent, Start, aimed_at
from engine.model.limits import MAX_BACKLOG


@options.command()
@aim_options("NAME...", problems=False)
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
def start(
    aim: Aim,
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
) -> None:
    """Start a generation on the engine, and print its target.

    With the date and parameters of a start that was missed or has failed, it does that start's
    work. It refuses to repeat a job with once = true that has been done for that date.
    """
    client = options.client()
    command = Start(
        "",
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
    name = sole_target(client, command, aim)
    if name is None or aim.dry_run:
        act_on_each(client, command, aim, wait=wait)
    told = tell(client, aimed_at(command, name), aim.note)
    if wait and aim.as_json:
        print_warning(told)  # The one JSON document is printed at the end.
    else:
        print_result(client, told, aim.as_json)
    if wait:
        wait_for(client, told.result.target, as_json=aim.as_json)


@options.command()
@aim_options("NAME...", problems=False)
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
def backfill(
    aim: Aim,
    first: date,
    last: date,
    parallel: int,
    force: bool,
) -> None:
    """Run each planned start in a range that has not succeeded.

    Oldest first, behind scheduled work, stopping at a failure.
    """
    client = options.client()
    command = Backfill("", first=first, last=last, parallel=parallel, force=force)
    name = sole_target(client, command, aim)
    if name is None:
        act_on_each(client, command, aim)
    command = aimed_at(command, name)
    if not aim.dry_run:
        send(command, aim.note, aim.as_json)
        return
    rows = ask(client, PreviewBackfill(command))
    if aim.as_json:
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
