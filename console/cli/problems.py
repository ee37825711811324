"""`jobnet problems`, which lists whatever needs a person, and says what to do about it.

A job that has failed thirty times for one cause is one thing to look into, so the text shows
repeats as one entry. The JSON has an entry for each, since scripts act on generations.
"""

import os
import shlex
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator

import click

from console import wording
from console.cli import json_forms, options, output
from console.connection import Asker
from engine.api.folders import Folders
from engine.api.queries import GetGroup, GetProblems
from engine.api.views import Advice, ProblemRow

_INDENT = "    "


@options.command()
@options.group
@options.as_json
def problems(group: str, as_json: bool) -> None:
    """List whatever needs a person, and what to do about it.

    A problem ends by itself when its cause does, or by `jobnet ack`.
    """
    client = options.client()
    rows = open_problems(Asker(client), group, fold=not as_json)
    if os.path.isdir(client.folders.state):
        output.warn_if_unserved(client)
    if as_json:
        output.print_json_list(map(json_forms.problem_json, rows))
        return
    entries = _grouped(rows)
    if not entries:
        output.say("There are no problems.")
    for number, repeats in enumerate(entries):
        if number:
            click.echo()
        _print_entry(repeats, client.folders)


def open_problems(asker: Asker, group: str, *, fold: bool) -> Iterator[ProblemRow]:
    rows = _all_pages(asker, fold)
    if not group:
        return rows
    members = set(asker.ask(GetGroup(group)))
    return (row for row in rows if row.problem.jobnet in members)


def _all_pages(asker: Asker, fold: bool) -> Iterator[ProblemRow]:
    """Fetch a long list in pages, so that the engine gets on with its work between them."""
    query = GetProblems(fold=fold)
    while True:
        page = asker.ask(query)
        yield from page
        if sum(row.stands_for for row in page if row.generation) < query.count:
            return
        assert page[-1].generation
        query = GetProblems(after=page[-1].generation.id, fold=fold)


def _grouped(rows: Iterable[ProblemRow]) -> list[list[ProblemRow]]:
    """Put the repeats of one cause in one jobnet together, keeping their order."""
    groups: defaultdict[tuple[str, str], list[ProblemRow]] = defaultdict(list)
    for row in rows:
        groups[row.problem.jobnet, row.problem.cause].append(row)
    return list(groups.values())


def _print_entry(repeats: list[ProblemRow], folders: Folders) -> None:
    """Show the newest of the repeats in full, and count the others."""
    newest = repeats[-1]
    problem = newest.problem
    since = wording.time_of(problem.since, time.time(), problem.timezone)
    heading = f"{problem.target or 'the engine'}  {problem.kind} since {since}"
    if newest.generation:
        heading += f", for {newest.generation.date}"
    output.say(heading, bold=True)
    for line in problem.reason.splitlines():
        output.say(_INDENT + line)
    if newest.generation:
        output.print_notes(newest.generation.notes, problem.timezone, _INDENT)

    advice = list(problem.advice)
    if len(repeats) > 1:
        output.say(_INDENT + _count_of_earlier(repeats[:-1]))
        acknowledge_all = f"{folders.command} ack {shlex.quote(problem.jobnet)} --all"
        advice.append(Advice(acknowledge_all, "takes all of the jobnet's off this list"))
    output.print_advice(advice, _INDENT)


def _count_of_earlier(earlier: list[ProblemRow]) -> str:
    first = earlier[0].problem
    since = wording.time_of(first.since, time.time(), first.timezone)
    if len(earlier) == 1:
        return f"and the same in {first.target}, since {since}"
    last = earlier[-1].problem
    count = sum(row.stands_for for row in earlier)
    return f"and the same in {count} more, {first.target} to {last.target}, since {since}"
