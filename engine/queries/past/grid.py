"""One jobnet's units by its last generations, to show what has changed from run to run.

Units are matched by their paths, since edits and lists that are read at run time give each
generation units of its own. Only the states of the rows that are asked for are read.
"""

from collections.abc import Iterator
from typing import NamedTuple

from engine.api.past_queries import GetGrid
from engine.api.past_views import Cell, Grid, GridRow
from engine.core.flow.graph import ROOT, Graph
from engine.model.state import Generation
from engine.model.status import ENDED
from engine.model.unit_state import UnitState
from engine.model.units import Unit
from engine.queries.describe import kind_name
from engine.queries.explain import status_of
from engine.queries.show import summary
from engine.queries.snapshot import Snapshot
from engine.store.past import PastReader

_MOST_COLUMNS = 100
_MOST_ROWS = 1000
_MOST_UNITS = 30_000  # in all the different graphs of one grid


class _Column(NamedTuple):
    generation: Generation
    graph: Graph


def grid(snapshot: Snapshot, reader: PastReader, query: GetGrid) -> Grid:
    name = snapshot.registry.jobnet(query.jobnet).name
    count = min(max(query.count, 1), _MOST_COLUMNS)
    recent = reader.started_before(name, query.before, count + 1)
    columns = list(_columns(snapshot, recent[:count]))
    units = _in_tree_order([column.graph for column in columns])
    first_row = max(query.first_row, 0)
    shown = units[first_row : first_row + min(query.rows, _MOST_ROWS)]
    rows = [GridRow(path=unit.path, kind=kind_name(unit.kind), cells=[]) for unit in shown]
    columns.reverse()
    for column in columns:
        _add_cells(snapshot, column, rows)
    return Grid(
        generations=[summary(snapshot, column.generation) for column in columns],
        rows=rows,
        size=len(units),
        more=len(recent) > len(columns),
    )


def _columns(snapshot: Snapshot, generations: list[Generation]) -> Iterator[_Column]:
    graphs: set[Graph] = set()
    for generation in generations:
        graph = snapshot.registry.graph(generation.definition)
        if graph.unlisted:
            graph = snapshot.registry.flow_of(generation).graph
        graphs.add(graph)
        if len(graphs) > 1 and sum(len(known.units) for known in graphs) > _MOST_UNITS:
            return
        yield _Column(generation, graph)


def _in_tree_order(graphs: list[Graph]) -> list[Unit]:
    """All units of these graphs. One that the first lacks comes last among its siblings."""
    children: dict[str, dict[str, Unit]] = {}
    for graph in dict.fromkeys(graphs):
        for unit in graph.inside(ROOT):
            definition = graph.units[unit]
            parent = graph.units[graph.parent[unit]].path
            children.setdefault(parent, {}).setdefault(definition.path, definition)

    def inside(path: str) -> Iterator[Unit]:
        for child in children.get(path, {}).values():
            yield child
            yield from inside(child.path)

    return list(inside(""))


def _add_cells(snapshot: Snapshot, column: _Column, rows: list[GridRow]) -> None:
    by_path = column.graph.by_path
    flow = snapshot.registry.loaded(column.generation.id)
    wanted = {by_path[row.path] for row in rows if row.path in by_path}
    states = flow.states if flow else snapshot.reader.some_units(column.generation.id, wanted)
    for row in rows:
        unit = by_path.get(row.path)
        if unit is None:
            row.cells.append(None)
            continue
        cell = _cell(states.get(unit) or UnitState())
        if flow:
            cell.status = status_of(flow, unit)
        row.cells.append(cell)


def _cell(state: UnitState) -> Cell:
    cell = Cell(
        status=state.status,
        started=state.started,
        attempts=state.attempts.count,
        late=bool(state.punctuality.late),
    )
    if state.status in ENDED and state.started is not None and state.ended is not None:
        cell.took = max(0.0, state.ended - state.started - state.repair.awaited_rerun)
    return cell
