"""One generation in memory: its units' states over its graph, and the only ways to change them.

A rule reads `states` freely, and changes a state only through `edit`, which has it stored. A change
of status puts the units that it concerns on the `agenda`, which `readiness.advance` works through.
What concerns other generations is left in a few lists, which the scheduler collects when it reviews
the flow.
"""

from collections import deque

from msgspec.structs import replace

from engine.core.changes import UnitKey
from engine.core.faults import Blame
from engine.core.flow.graph import ROOT, Graph
from engine.core.flow.growth import graph_with_copies
from engine.core.flow.scopes import Scopes, has_writes
from engine.core.flow.tally import UNTOUCHED, Tally, UnitStates
from engine.core.notices import Audience
from engine.core.records import Records
from engine.core.transitions import Step, check_transition
from engine.model.effects import AttemptKey, Effect
from engine.model.problems import About, Problem, ProblemKind, Topic, problem_key
from engine.model.reasons import NO_REASON, Because, Reason
from engine.model.state import Generation
from engine.model.status import ENDED, Status
from engine.model.target import Target
from engine.model.unit_state import Batch, Context, HoldFlag, UnitId, UnitState

DEFINITION_HOLD = HoldFlag(Because.HELD_BY_DEFINITION())


class Flow:
    def __init__(
        self,
        records: Records,
        generation: Generation,
        graph: Graph,
        stored: dict[UnitId, UnitState],
    ) -> None:
        self.records = records
        self.world = records.world
        self.generation = generation
        self.graph = graph_with_copies(graph, stored)
        self.states = UnitStates(stored)
        self.states[ROOT] = generation.root
        self.revision = max(state.revision for state in self.states.values())
        self.has_priorities = any(_has_priority(state) for state in self.states.values())
        self.last_context: Context | None = None
        self.scopes = Scopes(self.graph, self.states)
        self.agenda: deque[UnitId] = deque()  # the units to look at again
        self.retally()

        # For the scheduler.
        self.ready: list[UnitId] = []  # they have asked for slots
        self.moved_holders: list[UnitId] = []  # they may have left theirs without an exit
        self.new_prerequisites: list[UnitId] = []  # they have begun to wait for another jobnet
        self.failures: list[UnitId] = []  # new ones, which may be the generation's problem
        self.has_left_queue = False  # a unit has, without starting
        self.just_ended = False

    # Reading.

    @property
    def root(self) -> UnitState:
        return self.generation.root

    @property
    def ended(self) -> bool:
        return self.generation.root.status in ENDED

    def has_ended(self, unit: UnitId) -> bool:
        return self.states[unit].status in ENDED

    def has_process(self, unit: UnitId) -> bool:
        return self.states[unit].attempts.process is not None

    def is_running(self, unit: UnitId) -> bool:
        return self.states[unit].status is Status.RUNNING

    def holds_slots(self, unit: UnitId) -> bool:
        if unit in self.graph.other_holders:
            return self.is_running(unit)
        return self.states[unit].attempts.process is not None

    def priority(self, unit: UnitId) -> int:
        """An operator's, of the unit or of the nearest jobnet around it; or else the file's."""
        if self.has_priorities:
            for level in self.graph.lineage(unit):
                if (given := self.states[level].steering.priority) is not None:
                    return given
        return self.graph.priorities.get(unit, 0)

    def has_attempts(self) -> bool:
        """Whether any of its units has ever begun."""
        return any(state.attempts.count for state in self.states.values())

    def touched(self) -> list[UnitId]:
        """The units that something has happened to, in order. All others are simply waiting."""
        return sorted(self.states)

    def running_units(self) -> list[UnitId]:
        """The units that have an attempt under way. Jobnets have none."""
        running = (unit for unit, state in self.states.items() if state.status is Status.RUNNING)
        return sorted(unit for unit in running if not self.graph.is_jobnet(unit))

    def target(self, unit: UnitId = ROOT) -> str:
        generation = self.generation
        which = generation.number or generation.date  # a sketch has no number
        return str(Target(generation.jobnet, which, self.graph.units[unit].path))

    def label(self, unit: UnitId) -> str:
        """How a reason names a unit of its own generation."""
        return self.graph.units[unit].path or self.target()

    def key(self, unit: UnitId) -> AttemptKey:
        """Of the unit's latest attempt."""
        return AttemptKey(self.generation.id, unit, self.states[unit].attempts.count)

    def needs(self, unit: UnitId) -> tuple[UnitId, ...]:
        return self.graph.needs[unit] + self.states[unit].repair.behind

    def holder(self, unit: UnitId) -> UnitId | None:
        """The unit itself, or the nearest jobnet around it, that has a hold."""
        while unit >= ROOT:
            if self.states[unit].steering.hold:
                return unit
            unit = self.graph.parent[unit]
        return None

    def blame(self) -> Blame:
        return Blame(self.generation.jobnet, self.generation.id)

    # Changing.

    def edit(self, unit: UnitId) -> UnitState:
        """The only way to a state that may be changed: it has that state stored."""
        state = self.states[unit]
        if state is UNTOUCHED:
            state = self.states[unit] = UnitState()
        self.revision += 1
        state.revision = self.revision
        changes = self.world.changes
        changes.touched.add(self.generation.jobnet)
        if unit == ROOT:
            changes.generations[self.generation.id] = self.generation
            self.mark_dirty()
        else:
            changes.units[UnitKey(self.generation.id, unit)] = state
        return state

    def edit_generation(self) -> Generation:
        self.edit(ROOT)
        return self.generation

    def mark_dirty(self) -> None:
        """Have the scheduler review this flow before the input is over."""
        self.world.dirty[self.generation.id] = None

    def set_status(
        self, unit: UnitId, step: Step, status: Status, reason: Reason = NO_REASON
    ) -> None:
        check_transition(step, self.states[unit].status, status)
        state = self.edit(unit)
        if state.status is Status.QUEUED and step is not Step.BEGIN:
            self.has_left_queue = True
            self.mark_dirty()
        state.status = status
        state.reason = reason
        if state.writes:  # none reaches another unit before a change of status
            self.scopes.has_writes = True
        self.recount(unit)
        if unit in self.graph.other_holders:
            self.moved_holders.append(unit)
            self.mark_dirty()

    def recount(self, unit: UnitId) -> None:
        """What a unit's state means to others may have changed."""
        self.agenda.extend(self.tally.recount(unit))

    def reset(self, unit: UnitId) -> UnitState:
        """Forget a unit's run. Its attempts stay counted, and operators' decisions stand."""
        old = self.states[unit]
        new = UnitState(status=old.status)
        new.attempts.count = old.attempts.count
        new.steering.hold = old.steering.hold
        if new.steering.hold is None and self.graph.units[unit].hold:
            new.steering.hold = DEFINITION_HOLD
        new.steering.preset = old.steering.preset
        new.steering.may_repeat = old.steering.may_repeat
        new.steering.priority = old.steering.priority
        new.listing = old.listing and replace(old.listing, is_outdated=True)
        if old.started is None:  # after a start it was a retry's delay, and not an operator's
            new.steering.not_before = old.steering.not_before
        new.punctuality.late = old.punctuality.late
        new.punctuality.at_risk = old.punctuality.at_risk
        self.states[unit] = new
        if unit == ROOT:
            self.generation.root = new
        if old.repair.behind:
            self._rebuild_tally()
        self.scopes.forget()
        self.set_status(unit, Step.RESET, Status.WAITING)
        return new

    def add_copies(self, fan_out: UnitId, batch: Batch, names: dict[str, str]) -> None:
        """A fan-out has read its first list. That costs no more than its copies do."""
        if self.graph is self.graph.shared:
            self._take_graph(self.graph.own_copy())
        self.graph.add_copies(fan_out, batch, names)

    def regrow(self, graph: Graph | None = None) -> None:
        """Make the graph anew from the lists: one has been read afresh, or this is its basis."""
        self._take_graph(graph_with_copies(graph or self.graph, self.states))

    def _take_graph(self, graph: Graph) -> None:
        self.graph = graph
        self.scopes = Scopes(graph, self.states)
        self._rebuild_tally()

    def _rebuild_tally(self) -> None:
        self.tally = Tally(self.graph, self.states)

    def retally(self) -> None:
        """Derive anew all that follows from the states, after a rerun has changed many at once."""
        self._rebuild_tally()
        self._note_frozen()
        self.agenda.clear()

    def _note_frozen(self) -> None:
        deferred = self.generation.deferred
        # These wait for a stored rerun, and nothing happens to them until then.
        self.frozen = frozenset([*deferred.units, *deferred.reopened] if deferred else ())

    def wake_at(self, time: float, unit: UnitId) -> None:
        self.world.wake_at(time, self.generation.id, unit)

    def request(self, effect: Effect) -> None:
        """Have something done outside, once all this is committed."""
        self.world.changes.effects.append(effect)

    # Problems and notices.

    def audience(self, unit: UnitId = ROOT, cause: UnitId | None = None) -> Audience:
        """For a notice of a unit. Its `cause`, where that is another, has the owner and the log."""
        cause = unit if cause is None else cause
        has_log = cause in self.graph.jobs and self.states[cause].attempts.count > 0
        about = About(
            date=self.generation.date,
            owner=self.graph.owner(cause),
            runbook=self.graph.runbook(cause),
            log=self.key(cause) if has_log else None,
        )
        return Audience(self.generation.jobnet, self.target(unit), self.graph.jobnet.notify, about)

    def problem(self, topic: Topic, detail: str = "") -> Problem | None:
        return self.generation.problems.get(problem_key(topic, detail))

    def open_problem(
        self,
        kind: ProblemKind,
        topic: Topic,
        reason: Reason,
        unit: UnitId = ROOT,
        *,
        detail: str = "",
        anew: bool = False,
        excused: bool = False,
    ) -> None:
        """Put the generation on the list of problems, and tell the receivers."""
        path = self.graph.units[unit].path
        problem = Problem(kind, topic, reason, self.world.now, detail, path, excused=excused)
        # A failure is told of the generation, since that is what an operator reruns.
        audience = self.audience(ROOT if topic is Topic.FAILURE else unit, cause=unit)
        self.records.problems.enter(self.edit_generation().problems, problem, audience, anew)

    def close_problem(self, topic: Topic, detail: str = "") -> None:
        if self.generation.problems and self.problem(topic, detail):
            del self.edit_generation().problems[problem_key(topic, detail)]

    def absorb(self, generation: Generation, changed: dict[UnitId, UnitState]) -> None:
        """Take over newer rows from the store. This is for a flow that is only read."""
        self.generation = generation
        changed = changed | {ROOT: generation.root}
        has_new_shape = any(
            state.listing != self.states[unit].listing
            or state.repair.behind != self.states[unit].repair.behind
            for unit, state in changed.items()
        )
        self.states.update(changed)
        self.has_priorities |= any(map(_has_priority, changed.values()))
        self.scopes.has_writes |= any(map(has_writes, changed.values()))
        if has_new_shape:
            self.regrow()
        self.revision = max(self.revision, *(state.revision for state in changed.values()))
        self.scopes.forget()
        self._note_frozen()
        for unit in changed:
            self.tally.recount(unit)

    def scratch_copy(self) -> "Flow":
        """A flow on which the rules can be tried, to no effect."""
        states = {unit: state.clone() for unit, state in self.states.items()}
        return Flow(self.records.scratch(), self.generation.clone(), self.graph, states)


def _has_priority(state: UnitState) -> bool:
    return state.steering.priority is not None
