"""Holds all root jobnets, and those of their generations that have not ended.

There is at most one `Flow` for a generation. One that has ended is loaded when somebody asks for
it, and a few of those are kept, since consoles ask about the same ones again and again.
"""

from collections import OrderedDict, defaultdict
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import NamedTuple

from engine.core.flow.flow import DEFINITION_HOLD, Flow
from engine.core.flow.graph import ROOT, Graph
from engine.core.flow.readiness import arm
from engine.core.history import History, StoreError
from engine.core.notices import Audience
from engine.core.records import Records
from engine.core.triggers.compiled import Compiled, Compiler
from engine.core.triggers.unsent import Unsent
from engine.core.world import World
from engine.model.codec import digest
from engine.model.errors import Misuse, did_you_mean
from engine.model.jobnet import Jobnet
from engine.model.limits import MAX_AUTOMATIC_SET_ID, MAX_BACKLOG
from engine.model.outline import Outline
from engine.model.problems import About
from engine.model.state import EngineState, Generation, JobnetState, JobSet, Origin
from engine.model.timing import PlannedStart, Timing
from engine.model.unit_state import Steering, UnitState
from engine.schedules.clock import business_date

_ENDED_FLOWS_KEPT = 16


class Ticket(NamedTuple):
    """A queued generation's place in the line. The lowest goes first."""

    priority: int  # negated
    rank: int
    time: float
    generation: int  # its id


@dataclass(slots=True)
class JobnetQueue:
    """The generations of one jobnet that have not ended, by id. `queueing.reindex` sorts them."""

    active: dict[int, Flow] = field(default_factory=dict)  # all of them
    ahead: dict[int, Flow] = field(default_factory=dict)  # their time has not come
    queued: dict[int, Flow] = field(default_factory=dict)  # they wait for `max_running`
    behind_failure: dict[int, Flow] = field(default_factory=dict)
    running: dict[int, Flow] = field(default_factory=dict)  # they count for `max_running`
    monitor: Flow | None = None
    line: list[Ticket] = field(default_factory=list)  # a heap over `queued`, with stale tickets
    last_arrival: float = 0.0
    last_end: float = 0.0

    @property
    def backlog(self) -> int:
        return len(self.queued) + len(self.behind_failure)

    @property
    def room(self) -> int:
        """How many more may be made. Those whose time has not come will queue too."""
        return MAX_BACKLOG - self.backlog - len(self.ahead)


class _Index:
    """Active flows by some number of theirs, such as the id of their work."""

    def __init__(self) -> None:
        self._flows: dict[int, dict[int, Flow]] = {}

    def get(self, key: int) -> list[Flow]:
        return list(self._flows.get(key, {}).values())

    def has(self, key: int) -> bool:
        return key in self._flows

    def add(self, key: int, flow: Flow) -> None:
        if key:
            self._flows.setdefault(key, {})[flow.generation.id] = flow

    def discard(self, key: int, flow: Flow) -> None:
        if flows := self._flows.get(key):
            flows.pop(flow.generation.id, None)
            if not flows:
                del self._flows[key]


class Registry:
    def __init__(self, history: History, world: World, compiled: Compiled | None = None) -> None:
        self.history = history
        self.world = world
        self.records = Records(history, world, history.engine_state())
        self.ledger = self.records.ledger
        self.problems = self.records.problems
        world.settings = self.engine.settings
        self.jobnets = {state.name: state for state in history.jobnet_states()}
        self.timed_pauses = {  # when each ends, by the jobnet's name
            name: state.paused_until for name, state in self.jobnets.items() if state.paused_until
        }
        self.queues: defaultdict[str, JobnetQueue] = defaultdict(JobnetQueue)
        self.flows: dict[int, Flow] = {}  # the active ones
        self.unreadable: dict[int, Exception] = {}  # active generations that cannot be loaded
        self.about_to_monitor: list[Flow] = []  # scheduled starts of a start condition
        self.has_just_thawed = False  # and the starts that the freeze made late are to be skipped
        self.by_work = _Index()
        self.making_up = _Index()  # by work, too: the missed starts and those of backfills
        self.by_set_start = _Index()
        self.compiled = compiled or Compiled()
        self._compiler = Compiler(history, world, self.compiled)
        self.resolved_digests: dict[str, str] = {}  # see `copies`; by the digest as written
        self._ended: OrderedDict[int, Flow] = OrderedDict()

    @property
    def engine(self) -> EngineState:
        return self.records.engine

    @cached_property
    def unsent(self) -> Unsent:
        return Unsent(self.history, self.world)

    # Jobnets and their definitions.

    def jobnet(self, name: str) -> JobnetState:
        """Raises `Misuse` for a name that an operator has mistyped."""
        if name not in self.jobnets:
            raise Misuse(f'there is no jobnet "{name}"{did_you_mean(name, self.jobnets)}')
        return self.jobnets[name]

    def present_name(self, name: str) -> str:
        """A definition that was read before a rename still waits for the jobnet by its old name."""
        return name if name in self.jobnets else self.engine.renamed.get(name, name)

    def edit_jobnet(self, name: str) -> JobnetState:
        if name not in self.jobnets:
            self.jobnets[name] = JobnetState(name)
        self.world.changes.jobnets[name] = self.jobnets[name]
        self.world.changes.touched.add(name)
        return self.jobnets[name]

    def edit_engine(self) -> EngineState:
        return self.records.edit_engine()

    def graph(self, key: str) -> Graph:
        return self._compiler.graph(key)

    def last_good(self, name: str) -> Graph:
        """A jobnet's last good definition, even if its file has gone. It must have had one."""
        return self._compiler.graph_in_force(name, self.jobnets[name].definition)

    def definition(self, name: str) -> Jobnet:
        """The same, but not compiled, for whoever goes through the units of many jobnets."""
        return self._compiler.definition(self.jobnets[name].definition)

    def outline(self, name: str) -> Outline:
        """The same, without its units. Only this is sure to be in memory."""
        return self._compiler.outline(self.jobnets[name])

    def in_force(self, name: str) -> Outline | None:
        """The outline of the last good definition, unless there is none or the file has gone."""
        state = self.jobnets.get(name)
        if state is None or state.missing or not state.definition:
            return None
        return self._compiler.outline(state)

    def planned_by(self, name: str) -> Timing:
        """The schedules by which a jobnet's starts have been accounted for so far."""
        state = self.jobnets[name]
        if state.planned_by in ("", state.definition):
            return self.outline(name).timing
        return self._compiler.definition(state.planned_by).timing

    def timezone_of(self, name: str) -> str:
        """The zone of a time that an operator types: the jobnet's, else that of the settings."""
        jobnet = self.in_force(name)
        return jobnet.timing.timezone if jobnet else self.world.settings.timezone

    def store_definition(self, jobnet: Jobnet) -> str:
        key = digest(jobnet)
        self.world.changes.definitions[key] = jobnet
        return key

    def keep_compiled(self, name: str, key: str, jobnet: Jobnet) -> None:
        """Saves reading back from the store what has just been read from its file."""
        self._compiler.graph_in_force(name, key, jobnet)

    def audience(self, name: str) -> Audience:
        """For a notice about a jobnet as a whole."""
        if name not in self.jobnets or not self.jobnets[name].definition:
            return Audience(name, name)
        outline = self.outline(name)
        about = About(owner=outline.root.owner, runbook=outline.root.runbook)
        return Audience(name, name, outline.notify, about)

    # Generations.

    def load_active(self) -> list[Flow]:
        """Load all that have not ended. One that cannot be loaded does not keep back the others."""
        for generation_id in self.history.active():
            try:
                self.flow(generation_id)
            except StoreError:
                raise
            except Exception as error:
                self.unreadable[generation_id] = error
        return list(self.flows.values())

    def loaded(self, generation_id: int) -> Flow | None:
        return self.flows.get(generation_id) or self._ended.get(generation_id)

    def generation(self, generation_id: int) -> Generation | None:
        """As it is now, without its units. None if it is no longer kept."""
        if flow := self.loaded(generation_id):
            return flow.generation
        return self.history.generation(generation_id)

    def flow(self, generation_id: int) -> Flow | None:
        generation = self.generation(generation_id)
        return self.flow_of(generation) if generation else None

    def flow_of(self, generation: Generation) -> Flow:
        flow = self.loaded(generation.id)
        if flow is None:
            graph = self.graph(generation.definition)
            flow = Flow(self.records, generation, graph, self.history.units(generation.id))
            self.register(flow)
        return flow

    def register(self, flow: Flow) -> None:
        """File a flow as active or as ended, whichever it is now."""
        generation = flow.generation
        if flow.ended:
            self.forget(flow)
            self._ended[generation.id] = flow
            return
        self._ended.pop(generation.id, None)
        self.flows[generation.id] = flow
        self.queues[generation.jobnet].active[generation.id] = flow
        self.by_work.add(generation.work, flow)
        self.by_set_start.add(generation.set.start, flow)
        if generation.missed or generation.backfill:
            self.making_up.add(generation.work, flow)

    def forget(self, flow: Flow) -> None:
        generation = flow.generation
        self._ended.pop(generation.id, None)
        if self.flows.pop(generation.id, None):
            del self.queues[generation.jobnet].active[generation.id]
            self.by_work.discard(generation.work, flow)
            self.making_up.discard(generation.work, flow)
            self.by_set_start.discard(generation.set.start, flow)

    def drop_ended_flows(self) -> None:
        """Only between inputs: within one, a flow that was changed must stay the only one."""
        while len(self._ended) > _ENDED_FLOWS_KEPT:
            self._ended.popitem(last=False)

    def start_now(self, name: str, params: dict[str, str], day: date | None = None) -> PlannedStart:
        """The plan of a start that no schedule made."""
        day = day or business_date(self.world.now, self.outline(name).timing)
        return PlannedStart(self.world.now, day, day, params)

    def sketch(self, name: str, origin: Origin, start: PlannedStart) -> Flow:
        """A generation that does not exist yet, to be shown or tried. Its changes go nowhere."""
        return self._new_flow(self.records.scratch(), name, origin, start)

    def create(
        self, name: str, origin: Origin, start: PlannedStart, job_set: JobSet | None = None
    ) -> Flow:
        """A new generation of the definition in force. It begins a new set, unless one is given."""
        flow = self._new_flow(self.records, name, origin, start)
        generation = flow.generation
        state = self.edit_jobnet(name)
        state.numbers += 1
        generation.number = state.numbers
        generation.id = self.records.take_ids(len(flow.graph.units))
        generation.set = job_set or JobSet(self._next_set_id(), tag=flow.graph.jobnet.tag)
        generation.set.first = generation.set.first or generation.id
        generation.set.start = generation.set.start or generation.id
        for unit in (ROOT, *flow.graph.held):
            flow.edit(unit)
        self.register(flow)
        return flow

    def _new_flow(self, records: Records, name: str, origin: Origin, start: PlannedStart) -> Flow:
        graph = self.last_good(name)
        held = {unit: UnitState(steering=Steering(hold=DEFINITION_HOLD)) for unit in graph.held}
        generation = Generation(
            id=0,
            jobnet=name,
            number=0,
            definition=self.jobnets[name].definition,
            origin=origin,
            created=self.world.now,
            planned=start.time,
            scheduled=origin.is_timed or origin is Origin.BACKFILL,
            date=start.date,
            nominal_date=start.nominal_date,
            timezone=graph.jobnet.timing.timezone,
            params=dict(start.params),
            root=held.get(ROOT) or UnitState(),
        )
        return Flow(records, generation, graph, held)

    def _next_set_id(self) -> int:
        engine = self.edit_engine()
        engine.last_set_id = engine.last_set_id % MAX_AUTOMATIC_SET_ID + 1
        return engine.last_set_id

    def redefine(self, old: Flow, key: str) -> Flow:
        """Give a generation that has not run another definition. Units keep states by path."""
        graph = self.graph(key)
        generation = old.generation
        generation.definition = key
        generation.timezone = graph.jobnet.timing.timezone
        if len(graph.units) > len(old.graph.units):
            generation.entry = self.records.take_ids(len(graph.units))
        kept = {}
        for unit, state in old.states.items():
            path = old.graph.units[unit].path
            if path in graph.by_path:
                kept[graph.by_path[path]] = state
        flow = Flow(self.records, generation, graph, kept)
        flow.revision = old.revision
        self._store_units_anew(flow)
        self.register(flow)
        arm(flow)
        return flow

    def _store_units_anew(self, flow: Flow) -> None:
        """The stored rows are under the ids of another definition."""
        changes = self.world.changes
        changes.cleared.append(flow.generation.id)
        for key in [key for key in changes.units if key.generation == flow.generation.id]:
            del changes.units[key]
        for unit in flow.touched():
            flow.edit(unit)
