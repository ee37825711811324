"""Start conditions: the monitoring generation, and how occurrences pair up into starts.

Cursors belong to the jobnet, not to a monitoring generation, so that a file left in place does
not count again in the next one.
"""

from collections import defaultdict, deque
from itertools import count
from typing import Any

from engine.core import admission, variables
from engine.core.attempts import passed_values
from engine.core.flow import Flow
from engine.core.graph import ROOT
from engine.core.results import check_deadlines, deadlines, end
from engine.core.roster import Roster
from engine.model.codec import digest
from engine.model.effects import ConditionKey, StartMonitor, StopMonitor
from engine.model.events import Files, Mail, Sighting, Source
from engine.model.jobnet import StartCondition
from engine.model.limits import MAX_BACKLOG
from engine.model.state import Monitoring, MonitorState, Origin, Unpaired
from engine.model.status import Status
from engine.model.units import EventJob
from engine.model.variables import UnusableValue
from engine.schedules.clock import limit_from

_REFILL = (
    500  # a full queue is topped up in batches, as each start stores the jobnet's cursors anew
)
_serials = count(1)


def _stays(job: EventJob | None) -> bool:
    """Files and mail stay until they are dealt with; what else passes between two periods is gone."""
    return job is not None and isinstance(job.source, Files | Mail)


class Conditions:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._world = roster.world
        self.unpaired: defaultdict[str, defaultdict[str, deque[Unpaired]]] = defaultdict(
            lambda: defaultdict(deque)
        )
        self._watches: defaultdict[str, dict[str, tuple[ConditionKey, object]]] = defaultdict(dict)
        self._alarms: dict[str, float] = {}
        for name, unpaired in roster.history.unpaired():
            self.unpaired[name][unpaired.event].append(unpaired)

    def open(self, flow: Flow) -> None:
        """Make a generation the one that monitors."""
        roster, generation, condition = (
            self._roster,
            flow.edit_generation(),
            flow.graph.jobnet.start,
        )
        assert condition
        if earlier := roster.lanes[generation.jobnet].monitor:
            self._close(earlier, f"{flow.target()} monitors from now on")
        else:
            for event, watching in roster.edit_entry(generation.jobnet).watching.items():
                if not _stays(condition.events.get(event)):
                    watching.cursor = None
        roster.edit_entry(generation.jobnet).monitor_ended = ""
        start = admission.start_time(flow)
        until = (
            limit_from(start, condition.period, generation.timezone) if condition.period else None
        )
        for event in condition.events:
            self._watching(generation.jobnet, event, condition.events).since = start
        generation.monitor, generation.due = Monitoring(until=until), True
        flow.set_status(ROOT, Status.MONITORING)
        flow.root.started = start
        admission.file(roster, flow)

    def _close(self, flow: Flow, reason: str) -> None:
        end(flow, ROOT, Status.SUCCEEDED, reason)
        admission.file(self._roster, flow)

    def ended(self, flow: Flow) -> None:
        """With no schedule, monitoring that has ended stays so until `resume` or an edit of the condition."""
        jobnet = self._roster.in_force(flow.generation.jobnet)
        if jobnet and jobnet.start and not jobnet.timing.schedules:
            self._roster.edit_entry(flow.generation.jobnet).monitor_ended = digest(jobnet.start)

    def sighted(self, key: ConditionKey, sighting: Sighting) -> None:
        flow = self._roster.lanes[key.jobnet].monitor
        if flow is None or self._watches[key.jobnet].get(key.event, (None,))[0] != key:
            return
        watching = self._roster.edit_entry(key.jobnet).watching[key.event]
        if sighting.gap or (sighting.trouble and sighting.trouble != watching.trouble):
            flow.notify("error", ROOT, f"{key.event}: {sighting.gap or sighting.trouble}")
        if sighting.gap:
            flow.edit_generation().remark = f"{key.event}: {sighting.gap}"
        watching.cursor, watching.trouble = sighting.cursor, sighting.trouble
        assert flow.generation.monitor and flow.graph.jobnet.start
        until, stays = (
            flow.generation.monitor.until,
            _stays(flow.graph.jobnet.start.events.get(key.event)),
        )
        for occurrence in (one for one in sighting.occurrences if stays or one.may_be_by(until)):
            unpaired = Unpaired(self._roster.take_ids(1), key.event, occurrence)
            self.unpaired[key.jobnet][key.event].append(unpaired)
            self._world.changes.unpaired[unpaired.id] = (key.jobnet, unpaired)
        flow.stir()

    def tend(self, name: str) -> None:
        """Bring a jobnet's monitoring in line with its definition, and start what has paired up."""
        roster = self._roster
        jobnet, lane = roster.in_force(name), roster.lanes[name]
        condition = jobnet.start if jobnet else None
        if condition is None and lane.monitor:
            self._close(lane.monitor, "its start condition has gone")
        if jobnet and condition and not lane.monitor and not jobnet.timing.schedules:
            if roster.entries[name].monitor_ended != digest(condition):
                self.open(roster.create(name, Origin.CONDITION, roster.start_now(name, {})))
        if condition and lane.monitor:
            self._pair(lane.monitor, condition)
        if lane.monitor or name in self._watches:
            self._watch(name, lane.monitor, condition.events if condition and lane.monitor else {})

    def _pair(self, flow: Flow, condition: StartCondition) -> None:
        name, monitor, now = flow.generation.jobnet, flow.generation.monitor, self._world.now
        assert monitor
        self._drop_orphans(flow, condition)
        lines = [self.unpaired[name][event] for event in condition.events]
        lane, stopped = (
            self._roster.lanes[name],
            self._roster.entries[name].paused or flow.root.hold,
        )
        is_full = len(lane.queued) > MAX_BACKLOG - _REFILL
        while True:
            self._drop_unwanted(flow, condition, lines)
            ready = [line for line in lines if line and line[0].occurrence.may_be_by(monitor.until)]
            if condition.count is not None and monitor.starts >= condition.count:
                self._close(flow, f"it has made its {condition.count} starts")
                return
            if (
                stopped
                or is_full
                or len(lane.queued) >= MAX_BACKLOG
                or len(ready) < (len(lines) if condition.when == "all" else 1)
            ):
                break
            chosen = ready if condition.when == "all" else [min(ready, key=lambda line: line[0].id)]
            self._start(flow, condition, [self._take(line) for line in chosen])
        closing = float("inf") if monitor.until is None else self._world.once_seen(monitor.until)
        if now >= closing:
            check_deadlines(
                flow, ROOT, max(deadlines(flow, ROOT).values(), default=now)
            )  # nothing will meet them now
            self._close(flow, "its period is over" + ", and nothing started" * (not monitor.starts))
            return
        aging = [line[0].occurrence.time + condition.max_age for line in ready if condition.max_age]
        alarm = min((*aging, closing))
        if alarm != float("inf") and self._alarms.get(name) != alarm:
            self._alarms[name] = alarm
            flow.wake_at(alarm, ROOT)

    def _take(self, line: deque[Unpaired]) -> Unpaired:
        unpaired = line.popleft()
        self._world.changes.unpaired[unpaired.id] = None
        return unpaired

    def _drop_orphans(self, flow: Flow, condition: StartCondition) -> None:
        for event, line in self.unpaired[flow.generation.jobnet].items():
            if line and event not in condition.events:
                remark = f"{len(line)} unpaired occurrences of {event} were dropped, as it left the condition"
                flow.edit_generation().remark = remark
                flow.notify("skipped", ROOT, remark)
                while line:
                    self._take(line)

    def _drop_unwanted(
        self, flow: Flow, condition: StartCondition, lines: list[deque[Unpaired]]
    ) -> None:
        monitor = flow.generation.monitor
        assert monitor

        def is_unwanted(time: float) -> bool:
            if condition.max_age is not None and self._world.now - time >= condition.max_age:
                return True
            if monitor.last_start is None or not condition.cooldown:
                return False
            kept_for_pairing = (
                len(lines) > 1 and condition.when == "all" and time <= monitor.last_start
            )
            return time < monitor.last_start + condition.cooldown and not kept_for_pairing

        for line in lines:
            while line and is_unwanted(line[0].occurrence.time):
                self._take(line)
                flow.edit_generation()
                monitor.ignored += 1

    def _start(self, flow: Flow, condition: StartCondition, pair: list[Unpaired]) -> None:
        roster, watcher = self._roster, flow.edit_generation()
        assert watcher.monitor
        watcher.monitor.starts += 1
        watcher.monitor.last_start = max(unpaired.occurrence.time for unpaired in pair)
        day = watcher.date if watcher.scheduled else None
        started = roster.create(
            watcher.jobnet, Origin.CONDITION, roster.start_now(watcher.jobnet, watcher.params, day)
        )
        started.generation.by = " and ".join(unpaired.event for unpaired in pair)
        try:
            for unpaired in pair:
                job = condition.events[unpaired.event]
                started.generation.passed |= passed_values(job, unpaired.occurrence.information)
        except UnusableValue as error:
            started.generation.due, started.generation.started = True, self._world.now
            end(started, ROOT, Status.FAILED, str(error))
        else:
            admission.arrive(roster, started)

    def _watch(self, name: str, flow: Flow | None, events: dict[str, EventJob]) -> None:
        """A monitor whose occurrences pile up stops reading; its cursor keeps the rest for later."""
        watches, effects = self._watches[name], self._world.changes.effects
        params = flow.graph.jobnet.params | flow.generation.params if flow else {}
        wanted = {
            event: (job, params, flow and flow.generation.id)
            for event, job in events.items()
            if len(self.unpaired[name][event])
            < (MAX_BACKLOG if event in watches else MAX_BACKLOG // 2)
        }
        for event, (key, what) in list(watches.items()):
            if wanted.get(event) != what:
                effects.append(StopMonitor(key))
                del watches[event]
        for event, what in wanted.items():
            if flow and event not in watches:
                key = ConditionKey(name, event, next(_serials))
                watches[event] = (key, what)
                watching, values = (
                    self._watching(name, event, events),
                    variables.visible(flow, ROOT),
                )
                effects.append(
                    StartMonitor(key, events[event], values, watching.since, watching.cursor)
                )
        if not watches:
            del self._watches[name]

    def _watching(self, name: str, event: str, events: dict[str, EventJob]) -> MonitorState:
        entry, source = self._roster.edit_entry(name), events[event].source
        kind = f"{type(source).__name__}:{getattr(source, 'host', '')}"
        if event not in entry.watching or entry.watching[event].source != kind:
            entry.watching[event] = MonitorState(kind, self._inherited_cursor(name, events, source))
        if entry.watching.keys() >= events.keys():
            entry.watching = {known: entry.watching[known] for known in events}
        watching, keys = entry.watching[event], digest(source)
        if watching.keys != keys:  # what an edit adds is watched from now on
            watching.keys, watching.since = keys, self._world.now
        return watching

    def _inherited_cursor(self, name: str, events: dict[str, EventJob], source: Source) -> Any:
        """To rename an event, or a jobnet's file, must not make the files that are left in place count again."""
        if not (isinstance(source, Files) and source.existing and "create" in source.on):
            return None
        entries, keys = self._roster.entries, digest(source)
        departed = [
            watching for event, watching in entries[name].watching.items() if event not in events
        ]
        departed += (
            watching
            for other in entries.values()
            if other.missing
            for watching in other.watching.values()
        )
        same = [watching for watching in departed if watching.keys == keys]
        return max(same, key=lambda watching: watching.since).cursor if same else None
