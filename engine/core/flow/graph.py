"""Compiles a definition's units into one graph, which all its generations share.

A definition names units by their paths, and its edges join siblings. The graph has both as unit
ids, in both directions. Units are in file order, each jobnet before its contents, so everything
inside a jobnet is one range of ids. A graph never changes, so any thread may read it.
"""

from collections.abc import Iterator
from functools import cached_property
from graphlib import TopologicalSorter
from typing import NamedTuple, assert_never

from engine.model.events import Mail, Prerequisite
from engine.model.jobnet import Jobnet
from engine.model.unit_state import UnitId
from engine.model.units import AnyOf, Approval, End, EventJob, Job, Judgment, Nest, SendEvent

ROOT: UnitId = 0
NO_PARENT: UnitId = -1


class Dependent(NamedTuple):
    """Says that a unit runs only if this judgment reaches this verdict."""

    judgment: UnitId
    verdict: bool


class Graph:
    def __init__(self, jobnet: Jobnet) -> None:
        self.jobnet = jobnet
        self.units = jobnet.units
        self.by_path = {definition.path: unit for unit, definition in enumerate(self.units)}
        self.parent = [NO_PARENT]
        self.parent += (self.by_path[inner.path.rpartition("/")[0]] for inner in self.units[1:])

        # The units of each kind, so that no other rule has to test a unit's type.
        self.children: dict[UnitId, list[UnitId]] = {}  # its keys are all jobnets, chains too
        self.chains: set[UnitId] = set()
        self.jobs: dict[UnitId, Job] = {}
        self.event_jobs: dict[UnitId, EventJob] = {}
        self.prerequisites: dict[UnitId, Prerequisite] = {}  # the event jobs that are `wait_jobnet`
        self.senders: dict[UnitId, SendEvent] = {}
        self.judgments: dict[UnitId, Judgment] = {}
        self.approvals: dict[UnitId, Approval] = {}
        self.end_nodes: dict[UnitId, End] = {}
        self.members: dict[UnitId, list[UnitId]] = {}  # its keys are the OR jobs

        self.member_of: dict[UnitId, UnitId] = {}
        self.dependents: dict[UnitId, list[UnitId]] = {}
        self.judged_by: dict[UnitId, Dependent] = {}
        for unit in range(len(self.units)):
            self._add(unit)
        self._ends = self._find_ends()

        every = range(len(self.units))
        self.needs = [self._needs_of(unit) for unit in every]
        self.covers = [self._siblings(unit, self.units[unit].recovers) for unit in every]
        self.followers = _reversed_edges(self.needs)
        self.recoveries = _reversed_edges(self.covers)

        self.held = [unit for unit in every if self.units[unit].hold]
        self.once_jobs = [unit for unit, job in self.jobs.items() if job.once]
        self.with_deadline = [
            unit for unit in every if self.units[unit].deadline or self.units[unit].start_deadline
        ]

    def _add(self, unit: UnitId) -> None:
        if unit != ROOT:
            self.children[self.parent[unit]].append(unit)
        match kind := self.units[unit].kind:
            case Job():
                self.jobs[unit] = kind
            case Nest():
                self._add_jobnet(unit, kind)
            case EventJob():
                self._add_event_job(unit, kind)
            case SendEvent():
                self.senders[unit] = kind
            case Judgment():
                self._add_judgment(unit, kind)
            case Approval():
                self.approvals[unit] = kind
            case End():
                self.end_nodes[unit] = kind
            case AnyOf():
                self.members[unit] = list(self._siblings(unit, kind.members))
                self.member_of.update(dict.fromkeys(self.members[unit], unit))
            case _:
                assert_never(kind)

    def _add_jobnet(self, unit: UnitId, jobnet: Nest) -> None:
        self.children[unit] = []
        if jobnet.chain:
            self.chains.add(unit)

    def _add_event_job(self, unit: UnitId, event_job: EventJob) -> None:
        self.event_jobs[unit] = event_job
        if isinstance(event_job.source, Prerequisite):
            self.prerequisites[unit] = event_job.source

    def _add_judgment(self, unit: UnitId, judgment: Judgment) -> None:
        self.judgments[unit] = judgment
        for name, verdict in ((judgment.then, True), (judgment.otherwise, False)):
            if name:
                dependent = self.sibling(unit, name)
                self.judged_by[dependent] = Dependent(unit, verdict)
                self.dependents.setdefault(unit, []).append(dependent)

    def _find_ends(self) -> list[UnitId]:
        """For each unit, the first id that lies past all its contents."""
        ends = list(range(1, len(self.units) + 1))
        for unit in range(len(self.units) - 1, ROOT, -1):
            parent = self.parent[unit]
            ends[parent] = max(ends[parent], ends[unit])
        return ends

    def _needs_of(self, unit: UnitId) -> tuple[UnitId, ...]:
        """What must have ended well first. To follow a judgment is to follow its dependents too."""
        if unit in self.judged_by:
            return (self.judged_by[unit].judgment,)
        needs: list[UnitId] = []
        for predecessor in self._siblings(unit, self.units[unit].after):
            needs.append(predecessor)
            needs += self.dependents.get(predecessor, ())
        return tuple(needs)

    def _siblings(self, unit: UnitId, names: tuple[str, ...]) -> tuple[UnitId, ...]:
        return tuple(self.sibling(unit, name) for name in names) if names else ()

    def sibling(self, unit: UnitId, name: str) -> UnitId:
        prefix = self.units[self.parent[unit]].path
        return self.by_path[f"{prefix}/{name}" if prefix else name]

    def is_jobnet(self, unit: UnitId) -> bool:
        return unit in self.children

    def is_routed(self, unit: UnitId, code: int) -> bool:
        """A code that a chain's node names in `on_code` counts as success."""
        route = self.units[unit].route
        return route is not None and bool(route.by_code(code))

    def is_node(self, unit: UnitId) -> bool:
        """Whether it lies directly in a chain."""
        return self.parent[unit] in self.chains

    def within(self, unit: UnitId) -> range:
        """The unit and everything inside it."""
        return range(unit, self._ends[unit])

    def inside(self, unit: UnitId) -> range:
        return range(unit + 1, self._ends[unit])

    def ancestors(self, unit: UnitId) -> Iterator[UnitId]:
        """The jobnets around it, from the nearest to the root."""
        while unit != ROOT:
            unit = self.parent[unit]
            yield unit

    def lineage(self, unit: UnitId) -> tuple[UnitId, ...]:
        """The unit, and then the jobnets around it."""
        return (unit, *self.ancestors(unit))

    def before(self, unit: UnitId) -> tuple[UnitId, ...]:
        """The siblings that lead to it, by any kind of edge but a chain's routes."""
        return (*self.needs[unit], *self.covers[unit], *self.members.get(unit, ()))

    def after(self, unit: UnitId) -> list[UnitId]:
        """The siblings that it leads to, by any kind of edge but a chain's routes."""
        following = [*self.followers.get(unit, ()), *self.recoveries.get(unit, ())]
        if unit in self.member_of:
            following.append(self.member_of[unit])
        return following

    def in_order(self, jobnet: UnitId) -> list[UnitId]:
        """A jobnet's own units, each after all that lead to it."""
        predecessors = {unit: self.before(unit) for unit in self.children[jobnet]}
        return list(TopologicalSorter(predecessors).static_order())

    # Chains.

    def first_node(self, chain: UnitId) -> UnitId:
        return next(node for node in self.children[chain] if node not in self.end_nodes)

    def onward(self, node: UnitId) -> list[UnitId]:
        """A chain's node, and those that the order then passes if all succeed."""
        passed = {node: None}
        while (route := self.units[node].route) and route.next:
            node = self.sibling(node, route.next)
            if node in passed:
                break
            passed[node] = None
        return list(passed)

    def routes_from(self, node: UnitId, *, on_error: bool = True) -> list[UnitId]:
        """The nodes that the order can go to next."""
        route = self.units[node].route
        if route is None:
            return []
        names = [route.next, *(name for _, _, name in route.on_code)]
        if on_error:
            names.append(route.on_error)
        return [self.sibling(node, name) for name in names if name]

    @cached_property
    def secret_names(self) -> frozenset[str]:
        """The engine's variables that the definition names as secrets."""
        names = {receiver.url_env for receiver in self.jobnet.notify}
        for job in self.jobs.values():
            names.update(secret.env for secret in job.secrets.values())
        event_jobs = list(self.event_jobs.values())
        if self.jobnet.start:
            event_jobs += self.jobnet.start.events.values()
        sources = (event_job.source for event_job in event_jobs)
        names.update(source.password_env for source in sources if isinstance(source, Mail))
        return frozenset(names)


def _reversed_edges(edges: list[tuple[UnitId, ...]]) -> dict[UnitId, list[UnitId]]:
    reverse: dict[UnitId, list[UnitId]] = {}
    for unit, sources in enumerate(edges):
        for source in sources:
            reverse.setdefault(source, []).append(unit)
    return reverse
