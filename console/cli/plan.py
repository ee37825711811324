"""`jobnet plan`, which lists coming starts by the files as they are now. It needs no engine."""

import click

from console import wording
from console.cli import json_forms, options, output
from console.connection import dispatcher_with_files
from engine.api.folders import Folders
from engine.api.queries import GetBoard, GetPlan
from engine.api.suggestions import addressed_answer
from engine.api.views import Board, PlanRow
from engine.model.errors import BadDefinition
from engine.model.state import PlannedFreeze
from engine.schedules.clock import local

_USUAL_COUNT = 10


@options.command()
@options.optional_name
@click.option(
    "--from", "after", default="", metavar="TIME", help="Starts strictly after this time [now]."
)
@click.option(
    "--to", "until", default="", metavar="TIME", help='All up to this time, or for so long: "7d".'
)
@click.option("--count", type=click.IntRange(0), help="How many, with none folded [10].")
@options.group
@options.as_json
def plan(name: str, after: str, until: str, count: int | None, group: str, as_json: bool) -> None:
    """List coming starts, why a date has moved, and what a freeze will delay.

    In the text, a jobnet that starts twelve times a day or more is folded into one line.
    """
    folders = options.folders()
    dispatcher, mistakes = dispatcher_with_files(folders, name)
    folds = not as_json and count is None and bool(until or not name)
    if count is None and not until:
        count = _USUAL_COUNT
    query = GetPlan(
        name,
        after=after,
        count=count,
        with_skipped=not as_json,
        until=until,
        group=group,
        fold=folds,
    )
    rows = addressed_answer(lambda: dispatcher.ask(query), folders)
    if mistakes and not rows:
        raise BadDefinition(mistakes)
    board = dispatcher.ask(GetBoard(glance=True))
    if as_json:
        output.print_json([json_forms.plan_json(row) for row in rows])
    else:
        _print_text(rows, board, folders, has_end=bool(until))
    if not board.triggers:
        output.say(wording.TRIGGERS_OFF, err=as_json)
    if mistakes:
        raise BadDefinition(mistakes)


def _print_text(rows: list[PlanRow], board: Board, folders: Folders, has_end: bool) -> None:
    if rows:
        output.print_plan(rows)
    else:
        output.say("No start is planned.")
    if board.frozen:
        output.say(wording.freeze_line(board))
    last_shown = max((row.time for row in rows), default=board.now)
    for freeze in board.planned_freezes:
        output.say(wording.planned_freeze_line(freeze, board, folders))
        if not has_end and freeze.until is not None and freeze.until > last_shown:
            output.suggest(f"  `{_plan_of(freeze, board.timezone)}` lists what it will delay.")


def _plan_of(freeze: PlannedFreeze, timezone: str) -> str:
    """`--from` leaves out its own time, at which the freeze has already begun."""
    assert freeze.until is not None
    first = f"{local(freeze.start - 1, timezone):%Y-%m-%dT%H:%M}"
    last = f"{local(freeze.until, timezone):%Y-%m-%dT%H:%M}"
    return f"jobnet plan --from {first} --to {last}"
