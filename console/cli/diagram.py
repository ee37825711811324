"""A flow in the languages of Mermaid and Graphviz. Names only ever appear as quoted labels."""

from collections.abc import Callable, Iterator
from typing import Any

from engine.api.views import Edge
from engine.core.graph import ROOT, Graph
from engine.model.units import Approval, End, EventJob, Judgment
from engine.queries.describe import edges

_SHAPES = {  # Mermaid's brackets, and Graphviz's shape
    Judgment: ("{", "}", "diamond"),
    EventJob: ("[/", "/]", "parallelogram"),
    Approval: ("{{", "}}", "hexagon"),
    End: ("([", "])", "oval"),
}
_BOX = ("[", "]", "box")
_FOR_FAILURES = ("recovers", "on_error")


def _label(edge: Edge) -> str:
    return edge.label or ("" if edge.kind in ("after", "next") else edge.kind)


def _units(
    graph: Graph, nest: int, leaf: Callable[[int], str], group: Callable[[int], tuple[str, str]]
) -> Iterator[str]:
    for i in graph.children[nest]:
        if i in graph.children:
            opening, closing = group(i)
            yield from (opening, *(f"  {line}" for line in _units(graph, i, leaf, group)), closing)
        else:
            yield leaf(i)


def mermaid(graph: Graph) -> str:
    def quoted(text: str) -> str:
        return '"' + "".join(f"#{ord(one)};" if one in '"#&<>`\\%' else one for one in text) + '"'

    def leaf(i: int) -> str:
        opening, closing, _ = _SHAPES.get(type(graph.units[i].kind), _BOX)
        return f"u{i}{opening}{quoted(graph.units[i].name)}{closing}"

    lines = list(
        _units(
            graph, ROOT, leaf, lambda i: (f"subgraph u{i}[{quoted(graph.units[i].name)}]", "end")
        )
    )
    for edge in edges(graph):
        arrow = ("-.->" if edge.kind in _FOR_FAILURES else "-->") + (
            f"|{quoted(_label(edge))}|" if _label(edge) else ""
        )
        lines.append(f"u{edge.source} {arrow} u{edge.target}")
    return "\n  ".join(["flowchart TD", *lines])


def dot(graph: Graph, name: str) -> str:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'

    def leaf(i: int) -> str:
        shape = _SHAPES.get(type(graph.units[i].kind), _BOX)[2]
        return f"u{i} [label={quoted(graph.units[i].name)}, shape={shape}];"

    def group(i: int) -> tuple[str, str]:
        # An edge cannot end at a cluster, so each has a point inside it that stands for it.
        return (
            f"subgraph cluster_{i} {{ label={quoted(graph.units[i].name)}; u{i} [shape=point, style=invis];",
            "}",
        )

    lines = list(_units(graph, ROOT, leaf, group))
    for edge in edges(graph):
        attributes = [
            f"label={quoted(_label(edge))}" * bool(_label(edge)),
            "style=dashed" * (edge.kind in _FOR_FAILURES),
            f"ltail=cluster_{edge.source}" * (edge.source in graph.children),
            f"lhead=cluster_{edge.target}" * (edge.target in graph.children),
        ]
        lines.append(
            f"u{edge.source} -> u{edge.target} [{', '.join(filter(None, attributes))}];".replace(
                " [];", ";"
            )
        )
    return "\n  ".join([f"digraph {quoted(name)} {{", "compound=true;", *lines]) + "\n}"


def plain(graph: Graph) -> dict[str, Any]:
    paths = [unit.path for unit in graph.units]
    links = [
        {"from": paths[e.source], "to": paths[e.target], "kind": e.kind, "label": e.label}
        for e in edges(graph)
    ]
    return {"units": paths[1:], "edges": links}
