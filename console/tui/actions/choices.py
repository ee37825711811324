"""For each action on a row, makes the choices that it has there, or says why it has none.

What is possible comes from `allowed_actions`. This module adds the words, the commands, and the
sequence: the usual choice comes first, since that is the one which `y` takes.

A command fixes its target and the attempt that the operator saw when it is made. The engine refuses
it if the target has run again since.
"""

from collections.abc import Callable
from typing import NamedTuple

from console.tui.actions.allowed import Allowed, allowed_actions
from console.tui.data.rows import NESTED_KINDS, Selection
from engine.api.views import GenerationView, UnitView
from engine.model import commands
from engine.model.commands import Command, RerunMode, Targeted
from engine.model.errors import Refusal
from engine.model.status import ENDED, PROBLEMS, Status

_MARKS = (Status.SUCCEEDED, Status.WARNING, Status.FAILED)


class Choice(NamedTuple):
    label: str
    command: Command
    explanation: str = ""
    needs_duration: bool = False  # the operator has yet to say by how much to delay


# Returns at least one choice, or raises Refusal.
ChoicesFor = Callable[[Selection], list[Choice]]


def _subject(selection: Selection) -> UnitView | GenerationView:
    if selection.subject is None:
        raise Refusal(f"{selection.jobnet.name} has not run yet; S starts it")
    return selection.subject


def _aimed(kind: Callable[..., Targeted], selection: Selection, **fields: object) -> Targeted:
    """A command for the row, as the operator sees it now."""
    return kind(target=selection.target, seen=_subject(selection).stamp, **fields)


def _has_ended(selection: Selection) -> Refusal:
    return Refusal(f"{selection.target} has already ended: {_subject(selection).status}")


def start(selection: Selection) -> list[Choice]:
    name = selection.jobnet.name
    if Allowed.START not in allowed_actions(selection):
        raise Refusal(f"{name} cannot be started")
    return [Choice("Start", commands.Start(name), "a new generation, now")]


def hold(selection: Selection) -> list[Choice]:
    allowed = allowed_actions(selection)
    if selection.is_jobnet:
        if Allowed.RESUME in allowed:
            return [Choice("Resume", commands.Resume(selection.jobnet.name))]
        if Allowed.PAUSE in allowed:
            return [Choice("Pause", commands.Pause(selection.jobnet.name))]
    elif Allowed.RELEASE in allowed:
        return [Choice("Release", _aimed(commands.Release, selection))]
    elif Allowed.HOLD in allowed:
        return [Choice("Hold", _aimed(commands.Hold, selection))]
    raise Refusal(f"{selection.target} has nothing to hold or release")


def kill(selection: Selection) -> list[Choice]:
    if Allowed.KILL in allowed_actions(selection):
        return [
            Choice("Kill", _aimed(commands.Kill, selection), "running jobs get TERM, then KILL")
        ]
    if _subject(selection).status in ENDED:
        raise _has_ended(selection)
    raise Refusal(f"{selection.target} has not started; H holds it, and M skips it")


def interrupt(selection: Selection) -> list[Choice]:
    """On a job's row, this is for the whole generation."""
    if selection.unit and selection.unit.kind not in NESTED_KINDS:
        selection = selection.whole
    if Allowed.INTERRUPT not in allowed_actions(selection):
        raise _has_ended(selection)
    command = _aimed(commands.Interrupt, selection)
    return [Choice("Interrupt", command, "running jobs finish, and nothing new starts")]


def rerun(selection: Selection) -> list[Choice]:
    _subject(selection)  # a jobnet that has never run has a refusal of its own
    if Allowed.RERUN not in allowed_actions(selection):
        raise Refusal(f"{selection.target} has not run; S starts a generation")
    if selection.unit:
        return _unit_reruns(selection, selection.unit)
    return _generation_reruns(selection)


def _rerun(selection: Selection, mode: RerunMode = RerunMode.USUAL, **flags: bool) -> Targeted:
    return _aimed(commands.Rerun, selection, mode=mode, **flags)


def _repair(selection: Selection) -> Choice:
    return Choice("Failed jobs, and what they blocked", _rerun(selection.whole))


def _rerun_variants(selection: Selection) -> list[Choice]:
    return [
        Choice("The same, held until released", _rerun(selection, hold=True)),
        Choice(
            "The same, with the job keys that the file has now", _rerun(selection, current=True)
        ),
    ]


def _unit_reruns(selection: Selection, unit: UnitView) -> list[Choice]:
    choices = [
        Choice("This and all that follows", _rerun(selection)),
        *_rerun_variants(selection),
        Choice("Only this", _rerun(selection, RerunMode.ONLY)),
        Choice(
            "Only what follows",
            _rerun(selection, RerunMode.NEXT),
            "a failure here becomes a warning",
        ),
    ]
    # On a unit that only suffers from another's failure, `R y` must mend that failure, and repeat
    # nothing that went well.
    has_failure_inside = unit.kind in NESTED_KINDS and unit.status in PROBLEMS
    if unit.status is Status.BLOCKED or has_failure_inside:
        return [_repair(selection), *choices]
    if _subject(selection.whole).problem:
        return [*choices, _repair(selection)]
    return choices


def _generation_reruns(selection: Selection) -> list[Choice]:
    allowed = allowed_actions(selection)
    everything = Choice("Everything", _rerun(selection, RerunMode.ALL))
    warned = []
    if Allowed.RERUN_WARNED in allowed:
        warned.append(Choice("Only the jobs that warned", _rerun(selection, RerunMode.WARNINGS)))
    if Allowed.RERUN_FAILED not in allowed:
        return [everything, *warned]
    return [
        _repair(selection),
        *_rerun_variants(selection),
        Choice("The same, and jobs whose result is unknown", _rerun(selection, unknown=True)),
        Choice(
            "Go on after the failed jobs, as warnings", _rerun(selection, RerunMode.AFTER_FAILED)
        ),
        Choice(
            "The whole jobnet around each failed job", _rerun(selection, RerunMode.FAILED_JOBNET)
        ),
        *warned,
        everything,
    ]


def mark_skip_or_delay(selection: Selection) -> list[Choice]:
    status = _subject(selection).status
    allowed = allowed_actions(selection)
    no_delay = _aimed(commands.Delay, selection, seconds=None)

    choices = []
    if Allowed.UNDO_SKIP in allowed:
        choices.append(Choice("Undo the skip", _aimed(commands.Skip, selection, undo=True)))
    if Allowed.UNDO_DELAY in allowed:
        choices.append(Choice("Undo the delay", no_delay))
    if Allowed.SKIP in allowed:
        effect = "it is bypassed in its turn" if selection.unit else "it does not run"
        choices.append(Choice("Skip", _aimed(commands.Skip, selection), effect))
    if Allowed.DELAY in allowed:
        choices.append(Choice("Delay", no_delay, "asks by how much", needs_duration=True))
    if Allowed.MARK in allowed:
        for mark in _MARKS:
            if mark is not status:
                command = _aimed(commands.Mark, selection, status=mark)
                choices.append(Choice(f"Mark {mark}", command))
    if not choices:
        raise Refusal(f"{selection.target} is {status}: there is nothing to mark, skip or delay")
    return choices


def approve_or_acknowledge(selection: Selection) -> list[Choice]:
    choices = _approvals(selection) + _acknowledgements(selection)
    if choices:
        return choices
    refusal = f"{selection.target} has nothing to acknowledge or approve"
    if selection.jobnet.problems:
        refusal += "; n goes to the next problem"
    elif selection.jobnet.to_approve:
        refusal += "; go to its row"
    raise Refusal(refusal)


def waiting_approvals(selection: Selection) -> list[UnitView]:
    """The approvals that wait for an answer, of the row's unit or else of its whole generation."""
    if selection.generation is None:
        return []
    units = [selection.unit] if selection.unit else selection.generation.units
    return [unit for unit in units if unit.to_approve]


def _approvals(selection: Selection) -> list[Choice]:
    """An approval is answered from its own row, or from its generation's if no other waits."""
    waiting = waiting_approvals(selection)
    if len(waiting) != 1:
        return []
    approval = selection.of_unit(waiting[0])
    if Allowed.APPROVE not in allowed_actions(approval):
        return []
    return [
        Choice("Approve", _aimed(commands.Approve, approval), "what follows goes on"),
        Choice("Reject", _aimed(commands.Reject, approval), "it fails"),
    ]


def _acknowledgements(selection: Selection) -> list[Choice]:
    allowed = allowed_actions(selection.whole)
    if Allowed.ACK in allowed:
        command = _aimed(commands.Ack, selection.whole)
    elif selection.is_jobnet and Allowed.ACK_MISSING_FILE in allowed:
        command = commands.Ack(target=selection.jobnet.name)
    else:
        return []
    return [Choice("Acknowledge", command, "it stays as it is, and leaves the problems")]
