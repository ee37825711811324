"""`jobnet impact`, which lists what depends on a target, and the deadlines that hang on it."""

import time

from console import wording
from console.cli import json_forms, options, output
from console.connection import ask
from engine.api.queries import GetGroup, GetImpact
from engine.api.views import Dependent, Impact


@options.command()
@options.target
@options.group
@options.as_json
def impact(target: str, group: str, as_json: bool) -> None:
    """List what depends on it across jobnets, and the deadlines that it puts at risk."""
    client = options.client()
    answer = ask(client, GetImpact(target))
    if group:
        members = set(ask(client, GetGroup(group)))
        answer.dependents = [view for view in answer.dependents if view.jobnet in members]
    if as_json:
        output.print_json([json_forms.dependent_json(view) for view in answer.dependents])
    elif answer.dependents:
        _print_dependents(answer)
    else:
        output.say(f"Nothing depends on {answer.target}.")
    if answer.more:
        output.say("jobnet: more may depend on it than is listed; the nearest come first", err=True)


def _print_dependents(answer: Impact) -> None:
    now = time.time()
    rows = [_row(view, now) for view in answer.dependents]
    output.print_table(rows, ("TARGET", "STATUS", "HOW", "DEADLINE"))
    at_risk = sum(view.at_risk for view in answer.dependents)
    if not at_risk:
        return
    line = f"{answer.target} puts {wording.counted(at_risk, 'deadline')} at risk."
    if answer.is_stuck and any(view.expected for view in answer.dependents):
        line += " The times are those if it is mended now."
    output.say(line)


def _row(view: Dependent, now: float) -> output.Row:
    how = view.reason
    if view.has_used:
        how += ", and has used its result"
    return view.target, view.status or "", how, wording.deadline_remark(view, now)
