"""Writes a jobnet's graph for Mermaid, for Graphviz, or as JSON.

Units' names are users' text, so they only ever appear as quoted labels. A node's id is `u` and
the unit's index.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from engine.api.views import Edge
from engine.core.flow.graph import ROOT, Graph
from engine.model.units import ORIGINAL, Approval, End, EventJob, Judgment, Unit
from engine.queries.describe import edges

_INDENT = "  "
_UNLABELLED_EDGES = ("after", "next")
_FAILURE_EDGES = ("recovers", "on_error")  # these are dashed
_SPECIAL_TO_MERMAID = '"#&<>`\\%'


class _Shape(NamedTuple):
    mermaid_opening: str
    mermaid_closing: str
    graphviz: str


_BOX = _Shape("[", "]", "box")
_OTHER_SHAPES = {
    Judgment: _Shape("{", "}", "diamond"),
    EventJob: _Shape("[/", "/]", "parallelogram"),
    Approval: _Shape("{{", "}}", "hexagon"),
    End: _Shape("([", "])", "oval"),
}


def _shape(graph: Graph, unit: int) -> _Shape:
    return _OTHER_SHAPES.get(type(graph.units[unit].kind), _BOX)


def _label(unit: Unit) -> str:
    """An original is named by what it is copied for, which `graph_to_draw` has put in `each`."""
    if unit.name == ORIGINAL and unit.each:
        return f"for each {next(iter(unit.each))}"
    return unit.name


def _edge_label(edge: Edge) -> str:
    if edge.label or edge.kind in _UNLABELLED_EDGES:
        return edge.label
    return edge.kind


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (_INDENT + line for line in lines)


def as_mermaid(graph: Graph) -> str:
    units = _indented(_mermaid_units(graph, ROOT))
    arrows = _indented(map(_mermaid_edge, edges(graph)))
    return "\n".join(["flowchart TD", *units, *arrows])


def _mermaid_units(graph: Graph, parent: int) -> Iterator[str]:
    for unit in graph.children[parent]:
        label = mermaid_quoted(_label(graph.units[unit]))
        if unit in graph.children:
            yield f"subgraph u{unit}[{label}]"
            yield from _indented(_mermaid_units(graph, unit))
            yield "end"
        else:
            shape = _shape(graph, unit)
            yield f"u{unit}{shape.mermaid_opening}{label}{shape.mermaid_closing}"


def _mermaid_edge(edge: Edge) -> str:
    arrow = "-.->" if edge.kind in _FAILURE_EDGES else "-->"
    label = _edge_label(edge)
    if label:
        arrow += f"|{mermaid_quoted(label)}|"
    return f"u{edge.source} {arrow} u{edge.target}"


def mermaid_quoted(text: str) -> str:
    entities = {ord(character): f"#{ord(character)};" for character in _SPECIAL_TO_MERMAID}
    return f'"{text.translate(entities)}"'


def as_dot(graph: Graph, name: str) -> str:
    opening = [f"digraph {dot_quoted(name)} {{", f"{_INDENT}compound=true;"]
    units = _indented(_dot_units(graph, ROOT))
    arrows = _indented(_dot_edge(graph, edge) for edge in edges(graph))
    return "\n".join([*opening, *units, *arrows, "}"])


def _dot_units(graph: Graph, parent: int) -> Iterator[str]:
    for unit in graph.children[parent]:
        label = dot_quoted(_label(graph.units[unit]))
        if unit in graph.children:
            # An edge cannot end at a cluster, so each has an invisible point that stands for it.
            yield f"subgraph cluster_{unit} {{ label={label}; u{unit} [shape=point, style=invis];"
            yield from _indented(_dot_units(graph, unit))
            yield "}"
        else:
            yield f"u{unit} [label={label}, shape={_shape(graph, unit).graphviz}];"


def _dot_edge(graph: Graph, edge: Edge) -> str:
    attributes = []
    label = _edge_label(edge)
    if label:
        attributes.append(f"label={dot_quoted(label)}")
    if edge.kind in _FAILURE_EDGES:
        attributes.append("style=dashed")
    if edge.source in graph.children:
        attributes.append(f"ltail=cluster_{edge.source}")
    if edge.target in graph.children:
        attributes.append(f"lhead=cluster_{edge.target}")
    arrow = f"u{edge.source} -> u{edge.target}"
    if not attributes:
        return f"{arrow};"
    return f"{arrow} [{', '.join(attributes)}];"


def dot_quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return f'"{escaped}"'


def as_json(graph: Graph) -> dict[str, Any]:
    paths = [unit.path for unit in graph.units]
    links = [
        {
            "from": paths[edge.source],
            "to": paths[edge.target],
            "kind": edge.kind,
            "label": edge.label,
        }
        for edge in edges(graph)
    ]
    return {"units": paths[ROOT + 1 :], "edges": links}
