"""Carries out a rerun: checks the chosen units, and resets them now or once its caller has ended.

`rerun_modes` has turned the operator's wish into a `Reset`. Nothing is started here: the units are
made to wait again, and the usual rules take it from there.
"""

from msgspec.structs import fields, replace

from engine.core.flow import approvals, chains, once
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.readiness import arm
from engine.core.flow.results import end, overrule
from engine.core.flow.tally import UNTOUCHED
from engine.core.transitions import Step
from engine.model.errors import NeedsForce, Refusal
from engine.model.limits import MAX_SELF_RERUNS
from engine.model.problems import Topic
from engine.model.reasons import Because
from engine.model.state import Reset
from engine.model.status import RECOVERABLE, Status
from engine.model.target import Target
from engine.model.unit_state import Ruling, UnitId, Visit


def must_wait_for(flow: Flow, reset: Reset, caller: UnitId | None) -> bool:
    """Whether the job that asks for the rerun is itself to be reset, and so must end first."""
    return caller is not None and caller in reset.units and flow.has_process(caller)


def check(flow: Flow, reset: Reset, is_deferred: bool) -> None:
    """Refuse a rerun that is not safe."""
    for jobnet in reset.reopened:
        stop = flow.states[jobnet].steering.stop
        if stop and not flow.has_ended(jobnet):
            raise Refusal(
                f"{flow.target(jobnet)} is still stopping ({stop.reason}); rerun once it has ended"
            )
    for unit in reset.units:
        if flow.has_process(unit) and not is_deferred:
            raise Refusal(f"{flow.target(unit)} is still running; kill it, or let it end")
        if not reset.force:
            _refuse_repeat(flow, unit)
    if flow.generation.deferred and not is_deferred:
        raise Refusal(f"{flow.target()} has a stored rerun that waits for its jobs to end")
    if is_deferred and flow.generation.self_reruns >= MAX_SELF_RERUNS:
        raise Refusal(
            f"{flow.target()} has rerun itself {MAX_SELF_RERUNS} times, which is the limit"
        )


def _refuse_repeat(flow: Flow, unit: UnitId) -> None:
    """An earlier --force does not count: each command that repeats the job must say so."""
    spent = once.spent(flow, unit)
    if spent is None or flow.states[unit].steering.preset:  # a skip or a mark will stand in for it
        return
    other = Target(flow.generation.jobnet, spent.number)
    raise NeedsForce(
        f"{flow.target(unit)} must run only once, and {other} has or may have done it; "
        "--force repeats it"
    )


def defer(flow: Flow, reset: Reset) -> None:
    """Store a rerun until the jobs in it have ended. Several that are asked for become one."""
    generation = flow.edit_generation()
    if generation.deferred:
        reset = _merged(generation.deferred, reset)
    else:
        generation.self_reruns += 1
    generation.deferred = reset
    for unit in reset.units:
        if flow.states[unit].status is Status.QUEUED:
            flow.set_status(unit, Step.DEFER, Status.WAITING)
    flow.retally()


def _merged(earlier: Reset, later: Reset) -> Reset:
    lists = [field.name for field in fields(Reset) if isinstance(getattr(later, field.name), list)]
    unions = {name: sorted({*getattr(earlier, name), *getattr(later, name)}) for name in lists}
    return replace(later, params=earlier.params | later.params, **unions)


def apply_deferred(flow: Flow) -> None:
    reset = flow.generation.deferred
    if reset and not any(flow.has_process(unit) for unit in reset.units):
        apply(flow, reset)


def apply(flow: Flow, reset: Reset) -> None:
    """It looks only at the units concerned, since one command may rerun thousands, one by one."""
    had_ended = flow.ended  # then its timers may have gone
    was_stored = flow.generation.deferred is not None
    _reopen_generation(flow)
    flow.generation.amended = flow.generation.amended | reset.params
    visits = _visits_after(flow, reset)  # before the nodes forget them
    _waive_used_recoveries(flow, reset)
    for unit in reset.passed:
        _pass_over(flow, unit, reset.by)
    for unit in reset.voided:
        approvals.void(flow, unit)
    resumed = set(reset.resumed)
    for unit in reset.units:
        _reset_unit(flow, unit, resumes=unit in resumed, force=reset.force)
    for jobnet in sorted(set(reset.reopened).difference(reset.units)):
        _reopen(flow, jobnet)
    _put_orders(flow, reset, visits)
    resequenced = [unit for jobnet in reset.reopened for unit in _keep_sequence(flow, jobnet)]
    if reset.hold:
        for unit in _restart_points(flow, reset):
            steering = flow.edit(unit).steering
            steering.hold = steering.hold or reset.hold
    flow.scopes.forget()
    flow.failures.clear()
    flow.just_ended = False
    again = {*reset.units, *reset.reopened}
    concerned = again.union(flow.agenda, resequenced, visits)
    if was_stored or resequenced:
        flow.retally()
    arm(flow, None if had_ended else again)
    flow.agenda.clear()
    flow.agenda.extend(sorted(concerned))


def _reopen_generation(flow: Flow) -> None:
    generation = flow.edit_generation()
    generation.deferred = None
    generation.reruns += 1
    generation.due = True
    generation.queued_since = flow.world.now
    flow.close_problem(Topic.FAILURE)
    flow.records.ledger.record_reopening(generation)


def _visits_after(flow: Flow, reset: Reset) -> dict[UnitId, Visit]:
    """For each node that an order is put at: the visit that it goes back to, or a first one."""
    visits = {}
    solo = [(flow.graph.parent[node], node) for node in reset.solo]
    for chain, node in (*reset.orders, *solo):
        earlier = flow.states[node].visit
        carried = earlier.carried if earlier.move else chains.carried_on(flow, chain)
        visits[node] = Visit(move=earlier.move, carried=carried, solo=node in reset.solo)
    return visits


def _put_orders(flow: Flow, reset: Reset, visits: dict[UnitId, Visit]) -> None:
    for chain, node in reset.orders:
        flow.edit(chain).order.at = node
    for node, planned in visits.items():
        order = flow.edit(flow.graph.parent[node]).order
        if not planned.move:
            order.moves += 1
        visit = flow.edit(node).visit
        visit.move = planned.move or order.moves
        visit.count = visit.count or 1
        visit.carried = planned.carried
        visit.solo = planned.solo


def _waive_used_recoveries(flow: Flow, reset: Reset) -> None:
    """A failure that stays has had its recovery, which runs for it again only when asked to."""
    chosen = set(reset.units)
    for recovery in reset.units:
        is_asked_for = recovery in reset.asked
        has_run = flow.states[recovery].started is not None
        for covered in flow.graph.covers[recovery]:
            stays_failed = covered not in chosen and flow.states[covered].status in RECOVERABLE
            if stays_failed and (has_run or is_asked_for):
                flow.edit(covered).repair.recovery_waived = not is_asked_for
                flow.recount(covered)


def _pass_over(flow: Flow, unit: UnitId, user: str) -> None:
    """Turn a failure into a warning, so that what follows it can run."""
    state = flow.edit(unit)
    if state.visit.suspended:
        state.steering.hold = None
    state.turn = None  # an operator's decision is not bound by the execution window
    reason = Because.PASSED_OVER(cause=state.reason, user=user)
    overrule(flow, unit, Ruling(Status.WARNING, reason), state.ended)


def _reset_unit(flow: Flow, unit: UnitId, resumes: bool, force: bool) -> None:
    old = flow.states[unit]
    if old.status is Status.RUNNING and not flow.graph.is_jobnet(unit):
        end(flow, unit, Status.BLOCKED, Because.CANCELLED_BY_RERUN())
    may_repeat = force and (unit in flow.graph.unlisted or once.spent(flow, unit) is not None)
    if may_repeat != old.steering.may_repeat:
        flow.edit(unit).steering.may_repeat = may_repeat
    if old is UNTOUCHED and not flow.graph.units[unit].hold:
        return
    if old.visit.suspended:
        old.steering.hold = None
    state = flow.reset(unit)
    if resumes and old.attempts.count:
        state.attempts.restarting = True
        state.attempts.step = old.attempts.step


def _reopen(flow: Flow, jobnet: UnitId) -> None:
    """Make a jobnet wait again, and leave its units as they are."""
    state = flow.edit(jobnet)
    if flow.has_ended(jobnet) or state.visit.suspended:
        if state.visit.suspended:
            state.steering.hold = None
        state.visit.suspended = False
        state.steering.stop = None
        state.steering.overruled = False
        if state.started is not None and state.ended is not None:
            state.repair.awaited_rerun += max(0.0, flow.world.now - state.ended)
        state.ended = None
        state.order.end_state = None
        state.punctuality.expires = None
        state.repair.recovery_waived = False
        state.repair.recovery_unused = False
        state.repair.reopened_at = flow.revision
        flow.set_status(jobnet, Step.RESET, Status.WAITING)
    if not flow.graph.has_execution_windows:
        return
    for child in flow.graph.children[jobnet]:
        if flow.states[child].punctuality.overdue:
            flow.edit(child).punctuality.overdue = False
            flow.recount(child)


def _keep_sequence(flow: Flow, jobnet: UnitId) -> list[UnitId]:
    """Units that stay ended must not let what follows them overtake a unit that runs again.

    Returns those that now wait for other units than they did.
    """
    if jobnet not in flow.graph.sequenced:
        return []
    changed = []
    open_upstream: dict[UnitId, set[UnitId]] = {}  # what a follower of each unit must wait for
    for unit in flow.graph.in_order(jobnet):
        needs = flow.graph.needs[unit]
        upstream: set[UnitId] = set().union(*(open_upstream[need] for need in needs))
        behind: tuple[UnitId, ...] = ()
        if flow.has_ended(unit):
            open_upstream[unit] = upstream
        else:
            open_upstream[unit] = {unit}
            behind = tuple(sorted(upstream.difference(needs)))
        if behind != flow.states[unit].repair.behind:
            flow.edit(unit).repair.behind = behind
            changed.append(unit)
    return changed


def _restart_points(flow: Flow, reset: Reset) -> list[UnitId]:
    """The first units to run again: those that wait for no other unit that does."""
    graph = flow.graph
    again = {*reset.units, *reset.reopened}

    def comes_first(unit: UnitId) -> bool:
        return unit in again and again.isdisjoint(flow.needs(unit) + graph.before(unit))

    points = []
    pending = [ROOT]
    while pending:
        unit = pending.pop()
        if not graph.is_jobnet(unit):
            points.append(unit)
        elif unit not in graph.chains:
            pending += filter(comes_first, graph.children[unit])
        elif (node := chains.upcoming(flow, unit)) is not None:
            pending.append(node)
    return points
