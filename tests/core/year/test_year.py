"""A few simulated years, and proof that their oracle sees what it is there to see."""

import pytest

from engine.core.flow.rerun_choice import Choice
from engine.core.ledger import Ledger
from engine.core.triggers import prerequisites, stalls
from engine.core.triggers.occupancy import Occupancy
from tests.core.year.year import Year


@pytest.mark.parametrize("seed", range(3))
def test_a_year_of_troubles_repeats_nothing_and_loses_nothing_in_silence(tmp_path, seed):
    year = Year(tmp_path, seed)
    try:
        year.live()
    except Exception:
        print(*year.told_story(), sep="\n")
        raise
    assert year.counts["launches"] > 900
    assert all(year.counts[trouble] for trouble in ("outages", "edits", "refusals"))


def test_a_year_without_faults_does_all_work_once_and_raises_no_problem(tmp_path):
    """Its mornings check that nothing but an approval is ever on the list."""
    year = Year(tmp_path, seed=0, has_faults=False).live()
    assert set(year.counts) == {"launches", "approval notices"}
    assert set(year.oracle.launches.values()) == {1}
    pieces = [piece.jobnet for piece in year.oracle.done]
    assert [pieces.count(name) for name in ("pay", "load", "archive")] == [261, 12 * 24, 12]
    assert year.oracle.due.keys() <= year.oracle.done


def everything_is_done(inquiry, item):
    return prerequisites.Finding(item, prerequisites.Standing.DONE)


@pytest.mark.parametrize(
    ("owner", "rule", "sabotage", "complaint"),
    [
        (Ledger, "spent", lambda *_: None, "is repeated unforced"),
        (Choice, "void_approvals", lambda *_, **__: None, "was approved"),
        (prerequisites.Inquiry, "look_up", everything_is_done, "runs before"),
        (Occupancy, "_fits", lambda *_: True, "the pool is exceeded"),
        (stalls._Look, "at_jobnet", lambda *_: None, "is lost in silence"),
    ],
    ids=["the ledger's check", "voiding approvals", "prerequisites", "pools", "stalls"],
)
def test_the_oracle_catches_a_rule_that_is_removed(
    tmp_path, monkeypatch, owner, rule, sabotage, complaint
):
    monkeypatch.setattr(owner, rule, sabotage)
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(4):
            Year(tmp_path, seed).live()
