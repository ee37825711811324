"""Each query's answer."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from engine.api import queries as q
from engine.api import views as v
from engine.api.folders import Folders
from engine.core import orders, rerun, targets, variables
from engine.core.flow import Flow
from engine.core.scheduler import Scheduler
from engine.core.world import World
from engine.model.commands import Operator
from engine.model.errors import Misuse
from engine.model.target import parse_target
from engine.model.variables import UnusableValue
from engine.queries import board, describe, logs, plan, show
from engine.queries.foresight import Foresight
from engine.queries.health import health
from engine.queries.why import why
from engine.schedules.clock import parse_time
from engine.store.database import open_for_reading
from engine.store.reader import Reader

T = TypeVar("T")

_MAX_ROWS = 10_000


@dataclass
class Serving:
    """What a running engine knows beyond its state."""

    instance: str
    revision: int = 1  # counts commits
    changed_at: dict[str, int] = field(default_factory=dict)  # by jobnet
    trouble: dict[str, str] = field(default_factory=dict)  # by the part that has it


class QueryDispatcher:
    def __init__(
        self, scheduler: Scheduler, reader: Reader, folders: Folders, serving: Serving | None
    ) -> None:
        self.scheduler, self.roster, self.reader = scheduler, scheduler.roster, reader
        self.foresight = Foresight(self.roster, reader)
        self._folders, self._serving = folders, serving

    @classmethod
    def from_state(cls, folders: Folders, reader: Reader | None = None) -> "QueryDispatcher":
        reader = reader or Reader(open_for_reading(folders.state))
        return cls(Scheduler(reader, World(time.time()), triggers=False), reader, folders, None)

    def ask(self, query: q.Query[T], operator: Operator = Operator("")) -> T:  # noqa: B008
        answer: T = self._answer(query, operator)
        return answer

    def find(self, target: str, operator: Operator) -> tuple[Flow, int]:
        return targets.find(self.roster, parse_target(target), operator.caller)

    def _answer(self, query: q.Query[Any], operator: Operator) -> Any:
        roster, reader, scheduler = self.roster, self.reader, self.scheduler
        match query:
            case q.GetBoard():
                return self._board(query)
            case q.GetGeneration():
                return self._generation(self.find(query.target, operator)[0], query)
            case q.GetDetail():
                return self._detail(*self.find(query.target, operator))
            case q.GetEdges():
                return describe.edges(self.find(query.target, operator)[0].graph)
            case q.GetTimeline():
                return self.foresight.timeline(self.find(query.target, operator)[0], query.units)
            case q.FindUnits():
                return board.with_unit(roster, query.text)
            case q.GetWhy():
                return why(scheduler, reader, *self.find(query.target, operator))
            case q.GetLog():
                return logs.read(
                    self._folders.state, reader, *self.find(query.target, operator), query
                )
            case q.SearchLog():
                return logs.search(self._folders.state, *self.find(query.target, operator), query)
            case q.GetHistory():
                return self._history(query)
            case q.GetProblems():
                return [show.summary(scheduler, generation) for generation in reader.problems()]
            case q.GetAudit():
                name = roster.entry(query.jobnet).name if query.jobnet else ""
                return [v.AuditRow(*row) for row in reader.audit(name, query.after, query.count)]
            case q.GetPlan():
                if not 0 <= query.count <= _MAX_ROWS:
                    raise Misuse(f"a plan lists at most {_MAX_ROWS:,} starts")
                return plan.plan(roster, query)
            case q.GetMissed():
                return plan.missed(roster)
            case q.PreviewRerun():
                flow, reset, _ = orders.prepare_rerun(roster, query.rerun, operator)
                return [flow.graph.units[i].path for i in rerun.foresee(flow, reset)]
            case q.PreviewBackfill():
                starts, name = orders.backfill_starts(roster, query.backfill), query.backfill.jobnet
                zone = roster.graph(roster.entries[name].definition).jobnet.timing.timezone
                return [plan.row_of(name, start, zone) for start in starts]
            case q.GetHealth():
                return health(
                    scheduler, reader, self._serving is not None, self._trouble(), query.metrics
                )
            case q.GetHostLoad():
                return v.HostLoad(
                    running={host: len(jobs) for host, jobs in scheduler.slots.on_host.items()}
                )
        raise AssertionError(query)

    def _trouble(self) -> list[str]:
        own = list(self._serving.trouble.values()) if self._serving else []
        return [*own, *self.roster.shared.settings_error.splitlines()[:1]]

    def _board(self, query: q.GetBoard) -> v.Board:
        roster, serving = self.roster, self._serving
        since = query.since if serving and query.instance == serving.instance else 0
        names = None
        if not query.glance and (serving is None or since != serving.revision):
            names = sorted(name for name, entry in roster.entries.items() if board.is_listed(entry))
        changed = set(names or ())
        if serving and since:
            changed = {
                name
                for name in changed
                if serving.changed_at.get(name, 0) > since or roster.lanes[name].running
            }
        changed |= {name for name in query.anew if name in roster.entries}
        return v.Board(
            pid=os.getpid() if serving else None,
            folder=str(self._folders.definitions),
            now=roster.world.now,
            timezone=roster.world.settings.timezone,
            transient=serving is not None and not self.scheduler.triggers,
            frozen=roster.shared.frozen,
            trouble=self._trouble(),
            recent=query.recent,
            instance=serving.instance if serving else "",
            revision=serving.revision if serving else 0,
            names=names,
            jobnets=[
                board.jobnet_view(self.scheduler, self.reader, name, query)
                for name in sorted(changed)
            ],
        )

    def _generation(self, flow: Flow, query: q.GetGeneration) -> v.GenerationView:
        states, indexes = flow.states, []
        if query.units:
            every = range(1, len(states))
            changed = (
                [i for i in every if states[i].revision > query.since]
                if flow.revision > query.since
                else []
            )
            indexes = sorted({*changed, *filter(every.__contains__, query.also)})
        usual = self.foresight.usual(flow.generation.jobnet).takes if query.foresight else {}
        view = show.with_units(self.scheduler, flow, indexes, usual)
        if query.foresight:
            view.usual, view.forecast = usual.get(""), self.foresight.forecast(flow).end
        return view

    def _detail(self, flow: Flow, i: int) -> v.Detail:
        usual, state = self.foresight.usual(flow.generation.jobnet).takes, flow.states[i]
        values = {}
        with suppress(UnusableValue):  # which is then the unit's reason
            values = variables.inherited(flow, i) if state.turn is not None else {}
        return v.Detail(
            generation=self._generation(flow, q.GetGeneration("", units=False, foresight=True)),
            unit=show.unit_view(self.scheduler, flow, i, usual.get(flow.graph.units[i].path)),
            facts=describe.facts(flow.graph, i),
            variables=values,
            attempts=[attempt for _, attempt in self.reader.attempts(flow.generation.id, i, i)],
        )

    def _history(self, query: q.GetHistory) -> list[v.GenerationView]:
        roster = self.roster
        name = roster.entry(query.jobnet).name if query.jobnet else ""
        zone = (
            jobnet.timing.timezone
            if (jobnet := roster.in_force(name))
            else roster.world.settings.timezone
        )
        since = parse_time(query.since, roster.world.now, zone, past=True) if query.since else None
        if query.set_id is None:
            found = self.reader.newest(name, min(query.count, _MAX_ROWS), query.before, since)
        else:
            found = [
                one
                for one in reversed(self.reader.in_set(query.set_id))
                if name in ("", one.jobnet)
                and (one.number if name else one.id) < query.before
                and (since is None or (one.root.ended or since) >= since)
            ][: query.count]
        return [show.summary(self.scheduler, generation) for generation in found]
