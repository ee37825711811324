"""Finds the rings of `wait_jobnet` units that can never end well.

Take one business date, and assume the best: every job succeeds, every event comes, and whatever
may be bypassed is bypassed. Each unit then has two moments, its *turn* and its *end*, and each
moment needs some others. A turn needs the turn of the jobnet around it and the ends of its
predecessors. A jobnet's end needs the ends of its units, and a wait's end needs its target's. A
wait that is stuck even so, and comes round to itself, is a mistake.

Since the best is assumed, a file is refused only for what is certain. Waits that block each other
on some nights only are left to the engine, which reports them as stalled.
"""

from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby
from typing import Literal, NamedTuple

from engine.definitions.rings import Needs, Ring, Rings, stuck_nodes
from engine.model.copies import as_defined, for_each_of
from engine.model.events import Prerequisite
from engine.model.jobnet import Jobnet
from engine.model.status import ENDED_WELL
from engine.model.units import ORIGINAL, AnyOf, EventJob, Judgment, Nest, Unit, prerequisite_of
from engine.schedules.lost_runs import share_a_date

_ROOT = ""


class _Moment(NamedTuple):
    jobnet: str
    path: str
    # For an OR job, "winner" is the moment at which the first of its members has ended.
    what: Literal["turn", "end", "winner"]

    def __str__(self) -> str:
        return f"{self.jobnet}/{self.path}".removesuffix("/")


class WaitRings:
    """The waits of a whole folder, worked out once."""

    def __init__(self, jobnets: Mapping[str, Jobnet]) -> None:
        self._jobnets = jobnets
        self._initiated_by: dict[str, list[_Moment]] = defaultdict(list)
        for name, jobnet in jobnets.items():
            for initiation in jobnet.initiates:
                # A generation may fail at any time, also while it waits.
                only_at_a_good_end = ENDED_WELL.issuperset(initiation.on)
                moment = _Moment(name, _ROOT, "end" if only_at_a_good_end else "turn")
                self._initiated_by[initiation.jobnet].append(moment)

        self._trees = {name: _Tree(name, jobnets[name]) for name in self._suspects()}
        needs: dict[_Moment, Needs[_Moment]] = {}
        for name, tree in self._trees.items():
            needs |= tree.needs(self._trees)
            needs[_Moment(name, _ROOT, "turn")] = Needs(self._only_causes(name), any_one=True)
        self._rings = Rings(stuck_nodes(needs))
        self._names: dict[Ring[_Moment], list[str]] = {}

    def _only_causes(self, name: str) -> list[_Moment]:
        """List what initiates a jobnet, unless it also starts by itself."""
        jobnet = self._jobnets[name]
        if jobnet.timing.has_rules or jobnet.start:
            return []
        return self._initiated_by[name]

    def _suspects(self) -> list[str]:
        """Find the jobnets that lie on or behind a ring of whole jobnets. Mostly there are none."""
        needs: dict[str, Needs[str]] = {}
        for name, jobnet in self._jobnets.items():
            awaited = [wait.jobnet for wait in map(_binding_wait, jobnet.units) if wait]
            needs[name] = Needs([*awaited, *(cause.jobnet for cause in self._only_causes(name))])
        return list(stuck_nodes(needs))

    def ring_through(self, jobnet: str, unit_name: str, wait: Prerequisite) -> list[str]:
        """Name the ring that a wait lies on, round to where it began. Empty if there is none."""
        if jobnet not in self._trees or wait.jobnet not in self._trees:
            return []
        ends = self._trees[jobnet].ends_of_waits.get((unit_name, wait), ())
        ring = self._rings.through(ends, self._trees[wait.jobnet].passing(wait.unit))
        if ring is None:
            return []
        if ring not in self._names:
            self._names[ring] = self._name(ring.nodes)
        return self._names[ring]

    def _name(self, moments: list[_Moment]) -> list[str]:
        if not self._meet_on_a_date({moment.jobnet for moment in moments}):
            return []
        steps = groupby(map(str, moments))  # a unit's two moments are one step
        names = [name for name, _ in steps]
        return [names[-1], *names]

    def _meet_on_a_date(self, names: set[str]) -> bool:
        """A wait for a jobnet that has no plan for its date looks back, which breaks the ring."""
        timings = []
        for name in names:
            jobnet = self._jobnets[name]
            if jobnet.timing.schedules and not jobnet.start and not self._initiated_by[name]:
                timings.append(jobnet.timing)
        return share_a_date(timings)


def _binding_wait(unit: Unit) -> Prerequisite | None:
    """Give a unit's prerequisite, if that includes this date and no timeout gets past it."""
    wait = prerequisite_of(unit)
    if wait is None or wait.dates == "previous":
        return None
    assert isinstance(unit.kind, EventJob)
    has_error_route = bool(unit.route and unit.route.on_error)
    if unit.timeout and (unit.kind.on_timeout in ENDED_WELL or has_error_route):
        return None
    return wait


class _Tree:
    """The units of one root jobnet, and what their moments need."""

    def __init__(self, name: str, jobnet: Jobnet) -> None:
        self._name = name
        self.units = {unit.path: unit for unit in jobnet.units}  # an original stands for its copies
        self._children: dict[str, list[Unit]] = defaultdict(list)
        for unit in jobnet.units[1:]:
            self._children[_parent(unit.path)].append(unit)

        self._node_before: dict[str, str] = {}  # in a chain, as far as its route is certain
        self._avoidable: set[str] = set()  # the units that may be bypassed
        self._has_other_entries = bool(jobnet.timing.entry_nodes)
        # By the name and the value of their table, as a file's references have them.
        self.ends_of_waits: dict[tuple[str, Prerequisite], list[_Moment]] = defaultdict(list)
        for unit in jobnet.units:
            self._note_avoidable(unit)
            if wait := _binding_wait(unit):
                end = _Moment(name, unit.path, "end")
                self.ends_of_waits[self._written_name(unit), wait].append(end)

    def _note_avoidable(self, unit: Unit) -> None:
        if unit.days or unit.recovery:
            self._avoidable.add(unit.path)
        match unit.kind:
            case Judgment(then=then, otherwise=otherwise):
                self._avoidable.update(_sibling(unit, name) for name in (then, otherwise) if name)
            case AnyOf(members=members):
                self._avoidable.update(_sibling(unit, name) for name in members)
            case Nest(chain=True) if unit.path == _ROOT and self._has_other_entries:
                self._avoidable.update(node.path for node in self._children[_ROOT])
            case Nest(chain=True):
                self._follow_chain(self._children[unit.path])

    def _follow_chain(self, nodes: list[Unit]) -> None:
        """Follow `next` up to the first node with another way out. All past that is avoidable."""
        off_the_route = {node.path for node in nodes}
        node = next(node for node in nodes if node.route)
        off_the_route.remove(node.path)
        while node.route and not node.route.on_error and not node.route.on_code:
            onward = _sibling(node, node.route.next)
            if onward not in off_the_route:
                break
            off_the_route.remove(onward)
            self._node_before[onward] = node.path
            node = self.units[onward]
        self._avoidable |= off_the_route

    def _written_name(self, unit: Unit) -> str:
        """Give the name of a unit's table, which for a copy is that of the jobnet around it."""
        if unit.name == ORIGINAL and for_each_of(self.units[_parent(unit.path)]):
            return self.units[_parent(unit.path)].name
        return unit.name

    def passing(self, path: str) -> _Moment:
        """Give the earliest moment at which a unit can count as having ended well.

        If it may be bypassed, or a jobnet around it may, that is as soon as that one's turn comes.
        """
        path = as_defined(path, self.units)
        moment = _Moment(self._name, path, "end")
        while path != _ROOT:
            if path in self._avoidable:
                moment = _Moment(self._name, path, "turn")
            path = _parent(path)
        return moment

    def needs(self, trees: Mapping[str, "_Tree"]) -> dict[_Moment, Needs[_Moment]]:
        needs: dict[_Moment, Needs[_Moment]] = {}
        for path, unit in self.units.items():
            turn = _Moment(self._name, path, "turn")
            if path != _ROOT:
                needs[turn] = Needs(self._before_turn(unit))

            before_end = [turn, *(self.passing(child.path) for child in self._children[path])]
            wait = _binding_wait(unit)
            if wait and wait.jobnet in trees:
                before_end.append(trees[wait.jobnet].passing(wait.unit))
            if isinstance(unit.kind, AnyOf):
                winner = _Moment(self._name, path, "winner")
                members = [_sibling(unit, name) for name in unit.kind.members]
                ends = [_Moment(self._name, member, "end") for member in members]
                needs[winner] = Needs(ends, any_one=True)
                before_end.append(winner)
            needs[_Moment(self._name, path, "end")] = Needs(before_end)
        return needs

    def _before_turn(self, unit: Unit) -> list[_Moment]:
        predecessors = [_sibling(unit, name) for name in unit.after]
        if unit.path in self._node_before:
            predecessors.append(self._node_before[unit.path])
        parent_begins = _Moment(self._name, _parent(unit.path), "turn")
        return [parent_begins, *map(self.passing, predecessors)]


def _parent(path: str) -> str:
    return path.rpartition("/")[0]


def _sibling(unit: Unit, name: str) -> str:
    return unit.path.removesuffix(unit.name) + name
