"""Running totals of all jobnets' problems and work, so that no paint has to count them."""

from collections import Counter
from dataclasses import dataclass, field

from engine.api.views import JobnetView
from engine.model.problems import ProblemKind
from engine.model.status import Status


@dataclass
class Totals:
    problems: int = 0
    # The board lists only so many of a jobnet's problems, so these may add up to fewer.
    listed_problems: Counter[ProblemKind] = field(default_factory=Counter)
    at_risk: int = 0
    running: int = 0
    held: int = 0
    queued: int = 0

    def replace(self, old: JobnetView | None, new: JobnetView | None) -> None:
        """Count a jobnet as it is now, in place of how it was."""
        if old:
            self._add(old, -1)
        if new:
            self._add(new, 1)

    def _add(self, jobnet: JobnetView, sign: int) -> None:
        self.problems += sign * jobnet.problems
        self.held += sign * jobnet.held
        self.queued += sign * jobnet.queued
        for problem in jobnet.own_problems:
            self.listed_problems[problem.kind] += sign
        for view in jobnet.generations:
            if view.problem:
                self.listed_problems[view.problem.kind] += sign
            if view.at_risk and not view.late:
                self.at_risk += sign
            if view.status is Status.RUNNING:
                self.running += sign
