"""Learns from a jobnet's last generations how long its units usually take, and how they end."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import median

from cachetools import LRUCache

from engine.core.flow.graph import ROOT, Graph
from engine.core.flow.growth import graph_with_copies
from engine.core.triggers.registry import Registry
from engine.model.reasons import Because
from engine.model.state import Generation
from engine.model.status import SUCCESSFUL, Status
from engine.model.unit_state import UnitId, UnitState
from engine.model.units import Job

LARGEST_WITH_UNITS = 2000  # of a jobnet with more units, only the whole has a usual time
_SAMPLES = 5
_JOBNETS_KEPT = 256

Basis = tuple[tuple[int, int], ...]
"""The ids and revisions of the generations that were learned from."""


@dataclass
class Usual:
    """By unit path. The empty path is the jobnet as a whole."""

    basis: Basis = ()
    takes: dict[str, float] = field(default_factory=dict)  # the median, in seconds
    last: dict[str, UnitState] = field(default_factory=dict)  # how it last ended well

    def time_of(self, graph: Graph, unit: UnitId) -> float | None:
        """A copy that has never run is taken to be like the others."""
        own = self.takes.get(graph.units[unit].path)
        if own is None and self.takes and graph.fan_outs:
            return self.takes.get(graph.path_as_defined(unit))
        return own


class UsualTimes:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._known: LRUCache[str, Usual] = LRUCache(_JOBNETS_KEPT)

    def of(self, name: str) -> Usual:
        recent = self._registry.history.last_started(name, 3 * _SAMPLES)
        ended = [generation for generation in recent if generation.has_ended][:_SAMPLES]
        basis = tuple((generation.id, generation.root.revision) for generation in ended)
        if name not in self._known or self._known[name].basis != basis:
            self._known[name] = self._learn(ended, basis)
        return self._known[name]

    def _learn(self, generations: list[Generation], basis: Basis) -> Usual:
        usual = Usual(basis)
        samples: defaultdict[str, list[float]] = defaultdict(list)
        for generation in generations:
            graph = self._registry.graph(generation.definition)
            states = {ROOT: generation.root}
            if len(graph.units) <= LARGEST_WITH_UNITS:
                states |= self._registry.history.units(generation.id)
                graph = graph_with_copies(graph, states)
            for unit, state in states.items():
                if state.started and state.ended and _is_a_sample(generation, graph, unit, state):
                    # A copy's time is also one of its original, for the values that are new.
                    for path in {graph.units[unit].path, graph.path_as_defined(unit)}:
                        samples[path].append(state.ended - state.started)
                        usual.last.setdefault(path, state)
        usual.takes = {path: median(times) for path, times in samples.items()}
        return usual


def _is_a_sample(generation: Generation, graph: Graph, unit: UnitId, state: UnitState) -> bool:
    """Only work that ended well by itself counts, and no time spent waiting for a repair."""
    if state.status not in SUCCESSFUL or state.steering.overruled:
        return False
    if graph.is_jobnet(unit):
        return not generation.reruns
    job = graph.jobs.get(unit)
    is_routed = graph.units[unit].route is not None
    has_failing_code = job is not None and not is_routed and _fails(job, state.code)
    return not has_failing_code and not state.reason.has_code(Because.PASSED_OVER)


def _fails(job: Job, code: int | None) -> bool:
    return job.status_by(code or 0) is Status.FAILED
