"""Generations by their status, lateness and time; and how long runs took."""

import pytest

from engine.api.past_queries import GetRuns, SearchHistory
from engine.core import inputs
from engine.model.commands import Hold, Rerun
from engine.model.durations import HOUR
from engine.model.status import Status
from engine.queries.past import history, runs
from engine.store import past


@pytest.fixture(autouse=True)
def past_runs(sim, monkeypatch):
    """Twelve runs, an hour apart from 09:00, of which every third fails. The last is mended."""
    monkeypatch.setattr(past, "_ROWS_SCANNED_AT_ONCE", 3)
    monkeypatch.setattr(history, "_MOST_GENERATIONS", 2)
    monkeypatch.setattr(runs, "_OUTCOMES_AT_ONCE", 4)
    sim.define("net", 'deadline = "105s"\nkeep = "1s"\njobs.a.run = "true"')
    sim.define("other", 'jobs.a.run = "true"')
    for number in range(1, 13):
        sim.start("net")
        sim.advance(10 * number)
        sim.finish_all(a=int(number % 3 == 0))
        sim.advance(HOUR - 10 * number)
    sim.do(Rerun(target="net@12"))
    sim.advance(7)
    sim.finish_all()
    sim.start("other")
    sim.do(Hold(target=sim.start("other")))


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({"statuses": (Status.FAILED,)}, "net@9 net@6 net@3"),
        ({"statuses": (Status.FAILED,), "jobnet": "net", "until": "15:00"}, "net@6 net@3"),
        ({"statuses": (Status.HELD,)}, "other@2"),
        ({"statuses": (Status.RUNNING, Status.FAILED), "since": "16:00"}, "other@1 net@9"),
        ({"late": True}, "net@12 net@11"),
        ({"since": "10:00", "until": "12:00"}, "net@3 net@2"),
        ({"set_id": 4}, "net@4"),
    ],
)
def test_history_is_filtered_across_pages(pages, conditions, expected):
    found = [view for page in pages(SearchHistory(**conditions)) for view in page.generations]
    assert " ".join(view.target() for view in found) == expected


def totals(pages, **conditions):
    pieces = [piece for page in pages(GetRuns(**conditions)) for piece in page.runs]
    return (
        {piece.name for piece in pieces},
        [took for piece in pieces for took in piece.took],
        [piece.took[index] for piece in pieces for index in piece.unsuccessful],
        sum(piece.failures for piece in pieces),
    )


def test_the_runs_of_jobnets_outlive_keep_and_leave_out_the_wait_for_a_rerun(sim, pages):
    sim.handle(inputs.PruneJobnet("net", sim.now))
    assert len(sim.history("net")) == 10
    assert totals(pages) == ({"net"}, [*range(10, 120, 10), 127], [30, 60, 90], 4)
    assert totals(pages, since="18:30") == ({"net"}, [110, 127], [], 1)


def test_a_run_of_a_unit_is_its_attempts_in_one_generation(pages):
    assert totals(pages, jobnet="net") == ({"a"}, [*range(10, 120, 10), 7], [30, 60, 90], 4)
    assert totals(pages, jobnet="net", since="18:30") == ({"a"}, [110, 7], [], 1)
