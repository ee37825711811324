"""Recognises the vendor's Java jobs that split an order into branches, and join them again."""

from typing import NamedTuple

from engine.importers.conversion import shorten
from engine.importers.sos.chains import Chain, Chains, Node, NodeKind
from engine.importers.sos.elements import Element
from engine.importers.sos.jobs import refuse_other_code
from engine.importers.sos.live_folder import Kind, LiveFolder, Object
from engine.importers.sos.parameters import PREFIX, Values, read_parameters

STATE_NAMES = PREFIX + "STATE_NAMES"
SYNC_STATE_NAME = PREFIX + "SYNC_STATE_NAME"

_SPLITTER = "JobChainSplitterJSAdapterClass"
_JOIN = "JobSchedulerJoinOrdersJSAdapterClass"
_SYNCHRONIZERS = (
    "JobSchedulerSynchronizeJobChainsJSAdapterClass",
    "JobSchedulerSynchronizeJobChains",
)


class Split(NamedTuple):
    branches: list[Node]  # the first node of each
    sync: Node


def read_split(live: LiveFolder, chains: Chains, chain: Chain, node: Node) -> Split | None:
    """Return what a node splits into, if its job is the splitter. Raises `NotImported`."""
    job = live.named_by(node.element, "job", Kind.JOB)
    if _java_class(live.read(job)) != _SPLITTER:
        return None
    values = _values_of(live, job) | chains.node_values(chain, node)
    sync_state = values.get(SYNC_STATE_NAME, "").strip() or node.next_state
    sync = _working_node(chain, node, sync_state)
    _check_sync(live, chains, chain, sync)

    states = [state.strip() for state in values.get(STATE_NAMES, "").split(";") if state.strip()]
    if not states:
        raise node.element.refusal("its splitter has no state_names")
    if node.next_state != sync_state:  # The order itself goes on too, beside its copies.
        states.append(node.next_state)
    if len({sync_state, *states}) <= len(states):
        raise node.element.refusal("its splitter sends two orders to one state")
    return Split([_working_node(chain, node, state) for state in states], sync)


def _java_class(job: Element) -> str:
    script = job.child("script")
    if script is None:
        return ""
    return script.text("java_class").strip().rpartition(".")[2]


def _values_of(live: LiveFolder, job: Object) -> Values:
    """Return the parameters of a job that will have no unit, and so can hold nothing."""
    element = live.read(job)
    element.forget()
    refuse_other_code(element)
    if element.children("lock.use") or not element.flag("enabled", default=True):
        raise element.refusal("a splitter or sync job cannot have a lock, or be disabled")
    return read_parameters(live, element)


def _working_node(chain: Chain, splitter: Node, state: str) -> Node:
    node = chain.nodes.get(state)
    if node is None or node.kind not in (NodeKind.JOB, NodeKind.CHAIN):
        cause = f'its splitter names the state "{shorten(state)}", at which the chain has no job'
        raise splitter.element.refusal(cause)
    return node


def _check_sync(live: LiveFolder, chains: Chains, chain: Chain, sync: Node) -> None:
    job = live.named_by(sync.element, "job", Kind.JOB)
    java_class = _java_class(live.read(job))
    if java_class not in (_JOIN, *_SYNCHRONIZERS):
        raise sync.element.refusal("the branches of a split meet here, but its job is no sync job")
    if java_class != _JOIN and len(chains.users_of_job[job.path]) > 1:
        raise sync.element.refusal(
            "its sync job also pairs the orders of other chains, which has no counterpart"
        )
    values = _values_of(live, job) | chains.node_values(chain, sync)
    if any(name.endswith("REQUIRED_ORDERS") for name in values):
        raise sync.element.refusal("a sync job's own count of required orders has no counterpart")
    if sync.element.seconds("delay") or sync.states_by_codes():
        raise sync.element.refusal("a sync node cannot have a delay, or routes by return code")
    sync.element.forget()
