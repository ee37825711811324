"""Turns each mode of rerun into one thing: a `Reset`, which is a choice of units.

Nothing here changes the flow. A choice is built in three steps:

1. The mode picks its units. Some are *taken*, to run again from nothing. Failures may instead be
   *passed*, and become warnings. In a chain, the order is also put back at a node.
2. Approvals behind those units are void, and are taken too if anything behind them is to run.
3. All that goes with these is added: the jobnets around them, and their recovery units.
"""

from typing import assert_never

from engine.core.flow import approvals, chains, fan_out
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.tally import Bearing, bearing_of
from engine.model.commands import Rerun, RerunMode
from engine.model.errors import Misuse, Refusal
from engine.model.state import Reset
from engine.model.status import ENDED_WELL, FAILURES, PROBLEMS, RECOVERABLE, SUCCESSFUL, Status
from engine.model.unit_state import UnitId

_NEED_A_UNIT = (RerunMode.ONLY, RerunMode.NEXT)
_NEED_A_JOBNET = (RerunMode.AFTER_FAILED, RerunMode.FAILED_JOBNET, RerunMode.WARNINGS)


def choose(flow: Flow, target: UnitId, command: Rerun) -> Reset:
    """Raises `Misuse` if the mode does not fit the target, and `Refusal` if it chooses nothing."""
    mode = command.mode
    if mode in _NEED_A_UNIT and target == ROOT:
        raise Misuse(f"--{mode} needs a unit: {flow.target()}/UNIT")
    if mode in _NEED_A_JOBNET and not flow.graph.is_jobnet(target):
        raise Misuse(
            f"--{mode} takes a generation or a nested jobnet, and {flow.target(target)} is neither"
        )
    choice = _Choice(flow, FAILURES if command.unknown else RECOVERABLE)
    choice.pick(target, mode)
    if choice.size() == 0:
        raise Refusal(_why_nothing(flow, target, mode))
    choice.void_approvals(all_of_them=bool(command.params))
    return choice.complete()


def _why_nothing(flow: Flow, target: UnitId, mode: RerunMode) -> str:
    if mode is RerunMode.WARNINGS:
        return f"no job of {flow.target(target)} ended with a warning"
    within = flow.graph.within(target)
    lost = [unit for unit in within if flow.states[unit].status is Status.UNKNOWN]
    if lost:
        return (
            f"the result of {flow.target(lost[0])} is unknown; "
            "if it is safe to repeat, add --unknown"
        )
    failed = [unit for unit in within if flow.states[unit].status in RECOVERABLE]
    if failed:
        return (
            f"the failure of {flow.target(failed[-1])} did not fail the jobnet around it; "
            "to rerun it, name it"
        )
    return f"no job of {flow.target(target)} has failed or is blocked; use --all, or name a unit"


def _require_reached(flow: Flow, target: UnitId) -> None:
    """Refuse to run a unit whose turn could not come, as things stand."""
    for unit in flow.graph.lineage(target):
        if flow.states[unit].repair.recovery_unused:
            raise Refusal(f"{flow.target(unit)} was not needed: there was nothing to recover")
        if unit != target and fan_out.lacks_list(flow, unit):
            raise Refusal(f"{flow.target(unit)} has not read its list; rerun it as a whole")
        for need in flow.graph.needs[unit]:
            _require_ended_well(flow, unit, need)
        dependent = flow.graph.judged_by.get(unit)
        if dependent and flow.states[dependent.judgment].verdict is not dependent.verdict:
            judgment = flow.target(dependent.judgment)
            raise Refusal(f"{flow.target(unit)} was not chosen; rerun {judgment} to judge afresh")
    has_had_turn = flow.states[target].turn is not None or flow.has_ended(target)
    if not has_had_turn and not flow.graph.is_node(target):
        raise Refusal(f"{flow.target(target)} has not run yet")


def _require_ended_well(flow: Flow, unit: UnitId, need: UnitId) -> None:
    status = flow.states[need].status
    if status in ENDED_WELL:
        return
    message = f"{flow.target(unit)} comes after {flow.label(need)}, which is {status}"
    raise Refusal(f"{message}; deal with that first" if flow.has_ended(need) else message)


class _Choice:
    """A `Reset` in the making. Its sets have the names of that record's fields."""

    def __init__(self, flow: Flow, counts_as_failed: frozenset[Status]) -> None:
        self._flow = flow
        self._graph = flow.graph
        self._states = flow.states
        self._counts_as_failed = counts_as_failed
        self._followed: set[UnitId] = set()
        self._units: set[UnitId] = set()
        self._reopened: set[UnitId] = set()
        self._passed: set[UnitId] = set()
        self._resumed: set[UnitId] = set()
        self._voided: set[UnitId] = set()
        self._solo: set[UnitId] = set()
        self._asked: list[UnitId] = []
        self._orders: dict[UnitId, UnitId] = {}

    def size(self) -> int:
        return len(self._units) + len(self._passed) + len(self._reopened)

    def pick(self, target: UnitId, mode: RerunMode) -> None:
        match mode:
            case RerunMode.USUAL if target == ROOT:
                self._pick_failures(ROOT, passing=False)
            case RerunMode.USUAL | RerunMode.ALL:
                self._pick_unit(target)
                self._follow_outwards(target)
            case RerunMode.ONLY:
                self._pick_unit_alone(target)
            case RerunMode.NEXT:
                self._pick_what_follows(target)
            case RerunMode.AFTER_FAILED:
                self._pick_failures(target, passing=True)
                if target in self._reopened:
                    self._follow_outwards(target)
            case RerunMode.FAILED_JOBNET:
                self._pick_failed_jobnets(target)
            case RerunMode.WARNINGS:
                self._pick_warnings(target)
            case _:
                assert_never(mode)

    # The moves that all modes are made of.

    def _is_chosen(self, unit: UnitId) -> bool:
        return unit in self._units or unit in self._passed or unit in self._reopened

    def _take(self, unit: UnitId) -> None:
        if unit not in self._units:
            self._units.update(self._graph.within(unit))

    def _pass(self, unit: UnitId) -> None:
        approvals.refuse_passing(self._flow, unit)
        if unit in self._graph.judgments:
            target = self._flow.target(unit)
            raise Refusal(f"{target} reached no verdict, so nothing can follow it; rerun it")
        self._passed.add(unit)

    def _follow(self, first: UnitId) -> None:
        """Take the siblings that follow a unit."""
        if self._graph.is_node(first):
            self._put_order(first)
            return
        pending = [first]
        while pending:
            unit = pending.pop()
            if unit not in self._followed:
                self._followed.add(unit)
                for follower in self._graph.after(unit):
                    self._take(follower)
                    pending.append(follower)

    def _follow_outwards(self, unit: UnitId) -> None:
        """Take what follows a unit, and what follows each jobnet around it."""
        for level in self._graph.lineage(unit):
            if level != ROOT:
                self._follow(level)
            if self._graph.units[level].recovery:
                return  # nothing outside depends on a recovery unit

    def _put_order(self, node: UnitId) -> None:
        """The order goes to a node. All that it has met since, or has never met, lies ahead."""
        chain = self._graph.parent[node]
        self._orders[chain] = node
        move = self._states[node].visit.move
        if not move:
            approvals.refuse_entering_chain_at(self._flow, node)
        onward = set(self._graph.onward(node))
        for other in self._graph.children[chain]:
            if other == node:
                continue
            visit = self._states[other].visit
            if not move and visit.suspended and other == self._states[chain].order.at:
                self._pass(other)  # the order jumps on from where it was suspended
                continue
            lies_ahead = visit.move > move if move else other in onward
            is_unfinished = not visit.move or not self._flow.has_ended(other)
            if lies_ahead or is_unfinished or other in self._graph.end_nodes:
                self._take(other)

    def _isolate(self, unit: UnitId) -> None:
        """In the chains around a unit that runs alone, the order must not travel on."""
        for node in filter(self._graph.is_node, self._graph.lineage(unit)):
            chain = self._graph.parent[node]
            if self._flow.has_ended(chain) and self._states[node].visit.move:
                self._solo.add(node)
                first = min(self._orders.get(chain, node), node, key=self._move_of)
                self._orders[chain] = first
            elif self._states[chain].order.at == node:
                self._orders[chain] = node
            else:
                target = self._flow.target(node)
                raise Refusal(f"{target} can run alone only once its chain has passed it and ended")

    def _move_of(self, node: UnitId) -> int:
        return self._states[node].visit.move

    # The modes that look for failures. These methods return whether the unit can then end well,
    # which it cannot behind a job whose result stays unknown.

    def _has_failed(self, unit: UnitId) -> bool:
        state = self._states[unit]
        return state.status in self._counts_as_failed or state.visit.suspended

    def _pick_failures(self, jobnet: UnitId, passing: bool) -> bool:
        """Take the failed and blocked units in a jobnet; or pass the failed, and take the rest."""
        state = self._states[jobnet]
        if state.status in ENDED_WELL:
            return True
        if fan_out.lacks_list(self._flow, jobnet):
            if self._flow.has_ended(jobnet):
                self._pick_fan_out_without_list(jobnet, passing)
            return True
        size_before = self.size()
        if jobnet in self._graph.chains:
            can_end_well = self._pick_in_chain(jobnet, passing)
        else:
            can_end_well = self._pick_in_flow(jobnet, passing)
        was_cut_short = state.steering.stop is not None or state.status is Status.BLOCKED
        needs_an_end = can_end_well and was_cut_short and self._flow.has_ended(jobnet)
        if self.size() > size_before or needs_an_end:
            self._reopened.add(jobnet)
        return can_end_well

    def _pick_fan_out_without_list(self, unit: UnitId, passing: bool) -> None:
        """No copy has run, so it has failed or is blocked as a job would be."""
        if passing and self._has_failed(unit):
            self._pass(unit)
        else:
            self._take(unit)

    def _revive(self, unit: UnitId, passing: bool) -> bool:
        if self._graph.is_jobnet(unit):
            return self._pick_failures(unit, passing)
        status = self._states[unit].status
        if status is Status.BLOCKED:
            self._take(unit)
        elif not self._has_failed(unit):
            return status is not Status.UNKNOWN
        elif passing and unit not in self._graph.members:  # an OR job follows its members
            self._pass(unit)
        else:
            self._take(unit)
            self._resumed.add(unit)
        return True

    def _pick_in_flow(self, jobnet: UnitId, passing: bool) -> bool:
        hopeless: set[UnitId] = set()
        was_stopped = self._states[jobnet].steering.stop is not None
        for unit in self._graph.in_order(jobnet):
            if hopeless.intersection(self._graph.needs[unit]):
                hopeless.add(unit)
            elif self._graph.units[unit].recovery:
                if was_stopped and self._states[unit].status is Status.BLOCKED:
                    self._take(unit)
            elif not self._revive(unit, passing):
                hopeless.add(unit)
        return not hopeless

    def _pick_in_chain(self, chain: UnitId, passing: bool) -> bool:
        current = self._states[chain].order.at
        if current is None:
            if self._flow.has_ended(chain):
                self._take(chain)
            return True
        if self._flow.has_ended(chain):
            return self._pick_in_ended_chain(chain, passing)
        can_end_well = self._revive(current, passing)
        if self._is_chosen(current):
            self._orders[chain] = current
        return can_end_well

    def _pick_in_ended_chain(self, chain: UnitId, passing: bool) -> bool:
        """The order goes back to the first node that did not end well."""
        nodes = self._graph.children[chain]
        visited = sorted(filter(self._move_of, nodes), key=self._move_of)
        for node in visited:
            if self._states[node].status not in ENDED_WELL and node not in self._graph.end_nodes:
                can_end_well = self._revive(node, passing)
                if self._is_chosen(node):
                    self._put_order(node)
                return can_end_well
        has_blocked_nodes = any(self._states[node].status is Status.BLOCKED for node in nodes)
        marked = [node for node in visited if self._was_marked_after_running(node)]
        if self._states[chain].steering.stop or has_blocked_nodes:
            self._put_order(chains.last_visited(self._flow, chain))
        elif marked:  # it took its error route, and has since been declared good
            self._put_order(marked[-1])
        return True

    def _was_marked_after_running(self, node: UnitId) -> bool:
        state = self._states[node]
        return state.steering.overruled and state.attempts.count > 0

    def _pick_failed_jobnets(self, jobnet: UnitId) -> None:
        self._pick_failures(jobnet, passing=False)
        around_failures = {self._graph.parent[unit] for unit in self._resumed}
        self._resumed = set()  # these jobs begin from nothing, like the others around them
        for parent in sorted(around_failures):
            self._take(parent)
            self._follow_outwards(parent)

    # The other modes.

    def _pick_warnings(self, jobnet: UnitId) -> None:
        for unit in self._graph.within(jobnet):
            does_work = not self._graph.is_jobnet(unit) and unit not in self._graph.end_nodes
            if does_work and self._states[unit].status is Status.WARNING:
                self._take(unit)
                self._isolate(unit)

    def _pick_unit(self, unit: UnitId) -> None:
        _require_reached(self._flow, unit)
        self._asked.append(unit)
        self._take(unit)
        state = self._states[unit]
        has_failed = state.status in FAILURES or state.visit.suspended or state.attempts.retries
        if has_failed and state.status not in ENDED_WELL:
            self._resumed.add(unit)

    def _pick_unit_alone(self, unit: UnitId) -> None:
        self._pick_unit(unit)
        self._isolate(unit)
        for dependent in self._graph.dependents.get(unit, ()):  # a new verdict chooses anew
            self._take(dependent)

    def _pick_what_follows(self, unit: UnitId) -> None:
        _require_reached(self._flow, unit)
        state = self._states[unit]
        if state.status in PROBLEMS or state.visit.suspended:
            self._pass(unit)
        elif state.status not in ENDED_WELL:
            target = self._flow.target(unit)
            raise Refusal(f"{target} is {state.status}, so nothing can follow it yet")
        self._followed.add(unit)
        recoveries = self._graph.recoveries.get(unit, ())
        for follower in self._graph.after(unit):
            if follower not in recoveries:
                self._take(follower)
                self._follow(follower)
        self._follow_outwards(unit)

    # What goes with the units that were picked.

    def void_approvals(self, all_of_them: bool) -> None:
        """See that no approval outlives a rerun of something before it, or a new parameter."""
        for approval in self._graph.approvals:
            state = self._states[approval]
            was_asked = state.status is Status.RUNNING or state.status in SUCCESSFUL
            if approval in self._units or not was_asked:
                continue
            is_outdated = not self._units.isdisjoint(approvals.upstream_of(self._flow, approval))
            if not (all_of_them or is_outdated or approvals.is_void(self._flow, approval)):
                continue
            if state.status is Status.RUNNING or self._guards_open_work(approval):
                self._ask_again(approval)
            else:
                self._voided.add(approval)

    def _guards_open_work(self, approval: UnitId) -> bool:
        """Whether anything behind an approval has yet to start, once this rerun is applied."""
        return any(
            unit in self._units or not (self._flow.has_ended(unit) or self._flow.is_running(unit))
            for unit in approvals.downstream_of(self._flow, approval)
        )

    def _ask_again(self, approval: UnitId) -> None:
        """In a chain the order must go back to it. The operator decides if that repeats work."""
        for node in filter(self._graph.is_node, self._graph.lineage(approval)):
            if not self._may_go_back_to(node):
                raise Refusal(
                    f"{self._flow.target(approval)} must be given again, since a rerun before it "
                    f"may change what it approved; `jobnet rerun {self._flow.target(approval)}` "
                    "asks, and goes on from there"
                )
            self._put_order(node)
        self._take(approval)

    def _may_go_back_to(self, node: UnitId) -> bool:
        """Whether no node that the order has passed since has ended well, and is to stay so."""
        chain = self._graph.parent[node]
        if self._solo:
            return False
        return not any(
            self._move_of(other) > self._move_of(node)
            and self._states[other].status in SUCCESSFUL
            and other not in self._units
            and other not in self._graph.end_nodes
            for other in self._graph.children[chain]
        )

    def complete(self) -> Reset:
        self._add_jobnets_around()
        self._add_members_of_or_jobs()
        self._add_recoveries()
        return Reset(
            units=sorted(self._units),
            reopened=sorted(self._reopened - self._units),
            asked=self._asked,
            resumed=sorted(self._resumed),
            passed=sorted(self._passed - self._units),
            orders=[order for order in self._orders.items() if order[0] not in self._units],
            solo=sorted(self._solo),
            voided=sorted(self._voided - self._units),
        )

    def _add_jobnets_around(self) -> None:
        for unit in (*self._units, *self._passed):
            if self._graph.parent[unit] not in self._reopened:
                self._reopened.update(self._graph.ancestors(unit))
        for jobnet in list(self._reopened):
            self._reopened.update(self._graph.ancestors(jobnet))

    def _add_members_of_or_jobs(self) -> None:
        """An OR job that has had its winner can be decided again only among all its members."""
        for or_job, members in self._graph.members.items():
            is_concerned = or_job in self._asked or not self._units.isdisjoint(members)
            has_passed = bearing_of(self._states[or_job]) is Bearing.PASSES
            if or_job in self._units and is_concerned and has_passed:
                self._units.update(members)

    def _add_recoveries(self) -> None:
        for unit in (*self._units, *self._reopened):
            # A jobnet that is still running has not used its recovery yet.
            if unit in self._units or self._flow.has_ended(unit):
                for recovery in self._graph.recoveries.get(unit, ()):
                    self._take(recovery)
                    self._follow(recovery)
