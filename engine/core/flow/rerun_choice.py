"""A `Reset` in the making: the moves that all modes of rerun are made of, and what goes with them.

Nothing here changes the flow. A choice is built in three steps:

1. A mode, in `rerun_modes`, picks its units. Some are *taken*, to run again from nothing. Failures
   may instead be *passed over*, and become warnings. In a chain, the order is also put at a node.
2. Approvals behind those units are void, and are taken too if anything behind them is to run.
3. All that goes with these is added: the jobnets around them, and their recovery units.
"""

from engine.core.flow import approvals
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.reach import Reach
from engine.core.flow.tally import Bearing, bearing_of
from engine.model.errors import Refusal
from engine.model.state import Reset
from engine.model.status import SUCCESSFUL, Status
from engine.model.unit_state import UnitId


class Choice:
    """Its sets have the names of the fields of `Reset`."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._graph = flow.graph
        self._states = flow.states
        self._followed: set[UnitId] = set()
        self._units: set[UnitId] = set()
        self._newly_taken: list[UnitId] = []  # what follows from them for approvals is not known
        self._passed: set[UnitId] = set()
        self._voided: set[UnitId] = set()
        self._solo: set[UnitId] = set()
        self.reopened: set[UnitId] = set()
        self.resumed: set[UnitId] = set()
        self.asked: list[UnitId] = []
        self.orders: dict[UnitId, UnitId] = {}

    def size(self) -> int:
        return len(self._units) + len(self._passed) + len(self.reopened)

    # The moves.

    def is_chosen(self, unit: UnitId) -> bool:
        return unit in self._units or unit in self._passed or unit in self.reopened

    def take(self, unit: UnitId) -> None:
        if unit not in self._units:
            self._units.update(self._graph.within(unit))
            self._newly_taken.append(unit)

    def pass_over(self, unit: UnitId) -> None:
        approvals.refuse_passing(self._flow, unit)
        if unit in self._graph.judgments:
            target = self._flow.target(unit)
            raise Refusal(f"{target} reached no verdict, so nothing can follow it; rerun it")
        self._passed.add(unit)

    def follow(self, first: UnitId) -> None:
        """Take the siblings that follow a unit."""
        if self._graph.is_node(first):
            self.put_order(first)
            return
        pending = [first]
        while pending:
            unit = pending.pop()
            if unit not in self._followed:
                self._followed.add(unit)
                for follower in self._graph.after(unit):
                    self.take(follower)
                    pending.append(follower)

    def follow_without_recoveries(self, unit: UnitId) -> None:
        """Take the siblings that follow a unit which counts as having ended well."""
        self._followed.add(unit)
        recoveries = self._graph.recoveries.get(unit, ())
        for follower in self._graph.after(unit):
            if follower not in recoveries:
                self.take(follower)
                self.follow(follower)

    def follow_outwards(self, unit: UnitId) -> None:
        """Take what follows a unit, and what follows each jobnet around it."""
        for level in self._graph.lineage(unit):
            if level != ROOT:
                self.follow(level)
            if self._graph.units[level].recovery:
                return  # nothing outside depends on a recovery unit

    def put_order(self, node: UnitId) -> None:
        """The order goes to a node. All that it has met since, or has never met, lies ahead."""
        chain = self._graph.parent[node]
        self.orders[chain] = node
        move = self._states[node].visit.move
        if not move:
            approvals.refuse_entering_chain_at(self._flow, node)
        onward = set(self._graph.onward(node))
        for other in self._graph.children[chain]:
            if other == node:
                continue
            visit = self._states[other].visit
            if not move and visit.suspended and other == self._states[chain].order.at:
                self.pass_over(other)  # the order jumps on from where it was suspended
                continue
            lies_ahead = visit.move > move if move else other in onward
            is_unfinished = not visit.move or not self._flow.has_ended(other)
            if lies_ahead or is_unfinished or other in self._graph.end_nodes:
                self.take(other)

    def isolate(self, unit: UnitId) -> None:
        """In the chains around a unit that runs alone, the order must not travel on."""
        for node in filter(self._graph.is_node, self._graph.lineage(unit)):
            chain = self._graph.parent[node]
            if self._flow.has_ended(chain) and self._states[node].visit.move:
                self._solo.add(node)
                first = min(self.orders.get(chain, node), node, key=self.move_of)
                self.orders[chain] = first
            elif self._states[chain].order.at == node:
                self.orders[chain] = node
            else:
                target = self._flow.target(node)
                raise Refusal(f"{target} can run alone only once its chain has passed it and ended")

    def move_of(self, node: UnitId) -> int:
        return self._states[node].visit.move

    # What goes with the units that were picked.

    def void_approvals(self, all_of_them: bool) -> None:
        """See that no approval outlives a rerun of something before it, or a new parameter."""
        asked = [unit for unit in self._graph.approvals if self._was_asked(unit)]
        if not asked:
            return
        behind_rerun = Reach(self._flow, downstream=True)
        before_open_work = Reach(self._flow, downstream=False)
        before_open_work.add(filter(self._has_yet_to_start, self._graph.inside(ROOT)))
        for approval in asked:
            behind_rerun.add(self._newly_taken)
            before_open_work.add(self._newly_taken)
            self._newly_taken.clear()
            is_outdated = approval in behind_rerun or approvals.is_void(self._flow, approval)
            if approval in self._units or not (all_of_them or is_outdated):
                continue
            if self._flow.is_running(approval) or approval in before_open_work:
                self._ask_again(approval)
            else:
                self._voided.add(approval)

    def _was_asked(self, approval: UnitId) -> bool:
        status = self._states[approval].status
        return status is Status.RUNNING or status in SUCCESSFUL

    def _has_yet_to_start(self, unit: UnitId) -> bool:
        return not (self._flow.has_ended(unit) or self._flow.is_running(unit))

    def _ask_again(self, approval: UnitId) -> None:
        """In a chain the order must go back to it. The operator decides if that repeats work."""
        for node in filter(self._graph.is_node, self._graph.lineage(approval)):
            if not self._may_go_back_to(node):
                raise Refusal(
                    f"{self._flow.target(approval)} must be given again, since a rerun before it "
                    f"may change what it approved; `jobnet rerun {self._flow.target(approval)}` "
                    "asks, and goes on from there"
                )
            self.put_order(node)
        self.take(approval)

    def _may_go_back_to(self, node: UnitId) -> bool:
        """Whether no node that the order has passed since has ended well, and is to stay so."""
        chain = self._graph.parent[node]
        if self._solo:
            return False
        return not any(
            self.move_of(other) > self.move_of(node)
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
            reopened=sorted(self.reopened - self._units),
            asked=self.asked,
            resumed=sorted(self.resumed),
            passed=sorted(self._passed - self._units),
            orders=[order for order in self.orders.items() if order[0] not in self._units],
            solo=sorted(self._solo),
            voided=sorted(self._voided - self._units),
        )

    def _add_jobnets_around(self) -> None:
        for unit in (*self._units, *self._passed):
            if self._graph.parent[unit] not in self.reopened:
                self.reopened.update(self._graph.ancestors(unit))
        for jobnet in list(self.reopened):
            self.reopened.update(self._graph.ancestors(jobnet))

    def _add_members_of_or_jobs(self) -> None:
        """An OR job that has had its winner can be decided again only among all its members."""
        for or_job, members in self._graph.members.items():
            is_concerned = or_job in self.asked or not self._units.isdisjoint(members)
            has_passed = bearing_of(self._states[or_job]) is Bearing.PASSES
            if or_job in self._units and is_concerned and has_passed:
                self._units.update(members)

    def _add_recoveries(self) -> None:
        for unit in (*self._units, *self.reopened):
            # A jobnet that is still running has not used its recovery yet.
            if unit in self._units or self._flow.has_ended(unit):
                for recovery in self._graph.recoveries.get(unit, ()):
                    self.take(recovery)
                    self.follow(recovery)
