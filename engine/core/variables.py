"""A unit's variables, in rising precedence."""

from engine.core.flow import Flow
from engine.model.units import Job
from engine.model.variables import SET_PARAMETER, STEP
from engine.schedules.clock import iso


def inherited(flow: Flow, i: int) -> dict[str, str]:
    """Parameters, those of includes, the start condition's, upstream writes, and its own."""
    values = flow.graph.jobnet.params | flow.generation.params
    for unit in reversed([i, *flow.graph.ancestors(i)]):
        values.update(flow.graph.units[unit].params)
    values.update(flow.generation.passed)
    values.update(flow.scopes.entering(i))
    values.update(flow.states[i].writes)
    return values


def built_ins(flow: Flow, i: int) -> dict[str, str]:
    generation, state, unit = flow.generation, flow.states[i], flow.graph.units[i]
    parameter = flow.scopes.entering(i).get(SET_PARAMETER, generation.set.parameter)
    return flow.world.constants | {
        "JOBNET_NAME": generation.jobnet,
        "JOBNET_GENERATION": str(generation.number),
        "JOBNET_UNIT": unit.path,
        "JOBNET_ATTEMPT": str(state.attempts),
        "JOBNET_DATE": generation.date.isoformat(),
        "JOBNET_NOMINAL_DATE": generation.nominal_date.isoformat(),
        "JOBNET_SCHEDULED": iso(generation.planned, generation.timezone),
        "SCHEDULE_RESTART_COUNT": str(state.retries),
        "SCHEDULE_RESTART_LIMIT": str(unit.kind.retry.count if isinstance(unit.kind, Job) else 0),
        "SCHEDULE_RESTARTING": "1" if state.restarting else "0",
        STEP: state.step if state.restarting else "0",
        "SCHEDULE_ENTRY": str((generation.entry or generation.id) + i),
        "SCHEDULE_SET_ID": str(generation.set.id),
        "SCHEDULE_SET_TAG": generation.set.tag,
        SET_PARAMETER: state.writes.get(SET_PARAMETER, parameter),
    }


def visible(flow: Flow, i: int) -> dict[str, str]:
    """All that a unit other than a job sees."""
    return flow.world.environ | inherited(flow, i) | built_ins(flow, i)
