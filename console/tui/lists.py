"""The Events pane, which is the audit trail, and the Plan pane."""

import time
from collections.abc import Iterator
from functools import partial

from rich.cells import cell_len
from rich.text import Text

from console.tui.canvas import paragraphs
from console.tui.feed import Feed
from console.tui.ink import Ink
from console.tui.pane import ListPane
from console.tui.rows import Selection
from engine.api.queries import GetAudit, GetPlan
from engine.api.views import AuditRow, PlanRow
from engine.model.durations import format_duration
from engine.model.text import printable
from engine.schedules.clock import brief, local

_EVENTS = 500
_OWN_STARTS, _ALL_STARTS = 3, 50


class EventsPane(ListPane):
    TITLE = "Events"

    def __init__(self, feed: Feed, ink: Ink) -> None:
        super().__init__(feed, ink)
        self.timezone = ""
        self._rows: list[AuditRow] = []  # newest first
        self._drawn: tuple[object, list[Text]] = (None, [])

    def show(self, selection: Selection | None) -> None:
        if self.is_due(None, 0.2):
            self.feed.ask(
                "events",
                GetAudit(after=self._rows[0].id if self._rows else 0, count=_EVENTS),
                self._take,
            )

    def _take(self, rows: list[AuditRow]) -> None:
        fresh = [row for row in reversed(rows) if not self._rows or row.id > self._rows[0].id]
        self._rows = (fresh + self._rows)[:_EVENTS]

    def content(self) -> list[Text]:
        if not self._rows:
            return paragraphs(
                "Nobody has done anything yet. Every action is listed here.",
                self.size.width,
                self.ink.dim,
            )
        basis = (self._rows[0].id, self.ink.dark, local(time.time(), self.timezone).date())
        if basis != self._drawn[0]:
            self._drawn = (basis, list(self._draw_rows()))
        return self._drawn[1]

    def _draw_rows(self) -> Iterator[Text]:
        ink, records = self.ink, [row.record for row in self._rows]
        times = [
            f"{brief(one.time, time.time(), self.timezone)}:{int(one.time) % 60:02}"
            for one in records
        ]
        moments, users = max(map(len, times)), min(12, max(cell_len(one.user) for one in records))
        actions = max(len(one.action) for one in records)
        for moment, record in zip(times, records, strict=True):
            yield Text.assemble(
                (f"{moment:>{moments}} {ink.fit(record.user, users)} ", ink.dim),
                (ink.fit(record.action, actions) + " ", ink.accent),
                printable(record.target) + " " * bool(record.target),
                (ink.clip(f'"{record.note}" ', 200) if record.note else "", ink.caution),
                (ink.clip(record.detail, 200), ink.dim),
            )


class PlanPane(ListPane):
    TITLE = "Plan"

    def __init__(self, feed: Feed, ink: Ink) -> None:
        super().__init__(feed, ink)
        self._plans: dict[str, list[PlanRow]] = {}  # the empty name is all jobnets

    def show(self, selection: Selection | None) -> None:
        self.selection, name = selection, selection.key.jobnet if selection else ""
        if name and self.is_due((name, selection and selection.jobnet.coming), 5):
            for one, count in ((name, _OWN_STARTS), ("", _ALL_STARTS)):
                self.feed.ask(
                    f"plan {count}",
                    GetPlan(one, count=count),
                    partial(self._plans.__setitem__, one),
                )

    def content(self) -> list[Text]:
        """The cursor's jobnet first, so that one that runs each minute cannot bury it."""
        ink, name, every = (
            self.ink,
            self.selection.key.jobnet if self.selection else "",
            self._plans.get("", []),
        )
        if not every:
            return paragraphs(
                "No start is planned. A [[schedule]] in a jobnet's file plans them.",
                self.size.width,
                ink.dim,
            )
        own = self._plans.get(name, []) if any(row.jobnet != name for row in every) else []
        names = min(24, max(cell_len(row.jobnet) for row in (*own, *every)))
        head = Text.assemble(
            (f"{'START':<20}{'IN':<7}{'JOBNET':<{max(6, names) + 1}}FOR DATE", ink.dim)
        )
        rule = [Text.assemble((ink.draw("── all jobnets ──"), ink.dim))] * bool(own)
        line = partial(self._line, name=name, names=max(6, names))
        return [head, *map(line, own), *rule, *map(line, every)]

    def _line(self, row: PlanRow, name: str, names: int) -> Text:
        ink, minutes = self.ink, max(1, round((row.time - time.time()) / 60))
        ahead = format_duration(60 * minutes) if minutes < 10 * 1440 else f"{minutes // 1440}d"
        facts = (row.moved, *(f"{key}={value}" for key, value in row.params.items()))
        return Text.assemble(
            f"{local(row.time, row.timezone):%a %m-%d %H:%M}",
            (f"{local(row.time, row.timezone): %Z}"[:5].ljust(5) + f"{ahead:<6} ", ink.dim),
            (ink.fit(row.jobnet, names), ink.key if row.jobnet == name else ink.plain),
            (f" {row.date:%m-%d} ", ink.dim),
            (ink.clip(row.change, 200) + " " * bool(row.change), ink.caution),
            (ink.clip("; ".join(filter(None, facts)), 200), ink.dim),
        )
