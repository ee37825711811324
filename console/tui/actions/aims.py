"""Says which generations an action on a jobnet's own row may be meant for.

That row shows the newest generation, but whoever reruns there means the one that has failed, and
whoever kills means the one that runs. An aim lists the generations that call for its action. With
none, the action goes to the row as it is shown; with several, the operator is asked.

On a group's row, an action is for all that call for it in the group's jobnets, and for no others.
"""

from collections.abc import Callable

from console.tui.data.rows import RowKind, Selection
from engine.model.actions import Action
from engine.model.problems import Topic
from engine.model.status import Status

# Takes a jobnet's row, and returns the rows that may be meant, newest first.
Aim = Callable[[Selection], list[Selection]]


def rows_meant(rows: list[Selection], aim: Aim) -> list[Selection]:
    """The rows, with each jobnet's and each group's own replaced by those that it may mean."""
    meant = []
    for row in rows:
        if row.key.kind is RowKind.JOBNET:
            meant += aim(row) or [row]
        elif row.key.kind is RowKind.GROUP:
            meant += _meant_in_group(row, aim) or [row]
        else:
            meant.append(row)
    return meant


def _meant_in_group(group: Selection, aim: Aim) -> list[Selection]:
    meant = []
    for jobnet in group.members:
        rows = aim(jobnet)
        below_jobnet = [row for row in rows if row is not jobnet]
        meant += below_jobnet or rows
    return meant


def as_shown(jobnet: Selection) -> list[Selection]:
    return [jobnet]


def failed(jobnet: Selection) -> list[Selection]:
    return [
        jobnet.of_generation(key)
        for key, view in jobnet.listed.items()
        if view.problem and view.problem.topic is Topic.FAILURE and view.allows(Action.RERUN)
    ]


def under_way(jobnet: Selection) -> list[Selection]:
    return [
        jobnet.of_generation(key)
        for key, view in jobnet.listed.items()
        if view.started and not view.monitor and view.allows(Action.KILL)
    ]


def unfinished(jobnet: Selection) -> list[Selection]:
    """Those that run or wait for a slot, where a priority takes effect at once."""
    return [
        jobnet.of_generation(key)
        for key, view in jobnet.listed.items()
        if view.status in (Status.RUNNING, Status.QUEUED) and view.allows(Action.PRIORITY)
    ]


def kept_from_starting(jobnet: Selection) -> list[Selection]:
    """The problems that a skip, or the undoing of one, would settle."""
    return [
        jobnet.of_generation(key)
        for key, view in jobnet.listed.items()
        if view.problem and (view.allows(Action.SKIP) or view.allows(Action.UNDO_SKIP))
    ]


def problems(jobnet: Selection) -> list[Selection]:
    """Each problem's row, and if there are several, the jobnet's own for all of them at once."""
    rows = [jobnet.of_problem(problem) for problem in jobnet.jobnet.own_problems]
    rows += (jobnet.of_generation(key) for key, view in jobnet.listed.items() if view.problem)
    if jobnet.jobnet.problems > 1:
        return [jobnet, *rows]
    return rows
