"""Says what an operator may do to a unit now, and if not, why not.

Commands refuse by these functions, and views list their actions by the same ones, so a console
never offers what the engine would refuse. They are asked for every row of a view, so they give a
code, and words are made only for a refusal.
"""

from collections.abc import Callable
from enum import Enum, unique

from engine.core.flow import approvals
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.model.actions import Action
from engine.model.errors import Refusal
from engine.model.state import Generation, JobnetState, Origin
from engine.model.status import ENDED, ENDED_WELL, NOT_STARTED, Status
from engine.model.unit_state import UnitId


@unique
class No(Enum):
    HAS_ENDED = "{target} has already ended"
    HAS_ENDED_AS = "{target} has already ended: {status}"
    HAS_STARTED = "{target} has already started"
    HAS_HAD_NO_TURN = "{target} has not had its turn; skip it or hold it"
    HAS_FAILED = "{target} has run and failed; to go on without it, mark it as a warning"
    IS_RUNNING = "{target} is running; kill it first, or let it end"
    IS_NO_JOBNET = "{target} is not a jobnet; a job can be killed, or left to finish"
    IS_NO_JOB = "{target} is not a job or an event job; mark the jobs in it, or rerun it"
    WAS_BYPASSED = "{target} was bypassed, so it has no result to change"
    IS_APPROVAL = "{approval} is an approval, which only approve or reject can end"
    HAS_APPROVALS = "{target} has approvals, which only approve or reject can end"
    HAS_NO_SKIP = "{target} has no skip that is still to take effect"
    IS_NOT_DELAYED = "{target} is not delayed"
    NEVER_QUEUES = "{target} never queues for a slot, so a priority means nothing to it"
    IS_NOT_HELD = "{target} is not itself held"
    ONLY_MONITORS = "{generation} only monitors; hold or kill it, or pause {jobnet}"
    IS_SET_ASIDE = "{generation} is set aside; release it to try again, or kill it"


Check = Callable[[Flow, UnitId], No | None]


def require(check: Check, flow: Flow, unit: UnitId) -> None:
    """Raise the `Refusal` that a check gives, if it gives one."""
    refusal = check(flow, unit)
    if refusal is None:
        return
    approval = _approval_in_the_way(flow, unit)
    message = refusal.value.format(
        target=flow.target(unit),
        generation=flow.target(),
        jobnet=flow.generation.jobnet,
        status=flow.states[unit].status,
        approval="" if approval is None else flow.target(approval),
    )
    raise Refusal(message)


def why_not_steer(flow: Flow, unit: UnitId) -> No | None:
    """What rules out everything but a hold, a release or a kill of the whole generation."""
    if flow.generation.set_aside:
        return No.IS_SET_ASIDE
    if _will_monitor(flow) and unit != ROOT:
        return No.ONLY_MONITORS
    return No.ONLY_MONITORS if flow.generation.monitor else None


def _will_monitor(flow: Flow) -> bool:
    """Its units never run then, and what it starts has units of its own."""
    return flow.generation.origin is Origin.SCHEDULE and flow.graph.jobnet.start is not None


def why_not_kill(flow: Flow, unit: UnitId) -> No | None:
    state = flow.states[unit]
    if state.status in ENDED:
        return No.HAS_ENDED_AS
    return No.HAS_HAD_NO_TURN if unit != ROOT and state.turn is None else None


def why_not_interrupt(flow: Flow, unit: UnitId) -> No | None:
    return why_not_kill(flow, unit) if flow.graph.is_jobnet(unit) else No.IS_NO_JOBNET


def held_units(flow: Flow, unit: UnitId) -> list[UnitId]:
    """Those whose holds a release of this unit lifts: its own, or else the grouped ones inside."""
    if flow.states[unit].steering.hold:
        return [unit]
    if not flow.graph.is_jobnet(unit):
        return []
    # Only a unit that something has happened to can be held, and those may be far fewer.
    inside = flow.graph.inside(unit)
    candidates = flow.states if len(flow.states) < len(inside) else inside
    held = [
        inner for inner in candidates if (hold := flow.states[inner].steering.hold) and hold.group
    ]
    return sorted(inner for inner in held if inner in inside)


def why_not_release(flow: Flow, unit: UnitId) -> No | None:
    generation = flow.generation
    is_kept_back = generation.set_aside or generation.joining or generation.behind_failure
    if unit == ROOT and is_kept_back and not flow.ended:
        return None
    return None if held_units(flow, unit) else No.IS_NOT_HELD


def why_not_mark(flow: Flow, unit: UnitId) -> No | None:
    graph = flow.graph
    if unit in graph.approvals and _approval_in_the_way(flow, unit) is not None:
        return No.IS_APPROVAL
    if unit not in graph.jobs and unit not in graph.event_jobs and unit not in graph.senders:
        return No.IS_NO_JOB
    state = flow.states[unit]
    if state.attempts.process and not state.attempts.is_unattended:
        return No.IS_RUNNING
    return No.WAS_BYPASSED if state.status is Status.BYPASSED else None


def why_not_delay(flow: Flow, unit: UnitId) -> No | None:
    state = flow.states[unit]
    if unit == ROOT:
        has_started = flow.generation.started is not None or flow.ended
    elif state.status is Status.RUNNING and flow.graph.is_jobnet(unit):
        has_started = state.started is not None  # a held jobnet is open before it has started
    else:
        has_started = state.status not in NOT_STARTED and state.status is not Status.BLOCKED
    if not has_started:
        return None
    return No.HAS_ENDED if state.status in ENDED else No.HAS_STARTED


def why_not_prioritize(flow: Flow, unit: UnitId) -> No | None:
    """A unit that has failed or is blocked keeps its priority for a rerun."""
    if _will_monitor(flow):
        return No.ONLY_MONITORS
    if unit not in flow.graph.jobs and not flow.graph.is_jobnet(unit):
        return None if unit in flow.graph.other_holders else No.NEVER_QUEUES
    status = flow.states[unit].status
    return No.HAS_ENDED if status in ENDED_WELL or status is Status.SKIPPED else None


def why_not_undo_delay(flow: Flow, unit: UnitId) -> No | None:
    if refusal := why_not_delay(flow, unit):
        return refusal
    return No.IS_NOT_DELAYED if flow.states[unit].steering.not_before is None else None


def why_not_skip(flow: Flow, unit: UnitId) -> No | None:
    if unit == ROOT:
        was_held_from_the_start = flow.generation.admitted and not flow.has_attempts()
        return None if was_held_from_the_start else why_not_delay(flow, unit)
    if refusal := why_not_delay(flow, unit):
        return refusal
    if flow.states[unit].started is not None:
        return No.HAS_FAILED
    if approvals.has_approvals_to_come(flow, unit):
        return No.HAS_APPROVALS
    return None if _approval_in_the_way(flow, unit) is None else No.IS_APPROVAL


def why_not_undo_skip(flow: Flow, unit: UnitId) -> No | None:
    if flow.states[unit].steering.preset or (unit == ROOT and _can_come_back(flow.generation)):
        return None
    return No.HAS_NO_SKIP


def _can_come_back(generation: Generation) -> bool:
    """A row that stands for many starts cannot, nor one whose units have run."""
    is_skipped = generation.root.status is Status.SKIPPED
    return is_skipped and generation.stands_for == 1 and generation.started is None


def _approval_in_the_way(flow: Flow, unit: UnitId) -> UnitId | None:
    """An approval that a skip of this unit would get past. A judgment's dependents go with it."""
    if not flow.graph.approvals:
        return None
    for skipped in (unit, *flow.graph.dependents.get(unit, ())):
        approval = approvals.first_not_given(flow, flow.graph.within(skipped))
        if approval is not None:
            return approval
    return None


def may_rerun(generation: Generation) -> bool:
    """Whether it has run, or was killed before it could."""
    if generation.monitor or generation.set_aside or generation.unusable:
        return False
    was_stopped = generation.has_ended and generation.root.steering.stop is not None
    return generation.started is not None or was_stopped


_CHECKS: tuple[tuple[Action, Check], ...] = (
    (Action.KILL, why_not_kill),
    (Action.INTERRUPT, why_not_interrupt),
    (Action.RELEASE, why_not_release),
    (Action.MARK, why_not_mark),
    (Action.SKIP, why_not_skip),
    (Action.UNDO_SKIP, why_not_undo_skip),
    (Action.DELAY, why_not_delay),
    (Action.UNDO_DELAY, why_not_undo_delay),
    (Action.PRIORITY, why_not_prioritize),
)
_FOR_ANY_GENERATION = Action.HOLD | Action.RELEASE | Action.KILL


def unit_actions(flow: Flow, unit: UnitId) -> int:
    """The bits of `Action` that are allowed for a unit, or with `ROOT` for its generation."""
    bits = 0 if flow.states[unit].steering.hold else int(Action.HOLD)
    for action, check in _CHECKS:
        if check(flow, unit) is None:
            bits |= action
    if unit in flow.graph.approvals and flow.is_running(unit):
        bits |= Action.DECIDE
    if why_not_steer(flow, unit):
        bits &= _FOR_ANY_GENERATION if unit == ROOT else 0
    if unit == ROOT:
        bits |= generation_actions(flow.generation)
    return bits


def generation_actions(generation: Generation) -> int:
    """Those that can be told without loading its units."""
    bits = 0
    if may_rerun(generation):
        bits |= Action.RERUN
    if generation.problem:
        bits |= Action.ACK
    if generation.has_ended:
        bits |= Action.RELEASE if generation.root.steering.hold else Action.HOLD
    if _can_come_back(generation):
        bits |= Action.UNDO_SKIP
    return bits


def is_stopped(state: JobnetState) -> bool:
    """Whether `resume` has something to do."""
    return bool(state.paused or state.monitor_ended or state.set_aside)


def jobnet_actions(state: JobnetState, has_own_problem: bool) -> int:
    bits = int(Action.RESUME if is_stopped(state) else Action.PAUSE)
    if state.definition and not state.missing and not state.paused:
        bits |= Action.START
    if has_own_problem:
        bits |= Action.ACK
    return bits
