"""`jobnet grep`, which searches the logs of many runs.

Lines are printed as they come, in JSON too, so memory does not grow with their number.
"""

from collections.abc import Iterable, Iterator

import click

from console.cli import options, output
from console.cli.json_forms import Json
from console.connection import Asker
from engine.api.past_queries import SearchLogs
from engine.api.past_views import LogLine
from engine.model.errors import Refusal

_NONE_FOUND = 1


@options.command()
@click.argument("pattern")
@options.optional_name
@options.since
@options.group
@click.option("-i", "--ignore-case", is_flag=True, help="Match letters in either case.")
@click.option("-F", "--fixed-strings", "literal", is_flag=True, help="PATTERN is plain text.")
@options.as_json
@click.pass_context
def grep(
    ctx: click.Context,
    pattern: str,
    name: str,
    since: str,
    group: str,
    ignore_case: bool,
    literal: bool,
    as_json: bool,
) -> None:
    """Search the logs of all runs, the newest first.

    PATTERN is a regular expression in RE2's syntax. The exit code is 1 if no line matches.
    """
    search = _Search(SearchLogs(pattern, name, group, since, literal, ignore_case))
    if as_json:
        output.print_json_list(map(_json, search.lines()))
    else:
        _print_lines(search.lines())
    if search.unreadable:
        raise Refusal("the search is incomplete, since not every log could be read")
    if not search.has_matched:
        ctx.exit(_NONE_FOUND)


class _Search:
    def __init__(self, query: SearchLogs) -> None:
        self._query = query
        self.has_matched = False
        self.unreadable = 0

    def lines(self) -> Iterator[LogLine]:
        for page in Asker(options.client()).pages(self._query):
            self.has_matched |= bool(page.lines)
            self.unreadable += len(page.unreadable)
            for sentence in page.unreadable:
                output.say(f"jobnet: {sentence}", err=True)
            yield from page.lines


def _print_lines(lines: Iterable[LogLine]) -> None:
    for line in lines:
        output.say(f"{line.target}  {line.date}  attempt {line.attempt}:  {line.text.expandtabs()}")


def _json(line: LogLine) -> Json:
    return {
        "target": line.target,
        "date": line.date.isoformat(),
        "attempt": line.attempt,
        "number": line.number,
        "line": line.text,
    }
