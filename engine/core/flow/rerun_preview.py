"""Says what a rerun will run, by trying it on a copy of the flow."""

from engine.core.flow import chains, rerun
from engine.core.flow.flow import Flow
from engine.core.flow.readiness import advance
from engine.model.state import Reset
from engine.model.status import Status
from engine.model.unit_state import UnitId


def paths_to_run(flow: Flow, reset: Reset) -> list[str]:
    """The units that run if all goes well: no jobnets, and no recovery that nothing calls for."""
    trial = flow.scratch_copy()
    for unit in reset.units:
        if trial.has_process(unit):  # a stored rerun is applied when these have ended
            trial.states[unit].attempts.process = None
    rerun.apply(trial, reset)
    return paths_that_follow(trial, reset)


def paths_that_follow(trial: Flow, reset: Reset) -> list[str]:
    """The same, for a flow that may be changed, and to which the rerun has just been applied."""
    units = set(_units_that_follow(trial, reset))
    return [trial.graph.units[unit].path for unit in trial.graph.in_tree_order(units)]


def _units_that_follow(trial: Flow, reset: Reset) -> list[UnitId]:
    fan_outs = trial.graph.unlisted.intersection(reset.units)
    without_copies = {unit for unit in fan_outs if not trial.graph.children[unit]}
    trial.generation.admitted = True
    advance(trial)

    chains_concerned = trial.graph.chains.intersection([*reset.units, *reset.reopened])
    routes = {chain: _route_ahead(trial, chain) for chain in chains_concerned}
    called_for: dict[UnitId, bool] = {}
    idle: set[UnitId] = set()
    for unit in reset.units:
        is_recovery = trial.graph.units[unit].recovery
        is_unneeded = is_recovery and not _is_called_for(trial, unit, called_for)
        if is_unneeded or _stays_idle(trial, unit, routes):
            idle.update(trial.graph.within(unit))
    active = (unit for unit in reset.units if unit not in idle)
    return [unit for unit in active if _does_work(trial, unit, without_copies)]


def _route_ahead(trial: Flow, chain: UnitId) -> set[UnitId]:
    solo = {node for node in trial.graph.children[chain] if trial.states[node].visit.solo}
    if solo:
        return solo
    first = chains.upcoming(trial, chain)
    return set() if first is None else set(trial.graph.onward(first))


def _stays_idle(trial: Flow, unit: UnitId, routes: dict[UnitId, set[UnitId]]) -> bool:
    graph = trial.graph
    if graph.is_node(unit) and unit not in routes[graph.parent[unit]]:
        return True
    return trial.states[unit].steering.preset is not None


def _is_called_for(trial: Flow, recovery: UnitId, known: dict[UnitId, bool]) -> bool:
    """A unit that only follows another recovery unit fares as that does. Answers go to `known`."""
    followers = []
    while recovery not in known and not trial.graph.covers[recovery]:
        followers.append(recovery)
        recovery = trial.graph.needs[recovery][0]
    answer = known.get(recovery, trial.tally.has_failed_covers(recovery))
    known.update(dict.fromkeys(followers, answer))
    return answer


def _does_work(trial: Flow, unit: UnitId, without_copies: set[UnitId]) -> bool:
    if unit in trial.graph.retired or unit in trial.graph.end_nodes:
        return False
    state = trial.states[unit]
    if state.status in (Status.BLOCKED, Status.BYPASSED):
        return False
    if unit in without_copies:
        return True  # it stands for the copies that it will make
    if trial.graph.is_jobnet(unit):
        return False
    return not trial.has_ended(unit) or state.started is not None
