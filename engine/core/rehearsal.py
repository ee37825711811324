"""Plays one generation by the real rules, on a virtual clock, with a script in place of the world.

`jobnet rehearse` and the forecast both come here, so they cannot drift from what would happen. The
generation is played alone, from wherever it stands, in a scheduler of its own.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple, assert_never

from engine.core.changes import Changes
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.readiness import reconsider
from engine.core.history import History
from engine.core.inputs import (
    AttemptFailed,
    CommandGiven,
    EventSent,
    FileProbed,
    FilesListed,
    Input,
    JobExited,
    Resumed,
    Sighted,
    Tick,
)
from engine.core.scheduler import Scheduler
from engine.core.triggers import outages
from engine.core.triggers.compiled import Compiled
from engine.core.triggers.waiters import Waiters
from engine.model.commands import Approve, Operator
from engine.model.effects import (
    AttemptKey,
    Deliver,
    Effect,
    Exit,
    KillJob,
    Launch,
    ListFiles,
    Probe,
    SendInitiation,
    StartMonitor,
    StopMonitor,
)
from engine.model.errors import Refusal
from engine.model.events import Interval, Occurrence, PathSpec, Sighting
from engine.model.ledger import Spent
from engine.model.state import EngineState, Generation, JobnetState, PlannedFreeze
from engine.model.target import Target
from engine.model.unit_state import Attempt, UnitId, UnitState

MAX_STEPS = 1_000_000


@dataclass
class Script:
    """What the world does. The keys are units' paths, and each holds for every attempt.

    A copy that has no entry of its own takes that of its original, as in `load/*`.
    """

    exists: Callable[[str, PathSpec], bool]  # answers a judgment's file test
    codes: dict[str, int] = field(default_factory=dict)
    takes: dict[str, float] = field(default_factory=dict)
    writes: dict[str, dict[str, str]] = field(default_factory=dict)
    never: set[str] = field(default_factory=set)  # events that do not come, approvals not given
    ends: dict[str, float] = field(default_factory=dict)  # instants, which beat `takes`
    lift_holds: bool = False
    keeps_freezes: bool = False  # those that have an end
    list_files: Callable[[str, ListFiles], FilesListed] = lambda path, asked: _no_files(asked)
    why_not_start: Callable[[Launch | StartMonitor], str] = lambda effect: ""


def _no_files(asked: ListFiles) -> FilesListed:
    return FilesListed(asked.key, ())


@dataclass
class Played:
    scheduler: Scheduler
    flow: Flow
    attempts: defaultdict[UnitId, list[Attempt]] = field(default_factory=lambda: defaultdict(list))
    untimed: list[str] = field(default_factory=list)  # units that took no time, for want of one


def play(real: Flow, script: Script, max_steps: int = MAX_STEPS) -> Played:
    """The real flow is not touched. Raises `Refusal` if it takes more than so many inputs."""
    return _Stage(real.scratch_copy(), script).run(max_steps)


class _OneGeneration(History):
    """A state with nothing else in it."""

    def __init__(self, flow: Flow, freezes: list[PlannedFreeze]) -> None:
        self._flow = flow
        self._freezes = tuple(freeze for freeze in freezes if freeze.until is not None)
        self.spent_jobs: dict[tuple[int, str], Spent | None] = {}

    def engine_state(self) -> EngineState:
        next_id = self._flow.generation.id + len(self._flow.graph.units)
        settings = self._flow.world.settings
        return EngineState(next_id, settings=settings, planned_freezes=self._freezes)

    def jobnet_states(self) -> list[JobnetState]:
        return [JobnetState(self._flow.generation.jobnet, self._flow.generation.definition)]

    def active(self) -> list[int]:
        return [self._flow.generation.id]

    def generation(self, generation_id: int) -> Generation | None:
        return self._flow.generation if generation_id == self._flow.generation.id else None

    def numbered(self, jobnet: str, number: int) -> Generation | None:
        return self._flow.generation

    def units(self, generation_id: int) -> dict[UnitId, UnitState]:
        return self._flow.states

    def spent(self, work_id: int, unit: str) -> Spent | None:
        return self.spent_jobs.get((work_id, unit))


class _ScriptedWaiters(Waiters):
    """The other jobnets are not there, so the script answers a `wait_jobnet` like any event."""

    def add(self, flow: Flow, unit: UnitId) -> None:
        flow.request(StartMonitor(flow.key(unit), flow.graph.event_jobs[unit], {}, 0.0, None))


class _Cue(NamedTuple):
    time: float
    serial: int
    input: Input


class _Stage:
    def __init__(self, flow: Flow, script: Script) -> None:
        _make_ready(flow, script)
        self._script = script
        self._world = flow.world
        freezes = outages.freezes(flow.records.engine, flow.world.now)
        self._history = _OneGeneration(flow, freezes if script.keeps_freezes else [])
        compiled = Compiled()
        compiled.graphs[flow.generation.definition] = flow.graph.shared
        self._scheduler = Scheduler(self._history, flow.world, triggers=False, compiled=compiled)
        self._scheduler.estate.waiters = _ScriptedWaiters(self._scheduler.registry)
        self._scheduler.estate.stalls.is_on = False
        self._flow = self._scheduler.registry.flows[flow.generation.id]
        self._played = Played(self._scheduler, self._flow)
        self._cues: list[_Cue] = []
        self._serials = count()
        self._launched: dict[str, AttemptKey] = {}  # by token
        self._asked: set[AttemptKey] = set()

    def run(self, max_steps: int) -> Played:
        reconsider(self._flow, ROOT)  # its holds may have been lifted
        self._decide(self._flow.running_units())
        cue: _Cue | None = _Cue(self._world.now, 0, Resumed())
        for _ in range(max_steps):
            if cue is None:
                return self._played
            if self._is_still_wanted(cue.input):
                self._answer(self._scheduler.handle(cue.input, cue.time).changes)
            cue = None if self._flow.ended else self._next_cue()
        raise Refusal(f"the rehearsal has not ended after the limit of {max_steps:,} steps")

    def _next_cue(self) -> _Cue | None:
        timer = self._scheduler.next_time()
        if self._cues and (timer is None or self._cues[0].time <= timer):
            return heapq.heappop(self._cues)
        return None if timer is None else _Cue(max(self._world.now, timer), 0, Tick())

    def _is_still_wanted(self, input: Input) -> bool:
        """An approval may have timed out before the script gives it."""
        if not isinstance(input, CommandGiven) or not isinstance(input.command, Approve):
            return True
        return self._flow.is_running(self._flow.graph.by_path[input.note])

    def _cue(self, time: float, input: Input) -> None:
        heapq.heappush(self._cues, _Cue(max(time, self._world.now), next(self._serials), input))

    def _path(self, unit: UnitId) -> str:
        return self._flow.graph.units[unit].path

    def _entry(self, table: Container[str], unit: UnitId) -> str:
        """The key under which one of the script's tables may have a unit."""
        path = self._path(unit)
        return path if path in table else self._flow.graph.path_as_defined(unit)

    def _never_comes(self, unit: UnitId) -> bool:
        return self._entry(self._script.never, unit) in self._script.never

    def _writes(self, unit: UnitId) -> dict[str, str]:
        return self._script.writes.get(self._entry(self._script.writes, unit), {})

    def _end_of(self, unit: UnitId) -> float:
        """When the script has a unit's attempt end. One that is overdue ends now."""
        if self._path(unit) in self._script.ends:
            return max(self._script.ends[self._path(unit)], self._world.now)
        path = self._entry(self._script.takes, unit)
        event_job = self._flow.graph.event_jobs.get(unit)
        if path in self._script.takes:
            takes = self._script.takes[path]
        elif event_job and isinstance(event_job.source, Interval):
            takes = event_job.source.seconds
        else:
            takes = 0.0
            self._played.untimed.append(self._path(unit))
        began = self._flow.states[unit].attempts.started or self._world.now
        return max(began + takes, self._world.now)

    def _answer(self, changes: Changes) -> None:
        self._history.spent_jobs |= changes.spent
        for ended in changes.attempts:
            self._played.attempts[ended.unit].append(ended.attempt)
        for effect in changes.effects:
            self._perform(effect)
        self._decide(key.unit for key in changes.units)

    def _decide(self, units: Iterable[UnitId]) -> None:
        """Have each of these approved in its time, if it is an approval that waits."""
        for unit in sorted(unit for unit in units if unit in self._flow.graph.approvals):
            is_new = self._flow.is_running(unit) and self._flow.key(unit) not in self._asked
            if is_new and not self._never_comes(unit):
                self._asked.add(self._flow.key(unit))
                self._cue(self._end_of(unit), self._approval(unit))

    def _approval(self, unit: UnitId) -> CommandGiven:
        """From someone who may give it. The note says which unit it is for."""
        deciders = self._flow.graph.approvals[unit].by
        groups = frozenset(name.removeprefix("@") for name in deciders)
        operator = Operator(deciders[0] if deciders else "the rehearsal", groups)
        path = self._path(unit)
        target = Target(self._flow.generation.jobnet, 1, path)  # every number finds this generation
        return CommandGiven(Approve(target=str(target)), operator, note=path)

    def _perform(self, effect: Effect) -> None:
        now = self._world.now
        match effect:
            case Launch():
                self._launched[effect.process.token] = effect.key
                exit = self._exit_of(effect)
                self._cue(now if effect.killed else exit.ended, JobExited(effect.key, exit))
            case KillJob():
                self._cue(now, JobExited(self._launched[effect.token], Exit(now, killed=True)))
            case StartMonitor():
                self._occur(effect)
            case Probe():
                exists = self._script.exists(self._path(effect.key.unit), effect.place)
                self._cue(now, FileProbed(effect.key, exists))
            case ListFiles():
                self._cue(now, self._script.list_files(self._path(effect.key.unit), effect))
            case Deliver():
                self._cue(now, EventSent(effect.key))
            case SendInitiation():
                pass  # a rehearsal reaches no other engine
            case StopMonitor():
                pass  # its sighting will be stale
            case _:
                assert_never(effect)

    def _exit_of(self, launch: Launch) -> Exit:
        if error := launch.error or self._script.why_not_start(launch):
            return Exit(self._world.now, error=error, never_ran=True)
        end = self._end_of(launch.key.unit)
        if launch.expires is not None and launch.expires < end:
            return Exit(launch.expires, timed_out=True)
        unit = launch.key.unit
        script = self._script
        code = script.codes.get(self._entry(script.codes, unit), 0)
        took = script.takes.get(self._entry(script.takes, unit))
        return Exit(end, code, writes=self._writes(unit), took=took)

    def _occur(self, monitor: StartMonitor) -> None:
        key = monitor.key
        if not isinstance(key, AttemptKey):
            return
        if cause := self._script.why_not_start(monitor):
            self._cue(self._world.now, AttemptFailed(key, cause))
            return
        if self._never_comes(key.unit):
            return
        written = self._writes(key.unit)
        information = {what: written.get(name, "") for name, what in monitor.job.passes.items()}
        end = self._end_of(key.unit)
        self._cue(end, Sighted(key, Sighting(None, (Occurrence(end, information),))))


def _make_ready(flow: Flow, script: Script) -> None:
    """Let the copy start at its time, with nothing to keep it that lies outside itself."""
    generation = flow.generation
    world = flow.world
    world.blind = []
    if not generation.due:
        world.now = max(world.now, flow.root.steering.not_before or generation.planned)
    generation.due = True
    generation.started = generation.started or world.now
    generation.no_initiates = True
    generation.joining = generation.behind_failure = False
    generation.starter = ""
    generation.work = 0
    generation.number = generation.number or 1  # or a command to it would take it for a sketch
    if script.lift_holds:
        for state in flow.states.values():
            state.steering.hold = None
