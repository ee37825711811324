"""Gathers the variables that a unit sees, in rising precedence."""

from engine.core.flow.flow import Flow
from engine.core.flow.folders import with_paths_here
from engine.model.unit_state import UnitId
from engine.model.variables import SET_PARAMETER, STEP, expand
from engine.schedules.clock import iso


def inherited(flow: Flow, unit: UnitId) -> dict[str, str]:
    """Parameters, those of the jobnets around it, and then all that beats parameters.

    Raises `UnusableValue` if a nested jobnet's parameter names a variable that is not set.
    """
    generation = flow.generation
    params = flow.graph.jobnet.params | generation.params | generation.amended
    copy_values: dict[str, str] = {}
    for level in flow.graph.giving_values(unit):
        definition = flow.graph.units[level]
        copy_values |= with_paths_here(flow, definition.each)
        if definition.params:
            seen = params | _above_parameters(flow, level) | copy_values
            outside = flow.world.environ | seen | built_ins(flow, level)
            params |= {name: expand(value, outside) for name, value in definition.params.items()}
    # No write may change a `for_each` value, or two copies would do the same work.
    return params | _above_parameters(flow, unit) | copy_values


def _above_parameters(flow: Flow, unit: UnitId) -> dict[str, str]:
    """What the start condition has passed, unless a rerun has changed it; and then the writes."""
    passed = flow.generation.passed
    if passed and (amended := flow.generation.amended):
        passed = {name: amended.get(name, value) for name, value in passed.items()}
    return with_paths_here(flow, passed | flow.scopes.entering(unit) | flow.states[unit].writes)


def built_ins(flow: Flow, unit: UnitId) -> dict[str, str]:
    """The variables that jobnet itself sets. They beat all others."""
    generation = flow.generation
    state = flow.states[unit]
    attempts = state.attempts
    job = flow.graph.jobs.get(unit)
    scheduled = generation.stands_in_for or generation.planned
    set_parameter = flow.scopes.entering(unit).get(SET_PARAMETER, generation.set.parameter)
    return {
        **flow.world.constants,
        "JOBNET_DATE": generation.date.isoformat(),
        "JOBNET_NOMINAL_DATE": generation.nominal_date.isoformat(),
        "JOBNET_SCHEDULED": iso(scheduled, generation.timezone),
        "JOBNET_NAME": generation.jobnet,
        "JOBNET_GENERATION": str(generation.number),
        "JOBNET_UNIT": flow.graph.units[unit].path,
        "JOBNET_ATTEMPT": str(attempts.count),
        "SCHEDULE_RESTART_COUNT": str(attempts.retries),
        "SCHEDULE_RESTART_LIMIT": str(job.retry.count if job else 0),
        "SCHEDULE_RESTARTING": str(int(attempts.restarting)),
        STEP: attempts.step if attempts.restarting else "0",
        "SCHEDULE_ENTRY": str(_entry(flow, unit)),
        "SCHEDULE_SET_ID": str(generation.set.id),
        "SCHEDULE_SET_TAG": generation.set.tag,
        SET_PARAMETER: state.writes.get(SET_PARAMETER, set_parameter),
    }


def _entry(flow: Flow, unit: UnitId) -> int:
    """A number that no other unit of any generation has."""
    generation = flow.generation
    of_copy = flow.graph.entry_of_copy(unit) if flow.graph.unlisted else None
    return of_copy or (generation.entry or generation.id) + unit


def visible(flow: Flow, unit: UnitId) -> dict[str, str]:
    """All that a unit other than a job sees. A job's executor adds the engine's environment."""
    return flow.world.environ | inherited(flow, unit) | built_ins(flow, unit)
