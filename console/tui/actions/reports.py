"""Puts into words what has come of the commands that one answer of the operator's has sent."""

from typing import NamedTuple

from console import wording
from console.tui.actions.offers import target_of
from console.tui.data.feed import Outcome
from engine.model.commands import Backfill, Command, CommandResult, Rerun, Start
from engine.model.errors import JobnetError, NeedsForce

Forcible = Start | Rerun | Backfill

_MAX_SPELLED_OUT = 3  # of more results than these, only the first is


class Report(NamedTuple):
    lines: list[str]
    is_bad: bool  # something was refused, or came with a warning
    forcible: list[Forcible]  # those that were refused only for want of force


def report_on(commands: list[Command], outcomes: list[Outcome], success: str) -> Report:
    """Each refusal and each warning has a line. `success` replaces the engine's own words."""
    results = []
    refusals = []
    forcible: list[Forcible] = []
    for command, outcome in zip(commands, outcomes, strict=True):
        if isinstance(outcome, CommandResult):
            results.append(outcome)
            continue
        refusals.append(_refusal_in_words(command, outcome, is_alone=len(commands) == 1))
        if isinstance(outcome, NeedsForce) and isinstance(command, Forcible):
            forcible.append(command)

    done = []
    if results:
        done.append(success or _results_in_words(results, len(commands)))
    warnings = [wording.without_option_hint(result.warning) for result in results if result.warning]
    return Report([*done, *refusals, *warnings], bool(refusals or warnings), forcible)


def _refusal_in_words(command: Command, refusal: JobnetError, is_alone: bool) -> str:
    target = target_of(command)
    words = wording.without_option_hint(str(refusal))
    if is_alone or target in words:
        return f"Not done: {words}"
    return f"Not done for {target}: {words}"


def _results_in_words(results: list[CommandResult], sent: int) -> str:
    if len(results) <= _MAX_SPELLED_OUT:
        return "; ".join(map(_result_in_words, results))
    return f"{len(results)} of {sent} done, such as: {_result_in_words(results[0])}"


def _result_in_words(result: CommandResult) -> str:
    # A start answers with its bare target, which is what a script wants to read.
    if result.message == result.target:
        return f"started {result.target}"
    return result.message
