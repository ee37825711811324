"""Wires a chain: gives each node its route, and checks that an order can reach every node."""

from itertools import pairwise
from typing import NamedTuple

from engine.definitions.document import Location
from engine.definitions.kinds import Draft, traits
from engine.definitions.values import HIGHEST_CODE, parse_numbers
from engine.definitions.wiring.siblings import SUSPEND, Siblings
from engine.model.units import Route

_ROUTING_KEYS = ("next", "on_error", "on_code")


class _CodeRoute(NamedTuple):
    lowest: int
    highest: int
    node: str


def wire_chain(location: Location, drafts: dict[str, Draft], entries: set[str]) -> None:
    """`location` is the table of the chain itself. Schedules put orders at the `entries`."""
    siblings = Siblings(drafts)
    working_nodes = [name for name, draft in drafts.items() if "end" not in draft.raw]
    if not working_nodes:
        location.complain("a chain needs a node that is not an end node")
        return

    next_in_file = dict(pairwise(working_nodes))
    leads_to: dict[str, set[str]] = {}
    for name, draft in drafts.items():
        _check_keys_of_node(siblings, name)
        leads_to[name] = {node for key in _ROUTING_KEYS for node in siblings.named_by(name, key)}
        if "end" not in draft.raw:
            draft.route = _build_route(siblings, name, next_in_file.get(name, ""))
            if draft.route.next in drafts:
                leads_to[name].add(draft.route.next)

    # After another mistake, a node may only seem to be cut off.
    if siblings.unknown_names or any(draft.has_faulty_keys for draft in drafts.values()):
        return
    reached = _reachable({working_nodes[0], *entries}, leads_to)
    for name, draft in drafts.items():
        if name not in reached:
            draft.location.complain(f"{name}: no next, on_error or on_code leads to this node")


def _check_keys_of_node(siblings: Siblings, name: str) -> None:
    for key in siblings.keys_among(name, "after", "recovers", "judge", "any_of"):
        siblings.complain(
            name, key, f'"{key}" does not belong in a chain; next, on_error and on_code route it'
        )
    if "end" in siblings.drafts[name].keys:
        for key in siblings.keys_among(name, *_ROUTING_KEYS, "days"):
            siblings.complain(name, key, f'the order stops at an end node, so it has no "{key}"')


def _build_route(siblings: Siblings, name: str, next_in_file: str) -> Route:
    keys = siblings.drafts[name].keys
    next_node = keys.get("next", next_in_file)
    on_error = keys.get("on_error", "")
    on_code = tuple((route.lowest, route.highest, route.node) for route in _on_code(siblings, name))
    if on_error.lower() == SUSPEND and on_error not in siblings.drafts:
        return Route(next_node, suspend=True, on_code=on_code)
    return Route(next_node, on_error, on_code=on_code)


def _on_code(siblings: Siblings, name: str) -> list[_CodeRoute]:
    draft = siblings.drafts[name]
    if "on_code" not in draft.keys:
        return []
    if "for_each" in draft.keys or (draft.kind and not traits(draft.kind).has_exit_code):
        siblings.complain(name, "on_code", "only a single job has an exit code to route by")

    routes = []
    for codes, node in draft.keys["on_code"].items():
        try:
            routes.append(_code_route(codes, node))
        except ValueError:
            siblings.complain(
                name,
                "on_code",
                f'"{codes}" is not a code or a range of codes, like "3" or "10..19"',
            )
    routes.sort()
    for lower, higher in pairwise(routes):
        if higher.lowest <= lower.highest:
            siblings.complain(name, "on_code", f"code {higher.lowest} has two routes")
    return routes


def _code_route(codes: str, node: str) -> _CodeRoute:
    """Raises ValueError unless `codes` is one exit code, or a range of them."""
    numbers = parse_numbers(codes)
    lowest = int(numbers.low)
    highest = int(numbers.high or numbers.low)
    if numbers.op not in ("==", "in") or not 0 <= lowest <= highest <= HIGHEST_CODE:
        raise ValueError(codes)
    return _CodeRoute(lowest, highest, node)


def _reachable(entries: set[str], leads_to: dict[str, set[str]]) -> set[str]:
    reached = set(entries)
    to_visit = list(entries)
    while to_visit:
        new = leads_to[to_visit.pop()] - reached
        reached |= new
        to_visit += new
    return reached
