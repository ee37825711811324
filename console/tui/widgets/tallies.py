"""What the header counts: the problems, as `jobnet problems` lists them, and then the work.

The problems are counted by kind if there is room for all the kinds, and otherwise as one figure,
so that the header never shows fewer than there are.
"""

from collections import Counter
from typing import NamedTuple

from console import wording
from console.tui.data.mirror import Mirror
from engine.api.views import JobnetView
from engine.model.problems import ProblemKind
from engine.model.status import Status


class Tally(NamedTuple):
    figure: int
    word: str
    looks_like: Status  # lends it a symbol and a colour
    needs_attention: bool = True  # a click on it shows only the problems


def problems_by_kind(mirror: Mirror) -> list[Tally]:
    """The gravest first. The board lists only so many of a jobnet's; beyond that, this is empty."""
    kinds: Counter[ProblemKind] = Counter()
    for jobnet in _engine_and_jobnets(mirror):
        kinds.update(problem.kind for problem in jobnet.own_problems)
        kinds.update(view.problem.kind for view in jobnet.generations if view.problem)
    if kinds.total() != _count_problems(mirror):
        return []
    return [
        Tally(kinds[kind], _word_for(kind, kinds[kind]), wording.PROBLEM_LOOKS[kind])
        for kind in ProblemKind
        if kinds[kind]
    ]


def problems_in_all(mirror: Mirror) -> list[Tally]:
    count = _count_problems(mirror)
    if not count:
        return []
    return [Tally(count, wording.plural(count, "problem"), Status.FAILED)]


def work(mirror: Mirror) -> list[Tally]:
    jobnets = mirror.jobnets.values()
    generations = [view for jobnet in jobnets for view in jobnet.generations]
    at_risk = sum(view.at_risk and not view.late for view in generations)
    running = sum(view.status is Status.RUNNING for view in generations)
    held = sum(jobnet.held for jobnet in jobnets)
    queued = sum(jobnet.queued for jobnet in jobnets)
    tallies = [
        Tally(at_risk, "at risk", Status.WARNING),
        Tally(running, "running", Status.RUNNING, needs_attention=False),
        Tally(held, "held", Status.HELD, needs_attention=False),
        Tally(queued, "queued", Status.QUEUED, needs_attention=False),
    ]
    return [tally for tally in tallies if tally.figure]


def _engine_and_jobnets(mirror: Mirror) -> list[JobnetView]:
    return [mirror.engine, *mirror.jobnets.values()]


def _count_problems(mirror: Mirror) -> int:
    return sum(jobnet.problems for jobnet in _engine_and_jobnets(mirror))


def _word_for(kind: ProblemKind, count: int) -> str:
    if kind is ProblemKind.APPROVAL:
        return "to approve"
    if kind in (ProblemKind.ERROR, ProblemKind.GAP):
        return wording.plural(count, kind)
    return kind
