"""The statistics of `jobnet stats`."""

import random

import pytest

from console.cli.durations import sparkline, statistics_of, trend_of
from engine.api.past_views import Runs


@pytest.mark.parametrize(
    ("durations", "trend"),
    [
        ([60, 60, 90], None),
        ([60, 60, 90, 90], 0.5),
        ([60] * 300 + [90] * 6, 0.5),
        ([60] * 20 + [30] * 10, -0.5),
        (list(range(100, 400)), 0.613),
        ([60] * 20 + [6000], 0),
        ([60] * 20 + [63] * 10, 0),
        ([0.01] * 10 + [0.05] * 10, 0),
        ([0] * 10, 0),
    ],
)
def test_the_trend(durations, trend):
    assert trend_of(durations) == trend


def test_noise_is_hardly_ever_a_trend_and_hides_none():
    chance = random.Random(1)
    series = [[chance.gauss(100, 20) for _ in range(40)] for _ in range(200)]
    assert sum(trend_of(durations) != 0 for durations in series) <= 1
    slowed = [durations[:30] + [took + 100 for took in durations[30:]] for durations in series]
    assert all(trend_of(durations) > 0.5 for durations in slowed)


def test_failed_runs_count_only_if_there_are_no_others():
    mixed = statistics_of(Runs(name="a", took=[0, *range(1, 101)], unsuccessful=[0], failures=1))
    assert (mixed.runs, mixed.median, mixed.p95) == (101, 50.5, 95)
    assert statistics_of(Runs(name="a", took=[3], unsuccessful=[0])).median == 3


def test_a_sparkline_is_short_and_begins_at_zero():
    assert sparkline([0, 4, 7], ascii_only=False) == "▁▅█"
    assert sparkline([100, 101] * 500, ascii_only=True) == "@" * 20
