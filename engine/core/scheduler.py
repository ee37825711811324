"""The core's one door. Each input is followed by `settle`, which returns all that it changed."""

import heapq

from engine.core import admission, attempts, rerun, sets
from engine.core.conditions import Conditions
from engine.core.flow import DEFINITION_HOLD, Flow
from engine.core.graph import ROOT
from engine.core.results import account_of, end
from engine.core.roster import Roster
from engine.core.slots import Slots
from engine.core.timetable import Timetable
from engine.core.turns import advance, arm, wake
from engine.core.world import Changes, History, World
from engine.model.codec import digest
from engine.model.effects import AttemptKey, ConditionKey, Exit, MonitorKey
from engine.model.events import Event, Sighting
from engine.model.jobnet import Jobnet, Settings
from engine.model.state import Origin
from engine.model.status import FAILURES, Status

MISSING = "its file is missing"


class Scheduler:
    """Without `triggers` it fires no schedule and watches no start condition."""

    def __init__(self, history: History, world: World, triggers: bool = True) -> None:
        self.world = world
        self.triggers = triggers
        self.warming_up = (
            False  # no timer fires and no job starts: results from before are still coming in
        )
        self.roster = Roster(history, world)
        self.slots = Slots(world)
        self.timetable = Timetable(self.roster)
        self.conditions = Conditions(self.roster)
        self._untended: set[str] = set()
        self._timers_kept = 0
        queued = []
        for generation in history.active():
            flow = self.roster.flow_of(generation)
            admission.file(self.roster, flow)
            arm(flow)
            if not generation.due:
                flow.wake_at(admission.start_time(flow), ROOT)
            for i, state in enumerate(flow.states):
                if state.process:
                    self.slots.occupy(flow, i)
                elif state.status is Status.QUEUED:
                    queued.append((state.turn or 0.0, generation.id, i))
        for _, generation_id, i in sorted(queued):
            self.slots.enqueue(self.roster.flows[generation_id], i)

    def resume(self) -> None:
        """Ask again for all that was under way when the state was stored."""
        for flow in list(self.roster.flows.values()):
            for i, state in enumerate(flow.states):
                if state.status is Status.RUNNING and i not in flow.graph.children:
                    attempts.carry_out(flow, i)
            flow.stir()

    def trigger_all(self, skip_missed_because: str = "") -> None:
        for name in list(self.roster.entries):
            self.trigger(name, skip_missed_because)

    def trigger(self, name: str, skip_missed_because: str = "") -> None:
        self._untended.add(name)
        if self.triggers:
            self.timetable.plan(name, skip_missed_because)

    def configure(self, settings: Settings, text: str) -> None:
        shared = self.roster.shared
        if (shared.settings, shared.settings_text, shared.settings_error) != (settings, text, ""):
            shared = self.roster.edit_shared()
            shared.settings, shared.settings_text, shared.settings_error = settings, text, ""
            self.world.settings = settings

    def misconfigured(self, error: str) -> None:
        if self.roster.shared.settings_error != error:
            self.roster.edit_shared().settings_error = error
            self._complain("_settings.toml", error)

    def define(self, name: str, jobnet: Jobnet) -> bool:
        """Put a definition in force. Returns whether that changed anything; `trigger` should follow."""
        roster, key = self.roster, digest(jobnet)
        known = roster.entries.get(name)
        roster.remember(name, key, jobnet)
        if known and (known.definition, known.error, known.missing) == (key, "", False):
            return False
        self.world.changes.definitions[key] = jobnet
        was_missing, entry = known is not None and known.missing, roster.edit_entry(name)
        entry.definition, entry.error, entry.missing = key, "", False
        lane = roster.lanes[name]
        for flow in (*lane.ahead.values(), *filter(None, [lane.monitor])):
            if flow.generation.definition != key:
                self._bring_up_to_date(flow, key)
        if was_missing:
            self.trigger(name, "its file was missing")
        return True

    def _bring_up_to_date(self, old: Flow, key: str) -> None:
        flow = self.roster.redefine(old, key)
        for i, unit in enumerate(flow.graph.units):
            if flow.states[i].hold in (None, DEFINITION_HOLD) and unit.hold != bool(
                flow.states[i].hold
            ):
                flow.edit(i).hold = DEFINITION_HOLD if unit.hold else None
        admission.file(self.roster, flow)
        arm(flow)

    def broken(self, name: str, error: str) -> None:
        """The last good definition stays in force."""
        known = self.roster.entries.get(name)
        if known is None or known.error != error:
            was_missing, entry = known is not None and known.missing, self.roster.edit_entry(name)
            entry.error, entry.missing = error, False
            self._complain(name, error)
            if was_missing:
                self.trigger(name, "its file was missing")

    def missing(self, name: str) -> None:
        entry = self.roster.entries[name]
        if not entry.missing:
            if entry.definition:
                self._complain(name, MISSING)
            entry = self.roster.edit_entry(name)
            entry.missing, entry.error = True, MISSING if entry.definition else ""
            self.trigger(name)

    def _complain(self, name: str, error: str) -> None:
        jobnet = self.roster.in_force(name)
        self.world.notify("error", name, error, jobnet.notify if jobnet else ())

    def _running(self, key: AttemptKey) -> Flow | None:
        flow = self.roster.flows.get(key.generation)
        if (
            flow is None
            or flow.states[key.unit].status is not Status.RUNNING
            or flow.key(key.unit) != key
        ):
            return None
        flow.stir()
        return flow

    def exited(self, key: AttemptKey, exit: Exit) -> None:
        if (flow := self._running(key)) and (process := flow.states[key.unit].process):
            self.slots.vacate(flow, key.unit)
            if exit.host_unreached:
                self.slots.avoid(process.hosts, exit.error)
            attempts.exited(flow, key.unit, exit)

    def reported(self, key: AttemptKey, reason: str) -> None:
        """Something to say of an attempt that goes on: its host does not answer, or Slurm has it pending."""
        if (flow := self._running(key)) and flow.states[key.unit].reason != reason:
            flow.edit(key.unit).reason = reason

    def probed(self, key: AttemptKey, exists: bool, error: str = "") -> None:
        if flow := self._running(key):
            attempts.probed(flow, key.unit, exists, error)

    def concluded(
        self, key: AttemptKey, status: Status, reason: str = "", event: Event | None = None
    ) -> None:
        """The end of a `send_event`, or of an event job that cannot or need not wait."""
        if flow := self._running(key):
            if event:
                self.world.changes.events.append(event)
            end(flow, key.unit, status, reason)

    def sighted(self, key: MonitorKey, sighting: Sighting) -> None:
        if isinstance(key, ConditionKey):
            self.conditions.sighted(key, sighting)
        elif flow := self._running(key):
            attempts.sighted(flow, key.unit, sighting)

    def at_risk(self, generation: int, i: int, reason: str) -> None:
        """The forecast says that a deadline will be missed."""
        if (flow := self.roster.flows.get(generation)) and not flow.states[i].at_risk:
            flow.edit(i).at_risk = True
            flow.edit_generation()
            flow.notify("at_risk", i, reason)

    def next_time(self) -> float | None:
        if self.warming_up:
            return None
        times = (self.world.timers[0][0] if self.world.timers else None, self.timetable.next_time())
        return min((time for time in times if time is not None), default=None)

    def tick(self) -> None:
        world, flows = self.world, self.roster.flows
        if self.warming_up:
            return
        self.slots.retry_hosts()
        if self.triggers:
            self.timetable.tick()
        while world.timers and world.timers[0][0] <= world.now:
            _, generation_id, i = heapq.heappop(world.timers)
            flow = flows.get(generation_id)
            if flow is None or flow.ended or i >= len(flow.states):
                continue
            generation = flow.generation
            if not generation.due and generation.origin is Origin.SCHEDULE and not self.triggers:
                continue
            if i == ROOT and not generation.due and admission.start_time(flow) <= world.now:
                admission.arrive(self.roster, flow)
            if not flow.ended:
                wake(flow, i)
                advance(flow)
                flow.stir()
        if (
            len(world.timers) > 2 * self._timers_kept + 1000
        ):  # long timeouts outlive their generations
            world.timers[:] = sorted({timer for timer in world.timers if timer[1] in flows})
            self._timers_kept = len(world.timers)

    def settle(self) -> Changes:
        world, roster = self.world, self.roster
        while world.stirred or world.opening or self._untended:
            while world.stirred:
                self._review(world.stirred.popitem(last=False)[1])
            while world.opening:
                self.conditions.open(world.opening.pop(0))
            names, self._untended = self._untended, set()
            for name in sorted(names):
                if self.triggers and name in roster.entries:
                    self.conditions.tend(name)
                admission.admit(roster, name)
        for flow, i in world.queued:
            self.slots.enqueue(flow, i)
        world.queued.clear()
        if not roster.shared.frozen and not self.warming_up:
            self.slots.dispatch()
        changes, world.changes = world.changes, Changes()
        return changes

    def _review(self, flow: Flow) -> None:
        advance(flow)
        if flow.generation.deferred:
            rerun.apply_deferred(flow)
            advance(flow)
        if flow.failures:
            _report_failure(flow)
        if flow.generation.id in self.world.changes.generations or flow.generation.monitor:
            admission.file(self.roster, flow)
            self._untended.add(flow.generation.jobnet)
        if flow.just_ended:
            flow.just_ended = False
            if flow.generation.monitor:
                self.conditions.ended(flow)
            sets.on_end(self.roster, flow)


def _report_failure(flow: Flow) -> None:
    """At the first failure that will count, not at the end: a held branch could put that off for ever."""
    failures, flow.failures = flow.failures, []
    stopped_by_operator = flow.root.stop is not None and flow.root.stop.status is not Status.FAILED
    if flow.generation.failure or stopped_by_operator:
        return
    for i in failures:
        state, around = flow.states[i], (i, *flow.graph.ancestors(i))
        may_not_count = i in flow.graph.member_of or any(
            flow.graph.units[unit].recovery or flow.graph.parent[unit] in flow.graph.chains
            for unit in around
        )
        if state.suspended or (state.status in FAILURES and not may_not_count):
            generation = flow.edit_generation()
            generation.failure, generation.acknowledged = account_of(flow, i), False
            flow.notify(
                "unknown" if state.status is Status.UNKNOWN else "failed", ROOT, generation.failure
            )
            return
