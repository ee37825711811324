"""What the header counts: the problems, as `jobnet problems` lists them, and then the work.

The problems are counted by kind if there is room for all the kinds, and otherwise as one figure,
so that the header never shows fewer than there are.
"""

from typing import NamedTuple

from console import wording
from console.tui.data.totals import Totals
from engine.model.problems import ProblemKind
from engine.model.status import Status


class Tally(NamedTuple):
    figure: int
    word: str
    looks_like: Status  # lends it a symbol and a colour
    needs_attention: bool = True  # a click on it shows only the problems


def problems_by_kind(totals: Totals) -> list[Tally]:
    """The gravest first. The board lists only so many of a jobnet's; beyond that, this is empty."""
    kinds = totals.listed_problems
    if kinds.total() != totals.problems:
        return []
    return [
        Tally(kinds[kind], _word_for(kind, kinds[kind]), wording.PROBLEM_LOOKS[kind])
        for kind in ProblemKind
        if kinds[kind]
    ]


def problems_in_all(totals: Totals) -> list[Tally]:
    count = totals.problems
    if not count:
        return []
    return [Tally(count, wording.plural(count, "problem"), Status.FAILED)]


def work(totals: Totals) -> list[Tally]:
    tallies = [
        Tally(totals.at_risk, "at risk", Status.WARNING),
        Tally(totals.running, "running", Status.RUNNING, needs_attention=False),
        Tally(totals.held, "held", Status.HELD, needs_attention=False),
        Tally(totals.queued, "queued", Status.QUEUED, needs_attention=False),
    ]
    return [tally for tally in tallies if tally.figure]


def _word_for(kind: ProblemKind, count: int) -> str:
    if kind is ProblemKind.APPROVAL:
        return "to approve"
    if kind in (ProblemKind.ERROR, ProblemKind.GAP):
        return wording.plural(count, kind)
    return kind
