"""Draws all root jobnets and the links between them, for `jobnet graph` without a file.

As in `diagram`, names are users' text and appear only as quoted labels.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple, assert_never

import click

from console.cli import options, output
from console.cli.diagram import dot_quoted, mermaid_quoted
from console.connection import dispatcher_with_files
from engine.model.errors import BadDefinition
from engine.model.events import Events, Prerequisite
from engine.model.jobnet import Initiation
from engine.model.status import SUCCESSFUL
from engine.queries.impact.links import Link, links_in_force
from engine.queries.snapshot import Snapshot


class _Arrow(NamedTuple):
    source: str
    target: str
    kind: str
    label: str


class _Estate(NamedTuple):
    groups: dict[str, str]  # by jobnet, sorted by group
    ids: dict[str, str]  # of the jobnets' nodes
    arrows: list[_Arrow]

    def by_group(self) -> Iterator[tuple[str, Iterator[str]]]:
        return groupby(self.groups, key=self.groups.__getitem__)


def print_estate(language: str, group: str, as_json: bool) -> None:
    """Files with mistakes are reported, after all that could be read has been drawn."""
    dispatcher, mistakes = dispatcher_with_files(options.folders())
    estate = _estate(dispatcher.snapshot, group)
    if as_json:
        output.print_json(_as_json(estate))
    elif language == "dot":
        click.echo("\n".join(_as_dot(estate)))
    else:
        click.echo("\n".join(_as_mermaid(estate)))
    if mistakes:
        raise BadDefinition(mistakes)


def _estate(snapshot: Snapshot, group: str) -> _Estate:
    """A group is drawn with the jobnets outside it that it has links with."""
    registry = snapshot.registry
    chosen = {name for name in snapshot.chosen(group=group) if registry.in_force(name)}
    every_arrow = dict.fromkeys(map(_arrow, links_in_force(registry)))
    arrows = [
        arrow
        for arrow in every_arrow
        if arrow.source in registry.jobnets and {arrow.source, arrow.target} & chosen
    ]
    chosen.update(name for arrow in arrows for name in (arrow.source, arrow.target))
    names = sorted(chosen, key=lambda name: (registry.jobnets[name].group, name))
    return _Estate(
        groups={name: registry.jobnets[name].group for name in names},
        ids={name: f"j{number}" for number, name in enumerate(names)},
        arrows=arrows,
    )


def _arrow(link: Link) -> _Arrow:
    ends = (link.source.jobnet, link.target.jobnet)
    match key := link.key:
        case Prerequisite():
            return _Arrow(*ends, "wait_jobnet", _label_of_wait(key))
        case Initiation() if SUCCESSFUL.issubset(key.on):
            return _Arrow(*ends, "initiates", "initiates")
        case Initiation():
            return _Arrow(*ends, "initiates", f"initiates on {', '.join(key.on)}")
        case Events():
            return _Arrow(*ends, "event", f"event {link.event}")
        case _:
            assert_never(key)


def _label_of_wait(wanted: Prerequisite) -> str:
    label = f"wait for {wanted.unit}" if wanted.unit else "wait"
    if isinstance(wanted.dates, int):
        return f"{label} ({wanted.dates}d)"
    return label if wanted.dates == "same" else f"{label} ({wanted.dates})"


def _as_mermaid(estate: _Estate) -> Iterator[str]:
    yield "flowchart LR"
    for number, (group, names) in enumerate(estate.by_group()):
        nodes = [f"  {estate.ids[name]}[{mermaid_quoted(name)}]" for name in names]
        if group:
            opening = f"  subgraph g{number}[{mermaid_quoted(group)}]"
            nodes = [opening, *(f"  {node}" for node in nodes), "  end"]
        yield from nodes
    for source, target, _, label in estate.arrows:
        yield f"  {estate.ids[source]} -->|{mermaid_quoted(label)}| {estate.ids[target]}"


def _as_dot(estate: _Estate) -> Iterator[str]:
    yield "digraph jobnets {"
    yield "  rankdir=LR;"
    for number, (group, names) in enumerate(estate.by_group()):
        nodes = [f"  {estate.ids[name]} [label={dot_quoted(name)}, shape=box];" for name in names]
        if group:
            opening = f"  subgraph cluster_{number} {{ label={dot_quoted(group)};"
            nodes = [opening, *(f"  {node}" for node in nodes), "  }"]
        yield from nodes
    for source, target, _, label in estate.arrows:
        yield f"  {estate.ids[source]} -> {estate.ids[target]} [label={dot_quoted(label)}];"
    yield "}"


def _as_json(estate: _Estate) -> dict[str, Any]:
    jobnets = [{"name": name, "group": group or None} for name, group in estate.groups.items()]
    edges = [
        {"from": source, "to": target, "kind": kind, "label": label}
        for source, target, kind, label in estate.arrows
    ]
    return {"jobnets": jobnets, "edges": edges}
