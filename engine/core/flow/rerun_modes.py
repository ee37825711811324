"""Turns each mode of rerun into one thing: a `Reset`, which is a choice of units.

Nothing here changes the flow. This module has the modes. `rerun_choice` has the moves that they are
made of, and adds what goes with the units that they pick.
"""

from typing import assert_never

from engine.core.flow import chains, fan_out
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.rerun_choice import Choice
from engine.model.commands import Rerun, RerunMode
from engine.model.errors import Misuse, Refusal
from engine.model.state import Reset
from engine.model.status import ENDED_WELL, FAILURES, PROBLEMS, RECOVERABLE, Status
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
    choice = Choice(flow)
    _Modes(flow, choice, FAILURES if command.unknown else RECOVERABLE).pick(target, mode)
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


class _Modes:
    """Picks the units of a mode into a choice."""

    def __init__(self, flow: Flow, choice: Choice, counts_as_failed: frozenset[Status]) -> None:
        self._flow = flow
        self._graph = flow.graph
        self._states = flow.states
        self._choice = choice
        self._counts_as_failed = counts_as_failed

    def pick(self, target: UnitId, mode: RerunMode) -> None:
        match mode:
            case RerunMode.USUAL if target == ROOT:
                self._pick_failures(ROOT, passing=False)
            case RerunMode.USUAL | RerunMode.ALL:
                self._pick_unit(target)
                self._choice.follow_outwards(target)
            case RerunMode.ONLY:
                self._pick_unit_alone(target)
            case RerunMode.NEXT:
                self._pick_what_follows(target)
            case RerunMode.AFTER_FAILED:
                self._pick_failures(target, passing=True)
                if target in self._choice.reopened:
                    self._choice.follow_outwards(target)
            case RerunMode.FAILED_JOBNET:
                self._pick_failed_jobnets(target)
            case RerunMode.WARNINGS:
                self._pick_warnings(target)
            case _:
                assert_never(mode)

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
        size_before = self._choice.size()
        if jobnet in self._graph.chains:
            can_end_well = self._pick_in_chain(jobnet, passing)
        else:
            can_end_well = self._pick_in_flow(jobnet, passing)
        was_cut_short = state.steering.stop is not None or state.status is Status.BLOCKED
        needs_an_end = can_end_well and was_cut_short and self._flow.has_ended(jobnet)
        if self._choice.size() > size_before or needs_an_end:
            self._choice.reopened.add(jobnet)
        return can_end_well

    def _pick_fan_out_without_list(self, unit: UnitId, passing: bool) -> None:
        """No copy has run, so it has failed or is blocked as a job would be."""
        if passing and self._has_failed(unit):
            self._choice.pass_over(unit)
        else:
            self._choice.take(unit)

    def _revive(self, unit: UnitId, passing: bool) -> bool:
        if self._graph.is_jobnet(unit):
            return self._pick_failures(unit, passing)
        status = self._states[unit].status
        if status is Status.BLOCKED:
            self._choice.take(unit)
        elif not self._has_failed(unit):
            return status is not Status.UNKNOWN
        elif passing and unit not in self._graph.members:  # an OR job follows its members
            self._choice.pass_over(unit)
        else:
            self._choice.take(unit)
            self._choice.resumed.add(unit)
        return True

    def _pick_in_flow(self, jobnet: UnitId, passing: bool) -> bool:
        hopeless: set[UnitId] = set()
        was_stopped = self._states[jobnet].steering.stop is not None
        for unit in self._graph.in_order(jobnet):
            if hopeless.intersection(self._graph.needs[unit]):
                hopeless.add(unit)
            elif self._graph.units[unit].recovery:
                if was_stopped and self._states[unit].status is Status.BLOCKED:
                    self._choice.take(unit)
            elif not self._revive(unit, passing):
                hopeless.add(unit)
        return not hopeless

    def _pick_in_chain(self, chain: UnitId, passing: bool) -> bool:
        current = self._states[chain].order.at
        if current is None:
            if self._flow.has_ended(chain):
                self._choice.take(chain)
            return True
        if self._flow.has_ended(chain):
            return self._pick_in_ended_chain(chain, passing)
        can_end_well = self._revive(current, passing)
        if self._choice.is_chosen(current):
            self._choice.orders[chain] = current
        return can_end_well

    def _pick_in_ended_chain(self, chain: UnitId, passing: bool) -> bool:
        """The order goes back to the first node that did not end well."""
        nodes = self._graph.children[chain]
        visited = sorted(filter(self._choice.move_of, nodes), key=self._choice.move_of)
        for node in visited:
            if self._states[node].status not in ENDED_WELL and node not in self._graph.end_nodes:
                can_end_well = self._revive(node, passing)
                if self._choice.is_chosen(node):
                    self._choice.put_order(node)
                return can_end_well
        has_blocked_nodes = any(self._states[node].status is Status.BLOCKED for node in nodes)
        marked = [node for node in visited if self._was_marked_after_running(node)]
        if self._states[chain].steering.stop or has_blocked_nodes:
            self._choice.put_order(chains.last_visited(self._flow, chain))
        elif marked:  # it took its error route, and has since been declared good
            self._choice.put_order(marked[-1])
        return True

    def _was_marked_after_running(self, node: UnitId) -> bool:
        state = self._states[node]
        return state.steering.overruled and state.attempts.count > 0

    def _pick_failed_jobnets(self, jobnet: UnitId) -> None:
        self._pick_failures(jobnet, passing=False)
        around_failures = {self._graph.parent[unit] for unit in self._choice.resumed}
        self._choice.resumed = set()  # these jobs begin from nothing, like the others around them
        for parent in sorted(around_failures):
            self._choice.take(parent)
            self._choice.follow_outwards(parent)

    # The other modes.

    def _pick_warnings(self, jobnet: UnitId) -> None:
        for unit in self._graph.within(jobnet):
            does_work = not self._graph.is_jobnet(unit) and unit not in self._graph.end_nodes
            if does_work and self._states[unit].status is Status.WARNING:
                self._choice.take(unit)
                self._choice.isolate(unit)

    def _pick_unit(self, unit: UnitId) -> None:
        _require_reached(self._flow, unit)
        self._choice.asked.append(unit)
        self._choice.take(unit)
        state = self._states[unit]
        has_failed = state.status in FAILURES or state.visit.suspended or state.attempts.retries
        if has_failed and state.status not in ENDED_WELL:
            self._choice.resumed.add(unit)

    def _pick_unit_alone(self, unit: UnitId) -> None:
        self._pick_unit(unit)
        self._choice.isolate(unit)
        for dependent in self._graph.dependents.get(unit, ()):  # a new verdict chooses anew
            self._choice.take(dependent)

    def _pick_what_follows(self, unit: UnitId) -> None:
        _require_reached(self._flow, unit)
        state = self._states[unit]
        if state.status in PROBLEMS or state.visit.suspended:
            self._choice.pass_over(unit)
        elif state.status not in ENDED_WELL:
            target = self._flow.target(unit)
            raise Refusal(f"{target} is {state.status}, so nothing can follow it yet")
        self._choice.follow_without_recoveries(unit)
        self._choice.follow_outwards(unit)
