"""Says which rows a filter has found, as opposed to those that it shows only for their context.

These are the rows that `*` picks. None of them lies inside another, so that an action on all of
them reaches nothing twice.
"""

from console.tui.data.outline import MOST_TRACKED, Outline
from console.tui.data.rows import RowKey, RowKind, needs_attention
from engine.model.errors import Refusal


def found_by_filter(outline: Outline) -> set[RowKey]:
    """Raises Refusal if units are found, and the console does not know all of them."""
    matches = _matches(outline)
    names_units = bool(outline.filter.text) and any(key.path for key in matches)
    if outline.filter.problems_only and not names_units:
        return _problems(outline)
    if names_units and not outline.tracks_all_unfolded:
        raise Refusal(f"units are marked in up to {MOST_TRACKED} generations; narrow the filter")
    return _innermost(outline, matches)


def _matches(outline: Outline) -> set[RowKey]:
    row_filter = outline.filter
    matches = set()
    for row in outline.rows:
        selection = outline.mirror.select(row)
        is_problem = selection.subject is not None and needs_attention(selection.subject)
        if row_filter.matches_itself(selection) and (is_problem or not row_filter.problems_only):
            matches.add(row.key)
    return matches


def _problems(outline: Outline) -> set[RowKey]:
    """A generation stands for its units, so that one choice fits the folded and the unfolded."""
    kinds = (RowKind.GENERATION, RowKind.PROBLEM)
    return {row.key for row in outline.rows if row.key.kind in kinds}


def _innermost(outline: Outline, keys: set[RowKey]) -> set[RowKey]:
    around = set()
    for key in keys:
        parent = outline.mirror.parent(key)
        while parent and parent not in around:
            around.add(parent)
            parent = outline.mirror.parent(parent)
    return keys - around
