"""Makes the root jobnet of a chain: its nodes, and the orders and files that start it."""

import shlex
from collections.abc import Callable
from functools import cached_property

from engine.definitions.values import HIGHEST_CODE
from engine.importers.conversion import UNLIMITED_GENERATIONS, Table, shorten, without_empty
from engine.importers.failing import failing_event_job
from engine.importers.names import Names
from engine.importers.sos import file_orders, shell
from engine.importers.sos.chains import Chain, Node, NodeKind, reachable
from engine.importers.sos.elements import ORIGIN, Element, NotImported
from engine.importers.sos.orders import Order, Starts
from engine.importers.sos.parameters import Values
from engine.importers.sos.routes import Converters, Findings, Routes
from engine.importers.sos.splits import STATE_NAMES, SYNC_STATE_NAME

_WORKING = (NodeKind.JOB, NodeKind.CHAIN)
_BEFORE_ALL_NODES = -1


class ChainJobnet:
    """Converts one chain for one set of starts."""

    def __init__(self, converters: Converters, chain: Chain, starts: Starts, name: str) -> None:
        self._converters = converters
        self._chain = chain
        self._starts = starts
        self._name = name
        self._scheduled = [order for order in starts.orders if order.plan.schedules]
        # Then to start the jobnet by hand is to start that order.
        self._has_sole_order = len(starts.orders) == 1 and not starts.file_sources
        self._limits = self._limit_keys()
        self._findings = Findings(self._limits["max_running"])
        self._routes = Routes(converters, self._findings, chain)

    def convert(self) -> Table:
        usual_entry = self._routes.enter(self._chain.first)
        for node in self._chain.nodes.values():  # An operator can put an order at any of them.
            if node.kind in _WORKING and node not in self._findings.converted:
                self._routes.enter(node)
        entries = {
            order.source: self._entry_of(order, usual_entry) for order in self._starts.orders
        }
        first = usual_entry
        start: Table = {}
        if self._starts.file_sources:
            start, first = self._start_condition(usual_entry)
        elif self._has_sole_order and self._starts.orders[0].fault:
            (first,) = entries.values()

        params = self._params()
        schedules = []
        for order in self._starts.orders:
            schedules += self._schedules_of(order, entries[order.source], first, params)
        keys = {
            "description": self._chain.element.text("title"),
            "chain": True,
            **self._limits,
            "hold_after_failure": self._holds_after_failure(),
            "timezone": self._starts.zone,
            "calendar": self._starts.calendar,
            "schedule": schedules,
            "start": start,
            "params": params,
            "defaults": shell.CHAIN_DEFAULTS,
            "jobs": self._units(first, schedules),
        }
        return without_empty(keys)

    # How many at once

    def _limit_keys(self) -> Table:
        """A permanent order is a single token, which cannot start again until it has ended.

        Only a jobnet that runs one order at a time can keep that rule.
        """
        max_running = self._chain.max_orders or UNLIMITED_GENERATIONS
        if not self._scheduled:
            return {"max_running": max_running}
        if self._has_sole_order and self._chain.max_orders <= 1:
            return {"max_running": 1, "overlap": "skip", "catch_up": "latest"}
        for order in self._scheduled:
            if any("repeat" not in schedule for schedule in order.plan.schedules):
                order.note(
                    "as its chain takes other orders, a start that comes while its last one "
                    "runs is no longer left out"
                )
        return {"max_running": max_running, "catch_up": "latest"}

    def _holds_after_failure(self) -> bool:
        for job in self._findings.stopping_jobs:
            job.element.note(
                f"stop_on_error now holds the later orders of {self._name} after any failed one, "
                "but not those of other chains; if none should wait, remove hold_after_failure"
            )
        return bool(self._findings.stopping_jobs)

    # Orders

    def _entry_of(self, order: Order, usual_entry: str) -> str:
        if order.fault is None:
            try:
                self._check_values(order)
                return self._routes.enter(self._node_at(order.state, order.refusal))
            except NotImported as error:
                order.fault = error
        name = f"order {order.id}"
        unit = order.fault.stand_in(name) | {"next": usual_entry}
        return self._routes.add(name, unit, _BEFORE_ALL_NODES)

    def _check_values(self, order: Order) -> None:
        if self._findings.has_split and order.values.keys() & {STATE_NAMES, SYNC_STATE_NAME}:
            raise order.refusal("an order cannot choose the branches of a split")
        empty = {name for name, value in order.values.items() if not value}
        if not empty or self._has_sole_order:
            return
        if names := empty & self._differing_names:
            raise order.refusal(f"its empty {shorten(min(names))} would not beat a job's own value")

    @cached_property
    def _differing_names(self) -> set[str]:
        """All jobs are known before the first order is checked."""
        return self._findings.declarations.differing_names()

    def _node_at(self, state: str, refusal: Callable[[str], NotImported]) -> Node:
        node = self._chain.nodes.get(state or self._chain.first.state)
        if node is None or node.kind not in _WORKING:
            raise refusal(f'the chain has no job at the state "{shorten(state)}"')
        return node

    def _params(self) -> Values:
        defaults: Values = {}
        if self._has_sole_order:
            defaults = self._starts.orders[0].values
        names = {name for order in self._starts.orders for name in order.values}
        if self._starts.file_sources:
            names.update(file_orders.PASSED)
        return self._findings.declarations.declare(defaults, names, shell.RETURN_VALUES_PRE)

    def _schedules_of(self, order: Order, entry: str, first: str, params: Values) -> list[Table]:
        """The order's id is among its values, so two orders at one time stay two starts."""
        values = {name: value for name, value in order.values.items() if value != params[name]}
        own_keys = without_empty({"params": values})
        command = ["jobnet", "start", self._name]
        for name, value in values.items():
            command += ["-p", f"{name}={value}"]
        if entry != first:
            own_keys["node"] = entry
            command += ["--at", entry]
        if not order.plan.schedules and not order.fault:
            order.note(f"it has no start time; start it with: {shlex.join(command)}")
        return [schedule | own_keys for schedule in order.plan.schedules]

    # File orders

    def _start_condition(self, usual_entry: str) -> tuple[Table, str]:
        """Return `[start]`, and the unit at which its orders enter, which must be the first."""
        events = {}
        names = Names()
        entry = ""
        for source in self._starts.file_sources:
            try:
                event = self._file_event(source)
                own_entry = self._routes.enter(
                    self._node_at(source.text("next_state"), source.refusal)
                )
                if entry not in ("", own_entry):
                    raise source.refusal("all file orders of a jobnet must enter at one node")
                entry = own_entry
                if entry != usual_entry:
                    source.note(f"a start by hand now enters at {entry} too, unless it has --at")
            except NotImported as error:
                source.forget()
                error.report("no file starts the chain")
                event = {"description": f"NOT IMPORTED: {error}"}
                event |= failing_event_job(ORIGIN, "files")
            events[names.claim("files")] = event
        return {"when": "any", "events": events}, entry or usual_entry

    def _file_event(self, source: Element) -> Table:
        host = self._converters.resources.host_of_files(self._chain.element)
        return file_orders.convert_source(source, host)

    # Nodes that no route leads to

    def _units(self, first: str, schedules: list[Table]) -> Table:
        """`check` refuses a node that no route leads to, so a node in front gives each a route."""
        units = self._routes.units(first)
        reached: set[str] = set()

        def new_targets(name: str) -> list[str]:
            unit = units[name]
            named = [unit.get("next"), unit.get("on_error"), *unit.get("on_code", {}).values()]
            return [target for target in named if target in units and target not in reached]

        entries = [schedule.get("node", first) for schedule in schedules]
        reached |= reachable([first, *entries], new_targets)
        unreached = []
        for name in units:
            if name not in reached:
                unreached.append(name)
                reached |= reachable([name], new_targets)
        for start in range(0, len(unreached), HIGHEST_CODE):
            some = unreached[start : start + HIGHEST_CODE]
            entry = {
                "description": "Does nothing; its routes keep the nodes that only --at leads to",
                "run": "true",
                "next": first,
                "on_code": {str(code): name for code, name in enumerate(some, start=1)},
            }
            first = self._routes.add("entry", entry, _BEFORE_ALL_NODES)
        return self._routes.units(first)
