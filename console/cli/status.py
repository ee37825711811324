"""The commands that show how things stand now: `status` and `why`.

Like all commands that only look, they also work with no engine, from the stored state.
"""

import time
from contextlib import suppress
from itertools import islice

import click

from console import wording
from console.cli import json_forms, options, output
from console.cli.output import Cell, Row
from console.connection import Asker, ask, read_files
from engine.api import groups
from engine.api.client import Client, NoEngine
from engine.api.folders import Folders
from engine.api.queries import GetBoard, GetGeneration, GetWhy
from engine.api.views import Board, GenerationView, JobnetView, UnitView
from engine.model.errors import BadDefinition, Misuse, Refusal
from engine.model.status import ENDED, FAILURES, Status

_INDENT = "  "
_MOST_OWNERS = 5
_LONGEST_VALUE = 30


@options.command()
@options.optional_name
@options.group
@options.as_json
def status(name: str, group: str, as_json: bool) -> None:
    """Show all jobnets, or the units of NAME[@GENERATION]."""
    if name and group:
        raise Misuse("give a target or --group, but not both")
    client = options.client()
    if name:
        _show_generation(client, name, as_json)
        return
    board = _board(client, GetBoard())
    if group:
        members = set(groups.members(group, {view.name: view.group for view in board.jobnets}))
        board.jobnets = [view for view in board.jobnets if view.name in members]
    if as_json:
        output.print_json(json_forms.board_json(board))
    else:
        _print_board(board, client.folders)


def _show_generation(client: Client, target: str, as_json: bool) -> None:
    try:
        view = ask(client, GetGeneration(target, foresight=True))
    except Refusal:
        if as_json:
            raise
        # A jobnet that has not run yet has no generation, but it has a row on the board.
        jobnets = _board(client, GetBoard(glance=True, anew=(target,))).jobnets
        if not jobnets:
            raise
        _print_jobnets(jobnets)
        output.print_owner(jobnets[0].owner, jobnets[0].runbook)
        output.print_notes(jobnets[0].notes, jobnets[0].timezone)
        return
    if as_json:
        output.print_json(json_forms.generation_json(view))
    else:
        _print_generation(view)
    if view.status not in ENDED:
        output.warn_if_unserved(client)


def _board(client: Client, query: GetBoard) -> Board:
    """Ask the engine. Without one, read the files too, so that new jobnets are listed."""
    with suppress(NoEngine):
        return client.ask(query)
    files = None
    with suppress(BadDefinition):  # The definitions folder cannot be read.
        files, _ = read_files(client.folders)
    return Asker(client, files).ask(query)


def _print_board(board: Board, folders: Folders) -> None:
    if board.pid:
        output.say(f"{board.folder}: served by pid {board.pid}")
    else:
        output.say(f"{board.folder}: no engine is serving")
    if board.engines:
        output.say(f"Engines: {wording.engines_line(board)}")
    if board.profile:
        output.say(f"Profile: {board.profile}")
    if board.frozen:
        output.say(wording.freeze_line(board))
    for freeze in board.planned_freezes:
        output.say(wording.planned_freeze_line(freeze, board, folders))
    if not board.triggers:
        output.say(wording.TRIGGERS_OFF)
    for problem in board.problems:
        output.say(wording.problem_line(problem))
    if board.jobnets:
        _print_jobnets(board.jobnets)
        _print_newest_notes(board.jobnets)
    else:
        output.say("There are no jobnets: add NAME.toml there.")
    if count := len(board.problems) + sum(jobnet.problems for jobnet in board.jobnets):
        output.suggest(f"{wording.counted(count, 'problem')}: `jobnet problems` says what to do.")


def _print_jobnets(views: list[JobnetView]) -> None:
    now = time.time()
    heads = ("NAME", "STATUS", "START", "TOOK", "NEXT", "WHY")
    if not any(view.group for view in views):
        output.print_table([_jobnet_row(view, now) for view in views], heads)
        return
    by_group = sorted(views, key=lambda view: view.group.split("/"))
    rows = [(view.group, *_jobnet_row(view, now)) for view in by_group]
    output.print_table(rows, ("GROUP", *heads))


def _print_newest_notes(views: list[JobnetView]) -> None:
    """Print the last note of each jobnet, and that of its latest generation."""
    for view in views:
        output.print_notes(view.notes[-1:], view.timezone, f"{view.name}: ")
        if view.latest:
            output.print_notes(view.latest.notes[-1:], view.timezone, f"{view.latest.target()}: ")


def _jobnet_row(view: JobnetView, now: float) -> Row:
    name = view.name
    started = ""
    took = ""
    if view.latest:
        name = f"{view.name}@{view.latest.generation}"
        started = wording.time_of(view.latest.started, now, view.timezone)
        took = wording.took(view.latest.started, view.latest.ended, now)
    next_start = wording.time_of(view.next, now, view.timezone)
    return name, _jobnet_status(view), started, took, next_start, _jobnet_remark(view, now)


def _jobnet_status(view: JobnetView) -> Cell:
    generation = view.latest or view.monitor
    if generation:
        return generation.status
    if view.next:
        return Status.WAITING
    return ""


def _jobnet_remark(view: JobnetView, now: float) -> str:
    remarks = [part.text for part in wording.jobnet_parts(view)]
    if view.latest:
        remarks.append(wording.generation_remark(view.latest, now))
    if view.monitor:
        remarks.append(f"monitors {view.monitor.reason}")
    if _has_problems_not_shown(view):
        remarks.append(wording.counted(view.problems, "problem"))
    if view.queued:
        remarks.append(f"{view.queued} queued")
    return "; ".join(remark for remark in remarks if remark)


def _has_problems_not_shown(view: JobnetView) -> bool:
    """A jobnet's row tells only of its own problems, and of that of its latest generation."""
    shown = len(view.own_problems)
    if view.latest and view.latest.problem:
        shown += 1
    return view.problems > shown


def _print_generation(view: GenerationView) -> None:
    now = time.time()
    own_row = (
        f"{view.target()} {view.date}",
        view.status,
        wording.time_of(view.started, now, view.timezone),
        wording.took(view.started, view.ended, now),
        wording.generation_remark(view, now),
    )
    unit_rows = [_unit_row(unit, now, view.timezone) for unit in view.units]
    output.print_table([own_row, *unit_rows], ("NAME", "STATUS", "START", "TOOK", "WHY"))
    output.print_owner(view.owner, view.runbook)
    in_trouble = (unit for unit in view.units if unit.problem or unit.status in FAILURES)
    with_owner = (unit for unit in in_trouble if unit.owner or unit.runbook)
    for unit in islice(with_owner, _MOST_OWNERS):
        output.print_owner(unit.owner, unit.runbook, of=unit.path)
    output.print_notes([*view.jobnet_notes, *view.notes], view.timezone)


def _unit_row(unit: UnitView, now: float, timezone: str) -> Row:
    names = unit.path.split("/")
    name = names[-1]
    if unit.value is not None and unit.value != name:  # It is named by its position.
        name += f" {_end_of(unit.value)}"
    return (
        _INDENT * len(names) + name,
        unit.status,
        wording.time_of(unit.started, now, timezone),
        wording.took(unit.started, unit.ended, now),
        wording.unit_remark(unit),
    )


def _end_of(value: str) -> str:
    """Cut a long value at its front, since the end of a path tells the most."""
    if len(value) <= _LONGEST_VALUE:
        return value
    return f"...{value[-_LONGEST_VALUE:]}"


@options.command()
@options.target
@options.as_json
def why(target: str, as_json: bool) -> None:
    """Follow a status to its root causes, and say what would help."""
    client = options.client()
    answer = ask(client, GetWhy(target))
    if answer.causes[0].status not in ENDED:
        output.warn_if_unserved(client)
    if as_json:
        output.print_json(json_forms.why_json(answer))
        return
    output.print_table(
        [
            (_INDENT * cause.depth + cause.target, cause.status, cause.reason)
            for cause in answer.causes
        ]
    )
    if answer.owner or answer.runbook or answer.notes:
        click.echo()
        output.print_owner(answer.owner, answer.runbook)
        output.print_notes(answer.notes, answer.timezone)
    if answer.advice:
        click.echo()
        output.print_advice(answer.advice)
