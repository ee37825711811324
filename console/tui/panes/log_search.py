"""A search through a whole log, however large.

The engine looks at one piece of the log for each query, so that neither it nor the feed is busy for
long. The search goes from its offset to one end, and then from the other end back to that offset.
"""

from collections.abc import Callable

from msgspec.structs import replace

from console.tui.data.feed import Feed
from engine.api.queries import SearchLog
from engine.api.views import LogMatch


class Search:
    """Starts when it is made, and calls `on_end` with the match's offset, or with None."""

    def __init__(self, feed: Feed, query: SearchLog, on_end: Callable[[int | None], None]) -> None:
        self.percent = 0
        self.is_over = False
        self._feed = feed
        self._first_query = query
        self._on_end = on_end
        self._has_wrapped = False
        self._bytes_searched = 0
        self._search_from(query.offset)

    def cancel(self) -> None:
        self.is_over = True

    def _search_from(self, offset: int) -> None:
        self._offset = offset
        query = replace(self._first_query, offset=offset)
        self._feed.ask("search", query, self._take_piece, on_error=lambda _: self._end(None))

    def _take_piece(self, piece: LogMatch) -> None:
        if self.is_over:
            return
        self._bytes_searched += abs(piece.reached - self._offset)
        self.percent = min(99, 100 * self._bytes_searched // max(1, piece.size))

        if self._first_query.backwards:
            is_at_end = piece.reached <= 0
            is_past_start = piece.reached <= self._first_query.offset
            other_end = piece.size
        else:
            is_at_end = piece.reached >= piece.size
            is_past_start = piece.reached >= self._first_query.offset
            other_end = 0

        has_seen_all = self._has_wrapped and (is_at_end or is_past_start)
        if piece.offset is not None or has_seen_all:
            self._end(piece.offset)
        elif is_at_end:
            self._has_wrapped = True
            self._search_from(other_end)
        else:
            self._search_from(piece.reached)

    def _end(self, offset: int | None) -> None:
        if not self.is_over:
            self.is_over = True
            self._on_end(offset)
