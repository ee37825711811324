"""The tree's rows over a large estate, from made-up views."""

from datetime import date

import pytest

from console.tui.data.found import found_by_filter
from console.tui.data.outline import MOST_TRACKED, Outline
from console.tui.data.poller import Update
from console.tui.data.rows import RowFilter, RowKey
from engine.api.views import Board, GenerationView, JobnetView, UnitView
from engine.model.errors import Refusal
from engine.model.status import Status

NAMES = [f"net{number:04}" for number in range(3 * MOST_TRACKED)]


def generation(name, number=1, ended=None, units=()):
    return GenerationView(
        jobnet=name,
        generation=number,
        id=number,
        status=Status.SUCCEEDED if ended else Status.RUNNING,
        date=date(2027, 1, 4),
        nominal_date=date(2027, 1, 4),
        origin="manual",
        planned=0,
        ended=ended,
        has_ended=bool(ended),
        units=[UnitView(index=1, path=path, kind="job", status=Status.RUNNING) for path in units],
    )


def jobnet(name, group="", **how):
    latest = generation(name, **how)
    return JobnetView(name=name, group=group, latest=latest, generations=[latest])


def update(outline, jobnets=(), names=None, now=0, tracked=()):
    board = Board(pid=1, folder="", now=now, names=names, jobnets=list(jobnets))
    views = {key: generation(key.jobnet, units=["load"]) for key in tracked}
    outline.apply(Update(board, views, frozenset(views), frozenset(views)), None, is_idle=True)
    assert [outline.position(row.key) for row in outline.rows] == list(range(len(outline.rows)))
    return outline


def targets(outline):
    return [row.key.target for row in outline.rows]


def test_only_the_generations_near_the_view_and_those_with_picks_are_tracked():
    outline = update(Outline(), map(jobnet, NAMES), NAMES)
    first = RowKey(NAMES[0], 1)
    last = RowKey(NAMES[-1], 1)
    at_top = outline.generations_to_track(outline.rows[:20], picked=[])
    assert (len(at_top), first in at_top, last in at_top) == (MOST_TRACKED, True, False)
    at_end = outline.generations_to_track(outline.rows[-20:], picked=[])
    assert (first in at_end, last in at_end) == (False, True)
    assert first in outline.generations_to_track(outline.rows[-20:], [first.with_path("load")])


def test_a_part_of_the_units_that_match_never_passes_for_all():
    outline = update(Outline(), map(jobnet, NAMES), NAMES, tracked=[RowKey(NAMES[0], 1)])
    outline.set_filter(RowFilter("load", jobnets_with_unit=frozenset(NAMES)))
    with pytest.raises(Refusal, match="narrow the filter"):
        found_by_filter(outline)
    outline.set_filter(RowFilter("net"))
    assert len(found_by_filter(outline)) == len(NAMES)


def test_rows_and_totals_follow_jobnets_that_end_move_and_go():
    outline = update(Outline(), [jobnet("a"), jobnet("b", "east"), jobnet("c")], ["a", "b", "c"])
    assert targets(outline) == ["a", "a@1", "c", "c@1", "east/", "b", "b@1"]
    assert outline.mirror.totals.running == 3

    update(outline, [jobnet("a", "east", ended=1)], now=2)
    assert targets(outline) == ["c", "c@1", "east/", "a", "a@1", "b", "b@1"]
    assert [row.jobnet.name for row in outline.mirror.members("east")] == ["a", "b"]

    update(outline, names=["a", "b"], now=10)
    assert targets(outline) == ["east/", "a", "b", "b@1"]
    assert outline.mirror.totals.running == 1


def test_a_jobnet_folds_again_although_its_last_generation_was_never_seen_running():
    outline = update(Outline(), [jobnet("a")], ["a"])
    update(outline, [jobnet("a", number=2, ended=1)], now=2)
    assert targets(outline) == ["a", "a@2"]
    assert targets(update(outline, now=10)) == ["a"]
