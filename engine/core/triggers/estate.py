"""All jobnets together, and how the consequences of an input run their course among them.

A rule changes one flow, and marks it dirty. `run_to_rest` then reviews the dirty flows. That may
end a generation, which may initiate another, satisfy a waiter or free a place in `max_running`.
Each of those makes more flows dirty, and so it goes until nothing follows. Jobs are given their
slots last, so that all that became ready in one input competes in order.
"""

import heapq

from engine.core.faults import Blame
from engine.core.flow import attempts, failures, rerun
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.readiness import advance, arm, wake
from engine.core.triggers import admission, catch_up, endings, outages, queueing, repeats, skipping
from engine.core.triggers.catch_up import AS_USUAL, Treatment
from engine.core.triggers.conditions import Conditions
from engine.core.triggers.occupancy import Occupancy
from engine.core.triggers.registry import Registry
from engine.core.triggers.slots import SlotQueue
from engine.core.triggers.stalls import StallWatch
from engine.core.triggers.timetable import Timetable
from engine.core.triggers.waiters import Waiters
from engine.core.world import FIRST_LOOK, Timer
from engine.model.problems import Topic
from engine.model.status import Status

_STALE_TIMERS_ALLOWED = 1000


class Estate:
    """Without `triggers`, as under `jobnet run`, it fires no schedule and no start condition."""

    def __init__(self, registry: Registry, triggers: bool) -> None:
        self.registry = registry
        self.world = registry.world
        self.triggers = triggers
        self.is_catching_up = False  # no timer fires and no job starts: older facts are coming in
        self.is_stopping = False  # the same, for good
        self.just_set_aside: set[str] = set()  # jobnets that the input now tried again must spare
        self.is_starting = False  # the jobnets are triggered all at once, when it has caught up
        self.occupancy = Occupancy(self.world)
        self.slots = SlotQueue(self.world, self.occupancy)
        self.timetable = Timetable(registry)
        self.conditions = Conditions(registry)
        self.waiters = Waiters(registry)
        self.stalls = StallWatch(registry, self.occupancy, self.conditions)
        self._untended: set[str] = set()  # jobnets whose queue or monitors may have work to do
        self._live_timers = 0
        self._load()

    def _load(self) -> None:
        """Derive from the stored state all that lives only in memory."""
        for flow in self.registry.load_active():
            queueing.reindex(self.registry, flow)
            for unit in flow.touched():
                self.occupancy.follow(flow, unit)

    def resume(self, flows: list[Flow]) -> None:
        """Set the timers of stored generations, and ask again for all that was under way."""
        queued = []
        for flow in flows:
            if flow.generation.set_aside:
                continue
            with flow.blame():
                arm(flow)
                if not flow.generation.due:
                    flow.wake_at(queueing.start_time(flow), ROOT)
                for unit in flow.running_units():
                    attempts.carry_out(flow, unit)
                flow.mark_dirty()
                for unit, state in flow.states.items():
                    if state.status is Status.QUEUED:
                        queued.append((state.turn or 0.0, flow.generation.id, unit))
        for _, generation_id, unit in sorted(queued):
            self.slots.enqueue(self.registry.flows[generation_id], unit)

    def trigger(self, name: str, treatment: Treatment = AS_USUAL) -> None:
        """Bring a jobnet's schedule, monitors and queue in line with its file and the time."""
        self._untended.add(name)
        self.waiters.forget_lacking(name)
        self.world.changes.touched.add(name)
        self.stalls.note_change(name, within=FIRST_LOOK)
        if not self.triggers:
            return
        self.timetable.plan(name, treatment)
        state = self.registry.jobnets[name]
        may_arrive = not state.set_aside and not admission.waits_for_file(self.registry, name)
        if may_arrive and self.registry.queues[name].ahead:
            with Blame(name):
                catch_up.let_arrive(self.registry, name, treatment)

    # Time.

    @property
    def is_live(self) -> bool:
        """Whether timers fire and jobs start."""
        return not self.is_catching_up and not self.is_stopping

    def next_time(self) -> float | None:
        """When the next tick is wanted."""
        if not self.is_live:
            return None
        times = [
            self.world.timers[0].time if self.world.timers else None,
            self.timetable.next_time(),
            self.stalls.next_time(),
            self.registry.records.outbox.next_time(),
            outages.next_change(self.registry.engine),
        ]
        if self.triggers:
            times += self.registry.timed_pauses.values()
        due = [time for time in times if time is not None]
        return min(due) if due else None

    def tick(self, until: float) -> None:
        """Fire what is due. Timers and starts fire only up to `until`."""
        if not self.is_live:
            return
        self.occupancy.try_hosts_again()
        if self.triggers:
            if self.timetable.clock_has_stepped_back():
                self._untended.update(self.registry.jobnets)
            self.timetable.tick(until)
            self._end_pauses(until)
        timers = self.world.timers
        while timers and timers[0].time <= until:
            self._fire(heapq.heappop(timers))
        self.stalls.tick(until)
        self.registry.records.outbox.tick()
        if len(timers) > 2 * self._live_timers + _STALE_TIMERS_ALLOWED:
            # A long timeout outlives its generation. A sorted list is a heap.
            timers[:] = sorted(
                {timer for timer in timers if timer.generation in self.registry.flows}
            )
            self._live_timers = len(timers)

    def _end_pauses(self, until: float) -> None:
        for name, end in list(self.registry.timed_pauses.items()):
            if end <= until:
                self.trigger(name)  # while it still knows which starts it has to skip
                outages.end_pause_as_planned(self.registry, name)

    def _fire(self, timer: Timer) -> None:
        flow = self.registry.flows.get(timer.generation)
        if flow is None or flow.ended or flow.generation.set_aside:
            return
        generation = flow.generation
        is_not_ours = generation.origin.is_timed and not generation.due
        if timer.unit >= len(flow.graph.units) or (is_not_ours and not self.triggers):
            return  # the first can be so after an edit of a coming generation
        with flow.blame():
            if timer.unit == ROOT and self._time_has_come(flow):
                admission.arrive(self.registry, flow)
            if not flow.ended:
                wake(flow, timer.unit)
                advance(flow)
                flow.mark_dirty()

    def _time_has_come(self, flow: Flow) -> bool:
        generation = flow.generation
        if generation.due or generation.joining or queueing.start_time(flow) > self.world.now:
            return False
        return not admission.waits_for_file(self.registry, generation.jobnet)

    # Consequences.

    def run_to_rest(self) -> None:
        world = self.world
        outages.follow_clock(self.registry)
        if self.registry.has_just_thawed:
            self.registry.has_just_thawed = False
            skipping.skip_those_frozen_too_long(self.registry)
        touched: set[str] = set()
        while True:
            while world.dirty or self.registry.about_to_monitor or self._untended:
                self._review_dirty_flows()
                if self.registry.about_to_monitor or self._untended:
                    self._tend_jobnets()
            # Waiters look only when all else is at rest, so that they see no passing state.
            changed = world.changes.touched
            world.changes.touched = set()
            touched |= changed
            self.waiters.look_again(changed)
            if not world.dirty and not self.registry.engine.frozen and self.is_live:
                self.slots.dispatch()
            if not world.dirty:
                break
        world.changes.touched |= touched
        for name in world.changes.touched:
            self.stalls.note_change(name)

    def _review_dirty_flows(self) -> None:
        while self.world.dirty:
            generation_id, _ = self.world.dirty.popitem(last=False)
            flow = self.registry.loaded(generation_id)
            if flow and not flow.generation.set_aside:
                with flow.blame():
                    self._review(flow)

    def _review(self, flow: Flow) -> None:
        generation = flow.generation
        self._advance(flow)
        self._review_slots(flow)
        if generation.admitted and flow.graph.prerequisites:
            if queueing.waits_only_for_own_past(self.registry, flow):
                flow.edit_generation().admitted = False
        if flow.failures and failures.report_failure(flow):
            self.registry.edit_jobnet(generation.jobnet).reported_failing = True
        if generation.problems:
            self._review_problems(flow)
        admission.keep_doubt_on_the_list(flow)
        if generation.id in self.world.changes.generations or not generation.admitted:
            queueing.reindex(self.registry, flow)
            self._untended.add(generation.jobnet)
        if flow.just_ended:
            flow.just_ended = False
            if generation.monitor:
                self.conditions.ended(flow)
            endings.on_end(self.registry, flow)

    def _advance(self, flow: Flow) -> None:
        advance(flow)
        if flow.generation.deferred:
            rerun.apply_deferred(flow)
            advance(flow)
        while flow.new_prerequisites:
            unit = flow.new_prerequisites.pop(0)
            if flow.is_running(unit):
                self.waiters.add(flow, unit)
                advance(flow)

    def _review_slots(self, flow: Flow) -> None:
        while flow.moved_holders:
            self.occupancy.follow(flow, flow.moved_holders.pop())
        if flow.has_left_queue:
            flow.has_left_queue = False
            self.slots.reconsider_reservations()
        for unit in flow.ready:
            self.slots.enqueue(flow, unit)
        flow.ready.clear()

    def _review_problems(self, flow: Flow) -> None:
        self.stalls.review(flow)
        if flow.root.steering.hold is None:
            flow.close_problem(Topic.HOLD)

    def _tend_jobnets(self) -> None:
        registry = self.registry
        while registry.about_to_monitor:
            flow = registry.about_to_monitor.pop(0)
            with flow.blame():
                self.conditions.open(flow)
        names = sorted(self._untended)
        self._untended.clear()
        for name in names:
            if name in registry.jobnets and not registry.jobnets[name].set_aside:
                with Blame(name):
                    if self.triggers:
                        self.conditions.tend(name)
                    if self.triggers and not self.is_starting:
                        repeats.tend(registry, name)
                    admission.admit(registry, name)
