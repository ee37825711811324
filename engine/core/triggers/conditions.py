"""Start conditions: the generation that monitors, and how occurrences pair up into starts.

Each event of a condition has a monitor. What a monitor reports is stored as *unpaired* occurrences,
in the same commit as its cursor, so none is lost or counted twice. They then start generations,
oldest first: one of each event under `all`, or any one under `any`.

Cursors belong to the jobnet, and not to a monitoring generation, so that a file that is left in
place does not count again in the next period.
"""

from collections import defaultdict, deque
from datetime import date
from itertools import count
from typing import NamedTuple

from engine.core.flow import variables, waits
from engine.core.flow.deadlines import check_deadlines, deadlines
from engine.core.flow.flow import DEFINITION_HOLD, Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.readiness import arm
from engine.core.flow.results import end
from engine.core.transitions import Step
from engine.core.triggers import (
    admission,
    monitor_states,
    monitored_date,
    outages,
    queueing,
    skipping,
    triggered,
)
from engine.core.triggers.registry import Registry
from engine.core.world import FIRST_LOOK, Timer
from engine.model.codec import digest
from engine.model.effects import ConditionKey, StartMonitor, StopMonitor
from engine.model.events import Files, Mail, Sighting
from engine.model.jobnet import StartCondition
from engine.model.limits import MAX_BACKLOG
from engine.model.problems import ProblemKind, Topic
from engine.model.reasons import Because, Reason
from engine.model.state import Monitoring, Origin, Unpaired
from engine.model.status import Status
from engine.model.units import EventJob
from engine.schedules.clock import limit_from

_REFILL = 500  # a full queue is topped up in batches, as each start stores the cursors anew
_LARGE_SIGHTING = 100  # a monitor that reports so many at once has probably more to read
_serials = count(1)

_Line = deque[Unpaired]  # of one event, oldest first


class _Assignment(NamedTuple):
    """What a monitor has been started for. If any of it changes, another takes its place."""

    event_job: EventJob
    params: dict[str, str]
    generation: int
    day: date


class _Running(NamedTuple):
    key: ConditionKey
    assignment: _Assignment


def _stays(event_job: EventJob | None) -> bool:
    """Files and mail stay until they are dealt with. What else passes between periods is gone."""
    return event_job is not None and isinstance(event_job.source, Files | Mail)


def _monitoring(flow: Flow) -> Monitoring:
    assert flow.generation.monitor
    return flow.generation.monitor


def _needs_another(monitor: Flow | None) -> bool:
    """Without a schedule: one that a former schedule began would keep its date and its period."""
    if monitor is None:
        return True
    return monitor.generation.scheduled and monitor.root.steering.hold is None


def _lift_hold_of_definition(monitor: Flow) -> None:
    """`hold = true` is for the generations that it starts, and it would start none."""
    if monitor.root.steering.hold == DEFINITION_HOLD:
        monitor.edit(ROOT).steering.hold = None


class Conditions:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._world = registry.world
        self._lines: defaultdict[str, defaultdict[str, _Line]] = defaultdict(
            lambda: defaultdict(deque)
        )
        self._monitors: dict[str, dict[str, _Running]] = {}
        self._alarms: dict[str, float] = {}
        self._date_alarms: dict[str, Timer] = {}
        self._reading_until: dict[str, float] = {}  # a monitor works through a backlog till then
        for name, unpaired in registry.history.unpaired():
            self._lines[name][unpaired.event].append(unpaired)

    @property
    def _is_on(self) -> bool:
        return self._world.settings.triggers

    # The monitoring generation.

    def open(self, flow: Flow) -> None:
        """Make a generation the one that monitors."""
        registry = self._registry
        generation = flow.edit_generation()
        condition = flow.graph.jobnet.start
        assert condition
        state = registry.edit_jobnet(generation.jobnet)
        state.monitor_ended = ""
        if earlier := registry.queues[generation.jobnet].monitor:
            self._hand_on(earlier, flow)
        else:
            for event, monitor in state.monitors.items():
                if not _stays(condition.events.get(event)):
                    monitor.cursor = None
        start = queueing.start_time(flow)
        for event in condition.events:
            monitor = monitor_states.state_of(registry, generation.jobnet, event, condition.events)
            monitor.since = start
        generation.due = True
        generation.monitor = Monitoring()
        if condition.period:
            generation.monitor.until = limit_from(start, condition.period, generation.timezone)
        flow.set_status(ROOT, Step.MONITOR, Status.MONITORING)
        flow.root.started = start
        queueing.reindex(registry, flow)
        arm(flow)

    def _hand_on(self, earlier: Flow, later: Flow) -> None:
        """Only one generation monitors, so of two rules with one time the first gets no period."""
        self._close(earlier, Because.MONITORING_HANDED_ON(generation=later.target()))
        is_same_time = earlier.generation.planned == later.generation.planned
        if is_same_time and earlier.generation.params != later.generation.params:
            reason = Because.MONITOR_DISPLACED(generation=later.target())
            earlier.open_problem(ProblemKind.GAP, Topic.GAP, reason)

    def _close(self, flow: Flow, reason: Reason) -> None:
        end(flow, ROOT, Status.SUCCEEDED, reason)
        queueing.reindex(self._registry, flow)

    def ended(self, flow: Flow) -> None:
        """With no schedule, monitoring that has ended stays so until `resume` or an edit."""
        name = flow.generation.jobnet
        if self._registry.queues[name].monitor:  # another has taken over
            return
        jobnet = self._registry.in_force(name)
        if jobnet and jobnet.start and not jobnet.timing.schedules and self._is_on:
            self._registry.edit_jobnet(name).monitor_ended = digest(jobnet.start)

    def tend(self, name: str) -> None:
        """Bring a jobnet's monitoring in line with its definition, and start what has paired up."""
        registry = self._registry
        queue = registry.queues[name]
        jobnet = registry.in_force(name)
        condition = jobnet.start if jobnet and self._is_on else None
        if queue.monitor and queue.monitor.generation.set_aside:
            return
        if condition is None and queue.monitor and not self._waits_for_file(queue.monitor):
            code = Because.CONDITION_GONE if self._is_on else Because.TRIGGERS_OFF
            self._close(queue.monitor, code())
        monitors_always = jobnet is not None and not jobnet.timing.schedules
        if condition and monitors_always and _needs_another(queue.monitor):
            if registry.jobnets[name].monitor_ended != digest(condition):
                self.open(registry.create(name, Origin.CONDITION, registry.start_now(name, {})))
        if condition and queue.monitor:
            _lift_hold_of_definition(queue.monitor)
            self._pair(queue.monitor, condition)
        if condition and queue.monitor:
            self._follow_date(queue.monitor, condition)
            self._run_monitors(queue.monitor, condition)
        elif name in self._monitors:
            for running in self._monitors.pop(name).values():
                self._world.changes.effects.append(StopMonitor(running.key))

    def _waits_for_file(self, flow: Flow) -> bool:
        """A period outlasts the loss of its file, since nothing would open it again."""
        generation = flow.generation
        return generation.scheduled and admission.waits_for_file(self._registry, generation.jobnet)

    def _follow_date(self, flow: Flow, condition: StartCondition) -> None:
        """Move on once all that came within the date is known, and wake for the next time."""
        if not monitored_date.follows_the_date(flow):
            return
        name = flow.generation.jobnet
        now = self._world.now
        closing = self._closing_time(name, condition, monitored_date.end_of_date(flow))
        if now >= closing or monitored_date.is_ahead_of_clock(flow):
            monitored_date.move_on(flow)
            self._reading_until[name] = now + FIRST_LOOK
            closing = self._closing_time(name, condition, monitored_date.end_of_date(flow))
        alarm = Timer(closing, flow.generation.id, ROOT)
        if self._date_alarms.get(name) != alarm:
            self._date_alarms[name] = alarm
            flow.wake_at(closing, ROOT)

    # Occurrences.

    def sighted(self, key: ConditionKey, sighting: Sighting) -> None:
        flow = self._registry.queues[key.jobnet].monitor
        running = self._monitors.get(key.jobnet, {}).get(key.event)
        if flow is None or running is None or running.key != key:
            return  # from a monitor that has since been stopped
        with flow.blame():
            self._store(flow, running, sighting)

    def _store(self, flow: Flow, running: _Running, sighting: Sighting) -> None:
        key = running.key
        waits.note_health(flow, ROOT, key.event, sighting)
        self._registry.edit_jobnet(key.jobnet).monitors[key.event].cursor = sighting.cursor
        waits.store_cursor_parts(flow, sighting)
        if sighting.note != _monitoring(flow).notes.get(key.event, ""):
            flow.edit_generation()
            _monitoring(flow).notes[key.event] = sighting.note
        until = _monitoring(flow).until
        in_time = [seen for seen in sighting.occurrences if seen.may_be_by(until)]
        if len(in_time) >= _LARGE_SIGHTING:
            self._reading_until[key.jobnet] = self._world.now + FIRST_LOOK
        stays = _stays(running.assignment.event_job)
        for occurrence in sighting.occurrences if stays else in_time:
            unpaired = Unpaired(self._registry.records.take_ids(1), key.event, occurrence)
            self._lines[key.jobnet][key.event].append(unpaired)
            self._world.changes.unpaired[unpaired.id] = (key.jobnet, unpaired)
        flow.mark_dirty()

    def oldest_unpaired(self, name: str) -> Unpaired | None:
        firsts = [line[0] for line in self._lines.get(name, {}).values() if line]
        return min(firsts, key=lambda unpaired: unpaired.id, default=None)

    def drop_unpaired(self, name: str, before: float) -> int:
        """Drop the occurrences that came before then, or else the oldest. Returns how many."""
        oldest = self.oldest_unpaired(name)
        dropped = 0
        for line in self._lines[name].values():
            while line and (line[0] is oldest or line[0].occurrence.time < before):
                self._take(line)
                dropped += 1
        return dropped

    def _take(self, line: _Line) -> Unpaired:
        unpaired = line.popleft()
        self._world.changes.unpaired[unpaired.id] = None
        return unpaired

    def _pair(self, flow: Flow, condition: StartCondition) -> None:
        """Start generations until the occurrences run out, or something keeps the next one back."""
        name = flow.generation.jobnet
        monitoring = _monitoring(flow)
        queue = self._registry.queues[name]
        self._drop_orphans(flow, condition)
        lines = [self._lines[name][event] for event in condition.events]
        was_full = queue.backlog > MAX_BACKLOG - _REFILL
        while condition.count is None or monitoring.starts < condition.count:
            self._drop_unwanted(flow, condition, lines)
            pair = self._next_pair(condition, lines, monitoring.until)
            if not pair or self._is_stopped(flow):
                self._await_end_of_period(flow, condition, lines)
                return
            if was_full or queue.backlog >= MAX_BACKLOG:
                return  # the period stays open for these, and the next end calls again
            triggered.start(self._registry, flow, [self._take(line) for line in pair])
        self._close(flow, Because.COUNT_REACHED(count=condition.count))

    @staticmethod
    def _next_pair(
        condition: StartCondition, lines: list[_Line], until: float | None
    ) -> list[_Line]:
        """The lines whose first occurrences make the next start."""
        ready = [line for line in lines if line and line[0].occurrence.may_be_by(until)]
        if condition.when == "all":
            return ready if len(ready) == len(lines) else []
        return [min(ready, key=lambda line: line[0].id)] if ready else []

    def _is_stopped(self, flow: Flow) -> bool:
        """Whether an operator keeps back a start that is ready."""
        name = flow.generation.jobnet
        if outages.is_paused_at(self._registry.jobnets[name], self._world.now):
            skipping.note_cost_of_pause(self._registry, name)
            return True
        return flow.root.steering.hold is not None

    def _await_end_of_period(
        self, flow: Flow, condition: StartCondition, lines: list[_Line]
    ) -> None:
        """Close the monitoring if its period is over. Else wake for that, or for a `max_age`."""
        name = flow.generation.jobnet
        monitoring = _monitoring(flow)
        alarms = []
        if monitoring.until is not None:
            closing = self._closing_time(name, condition, monitoring.until)
            if self._world.now >= closing:
                self._end_period(flow)
                return
            alarms.append(closing)
        if condition.max_age:
            alarms += (line[0].occurrence.time + condition.max_age for line in lines if line)
        if alarms and self._alarms.get(name) != min(alarms):
            self._alarms[name] = min(alarms)
            flow.wake_at(min(alarms), ROOT)

    def _closing_time(self, name: str, condition: StartCondition, until: float) -> float:
        """What came within the period counts, even if a monitor reports it only afterwards."""
        if self._is_about_to_read_on(name, condition):
            self._reading_until[name] = self._world.now + FIRST_LOOK
        return max(self._world.once_deserved(until), self._reading_until.get(name, 0.0))

    def _is_about_to_read_on(self, name: str, condition: StartCondition) -> bool:
        running = self._monitors.get(name)
        if running is None:
            return False
        return any(
            event not in running and self._has_room(name, event) for event in condition.events
        )

    def _end_period(self, flow: Flow) -> None:
        # No start will come now to meet its deadlines, so they count as missed at once.
        check_deadlines(flow, ROOT, max(deadlines(flow, ROOT).values(), default=self._world.now))
        if _monitoring(flow).starts:
            self._close(flow, Because.PERIOD_OVER())
        else:
            self._close(flow, Because.PERIOD_OVER_UNUSED())

    def _drop_orphans(self, flow: Flow, condition: StartCondition) -> None:
        """Drop the occurrences, and the trouble, of events that an edit has removed."""
        for event, line in self._lines[flow.generation.jobnet].items():
            if line and event not in condition.events:
                remark = Because.OCCURRENCES_DROPPED(count=len(line), event=event)
                flow.edit_generation().remark = remark
                flow.records.outbox.send(flow.audience(), "skipped", remark)
                while line:
                    self._take(line)
        for problem in list(flow.generation.problems.values()):
            if problem.topic is Topic.MONITOR and problem.detail not in condition.events:
                flow.close_problem(problem.topic, problem.detail)

    def _drop_unwanted(self, flow: Flow, condition: StartCondition, lines: list[_Line]) -> None:
        """Only count the occurrences that are too old, or came within the cooldown."""
        monitoring = _monitoring(flow)
        must_pair = condition.when == "all" and len(lines) > 1

        def is_unwanted(time: float) -> bool:
            if condition.max_age is not None and self._world.now - time >= condition.max_age:
                return True
            if monitoring.last_start is None or not condition.cooldown:
                return False
            if must_pair and time <= monitoring.last_start:  # it still waits for its partner
                return False
            return time < monitoring.last_start + condition.cooldown

        for line in lines:
            while line and is_unwanted(line[0].occurrence.time):
                self._take(line)
                flow.edit_generation()
                monitoring.ignored += 1

    # Monitors.

    def _has_room(self, name: str, event: str) -> bool:
        """A monitor whose occurrences pile up is stopped. Its cursor keeps the rest for later."""
        is_running = event in self._monitors.get(name, {})
        return len(self._lines[name][event]) < (MAX_BACKLOG if is_running else MAX_BACKLOG // 2)

    def _run_monitors(self, flow: Flow, condition: StartCondition) -> None:
        """Start and stop monitors until those that run are those that are wanted."""
        name = flow.generation.jobnet
        params = flow.graph.jobnet.params | flow.generation.params
        wanted = {
            event: _Assignment(event_job, params, flow.generation.id, flow.generation.date)
            for event, event_job in condition.events.items()
            if self._has_room(name, event)
        }
        was_monitoring = name in self._monitors
        running = self._monitors.setdefault(name, {})
        has_lacked = condition.events.keys() - running.keys()
        for event in [event for event in running if running[event].assignment != wanted.get(event)]:
            flow.request(StopMonitor(running.pop(event).key))
        for event, assignment in wanted.items():
            if event not in running:
                running[event] = _Running(self._start_monitor(flow, event, condition), assignment)
                if was_monitoring and event in has_lacked:
                    self._reading_until[name] = self._world.now + FIRST_LOOK

    def _start_monitor(self, flow: Flow, event: str, condition: StartCondition) -> ConditionKey:
        name = flow.generation.jobnet
        event_job = condition.events[event]
        monitor = monitor_states.state_of(self._registry, name, event, condition.events)
        params = flow.graph.jobnet.params
        monitor_states.note_parameters(monitor, event_job.source, params, self._world.now)
        begins_now = monitor.since >= self._world.now
        if monitor.cursor is None and begins_now:
            monitor.cursor = waits.first_cursor(flow, event_job)
        key = ConditionKey(name, event, next(_serials))
        values = variables.visible(flow, ROOT)
        flow.request(StartMonitor(key, event_job, values, monitor.since, monitor.cursor))
        return key
