"""All jobnets, and those of their generations that have not ended."""

from collections import OrderedDict, defaultdict
from dataclasses import dataclass, field
from datetime import date
from weakref import WeakValueDictionary

from engine.core.flow import DEFINITION_HOLD, Flow
from engine.core.graph import ROOT, Graph
from engine.core.turns import arm
from engine.core.world import History, World
from engine.model.codec import digest
from engine.model.errors import Misuse, did_you_mean
from engine.model.jobnet import Jobnet
from engine.model.limits import MAX_AUTOMATIC_SET_ID
from engine.model.state import EngineState, Generation, JobnetState, JobSet, Origin, UnitState
from engine.model.timing import PlannedStart
from engine.schedules.clock import business_date

_RECENT = 16  # ended generations kept at hand, for the views that keep asking about them


@dataclass(slots=True)
class Lane:
    """The generations of one jobnet that have not ended, by id."""

    active: dict[int, Flow] = field(default_factory=dict)
    ahead: dict[int, Flow] = field(default_factory=dict)  # their time has not come
    queued: dict[int, Flow] = field(default_factory=dict)
    running: dict[int, Flow] = field(default_factory=dict)  # those that count for `max_running`
    monitor: Flow | None = None
    line: list[tuple[int, float, int]] = field(default_factory=list)  # a heap over `queued`
    latest: float = 0.0


class Roster:
    def __init__(self, history: History, world: World) -> None:
        self.history = history
        self.world = world
        self.shared = history.shared()
        world.settings = self.shared.settings
        self.entries = {entry.name: entry for entry in history.entries()}
        self.lanes: defaultdict[str, Lane] = defaultdict(Lane)
        self.flows: dict[int, Flow] = {}
        self._recent: OrderedDict[int, Flow] = OrderedDict()
        self._graphs: WeakValueDictionary[str, Graph] = WeakValueDictionary()
        self._in_force: dict[str, Graph] = {}

    def entry(self, name: str) -> JobnetState:
        if name not in self.entries:
            raise Misuse(f'there is no jobnet "{name}"{did_you_mean(name, self.entries)}')
        return self.entries[name]

    def edit_entry(self, name: str) -> JobnetState:
        entry = self.entries.setdefault(name, JobnetState(name))
        self.world.changes.entries[name] = entry
        self.world.changes.touched.add(name)
        return entry

    def edit_shared(self) -> EngineState:
        self.world.changes.shared = self.shared
        return self.shared

    def graph(self, key: str) -> Graph:
        if (graph := self._graphs.get(key)) is None:
            jobnet = self.world.changes.definitions.get(key) or self.history.definition(key)
            graph = self._graphs[key] = Graph(jobnet)
        return graph

    def store_definition(self, jobnet: Jobnet) -> str:
        key = digest(jobnet)
        self.world.changes.definitions[key] = jobnet
        return key

    def remember(self, name: str, key: str, jobnet: Jobnet) -> None:
        """Saves reading back from the store what has just been read from its file."""
        self._in_force[name] = self._graphs[key] = self._graphs.get(key) or Graph(jobnet)

    def in_force(self, name: str) -> Jobnet | None:
        """The last good definition, unless the file has gone."""
        entry = self.entries.get(name)
        if entry is None or entry.missing or not entry.definition:
            self._in_force.pop(name, None)
            return None
        self._in_force[name] = graph = self.graph(entry.definition)
        return graph.jobnet

    def flow_of(self, generation: Generation) -> Flow:
        """There is one flow for a generation, whether or not it has ended."""
        flow = self.flows.get(generation.id) or self._recent.get(generation.id)
        if flow is None:
            flow = Flow(
                self.world,
                generation,
                self.graph(generation.definition),
                self.history.units(generation.id),
            )
            self.register(flow)
        return flow

    def register(self, flow: Flow) -> None:
        generation = flow.generation
        lane = self.lanes[generation.jobnet]
        if flow.ended:
            self.flows.pop(generation.id, None)
            lane.active.pop(generation.id, None)
            self._recent[generation.id] = flow
            self._recent.move_to_end(generation.id)
            if len(self._recent) > _RECENT:
                self._recent.popitem(last=False)
        else:
            self._recent.pop(generation.id, None)
            self.flows[generation.id] = lane.active[generation.id] = flow

    def forget_ended(self, generation: int) -> None:
        self._recent.pop(generation, None)

    def start_now(self, name: str, params: dict[str, str], day: date | None = None) -> PlannedStart:
        """The plan of a start that no schedule made."""
        day = day or business_date(
            self.world.now, self.graph(self.entries[name].definition).jobnet.timing
        )
        return PlannedStart(self.world.now, day, day, params)

    def sketch(self, name: str, origin: Origin, start: PlannedStart, world: World) -> Flow:
        """A generation without id or number. In a world of its own, it can be shown before it exists."""
        key = self.entries[name].definition
        graph = self.graph(key)
        generation = Generation(
            id=0,
            jobnet=name,
            number=0,
            definition=key,
            origin=origin,
            created=world.now,
            planned=start.time,
            date=start.date,
            nominal_date=start.nominal_date,
            timezone=graph.jobnet.timing.timezone,
            scheduled=origin in (Origin.SCHEDULE, Origin.BACKFILL),
            params=dict(start.params),
        )
        generation.root.hold = DEFINITION_HOLD if ROOT in graph.held else None
        return Flow(
            world, generation, graph, {i: UnitState(hold=DEFINITION_HOLD) for i in graph.held}
        )

    def create(
        self, name: str, origin: Origin, start: PlannedStart, job_set: JobSet | None = None
    ) -> Flow:
        flow = self.sketch(name, origin, start, self.world)
        entry, generation = self.edit_entry(name), flow.generation
        entry.numbers += 1
        generation.number, generation.id = entry.numbers, self.take_ids(len(flow.states))
        generation.set = job_set or JobSet(
            self._next_set_id(), generation.id, flow.graph.jobnet.tag
        )
        for i in (ROOT, *flow.graph.held):
            flow.edit(i)
        self.register(flow)
        arm(flow)
        return flow

    def take_ids(self, count: int) -> int:
        shared = self.edit_shared()
        shared.next_id += count
        return shared.next_id - count

    def _next_set_id(self) -> int:
        shared = self.edit_shared()
        shared.last_set_id = shared.last_set_id % MAX_AUTOMATIC_SET_ID + 1
        return shared.last_set_id

    def redefine(self, old: Flow, key: str) -> Flow:
        """Give a generation another definition. Its units keep their states, by path."""
        graph, generation = self.graph(key), old.generation
        same_places = list(graph.index) == list(old.graph.index)
        if len(graph.units) > len(old.states):
            generation.entry = self.take_ids(len(graph.units))
        kept = {
            graph.index[path]: old.states[i]
            for path, i in old.graph.index.items()
            if path in graph.index
        }
        generation.definition, generation.timezone = key, graph.jobnet.timing.timezone
        flow = Flow(self.world, generation, graph, kept)
        flow.revision = old.revision
        if not same_places:
            changes = self.world.changes
            changes.cleared.append(generation.id)
            changes.units = {
                place: state for place, state in changes.units.items() if place[0] != generation.id
            }
            for i, state in kept.items():
                if state.revision:
                    flow.edit(i)
        flow.edit(ROOT)
        self.register(flow)
        return flow
