"""The real rules on a virtual clock, with a script in place of the world."""

import heapq
from collections import defaultdict
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from itertools import count

from engine.core import steering
from engine.core.flow import Flow
from engine.core.graph import ROOT
from engine.core.rerun import scratch_copy
from engine.core.scheduler import Scheduler
from engine.core.turns import reconsider
from engine.core.world import Changes
from engine.model.commands import Operator
from engine.model.effects import (
    AttemptKey,
    Deliver,
    Effect,
    Exit,
    KillJob,
    Launch,
    Probe,
    StartMonitor,
)
from engine.model.errors import Refusal
from engine.model.events import Interval, Occurrence, PathSpec, Sighting
from engine.model.jobnet import Jobnet
from engine.model.state import Attempt, EngineState, Generation, JobnetState, UnitState, Unpaired
from engine.model.status import Status
from engine.model.units import Approval, EventJob

_MAX_STEPS = 1_000_000


@dataclass
class Script:
    """By unit path, and the same for every attempt."""

    exists: Callable[[str, PathSpec], bool]  # answers a judgment's file test
    codes: dict[str, int] = field(default_factory=dict)
    takes: dict[str, float] = field(default_factory=dict)
    writes: dict[str, dict[str, str]] = field(default_factory=dict)
    never: set[str] = field(
        default_factory=set
    )  # events that do not come, approvals that are not given
    lift_holds: bool = False


@dataclass
class Played:
    scheduler: Scheduler
    flow: Flow
    attempts: defaultdict[int, list[Attempt]] = field(default_factory=lambda: defaultdict(list))
    untimed: list[str] = field(
        default_factory=list
    )  # units that ran in no time, for want of a duration


class _OneGeneration:
    """A `History` with nothing else in it."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow

    def shared(self) -> EngineState:
        return EngineState(
            settings=self._flow.world.settings,
            next_id=len(self._flow.states) + self._flow.generation.id,
        )

    def entries(self) -> list[JobnetState]:
        return [JobnetState(self._flow.generation.jobnet, self._flow.generation.definition)]

    def definition(self, digest: str) -> Jobnet:
        return self._flow.graph.jobnet

    def active(self) -> list[Generation]:
        return [self._flow.generation]

    def unpaired(self) -> list[tuple[str, Unpaired]]:
        return []

    def units(self, generation: int) -> dict[int, UnitState]:
        return dict(enumerate(self._flow.states))

    def numbered(self, jobnet: str, number: int) -> None:
        return None

    def newest_started(self, jobnet: str) -> None:
        return None

    def on_date(self, jobnet: str, day: date) -> list[Generation]:
        return []

    def planned_between(self, jobnet: str, first: float, last: float) -> list[Generation]:
        return []

    def newest_in_set(self, set_id: int) -> None:
        return None


def play(real: Flow, script: Script) -> Played:
    """From wherever a generation stands, as if it were the only one. The real flow is not touched."""
    return _Stage(scratch_copy(real), script).run()


class _Stage:
    def __init__(self, flow: Flow, script: Script) -> None:
        generation = flow.generation
        generation.no_initiates, generation.set = True, copy(generation.set)
        flow.world.began = 0.0
        if not generation.due:
            flow.world.now = max(flow.world.now, flow.root.not_before or generation.planned)
        generation.due, generation.started = True, generation.started or flow.world.now
        for state in flow.states if script.lift_holds else ():
            if state.hold:
                state.hold = None
        self._script, self._world = script, flow.world
        self._scheduler = Scheduler(_OneGeneration(flow), flow.world, triggers=False)
        self._flow = self._scheduler.roster.flows[generation.id]
        self._played = Played(self._scheduler, self._flow)
        self._coming: list[tuple[float, int, Callable[[], object]]] = []
        self._order = count()
        self._launched: dict[str, AttemptKey] = {}
        self._approvals = [
            i for i, unit in enumerate(flow.graph.units) if isinstance(unit.kind, Approval)
        ]
        self._asked: set[AttemptKey] = set()

    def run(self) -> Played:
        scheduler, world = self._scheduler, self._world
        scheduler.resume()
        scheduler.trigger_all()  # admits a generation that has not started
        reconsider(self._flow, ROOT)
        for _ in range(_MAX_STEPS):
            self._answer(scheduler.settle())
            timer = scheduler.next_time()
            if self._flow.ended or (timer is None and not self._coming):
                return self._played
            if self._coming and (timer is None or self._coming[0][0] <= timer):
                world.now, _, happen = heapq.heappop(self._coming)
                happen()
            elif timer is not None:
                world.now = max(world.now, timer)
                scheduler.tick()
        raise Refusal(f"the rehearsal has not ended after the limit of {_MAX_STEPS:,} steps")

    def _at(self, time: float, happen: Callable[[], object]) -> None:
        heapq.heappush(self._coming, (max(time, self._world.now), next(self._order), happen))

    def _end_of(self, i: int) -> float:
        unit = self._flow.graph.units[i]
        if isinstance(unit.kind, EventJob) and isinstance(unit.kind.source, Interval):
            takes = self._script.takes.get(unit.path, unit.kind.source.seconds)
        elif (takes := self._script.takes.get(unit.path, -1.0)) < 0:
            takes = 0.0
            self._played.untimed.append(unit.path)
        return max(
            (self._flow.states[i].attempt_started or self._world.now) + takes, self._world.now
        )

    def _answer(self, changes: Changes) -> None:
        for _, i, attempt in changes.attempts:
            self._played.attempts[i].append(attempt)
        for effect in changes.effects:
            self._perform(effect)
        for i in self._approvals:
            pending = (
                self._flow.states[i].status is Status.RUNNING
                and self._flow.key(i) not in self._asked
            )
            if pending and self._flow.graph.units[i].path not in self._script.never:
                self._asked.add(self._flow.key(i))
                self._at(self._end_of(i), partial(self._approve, i))

    def _approve(self, i: int) -> None:
        kind = self._flow.graph.units[i].kind
        if isinstance(kind, Approval) and self._flow.states[i].status is Status.RUNNING:
            groups = frozenset(name[1:] for name in kind.by)
            steering.decide(
                self._flow, i, True, Operator(kind.by[0] if kind.by else "the rehearsal", groups)
            )
            self._flow.stir()

    def _perform(self, effect: Effect) -> None:
        scheduler, script, units = self._scheduler, self._script, self._flow.graph.units
        match effect:
            case Launch(key=key):
                self._launched[effect.process.token] = key
                path, end = units[key.unit].path, self._end_of(key.unit)
                exit = Exit(
                    end,
                    script.codes.get(path, 0),
                    error=effect.error,
                    writes=script.writes.get(path, {}),
                )
                if (expires := self._flow.states[key.unit].expires) is not None and expires < end:
                    exit = Exit(expires, timed_out=True)
                self._at(
                    self._world.now if effect.killed else exit.ended,
                    partial(scheduler.exited, key, exit),
                )
            case KillJob(token=token):
                killed = Exit(self._world.now, killed=True)
                self._at(self._world.now, partial(scheduler.exited, self._launched[token], killed))
            case StartMonitor(key=AttemptKey() as key) if units[key.unit].path not in script.never:
                end, written = self._end_of(key.unit), script.writes.get(units[key.unit].path, {})
                information = {
                    what: written.get(name, "") for name, what in effect.job.passes.items()
                }
                self._at(
                    end,
                    partial(
                        scheduler.sighted, key, Sighting(None, (Occurrence(end, information),))
                    ),
                )
            case Probe(key=key):
                exists = script.exists(units[key.unit].path, effect.place)
                self._at(self._world.now, partial(scheduler.probed, key, exists))
            case Deliver(key=key):
                self._at(self._world.now, partial(scheduler.concluded, key, Status.SUCCEEDED))
