"""Searches the logs of many runs, from the newest generation back.

The engine reads the logs, so this serves readers who may not open the state folder. Secrets have
been masked before they reached a log. `line_finder` searches within one.
"""

from collections.abc import Iterator

from engine.api.past_queries import SearchLogs
from engine.api.past_views import LogLine, LogLines, LogPosition, SearchCursor
from engine.core.flow.flow import Flow
from engine.model.effects import AttemptKey
from engine.model.state import Generation
from engine.model.target import Target
from engine.model.unit_state import UnitId
from engine.plain_files import opened
from engine.queries.past import paging
from engine.queries.past.line_finder import LineFinder
from engine.queries.snapshot import Snapshot
from engine.store.log_files import LogFiles
from engine.store.past import Filter, PastReader
from engine.store.reader import NEWEST

_MOST_LINES = 200
_GENERATIONS_AT_ONCE = 200


def search(snapshot: Snapshot, reader: PastReader, files: LogFiles, query: SearchLogs) -> LogLines:
    turn = paging.Turn()
    searching = _Search(snapshot, reader, files, query)
    page = searching.page
    for cursor in searching.steps(query.cursor or SearchCursor(NEWEST)):
        if turn.is_over or len(page.lines) >= _MOST_LINES:
            page.cursor = cursor
            break
    return page


class _Search:
    """Its generators fill the page. After each short step they yield where the search stands."""

    def __init__(
        self, snapshot: Snapshot, reader: PastReader, files: LogFiles, query: SearchLogs
    ) -> None:
        registry = snapshot.registry
        name = query.jobnet
        self.page = LogLines(lines=[], unreadable=[])
        self._registry = registry
        self._reader = reader
        self._files = files
        self._finder = LineFinder(query.pattern, query.literal, query.ignore_case)
        self._names = set(snapshot.chosen(name, query.group))
        self._wanted = Filter(name, since=paging.past_time(registry, query.since, name))

    def steps(self, cursor: SearchCursor) -> Iterator[SearchCursor]:
        before: int | None = cursor.before
        while before is not None:
            stretch = self._reader.matching(self._wanted, before, _GENERATIONS_AT_ONCE)
            for generation in stretch.generations:
                key = self._wanted.key_of(generation)
                if generation.id != cursor.generation:
                    cursor = SearchCursor(key + 1, generation.id)
                if self._has_logs(generation):
                    yield from self._in_generation(self._registry.flow_of(generation), cursor)
                    self._registry.drop_ended_flows()
                yield SearchCursor(key)
            before = stretch.before
            if before is not None:
                yield SearchCursor(before)

    def _has_logs(self, generation: Generation) -> bool:
        is_wanted = generation.jobnet in self._names
        return is_wanted and self._files.has_any(generation.id)

    def _in_generation(self, flow: Flow, start: SearchCursor) -> Iterator[SearchCursor]:
        position = start.position
        for unit in range(start.unit, len(flow.graph.units)):
            if unit not in flow.graph.jobs:
                continue
            first = start.attempt if unit == start.unit else 1
            for attempt in range(first, flow.states[unit].attempts.count + 1):
                for reached in self._in_log(flow, unit, attempt, position):
                    yield SearchCursor(start.before, start.generation, unit, attempt, reached)
                position = LogPosition()
                yield SearchCursor(start.before, start.generation, unit, attempt + 1)

    def _in_log(
        self, flow: Flow, unit: UnitId, attempt: int, position: LogPosition
    ) -> Iterator[LogPosition]:
        lines = self.page.lines
        target = _target_of(flow, unit)
        try:
            with opened(self._files.path(AttemptKey(flow.generation.id, unit, attempt))) as log:
                while True:
                    searched = self._finder.search_block(log, position, _MOST_LINES - len(lines))
                    lines += (
                        LogLine(
                            target=target,
                            date=flow.generation.date,
                            attempt=attempt,
                            number=hit.number,
                            offset=hit.offset,
                            text=hit.text,
                        )
                        for hit in searched.hits
                    )
                    if searched.position is None:
                        return
                    position = searched.position
                    yield position
        except FileNotFoundError:  # a job that prints nothing has no file
            return
        except OSError as error:
            self.page.unreadable.append(f"cannot read the log of {target}: {error.strerror}")


def _target_of(flow: Flow, unit: UnitId) -> str:
    """A copy whose value has left its list has no name any more, so it goes by that value."""
    graph = flow.graph
    if unit not in graph.retired:
        return flow.target(unit)
    levels = [graph.units[level] for level in reversed(graph.lineage(unit)[:-1])]
    path = "/".join(next(iter(level.each.values()), level.name) for level in levels)
    return str(Target(flow.generation.jobnet, flow.generation.number, path))
