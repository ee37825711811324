"""The status and the reason that an operator sees for a unit.

What has ended has a stored reason. For all else the reason is derived here, from the state as it is
now, so that none can be stale.
"""

from contextlib import suppress

from engine.core.flow import variables
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.results import account_of
from engine.core.triggers import admission, outages, prerequisites, queueing, sets
from engine.core.triggers.demands import demand_of
from engine.model.problems import Topic
from engine.model.reasons import NO_REASON, Because, Reason, explained, joined, verbatim
from engine.model.status import ENDED, Status
from engine.model.unit_state import UnitId
from engine.model.units import FileList
from engine.model.variables import UnusableValue, expand, names_in
from engine.queries.freezes import Freezes
from engine.queries.snapshot import Snapshot
from engine.schedules.clock import brief

_NAMES_SHOWN = 3


def status_of(flow: Flow, unit: UnitId) -> Status:
    state = flow.states[unit]
    if unit != ROOT and flow.root.status is Status.SKIPPED:
        return Status.BLOCKED
    if state.status in ENDED:
        return state.status
    if unit == ROOT and (status := _status_of_idle_generation(flow)):
        return status
    if state.status is not Status.RUNNING:
        return state.status
    if flow.graph.is_jobnet(unit) and _stands_held(flow, unit):
        return Status.HELD
    return Status.WAITING if unit in flow.graph.approvals else Status.RUNNING


def _status_of_idle_generation(flow: Flow) -> Status | None:
    """None if it is under way."""
    generation = flow.generation
    steering = flow.root.steering
    if generation.set_aside:
        return Status.HELD
    if steering.preset:
        return Status.SKIPPED
    if generation.admitted:
        return None
    if steering.hold or (generation.started and _stands_held(flow, ROOT)):
        return Status.HELD
    if generation.monitor:
        return flow.root.status
    if generation.queued_since is None and any(map(flow.is_running, flow.graph.prerequisites)):
        return None  # it has given up its place, to wait for an earlier date of its own jobnet
    return Status.QUEUED if generation.due else Status.WAITING


def _stands_held(flow: Flow, jobnet: UnitId) -> bool:
    """Whether it is held with nothing left running in it, or is a chain whose order is held."""
    node = flow.states[jobnet].order.at
    if node is not None:
        if flow.states[node].status is Status.HELD:
            return flow.holder(node) is not None
        return node in flow.graph.chains and _stands_held(flow, node)
    if flow.holder(jobnet) is None:
        return False
    within = flow.graph.within(jobnet)
    return not any(unit in within for unit in flow.running_units())


def reason_of(snapshot: Snapshot, flow: Flow, unit: UnitId) -> Reason:
    state = flow.states[unit]
    if unit != ROOT and flow.root.status is Status.SKIPPED:
        return Because.GENERATION_WAS(status=Status.SKIPPED.value)
    if state.status in ENDED:
        if state.punctuality.overdue:
            return Because.OVERDUE(cause=state.reason or verbatim("ended"))
        return state.reason
    if decided := _what_is_decided(flow, unit):
        return decided
    if unit == ROOT and flow.generation.monitor:
        return _why_monitoring(snapshot, flow)
    status = status_of(flow, unit)
    if status is Status.HELD and (holder := flow.holder(unit)) is not None:
        return _why_held(flow, holder, unit)
    if unit == ROOT and status in (Status.WAITING, Status.QUEUED):
        return _why_not_admitted(snapshot, flow)
    if state.status is Status.RUNNING:
        return _what_runs(snapshot, flow, unit)
    if state.status is Status.QUEUED:
        return _why_queued(snapshot, flow, unit)
    hold = state.steering.hold
    return joined(_why_waiting(flow, unit), hold.reason if hold else NO_REASON)


def _what_is_decided(flow: Flow, unit: UnitId) -> Reason:
    """What will become of a unit, whatever it is doing now."""
    state = flow.states[unit]
    if unit == ROOT and (bug := flow.problem(Topic.BUG)):
        return bug.reason
    if stop := state.steering.stop:
        report = state.reason if flow.has_process(unit) else NO_REASON
        return joined(Because.STOPPING(cause=stop.reason), report)
    if preset := state.steering.preset:
        if unit == ROOT:
            return preset.reason
        return Because.WILL_BE(status=preset.status.value, cause=preset.reason)
    if unit in flow.frozen and state.status is not Status.RUNNING:
        return Because.WAITS_FOR_RERUN()
    return NO_REASON


def _time(flow: Flow, instant: float) -> str:
    return brief(instant, flow.world.now, flow.generation.timezone)


def _some_of(names: list[str]) -> str:
    shown = ", ".join(names[:_NAMES_SHOWN])
    others = len(names) - _NAMES_SHOWN
    return f"{shown} and {others} more" if others > 0 else shown


def _why_held(flow: Flow, holder: UnitId, unit: UnitId) -> Reason:
    hold = flow.states[holder].steering.hold
    assert hold
    if holder == unit:
        return hold.reason
    return Because.HELD_WITH(holder=flow.label(holder), hold=hold.reason)


def _why_not_admitted(snapshot: Snapshot, flow: Flow) -> Reason:
    registry = snapshot.registry
    generation = flow.generation
    if generation.joining:
        members = [member.target() for member in sets.awaited_members(registry, flow)]
        return Because.WAITS_FOR_MEMBERS(members=_some_of(members))
    if not generation.due:
        time = queueing.start_time(flow)
        if time <= snapshot.now and admission.waits_for_file(registry, generation.jobnet):
            return Because.WAITS_FOR_FILE()
        code = Because.DELAYED_UNTIL if flow.root.steering.not_before else Because.STARTS_AT
        return joined(code(time=_time(flow, time)), outage_ahead(snapshot, flow))
    for running in registry.queues[generation.jobnet].running.values():
        limit = admission.max_running(registry, flow)
        return Because.MAX_RUNNING(limit=limit, generation=running.target())
    return Because.WAITS_FOR_ENGINE()


def outage_ahead(snapshot: Snapshot, flow: Flow) -> Reason:
    """What will keep a coming generation from running at its time."""
    registry = snapshot.registry
    generation = flow.generation
    time = queueing.start_time(flow)
    cause = outages.pause_at(registry, generation.jobnet, time)
    if generation.origin.is_timed and not registry.world.settings.triggers:
        cause = Because.TRIGGERS_OFF()
    if cause:
        return Because.WILL_BE(status=Status.SKIPPED.value, cause=cause)
    freezes = Freezes(registry.engine, snapshot.now)
    window = None if generation.steered else flow.graph.jobnet.startup_window
    return freezes.effect_on(time, generation.timezone, window, usual=lambda: 0.0)


def _what_runs(snapshot: Snapshot, flow: Flow, unit: UnitId) -> Reason:
    graph = flow.graph
    if unit == ROOT and (failure := flow.problem(Topic.FAILURE)):
        return failure.reason
    if graph.is_jobnet(unit):
        return _where_jobnet_stands(snapshot, flow, unit)
    if unit in graph.event_jobs:
        return _what_is_awaited(snapshot, flow, unit)
    if unit in graph.senders and (freeze := outages.freeze_reason(snapshot.registry.engine)):
        return flow.states[unit].reason or freeze
    return flow.states[unit].reason or _how_it_runs(flow, unit)


def _how_it_runs(flow: Flow, unit: UnitId) -> Reason:
    attempts = flow.states[unit].attempts
    if not attempts.retries:
        return Because.RUNNING_ON(host=attempts.host) if attempts.host else Because.RUNNING()
    count = flow.graph.jobs[unit].retry.count
    if attempts.host:
        return Because.RETRYING_ON(number=attempts.retries, count=count, host=attempts.host)
    return Because.RETRYING(number=attempts.retries, count=count)


def _where_jobnet_stands(snapshot: Snapshot, flow: Flow, jobnet: UnitId) -> Reason:
    inner = _foremost(flow, jobnet)
    if jobnet in flow.graph.fan_outs:
        count = len(flow.graph.children[jobnet])
        so_far = Because.COPIES_SO_FAR(ended=flow.tally.ended_children(jobnet), count=count)
        return (
            so_far if inner is None else joined(so_far, _where_unit_stands(snapshot, flow, inner))
        )
    if inner is None:
        return Because.IN_PROGRESS()
    return _where_unit_stands(snapshot, flow, inner)


def _where_unit_stands(snapshot: Snapshot, flow: Flow, inner: UnitId) -> Reason:
    if flow.has_process(inner) and not flow.states[inner].reason:
        return Because.AT_UNIT(unit=flow.label(inner))
    return Because.IN_UNIT(path=flow.label(inner), cause=reason_of(snapshot, flow, inner))


def _foremost(flow: Flow, jobnet: UnitId) -> UnitId | None:
    """The unit that best tells where a jobnet stands: one that runs, or else one that could."""
    first_in_turn = None
    for unit in flow.graph.inside(jobnet):
        state = flow.states.get(unit)
        if state is None or state.turn is None or state.status in ENDED:
            continue
        if state.status is not Status.RUNNING:
            first_in_turn = first_in_turn or unit
        elif not flow.graph.is_jobnet(unit):
            return unit
    return first_in_turn


def _expanded(flow: Flow, unit: UnitId, template: str) -> str:
    """The engine's own variables may be secrets, so those stay as they are written."""
    as_written = {name: f"${{{name}}}" for name in names_in(template)}
    if not as_written:
        return template
    with suppress(UnusableValue):
        values = variables.inherited(flow, unit) | variables.built_ins(flow, unit)
        return expand(template, as_written | values)
    return template


def _what_is_awaited(snapshot: Snapshot, flow: Flow, unit: UnitId) -> Reason:
    state = flow.states[unit]
    what = _expanded(flow, unit, str(flow.graph.event_jobs[unit].source))
    reason = Because.WAITS_FOR(what=what)
    if state.punctuality.expires:
        reason = Because.WAITS_UNTIL(what=what, time=_time(flow, state.punctuality.expires))
    if wanted := flow.graph.prerequisites.get(unit):
        return explained(
            reason, prerequisites.judge(snapshot.registry, wanted, flow.generation).reason
        )
    return explained(reason, state.reason)


def _why_queued(snapshot: Snapshot, flow: Flow, unit: UnitId) -> Reason:
    if freeze := outages.freeze_reason(snapshot.registry.engine):
        return freeze
    obstacle = snapshot.occupancy.obstacle(demand_of(flow, unit))
    holders = ", ".join(holder.flow.target(holder.unit) for holder in obstacle.some_holders())
    return explained(obstacle.reason, verbatim(holders)) or Because.WAITS_FOR_ENGINE()


def awaited(flow: Flow, unit: UnitId) -> list[UnitId]:
    """The units whose end a waiting unit waits for."""
    graph = flow.graph
    if graph.is_node(unit):
        node = flow.states[graph.parent[unit]].order.at
        return [] if node in (None, unit) else [node]
    before = (*flow.needs(unit), *graph.covers[unit], *graph.members.get(unit, ()))
    return [earlier for earlier in before if not flow.has_ended(earlier)]


def _why_waiting(flow: Flow, unit: UnitId) -> Reason:
    graph = flow.graph
    state = flow.states[unit]
    not_before = state.steering.not_before
    if not_before and not_before > flow.world.now:
        return _why_delayed(flow, unit, _time(flow, not_before))
    if others := awaited(flow, unit):
        names = _some_of([graph.units[other].name for other in others])
        if graph.is_node(unit):
            return Because.ORDER_IS_AT(node=names)
        if graph.covers[unit]:
            return Because.RUNS_IF_FAILS(names=names)
        return Because.WAITS_FOR(what=names)
    if unit in graph.unlisted and state.turn is not None and flow.generation.admitted:
        source = graph.fan_outs[unit].source
        if isinstance(source, FileList):
            return Because.LISTING_FILES(pattern=_expanded(flow, unit, source.pattern.text))
    parent = graph.parent[unit]
    if unit == ROOT or (flow.is_running(parent) and flow.generation.admitted):
        return account_of(flow, unit) if state.reason else Because.WAITS_FOR_ENGINE()
    if parent == ROOT:
        return Because.WAITS_FOR_GENERATION()
    return Because.WAITS_FOR_JOBNET(jobnet=flow.label(parent))


def _why_delayed(flow: Flow, unit: UnitId, time: str) -> Reason:
    state = flow.states[unit]
    if not state.attempts.retries:
        return Because.DELAYED_UNTIL(time=time)
    count = flow.graph.jobs[unit].retry.count
    return joined(
        state.reason, Because.RETRY_AT(number=state.attempts.retries, count=count, time=time)
    )


def _why_monitoring(snapshot: Snapshot, flow: Flow) -> Reason:
    monitoring = flow.generation.monitor
    condition = flow.graph.jobnet.start
    if not condition or not monitoring:
        return Because.CONDITION_GONE()
    unpaired = snapshot.reader.count_unpaired(flow.generation.jobnet)
    sources = [_source_in_words(flow, event, unpaired.get(event, 0)) for event in condition.events]
    conjunction = " and " if condition.when == "all" else " or "
    facts = [Because.MONITORS(sources=conjunction.join(sources))]
    if monitoring.starts and condition.count:
        facts.append(Because.STARTED_OF(count=monitoring.starts, limit=condition.count))
    elif monitoring.starts:
        facts.append(Because.STARTED_SO_FAR(count=monitoring.starts))
    if monitoring.ignored:
        facts.append(Because.ONLY_COUNTED(count=monitoring.ignored))
    if monitoring.until:
        facts.append(Because.UNTIL(time=_time(flow, monitoring.until)))
    if flow.root.steering.hold:
        facts.append(flow.root.steering.hold.reason)
    return joined(*facts)


def _source_in_words(flow: Flow, event: str, unpaired: int) -> str:
    assert flow.graph.jobnet.start and flow.generation.monitor
    source = str(flow.graph.jobnet.start.events[event].source)
    if names_in(source) <= flow.graph.jobnet.params.keys():
        source = _expanded(flow, ROOT, source)
    notes = []
    if trouble := flow.problem(Topic.MONITOR, event):
        notes.append(str(trouble.reason.arguments["cause"]))
    if note := flow.generation.monitor.notes.get(event):
        notes.append(note)
    if unpaired:
        notes.append(f"{unpaired} unpaired")
    return f"{source} ({', '.join(notes)})" if notes else source
