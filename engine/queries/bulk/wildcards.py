"""Expands a shell's wildcards in a target: in the jobnet's name, and in each name of the path.

A name may itself hold `*`, `?` or `[`. So a name that exists means only itself.
"""

from collections.abc import Collection
from fnmatch import fnmatchcase

from engine.core.commands import targets
from engine.core.flow.graph import ROOT, Graph
from engine.core.triggers.registry import Registry
from engine.model.commands import Caller
from engine.model.errors import JobnetError, Misuse
from engine.model.target import Target, has_wildcards, parse_target
from engine.queries.snapshot import is_listed


def jobnet_names(registry: Registry, pattern: str) -> list[str]:
    """Sorted. Raises `Misuse` if there is none."""
    if pattern in registry.jobnets or not has_wildcards(pattern):
        return [registry.jobnet(pattern).name]
    listed = [name for name, state in registry.jobnets.items() if is_listed(state)]
    if names := _matching(pattern, listed):
        return sorted(names)
    raise Misuse(f'no jobnet matches "{pattern}"')


def expand(registry: Registry, text: str, caller: Caller | None) -> list[str]:
    """The generation stays as it was typed, since commands treat a bare name with more care."""
    typed = parse_target(text)
    names = jobnet_names(registry, typed.jobnet)
    if not has_wildcards(text):
        return [text]
    found: list[Target] = []
    for name in names:
        found += _in_jobnet(registry, typed._replace(jobnet=name), caller)
    if not found:
        raise Misuse(f'no unit matches "{text}"')
    return [str(target) for target in found]


def _in_jobnet(registry: Registry, target: Target, caller: Caller | None) -> list[Target]:
    if not target.unit:
        return [target]
    try:
        graph = targets.find(registry, target._replace(unit=""), caller).flow.graph
    except JobnetError:
        # It has no such generation. If it has such a unit, the command is to say that.
        is_defined = registry.in_force(target.jobnet) is not None
        has_unit = is_defined and _paths(registry.last_good(target.jobnet), target.unit)
        return [target] if has_unit else []
    return [target._replace(unit=path) for path in _paths(graph, target.unit)]


def _paths(graph: Graph, pattern: str) -> list[str]:
    """In the order of the tree. As in a shell, no wildcard stands for a slash."""
    found = [ROOT]
    for part in pattern.split("/"):
        parents = found
        found = []
        for parent in parents:
            children = {graph.units[unit].name: unit for unit in graph.children.get(parent, ())}
            found += (children[name] for name in _matching(part, children))
    return [graph.units[unit].path for unit in found]


def _matching(pattern: str, names: Collection[str]) -> list[str]:
    if pattern in names:
        return [pattern]
    return [name for name in names if fnmatchcase(name, pattern)]
