"""Notices work that makes no progress, and makes it a `stalled` problem.

Nothing happens when something hangs, so a timer must look. A jobnet is looked at `stall_after` past
any change in it. Each test that a look makes is of the form "has this lasted so long?", and one
that is not true yet says when to look again. So a healthy estate costs few looks, and an idle one
none.

A guard that cries wolf is soon ignored. So a unit under a timeout or a deadline is left to that,
and a queue is no stall while what is ahead of it takes its usual time.
"""

from math import inf

from engine.core.alarms import Alarms
from engine.core.faults import Blame
from engine.core.flow.deadlines import DEADLINE
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.notices import Audience
from engine.core.problems import ENGINE
from engine.core.triggers import failure_holds, outages, prerequisites, queueing, sets
from engine.core.triggers.conditions import Conditions
from engine.core.triggers.demands import demand_of
from engine.core.triggers.occupancy import Holder, Occupancy
from engine.core.triggers.registry import JobnetQueue, Registry
from engine.core.triggers.usual import Usual, UsualTimes
from engine.model.durations import DAY, HOUR, format_duration
from engine.model.events import Interval
from engine.model.problems import ProblemKind, Topic
from engine.model.reasons import NO_REASON, Because, Reason
from engine.model.status import Status
from engine.model.unit_state import UnitId

_TIMES_THE_USUAL = 3
_LOOKS_AT_A_QUEUE = 3  # in each `stall_after`, since what is ahead may change in another jobnet
_BETWEEN_LOOKS_AT_A_WAIT = 12 * HOUR
_LONGEST_GRACE_AFTER_FREEZE = 6 * HOUR
UNPAIRED_FOR = DAY

_Awaited = dict[Flow, list[Flow]]
"""What each generation waits for. The looks of one tick share it, as they end no wait."""


class StallWatch:
    def __init__(self, registry: Registry, occupancy: Occupancy, conditions: Conditions) -> None:
        self.registry = registry
        self.occupancy = occupancy
        self.conditions = conditions
        self.usual = UsualTimes(registry)
        self.is_on = True
        self._next_looks = Alarms()

    def stall_after(self, name: str) -> float:
        jobnet = self.registry.in_force(name)
        own = jobnet.stall_after if jobnet else None
        return self.registry.world.settings.stall_after if own is None else own

    def next_time(self) -> float | None:
        return self._next_looks.next_time()

    def note_change(self, name: str, within: float = inf) -> None:
        """Something has begun or ended in a jobnet, so look at it in good time."""
        queue = self.registry.queues[name]
        only_monitors = len(queue.active) == 1 and queue.monitor is not None
        if not self.is_on or not queue.active:
            return
        if only_monitors and not self.conditions.oldest_unpaired(name):
            return
        patience = min(self.stall_after(name), within)
        self._next_looks.set_no_later(name, self.registry.world.now + patience)

    def tick(self, until: float) -> None:
        awaited: _Awaited = {}
        for name in self._next_looks.take_due(until):
            with Blame(name):
                look = _Look(self, name, awaited)
                look.at_jobnet()
            self._next_looks.set_no_later(name, look.again_at)

    def review(self, flow: Flow) -> None:
        """A generation has changed. If it had stalled, see whether that is over."""
        problem = flow.problem(Topic.STALL)
        if problem and not flow.ended:
            unit = flow.graph.by_path.get(problem.unit, ROOT)
            look = _Look(self, flow.generation.jobnet, {})
            # To seek a ring walks all that it waits for, and thousands may change in one input.
            parts = problem.reason.parts()
            look.seeks_rings = any(part.has_code(Because.WAIT_FOR_EACH_OTHER) for part in parts)
            if not look.at_unit(flow, unit):
                flow.close_problem(Topic.STALL)


class _Look:
    """One look at one jobnet. Each `at_` method gives the reason of a stall, or none."""

    def __init__(self, watch: StallWatch, name: str, awaited: _Awaited) -> None:
        self._awaited = awaited
        self._watch = watch
        self._registry = watch.registry
        self._name = name
        self._now = watch.registry.world.now
        self._patience = watch.stall_after(name)
        self._usual_times: dict[str, Usual] = {}  # by jobnet; each costs a query
        self.seeks_rings = True
        self.again_at = inf

    def _has_lasted(self, since: float, duration: float) -> bool:
        if self._now >= since + duration:
            return True
        self.again_at = min(self.again_at, since + duration)
        return False

    def _has_waited(self, since: float, duration: float) -> bool:
        """The same for a wait for other work. A freeze that has an end, or is over, excuses it.

        That excuse runs out well within a day, or a nightly freeze would hide a stall for good.
        """
        engine = self._registry.engine
        thaw = engine.frozen_until or engine.thawed
        grace = min(duration, _LONGEST_GRACE_AFTER_FREEZE)
        return self._has_lasted(since, duration) and self._has_lasted(thaw, grace)

    def _keep_looking(self) -> None:
        self.again_at = min(self.again_at, self._now + self._patience / _LOOKS_AT_A_QUEUE)

    def at_jobnet(self) -> None:
        """Of a long queue only the first is looked at, or each would be a problem of its own."""
        queue = self._registry.queues[self._name]
        if self._registry.jobnets[self._name].set_aside:
            return
        started = [flow for flow in queue.active.values() if flow.generation.started]
        others = [*_first_waiting(queue), queue.monitor]
        for flow in [*started, *(flow for flow in others if flow and flow not in started)]:
            if not flow.generation.set_aside:
                with flow.blame():
                    self._at_generation(flow)

    def _at_generation(self, flow: Flow) -> None:
        known = flow.problem(Topic.STALL)
        demands_seen = set()
        for unit in flow.touched():
            if flow.states[unit].status is Status.QUEUED:  # those behind the first fare no better
                if demand_of(flow, unit) in demands_seen:
                    continue
                demands_seen.add(demand_of(flow, unit))
            if reason := self.at_unit(flow, unit):
                if unit != ROOT:
                    reason = Because.IN_UNIT(path=flow.label(unit), cause=reason)
                if known is None or known.reason != reason:
                    flow.open_problem(ProblemKind.STALLED, Topic.STALL, reason, unit)
                return
        flow.close_problem(Topic.STALL)

    def at_unit(self, flow: Flow, unit: UnitId) -> Reason:
        state = flow.states[unit]
        if unit == ROOT and flow.generation.monitor:
            return self._at_monitor(flow)
        if unit == ROOT:
            return self._at_queued_start(flow)
        if state.status is Status.QUEUED:
            return self._at_queued_job(flow, unit)
        if flow.has_ended(unit) or flow.graph.is_jobnet(unit):
            return NO_REASON
        if stuck := self._at_stuck_attempt(flow, unit):
            return stuck
        if _is_under_a_limit(flow, unit) or unit in flow.graph.approvals:
            return NO_REASON  # an approval that waits is a problem of its own kind
        if state.status is Status.RUNNING:
            return self._at_prerequisite(flow, unit) or self._at_long_attempt(flow, unit)
        is_retrying = state.attempts.retries and state.status is Status.WAITING
        if is_retrying and state.started and self._has_lasted(state.started, self._a_day):
            return Because.LASTED_A_DAY(time=_moment(flow, state.started))
        return NO_REASON

    @property
    def _a_day(self) -> float:
        return max(DAY, self._patience)

    def _at_monitor(self, flow: Flow) -> Reason:
        condition = flow.graph.jobnet.start
        oldest = self._watch.conditions.oldest_unpaired(self._name)
        if oldest is None or condition is None or condition.max_age is not None:
            return NO_REASON
        if condition.when != "all" or len(condition.events) < 2:
            return NO_REASON
        time = oldest.occurrence.time
        if self._registry.jobnets[self._name].paused or not self._has_lasted(time, UNPAIRED_FOR):
            return NO_REASON
        return Because.UNPAIRED_SINCE(event=oldest.event, time=_moment(flow, time))

    def _at_stuck_attempt(self, flow: Flow, unit: UnitId) -> Reason:
        """A silent host, or a kill without effect. A timeout that has run out excuses neither."""
        state = flow.states[unit]
        since = state.attempts.stuck_since
        expires = state.punctuality.expires
        if expires is not None and not state.steering.stop:
            since = expires if flow.has_process(unit) else None
        if since is None:
            return NO_REASON
        job = flow.graph.jobs.get(unit)
        is_being_stopped = state.steering.stop is not None or expires is not None
        grace = job.kill_grace if job and is_being_stopped else 0.0
        if not self._has_lasted(since, max(self._patience, grace + 1)):
            return NO_REASON
        cause = state.reason or Because.KILL_WITHOUT_EFFECT()
        return Because.STUCK_SINCE(time=_moment(flow, since), cause=cause)

    def _at_long_attempt(self, flow: Flow, unit: UnitId) -> Reason:
        began = flow.states[unit].attempts.started
        event_job = flow.graph.event_jobs.get(unit)
        if began is None or (event_job and isinstance(event_job.source, Interval)):
            return NO_REASON
        has_lasted = self._has_lasted if unit in flow.graph.jobs else self._has_waited
        if not has_lasted(began, self._patience):
            return NO_REASON
        if unit in flow.graph.senders and self._registry.engine.frozen:
            return self._at_freeze(flow, unit, began)
        usual = self._usual(Holder(flow, unit))
        time = _moment(flow, began)
        if usual is None:
            return Because.LASTED_A_DAY(time=time) if has_lasted(began, DAY) else NO_REASON
        if has_lasted(began, _TIMES_THE_USUAL * usual):
            return Because.LASTED_UNUSUALLY(time=time, usual=format_duration(usual))
        return NO_REASON

    def _usual(self, holder: Holder) -> float | None:
        flow, unit = holder
        name = flow.generation.jobnet
        if name not in self._usual_times:
            self._usual_times[name] = self._watch.usual.of(name)
        return self._usual_times[name].time_of(flow.graph, unit)

    # Queues.

    def _at_queued_start(self, flow: Flow) -> Reason:
        generation = flow.generation
        queue = self._registry.queues[self._name]
        is_queued = generation.id in queue.queued or generation.behind_failure
        if not is_queued or generation.queued_since is None:
            return NO_REASON
        if _is_under_a_limit(flow, ROOT, is_queued=True):
            return NO_REASON
        if not self._has_waited(max(generation.queued_since, queue.last_end), self._patience):
            return NO_REASON
        if flow.root.steering.hold and any(map(_is_held_as_a_problem, queue.running.values())):
            return NO_REASON  # they were held together, and that problem speaks for all
        if generation.behind_failure and not queue.running:
            cause = failure_holds.reason(self._registry, self._name)
        else:
            cause = self._why_hopeless([Holder(other, ROOT) for other in queue.running.values()])
        time = _moment(flow, generation.queued_since)
        return Because.QUEUED_SINCE(time=time, cause=cause) if cause else NO_REASON

    def _at_queued_job(self, flow: Flow, unit: UnitId) -> Reason:
        state = flow.states[unit]
        since = max(state.turn or self._now, state.steering.not_before or 0.0)
        if not self._has_waited(since, self._patience):
            return NO_REASON
        self._keep_looking()  # also in a freeze, whose end may change nothing in this jobnet
        if self._registry.engine.frozen:
            return self._at_freeze(flow, unit, since)
        # A job's own timeout begins only with its attempt, so it would never end this wait.
        if _is_under_a_limit(flow, unit, is_queued=True):
            return NO_REASON
        obstacle = self._watch.occupancy.obstacle(demand_of(flow, unit))
        cause = obstacle.reason
        if obstacle.slots is not None:
            if self._now < obstacle.slots.last_freed + self._patience:
                return NO_REASON
            cause = self._why_hopeless(list(obstacle.slots.holders.values()))
        elif cause.has_code(Because.POOL_RESERVED) and not self._has_waited(since, self._a_day):
            return NO_REASON  # so far, the stall of the job that has reserved the slot will do
        return Because.QUEUED_SINCE(time=_moment(flow, since), cause=cause) if cause else NO_REASON

    def _why_hopeless(self, ahead: list[Holder]) -> Reason:
        """A reason if there is no telling when any of those that are ahead will end."""
        reasons = [self._why_no_end_in_sight(holder) for holder in ahead]
        return reasons[0] if reasons and all(reasons) else NO_REASON

    def _why_no_end_in_sight(self, holder: Holder) -> Reason:
        flow, unit = holder
        target = flow.target(unit)
        if unit == ROOT and _stands_still(flow):
            return Because.BEHIND_HELD(target=target)
        if flow.problem(Topic.STALL) or flow.generation.set_aside:
            return Because.BEHIND_STALLED(target=target)
        if self._usual(holder) is None:
            return Because.BEHIND_UNTIMED(target=target)
        return NO_REASON

    def _at_freeze(self, flow: Flow, unit: UnitId, since: float) -> Reason:
        """The freeze is the one problem, and not each generation that it keeps back."""
        registry = self._registry
        if not registry.problems.find(ENGINE, Topic.FREEZE):
            reason = Because.FREEZE_COSTS_STARTS(
                user=registry.engine.frozen, target=flow.target(unit), time=_moment(flow, since)
            )
            audience = Audience(ENGINE, flow.target(), flow.graph.jobnet.notify)
            registry.problems.open(audience, ProblemKind.STALLED, Topic.FREEZE, reason)
        return NO_REASON

    # Waits for other jobnets.

    def _at_prerequisite(self, flow: Flow, unit: UnitId) -> Reason:
        """Its usual time may be days, after one bad week. That must not hide a wait in vain."""
        began = flow.states[unit].attempts.started
        wanted = flow.graph.prerequisites.get(unit)
        if wanted is None or began is None or not self._has_lasted(began, self._patience):
            return NO_REASON
        self.again_at = min(self.again_at, self._now + _BETWEEN_LOOKS_AT_A_WAIT)
        if self.seeks_rings and (ring := self._at_ring(flow)):
            return ring
        if not self._has_lasted(began, self._a_day):  # no freeze explains a wait in vain
            return NO_REASON
        verdict = prerequisites.judge(self._registry, wanted, flow.generation)
        if any(self._will_not_come(finding) for finding in verdict.lacking):
            return Because.WAITS_IN_VAIN(time=_moment(flow, began), lacking=verdict.reason)
        awaited = self._registry.present_name(wanted.jobnet)
        if awaited != self._name and self._has_stall(awaited):
            return Because.WAITS_FOR_STALLED(time=_moment(flow, began), target=awaited)
        if any(self._has_long_been_queued(finding) for finding in verdict.lacking):
            return Because.WAITS_FOR_QUEUED(time=_moment(flow, began), lacking=verdict.reason)
        return NO_REASON

    def _has_long_been_queued(self, lacking: prerequisites.Finding) -> bool:
        since = lacking.generation.queued_since if lacking.generation else None
        return since is not None and self._has_waited(since, self._a_day)

    def _has_stall(self, name: str) -> bool:
        queue = self._registry.queues[name]
        foremost = [*queue.running.values(), *_first_waiting(queue)]
        return any(flow.problem(Topic.STALL) for flow in foremost)

    def _will_not_come(self, lacking: prerequisites.Finding) -> bool:
        """Whether it has ended badly, or was planned for the past and has no generation."""
        if lacking.generation:
            return lacking.generation.has_ended
        start = lacking.item.start
        return lacking.status is not None or (start is not None and start.time < self._now)

    def _at_ring(self, flow: Flow) -> Reason:
        """The member whose change has closed a ring is looked at for that change, and finds it."""
        awaited_from: dict[Flow, Flow] = {}
        pending = [flow]
        while pending and flow not in awaited_from:
            waiter = pending.pop()
            if waiter not in self._awaited:
                self._awaited[waiter] = list(dict.fromkeys(self._awaited_by(waiter)))
            for other in self._awaited[waiter]:
                if other not in awaited_from:
                    awaited_from[other] = waiter
                    pending.append(other)
        if flow not in awaited_from:
            return NO_REASON
        ring = [flow, awaited_from[flow]]
        while ring[-1] is not flow:
            ring.append(awaited_from[ring[-1]])
        return Because.WAIT_FOR_EACH_OTHER(ring=" -> ".join(map(Flow.target, reversed(ring))))

    def _awaited_by(self, flow: Flow) -> list[Flow]:
        """The generations that one waits for, if that is all that it does."""
        registry = self._registry
        generation = flow.generation
        if generation.joining:
            return sets.awaited_members(registry, flow)
        if generation.id in registry.queues[generation.jobnet].queued:
            return list(registry.queues[generation.jobnet].running.values())
        awaited: list[Flow] = []
        for unit in flow.running_units():
            if unit not in flow.graph.prerequisites:
                return []
            verdict = prerequisites.judge(registry, flow.graph.prerequisites[unit], generation)
            ids = (finding.generation.id for finding in verdict.lacking if finding.generation)
            awaited += (registry.flows[other] for other in ids if other in registry.flows)
        return awaited


def _first_waiting(queue: JobnetQueue) -> list[Flow]:
    """The first in line, and the first of those that are held behind a failure."""
    firsts = (queueing.first_in_line(queue), next(iter(queue.behind_failure.values()), None))
    return [flow for flow in firsts if flow]


def _is_under_a_limit(flow: Flow, unit: UnitId, *, is_queued: bool = False) -> bool:
    """Whether a timeout or a deadline will raise the alarm, if this takes too long."""
    for level in flow.graph.lineage(unit):
        definition = flow.graph.units[level]
        if flow.graph.with_deadline and not flow.generation.backfill and not _was_late(flow, level):
            if definition.deadline or (is_queued and level == unit and definition.start_deadline):
                return True
        if definition.timeout and not (is_queued and level == unit):
            return True
    return False


def _was_late(flow: Flow, unit: UnitId) -> bool:
    """A deadline is flagged only once, so it says nothing if a rerun hangs after that."""
    was_flagged = DEADLINE in flow.states[unit].punctuality.late
    return was_flagged and flow.problem(Topic.DEADLINE) is None


def _is_held_as_a_problem(flow: Flow) -> bool:
    problem = flow.problem(Topic.HOLD)
    return problem is not None and not problem.acknowledged


def _stands_still(flow: Flow) -> bool:
    """Whether a generation waits for a person, and has nothing else under way."""
    if any(unit not in flow.graph.approvals for unit in flow.running_units()):
        return False
    if flow.running_units() or flow.root.steering.hold:
        return True
    statuses = {state.status for state in flow.states.values()}
    return Status.HELD in statuses and Status.QUEUED not in statuses


def _moment(flow: Flow, instant: float) -> str:
    return outages.moment(instant, flow.generation.timezone)
