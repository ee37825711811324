"""`jobnet stats`, which tells how long things take, how often they fail, and what has slowed."""

from console.cli import options, output
from console.cli.durations import Statistics, sparkline, statistics_of
from console.cli.json_forms import Json
from console.connection import Asker
from engine.api.past_queries import GetRuns
from engine.api.past_views import Runs
from engine.model.durations import format_duration

_HEADS = ("RUNS", "FAILURES", "MEDIAN", "P95", "TREND", "OLDEST TO NEWEST")


@options.command()
@options.optional_name
@options.since
@options.group
@options.as_json
def stats(name: str, since: str, group: str, as_json: bool) -> None:
    """Show durations and failures, of all jobnets or of one's units.

    What has grown slower comes first. The trend compares the median of the last ten good runs with
    that of the earlier ones, and is steady unless the change stands out from the noise.
    """
    every = [statistics_of(runs) for runs in _fetch(GetRuns(name, group, since))]
    every.sort(key=_slowed_first)
    if as_json:
        output.print_json([_json(statistics) for statistics in every])
    elif every:
        ascii_only = output.is_ascii()
        rows = [_row(statistics, ascii_only) for statistics in every]
        output.print_table(rows, ("UNIT" if name else "JOBNET", *_HEADS))
    else:
        output.say("No run has ended.")


def _fetch(query: GetRuns) -> list[Runs]:
    """Put together the pieces that the pages have of each name."""
    by_name: dict[str, Runs] = {}
    for page in Asker(options.client()).pages(query):
        for piece in page.runs:
            whole = by_name.setdefault(piece.name, piece)
            if whole is not piece:
                whole.unsuccessful += [len(whole.took) + index for index in piece.unsuccessful]
                whole.took += piece.took
                whole.failures += piece.failures
    return list(by_name.values())


def _slowed_first(statistics: Statistics) -> float:
    return -(statistics.trend or 0.0)


def _json(statistics: Statistics) -> Json:
    return {
        "name": statistics.name,
        "runs": statistics.runs,
        "failures": statistics.failures,
        "median": round(statistics.median, 3),
        "p95": round(statistics.p95, 3),
        "trend": statistics.trend,
    }


def _row(statistics: Statistics, ascii_only: bool) -> output.Row:
    return (
        statistics.name,
        f"{statistics.runs:,}",
        f"{statistics.failures:,}",
        format_duration(statistics.median),
        format_duration(statistics.p95),
        _trend_in_words(statistics.trend),
        sparkline(statistics.durations, ascii_only),
    )


def _trend_in_words(trend: float | None) -> str:
    if trend is None:
        return ""
    return f"{trend:+.0%}" if trend else "steady"
