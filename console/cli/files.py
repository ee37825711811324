"""Commands that read definition files as they are. None needs an engine, and none runs a job."""

import os
from collections import defaultdict
from datetime import date
from pathlib import Path

import click
import msgspec

from console.cli import options, output
from console.cli.options import command
from console.connection import desk_with_files, stored_or_empty
from engine.api.queries import GetPlan
from engine.model.durations import parse_duration
from engine.model.errors import BadDefinition, Mistake
from engine.model.status import SUCCESSFUL


@command()
@click.argument("paths", nargs=-1, type=options.FILE)
@options.as_json
def check(paths: tuple[Path, ...], as_json: bool) -> None:
    """Report every mistake in files or folders, with its line.

    With no PATHS, the definitions folder. A file's folder is its definitions folder.
    """
    from engine.definitions.folder import load
    from engine.definitions.settings import SETTINGS_FILE

    wanted: dict[Path, list[Path] | None] = {}
    for path in paths or (options.folders().definitions,):
        if path.is_dir():
            wanted[path] = None
        elif (files := wanted.setdefault(path.parent, [])) is not None and (
            path.name != SETTINGS_FILE or not path.exists()
        ):
            files.append(path)
    found: list[Mistake] = []
    count = 0
    for folder, files in wanted.items():
        try:
            common, loaded = load(folder, files)
        except BadDefinition as error:
            found += error.mistakes
            continue
        found += sorted(common.mistakes, key=lambda mistake: (mistake.file, mistake.line))
        found += (mistake for one in loaded for mistake in one.mistakes)
        count += len(loaded)
    mistakes = list(dict.fromkeys(found))
    if as_json:
        output.print_json(msgspec.to_builtins(mistakes))
        click.get_current_context().exit(BadDefinition.exit_code if mistakes else 0)
    if mistakes:
        raise BadDefinition(mistakes)
    output.say(f"{count} jobnet{'s' * (count != 1)}, no mistakes")


@command()
@options.optional_name
@click.option(
    "--from", "after", default="", metavar="TIME", help="Starts strictly after this time [now]."
)
@click.option("--count", type=click.IntRange(0), default=10, help="How many [10].")
@options.as_json
def plan(name: str, after: str, count: int, as_json: bool) -> None:
    """List coming starts, and why a date has moved."""
    desk, mistakes = desk_with_files(options.folders(), name, need_state=False)
    rows = desk.ask(GetPlan(name, after, count, with_skipped=not as_json))
    if as_json and not (mistakes and not rows):
        output.print_json(list(map(output.plan_json, rows)))
    elif rows:
        output.print_plan(rows)
    elif not mistakes:
        output.say("No start is planned.")
    if mistakes:
        raise BadDefinition(mistakes)


def _code(text: str) -> int:
    if not text.isdecimal() or int(text[:4]) > 255:
        raise ValueError(f'"{text}" is not an exit code from 0 to 255')
    return int(text)


def _yes_or_no(text: str) -> bool:
    return bool(click.BOOL.convert(text, None, None))


@command()
@click.argument("file", type=options.FILE)
@options.params
@click.option(
    "--exit",
    "codes",
    type=options.pairs("UNIT=CODE", _code, last=True),
    multiple=True,
    help="A job's exit code [0].",
)
@click.option(
    "--takes",
    type=options.pairs("UNIT=DURATION", parse_duration, last=True),
    multiple=True,
    help="How long a job or a wait takes [as usual].",
)
@click.option(
    "--set",
    "writes",
    type=options.pairs("UNIT:NAME=VALUE"),
    multiple=True,
    help="A variable that a unit sets.",
)
@click.option(
    "--file",
    "files",
    type=options.pairs("UNIT=yes|no", _yes_or_no, last=True),
    multiple=True,
    help="Whether a judgment finds its file [as it is now].",
)
@click.option(
    "--never",
    metavar="UNIT",
    multiple=True,
    help="An event that does not come, or an approval not given.",
)
@click.option("--date", "day", type=options.DATE, help="The business date.")
@options.as_json
def rehearse(
    file: Path,
    params: list[tuple[str, str]],
    codes: list[tuple[str, int]],
    takes: list[tuple[str, float]],
    writes: list[tuple[str, str]],
    files: list[tuple[str, bool]],
    never: list[str],
    day: date | None,
    as_json: bool,
) -> None:
    """Play FILE on a virtual clock: what would run, and when.

    It runs no command and changes no state. The options hold for every attempt.
    """
    from console.cli.rehearsal import print_rehearsal
    from engine.definitions.folder import load_one
    from engine.queries import rehearse as stage

    folders, (common, jobnet) = options.folders(file), load_one(file)
    desk = stored_or_empty(folders)
    desk.scheduler.configure(common.settings, "")
    desk.scheduler.define(file.stem, jobnet)
    written: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for key, value in writes:
        unit, _, variable = key.rpartition(":")
        written[unit][variable] = value
    choices = stage.Choices(
        dict(params), day, dict(codes), dict(takes), written, dict(files), set(never)
    )
    result = stage.rehearse(desk, file.stem, choices, os.fspath(folders.definitions))
    output.print_json(output.generation_json(result.generation)) if as_json else print_rehearsal(
        result
    )
    click.get_current_context().exit(0 if result.generation.status in SUCCESSFUL else 1)


@command()
@click.argument("file", type=options.FILE)
@click.option(
    "--format",
    "form",
    type=click.Choice(["mermaid", "dot"], case_sensitive=False),
    default="mermaid",
)
@options.as_json
def graph(file: Path, form: str, as_json: bool) -> None:
    """Print FILE's flow for Mermaid or Graphviz."""
    from console.cli import diagram
    from engine.core.graph import Graph
    from engine.definitions.folder import load_one

    flow = Graph(load_one(file)[1])
    if as_json:
        output.print_json(diagram.plain(flow))
    else:
        click.echo(diagram.dot(flow, file.stem) if form == "dot" else diagram.mermaid(flow))


@command()
@click.option("--settings", is_flag=True, help="That of _settings.toml.")
@options.as_json
def schema(settings: bool, as_json: bool) -> None:
    """Print a JSON Schema of jobnet files, for editors."""
    from engine.definitions.tables import json_schema

    output.print_json(json_schema(settings))
