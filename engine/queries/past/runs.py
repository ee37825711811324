"""How long past runs took, and how they ended, for a client to make statistics of.

A jobnet's runs are its outcomes, which outlive `keep`. A unit's run is all its attempts in one
generation: it took as long as the last of them, and each that failed counts as a failure.
"""

from bisect import bisect_left

from engine.api.past_queries import GetRuns
from engine.api.past_views import Runs, RunsCursor, RunsPage
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.model.status import FAILURES, SUCCESSFUL
from engine.model.unit_state import Attempt, UnitId
from engine.queries.past import paging
from engine.queries.snapshot import Snapshot
from engine.store.past import OutcomeColumns, PastReader

_OUTCOMES_AT_ONCE = 2000
_GENERATIONS_AT_ONCE = 200


def runs(snapshot: Snapshot, reader: PastReader, query: GetRuns) -> RunsPage:
    registry = snapshot.registry
    name = query.jobnet
    names = snapshot.chosen(name, query.group)
    cursor = query.cursor or RunsCursor(paging.past_time(registry, query.since, name) or 0.0)
    if not name:
        return _of_jobnets(reader, names, cursor)
    if name not in names:
        return RunsPage()
    return _of_units(snapshot, reader, name, cursor)


def _of_jobnets(reader: PastReader, names: list[str], cursor: RunsCursor) -> RunsPage:
    turn = paging.Turn()
    page = RunsPage(runs=[])
    since = cursor.since
    for name in names[bisect_left(names, cursor.jobnet) :]:
        if name != cursor.jobnet:
            cursor = RunsCursor(since, name, ended=since)
        if page.runs and turn.is_over:
            page.cursor = cursor
            break
        outcomes = reader.outcomes(name, (cursor.ended, cursor.after), _OUTCOMES_AT_ONCE)
        if outcomes.ids:
            page.runs.append(_from_outcomes(name, outcomes))
        if len(outcomes.ids) == _OUTCOMES_AT_ONCE:
            page.cursor = RunsCursor(since, name, outcomes.ended[-1], outcomes.ids[-1])
            break
    return page


def _from_outcomes(name: str, outcomes: OutcomeColumns) -> Runs:
    statuses = enumerate(outcomes.statuses)
    return Runs(
        name=name,
        took=list(outcomes.took),
        unsuccessful=[position for position, status in statuses if status not in SUCCESSFUL],
        failures=sum(outcomes.failures),
    )


def _of_units(snapshot: Snapshot, reader: PastReader, name: str, cursor: RunsCursor) -> RunsPage:
    turn = paging.Turn()
    by_path: dict[str, Runs] = {}
    generations = reader.started_after(name, cursor.after, cursor.since, _GENERATIONS_AT_ONCE)
    next_cursor = None
    for generation in generations:
        flow = snapshot.registry.flow_of(generation)
        for unit, attempts in _attempts_by_unit(reader, flow, cursor.since).items():
            path = flow.graph.units[unit].path
            _add_run(by_path.setdefault(path, Runs(name=path, took=[], unsuccessful=[])), attempts)
        snapshot.registry.drop_ended_flows()
        next_cursor = RunsCursor(cursor.since, after=generation.number)
        if turn.is_over:
            break
    return RunsPage(runs=list(by_path.values()), cursor=next_cursor)


def _attempts_by_unit(reader: PastReader, flow: Flow, since: float) -> dict[UnitId, list[Attempt]]:
    by_unit: dict[UnitId, list[Attempt]] = {}
    for unit, attempt in reader.attempts(flow.generation.id, flow.graph.inside(ROOT)):
        if attempt.ended >= since:
            by_unit.setdefault(unit, []).append(attempt)
    return by_unit


def _add_run(runs_of_unit: Runs, attempts: list[Attempt]) -> None:
    last = attempts[-1]
    if last.status not in SUCCESSFUL:
        runs_of_unit.unsuccessful.append(len(runs_of_unit.took))
    runs_of_unit.took.append(last.ended - last.started)
    runs_of_unit.failures += sum(attempt.status in FAILURES for attempt in attempts)
