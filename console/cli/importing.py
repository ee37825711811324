"""`jobnet import`: converts other schedulers' definitions into jobnet's files.

The work is done in `engine.importers`. That package is slow to import, and `jobnet --help` loads
this module, so each command imports it only when it runs.
"""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from console.cli import options, output
from engine.api.folders import locate_definitions

if TYPE_CHECKING:
    from engine.importers.conversion import Conversion
    from engine.importers.source import Source

_path = click.argument("path", type=options.FILE)
_out = click.option(
    "--out", required=True, type=options.FILE, metavar="DIR", help="The folder to write to."
)
_encoding = click.option(
    "--encoding", default="", metavar="NAME", help="PATH's, such as cp932, euc-jp or latin-1."
)


@options.folder_options
@click.group("import")
def import_() -> None:
    """Convert JP1/AJS unit definitions, a crontab or a JobScheduler live folder.

    It overwrites no file and runs nothing, and reports what needs a person's attention.
    """


def _importer(function: Callable[..., None]) -> click.Command:
    """Make a subcommand of `import`, with the options that all of them take."""
    for add_option in (options.as_json, _encoding, _out, _path):
        function = add_option(function)
    command = options.command()(function)
    import_.add_command(command)
    return command


@_importer
def jp1(path: Path, out: Path, encoding: str, as_json: bool) -> None:
    """Write one file for each root jobnet in the output of `ajsprint -a`.

    UTF-8, CP932, EUC-JP and UTF-16 are recognised. A file that fits several needs --encoding.
    """
    from engine.importers.jp1.jobnets import convert
    from engine.importers.source import read_source

    source = read_source(path, encoding)
    today = datetime.now().astimezone().date()
    _finish(source, convert(source, today), out, as_json)


@_importer
@click.option(
    "--system", is_flag=True, help="Entries have a user column, as in /etc/crontab and /etc/cron.d."
)
def crontab(path: Path, out: Path, encoding: str, as_json: bool, system: bool) -> None:
    """Write one jobnet for each entry of a crontab."""
    from engine.importers.crontab.jobnets import convert
    from engine.importers.source import read_source

    source = read_source(path, encoding or "utf-8")
    _finish(source, convert(source, system=system), out, as_json)


@_importer
def sos(path: Path, out: Path, encoding: str, as_json: bool) -> None:
    """Write one jobnet for each chain and standalone job in an SOS JobScheduler live folder.

    PATH is that folder. Its XML files are read in the encodings that they declare.
    """
    from engine.importers.sos.jobnets import convert
    from engine.importers.sos.live_folder import LiveFolder

    live = LiveFolder(path, encoding)
    conversion = convert(live, datetime.now().astimezone().date())
    _finish(live.as_source(), conversion, out, as_json)


def _finish(source: "Source", conversion: "Conversion", out: Path, as_json: bool) -> None:
    """Write the files, and print the report."""
    from engine.importers.report import write_and_report

    folder = locate_definitions(click.get_current_context().meta.get("definitions"), state=None)
    report = write_and_report(source, conversion, out, definitions_folder=folder)
    if as_json:
        output.print_json(report.as_json())
        return
    for line in report.as_lines():
        output.say(line)
