"""Says which rows a filter has found, as opposed to those that it shows only for their context.

These are the rows that `*` picks. None of them lies inside another, so that an action on all of
them reaches nothing twice.
"""

from console.tui.data.outline import Outline
from console.tui.data.rows import RowKey, RowKind, needs_attention


def found_by_filter(outline: Outline) -> set[RowKey]:
    if outline.filter.problems_only and not _names_units(outline):
        return _problems(outline)
    return _innermost(outline, _matches(outline))


def _matches(outline: Outline) -> set[RowKey]:
    row_filter = outline.filter
    matches = set()
    for row in outline.rows:
        selection = outline.mirror.select(row)
        is_problem = selection.subject is not None and needs_attention(selection.subject)
        if row_filter.matches_itself(selection) and (is_problem or not row_filter.problems_only):
            matches.add(row.key)
    return matches


def _names_units(outline: Outline) -> bool:
    """Whether the filter's text singles out units, and not only jobnets or groups."""
    return bool(outline.filter.text) and any(key.path for key in _matches(outline))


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
