"""Answers `impact`, and tells who has already used the result that a rerun is about to replace."""

from collections.abc import Iterator
from itertools import islice
from typing import assert_never

from engine.api.views import Dependent, Impact, Tie
from engine.core.commands import targets
from engine.core.commands.targets import Found
from engine.core.flow.deadlines import START_DEADLINE, deadlines
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.triggers.registry import Registry
from engine.model.commands import Caller
from engine.model.durations import TimeOfDay
from engine.model.errors import Refusal
from engine.model.problems import ProblemKind
from engine.model.reasons import Because
from engine.model.state import Origin, Reset
from engine.model.status import ENDED, ENDED_WELL, SUCCESSFUL, Status
from engine.model.target import Target, parse_target
from engine.model.unit_state import UnitId
from engine.queries.explain import status_of
from engine.queries.forecast import Forecaster
from engine.queries.impact.counterparts import is_assumed
from engine.queries.impact.timing import Timing
from engine.queries.impact.walk import Step, Walk
from engine.queries.snapshot import Snapshot

_MOST_LISTED = 10_000
_ONLY_FOR_A_DEADLINE = (Tie.INSIDE, Tie.AROUND)
_PASS_A_RESULT = (Tie.WAIT_JOBNET, Tie.INITIATES, Tie.EVENT)


def impact(snapshot: Snapshot, forecaster: Forecaster, text: str, caller: Caller | None) -> Impact:
    flow, unit = _find(snapshot.registry, parse_target(text), caller)
    walk = Walk(snapshot)
    walk.follow(flow, [unit])
    timing = Timing(forecaster, walk)
    is_done = flow.states[unit].status in ENDED_WELL
    answer = Impact(target=_target(flow, unit), is_stuck=_is_stuck(flow, unit))
    listed = (step for step in walk.steps.values() if _is_listed(step))
    for step in islice(listed, _MOST_LISTED):
        view = _view(snapshot, step)
        if limits := _open_deadlines(step):
            key = min(limits, key=limits.__getitem__)
            view.deadline = limits[key]
            view.is_start_deadline = key == START_DEADLINE
            view.expected = timing.expected(step.flow, step.unit, key)
            view.late = limits[key] <= snapshot.now
            will_be_late = view.expected is not None and view.expected > limits[key]
            view.at_risk = not view.late and not is_done and (answer.is_stuck or will_be_late)
        answer.dependents.append(view)
    for step in walk.steps.values():
        answer.dependents += _on_other_hosts(step)
    answer.more = walk.is_incomplete or next(listed, None) is not None
    return answer


def users_of_result(snapshot: Snapshot, flow: Flow, reset: Reset) -> list[str]:
    """What has gone on, in other generations, with the result of the units that run again."""
    walk = Walk(snapshot, is_transitive=False)
    walk.follow(flow, reset.units)
    elsewhere = (step for step in walk.steps.values() if step.flow is not flow)
    return [step.flow.target(step.unit) for step in elsewhere if _has_used(step)]


def _find(registry: Registry, target: Target, caller: Caller | None) -> Found:
    """Of a jobnet that has never run, the coming generation is meant, or else any."""
    try:
        return targets.find(registry, target, caller)
    except Refusal:
        if target.generation is not None or registry.in_force(target.jobnet) is None:
            raise
    name = target.jobnet
    flow = targets.coming(registry, name)
    flow = flow or registry.sketch(name, Origin.HAND, registry.start_now(name, {}))
    return targets.find_in(flow, target)


def _is_stuck(flow: Flow, unit: UnitId) -> bool:
    """Whether it will not end well unless somebody acts."""
    status = status_of(flow, unit)
    if status in ENDED:
        return status not in ENDED_WELL
    troubles = flow.generation.problems.values()
    paths = [problem.unit for problem in troubles if problem.kind is not ProblemKind.LATE]
    within = flow.graph.within(unit)
    return status is Status.HELD or any(flow.graph.by_path.get(path) in within for path in paths)


def _is_listed(step: Step) -> bool:
    return step.tie not in _ONLY_FOR_A_DEADLINE or bool(_open_deadlines(step))


def _open_deadlines(step: Step) -> dict[str, float]:
    flow = step.flow
    limits = deadlines(flow, step.unit)
    state = flow.states[step.unit]
    if not limits or state.status in ENDED_WELL or flow.root.steering.preset:
        return {}
    if state.started is not None:
        limits.pop(START_DEADLINE, None)
    if not is_assumed(flow):
        return limits
    if flow.graph.jobnet.timing.schedules:
        return {}  # No start is planned from which they would count.
    definition = flow.graph.units[step.unit]
    return {
        key: time for key, time in limits.items() if isinstance(getattr(definition, key), TimeOfDay)
    }


def _has_used(step: Step) -> bool:
    if step.tie not in _PASS_A_RESULT:
        return False
    if step.unit == ROOT:
        return step.flow.generation.started is not None
    state = step.flow.states[step.unit]
    return state.status in SUCCESSFUL and not state.steering.overruled


def _target(flow: Flow, unit: UnitId) -> str:
    if is_assumed(flow):
        return str(Target(flow.generation.jobnet, None, flow.graph.units[unit].path))
    return flow.target(unit)


def _view(snapshot: Snapshot, step: Step) -> Dependent:
    generation = step.flow.generation
    via = _target(step.before.flow, step.before.unit) if step.before else ""
    return Dependent(
        target=_target(step.flow, step.unit),
        jobnet=generation.jobnet,
        generation=generation.number,
        group=snapshot.registry.jobnets[generation.jobnet].group,
        date=generation.date,
        timezone=generation.timezone,
        status=None if is_assumed(step.flow) else status_of(step.flow, step.unit),
        tie=step.tie,
        via=via,
        reason=_in_words(step.tie).format(via) if via else "its own deadline",
        depth=step.depth,
        has_used=_has_used(step),
    )


def _on_other_hosts(step: Step) -> Iterator[Dependent]:
    """What follows them is known only to their own engines."""
    generation = step.flow.generation
    if step.unit != ROOT or generation.no_initiates:
        return
    via = _target(step.flow, ROOT)
    is_unsent = generation.remark.has_code(Because.INITIATING)
    for position, initiation in enumerate(step.flow.graph.jobnet.all_initiations):
        if initiation.host and not SUCCESSFUL.isdisjoint(initiation.on):
            yield Dependent(
                target=str(initiation),
                jobnet=str(initiation),
                date=generation.date,
                tie=Tie.INITIATES,
                via=via,
                reason=_in_words(Tie.INITIATES).format(via),
                depth=step.depth + 1,
                has_used=position in generation.initiated and not is_unsent,
            )


def _in_words(tie: Tie) -> str:
    match tie:
        case Tie.AFTER:
            return "after {}"
        case Tie.WAIT_JOBNET:
            return "waits for {}"
        case Tie.INITIATES:
            return "initiated by {}"
        case Tie.EVENT:
            return "takes the event of {}"
        case Tie.BEHIND:
            return "in line behind {}"
        case Tie.INSIDE:
            return "inside {}"
        case Tie.AROUND:
            return "cannot end before {}"
        case _:
            assert_never(tie)
