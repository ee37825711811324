"""`jobnet changes`, which lists each definition and settings that came into force, as a diff."""

import os
import re
from collections.abc import Iterator
from difflib import unified_diff
from itertools import islice

import click

from console.cli import options, output
from console.cli.json_forms import Json
from console.connection import Asker
from engine.api.past_queries import GetChanges
from engine.api.past_views import ChangeRow, FileChange
from engine.model.editions import SETTINGS
from engine.model.text import printable
from engine.schedules.clock import iso, local

_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # `splitlines` would also break at a form feed and the like
_NO_FILE = "/dev/null"
_NO_LINE_END = "\n\\ No newline at end of file\n"
_LINES_FOR_THE_NAMES = 2
_SHORT_ID = 12
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@options.command()
@options.optional_name
@options.since
@options.group
@options.as_json
def changes(name: str, since: str, group: str, as_json: bool) -> None:
    """List each definition and settings put in force, oldest first.

    Each has its diff, its file's owner, and in a git work tree its commit and author. The NAME
    _settings is that of the settings alone.
    """
    pages = Asker(options.client()).pages(GetChanges(name, group, since))
    rows = ((row, page.timezone) for page in pages for row in page.rows)
    if as_json:
        output.print_json_list(_json(row, timezone) for row, timezone in rows)
        return
    is_first = True
    for row, timezone in rows:
        if not is_first:
            output.say("")
        is_first = False
        _print(row, timezone)
    if is_first:
        output.say("No change has been recorded.")


def _print(row: ChangeRow, timezone: str) -> None:
    when = f"{local(row.time, timezone):%Y-%m-%d %H:%M:%S}"
    facts = [when, row.jobnet or SETTINGS, row.digest[:_SHORT_ID], f"owner {row.owner}"]
    authorship = row.authorship
    if authorship.is_uncommitted:
        facts.append("not committed")
    elif authorship.author:
        facts.append(f"commit {authorship.commit[:_SHORT_ID]} by {authorship.author}")
    elif authorship.commit:
        facts.append(f"commit {authorship.commit[:_SHORT_ID]}")
    output.say("  ".join(facts), bold=True)
    if not row.files:
        output.say("Its files are as they were, and the settings or the engine have changed it.")
    for line in _LINE.findall(_diff(row)):
        shown = printable(line.removesuffix("\n").removesuffix("\r").expandtabs())
        if line[0] in _COLOURS and not os.environ.get("NO_COLOR"):
            shown = click.style(shown, fg=_COLOURS[line[0]])
        click.echo(shown)


def _diff(row: ChangeRow) -> str:
    return "".join(line for file in row.files for line in _diff_of_file(file))


def _diff_of_file(file: FileChange) -> Iterator[str]:
    """In the unified form. A file that has only been renamed or moved has just the two names."""
    yield f"--- {printable(file.old_name or _NO_FILE)}\n"
    yield f"+++ {printable(file.new_name or _NO_FILE)}\n"
    lines = unified_diff(_LINE.findall(file.old_text), _LINE.findall(file.new_text))
    for line in islice(lines, _LINES_FOR_THE_NAMES, None):
        yield line
        if not line.endswith("\n"):
            yield _NO_LINE_END


def _json(row: ChangeRow, timezone: str) -> Json:
    return {
        "time": iso(row.time, timezone),
        "jobnet": row.jobnet or None,
        "digest": row.digest,
        "files": [file.new_name or file.old_name for file in row.files],
        "owner": row.owner or None,
        "commit": row.authorship.commit or None,
        "author": row.authorship.author or None,
        "uncommitted": row.authorship.is_uncommitted,
        "diff": _diff(row),
    }
