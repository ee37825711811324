"""What can be done to a row: for each upper-case key, the choices that it has there, or why it has none.

A choice fixes its target and attempt when it is made; the engine refuses if they have moved on.
"""

from collections.abc import Callable

from console.tui.rows import NESTS, Selection
from engine.api.views import GenerationView, UnitView
from engine.model import commands as c
from engine.model.errors import Refusal
from engine.model.status import ENDED, NOT_STARTED, PROBLEMS, SUCCESSFUL, Status

Choices = dict[str, c.Command]  # by "Label: explanation", the usual one first
Operation = Callable[[Selection], Choices]

DELAY = "Delay: asks by how much"


def _subject(selection: Selection) -> UnitView | GenerationView:
    if selection.subject is None:
        raise Refusal(f"{selection.jobnet.name} has not run yet; S starts it")
    return selection.subject


def _order(kind: Callable[..., c.Command], selection: Selection, **fields: object) -> c.Command:
    return kind(target=selection.target, seen=_subject(selection).stamp, **fields)


def _require_under_way(selection: Selection) -> None:
    if (status := _subject(selection).status) in ENDED:
        raise Refusal(f"{selection.target} has already ended: {status}")


def hold(selection: Selection) -> Choices:
    name, subject = selection.jobnet.name, selection.subject
    if selection.is_jobnet or subject is None:
        return {"Resume": c.Resume(name)} if selection.jobnet.note else {"Pause": c.Pause(name)}
    if subject.held or subject.status is Status.HELD:
        return {"Release": _order(c.Release, selection)}
    return {"Hold": _order(c.Hold, selection)}


def kill(selection: Selection) -> Choices:
    _require_under_way(selection)
    if selection.unit and selection.unit.status is Status.WAITING and not selection.unit.started:
        raise Refusal(f"{selection.target} has not started; H holds it, and M skips it")
    return {"Kill: running jobs get TERM, then KILL": _order(c.Kill, selection)}


def interrupt(selection: Selection) -> Choices:
    selection = (
        selection.whole if selection.unit and selection.unit.kind not in NESTS else selection
    )
    _require_under_way(selection)
    return {
        "Interrupt: running jobs finish, and nothing new starts": _order(c.Interrupt, selection)
    }


def rerun(selection: Selection) -> Choices:
    unit, generation = selection.unit, selection.generation
    status = _subject(selection).status
    if generation is None or generation.monitor or not (generation.started or generation.has_ended):
        raise Refusal(f"{selection.target} has not run; S starts a generation")

    def way(
        way: c.RerunMode = c.RerunMode.USUAL, aim: Selection = selection, **flags: bool
    ) -> c.Command:
        return _order(c.Rerun, aim, way=way, **flags)

    repair = {"Failed jobs, and what they blocked": way(aim=selection.whole)}
    variants = {
        "The same, held until released": way(hold=True),
        "The same, with the job keys that the file has now": way(current=True),
    }
    if unit:
        own = {"This and all that follows": way(), **variants, "Only this": way(c.RerunMode.ONLY)}
        own["Only what follows: a failure here becomes a warning"] = way(c.RerunMode.NEXT)
        # On what only suffers from a failure, `R y` must mend that, and repeat nothing that went well.
        suffers = status is Status.BLOCKED or (unit.kind in NESTS and status in PROBLEMS)
        return repair | own if suffers else own | (repair if generation.problem else {})
    everything = {"Everything": way(c.RerunMode.ALL)}
    warned = {"Only the jobs that warned": way(c.RerunMode.WARNINGS)}
    if status in SUCCESSFUL:
        return everything | (warned if status is Status.WARNING else {})
    ways = {
        "The same, and jobs whose result is unknown": way(unknown=True),
        "Go on after the failed jobs, as warnings": way(c.RerunMode.AFTER_FAILED),
        "The whole jobnet around each failed job": way(c.RerunMode.FAILED_JOBNET),
    }
    return repair | variants | ways | warned | everything


def start(selection: Selection) -> Choices:
    return {"Start: a new generation, now": c.Start(selection.jobnet.name)}


def mark(selection: Selection) -> Choices:
    unit, subject = selection.unit, _subject(selection)
    choices: Choices = {}
    if (unit and unit.skipped) or subject.status is Status.SKIPPED:
        choices["Undo the skip"] = _order(c.Skip, selection, undo=True)
    elif subject.status in (*NOT_STARTED, Status.BLOCKED) and not (
        unit and unit.kind == "approval"
    ):
        if subject.delayed:
            choices["Undo the delay"] = _order(c.Delay, selection, seconds=None)
        choices["Skip: " + ("it is bypassed in its turn" if unit else "it does not run")] = _order(
            c.Skip, selection
        )
        choices[DELAY] = _order(c.Delay, selection, seconds=None)
    if unit and unit.kind in ("job", "event", "send") and unit.status is not Status.BYPASSED:
        for status in (Status.SUCCEEDED, Status.WARNING, Status.FAILED):
            if status is not unit.status and not (
                unit.kind == "job" and unit.status is Status.RUNNING
            ):
                choices[f"Mark {status}"] = _order(c.Mark, selection, status=status)
    if not choices:
        raise Refusal(
            f"{selection.target} is {subject.status}: there is nothing to mark, skip or delay"
        )
    return choices


def answer(selection: Selection) -> Choices:
    """An approval is answered from its own row, or from that of a generation in which it is the only one."""
    unit, generation, view = selection.unit, selection.generation, selection.jobnet
    choices: Choices = {}
    pending = [unit] if unit else generation.units if generation else []
    if len(pending := [one for one in pending if one.to_approve]) == 1 and generation:
        target, seen = generation.target(pending[0].path), pending[0].stamp
        choices["Approve: what follows goes on"] = c.Approve(target=target, seen=seen)
        choices["Reject: it fails"] = c.Reject(target=target, seen=seen)
    label = "Acknowledge: it stays as it is, and leaves the problems"
    if generation and generation.problem:
        choices[label] = _order(c.Ack, selection.whole)
    elif selection.is_jobnet and view.missing and view.error:
        choices[label] = c.Ack(target=view.name)
    if not choices:
        hint = (
            "; n goes to the next problem"
            if view.problems
            else "; go to its row"
            if view.to_approve
            else ""
        )
        raise Refusal(f"{selection.target} has nothing to acknowledge or approve{hint}")
    return choices
