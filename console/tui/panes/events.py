"""The Events pane: the latest entries of the audit trail, for all jobnets, newest first."""

import time
from functools import partial

from rich.cells import cell_len
from rich.text import Text

from console.tui.data.feed import Feed
from console.tui.data.rows import Selection
from console.tui.panes.base import ListPane
from console.tui.theme import Theme
from console.tui.widgets.canvas import styled
from console.tui.widgets.tree import Tree
from engine.api.queries import GetAudit
from engine.api.views import AuditRow
from engine.model.text import printable
from engine.schedules.clock import brief, local

_MAX_ENTRIES = 500
_MAX_USER_WIDTH = 12
_MAX_TEXT_WIDTH = 200
_REFRESH = 0.2  # seconds


class EventsPane(ListPane):
    TITLE = "Events"

    def __init__(self, feed: Feed, theme: Theme, tree: Tree) -> None:
        super().__init__(feed, theme, tree)
        self._entries: list[AuditRow] = []  # newest first
        self._instance = ""  # of the engine that they came from
        self._drawn: list[Text] = []
        self._drawn_from: object = None

    @property
    def _newest_id(self) -> int:
        return self._entries[0].id if self._entries else 0

    def show(self, selection: Selection | None) -> None:
        instance = self.mirror.board.instance if self.mirror.board else ""
        if self.throttle.is_due(instance, every=_REFRESH):
            # Another engine may have a restored state, whose trail is shorter.
            after = self._newest_id if instance == self._instance else 0
            query = GetAudit(after=after, count=_MAX_ENTRIES)
            self.feed.ask("events", query, partial(self._take_entries, instance))

    def _take_entries(self, instance: str, entries: list[AuditRow]) -> None:
        if instance != self._instance:
            self._instance = instance
            self._entries = []
        # Two queries in a row may both bring an entry.
        fresh = [entry for entry in reversed(entries) if entry.id > self._newest_id]
        self._entries = (fresh + self._entries)[:_MAX_ENTRIES]

    def content(self) -> list[Text]:
        if not self._entries:
            return self.placeholder("Nobody has done anything yet. Every action is listed here.")
        timezone = self.mirror.board.timezone if self.mirror.board else ""
        today = local(time.time(), timezone).date()  # the times of other days carry their date
        inputs = (self._instance, self._newest_id, self.theme.dark, today)
        if inputs != self._drawn_from:
            self._drawn = self._draw_entries(timezone)
            self._drawn_from = inputs
        return self._drawn

    def _draw_entries(self, timezone: str) -> list[Text]:
        theme = self.theme
        records = [entry.record for entry in self._entries]
        times = [_to_the_second(record.time, timezone) for record in records]
        time_width = max(map(len, times))
        user_width = min(_MAX_USER_WIDTH, max(cell_len(record.user) for record in records))
        action_width = max(len(record.action) for record in records)

        lines = []
        for when, record in zip(times, records, strict=True):
            line = styled(f"{when:>{time_width}} {theme.fit(record.user, user_width)} ", theme.dim)
            line.append(theme.fit(record.action, action_width) + " ", theme.accent)
            if record.target:
                line.append(printable(record.target) + " ")
            if record.note:
                line.append(theme.clip(f'"{record.note}" ', _MAX_TEXT_WIDTH), theme.caution)
            line.append(theme.clip(record.detail, _MAX_TEXT_WIDTH), theme.dim)
            lines.append(line)
        return lines


def _to_the_second(instant: float, timezone: str) -> str:
    return f"{brief(instant, time.time(), timezone)}:{int(instant) % 60:02}"
