"""Follows everything that comes after some units: within their generation, and then across.

A unit that follows is kept from starting, and so is all inside it. A jobnet around a unit is only
kept from ending, so the rest of its contents is not reached. The walk is breadth first, which puts
the nearest dependents first and names the shortest way to each.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import assert_never

from engine.api.views import Tie
from engine.core.commands.targets import Found
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT, Graph
from engine.model.copies import as_defined
from engine.model.events import Events, Prerequisite
from engine.model.jobnet import Initiation
from engine.model.unit_state import UnitId
from engine.model.units import ORIGINAL
from engine.queries.impact.counterparts import Counterparts
from engine.queries.impact.links import Link, links_in_force
from engine.queries.snapshot import Snapshot

ACROSS = (Tie.WAIT_JOBNET, Tie.INITIATES, Tie.EVENT, Tie.BEHIND)


@dataclass(eq=False, slots=True)
class Step:
    """A unit that has been reached, and how."""

    flow: Flow
    unit: UnitId
    tie: Tie
    before: "Step | None" = None
    depth: int = 0


class Walk:
    """With `is_transitive` off, it ends at the first units that it reaches in other generations."""

    def __init__(self, snapshot: Snapshot, is_transitive: bool = True) -> None:
        self.steps: dict[Found, Step] = {}
        self.gates: defaultdict[Flow, list[Step]] = defaultdict(list)  # each way into a generation
        self._is_transitive = is_transitive
        self._counterparts = Counterparts(snapshot)
        self._links: defaultdict[str, list[Link]] = defaultdict(list)
        for link in links_in_force(snapshot.registry):
            self._links[link.source.jobnet].append(link)
        self._links_by_unit: dict[Flow, dict[UnitId, list[Link]]] = {}

    @property
    def is_incomplete(self) -> bool:
        return self._counterparts.has_given_up

    def follow(self, flow: Flow, units: Iterable[UnitId]) -> None:
        self._counterparts.adopt(flow)
        pending = deque(Step(flow, unit, Tie.INSIDE) for unit in units)
        while pending:
            step = pending.popleft()
            if step.tie in ACROSS:
                self.gates[step.flow].append(step)
            found = Found(step.flow, step.unit)
            known = self.steps.get(found)
            if known and (known.tie is not Tie.AROUND or step.tie is Tie.AROUND):
                continue
            self.steps[found] = step
            if self._is_transitive or step.flow is flow:
                pending += self._within(step)
                if not known:
                    pending += self._across(step)

    def _within(self, step: Step) -> Iterator[Step]:
        flow = step.flow
        graph = flow.graph
        if step.tie is not Tie.AROUND:
            for child in graph.children.get(step.unit, ()):
                yield Step(flow, child, Tie.INSIDE, step, step.depth)
        if step.unit == ROOT or (step.tie is Tie.INSIDE and step.before):
            return  # Its siblings, and the jobnet around them, have been reached.
        yield Step(flow, graph.parent[step.unit], Tie.AROUND, step, step.depth)
        for follower in _followers(graph, step.unit):
            yield Step(flow, follower, Tie.AFTER, step, step.depth + 1)

    def _across(self, step: Step) -> Iterator[Step]:
        for link in self._links_of(step.flow).get(step.unit, ()):
            for other in self._counterparts.of(link, step.flow, step.unit):
                for unit in _units_at(other.graph, link.target.unit):
                    yield Step(other, unit, _tie_of(link), step, step.depth + 1)
        if step.unit == ROOT:
            for other in self._counterparts.behind(step.flow):
                yield Step(other, ROOT, Tie.BEHIND, step, step.depth + 1)

    def _links_of(self, flow: Flow) -> dict[UnitId, list[Link]]:
        if flow not in self._links_by_unit:
            by_unit = self._links_by_unit[flow] = defaultdict(list)
            for link in self._links[flow.generation.jobnet]:
                for unit in _units_at(flow.graph, link.source.unit):
                    by_unit[unit].append(link)
        return self._links_by_unit[flow]


def _followers(graph: Graph, unit: UnitId) -> list[UnitId]:
    """Those that need its result, which a recovery unit or an error route does not."""
    recoveries = graph.recoveries.get(unit, ())
    following = [other for other in graph.after(unit) if other not in recoveries]
    return following + graph.routes_from(unit, on_error=False)


def _units_at(graph: Graph, path: str) -> list[UnitId]:
    """Find a definition's path in a generation. A fan-out stands for the copies that it lacks."""
    if path in graph.by_path:
        return [graph.by_path[path]]
    original = as_defined(path, graph.defined_paths)
    fan_out, is_in_one, _ = original.partition(f"/{ORIGINAL}")
    if not is_in_one or fan_out not in graph.by_path:
        return []
    inside = graph.inside(graph.by_path[fan_out])
    copies = [unit for unit in inside if graph.path_as_defined(unit) == path]
    return copies or [graph.by_path[fan_out]]


def _tie_of(link: Link) -> Tie:
    match link.key:
        case Prerequisite():
            return Tie.WAIT_JOBNET
        case Initiation():
            return Tie.INITIATES
        case Events():
            return Tie.EVENT
        case _:
            assert_never(link.key)
