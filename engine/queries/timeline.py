"""A generation along the time axis: its attempts so far, its forecast, and its critical path."""

from engine.api.views import Timeline
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.model.unit_state import UnitId
from engine.queries.forecast import Forecast
from engine.store.reader import Reader


def timeline(
    reader: Reader, flow: Flow, forecast: Forecast, units: tuple[UnitId, ...] | None
) -> Timeline:
    """Of these units, or of all."""
    every = flow.graph.within(ROOT)
    shown = set(every) if units is None else {unit for unit in units if unit in every}
    view = Timeline(note=forecast.note)
    for some in [every] if units is None else [range(unit, unit + 1) for unit in shown]:
        for unit, attempt in reader.attempts(flow.generation.id, some):
            view.attempts.setdefault(unit, []).append(attempt)
    at_the_end = forecast.played.flow if forecast.played else flow
    for unit in shown:
        if began := flow.states[unit].attempts.started:
            view.running[unit] = began
        future = at_the_end.states[unit]
        if not flow.has_ended(unit) and future.started and future.ended:
            view.forecast[unit] = (future.started, future.ended)
    critical = (_as_it_exists(flow, at_the_end, unit) for unit in critical_path(at_the_end))
    view.critical = [unit for unit in dict.fromkeys(critical) if unit in shown]
    return view


def _as_it_exists(real: Flow, future: Flow, unit: UnitId) -> UnitId:
    """A copy that only the forecast has made is shown as its fan-out."""
    return next(level for level in future.graph.lineage(unit) if level < len(real.graph.units))


def critical_path(flow: Flow) -> list[UnitId]:
    """The units that decide when a generation ends, in order.

    It is found backwards: from the unit that ends last, through the predecessor that ended last.
    """

    def end_of(unit: UnitId) -> tuple[float, UnitId]:
        state = flow.states[unit]
        so_far = flow.world.now if state.started else state.turn or 0.0
        return state.ended or so_far, unit

    path = []
    candidates = [ROOT]
    while candidates:
        unit = max(candidates, key=end_of)
        has_started = flow.states[unit].started is not None
        if has_started and flow.graph.children.get(unit):  # a fan-out may have no copies
            candidates = flow.graph.children[unit]
            continue
        if has_started:
            path.append(unit)
        candidates = _nearest_predecessors(flow, unit)
    return path[::-1]


def _nearest_predecessors(flow: Flow, unit: UnitId) -> list[UnitId]:
    """Its own; or, if it is first in its jobnet, those of the nearest jobnet that has any."""
    for level in flow.graph.lineage(unit):
        if flow.graph.is_node(level):
            predecessors = _nodes_before(flow, level)
        else:
            predecessors = list(flow.graph.before(level))
        if predecessors:
            return predecessors
    return []


def _nodes_before(flow: Flow, node: UnitId) -> list[UnitId]:
    graph = flow.graph
    chain = graph.parent[node]
    move = flow.states[node].visit.move
    # Mostly the order has come from the node above. To search for it would make a long chain slow.
    above = node - 1
    if graph.parent[above] == chain and flow.states[above].visit.move == move - 1 > 0:
        return [above]
    return [other for other in graph.children[chain] if 0 < flow.states[other].visit.move < move]
