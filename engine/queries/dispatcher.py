"""Takes each query to the code that answers it."""

from contextlib import suppress
from itertools import starmap
from typing import Any, TypeVar, assert_never, cast

from engine.api.folders import Folders
from engine.api.past_queries import PastQuery
from engine.api.queries import (
    AnyQuery,
    EngineQuery,
    FindUnits,
    GetAudit,
    GetBoard,
    GetDetail,
    GetEdges,
    GetGeneration,
    GetGroup,
    GetHealth,
    GetHistory,
    GetHostLoad,
    GetImpact,
    GetLog,
    GetMissed,
    GetPlan,
    GetProblems,
    GetPulse,
    GetTimeline,
    GetUsersOfResult,
    GetWhy,
    ListQuery,
    PlanQuery,
    PreviewBackfill,
    PreviewRerun,
    Query,
    SearchLog,
    SelectTargets,
    TargetQuery,
)
from engine.api.views import AuditRow, Detail, GenerationView, Health, HostLoad, ProblemRow
from engine.core.commands import backfill, rerun, targets
from engine.core.commands.targets import Found
from engine.core.flow import variables
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.rerun_preview import paths_to_run
from engine.core.triggers.usual import Usual
from engine.model.commands import Operator
from engine.model.errors import Refusal
from engine.model.state import Generation
from engine.model.status import Status
from engine.model.target import parse_target
from engine.model.unit_state import UnitId, UnitState
from engine.model.variables import UnusableValue
from engine.queries import board, describe, health, logs, plan, problems, show
from engine.queries.bulk.selection import select
from engine.queries.forecast import Forecaster
from engine.queries.impact.answers import impact, users_of_result
from engine.queries.past import answers as past
from engine.queries.snapshot import Snapshot
from engine.queries.timeline import timeline
from engine.queries.why import why
from engine.store.log_files import LogFiles

T = TypeVar("T")

_LARGEST_PAGE = 10_000
_NOBODY = Operator("")


class QueryDispatcher:
    def __init__(
        self, snapshot: Snapshot, folders: Folders, log_files: LogFiles | None = None
    ) -> None:
        self.snapshot = snapshot
        self.forecaster = Forecaster(snapshot)
        self._registry = snapshot.registry
        self._reader = snapshot.reader
        self._folders = folders
        self._log_files = log_files or LogFiles(folders.state)

    def ask(self, query: Query[T], operator: Operator = _NOBODY) -> T:
        answer: T = self._answer(cast(AnyQuery, query), operator)
        return answer

    def find(self, target: str, operator: Operator = _NOBODY) -> Found:
        return targets.find(self._registry, parse_target(target), operator.caller)

    def _answer(self, query: AnyQuery, operator: Operator) -> Any:
        if isinstance(query, TargetQuery):
            return self._about_target(query, *self.find(query.target, operator))
        if isinstance(query, ListQuery):
            return self._list(query)
        if isinstance(query, PlanQuery):
            return self._look_ahead(query, operator)
        if isinstance(query, PastQuery):
            return past.answer(self.snapshot, self._folders, self._log_files, query, operator)
        return self._about_engine(query)

    def _about_target(self, query: TargetQuery, flow: Flow, unit: UnitId) -> Any:
        match query:
            case GetGeneration():
                return self._generation(flow, query)
            case GetDetail():
                return self._detail(flow, unit)
            case GetEdges():
                return describe.edges(flow.graph)
            case GetTimeline():
                return timeline(self._reader, flow, self.forecaster.forecast(flow), query.units)
            case GetWhy():
                return why(self.snapshot, flow, unit)
            case GetLog():
                return logs.read(self._log_files, self._reader, flow, unit, query)
            case SearchLog():
                return logs.search(self._log_files, flow, unit, query)
            case _:
                assert_never(query)

    def _list(self, query: ListQuery) -> Any:
        match query:
            case GetBoard():
                return board.board(self.snapshot, query, self._folders)
            case FindUnits():
                return board.with_unit(self.snapshot, query.text)
            case GetHistory():
                return [show.summary(self.snapshot, found) for found in self._history(query)]
            case GetProblems():
                return self._problems(query)
            case GetAudit():
                return self._audit(query)
            case GetGroup():
                return self.snapshot.chosen(group=query.group)
            case _:
                assert_never(query)

    def _look_ahead(self, query: PlanQuery, operator: Operator) -> Any:
        registry = self._registry
        match query:
            case GetPlan():
                return plan.plan(self.snapshot, query)
            case GetMissed():
                return plan.missed(registry)
            case PreviewRerun():
                flow, reset, _ = rerun.prepare(registry, query.rerun, operator)
                return paths_to_run(flow, reset)
            case GetUsersOfResult():
                flow, reset, _ = rerun.prepare(registry, query.rerun, operator)
                return users_of_result(self.snapshot, flow, reset)
            case GetImpact():
                return impact(self.snapshot, self.forecaster, query.target, operator.caller)
            case SelectTargets():
                return select(self.snapshot, query, operator)
            case PreviewBackfill():
                name = query.backfill.jobnet
                starts = backfill.starts_to_run(registry, query.backfill)
                timezone = registry.timezone_of(name)
                return [plan.row_of(name, start, timezone) for start in starts]
            case _:
                assert_never(query)

    def _about_engine(self, query: EngineQuery) -> Any:
        match query:
            case GetHealth():
                return self._health(query)
            case GetHostLoad():
                hosts = self.snapshot.occupancy.hosts
                return HostLoad(running={host: len(slots) for host, slots in hosts.items()})
            case GetPulse():
                if self.snapshot.engine is None:
                    raise Refusal("no engine is serving")
                return self.snapshot.engine.seconds_since_tick
            case _:
                assert_never(query)

    def _name(self, jobnet: str) -> str:
        """A name that an operator may leave out, but not mistype."""
        return self._registry.jobnet(jobnet).name if jobnet else ""

    def _generation(self, flow: Flow, query: GetGeneration) -> GenerationView:
        usual = self.snapshot.usual.of(flow.generation.jobnet) if query.foresight else Usual()
        units = _units_asked_for(flow, query) if query.units else []
        if not query.unbegun:
            units = [unit for unit in units if not _is_unbegun(flow.states[unit])]
        view = show.with_units(self.snapshot, flow, units, usual)
        if query.foresight:
            view.usual = usual.takes.get("")
            view.forecast = self.forecaster.forecast(flow).end
        return view

    def _detail(self, flow: Flow, unit: UnitId) -> Detail:
        usual = self.snapshot.usual.of(flow.generation.jobnet)
        values = {}
        if flow.states[unit].turn is not None:
            with suppress(UnusableValue):  # which is then the unit's reason
                values = variables.inherited(flow, unit)
        attempts = self._reader.attempts(flow.generation.id, range(unit, unit + 1))
        return Detail(
            generation=self._generation(flow, GetGeneration("", units=False, foresight=True)),
            unit=show.unit_view(self.snapshot, flow, unit, usual.time_of(flow.graph, unit)),
            owner=flow.graph.owner(unit),
            runbook=flow.graph.runbook(unit),
            facts=describe.facts(flow.graph, unit),
            variables=values,
            attempts=[attempt for _, attempt in attempts],
        )

    def _history(self, query: GetHistory) -> list[Generation]:
        name = self._name(query.jobnet)
        count = min(query.count, _LARGEST_PAGE)
        if query.set_id is None:
            return self._reader.newest(name, count, query.before)

        def is_wanted(member: Generation) -> bool:
            if name and member.jobnet != name:
                return False
            return (member.number if name else member.id) < query.before

        return list(filter(is_wanted, reversed(self._reader.in_set(query.set_id))))[:count]

    def _audit(self, query: GetAudit) -> list[AuditRow]:
        names = [self._name(query.jobnet)]
        if query.group:
            names = self.snapshot.chosen(query.jobnet, query.group)
        rows: list[AuditRow] = []
        for name in names:
            rows += starmap(AuditRow, self._reader.audit(name, query.after, query.count))
        rows.sort(key=lambda row: row.id)
        return rows[-query.count :] if query.count > 0 else rows

    def _problems(self, query: GetProblems) -> list[ProblemRow]:
        rows = []
        if not query.after:
            rows += [ProblemRow(problem=problem) for problem in problems.standalone(self.snapshot)]
        page = self._reader.problem_page(query.after, min(query.count, _LARGEST_PAGE))
        listed = problems.folded(page) if query.fold else map(problems.Listed, page)
        for generation, stands_for in listed:
            view = show.summary(self.snapshot, generation)
            if problem := view.problem:
                rows.append(ProblemRow(problem=problem, generation=view, stands_for=stands_for))
        for row in rows:
            if state := self._registry.jobnets.get(row.problem.jobnet):
                row.group = state.group
        return rows

    def _health(self, query: GetHealth) -> Health:
        faults = health.faults(self.snapshot)
        if not query.metrics:
            return Health(faults=faults, metrics="")
        from engine.queries.metrics import metrics  # its library takes a while to import

        return Health(faults=faults, metrics=metrics(self.snapshot, is_healthy=not faults))


def _is_unbegun(state: UnitState) -> bool:
    return state.status in (Status.WAITING, Status.QUEUED) and not state.attempts.count


def _units_asked_for(flow: Flow, query: GetGeneration) -> list[UnitId]:
    every = flow.graph.inside(ROOT)
    has_new_shape = query.shape not in ("", show.shape_of(flow))
    if query.since < 0 or has_new_shape:
        return list(every)
    wanted = {unit for unit in query.also if unit in every}
    if flow.revision > query.since:
        wanted.update(unit for unit, state in flow.states.items() if state.revision > query.since)
    return flow.graph.in_tree_order(wanted - {ROOT})
