"""A unit's variables, in rising precedence."""

from engine.core.flow import Flow
from engine.model.units import Job
from engine.model.variables import SET_PARAMETER, STEP, expand
from engine.schedules.clock import iso


def inherited(flow: Flow, i: int) -> dict[str, str]:
    """Parameters, those of nested jobnets, and then all that beats parameters. Raises `UnusableValue`."""
    params, copies = flow.graph.jobnet.params | flow.generation.params, dict[str, str]()

    def seen_by(unit: int) -> dict[str, str]:
        # No write may change a copy's value, or two copies would do the same work.
        return (
            params
            | flow.generation.passed
            | flow.scopes.entering(unit)
            | flow.states[unit].writes
            | copies
        )

    for unit in reversed([i, *flow.graph.ancestors(i)]):
        copies |= flow.graph.units[unit].each
        if own := flow.graph.units[unit].params:
            outside = flow.world.environ | seen_by(unit) | built_ins(flow, unit)
            params |= {name: expand(value, outside) for name, value in own.items()}
    return seen_by(i)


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
