"""The report's words and picture stay small, and hide no failure, however much has happened."""

from datetime import date
from pathlib import Path

import pytest

from console.cli.report import page, text
from console.cli.report.lanes import COLUMNS, Axis, Tone
from console.cli.report.summary import Summary
from engine.api.folders import Folders
from engine.api.past_views import Bar, Incident, Mishap, Overview, Span
from engine.api.views import GenerationView
from engine.model.durations import DAY
from engine.model.status import Status
from tests.sim import at

SPAN = Span(at("2027-01-04 00:00"), at("2027-01-05 00:00"), "UTC")


def bar(jobnet, second, status=Status.SUCCEEDED):
    start = SPAN.since + second
    return Bar(jobnet=jobnet, generation=1, status=status, started=start, ended=start + 1, took=1)


def failure(jobnet, second):
    day = date(2027, 1, 4)
    view = GenerationView(
        jobnet=jobnet,
        generation=second,
        status=Status.FAILED,
        date=day,
        nominal_date=day,
        origin="schedule",
        planned=SPAN.since,
        has_ended=True,
    )
    mishap = Mishap(time=SPAN.since + second, reason="exit 1")
    return Incident(generation=view, failure=mishap, has_failed_in_span=True)


def test_a_flood_buries_no_single_failure(capsys):
    bars = [bar("poller", second) for second in range(0, DAY, 5)]
    bars[777].status = Status.FAILED
    bars += [bar(f"net{number}", number) for number in range(500)]
    incidents = [failure("payroll", 1), *(failure("noisy", second) for second in range(2, 3000))]
    summary = Summary(Folders(Path("estate"), Path("state")), "")
    summary.add_overview(Overview(span=SPAN, bars=bars, incidents=incidents))

    timeline = summary.lanes.timeline("UTC", most_lanes=5)
    (poller,) = [lane for lane in timeline.lanes if lane.name == "poller"]
    assert len(poller.strokes) <= COLUMNS + 1
    assert sum(stroke.runs for stroke in poller.strokes) == DAY // 5
    assert [stroke.tone for stroke in poller.strokes].count(Tone.FAILED) == 1
    assert (timeline.lanes[-1].name, timeline.lanes[-1].runs) == ("(496 more)", 496)

    html = page.render(summary)
    text.print_report(summary)
    for form in (html, capsys.readouterr().out):
        assert "17,780 runs of 501 jobnets" in form and len(form) < 200_000
        assert "payroll@1" in form and "2,988 more" in form


@pytest.mark.parametrize(
    ("start", "end", "labels"),
    [
        ("2027-01-04 21:10", "2027-01-05 05:00", "22:00 01-05 02:00 04:00"),
        ("2027-01-04 09:00:02", "2027-01-04 09:00:04", "09:00:02 09:00:03 09:00:04"),
        ("2027-03-27 12:00", "2027-03-31 12:00", "03-28 03-29 03-30 03-31"),
    ],
)
def test_ticks_are_round_times_on_the_wall_clock(start, end, labels):
    ticks = Axis(at(start), at(end), "Europe/London").ticks(most=5)
    assert " ".join(tick.label for tick in ticks) == labels
