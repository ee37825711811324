"""The Plan pane: the coming starts, with what operators have arranged, and what freezes delay.

The starts of the cursor's jobnet come first, so that a jobnet which runs each minute cannot bury
them. Those of all jobnets follow, with each frequent jobnet folded into one line.
"""

import time
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace
from rich.cells import cell_len
from rich.text import Text

from console import wording
from console.tui.data.feed import Feed
from console.tui.data.rows import ENGINE, Selection
from console.tui.panes.base import ListPane, Throttle
from console.tui.theme import Theme
from console.tui.widgets.canvas import clamp, paragraphs, styled
from console.tui.widgets.tree import Tree
from engine.api.queries import GetPlan
from engine.api.views import PlanRow
from engine.model.durations import DAY, MINUTE, format_duration
from engine.schedules.clock import local

_ALL_JOBNETS = ""  # as GetPlan names them
_OWN_STARTS = 3
_ALL_STARTS = 50
# In seconds.
_REFRESH = 5.0
_REFRESH_FOR_EACH_JOBNET = 0.003
_ONLY_DAYS_FROM = 10 * DAY

_INDENT = "    "
_START_WIDTH = 20
_ZONE_WIDTH = 5
_WAIT_WIDTH = 6
_MAX_NAME_WIDTH = 24
_MAX_TEXT_WIDTH = 200


class PlanPane(ListPane):
    TITLE = "Plan"

    def __init__(self, feed: Feed, theme: Theme, tree: Tree) -> None:
        super().__init__(feed, theme, tree)
        self._plans: dict[str, list[PlanRow]] = {}  # by jobnet
        self._whole_throttle = Throttle()

    def show(self, selection: Selection | None) -> None:
        before = self.selection.jobnet if self.selection else None
        self.selection = selection
        if selection is None:
            return
        jobnet = selection.jobnet
        outages = self._outages()
        if jobnet.name != ENGINE:
            if self.throttle.is_due((jobnet.name, jobnet.coming, outages), every=_REFRESH):
                self._ask("own plan", jobnet.name, _OWN_STARTS)
        # The whole plan costs the engine time for each jobnet, so a mere move does not ask for it.
        period = max(_REFRESH, _REFRESH_FOR_EACH_JOBNET * len(self.mirror.jobnets))
        if before and before.name == jobnet.name and before.coming != jobnet.coming:
            period = 0
        if self._whole_throttle.is_due(outages, every=period):
            self._ask("whole plan", _ALL_JOBNETS, _ALL_STARTS)

    def _ask(self, topic: str, jobnet: str, count: int) -> None:
        query = GetPlan(jobnet, count=count, fold=jobnet == _ALL_JOBNETS)
        self.feed.ask(topic, query, partial(self._take_plan, jobnet))

    def _outages(self) -> list[str]:
        """A sentence for each thing that keeps all jobnets from starting, now or later."""
        board = self.mirror.board
        if board is None:
            return []
        lines = [
            wording.planned_freeze_line(freeze, board, self.feed.folders)
            for freeze in board.planned_freezes
        ]
        if board.frozen:
            lines.insert(0, wording.freeze_line(board))
        if not board.triggers:
            lines.insert(0, wording.TRIGGERS_OFF)
        return lines

    def _take_plan(self, jobnet: str, starts: list[PlanRow]) -> None:
        self._plans[jobnet] = starts

    def content(self) -> list[Text]:
        outages = "\n".join(self._outages())
        if outages:
            return paragraphs(outages, self.size.width, self.theme.caution) + self._draw_starts()
        return self._draw_starts()

    def _draw_starts(self) -> list[Text]:
        if _ALL_JOBNETS not in self._plans:  # it is on its way
            return []
        all_starts = self._plans[_ALL_JOBNETS]
        if not all_starts:
            return self.placeholder(
                "No start is planned. A [[schedule]] in a jobnet's file plans them."
            )
        jobnet = self.selection.key.jobnet if self.selection else _ALL_JOBNETS
        own_starts = []
        if jobnet != _ALL_JOBNETS and any(start.jobnet != jobnet for start in all_starts):
            own_starts = self._plans.get(jobnet, [])
        longest_name = max(cell_len(start.jobnet) for start in own_starts + all_starts)
        name_width = clamp(longest_name, len("JOBNET"), _MAX_NAME_WIDTH)

        headings = (
            f"{'START':<{_START_WIDTH}}{'IN':<{_WAIT_WIDTH}} {'JOBNET':<{name_width}} FOR DATE"
        )
        lines = [styled(headings, self.theme.dim)]
        if own_starts:
            lines += self._draw_each(own_starts, jobnet, name_width)
            lines.append(styled(self.theme.glyphs("── all jobnets ──"), self.theme.dim))
        lines += self._draw_each(all_starts, jobnet, name_width)
        return lines

    def _draw_each(self, starts: list[PlanRow], jobnet: str, name_width: int) -> Iterator[Text]:
        """What has been arranged for a start must be read whole, so that may take more lines."""
        width = self.size.width
        for start in starts:
            line = self._draw_start(start, jobnet, name_width)
            if not start.change or line.cell_len <= width:
                yield line
                continue
            yield self._draw_start(replace(start, change=""), jobnet, name_width)
            change = paragraphs(start.change, width - len(_INDENT), self.theme.caution)
            yield from (Text(_INDENT) + part for part in change)

    def _draw_start(self, start: PlanRow, selected_jobnet: str, name_width: int) -> Text:
        theme = self.theme
        when = local(start.time, start.timezone)
        zone = f" {when:%Z}"[:_ZONE_WIDTH]
        name_style = theme.key if start.jobnet == selected_jobnet else theme.plain
        facts = [f"{name}={value}" for name, value in start.params.items()]
        if start.moved:
            facts.insert(0, start.moved)
        if start.fold:
            facts.insert(0, wording.fold_remark(start))

        line = Text(f"{when:%a %m-%d %H:%M}")
        line.append(f"{zone:<{_ZONE_WIDTH}}{_time_until(start.time):<{_WAIT_WIDTH}} ", theme.dim)
        line.append(theme.fit(start.jobnet, name_width), name_style)
        line.append(f" {start.date:%m-%d} ", theme.dim)
        if start.change:
            line.append(theme.clip(start.change, _MAX_TEXT_WIDTH) + " ", theme.caution)
        line.append(theme.clip("; ".join(facts), _MAX_TEXT_WIDTH), theme.dim)
        return line


def _time_until(instant: float) -> str:
    """In whole minutes, or in whole days if it is far off."""
    seconds = MINUTE * max(1, round((instant - time.time()) / MINUTE))
    if seconds >= _ONLY_DAYS_FROM:
        return f"{int(seconds // DAY)}d"
    return format_duration(seconds)
