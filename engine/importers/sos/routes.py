"""Converts the nodes of a chain into units, by following its routes from where orders enter.

An end node has no status in JobScheduler, where the last step's result counts, but it has one here.
So an end at which both success and an error route arrive becomes two, and no failure ends well.

A unit that stands in for something that is not imported has no error route and is not suspended.
Its chain ends there as failed, where an error route could have led on to success.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from engine.importers.conversion import UNLIMITED_GENERATIONS, Table, shorten, without_empty
from engine.importers.names import Names
from engine.importers.sos import file_orders
from engine.importers.sos.chains import Chain, Chains, Node, NodeKind
from engine.importers.sos.elements import NotImported
from engine.importers.sos.jobs import Job, Jobs, Position, retry_of_setbacks
from engine.importers.sos.live_folder import Kind, LiveFolder
from engine.importers.sos.parameters import Declarations
from engine.importers.sos.periods import exact_duration
from engine.importers.sos.resources import Resources
from engine.importers.sos.schedules import Planner
from engine.importers.sos.splits import Split, read_split
from engine.model.limits import MAX_UNITS

_MAX_NESTING = 10  # of chains and splits, each of which takes up to two of jobnet's levels
_MAX_CHARACTERS_WRITTEN = 128 * 2**20
_SUSPEND = "suspend"
_ON_ERROR = {"suspend": _SUSPEND, "setback": "setback"}


@dataclass
class Converters:
    """What all the jobnets of an import share."""

    live: LiveFolder
    resources: Resources
    jobs: Jobs
    chains: Chains
    planner: Planner
    _units: int = 0
    _characters: int = 0

    def count(self, *parts: object, units: int = 1) -> None:
        """Each use of a job or a chain is a copy, so a small folder could otherwise fill a disk."""
        self._units += units
        self._characters += len(repr(parts))
        if self._units > MAX_UNITS or self._characters > _MAX_CHARACTERS_WRITTEN:
            raise self.live.refusal(
                f"with a copy for each use of a job or a chain, the result passes the limit of "
                f"{MAX_UNITS:,} units or {_MAX_CHARACTERS_WRITTEN // 2**20} MB"
            )


@dataclass
class Findings:
    """What the conversion of one root jobnet has met, at any depth."""

    max_running: int = UNLIMITED_GENERATIONS
    declarations: Declarations = field(default_factory=Declarations)
    converted: set[Node] = field(default_factory=set)
    stopping_jobs: list[Job] = field(default_factory=list)
    stand_ins: int = 0
    has_split: bool = False


class _End(NamedTuple):
    state: str
    status: str


class Routes:
    """Makes the units of one chain, or of one branch of a split."""

    def __init__(
        self,
        converters: Converters,
        findings: Findings,
        chain: Chain,
        around: tuple[Node, ...] = (),
        sync: Node | None = None,
    ) -> None:
        """`around` are the nested chains and splits that this lies in. A branch ends at `sync`."""
        self._converters = converters
        self._findings = findings
        self._chain = chain
        self._around = around
        self._sync = sync
        self._names = Names()
        # As the value of `on_error`, a unit's name would beat the word.
        self._names.claim(_SUSPEND)
        self._units: dict[str, Table] = {}
        self._positions: dict[str, int] = {}
        self._entries: dict[Node | _End, str] = {}
        self._pending: deque[Node] = deque()

    def enter(self, node: Node) -> str:
        """Convert all that an order can come to from a node, and return the unit that begins."""
        name = self._route_to(node.state)
        while self._pending:
            self._convert(self._pending.popleft())
        return name

    def add(self, wanted_name: str, unit: Table, position: int) -> str:
        name = self._names.claim(wanted_name)
        self._put(name, unit, position)
        return name

    def units(self, first: str) -> Table:
        """Return the units in the order of their nodes, except that `first` leads."""
        names = sorted(self._units, key=lambda name: (name != first, self._positions[name]))
        return {name: self._units[name] for name in names}

    def _put(self, name: str, unit: Table, position: int) -> None:
        self._converters.count(unit.get("run"), unit.get("env"), unit.get("description"))
        self._units[name] = unit
        self._positions[name] = position

    # Routes

    def _route_to(self, state: str, *, after_error: bool = False) -> str:
        node = self._chain.nodes.get(state)
        if node is None or node.is_end or node is self._sync:
            return self._end(state, after_error=after_error)
        if node not in self._entries:
            is_delayed = node.kind is NodeKind.JOB and node.element.word("delay").strip("0:")
            self._entries[node] = self._names.claim(f"{state} delay" if is_delayed else state)
            self._pending.append(node)
        return self._entries[node]

    def _end(self, state: str, *, after_error: bool) -> str:
        """Return the unit by which an order ends at a state, or after the chain's last node."""
        end = _End(state, self._status_at(state, after_error=after_error))
        if end in self._entries:
            return self._entries[end]
        node = self._chain.nodes.get(state)
        position = node.position if node else len(self._chain.nodes)
        wanted = state or "end"
        has_twin = state in self._chain.states_of_success or node is self._sync
        if after_error and has_twin and end.status != self._status_at(state, after_error=False):
            wanted += " after error"
        name = self.add(wanted, {"end": end.status}, position)
        if node and node.kind is NodeKind.SINK:
            name = self.add(f"{wanted} sink", self._sink(node) | {"next": name}, position)
        self._entries[end] = name
        return name

    def _status_at(self, state: str, *, after_error: bool) -> str:
        if self._sync and state != self._sync.state:
            return "failed"  # The other branches would have waited for this one for ever.
        if self._sync:
            return "warning" if after_error else "succeeded"
        if after_error:
            return "failed"
        # The result of a nested chain chooses a route, so there only the last step may count.
        if self._around or not state or state in self._chain.states_of_success:
            return "succeeded"
        return "failed"

    def _routes_of(self, node: Node, *, has_stand_in: bool = False) -> Table:
        routes: Table = {"next": self._route_to(node.next_state)}
        on_error = node.element.choice("on_error", _ON_ERROR, "")
        goes_on = on_error == _SUSPEND or not self._ends_failed(node.error_state)
        if has_stand_in and goes_on:
            node.element.note("its error route is left off, since a unit in it is not imported")
        elif on_error == _SUSPEND:
            routes["on_error"] = _SUSPEND
        elif node.error_state:
            routes["on_error"] = self._route_to(node.error_state, after_error=True)
        return routes

    def _ends_failed(self, error_state: str) -> bool:
        return not error_state or self._chain.nodes[error_state].kind is NodeKind.END

    # Units

    def _convert(self, node: Node) -> None:
        self._findings.converted.add(node)
        name = self._entries[node]
        try:
            delay = node.element.seconds("delay") if node.kind is NodeKind.JOB else 0
            unit = self._unit_for(node)
        except NotImported as error:
            node.element.forget()
            unit = self._stand_in(error, node) | {"next": self._route_to(node.next_state)}
            delay = 0
        if not delay:
            self._put(name, unit, node.position)
            return
        delayed = self._names.claim(node.state)
        self._put(name, {"wait": exact_duration(delay), "next": delayed}, node.position)
        self._put(delayed, unit, node.position)

    def _stand_in(self, error: NotImported, node: Node) -> Table:
        self._findings.stand_ins += 1
        return error.stand_in(f"{self._chain.source.name}/{shorten(node.state)}")

    def _unit_for(self, node: Node) -> Table:
        """No route is followed until the node is known to convert, or it would leave strays."""
        if node.kind is NodeKind.MISSING:
            raise node.element.refusal(f'the chain has no state "{shorten(node.state)}"')
        node.element.allow_only("on_return_codes", "params")
        node.element.choice("on_error", _ON_ERROR, "")
        held = without_empty({"hold": node.element.flag("suspend")})
        if node.kind is NodeKind.CHAIN:
            return self._nested_chain(node) | held
        converters = self._converters
        if split := read_split(converters.live, converters.chains, self._chain, node):
            return self._branches(node, split) | held
        return self._job(node, held)

    def _job(self, node: Node, held: Table) -> Table:
        converters = self._converters
        job = converters.jobs.get(converters.live.named_by(node.element, "job", Kind.JOB))
        self._refuse_own_starts(job)
        states_by_codes = node.states_by_codes()
        retry = {}
        if node.element.word("on_error") == "setback":
            retry = retry_of_setbacks(job, node.element)
        position = Position(
            self._chain.source,
            converters.chains.node_values(self._chain, node),
            converters.resources.process_class(self._chain.element, "process_class"),
        )
        use = converters.jobs.use(job, position)
        converters.count(use.own_values, use.pre, units=0)
        self._findings.declarations.jobs.append(use)
        if job.stops_on_error:
            self._findings.stopping_jobs.append(job)
        on_code = {codes: self._route_to(state) for codes, state in states_by_codes.items()}
        use.table |= retry | held | self._routes_of(node) | without_empty({"on_code": on_code})
        return use.table

    def _refuse_own_starts(self, job: Job) -> None:
        run_time = self._converters.planner.run_times.of(job.element)
        if run_time and (run_time.limits_running or run_time.has_starts):
            raise run_time.element.refusal("a job in a chain cannot have times of its own")

    def _sink(self, node: Node) -> Table:
        try:
            host = self._converters.resources.host_of_files(self._chain.element)
            return file_orders.convert_sink(node.element, host)
        except NotImported as error:
            return self._stand_in(error, node)

    def _nested_chain(self, node: Node) -> Table:
        source = self._converters.live.named_by(node.element, "job_chain", Kind.CHAIN)
        inner = self._converters.chains.get(source)
        if node.element.word("on_error") == "setback" or node.states_by_codes():
            raise node.element.refusal("a nested chain has no setback, and no return code")
        stand_ins_before = self._findings.stand_ins
        unit = without_empty({"description": inner.element.text("title")})
        unit |= self._inner_chain(node, inner, inner.first)
        if inner.max_orders:
            node.element.note(f"max_orders of {source.name} counts its own starts apart from these")
            if inner.max_orders < self._findings.max_running:
                unit["pools"] = self._converters.resources.pool_for(source, inner.max_orders)
                node.element.note(f"an order now keeps the locks of {source.name} until its end")
        has_stand_in = self._findings.stand_ins > stand_ins_before
        return unit | self._routes_of(node, has_stand_in=has_stand_in)

    def _branches(self, node: Node, split: Split) -> Table:
        names = Names()
        branches = {}
        for first in split.branches:
            branch = self._inner_chain(node, self._chain, first, split.sync)
            branches[names.claim(first.state)] = branch
        self._findings.converted.add(split.sync)
        self._findings.has_split = True
        node.element.note(
            "return values of its branches now reach the nodes after the sync; and a branch that "
            "ends elsewhere fails the order, which had waited for it"
        )
        return {"jobs": branches, "next": self._route_to(split.sync.next_state)}

    def _inner_chain(
        self, node: Node, chain: Chain, first: Node, sync: Node | None = None
    ) -> Table:
        if node in self._around or len(self._around) >= _MAX_NESTING:
            raise node.element.refusal(f"it lies in itself, or is nested over {_MAX_NESTING} deep")
        inner = Routes(self._converters, self._findings, chain, (*self._around, node), sync)
        return {"chain": True, "jobs": inner.units(inner.enter(first))}
