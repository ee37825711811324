"""An input on its way through the loop, and the reports that are made of it if it meets a bug."""

import time
from dataclasses import dataclass, field

import trio

from engine.core.faults import RuleFault
from engine.core.inputs import BugMet, CommandGiven, Input, PartReported
from engine.core.scheduler import Answer
from engine.model.errors import JobnetError
from engine.model.reasons import Because


@dataclass(slots=True)
class Pending:
    input: Input
    arrived: float = field(default_factory=time.time)
    done: trio.Event = field(default_factory=trio.Event)
    answer: Answer = None
    error: JobnetError | None = None
    is_withdrawn: bool = False
    culprits: tuple[tuple[str, int], ...] = ()  # those that were set aside for its sake
    is_last_resort: bool = False  # it reports a bug in the report of a bug


def reports_of(failed: Pending, error: str) -> list[Pending]:
    """The input that makes a problem of a bug without a culprit, if one is needed."""
    if isinstance(failed.input, CommandGiven) or failed.is_last_resort:
        return []  # an operator has been told, or else only the log can be
    if isinstance(failed.input, BugMet):
        part = "the scheduler"
        report = PartReported(part, Because.BUG(part=part, error=error))
        return [Pending(report, is_last_resort=True)]
    return [Pending(BugMet(error))]


def bug_report(error: Exception, input: Input) -> BugMet:
    """It names the generation or jobnet whose rules have raised, if that is known."""
    if not isinstance(error, RuleFault):
        return BugMet(repr(error))
    # A command that fails in a generation of its own making is only refused.
    spares_jobnet = isinstance(input, CommandGiven)
    return BugMet(repr(error.__cause__), error.jobnet, error.generation, spares_jobnet)
