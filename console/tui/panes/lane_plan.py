"""The first step in drawing a flow: puts its units in a sequence, and says where each leads.

Each unit gets one line, below all its predecessors. A nested jobnet is flattened: its line leads
to its first units, and its last units lead to whatever follows it. An edge that leads back up, as a
chain's route may, is not drawn but written as a note. `lanes` then draws the result.
"""

from collections import Counter, defaultdict
from enum import Enum, auto
from typing import NamedTuple

from console.tui.data.rows import ROOT, parent_path, unit_name
from engine.api.views import Edge

FEW = 3  # up to so many edges out of a unit, or into one, each get a lane of their own
_MAX_NOTES = 3  # on the edges that lead to one unit


class Stroke(Enum):
    """How an edge is drawn."""

    PLAIN = auto()
    BRANCH = auto()  # it is taken on a verdict or an exit code
    RECOVERY = auto()  # it is taken on a failure


class _EdgeLook(NamedTuple):
    stroke: Stroke = Stroke.PLAIN
    condition: str = ""


_EDGE_LOOKS = {
    "then": _EdgeLook(Stroke.BRANCH, "if true"),
    "else": _EdgeLook(Stroke.BRANCH, "if false"),
    "on_code": _EdgeLook(Stroke.BRANCH, "on code"),
    "on_error": _EdgeLook(Stroke.RECOVERY, "on error"),
    "recovers": _EdgeLook(Stroke.RECOVERY, "on failure"),
}
_CHAIN_ROUTES = ("next", "on_error", "on_code")
_VERDICTS = ("then", "else")


class Bundle(NamedTuple):
    """The edges that one lane carries: their stroke, and the units that they lead to."""

    stroke: Stroke
    targets: frozenset[int]


class Stop(NamedTuple):
    """A unit, and the bundles that leave it."""

    unit: int
    bundles: list[Bundle]


class EdgeNote(NamedTuple):
    """What the lanes cannot say about an edge. It is written beside a unit."""

    text: str
    stroke: Stroke


class LanePlan:
    """The `stops` from the top down, beginning with the root, and the `notes` by unit."""

    def __init__(self, paths: list[str], edges: list[Edge]) -> None:
        """`paths` are the units' paths by position, with the root's first."""
        self.stops: list[Stop] = []
        self.notes: defaultdict[int, list[EdgeNote]] = defaultdict(list)
        self._paths = paths
        self._children = _children_by_parent(paths)
        self._successors: defaultdict[int, dict[int, Stroke]] = defaultdict(dict)
        # The units that run only after a failure. What follows their jobnet does not follow them.
        self._recovering = {edge.target for edge in edges if edge.kind == "recovers"}
        for edge in edges:
            self._add_edge(edge)
        self._visit(ROOT, [])

    def _add_edge(self, edge: Edge) -> None:
        look = _EDGE_LOOKS.get(edge.kind, _EdgeLook())
        condition = f"{look.condition} {edge.label}".strip()
        if edge.kind in _CHAIN_ROUTES and edge.target <= edge.source:
            text = f"{condition or 'then'} back to {unit_name(self._paths[edge.target])}"
            self.notes[edge.source].append(EdgeNote(text, look.stroke))
            return
        self._successors[edge.source].setdefault(edge.target, look.stroke)
        if condition and len(self.notes[edge.target]) < _MAX_NOTES:
            if edge.kind not in _VERDICTS:
                condition += f" of {unit_name(self._paths[edge.source])}"
            self.notes[edge.target].append(EdgeNote(condition, look.stroke))

    def _visit(self, unit: int, leads_to: list[Bundle]) -> None:
        """Add the stop of a unit, and those of all the units inside it."""
        children = self._children.get(unit)
        if not children:
            self.stops.append(Stop(unit, leads_to))
            return

        unvisited_predecessors: Counter[int] = Counter()
        for child in children:
            unvisited_predecessors.update(self._successors[child].keys())
        first_units = [child for child in children if not unvisited_predecessors[child]]
        self.stops.append(Stop(unit, _bundled(dict.fromkeys(first_units, Stroke.PLAIN))))

        # Going depth first keeps a branch together, and so keeps the lanes few.
        stack = list(reversed(first_units))
        while stack:
            child = stack.pop()
            successors = self._successors[child]
            bundles = _bundled(successors)
            if child in self._recovering:
                self._recovering.update(successors)
            elif all(stroke is Stroke.RECOVERY for stroke in successors.values()):
                bundles = leads_to + bundles  # it is one of its jobnet's last units
            self._visit(child, bundles)
            for successor in sorted(successors, reverse=True):
                unvisited_predecessors[successor] -= 1
                if not unvisited_predecessors[successor]:
                    stack.append(successor)


def _children_by_parent(paths: list[str]) -> dict[int, list[int]]:
    index_of = {path: index for index, path in enumerate(paths)}
    children = defaultdict(list)
    for index, path in enumerate(paths):
        if index != ROOT:
            children[index_of[parent_path(path)]].append(index)
    return children


def _bundled(successors: dict[int, Stroke]) -> list[Bundle]:
    """A few successors of one stroke get a bundle each. Many share one."""
    bundles = []
    for stroke in Stroke:
        targets = [target for target in successors if successors[target] is stroke]
        if len(targets) > FEW:
            bundles.append(Bundle(stroke, frozenset(targets)))
        else:
            bundles += (Bundle(stroke, frozenset([target])) for target in targets)
    return bundles
