"""The state of one generation, with the tallies that make each step cost only what it changes."""

from collections import deque
from enum import IntEnum

from engine.core.graph import ROOT, Graph
from engine.core.scopes import Scopes
from engine.core.world import World
from engine.model.effects import AttemptKey
from engine.model.state import Generation, HoldFlag, UnitState
from engine.model.status import ENDED, ENDED_WELL, RECOVERABLE, SUCCESSFUL, Status
from engine.model.target import Target
from engine.model.units import Job

UNTOUCHED = (
    UnitState()
)  # stands for every unit that nothing has happened to; `edit` never returns it
DEFINITION_HOLD = HoldFlag("held by its definition")


class Bearing(IntEnum):
    """What a unit's state means to the units after it."""

    OPEN = 0
    PASSES = 1
    BLOCKS = 2
    CALLS_RECOVERY = 3  # and blocks


def bearing_of(state: UnitState) -> Bearing:
    if state.status not in ENDED:
        return Bearing.OPEN
    if state.status in ENDED_WELL and not state.overdue:
        return Bearing.PASSES
    return (
        Bearing.CALLS_RECOVERY
        if state.status in RECOVERABLE and not state.no_recovery
        else Bearing.BLOCKS
    )


class Flow:
    def __init__(
        self, world: World, generation: Generation, graph: Graph, stored: dict[int, UnitState]
    ):
        self.world = world
        self.generation = generation
        self.graph = graph
        self.states = [generation.root] + [
            stored.get(i, UNTOUCHED) for i in range(1, len(graph.units))
        ]
        self.revision = max(state.revision for state in self.states)
        self.scopes = Scopes(graph, self.states)
        self.agenda: deque[int] = deque()  # the units to look at again
        self.failures: list[int] = []  # new ones, not yet considered for a notice
        self.just_ended = False
        self.tally()

    @property
    def root(self) -> UnitState:
        return self.states[ROOT]

    @property
    def ended(self) -> bool:
        return self.root.status in ENDED

    def target(self, i: int = ROOT) -> str:
        generation = self.generation  # one that is only a sketch has no number
        return str(
            Target(
                generation.jobnet, generation.number or generation.date, self.graph.units[i].path
            )
        )

    def label(self, i: int) -> str:
        return self.graph.units[i].path or self.target()

    def key(self, i: int) -> AttemptKey:
        return AttemptKey(self.generation.id, i, self.states[i].attempts)

    def needs(self, i: int) -> tuple[int, ...]:
        return self.graph.needs[i] + self.states[i].behind

    def is_spent(self, i: int) -> bool:
        """Whether it is a `once` job that has, or may have, done its work."""
        state, kind = self.states[i], self.graph.units[i].kind
        return (
            isinstance(kind, Job)
            and kind.once
            and bool(state.took_effect or state.process or state.status in SUCCESSFUL)
        )

    def holder(self, i: int) -> int | None:
        """The unit itself, or the nearest jobnet around it, that has the hold flag."""
        while i >= ROOT:
            if self.states[i].hold:
                return i
            i = self.graph.parent[i]
        return None

    def edit(self, i: int) -> UnitState:
        """The only way to a state that may be changed: it has the state stored."""
        state = self.states[i]
        if state is UNTOUCHED:
            state = self.states[i] = UnitState()
        self.revision += 1
        state.revision = self.revision
        changes, generation = self.world.changes, self.generation
        changes.touched.add(generation.jobnet)
        if i == ROOT:
            changes.generations[generation.id] = generation
            self.stir()
        else:
            changes.units[generation.id, i] = state
        return state

    def edit_generation(self) -> Generation:
        self.edit(ROOT)
        return self.generation

    def stir(self) -> None:
        self.world.stirred[self.generation.id] = self

    def renew(self, i: int) -> UnitState:
        """Forget a unit's run. Its attempts stay counted, and what operators have ordered stands."""
        old = self.states[i]
        self.states[i] = UnitState(
            attempts=old.attempts,
            hold=old.hold or (DEFINITION_HOLD if self.graph.units[i].hold else None),
            preset=old.preset,
            not_before=old.not_before if old.started is None else None,
            took_effect=old.took_effect,
            late=old.late,
            at_risk=old.at_risk,
        )
        self.generation.root = self.root
        self.scopes.forget()
        self.set_status(i, Status.WAITING)
        return self.states[i]

    def set_status(self, i: int, status: Status, reason: str = "") -> None:
        state = self.edit(i)
        state.status, state.reason = status, reason
        self.recount(i)

    def wake_at(self, time: float, i: int) -> None:
        self.world.wake_at(time, self.generation.id, i)

    def notify(self, word: str, i: int, reason: str) -> None:
        self.world.notify(word, self.target(i), reason, self.graph.jobnet.notify)

    def tally(self) -> None:
        """Derive all tallies from the states."""
        graph, count = self.graph, len(self.states)
        self._counted = [Bearing.OPEN] * count
        self._trailing: dict[int, list[int]] = {}
        for i, state in enumerate(self.states):
            for ahead in state.behind:
                self._trailing.setdefault(ahead, []).append(i)
        self.open_needs = [len(self.needs(i)) for i in range(count)]
        self.blocking_needs = [0] * count
        self.open_covers = [len(covers) for covers in graph.covers]
        self.failed_covers = [0] * count
        self.open_children = {i: len(children) for i, children in graph.children.items()}
        deferred = self.generation.deferred
        self.frozen = {*deferred.units, *deferred.reopened} if deferred else set()
        for i in range(count):
            self.recount(i)
        self.agenda.clear()

    def recount(self, i: int) -> None:
        """Bring the tallies up to a unit's state, and put whatever that concerns on the agenda."""
        old, new = self._counted[i], bearing_of(self.states[i])
        if old is new or i == ROOT:
            return
        self._counted[i] = new
        graph, agenda = self.graph, self.agenda
        opened = (new is Bearing.OPEN) - (old is Bearing.OPEN)
        blocking = (new >= Bearing.BLOCKS) - (old >= Bearing.BLOCKS)
        for follower in (*graph.followers.get(i, ()), *self._trailing.get(i, ())):
            self.open_needs[follower] += opened
            self.blocking_needs[follower] += blocking
            agenda.append(follower)
        for recovery in graph.recoveries.get(i, ()):
            self.open_covers[recovery] += opened
            self.failed_covers[recovery] += (new is Bearing.CALLS_RECOVERY) - (
                old is Bearing.CALLS_RECOVERY
            )
            agenda.append(recovery)
        if i in graph.member_of:
            agenda.append(graph.member_of[i])
        self.open_children[graph.parent[i]] += opened
        agenda.append(graph.parent[i])
