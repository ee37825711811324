"""Reads the chains of a live folder into nodes, with the states that their routes name.

Only what spoils a whole chain is refused here. A node's own faults are met when it is converted.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import TypeVar

from engine.definitions.values import HIGHEST_CODE
from engine.importers.sos.elements import Element, NotImported
from engine.importers.sos.live_folder import Kind, LiveFolder, Object, path_named_by
from engine.importers.sos.parameters import Values, read_parameters

_NODE_TAGS = ("job_chain_node", "job_chain_node.job_chain", "job_chain_node.end", "file_order_sink")
_CODES = re.compile(r"([0-9]{1,3})(?:\.\.([0-9]{1,3}))?")

Name = TypeVar("Name")


class NodeKind(Enum):
    JOB = auto()
    CHAIN = auto()
    END = auto()
    SINK = auto()  # an end that removes or moves the order's file
    MISSING = auto()  # a state that a route names, and the chain does not have


@dataclass(eq=False)
class Node:
    kind: NodeKind
    state: str
    element: Element
    position: int
    next_state: str = ""  # empty after the chain's last node
    error_state: str = ""

    @property
    def is_end(self) -> bool:
        return self.kind in (NodeKind.END, NodeKind.SINK)

    def success_states(self) -> Iterator[str]:
        """Yield the states to which it sends an order that has not failed."""
        if self.next_state:
            yield self.next_state
        if self.kind is NodeKind.JOB:
            for rule in _return_code_rules(self.element):
                yield from (to_state.text("state") for to_state in rule.children("to_state"))

    def states_by_codes(self) -> dict[str, str]:
        """Return its `on_code`, with states for the names of nodes. Raises `NotImported`."""
        states = {}
        taken: set[int] = set()
        for rule in _return_code_rules(self.element):
            rule.allow_only("to_state")
            to_state = rule.child("to_state")
            if to_state is None:
                continue
            for word in rule.required("return_code").split():
                codes = _codes_in(rule, word)
                if not taken.isdisjoint(codes):
                    raise rule.refusal(f"a code of {word} has two routes")
                taken.update(codes)
                states[word] = to_state.required("state")
        return states


def _return_code_rules(node: Element) -> Iterator[Element]:
    for rules in node.children("on_return_codes"):
        yield from rules.children("on_return_code")


def _codes_in(rule: Element, word: str) -> range:
    if found := _CODES.fullmatch(word):
        lowest = int(found[1])
        highest = int(found[2] or lowest)
        if lowest <= highest <= HIGHEST_CODE:
            return range(lowest, highest + 1)
    raise rule.refusal(f"{rule.quote('return_code')} takes codes from 0 to 255, as in 1 7..9")


@dataclass(eq=False)
class Chain:
    source: Object
    element: Element
    max_orders: int  # 0 for any number
    nodes: dict[str, Node] = field(default_factory=dict)  # by state, in the file's order

    @property
    def first(self) -> Node:
        return next(iter(self.nodes.values()))

    @cached_property
    def states_of_success(self) -> set[str]:
        """The states at which an order can arrive without having taken an error route."""
        led_to = {node.error_state for node in self.nodes.values()}
        led_to.update(state for node in self.nodes.values() for state in node.success_states())
        entries = [self.first.state, *(self.nodes.keys() - led_to)]
        return reachable(entries, self._success_states_of)

    def _success_states_of(self, state: str) -> Iterable[str]:
        return self.nodes[state].success_states() if state in self.nodes else ()


def reachable(entries: Iterable[Name], leads_to: Callable[[Name], Iterable[Name]]) -> set[Name]:
    reached = set(entries)
    pending = list(reached)
    while pending:
        new = set(leads_to(pending.pop())) - reached
        reached |= new
        pending += new
    return reached


class Chains:
    """All chains of a live folder, and which of them use each job."""

    def __init__(self, live: LiveFolder) -> None:
        self._live = live
        self._chains: dict[Object, Chain | NotImported] = {}
        self._processes: dict[Chain, dict[str, list[Element]]] = {}
        self.users_of_job: defaultdict[str, set[Object]] = defaultdict(set)
        for source in live.all(Kind.CHAIN):
            try:
                self._chains[source] = self._read(source)
            except NotImported as error:
                live.forget(source)
                self._chains[source] = error

    def get(self, source: Object) -> Chain:
        """Raises `NotImported`."""
        chain = self._chains[source]
        if isinstance(chain, NotImported):
            raise chain.with_traceback(None)
        return chain

    def _read(self, source: Object) -> Chain:
        element = self._live.read(source)
        node_elements = element.children(*_NODE_TAGS)
        for node_element in node_elements:
            if node_element.text("job").strip():
                self.users_of_job[path_named_by(node_element, "job")].add(source)
        element.allow_only("file_order_source", "note", *_NODE_TAGS)
        element.pass_over("orders_recoverable")  # Every generation survives a restart.
        chain = Chain(source, element, element.number("max_orders", default=0))
        states = [node_element.required("state") for node_element in node_elements]
        for position, node_element in enumerate(node_elements):
            if states[position] in chain.nodes:
                raise node_element.refusal(f"{node_element.quote('state')} is there twice")
            following = "".join(states[position + 1 : position + 2])
            chain.nodes[states[position]] = _read_node(node_element, position, following)
        if not chain.nodes or chain.first.is_end:
            raise element.refusal("the chain does not begin with a job")
        _add_missing_states(chain)
        return chain

    def node_values(self, chain: Chain, node: Node) -> Values:
        """Return the parameters of one node, which the chain's config file may add to."""
        if chain not in self._processes:
            self._processes[chain] = self._read_config(chain)
        values: Values = {}
        processes = self._processes[chain]
        for owner in [*processes.get("", ()), *processes.get(node.state, ()), node.element]:
            values |= read_parameters(self._live, owner, of_node=True)
        return values

    def _read_config(self, chain: Chain) -> dict[str, list[Element]]:
        """Return the elements that hold parameters, by state. Those for all nodes have none."""
        config = self._live.get(Kind.CONFIG, chain.source.path)
        if config is None:
            return {}
        root = self._live.read(config)
        root.forget()  # All the rest of such a file is documentation.
        owners = defaultdict(list)
        for of_chain in root.children("job_chain") or [root]:
            for order in of_chain.children("order"):
                owners[""].append(order)
                for process in order.children("process"):
                    owners[process.required("state")].append(process)
        return owners


def _read_node(element: Element, position: int, following: str) -> Node:
    state = element.text("state")
    if element.tag == "file_order_sink":
        return Node(NodeKind.SINK, state, element, position)
    if element.tag == "job_chain_node.job_chain":
        kind = NodeKind.CHAIN
    elif element.text("job"):
        kind = NodeKind.JOB
    else:
        return Node(NodeKind.END, state, element, position)
    next_state = element.text("next_state") or following
    return Node(kind, state, element, position, next_state, element.text("error_state"))


def _add_missing_states(chain: Chain) -> None:
    for node in list(chain.nodes.values()):
        for state in (*node.success_states(), node.error_state):
            if state and state not in chain.nodes:
                chain.nodes[state] = Node(NodeKind.MISSING, state, node.element, len(chain.nodes))
