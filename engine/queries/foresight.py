"""What past durations say about a generation that has not ended. With no history, they say nothing."""

from collections import OrderedDict, defaultdict
from dataclasses import dataclass, field
from statistics import median

from engine.api.views import Timeline
from engine.core import rehearsal
from engine.core.flow import Flow
from engine.core.graph import ROOT
from engine.core.results import deadlines
from engine.core.roster import Roster
from engine.model.errors import Refusal
from engine.model.state import Attempt, UnitState
from engine.model.status import ENDED, SUCCESSFUL
from engine.model.units import FileTest, Job, Judgment
from engine.schedules.clock import brief
from engine.store.reader import Reader

_SAMPLES = 5
_MAX_PLAYED = (
    2000  # units; playing more would hold up the engine, so then only the whole is forecast
)
_KEPT = 64


@dataclass
class Usual:
    """From the last generations that ended, by unit path. The empty path is the whole."""

    takes: dict[str, float] = field(default_factory=dict)
    last: dict[str, UnitState] = field(default_factory=dict)


@dataclass
class Forecast:
    end: float | None = None
    played: rehearsal.Played | None = None
    note: str = ""


class Foresight:
    def __init__(self, roster: Roster, reader: Reader) -> None:
        self._roster, self._reader = roster, reader
        self._usual: OrderedDict[str, tuple[object, Usual]] = OrderedDict()
        self._forecasts: OrderedDict[object, tuple[float, int, Forecast]] = OrderedDict()

    def usual(self, name: str) -> Usual:
        ended = [
            one for one in self._reader.last_started(name, 3 * _SAMPLES) if one.root.status in ENDED
        ][:_SAMPLES]
        basis = [(generation.id, generation.root.revision) for generation in ended]
        if name not in self._usual or self._usual[name][0] != basis:
            usual, samples = Usual(), defaultdict(list)
            for generation in ended:
                graph = self._roster.graph(generation.definition)
                states = {ROOT: generation.root}
                states |= (
                    self._reader.units(generation.id) if len(graph.units) <= _MAX_PLAYED else {}
                )
                for i, state in states.items():
                    # The time that a failure waited for its rerun, or for a mark, is no duration.
                    whole = (
                        not (generation.reruns and i in graph.children) and not state.no_recovery
                    )
                    if state.status in SUCCESSFUL and state.started and state.ended and whole:
                        samples[graph.units[i].path].append(state.ended - state.started)
                        usual.last.setdefault(graph.units[i].path, state)
            usual.takes = {path: median(times) for path, times in samples.items()}
            _keep(self._usual, name, (basis, usual))
        return self._usual[name][1]

    def script(self, flow: Flow) -> rehearsal.Script:
        """Each unit does as it last did."""
        usual, graph = self.usual(flow.generation.jobnet), flow.graph

        def exists(path: str, _: object) -> bool:
            kind = graph.units[graph.index[path]].kind
            assert isinstance(kind, Judgment) and isinstance(kind.test, FileTest)
            return bool(path in usual.last and usual.last[path].verdict) == kind.test.present

        jobs = {unit.path for unit in graph.units if isinstance(unit.kind, Job)}
        codes = {path: state.code or 0 for path, state in usual.last.items() if path in jobs}
        writes = {path: state.writes for path, state in usual.last.items()}
        return rehearsal.Script(exists, codes, dict(usual.takes), writes, lift_holds=True)

    def forecast(self, flow: Flow) -> Forecast:
        generation, now = flow.generation, flow.world.now
        if flow.ended or generation.monitor or flow.root.preset:
            return Forecast()
        key = (generation.jobnet, generation.number, generation.planned)
        made, revision, forecast = self._forecasts.get(key, (0.0, 0, Forecast()))
        # A large jobnet changes all the time, and must not be played again at each change.
        if not 0 <= now - made < (5 if revision == flow.revision else len(flow.states) / 500):
            forecast = self._play(flow)
            _keep(self._forecasts, key, (now, flow.revision, forecast))
        return forecast

    def _play(self, flow: Flow) -> Forecast:
        usual, now = self.usual(flow.generation.jobnet), flow.world.now
        if not usual.takes:
            return Forecast(note="no history yet, so no forecast")
        if len(flow.states) > _MAX_PLAYED:
            start = flow.generation.started or max(now, flow.generation.planned)
            return Forecast(max(now, start + usual.takes[""]) if "" in usual.takes else None)
        try:
            played = rehearsal.play(flow, self.script(flow))
        except Refusal as error:
            return Forecast(note=str(error))
        if played.untimed:
            return Forecast(note=f"{played.untimed[0]} has no history, so no forecast")
        return Forecast(played.flow.root.ended, played)

    def risks(self, flow: Flow) -> list[tuple[int, str]]:
        """The units whose deadlines are still ahead, and will be missed."""
        now, zone, found = flow.world.now, flow.generation.timezone, []
        for i in flow.graph.with_deadline:
            state = flow.states[i]
            if state.at_risk or state.late or state.status in ENDED:
                continue
            forecast = self.forecast(flow)
            future = (
                forecast.played.flow.states[i]
                if forecast.played
                else UnitState(ended=None if i else forecast.end)
            )
            for key, deadline in deadlines(flow, i).items():
                verb, time = (
                    ("start", future.started) if key == "start_deadline" else ("end", future.ended)
                )
                if time is not None and now < deadline < time:
                    expected, limit = brief(time, now, zone), brief(deadline, now, zone)
                    found.append(
                        (
                            i,
                            f"by past durations it will {verb} about {expected}; its {key} is {limit}",
                        )
                    )
        return found

    def timeline(self, flow: Flow, units: tuple[int, ...] | None = None) -> Timeline:
        every = range(len(flow.states))
        shown = set(every if units is None else filter(every.__contains__, units))
        attempts: defaultdict[int, list[Attempt]] = defaultdict(list)
        for first, last in [(0, len(every))] if units is None else zip(shown, shown, strict=True):
            for i, attempt in self._reader.attempts(flow.generation.id, first, last):
                attempts[i].append(attempt)
        forecast = self.forecast(flow)
        final = forecast.played.flow if forecast.played else flow
        return Timeline(
            attempts=dict(attempts),
            running={i: began for i in shown if (began := flow.states[i].attempt_started)},
            forecast={
                i: (state.started, state.ended)
                for i in shown
                if flow.states[i].status not in ENDED
                and (state := final.states[i]).started
                and state.ended
            },
            critical=[i for i in critical_path(final) if i in shown],
            note=forecast.note,
        )


def critical_path(flow: Flow) -> list[int]:
    """Back from the unit that ends last, always through the predecessor that ended last."""
    graph, states = flow.graph, flow.states

    def end_of(i: int) -> tuple[float, int]:
        state = states[i]
        return state.ended or (flow.world.now if state.started else state.turn or 0.0), i

    path: list[int] = []
    i: int | None = ROOT
    while i is not None:
        if i in graph.children and states[i].started:
            i = max(graph.children[i], key=end_of)
            continue
        if states[i].started:
            path.append(i)
        while i != ROOT and not (before := _came_before(flow, i)):
            i = graph.parent[i]
        i = None if i == ROOT else max(before, key=end_of)
    return path[::-1]


def _came_before(flow: Flow, i: int) -> list[int]:
    parent = flow.graph.parent[i]
    if parent not in flow.graph.chains:
        return list(flow.graph.before(i))
    visit = flow.states[i].visit
    if (
        i - 1 > parent
        and flow.graph.parent[i - 1] == parent
        and flow.states[i - 1].visit == visit - 1 > 0
    ):
        return [i - 1]
    return [node for node in flow.graph.children[parent] if 0 < flow.states[node].visit < visit]


def _keep(cache: OrderedDict, key: object, value: object) -> None:  # type: ignore[type-arg]
    cache[key] = value
    cache.move_to_end(key)
    if len(cache) > _KEPT:
        cache.popitem(last=False)
