"""The command itself: it fetches what happened, and hands that to the forms that were asked for."""

from pathlib import Path

import click

from console.cli import options, output, problems
from console.cli.report import text
from console.cli.report.fields import Fields
from console.cli.report.summary import Summary
from console.connection import Asker
from engine.api.past_queries import GetActions, GetOverview
from engine.model.errors import Refusal


@options.command()
@options.since
@options.until
@options.group
@click.option(
    "--html", "html_file", type=options.FILE, metavar="FILE", help="Write it as one HTML file."
)
@options.as_json
def report(since: str, until: str, group: str, html_file: Path | None, as_json: bool) -> None:
    """Tell what happened, by default in the last 24 hours.

    It has a timeline, what failed, was mended, late or dropped, the problems that are open now,
    and who did what.
    """
    client = options.client()
    asker = Asker(client)
    summary = Summary(client.folders, group)
    fields = Fields()
    forms: list[Summary | Fields] = [summary]
    if as_json:
        forms.append(fields)

    for overview in asker.pages(GetOverview(since, until, group, incidents=True)):
        for form in forms:
            form.add_overview(overview)
    for page in asker.pages(GetActions(summary.span, group)):
        for form in forms:
            form.add_actions(page.actions)
    open_problems = list(problems.open_problems(asker, group, fold=not as_json))
    for form in forms:
        form.add_problems(open_problems)

    if html_file:
        _write_page(summary, html_file)
    if as_json:
        output.print_json(fields.whole())
    elif html_file:
        output.say(f"{summary.headline()} The report is in {html_file}")
    else:
        text.print_report(summary)


def _write_page(summary: Summary, file: Path) -> None:
    from console.cli.report import page  # Jinja takes a while to import.

    html = page.render(summary)
    try:
        file.write_text(html, encoding="utf-8")
    except OSError as error:
        raise Refusal(f"cannot write {file}: {error.strerror}") from None
