"""Job sets: a generation that ends initiates other jobnets, with its date, id, tag and parameter.

A jobnet runs once for each start of a set, however many members initiate it. The first of them
makes its generation, which is then *joining*: it waits until no member is left that could initiate
it too. What is initiated on another host waits in the same way, in `outgoing`.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.readiness import arm
from engine.core.triggers import admission, outgoing, queueing
from engine.core.triggers.registry import Registry
from engine.core.triggers.work import DateWork
from engine.model.durations import format_duration
from engine.model.jobnet import Initiation
from engine.model.ledger import Work
from engine.model.limits import MAX_BACKLOG
from engine.model.problems import ProblemKind, Topic
from engine.model.reasons import NO_REASON, Because, Reason
from engine.model.state import Generation, JobSet, Origin
from engine.model.timing import PlannedStart
from engine.model.variables import SET_PARAMETER


class Cause(NamedTuple):
    """What initiates a member."""

    by: str  # the target of the member that has ended
    starter: str
    work: list[Work]  # that member's, and that which began the set, if they are in this ledger
    work_elsewhere: str = ""  # names the work that began the set, if another engine sends this


def next_member(job_set: JobSet) -> JobSet:
    """The membership of whatever follows a member: it begins with the parameter as that left it."""
    parameter = job_set.parameter if job_set.handed_on is None else job_set.handed_on
    return replace(job_set, parameter=parameter, handed_on=None)


def initiate(registry: Registry, flow: Flow) -> None:
    """Fire each entry of an ended generation's `initiates` that fits its status, at most once."""
    generation = flow.generation
    if generation.started and not generation.unusable:
        flow.edit_generation().set.handed_on = flow.scopes.leaving(ROOT).get(SET_PARAMETER)
    due = {
        position: initiation
        for position, initiation in enumerate(flow.graph.jobnet.all_initiations)
        if flow.root.status in initiation.on and position not in generation.initiated
    }
    if not due or generation.no_initiates:
        return
    if lateness := _past_execution_window(flow, ", ".join(map(str, due.values()))):
        remark = flow.edit_generation().remark = Because.NOT_INITIATED(what=lateness)
        flow.records.outbox.send(flow.audience(), "skipped", remark)
        return
    if generation.remark.has_code(Because.NOT_INITIATED):  # of an earlier end
        flow.edit_generation().remark = NO_REASON
    flow.close_problem(Topic.INITIATION)
    for position, initiation in due.items():
        if obstacle := _why_not_initiate(registry, generation, initiation):
            remark = flow.edit_generation().remark = Because.NOT_INITIATED(what=obstacle)
            flow.open_problem(ProblemKind.ERROR, Topic.INITIATION, remark, anew=True)
            continue
        flow.edit_generation().initiated = [*generation.initiated, position]
        if initiation.host:
            outgoing.add(registry, flow, initiation, next_member(generation.set).parameter)
        else:
            _initiate_one(registry, flow, initiation.jobnet)


def _past_execution_window(flow: Flow, names: str) -> Reason:
    generation = flow.generation
    window = flow.graph.jobnet.execution_window
    was_due = generation.created if generation.backfill else queueing.start_time(flow)
    elapsed = flow.world.now - was_due
    if window is None or elapsed <= window:
        return NO_REASON
    return Because.PAST_EXECUTION_WINDOW(
        names=names, delay=format_duration(elapsed), window=format_duration(window)
    )


def _why_not_initiate(registry: Registry, initiator: Generation, initiation: Initiation) -> Reason:
    name = initiation.jobnet
    if initiation.host:
        if len(registry.unsent.entries) >= MAX_BACKLOG:
            return Because.TOO_MANY_UNSENT(member=str(initiation), limit=MAX_BACKLOG)
        return NO_REASON
    if registry.in_force(name) is None:
        return Because.MEMBER_UNDEFINED(name=name)
    if registry.queues[name].room <= 0 and not _member_of_same_start(registry, initiator, name):
        return Because.MEMBER_FULL(name=name, limit=MAX_BACKLOG)
    return NO_REASON


def _initiate_one(registry: Registry, initiator: Flow, name: str) -> None:
    generation = initiator.generation
    initiating_work = _initiating_work(registry, generation)
    member = _member_of_same_start(registry, generation, name)
    if member is None:
        start = PlannedStart(registry.world.now, generation.date, generation.nominal_date)
        cause = Cause(initiator.target(), generation.starter, initiating_work)
        member = make_member(registry, name, start, next_member(generation.set), cause).generation
    elif member.joining:
        joining = registry.flow_of(member).edit_generation()
        joining.by += f" and {initiator.target()}"
        if generation.set.handed_on is not None:
            joining.set.parameter = generation.set.handed_on
    for work in initiating_work:
        if member.work not in work.initiated:
            work.initiated = [*work.initiated, member.work]
            registry.ledger.save(work)


def make_member(
    registry: Registry, name: str, start: PlannedStart, job_set: JobSet, cause: Cause
) -> Flow:
    """A new generation, which is joining until `start_joined` lets it arrive."""
    flow = registry.create(name, Origin.SET, start, job_set)
    generation = flow.generation
    generation.by = cause.by
    generation.starter = cause.starter
    generation.joining = True
    DateWork(registry, name, start.date).bind_initiated(flow, cause.work, cause.work_elsewhere)
    queueing.reindex(registry, flow)
    return flow


def _initiating_work(registry: Registry, generation: Generation) -> list[Work]:
    """Its own, and that which began the set: either tells if the same work is initiated again."""
    ids = dict.fromkeys((generation.work, generation.set.start_work))
    return [work for work_id in ids if (work := registry.ledger.work(work_id))]


def _member_of_same_start(
    registry: Registry, generation: Generation, name: str
) -> Generation | None:
    active = [flow.generation for flow in registry.by_set_start.get(generation.set.start)]
    changed = registry.world.changes.generations.values()
    for member in (*active, *changed, *registry.history.in_set(generation.set.id, name)):
        if member.jobnet == name and member.origin is Origin.SET:
            if member.set.start == generation.set.start:
                return member
    return None


def awaited_members(registry: Registry, flow: Flow) -> list[Flow]:
    """The members of a joining generation's set that could still initiate it."""
    members = _open_members(registry, flow.generation.set.start)
    return list(_leading_to(registry, members, flow))


def _open_members(registry: Registry, set_start: int) -> list[Flow]:
    return [member for member in registry.by_set_start.get(set_start) if not member.ended]


def _leading_to(registry: Registry, members: list[Flow], joining: Flow) -> Iterator[Flow]:
    for member in members:
        if member is not joining and joining.generation.jobnet in _within_reach(registry, [member]):
            yield member


def _within_reach(registry: Registry, members: Iterable[Flow]) -> Iterator[str]:
    """All that these members may yet initiate, themselves or by way of others on this host."""
    reached: set[str] = set()
    for member in members:
        pending = _unfired(member)
        while pending:
            other = pending.pop()
            if str(other) not in reached:
                reached.add(str(other))
                yield str(other)
                if not other.host and (jobnet := registry.in_force(other.jobnet)):
                    pending += jobnet.all_initiations


def _unfired(member: Flow) -> list[Initiation]:
    generation = member.generation
    if generation.no_initiates:
        return []
    fired = set(generation.initiated)
    initiations = enumerate(member.graph.jobnet.all_initiations)
    return [initiation for position, initiation in initiations if position not in fired]


def _out_of_reach(registry: Registry, members: list[Flow], names: set[str]) -> set[str]:
    """Those that no member may yet initiate. It is one walk, which ends once all are found."""
    left = set(names)
    walk = _within_reach(registry, members)
    while left and (name := next(walk, None)):
        left.discard(name)
    return left


def start_joined(registry: Registry, set_start: int) -> None:
    """A member has ended. Let those arrive that have no other member left to wait for."""
    members = _open_members(registry, set_start)
    joining = [flow for flow in members if flow.generation.joining]
    joining_elsewhere = registry.unsent.joining(set_start)
    names = {flow.generation.jobnet for flow in joining}
    names.update(registry.unsent.entries[key].member for key in joining_elsewhere)
    is_alone = len(members) == 1 and not joining_elsewhere
    free = names if is_alone else _out_of_reach(registry, members, names)
    for flow in joining:
        may_be_awaited = flow.generation.jobnet not in free  # perhaps only from itself
        is_awaited = may_be_awaited and any(_leading_to(registry, members, flow))
        if not is_awaited and not flow.generation.set_aside:
            stop_joining(registry, flow)
    for key in joining_elsewhere:
        if registry.unsent.entries[key].member in free:
            outgoing.stop_joining(registry, key)


def stop_joining(registry: Registry, flow: Flow) -> None:
    generation = flow.edit_generation()
    generation.joining = False
    generation.planned = registry.world.now  # its deadlines count from now
    arm(flow)
    if queueing.start_time(flow) <= registry.world.now:
        admission.arrive(registry, flow)
