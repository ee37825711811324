"""A search through the logs of all jobs, from the newest generation back.

The engine answers in short pages. The search asks for the next only while it is being looked at,
and only until it has more lines than anyone would read.
"""

from functools import partial

from msgspec.structs import replace

from console.tui.data.feed import Feed
from engine.api.past_queries import SearchLogs
from engine.api.past_views import LogLine, LogLines
from engine.model.errors import JobnetError

MAX_LINES = 1000


class FoundLines:
    def __init__(self, feed: Feed, query: SearchLogs) -> None:
        self.query = query
        self.lines: list[LogLine] = []
        self.unreadable = 0  # logs
        self.error = ""
        self._feed = feed
        self._next_query: SearchLogs | None = query
        self._is_wanted = False

    @property
    def is_over(self) -> bool:
        return self._next_query is None

    def go_on(self) -> None:
        self._is_wanted = True
        query = self._next_query
        if query:
            self._feed.ask("all logs", query, partial(self._take_page, query), self._take_error)

    def pause(self) -> None:
        self._is_wanted = False

    def _take_page(self, query: SearchLogs, page: LogLines) -> None:
        if query is not self._next_query:  # it was asked for both before and after a pause
            return
        self.lines += page.lines
        self.unreadable += len(page.unreadable)
        self._next_query = None
        if page.cursor and len(self.lines) < MAX_LINES:
            self._next_query = replace(query, cursor=page.cursor)
        if self._is_wanted:
            self.go_on()

    def _take_error(self, error: JobnetError) -> None:
        self.error = str(error)
        self._next_query = None
