"""Keeps the units that wait for another jobnet, and ends each when `prerequisites` says so.

A jobnet changes with each of its jobs, and hundreds of units may wait for it. Two things keep that
cheap. While only units of it change, just those that wait for these very units are looked at. And
the units that lack the same item form a *group*, for which one look at that item will do. They are
judged in full again only when it is lacking no longer, and are passed over while only other dates
change.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from datetime import date

from engine.core.flow.flow import Flow
from engine.core.flow.results import end
from engine.core.triggers.prerequisites import Inquiry, Item, Verdict, judge
from engine.core.triggers.registry import Registry
from engine.model.effects import AttemptKey
from engine.model.events import Prerequisite
from engine.model.ledger import Work
from engine.model.status import Status
from engine.model.unit_state import UnitId


@dataclass(slots=True)
class _Group:
    """Units with the same `wait_jobnet` and the same date, which lack the same item."""

    day: date  # their own business date
    lacking: Item | None  # None if no one item decides
    keys: list[AttemptKey] = field(default_factory=list)  # some may have ceased to wait

    def may_be_decided_by(self, changed: list[date] | None) -> bool:
        """Whether work of these dates, in order, may be what it lacks, or take its place."""
        if changed is None or self.lacking is None:
            return True
        position = bisect_left(changed, self.lacking.day)
        return position < len(changed) and changed[position] <= max(self.day, self.lacking.day)


_Groups = dict[Hashable, _Group]
_Verdicts = dict[Hashable, Verdict]  # those of one look, by all that they depend on


class Waiters:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        # By the jobnet's name, and then by the path of the unit in it, which is empty for its end.
        self._groups: dict[str, dict[str, _Groups]] = {}
        self._replanned: set[str] = set()

    def add(self, flow: Flow, unit: UnitId) -> None:
        """A unit has begun to wait. It may end at once."""
        self._judge(flow, unit, {})

    def forget_lacking(self, name: str) -> None:
        """A jobnet's plan may be another now, so its waiters must be judged in full."""
        if name in self._groups:
            self._replanned.add(name)

    def look_again(self, names: set[str]) -> None:
        """Something has changed in these jobnets."""
        awaited = sorted(name for name in names if name in self._groups)
        if not awaited:
            return
        changed_work = self._changed_work()
        changed_as_a_whole = self._changed_as_a_whole()
        changed_paths = self._changed_paths()
        changed_dates = self._changed_dates()
        changes = self._registry.world.changes
        has_lost_records = bool(changes.pruned) or not all(changes.work.values())
        for name in awaited:
            paths = list(changed_paths[name])
            if name in changed_work or name in changed_as_a_whole:
                paths = list(self._groups[name])
            verdicts: _Verdicts = {}
            dates = None if has_lost_records else changed_dates.get(name, [])
            for key in self._take_undecided(name, paths, changed_work.get(name, []), dates):
                if flow := self._flow_of(key):
                    self._judge(flow, key.unit, verdicts)

    # What the input has changed so far.

    def _changed_work(self) -> dict[str, list[Work]]:
        by_jobnet = defaultdict(list)
        for work in self._registry.world.changes.work.values():
            if work:
                by_jobnet[work.jobnet].append(work)
        return by_jobnet

    def _changed_as_a_whole(self) -> set[str]:
        changes = self._registry.world.changes
        if changes.pruned:
            return set(self._groups)
        of_generations = (generation.jobnet for generation in changes.generations.values())
        return {*self._replanned, *changes.jobnets, *of_generations}

    def _changed_paths(self) -> defaultdict[str, set[str]]:
        by_jobnet = defaultdict(set)
        for key in self._registry.world.changes.units:
            if flow := self._registry.loaded(key.generation):
                by_jobnet[flow.generation.jobnet].add(flow.graph.units[key.unit].path)
        return by_jobnet

    def _changed_dates(self) -> dict[str, list[date] | None]:
        """By jobnet, in order. None if a row has changed that stands for the starts of many."""
        changes = self._registry.world.changes
        flows = map(self._registry.loaded, {key.generation for key in changes.units})
        generations = [*changes.generations.values(), *(flow.generation for flow in flows if flow)]
        dates = defaultdict(set)
        for record in (*generations, *changes.work.values()):
            if record:
                dates[record.jobnet].add(record.date)
        by_jobnet: dict[str, list[date] | None] = {name: sorted(dates[name]) for name in dates}
        for generation in generations:
            if generation.stands_for > 1:
                by_jobnet[generation.jobnet] = None
        return by_jobnet

    # Groups.

    def _take_undecided(
        self, name: str, paths: Iterable[str], changed: list[Work], dates: list[date] | None
    ) -> list[AttemptKey]:
        """Dissolve the groups whose item no longer decides, and give their units, oldest first."""
        is_replanned = name in self._replanned
        self._replanned.discard(name)
        by_path = self._groups[name]
        undecided = []
        for path in by_path.keys() & paths:
            groups = by_path[path]
            for cause, group in list(groups.items()):
                is_concerned = group.may_be_decided_by(dates)
                if is_replanned or (is_concerned and not self._must_wait_on(group, changed)):
                    undecided += groups.pop(cause).keys
            if not groups:
                del by_path[path]
        if not by_path:
            del self._groups[name]
        return sorted(undecided)

    def _must_wait_on(self, group: _Group, changed: list[Work]) -> bool:
        while group.lacking and group.keys:
            key = group.keys[-1]
            if flow := self._flow_of(key):
                with flow.blame():
                    wanted = flow.graph.prerequisites[key.unit]
                    inquiry = Inquiry(self._registry, wanted, flow.generation)
                    group.lacking = inquiry.still_lacking(group.lacking, changed)
                return group.lacking is not None
            group.keys.pop()
        return False

    def _flow_of(self, key: AttemptKey) -> Flow | None:
        """None if that attempt waits no more."""
        flow = self._registry.flows.get(key.generation)
        if flow is None or not flow.is_running(key.unit) or flow.key(key.unit) != key:
            return None
        return flow

    # Full judgments.

    def _judge(self, flow: Flow, unit: UnitId, verdicts: _Verdicts) -> None:
        """End a unit's wait, or put it into a group."""
        wanted = flow.graph.prerequisites[unit]
        name = self._registry.present_name(wanted.jobnet)
        with flow.blame():
            question = self._question(flow, wanted, name)
            if question not in verdicts:
                verdicts[question] = judge(self._registry, wanted, flow.generation)
            verdict = verdicts[question]
            if verdict.status is not Status.RUNNING:
                end(flow, unit, verdict.status, verdict.reason)
                flow.mark_dirty()
                return
        lacking = _deciding_item(wanted, verdict)
        cause = (wanted, flow.generation.date, _identity(lacking))
        groups = self._groups.setdefault(name, {}).setdefault(wanted.unit, {})
        groups.setdefault(cause, _Group(flow.generation.date, lacking)).keys.append(flow.key(unit))

    def _question(self, flow: Flow, wanted: Prerequisite, name: str) -> Hashable:
        """Waiters for which this is equal get the same verdict."""
        waiter = flow.generation
        if wanted.match == "set":
            return wanted, waiter.set.id, waiter.set.first
        other = self._registry.in_force(name)
        if other and not other.timing.schedules:
            return wanted, waiter.date
        return wanted, waiter.date, waiter.stands_in_for or waiter.planned


def _deciding_item(wanted: Prerequisite, verdict: Verdict) -> Item | None:
    # A later start that was skipped may come back. Nothing tells of that before its end.
    may_be_overtaken = wanted.starts == "last" and wanted.unit
    if may_be_overtaken or not verdict.lacking:
        return None
    return verdict.lacking[-1].item


def _identity(item: Item | None) -> Hashable:
    if item is None:
        return None
    if item.start:
        return item.day, item.start.time, frozenset(item.start.params.items())
    return item.day, item.work.id if item.work else 0
