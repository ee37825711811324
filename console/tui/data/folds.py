"""Decides which rows are unfolded.

What the operator has folded or unfolded stays so. Otherwise a filter unfolds the way to its
matches, and a jobnet's latest generation unfolds by itself while it is active or has a problem. It
folds again once it has ended well, but never while that would move rows under the operator.

A group's row sums up the work in it, so only a problem unfolds it. The first screen also unfolds
the groups that have work under way, or all of them if there are only a few jobnets. A group never
folds by itself, since that would move too many rows at once.
"""

from console.tui.data.mirror import Changes, Mirror
from console.tui.data.rows import RowFilter, RowKey, full_name, groups_around, needs_attention
from engine.api.views import GenerationView, JobnetView

_LINGER = 5.0  # seconds for which a generation that has ended well stays unfolded
_FEW_JOBNETS = 12  # so many fit the smallest screen's tree


class Folds:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self._filter = RowFilter()
        self._chosen: dict[RowKey, bool] = {}  # by the operator; true is unfolded
        self._chosen_under_filter: dict[RowKey, bool] = {}  # these end with the filter
        # The jobnets that unfolded by themselves, each with the generations that did.
        self._automatic: dict[str, set[RowKey]] = {}
        self._lingering: set[str] = set()  # those among them with something that is to fold
        self._automatic_groups: set[str] = set()
        self._is_first_screen = True

    def set_filter(self, row_filter: RowFilter) -> None:
        self._filter = row_filter
        self._chosen_under_filter = {}

    @property
    def _choices_in_force(self) -> dict[RowKey, bool]:
        return self._chosen_under_filter if self._filter else self._chosen

    def choose(self, key: RowKey, is_open: bool) -> None:
        self._choices_in_force[key] = is_open

    def is_open(self, key: RowKey) -> bool:
        chosen = self._choices_in_force.get(key)
        if chosen is not None:
            return chosen
        if key.path:
            return True
        if key.group:
            return bool(self._filter) or key.group in self._automatic_groups
        if self._filter and self.is_opened_by_filter(key):
            return True
        if key in self._chosen:
            return self._chosen[key]
        if key.generation is not None:
            return key in self._automatic.get(key.jobnet, ())
        return self.is_automatic(key.jobnet) or bool(self._mirror.jobnets[key.jobnet].own_problems)

    def is_automatic(self, jobnet: str) -> bool:
        return jobnet in self._automatic

    def is_opened_by_filter(self, key: RowKey) -> bool:
        """Whether the filter looks into this jobnet or generation: one generation a jobnet."""
        matches_jobnet = self._filter.matches_name(full_name(self._mirror.jobnets[key.jobnet]))
        if key.generation is None:
            return self._filter.problems_only or not matches_jobnet
        if self._filter.problems_only:
            return key == self._newest_problem(key.jobnet)
        return not matches_jobnet and key == self._mirror.generation_meant(RowKey(key.jobnet))

    def _newest_problem(self, jobnet: str) -> RowKey | None:
        for key, generation in self._mirror.listed(jobnet).items():
            if needs_attention(generation):
                return key
        return None

    def follow_groups(self) -> bool:
        """Unfold the groups that the last update calls for. Returns whether there were any."""
        assert self._mirror.board
        count_before = len(self._automatic_groups)
        are_few = len(self._mirror.jobnets) <= _FEW_JOBNETS
        for jobnet in self._mirror.board.jobnets:
            if jobnet.problems or are_few or (self._is_first_screen and jobnet.running):
                self._automatic_groups.update(groups_around(jobnet.group))
        self._is_first_screen = False
        return len(self._automatic_groups) > count_before

    def follow(self, changes: Changes, cursor: RowKey | None, is_idle: bool) -> set[str]:
        """Unfold and fold what the last update calls for. Returns in which jobnets rows folded.

        `is_idle` says that no key has been pressed lately.
        """
        assert self._mirror.board
        for jobnet in self._mirror.board.jobnets:
            self._unfold_if_active(jobnet, changes, cursor)
            if jobnet.name in self._automatic:
                self._lingering.add(jobnet.name)
        return {name for name in list(self._lingering) if self._fold(name, cursor, is_idle)}

    def _unfold_if_active(
        self, jobnet: JobnetView, changes: Changes, cursor: RowKey | None
    ) -> None:
        latest = jobnet.latest
        if latest is None:
            return
        key = RowKey(jobnet.name, latest.generation)
        if key not in self._mirror.listed(jobnet.name):
            return
        # What the operator has just started is shown even if it was over before this poll.
        is_new_at_cursor = key in changes.new_generations and _is_in_jobnet(cursor, key.jobnet)
        if latest.problem or not latest.has_ended or is_new_at_cursor:
            self._automatic.setdefault(jobnet.name, set()).add(key)

    def _fold(self, jobnet: str, cursor: RowKey | None, is_idle: bool) -> bool:
        """Fold what is over in a jobnet, if that is out of the operator's way. True if any did."""
        view = self._mirror.jobnets.get(jobnet)
        ended = _when_it_ended_well(view.latest if view else None)
        assert self._mirror.board
        has_lingered = ended is not None and self._mirror.board.now - ended > _LINGER
        if view is None or (has_lingered and is_idle and not _is_in_jobnet(cursor, jobnet)):
            del self._automatic[jobnet]
            self._lingering.remove(jobnet)
            return True

        generations = self._automatic[jobnet]
        older = generations - {self._mirror.latest(jobnet)}
        to_fold = {key for key in older if cursor is None or cursor.whole != key}
        generations -= to_fold
        if ended is None and older == to_fold:  # nothing more folds until the jobnet changes
            self._lingering.remove(jobnet)
        return bool(to_fold)


def _when_it_ended_well(generation: GenerationView | None) -> float | None:
    if generation is None or generation.problem:
        return None
    return generation.ended


def _is_in_jobnet(cursor: RowKey | None, jobnet: str) -> bool:
    return cursor is not None and cursor.jobnet == jobnet
