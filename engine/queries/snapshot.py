"""A copy of the scheduler's state that is only read, and that follows the store.

The engine's loop notes which rows each commit has changed. Before a query, the snapshot reads just
those again. So a query costs what has changed and what it shows, and shares no mutable object with
the loop.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from engine.api import groups
from engine.api.views import EngineView
from engine.core.changes import Changes, UnitKey
from engine.core.flow.flow import Flow
from engine.core.triggers import queueing
from engine.core.triggers.compiled import Compiled
from engine.core.triggers.occupancy import Occupancy, Unreachable
from engine.core.triggers.registry import Registry
from engine.core.triggers.usual import UsualTimes
from engine.core.world import World
from engine.model.state import JobnetState
from engine.model.unit_state import UnitId
from engine.store.reader import Reader

_MOST_GENERATIONS_NOTED = 5000  # if nobody has asked for so long, loading afresh is no dearer


@dataclass
class Outdated:
    """Which rows have changed since the snapshot last read them."""

    everything: bool = False
    engine: bool = False
    problems: bool = False
    jobnets: set[str] = field(default_factory=set)
    touched: set[str] = field(default_factory=set)  # the jobnets whose views may be otherwise
    units: dict[int, set[UnitId]] = field(default_factory=dict)  # by generation id
    reloaded: set[int] = field(default_factory=set)  # generations to load afresh, or to forget

    def note(self, changes: Changes) -> None:
        if changes.renamed or len(self.units) + len(self.reloaded) > _MOST_GENERATIONS_NOTED:
            self.everything = True
        if self.everything:
            return
        self.engine |= changes.engine is not None
        self.problems |= bool(changes.problems)
        self.jobnets.update(changes.jobnets)
        self.touched.update(changes.touched)
        self.reloaded.update(changes.cleared, changes.pruned)
        for generation_id in changes.generations:
            self.units.setdefault(generation_id, set())
        for key in changes.units:
            self.units.setdefault(key.generation, set()).add(key.unit)


@dataclass(frozen=True)
class EngineStatus:
    """What a running engine knows beyond its state."""

    pid: int
    instance: str  # changes whenever revisions begin anew
    revision: int  # counts the commits
    is_transient: bool = False  # it is only that of a `jobnet run`
    stall: str = ""  # why the state cannot be written
    stalled_since: float = 0.0
    seconds_since_tick: float = 0.0
    unreachable: dict[str, Unreachable] = field(default_factory=dict)
    # Where engines share the state.
    name: str = ""
    engines: tuple[EngineView, ...] = ()
    has_database: bool = True  # it has answered the engine's last report
    own_faults: tuple[str, ...] = ()  # those that it cannot store, as a standby stores none


def is_listed(state: JobnetState | None) -> bool:
    """A file that has gone without ever having run leaves nothing to show."""
    return state is not None and (not state.missing or bool(state.numbers or state.error))


class Revisions:
    """Says what has changed since one of the engine's revisions, at a cost for each change."""

    def __init__(self) -> None:
        self.first = 0  # nothing is known of earlier ones
        self.of_names = 0  # when a jobnet last came onto the list, or left it
        self._of_jobnets: dict[str, int] = {}  # the latest comes last

    def note(self, revision: int, jobnets: set[str], has_other_names: bool) -> None:
        self.first = self.first or revision
        if has_other_names:
            self.of_names = revision
        for name in jobnets:
            self._of_jobnets.pop(name, None)
            self._of_jobnets[name] = revision

    def changed_since(self, revision: int) -> Iterator[str]:
        latest_first = reversed(self._of_jobnets)
        return takewhile(lambda name: self._of_jobnets[name] > revision, latest_first)


class Snapshot:
    def __init__(self, reader: Reader, registry: Registry, occupancy: Occupancy) -> None:
        self.reader = reader
        self.registry = registry
        self.occupancy = occupancy
        self.usual = UsualTimes(registry)
        self.engine: EngineStatus | None = None  # None if no engine is serving
        self.revisions = Revisions()

    @classmethod
    def load(cls, reader: Reader, now: float, compiled: Compiled | None = None) -> "Snapshot":
        registry = Registry(reader, World(now), compiled)
        snapshot = cls(reader, registry, Occupancy(registry.world))
        for flow in registry.load_active():
            snapshot._index(flow, flow.touched())
        return snapshot

    @property
    def now(self) -> float:
        return self.registry.world.now

    def chosen(self, jobnet: str = "", group: str = "") -> list[str]:
        """The jobnets that an operator means by a name, a group, both or neither. Sorted."""
        states = self.registry.jobnets
        names = sorted(states)
        if group:
            names = groups.members(group, {name: state.group for name, state in states.items()})
        if jobnet:
            wanted = self.registry.jobnet(jobnet).name
            names = [name for name in names if name == wanted]
        return names

    def catch_up(self, outdated: Outdated, now: float, engine: EngineStatus | None) -> None:
        registry = self.registry
        registry.world.now = now
        self.engine = engine
        self.occupancy.unreachable = engine.unreachable if engine else {}
        if outdated.engine:
            registry.records.engine = self.reader.engine_state()
            registry.world.settings = registry.engine.settings
        if outdated.problems:
            registry.problems.forget_loaded()
        has_other_names = False
        for name in outdated.jobnets:
            if state := self.reader.jobnet_state(name):
                has_other_names |= is_listed(state) != is_listed(registry.jobnets.get(name))
                registry.jobnets[name] = state
        if engine:
            self.revisions.note(engine.revision, outdated.touched, has_other_names)
        for generation_id in sorted(outdated.units.keys() | outdated.reloaded):
            is_reloaded = generation_id in outdated.reloaded
            self._follow(generation_id, None if is_reloaded else outdated.units[generation_id])
        registry.drop_ended_flows()

    def _follow(self, generation_id: int, units: set[UnitId] | None) -> None:
        """Read a generation again: these of its units, or with None all."""
        generation = self.reader.generation(generation_id)
        flow = self.registry.loaded(generation_id)
        if flow:
            self.registry.forget(flow)
            queueing.unindex(self.registry.queues[flow.generation.jobnet], generation_id)
            is_same = generation is not None and generation.definition == flow.generation.definition
            if generation and is_same and units is not None:
                flow.absorb(generation, self.reader.some_units(generation_id, units))
                self._index(flow, sorted(units))
                return
            for unit in flow.states:
                self.occupancy.vacate(UnitKey(generation_id, unit))
        if generation and not generation.has_ended:
            flow = self.registry.flow_of(generation)
            self._index(flow, flow.touched())

    def _index(self, flow: Flow, units: list[UnitId]) -> None:
        queueing.reindex(self.registry, flow)
        self.registry.queues[flow.generation.jobnet].line.clear()  # nothing is admitted here
        for unit in units:
            self.occupancy.vacate(UnitKey(flow.generation.id, unit))
            self.occupancy.follow(flow, unit)
