"""A search through a whole log. The engine looks at one piece for each question, so nothing waits long."""

from collections.abc import Callable

from msgspec.structs import replace

from console.tui.feed import Feed
from engine.api.queries import SearchLog
from engine.api.views import LogMatch


class Search:
    """From an offset to the end, and then round from the other end."""

    def __init__(self, feed: Feed, query: SearchLog, then: Callable[[int | None], None]) -> None:
        self.percent, self.is_over = 0, False  # setting `is_over` calls it off
        self._feed, self._first, self._then = feed, query, then
        self._has_wrapped, self._searched = False, 0
        self._ask(query.offset)

    def _ask(self, offset: int) -> None:
        self._offset = offset
        self._feed.ask(
            "search", replace(self._first, offset=offset), self._take, lambda _: self._end(None)
        )

    def _take(self, match: LogMatch) -> None:
        backwards, began = self._first.backwards, self._first.offset
        at_end = match.reached <= 0 if backwards else match.reached >= match.size
        is_round = self._has_wrapped and (
            at_end or (match.reached <= began if backwards else match.reached >= began)
        )
        self._searched += abs(match.reached - self._offset)
        self.percent = min(99, 100 * self._searched // max(1, match.size))
        if self.is_over or match.offset is not None or is_round:
            self._end(match.offset)
        else:
            self._has_wrapped |= at_end
            self._ask(match.size * backwards if at_end else match.reached)

    def _end(self, offset: int | None) -> None:
        if not self.is_over:
            self.is_over = True
            self._then(offset)
