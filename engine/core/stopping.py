"""Kills, interruptions and the timeouts of jobnets."""

from engine.core.flow import Flow
from engine.core.graph import ROOT
from engine.core.results import end
from engine.model.effects import KillJob
from engine.model.state import Ruling
from engine.model.status import ENDED, Status


def stop(flow: Flow, i: int, ruling: Ruling) -> None:
    """Have a unit end as ruled. Nothing more starts in it; an interruption lets jobs finish."""
    graph, states = flow.graph, flow.states
    gently = ruling.status is Status.INTERRUPTED
    timeout = ruling.status is Status.FAILED
    inner = Ruling(Status.KILLED, f"{flow.label(i)} {ruling.reason}") if timeout else ruling
    if i in flow.frozen and i in graph.children:
        flow.edit_generation().deferred = None
        flow.tally()
        flow.agenda.extend(range(len(states)))
    for unit in reversed(graph.within(i)):
        state, verdict = states[unit], ruling if unit == i else inner
        if state.status in ENDED:
            continue
        if state.suspended:
            flow.edit(unit).hold, state.no_recovery = (
                None,
                True,
            )  # or its route would suspend it again
            flow.edit_generation()  # a parked order needs its place again, to go on
        if state.process:
            if not gently:
                flow.edit(unit).stop = verdict
                flow.world.changes.effects.append(KillJob(state.process.token))
        elif unit in graph.children and (state.status is Status.RUNNING or unit == i):
            if not (gently and state.stop):
                flow.edit(unit).stop = verdict
            if flow.open_children[unit]:
                flow.agenda.append(unit)
            else:
                flow.edit(unit).end_state = "error" if unit in graph.chains else None
                end(flow, unit, verdict.status, verdict.reason)
        elif gently and (state.retries or state.suspended):
            end(flow, unit, Status.FAILED, state.reason)
        elif not gently and (
            unit == i or state.status is Status.RUNNING or state.retries or state.suspended
        ):
            end(flow, unit, verdict.status, verdict.reason)
        else:
            where = "the generation" if i == ROOT else flow.label(i)
            end(
                flow,
                unit,
                Status.BLOCKED,
                f"{where} {'timed out' if timeout else f'was {ruling.status}'}",
            )
