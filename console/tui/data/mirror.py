"""The console's copy of the engine's views, put together from the feed's updates.

The board lists some generations of each jobnet, without their units. For the few generations that
the feed tracks, the mirror also has every unit, and patches in those that change.
"""

from dataclasses import dataclass, field
from typing import assert_never

from console.tui.data.poller import Update
from console.tui.data.rows import (
    ENGINE,
    NEXT,
    Row,
    RowKey,
    RowKind,
    Selection,
    problem_key,
    unit_at,
)
from engine.api.views import Board, GenerationView, JobnetView, UnitView


@dataclass
class Changes:
    """What an update did to the mirror, as far as it bears on which rows there are."""

    reshaped: bool = False  # jobnets, or the rows directly below them, have come or gone
    new_generations: set[RowKey] = field(default_factory=set)  # of jobnets that were known
    units_replaced: set[RowKey] = field(default_factory=set)  # generations with other units now
    units_dropped: set[RowKey] = field(default_factory=set)  # generations no longer tracked
    units_updated: set[RowKey] = field(default_factory=set)  # generations with any news


class Mirror:
    def __init__(self) -> None:
        self.board: Board | None = None  # the last one; its `jobnets` are only those that changed
        self.jobnets: dict[str, JobnetView] = {}  # in the tree's sequence
        self.engine = JobnetView(name=ENGINE)  # has the engine's own problems, and nothing else
        self._listed: dict[str, dict[RowKey, GenerationView]] = {ENGINE: {}}
        self._tracked: dict[RowKey, GenerationView] = {}

    def listed(self, jobnet: str) -> dict[RowKey, GenerationView]:
        """The jobnet's generations that can have a row, newest first."""
        return self._listed[jobnet]

    def with_units(self, generation: RowKey) -> GenerationView | None:
        """The generation with all its units, if the feed tracks it."""
        return self._tracked.get(generation)

    def units(self, generation: RowKey) -> list[UnitView]:
        view = self._tracked.get(generation)
        return view.units if view else []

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
            case RowKind.JOBNET:
                return Selection(key, jobnet, jobnet.latest or jobnet.monitor, listed=listed)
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
        board = self.board = update.board
        engine = JobnetView(name=ENGINE, own_problems=board.problems, problems=len(board.problems))
        changes.reshaped = _other_rows(engine) != _other_rows(self.engine)
        self.engine = engine
        for jobnet in board.jobnets:
            self._take_jobnet(jobnet, board.now, changes)
        if board.names is not None and board.names != list(self.jobnets):
            known = self.jobnets
            self.jobnets = {name: known[name] for name in board.names if name in known}
            changes.reshaped = True

        for key in self._tracked.keys() - update.tracked:
            del self._tracked[key]
            changes.units_dropped.add(key)
        for key, generation in update.generations.items():
            self._take_units(key, generation, changes)
        return changes

    def _take_jobnet(self, view: JobnetView, now: float, changes: Changes) -> None:
        old_view = self.jobnets.get(view.name)
        old_keys = list(self._listed.get(view.name, ()))
        listed = _generations_to_list(view, now)
        self.jobnets[view.name] = view
        self._listed[view.name] = listed

        if old_view is None:
            changes.reshaped = True
            return
        changes.new_generations |= listed.keys() - old_keys
        if old_keys != list(listed) or _other_rows(old_view) != _other_rows(view):
            changes.reshaped = True

    def _take_units(self, key: RowKey, fresh: GenerationView, changes: Changes) -> None:
        known = self._tracked.get(key)
        has_all_units = len(fresh.units) == fresh.size
        if has_all_units:
            if known is None or known.definition != fresh.definition:
                changes.units_replaced.add(key)
        elif known:
            for unit in fresh.units:
                known.units[unit.index - 1] = unit
            fresh.units = known.units
        else:
            return

        changes.units_updated.add(key)
        self._tracked[key] = fresh
        if key in self._listed.get(key.jobnet, ()):
            self._listed[key.jobnet][key] = fresh


def _other_rows(view: JobnetView) -> list[RowKey]:
    """The rows below a jobnet's that are no generations."""
    keys = [problem_key(problem) for problem in view.own_problems]
    if view.more:
        keys.append(RowKey(view.name, special=RowKind.OLDER))
    return keys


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
