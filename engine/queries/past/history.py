"""Lists the generations that meet an operator's conditions, a stretch of the history at a time."""

from engine.api.past_queries import SearchHistory
from engine.api.past_views import HistoryPage
from engine.queries.past import paging
from engine.queries.show import summary
from engine.queries.snapshot import Snapshot
from engine.store.past import Filter, PastReader

_MOST_GENERATIONS = 1000


def search(snapshot: Snapshot, reader: PastReader, query: SearchHistory) -> HistoryPage:
    registry = snapshot.registry
    name = query.jobnet
    names = set(snapshot.chosen(name, query.group))
    wanted = Filter(
        jobnet=name,
        since=paging.past_time(registry, query.since, name),
        until=paging.past_time(registry, query.until, name),
        statuses=query.statuses,
        late=query.late,
        set_id=query.set_id,
    )
    paging.check_order(wanted.since, wanted.until)
    stretch = reader.matching(wanted, query.cursor, _MOST_GENERATIONS)
    views = [summary(snapshot, found) for found in stretch.generations if found.jobnet in names]
    if query.statuses:  # the store cannot tell whether one that has not ended is held or queued
        views = [view for view in views if view.status in query.statuses]
    return HistoryPage(generations=views, cursor=stretch.before)
