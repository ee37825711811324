"""Every way to rerun, as the choice of a set of units. Nothing here changes the flow."""

from engine.core import chain
from engine.core.flow import Bearing, Flow, bearing_of
from engine.core.graph import ROOT
from engine.core.steering import refuse_passing_approval
from engine.model.commands import RerunMode
from engine.model.errors import Misuse, Refusal
from engine.model.state import Reset
from engine.model.status import ENDED, ENDED_WELL, FAILURES, PROBLEMS, RECOVERABLE, Status
from engine.model.units import AnyOf, End, Judgment


def choose(flow: Flow, i: int, way: RerunMode, unknown: bool) -> Reset:
    choice = _Choice(flow, FAILURES if unknown else RECOVERABLE)
    if way in (RerunMode.ONLY, RerunMode.NEXT) and i == ROOT:
        raise Misuse(f"--{way} needs a unit: {flow.target()}/UNIT")
    if (
        way in (RerunMode.AFTER_FAILED, RerunMode.FAILED_JOBNET, RerunMode.WARNINGS)
        and i not in flow.graph.children
    ):
        raise Misuse(
            f"--{way} takes a generation or a nested jobnet, and {flow.target(i)} is neither"
        )
    match way:
        case RerunMode.USUAL if i == ROOT:
            choice.failures(ROOT, passing=False)
        case RerunMode.AFTER_FAILED:
            choice.failures(i, passing=True)
            choice.blocked_after(i)
        case RerunMode.FAILED_JOBNET:
            choice.failed_jobnets(i)
        case RerunMode.WARNINGS:
            choice.warnings(i)
        case RerunMode.NEXT:
            choice.after(i)
        case _:
            choice.unit(i, alone=way is RerunMode.ONLY)
    if not (choice.units or choice.passed or choice.reopened):
        raise Refusal(_why_nothing(flow, i, way))
    return choice.complete()


def _why_nothing(flow: Flow, i: int, way: RerunMode) -> str:
    if way is RerunMode.WARNINGS:
        return f"no job of {flow.target(i)} ended with a warning"
    lost = [unit for unit in flow.graph.within(i) if flow.states[unit].status is Status.UNKNOWN]
    if lost:
        return f"the result of {flow.target(lost[0])} is unknown; if it is safe to repeat, add --unknown"
    if failed := [unit for unit in flow.graph.within(i) if flow.states[unit].status in RECOVERABLE]:
        return f"the failure of {flow.target(failed[-1])} did not fail the jobnet around it; to rerun it, name it"
    return f"no job of {flow.target(i)} has failed or is blocked; use --all, or name a unit"


class _Choice:
    def __init__(self, flow: Flow, failed: frozenset[Status]) -> None:
        self.flow, self.graph, self.states = flow, flow.graph, flow.states
        self.failed = failed
        self.units: set[int] = set()
        self.reopened: set[int] = set()
        self.passed: set[int] = set()
        self.resumed: set[int] = set()
        self.asked: list[int] = []
        self.solo: set[int] = set()
        self.orders: dict[int, int] = {}
        self._followed: set[int] = set()

    def _has_failed(self, i: int) -> bool:
        return self.states[i].status in self.failed or self.states[i].suspended

    def _take(self, i: int) -> None:
        if i not in self.units:
            self.units.update(self.graph.within(i))

    def _pass(self, i: int) -> None:
        refuse_passing_approval(self.flow, self.graph.within(i))
        if isinstance(self.graph.units[i].kind, Judgment):
            raise Refusal(
                f"{self.flow.target(i)} reached no verdict, so nothing can follow it; rerun it"
            )
        self.passed.add(i)

    def _follow(self, first: int) -> None:
        """Take the siblings that follow a unit."""
        graph = self.graph
        if graph.parent[first] in graph.chains:
            self._put_order(first)
            return
        stack = [first]
        while stack:
            i = stack.pop()
            if i not in self._followed:
                self._followed.add(i)
                or_job = [graph.member_of[i]] if i in graph.member_of else []
                for follower in (
                    *graph.followers.get(i, ()),
                    *graph.recoveries.get(i, ()),
                    *or_job,
                ):
                    self._take(follower)
                    stack.append(follower)

    def _put_order(self, node: int) -> None:
        """The order goes back to a node: all that it met since, or never met, lies ahead again."""
        parent = self.graph.parent[node]
        at, visit = self.states[parent].at, self.states[node].visit
        self.orders[parent], onward = node, set(self.graph.onward(node))
        if not visit:
            refuse_passing_approval(self.flow, range(parent + 1, node))
        for other in self.graph.children[parent]:
            state = self.states[other]
            if other == node:
                continue
            if other == at and state.suspended and not visit:
                self._pass(other)
            elif (
                not state.visit
                or (other in onward and not visit)
                or (visit and state.visit > visit)
                or state.status not in ENDED
                or isinstance(self.graph.units[other].kind, End)
            ):
                self._take(other)

    def _follow_outwards(self, i: int) -> None:
        for unit in (i, *self.graph.ancestors(i)):
            if unit != ROOT:
                self._follow(unit)
            if self.graph.units[unit].recovery:
                return  # nothing outside depends on a recovery unit

    def _isolate(self, i: int) -> None:
        """In the chains around a unit that runs alone, the order must not travel on."""
        for node in (i, *self.graph.ancestors(i)):
            parent = self.graph.parent[node]
            if parent not in self.graph.chains:
                continue
            order = self.states[parent]
            if order.status in ENDED and self.states[node].visit:
                self.solo.add(node)
                earlier = self.orders.get(parent, node)
                self.orders[parent] = min(earlier, node, key=lambda one: self.states[one].visit)
            elif order.at == node:
                self.orders[parent] = node
            else:
                raise Refusal(
                    f"{self.flow.target(node)} can run alone only once its chain has passed it and ended"
                )

    def failures(self, nest: int, passing: bool) -> bool:
        """Take failed and blocked units. Returns whether the jobnet can then still end well."""
        state = self.states[nest]
        if state.status in ENDED_WELL:
            return True
        before = len(self.units) + len(self.passed) + len(self.reopened)
        hopeful = (
            self._in_chain(nest, passing)
            if nest in self.graph.chains
            else self._in_flow(nest, passing)
        )
        found = len(self.units) + len(self.passed) + len(self.reopened) > before
        if found or (
            hopeful and state.status in ENDED and (state.stop or state.status is Status.BLOCKED)
        ):
            self.reopened.add(nest)
        return hopeful

    def _revive(self, i: int, passing: bool) -> bool:
        state = self.states[i]
        if i in self.graph.children:
            return self.failures(i, passing)
        if self._has_failed(i) and passing and not isinstance(self.graph.units[i].kind, AnyOf):
            self._pass(i)
        elif self._has_failed(i) or state.status is Status.BLOCKED:
            self._take(i)
            if state.status is not Status.BLOCKED:
                self.resumed.add(i)
        return state.status is not Status.UNKNOWN or self._has_failed(i)

    def _in_flow(self, nest: int, passing: bool) -> bool:
        hopeless: set[int] = set()  # behind an unknown job that stays unknown
        for i in self.graph.in_order(nest):
            if hopeless.intersection(self.graph.needs[i]):
                hopeless.add(i)
            elif self.graph.units[i].recovery:
                if self.states[i].status is Status.BLOCKED and self.states[nest].stop:
                    self._take(i)
            elif not self._revive(i, passing):
                hopeless.add(i)
        return not hopeless

    def _in_chain(self, nest: int, passing: bool) -> bool:
        order, nodes = self.states[nest], self.graph.children[nest]
        if order.at is None:
            if order.status in ENDED:
                self._take(nest)
            return True
        if order.status not in ENDED:
            hopeful = self._revive(order.at, passing)
            if any(order.at in chosen for chosen in (self.units, self.passed, self.reopened)):
                self.orders[nest] = order.at
            return hopeful
        visited = sorted(
            (node for node in nodes if self.states[node].visit), key=lambda n: self.states[n].visit
        )
        for node in visited:
            if self.states[node].status not in ENDED_WELL and not isinstance(
                self.graph.units[node].kind, End
            ):
                hopeful = self._revive(node, passing)
                if any(node in chosen for chosen in (self.units, self.passed, self.reopened)):
                    self._put_order(node)
                return hopeful
        marked = [n for n in visited if self.states[n].no_recovery and self.states[n].attempts]
        if order.stop or any(self.states[node].status is Status.BLOCKED for node in nodes):
            self._put_order(chain.last_visited(self.flow, nest))
        elif marked:  # it took its error route, and has since been declared good
            self._put_order(marked[-1])
        return True

    def blocked_after(self, nest: int) -> None:
        if nest in self.reopened:
            self._follow_outwards(nest)

    def failed_jobnets(self, nest: int) -> None:
        self.failures(nest, passing=False)
        failed, self.resumed = self.resumed, set()
        for parent in sorted({self.graph.parent[i] for i in failed}):
            self._take(parent)
            self._follow_outwards(parent)

    def warnings(self, nest: int) -> None:
        for i in self.graph.within(nest):
            leaf = i not in self.graph.children and not isinstance(self.graph.units[i].kind, End)
            if leaf and self.states[i].status is Status.WARNING:
                self._take(i)
                self._isolate(i)

    def _require_reached(self, i: int) -> None:
        flow, graph = self.flow, self.graph
        for unit in (i, *graph.ancestors(i)):
            state = self.states[unit]
            if state.unused:
                raise Refusal(f"{flow.target(unit)} was not needed: there was nothing to recover")
            for need in graph.needs[unit]:
                if self.states[need].status not in ENDED_WELL:
                    raise Refusal(
                        f"{flow.target(unit)} comes after {flow.label(need)}, which is {self.states[need].status}"
                        + ("; deal with that first" if self.states[need].status in ENDED else "")
                    )
            if unit in graph.judged_by:
                judgment, verdict = graph.judged_by[unit]
                if self.states[judgment].verdict is not verdict:
                    raise Refusal(
                        f"{flow.target(unit)} was not chosen; rerun {flow.target(judgment)} to judge afresh"
                    )
        if (
            self.states[i].turn is None
            and self.states[i].status not in ENDED
            and graph.parent[i] not in graph.chains
        ):
            raise Refusal(f"{flow.target(i)} has not run yet")

    def unit(self, i: int, alone: bool) -> None:
        self._require_reached(i)
        self.asked.append(i)
        self._take(i)
        if self.states[i].status in FAILURES or self.states[i].suspended or self.states[i].retries:
            self.resumed.add(i)
        if self.states[i].status in ENDED_WELL:
            self.resumed.discard(i)
        if alone:
            self._isolate(i)
            for dependent in self.graph.dependents.get(i, ()):
                self._take(dependent)
        else:
            self._follow_outwards(i)

    def after(self, i: int) -> None:
        self._require_reached(i)
        state = self.states[i]
        if state.status in PROBLEMS or state.suspended:
            self._pass(i)
        elif state.status not in ENDED_WELL:
            raise Refusal(f"{self.flow.target(i)} is {state.status}, so nothing can follow it yet")
        self._followed.add(i)
        for follower in self.graph.followers.get(i, ()):
            self._take(follower)
            self._follow(follower)
        if i in self.graph.member_of:
            self._take(self.graph.member_of[i])
            self._follow(self.graph.member_of[i])
        self._follow_outwards(i)

    def complete(self) -> Reset:
        """Add the jobnets around the chosen units, and the units that are reset with them."""
        graph = self.graph
        for i in (*self.units, *self.passed):
            if graph.parent[i] not in self.reopened:
                self.reopened.update(graph.ancestors(i))
        for nest in list(self.reopened):
            self.reopened.update(graph.ancestors(nest))
        for i in list(self.units):
            or_job = graph.member_of.get(i, i if i in self.asked else -1)
            if or_job in self.units and bearing_of(self.states[or_job]) is Bearing.PASSES:
                self.units.update(graph.members.get(or_job, ()))
        for i in (*self.units, *self.reopened):
            for recovery in graph.recoveries.get(i, ()):
                # A jobnet that is still running has not used its recovery yet.
                if i in self.units or self.states[i].status in ENDED:
                    self._take(recovery)
                    self._follow(recovery)
        reopened = self.reopened - self.units
        return Reset(
            units=sorted(self.units),
            reopened=sorted(reopened),
            asked=self.asked,
            resumed=sorted(self.resumed),
            passed=sorted(self.passed - self.units),
            orders=[(nest, node) for nest, node in self.orders.items() if nest not in self.units],
            solo=sorted(self.solo),
        )
