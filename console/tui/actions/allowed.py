"""Says which actions a row allows. This is the console's only copy of those rules.

It decides only what is offered. The engine checks each command again, and has the last word.
"""

from enum import StrEnum, auto

from console.tui.data.rows import NESTED_KINDS, Selection
from engine.api.views import GenerationView, JobnetView, UnitView
from engine.model.status import ENDED, NOT_STARTED, SUCCESSFUL, Status

_MARKABLE_KINDS = ("job", "event", "send")


class Allowed(StrEnum):
    # Of a jobnet.
    START = auto()
    PAUSE = auto()
    RESUME = auto()
    ACK_MISSING_FILE = auto()
    # Of a generation or a unit.
    HOLD = auto()
    RELEASE = auto()
    KILL = auto()
    INTERRUPT = auto()
    RERUN = auto()
    SKIP = auto()
    UNDO_SKIP = auto()
    DELAY = auto()
    UNDO_DELAY = auto()
    # Of a generation only.
    RERUN_FAILED = auto()
    RERUN_WARNED = auto()
    ACK = auto()
    # Of a unit only.
    MARK = auto()
    APPROVE = auto()  # or reject


_Rules = dict[Allowed, bool]


def allowed_actions(selection: Selection) -> frozenset[Allowed]:
    """What the row's jobnet allows, together with what its unit allows, or else its generation."""
    rules = _jobnet_rules(selection.jobnet)
    if selection.generation and selection.unit:
        rules |= _unit_rules(selection.unit, selection.generation)
    elif selection.generation:
        rules |= _generation_rules(selection.generation)
    return frozenset(action for action, is_allowed in rules.items() if is_allowed)


def _jobnet_rules(jobnet: JobnetView) -> _Rules:
    is_stopped = bool(jobnet.note)  # it is paused, or its monitoring has ended
    return {
        Allowed.START: True,
        Allowed.PAUSE: not is_stopped,
        Allowed.RESUME: is_stopped,
        Allowed.ACK_MISSING_FILE: jobnet.missing and bool(jobnet.error),
    }


def _generation_rules(generation: GenerationView) -> _Rules:
    is_open = generation.status not in ENDED
    rules = _common_rules(generation, generation)
    return rules | {
        Allowed.KILL: is_open,
        Allowed.INTERRUPT: is_open,
        Allowed.RERUN_FAILED: generation.status not in SUCCESSFUL,
        Allowed.RERUN_WARNED: generation.status is not Status.SUCCEEDED,
        Allowed.ACK: bool(generation.problem),
    }


def _unit_rules(unit: UnitView, generation: GenerationView) -> _Rules:
    is_open = unit.status not in ENDED
    awaits_first_start = unit.status is Status.WAITING and not unit.started
    is_running_job = unit.kind == "job" and unit.status is Status.RUNNING
    can_have_result = unit.kind in _MARKABLE_KINDS and unit.status is not Status.BYPASSED
    rules = _common_rules(unit, generation)
    return rules | {
        Allowed.KILL: is_open and not awaits_first_start,
        Allowed.INTERRUPT: is_open and unit.kind in NESTED_KINDS,
        Allowed.MARK: can_have_result and not is_running_job,
        Allowed.APPROVE: unit.to_approve,
    }


def _common_rules(view: UnitView | GenerationView, generation: GenerationView) -> _Rules:
    is_held = view.held or view.status is Status.HELD
    has_run = not generation.monitor and bool(generation.started or generation.has_ended)
    is_skipped = view.status is Status.SKIPPED
    is_to_come = view.status in NOT_STARTED or view.status is Status.BLOCKED
    if isinstance(view, UnitView):
        is_skipped = is_skipped or view.skipped
        is_to_come = is_to_come and view.kind != "approval"  # there is no way round an approval
    can_put_off = is_to_come and not is_skipped
    return {
        Allowed.HOLD: not is_held,
        Allowed.RELEASE: is_held,
        Allowed.RERUN: has_run,
        Allowed.SKIP: can_put_off,
        Allowed.UNDO_SKIP: is_skipped,
        Allowed.DELAY: can_put_off,
        Allowed.UNDO_DELAY: can_put_off and view.delayed,
    }
