"""`jobnet import`: other schedulers' definitions as jobnet's files."""

import codecs
import os
import shlex
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from console.cli import options, output

if TYPE_CHECKING:
    from engine.importers.conversion import Conversion, Note
    from engine.importers.source import Source

_HEADINGS = {
    "mend": "Does not run as it did until you mend it",
    "check": "Differs, or was assumed",
    "dropped": "Not carried over",
}


@options.folder_options
@click.group("import")
def import_() -> None:
    """Convert JP1/AJS unit definitions or a crontab.

    It overwrites no file and runs nothing, and reports what needs a person's attention.
    """


def _importer(function: Callable[..., None]) -> click.Command:
    for option in (
        options.as_json,
        click.option(
            "--encoding",
            default="",
            metavar="NAME",
            help="PATH's, such as cp932, euc-jp or latin-1.",
        ),
        click.option(
            "--out", required=True, type=options.FILE, metavar="DIR", help="The folder to write to."
        ),
        click.argument("path", type=options.FILE),
    ):
        function = option(function)
    import_.add_command(made := options.command()(function))
    return made


@_importer
def jp1(path: Path, out: Path, encoding: str, as_json: bool) -> None:
    """Write one file for each root jobnet in the output of `ajsprint -a`.

    UTF-8, CP932, EUC-JP and UTF-16 are recognised.
    """
    from engine.importers.jp1.jobnets import convert

    _import(
        lambda source: convert(source, datetime.now().astimezone().date()),
        path,
        out,
        encoding,
        as_json,
    )


@_importer
@click.option(
    "--system", is_flag=True, help="Entries have a user column, as in /etc/crontab and /etc/cron.d."
)
def crontab(path: Path, out: Path, encoding: str, as_json: bool, system: bool) -> None:
    """Write one jobnet for each entry of a crontab."""
    from engine.importers.crontab import convert

    _import(lambda source: convert(source, system), path, out, encoding or "utf-8", as_json)


def _import(
    convert: "Callable[[Source], Conversion]", path: Path, out: Path, encoding: str, as_json: bool
) -> None:
    from engine.api.folders import locate
    from engine.importers.conversion import Concern, Note
    from engine.importers.destination import write
    from engine.importers.source import read_source

    source = read_source(path, encoding)
    conversion = convert(source)
    notes = sorted(dict.fromkeys(conversion.notes), key=lambda note: note.line)
    if not source.text.isascii() and not codecs.lookup(source.encoding).name.startswith("utf-8"):
        message = (
            f"read as {source.encoding}; if that garbles names, give the right --encoding. Commands, paths and "
            "patterns are now in UTF-8, so they do not fit files that are still named or written in the old encoding"
        )
        notes.append(Note(0, "", message))
    if os.path.lexists(out / "_settings.toml"):
        notes.append(
            Note(
                0,
                "",
                f"the defaults, calendar and time zone in {out}/_settings.toml apply to these too",
            )
        )
    warning = ""
    if locate(click.get_current_context().meta.get("definitions")).definitions == Path(
        os.path.realpath(out)
    ):
        warning = f"WARNING: {out} is your definitions folder, so the next `jobnet` starts these on their schedules"
        notes.append(Note(0, "", warning, Concern.MEND))
    # Commands and variables may hold passwords, so whoever cannot read the original cannot read the result.
    files = write(conversion, out, path.stat().st_mode & 0o044 | 0o600)
    first = next(file for file in files if not file.name.startswith("_"))
    trials = [
        shlex.join(["jobnet", "plan", "-C", str(out)]),
        shlex.join(["jobnet", "rehearse", str(first)]),
    ]
    if as_json:
        report = {
            "encoding": source.encoding,
            "jobnets": list(conversion.jobnets),
            "files": list(map(str, files)),
        }
        output.print_json(report | {"notes": [note._asdict() for note in notes], "try": trials})
        return
    output.say(f"Read {path} as {source.encoding}, and wrote to {out}:")
    for file in files:
        output.say(f"  {file.name}")
    _print_notes(notes)
    click.echo("Schedules and start conditions fire as soon as an engine serves these files.")
    if warning:
        output.say(warning)
    click.echo("Try them first. This runs no job, and takes each one to succeed, mended or not:")
    for trial in trials:
        output.say(f"  {trial}")
    click.echo(
        "Then switch each one off in the old scheduler as you hand it over, or its work runs twice."
    )


def _print_notes(notes: "list[Note]") -> None:
    """The counts come last, where a long report leaves them on the screen."""
    groups = {concern: [note for note in notes if note.concern == concern] for concern in _HEADINGS}
    for concern, group in groups.items():
        if group:
            click.echo(f"\n{_HEADINGS[concern]}:")
        for note in group:
            line = f"line {note.line}" if note.line else ""
            output.say("  " + ": ".join(filter(None, [line, note.unit, note.message])))
    mend, check, dropped = map(len, groups.values())
    click.echo(f"\n{mend:,} to mend, {check:,} to check, {dropped:,} not carried over.")
