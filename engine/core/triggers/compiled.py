"""Loads definitions from the store when they are needed, and keeps few of them whole.

A graph lives for as long as a generation uses it. Beyond those, the ones that were used last are
kept, and so are the large ones, which would hold up other starts each time that they were compiled.
"""

from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from cachetools import LRUCache

from engine.core.flow.graph import Graph
from engine.core.history import History
from engine.core.world import World
from engine.model.jobnet import Jobnet
from engine.model.outline import Outline, outline_of
from engine.model.state import JobnetState

_SMALL_GRAPHS_KEPT = 256
_MOST_UNITS_OF_A_SMALL_GRAPH = 200


@dataclass
class Compiled:
    """None of these ever changes, so the registries of several threads may share them."""

    # By digest.
    graphs: WeakValueDictionary[str, Graph] = field(default_factory=WeakValueDictionary)
    # By the jobnet's name.
    outlines: dict[str, Outline] = field(default_factory=dict)


class Compiler:
    """One registry's way to the definitions."""

    def __init__(self, history: History, world: World, compiled: Compiled) -> None:
        self._history = history
        self._world = world
        self._compiled = compiled
        self._small: LRUCache[str, Graph] = LRUCache(_SMALL_GRAPHS_KEPT)  # by digest
        self._large: dict[str, Graph] = {}  # by the jobnet's name

    def definition(self, key: str) -> Jobnet:
        if graph := self._compiled.graphs.get(key):
            return graph.jobnet
        return self._world.changes.definitions.get(key) or self._history.definition(key)

    def graph(self, key: str, jobnet: Jobnet | None = None) -> Graph:
        """To give the definition saves reading it from the store."""
        graph = self._compiled.graphs.get(key)
        if graph is None:
            graph = self._compiled.graphs[key] = Graph(jobnet or self.definition(key))
            if _is_small(graph):
                self._small[key] = graph
        return graph

    def graph_in_force(self, name: str, key: str, jobnet: Jobnet | None = None) -> Graph:
        graph = self.graph(key, jobnet)
        if _is_small(graph):
            self._large.pop(name, None)
        else:
            self._large[name] = graph
        return graph

    def outline(self, state: JobnetState) -> Outline:
        """Of the jobnet's last good definition. It must have had one."""
        key = state.definition
        outline = self._compiled.outlines.get(state.name)
        if outline is None or outline.digest != key:
            outline = self._compiled.outlines[state.name] = outline_of(self.definition(key), key)
        return outline


def _is_small(graph: Graph) -> bool:
    return len(graph.units) <= _MOST_UNITS_OF_A_SMALL_GRAPH
