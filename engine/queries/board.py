"""All jobnets at a glance, for `status` and for the console's tree."""

from collections.abc import Iterator
from itertools import islice

from engine.api.folders import Folders
from engine.api.queries import GetBoard
from engine.api.views import Board, JobnetView
from engine.core.commands import allowed, targets
from engine.core.flow.graph import ROOT
from engine.core.triggers import outages
from engine.core.triggers.registry import Registry
from engine.model.copies import for_each_of
from engine.model.reasons import Because
from engine.model.state import Generation, JobnetState
from engine.model.units import Unit
from engine.queries import problems
from engine.queries.plan import next_start
from engine.queries.show import awaited_event, is_to_approve, notes_of_jobnet, summary
from engine.queries.snapshot import Snapshot, is_listed

_LISTED = 50  # of the running ones, and of the problems: a backlog of thousands would bury the rest
_DEEPEST = 2000


def with_unit(snapshot: Snapshot, text: str) -> list[str]:
    """The jobnets that have a unit with this text in its `JOBNET/UNIT`, in any letter case."""
    text = text.casefold()
    found = []
    for name in filter(snapshot.registry.in_force, snapshot.registry.jobnets):
        if any(text in f"{name}/{unit.path}".casefold() for unit in _units_of(snapshot, name)):
            found.append(name)
    return found


def _units_of(snapshot: Snapshot, name: str) -> Iterator[Unit]:
    """The definition's; and where copies are made at run time, those of present generations."""
    registry = snapshot.registry
    units = registry.definition(name).units
    if not any(map(for_each_of, units)):
        yield from units
        return
    graphs = [registry.last_good(name)]
    if graphs[0].unlisted:
        graphs += (flow.graph for flow in registry.queues[name].running.values())
        graphs += (registry.flow_of(last).graph for last in snapshot.reader.last_started(name, 1))
    for graph in graphs:
        yield from (graph.units[unit] for unit in graph.within(ROOT))


def board(snapshot: Snapshot, query: GetBoard, folders: Folders) -> Board:
    registry = snapshot.registry
    engine = snapshot.engine
    view = Board(
        pid=None,
        folder=str(folders.definitions),
        profile=folders.profile,
        now=snapshot.now,
        timezone=registry.world.settings.timezone,
        frozen=registry.engine.frozen,
        frozen_until=registry.engine.frozen_until,
        freeze_note=registry.engine.freeze_note,
        planned_freezes=registry.engine.planned_freezes,
        triggers=registry.world.settings.triggers,
        problems=problems.of_engine(snapshot),
        recent=query.recent,
    )
    since = 0
    if engine:
        view.pid = engine.pid
        view.transient = engine.is_transient
        view.engine = engine.name
        view.engines = engine.engines
        view.instance = engine.instance
        view.revision = engine.revision
        since = query.since if query.instance == engine.instance else 0
    wanted = {name for name in query.anew if name in registry.jobnets}
    if not query.glance:
        is_first = not since or since < snapshot.revisions.first
        if is_first or since < snapshot.revisions.of_names:
            view.names = sorted(
                name for name, state in registry.jobnets.items() if is_listed(state)
            )
        if is_first:
            wanted.update(view.names or ())
        elif since != view.revision:
            wanted.update(_may_have_changed(snapshot, since))
    view.jobnets = [_jobnet_view(snapshot, name, query) for name in sorted(wanted)]
    return view


def _may_have_changed(snapshot: Snapshot, since: int) -> Iterator[str]:
    """The reasons of what is under way may change with any other jobnet."""
    registry = snapshot.registry
    changed = snapshot.revisions.changed_since(since)
    yield from (name for name in changed if is_listed(registry.jobnets.get(name)))
    for flow in registry.flows.values():
        if flow.generation.admitted or flow.generation.joining:
            yield flow.generation.jobnet


def _jobnet_view(snapshot: Snapshot, name: str, query: GetBoard) -> JobnetView:
    registry = snapshot.registry
    state = registry.jobnets[name]
    queue = registry.queues[name]
    own_problems = problems.of_jobnet(snapshot, name)
    view = JobnetView(
        name=name,
        next=next_start(registry, name),
        group=state.group,
        timezone=registry.timezone_of(name),
        paused=outages.is_paused_at(state, snapshot.now),
        paused_until=state.paused_until,
        notes=notes_of_jobnet(snapshot, name),
        error=state.error,
        missing=state.missing,
        note=_why_nothing_starts(registry, state),
        running=len(queue.running),
        queued=queue.backlog,
        problems=len(own_problems),
        own_problems=own_problems,
        actions=allowed.jobnet_actions(state, has_own_problem=bool(own_problems)),
    )
    if jobnet := registry.in_force(name):
        view.description = jobnet.root.description
        view.owner = jobnet.root.owner
        view.runbook = jobnet.root.runbook
        view.params = jobnet.params
        view.has_schedule = bool(jobnet.timing.schedules)
        events = jobnet.start.events.values() if jobnet.start else ()
        view.event = next(filter(None, map(awaited_event, events)), "")
    if state.numbers:
        latest = _latest(snapshot, name)
        view.latest = summary(snapshot, latest) if latest else None
        view.problems += snapshot.reader.count_problems(name)
    if queue.monitor:
        view.monitor = summary(snapshot, queue.monitor.generation)
    coming = targets.coming(registry, name) if query.recent else None
    if coming and (coming.generation.number or registry.world.settings.triggers):
        view.coming = summary(snapshot, coming.generation, coming)
    if query.recent and state.numbers:
        _list_generations(snapshot, view, query)
    return view


def _why_nothing_starts(registry: Registry, state: JobnetState) -> str:
    if pause := outages.pause_at(registry, state.name, registry.world.now):
        return str(pause)
    if state.set_aside:
        return "set aside after a bug; resume it to try again"
    jobnet = registry.in_force(state.name)
    has_triggers = jobnet is not None and bool(jobnet.start or jobnet.timing.has_rules)
    if has_triggers and not registry.world.settings.triggers:
        return str(Because.TRIGGERS_OFF())
    return "monitoring has ended; resume it to begin again" if state.monitor_ended else ""


def _latest(snapshot: Snapshot, name: str) -> Generation | None:
    """The newest that has started, or else the first that waits."""
    if started := snapshot.reader.last_started(name, 1):
        return started[0]
    queue = snapshot.registry.queues[name]
    waiting = queue.queued or queue.behind_failure or queue.ahead
    return waiting[min(waiting)].generation if waiting else None


def _list_generations(snapshot: Snapshot, view: JobnetView, query: GetBoard) -> None:
    """The most recent, and whichever others want attention, newest first."""
    name = view.name
    reader = snapshot.reader
    queue = snapshot.registry.queues[name]
    depth = min(_DEEPEST, query.deeper.get(name, query.recent))
    recent = reader.newest(name, depth + 1)
    view.more = len(recent) > depth and depth < _DEEPEST

    active = (flow.generation for flow in queue.active.values())
    under_way = (generation for generation in active if generation.started or generation.monitor)
    chosen = [*recent[:depth], *reader.last_started(name, 1)]
    if view.problems:
        chosen += reader.problem_generations(name, _LISTED)
    chosen += islice(under_way, _LISTED)
    chosen += (flow.generation for flow in islice(queue.ahead.values(), _LISTED))
    if name in query.also and (old := reader.numbered(name, query.also[name])):
        chosen.append(old)
    by_number = {generation.number: generation for generation in chosen}

    made = {known.generation: known for known in (view.latest, view.monitor) if known}
    for number in sorted(by_number, reverse=True):
        view.generations.append(made.get(number) or summary(snapshot, by_number[number]))
        if flow := snapshot.registry.flows.get(by_number[number].id):
            held = (unit for unit, state in flow.states.items() if state.steering.hold)
            view.held += sum(1 for unit in held if not flow.has_ended(unit))
            view.to_approve += sum(1 for unit in flow.graph.approvals if is_to_approve(flow, unit))
