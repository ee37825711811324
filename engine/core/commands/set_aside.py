"""Sets aside what has met a bug, so that it harms nothing else, and takes it back.

A generation that is set aside keeps its state, its slots and its running jobs, whose results wait
with their keepers. No rule is applied to it. An operator may release it, to try again, or kill it.
Every start of the engine tries again too, since that may follow an upgrade.
"""

from engine.core.changes import UnitKey
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.results import end_generation
from engine.core.inputs import BugMet
from engine.core.notices import Audience
from engine.core.problems import ENGINE
from engine.core.transitions import Step
from engine.core.triggers import queueing
from engine.core.triggers.estate import Estate
from engine.model.effects import KillJob
from engine.model.problems import ProblemKind, Topic
from engine.model.reasons import Because
from engine.model.status import Status


def note_bug(estate: Estate, bug: BugMet) -> None:
    """The generation may have been made by the input that was undone. Then its jobnet is blamed."""
    registry = estate.registry
    reason = Because.SET_ASIDE(error=bug.error)
    if flow := registry.flows.get(bug.generation):
        flow.edit_generation().set_aside = True
        flow.open_problem(ProblemKind.ERROR, Topic.BUG, reason)
        queueing.reindex(registry, flow)
    elif bug.spares_jobnet:
        return
    elif bug.jobnet:
        registry.edit_jobnet(bug.jobnet).set_aside = True
        estate.just_set_aside.add(bug.jobnet)
        audience = Audience(bug.jobnet, bug.jobnet)  # its own receivers may be what is broken
        registry.problems.open(audience, ProblemKind.ERROR, Topic.BUG, reason)
    else:
        reason = Because.BUG(part="the scheduler", error=bug.error)
        registry.problems.open(Audience(ENGINE, "the engine"), ProblemKind.ERROR, Topic.BUG, reason)


def take_all_back(estate: Estate) -> None:
    """An engine starts. It has yet to resume, so only the marks are removed."""
    registry = estate.registry
    for flow in list(registry.flows.values()):
        if flow.generation.set_aside:
            _remove_mark(estate, flow)
    for name, state in registry.jobnets.items():
        if state.set_aside:
            registry.edit_jobnet(name).set_aside = False
            registry.problems.close(name, Topic.BUG)
    for problem in registry.problems.standalone(ENGINE):
        if problem.topic in (Topic.BUG, Topic.PART):  # the new engine's parts speak for themselves
            registry.problems.close(ENGINE, problem.topic, problem.detail)
    for generation_id, error in registry.unreadable.items():
        detail = f"the stored generation with the id {generation_id}"
        reason = Because.BUG(part=f"loading {detail}", error=repr(error))
        audience = Audience(ENGINE, "the engine")
        registry.problems.open(audience, ProblemKind.ERROR, Topic.BUG, reason, detail=detail)


def take_back(estate: Estate, flow: Flow) -> None:
    _remove_mark(estate, flow)
    estate.resume([flow])


def _remove_mark(estate: Estate, flow: Flow) -> None:
    flow.edit_generation().set_aside = False
    flow.close_problem(Topic.BUG)
    queueing.reindex(estate.registry, flow)


def abandon(estate: Estate, flow: Flow, user: str) -> None:
    """End a generation without the help of its rules, and without waiting for its jobs' ends."""
    reason = Because.KILLED_BY(user=user)
    for unit in reversed(flow.graph.within(ROOT)):
        if flow.has_ended(unit):
            continue
        state = flow.edit(unit)
        if state.attempts.process:
            flow.request(KillJob(state.attempts.process.token))
            estate.occupancy.vacate(UnitKey(flow.generation.id, unit))
            state.attempts.process = None
        has_begun = state.started is not None or unit == ROOT
        flow.set_status(unit, Step.END, Status.KILLED if has_begun else Status.BLOCKED, reason)
        state.ended = flow.world.now if has_begun else None
    generation = flow.generation
    generation.no_initiates = True
    generation.deferred = None
    flow.retally()
    end_generation(flow, flow.world.now)
    _remove_mark(estate, flow)
