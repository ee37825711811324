"""Puts the tree's rows together from the jobnets' branches and the rows of their groups.

The rows are one flat list, which holds no status or text: those are looked up when a row is drawn.
So the list is made again only when rows come or go, and not each time that a job ends. Even then,
only the branches of the jobnets that have changed are worked out again, as there may be thousands.
"""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import groupby

from console.tui.data.branches import Branch, Branches
from console.tui.data.folds import Folds
from console.tui.data.mirror import Changes, Mirror
from console.tui.data.poller import Update
from console.tui.data.rows import (
    ENGINE,
    ROOT,
    Row,
    RowFilter,
    RowKey,
    group_key,
    groups_around,
    problem_key,
    unit_at,
)

# Each costs the engine a query whenever it changes. A filter, or a bad night, may unfold thousands.
MOST_TRACKED = 200


class Outline:
    def __init__(self) -> None:
        self.mirror = Mirror()
        self.filter = RowFilter()
        self.rows: list[Row] = []
        self._folds = Folds(self.mirror)
        self._maker = Branches(self.mirror, self._folds, self.filter)
        self._branches: dict[str, Branch] = {}  # by jobnet
        # These are as of `rows`, and leave out whatever is in a folded group.
        self._starts: dict[str, int] = {}  # the position of each branch
        self._other_positions: dict[RowKey, int] = {}  # of the rows that are in no branch
        self._unfolded: list[RowKey] = []  # generations, from the top down

    def position(self, key: RowKey) -> int | None:
        """Where a row is in `rows`, if it is there."""
        if key.jobnet == ENGINE:
            return self._other_positions.get(key)
        if key.jobnet not in self._starts:
            return None
        in_branch = self._branches[key.jobnet].positions.get(key)
        if in_branch is None:
            return None
        return self._starts[key.jobnet] + in_branch

    def has_row(self, key: RowKey) -> bool:
        return self.position(key) is not None

    def apply(self, update: Update, cursor: RowKey | None, is_idle: bool) -> Changes:
        """Take in an update. `is_idle` says that no key has been pressed lately."""
        changes = self.mirror.apply(update)
        has_opened_groups = self._folds.follow_groups()
        outdated = {jobnet.name for jobnet in update.board.jobnets}
        outdated |= self._folds.follow(changes, cursor, is_idle)
        outdated |= self._maker.forget_outdated(changes)
        has_other_branches = self._make_branches(outdated)
        if has_other_branches or has_opened_groups or changes.reshaped:
            self._assemble()
        return changes

    def set_filter(self, row_filter: RowFilter) -> None:
        if not (row_filter or self.filter):
            return
        self.filter = row_filter
        self._folds.set_filter(row_filter)
        self._maker = Branches(self.mirror, self._folds, row_filter)
        self._branches = {name: self._maker.of(name) for name in self.mirror.jobnets}
        self._assemble()

    def is_open(self, key: RowKey) -> bool:
        return self._is_known(key) and self._folds.is_open(key)

    def _is_known(self, key: RowKey) -> bool:
        return bool(key.group) or key.jobnet in self.mirror.jobnets

    def set_open(self, key: RowKey, is_open: bool) -> None:
        self._folds.choose(key, is_open)
        if key.path:
            self._maker.forget_units(key.whole)
        self._make_branches([key.jobnet])
        self._assemble()

    def unfold(self, key: RowKey | None) -> None:
        """Unfold a row, and all that it is in."""
        while key and self._is_known(key):
            if not self._folds.is_open(key):
                self.set_open(key, True)
            key = self.mirror.parent(key)

    @property
    def tracks_all_unfolded(self) -> bool:
        """If not, the generations that are far from the view have no rows for their units."""
        return len(self._unfolded) <= MOST_TRACKED

    def generations_to_track(
        self, in_view: list[Row], picked: Iterable[RowKey]
    ) -> dict[RowKey, list[int]]:
        """The unfolded generations near the view, each with the indexes of its units in view."""
        tracked: dict[RowKey, list[int]] = {key: [] for key in self._unfolded_near(in_view)}
        if not self.tracks_all_unfolded:
            tracked |= {key.whole: [] for key in picked if key.path}
        for generation, rows in groupby(in_view, lambda row: row.key.whole):
            if generation in tracked:
                tracked[generation] += (self._index_of(row) for row in rows)
        return tracked

    def _unfolded_near(self, in_view: list[Row]) -> list[RowKey]:
        if self.tracks_all_unfolded:
            return self._unfolded
        top = self.position(in_view[0].key) if in_view else 0
        above = bisect_left(self._unfolded, top or 0, key=self._position_of_generation)
        first = max(0, above - MOST_TRACKED // 4)
        return self._unfolded[first : first + MOST_TRACKED]

    def _position_of_generation(self, key: RowKey) -> int:
        """One that the filter hides counts as standing at the top of its branch."""
        return self.position(key) or self._starts[key.jobnet]

    def _index_of(self, row: Row) -> int:
        generation = self.mirror.with_units(row.key.whole)
        if generation and row.unit:
            return unit_at(generation, row.unit).index
        return ROOT

    def _make_branches(self, jobnets: Iterable[str]) -> bool:
        """Returns whether any has come out otherwise than it was."""
        has_changed = False
        for name in self.mirror.jobnets.keys() & jobnets:
            branch = self._maker.of(name)
            if branch != self._branches.get(name):
                self._branches[name] = branch
                has_changed = True
        return has_changed

    def _assemble(self) -> None:
        self.rows = []
        self._starts = {}
        self._other_positions = {}
        self._unfolded = []
        if not self.filter.text:
            for problem in self.mirror.engine.own_problems:
                self._add_other(Row(problem_key(problem), depth=0))
        for group, names in self.mirror.by_group.items():
            if any(self._branches[name].rows for name in names):
                self._add_rows_of_groups(group)
            if all(self._folds.is_open(group_key(path)) for path in groups_around(group)):
                self._add_branches(names)

    def _add_rows_of_groups(self, group: str) -> None:
        """A group's row, and those of the groups around it, come with their first jobnet."""
        for depth, path in enumerate(groups_around(group)):
            key = group_key(path)
            is_open = self._folds.is_open(key)
            if key not in self._other_positions:
                self._add_other(Row(key, depth, is_open))
            if not is_open:
                return

    def _add_other(self, row: Row) -> None:
        self._other_positions[row.key] = len(self.rows)
        self.rows.append(row)

    def _add_branches(self, jobnets: list[str]) -> None:
        for name in jobnets:
            branch = self._branches[name]
            self._starts[name] = len(self.rows)
            self.rows += branch.rows
            self._unfolded += branch.unfolded
