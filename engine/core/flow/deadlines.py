"""Deadlines, which stop nothing: a unit that passes one is flagged late, and becomes a problem."""

from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.model.problems import ProblemKind, Topic
from engine.model.reasons import Because
from engine.model.status import ENDED_WELL
from engine.model.unit_state import UnitId
from engine.schedules.clock import brief, limit_from
from engine.schedules.unit_days import runs_on

START_DEADLINE = "start_deadline"
DEADLINE = "deadline"


def deadlines(flow: Flow, unit: UnitId) -> dict[str, float]:
    """The instants that a unit must keep in this generation, by their keys."""
    definition = flow.graph.units[unit]
    limits = {START_DEADLINE: definition.start_deadline, DEADLINE: definition.deadline}
    if not any(limits.values()) or _is_exempt(flow, unit):
        return {}
    generation = flow.generation
    return {
        key: limit_from(generation.planned, limit, generation.timezone)
        for key, limit in limits.items()
        if limit
    }


def _is_exempt(flow: Flow, unit: UnitId) -> bool:
    generation = flow.generation
    if generation.backfill:  # its planned time is long past
        return True
    if generation.joining:  # it has no planned time yet
        return True
    if generation.monitor:  # only a scheduled one has deadlines, and only until its first start
        return unit != ROOT or generation.monitor.starts > 0 or not generation.scheduled
    levels = (flow.graph.units[level] for level in flow.graph.lineage(unit))
    return not all(runs_on(level, generation.date, flow.graph.jobnet.timing) for level in levels)


def check_deadlines(flow: Flow, unit: UnitId, time: float) -> None:
    """Flag each deadline that the unit has missed by that time, once."""
    state = flow.states[unit]
    will_not_run = state.steering.preset or flow.root.steering.preset
    if state.status in ENDED_WELL or will_not_run:
        return
    for key, deadline in deadlines(flow, unit).items():
        is_new = key not in state.punctuality.late
        if is_new and time >= deadline and not _started_in_time(flow, unit, key, deadline):
            _flag_late(flow, unit, key, deadline)


def _started_in_time(flow: Flow, unit: UnitId, key: str, deadline: float) -> bool:
    started = flow.states[unit].started
    if key != START_DEADLINE or started is None or flow.generation.monitor:
        return False
    is_only_open = unit == ROOT and flow.records.engine.frozen and not flow.has_attempts()
    return started <= deadline and not is_only_open


def _flag_late(flow: Flow, unit: UnitId, key: str, deadline: float) -> None:
    flow.edit(unit).punctuality.late += (key,)
    if unit != ROOT:
        flow.edit(ROOT).punctuality.late += (flow.target(unit),)
    time = brief(deadline, flow.world.now, flow.generation.timezone)
    if key == START_DEADLINE or flow.generation.monitor:
        reason = Because.NOT_STARTED_BY(time=time)
    else:
        reason = Because.NOT_ENDED_BY(time=time)
    flow.open_problem(ProblemKind.LATE, Topic.DEADLINE, reason, unit, anew=True)
