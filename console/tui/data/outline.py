"""Works out the tree's rows from the views, the folds and the filter.

The rows are one flat list, which holds no status or text: those are looked up when a row is drawn.
So the list is made again only when rows come or go, and not each time that a job ends. The rows of
a generation's units, of which there may be tens of thousands, are kept from one list to the next.
"""

from collections.abc import Iterator
from itertools import groupby

from console.tui.data.folds import Folds
from console.tui.data.mirror import Changes, Mirror
from console.tui.data.poller import Update
from console.tui.data.rows import (
    NESTED_KINDS,
    ROOT,
    Row,
    RowFilter,
    RowKey,
    RowKind,
    full_name,
    group_key,
    groups_around,
    needs_attention,
    parent_path,
    problem_key,
    unit_at,
)
from engine.api.views import UnitView


class Outline:
    def __init__(self) -> None:
        self.mirror = Mirror()
        self.filter = RowFilter()
        self.rows: list[Row] = []
        self.positions: dict[RowKey, int] = {}  # in `rows`
        self._folds = Folds(self.mirror)
        self._unit_rows: dict[RowKey, list[Row]] = {}  # by generation

    def apply(self, update: Update, cursor: RowKey | None, is_idle: bool) -> Changes:
        """Take in an update. `is_idle` says that no key has been pressed lately."""
        changes = self.mirror.apply(update)
        folds_changed = self._folds.follow(changes, cursor, is_idle)
        units_changed = self._forget_outdated_unit_rows(changes)
        # Under a filter, any change of status may bring a row or take one away.
        refilter = bool(self.filter and update.board.jobnets)
        if changes.reshaped or folds_changed or units_changed or refilter:
            self._rebuild()
        return changes

    def _forget_outdated_unit_rows(self, changes: Changes) -> bool:
        outdated = changes.units_replaced | (changes.units_dropped & self._unit_rows.keys())
        if self.filter:
            outdated |= changes.units_updated
        if changes.regrouped:
            outdated |= self._unit_rows.keys()
        for generation in outdated:
            self._unit_rows.pop(generation, None)
        return bool(outdated)

    def set_filter(self, row_filter: RowFilter) -> None:
        self.filter = row_filter
        self._folds.set_filter(row_filter)
        self._unit_rows = {}
        self._rebuild()

    def is_open(self, key: RowKey) -> bool:
        return self._is_known(key) and self._folds.is_open(key)

    def _is_known(self, key: RowKey) -> bool:
        return bool(key.group) or key.jobnet in self.mirror.jobnets

    def set_open(self, key: RowKey, is_open: bool) -> None:
        self._folds.choose(key, is_open)
        if key.path:
            self._unit_rows.pop(key.whole, None)
        self._rebuild()

    def unfold(self, key: RowKey | None) -> None:
        """Unfold a row, and all that it is in."""
        while key and self._is_known(key):
            if not self._folds.is_open(key):
                self.set_open(key, True)
            key = self.mirror.parent(key)

    def generations_to_track(self, in_view: list[Row]) -> dict[RowKey, list[int]]:
        """The unfolded generations, each with the indexes of its units that are in view."""
        tracked: dict[RowKey, list[int]] = {}
        for name in self.mirror.jobnets:
            jobnet = RowKey(name)
            # A filter may hide a jobnet only because its units have not come yet.
            may_show = jobnet in self.positions or self._folds.is_automatic(jobnet)
            if may_show and self._folds.is_open(jobnet) and not self._is_in_folded_group(name):
                tracked |= {key: [] for key in self.mirror.listed(name) if self._folds.is_open(key)}
        for generation, rows in groupby(in_view, lambda row: row.key.whole):
            if generation in tracked:
                tracked[generation] += (self._index_of(row) for row in rows)
        return tracked

    def _is_in_folded_group(self, jobnet: str) -> bool:
        groups = groups_around(self.mirror.jobnets[jobnet].group)
        return not all(self._folds.is_open(group_key(group)) for group in groups)

    def _index_of(self, row: Row) -> int:
        generation = self.mirror.with_units(row.key.whole)
        if generation and row.unit:
            return unit_at(generation, row.unit).index
        return ROOT

    def _rebuild(self) -> None:
        self.rows = []
        if not self.filter.text:
            own_problems = self.mirror.engine.own_problems
            self.rows += (Row(problem_key(problem), depth=0) for problem in own_problems)
        groups_with_row: set[str] = set()
        for name, view in self.mirror.jobnets.items():
            self._add_in_groups(self._jobnet_rows(name), view.group, groups_with_row)
        self.positions = {row.key: position for position, row in enumerate(self.rows)}

    def _add_in_groups(self, rows: list[Row], group: str, groups_with_row: set[str]) -> None:
        """Add a jobnet's rows, unless a fold hides them. A group's row comes with its first."""
        if not rows:
            return
        for depth, path in enumerate(groups_around(group)):
            key = group_key(path)
            is_open = self._folds.is_open(key)
            if path not in groups_with_row:
                groups_with_row.add(path)
                self.rows.append(Row(key, depth, is_open))
            if not is_open:
                return
        self.rows += rows

    def _depth_of(self, jobnet: str) -> int:
        return len(groups_around(self.mirror.jobnets[jobnet].group))

    def _full_name(self, jobnet: str) -> str:
        return full_name(self.mirror.jobnets[jobnet])

    def _jobnet_rows(self, name: str) -> list[Row]:
        """The jobnet's own row and those below it, or none if the filter hides them all."""
        view = self.mirror.jobnets[name]
        key = RowKey(name)
        depth = self._depth_of(name)
        is_open = None
        if view.own_problems or self.mirror.listed(name):
            is_open = self._folds.is_open(key)

        matches_name = self.filter.matches_name(full_name(view))
        below = []
        if matches_name:
            below += [Row(problem_key(problem), depth + 1) for problem in view.own_problems]
        if is_open or self.filter:  # a folded jobnet passes a filter by what is in it
            below += self._generation_rows(name, depth + 1)
        if view.more and matches_name and not self.filter.problems_only:
            below.append(Row(RowKey(name, special=RowKind.OLDER), depth + 1))

        matches_text = matches_name or name in self.filter.jobnets_with_unit
        passes_by_itself = matches_text and not self.filter.problems_only
        if not below and not passes_by_itself:
            return []
        own_row = Row(key, depth, is_open)
        if is_open:
            return [own_row, *below]
        return [own_row]

    def _generation_rows(self, jobnet: str, depth: int) -> list[Row]:
        rows = []
        for key, generation in self.mirror.listed(jobnet).items():
            if self.filter.problems_only and not needs_attention(generation):
                continue
            is_open = None if generation.monitor else self._folds.is_open(key)
            unit_rows = []
            if is_open and self.mirror.with_units(key):
                unit_rows = self._cached_unit_rows(key)
            has_matching_units = bool(unit_rows) or self._awaits_matching_units(key)
            if has_matching_units or self.filter.passes(self._full_name(jobnet), generation):
                rows.append(Row(key, depth, is_open))
                rows += unit_rows
        return rows

    def _awaits_matching_units(self, generation: RowKey) -> bool:
        """Whether the engine has found a match in it. It needs a row, for its units to be sent."""
        return (
            generation.jobnet in self.filter.jobnets_with_unit
            and self.mirror.with_units(generation) is None
            and self._folds.is_opened_by_filter(generation)
        )

    def _cached_unit_rows(self, generation: RowKey) -> list[Row]:
        if generation not in self._unit_rows:
            self._unit_rows[generation] = list(self._make_unit_rows(generation))
        return self._unit_rows[generation]

    def _make_unit_rows(self, generation: RowKey) -> Iterator[Row]:
        # Units come in the tree's sequence, so all that a folded unit hides follows it directly.
        hidden_prefix = None
        top_depth = self._depth_of(generation.jobnet) + 2
        positions = self.mirror.positions(generation)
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
        units = self.mirror.units(generation)
        if not self.filter:
            return units
        jobnet = self._full_name(generation.jobnet)
        kept = set()
        for unit in reversed(units):  # children first, so that each can keep its parent
            if unit.path in kept or self.filter.passes(f"{jobnet}/{unit.path}", unit):
                kept.add(unit.path)
                kept.add(parent_path(unit.path))
        return [unit for unit in units if unit.path in kept]
