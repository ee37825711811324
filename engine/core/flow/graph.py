"""Compiles a definition's units into one graph, which all its generations share.

A definition names units by their paths, and its edges join siblings. The graph has both as unit
ids, in both directions. Units are in file order, each jobnet before its contents, with the copies
of each written `for_each` in place of its original. So all inside a jobnet is one range of ids.

A shared graph never changes, so any thread may read it. A generation that makes copies at run time
takes a graph of its own, to whose end it adds them: see `fan_out`.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from graphlib import TopologicalSorter
from itertools import count, groupby
from typing import NamedTuple, assert_never

from engine.core.flow.subtree import Subtree, Units
from engine.model.copies import copies_of, for_each_of, original_at, with_copies
from engine.model.events import Prerequisite
from engine.model.jobnet import Jobnet
from engine.model.outline import kinds_in, secret_names
from engine.model.status import Status
from engine.model.unit_state import Batch, UnitId
from engine.model.units import (
    ORIGINAL,
    AnyOf,
    Approval,
    End,
    EventJob,
    ForEach,
    Job,
    Judgment,
    LineList,
    Nest,
    SendEvent,
    Unit,
    Weight,
    WrittenList,
)

ROOT: UnitId = 0
NO_PARENT: UnitId = -1

_retirements = count()


class Dependent(NamedTuple):
    """Says that a unit runs only if this judgment reaches this verdict."""

    judgment: UnitId
    verdict: bool


class Graph:
    def __init__(self, jobnet: Jobnet) -> None:
        self.jobnet = jobnet
        self.units: list[Unit] = []
        self.by_path: dict[str, UnitId] = {}
        self.parent: list[UnitId] = []
        self._ends: list[UnitId] = []  # for each unit, the first id past its range

        # The units of each kind, so that no other rule has to test a unit's type.
        self.children: dict[UnitId, list[UnitId]] = {}  # its keys are all jobnets, chains too
        self.chains: set[UnitId] = set()
        self.fan_outs: dict[UnitId, ForEach] = {}
        self.unlisted: set[UnitId] = set()  # the fan-outs whose lists are read at run time
        self.jobs: dict[UnitId, Job] = {}
        self.event_jobs: dict[UnitId, EventJob] = {}
        self.prerequisites: dict[UnitId, Prerequisite] = {}  # the event jobs that are `wait_jobnet`
        self.senders: dict[UnitId, SendEvent] = {}
        self.judgments: dict[UnitId, Judgment] = {}
        self.approvals: dict[UnitId, Approval] = {}
        self.end_nodes: dict[UnitId, End] = {}
        self.members: dict[UnitId, list[UnitId]] = {}  # its keys are the OR jobs

        self.member_of: dict[UnitId, UnitId] = {}
        self.dependents: dict[UnitId, list[UnitId]] = {}
        self.judged_by: dict[UnitId, Dependent] = {}
        self.needs: list[tuple[UnitId, ...]] = []
        self.covers: list[tuple[UnitId, ...]] = []
        self.followers: dict[UnitId, list[UnitId]] = {}
        self.recoveries: dict[UnitId, list[UnitId]] = {}
        self.sequenced: set[UnitId] = set()  # the jobnets in which any unit needs another
        self._orders: dict[UnitId, tuple[UnitId, ...]] = {}  # by jobnet, once asked for

        self.held: list[UnitId] = []
        self.once_jobs: list[UnitId] = []
        self.with_deadline: list[UnitId] = []
        self.priorities: dict[UnitId, int] = {}  # its own or inherited, where that is not 0
        self.pooled: dict[UnitId, dict[str, Weight]] = {}  # the nested jobnets that take pools
        self._giving_values: dict[UnitId, tuple[UnitId, ...]] = {}
        self.other_holders: set[UnitId] = set()  # they are no jobs, and yet need slots

        # Of a generation's own graph.
        self._shared: Graph | None = None
        self.retired: set[UnitId] = set()  # copies, and their contents, that have left their list
        self._grown: list[UnitId] = []  # the fan-outs that have been given copies, in order
        self._batches: list[Batch] = []
        self._ranges_of_copies: dict[UnitId, list[range]] = {}  # by fan-out, once asked for

        self._append(with_copies(jobnet.units))

    @property
    def shared(self) -> "Graph":
        """The graph of the definition alone."""
        return self._shared or self

    def _append(self, units: Sequence[Unit], is_retired: bool = False) -> range:
        """Add whole subtrees. Returns their ids."""
        new = range(len(self.units), len(self.units) + len(units))
        self.units += units
        for unit in new:
            path = self.units[unit].path
            self.by_path[path] = unit
            self.parent.append(self.by_path[path.rpartition("/")[0]] if path else NO_PARENT)
        for unit in new:
            self._add(unit)
        self._find_ends(new)
        for unit in new:
            self._add_edges(unit)
            self._add_demand(unit)
            self._add_values(unit)
        if is_retired:
            self.retired.update(new)
        else:
            self._add_traits(new)
        return new

    def _add_edges(self, unit: UnitId) -> None:
        self.needs.append(self._needs_of(unit))
        self.covers.append(self._siblings(unit, self.units[unit].recovers))
        for need in self.needs[unit]:
            self.followers.setdefault(need, []).append(unit)
            self.sequenced.add(self.parent[unit])
        for covered in self.covers[unit]:
            self.recoveries.setdefault(covered, []).append(unit)

    def _add_demand(self, unit: UnitId) -> None:
        parent = self.parent[unit]
        own = self.units[unit].priority
        if priority := self.priorities.get(parent) if own is None else own:
            self.priorities[unit] = priority
        is_limited = parent in self.fan_outs and self.fan_outs[parent].max_parallel is not None
        if unit in self.pooled or (is_limited and unit not in self.jobs):
            self.other_holders.add(unit)

    def _add_values(self, unit: UnitId) -> None:
        levels = self.giving_values(self.parent[unit])
        if self.units[unit].each or self.units[unit].params:
            levels += (unit,)
        if levels:
            self._giving_values[unit] = levels

    def _add_traits(self, units: range) -> None:
        for unit in units:
            definition = self.units[unit]
            if definition.hold:
                self.held.append(unit)
            if definition.deadline or definition.start_deadline:
                self.with_deadline.append(unit)
            if unit in self.jobs and self.jobs[unit].once:
                self.once_jobs.append(unit)

    def _add(self, unit: UnitId) -> None:
        if unit != ROOT:
            self.children[self.parent[unit]].append(unit)
        match kind := self.units[unit].kind:
            case Job():
                self.jobs[unit] = kind
            case Nest():
                self._add_jobnet(unit, kind)
            case EventJob():
                self._add_event_job(unit, kind)
            case SendEvent():
                self.senders[unit] = kind
            case Judgment():
                self._add_judgment(unit, kind)
            case Approval():
                self.approvals[unit] = kind
            case End():
                self.end_nodes[unit] = kind
            case AnyOf():
                self.members[unit] = list(self._siblings(unit, kind.members))
                self.member_of.update(dict.fromkeys(self.members[unit], unit))
            case _:
                assert_never(kind)

    def _add_jobnet(self, unit: UnitId, jobnet: Nest) -> None:
        self.children[unit] = []
        if jobnet.chain:
            self.chains.add(unit)
        if jobnet.pools:
            self.pooled[unit] = jobnet.pools
        if jobnet.for_each:
            self.fan_outs[unit] = jobnet.for_each
            if not isinstance(jobnet.for_each.source, WrittenList):
                self.unlisted.add(unit)

    def _add_event_job(self, unit: UnitId, event_job: EventJob) -> None:
        self.event_jobs[unit] = event_job
        if isinstance(event_job.source, Prerequisite):
            self.prerequisites[unit] = event_job.source

    def _add_judgment(self, unit: UnitId, judgment: Judgment) -> None:
        self.judgments[unit] = judgment
        for name, verdict in ((judgment.then, True), (judgment.otherwise, False)):
            if name:
                dependent = self.sibling(unit, name)
                self.judged_by[dependent] = Dependent(unit, verdict)
                self.dependents.setdefault(unit, []).append(dependent)

    def _find_ends(self, units: range) -> None:
        ends = self._ends
        ends += range(units.start + 1, units.stop + 1)
        for unit in reversed(units):
            parent = self.parent[unit]
            if parent >= units.start and ends[parent] < ends[unit]:
                ends[parent] = ends[unit]

    def _needs_of(self, unit: UnitId) -> tuple[UnitId, ...]:
        """What must have ended well first. To follow a judgment is to follow its dependents too."""
        if unit in self.judged_by:
            return (self.judged_by[unit].judgment,)
        needs: list[UnitId] = []
        for predecessor in self._siblings(unit, self.units[unit].after):
            needs.append(predecessor)
            needs += self.dependents.get(predecessor, ())
        return tuple(needs)

    def _siblings(self, unit: UnitId, names: tuple[str, ...]) -> tuple[UnitId, ...]:
        return tuple(self.sibling(unit, name) for name in names) if names else ()

    def sibling(self, unit: UnitId, name: str) -> UnitId:
        prefix = self.units[self.parent[unit]].path
        return self.by_path[f"{prefix}/{name}" if prefix else name]

    def is_jobnet(self, unit: UnitId) -> bool:
        return unit in self.children

    def status_by_code(self, job: UnitId, code: int) -> Status:
        """What an exit code means. One that a chain's node names in `on_code` counts as success."""
        route = self.units[job].route
        if route is not None and route.by_code(code):
            return Status.SUCCEEDED
        return self.jobs[job].status_by(code)

    def is_node(self, unit: UnitId) -> bool:
        """Whether it lies directly in a chain."""
        return self.parent[unit] in self.chains

    def within(self, unit: UnitId) -> Units:
        """The unit and everything inside it, each jobnet before its contents."""
        if not self._grown:
            return range(unit, self._ends[unit])
        return self._collect(Subtree([]), unit, first=unit)

    def inside(self, unit: UnitId) -> Units:
        if not self._grown:
            return range(unit + 1, self._ends[unit])
        return self._collect(Subtree([]), unit, first=unit + 1)

    def _collect(self, found: Subtree, unit: UnitId, first: UnitId) -> Subtree:
        """Add a unit's range, with the copies of each fan-out in it just behind that fan-out."""
        end = self._ends[unit]
        for fan_out in self._grown[bisect_left(self._grown, unit) : bisect_left(self._grown, end)]:
            found.append(range(first, fan_out + 1))
            for piece in self._copies_in(fan_out):
                found.append(piece)
            first = fan_out + 1
        found.append(range(first, end))
        return found

    def _copies_in(self, fan_out: UnitId) -> list[range]:
        """This is kept, since each view asks several times, and it costs a step for each copy."""
        if fan_out not in self._ranges_of_copies:
            found = Subtree([])
            for child in self.children[fan_out]:
                self._collect(found, child, first=child)
            self._ranges_of_copies[fan_out] = found.pieces
        return self._ranges_of_copies[fan_out]

    def in_tree_order(self, units: set[UnitId]) -> list[UnitId]:
        """As `within` would give them, and so without retired copies."""
        if not self._grown or not units:
            return sorted(units)
        return [unit for unit in self.within(ROOT) if unit in units]

    def ancestors(self, unit: UnitId) -> Iterator[UnitId]:
        """The jobnets around it, from the nearest to the root."""
        while unit != ROOT:
            unit = self.parent[unit]
            yield unit

    def lineage(self, unit: UnitId) -> tuple[UnitId, ...]:
        """The unit, and then the jobnets around it."""
        return (unit, *self.ancestors(unit))

    def giving_values(self, unit: UnitId) -> tuple[UnitId, ...]:
        """Those of its lineage that have `params` or a `for_each` value, the outermost first."""
        return self._giving_values.get(unit, ())

    def owner(self, unit: UnitId) -> str:
        """Its own, or that of the nearest jobnet around it that has one."""
        owners = (self.units[level].owner for level in self.lineage(unit))
        return next((owner for owner in owners if owner), "")

    def runbook(self, unit: UnitId) -> str:
        runbooks = (self.units[level].runbook for level in self.lineage(unit))
        return next((runbook for runbook in runbooks if runbook), "")

    def before(self, unit: UnitId) -> tuple[UnitId, ...]:
        """The siblings that lead to it, by any kind of edge but a chain's routes."""
        return (*self.needs[unit], *self.covers[unit], *self.members.get(unit, ()))

    def after(self, unit: UnitId) -> list[UnitId]:
        """The siblings that it leads to, by any kind of edge but a chain's routes."""
        following = [*self.followers.get(unit, ()), *self.recoveries.get(unit, ())]
        if unit in self.member_of:
            following.append(self.member_of[unit])
        return following

    def in_order(self, jobnet: UnitId) -> Sequence[UnitId]:
        """A jobnet's own units, each after all that lead to it. Each rerun asks, so it is kept."""
        if jobnet in self.fan_outs:  # its copies may change, and none leads to another
            return self.children[jobnet]
        if jobnet not in self._orders:
            predecessors = {unit: self.before(unit) for unit in self.children[jobnet]}
            self._orders[jobnet] = tuple(TopologicalSorter(predecessors).static_order())
        return self._orders[jobnet]

    # Chains.

    def first_node(self, chain: UnitId) -> UnitId:
        return next(node for node in self.children[chain] if node not in self.end_nodes)

    def onward(self, node: UnitId) -> list[UnitId]:
        """A chain's node, and those that the order then passes if all succeed."""
        passed = {node: None}
        while (route := self.units[node].route) and route.next:
            node = self.sibling(node, route.next)
            if node in passed:
                break
            passed[node] = None
        return list(passed)

    def routes_from(self, node: UnitId, *, on_error: bool = True) -> list[UnitId]:
        """The nodes that the order can go to next."""
        route = self.units[node].route
        if route is None:
            return []
        names = [route.next, *(name for _, _, name in route.on_code)]
        if on_error:
            names.append(route.on_error)
        return [self.sibling(node, name) for name in names if name]

    # Fan-outs.

    def path_as_defined(self, unit: UnitId) -> str:
        """Its path in the definition, where every copy is the original."""
        levels = (self.units[level] for level in reversed(self.lineage(unit)[:-1]))
        return "/".join(ORIGINAL if level.each else level.name for level in levels)

    @cached_property
    def _originals(self) -> dict[str, list[Unit]]:
        units = self.jobnet.units
        fan_outs = (position for position, unit in enumerate(units) if for_each_of(unit))
        return {units[position].path: original_at(units, position) for position in fan_outs}

    def original(self, fan_out: UnitId) -> list[Unit]:
        """What a fan-out makes copies of, with all inside that, as the definition has it."""
        return self.shared._originals[self.path_as_defined(fan_out)]

    def own_copy(self) -> "Graph":
        """A graph that copies may be added to."""
        own = copy(self)
        own._shared = self.shared
        for name, value in vars(self).items():
            if isinstance(value, list | dict | set):
                setattr(own, name, copy(value))
        for fan_out in self.unlisted:
            own.children[fan_out] = list(self.children[fan_out])
        return own

    def add_copies(self, fan_out: UnitId, batch: Batch, names: dict[str, str]) -> None:
        """`names` has the list's values, in order. A copy whose value it lacks is retired."""
        assert batch.first == len(self.units) and self is not self.shared
        position = bisect_left(self._grown, fan_out)
        if fan_out not in self._grown[position : position + 1]:
            self._grown.insert(position, fan_out)
        self._batches.append(batch)
        self._ranges_of_copies.clear()
        path = self.units[fan_out].path
        variable = self.fan_outs[fan_out].variable
        original = with_copies(self.original(fan_out))
        if fan_out in self.retired:
            names = {}
        for is_listed, values in groupby(batch.values, key=names.__contains__):
            # No name has an @, so those of retired copies clash with none.
            named = [(names.get(value) or f"@{next(_retirements)}", value) for value in values]
            self._append(list(copies_of(original, path, variable, named)), not is_listed)

    def finish_copies(self, fan_out: UnitId, names: dict[str, str]) -> None:
        """Put a fan-out's copies into the order of its list, and leave out the retired."""
        path = self.units[fan_out].path
        listed = () if fan_out in self.retired else names.values()
        self.children[fan_out] = [self.by_path[f"{path}/{name}"] for name in listed]
        self._ranges_of_copies.clear()

    def forget_retired(self) -> None:
        """No target may name them. Until all copies are added, their paths are needed."""
        for unit in self.retired:
            self.by_path.pop(self.units[unit].path, None)

    def entry_of_copy(self, unit: UnitId) -> int | None:
        """The SCHEDULE_ENTRY of a unit that was made at run time, and None for any other."""
        position = bisect_right(self._batches, unit, key=lambda batch: batch.first)
        if not position:
            return None
        batch = self._batches[position - 1]
        return batch.entry + unit - batch.first

    # What the definition names, also in originals that have no copy yet.

    @cached_property
    def defined_paths(self) -> frozenset[str]:
        return frozenset(unit.path for unit in self.jobnet.units)

    @cached_property
    def has_execution_windows(self) -> bool:
        return any(job.execution_window for job in kinds_in(self.jobnet, Job))

    @cached_property
    def has_once_jobs(self) -> bool:
        return any(job.once for job in kinds_in(self.jobnet, Job))

    @cached_property
    def list_variables(self) -> tuple[str, ...]:
        """Those whose lines a fan-out reads."""
        sources = (nest.for_each.source for nest in kinds_in(self.jobnet, Nest) if nest.for_each)
        return tuple({source.variable for source in sources if isinstance(source, LineList)})

    @cached_property
    def secret_names(self) -> frozenset[str]:
        return secret_names(self.jobnet)
