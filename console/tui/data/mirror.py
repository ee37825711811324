"""The console's copy of the engine's views, put together from the feed's updates.

The board lists some generations of each jobnet, without their units. For the few generations that
the feed tracks, the mirror also has every unit, and patches in those that change.
"""

from dataclasses import dataclass, field
from itertools import chain
from typing import assert_never

from console.tui.data.poller import Update
from console.tui.data.rows import (
    ENGINE,
    NEXT,
    Row,
    RowKey,
    RowKind,
    Selection,
    group_key,
    groups_around,
    parent_path,
    problem_key,
    unit_at,
)
from console.tui.data.totals import Totals
from engine.api.views import Board, GenerationView, JobnetView, UnitView


@dataclass
class Changes:
    """What an update did to the mirror, as far as it bears on which rows there are."""

    reshaped: bool = False  # jobnets, or the engine's own problems, have come, gone or moved
    new_generations: set[RowKey] = field(default_factory=set)  # of jobnets that were known
    units_replaced: set[RowKey] = field(default_factory=set)  # generations with other units now
    units_dropped: set[RowKey] = field(default_factory=set)  # generations no longer tracked
    units_updated: set[RowKey] = field(default_factory=set)  # generations with any news
    regrouped: bool = False  # a jobnet has moved to another group
    # A copy named like `#3` has another name, or none, once its list has been read afresh.
    renamed: dict[RowKey, RowKey | None] = field(default_factory=dict)


class Mirror:
    def __init__(self) -> None:
        self.board: Board | None = None  # the last one; its `jobnets` are only those that changed
        self.jobnets: dict[str, JobnetView] = {}  # in the tree's sequence
        self.by_group: dict[str, list[str]] = {}  # the jobnets directly in each, likewise
        self.totals = Totals()
        self.engine = JobnetView(name=ENGINE)  # has the engine's own problems, and nothing else
        self._listed: dict[str, dict[RowKey, GenerationView]] = {ENGINE: {}}
        self._tracked: dict[RowKey, GenerationView] = {}
        self._positions: dict[RowKey, dict[int, int]] = {}  # of their units, by index
        self._members: dict[str, list[Selection]] = {}  # by group; kept until one changes
        self._jobnet_rows: dict[str, Selection] = {}  # likewise

    def listed(self, jobnet: str) -> dict[RowKey, GenerationView]:
        """The jobnet's generations that can have a row, newest first."""
        return self._listed[jobnet]

    def with_units(self, generation: RowKey) -> GenerationView | None:
        """The generation with all its units, if the feed tracks it."""
        return self._tracked.get(generation)

    def units(self, generation: RowKey) -> list[UnitView]:
        view = self._tracked.get(generation)
        return view.units if view else []

    def positions(self, generation: RowKey) -> dict[int, int]:
        """The positions of a tracked generation's units, by their indexes."""
        return self._positions.get(generation, {})

    def parent(self, key: RowKey) -> RowKey | None:
        """The key of the row that this one is in."""
        group = parent_path(key.group)
        if key.kind is RowKind.JOBNET and key.jobnet in self.jobnets:
            group = self.jobnets[key.jobnet].group
        return group_key(group) if group else key.parent

    def members(self, group: str) -> list[Selection]:
        """The rows of the jobnets in a group, however deep."""
        if group not in self._members:
            inside = (
                names for path, names in self.by_group.items() if group in groups_around(path)
            )
            self._members[group] = [self._select_jobnet(name) for name in chain(*inside)]
        return self._members[group]

    def _select_jobnet(self, name: str) -> Selection:
        if name not in self._jobnet_rows:
            view = self.jobnets[name]
            generation = view.latest or view.monitor
            listed = self._listed[name]
            self._jobnet_rows[name] = Selection(RowKey(name), view, generation, listed=listed)
        return self._jobnet_rows[name]

    def latest(self, jobnet: str) -> RowKey | None:
        """The key of the generation that the jobnet's bare name means."""
        view = self.jobnets.get(jobnet)
        if view is None or view.latest is None:
            return None
        return RowKey(jobnet, view.latest.generation)

    def generation_meant(self, key: RowKey) -> RowKey | None:
        """The row's own generation. For a jobnet it is the latest, or else the coming one."""
        for candidate in (key.whole, self.latest(key.jobnet), RowKey(key.jobnet, NEXT)):
            if candidate in self._listed[key.jobnet]:
                return candidate
        return None

    def select(self, row: Row) -> Selection:
        key = row.key
        jobnet = self.engine if key.jobnet == ENGINE else self.jobnets[key.jobnet]
        listed = self._listed[key.jobnet]
        match key.kind:
            case RowKind.GROUP:
                blank = JobnetView(name=ENGINE)
                return Selection(key, blank, generation=None, members=self.members(key.group))
            case RowKind.JOBNET:
                return self._select_jobnet(key.jobnet)
            case RowKind.PROBLEM | RowKind.OLDER:
                return Selection(key, jobnet, generation=None, listed=listed)
            case RowKind.GENERATION:
                return Selection(key, jobnet, listed[key], listed=listed)
            case RowKind.UNIT:
                unit = unit_at(self._tracked[key.whole], row.unit)
                return Selection(key, jobnet, listed[key.whole], unit, listed)
            case _:
                assert_never(key.kind)

    def apply(self, update: Update) -> Changes:
        changes = Changes()
        self._take_board(update.board, changes)
        for key in self._tracked.keys() - update.tracked:
            del self._tracked[key]
            del self._positions[key]
            changes.units_dropped.add(key)
        for key, generation in update.generations.items():
            if key in update.whole:
                self._take_all_units(key, generation, changes)
            else:
                self._take_some_units(key, generation, changes)
        return changes

    def _take_board(self, board: Board, changes: Changes) -> None:
        self.board = board
        engine = JobnetView(name=ENGINE, own_problems=board.problems, problems=len(board.problems))
        changes.reshaped = _problem_keys(engine) != _problem_keys(self.engine)
        self.totals.replace(self.engine, engine)
        self.engine = engine
        for jobnet in board.jobnets:
            self._take_jobnet(jobnet, board.now, changes)
        if board.names is not None:
            self._drop_all_but(set(board.names), changes)
        if changes.reshaped:
            self._sort()

    def _take_jobnet(self, view: JobnetView, now: float, changes: Changes) -> None:
        old_view = self.jobnets.get(view.name)
        listed = _generations_to_list(view, now)
        if old_view:
            changes.new_generations |= listed.keys() - self._listed[view.name].keys()
            changes.regrouped |= old_view.group != view.group
        changes.reshaped |= old_view is None or changes.regrouped

        self.totals.replace(old_view, view)
        self.jobnets[view.name] = view
        self._listed[view.name] = listed
        self._jobnet_rows.pop(view.name, None)
        for group in groups_around(view.group):
            self._members.pop(group, None)

    def _drop_all_but(self, names: set[str], changes: Changes) -> None:
        for name in self.jobnets.keys() - names:
            self.totals.replace(self.jobnets.pop(name), None)
            changes.reshaped = True

    def _sort(self) -> None:
        """At each level the jobnets come first, and then the groups."""
        views = sorted(
            self.jobnets.values(), key=lambda view: (groups_around(view.group), view.name)
        )
        self.jobnets = {view.name: view for view in views}
        self.by_group = {}
        for view in views:
            self.by_group.setdefault(view.group, []).append(view.name)
        self._members = {}

    def _take_all_units(self, key: RowKey, fresh: GenerationView, changes: Changes) -> None:
        known = self._tracked.get(key)
        if known and known.id == fresh.id and known.definition == fresh.definition:
            changes.renamed |= _renamed_units(key, known, fresh)
        units = enumerate(fresh.units, start=1)
        self._positions[key] = {unit.index: position for position, unit in units}
        changes.units_replaced.add(key)
        self._track(key, fresh, changes)

    def _take_some_units(self, key: RowKey, fresh: GenerationView, changes: Changes) -> None:
        known = self._tracked.get(key)
        if known is None:
            return
        positions = self._positions[key]
        for unit in fresh.units:
            known.units[positions[unit.index] - 1] = unit
        fresh.units = known.units
        self._track(key, fresh, changes)

    def _track(self, key: RowKey, fresh: GenerationView, changes: Changes) -> None:
        changes.units_updated.add(key)
        self._tracked[key] = fresh
        if key in self._listed.get(key.jobnet, ()):
            self._listed[key.jobnet][key] = fresh


def _renamed_units(
    key: RowKey, known: GenerationView, fresh: GenerationView
) -> dict[RowKey, RowKey | None]:
    """A copy keeps its index for as long as its value is in the list."""
    paths = {unit.index: unit.path for unit in fresh.units}
    renamed: dict[RowKey, RowKey | None] = {}
    for unit in known.units:
        path = paths.get(unit.index)
        if path != unit.path:
            renamed[key.with_path(unit.path)] = key.with_path(path) if path else None
    return renamed


def _problem_keys(view: JobnetView) -> list[RowKey]:
    return [problem_key(problem) for problem in view.own_problems]


def _generations_to_list(view: JobnetView, now: float) -> dict[RowKey, GenerationView]:
    """A scheduled start that is still ahead is listed as `@next`, even once it has a number."""
    listed = {}
    coming = view.coming
    coming_id = None
    if coming and coming.scheduled and coming.planned > now:
        listed[RowKey(view.name, NEXT)] = coming
        coming_id = coming.id
    for generation in view.generations:
        if generation.id != coming_id:
            listed[RowKey(view.name, generation.generation)] = generation
    return listed
