"""`jobnet rehearse`, which plays a file through the real rules on a virtual clock.

The stored state is read for the usual durations, and nothing is written to it.
"""

import os
from collections import defaultdict
from datetime import date
from pathlib import Path

import click

from console.cli import json_forms, options, output
from console.connection import dispatcher_with
from engine.model.durations import parse_duration
from engine.model.status import SUCCESSFUL

_HIGHEST_EXIT_CODE = 255


def _parse_exit_code(text: str) -> int:
    if not text.isdecimal() or int(text) > _HIGHEST_EXIT_CODE:
        raise ValueError(f'"{text}" is not an exit code from 0 to {_HIGHEST_EXIT_CODE}')
    return int(text)


def _parse_yes_or_no(text: str) -> bool:
    return bool(click.BOOL.convert(text, None, None))


@options.command()
@click.argument("file", type=options.JOBNET_FILE)
@options.params
@click.option(
    "--exit",
    "codes",
    type=options.pairs("UNIT=CODE", _parse_exit_code, key_may_hold_equals=True),
    multiple=True,
    help="A job's exit code [0].",
)
@click.option(
    "--takes",
    type=options.pairs("UNIT=DURATION", parse_duration, key_may_hold_equals=True),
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
    type=options.pairs("UNIT=yes|no", _parse_yes_or_no, key_may_hold_equals=True),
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

    It runs no command and changes no state. The options hold for every attempt. In a for_each,
    load/001 names one copy, and load names all.
    """
    from console.cli.timeline import print_rehearsal
    from engine.core.inputs import FilesRead
    from engine.definitions.folder import load_one
    from engine.queries.choices import Choices
    from engine.queries.rehearse import rehearse as play

    # A draft may lie anywhere, and only borrows the usual durations from the state.
    folders = options.folders(file, checked=False)
    folder = options.definitions_folder_of(file.parent)
    common, jobnet = load_one(file, folder, options.profile_of(folder))
    draft = FilesRead(common.settings, jobnets={file.stem: jobnet})
    dispatcher = dispatcher_with(folders, draft, need_state=False)
    choices = Choices(
        dict(params), day, dict(codes), dict(takes), _by_unit(writes), dict(files), set(never)
    )
    result = play(dispatcher.snapshot, file.stem, choices, os.fspath(folders.definitions))
    if as_json:
        output.print_json(json_forms.generation_json(result.generation))
    else:
        print_rehearsal(result)
    click.get_current_context().exit(0 if result.generation.status in SUCCESSFUL else 1)


def _by_unit(writes: list[tuple[str, str]]) -> dict[str, dict[str, str]]:
    """Turn the pairs of `--set UNIT:NAME=VALUE` into each unit's variables."""
    variables: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for key, value in writes:
        unit, _, name = key.rpartition(":")
        variables[unit][name] = value
    return variables
