"""Takes each query about the past to the code that answers it."""

from typing import Any, assert_never

from engine.api.folders import Folders
from engine.api.past_queries import (
    GetActions,
    GetAttempt,
    GetChanges,
    GetGrid,
    GetOverview,
    GetRuns,
    PastQuery,
    SearchHistory,
    SearchLogs,
)
from engine.core.commands import targets
from engine.model.commands import Operator
from engine.model.target import parse_target
from engine.queries.past import attempt, editions, grid, history, log_search, overview, runs
from engine.queries.snapshot import Snapshot
from engine.store.log_files import LogFiles
from engine.store.past import PastReader


def answer(
    snapshot: Snapshot, folders: Folders, log_files: LogFiles, query: PastQuery, operator: Operator
) -> Any:
    reader = PastReader(snapshot.reader.connection)
    match query:
        case GetOverview():
            return overview.overview(snapshot, reader, query)
        case GetActions():
            return overview.actions(snapshot, reader, query)
        case GetGrid():
            return grid.grid(snapshot, reader, query)
        case SearchHistory():
            return history.search(snapshot, reader, query)
        case GetRuns():
            return runs.runs(snapshot, reader, query)
        case SearchLogs():
            return log_search.search(snapshot, reader, log_files, query)
        case GetAttempt():
            found = targets.find(snapshot.registry, parse_target(query.target), operator.caller)
            return attempt.record(snapshot, found.flow, found.unit, query.attempt)
        case GetChanges():
            return editions.changes(snapshot, folders.definitions, query)
        case _:
            assert_never(query)
