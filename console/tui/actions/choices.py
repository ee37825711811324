"""For each action on a row, makes the choices that it has there, or says why it has none.

The engine says in each view what is possible. This module adds the words, the commands, and the
sequence: the usual choice comes first, since that is the one which `y` takes.

A command fixes its target and the attempt that the operator saw when it is made. The engine refuses
it if the target has run again since.
"""

from collections.abc import Callable
from datetime import date
from enum import Enum, auto
from typing import NamedTuple

from console import wording
from console.tui.data.rows import ENGINE, NESTED_KINDS, RowKey, RowKind, Selection
from engine.api.views import GenerationView, UnitView
from engine.model import commands
from engine.model.actions import Action
from engine.model.commands import Command, RerunMode, Targeted
from engine.model.errors import Refusal
from engine.model.problems import Topic
from engine.model.reasons import Because
from engine.model.status import ENDED, PROBLEMS, SUCCESSFUL, Status

_MARKS = (Status.SUCCEEDED, Status.WARNING, Status.FAILED)
_STAYS = "it stays as it is, and leaves the problems"


class Question(Enum):
    """What the operator has yet to say, in a form, before a choice's command is complete."""

    DELAY = auto()
    PRIORITY = auto()
    PARAMETERS = auto()
    END_OF_PAUSE = auto()
    DATES = auto()
    NOTE = auto()


class Choice(NamedTuple):
    label: str
    command: Command
    explanation: str = ""
    question: Question | None = None
    details: tuple[str, ...] = ()  # what the operator must read before taking it


# Returns at least one choice, or raises Refusal.
ChoicesFor = Callable[[Selection], list[Choice]]


def _subject(selection: Selection) -> UnitView | GenerationView:
    if selection.key.group:
        raise Refusal(f"nothing in {selection.key.target} calls for that; a lists what can be done")
    if selection.key.special:
        raise Refusal("this row is no generation or unit; a lists what can be done here")
    if selection.subject is None:
        raise Refusal(f"{selection.jobnet.name} has not run yet; S starts it")
    return selection.subject


def _aimed(kind: Callable[..., Targeted], selection: Selection, **fields: object) -> Targeted:
    """A command for the row, as the operator sees it now."""
    return kind(target=selection.target, seen=_subject(selection).stamp, **fields)


def _not_now(selection: Selection) -> Refusal:
    """For a row that cannot be killed or interrupted."""
    subject = _subject(selection)
    if subject.status in ENDED:
        return Refusal(f"{selection.target} has already ended: {subject.status}")
    if subject.allows(Action.SKIP):
        return Refusal(f"{selection.target} has not started; H holds it, and M skips it")
    return Refusal(f"{selection.target} is {subject.status}; a lists what can be done to it")


def _require_jobnet(selection: Selection) -> str:
    if selection.jobnet.name == ENGINE:
        raise Refusal("this is a problem of the engine itself; A acknowledges it")
    return selection.jobnet.name


def start(selection: Selection) -> list[Choice]:
    name = _require_jobnet(selection)
    jobnet = selection.jobnet
    if jobnet.allows(Action.START):
        return [Choice("Start", commands.Start(name), "a new generation, now")]
    if jobnet.paused:
        raise Refusal(f"{name} is paused; H on its row resumes it")
    raise Refusal(f"{name} cannot start: {wording.file_trouble(jobnet)}")


def backfill(selection: Selection) -> list[Choice]:
    name = _require_jobnet(selection)
    if not selection.jobnet.has_schedule:
        raise Refusal(f"{name} has no schedule to make up for; S starts it for a date")
    command = commands.Backfill(name, first=date.min, last=date.min)
    return [Choice("Backfill", command, question=Question.DATES)]


def pause_until(selection: Selection) -> list[Choice]:
    command = commands.Pause(_require_jobnet(selection))
    return [Choice("Pause until", command, question=Question.END_OF_PAUSE)]


def prioritize(selection: Selection) -> list[Choice]:
    subject = _subject(selection)
    if not subject.allows(Action.PRIORITY):
        raise Refusal(f"{selection.target} will not queue for a slot, so it takes no priority")
    command = _aimed(commands.Prioritize, selection, priority=subject.priority)
    return [Choice("Priority", command, question=Question.PRIORITY)]


def leave_note(selection: Selection) -> list[Choice]:
    """A note does no harm to what has run again, so it carries no stamp."""
    if selection.jobnet.name == ENGINE:
        raise Refusal("a note is for a jobnet, a generation or a unit")
    command = commands.LeaveNote(target=selection.target, text="")
    return [Choice("Leave a note", command, question=Question.NOTE)]


def hold(selection: Selection) -> list[Choice]:
    if selection.is_jobnet:
        return [*_release_of_all(selection), _pause_or_resume(selection)]
    subject = _subject(selection)
    if subject.allows(Action.RELEASE):
        return [Choice("Release", _aimed(commands.Release, selection))]
    if subject.allows(Action.HOLD):
        return [Choice("Hold", _aimed(commands.Hold, selection), "nothing starts until a release")]
    raise Refusal(f"{selection.target} has nothing to hold or release")


def _pause_or_resume(selection: Selection) -> Choice:
    name = _require_jobnet(selection)
    if selection.jobnet.allows(Action.RESUME):
        return Choice("Resume", commands.Resume(name))
    return Choice("Pause", commands.Pause(name), "no new generation starts")


def _release_of_all(selection: Selection) -> list[Choice]:
    """For the starts that the engine has held, since it cannot tell whether they should run."""
    held = [problem for problem in selection.problems if problem.topic is Topic.HOLD]
    if not held:
        return []
    command = commands.Release(target=selection.jobnet.name)
    details = tuple(f"{problem.target}: {problem.reason}" for problem in held)
    return [Choice("Release", command, "all starts that the engine has held", details=details)]


def kill(selection: Selection) -> list[Choice]:
    if not _subject(selection).allows(Action.KILL):
        raise _not_now(selection)
    return [Choice("Kill", _aimed(commands.Kill, selection), "running jobs get TERM, then KILL")]


def interrupt(selection: Selection) -> list[Choice]:
    """On a job's row, this is for the whole generation."""
    if selection.unit and selection.unit.kind not in NESTED_KINDS:
        selection = selection.whole
    if not _subject(selection).allows(Action.INTERRUPT):
        raise _not_now(selection)
    command = _aimed(commands.Interrupt, selection)
    return [Choice("Interrupt", command, "running jobs finish, and nothing new starts")]


def rerun(selection: Selection) -> list[Choice]:
    _subject(selection)  # a row without a generation has a refusal of its own
    generation = _subject(selection.whole)
    if not generation.allows(Action.RERUN):
        raise Refusal(_why_no_rerun(selection.whole))
    if selection.unit:
        return _unit_reruns(selection, selection.unit)
    return _generation_reruns(selection)


def _why_no_rerun(selection: Selection) -> str:
    generation = _subject(selection)
    if generation.allows(Action.UNDO_SKIP):
        return f"{selection.target} was skipped; M undoes that, and lets it run"
    if generation.allows(Action.RELEASE):
        return f"{selection.target} is {generation.status}; H on its row releases it"
    return f"{selection.target} has not run; S starts a generation"


def _rerun(selection: Selection, mode: RerunMode = RerunMode.USUAL, **flags: bool) -> Targeted:
    return _aimed(commands.Rerun, selection, mode=mode, **flags)


def _repair(selection: Selection) -> Choice:
    return Choice("Failed jobs, and what they blocked", _rerun(selection.whole))


def _with_other_parameters(selection: Selection, mode: RerunMode) -> list[Choice]:
    if not selection.jobnet.params:
        return []
    command = _rerun(selection, mode)
    return [Choice("The same, with other parameters", command, question=Question.PARAMETERS)]


def _rerun_variants(selection: Selection) -> list[Choice]:
    return [
        Choice("The same, held until released", _rerun(selection, hold=True)),
        Choice(
            "The same, with the job keys that the file has now", _rerun(selection, current=True)
        ),
        *_with_other_parameters(selection, RerunMode.USUAL),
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
    if _has_failed(selection):
        return [*choices, _repair(selection)]
    return choices


def _has_failed(selection: Selection) -> bool:
    problem = selection.generation.problem if selection.generation else None
    return problem is not None and problem.topic is Topic.FAILURE


def _generation_reruns(selection: Selection) -> list[Choice]:
    status = _subject(selection).status
    everything = Choice("Everything", _rerun(selection, RerunMode.ALL))
    warned = []
    if status is not Status.SUCCEEDED:
        warned.append(Choice("Only the jobs that warned", _rerun(selection, RerunMode.WARNINGS)))
    if status in SUCCESSFUL:
        return [everything, *_with_other_parameters(selection, RerunMode.ALL), *warned]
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
    subject = _subject(selection)
    status = subject.status
    no_delay = _aimed(commands.Delay, selection, seconds=None)

    choices = []
    is_skipped = subject.allows(Action.UNDO_SKIP)
    if is_skipped:
        choices.append(Choice("Undo the skip", _aimed(commands.Skip, selection, undo=True)))
    if subject.allows(Action.UNDO_DELAY):
        choices.append(Choice("Undo the delay", no_delay))
    if subject.allows(Action.SKIP) and not is_skipped:
        effect = "it is bypassed in its turn" if selection.unit else "it does not run"
        choices.append(Choice("Skip", _aimed(commands.Skip, selection), effect))
    if subject.allows(Action.DELAY) and not is_skipped:
        choices.append(Choice("Delay", no_delay, "asks by how much", Question.DELAY))
    if subject.allows(Action.MARK):
        for mark in _MARKS:
            if mark is not status:
                command = _aimed(commands.Mark, selection, status=mark)
                choices.append(Choice(f"Mark {mark}", command))
    if not choices and selection.unit is None and status in PROBLEMS:
        raise Refusal(f"{selection.target} is {status}; to mark a job, go to its row with n")
    if not choices:
        raise Refusal(f"{selection.target} is {status}: there is nothing to mark, skip or delay")
    return choices


def approve_or_acknowledge(selection: Selection) -> list[Choice]:
    if selection.key.group:
        raise Refusal(f"there is no problem in {selection.key.target}")
    if selection.key.kind is RowKind.JOBNET and selection.jobnet.problems > 1:
        return _acknowledge_all(selection)
    if selection.key.kind is RowKind.PROBLEM:
        return [_acknowledge_own(selection), *_acknowledge_all(selection)]
    if selection.unit and selection.unit.reason_is(Because.APPROVAL_VOID):
        raise Refusal(
            f"{selection.target} is void, since something before it was rerun; R asks again"
        )

    choices = _approvals(selection)
    generation = selection.generation
    if generation and generation.problem and generation.allows(Action.ACK):
        # `A y` must never put away an approval that the operator meant to give.
        if generation.problem.topic is Topic.APPROVAL and not choices:
            raise Refusal(f"{generation.target()} waits for an approval; n goes to its row")
        command = _aimed(commands.Ack, selection.whole)
        details = (wording.problem_line(generation.problem),)
        choices.append(Choice("Acknowledge", command, _STAYS, details=details))
        choices += _acknowledge_all(selection)
    if choices:
        return choices
    refusal = f"{selection.target} has nothing to acknowledge or approve"
    if selection.jobnet.problems:
        refusal += "; n goes to the next problem"
    elif selection.jobnet.to_approve:
        refusal += "; go to its row"
    raise Refusal(refusal)


def _approvals(selection: Selection) -> list[Choice]:
    """An approval is answered from its own row, or from its generation's if no other waits."""
    if selection.generation is None:
        return []
    units = [selection.unit] if selection.unit else selection.generation.units
    waiting = [unit for unit in units if unit.allows(Action.DECIDE)]
    if len(waiting) != 1:
        return []
    approval = selection.of_unit(waiting[0])
    question = (waiting[0].reason,)
    return [
        Choice(
            "Approve", _aimed(commands.Approve, approval), "what follows goes on", details=question
        ),
        Choice("Reject", _aimed(commands.Reject, approval), "it fails", details=question),
    ]


def _acknowledge_own(selection: Selection) -> Choice:
    """The engine takes all of a jobnet's own problems at once, and likewise its own."""
    jobnet = selection.jobnet
    details = tuple(map(wording.problem_line, jobnet.own_problems))
    return Choice("Acknowledge", commands.Ack(target=jobnet.name), _STAYS, details=details)


def _acknowledge_all(selection: Selection) -> list[Choice]:
    jobnet = selection.jobnet
    if jobnet.name == ENGINE or jobnet.problems <= 1:
        return []
    problems = Selection(RowKey(jobnet.name), jobnet, None, listed=selection.listed).problems
    details = tuple(f"{problem.target} {wording.problem_line(problem)}" for problem in problems)
    command = commands.Ack(target=jobnet.name, all=True)
    explanation = f"the {jobnet.problems} problems of {jobnet.name}"
    return [Choice("Acknowledge all", command, explanation, details=details)]
