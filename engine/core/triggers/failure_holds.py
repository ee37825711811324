"""`hold_after_failure`: after a failed generation, later ones wait until that has been mended.

They wait outside the line, and take no place in `max_running`, so the failed one can be rerun. When
its work has ended well, or an operator releases one of them, all join the line in their old order.
"""

from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.triggers.registry import Registry
from engine.model.ledger import WorkKind
from engine.model.reasons import Because, Reason
from engine.model.target import Target
from engine.model.unit_state import HoldFlag


def note_failure(registry: Registry, flow: Flow) -> None:
    """A generation has not ended well."""
    generation = flow.generation
    if flow.graph.jobnet.hold_after_failure and generation.started:
        state = registry.edit_jobnet(generation.jobnet)
        state.unmended = state.unmended | {generation.work: generation.number}


def note_mended(registry: Registry, name: str, work_id: int) -> None:
    """A piece of work has ended well."""
    if work_id not in registry.jobnets[name].unmended:
        return
    state = registry.edit_jobnet(name)
    state.unmended = {work: number for work, number in state.unmended.items() if work != work_id}
    if not state.unmended:
        release_all(registry, name)


def applies(registry: Registry, flow: Flow) -> bool:
    """Whether a generation that is first in line must be held."""
    generation = flow.generation
    if generation.started or not registry.jobnets[generation.jobnet].unmended:
        return False
    return not _comes_to_mend(registry, flow)


def _comes_to_mend(registry: Registry, flow: Flow) -> bool:
    """Whether it is the failed work itself, and not the next run of a jobnet without a plan."""
    generation = flow.generation
    if generation.work not in registry.jobnets[generation.jobnet].unmended:
        return False
    work = registry.ledger.work(generation.work)
    held = registry.queues[generation.jobnet].behind_failure.values()
    other_work_waits = any(other.generation.work != generation.work for other in held)
    return other_work_waits or (work is not None and work.kind is not WorkKind.HAND)


def reason(registry: Registry, name: str) -> Reason:
    first_failure = min(registry.jobnets[name].unmended.values(), default=None)
    return Because.HELD_AFTER_FAILURE(generation=str(Target(name, first_failure)))


def hold(registry: Registry, flow: Flow) -> None:
    flow.edit_generation().behind_failure = True
    steering = flow.edit(ROOT).steering
    steering.hold = steering.hold or HoldFlag(reason(registry, flow.generation.jobnet))


def release_all(registry: Registry, name: str) -> None:
    """Let the held generations join the line. A hold that has another cause stays."""
    registry.edit_jobnet(name).unmended = {}
    for flow in registry.queues[name].behind_failure.values():
        flow.edit_generation().behind_failure = False
        steering = flow.root.steering
        if steering.hold and steering.hold.reason.has_code(Because.HELD_AFTER_FAILURE):
            steering.hold = None
