"""A unit's remark in the tree: which part leads it, and so gives it its colour."""

import pytest

from console import wording
from console.tui.widgets.cells import unit_why
from console.wording import PartKind
from engine.model.commands import Hold


@pytest.fixture
def units(sim):
    """`first` is held when its turn comes, and `second` is held while it still waits."""
    sim.define(
        "net",
        """
        jobs.first = { run = "x", hold = true }
        jobs.second = { run = "x", after = "first" }
        jobs.third = { run = "x", after = "second" }
        """,
    )
    target = sim.start("net")
    sim.do(Hold(target=f"{target}/second"))
    return {unit.path: unit for unit in sim.view(target).units}


def test_a_hold_leads_in_the_tree_but_not_on_the_command_line(units):
    hold, reason = unit_why(units["second"])
    assert hold.kind is PartKind.HOLD
    assert reason == ("waits for first", PartKind.REASON)
    assert wording.unit_remark(units["second"]) == f"{reason.text}; {hold.text}"


def test_held_is_not_said_again_beside_the_status(units):
    assert units["first"].status == "held"
    assert wording.joined(unit_why(units["first"])) == "by its definition"


def test_a_unit_without_a_hold_has_only_its_reason(units):
    assert unit_why(units["third"]) == [("waits for second", PartKind.REASON)]
