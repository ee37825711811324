"""The commands that read definition files as they are now: `check`, `graph`, `schema`.

None of them needs an engine, and none runs a job.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import click
import msgspec

from console import wording
from console.cli import options, output
from console.connection import last_good_settings
from engine.model.errors import BadDefinition, JobnetError, Mistake, Misuse
from engine.model.profiles import SETTINGS_FILE, SettingsText, profile_of


@options.command()
@click.argument("paths", nargs=-1, type=options.JOBNET_FILE)
@options.as_json
def check(paths: tuple[Path, ...], as_json: bool) -> None:
    """Report every mistake in files or folders, with its line.

    With no PATHS, the definitions folder. A file's folder is its definitions folder, unless
    that is a group.
    """
    if not paths:
        paths = (options.definitions_folder(),)
    mistakes: list[Mistake] = []
    jobnet_count = 0
    for (folder, profile), files in _by_folder(paths).items():
        count, found = _check_folder(folder, profile, files)
        jobnet_count += count
        mistakes += found
    # A mistake in an included file is found once for each jobnet that includes it.
    mistakes = list(dict.fromkeys(mistakes))
    if as_json:
        output.print_json(msgspec.to_builtins(mistakes))
        click.get_current_context().exit(BadDefinition.exit_code if mistakes else 0)
    if mistakes:
        raise BadDefinition(mistakes)
    output.say(f"{wording.counted(jobnet_count, 'jobnet')}, no mistakes")


def _by_folder(paths: Iterable[Path]) -> dict[tuple[Path, str], list[Path] | None]:
    """Sort the files to check by their definitions folder and profile. None stands for all."""
    folder_of = cache(options.definitions_folder_of)
    usual_profile = cache(options.profile_of)
    wanted: dict[tuple[Path, str], list[Path] | None] = {}
    for path in paths:
        folder = folder_of(path if path.is_dir() else path.parent)
        key = (folder, profile_of(path.name) or usual_profile(folder))
        earlier = wanted.get(key, [])
        if folder == path or earlier is None:
            wanted[key] = None
        else:
            earlier += _jobnet_files(path)
            wanted[key] = earlier
    return wanted


def _jobnet_files(path: Path) -> list[Path]:
    """Those of a group, or the one that is named. Settings are checked with every folder."""
    from engine.definitions.groups import NOT_A_ROOT
    from engine.definitions.root_files import toml_files

    if path.is_dir():
        return [path / name for name in toml_files(path) if not name.startswith(NOT_A_ROOT)]
    is_settings = path.name == SETTINGS_FILE or profile_of(path.name)
    return [] if is_settings and path.exists() else [path]


def _check_folder(
    folder: Path, profile: str, files: list[Path] | None
) -> tuple[int, list[Mistake]]:
    """Return how many jobnets were read, and their mistakes after those of the settings."""
    from engine.definitions.folder import load

    try:
        common, loaded_files = load(folder, files, profile, _last_good_settings(folder, profile))
    except BadDefinition as error:
        return 0, error.mistakes
    mistakes = sorted(common.mistakes, key=lambda mistake: (mistake.file, mistake.line))
    for loaded in loaded_files:
        mistakes += loaded.mistakes
    return len(loaded_files), mistakes


def _last_good_settings(folder: Path, profile: str) -> SettingsText | None:
    """`check` needs no state, so it does without one that cannot be found or is another's."""
    with suppress(JobnetError):
        folders = options.folders(of_file=folder / SETTINGS_FILE)
        if folders.profile == profile:
            return last_good_settings(folders)
    return None


@options.command()
@click.argument("file", type=options.JOBNET_FILE, required=False)
@click.option(
    "--format",
    "language",
    type=click.Choice(["mermaid", "dot"], case_sensitive=False),
    default="mermaid",
)
@options.group
@options.as_json
def graph(file: Path | None, language: str, group: str, as_json: bool) -> None:
    """Print FILE's flow, or all jobnets and their links, for Mermaid or Graphviz."""
    if file is None:
        from console.cli.estate_diagram import print_estate

        print_estate(language, group, as_json)
        return
    if group:
        raise Misuse("give a file or --group, but not both")

    from console.cli import diagram
    from engine.definitions.folder import load_one
    from engine.queries.describe import graph_to_draw

    folder = options.definitions_folder_of(file.parent)
    _, jobnet = load_one(file, folder, options.profile_of(folder))
    compiled = graph_to_draw(jobnet)
    if as_json:
        output.print_json(diagram.as_json(compiled))
    elif language == "dot":
        click.echo(diagram.as_dot(compiled, file.stem))
    else:
        click.echo(diagram.as_mermaid(compiled))


@options.command()
@click.option("--settings", is_flag=True, help="That of _settings.toml.")
@options.as_json
def schema(settings: bool, as_json: bool) -> None:
    """Print a JSON Schema of jobnet files, for editors."""
    from engine.definitions.tables import json_schema

    output.print_json(json_schema(settings))
