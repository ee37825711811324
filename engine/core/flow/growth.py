"""Gives a generation the graph that has its copies, from the lists in its units' states.

Only the lists are stored. Every reader of a generation makes the same graph of them, with the same
ids, since each batch of copies has recorded its first.
"""

from collections.abc import Mapping

from engine.core.flow.graph import Graph
from engine.model.copies import names_for
from engine.model.unit_state import Listing, UnitId, UnitState


def graph_with_copies(graph: Graph, states: Mapping[UnitId, UnitState]) -> Graph:
    """That is the shared graph itself, unless a fan-out has read its list."""
    shared = graph.shared
    if not shared.unlisted:
        return shared
    listings = {unit: state.listing for unit, state in states.items() if state.listing}
    if not listings:
        return shared
    own = shared.own_copy()
    names = {unit: names_by_value(listing) for unit, listing in listings.items()}
    batches = [(unit, batch) for unit, listing in listings.items() for batch in listing.batches]
    for fan_out, batch in sorted(batches, key=lambda entry: entry[1].first):
        own.add_copies(fan_out, batch, names[fan_out])
    for fan_out in listings:
        own.finish_copies(fan_out, names[fan_out])
    own.forget_retired()
    return own


def names_by_value(listing: Listing) -> dict[str, str]:
    return dict(zip(listing.values, names_for(listing.values), strict=True))
