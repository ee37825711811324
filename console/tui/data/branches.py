"""Works out one jobnet's rows, its *branch* of the tree, from its views, the folds and the filter.

The rows of a generation's units, of which there may be tens of thousands, are kept from one branch
to the next.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from console.tui.data.folds import Folds
from console.tui.data.mirror import Changes, Mirror
from console.tui.data.rows import (
    NESTED_KINDS,
    Row,
    RowFilter,
    RowKey,
    RowKind,
    full_name,
    groups_around,
    needs_attention,
    parent_path,
    problem_key,
)
from engine.api.views import JobnetView, UnitView


@dataclass
class Branch:
    rows: list[Row]  # the jobnet's own and those below it; none if the filter hides them all
    unfolded: list[RowKey]  # the generations whose units it needs

    @cached_property
    def positions(self) -> dict[RowKey, int]:
        return {row.key: position for position, row in enumerate(self.rows)}


class Branches:
    """Makes the branches for one filter."""

    def __init__(self, mirror: Mirror, folds: Folds, row_filter: RowFilter) -> None:
        self._mirror = mirror
        self._folds = folds
        self._filter = row_filter
        self._is_filtered = bool(row_filter)
        self._unit_rows: dict[RowKey, list[Row]] = {}  # by generation

    def forget_outdated(self, changes: Changes) -> set[str]:
        """Drop the rows of units that an update has changed, and return whose they were."""
        outdated = changes.units_replaced | changes.units_dropped
        if self._is_filtered:  # any change of status may bring a row or take one away
            outdated |= changes.units_updated
        if changes.regrouped:
            outdated |= self._unit_rows.keys()
        for generation in outdated:
            self.forget_units(generation)
        return {generation.jobnet for generation in outdated}

    def forget_units(self, generation: RowKey) -> None:
        self._unit_rows.pop(generation, None)

    def of(self, name: str) -> Branch:
        rows = self._jobnet_rows(self._mirror.jobnets[name])
        # A filter may hide a jobnet only because its units have not come yet.
        may_show = bool(rows) or self._folds.is_automatic(name)
        if not (may_show and self._folds.is_open(RowKey(name))):
            return Branch(rows, unfolded=[])
        return Branch(rows, [key for key in self._mirror.listed(name) if self._folds.is_open(key)])

    def _jobnet_rows(self, view: JobnetView) -> list[Row]:
        matches_name = self._filter.matches_name(full_name(view))
        matches_text = matches_name or view.name in self._filter.jobnets_with_unit
        passes_by_itself = matches_text and not self._filter.problems_only
        if not (passes_by_itself or self._may_pass_by_contents(view)):
            return []

        key = RowKey(view.name)
        depth = len(groups_around(view.group))
        is_open = None
        if view.own_problems or self._mirror.listed(view.name):
            is_open = self._folds.is_open(key)
        own_row = Row(key, depth, is_open)
        if passes_by_itself and not is_open:
            return [own_row]

        below = self._rows_below(view, depth + 1, matches_name)
        if not below and not passes_by_itself:
            return []
        if is_open:
            return [own_row, *below]
        return [own_row]  # a folded jobnet passes a filter by what is in it

    def _may_pass_by_contents(self, view: JobnetView) -> bool:
        """A quick test that rules out most of the jobnets that a filter hides."""
        generations = self._mirror.listed(view.name)
        if self._filter.problems_only:
            return bool(view.own_problems) or any(map(needs_attention, generations.values()))
        for key, generation in generations.items():
            if self._filter.matches_status(generation) or self._mirror.with_units(key):
                return True
        return False

    def _rows_below(self, view: JobnetView, depth: int, matches_name: bool) -> list[Row]:
        rows = []
        if matches_name:
            rows += [Row(problem_key(problem), depth) for problem in view.own_problems]
        rows += self._generation_rows(view, depth)
        if view.more and matches_name and not self._filter.problems_only:
            rows.append(Row(RowKey(view.name, special=RowKind.OLDER), depth))
        return rows

    def _generation_rows(self, view: JobnetView, depth: int) -> list[Row]:
        rows = []
        for key, generation in self._mirror.listed(view.name).items():
            if self._filter.problems_only and not needs_attention(generation):
                continue
            is_open = None if generation.monitor else self._folds.is_open(key)
            unit_rows = []
            if is_open and self._mirror.with_units(key):
                unit_rows = self._cached_unit_rows(key, depth + 1)
            has_matching_units = bool(unit_rows) or self._awaits_matching_units(key)
            if has_matching_units or self._filter.passes(full_name(view), generation):
                rows.append(Row(key, depth, is_open))
                rows += unit_rows
        return rows

    def _awaits_matching_units(self, generation: RowKey) -> bool:
        """Whether the engine has found a match in it. It needs a row, for its units to be sent."""
        return (
            generation.jobnet in self._filter.jobnets_with_unit
            and self._mirror.with_units(generation) is None
            and self._folds.is_opened_by_filter(generation)
        )

    def _cached_unit_rows(self, generation: RowKey, depth: int) -> list[Row]:
        if generation not in self._unit_rows:
            self._unit_rows[generation] = list(self._make_unit_rows(generation, depth))
        return self._unit_rows[generation]

    def _make_unit_rows(self, generation: RowKey, top_depth: int) -> Iterator[Row]:
        # Units come in the tree's sequence, so all that a folded unit hides follows it directly.
        hidden_prefix = None
        positions = self._mirror.positions(generation)
        for unit in self._units_that_pass(generation):
            if hidden_prefix and unit.path.startswith(hidden_prefix):
                continue
            key = generation.with_path(unit.path)
            is_open = None
            if unit.kind in NESTED_KINDS:
                is_open = self._folds.is_open(key)
                if not is_open:
                    hidden_prefix = f"{unit.path}/"
            depth = top_depth + unit.path.count("/")
            yield Row(key, depth, is_open, positions[unit.index])

    def _units_that_pass(self, generation: RowKey) -> list[UnitView]:
        """The units that pass the filter, with the nested jobnets that they are in."""
        units = self._mirror.units(generation)
        if not self._is_filtered:
            return units
        jobnet = full_name(self._mirror.jobnets[generation.jobnet])
        kept = set()
        for unit in reversed(units):  # children first, so that each can keep its parent
            if unit.path in kept or self._filter.passes(f"{jobnet}/{unit.path}", unit):
                kept.add(unit.path)
                kept.add(parent_path(unit.path))
        return [unit for unit in units if unit.path in kept]
