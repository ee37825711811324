"""What ran within a span of time, across jobnets, and who did what meanwhile.

It goes through the jobnets by name. The bars of generations that have ended are made of plain
columns, and only the few with something to tell are read in full.
"""

from bisect import bisect_left
from datetime import date

from engine.api.past_queries import GetActions, GetOverview
from engine.api.past_views import ActionPage, Bar, Overview, OverviewCursor, Span
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.model.durations import DAY
from engine.model.state import Generation
from engine.model.status import SUCCESSFUL, Status
from engine.queries.explain import status_of
from engine.queries.past import incidents, paging
from engine.queries.snapshot import Snapshot
from engine.store.past import Ending, PastReader

_ENDINGS_AT_ONCE = 500
_MOST_BARS = 2000
_MOST_ACTIONS = 500


def overview(snapshot: Snapshot, reader: PastReader, query: GetOverview) -> Overview:
    cursor = query.cursor or _first_cursor(snapshot, query)
    span = cursor.span
    page = _Page(snapshot, reader, span, with_incidents=query.incidents)
    names = snapshot.chosen(group=query.group)
    for name in names[bisect_left(names, cursor.jobnet) :]:
        if name != cursor.jobnet:
            cursor = OverviewCursor(span, name, span.since, id=0)
        if cursor_within := page.add_jobnet(cursor):
            page.view.cursor = cursor_within
            break
    return page.view


def _first_cursor(snapshot: Snapshot, query: GetOverview) -> OverviewCursor:
    registry = snapshot.registry
    until = paging.past_time(registry, query.until)
    until = snapshot.now if until is None else min(until, snapshot.now)
    since = paging.past_time(registry, query.since)
    if since is None:
        since = until - DAY
    paging.check_order(since, until)
    return OverviewCursor(Span(since, until, registry.timezone_of("")), "", since, id=0)


class _Page:
    def __init__(
        self, snapshot: Snapshot, reader: PastReader, span: Span, with_incidents: bool
    ) -> None:
        self.view = Overview(span=span, bars=[], incidents=[])
        self._snapshot = snapshot
        self._reader = reader
        self._span = span
        self._with_incidents = with_incidents
        self._turn = paging.Turn()
        self._has_begun = False

    def _is_full(self) -> bool:
        return self._has_begun and (self._turn.is_over or len(self.view.bars) >= _MOST_BARS)

    def add_jobnet(self, cursor: OverviewCursor) -> OverviewCursor | None:
        """Add its generations from the cursor on. Returns where to go on, if the page is full."""
        name = cursor.jobnet
        after = (cursor.ended, cursor.id)
        while not self._is_full():
            endings = self._reader.endings(name, after, self._span.until, _ENDINGS_AT_ONCE)
            for ending in endings:
                if self._is_full():
                    return OverviewCursor(self._span, name, *after)
                self._add_ended(name, ending)
                self._has_begun = True
                after = (ending.ended, ending.id)
            if len(endings) < _ENDINGS_AT_ONCE:
                for flow in self._snapshot.registry.queues[name].active.values():
                    self._add_active(flow)
                self._has_begun = True
                return None
        return OverviewCursor(self._span, name, *after)

    def _add_ended(self, name: str, ending: Ending) -> None:
        if ending.started is not None:
            self.view.bars.append(
                Bar(
                    jobnet=name,
                    group=self._snapshot.registry.jobnets[name].group,
                    generation=ending.number or 0,
                    date=date.fromisoformat(ending.date) if ending.date else None,
                    status=Status(ending.status),
                    started=ending.started,
                    ended=ending.ended,
                    took=ending.took,
                    failures=ending.failures,
                    late=bool(ending.is_late),
                    problem=bool(ending.has_problem),
                )
            )
        went_wrong = ending.failures or ending.is_late or ending.work_has_failed
        has_story = went_wrong or ending.status not in SUCCESSFUL
        if self._with_incidents and has_story and ending.number:
            generation = self._reader.generation(ending.id)
            assert generation
            self._add_incidents(generation)

    def _add_active(self, flow: Flow) -> None:
        generation = flow.generation
        is_late = bool(flow.root.punctuality.late)
        if generation.started is not None and generation.started <= self._span.until:
            self.view.bars.append(
                Bar(
                    jobnet=generation.jobnet,
                    group=self._snapshot.registry.jobnets[generation.jobnet].group,
                    generation=generation.number,
                    date=generation.date,
                    status=status_of(flow, ROOT),
                    started=generation.started,
                    failures=generation.failures,
                    late=is_late,
                    problem=generation.problem is not None,
                )
            )
        if self._with_incidents and (generation.failures or is_late):
            self._add_incidents(generation)

    def _add_incidents(self, generation: Generation) -> None:
        snapshot = self._snapshot
        mended = incidents.mended_from_before(snapshot, generation, self._span)
        for concerned in [*mended, generation]:
            if incident := incidents.incident_of(snapshot, concerned, self._span):
                self.view.incidents.append(incident)
        if generation.root.status is Status.SKIPPED and not incidents.was_dropped(generation):
            self.view.skipped += generation.stands_for
        snapshot.registry.drop_ended_flows()


def actions(snapshot: Snapshot, reader: PastReader, query: GetActions) -> ActionPage:
    names = set(snapshot.chosen(group=query.group))
    rows = reader.actions(query.span.since, query.span.until, query.cursor or 0, _MOST_ACTIONS)
    page = ActionPage(actions=[])
    for row_id, jobnet, record in rows:
        if not jobnet or not query.group or jobnet in names:
            page.actions.append(record)
        if len(rows) == _MOST_ACTIONS:
            page.cursor = row_id
    return page
