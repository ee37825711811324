"""Keeps the bars of the Night pane current: one for each generation that ran within a span.

A day may have tens of thousands, so they are fetched only once, page by page. From then on only the
time since the last answer is asked for, and only when the engine says that something has changed.
"""

import time
from functools import partial

from msgspec.structs import replace

from console.tui.data.feed import Feed
from engine.api.past_queries import GetOverview
from engine.api.past_views import Bar, Overview
from engine.api.views import Board
from engine.model.durations import MINUTE
from engine.model.errors import JobnetError
from engine.schedules.clock import iso

_TOPIC = "night"
# In seconds.
_REFRESH = 1.0
_RETRY = 5.0
_OVERLAP = 5.0  # a generation is stored a moment after it has ended


class Night:
    """The `length` seconds up to `until`. Without `until`, the span moves on with the clock."""

    def __init__(self, feed: Feed, length: float, until: float | None = None) -> None:
        self.length = length
        self.until = until
        self.is_loaded = False
        self.error = ""
        self._feed = feed
        # By jobnet, and by the generation's number; or by its start, if it has been pruned.
        self._bars: dict[str, dict[float, Bar]] = {}
        self._changed: set[str] = set()  # the jobnets whose bars have yet to be taken
        self._known_until = 0.0
        self._forgotten_until = 0.0
        self._known_revision: tuple[str, int] | None = None
        self._next_query = 0.0  # on the monotonic clock
        self._is_asking = False
        self._is_closed = False

    def close(self) -> None:
        self._is_closed = True

    def take_changes(self) -> dict[str, list[Bar]]:
        """The bars, oldest first, of each jobnet whose bars have changed since the last call."""
        if self._is_asking:  # a picture of half the pages would mislead
            return {}
        changed = self._changed
        self._changed = set()
        return {
            jobnet: sorted(self._bars[jobnet].values(), key=lambda bar: bar.started)
            for jobnet in changed
        }

    def refresh(self, board: Board) -> None:
        revision = (board.instance, board.revision)
        is_over = self.is_loaded and self.until is not None
        if self._is_asking or is_over or revision == self._known_revision:
            return
        if time.monotonic() < self._next_query:
            return
        self._known_revision = revision
        span_start = (self.until or board.now) - self.length
        since = max(span_start, self._known_until - _OVERLAP)
        until = iso(self.until, "UTC") if self.until else ""
        self._ask(GetOverview(since=iso(since, "UTC"), until=until))

    def _ask(self, query: GetOverview) -> None:
        self._is_asking = True
        self._feed.ask(_TOPIC, query, partial(self._take_page, query), self._take_error)

    def _take_page(self, query: GetOverview, page: Overview) -> None:
        if self._is_closed:
            return
        for bar in page.bars:
            self._bars.setdefault(bar.jobnet, {})[bar.generation or bar.started] = bar
            self._changed.add(bar.jobnet)
        if page.cursor:
            self._ask(replace(query, cursor=page.cursor))
            return
        self._forget_before(page.span.until - self.length)
        self._known_until = page.span.until
        self._next_query = time.monotonic() + _REFRESH
        self._is_asking = False
        self.is_loaded = True
        self.error = ""

    def _take_error(self, error: JobnetError) -> None:
        self.error = str(error)
        self._known_revision = None
        self._next_query = time.monotonic() + _RETRY
        self._is_asking = False

    def _forget_before(self, instant: float) -> None:
        """It walks all bars, and the axis moves by whole minutes, so it waits for one to pass."""
        if instant < self._forgotten_until + MINUTE:
            return
        self._forgotten_until = instant
        for jobnet, bars in self._bars.items():
            for key in [key for key, bar in bars.items() if bar.ended and bar.ended < instant]:
                del bars[key]
                self._changed.add(jobnet)
